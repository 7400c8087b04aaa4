"""Labelled recordings as training sees them, and their division into folds."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from nonlex.annotations.events import IGNORE, Event, events_within
from nonlex.arrays import Array
from nonlex.corpora.corpus import Recording
from nonlex.corpora.splits import folds
from nonlex.features.grid import HOP_S, UNSCORED, frame_truth, frames_within
from nonlex.features.tracks import TRACKS, Tracks

N_FOLDS = 4
_STRETCHES = 24
_CLEARANCE_S = 0.3


@dataclass(frozen=True, eq=False)
class Example:
    """A recording with its length in 10 ms frames.

    `labels` are those that its corpus annotates. `tracks` loads the tracks that it is given the
    names of. `digest` is the audio file's fingerprint.
    """

    recording: Recording
    labels: tuple[str, ...]
    n_frames: int
    tracks: Callable[[Iterable[str]], Tracks]
    digest: str

    def events(self, label: str) -> list[Event]:
        return [event for event in self.recording.events if event.label == label]

    def truth(self, label: str) -> Array:
        return frame_truth(self.recording.events, label, self.n_frames)


def groups_with(examples: Iterable[Example], label: str) -> int:
    """How many groups, speakers or recordings hold an event of this label."""
    return len({example.recording.unit for example in examples if example.events(label)})


def assign_folds(examples: Sequence[Example], label: str, seed: int) -> list[int]:
    """Each example's fold. A group stays whole, and the label's events are spread evenly."""
    loads: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for example in examples:
        loads[example.recording.unit][label] += len(example.events(label))
    fold_of = folds(loads, N_FOLDS, seed)
    return [fold_of[example.recording.unit] for example in examples]


def _sliced(example: Example, start: int, end: int, names: Iterable[str]) -> Tracks:
    return {
        name: rows[start // TRACKS[name].stride : -(-end // TRACKS[name].stride)]
        for name, rows in example.tracks(names).items()
    }


def _free_frames(example: Example, label: str) -> Array:
    """The frames at which a cut splits no event, and the recording's end."""
    busy = np.zeros(example.n_frames, bool)
    for event in example.recording.events:
        if event.label != IGNORE:
            clearance_s = _CLEARANCE_S if event.label == label else 0
            busy[frames_within(event.start - clearance_s, event.end + clearance_s)] = True
    # Even frames only, because a network's row covers two.
    return np.append(2 * np.flatnonzero(~busy[::2]), example.n_frames)


def stretches_of_time(examples: Sequence[Example], label: str) -> list[Example]:
    """The examples cut into stretches, each a group of its own, for want of enough real groups.

    The cuts share out both the label's events and the annotated audio, wherever those lie.
    """
    truths = [example.truth(label) for example in examples]
    positive = sum(np.count_nonzero(truth == 1) for truth in truths) or 1
    annotated = sum(np.count_nonzero(truth != UNSCORED) for truth in truths) or 1
    pieces: list[Example] = []
    for example, truth in zip(examples, truths, strict=True):
        share = np.cumsum((truth == 1) / positive + (truth != UNSCORED) / annotated) / 2
        wanted = np.searchsorted(share, np.arange(1, round(share[-1] * _STRETCHES)) / _STRETCHES)
        free = _free_frames(example, label)
        cuts = free[np.searchsorted(free, wanted)].tolist()
        for start, end in pairwise(sorted({0, *cuts, example.n_frames})):
            events = events_within(example.recording.events, start * HOP_S, end * HOP_S)
            recording = replace(example.recording, events=events, group=str(len(pieces)))
            tracks = partial(_sliced, example, start, end)
            pieces.append(
                replace(example, recording=recording, n_frames=end - start, tracks=tracks)
            )
    return pieces
