"""Praat's intensity in dB."""

from dataclasses import dataclass

import numpy as np

from nonlex.arrays import Floats
from nonlex.features import praat
from nonlex.features.grid import HOP_S
from nonlex.features.sliding import Stage


@dataclass(frozen=True)
class Settings:
    window_s: float = 0.032
    # Just under 16-bit quantisation noise. Praat gives digital silence -300 dB.
    floor_db: float = -10


def stage(settings: Settings, live: bool) -> Stage:
    def measure(rows: Floats) -> Floats:
        intensity = praat.sound(rows).to_intensity(3.2 / settings.window_s, HOP_S)
        level_db = np.maximum(intensity.values[0], settings.floor_db)
        return praat.aligned(intensity.xs(), level_db, len(rows), settings.floor_db)[:, None]

    return praat.per_minute(measure)
