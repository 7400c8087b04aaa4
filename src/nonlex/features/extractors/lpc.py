"""F1 and F2 in Hz from the roots of each frame's LPC polynomial (Brandt et al., 3.2)."""

from dataclasses import dataclass

import numpy as np
from scipy.fft import irfft

from nonlex.arrays import Floats
from nonlex.audio import RATE_HZ
from nonlex.features import spectra
from nonlex.features.sliding import Stage


@dataclass(frozen=True)
class Settings:
    order: int = 12
    # The paper names none. Without it, F1 of a known vowel comes out 10 to 20% low.
    preemphasis: float = 0.97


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


def stage(settings: Settings, live: bool) -> Stage:
    order = settings.order

    def measure(rows: Floats) -> Floats:
        power = spectra.power(spectra.windows(rows, settings.preemphasis), "hann")
        lags = irfft(power.astype(np.float64))[:, : order + 1].T
        companion = np.tile(np.eye(order, k=-1), (len(rows), 1, 1))
        companion[:, 0] = -_levinson(lags).T
        # The paper reflects roots into the unit circle, which leaves their angles as they are.
        roots = np.linalg.eigvals(companion)
        frequency_hz = np.where(roots.imag > 0, np.angle(roots) * RATE_HZ / (2 * np.pi), np.inf)
        lowest = np.sort(frequency_hz, axis=1)[:, :2]
        return np.where(np.isfinite(lowest), lowest, 0).astype(np.float32)

    return spectra.per_window(measure, live)
