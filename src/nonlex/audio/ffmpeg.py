"""MP3, M4A and the sound tracks of videos, through PyAV."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain
from typing import Any, BinaryIO

import av
import numpy as np
from av.container import InputContainer

from nonlex.audio.source import AudioInfo, Source, check_complete, check_duration, damaged
from nonlex.errors import NonlexError

# Playlists name other files and addresses. Only formats that hold their own sound are allowed.
_OPTIONS = {
    "format_whitelist": "aac,ac3,aiff,amr,ape,asf,au,avi,caf,eac3,flac,flv,matroska,mov,mp3,"
    "mpeg,mpegts,mxf,nistsphere,ogg,w64,wav,wv",
    "protocol_whitelist": "none",
}
# Older versions of PyAV refuse a file whose tags are not UTF-8, unless they are told otherwise.
_LENIENT: dict[str, Any] = (
    {"metadata_errors": "replace"} if hasattr(InputContainer, "metadata_errors") else {}
)
_XING = re.compile(rb"(?:Xing|Info)\0\0\0[\x01\x03\x07\x0f](....)", re.DOTALL)
_TAGS = (b"ID3", b"TAG", b"APETAGEX")
_PIECE_FRAMES = 1 << 16
# Containers round timestamps, and count an encoder's padding in a track's length.
_JITTER_S = 0.05
_PADDING_S = 0.25


def open_source(file: BinaryIO, stack: ExitStack) -> Source:
    """Open the default sound track. Time 0 is where a player starts, be it picture or sound."""
    mp3_frames = _mp3_frame_count(file)
    try:
        container = av.open(file, "r", container_options=_OPTIONS, **_LENIENT)
        stack.enter_context(container)
        if not container.streams.audio:
            raise NonlexError("The file has no sound track.")
        stream = max(
            container.streams.audio,
            key=lambda track: bool(track.disposition & av.stream.Disposition.default),
        )
        frames = _decoded(container, stream)
        first = next(frames, None)
    except (av.FFmpegError, OSError) as error:
        raise NonlexError(
            "This is not audio in a known format, or it is damaged. Export it as WAV or FLAC."
        ) from error
    if first is None:
        check_complete(0.0, _declared_end_s(container, stream, 0.0) or 0.0, _PADDING_S)
        return Source(AudioInfo(stream.rate, stream.channels, 0.0), iter(()))
    origin_s = first.time or 0.0
    if len(container.streams) > 1 and container.format.name != "mp3":
        origin_s = min(origin_s, max(0, container.start_time or 0) / av.time_base)
    end_s = least_s = _declared_end_s(container, stream, origin_s) or 0.0
    if container.format.name == "mp3":
        # FFmpeg goes by the bit rate if the header has no count, or other bytes follow the sound.
        least_s = mp3_frames * stream.codec_context.frame_size / first.sample_rate
        end_s = end_s if least_s and abs(end_s - least_s) < _PADDING_S else 0.0
    arrays = _on_timeline(chain([first], frames), first, origin_s)
    info = AudioInfo(first.sample_rate, first.layout.nb_channels, end_s)
    return Source(info, _pieces(arrays, first.sample_rate, least_s))


def _mp3_frame_count(file: BinaryIO) -> int:
    """The count in an MP3's Xing header, which follows any ID3 tag; 0 if there is none."""
    file.seek(0)
    if (tag := file.read(10)).startswith(b"ID3"):
        file.seek(sum(byte << 7 * (3 - index) for index, byte in enumerate(tag[6:])), os.SEEK_CUR)
    header = _XING.search(file.read(4096))
    file.seek(0)
    return int.from_bytes(header[1], "big") if header else 0


def _decoded(container: InputContainer, stream: av.AudioStream) -> Iterator[av.AudioFrame]:
    """Bytes that are not sound do no harm after the end, or as a tag between two joined MP3s."""
    failure = None
    for packet in container.demux(stream):
        try:
            frames = stream.decode(packet)
        except av.InvalidDataError as error:
            if not bytes(packet).startswith(_TAGS):
                failure = error
            continue
        if frames and failure:
            raise failure
        yield from frames


def _declared_end_s(
    container: InputContainer, stream: av.AudioStream, origin_s: float
) -> float | None:
    """Where the track ends, or None in a format that does not say."""
    name = container.format.name
    if "matroska" in name:
        if clock := re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", "")):
            hours, minutes, seconds = map(float, clock.groups())
            return 3600 * hours + 60 * minutes + seconds - origin_s
        if container.duration and len(container.streams) == 1:
            return container.duration / av.time_base - origin_s
    stated = name.split(",")[0] in ("mov", "mp3", "flac", "nistsphere")
    if stated and stream.duration and stream.time_base:
        return float(((stream.start_time or 0) + stream.duration) * stream.time_base) - origin_s
    return None


def _on_timeline(
    frames: Iterator[av.AudioFrame], first: av.AudioFrame, origin_s: float
) -> Iterator[np.ndarray]:
    """Yield `(channels, n)` float32 like `first`, with silence where the track has no sound."""
    rate_hz, channels = first.sample_rate, first.layout.nb_channels
    position = 0
    converters: dict[tuple[str, str, int], av.AudioResampler] = {}
    for frame in frames:
        gap = round((frame.time - origin_s) * rate_hz) - position if frame.time is not None else 0
        if gap > (_JITTER_S * rate_hz if position else 0):
            check_duration((position + gap) / rate_hz)
            for done in range(0, gap, _PIECE_FRAMES):
                yield np.zeros((channels, min(_PIECE_FRAMES, gap - done)), np.float32)
            position += gap
        # Joined files and broadcasts change their rate or layout on the way.
        form = (frame.format.name, frame.layout.name, frame.sample_rate)
        if form not in converters:
            converters[form] = av.AudioResampler("fltp", first.layout, rate_hz)
        for converted in converters[form].resample(frame):
            position += converted.samples
            yield converted.to_ndarray()


def _pieces(arrays: Iterator[np.ndarray], rate_hz: int, least_s: float) -> Iterator[np.ndarray]:
    waiting: list[np.ndarray] = []
    decoded = passed_on = 0
    try:
        for array in arrays:
            waiting.append(array)
            decoded += array.shape[1]
            if decoded - passed_on >= _PIECE_FRAMES:
                yield np.concatenate(waiting, axis=1).T
                waiting, passed_on = [], decoded
    except av.FFmpegError as error:
        raise damaged(f"decoding fails after {decoded / rate_hz:.1f} s") from error
    check_complete(decoded / rate_hz, least_s, _PADDING_S)
    if waiting:
        yield np.concatenate(waiting, axis=1).T
