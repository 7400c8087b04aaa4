"""What the demo's voices say: the three classes, and the sounds most easily taken for them."""

from collections.abc import Callable
from random import Random

from nonlex.corpora.synthesis import Phone

# Runs of phones, each with its label or None.
Utterance = list[tuple[str | None, list[Phone]]]

_Formants = tuple[float, float, float]
_I, _E, _A = (290, 2250, 2950), (540, 1820, 2500), (730, 1150, 2450)
_O, _U, _SCHWA = (520, 880, 2420), (320, 900, 2250), (530, 1380, 2480)
_VOWELS = (_I, _E, _A, _O, _U, _SCHWA)
_M, _N = (260, 1050, 2300), (270, 1500, 2550)


def _voiced(
    rng: Random,
    duration_s: float,
    formants_hz: _Formants,
    level: float,
    pitch: tuple[float, float],
    nasality: float = 0.0,
    noise: float = 0.0,
) -> Phone:
    first, second, third = (hz * rng.uniform(0.92, 1.08) for hz in formants_hz)
    return Phone(duration_s, (first, second, third), level, noise, pitch, nasality)


def _syllables(rng: Random, count: int) -> list[Phone]:
    phones = []
    for index in range(count):
        pitch = (1.15 - 0.04 * index) * rng.uniform(0.88, 1.15)
        vowel, manner = rng.choice(_VOWELS), rng.random()
        length_s = rng.uniform(0.05, 0.11)
        if manner < 0.3:
            phones.append(Phone(length_s, vowel, noise=0.25, hiss=rng.uniform(0.5, 1)))
        elif manner < 0.6:
            phones += [Phone(0.7 * length_s, vowel), Phone(0.025, vowel, noise=0.35, hiss=0.4)]
        elif manner < 0.9:
            phones.append(_voiced(rng, length_s, rng.choice((_M, _N)), 0.5, (pitch, pitch), 1))
        else:
            phones.append(Phone(length_s, vowel, noise=0.25))
        drawn_out = rng.random() < 0.1
        length_s = rng.uniform(0.25, 0.45) if drawn_out else rng.uniform(0.07, 0.17)
        glide = (pitch, pitch * rng.uniform(0.88, 1.1))
        phones.append(_voiced(rng, length_s, vowel, rng.uniform(0.6, 1.2), glide))
    return phones


def _breath(rng: Random) -> list[Phone]:
    sound = Phone(rng.uniform(0.2, 0.45), _A, noise=rng.uniform(0.05, 0.2), hiss=0.1)
    return [sound, Phone(0.08)]


def speech(rng: Random) -> Utterance:
    breath = _breath(rng) if rng.random() < 0.4 else []
    return [(None, breath + _syllables(rng, rng.randint(3, 7)))]


def filler(rng: Random) -> Utterance:
    """An "uh" or an "um" among words: long, central and level."""
    pitch, level = rng.uniform(0.85, 1.05), rng.uniform(0.55, 1.0)
    vowel = rng.choice((_SCHWA, _SCHWA, _E))
    phones = [_voiced(rng, rng.uniform(0.22, 0.55), vowel, level, (pitch, 0.96 * pitch))]
    if rng.random() < 0.4:
        murmur = (0.96 * pitch, 0.92 * pitch)
        phones.append(_voiced(rng, rng.uniform(0.12, 0.25), _M, 0.6 * level, murmur, 1))
    return [
        (None, [*_syllables(rng, rng.randint(0, 3)), Phone(rng.uniform(0.01, 0.12))]),
        ("filler", phones),
        (None, [Phone(rng.uniform(0.01, 0.15)), *_syllables(rng, rng.randint(1, 3))]),
    ]


def laughter(rng: Random) -> Utterance:
    """About five breathy calls a second, high and fading. Some laughs have almost no voice."""
    pitch, level = rng.uniform(1.2, 1.9), rng.uniform(0.6, 1.3)
    vowel, voiced = rng.choice((_A, _A, _E, _SCHWA)), rng.choice((1, 1, 1, 0.15))
    phones = []
    for _ in range(rng.randint(3, 6)):
        call = (pitch, 0.9 * pitch)
        phones += [
            Phone(rng.uniform(0.08, 0.13), vowel, noise=0.15 * level, pitch=call, hiss=0.05),
            _voiced(rng, rng.uniform(0.07, 0.11), vowel, voiced * level, call, noise=0.3 * level),
        ]
        pitch, level = 0.95 * pitch, 0.88 * level
    return [(None, _syllables(rng, rng.choice((0, 0, 2)))), ("laughter", phones)]


def confirmation(rng: Random) -> Utterance:
    """An "mm-hmm" or an "uh-huh" on its own: two beats, the second rising."""
    formants, nasality = (_M, 1.0) if rng.random() < 0.75 else (_SCHWA, 0.3)
    low, level = rng.uniform(0.85, 1.0), rng.uniform(0.45, 0.9)
    rise = (1.05 * low, rng.uniform(1.15, 1.45) * low)
    phones = [
        _voiced(rng, rng.uniform(0.13, 0.22), formants, level, (low, 0.96 * low), nasality),
        _voiced(rng, rng.uniform(0.05, 0.09), formants, 0.15 * level, (low, low), nasality, 0.12),
        _voiced(rng, rng.uniform(0.16, 0.28), formants, level, rise, nasality),
    ]
    return [("confirmation", phones)]


def short_word(rng: Random) -> Utterance:
    """A word like "yeah", "no" or "me", which stands alone as a confirmation does."""
    onset, nasality, vowels = rng.choice(
        ((_I, 0, (_E, _SCHWA)), (_N, 1, (_O, _U)), (_M, 1, (_I, _I)))
    )
    pitch, level = rng.uniform(0.9, 1.2), rng.uniform(0.6, 1.0)
    last = pitch * rng.uniform(0.8, 1.25)
    phones = [
        _voiced(rng, rng.uniform(0.07, 0.14), onset, 0.6 * level, (pitch, pitch), nasality),
        _voiced(rng, rng.uniform(0.1, 0.18), vowels[0], level, (pitch, pitch)),
        _voiced(rng, rng.uniform(0.08, 0.18), vowels[1], 0.7 * level, (pitch, last)),
    ]
    return [(None, phones)]


def hum(rng: Random) -> Utterance:
    """A musing "hmm" or a surprised "oh": a confirmation's or a laugh's sound, but in one beat."""
    formants, nasality, pitch = rng.choice(((_M, 1, 1.0), (_M, 1, 1.1), (_A, 0, 1.5)))
    level, last = rng.uniform(0.45, 0.9), pitch * rng.uniform(0.8, 1.25)
    noise = 0.0 if nasality else 0.25 * level
    phones = [
        Phone(rng.uniform(0.05, 0.12), formants, noise=0.12, nasality=nasality),
        _voiced(rng, rng.uniform(0.25, 0.45), formants, level, (pitch, last), nasality, noise),
    ]
    return [(None, phones)]


LABELLED: tuple[Callable[[Random], Utterance], ...] = (filler, laughter, confirmation)
MIXTURE = (*LABELLED, filler, short_word, hum, speech, speech)
