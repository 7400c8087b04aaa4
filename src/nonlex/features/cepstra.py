"""The tracks of mel cepstra."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from python_speech_features import get_filterbanks
from scipy.fft import dct

from nonlex.arrays import Floats
from nonlex.audio import RATE_HZ
from nonlex.features import spectra
from nonlex.features.sliding import Chain, Stage, spread

COEFFICIENTS = 13
_MEMORY = 400
# In natural-log energy: about 26 dB and 60 dB under the recent peak.
_ACTIVE = 6.0
_DEPTH = 14.0


@cache
def _matrices(bands: int, low_hz: float, high_hz: float, lifter: int) -> tuple[Floats, Floats]:
    filters = get_filterbanks(bands, spectra.N_FFT, RATE_HZ, low_hz, high_hz).T
    cosines = dct(np.eye(bands), norm="ortho")[:, :COEFFICIENTS]
    if lifter:
        cosines = cosines * (1 + lifter / 2 * np.sin(np.pi * np.arange(COEFFICIENTS) / lifter))
    return filters.astype(np.float32, order="C"), cosines.astype(np.float32, order="C")


def cepstra(power: Floats, bands: int, low_hz: float, high_hz: float, lifter: int = 0) -> Floats:
    """(frames, 13) coefficients c0 to c12."""
    filters, cosines = _matrices(bands, low_hz, high_hz, lifter)
    return np.log(np.maximum(power @ filters, spectra.POWER_FLOOR)) @ cosines


@dataclass(frozen=True)
class Mfcc:
    """Log energy and MFCC 1-12, for Krikke and Truong's sets and for `compare`."""

    bands: int = 26
    preemphasis: float = 0.97

    def stage(self, live: bool) -> Stage:
        ones = np.ones(len(spectra.BIN_HZ), np.float32)

        def measure(rows: Floats) -> Floats:
            power = spectra.power(spectra.windows(rows, self.preemphasis), "hamming")
            frames = cepstra(power, self.bands, 0, RATE_HZ / 2, lifter=22)
            frames[:, 0] = np.log(np.maximum(power @ ones, spectra.POWER_FLOOR))
            return frames

        return spectra.per_window(measure, live)


@dataclass(frozen=True)
class Mfcc13:
    """Brandt et al.'s MFCCs (section 3.2): Blackman-Harris windows, and c0 kept."""

    bands: int = 40
    low_hz: float = 20
    high_hz: float = 7800

    def stage(self, live: bool) -> Stage:
        def measure(rows: Floats) -> Floats:
            power = spectra.power(spectra.windows(rows), "blackmanharris")
            return cepstra(power, self.bands, self.low_hz, self.high_hz)

        return spectra.per_window(measure, live)


def _normalised(mfcc: Floats) -> Floats:
    """Energy relative to its recent peak, and cepstra minus their mean over recent loud frames.

    It looks back 2 * _MEMORY frames and never ahead.
    """
    from scipy.ndimage import maximum_filter1d

    peak = maximum_filter1d(mfcc[:, 0], _MEMORY, mode="nearest", origin=(_MEMORY - 1) // 2)
    level = np.maximum(mfcc[:, 0] - peak, -_DEPTH)
    weight = np.clip(1 + level / _ACTIVE, 0, 1)[:, None]
    sums = np.cumsum(np.hstack([weight, weight * mfcc[:, 1:]]), axis=0, dtype=np.float64)
    sums[_MEMORY:] -= sums[:-_MEMORY].copy()
    # A prior worth half a second keeps a lone sound from being normalised away.
    centre = sums[:, 1:] / (sums[:, :1] + 50)
    return np.hstack([level[:, None], mfcc[:, 1:] - centre], dtype=np.float32)


@dataclass(frozen=True)
class Normalised(Mfcc):
    """MFCCs that are independent of gain and channel, by a causal normalisation."""

    def stage(self, live: bool) -> Stage:
        return Chain(super().stage(live), spread(_normalised, live, before=2 * _MEMORY))
