"""A small learnt network that condenses encoder frames and their neighbours in time.

Each frame is projected first, which makes a second of context cheap. The weights are a matrix and
a bias for the projection, and the same again for each entry of OFFSETS.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from nonlex.arrays import Floats

# The rows that each residual layer reads. Looking ahead delays a stream, so it is kept to 200 ms.
OFFSETS = ((-2, 0, 2), (-6, -3, 0, 3), (-21, -14, -7, 0, 5))
BEFORE = -sum(offsets[0] for offsets in OFFSETS)
AFTER = sum(offsets[-1] for offsets in OFFSETS)


def shifts(offsets: Sequence[int], length: int) -> list[slice]:
    """For each offset, the input rows that line up with a layer's output, which is shorter."""
    return [slice(offset - offsets[0], length + offset - offsets[-1]) for offset in offsets]


def project(weights: Sequence[Floats], frames: Floats) -> Floats:
    return np.maximum(frames @ weights[0] + weights[1], 0)


def layers(weights: Sequence[Floats], hidden: Floats) -> Iterator[tuple[Floats, Floats, Floats]]:
    """From (rows, ..., width): each layer's stacked input, what it adds, and its output."""
    for offsets, matrix, bias in zip(OFFSETS, weights[2::2], weights[3::2], strict=True):
        shifted = [hidden[rows] for rows in shifts(offsets, len(hidden))]
        stacked = np.concatenate(shifted, axis=-1).reshape(-1, len(matrix))
        added = np.maximum(stacked @ matrix + bias, 0).reshape(shifted[0].shape)
        hidden = shifted[offsets.index(0)] + added
        yield stacked, added, hidden


def embed(weights: Sequence[Floats], frames: Floats) -> Floats:
    """(rows, width) for the (rows, dimensions) frames of a recording, whose edges are repeated."""
    hidden = np.pad(project(weights, frames), ((BEFORE, AFTER), (0, 0)), mode="edge")
    *_, (_, _, output) = layers(weights, hidden)
    return output
