"""The tracks that describe a voice from single windows: its quality, formants and pitch."""

from dataclasses import dataclass

import numpy as np
from scipy.fft import dct, irfft

from nonlex.arrays import Floats
from nonlex.audio import RATE_HZ
from nonlex.features import spectra
from nonlex.features.sliding import Stage

# Two periods must fit the window, so Yin's lowest pitch is 80 Hz.
_LAGS = spectra.WINDOW // 2 + 2
_N_FFT = 640


def _band(low_hz: float, high_hz: float) -> slice:
    return slice(*np.searchsorted(spectra.BIN_HZ, [low_hz, high_hz]))


def _spectral_measures(rows: Floats) -> Floats:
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


@dataclass(frozen=True)
class Spectrum:
    """Measures of each frame's spectrum (Krikke and Truong, 4.1 and 4.2).

    Columns: 0-6 voice quality, 7-8 nasality, 9 zero-crossing rate.
    """

    def stage(self, live: bool) -> Stage:
        return spectra.per_window(_spectral_measures, live)


def _levinson(autocorrelation: Floats) -> Floats:
    """(order, frames) coefficients a1, a2, ... from (order + 1, frames) lags."""
    coefficients = np.zeros_like(autocorrelation[1:])
    # A little white noise keeps the recursion stable on tones and silence.
    error = autocorrelation[0] * (1 + 1e-6) + spectra.POWER_FLOOR
    for i in range(len(coefficients)):
        known = coefficients[:i]
        reflection = -(autocorrelation[i + 1] + (known * autocorrelation[i:0:-1]).sum(0)) / error
        coefficients[:i] = known + reflection * known[::-1]
        coefficients[i] = reflection
        error = error * (1 - reflection**2)
    return coefficients


@dataclass(frozen=True)
class Lpc:
    """F1 and F2 in Hz from the roots of each frame's LPC polynomial (Brandt et al., 3.2)."""

    order: int = 12
    # The paper names none. Without it, F1 of a known vowel comes out 10 to 20% low.
    preemphasis: float = 0.97

    def stage(self, live: bool) -> Stage:
        order = self.order

        def measure(rows: Floats) -> Floats:
            power = spectra.power(spectra.windows(rows, self.preemphasis), "hann")
            lags = irfft(power.astype(np.float64))[:, : order + 1].T
            companion = np.tile(np.eye(order, k=-1), (len(rows), 1, 1))
            companion[:, 0] = -_levinson(lags).T
            # The paper reflects roots into the unit circle, which leaves their angles as they are.
            roots = np.linalg.eigvals(companion)
            frequency_hz = np.where(roots.imag > 0, np.angle(roots) * RATE_HZ / (2 * np.pi), np.inf)
            lowest = np.sort(frequency_hz, axis=1)[:, :2]
            return np.where(np.isfinite(lowest), lowest, 0).astype(np.float32)

        return spectra.per_window(measure, live)


def _autocorrelation(frames: Floats) -> Floats:
    return dct(spectra.power(frames, "hann", _N_FFT), type=1)[:, :_LAGS]


@dataclass(frozen=True)
class Yin:
    """YinFFT (Brossier 2007), as in Brandt et al., 3.2: F0 in Hz, and periodicity from 0 to 1.

    Like the original it makes no voicing decision. Only digital silence gets 0 Hz.
    """

    ceiling_hz: float = 600
    tolerance: float = 0.1

    def stage(self, live: bool) -> Stage:
        shortest = int(RATE_HZ / self.ceiling_hz)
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
            deep = inner <= inner.min(axis=1, keepdims=True) + self.tolerance
            period = shortest + (deep & (inner <= yin[:, shortest + 1 :])).argmax(axis=1)
            frame = np.arange(len(rows))
            left, dip, right = (yin[frame, period + step] for step in (-1, 0, 1))
            shift = np.clip((left - right) / np.maximum(2 * (left - 2 * dip + right), 1e-9), -1, 1)
            columns = np.stack([RATE_HZ / (period + shift), np.clip(1 - dip, 0, 1)], axis=1)
            return (columns * (total[:, -1:] > 0)).astype(np.float32)

        return spectra.per_window(measure, live)
