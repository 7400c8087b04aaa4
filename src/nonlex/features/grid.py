"""The 10 ms grid on which every feature, score and frame label lies.

Frame i covers [i, i + 1) * 10 ms, and each analysis window is centred on its middle.
"""

import math
from collections.abc import Iterable

import numpy as np

from nonlex.annotations.events import IGNORE, Event
from nonlex.arrays import Array, Floats
from nonlex.audio import RATE_HZ

HOP = 160
HOP_S = HOP / RATE_HZ
UNSCORED = -1


def frame_count(n_samples: int) -> int:
    return -(-n_samples // HOP)


def centres(n_frames: int) -> Floats:
    """The time of each frame in seconds."""
    return (np.arange(n_frames) + 0.5) * HOP_S


def boundary_s(frame: int) -> float:
    """When `frame` begins."""
    return frame * HOP / RATE_HZ


def frames_within(start_s: float, end_s: float) -> slice:
    """The frames whose centres lie in [start_s, end_s)."""
    first, last = (max(0, math.ceil(round(t / HOP_S - 0.5, 6))) for t in (start_s, end_s))
    return slice(first, last)


def frame_truth(events: Iterable[Event], label: str, n_frames: int) -> Array:
    """int8 per frame: 1 inside `label`, UNSCORED if only an `ignore` span covers it, else 0."""
    truth = np.zeros(n_frames, np.int8)
    # Ignored spans go first and the wanted label last, so that later writes win.
    for event in sorted(events, key=lambda e: (e.label != IGNORE, e.label == label)):
        value = UNSCORED if event.label == IGNORE else int(event.label == label)
        truth[frames_within(event.start, event.end)] = value
    return truth


def has_sound(rows: Floats) -> Array:
    """(rows, 1): whether each row of samples holds more than digital silence."""
    return (rows != rows[:, :1]).any(axis=1, keepdims=True)


def as_rows(samples: Floats, width: int = HOP) -> Floats:
    """Samples as (rows, width). Zeros complete the last row."""
    missing = -len(samples) % width
    return (np.pad(samples, (0, missing)) if missing else samples).reshape(-1, width)


class Rows:
    """Cuts samples into rows of `width`, and keeps the remainder for the next push."""

    def __init__(self, width: int) -> None:
        self._width = width
        self._rest: Floats = np.empty(0, np.float32)

    def push(self, samples: Floats, last: bool = False) -> Floats:
        # Concatenating copies, so the caller is free to reuse its buffer.
        samples = np.concatenate([self._rest, samples], dtype=np.float32)
        whole = len(samples) if last else len(samples) - len(samples) % self._width
        self._rest = samples[whole:]
        return as_rows(samples[:whole], self._width)


def interpolated(repeated: Floats) -> Floats:
    """(frames, ...) values that come in equal pairs, made linear between the pairs' middles."""
    padded = np.concatenate([repeated[:1], repeated, repeated[-1:]])
    return (padded[:-2] + padded[2:] + 2 * repeated) / 4


def onto_grid(values: Floats, stride: int) -> Floats:
    """(rows, ...) values that each cover one frame or two, on the 10 ms grid."""
    return values if stride == 1 else interpolated(values.repeat(2, axis=0))
