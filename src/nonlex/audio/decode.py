"""Reading any recording: as it is, or as 16 kHz float32.

`channel` and `track` count from 0. Without a `channel` all are mixed. Without a `track`, each of
several sound tracks is one channel, unless their languages differ.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from nonlex.arrays import Floats
from nonlex.audio import RATE_HZ, sndfile
from nonlex.audio.convert import Mixer, Resampler, as_frames, check_channels, check_rate
from nonlex.audio.sound import AudioInfo, Sound, after, check_duration, in_blocks, side_by_side
from nonlex.errors import NonlexError


def read(path: str | Path, channel: int | None = None, *, track: int | None = None) -> Floats:
    """The whole recording, as `(n,)` samples."""
    return np.concatenate(list(_mono(path, channel, track)))


def blocks(
    path: str | Path, channel: int | None = None, block_s: float = 30.0, *, track: int | None = None
) -> Iterator[Floats]:
    """`(n,)` blocks of `block_s` seconds; the last is shorter, and none is empty.

    Damage may come to light only at the end, so no result is final until the blocks run out.
    """
    return in_blocks(_mono(path, channel, track), max(1, round(block_s * RATE_HZ)))


def channel_blocks(
    paths: Sequence[str | Path], block_s: float = 30.0, *, track: int | None = None
) -> Iterator[Floats]:
    """`(n, microphones)` blocks: the channels of one file, or each of several files mixed."""
    size = max(1, round(block_s * RATE_HZ))
    if len(paths) > 1:
        return side_by_side([_mono(path, None, track) for path in paths], size)
    return in_blocks(_channels(paths[0], track), size)


def excerpt(
    path: str | Path,
    start_s: float,
    end_s: float,
    channel: int | None = None,
    *,
    track: int | None = None,
    seek: bool = True,
) -> Floats:
    """The samples that `read` gives between two times, to within a millisecond.

    A seek cannot see damage that it passes over, and in an MP3 lands late by that much. Without
    `seek`, all that comes before is decoded.
    """
    start_s = max(0.0, start_s)
    skipped_s = start_s if seek else 0.0
    pieces = after(_mono(path, channel, track, skipped_s), round((start_s - skipped_s) * RATE_HZ))
    size = round(end_s * RATE_HZ) - round(start_s * RATE_HZ)
    nothing = np.empty(0, np.float32)
    return next(in_blocks(pieces, size), nothing) if size > 0 else nothing


def probe(path: str | Path, *, track: int | None = None) -> AudioInfo:
    """What the header says. The sound itself is read only if the header gives no length."""
    with opened(path, track=track) as (info, pieces):
        if info.duration_s:
            return info
        return replace(info, duration_s=sum(map(len, pieces)) / info.rate_hz)


@contextmanager
def opened(
    path: str | Path, *, track: int | None = None, dtype: str = "float32", start_s: float = 0.0
) -> Iterator[Sound]:
    """The recording at its own rate, with its channels apart and any damage bridged.

    A `dtype` of float64 keeps every bit of 32-bit integers and of doubles. The pieces begin at
    `start_s`.
    """
    with ExitStack() as stack:
        with _naming(path):
            file = stack.enter_context(Path(path).open("rb"))
            if not file.seekable():
                raise NonlexError("This is a pipe. Save it as a file, or use `nonlex stream`.")
            if not file.peek(1):
                raise NonlexError("The file is empty. Copy or export it again.")
            sound = None if track else sndfile.open_sound(Path(path), file, stack, dtype, start_s)
            if sound is None:
                from nonlex.audio import ffmpeg

                sound = ffmpeg.open_sound(Path(path), stack, track, dtype, start_s)
            check_rate(sound.info.rate_hz)
            check_channels(sound.info.channels)
            check_duration(sound.info.duration_s)
        yield Sound(sound.info, _checked(path, sound))


def _checked(path: str | Path, sound: Sound) -> Iterator[Floats]:
    frames = 0
    with _naming(path):
        for piece in sound.pieces:
            frames += len(piece)
            check_duration(frames / sound.info.rate_hz)
            yield piece


def _mono(
    path: str | Path, channel: int | None, track: int | None, start_s: float = 0.0
) -> Iterator[Floats]:
    with opened(path, track=track, start_s=start_s) as (info, pieces):
        mixer, resampler = Mixer(channel), Resampler(info.rate_hz)
        for piece in pieces:
            with _naming(path):
                mono = mixer.push(piece)
            yield resampler.push(mono)
        yield resampler.close()


def _channels(path: str | Path, track: int | None) -> Iterator[Floats]:
    with opened(path, track=track) as (info, pieces):
        resamplers = [Resampler(info.rate_hz) for _ in range(info.channels)]
        for piece in pieces:
            with _naming(path):
                columns = as_frames(piece).T
            yield np.array(list(map(Resampler.push, resamplers, columns))).T
        yield np.array([resampler.close() for resampler in resamplers]).T


@contextmanager
def _naming(path: str | Path) -> Iterator[None]:
    """Put the path in front of whatever goes wrong."""
    try:
        yield
    except OSError as error:
        raise NonlexError(f"{path}: {error.strerror or error}.") from error
    except NonlexError as error:
        raise NonlexError(f"{path}: {error}") from error
