"""Brandt et al.'s online decision (3.4): one per voice-activity segment, as early as possible."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from nonlex.annotations.events import Event
from nonlex.arrays import Array, Floats
from nonlex.features.grid import boundary_s


@dataclass(frozen=True)
class VoteRules:
    """A segment holds the label once the share of positive votes reaches `onset`.

    The event runs from the segment's start to the moment of that decision.
    """

    onset: float

    def at(self, threshold: float) -> "VoteRules":
        return replace(self, onset=threshold)


def segment_spans(numbers: Array) -> list[slice]:
    """The frames of each segment, from each frame's segment number (0 is no speech)."""
    edges = np.flatnonzero(np.diff(numbers, prepend=-1, append=-1)).tolist()
    return [slice(a, b) for a, b in pairwise(edges) if numbers[a]]


class VoteTracker:
    def __init__(self, label: str, rules: VoteRules) -> None:
        self._label, self._position = label, 0
        # Shares such as 3/5 are not exact in floating point.
        self._onset = rules.onset * (1 - 1e-6)
        self._segment, self._start, self._decided = 0, 0, False

    def push(self, shares: Floats, segments: Array) -> list[Event]:
        events = []
        for span in segment_spans(segments):
            here = self._position + span.start
            if segments[span.start] != self._segment:
                self._segment, self._start, self._decided = segments[span.start], here, False
            passed = np.flatnonzero(shares[span] >= self._onset)
            if len(passed) and not self._decided:
                self._decided = True
                start_s, end_s = boundary_s(self._start), boundary_s(here + int(passed[0]) + 1)
                events.append(Event(start_s, end_s, self._label, float(shares[span][passed[0]])))
        self._position += len(shares)
        return events
