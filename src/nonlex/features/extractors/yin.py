"""YinFFT (Brossier 2007), as in Brandt et al., 3.2. Columns: F0 in Hz, and periodicity (0 to 1).

Like the original it makes no voicing decision. Only digital silence gets 0 Hz.
"""

from dataclasses import dataclass

import numpy as np
from scipy.fft import dct

from nonlex.arrays import Floats
from nonlex.audio import RATE_HZ
from nonlex.features import spectra
from nonlex.features.sliding import Stage

# Two periods must fit the window, so the lowest pitch is 80 Hz.
_LAGS = spectra.WINDOW // 2 + 2
_N_FFT = 640


@dataclass(frozen=True)
class Settings:
    ceiling_hz: float = 600
    tolerance: float = 0.1


def _autocorrelation(frames: Floats) -> Floats:
    return dct(spectra.power(frames, "hann", _N_FFT), type=1)[:, :_LAGS]


def stage(settings: Settings, live: bool) -> Stage:
    shortest = int(RATE_HZ / settings.ceiling_hz)
    of_window = _autocorrelation(np.ones((1, spectra.WINDOW), np.float32))
    lags = np.arange(_LAGS, dtype=np.float32)

    def measure(rows: Floats) -> Floats:
        # Dividing by the window's own autocorrelation removes its pull towards short periods.
        similarity = _autocorrelation(spectra.windows(rows)) / of_window
        difference = np.abs(similarity[:, :1] - similarity)
        total = np.cumsum(difference, axis=1)
        yin = difference * lags / np.maximum(total, np.float32(1e-30))
        inner = yin[:, shortest:-1]
        # The first dip that is nearly as deep as the deepest: its multiples are as deep too.
        deep = inner <= inner.min(axis=1, keepdims=True) + settings.tolerance
        period = shortest + (deep & (inner <= yin[:, shortest + 1 :])).argmax(axis=1)
        frame = np.arange(len(rows))
        left, dip, right = (yin[frame, period + step] for step in (-1, 0, 1))
        shift = np.clip((left - right) / np.maximum(2 * (left - 2 * dip + right), 1e-9), -1, 1)
        columns = np.stack([RATE_HZ / (period + shift), np.clip(1 - dip, 0, 1)], axis=1)
        return (columns * (total[:, -1:] > 0)).astype(np.float32)

    return spectra.per_window(measure, live)
