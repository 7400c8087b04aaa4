"""The study's frames on disk: the odd, even and dev recordings, laid end to end.

Every grid point reads the same few files, so they are built once and read in blocks.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nonlex.arrays import Array, Floats
from nonlex.corpora.corpus import Recording
from nonlex.corpora.splits import odd_and_even
from nonlex.detection.rules import runs
from nonlex.features.cache import Cache
from nonlex.features.grid import UNSCORED
from nonlex.features.sets import SETS
from nonlex.files import atomic
from nonlex.models.linear import scaling
from nonlex.studies.index import Index, unit_numbers
from nonlex.studies.krikke.design import SUBSETS

# Praat's default silence threshold, and the paper's shortest speech (5.1).
_SILENCE_DB = 25
_SHORTEST_SPEECH = 20
_BLOCK_ROWS = 32_768


def sounding(intensity: Floats) -> Array:
    """Which frames are speech, by level alone: a speech detector would drop the laughter."""
    level_db = intensity[:, 0]
    speech = np.zeros(len(level_db), bool)
    for start, end in zip(*runs(level_db > np.percentile(level_db, 99) - _SILENCE_DB), strict=True):
        speech[start:end] = end - start >= _SHORTEST_SPEECH
    return speech


def subsets(index: Index) -> dict[str, list[Recording]]:
    recordings = (*odd_and_even(index.corpus.recordings), index.partition("dev"))
    return dict(zip(SUBSETS, recordings, strict=True))


def _speech(index: Index, cache: Cache, recording: Recording) -> Array:
    return sounding(index.tracks(recording, cache, ["intensity"])["intensity"])


def write_truth(index: Index, cache: Cache, label: str, speech_only: bool, output: str) -> None:
    """Write each subset's frame labels, and its recordings' lengths and groups."""
    arrays = {}
    for name, recordings in subsets(index).items():
        truth = index.truth(recordings, label)
        if speech_only and recordings:
            truth[~np.concatenate([_speech(index, cache, r) for r in recordings])] = UNSCORED
        arrays[f"{name}_truth"] = truth
        arrays[f"{name}_lengths"] = index.lengths(recordings)
        arrays[f"{name}_units"] = unit_numbers(recordings)
    with atomic(Path(output)) as scratch:
        np.savez(scratch, allow_pickle=False, **arrays)


def write_matrix(index: Index, cache: Cache, name: str, speech_only: bool, output: str) -> None:
    """Write one set's frames. `speech_only` standardises each recording over its speech."""
    features = SETS[name]
    recordings = [recording for subset in subsets(index).values() for recording in subset]
    with atomic(Path(output)) as scratch, scratch.open("wb") as file:
        for recording in recordings:
            frames = features.frames(index.tracks(recording, cache, features.tracks))
            if speech_only:
                speech = _speech(index, cache, recording)
                centre, spread = scaling(frames[speech] if speech.any() else frames)
                frames = (frames - centre) / spread
            if not file.tell():
                shape = int(index.lengths(recordings).sum()), frames.shape[1]
                header = {"descr": "<f4", "fortran_order": False, "shape": shape}
                np.lib.format.write_array_header_1_0(file, header)
            file.write(np.ascontiguousarray(frames, "<f4").data)


@dataclass(frozen=True, eq=False)
class Subset:
    """The odd, even or dev frames, from row `start` on. `lengths` and `units` are per recording."""

    start: int
    truth: Array
    lengths: Array
    units: Array

    def blocks(self, matrices: Sequence[str], keep: Array | None = None) -> Iterator[Floats]:
        """Its rows of these matrices side by side: all of them, or those flagged in `keep`."""
        for first in range(0, len(self.truth), _BLOCK_ROWS):
            last = min(first + _BLOCK_ROWS, len(self.truth))
            wanted = slice(None) if keep is None else keep[first:last]
            # Mapping the file anew for each block keeps it out of the job's memory.
            rows = slice(self.start + first, self.start + last)
            yield np.hstack([np.load(path, mmap_mode="r")[rows][wanted] for path in matrices])


def load_subsets(path: str | Path) -> dict[str, Subset]:
    subsets, start = {}, 0
    with np.load(path) as stored:
        for name in SUBSETS:
            arrays = (stored[f"{name}_{field}"] for field in ("truth", "lengths", "units"))
            subsets[name] = Subset(start, *arrays)
            start += len(subsets[name].truth)
    return subsets
