"""English talk with fillers, read by the Kokoro synthesiser from a meeting's transcript.

Three in four real English fillers come from two people. These readings set "uh" and "um" among
"a", "the" and "and" in many voices, so that the voice gives neither away.
"""

import json
import re
import subprocess
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
import onnx
import soxr
from huggingface_hub import hf_hub_download, snapshot_download

from nonlex.arrays import Floats
from nonlex.audio import RATE_HZ
from nonlex.features.network import open_session
from recipes.channels import Rng
from recipes.sounds import COLUMN, READING, ROW_S, Sound, blank, level_db, mark_words, spans

_MODEL = "onnx-community/Kokoro-82M-v1.0-ONNX"
_RATE_HZ, _STEP_S, _STYLE = 24_000, 0.025, 256
_DURATIONS, _PITCH = "/encoder/Clip_output_0", "/encoder/F0_proj/Conv_output_0"
# Each phoneme sounds this much earlier than its place among the durations.
_LEAD_S = 0.065
# This meeting belongs to `train`.
_TRANSCRIPTS = "words/ES2002a.*.words.xml"
_NO_WORD = re.compile(r"u+[hm]|m+|hm+|[aeo]h|huh|.*[-_].*|.*\W$", re.IGNORECASE)
_FILLERS = ("ˈʌ", "ˈʌ", "ˌʌ", "ˈɜː", "ˌɜː", "ˈə", "ˈɛ", "ˈɑ")
_VOWEL = re.compile("[aeiouæɐɑɒɔəɚɛɜɪʊʌ]+")

# The words that are most often taken for fillers when they are held.
_STALLING = (*["ˈænd"] * 4, "ˈæn", "ˈand", *["ðˈə"] * 3, "ðˈiː", "sˈoʊ", "sˈəʊ", "bˈʌt", "tˈə")
_STALLING += ("ðˈæt", "ˈɒv", "ˈɪn", "ˈɒn", "ˈɔː", "ˈaɪ", "wˈɛl", "jˈɛə", "hˈæv", "ðˈɛn", "fˈɔː")
_STALLING_SHARE = 0.45


class Piece(NamedTuple):
    """Phonemes, and how much longer than usual they last. `kind` is word, held or filler."""

    text: str
    stretch: float = 1
    kind: str = "word"


class Synthesiser:
    """Kokoro, opened up so that each phoneme's length and the melody can be set."""

    def __init__(self, voices: Path | None) -> None:
        model = onnx.load(hf_hub_download(_MODEL, "onnx/model.onnx"))
        model.graph.input[2].type.tensor_type.ClearField("shape")
        for name in (_DURATIONS, _PITCH):
            model.graph.value_info.append(onnx.helper.make_tensor_value_info(name, 1, None))
        inputs, parts = [each.name for each in model.graph.input], onnx.utils.Extractor(model)
        prosody = parts.extract_model(inputs, [_DURATIONS, _PITCH])
        voice = parts.extract_model([*inputs, _PITCH], ["waveform"])
        self._prosody = open_session(prosody.SerializeToString())
        self._voice = open_session(voice.SerializeToString())
        tokenizer = Path(hf_hub_download(_MODEL, "tokenizer.json")).read_text(encoding="utf-8")
        self._ids = json.loads(tokenizer)["model"]["vocab"]
        voices = voices or Path(snapshot_download(_MODEL, allow_patterns="voices/*"), "voices")
        self._styles = [
            np.fromfile(path, np.float32).reshape(-1, _STYLE)
            for path in sorted(voices.glob("*.bin"))
        ]
        if not self._styles:
            raise SystemExit(f"{voices} holds none of Kokoro's voices. Name them with --voices.")

    def say(self, pieces: Sequence[Piece], rng: Rng) -> tuple[Floats, list[Floats]]:
        """The audio in a blend of two voices, and each filler's start and end in seconds."""
        known = [[self._ids[c] for c in text if c in self._ids] for text, *_ in pieces]
        ids, counts = [0, *chain(*known), 0], list(map(len, known))
        stretch = np.pad(np.repeat([p.stretch for p in pieces], counts), 1, constant_values=0.5)
        first, second = (self._styles[i][len(ids)] for i in rng.integers(len(self._styles), size=2))
        style = first + np.float32(rng.uniform(-0.15, 0.5)) * (second - first)
        speed = (rng.uniform(1, 1.35) / stretch).astype(np.float32)
        inputs = {"input_ids": [ids], "style": style[None], "speed": speed[None]}
        durations, pitch = self._prosody.run(None, inputs)
        edges_s = np.cumsum(durations)[np.cumsum([0, *counts])] * _STEP_S - _LEAD_S
        fillers, held = (
            [edges_s[[s.start, s.stop]].clip(0) for s in spans([p.kind == kind for p in pieces])]
            for kind in ("filler", "held")
        )
        inputs[_PITCH] = _conversational(pitch.ravel(), fillers + held, rng).reshape(pitch.shape)
        (samples,) = self._voice.run(None, inputs)
        return soxr.resample(samples.ravel(), _RATE_HZ, RATE_HZ), fillers


def _conversational(pitch_hz: Floats, level: Sequence[Floats], rng: Rng) -> Floats:
    """A reader's melody made narrower and moved, and low and nearly flat in the `level` spans."""
    voiced = pitch_hz > 55
    middle_hz = np.median(pitch_hz[voiced])
    semitones = 12 * np.log2(pitch_hz.clip(55) / middle_hz) * rng.uniform(0.4, 1)
    for span in level:
        own = semitones[slice(*(span * 2 / _STEP_S).astype(int))]
        line = rng.normal(-0.7, 1.3) + np.linspace(0, rng.normal(-1.5, 1.2), len(own))
        own += rng.uniform(0.7, 0.95) * (line - own)
    moved_hz = middle_hz * 2 ** ((semitones + rng.normal(0, 1.5)) / 12)
    return np.where(voiced, moved_hz, pitch_hz).astype(np.float32)


def _phonemes(words: Sequence[str], accent: str) -> list[str]:
    command = ["espeak-ng", "-q", "--ipa", "-v", accent]
    done = subprocess.run(
        command, input=" ".join(words), capture_output=True, encoding="utf-8", check=True
    )
    return done.stdout.split()


def _drawn(word: str, stretch: float, kind: str) -> list[Piece]:
    """A word that is drawn out from its last vowels on."""
    start = max((found.start() for found in _VOWEL.finditer(word)), default=0)
    return [Piece(word[:start], 1, kind), Piece(word[start:], stretch, kind)]


def _hesitant(words: Sequence[str], rng: Rng) -> Iterator[Piece]:
    """The words with fillers. Some talkers also stall on short words, as flatly as on a filler."""
    u = rng.uniform
    stalls = u() < _STALLING_SHARE
    for word in words[: 13 if stalls else None]:
        if stalls and u() < 0.35:
            yield from _drawn(rng.choice(_STALLING), u(1.3, 2.8), "held")
            yield Piece(", " if u() < 0.6 else " ")
        hesitates, drawn = u() < (0.2 if stalls else 0.25), len(word) < 6 and u() < 0.2
        yield from _drawn(word, u(1.4, 2.4) if drawn else 1, "held" if drawn and stalls else "word")
        yield Piece(", " if u() < (0.6 if hesitates or drawn else 0.06) else " ")
        if hesitates:
            yield Piece(rng.choice(_FILLERS), u(1.2, 2.8), "filler")
            if u() < 0.5:
                yield Piece("m", u(0.8, 1.5), "filler")
            yield Piece(", " if u() < 0.7 else " ")


def _mark_filler(sound: Sound, start: int, end: int) -> None:
    """Its span may end in a pause, and its edges are only known to within two rows."""
    level = level_db(sound.samples)[start:end]
    loud = max(spans(level > level.max() - 22), key=lambda span: span.stop - span.start)
    sound.mark(slice(max(0, start - 2), end + 1), np.nan, "filler", "speech")
    inner = slice(start + loud.start + (loud.start == 0), min(start + loud.stop, end - 1))
    sound.mark(inner, 1, "filler")
    sound.mark(inner, 0, "speech")


def readings(annotations: Path, voices: Path | None, count: int, rng: Rng) -> Iterator[Sound]:
    """`count` utterances of about ten seconds. `annotations` holds AMI's own files."""
    synthesiser = Synthesiser(voices)
    words = [
        element.text
        for path in sorted(annotations.glob(_TRANSCRIPTS))
        for element in ElementTree.parse(path).iter("w")
        if not element.get("trunc") and not _NO_WORD.fullmatch(element.text)
    ]
    for start in rng.integers(len(words) - 20, size=count):
        spoken = _phonemes(words[start : start + 20], rng.choice(["en-us", "en-gb"]))
        pieces = [*_hesitant(spoken, rng), Piece(".")]
        samples, fillers = synthesiser.say(pieces, rng)
        sound = blank(READING, "train", samples)
        mark_words(sound)
        for filler in fillers:
            _mark_filler(sound, *(filler / ROW_S).round().astype(int))
        sound.mark(sound.targets[:, COLUMN["filler"]] != 1, np.nan, "reply")
        yield sound
