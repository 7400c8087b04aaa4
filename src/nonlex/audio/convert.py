"""From any sample format, rate and number of channels to 16 kHz mono float32."""

import io
import math
from dataclasses import dataclass
from functools import cache

import numpy as np
import soundfile
import soxr
from numpy.typing import ArrayLike

from nonlex.arrays import Floats
from nonlex.audio import RATE_HZ
from nonlex.errors import NonlexError

MIN_RATE_HZ = 8_000
MAX_RATE_HZ = 768_000
MAX_CHANNELS = 64
# FFmpeg's names for libsndfile's subtypes.
FORMATS = {
    "s16le": "PCM_16",
    "s16be": "PCM_16",
    "s24le": "PCM_24",
    "s32le": "PCM_32",
    "f32le": "FLOAT",
    "f64le": "DOUBLE",
    "u8": "PCM_U8",
    "alaw": "ALAW",
    "mulaw": "ULAW",
}
SAMPLE_BYTES = {
    **dict.fromkeys(("PCM_U8", "PCM_S8", "ALAW", "ULAW"), 1),
    **{"PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8},
}
Bytes = bytes | bytearray | memoryview

_NOTHING: Floats = np.empty(0, np.float32)
_FLOATS = ("FLOAT", "DOUBLE")
# Far above any clipping. Integers that are read as floats go beyond it at once.
_LOUDEST = 1e6
# soxr's filter falls under a millionth of its peak this many samples, at the lower rate, from it.
_FILTER_REACH = 96
# The live resampler works on at least 5 ms at a time, and on at most this many input samples.
_PERIOD_OUT, _LONGEST_PERIOD = 80, 1000
# A few milliseconds of any two channels can seem to cancel, so mixing also weighs earlier samples.
# Every eighth of them tells as much about phase as all would.
_THINNING = 8
_EARLIER = 16_384


def check_rate(rate_hz: float) -> None:
    if not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
        raise NonlexError(
            f"A sample rate of {rate_hz} Hz is not supported. "
            f"Use audio from {MIN_RATE_HZ} to {MAX_RATE_HZ} Hz."
        )


def check_channels(channels: int) -> None:
    if not 1 <= channels <= MAX_CHANNELS:
        raise NonlexError(f"{channels} channels are not supported. Use 1 to {MAX_CHANNELS}.")


@dataclass(frozen=True)
class Layout:
    """How bytes stand for samples, with the channels interleaved.

    `size` counts the bytes of audio, if a header gives them.
    """

    rate_hz: float
    sample_format: str = "s16le"
    channels: int = 1
    size: int | None = None

    def __post_init__(self) -> None:
        check_rate(self.rate_hz)
        check_channels(self.channels)
        if self.sample_format not in FORMATS:
            raise NonlexError(
                f"There is no sample format {self.sample_format!r}: only {', '.join(FORMATS)}."
            )

    @property
    def frame_bytes(self) -> int:
        return SAMPLE_BYTES[FORMATS[self.sample_format]] * self.channels

    def samples(self, data: Bytes) -> Floats:
        """(samples, channels) float32 from whole frames."""
        subtype, big = FORMATS[self.sample_format], self.sample_format.endswith("be")
        with np.errstate(over="ignore", invalid="ignore"):
            samples = raw_samples(data, subtype, big_endian=big)
        if subtype in _FLOATS and not np.abs(samples).max(initial=0) < _LOUDEST:
            raise NonlexError(
                f"The input is not {self.sample_format} audio: it holds NaN or huge values. "
                "Check --sample-format."
            )
        return samples.reshape(-1, self.channels)


def raw_samples(data: Bytes, subtype: str, dtype: str = "float32", *, big_endian: bool) -> Floats:
    """`(n,)` samples from bytes in one of libsndfile's uncompressed subtypes.

    libsndfile reads memory through callbacks, which swallow Ctrl-C and end the samples early. They
    also take longer than detection does on a call's packet.
    """
    width, order = SAMPLE_BYTES[subtype], ">" if big_endian else "<"
    if width == 1:
        return _byte_values(subtype, dtype).take(np.frombuffer(data, np.uint8))
    if subtype in _FLOATS:
        return np.frombuffer(data, f"{order}f{width}").astype(dtype)
    if width == 3:
        triples = np.frombuffer(data, np.uint8).reshape(-1, 3)
        padded = np.zeros((len(triples), 4), np.uint8)
        for byte in range(3):
            padded[:, byte + (not big_endian)] = triples[:, byte]
        return _scaled(padded.view(f"{order}i4").ravel(), dtype)
    return _scaled(np.frombuffer(data, f"{order}i{width}"), dtype)


@cache
def _byte_values(subtype: str, dtype: str) -> Floats:
    layout = {"format": "RAW", "subtype": subtype, "samplerate": RATE_HZ, "channels": 1}
    return soundfile.read(io.BytesIO(bytes(range(256))), dtype=dtype, **layout)[0]


class Resampler:
    """Mono audio to 16 kHz, piece by piece. The output does not depend on the pieces' sizes."""

    def __init__(self, rate_hz: float) -> None:
        check_rate(rate_hz)
        self._stream = None if rate_hz == RATE_HZ else soxr.ResampleStream(rate_hz, RATE_HZ, 1)

    def push(self, samples: Floats) -> Floats:
        """Take `(n,)` samples, and return those of the output that are now final."""
        mono = np.ascontiguousarray(samples, dtype=np.float32)
        return mono if self._stream is None else self._stream.resample_chunk(mono)

    def close(self) -> Floats:
        """Return the samples that the filter still holds."""
        stream, self._stream = self._stream, None
        return _NOTHING if stream is None else stream.resample_chunk(_NOTHING, last=True)


class _LiveResampler:
    """A `Resampler` that holds little back, with the same output but for rounding.

    soxr filters in long blocks, which delays a telephone call by up to 115 ms. This applies soxr's
    own impulse response, as a polyphase matrix, to each few milliseconds as they come.
    """

    def __init__(self, rate_hz: int) -> None:
        self._period, self._reach, self._matrix = _polyphase(rate_hz)
        self._held = np.zeros(self._reach, np.float32)

    def push(self, samples: Floats) -> Floats:
        held = np.concatenate([self._held, samples], dtype=np.float32)
        count = max(0, (len(held) - 2 * self._reach) // self._period)
        self._held = held[count * self._period :].copy()
        if not count:
            return _NOTHING
        shape, strides = (count, len(self._matrix)), (4 * self._period, 4)
        windows: Floats = np.ndarray(shape, np.float32, held, strides=strides)
        return (windows.copy() @ self._matrix).ravel()

    def close(self) -> Floats:
        owed = (len(self._held) - self._reach) * self._matrix.shape[1] / self._period
        return self.push(np.zeros(self._reach + self._period, np.float32))[: int(owed + 0.5)]


def _period(rate_hz: int) -> tuple[int, int]:
    """Numbers of input and output samples that last equally long."""
    common = math.gcd(rate_hz, RATE_HZ)
    repeats = math.ceil(_PERIOD_OUT / (RATE_HZ // common))
    return rate_hz // common * repeats, RATE_HZ // common * repeats


@cache
def _polyphase(rate_hz: int) -> tuple[int, int, Floats]:
    """The period, the reach, and what each input sample within both adds to a period's output."""
    period, period_out = _period(rate_hz)
    reach = math.ceil(_FILTER_REACH * max(1, rate_hz / RATE_HZ))
    lead, size = math.ceil(reach / period), period + 2 * reach
    # One impulse at each phase, so far apart that their responses do not meet.
    periods = 2 * lead + 1
    impulses = np.zeros((period, periods * period), np.float32)
    impulses[np.arange(period), lead * period + np.arange(period)] = 1
    responses = soxr.resample(impulses.ravel(), rate_hz, RATE_HZ).reshape(period, periods, -1)
    by_input = responses[:, ::-1].transpose(1, 0, 2).reshape(-1, period_out)
    return period, reach, np.ascontiguousarray(by_input[lead * period - reach :][:size])


def _live_resampler(rate_hz: float) -> Resampler | _LiveResampler:
    if rate_hz == RATE_HZ or rate_hz % 1 or _period(int(rate_hz))[0] > _LONGEST_PERIOD:
        return Resampler(rate_hz)
    return _LiveResampler(int(rate_hz))


class Mixer:
    """Successive pieces of one recording to mono: one channel, or the mean of all.

    A channel wired in opposite phase would cancel the others, so it is inverted. It stays so until
    a later piece shows the contrary.
    """

    def __init__(self, channel: int | None = None) -> None:
        self._channel = channel
        self._signs = np.ones(MAX_CHANNELS, np.float32)

    def push(self, samples: ArrayLike) -> Floats:
        """Take `(n,)` or `(n, channels)` samples, and return `(n,)` float32."""
        frames = as_frames(samples)
        channels = frames.shape[1]
        if self._channel is not None and not 0 <= self._channel < channels:
            raise NonlexError(
                f"There is no channel {self._channel}: the audio has {channels}, counted from 0."
            )
        if self._channel is not None or channels == 1 or not len(frames):
            return np.ascontiguousarray(frames[:, self._channel or 0])
        total = frames[:, 0].copy()
        for index in range(1, channels):
            added = frames[:, index] * self._signs[index]
            if _cancels(total, added):
                self._signs[index] *= -1
                added *= -1
            total += added
        total /= np.float32(channels)
        return total


def to_mono(samples: ArrayLike, channel: int | None = None) -> Floats:
    """`(n,)` or `(n, channels)` samples as `(n,)` float32. Integer PCM is scaled to [-1, 1)."""
    return Mixer(channel).push(samples)


def _cancels(first: Floats, second: Floats) -> bool:
    """Whether adding two signals loses over half of their power, DC offsets aside."""
    first_sum, second_sum, count = float(first.sum()), float(second.sum()), len(first)
    shared = float(first @ second) - first_sum * second_sum / count
    if shared >= 0:
        return False
    return -4 * shared > count * float(first.var() + second.var())


def as_frames(samples: ArrayLike) -> Floats:
    """`(n,)` or `(n, channels)` samples as finite `(n, channels)` float32."""
    array = np.asarray(samples)
    if array.ndim == 1:
        array = array[:, None]
    if array.ndim != 2 or not 1 <= array.shape[1] <= MAX_CHANNELS:
        raise NonlexError(
            f"Audio must have the shape (samples,) or (samples, channels), with 1 to "
            f"{MAX_CHANNELS} channels, not {array.shape}. If channels come first, transpose it."
        )
    if array.dtype.kind in "iu" and array.dtype.itemsize <= 4:
        return _scaled(array)
    if array.dtype.kind != "f":
        raise NonlexError(
            f"Samples of type {array.dtype} have no known full scale. "
            "Pass floats from -1 to 1, or 8-, 16- or 32-bit integers."
        )
    frames = array.astype(np.float32, copy=False)
    if not np.isfinite(frames).all():
        raise NonlexError("The audio holds NaN or infinite samples. Replace them with zeros.")
    return frames


def _scaled(integers: np.ndarray, dtype: str = "float32") -> Floats:
    scaled = integers.astype(dtype)
    scaled *= 2.0 ** (1 - 8 * integers.dtype.itemsize)
    return scaled - np.float32(1) if integers.dtype.kind == "u" else scaled


class Intake:
    """Gathers a live source's pieces, however small, and gives them as 16 kHz mono.

    `sample_format` and `channels` describe bytes; an array describes itself. With `exact`, the
    samples are those of a file to the last bit, and come later.
    """

    def __init__(
        self, rate_hz: float, sample_format: str = "s16le", channels: int = 1, exact: bool = False
    ) -> None:
        self._layout = Layout(rate_hz, sample_format, channels)
        self._resampler = Resampler(rate_hz) if exact else _live_resampler(rate_hz)
        self._rate_hz, self._frame_bytes = rate_hz, self._layout.frame_bytes
        self._floats = FORMATS[sample_format] in _FLOATS
        self._bytes = bytearray()
        self._waiting: list[Floats] = []
        self._earlier = _NOTHING
        self._channels = self._gathered = self._taken = 0

    @property
    def elapsed_s(self) -> float:
        """The seconds that were fed in all."""
        return (self._gathered + len(self._bytes) // self._frame_bytes) / self._rate_hz

    @property
    def waiting_s(self) -> float:
        """The seconds that were fed and not yet taken."""
        waiting = self._gathered - self._taken + len(self._bytes) // self._frame_bytes
        return waiting / self._rate_hz

    def feed(self, piece: ArrayLike | Bytes) -> None:
        """Add (samples,), (samples, channels), or bytes cut anywhere. A bad piece adds nothing."""
        if not isinstance(piece, Bytes):
            self._gather_bytes(self._bytes)
            # A copy, so that the caller is free to reuse its buffer.
            self._gather(as_frames(piece).copy())
        elif self._floats or self._channels != self._layout.channels:
            self._gather_bytes(self._bytes + piece)
        else:
            # These bytes cannot be wrong, so they are decoded many packets at a time.
            self._bytes += piece

    def take(self) -> Floats:
        """All that waits, but for the few milliseconds that the resampler holds back."""
        self._gather_bytes(self._bytes)
        if not self._waiting:
            return _NOTHING
        new = self._waiting[0] if len(self._waiting) == 1 else np.concatenate(self._waiting)
        self._waiting, self._taken = [], self._gathered
        if new.shape[1] == 1:
            return self._resampler.push(new[:, 0])
        mono = to_mono(np.concatenate([self._earlier, new]))[-len(new) :]
        self._earlier = np.concatenate([self._earlier, new[::_THINNING]])[-_EARLIER:]
        return self._resampler.push(mono)

    def close(self) -> Floats:
        """Whatever is still held."""
        return np.concatenate([self.take(), self._resampler.close()])

    def _gather_bytes(self, data: bytearray) -> None:
        if whole := len(data) // self._frame_bytes * self._frame_bytes:
            self._gather(self._layout.samples(data[:whole]))
        self._bytes = data[whole:]

    def _gather(self, frames: Floats) -> None:
        if not len(frames):
            return
        if not self._channels:
            self._channels, self._earlier = frames.shape[1], frames[:0].copy()
        if frames.shape[1] != self._channels:
            raise NonlexError(
                f"The number of channels changed from {self._channels} to {frames.shape[1]}. "
                "Keep it the same throughout a stream."
            )
        self._waiting.append(frames)
        self._gathered += len(frames)
