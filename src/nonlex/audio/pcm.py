"""Raw PCM, or a WAV file, from a pipe or anything else that is read once from start to end."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from queue import Empty, Queue
from threading import Thread

import numpy as np

from nonlex.audio.feed import IDLE, PATIENCE_S, Feed, Piece
from nonlex.audio.pcm_layout import SIGNATURE_BYTES, Layout, has_wav_header, read_wav_header
from nonlex.errors import NonlexError

_READ_BYTES = 1 << 16
# After a short read the pipe is left to fill, as waking for each tiny write outweighs detection.
_SHORT_BYTES = 4096
PAUSE_S = 0.01
_CHUNK_NAME = re.compile(rb"\0?([A-Za-z][A-Za-z0-9 _]{3})")
# Far above any clipping. Integers that are read as floats go beyond it at once.
_LOUDEST = 1e6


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
    """Wait for the first bytes. A WAV header in them overrules the `stated` layout."""
    reader = _Reader(descriptor)
    signature = reader.peek(SIGNATURE_BYTES)
    layout = read_wav_header(reader.take) if has_wav_header(signature) else stated
    if layout is None:
        cause = "has no WAV header" if signature else "is empty"
        raise NonlexError(f"The input {cause}. For raw PCM, give its sample rate: --rate 16000.")
    return Feed(name, layout.rate_hz, _pieces(reader, layout)), layout


def _pieces(reader: _Reader, layout: Layout) -> Iterator[Piece]:
    if layout.size:
        yield from _decoded(reader, layout, layout.size)
        while not reader.holds(5):
            yield IDLE
        # Tags may follow the audio. If samples do, the header counted only the first write.
        if chunk := _CHUNK_NAME.match(reader.peek(5)):
            if chunk[1] == b"RIFF":
                raise NonlexError("A second WAV file follows the first. Send one, or raw PCM.")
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
        samples = layout.samples(reader.take(count))
        if not np.abs(samples).max() < _LOUDEST:
            raise NonlexError(
                f"The input is not {layout.sample_format} audio: it holds NaN or huge values. "
                "Check --sample-format."
            )
        yield Piece(samples)
