"""A media file's streams: what they are, and their packets."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer, OutputContainer
from av.stream import Disposition

from nonlex.audio.ffmpeg import open_container
from nonlex.errors import NonlexError

# PyAV's types differ between its releases, and by the kind of stream.
Stream = Any
Packet = Any
# Slower pictures, such as slides, are cut at any time and not only between frames.
_LEAST_RATE = 10
# FFmpeg lists these for the format, but then it or the players refuse them.
_REFUSED = {"mov": {"flac", "opus", "vorbis", "vp8", "vp9", "av1"}, "mp4": {"vorbis", "vp8"}}


def check_pyav() -> None:
    """Older releases read audio, but lack chapters, attachments and rotation."""
    if tuple(map(int, av.__version__.split(".")[:2])) < (18, 1):
        raise NonlexError(
            f"Cutting needs PyAV 18.1 or later, not {av.__version__}. Run: pip install --upgrade av"
        )


@contextmanager
def opened(path: Path) -> Iterator[InputContainer]:
    with path.open("rb") as file:
        try:
            container = open_container(file)
        except av.FFmpegError as error:
            raise NonlexError(f"{path}: this format cannot be cut. Export it as WAV.") from error
        with container:
            yield container


def is_cover(stream: Stream) -> bool:
    return bool(stream.disposition & Disposition.attached_pic)


def pictures(container: InputContainer) -> list[Stream]:
    """The moving pictures, without cover art and chapters' thumbnails."""
    still = Disposition.attached_pic | Disposition.timed_thumbnails
    return [stream for stream in container.streams.video if not stream.disposition & still]


def fraction(value: Any) -> Fraction:
    return Fraction(value.numerator, value.denominator) if value else Fraction(0)


def frame_rate(stream: Stream) -> Fraction | None:
    """The rate of a steady picture, or the nominal one of a variable one."""
    rate = fraction(stream.guessed_rate or stream.average_rate)
    return rate if rate >= _LEAST_RATE else None


@contextmanager
def alone(path: Path, index: int) -> Iterator[tuple[Stream, Iterator[Packet]]]:
    """A stream and its packets. Each has its own reader, so none waits in memory for another."""
    with opened(path) as container:
        for stream in container.streams:
            if stream.index != index:
                stream.discard = av.stream.Discard.all
        stream = container.streams[index]
        yield stream, (packet for packet in container.demux(stream) if packet.size)


def display_matrix(path: Path, index: int) -> list[int] | None:
    """How a player turns or mirrors a picture stream."""
    with alone(path, index) as (stream, packets):
        first = next((frame for packet in packets for frame in stream.decode(packet)), None)
        matrix = first and first.side_data.get("DISPLAYMATRIX")
        return memoryview(bytes(matrix)).cast("i").tolist() if matrix else None


def held_codecs(output: OutputContainer) -> set[str]:
    """The codecs that a format holds. FFmpeg keeps no list for transport streams."""
    if output.format.name == "mpegts":
        return {"h264", "hevc", "mpeg2video", "aac", "ac3", "eac3", "mp2", "mp3"}
    return output.supported_codecs - _REFUSED.get(output.format.name, set())


def copy_of(stream: Stream, output: OutputContainer) -> Stream:
    """A stream of `output` that takes the packets of `stream` as they are."""
    copy = output.add_stream_from_template(stream, opaque=True)
    # FFmpeg would choose hev1, which Apple's players refuse.
    if stream.codec_context.codec_tag == "hvc1":
        copy.codec_context.codec_tag = "hvc1"
    return copy


def copied(path: Path, index: int, copy: Stream, origin_s: float = 0.0) -> Iterator[Packet]:
    with alone(path, index) as (stream, packets):
        shift = round(origin_s / fraction(stream.time_base))
        for packet in packets:
            packet.pts = None if packet.pts is None else packet.pts - shift
            packet.dts = None if packet.dts is None else packet.dts - shift
            packet.stream = copy
            yield packet
