"""Speech as frames of the WORLD vocoder, in which pitch, timbre and pace can each be changed."""

import warnings

import numpy as np
import parselmouth

from nonlex.arrays import Array, Floats
from nonlex.audio import RATE_HZ
from recipes.sounds import ROW

# It warns of its own use of pkg_resources.
with warnings.catch_warnings(action="ignore"):
    import pyworld

_STEP, BINS = ROW // 2, 513
# A decibel in the log envelope.
DB = np.log(10) / 10
# A frame holds the pitch in semitones, the voicing, the log envelope and the aperiodicity.
PITCH, VOICED = 0, 1
ENVELOPE, _NOISE = slice(2, 2 + BINS), slice(2 + BINS, None)


def analysed(samples: Floats) -> Floats:
    """A frame for every 10 ms."""
    wave = samples.astype(float)
    time = np.arange(len(wave) // _STEP) * _STEP / RATE_HZ
    track = parselmouth.Sound(np.pad(wave, RATE_HZ // 10), RATE_HZ).to_pitch(0.01, 60, 400)
    hz = track.selected_array["frequency"][np.searchsorted(track.xs(), time + 0.095)]
    voiced = hz > 0
    known = (time[voiced], 12 * np.log2(hz[voiced])) if voiced.any() else ([0], [84])
    envelope = np.log(pyworld.cheaptrick(wave, hz, time, RATE_HZ) + 1e-14)
    noise = pyworld.d4c(wave, hz, time, RATE_HZ, threshold=0)
    return np.column_stack([np.interp(time, *known), voiced, envelope, noise]).astype(np.float32)


def synthesised(frames: Floats) -> Floats:
    frames = frames.astype(float)
    hz = 2 ** (frames[:, PITCH] / 12) * (frames[:, VOICED] > 0.5)
    spectra = np.exp(frames[:, ENVELOPE]), frames[:, _NOISE].clip(0.001, 1)
    return pyworld.synthesize(hz, *spectra, RATE_HZ, 1000 * _STEP / RATE_HZ)


def level_db(frames: Floats) -> Floats:
    return 10 * np.log10(np.exp(frames[..., ENVELOPE]).sum(axis=-1))


def murmur(frames: Floats) -> Floats:
    """How far 125 to 375 Hz stand above 500 to 1,750 Hz. A closed mouth raises it."""
    envelope = frames[:, ENVELOPE]
    return envelope[:, 8:24].mean(axis=1) - envelope[:, 32:112].mean(axis=1)


def at(frames: Floats, places: Array) -> Floats:
    places = np.clip(places, 0, len(frames) - 1)
    earlier, share = frames[places.astype(int)], (places % 1)[:, None].astype(np.float32)
    return earlier + share * (frames[np.ceil(places).astype(int)] - earlier)


def stretched(frames: Floats, added: Floats) -> Floats:
    """Each frame lasts as many frames longer as `added` says."""
    ends = np.cumsum(1 + added)
    middles = ends - (1 + added) / 2
    return at(frames, np.interp(np.arange(0.5, ends[-1]), middles, np.arange(len(frames))))
