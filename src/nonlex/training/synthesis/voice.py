"""A source-filter voice, steered by key points.

It is richer and slower than the demo's, and apart from it, so that no bundled model has heard that.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import signal

from nonlex.arrays import Floats
from nonlex.audio import RATE_HZ

Formants = tuple[float, float, float]

_FFT, _HOP = 512, 128


class Key(NamedTuple):
    """The voice's state `after_s` seconds after the key before. It glides from key to key.

    `pitch` is in semitones from the talker's own. `voice` and `breath` are the amplitudes of the
    two sources at the glottis, and `hiss` of friction at the teeth.
    """

    after_s: float
    formants_hz: Formants
    pitch: float = 0.0
    voice: float = 0.0
    breath: float = 0.0
    hiss: float = 0.0


@dataclass(frozen=True)
class Talker:
    pitch_hz: float
    tract: float  # Scales every formant.
    softness_hz: float  # Where the voice source starts to fall off.
    roughness: float
    airiness: float
    damping: float  # Scales every bandwidth.
    chest: float
    nose: float


def draw_talker(rng: np.random.Generator) -> Talker:
    size = rng.uniform()
    return Talker(
        pitch_hz=85 * 2 ** (1.4 * size + rng.normal(0, 0.1)),
        tract=0.92 + 0.26 * size + rng.normal(0, 0.03),
        softness_hz=150 * 2 ** rng.uniform(0, 4),
        roughness=0.004 * 2 ** rng.uniform(0, 3),
        airiness=0.01 * 2 ** rng.uniform(0, 4),
        damping=rng.uniform(0.8, 2.2),
        chest=2 ** rng.uniform(0, 2.5) - 1,
        nose=2 ** rng.uniform(0, 2.5) - 1,
    )


def wander(rng: np.random.Generator, length: int, spacing: float) -> Floats:
    """A random curve of about unit size that turns every `spacing` samples."""
    knots = rng.normal(size=int(length / spacing) + 2)
    return np.interp(np.arange(length) / spacing, np.arange(len(knots)), knots)


def _pulses(pitch_hz: Floats) -> Floats:
    """Equal harmonics up to 7 kHz, in closed form, with unit power."""
    half_phase = np.pi * np.cumsum(pitch_hz) / RATE_HZ + 1e-4
    count = np.floor(7000 / pitch_hz)
    total = np.sin((2 * count + 1) * half_phase) / (2 * np.sin(half_phase)) - 0.5
    return total / np.sqrt(count / 2)


def render(keys: Sequence[Key], talker: Talker, rng: np.random.Generator) -> Floats:
    times_s = np.cumsum([key.after_s for key in keys])
    length = int(times_s[-1] * RATE_HZ)
    padded = length + _FFT
    columns = np.array([(*key.formants_hz, *key[2:]) for key in keys]).T
    clock_s = np.arange(padded) / RATE_HZ
    *formants_hz, pitch, voice, breath, hiss = (np.interp(clock_s, times_s, c) for c in columns)

    pitch_hz = talker.pitch_hz * 2 ** ((pitch + 0.25 * wander(rng, padded, 1200)) / 12)
    pitch_hz *= np.exp(talker.roughness * wander(rng, padded, 100))
    voice = voice * np.exp(
        4 * talker.roughness * wander(rng, padded, 110) + 0.1 * wander(rng, padded, 900)
    )
    breath = breath * np.exp(0.25 * wander(rng, padded, 300)) + talker.airiness * voice
    sources = np.stack([_pulses(pitch_hz) * voice, breath, hiss])
    sources[1:] *= rng.normal(size=(2, padded))
    hz, _, (voiced, aspirated, hissed) = signal.stft(
        sources, RATE_HZ, nperseg=_FFT, noverlap=_FFT - _HOP
    )

    s = 1j * hz[:, None]
    at = np.minimum(np.arange(voiced.shape[1]) * _HOP, padded - 1)
    upper_hz = np.array([3500, 4500, 5500, 6500, 7500, 8500, 9500]) * rng.normal(1, 0.03, 7)
    centres_hz = [track[at] * talker.tract for track in formants_hz] + [*upper_hz * talker.tract]
    # Breath opens the glottis, which damps the resonances.
    damping = talker.damping * (1 + 1.2 * (breath / (breath + voice + 1e-6))[at])
    tract = np.ones_like(voiced)
    for centre_hz in centres_hz:
        width_hz = (50 + 0.03 * centre_hz + 6e-6 * centre_hz**2) * damping
        tract *= centre_hz**2 / (s**2 + s * width_hz + centre_hz**2)
    # The formants above 10 kHz, which are left out, would lift the top of the spectrum.
    tract *= np.exp(np.minimum(hz[:, None] / (3600 * talker.tract), 1.6) ** 2)
    glottis = 4 / (1 + s / 250) / (1 + s / (4 * talker.softness_hz))
    # The first harmonics are strong in a soft voice, and in a hum the nose lifts the rest.
    glottis *= 1 + talker.chest / (1 + (hz[:, None] / 300) ** 4)
    nose = np.clip((330 - formants_hz[0][at]) / 60, 0, 1) * talker.nose
    tract *= 1 + nose * hz[:, None] ** 2 / (hz[:, None] ** 2 + 1500**2)
    aspiration = s / (s + 700) / (1 + s / rng.uniform(1500, 6000))
    hiss_hz = rng.uniform(2500, 6000)
    teeth = 4 * s**2 / (s**2 + s * hiss_hz / 2 + hiss_hz**2)
    spectrum = tract * (voiced * glottis + aspirated * aspiration) + hissed * teeth
    spectrum *= np.exp(0.4 * wander(rng, len(hz), 14))[:, None]
    _, samples = signal.istft(spectrum, RATE_HZ, nperseg=_FFT, noverlap=_FFT - _HOP)
    return samples[:length].astype(np.float32)
