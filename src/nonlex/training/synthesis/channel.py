"""What a room, a microphone and a telephone line do to a sound. None of it moves an event."""

import io

import numpy as np
import soundfile
import soxr
from scipy import signal

from nonlex.arrays import Floats
from nonlex.audio import RATE_HZ
from nonlex.training.synthesis.backgrounds import BACKGROUNDS, noise
from nonlex.training.synthesis.voice import wander

Rng = np.random.Generator

_LINE_HZ = 8000


def level(samples: Floats) -> float:
    """The root mean square of the loud part, so that pauses do not count."""
    power = samples.astype(np.float64) ** 2
    return float(np.sqrt(power[power >= power.mean()].mean() / 3)) + 1e-9


def reverberate(samples: Floats, rng: Rng) -> Floats:
    length = int(rng.uniform(0.15, 0.8) * RATE_HZ)
    response = noise(rng, length) * np.exp(-6.9 * np.arange(length) / length)
    response *= 10 ** (rng.uniform(-18, 2) / 20) / np.linalg.norm(response)
    response[0] = 1
    return signal.oaconvolve(samples, response.astype(np.float32))[: len(samples)]


def equalise(samples: Floats, rng: Rng) -> Floats:
    gains = np.exp(0.5 * wander(rng, 65, 9) + rng.uniform(-1, 1) * np.linspace(-1, 1, 65))
    taps = signal.firwin2(129, np.linspace(0, 1, 65), gains)
    return signal.oaconvolve(samples, taps.astype(np.float32), mode="same")


def telephone(samples: Floats, rng: Rng, codec: str = "ULAW") -> Floats:
    """Band-limit to a telephone line, and pass through one of libsndfile's codecs."""
    band_hz = rng.uniform(120, 350), rng.uniform(3200, 3900)
    narrow = signal.sosfilt(
        signal.butter(4, band_hz, "bandpass", fs=_LINE_HZ, output="sos"),
        soxr.resample(samples, RATE_HZ, _LINE_HZ),
    )
    narrow *= rng.uniform(0.1, 0.9) / (np.abs(narrow).max() + 1e-9)
    coded = io.BytesIO()
    soundfile.write(coded, narrow, _LINE_HZ, codec, format="WAV")
    coded.seek(0)
    wide = soxr.resample(soundfile.read(coded, dtype="float32")[0], _LINE_HZ, RATE_HZ)
    return np.pad(wide, (0, 2))[: len(samples)]


def degrade(samples: Floats, rng: Rng) -> Floats:
    """A random chain of room, background, microphone and line."""
    u = rng.uniform
    if u() < 0.3:
        samples = reverberate(samples, rng)
    if u() < 0.65:
        source = noise if u() < 0.8 else BACKGROUNDS[rng.integers(len(BACKGROUNDS))]
        added = source(rng, len(samples))
        samples = samples + added * (level(samples) / level(added) * 10 ** (-u(12, 50) / 20))
    if u() < 0.6:
        samples = equalise(samples, rng)
    samples = samples / (np.abs(samples).max() + 1e-9)
    if u() < 0.1:
        samples = np.tanh(samples * u(1, 5))
    if u() < 0.4:
        samples = telephone(samples, rng, rng.choice(["ULAW", "ULAW", "GSM610", "IMA_ADPCM"]))
    elif u() < 0.15:
        steps = 2 ** u(6, 9)
        samples = np.round(samples * steps) / steps
    return (samples * 10 ** -u(0.1, 1.5)).astype(np.float32)
