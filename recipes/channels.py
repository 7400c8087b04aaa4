"""What happens to a voice on its way to a file: rooms, noise, knocks, telephones and codecs."""

import io
from collections.abc import Sequence

import av
import numpy as np
import soundfile
import soxr
from scipy.signal import butter, fftconvolve, lfilter, sosfilt

from nonlex.arrays import Floats
from nonlex.audio import RATE_HZ

Rng = np.random.Generator
_TELEPHONE_HZ = 8000
_TELEPHONE_BAND = butter(4, [280, 3400], "bandpass", fs=_TELEPHONE_HZ, output="sos")


def gain(db: float) -> np.float32:
    return np.float32(10 ** (db / 20))


def fitted(samples: Floats, length: int) -> Floats:
    """Cut or padded to this length."""
    return np.pad(samples[:length], (0, max(0, length - len(samples)))).astype(np.float32)


def coded(samples: Floats, codec: str = "libopus", bit_rate: int = 26_000) -> Floats:
    """Through a lossy codec and back, in step with the original. The default is the clips' own."""
    file, peak = io.BytesIO(), np.abs(samples).max() * 2 + 1e-9
    with av.open(file, "w", "mp3" if codec == "libmp3lame" else "ogg") as container:
        speed = {"compression_level": "3" if codec == "libopus" else "9"}
        stream = container.add_stream(codec, RATE_HZ, speed, layout="mono", bit_rate=bit_rate)
        frame = av.AudioFrame.from_ndarray((samples / peak)[None].astype("f4"), "flt", "mono")
        frame.sample_rate, frame.pts = RATE_HZ, 0
        container.mux([*stream.encode(frame), *stream.encode()])
    file.seek(0)
    return fitted(soundfile.read(file, dtype="float32")[0] * peak, len(samples))


def telephone(samples: Floats, codec: str = "ULAW") -> Floats:
    """Through a telephone's band and one of libsndfile's codecs, such as ULAW or GSM610."""
    narrow = sosfilt(_TELEPHONE_BAND, soxr.resample(samples, RATE_HZ, _TELEPHONE_HZ))
    file, peak = io.BytesIO(), np.abs(narrow).max() * 2 + 1e-9
    soundfile.write(file, narrow / peak, _TELEPHONE_HZ, codec, format="WAV")
    file.seek(0)
    heard = soundfile.read(file, len(narrow), dtype="float32")[0] * np.float32(peak)
    return fitted(soxr.resample(heard, _TELEPHONE_HZ, RATE_HZ), len(samples))


def knock(rng: Rng) -> Floats:
    """A bump or a click with a peak of 1."""
    length = int(RATE_HZ * 2 ** rng.uniform(-7, -2.5))
    time = np.arange(length) / RATE_HZ
    ring = np.sin(2 * np.pi * 2 ** rng.uniform(5.5, 10) * time) * rng.uniform(0, 3)
    noise = lfilter(*butter(1, 2 ** rng.uniform(7, 12.9), fs=RATE_HZ), rng.normal(size=length))
    sound = (ring + noise / noise.std() * (rng.uniform() < 0.85)) * np.exp(-5 * time / time[-1])
    return (sound / (np.abs(sound).max() + 1e-9)).astype(np.float32)


def _reverberant(samples: Floats, room: Floats, rng: Rng) -> Floats:
    response = room[max(0, np.abs(room).argmax() - 16) :][: RATE_HZ // 2].copy()
    response[56:] *= gain(rng.uniform(-14, 0))
    return fftconvolve(samples, response / np.linalg.norm(response))[: len(samples)]


def _hiss(length: int, rng: Rng) -> Floats:
    """Low-passed noise with a variance of 1. The uniform noise that drives it has 1 / 12."""
    pole = rng.uniform(0, 0.98)
    white = rng.random(length, np.float32) - 0.5
    return lfilter(np.float32([(12 - 12 * pole**2) ** 0.5]), np.float32([1, -pole]), white)


def degraded(samples: Floats, rooms: Sequence[Floats], background: Floats, rng: Rng) -> Floats:
    """Audio whose speech is at -20 dB, as some recording of it might be."""
    u = rng.uniform
    if u() < 0.25:
        samples = _reverberant(samples, rooms[rng.integers(len(rooms))], rng)
    if u() < 0.35:
        samples = samples + background * gain(u(-55, -28))
    if u() < 0.7:
        samples = samples + _hiss(len(samples), rng) * gain(u(-80, -42))
    for _ in range(rng.integers(1, 5) * (u() < 0.25)):
        start, bump = rng.integers(len(samples)), knock(rng) * gain(u(-25, 25))
        samples = samples + fitted(np.pad(bump, (start, 0)), len(samples))
    if u() < 0.04:
        samples = np.clip(samples, -gain(u(-16, -6)), gain(u(-16, -6)))
    draw = u()
    if draw < 0.16:
        return telephone(samples, "GSM610" if draw < 0.04 else "ULAW")
    if draw < 0.19:
        return coded(samples, "libopus" if draw < 0.175 else "libmp3lame", 8000 * int(u(2, 5)))
    return samples.astype(np.float32)


def colouring(bins: int, rng: Rng) -> Floats:
    """A microphone's power response: a smooth curve, at times with the bass or the treble cut."""
    hz = np.linspace(1, RATE_HZ / 2, bins)
    db = np.interp(np.log2(hz), np.linspace(6, 13, 8), rng.normal(0, rng.uniform(0, 5), 8))
    response = 10 ** (db / 10)
    if rng.uniform() < 0.2:
        response /= 1 + (rng.uniform(60, 300) / hz) ** 4
    if rng.uniform() < 0.15:
        response /= 1 + (hz / rng.uniform(3000, 7500)) ** rng.uniform(6, 40)
    return response.astype(np.float32)
