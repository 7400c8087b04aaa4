"""From any rate, sample type and number of channels to 16 kHz mono float32."""

import numpy as np
import soxr
from numpy.typing import ArrayLike

from nonlex.audio import RATE_HZ
from nonlex.errors import NonlexError

MIN_RATE_HZ = 8_000
MAX_RATE_HZ = 768_000
MAX_CHANNELS = 64


def check_rate(rate_hz: float) -> None:
    if not MIN_RATE_HZ <= rate_hz <= MAX_RATE_HZ:
        raise NonlexError(
            f"A sample rate of {rate_hz} Hz is not supported. "
            f"Use audio from {MIN_RATE_HZ} to {MAX_RATE_HZ} Hz."
        )


class Resampler:
    """Mono audio to 16 kHz, piece by piece. The output does not depend on the pieces' sizes."""

    def __init__(self, rate_hz: float) -> None:
        check_rate(rate_hz)
        self._stream = None if rate_hz == RATE_HZ else soxr.ResampleStream(rate_hz, RATE_HZ, 1)

    def push(self, samples: np.ndarray) -> np.ndarray:
        """Take `(n,)` samples, and return those of the output that are now final."""
        mono = np.ascontiguousarray(samples, dtype=np.float32)
        return mono if self._stream is None else self._stream.resample_chunk(mono)

    def close(self) -> np.ndarray:
        """Return the samples that the filter still holds."""
        nothing = np.zeros(0, np.float32)
        stream, self._stream = self._stream, None
        return nothing if stream is None else stream.resample_chunk(nothing, last=True)


class Mixer:
    """Successive pieces of one recording to mono: one channel, or the mean of all.

    A channel wired in opposite phase would cancel the others, so it is inverted. It stays so until
    a later piece shows the contrary.
    """

    def __init__(self, channel: int | None = None) -> None:
        self._channel = channel
        self._signs = np.ones(MAX_CHANNELS, np.float32)

    def push(self, samples: ArrayLike) -> np.ndarray:
        """Take `(n,)` or `(n, channels)` samples, and return `(n,)` float32."""
        frames = _as_frames(samples)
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


def to_mono(samples: ArrayLike, channel: int | None = None) -> np.ndarray:
    """`(n,)` or `(n, channels)` samples as `(n,)` float32. Integer PCM is scaled to [-1, 1)."""
    return Mixer(channel).push(samples)


def _cancels(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether adding two signals loses over half of their power, DC offsets aside."""
    first_sum, second_sum, count = float(first.sum()), float(second.sum()), len(first)
    shared = float(first @ second) - first_sum * second_sum / count
    if shared >= 0:
        return False
    return -4 * shared > count * float(first.var() + second.var())


def _as_frames(samples: ArrayLike) -> np.ndarray:
    array = np.asarray(samples)
    if array.ndim == 1:
        array = array[:, None]
    if array.ndim != 2 or not 1 <= array.shape[1] <= MAX_CHANNELS:
        raise NonlexError(
            f"Audio must have the shape (samples,) or (samples, channels), with 1 to "
            f"{MAX_CHANNELS} channels, not {array.shape}. If channels come first, transpose it."
        )
    if array.dtype.kind in "iu" and array.dtype.itemsize <= 4:
        full_scale = np.float32(2 ** (8 * array.dtype.itemsize - 1))
        scaled = array.astype(np.float32) / full_scale
        return scaled - np.float32(1) if array.dtype.kind == "u" else scaled
    if array.dtype.kind != "f":
        raise NonlexError(
            f"Samples of type {array.dtype} have no known full scale. "
            "Pass floats from -1 to 1, or 8-, 16- or 32-bit integers."
        )
    frames = array.astype(np.float32, copy=False)
    if not np.isfinite(frames).all():
        raise NonlexError("The audio holds NaN or infinite samples. Replace them with zeros.")
    return frames
