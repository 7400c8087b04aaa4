"""From a label's probabilities to its events."""

from dataclasses import dataclass, replace

import numpy as np

from nonlex.annotations.events import Event
from nonlex.arrays import Array, Floats
from nonlex.features.grid import HOP_S, boundary_s


@dataclass(frozen=True)
class EventRules:
    """An event is a stretch of probabilities at or above `offset` that somewhere reaches `onset`.

    Gaps shorter than `min_duration_off` are bridged first. Then stretches shorter than
    `min_duration_on` are dropped. Both are seconds. An event's score is its peak probability.
    """

    onset: float = 0.5
    offset: float = 0.5
    min_duration_on: float = 0.0
    min_duration_off: float = 0.0

    @property
    def gap(self) -> int:
        """The fewest frames that keep two stretches apart."""
        return max(1, round(self.min_duration_off / HOP_S))

    def at(self, threshold: float) -> "EventRules":
        return replace(self, onset=threshold, offset=min(self.offset, threshold))

    def accepts(self, lengths: Array, peaks: Floats) -> Array:
        return (peaks >= self.onset) & (lengths >= round(self.min_duration_on / HOP_S))


def runs(flags: Array) -> tuple[Array, Array]:
    """The first frame of each run of true flags, and the frame after its last."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return edges[0::2], edges[1::2]


def _bridged(starts: Array, ends: Array, peaks: Floats, gap: int) -> tuple[Array, Array, Floats]:
    if not len(starts):
        return starts, ends, peaks
    first = np.flatnonzero(np.append(True, starts[1:] - ends[:-1] >= gap))
    return starts[first], np.maximum.reduceat(ends, first), np.maximum.reduceat(peaks, first)


def stretches(probabilities: Floats, rules: EventRules) -> tuple[Array, Array, Floats]:
    """Start frames, end frames and peaks of the stretches at or above `offset`, gaps bridged."""
    starts, ends = runs(probabilities >= rules.offset)
    return _bridged(starts, ends, np.maximum.reduceat(probabilities, starts), rules.gap)


class EventTracker:
    """Applies the rules to probabilities that arrive piece by piece."""

    def __init__(self, label: str, rules: EventRules) -> None:
        self._label, self._rules, self._position = label, rules, 0
        self._open: tuple[Array, ...] = (
            np.empty(0, int),
            np.empty(0, int),
            np.empty(0, np.float32),
        )

    def push(self, probabilities: Floats, last: bool = False) -> list[Event]:
        # Most of a live stream's pieces hold nothing.
        if not len(self._open[0]) and not (probabilities >= self._rules.offset).any():
            self._position += len(probabilities)
            return []
        starts, ends, peaks = stretches(probabilities, self._rules)
        new = starts + self._position, ends + self._position, peaks
        self._position += len(probabilities)
        starts, ends, peaks = (np.concatenate(pair) for pair in zip(self._open, new, strict=True))
        starts, ends, peaks = _bridged(starts, ends, peaks, self._rules.gap)
        final = (self._position - ends >= self._rules.gap) | last
        self._open = starts[~final], ends[~final], peaks[~final]
        return [
            Event(
                boundary_s(int(starts[i])), boundary_s(int(ends[i])), self._label, float(peaks[i])
            )
            for i in np.flatnonzero(final & self._rules.accepts(ends - starts, peaks))
        ]
