"""Encoding an edited sound track like its source, as far as the output's format allows."""

import struct
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np
import soundfile
from av.container import OutputContainer

from nonlex.arrays import Floats
from nonlex.editing.streams import Packet, Stream, copied, copy_of, held_codecs, opened
from nonlex.errors import NonlexError

# Where a suffix implies a codec, these are the ones that players expect. The first is the default.
_EXPECTED = {
    ".mp3": ("mp3",),
    ".flac": ("flac",),
    ".opus": ("opus",),
    ".aac": ("aac",),
    ".m4a": ("aac", "alac"),
    ".m4b": ("aac", "alac"),
    ".ogg": ("vorbis", "opus", "flac"),
    ".oga": ("vorbis", "opus", "flac"),
    ".webm": ("opus", "vorbis"),
    ".wma": ("wmav2",),
}
_PCM_ORDER = {".wav": "le", ".w64": "le", ".caf": "le", ".aif": "be", ".aiff": "be", ".au": "be"}
_ENCODERS = {"mp3": "libmp3lame", "opus": "libopus"}
_LOSSLESS = ("flac", "alac", "wavpack")
_LOSSY = ("aac", "mp3", "opus", "vorbis", "ac3", "eac3", "mp2", "wmav2")
# Lossy codecs need named channels. These layouts have no subwoofer unless they must.
_LAYOUTS = {1: "mono", 2: "stereo", 3: "3.0", 4: "quad", 5: "5.0", 6: "5.1", 7: "6.1", 8: "7.1"}
_BITS_PER_CHANNEL_S = {"opus": 64_000}


def sample_bits(source: Stream) -> int:
    """The depth that holds a track without loss. Lossy sound gets 16 bits."""
    context = source.codec_context
    if context.codec.lossy and not context.codec.lossless:
        return 16
    if context.name.startswith("pcm_s24") or context.name in ("flac", "alac", "truehd"):
        return min(24, max(16, context.format.bits))
    return max(16, context.format.bits)


def _codec(source: Stream, suffix: str, output: OutputContainer) -> str:
    own, held = source.codec_context.codec.canonical_name, held_codecs(output)
    if suffix in _EXPECTED:
        return own if own in _EXPECTED[suffix] else _EXPECTED[suffix][0]
    plain = own.startswith("pcm_")
    writable = plain or (own in (*_LOSSLESS, *_LOSSY) and suffix not in _PCM_ORDER)
    # MP4 can hold PCM, but few players look for it unless a camera put it there.
    unusual = plain and suffix in (".mp4", ".m4v") and "mp4" not in source.container.format.name
    if writable and own in held and not unusual:
        return own
    if suffix in _PCM_ORDER:
        kind = "f" if own.startswith("pcm_f") else "s"
        return f"pcm_{kind}{sample_bits(source)}{_PCM_ORDER[suffix]}"
    return "aac"


def _bit_rate(source: Stream, codec: str, rate_hz: int, channels: int) -> int:
    context, container = source.codec_context, source.container
    if context.codec.canonical_name == codec and "HE" not in (context.profile or ""):
        alone = len(container.streams) == 1
        if stated := context.bit_rate or (container.bit_rate if alone else 0):
            return min(stated, 256_000 * channels) if codec == "opus" else stated
    return min(_BITS_PER_CHANNEL_S.get(codec, 96_000), 4 * rate_hz) * channels


def add_sound(
    output: OutputContainer,
    suffix: str,
    source: Stream,
    blocks: Iterable[Floats],
    rate_hz: int,
    channels: int,
    stack: ExitStack,
) -> tuple[Stream, Iterator[Packet]]:
    """A stream of `output` like `source`, and the packets for these `(n, channels)` blocks."""
    codec = _codec(source, suffix, output)
    if channels > (most := 2 if codec in ("mp3", "mp2", "wmav2") else 8) and "pcm" not in codec:
        raise NonlexError(f"{codec} holds {most} channels, not {channels}. Write a .wav file.")
    bit_rate = _bit_rate(source, codec, rate_hz, channels)
    if codec == "vorbis":
        return _vorbis(output, blocks, rate_hz, channels, bit_rate, stack)
    encoder = av.Codec(_ENCODERS.get(codec, codec), "w")
    rates = encoder.audio_rates or [rate_hz]
    layout = source.codec_context.layout
    if layout.nb_channels != channels or ("pcm" not in codec and "channels" in layout.name):
        layout = _LAYOUTS.get(channels, f"{channels} channels")
    stream: Stream = output.add_stream(
        encoder.name,
        min((rate for rate in rates if rate >= rate_hz), default=max(rates)),
        layout=_LAYOUTS[channels] if codec == "opus" else layout,
    )
    context = stream.codec_context
    if codec in _LOSSY:
        context.bit_rate = bit_rate
        # At a constant rate, the LAME in av 19 is five times slower and overruns its last buffer.
        context.options = {"abr": "1"} if codec == "mp3" else {}
        wanted = ["fltp", "flt"]
    else:
        wanted = ["s16", "s16p"] if sample_bits(source) == 16 else ["s32", "s32p"]
    formats = [format.name for format in encoder.audio_formats or ()]
    if codec == "wavpack":
        wanted.insert(0, source.codec_context.format.name)
    context.format = next((name for name in wanted if name in formats), formats[0])

    def packets() -> Iterator[Packet]:
        position = 0
        for block in blocks:
            frame = av.AudioFrame.from_ndarray(
                np.ascontiguousarray(block).reshape(1, -1),
                "flt" if block.dtype == np.float32 else "dbl",
                context.layout,
            )
            frame.sample_rate, frame.time_base, frame.pts = rate_hz, Fraction(1, rate_hz), position
            position += len(block)
            yield from stream.encode(frame)
        yield from stream.encode(None)

    return stream, _with_whole_delay(packets()) if codec == "mp3" else packets()


def _with_whole_delay(packets: Iterator[Packet]) -> Iterator[Packet]:
    for first in packets:
        state_whole_delay(first)
        yield first
        yield from packets


def state_whole_delay(first: Packet) -> None:
    """Put all of an MP3 encoder's delay on the first packet, the only one that the muxer asks.

    Below 32 kHz the delay is longer than a packet, and the FFmpeg in av 19 spreads it over two.
    Players would then start 529 samples late. Releases without side data don't do that.
    """
    skip = first.get_sidedata("skip_samples") if hasattr(first, "get_sidedata") else None
    if skip and hasattr(skip, "update"):
        skip.update(struct.pack("<IIBB", -first.pts, 0, 0, 0))
        first.set_sidedata(skip)


def _vorbis(
    output: OutputContainer,
    blocks: Iterable[Floats],
    rate_hz: int,
    channels: int,
    bit_rate: int,
    stack: ExitStack,
) -> tuple[Stream, Iterator[Packet]]:
    """PyAV comes without libvorbis, so libsndfile encodes, into a file of its own."""
    path = Path(stack.enter_context(TemporaryDirectory())) / "track.ogg"
    # libvorbis's nominal bits a sample, for its qualities from 0 to 1.
    quality = np.interp(bit_rate / channels / rate_hz, [0.7, 1.8, 2.9, 5.7], [0, 0.5, 0.8, 1])
    with soundfile.SoundFile(
        path, "w", rate_hz, channels, "VORBIS", compression_level=1 - float(quality)
    ) as file:
        for block in blocks:
            file.write(block)
    stream = copy_of(stack.enter_context(opened(path)).streams[0], output)
    return stream, copied(path, 0, stream)
