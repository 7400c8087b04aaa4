"""Sounds that come from no voice: noise, tones, knocks and music."""

import numpy as np
from scipy import fft

from nonlex.arrays import Floats
from nonlex.audio import RATE_HZ
from nonlex.training.synthesis.voice import wander

Rng = np.random.Generator


def noise(rng: Rng, length: int) -> Floats:
    """Steady noise of unit power, from white to brown, with a random colour on top."""
    size = fft.next_fast_len(length + 2, real=True)
    spectrum = fft.rfft(rng.standard_normal(size, np.float32))
    hz = np.linspace(0, RATE_HZ / 2, len(spectrum))
    colour = np.exp(rng.uniform(0, 0.8) * wander(rng, len(hz), len(hz) / 10))
    samples = fft.irfft(spectrum * colour / (hz + 30) ** rng.uniform(-0.1, 1.1), size)
    return (samples[:length] / samples.std()).astype(np.float32)


def _note(rng: Rng, pitch_hz: float, length: int, partials: Floats, vibrato: float) -> Floats:
    clock_s = np.arange(length) / RATE_HZ
    bend = 1 + vibrato * np.sin(2 * np.pi * rng.uniform(4, 7) * clock_s)
    phase = (2 * np.pi * pitch_hz * np.cumsum(bend) / RATE_HZ).astype(np.float32)
    audible = partials[: int(7500 / pitch_hz)]
    return audible @ np.sin(np.arange(1, len(audible) + 1, dtype=np.float32)[:, None] * phase)


def _partials(rng: Rng) -> Floats:
    ranks = np.arange(1, rng.choice([1, 3, 8, 20, 40]) + 1)
    uneven = rng.uniform(rng.choice([0, 1]), 1, len(ranks))
    return (uneven / ranks ** rng.uniform(0.5, 2)).astype(np.float32)


def tones(rng: Rng, length: int) -> Floats:
    """Mains hum, a beep, a telephone's pair of tones or a sweep, steady or switched."""
    clock_s = np.arange(length) / RATE_HZ
    if rng.uniform() < 0.2:
        sweep_hz = 50 * 2 ** np.linspace(rng.uniform(0, 7), rng.uniform(0, 7), length)
        samples = np.sin(2 * np.pi * np.cumsum(sweep_hz) / RATE_HZ)
    else:
        pitches_hz = 50 * 2 ** rng.uniform(0, rng.choice([3.5, 6]), rng.integers(1, 3))
        samples = np.sum([_note(rng, hz, length, _partials(rng), 0) for hz in pitches_hz], axis=0)
    if rng.uniform() < 0.5:
        samples *= clock_s * 2 ** rng.uniform(-1, 3) % 1 < rng.uniform(0.3, 0.8)
    return samples.astype(np.float32)


def beep(rng: Rng) -> Floats:
    """One steady note, as high and as long as a hum."""
    length, partials = int(RATE_HZ * rng.uniform(0.15, 0.8)), _partials(rng)
    return _note(rng, 50 * 2 ** rng.uniform(0, 3.5), length, partials[: rng.choice([1, 40])], 0)


def knocks(rng: Rng, length: int) -> Floats:
    """Bursts of noise that die away: steps, claps, typing or a drum."""
    period = int(RATE_HZ * 2 ** rng.uniform(-3, 0))
    envelope, decay, looseness = np.zeros(length), rng.uniform(50, 1500), rng.uniform(0, 0.5)
    for beat in range(0, length, period):
        start = min(length - 1, beat + int(period * rng.uniform(0, looseness)))
        ring = envelope[start : start + 8000]
        ring += rng.uniform(0.3, 1) * np.exp(-np.arange(len(ring)) / decay)
    return (noise(rng, length) * envelope).astype(np.float32)


def music(rng: Rng, length: int) -> Floats:
    """One to three instruments, plucked or bowed, on a pentatonic scale, with or without drums."""
    mix = np.zeros(length, np.float32)
    beat, root_hz = int(RATE_HZ * rng.uniform(0.12, 0.4)), 65 * 2 ** rng.uniform(0, 1)
    for _ in range(rng.integers(1, 4)):
        partials, octave, vibrato = _partials(rng), rng.integers(4), rng.choice([0, 0.012])
        attack, decay = rng.uniform(30, 1200), RATE_HZ * 2 ** rng.uniform(-3.5, 1.5)
        start = 0
        while start < length:
            span = mix[start : start + beat * rng.choice([1, 1, 2, 4])]
            age = np.arange(len(span))
            envelope = np.minimum(np.minimum(age / attack, age[::-1] / 200), np.exp(-age / decay))
            pitch_hz = root_hz * 2 ** (octave + rng.choice([0, 2, 4, 7, 9, 12]) / 12)
            span += _note(rng, pitch_hz, len(span), partials, vibrato) * envelope
            start += len(span)
    return mix + knocks(rng, length) * np.float32(rng.choice([0, 0.5]))


BACKGROUNDS = (noise, tones, knocks, music)
