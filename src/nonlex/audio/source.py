"""What a decoder tells about an open file, and how it reports a bad one."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nonlex.audio import MAX_DURATION_S
from nonlex.errors import NonlexError


@dataclass(frozen=True)
class AudioInfo:
    """The file's own rate and channels, before any conversion."""

    rate_hz: int
    channels: int
    duration_s: float


class Source(NamedTuple):
    """`pieces` yields `(n, channels)` arrays. A duration of 0 means that the file states none."""

    info: AudioInfo
    pieces: Iterator[np.ndarray]


def damaged(evidence: str) -> NonlexError:
    return NonlexError(f"The file is cut short or damaged ({evidence}). Copy or export it again.")


def check_complete(found_s: float, declared_s: float, slack_s: float = 0.0) -> None:
    if found_s < declared_s - slack_s:
        raise damaged(f"it holds {found_s:.2f} s of the {declared_s:.2f} s that it declares")


def check_duration(duration_s: float) -> None:
    if duration_s > MAX_DURATION_S:
        raise NonlexError(
            f"The recording is longer than the limit of {MAX_DURATION_S // 3600} hours. Split it."
        )
