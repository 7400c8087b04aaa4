"""A Pipecat processor that tells a voice agent of its caller's fillers, laughter and "mhm"s."""

import asyncio
from dataclasses import dataclass
from typing import Any, NamedTuple

from nonlex.annotations.events import Event
from nonlex.detection.pool import AsyncStream, StreamPool
from nonlex.detection.rules import Onset, Withdrawal
from nonlex.errors import NonlexError

try:
    from pipecat.frames.frames import EndFrame, Frame, InputAudioRawFrame, SystemFrame
    from pipecat.processors.frame_processor import FrameDirection, FrameProcessor
except ImportError as error:
    raise ImportError('nonlex.pipecat needs its extra: pip install ".[pipecat]".') from error


@dataclass
class SoundFrame(SystemFrame):  # type: ignore[misc, unused-ignore]
    """News of one sound. Times are seconds of its talker's audio. No interruption drops it."""

    label: str
    start: float
    end: float | None = None
    score: float | None = None
    user_id: str = ""


class SoundStartedFrame(SoundFrame):
    """A sound has begun. One of the other two frames follows, with the same start and label."""


class SoundEndedFrame(SoundFrame):
    """A whole event, with its end and score."""


class SoundWithdrawnFrame(SoundFrame):
    """The sound that had begun was no event."""


_FRAMES = {Onset: SoundStartedFrame, Event: SoundEndedFrame, Withdrawal: SoundWithdrawnFrame}


class _Talker(NamedTuple):
    stream: AsyncStream
    rate_and_channels: tuple[int, int]
    forwarding: asyncio.Task[None]


class NonlexProcessor(FrameProcessor):  # type: ignore[misc, unused-ignore]
    """Passes every frame on, and sends a `SoundFrame` downstream for each sound in the input audio.

    Put it after the transport's input. Give every call's processor the same `pool`, so that the
    calls are computed in batches. Each source and user in the audio has a stream of its own.
    """

    def __init__(self, pool: StreamPool, *, onsets: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._pool, self._onsets = pool, onsets
        self._talkers: dict[tuple[str | None, str], _Talker] = {}

    async def process_frame(self, frame: Frame, direction: FrameDirection) -> None:
        await super().process_frame(frame, direction)
        if isinstance(frame, EndFrame):
            for key in list(self._talkers):
                await self._finish(key)
        await self.push_frame(frame, direction)
        if isinstance(frame, InputAudioRawFrame) and direction == FrameDirection.DOWNSTREAM:
            try:
                await (await self._stream(frame)).push(frame.audio)
            except NonlexError as error:
                await self.push_error(str(error), exception=error)

    async def cleanup(self) -> None:
        await super().cleanup()
        while self._talkers:
            await self.cancel_task(self._talkers.popitem()[1].forwarding)

    async def _stream(self, frame: InputAudioRawFrame) -> AsyncStream:
        key = frame.transport_source, getattr(frame, "user_id", "")
        layout, elapsed_s = (frame.sample_rate, frame.num_channels), 0.0
        if talker := self._talkers.get(key):
            if talker.rate_and_channels == layout:
                return talker.stream
            elapsed_s = talker.stream.elapsed_s
        stream = await self._pool.open(layout[0], channels=layout[1], onsets=self._onsets)
        if talker:
            await self._finish(key)
            await stream.skip(elapsed_s)
        forwarding = self.create_task(self._forward(stream, key))
        self._talkers[key] = _Talker(stream, layout, forwarding)
        return stream

    async def _forward(self, stream: AsyncStream, key: tuple[str | None, str]) -> None:
        async for report in stream:
            end, score = getattr(report, "end", None), getattr(report, "score", None)
            frame = _FRAMES[type(report)](report.label, report.start, end, score, key[1])
            frame.transport_source = key[0]
            await self.push_frame(frame)

    async def _finish(self, key: tuple[str | None, str]) -> None:
        await self._talkers[key].stream.close()
        await self._talkers.pop(key).forwarding
