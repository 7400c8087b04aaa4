"""Mel cepstra from power spectra."""

from functools import cache

import numpy as np
from python_speech_features import get_filterbanks
from scipy.fft import dct

from nonlex.arrays import Floats
from nonlex.audio import RATE_HZ
from nonlex.features.spectra import N_FFT, POWER_FLOOR

COEFFICIENTS = 13


@cache
def _matrices(bands: int, low_hz: float, high_hz: float, lifter: int) -> tuple[Floats, Floats]:
    filters = get_filterbanks(bands, N_FFT, RATE_HZ, low_hz, high_hz).T
    cosines = dct(np.eye(bands), norm="ortho")[:, :COEFFICIENTS]
    if lifter:
        cosines = cosines * (1 + lifter / 2 * np.sin(np.pi * np.arange(COEFFICIENTS) / lifter))
    return filters.astype(np.float32, order="C"), cosines.astype(np.float32, order="C")


def cepstra(power: Floats, bands: int, low_hz: float, high_hz: float, lifter: int = 0) -> Floats:
    """(frames, 13) coefficients c0 to c12."""
    filters, cosines = _matrices(bands, low_hz, high_hz, lifter)
    return np.log(np.maximum(power @ filters, POWER_FLOOR)) @ cosines
