"""WAV, FLAC, AIFF and their like, through libsndfile, which starts faster than FFmpeg."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, BinaryIO, Literal, NamedTuple

import soundfile

from nonlex.arrays import Floats
from nonlex.audio.convert import SAMPLE_BYTES, raw_samples
from nonlex.audio.sound import (
    PIECE_FRAMES,
    TAGS,
    AudioInfo,
    Damage,
    Sound,
    after,
    count_in,
    damaged,
    silence,
)
from nonlex.errors import NonlexError, note

_SIGNATURES = (b"RIFF", b"RIFX", b"RF64", b"riff", b"fLaC", b"FORM", b".snd", b"dns.")
_UNKNOWN_FRAMES = 1 << 62
# Programs that write to a pipe put a size of about 2 or 4 GiB in the header.
_PLACEHOLDER_BYTES = (range(0x7F000000, 0x80001000), range(0xFFFF0000, 1 << 32))
_SHORT_CHUNK = re.compile(r"(?i)(data|ssnd|riff|form)(?: size)? *: (\d+) \(should be (\d+)\)")
# Careless writers count a header or a pad byte twice, or pad a file to a disk's block.
_SLACK_BYTES, _PADDING_BYTES = 64, 1 << 16
_NEXT_FILE = re.compile(rb"\0?((?:RIF[FX]|RF64)....WAVE|FORM....AIF)", re.DOTALL)
_FLAC = b"fLaC\0\0\0\x22"
_CHUNK = re.compile(rb"\0?([A-Za-z_][A-Za-z0-9 _]{3})(....)", re.DOTALL)
_USUAL_CHUNKS = (b"list", b"id3 ", b"cue ", b"bext", b"ixml", b"junk", b"levl", b"_pmx")

_Order = Literal["little", "big"]


class _Sequential(soundfile.SoundFile):  # type: ignore[misc]
    """soundfile seeks after each read of a seekable file, which restarts the decoder."""

    def seekable(self) -> bool:
        return False


class _Window(io.RawIOBase):
    """The bytes of a file from `start` to `end`, as a file."""

    def __init__(self, file: BinaryIO, start: int, end: int) -> None:
        self._file, self._start, self._end = file, start, end
        file.seek(start)

    def readinto(self, buffer: Any) -> int:
        data = self._file.read(max(0, min(len(buffer), self._end - self._file.tell())))
        buffer[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        base = (self._start, self._file.tell(), self._end)[whence]
        return self._file.seek(max(self._start, base + offset)) - self._start


class _Part(NamedTuple):
    """The samples after one header, from the byte `start` on."""

    header: soundfile.SoundFile
    start: int
    frames: int


def open_sound(
    path: Path, file: BinaryIO, stack: ExitStack, dtype: str, start_s: float
) -> Sound | None:
    """The sound in a file, or None if FFmpeg should read it."""
    if file.read(4) not in _SIGNATURES:
        return None
    try:
        parts = [_part(file, 0, stack)]
    except soundfile.LibsndfileError:
        return None
    header, size = parts[0].header, os.fstat(file.fileno()).st_size
    rate_hz, start = header.samplerate, round(start_s * header.samplerate)
    if header.frames >= _UNKNOWN_FRAMES or header.subtype.startswith("MPEG"):
        return None
    if header.format == "FLAC":
        info = AudioInfo(rate_hz, header.channels, header.frames / rate_hz)
        return Sound(info, _flac_pieces(path, stack, dtype, start, rate_hz))
    if header.subtype in SAMPLE_BYTES:
        parts = _parts(parts[0], file, size, stack)
        pieces = _pcm_pieces(parts, file, dtype, start)
    elif holds_more_than_declared(file) or path.suffix.lower() == ".raw":
        return None
    else:
        pieces = after(_read(path, dtype, 0), start)
    frames, last = sum(part.frames for part in parts), parts[-1]
    if frames > header.frames > 0:
        note(
            f"{path}: The header declares {header.frames / rate_hz:.2f} s, but the file holds "
            f"{frames / rate_hz:.2f} s. All of it is read."
        )
    width = (size - last.start) / last.frames if last.frames else _frame_bytes(last.header)
    damage, missing = Damage(path), round(_missing_bytes(last.header) / width)
    if missing:
        damage.add(frames / rate_hz, missing / rate_hz, at_end=True)

    def bridged() -> Iterator[Floats]:
        yield from pieces
        yield from silence(missing - max(0, start - frames), header.channels, dtype)
        damage.report()

    return Sound(AudioInfo(rate_hz, header.channels, (frames + missing) / rate_hz), bridged())


def chunk_bytes(head: bytes, room: int, order: _Order = "little") -> int:
    """The length of the chunk of tags that `head` begins, or 0 if it begins none."""
    if not (chunk := _CHUNK.match(head)):
        return 0
    size = chunk.end() + int.from_bytes(chunk[2], order)
    if chunk[1].lower() in _USUAL_CHUNKS:
        return min(size, room)
    return size if size <= room + 1 else 0


def holds_more_than_declared(file: BinaryIO) -> bool:
    """Whether this is a WAV file in which samples follow the end that its header gives."""
    file.seek(0)
    head = file.read(12)
    if not (head.startswith(b"RIFF") and head.endswith(b"WAVE")):
        return False
    end, size = 8 + int.from_bytes(head[4:8], "little"), os.fstat(file.fileno()).st_size
    return _after(file, end, size, "little") != size


def _part(file: BinaryIO, offset: int, stack: ExitStack) -> _Part:
    size = file.seek(0, os.SEEK_END)
    file.seek(offset)
    head = file.read(8)
    order: _Order = "little" if head.startswith(b"RIFF") else "big"
    # Of joined files, libsndfile would take the last, or none.
    end = _after(file, offset + 8 + int.from_bytes(head[4:], order), size, order)
    if not end or not head.startswith((b"RIF", b"FORM")):
        end = size
    header = stack.enter_context(soundfile.SoundFile(_Window(file, offset, end)))
    # libsndfile leaves the file at its first sample.
    return _Part(header, file.tell(), header.frames)


def _frame_bytes(header: soundfile.SoundFile) -> int:
    return SAMPLE_BYTES.get(header.subtype, 1) * header.channels


def _is_big_endian(header: soundfile.SoundFile) -> bool:
    return header.endian == "BIG" or (header.endian == "FILE" and header.format in ("AIFF", "AU"))


def _parts(part: _Part, file: BinaryIO, size: int, stack: ExitStack) -> list[_Part]:
    """All the samples in a file, which libsndfile would read only as far as its header says.

    A recorder that crashed never updated the count, one past 4 GB overflowed it, and joined files
    have a header each.
    """
    parts: list[_Part] = []
    while True:
        width = _frame_bytes(part.header)
        big = part.header.format == "AIFF" or _is_big_endian(part.header)
        offset = _after(file, part.start + part.frames * width, size, "big" if big else "little")
        if offset is None:
            return [*parts, part._replace(frames=(size - part.start) // width)]
        parts.append(part)
        if offset == size:
            return parts
        with suppress(soundfile.LibsndfileError):
            part = _part(file, offset, stack)
        first, second = parts[0].header, part.header
        alike = (first.samplerate, first.channels) == (second.samplerate, second.channels)
        if part is parts[-1] or not alike or second.subtype not in SAMPLE_BYTES:
            raise NonlexError(
                f"A second file with another rate or format is joined to this one after "
                f"{sum(part.frames for part in parts) / first.samplerate:.1f} s (byte {offset}). "
                "Give the files one by one."
            )


def _after(file: BinaryIO, end: int, size: int, order: _Order) -> int | None:
    """Where a joined file begins after the byte `end`, or else `size`. None if samples go on."""
    tagged = False
    while end < size - _SLACK_BYTES:
        file.seek(end)
        head = file.read(_PADDING_BYTES)
        if joined := _NEXT_FILE.match(head):
            return end + joined.start(1)
        if head.lstrip(b"\0").startswith(TAGS) or head.count(0) == size - end:
            joined = _NEXT_FILE.search(head)
            return end + joined.start(1) if joined else size
        if not (length := chunk_bytes(head, size - end, order)):
            return size if tagged else None
        tagged = tagged or head.lstrip(b"\0")[:4].lower() in _USUAL_CHUNKS
        end += length
    return size


def _missing_bytes(header: soundfile.SoundFile) -> int:
    """libsndfile opens a truncated file as a shorter one, and says so only in its log."""
    for name, declared, found in _SHORT_CHUNK.findall(header.extra_info):
        # Only these formats give no size for the samples alone.
        of_samples = name.lower() in ("data", "ssnd") or header.format in ("W64", "RF64")
        placeholder = any(int(declared) in sizes for sizes in _PLACEHOLDER_BYTES)
        if of_samples and not placeholder and int(declared) > int(found) + _SLACK_BYTES:
            return int(declared) - int(found)
    return 0


def _pcm_pieces(parts: list[_Part], file: BinaryIO, dtype: str, skipped: int) -> Iterator[Floats]:
    for header, start, frames in parts:
        width = _frame_bytes(header)
        file.seek(start + skipped * width)
        for done in range(skipped, frames, PIECE_FRAMES):
            wanted = min(PIECE_FRAMES, frames - done) * width
            if len(data := file.read(wanted)) < wanted:
                raise damaged("it became shorter while it was read")
            samples = raw_samples(data, header.subtype, dtype, big_endian=_is_big_endian(header))
            yield samples.reshape(-1, header.channels)
        skipped = max(0, skipped - frames)


def _read(path: Path, dtype: str, done: int) -> Iterator[Floats]:
    # By name, as Ctrl-C or a failed read inside a Python file's callbacks would be swallowed.
    name = path.absolute()
    with _Sequential(name if os.name == "nt" else bytes(name)) as sound:
        if 0 < done < sound.frames:
            sound.seek(done)
        # Asking for more than is declared would run the decoder into a trailing tag.
        while (wanted := min(PIECE_FRAMES, sound.frames - done)) > 0:
            piece = sound.read(wanted, dtype=dtype, always_2d=True)
            if not len(piece):
                raise damaged(f"decoding fails after {done / sound.samplerate:.1f} s")
            done += len(piece)
            yield piece


def _flac_pieces(
    path: Path, stack: ExitStack, dtype: str, done: int, rate_hz: int
) -> Iterator[Floats]:
    """FFmpeg goes on where libsndfile stops: at damage, and at a file joined to the first."""
    # soundfile raises TypeError for any name that ends in .raw.
    with suppress(soundfile.LibsndfileError, NonlexError, TypeError):
        for piece in _read(path, dtype, done):
            done += len(piece)
            yield piece
        if count_in(path, _FLAC) < 2:
            return
    from nonlex.audio import ffmpeg

    yield from ffmpeg.open_sound(path, stack, None, dtype, done / rate_hz).pieces
