"""Recipes for vocal sounds: the three labels, and what is mistaken for them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nonlex.arrays import Floats
from nonlex.audio import RATE_HZ
from nonlex.training.synthesis.voice import Formants, Key, draw_talker, render

Rng = np.random.Generator

# A man's formants, in Hz.
_VOWELS = {
    "a": (760, 1300, 2550),
    "ä": (680, 1650, 2500),
    "u": (620, 1220, 2500),
    "ə": (520, 1450, 2500),
    "e": (500, 1800, 2550),
    "i": (330, 2150, 2850),
    "o": (500, 900, 2500),
    "w": (330, 750, 2300),
    "r": (400, 1100, 1600),
    "l": (360, 1050, 2750),
    "m": (250, 1150, 2250),
    "n": (260, 1550, 2600),
}


def _vowel(rng: Rng, choices: str) -> Formants:
    first, second, third = _VOWELS[rng.choice(list(choices))] * rng.normal(1, 0.06, 3)
    return first, second, third


def confirmation(rng: Rng) -> Floats:
    """ "Mhm" or "uh-huh": two beats with a breathy dip between, the second mostly higher."""
    u = rng.uniform
    closed = u() < 0.65
    first = _vowel(rng, "m" if closed else "uuəa")
    second = first if u() < 0.7 else _vowel(rng, "m" if closed else "ua")
    low, pace, level = u(-3, 1), u(0.7, 1.3), u(0.35, 1.1)
    high = low + u(-0.5, 5)
    last = high + (u(0, 6) if u() < 0.7 else u(-5, 0))
    dip, air = u(0, 0.65) ** 2, u(0.03, 0.5)
    keys = [
        Key(0, first, low + u(-1, 2)),
        Key(u(0.015, 0.05), first, low + u(0, 1), level),
        Key(pace * u(0.06, 0.15), first, low, level),
        Key(pace * u(0.025, 0.05), first, low - u(0, 1.5), dip, air),
        Key(pace * u(0.01, 0.07), second, high, dip, air),
        Key(pace * u(0.02, 0.05), second, high, 1, air / 4),
        Key(pace * u(0.08, 0.2), second, (high + 3 * last) / 4, u(0.5, 1.1)),
        Key(u(0.04, 0.1), second, last),
    ]
    return render(keys, draw_talker(rng), rng)


def filler(rng: Rng) -> Floats:
    """ "Uh" or "um": a level central vowel, which may close to a hum."""
    u = rng.uniform
    vowel, pitch, fall = _vowel(rng, "uuəəea"), u(-2, 1), u(0, 2.5)
    keys = [
        Key(0, vowel, pitch + u(-2, 1)),
        Key(u(0.015, 0.06), vowel, pitch, 1),
        Key(u(0.17, 0.5), vowel, pitch - fall, u(0.6, 1)),
    ]
    if u() < 0.45:
        vowel = _vowel(rng, "m")
        keys += [Key(0.03, vowel, pitch - fall, 0.6), Key(u(0.1, 0.3), vowel, pitch - fall, 0.4)]
    keys.append(Key(u(0.03, 0.08), vowel, pitch - fall - u(0, 2)))
    return render(keys, draw_talker(rng), rng)


def word(rng: Rng) -> Floats:
    """One or two gliding syllables such as "yeah", "no" and "one", in the hums' own voice."""
    u = rng.uniform
    pitch, keys = u(-2, 4), list[Key]()
    for _ in range(rng.integers(1, 3)):
        onset, vowel = _vowel(rng, "iiiwrlmn"), _vowel(rng, "aäeou")
        coda = vowel if u() < 0.4 else _vowel(rng, "iwnrə")
        glide = u(-5, 4)
        keys += [
            Key(0.02, onset, pitch, 0.4 if keys else 0),
            Key(u(0.04, 0.09), onset, pitch, 0.7),
            Key(u(0.04, 0.11), vowel, pitch + glide / 3, 1),
            Key(u(0.03, 0.12), vowel, pitch + glide / 2, 1),
            Key(u(0.05, 0.12), coda, pitch + glide, 0.6),
        ]
        pitch += glide / 2
    keys.append(Key(u(0.03, 0.1), keys[-1].formants_hz, keys[-1].pitch, 0, u(0, 0.1)))
    return render(keys, draw_talker(rng), rng)


def laugh(rng: Rng) -> Floats:
    """A run of short, high, breathy calls at about five a second, fading as the air runs out."""
    u = rng.uniform
    vowels = rng.choice(["a", "aä", "uə", "äe", "ei", "ou", "m", "aəe"])
    period_s, pitch, level = u(0.14, 0.26), u(3, 17), 1.0
    air, voiced, share, legato = u(0.08, 0.8), u(0.3, 1), u(0.25, 0.6), u(0, 0.55) ** 3
    vowel = _vowel(rng, vowels)
    keys = [Key(0, vowel, pitch)]
    for call in range(rng.integers(3, 12)):
        span_s = period_s * u(0.85, 1.15) * (u(1, 2) if call == 0 else 1)
        vowel = _vowel(rng, vowels) if u() < 0.4 else vowel
        top, voice = pitch + rng.normal(0, 1.3), level * voiced * u(0.5, 1.2)
        floor, breath = legato * voice, level * air * u(0.6, 1.2)
        keys += [
            Key(span_s * (1 - share) * 0.55, vowel, top - 2, floor, breath),
            Key(span_s * share * 0.25, vowel, top + u(-1, 1), voice, breath),
            Key(span_s * share * 0.4, vowel, top - u(-1, 2), voice * 0.8, breath * 0.7),
            Key(span_s * share * 0.35, vowel, top - u(1, 5), floor, breath * 0.5),
            Key(span_s * (1 - share) * 0.45, vowel, top - 3, floor, breath * u(0.1, 0.5)),
        ]
        pitch, level, period_s = pitch - u(-0.5, 1.3), level * u(0.75, 1.08), period_s * 1.02
    keys.append(Key(0.04, vowel, pitch))
    talker = draw_talker(rng)
    talker = replace(talker, roughness=talker.roughness * 2, softness_hz=talker.softness_hz * 2)
    return render(keys, talker, rng)


def crowd(rng: Rng) -> Floats:
    """Several people laughing at once."""
    mix = np.zeros(int(rng.uniform(1.5, 3) * RATE_HZ), np.float32)
    for index in range(rng.integers(4, 12)):
        start = rng.integers(len(mix) * 2 // 3) if index else 0
        one = laugh(rng)[: len(mix) - start]
        mix[start : start + len(one)] += one / one.std() * rng.uniform(0.3, 1)
    return np.trim_zeros(mix)


def cough(rng: Rng) -> Floats:
    """Bursts that start at once, die away as noise, and may end in a grunt."""
    u = rng.uniform
    vowel, pitch, grunt, level = _vowel(rng, "auəeo"), u(2, 17), u(0.1, 1.1) ** 2, 1.0
    keys = [Key(0, vowel, pitch)]
    for _ in range(rng.integers(1, 5)):
        tail = vowel if u() < 0.6 else _vowel(rng, "muəo")
        hiss, held = level * u(0, 0.5) ** 2, u(0, 0.8) ** 2
        keys += [
            Key(u(0.003, 0.015), vowel, pitch + 3, level * u(0, 0.8), level, hiss),
            Key(u(0.02, 0.06), vowel, pitch, level * u(0, 0.4), level * u(0.6, 1), hiss),
            Key(u(0.03, 0.08), vowel, pitch, level * held, level * u(0.15, 0.5), hiss / 2),
            Key(u(0.01, 0.12), tail, pitch - 1, level * held, level * u(0.05, 0.3), hiss / 4),
            Key(0.02, tail, pitch - 1, level * grunt, level * u(0.05, 0.2)),
            Key(u(0.03, 0.1), tail, pitch - u(2, 7), 0, 0.02 * level),
            Key(u(0.15, 0.55) ** 2, vowel, pitch),
        ]
        level *= u(0.6, 1.1)
    return render(keys, replace(draw_talker(rng), roughness=u(0.015, 0.12)), rng)


def sneeze(rng: Rng) -> Floats:
    """An optional "ah", a closure, then a hiss that opens into a falling vowel."""
    u = rng.uniform
    before, after, pitch = _vowel(rng, "aäə"), _vowel(rng, "wwioəe"), u(6, 19)
    keys = [Key(0, before, pitch)]
    if u() < 0.6:
        keys += [
            Key(u(0.08, 0.4), before, pitch + u(-3, 3), u(0, 0.9) ** 2, u(0.05, 0.4)),
            Key(0.04, before, pitch),
            Key(u(0.04, 0.25), before, pitch),
        ]
    hiss, voice = u(0.3, 1) ** 2, u(0, 1.5)
    keys += [
        Key(u(0.005, 0.03), after, pitch, 0, u(0.2, 1), hiss),
        Key(u(0.05, 0.2), after, pitch, 0, u(0.2, 1), hiss),
        Key(0.03, after, pitch, voice, 0.5, hiss / 4),
        Key(u(0.05, 0.3), after, pitch - u(1, 6), voice / 2, 0.2),
        Key(u(0.05, 0.25), after, pitch - u(5, 12)),
    ]
    return render(keys, replace(draw_talker(rng), roughness=u(0.01, 0.1)), rng)


def breathing(rng: Rng) -> Floats:
    """Air in and out through mouth or nose, from panting to a slow sigh."""
    u = rng.uniform
    span_s = 0.22 * 2 ** u(0, 2.4)
    ways = [(_vowel(rng, "aəeiouwn"), u(0.2, 1), u(0, 0.5) ** 3) for _ in range(2)]
    keys = [Key(0, ways[0][0])]
    for turn in range(rng.integers(1, 2 + int(2 / span_s))):
        vowel, air, hiss = ways[turn % 2]
        sigh = u(0, 0.25) * (u() < 0.25)
        keys += [
            Key(span_s * u(0.1, 0.4), vowel, 3, sigh, air, hiss),
            Key(span_s * u(0.2, 0.5), vowel, 0, 0, air * u(0.4, 1), hiss),
            Key(span_s * u(0.1, 0.4), vowel),
            Key(span_s * u(0.02, 0.4), vowel),
        ]
    return render(keys, draw_talker(rng), rng)


# Each recipe with its label, and how often it is drawn.
RECIPES: tuple[tuple[Callable[[Rng], Floats], str, int], ...] = (
    (confirmation, "confirmation", 8),
    (filler, "filler", 3),
    (laugh, "laughter", 5),
    (crowd, "laughter", 1),
    (word, "reply", 4),
    (cough, "cough", 5),
    (sneeze, "cough", 3),
    (breathing, "breath", 3),
)
