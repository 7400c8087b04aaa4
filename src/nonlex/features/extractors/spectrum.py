"""Measures of each frame's spectrum (Krikke and Truong, 4.1 and 4.2).

Columns: 0-6 voice quality, 7-8 nasality, 9 zero-crossing rate.
"""

from dataclasses import dataclass

import numpy as np

from nonlex.arrays import Floats
from nonlex.features import spectra
from nonlex.features.sliding import Stage


@dataclass(frozen=True)
class Settings:
    pass


def _band(low_hz: float, high_hz: float) -> slice:
    return slice(*np.searchsorted(spectra.BIN_HZ, [low_hz, high_hz]))


def _measure(rows: Floats) -> Floats:
    frames = spectra.windows(rows)
    power = np.maximum(spectra.power(frames, "hann"), spectra.POWER_FLOOR)
    level_db = 10 * np.log10(power)
    low, middle, high, nasal, oral = (
        level_db[:, _band(*edges_hz)].max(axis=1)
        for edges_hz in ((0, 2000), (2000, 5000), (5000, 8000), (0, 300), (300, 5500))
    )
    upper = _band(1000, 8000)
    khz = (spectra.BIN_HZ[upper] - spectra.BIN_HZ[upper].mean()) / 1000
    # Praat's LTAS slope: the mean energy from 1 to 4 kHz over the mean energy below 1 kHz.
    slope = power[:, _band(1000, 4000)].mean(axis=1) / power[:, _band(0, 1000)].mean(axis=1)
    negative = frames < 0
    columns = [
        (low - middle) - (middle - high),  # breathiness
        middle - high,  # breathiness
        middle,  # effort
        low - middle,  # coarseness
        low - high,  # head-chest
        10 * np.log10(slope),
        level_db[:, upper] @ (khz / (khz @ khz)).astype(np.float32),  # dB per kHz
        nasal - oral,
        spectra.BIN_HZ[power[:, _band(0, 800)].argmax(axis=1)],
        np.count_nonzero(negative[:, 1:] != negative[:, :-1], axis=1) / (spectra.WINDOW - 1),
    ]
    return np.stack(columns, axis=1, dtype=np.float32)


def stage(settings: Settings, live: bool) -> Stage:
    return spectra.per_window(_measure, live)
