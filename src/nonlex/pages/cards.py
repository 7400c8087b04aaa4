"""Cards: one event in its context, as a recording's page and a run's report show and play it."""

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
class Curve:
    """A score curve: SVG points in a box `width` wide and 100 high, `top` being the top score."""

    points: str
    width: int
    top: float
    threshold: float


@dataclass(frozen=True)
class Card:
    """An event with its score curve, and the `tiers` of spans to draw under that.

    `sound` and `picture` are data URIs, or empty.
    """

    event: Event
    frames: slice
    curve: Curve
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


def score_curve(probabilities: Floats, threshold: float, steps: int) -> Curve:
    """The curve in at most `steps` steps. Each keeps its highest value, so no peak is lost."""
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
    return Curve(closed, 2 * steps, top, threshold)


def context(event: Event, n_frames: int) -> slice:
    """The frames that an event's card shows: a second on each side, and 8 s at most."""
    own = frames_within(event.start, event.end)
    start = max(0, min(own.start, n_frames) - _CONTEXT_FRAMES)
    stop = min(n_frames, own.stop + _CONTEXT_FRAMES, start + _MOST_FRAMES)
    return slice(start, max(stop, start + 1))


def card(
    event: Event, probabilities: Floats, threshold: float, tiers: Mapping[str, Iterable[Event]]
) -> Card:
    """An event's card, without audio. `probabilities` are its label's, for the whole recording."""
    frames = context(event, len(probabilities))
    start_s, end_s = boundary_s(frames.start), boundary_s(frames.stop)
    seen = {
        name: [span for span in spans if span.end > start_s and span.start < end_s]
        for name, spans in tiers.items()
    }
    return Card(event, frames, score_curve(probabilities[frames], threshold, _CURVE_STEPS), seen)


def with_audio(
    cards: Sequence[Card], path: Path, channel: int | None, track: int | None = None
) -> list[Card]:
    """The same cards, all of one recording, with their sound and spectrograms."""
    done = list(cards)
    for number, samples in clips.read(path, channel, [each.frames for each in cards], track):
        done[number] = replace(
            cards[number], sound=clips.mp3(samples), picture=clips.spectrogram(samples)
        )
    return done
