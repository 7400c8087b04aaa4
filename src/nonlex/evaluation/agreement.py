"""How well predicted events agree with a reference, by event and by frame."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from nonlex.annotations.events import Event
from nonlex.corpora.corpus import Recording
from nonlex.evaluation.events import Counts, count_events, count_intervals
from nonlex.features.grid import HOP_S, frame_truth


@dataclass(frozen=True)
class Agreement:
    """One label's counts by a `measure`: collar, overlap or frame. One unit gives no intervals."""

    label: str
    measure: str
    counts: Counts
    intervals: dict[str, tuple[float, float]]


def count_frames(reference: Sequence[Event], predicted: Sequence[Event], label: str) -> Counts:
    """The counts of one label's 10 ms frames in one recording."""
    ends = [event.end for event in (*reference, *predicted) if event.label == label]
    if not ends:
        return Counts()
    n_frames = math.ceil(max(ends) / HOP_S)
    truth = frame_truth(reference, label, n_frames)
    fired = truth[frame_truth(predicted, label, n_frames) == 1]
    hits = int(np.count_nonzero(fired == 1))
    misses = int(np.count_nonzero(truth == 1)) - hits
    return Counts(hits, int(np.count_nonzero(fired == 0)), misses)


def agreements(
    pairs: Sequence[tuple[Recording, Sequence[Event]]], labels: Sequence[str], seed: int
) -> Iterator[Agreement]:
    for label in labels:
        by_measure: dict[str, dict[str, Counts]] = defaultdict(lambda: defaultdict(Counts))
        for recording, predicted in pairs:
            wanted, unit = recording.events, recording.unit
            by_measure["collar"][unit] += count_events(wanted, predicted, label, "collar")
            by_measure["overlap"][unit] += count_events(wanted, predicted, label, "overlap")
            by_measure["frame"][unit] += count_frames(wanted, predicted, label)
        for measure, by_unit in by_measure.items():
            counts = list(by_unit.values())
            intervals = count_intervals(counts, seed) if len(counts) > 1 else {}
            yield Agreement(label, measure, sum(counts, Counts()), intervals)
