"""Drawing training frames from many recordings without holding them all."""

from collections.abc import Iterable, Sequence

import numpy as np

from nonlex.arrays import Array, Floats


def draw(truth: Array, positives: int, negatives: int, seed: int) -> Array:
    """The sorted indices of at most this many frames of each class."""
    rng = np.random.default_rng(seed)
    chosen = []
    for value, limit in ((1, positives), (0, negatives)):
        own = np.flatnonzero(truth == value)
        chosen.append(own if len(own) <= limit else rng.choice(own, limit, replace=False))
    return np.sort(np.concatenate(chosen))


def draw_balanced(truth: Array, limit: int, seed: int) -> Array:
    """Equally many frames of both classes, and at most `limit` in all."""
    each = min(limit // 2, *(int(np.count_nonzero(truth == value)) for value in (0, 1)))
    return draw(truth, each, each, seed)


def per_recording(indices: Array, lengths: Sequence[int]) -> list[Array]:
    """Sorted indices into recordings laid end to end, as indices into each."""
    starts = np.cumsum([0, *lengths])
    pieces = np.split(indices, np.searchsorted(indices, starts[1:-1]))
    return [piece - start for piece, start in zip(pieces, starts, strict=False)]


def rows_at(blocks: Iterable[Floats], indices: Array) -> Floats:
    """These sorted rows of the blocks, laid end to end."""
    pieces, start = [], 0
    for block in blocks:
        first, last = np.searchsorted(indices, [start, start + len(block)])
        pieces.append(block[indices[first:last] - start])
        start += len(block)
    return np.concatenate(pieces)
