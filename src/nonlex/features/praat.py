"""The tracks that Praat measures: pitch, intensity and formants."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import parselmouth
import soxr
from parselmouth.praat import call

from nonlex.arrays import Floats
from nonlex.audio import RATE_HZ
from nonlex.features.grid import HOP_S, centres
from nonlex.features.sliding import Sliding, Stage

# Praat refuses sounds shorter than its window, and leaves half a window unanalysed at each end.
_MARGIN_S = 0.1
_NEUTRAL_VOWEL_HZ = {1: 500.0, 2: 1500.0}


def per_minute(measure: Callable[[Floats], Floats]) -> Sliding:
    """Praat decides over a whole sound. A minute at a time keeps memory flat."""
    return Sliding(measure, before=100, after=100, step=6000)


def sound(rows: Floats, rate_hz: float = RATE_HZ) -> parselmouth.Sound:
    samples = np.pad(rows.ravel(), round(_MARGIN_S * RATE_HZ))
    if rate_hz != RATE_HZ:
        samples = soxr.resample(samples, RATE_HZ, rate_hz)
    return parselmouth.Sound(samples.astype(np.float64), rate_hz, start_time=-_MARGIN_S)


def aligned(times_s: Floats, values: Floats, n_frames: int, default: float) -> Floats:
    """Values at the frames' centres. NaN gaps are interpolated; `default` stands in for all-NaN."""
    known = np.isfinite(values)
    if not known.any():
        return np.full(n_frames, default, np.float32)
    return np.interp(centres(n_frames), times_s[known], values[known]).astype(np.float32)


@dataclass(frozen=True)
class Pitch:
    """Columns: log Hz with gaps filled, voicing probability, HNR in dB, and Hz or 0."""

    # Praat's window is three periods of the floor: the paper's 40 ms.
    floor_hz: float = 75
    ceiling_hz: float = 600

    def stage(self, live: bool) -> Stage:
        def measure(rows: Floats) -> Floats:
            pitch = sound(rows).to_pitch_ac(HOP_S, self.floor_hz, pitch_ceiling=self.ceiling_hz)
            chosen_hz = pitch.selected_array["frequency"]
            candidates = pitch.to_array()
            periodic = (candidates["frequency"] > 0) & (candidates["frequency"] < self.ceiling_hz)
            strength = (
                np.where(periodic, candidates["strength"], 0).max(axis=0).clip(1e-3, 1 - 1e-4)
            )
            log_hz, voicing, voiced = (
                aligned(pitch.xs(), values, len(rows), np.log(self.floor_hz))
                for values in (
                    np.log(np.where(chosen_hz > 0, chosen_hz, np.nan)),
                    strength,
                    chosen_hz > 0,
                )
            )
            # Praat's own definition of harmonicity, from the same autocorrelation peak.
            hnr_db = 10 * np.log10(voicing / (1 - voicing))
            return np.stack([log_hz, voicing, hnr_db, np.exp(log_hz) * (voiced >= 0.5)], axis=1)

        return per_minute(measure)


@dataclass(frozen=True)
class Intensity:
    """The intensity in dB."""

    window_s: float = 0.032
    # Just under 16-bit quantisation noise. Praat gives digital silence -300 dB.
    floor_db: float = -10

    def stage(self, live: bool) -> Stage:
        def measure(rows: Floats) -> Floats:
            intensity = sound(rows).to_intensity(3.2 / self.window_s, HOP_S)
            level_db = np.maximum(intensity.values[0], self.floor_db)
            return aligned(intensity.xs(), level_db, len(rows), self.floor_db)[:, None]

        return per_minute(measure)


@dataclass(frozen=True)
class Formants:
    """F1 and F2 in Hz, by Burg's method, with gaps filled."""

    ceiling_hz: float = 5500
    window_s: float = 0.025

    def stage(self, live: bool) -> Stage:
        def measure(rows: Floats) -> Floats:
            # Given this rate, Praat skips its own resampling, which is slower than the analysis.
            formants = sound(rows, 2 * self.ceiling_hz).to_formant_burg(
                HOP_S, 5, self.ceiling_hz, self.window_s
            )
            columns = []
            for number, neutral_hz in _NEUTRAL_VOWEL_HZ.items():
                found_hz = call(formants, "To Matrix", number).values[0]
                gapped = np.where(found_hz > 0, found_hz, np.nan)
                columns.append(aligned(formants.xs(), gapped, len(rows), neutral_hz))
            return np.stack(columns, axis=1)

        return per_minute(measure)
