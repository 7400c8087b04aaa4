"""Praat's F1 and F2 in Hz, by Burg's method, with gaps filled."""

from dataclasses import dataclass

import numpy as np
from parselmouth.praat import call

from nonlex.arrays import Floats
from nonlex.features import praat
from nonlex.features.grid import HOP_S
from nonlex.features.sliding import Stage

_NEUTRAL_VOWEL_HZ = {1: 500.0, 2: 1500.0}


@dataclass(frozen=True)
class Settings:
    ceiling_hz: float = 5500
    window_s: float = 0.025


def stage(settings: Settings, live: bool) -> Stage:
    def measure(rows: Floats) -> Floats:
        # Given this rate, Praat skips its own resampling, which is slower than the analysis.
        formants = praat.sound(rows, 2 * settings.ceiling_hz).to_formant_burg(
            HOP_S, 5, settings.ceiling_hz, settings.window_s
        )
        columns = []
        for number, neutral_hz in _NEUTRAL_VOWEL_HZ.items():
            found_hz = call(formants, "To Matrix", number).values[0]
            gapped = np.where(found_hz > 0, found_hz, np.nan)
            columns.append(praat.aligned(formants.xs(), gapped, len(rows), neutral_hz))
        return np.stack(columns, axis=1)

    return praat.per_minute(measure)
