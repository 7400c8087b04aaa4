"""How bytes stand for samples: as the user says, or as a WAV header at their start does."""

import io
import re
import struct
from collections.abc import Callable
from dataclasses import dataclass

import soundfile

from nonlex.arrays import Floats
from nonlex.audio.resample import MAX_CHANNELS, check_rate
from nonlex.errors import NonlexError

# By FFmpeg's name: libsndfile's subtype, bytes per sample, and WAV's format tag.
FORMATS = {
    "s16le": ("PCM_16", 2, 1),
    "s16be": ("PCM_16", 2, None),
    "s24le": ("PCM_24", 3, 1),
    "s32le": ("PCM_32", 4, 1),
    "f32le": ("FLOAT", 4, 3),
    "f64le": ("DOUBLE", 8, 3),
    "u8": ("PCM_U8", 1, 1),
    "alaw": ("ALAW", 1, 6),
    "mulaw": ("ULAW", 1, 7),
}
SIGNATURE_BYTES = 12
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


@dataclass(frozen=True)
class Layout:
    """Channels are interleaved. `size` counts the bytes of audio, if a header gives them."""

    rate_hz: int
    sample_format: str = "s16le"
    channels: int = 1
    size: int | None = None

    def __post_init__(self) -> None:
        check_rate(self.rate_hz)
        check_channels(self.channels)

    @property
    def frame_bytes(self) -> int:
        return FORMATS[self.sample_format][1] * self.channels

    def samples(self, data: bytes) -> Floats:
        """(samples, channels) from whole frames."""
        return soundfile.read(
            io.BytesIO(data),
            dtype="float32",
            always_2d=True,
            format="RAW",
            subtype=FORMATS[self.sample_format][0],
            endian="BIG" if self.sample_format.endswith("be") else "LITTLE",
            samplerate=self.rate_hz,
            channels=self.channels,
        )[0]


def check_channels(channels: int) -> None:
    if not 1 <= channels <= MAX_CHANNELS:
        raise NonlexError(f"{channels} channels are not supported. Use 1 to {MAX_CHANNELS}.")


def has_wav_header(signature: bytes) -> bool:
    """Raises for any other kind of audio file, whose bytes would pass for loud noise."""
    if _WAV.match(signature):
        return True
    if _CONTAINER.match(signature):
        raise NonlexError(f"The input is an audio file, but neither raw PCM nor WAV. {_CONVERT}")
    return False


def read_wav_header(take: Callable[[int], bytes]) -> Layout:
    """Read up to the first sample. libsndfile would need to seek, or read ahead of live audio."""
    take(SIGNATURE_BYTES)
    described = b""
    try:
        while True:
            name, size = struct.unpack("<4sI", take(8))
            if name == b"data" or size > _LONGEST_CHUNK:
                break
            body = take(size + size % 2)
            described = body if name == b"fmt " else described
        tag, channels, rate_hz, _, _, bits = struct.unpack_from("<HHIIHH", described)
        if tag == _EXTENSIBLE:
            (tag,) = struct.unpack_from("<H", described, 24)
    except struct.error:
        name = b""
    if name != b"data":
        raise NonlexError("The input's WAV header is cut short or damaged. Send raw PCM instead.")
    for sample_format, (_, width, wav_tag) in FORMATS.items():
        if (tag, bits) == (wav_tag, 8 * width):
            return Layout(rate_hz, sample_format, channels, size if size in _TRUE_SIZES else None)
    raise NonlexError(f"The input is a WAV file with compressed samples. {_CONVERT}")
