"""Praat's pitch. Columns: log Hz with gaps filled, voicing probability, HNR in dB, Hz or 0."""

from dataclasses import dataclass

import numpy as np

from nonlex.arrays import Floats
from nonlex.features import praat
from nonlex.features.grid import HOP_S
from nonlex.features.sliding import Stage


@dataclass(frozen=True)
class Settings:
    # Praat's window is three periods of the floor: the paper's 40 ms.
    floor_hz: float = 75
    ceiling_hz: float = 600


def stage(settings: Settings, live: bool) -> Stage:
    def measure(rows: Floats) -> Floats:
        pitch = praat.sound(rows).to_pitch_ac(
            HOP_S, settings.floor_hz, pitch_ceiling=settings.ceiling_hz
        )
        chosen_hz = pitch.selected_array["frequency"]
        candidates = pitch.to_array()
        periodic = (candidates["frequency"] > 0) & (candidates["frequency"] < settings.ceiling_hz)
        strength = np.where(periodic, candidates["strength"], 0).max(axis=0).clip(1e-3, 1 - 1e-4)
        log_hz, voicing, voiced = (
            praat.aligned(pitch.xs(), values, len(rows), np.log(settings.floor_hz))
            for values in (
                np.log(np.where(chosen_hz > 0, chosen_hz, np.nan)),
                strength,
                chosen_hz > 0,
            )
        )
        # Praat's own definition of harmonicity, from the same autocorrelation peak.
        hnr_db = 10 * np.log10(voicing / (1 - voicing))
        return np.stack([log_hz, voicing, hnr_db, np.exp(log_hz) * (voiced >= 0.5)], axis=1)

    return praat.per_minute(measure)
