"""Sounds remade from real voices, so that a real voice alone never decides a label."""

from dataclasses import replace

import numpy as np
from scipy import signal

from nonlex.annotations.events import Event
from nonlex.arrays import Floats
from nonlex.audio import RATE_HZ
from nonlex.training.synthesis.backgrounds import noise
from nonlex.training.synthesis.scenes import Scene

Rng = np.random.Generator

_SPLICE = 240


def _played(samples: Floats, span_s: float, first: float, last: float, rng: Rng) -> Floats:
    """A stretch of the samples, with unit power, at a speed that glides from `first` to `last`."""
    path = np.cumsum(np.linspace(first, last, int(span_s * RATE_HZ)))
    path = path[path < len(samples)]
    path += rng.uniform(0, len(samples) - path[-1])
    played = np.interp(path, np.arange(len(samples)), samples)
    return played / (played.std() + 1e-9)


def _shaped(samples: Floats, rise_s: float, fall_s: float) -> Floats:
    age_s = np.arange(len(samples)) / RATE_HZ
    return samples * np.minimum(np.minimum(age_s / rise_s, age_s[::-1] / fall_s), 1)


def _whispered(samples: Floats, length: int, rng: Rng) -> Floats:
    """Noise of unit power with the samples' broad spectrum, less the voice's low end."""
    hz, power = signal.welch(samples, RATE_HZ, nperseg=96)
    taps = signal.firwin2(97, hz, np.sqrt(power) * hz / (hz + 1200), fs=RATE_HZ)
    breath = signal.lfilter(taps, 1, rng.normal(size=length))
    return breath / (breath.std() + 1e-9)


def agreeing(vowel: Floats, rng: Rng) -> Floats:
    """An "uh-huh" from a held vowel, or with the mouth's resonances filtered off, an "mhm"."""
    u = rng.uniform
    speed = u(0.85, 1.15)
    higher = speed * u(1, 1.2)
    first = _played(vowel, u(0.11, 0.2), speed, speed * u(0.92, 1), rng) * u(0.4, 1)
    second = _played(vowel, u(0.15, 0.28), higher, higher * u(0.88, 1.25), rng)
    gap = _whispered(vowel, int(u(0.03, 0.09) * RATE_HZ), rng) * u(0.02, 0.2)
    sound = np.concatenate([_shaped(first, 0.03, 0.05), gap, _shaped(second, 0.04, 0.08)])
    if u() < 0.7:
        murmur = signal.butter(3, u(230, 360), fs=RATE_HZ, output="sos")
        sound = signal.sosfilt(murmur, sound) + sound * u(0, 0.02)
    return sound.astype(np.float32)


def laughing(vowel: Floats, rng: Rng) -> Floats:
    """A held vowel, raised and chopped into breathy calls."""
    u = rng.uniform
    speed, period_s, share, air, level = u(1.1, 1.7), u(0.15, 0.25), u(0.35, 0.6), u(0.1, 0.6), 1.0
    calls = []
    for _ in range(rng.integers(3, 10)):
        call = _played(vowel, period_s * share, speed * u(1, 1.1), speed * u(0.8, 1), rng)
        call = np.pad(_shaped(call, 0.02, 0.04), (int(period_s * (1 - share) * RATE_HZ), 0))
        calls.append(level * (call + air * _shaped(_whispered(vowel, len(call), rng), 0.08, 0.05)))
        speed, level = speed * u(0.94, 1.02), level * u(0.75, 1.05)
    return np.concatenate(calls).astype(np.float32)


def coughing(vowel: Floats, rng: Rng) -> Floats:
    """A held vowel, raised, roughened and struck like a cough or a sneeze."""
    u = rng.uniform
    speed, bursts = u(1.1, 2), []
    for _ in range(rng.integers(1, 4)):
        voice = _played(vowel, u(0.15, 0.4), speed, speed * u(0.55, 0.95), rng)
        age = np.linspace(0, 1, len(voice))
        air = _whispered(vowel, len(voice), rng) + u(0, 1) * noise(rng, len(voice))
        burst = np.tanh(voice * u(1, 4)) * np.interp(age, [0, 0.3, 0.6, 1], [*u(0, 1, 3), 0])
        burst += air * np.exp(-age * u(1.5, 5))
        bursts.append(np.pad(_shaped(burst, 0.005, 0.04), (0, int(u(0.03, 0.3) * RATE_HZ))))
    return np.concatenate(bursts).astype(np.float32)


def shortened(scene: Scene, event: Event, rng: Rng) -> Scene:
    """The scene with the middle of one event spliced out. Brief fillers are rare, and hard."""
    half_s = rng.uniform(0.05, 0.11)
    left, right = int((event.start + half_s) * RATE_HZ), int((event.end - half_s) * RATE_HZ)
    head, tail = scene.samples[: left + _SPLICE], scene.samples[right:]
    # Joining where the two waves agree keeps the pitch pulses regular.
    lag = int(np.correlate(tail[: 2 * _SPLICE], head[left:]).argmax())
    tail, fade = tail[lag:], np.linspace(0, 1, _SPLICE, dtype=np.float32)
    joint = head[left:] * (1 - fade) + tail[:_SPLICE] * fade
    left_s, removed_s = left / RATE_HZ, (right + lag - left) / RATE_HZ

    def moved(time_s: float) -> float:
        return time_s if time_s <= left_s else max(left_s, time_s - removed_s)

    events = tuple(replace(e, start=moved(e.start), end=moved(e.end)) for e in scene.events)
    return Scene(np.concatenate([head[:left], joint, tail[_SPLICE:]]), events)
