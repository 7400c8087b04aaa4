"""Table 1 of both papers, with the duration statistics of Krikke and Truong's section 3."""

from collections.abc import Sequence

import numpy as np

from nonlex.annotations.events import IGNORE
from nonlex.corpora.corpus import Recording
from nonlex.detection.rules import runs, segment_spans
from nonlex.features.cache import Cache
from nonlex.features.grid import HOP_S, frames_within
from nonlex.studies.brandt.design import LABEL, TEST_SETS
from nonlex.studies.brandt.segments import split
from nonlex.studies.index import Index
from nonlex.studies.jobs import Row
from nonlex.studies.krikke.frames import subsets


def _row(label: str, frames: int, durations_s: Sequence[float]) -> Row:
    row: Row = {"label": label, "events": len(durations_s), "frames": frames}
    if not durations_s:
        return row | {"note": "no events, so no durations"}
    shortest, median, longest = np.percentile(durations_s, [0, 50, 100])
    row |= {"mean_s": np.mean(durations_s), "sd_s": np.std(durations_s)}
    return row | {"median_s": median, "min_s": shortest, "max_s": longest}


def _label_row(index: Index, recordings: Sequence[Recording], label: str) -> Row:
    durations_s = [e.duration for r in recordings for e in r.events if e.label == label]
    return _row(label, int(np.count_nonzero(index.truth(recordings, label) == 1)), durations_s)


def _garbage_row(index: Index, recordings: Sequence[Recording]) -> Row:
    """The stretches that no event and no ignored span covers."""
    lengths: list[int] = []
    for recording in recordings:
        free = np.ones(index.n_frames[recording.name], bool)
        for event in recording.events:
            if event.label in (*index.corpus.labels, IGNORE):
                free[frames_within(event.start, event.end)] = False
        starts, ends = runs(free)
        lengths += (ends - starts).tolist()
    return _row("garbage", sum(lengths), [length * HOP_S for length in lengths])


def count_rows(index: Index, cache: Cache, test_share: float, seed: int) -> list[Row]:
    """The `corpus` table. `odd` and `even` divide `train`, and `svm_*` are the 2017 splits."""
    parts = {"train": index.partition("train"), **subsets(index), "test": index.partition("test")}
    for number in TEST_SETS:
        names = f"svm_train_{number}", f"svm_test_{number}"
        parts |= zip(names, split(index, number, test_share, seed), strict=True)
    segments = {
        r.name: len(segment_spans(index.tracks(r, cache, ["vad"])["vad"][:, 0]))
        for r in index.corpus.recordings
    }
    table = []
    for partition, recordings in parts.items():
        if not recordings:
            continue
        about = {
            "partition": partition,
            "recordings": len(recordings),
            "groups": len({r.unit for r in recordings}),
            "minutes": int(index.lengths(recordings).sum()) * HOP_S / 60,
            "segments": sum(segments[r.name] for r in recordings),
        }
        if partition.startswith("svm"):
            rows = [_label_row(index, recordings, LABEL)]
        else:
            rows = [_label_row(index, recordings, label) for label in index.corpus.labels]
            rows.append(_garbage_row(index, recordings))
        table += [about | row for row in rows]
    return table
