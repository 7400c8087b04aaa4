"""Cutting recordings into pieces, to bound memory and to cross-validate a lone recording."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from nonlex.annotations.events import IGNORE, events_within
from nonlex.features.grid import HOP_S, frames_within
from nonlex.features.tracks import TRACKS, Tracks
from nonlex.training.examples import Example

_CLEARANCE_S = 0.3


def _sliced(example: Example, start: int, end: int) -> Tracks:
    return {
        name: rows[start // TRACKS[name].stride : -(-end // TRACKS[name].stride)]
        for name, rows in example.tracks().items()
    }


def pieces(example: Example, length_s: float, *, apart: bool) -> Iterator[Example]:
    """Pieces of about `length_s`, cut between events. With `apart`, each is a group of its own."""
    recording = example.recording
    busy = np.zeros(example.n_frames, bool)
    for event in recording.events:
        if event.label != IGNORE:
            busy[frames_within(event.start - _CLEARANCE_S, event.end + _CLEARANCE_S)] = True
    # Even frames only, because a row of the encoder covers two.
    free = np.append(2 * np.flatnonzero(~busy[::2]), example.n_frames)
    count = max(1, round(example.n_frames * HOP_S / length_s))
    cuts = free[np.searchsorted(free, np.arange(1, count) * example.n_frames // count)]
    for start, end in pairwise(sorted({0, *cuts.tolist(), example.n_frames})):
        piece = replace(
            recording,
            events=events_within(recording.events, start * HOP_S, end * HOP_S),
            group=f"{recording.path}:{recording.name}:{start}" if apart else recording.unit,
        )
        yield Example(piece, example.labels, end - start, partial(_sliced, example, start, end))
