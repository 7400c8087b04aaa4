"""Audio with its events, and ways to cut, stretch and join it that keep the two in step."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import soxr

from nonlex.annotations.events import IGNORE, Event, events_within
from nonlex.arrays import Floats
from nonlex.audio import RATE_HZ
from nonlex.training.synthesis.backgrounds import noise
from nonlex.training.synthesis.channel import degrade, level

Rng = np.random.Generator

_FADE = 160


@dataclass(frozen=True, eq=False)
class Scene:
    samples: Floats
    events: tuple[Event, ...] = ()

    @property
    def duration_s(self) -> float:
        return len(self.samples) / RATE_HZ


def whole(samples: Floats, label: str | None) -> Scene:
    """A sound that is one event from end to end, or none."""
    return Scene(samples, (Event(0, len(samples) / RATE_HZ, label),) if label else ())


def cut(scene: Scene, start_s: float, end_s: float) -> Scene:
    start_s, end_s = max(start_s, 0), min(end_s, scene.duration_s)
    samples = scene.samples[int(start_s * RATE_HZ) : int(end_s * RATE_HZ)]
    return Scene(samples, events_within(scene.events, start_s, end_s))


def faster(scene: Scene, factor: float) -> Scene:
    """Played at another speed, which moves pitch and formants too, as another talker would."""
    return Scene(
        soxr.resample(scene.samples, RATE_HZ * factor, RATE_HZ, "LQ"),
        tuple(replace(e, start=e.start / factor, end=e.end / factor) for e in scene.events),
    )


def collage(parts: Sequence[Scene], rng: Rng) -> Scene:
    """The parts in a row at various levels, with pauses or none, in room tone or in silence."""

    def pause() -> int:
        return int(RATE_HZ * rng.choice([0, 0.1, 0.4, 1.2]) * rng.uniform(0.3, 1))

    pieces: list[Floats] = [np.zeros(pause(), np.float32)]
    events = []
    for part in parts:
        at_s = sum(map(len, pieces)) / RATE_HZ
        events += [replace(e, start=e.start + at_s, end=e.end + at_s) for e in part.events]
        age = np.arange(len(part.samples), dtype=np.float32)
        fade = np.minimum(np.minimum(age, age[::-1]) / _FADE, 1)
        gain = 10 ** -rng.uniform(0, 0.9) / level(part.samples)
        pieces += [part.samples * fade * gain, np.zeros(pause(), np.float32)]
    samples = np.concatenate(pieces)
    if rng.uniform() < 0.7:
        samples += noise(rng, len(samples)) * (level(samples) * 10 ** -rng.uniform(1.2, 3))
    return Scene(samples, tuple(events))


def overlay(scene: Scene, other: Scene, rng: Rng) -> Scene:
    """`other` at a random place in `scene`, as a listener's sound lies on a talker's speech."""
    other = cut(other, 0, scene.duration_s)
    start = int(rng.integers(len(scene.samples) - len(other.samples) + 1))
    gain = level(scene.samples) / level(other.samples) * 10 ** rng.uniform(-0.55, 0.35)
    samples = scene.samples.copy()
    samples[start : start + len(other.samples)] += other.samples * gain
    at_s = start / RATE_HZ
    moved = (replace(e, start=e.start + at_s, end=e.end + at_s) for e in other.events)
    return Scene(samples, (*scene.events, *moved))


def degraded(scene: Scene, rng: Rng) -> Scene:
    return Scene(degrade(scene.samples, rng), scene.events)


def altered(scenes: Sequence[Scene], share: float, rng: Rng) -> Iterator[Scene]:
    """Short excerpts at other speeds and through other channels, `share` as long as the scenes.

    Half of them lie around an event.
    """
    durations = np.array([scene.duration_s for scene in scenes])
    events = [(scene, e) for scene in scenes for e in scene.events if e.label != IGNORE]
    left_s = share * durations.sum()
    while left_s > 0:
        span_s = rng.uniform(1.5, 5.5)
        if events and rng.uniform() < 0.5:
            scene, event = events[rng.integers(len(events))]
            middle_s = rng.uniform(event.start, event.end)
        else:
            scene = scenes[rng.choice(len(scenes), p=durations / durations.sum())]
            middle_s = rng.uniform(0, scene.duration_s)
        start_s = max(0, min(middle_s - span_s * rng.uniform(0.1, 0.95), scene.duration_s - span_s))
        yield degraded(faster(cut(scene, start_s, start_s + span_s), rng.uniform(0.85, 1.2)), rng)
        left_s -= span_s
