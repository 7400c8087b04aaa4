"""What a decoder tells about an open file, and the one rule for damage in it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from nonlex.arrays import Floats
from nonlex.audio import MAX_DURATION_S
from nonlex.errors import NonlexError, note

PIECE_FRAMES = 1 << 16
# Taggers append these to files of any format.
TAGS = (b"ID3", b"TAG", b"APETAGEX", b"LYRICSBEGIN")
# A second, and the frames at its edges that a decoder loses with it.
_MOST_DAMAGE_S = 1.05
_PLACES_NAMED = 5


@dataclass(frozen=True)
class AudioInfo:
    """A file's own rate and channels, before any conversion.

    `tracks` are the sound tracks that are read, counted from 0. Of several, each is one channel.
    `origin_s` is the container's timestamp at time 0.
    """

    rate_hz: int
    channels: int
    duration_s: float
    tracks: tuple[int, ...] = (0,)
    origin_s: float = 0.0


class Sound(NamedTuple):
    """An open recording, whose `pieces` are `(n, channels)` arrays at its own rate.

    A duration of 0 means that the file states none.
    """

    info: AudioInfo
    pieces: Iterator[Floats]


class Damage:
    """The sound that a file has lost. Up to a second in all is bridged, and more is refused."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._places_s: list[float] = []
        self._lost_s = 0.0

    def add(self, at_s: float, lost_s: float, *, at_end: bool = False) -> None:
        self._places_s.append(at_s)
        self._lost_s += lost_s
        if self._lost_s > _MOST_DAMAGE_S:
            if at_end:
                raise damaged(
                    f"it holds {at_s:.2f} s of the {at_s + lost_s:.2f} s that it declares"
                )
            raise damaged(self._summary())

    def report(self) -> None:
        if self._places_s:
            note(f"{self._path}: The file is damaged ({self._summary()}). Silence stands in.")

    def _summary(self) -> str:
        return f"{self._lost_s:.2f} s of sound lost at {places(self._places_s)}"


def places(times_s: Sequence[float]) -> str:
    """The first few times, for a message."""
    named = ", ".join(f"{time_s:.1f} s" for time_s in times_s[:_PLACES_NAMED])
    return named + (f" and {more} more" if (more := len(times_s[_PLACES_NAMED:])) else "")


def damaged(evidence: str) -> NonlexError:
    return NonlexError(f"The file is cut short or damaged ({evidence}). Copy or export it again.")


def check_duration(duration_s: float) -> None:
    if duration_s > MAX_DURATION_S:
        raise NonlexError(
            f"The recording is longer than the limit of {MAX_DURATION_S // 3600} hours. Split it."
        )


def silence(frames: int, channels: int, dtype: str = "float32") -> Iterator[Floats]:
    for done in range(0, frames, PIECE_FRAMES):
        yield np.zeros((min(PIECE_FRAMES, frames - done), channels), dtype)


def in_blocks(pieces: Iterable[Floats], size: int) -> Iterator[Floats]:
    """The same samples in blocks of `size`. The last is shorter, and none is empty."""
    waiting: list[Floats] = []
    count = 0
    for piece in pieces:
        waiting.append(piece)
        count += len(piece)
        if count >= size:
            joined = np.concatenate(waiting)
            count %= size
            whole = len(joined) - count
            yield from joined[:whole].reshape(-1, size, *joined.shape[1:])
            waiting = [joined[whole:].copy()]
    if count:
        yield np.concatenate(waiting)


def after(pieces: Iterable[Floats], frames: int) -> Iterator[Floats]:
    """The pieces without their first `frames` samples."""
    for piece in pieces:
        if frames < len(piece):
            yield piece[frames:]
        frames = max(0, frames - len(piece))


def count_in(path: Path, signature: bytes) -> int:
    """How often a format's signature occurs in a file: more than once if files were joined."""
    count, data = 0, b""
    with path.open("rb") as file:
        while more := file.read(1 << 20):
            data = data[1 - len(signature) :] + more
            count += data.count(signature)
    return count


def side_by_side(signals: Sequence[Iterable[Floats]], size: int) -> Iterator[Floats]:
    """`(size, signals)` blocks from the `(n,)` pieces of each. Shorter signals end in silence."""
    blocks = [in_blocks(signal, size) for signal in signals]
    while True:
        columns = [next(each, np.empty(0, np.float32)) for each in blocks]
        if not (longest := max(map(len, columns))):
            return
        block = np.zeros((len(columns), longest), np.float32)
        for row, column in zip(block, columns, strict=True):
            row[: len(column)] = column
        yield block.T
