"""From a label's probabilities to its events: by thresholds, or by votes in speech segments."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from nonlex.annotations.events import Event
from nonlex.arrays import Array, Floats
from nonlex.features.grid import HOP_S, boundary_s
from nonlex.models.modelfile import kind


@dataclass(frozen=True, slots=True)
class Onset:
    """A sound that has begun. An `Event` or a `Withdrawal` with its start and label follows."""

    start: float
    label: str


@dataclass(frozen=True, slots=True)
class Withdrawal:
    """A sound whose `Onset` was reported, and that proved too short for an event."""

    start: float
    end: float
    label: str


Report = Event | Onset | Withdrawal


@dataclass(frozen=True)
class OnsetRule:
    """A stretch is announced once it is sure to be an event, or sooner, while it is still too
    short, if it has reached both the label's threshold and this `probability`."""

    # `python -m benchmarks.streaming CORPORA rule` compares values.
    probability: float = 0.55


@kind("event_rules")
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

    def accepts(self, lengths: Array | int, peaks: Floats | np.floating) -> Any:
        return (peaks >= self.onset) & (lengths >= round(self.min_duration_on / HOP_S))

    def tracker(self, label: str, onsets: OnsetRule | None = None) -> "EventTracker":
        return EventTracker(label, self, onsets)


def runs(flags: Array) -> tuple[Array, Array]:
    """The first frame of each run of true flags, and the frame after its last."""
    padded = np.zeros(len(flags) + 2, bool)
    padded[1:-1] = flags
    (edges,) = (padded[1:] != padded[:-1]).nonzero()
    return edges[0::2], edges[1::2]


def stretches(probabilities: Floats, rules: EventRules) -> tuple[Array, Array, Floats]:
    """Start frames, end frames and peaks of the stretches at or above `offset`, gaps bridged."""
    starts, ends = runs(probabilities >= rules.offset)
    if len(starts) > 1:
        apart = starts[1:] - ends[:-1] >= rules.gap
        starts, ends = starts[np.append(True, apart)], ends[np.append(apart, True)]
    return starts, ends, np.maximum.reduceat(probabilities, starts)


@dataclass
class _Stretch:
    start: int
    end: int
    peak: np.floating
    announced: bool = False


class EventTracker:
    """Applies the rules to probabilities that arrive piece by piece."""

    def __init__(self, label: str, rules: EventRules, onsets: OnsetRule | None = None) -> None:
        self._label, self._rules, self._position = label, rules, 0
        self._open: _Stretch | None = None
        self._early = max(rules.onset, onsets.probability) if onsets else None

    def push(
        self, probabilities: Floats, segments: Array | None = None, last: bool = False
    ) -> list[Report]:
        first, gap = self._position, self._rules.gap
        self._position += len(probabilities)
        # Most of a live stream's pieces hold nothing, and NumPy is slow to say so of a few values.
        few = len(probabilities) < 32
        if few and not self._open and max([0, *probabilities.tolist()]) < self._rules.offset - 1e-6:
            return []
        reports: list[Report] = []
        starts, ends, peaks = stretches(probabilities, self._rules)
        for start, end, peak in zip(starts.tolist(), ends.tolist(), peaks, strict=True):
            if (own := self._open) and first + start - own.end < gap:
                own.end, own.peak = first + end, max(own.peak, peak)
            else:
                reports += self._close()
                own = self._open = _Stretch(first + start, first + end, peak)
            if self._early is not None and not own.announced:
                sure = self._rules.accepts(own.end - own.start, own.peak)
                own.announced = bool(sure or own.peak >= self._early)
                reports += [Onset(boundary_s(own.start), self._label)] * own.announced
        if self._open and (last or self._position - self._open.end >= gap):
            reports += self._close()
        return reports

    def _close(self) -> list[Report]:
        own, self._open = self._open, None
        if not own:
            return []
        span = boundary_s(own.start), boundary_s(own.end), self._label
        if self._rules.accepts(own.end - own.start, own.peak):
            return [Event(*span, float(own.peak))]
        return [Withdrawal(*span)] if own.announced else []


@kind("vote_rules")
@dataclass(frozen=True)
class VoteRules:
    """Brandt et al.'s online decision (3.4): one per voice-activity segment, as early as possible.

    A segment holds the label once the share of positive votes reaches `onset`. The event runs from
    the segment's start to the moment of that decision.
    """

    onset: float

    def at(self, threshold: float) -> "VoteRules":
        return replace(self, onset=threshold)

    def tracker(self, label: str, onsets: OnsetRule | None = None) -> "VoteTracker":
        return VoteTracker(label, self, bool(onsets))


def segment_spans(numbers: Array) -> list[slice]:
    """The frames of each segment, from each frame's segment number (0 is no speech)."""
    edges = np.flatnonzero(np.diff(numbers, prepend=-1, append=-1)).tolist()
    return [slice(a, b) for a, b in pairwise(edges) if numbers[a]]


class VoteTracker:
    """Applies the rules to shares of votes that arrive piece by piece, with their segments."""

    def __init__(self, label: str, rules: VoteRules, onsets: bool = False) -> None:
        self._label, self._onsets, self._position = label, onsets, 0
        # Shares such as 3/5 are not exact in floating point.
        self._onset = rules.onset * (1 - 1e-6)
        self._segment, self._start, self._decided = 0, 0, False

    def push(self, shares: Floats, segments: Array | None, last: bool = False) -> list[Report]:
        if segments is None:
            raise ValueError("Votes are counted in segments, which the track 'vad' gives.")
        reports: list[Report] = []
        for span in segment_spans(segments):
            here = self._position + span.start
            if segments[span.start] != self._segment:
                self._segment, self._start, self._decided = segments[span.start], here, False
            passed = np.flatnonzero(shares[span] >= self._onset)
            if len(passed) and not self._decided:
                self._decided = True
                start_s, end_s = boundary_s(self._start), boundary_s(here + int(passed[0]) + 1)
                reports += [Onset(start_s, self._label)] * self._onsets
                reports.append(Event(start_s, end_s, self._label, float(shares[span][passed[0]])))
        self._position += len(shares)
        return reports
