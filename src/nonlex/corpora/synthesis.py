"""A source-filter voice: glottal pulses and noise, shaped by moving formants."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import fft

from nonlex.audio import RATE_HZ

_HOP = 256
_WINDOW = np.sin(np.pi * (np.arange(2 * _HOP) + 0.5) / (2 * _HOP)).astype(np.float32)
_ANGLES = np.linspace(0, np.pi, _HOP + 1, dtype=np.float32)
_BANDWIDTHS_HZ = (90, 110, 170)
_UPPER_FORMANTS_HZ = (3500, 4500, 5500, 6500, 7500)
_TRANSITION_S = 0.03
# The source's controls change once in this many samples.
_STEP = 16


class Phone(NamedTuple):
    """One steady sound. `pitch` runs from its first to its second value, relative to the voice's.

    `voicing` and `noise` are amplitudes. `nasality` and `hiss` run from 0 to 1, and move energy
    down to a murmur or up to a fricative.
    """

    duration_s: float
    formants_hz: tuple[float, float, float] = (500, 1500, 2500)
    voicing: float = 0.0
    noise: float = 0.0
    pitch: tuple[float, float] = (1.0, 1.0)
    nasality: float = 0.0
    hiss: float = 0.0


@dataclass(frozen=True)
class Voice:
    """`tract` scales the formants. `tilt` is the glottal pole: the nearer to 1, the darker."""

    pitch_hz: float
    tract: float
    tilt: float
    breathiness: float
    tempo: float


def synthesise(
    phones: Sequence[Phone], voice: Voice, n_samples: int, rng: np.random.Generator
) -> np.ndarray:
    """The first `n_samples` of the phones, at 16 kHz. A voicing of 1 has an RMS of about 1."""
    n_hops = -(-n_samples // _HOP) + 2
    knots_s, controls = _controls(phones)

    def sampled(rows: np.ndarray, step: int, count: int, first: int) -> list[np.ndarray]:
        times_s = (np.arange(count) * step + first) / RATE_HZ
        return [np.interp(times_s, knots_s, row).astype(np.float32) for row in rows]

    pitch, voicing, noise = sampled(controls[:3], _STEP, n_hops * _HOP // _STEP, -_HOP)
    source = _source(pitch * voice.pitch_hz, voicing, noise + voice.breathiness * voicing, rng)
    frames = np.lib.stride_tricks.sliding_window_view(source, 2 * _HOP)[::_HOP]
    spectra = fft.rfft(frames * _WINDOW)
    spectra *= _tract(sampled(controls[3:], _HOP, len(frames), 0), voice)
    shaped = fft.irfft(spectra) * _WINDOW
    return (shaped[:-1, _HOP:] + shaped[1:, :_HOP]).ravel()[:n_samples]


def white_noise(n_samples: int, rng: np.random.Generator) -> np.ndarray:
    """Float32 noise of unit variance."""
    return (rng.random(n_samples, dtype=np.float32) - np.float32(0.5)) * np.float32(12**0.5)


def _controls(phones: Sequence[Phone]) -> tuple[np.ndarray, np.ndarray]:
    """Times near both ends of each phone, and there: pitch, voicing, noise and the tract's five."""
    durations = np.array([phone.duration_s for phone in phones])
    ends, inset = np.cumsum(durations), np.minimum(_TRANSITION_S, 0.4 * durations)
    values = [
        (pitch, phone.voicing, phone.noise, *phone.formants_hz, phone.nasality, phone.hiss)
        for phone in phones
        for pitch in phone.pitch
    ]
    return np.column_stack([ends - durations + inset, ends - inset]).ravel(), np.array(values).T


def _source(
    pitch_hz: np.ndarray, voicing: np.ndarray, noise: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    n_samples = len(pitch_hz) * _STEP
    source = (white_noise(n_samples, rng).reshape(-1, _STEP) * noise[:, None]).ravel()
    jitter = 1 + 0.02 * white_noise(len(pitch_hz), rng)
    cycles = np.cumsum(pitch_hz * jitter * (_STEP / RATE_HZ), dtype=np.float64)
    steps = np.interp(np.arange(1, cycles[-1]), cycles, np.arange(len(cycles)))
    nearest = steps.astype(int)
    height = voicing[nearest] * np.sqrt(RATE_HZ / pitch_hz[nearest])
    height *= 1 + 0.05 * white_noise(len(steps), rng)
    # A pulse between two samples is shared by both, or the period would be rounded.
    late, sample = np.modf(steps * _STEP)
    source[sample.astype(int)] += height * (1 - late)
    source[sample.astype(int) + 1] += height * late
    return source


def _tract(controls: list[np.ndarray], voice: Voice) -> np.ndarray:
    """Each frame's magnitude response `(frames, bins)`, with a mean power of 1."""
    *formants_hz, nasality, hiss = (control[:, None] for control in controls)
    cosine, frequency_hz = np.cos(_ANGLES), _ANGLES * np.float32(RATE_HZ / 2 / np.pi)

    def resonance(centre_hz: np.ndarray | float, bandwidth_hz: float) -> np.ndarray:
        """The inverse of a two-pole filter's power."""
        centre = np.cos(np.asarray(centre_hz, np.float32) * np.float32(2 * np.pi / RATE_HZ))
        damping = np.float32(np.pi * bandwidth_hz / RATE_HZ) * np.sin(_ANGLES)
        return (cosine - centre) ** 2 + damping**2

    loss = (1 + voice.tilt**2 - 2 * voice.tilt * cosine) * (1 + (frequency_hz / 3000) ** 4)
    for centre_hz in _UPPER_FORMANTS_HZ:
        loss *= resonance(centre_hz, centre_hz / 10)
    for moving_hz, bandwidth_hz in zip(formants_hz, _BANDWIDTHS_HZ, strict=True):
        loss = loss * resonance(moving_hz * voice.tract, bandwidth_hz)
    loss *= 1 + nasality * (frequency_hz / 500) ** 2
    power = 1 / loss
    power *= (1 - hiss) / power.mean(axis=1, keepdims=True)
    fricative = 1 / (1 + ((frequency_hz - 5000 * voice.tract) / 1200) ** 2) ** 2
    power += hiss * (fricative / fricative.mean())
    return np.sqrt(power)
