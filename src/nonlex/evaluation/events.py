"""Matching predicted events to reference events, and the scores that follow from the counts."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

import numpy as np

from nonlex.annotations.events import IGNORE, Event, covered_s, merged_spans
from nonlex.arrays import Floats
from nonlex.evaluation.bootstrap import interval, resample_weights

Criterion = Literal["collar", "overlap"]

COLLAR_S = 0.2
# Times are decimals, and a difference of exactly one collar must not fail by a rounding error.
_ROUNDING_S = 1e-9


@dataclass(frozen=True, slots=True)
class Counts:
    """Hits, false alarms and misses. Add them up before reading a score. A score of 0 / 0 is 0."""

    hits: int = 0
    false_alarms: int = 0
    misses: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(
            self.hits + other.hits,
            self.false_alarms + other.false_alarms,
            self.misses + other.misses,
        )

    @property
    def precision(self) -> float:
        return self.hits / (self.hits + self.false_alarms or 1)

    @property
    def recall(self) -> float:
        return self.hits / (self.hits + self.misses or 1)

    @property
    def f1(self) -> float:
        return 2 * self.hits / (2 * self.hits + self.false_alarms + self.misses or 1)


def match(
    reference: Sequence[Event], predicted: Sequence[Event], criterion: Criterion
) -> list[tuple[int, int]]:
    """A largest one-to-one set of (reference index, predicted index), for one label's events.

    `collar`: onsets within 0.2 s, and offsets within 0.2 s or half the reference's length.
    `overlap`: any overlap; touching is none. Predictions that compete are served in order.
    """
    if criterion not in ("collar", "overlap"):
        raise ValueError(f"The criterion is 'collar' or 'overlap', not {criterion!r}.")
    if not reference or not predicted:
        return []
    candidates = _candidates(reference, predicted, criterion)
    owner: dict[int, int] = {}
    dead_ends: set[int] = set()
    for index, options in enumerate(candidates):
        if options:
            _augment(index, candidates, owner, dead_ends)
    return sorted(owner.items())


def count_events(
    reference: Sequence[Event], predicted: Sequence[Event], label: str, criterion: Criterion
) -> Counts:
    """The counts of one label in one recording, given all of that recording's events.

    An unmatched prediction that lies mostly inside the reference's `ignore` spans is not counted.
    """
    wanted = [event for event in reference if event.label == label]
    found = [event for event in predicted if event.label == label]
    ignored = merged_spans((e.start, e.end) for e in reference if e.label == IGNORE)
    counted: list[Event] = []
    excused: list[Event] = []
    for event in found:
        inside = ignored and covered_s(ignored, event.start, event.end) > event.duration / 2
        (excused if inside else counted).append(event)
    pairs = match(wanted, counted + excused, criterion)
    false_alarms = len(counted) - sum(index < len(counted) for _, index in pairs)
    return Counts(len(pairs), false_alarms, len(wanted) - len(pairs))


def resampled_scores(counts_per_unit: Sequence[Counts], seed: int) -> dict[str, Floats]:
    """`precision`, `recall` and `f1` in each round of a bootstrap over units. 0 / 0 is NaN."""
    counts = np.array([(c.hits, c.false_alarms, c.misses) for c in counts_per_unit], float)
    hits, false_alarms, misses = (resample_weights(len(counts), seed) @ counts).T
    totals = {
        "precision": hits + false_alarms,
        "recall": hits + misses,
        "f1": hits + (false_alarms + misses) / 2,
    }
    return {name: hits / np.where(total > 0, total, np.nan) for name, total in totals.items()}


def count_intervals(counts_per_unit: Sequence[Counts], seed: int) -> dict[str, tuple[float, float]]:
    """Intervals of those scores. A round in which one is 0 / 0 says nothing about it."""
    return {
        name: interval(rounds) if np.isfinite(rounds).any() else (0.0, 0.0)
        for name, rounds in resampled_scores(counts_per_unit, seed).items()
    }


def _candidates(
    reference: Sequence[Event], predicted: Sequence[Event], criterion: Criterion
) -> list[list[int]]:
    """For each prediction, the reference events that it may match."""
    order = sorted(range(len(reference)), key=lambda index: reference[index].start)
    starts = [reference[index].start for index in order]
    ends = [event.end for event in reference]
    if criterion == "overlap":
        reach = list(accumulate((ends[index] for index in order), max))
        return [
            [
                index
                for index in order[bisect_right(reach, p.start) : bisect_left(starts, p.end)]
                if ends[index] > p.start
            ]
            for p in predicted
        ]
    collar = COLLAR_S + _ROUNDING_S
    slack = [max(COLLAR_S, event.duration / 2) + _ROUNDING_S for event in reference]
    return [
        [
            index
            for index in order[
                bisect_left(starts, p.start - collar) : bisect_right(starts, p.start + collar)
            ]
            if abs(ends[index] - p.end) <= slack[index]
        ]
        for p in predicted
    ]


def _augment(
    new: int, candidates: list[list[int]], owner: dict[int, int], dead_ends: set[int]
) -> None:
    """Give prediction `new` a reference event, moving earlier predictions to others if needed."""
    reached_from: dict[int, tuple[int, int | None]] = {}
    queue: list[tuple[int, int | None]] = [(new, None)]
    for prediction, held in queue:
        for option in candidates[prediction]:
            if option in reached_from or option in dead_ends:
                continue
            reached_from[option] = (prediction, held)
            if option in owner:
                queue.append((owner[option], option))
                continue
            free: int | None = option
            while free is not None:
                owner[free], free = reached_from[free]
            return
    dead_ends.update(reached_from)
