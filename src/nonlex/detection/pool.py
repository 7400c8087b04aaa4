"""Many live streams under asyncio, computed in batches on one thread beside the event loop."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from typing import Self

import numpy as np

from nonlex.arrays import Floats
from nonlex.audio import RATE_HZ
from nonlex.audio.convert import Bytes
from nonlex.detection.detector import Detector
from nonlex.detection.rules import Report
from nonlex.detection.stream import Piece, Stream, check_gap, compute
from nonlex.errors import NonlexError

# Larger batches are hardly cheaper, and each stream in one waits for all the others.
_BATCH = 32
# A stream that sends faster than real time gets only this much audio computed in each turn.
_BACKLOG_S = 0.25
_PART = 4096


def _parts(piece: Piece) -> Iterator[Piece]:
    if isinstance(piece, Bytes):
        piece = bytes(piece)
    if isinstance(piece, bytes) or (isinstance(piece, np.ndarray) and piece.ndim):
        return (piece[start : start + _PART] for start in range(0, len(piece), _PART))
    return iter([piece])


class AsyncStream:
    """One stream of a `StreamPool`. Push audio from one task, and `async for` over its events."""

    def __init__(self, stream: Stream[Report], wake: Callable[["AsyncStream"], None]) -> None:
        self._stream, self._wake = stream, wake
        # None marks the end.
        self._reports: asyncio.Queue[Report | None] = asyncio.Queue()
        self._served = asyncio.Event()
        # A skip or the close, until the pool's thread has done it.
        self._command: Callable[[], list[Report]] | None = None
        self._closed = False
        self._error: Exception | None = None

    @property
    def elapsed_s(self) -> float:
        """How much audio has come in, or was skipped."""
        return self._stream.elapsed_s

    async def _room(self) -> None:
        while not self._error and (self._command or self._stream.waiting_s >= _BACKLOG_S):
            self._served.clear()
            await self._served.wait()
        if self._error:
            raise self._error

    def _check_open(self) -> None:
        if self._closed:
            raise NonlexError("This stream is closed. Open another.")

    async def push(self, samples: Piece) -> None:
        """Take bytes, (samples,) or (samples, channels). It waits only while the pool is behind."""
        for part in _parts(samples):
            await self._room()
            self._check_open()
            self._stream.feed(part)
            if self._stream.ready:
                self._wake(self)

    async def skip(self, duration_s: float) -> None:
        """Move the clock over lost audio. No event or context reaches across the gap."""
        check_gap(duration_s)
        await self._room()
        self._check_open()
        self._command = partial(self._stream.skip, duration_s)
        self._wake(self)
        await self._room()

    async def close(self) -> None:
        """End the stream. Its remaining events follow, and then the iteration ends."""
        await self._room()
        if not self._closed:
            self._closed, self._command = True, self._stream.close
            self._wake(self)
            await self._room()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Report:
        if (report := await self._reports.get()) is None:
            self._reports.put_nowait(None)
            raise self._error or StopAsyncIteration
        return report


def _computed(
    streams: Sequence[Stream[Report]],
    pieces: Sequence[Floats],
    commands: Sequence[Callable[[], list[Report]] | None],
) -> list[list[Report]]:
    found = zip(compute(streams, pieces), commands, strict=True)
    return [reports + command() if command else reports for reports, command in found]


class StreamPool:
    """Live streams that share one detector and one thread. Use it from one event loop.

    A stream is queued when it has audio to compute, and the longest waiting go first. So batches
    grow with the load, and a stream that stalls costs nothing.
    """

    def __init__(self, detector: Detector) -> None:
        self.detector = detector
        self._thread = ThreadPoolExecutor(1, "nonlex")
        self._queue: dict[AsyncStream, None] = {}
        self._task: asyncio.Task[None] | None = None

    async def open(
        self,
        rate_hz: float = RATE_HZ,
        *,
        sample_format: str = "s16le",
        channels: int = 1,
        onsets: bool = False,
    ) -> AsyncStream:
        """A new stream, with the arguments of `Detector.stream`."""

        def start() -> Stream[Report]:
            return self.detector.stream(
                rate_hz, sample_format=sample_format, channels=channels, onsets=onsets
            )

        # The first one loads the network.
        stream = await asyncio.get_running_loop().run_in_executor(self._thread, start)
        return AsyncStream(stream, self._wake)

    def _wake(self, stream: AsyncStream) -> None:
        self._queue[stream] = None
        if not self._task or self._task.done():
            self._task = asyncio.create_task(self._work())

    async def _work(self) -> None:
        while batch := list(islice(self._queue, _BATCH)):
            for each in batch:
                del self._queue[each]
            try:
                await self._serve(batch)
            except Exception as error:  # Each of these streams raises it where it is awaited.
                for each in batch:
                    each._error = error
                    each._reports.put_nowait(None)
            for each in batch:
                each._served.set()

    async def _serve(self, batch: Sequence[AsyncStream]) -> None:
        streams, commands = [each._stream for each in batch], [each._command for each in batch]
        # Taken here, so that the loop can go on feeding these streams while the thread computes.
        job = partial(_computed, streams, [stream.take() for stream in streams], commands)
        found = await asyncio.get_running_loop().run_in_executor(self._thread, job)
        for each, command, reports in zip(batch, commands, found, strict=True):
            for report in reports:
                each._reports.put_nowait(report)
            if command:
                each._command = None
                if each._closed:
                    each._reports.put_nowait(None)
