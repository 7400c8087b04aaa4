"""The study's frames on disk: the odd, even and dev recordings, laid end to end.

Every grid point reads the same few files, so they are built once and read in blocks.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nonlex.arrays import Array, Floats
from nonlex.studies.krikke.design import SUBSETS

_BLOCK_ROWS = 32_768


@dataclass(frozen=True, eq=False)
class Subset:
    """`start` is its first row in a matrix. `lengths` and `units` are per recording."""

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
