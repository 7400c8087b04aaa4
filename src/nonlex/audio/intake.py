"""Gathering a live source's pieces, however small, into steps of 16 kHz mono."""

import numpy as np
from numpy.typing import ArrayLike

from nonlex.arrays import Floats
from nonlex.audio.resample import Resampler, to_mono
from nonlex.errors import NonlexError

_NOTHING: Floats = np.empty(0, np.float32)
# A few milliseconds of any two channels can seem to cancel, so mixing also weighs earlier samples.
# Every eighth of them tells as much about phase as all would.
_THINNING = 8
_EARLIER = 16_384


class Intake:
    """Holds samples back until there are `step_s` seconds. A step's cost is mostly fixed."""

    def __init__(self, rate_hz: float, step_s: float) -> None:
        self._resampler = Resampler(rate_hz)
        self._rate_hz, self._step = rate_hz, max(1, round(step_s * rate_hz))
        self._waiting: list[Floats] = []
        self._earlier: Floats | None = None
        self._received = self._passed = 0

    @property
    def elapsed_s(self) -> float:
        return self._received / self._rate_hz

    def push(self, samples: ArrayLike) -> Floats:
        """Take (samples,) or (samples, channels), and return a step, or nothing yet."""
        array = np.asarray(samples)
        first = to_mono(array, 0)
        if not len(first):
            return _NOTHING
        # A new array, so that the caller is free to reuse its buffer.
        channels = np.array([first, *(to_mono(array, i) for i in range(1, array[0].size))])
        if self._earlier is None:
            self._earlier = channels[:, :0]
        if len(channels) != len(self._earlier):
            raise NonlexError(
                f"The number of channels changed from {len(self._earlier)} to {len(channels)}. "
                "Keep it the same throughout a stream."
            )
        self._waiting.append(channels)
        self._received += len(first)
        return self._release() if self._received - self._passed >= self._step else _NOTHING

    def close(self) -> Floats:
        """Return whatever is still held."""
        return np.concatenate([self._release(), self._resampler.close()])

    def _release(self) -> Floats:
        if self._earlier is None or not self._waiting:
            return _NOTHING
        new = np.concatenate(self._waiting, axis=1)
        self._waiting, self._passed = [], self._received
        if len(new) == 1:
            return self._resampler.push(new[0])
        mono = to_mono(np.hstack([self._earlier, new]).T)[-new.shape[1] :]
        self._earlier = np.hstack([self._earlier, new[:, ::_THINNING]])[:, -_EARLIER:]
        return self._resampler.push(mono)
