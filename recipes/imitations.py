"""Sounds of which the data has too few, remade from real voices by Praat's overlap-add.

"Mhm" and "mm-mm" are made from the same vowels in the same way, and so are plain fillers. Only
their melody and the break between their syllables tell them apart.
"""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import parselmouth
from parselmouth.praat import call
from scipy.signal import butter, lfilter, sawtooth, square

from nonlex.arrays import Floats
from nonlex.audio import RATE_HZ
from recipes.channels import fitted
from recipes.sounds import COLUMN, ROW, Sound, blank, cut_outs, level_db

Rng = np.random.Generator
_SCALE = np.array([0, 2, 4, 5, 7, 9, 11, 12, 14])
# How many of each are made for every thousand vowels.
_COUNTS = {"confirmation": 1100, "refusal": 600, "filler": 400, "song": 260, "tones": 300}


def _resung(
    samples: Floats, stretch: float, places: Sequence[float], semitones: Floats, base_hz: float = 0
) -> Floats:
    """The voice with another length and melody. `places` run from 0 to 1."""
    sound = parselmouth.Sound(np.pad(samples, ROW).astype(float), RATE_HZ)
    manipulation = call(sound, "To Manipulation", 0.01, 65, 500)
    own_hz = call(call(manipulation, "Extract pitch tier"), "Get mean (points)", 0, 0)
    if not np.isfinite(own_hz):
        raise parselmouth.PraatError("The sound is not voiced.")
    pitch = call("Create PitchTier", "pitch", 0, sound.duration)
    for place, step in zip(places, semitones, strict=True):
        call(pitch, "Add point", place * sound.duration, (base_hz or own_hz) * 2 ** (step / 12))
    duration = call("Create DurationTier", "duration", 0, sound.duration)
    call(duration, "Add point", 0, min(stretch, 2.9))
    call([pitch, manipulation], "Replace pitch tier")
    call([duration, manipulation], "Replace duration tier")
    margin = int(ROW * stretch)
    return call(manipulation, "Get resynthesis (overlap-add)").values[0, margin:-margin]


def revoiced(samples: Floats, rng: Rng) -> Floats:
    """The same talk at the same pace, with another pitch and vocal tract every ten seconds."""
    pieces = []
    for piece in np.array_split(samples, max(1, len(samples) // (10 * RATE_HZ))):
        sound = parselmouth.Sound(piece.astype(float), RATE_HZ)
        formants, pitch, width = 2 ** (rng.uniform(-1, 1, 3) * (0.17, 0.55, 0.5))
        with suppress(parselmouth.PraatError), warnings.catch_warnings(action="ignore"):
            sound = call(sound, "Change speaker", 65, 500, formants, pitch, width, 1)
        pieces.append(fitted(sound.values[0], len(piece)))
    return np.concatenate(pieces)


def _syllables(vowel: Floats, kind: str, rng: Rng) -> Floats:
    u = rng.uniform
    middle = u(0.38, 0.52)
    if kind == "confirmation":
        rise = u(0.5, 4.5)
        melody = [u(-0.5, 1), u(-1.5, 0), rise, rise + (u(0, 5) if u() < 0.8 else u(-2.5, 0))]
    elif kind == "refusal":
        high = u(2, 6)
        melody = [high, high + u(-1, 1.5), u(-1, 1), u(-5, -1)]
    else:
        melody = np.linspace(u(-0.5, 1), u(-2.5, 0), 4).tolist()
    length_s = u(0.2, 0.7) if kind == "filler" else u(0.32, 0.68)
    places = [0, middle - 0.07, middle + 0.1, 1]
    voice = _resung(vowel, length_s * RATE_HZ / len(vowel), places, np.add(melody, u(-3, 3)))
    voice /= voice.std()
    time = np.arange(len(voice)) / RATE_HZ
    away, edge = np.abs(time - middle * time[-1]), np.minimum(time, time[-1] - time)
    envelope = np.clip(edge / u(0.01, 0.06), 0, 1) * 10 ** (u(-0.35, 0.3) * time / time[-1])
    hiss = np.zeros(len(voice))
    if kind == "confirmation":
        dip = np.exp(-((away / u(0.025, 0.06)) ** 2))
        envelope *= 1 - u(0.45, 0.93) * dip
        noise = lfilter(*butter(1, [500, 3500], "bandpass", fs=RATE_HZ), rng.normal(size=len(dip)))
        hiss = noise * dip * 10 ** u(-2, -0.8)
    elif kind == "refusal":
        envelope *= np.clip((away - u(0.03, 0.065)) / u(0.005, 0.02), 0, 1)
    # A closed mouth lets little but the nasal murmur through. "Um" closes half way.
    murmur = lfilter(*butter(2, u(220, 450), fs=RATE_HZ), voice)
    murmur = murmur / murmur.std() + voice * 10 ** u(-2, -1)
    closed = np.clip((time / time[-1] - middle) * 12, 0, 1) if kind == "filler" else 1
    closed = closed * (u() < 0.7)
    return 0.05 * ((voice * (1 - closed) + murmur * closed * 0.7) * envelope + hiss)


def _melody(count: int, rng: Rng) -> Floats:
    return _SCALE[np.abs(rng.integers(5) + rng.integers(-2, 3, count).cumsum()) % len(_SCALE)]


def _song(voice: Floats, rng: Rng) -> Floats:
    """Words or a vowel, drawn out over the notes of a scale."""
    stretch = rng.uniform(1.6, 2.9)
    time = np.arange(0, len(voice) / RATE_HZ * stretch, 0.04)
    notes = _melody(len(time), rng)[(time / rng.uniform(0.25, 0.9)).astype(int)]
    vibrato = rng.uniform(0, 0.6) * np.sin(2 * np.pi * rng.uniform(4.5, 6.5) * time)
    return _resung(voice, stretch, time / time[-1], notes + vibrato, rng.uniform(110, 270))


def _tones(rng: Rng) -> Floats:
    """Beeps, ringing, or a tune in up to three voices."""
    u = rng.uniform
    time = np.arange(int(u(1, 4) * RATE_HZ)) / RATE_HZ
    total, beeps = np.zeros(len(time)), u() < 0.5
    note_s, base_hz = 2 ** u(-2.8, 0), 2 ** u(6.5, 10.3 if beeps else 8.5)
    index, within = np.divmod(time / note_s, 1)
    for voice in range(rng.integers(1, 3 if beeps else 4)):
        steps = _melody(40, rng)[index.astype(int) % (rng.integers(1, 3) if beeps else 40)]
        wobble = u(0, 0.4) * (not beeps) * np.sin(2 * np.pi * 5.5 * time)
        phase = np.cumsum(base_hz * (1 + voice / 2) * 2 ** ((steps + wobble) / 12)) / RATE_HZ
        wave = (np.sin, sawtooth, square)[rng.integers(3)](2 * np.pi * phase)
        wave = lfilter(*butter(2, 2 ** u(8.5, 12.5), fs=RATE_HZ), wave)
        gate = np.clip(np.minimum(within, u(0.4, 1) - within) * note_s / u(0.003, 0.05), 0, 1)
        total += wave * gate * np.exp(-within * u(0, 3) * (not beeps))
    return 0.05 * total / total.std()


def _vowel(sound: Sound, rng: Rng) -> Floats:
    """A steady stretch of a filler or a hum."""
    level = level_db(sound.samples)
    loud = np.flatnonzero(level > level.max() - 9)
    length = int(rng.integers(12, 24))
    start = rng.integers(loud[0], max(loud[0], loud[-1] - length) + 1)
    return sound.samples[start * ROW : min(start + length, loud[-1] + 1) * ROW]


def drawn_words(sounds: Sequence[Sound], part: str, rng: Rng) -> Iterator[Sound]:
    """Short words held as in "aaand" or "sooo", which are no fillers and must never be cut."""
    spoken = [each for sound in sounds if sound.part == part for each in cut_outs(sound)]
    for word in spoken:
        if word.kind == "spoken word" and len(word) < 22 and not word.targets[:, :3].any():
            stretch = rng.uniform(0.4, 0.75) * RATE_HZ / len(word.samples)
            with suppress(parselmouth.PraatError):
                melody = np.array([rng.uniform(0, 1.5), rng.uniform(-2.5, 0)])
                sound = blank("drawn word", part, _resung(word.samples, stretch, (0, 1), melody))
                level = level_db(sound.samples)
                sound.mark(level > level.max() - 25, 1, "speech")
                yield sound


def imitations(sounds: Sequence[Sound], part: str, rng: Rng) -> Iterator[Sound]:
    """Imitations made from the voices of one part alone."""
    own = [sound for sound in sounds if sound.part == part]
    spoken = [each for sound in own for each in cut_outs(sound) if each.kind == "spoken filler"]
    # The corpora's fillers come from more voices than the Korean ones, so they count thrice.
    vowels = 3 * spoken + [s for s in own if s.kind in ("hum", "filler")]
    read = [sound for sound in own if sound.kind == "read" and len(sound) > 120]
    for kind, count in _COUNTS.items():
        for _ in range(max(60, count * len(vowels) // 1500)):
            vowel = _vowel(vowels[rng.integers(len(vowels))], rng)
            with suppress(parselmouth.PraatError):
                if kind == "tones":
                    sound = blank(kind, part, _tones(rng))
                elif kind == "song":
                    words = read[rng.integers(len(read))].samples[30 * ROW : 110 * ROW]
                    held = np.tile(np.concatenate([vowel, vowel[::-1]]), 2)
                    sound = blank(kind, part, _song(words if rng.uniform() < 0.75 else held, rng))
                    sound.mark(slice(None), np.nan, "speech", "breath")
                elif len(vowel) >= 9 * ROW:
                    sound = blank(f"remade {kind}", part, _syllables(vowel, kind, rng))
                    sound.targets[:, COLUMN[kind]] = 1
                else:
                    continue
                yield sound
