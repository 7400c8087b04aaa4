"""Reading any recording as 16 kHz mono float32."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from nonlex.audio import RATE_HZ, sndfile
from nonlex.audio.resample import Mixer, Resampler, check_rate
from nonlex.audio.source import AudioInfo, Source, check_duration
from nonlex.errors import NonlexError


def blocks(
    path: str | Path, channel: int | None = None, block_s: float = 30.0
) -> Iterator[np.ndarray]:
    """Yield `(n,)` blocks of `block_s` seconds; the last is shorter, and none is empty.

    Damage may come to light only at the end, so no result is final until the blocks run out.
    """
    size = max(1, round(block_s * RATE_HZ))
    waiting: list[np.ndarray] = []
    count = 0
    for piece in _converted(path, channel):
        waiting.append(piece)
        count += len(piece)
        if count >= size:
            joined = np.concatenate(waiting)
            count %= size
            whole = len(joined) - count
            yield from joined[:whole].reshape(-1, size)
            waiting = [joined[whole:].copy()]
    if count:
        yield np.concatenate(waiting)


def read(path: str | Path, channel: int | None = None) -> np.ndarray:
    """The whole recording. `channel` counts from 0, and None mixes all channels."""
    return np.concatenate(list(_converted(path, channel)))


def probe(path: str | Path) -> AudioInfo:
    """Read the header, and the sound itself only if the header gives no length."""
    with _opened(path, header_only=True) as (info, pieces):
        if info.duration_s:
            return info
        return replace(info, duration_s=sum(map(len, pieces)) / info.rate_hz)


def _converted(path: str | Path, channel: int | None) -> Iterator[np.ndarray]:
    with _opened(path) as (info, pieces):
        mixer, resampler = Mixer(channel), Resampler(info.rate_hz)
        frames = 0
        for piece in pieces:
            frames += len(piece)
            check_duration(frames / info.rate_hz)
            yield resampler.push(mixer.push(piece))
        yield resampler.close()


@contextmanager
def _opened(path: str | Path, *, header_only: bool = False) -> Iterator[Source]:
    """Open a recording, and put its path in front of whatever goes wrong with it."""
    try:
        with ExitStack() as stack:
            file = stack.enter_context(Path(path).open("rb"))
            if not file.seekable():
                raise NonlexError("This is a pipe. Save it as a file, or use `nonlex stream`.")
            if not file.peek(1):
                raise NonlexError("The file is empty. Copy or export it again.")
            source = sndfile.open_source(file, header_only=header_only)
            if source is None:
                from nonlex.audio import ffmpeg

                source = ffmpeg.open_source(file, stack)
            check_rate(source.info.rate_hz)
            check_duration(source.info.duration_s)
            yield source
    except OSError as error:
        raise NonlexError(f"{path}: {error.strerror or error}.") from error
    except NonlexError as error:
        raise NonlexError(f"{path}: {error}") from error
