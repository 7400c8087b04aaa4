"""What every live source gives: its sample rate, and pieces of audio as they arrive."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nonlex.arrays import Floats
from nonlex.audio import RATE_HZ, decode

# The longest that a source keeps its reader waiting.
PATIENCE_S = 0.1
PIECE_S = 0.02


class Piece(NamedTuple):
    """`samples` is (samples,) or (samples, channels). `lost_s` seconds went missing before them."""

    samples: Floats
    lost_s: float = 0.0


# Sent while nothing arrives, so that the reader can stop when it is asked to.
IDLE = Piece(np.empty(0, np.float32))


@dataclass(frozen=True)
class Feed:
    name: str
    rate_hz: float
    pieces: Iterator[Piece]


def read_file(path: Path, channel: int | None = None) -> Feed:
    """Any recording that nonlex decodes, as fast as it is asked for."""
    return Feed(str(path), RATE_HZ, map(Piece, decode.blocks(path, channel, block_s=1.0)))


def paced(feed: Feed) -> Feed:
    """The same audio in short pieces, each given once it would have been heard."""

    def pieces() -> Iterator[Piece]:
        size, given, began = round(PIECE_S * feed.rate_hz), 0, None
        for piece in feed.pieces:
            if not len(piece.samples):
                yield piece
            for start in range(0, len(piece.samples), size):
                began = began or time.monotonic()
                samples = piece.samples[start : start + size]
                given += len(samples)
                time.sleep(max(0, began + given / feed.rate_hz - time.monotonic()))
                yield Piece(samples, 0.0 if start else piece.lost_s)

    return replace(feed, pieces=pieces())
