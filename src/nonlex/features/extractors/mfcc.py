"""Log energy and MFCC 1-12, for Krikke and Truong's sets and for `compare`."""

from dataclasses import dataclass

import numpy as np

from nonlex.arrays import Floats
from nonlex.audio import RATE_HZ
from nonlex.features import spectra
from nonlex.features.cepstrum import cepstra
from nonlex.features.sliding import Stage


@dataclass(frozen=True)
class Settings:
    bands: int = 26
    preemphasis: float = 0.97


def stage(settings: Settings, live: bool) -> Stage:
    ones = np.ones(len(spectra.BIN_HZ), np.float32)

    def measure(rows: Floats) -> Floats:
        power = spectra.power(spectra.windows(rows, settings.preemphasis), "hamming")
        frames = cepstra(power, settings.bands, 0, RATE_HZ / 2, lifter=22)
        frames[:, 0] = np.log(np.maximum(power @ ones, spectra.POWER_FLOOR))
        return frames

    return spectra.per_window(measure, live)
