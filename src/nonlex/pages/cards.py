"""One event in its context: what both pages show, and play."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from nonlex.annotations.events import Event
from nonlex.arrays import Floats
from nonlex.features.grid import boundary_s, frames_within
from nonlex.pages import clips

_CONTEXT_FRAMES = 100
_MOST_FRAMES = 800
_CURVE_STEPS = 150
_TOPS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5)


@dataclass(frozen=True)
class Outline:
    """SVG points in a box `width` wide and 100 high, with the probability `top` at the top."""

    points: str
    width: int
    top: float
    threshold: float


@dataclass(frozen=True)
class Card:
    """`tiers` holds the spans to draw under the curve. `sound` and `picture` are data URIs."""

    event: Event
    frames: slice
    curve: Outline
    tiers: Mapping[str, Sequence[Event]]
    sound: str = ""
    picture: str = ""

    @property
    def start_s(self) -> float:
        return boundary_s(self.frames.start)

    @property
    def end_s(self) -> float:
        return boundary_s(self.frames.stop)

    def percent(self, time_s: float) -> float:
        """How far across the card a time lies."""
        share = (time_s - self.start_s) / (self.end_s - self.start_s)
        return round(100 * min(1, max(0, share)), 1)


def outline(probabilities: Floats, threshold: float, steps: int) -> Outline:
    """Each step keeps its highest probability, so that no peak is lost."""
    values = probabilities if len(probabilities) else np.zeros(1)
    steps = min(steps, len(values))
    peaks = np.maximum.reduceat(values, np.arange(steps) * len(values) // steps)
    # A rare label's probabilities and threshold are all small, and would lie flat on the axis.
    top = next((top for top in _TOPS if top >= max(peaks.max(), 2 * threshold)), 1)
    heights = np.rint(100 * (1 - peaks / top)).astype(int)
    # Points lie at the middles of the steps. Those inside a level stretch add nothing.
    level = np.diff(heights, prepend=-1) | np.diff(heights, append=-1) == 0
    points = " ".join(f"{2 * step + 1},{heights[step]}" for step in np.flatnonzero(~level))
    closed = f"0,100 0,{heights[0]} {points} {2 * steps},{heights[-1]} {2 * steps},100"
    return Outline(closed, 2 * steps, top, threshold)


def context(event: Event, n_frames: int) -> slice:
    """The frames that an event's card shows: a second on each side, and 8 s at most."""
    own = frames_within(event.start, event.end)
    start = max(0, min(own.start, n_frames) - _CONTEXT_FRAMES)
    stop = min(n_frames, own.stop + _CONTEXT_FRAMES, start + _MOST_FRAMES)
    return slice(start, max(stop, start + 1))


def card(
    event: Event, probabilities: Floats, threshold: float, tiers: Mapping[str, Iterable[Event]]
) -> Card:
    """`probabilities` are those of the event's label, for the whole recording."""
    frames = context(event, len(probabilities))
    start_s, end_s = boundary_s(frames.start), boundary_s(frames.stop)
    seen = {
        name: [span for span in spans if span.end > start_s and span.start < end_s]
        for name, spans in tiers.items()
    }
    return Card(event, frames, outline(probabilities[frames], threshold, _CURVE_STEPS), seen)


def with_audio(cards: Sequence[Card], path: Path, channel: int | None) -> list[Card]:
    """The same cards, all of one recording, with their sound and spectrograms."""
    done = list(cards)
    for number, samples in clips.cut(path, channel, [each.frames for each in cards]):
        done[number] = replace(
            cards[number], sound=clips.sound(samples), picture=clips.spectrogram(samples)
        )
    return done
