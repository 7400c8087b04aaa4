"""Live sources of audio: a file at any pace, and raw PCM or WAV from a pipe."""

import os
import re
import struct
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from queue import Empty, Queue
from threading import Thread
from typing import NamedTuple

import numpy as np

from nonlex.arrays import Floats
from nonlex.audio import RATE_HZ, decode
from nonlex.audio.convert import Layout
from nonlex.audio.sndfile import chunk_bytes
from nonlex.audio.sound import TAGS
from nonlex.errors import NonlexError

# The longest that a source keeps its reader waiting.
PATIENCE_S = 0.1
PIECE_S = 0.02
_READ_BYTES = 1 << 16
# After a short read the pipe is left to fill, as waking for each tiny write outweighs detection.
_SHORT_BYTES = 4096
PAUSE_S = 0.01
_SIGNATURE_BYTES = 12
_WAV = re.compile(rb"(RIFF|RF64)....WAVE", re.DOTALL)
# Each pattern is long enough for raw samples never to spell it by chance.
_CONTAINER = re.compile(
    rb"fLaC|OggS|ID3[\2-\4]|FORM....AIF|RIF[FX]|\.snd|caff|\x1aE\xdf\xa3|....ftyp|NIST_1A",
    re.DOTALL,
)
_CONVERT = "Name the file with --input, or convert it: ffmpeg -i FILE -f wav - | nonlex stream -i -"
_EXTENSIBLE = 0xFFFE
_LONGEST_CHUNK = 1 << 24
# A program that writes to a pipe cannot know the length, and declares 0 or at least about 2 GiB.
_TRUE_SIZES = range(1, 0x7F000000)
# By WAV's format tag and bits per sample.
_WAV_FORMATS = {
    **{(1, 8): "u8", (1, 16): "s16le", (1, 24): "s24le", (1, 32): "s32le"},
    **{(3, 32): "f32le", (3, 64): "f64le", (6, 8): "alaw", (7, 8): "mulaw"},
}


class Piece(NamedTuple):
    """`samples` is (samples,) or (samples, channels). `lost_s` seconds went missing before them."""

    samples: Floats
    lost_s: float = 0.0


# Sent while nothing arrives, so that the reader can stop when it is asked to.
IDLE = Piece(np.empty(0, np.float32))


@dataclass(frozen=True)
class Feed:
    """A live source: its sample rate, and pieces of audio as they arrive."""

    name: str
    rate_hz: float
    pieces: Iterator[Piece]


def read_file(path: Path, channel: int | None = None, *, track: int | None = None) -> Feed:
    """Any recording that nonlex decodes, as fast as it is asked for."""
    return Feed(str(path), RATE_HZ, map(Piece, decode.blocks(path, channel, 1.0, track=track)))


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


class _Reader:
    """Reads in a thread, as a wait for a queue can time out on every platform."""

    def __init__(self, descriptor: int) -> None:
        self.data, self.ended = bytearray(), False
        self._arrived: Queue[bytes | OSError] = Queue(1)
        Thread(target=self._read, args=[descriptor], daemon=True).start()

    def _read(self, descriptor: int) -> None:
        try:
            while data := os.read(descriptor, _READ_BYTES):
                self._arrived.put(data)
                if len(data) < _SHORT_BYTES:
                    time.sleep(PAUSE_S)
            self._arrived.put(b"")
        except OSError as error:
            self._arrived.put(error)

    def holds(self, count: int) -> bool:
        """Wait briefly for more, unless `count` bytes are there or the input has ended."""
        if len(self.data) < count and not self.ended:
            with suppress(Empty):
                arrived = self._arrived.get(timeout=PATIENCE_S)
                if isinstance(arrived, OSError):
                    raise NonlexError(f"The input cannot be read: {arrived.strerror}.")
                self.data += arrived
                self.ended = not arrived
        return len(self.data) >= count or self.ended

    def peek(self, count: int) -> bytes:
        while not self.holds(count):
            pass
        return bytes(self.data[:count])

    def take(self, count: int) -> bytes:
        data = self.peek(count)
        del self.data[:count]
        return data


def read_pcm(descriptor: int, name: str, stated: Layout | None) -> tuple[Feed, Layout]:
    """Raw PCM or a WAV file from a pipe, once its first bytes are there.

    A WAV header overrules the `stated` layout.
    """
    reader = _Reader(descriptor)
    signature = reader.peek(_SIGNATURE_BYTES)
    if _CONTAINER.match(signature) and not _WAV.match(signature):
        raise NonlexError(f"The input is an audio file, but neither raw PCM nor WAV. {_CONVERT}")
    layout = _wav_layout(reader) if _WAV.match(signature) else stated
    if layout is None:
        cause = "has no WAV header" if signature else "is empty"
        raise NonlexError(f"The input {cause}. For raw PCM, give its sample rate: --rate 16000.")
    return Feed(name, layout.rate_hz, _pieces(reader, layout)), layout


def _pieces(reader: _Reader, layout: Layout) -> Iterator[Piece]:
    if layout.size:
        yield from _decoded(reader, layout, layout.size)
        # Tags may follow the audio. If samples do, the header counted only the first write.
        tagged = False
        while True:
            while not reader.holds(_SIGNATURE_BYTES + 1):
                yield IDLE
            head = reader.peek(_SIGNATURE_BYTES + 1)
            if _WAV.search(head):
                raise NonlexError("A second WAV file follows the first. Send one, or raw PCM.")
            if not (size := chunk_bytes(head, _LONGEST_CHUNK)):
                break
            tagged = bool(reader.take(size))
        if tagged or head.lstrip(b"\0").startswith(TAGS):
            return
    yield from _decoded(reader, layout, None)


def _decoded(reader: _Reader, layout: Layout, size: int | None) -> Iterator[Piece]:
    """The next `size` bytes, or all. A frame that a read splits waits for its other part."""
    frame = layout.frame_bytes
    while (room := _READ_BYTES if size is None else min(size, _READ_BYTES)) >= frame:
        if not reader.holds(frame):
            yield IDLE
            continue
        count = min(len(reader.data), room) // frame * frame
        if not count:
            return
        size = size and size - count
        yield Piece(layout.samples(reader.take(count)))


def _wav_layout(reader: _Reader) -> Layout:
    """The layout in a WAV header. libsndfile would need to seek, or read ahead of live audio."""
    reader.take(_SIGNATURE_BYTES)
    described = b""
    try:
        while True:
            name, size = struct.unpack("<4sI", reader.take(8))
            if name == b"data" or size > _LONGEST_CHUNK:
                break
            body = reader.take(size + size % 2)
            described = body if name == b"fmt " else described
        tag, channels, rate_hz, _, _, bits = struct.unpack_from("<HHIIHH", described)
        if tag == _EXTENSIBLE:
            (tag,) = struct.unpack_from("<H", described, 24)
    except struct.error:
        name = b""
    if name != b"data":
        raise NonlexError("The input's WAV header is cut short or damaged. Send raw PCM instead.")
    if (tag, bits) not in _WAV_FORMATS:
        raise NonlexError(f"The input is a WAV file with compressed samples. {_CONVERT}")
    return Layout(rate_hz, _WAV_FORMATS[tag, bits], channels, size if size in _TRUE_SIZES else None)
