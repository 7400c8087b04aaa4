"""Brandt et al.'s MFCCs (section 3.2): Blackman-Harris windows, and c0 kept."""

from dataclasses import dataclass

from nonlex.arrays import Floats
from nonlex.features import spectra
from nonlex.features.cepstrum import cepstra
from nonlex.features.sliding import Stage


@dataclass(frozen=True)
class Settings:
    bands: int = 40
    low_hz: float = 20
    high_hz: float = 7800


def stage(settings: Settings, live: bool) -> Stage:
    def measure(rows: Floats) -> Floats:
        power = spectra.power(spectra.windows(rows), "blackmanharris")
        return cepstra(power, settings.bands, settings.low_hz, settings.high_hz)

    return spectra.per_window(measure, live)
