"""Read English made hesitant with the WORLD vocoder: fillers and held words in each reader's voice.

A filler takes its course from a real one and its timbre from the reader. Held words get the same
course, and the whole utterance is resynthesised, so that no trace of the remaking marks a filler.
"""

import json
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from scipy.ndimage import gaussian_filter1d

from nonlex.arrays import Floats
from recipes.channels import Rng
from recipes.sounds import COLUMN, HESITANT, Sound, blank, cut_outs, mark_words, spans
from recipes.vocoder import (
    BINS,
    DB,
    ENVELOPE,
    PITCH,
    VOICED,
    analysed,
    at,
    level_db,
    murmur,
    stretched,
    synthesised,
)

_RECOGNISER = "facebook/wav2vec2-base-960h"
# Words whose vowel is close to that of "uh".
_NEUTRAL = {"A", "THE", "OF", "BUT", "WAS", "UP", "US", "ONE", "SOME", "COME", "FROM", "MUCH"}
_NEUTRAL |= {"JUST", "MUST", "SUCH", "WHAT", "DONE", "DOES", "OTHER", "LOVE", "ONCE"}
# Words that talkers hold while they think. A held "a" cannot be told from a filler.
_STALLING = {"AND", "THE", "SO", "BUT", "TO", "THAT", "OF", "IN", "ON", "OR", "I", "WELL", "FOR"}
_STALLING |= {"THEN", "HAVE", "WE", "IS", "ARE", "AN", "ALL", "NO", "NOW", "MY", "THEY", "YOU"}


class Word(NamedTuple):
    """Its text, its vocoder frames up to the next word, and how many of them sound."""

    text: str
    frames: Floats
    sounding: int


class Recogniser:
    """Finds the words with wav2vec 2.0, whose letters fall about where their sounds begin."""

    def __init__(self) -> None:
        from transformers import Wav2Vec2ForCTC

        self._model = Wav2Vec2ForCTC.from_pretrained(_RECOGNISER).eval()
        vocabulary = Path(hf_hub_download(_RECOGNISER, "vocab.json")).read_text(encoding="utf-8")
        self._letters = {i: letter for letter, i in json.loads(vocabulary).items()}

    @torch.no_grad()
    def letters(self, samples: Floats) -> list[tuple[str, int]]:
        """Each letter with its vocoder frame. "|" ends a word."""
        ids = self._model(torch.tensor(samples / samples.std())[None]).logits[0].argmax(1)
        runs = groupby(enumerate(ids.tolist()), lambda pair: pair[1])
        return [(self._letters[i], 2 * next(run)[0]) for i, run in runs if i]


class Reader:
    """One utterance: its words, and its talker's vowel, nasal, pitch and silence."""

    def __init__(self, samples: Floats, letters: Sequence[tuple[str, int]]) -> None:
        frames = analysed(samples)
        level = level_db(frames)
        self._quiet = frames[np.argsort(level)[: len(frames) // 20]]
        self._quiet[:, VOICED] = 0
        loud = (frames[:, VOICED] > 0) & (level > np.percentile(level, 95) - 12)
        self._pitch, self._level = np.median(frames[loud, PITCH]), np.median(level[loud])
        spelt = [list(run) for gap, run in groupby(letters, lambda pair: pair[0] == "|") if not gap]
        starts = [max(0, word[0][1] - 1) for word in spelt]
        self.words = []
        for word, start, end in zip(spelt, starts, [*starts[1:], len(frames)], strict=True):
            heard = np.flatnonzero(level[start : min(end, word[-1][1] + 25)] > self._level - 24)
            sounding = max(heard.max(initial=0) + 1, word[-1][1] + 1 - start)
            self.words.append(Word("".join(c for c, _ in word), frames[start:end], sounding))
        peaks = (w.frames[level_db(w.frames).argmax()] for w in self.words if w.text in _NEUTRAL)
        self._vowels = [peak for peak in peaks if peak[VOICED]]
        self._mean = frames[loud].mean(axis=0)
        near = [i for c, k in letters if c in "MN" for i in range(k, min(k + 4, len(frames)))]
        nasals = frames[[i for i in near if frames[i, VOICED] and level[i] > self._level - 15]]
        self._nasals = nasals[np.argsort(-murmur(nasals))[:3]]

    def pause(self, count: int, rng: Rng) -> Floats:
        return self._quiet[rng.integers(len(self._quiet), size=count)]

    def _melody(self, course: Floats, rng: Rng) -> Floats:
        """The course's own, low in the reader's range. At times it ends in a creak."""
        pitch = (course[:, PITCH] - np.median(course[:, PITCH])).clip(-3, 3)
        start = self._pitch + rng.normal(-1.2, 1.4)
        pitch += start + np.linspace(0, rng.normal(-0.7, 1), len(pitch))
        if rng.uniform() < 0.25:
            creak = pitch[int(len(pitch) * max(0, rng.uniform(-0.3, 0.8))) :]
            creak[:] = rng.uniform(66, 77) + rng.normal(0, 2.5, len(creak))
        return pitch

    def _in_own_voice(self, frames: Floats, rng: Rng) -> Floats:
        """The vowel's envelope with the reader's tract and tilt, and some of its colour."""
        higher = np.clip(np.median(frames[:, PITCH]) - self._pitch, -12, 12)
        tract = 2 ** (higher / 60 + rng.uniform(-0.07, 0.07))
        envelope = at(frames[:, ENVELOPE].T, np.arange(BINS) * tract).T
        own = self._vowels[rng.integers(len(self._vowels))] if self._vowels else self._mean
        change = own[ENVELOPE] - envelope[len(frames) // 4 : -len(frames) // 4].mean(axis=0)
        tilt = gaussian_filter1d(change, 45)
        share = bool(self._vowels) * np.clip(rng.uniform(-0.3, 1.5), 0, 1)
        return envelope + tilt + share * (change - tilt)

    def filler(self, real: Floats, rng: Rng) -> Floats:
        """An "uh" that follows the real one, or an "um" that closes into the reader's nasal."""
        u = rng.uniform
        closes = len(self._nasals) and u() < 0.42
        count = int(np.clip(rng.lognormal(np.log(44 if closes else 27), 0.4), 13 + 11 * closes, 85))
        frames = at(real, np.linspace(0, len(real) - 1, count))
        frames[:, ENVELOPE] = self._in_own_voice(frames, rng)
        louder_db = self._level + rng.normal(-1, 3) - np.percentile(level_db(frames), 80)
        frames[:, ENVELOPE] += louder_db * DB
        if closes:
            nasal = np.tile(self._nasals[rng.integers(len(self._nasals))], (count, 1))
            nasal[:, ENVELOPE] += (level_db(frames) - level_db(nasal) - u(1, 9))[:, None] * DB
            shut = np.clip((np.arange(count) - count * u(0.35, 0.72)) / u(2, 5), 0, 1)
            frames += shut[:, None] * (nasal - frames)
        frames[:, PITCH] = self._melody(frames, rng)
        return frames

    def confirmation(self, real: Floats, rng: Rng) -> Floats:
        """A real one at another pace, and more or less in the reader's own hum."""
        u = rng.uniform
        places = np.linspace(0, 1, int(len(real) * u(0.75, 1.35))) ** u(0.8, 1.25)
        frames = at(real, places * (len(real) - 1))
        if len(self._nasals):
            change = rng.choice(self._nasals) - frames[level_db(frames).argmax()]
            frames[:, ENVELOPE] += min(1, u(0.2, 1.5)) * change[ENVELOPE]
        melody = (frames[:, PITCH] - np.median(frames[:, PITCH])).clip(-7, 7) * u(0.5, 1.5)
        frames[:, PITCH] = self._pitch + rng.normal(-0.5, 2) + melody
        return frames

    def held(self, word: Word, real: Floats, rng: Rng) -> Floats:
        """The word with its last voiced stretch drawn out."""
        frames = word.frames[: word.sounding]
        level = level_db(frames)
        voiced = spans((frames[:, VOICED] > 0) & (level > level.max() - 14))
        if not (voiced := [span for span in voiced if span.stop - span.start > 2]):
            return frames
        start, stop = max(voiced[-1].start, voiced[-1].stop - 18), voiced[-1].stop
        weight = np.hanning(stop - start + 2)[1:-1] ** 2
        drawn = stretched(frames[start:stop], weight / weight.sum() * rng.uniform(6, 34))
        course = at(real, np.linspace(0.2, 0.8, len(drawn)) * len(real))
        flutter = course - gaussian_filter1d(course, 4, axis=0)
        drawn[:, ENVELOPE] += flutter[:, ENVELOPE]
        settled = np.clip(np.arange(len(drawn)) / 5, 0, 1) * (rng.uniform() < 0.75)
        drawn[:, PITCH] += settled * (self._melody(course, rng) - drawn[:, PITCH])
        return np.concatenate([frames[:start], drawn, frames[stop:]])


def _pieces(reader: Reader, real: Sequence[Floats], rng: Rng) -> Iterator[tuple[str, Floats]]:
    """Words, pauses and fillers in turn. Half of all hesitations have no filler."""
    u = rng.uniform

    def pause(chance: float) -> Iterator[tuple[str, Floats]]:
        if u() < chance:
            yield "pause", reader.pause(int(np.clip(rng.lognormal(3, 0.7), 5, 80)), rng)

    def course() -> Floats:
        return real[rng.integers(len(real))]

    def filler() -> Iterator[tuple[str, Floats]]:
        yield "filler", reader.filler(course(), rng)
        yield from pause(0.55)

    yield "pause", reader.pause(int(u(10, 40)), rng)
    if u() < 0.3:
        yield from filler()
    for word in reader.words:
        breaks = len(word.frames) - word.sounding > 12
        if u() > (0.55 if word.text in _STALLING or breaks else 0.13) or word.text == "A":
            yield "word", word.frames
            continue
        filled = u() < 0.5
        if u() < (0.5 if filled else 0.9):
            yield "word", reader.held(word, course(), rng)
        else:
            yield "word", word.frames[: word.sounding]
        if breaks:
            yield "word", word.frames[word.sounding :]
        else:
            yield from pause(0.42 if filled else 0.7)
        if filled:
            yield from filler()


def _spoken(pieces: Sequence[tuple[str, Floats]], rng: Rng) -> Sound:
    """The pieces run together, as a mouth moves from each to the next."""
    pace = rng.uniform(0.78, 1)
    parts = [stretched(f, np.full(len(f), (pace - 1) * (kind == "word"))) for kind, f in pieces]
    frames, edges = np.concatenate(parts), np.cumsum([0, *map(len, parts)])
    for (before, _), (after, _), edge in zip(pieces, pieces[1:], edges[1:], strict=False):
        if (before, after) != ("word", "word"):
            reach = int(rng.integers(2, 5 if before == "pause" else 7))
            first, last = max(0, edge - reach // 2 - 1), min(edge + reach // 2, len(frames) - 1)
            voicing = frames[first:last, VOICED].copy()
            frames[first : last + 1] = np.linspace(frames[first], frames[last], last - first + 1)
            frames[first:last, VOICED] = voicing
    sound = blank(HESITANT, "train", synthesised(frames))
    mark_words(sound)
    sound.mark(slice(None), np.nan, "reply", "breath")
    for (kind, _), start, end in zip(pieces, edges // 2, edges[1:] // 2, strict=False):
        if kind == "filler":
            sound.mark(slice(start - 1, end + 1), np.nan, "filler", "speech")
            sound.mark(slice(start, end), 1, "filler")
            sound.mark(slice(start, end), 0, "speech", "reply", "breath")
    sound.mark(sound.targets[:, COLUMN["speech"]] == 1, 0, "breath")
    return sound


def _sounding(sound: Sound) -> Floats:
    frames = analysed(sound.samples)
    level = level_db(frames)
    loud = np.flatnonzero(level > level.max() - 20)
    return frames[loud[0] : loud[-1] + 1]


def _is_open_vowel(frames: Floats) -> bool:
    """Whether it is long enough and voiced, and does not close into an "m"."""
    early, late = (part.mean() for part in np.array_split(murmur(frames), 2))
    return len(frames) > 14 and frames[:, VOICED].mean() > 0.7 and late < early + 1.2


def hesitations(sounds: Sequence[Sound], copies: int, rng: Rng) -> Iterator[Sound]:
    """`copies` of each long English utterance of `train`, and as many of its reader's "mhm"."""
    own = [sound for sound in sounds if sound.part == "train"]
    spoken = [each for sound in own for each in cut_outs(sound)]
    fillers = [sound for sound in spoken if sound.kind == "spoken filler"]
    fillers += [s for s in own if s.kind == "filler" and s.about["sound"] == "eo"][::4]
    courses = list(filter(_is_open_vowel, map(_sounding, fillers)))
    hums = [_sounding(sound) for sound in spoken if sound.kind == "spoken confirmation"]
    recogniser = Recogniser()
    for sound in own:
        if sound.kind != "read" or sound.about["language"] != "en" or len(sound) <= 200:
            continue
        letters = recogniser.letters(sound.samples)
        if sum(letter == "|" for letter, _ in letters) < 6:
            continue
        reader = Reader(sound.samples, letters)
        for _ in range(copies):
            yield _spoken(list(_pieces(reader, courses, rng)), rng)
            frames = reader.confirmation(hums[rng.integers(len(hums))], rng)
            hum = blank("vocoded confirmation", "train", synthesised(frames))
            hum.mark(slice(None), 1, "confirmation")
            yield hum
