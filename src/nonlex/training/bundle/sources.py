"""The corpora behind the bundled models, and what training makes of their labels."""

import csv
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from nonlex.annotations.events import IGNORE, Event
from nonlex.audio import decode
from nonlex.corpora.corpus import Recording
from nonlex.corpora.read import read_corpus
from nonlex.features.grid import HOP_S, as_rows, frames_within
from nonlex.training.synthesis.scenes import Scene, cut

LABELS = ("filler", "laughter", "confirmation")
# What is mistaken for them. The network learns these too, and the model leaves them out.
DECOYS = ("reply", "cough", "breath", "background")
CROATIAN, MEETINGS = "parlaspeech-hr", "ami-excerpts"
FILLER_CORE_S = 0.6
_SHORTEST_LAUGH_S = 0.45
# What a listener says in the places where others say "mhm".
REPLIES = frozenset({"yeah", "yep", "yes", "right", "okay", "kay", "alright", "sure", "no"})


@dataclass(frozen=True)
class Token:
    """A word or an event. It is `alone` if other talkers' words cover under a quarter of it."""

    start: float
    end: float
    label: str
    alone: bool


@dataclass(frozen=True)
class Source:
    """`recording` has the corpus's own events, and `scene` the ones to learn from."""

    corpus: str
    recording: Recording
    scene: Scene
    tokens: tuple[Token, ...]

    def clip(self, token: Token, margin_s: float) -> Scene:
        return cut(self.scene, token.start - margin_s, token.end + margin_s)


def _rows(path: Path) -> dict[str, list[dict[str, str]]]:
    by_recording = defaultdict(list)
    with path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            by_recording[row["recording"]].append(row)
    return by_recording


def _tokens(words: list[dict[str, str]], events: list[dict[str, str]]) -> Iterator[Token]:
    spans = np.array([(word["start"], word["end"]) for word in words], float).reshape(-1, 2)
    talkers = np.array([word["speaker"] for word in words], str)
    labelled = {(float(event["start"]), event["talker"]) for event in events}
    plain = [word for word in words if (float(word["start"]), word["speaker"]) not in labelled]
    for row in plain + events:
        start, end = float(row["start"]), float(row["end"])
        others = spans[talkers != row.get("talker", row.get("speaker"))]
        covered = np.diff(np.clip(others, start, end)).sum()
        word = "reply" if row["text"].lower().strip("'") in REPLIES else "word"
        if end - start >= 0.1:
            yield Token(start, end, row.get("label", word), covered < (end - start) / 4)


def _trimmed(scene: Scene) -> Scene:
    """Ignore the pause that AMI's fillers run on into, and laughs that are a single breath."""
    power = (as_rows(scene.samples) ** 2).mean(axis=1)
    events = []
    for event in scene.events:
        if event.label == "filler":
            core = power[frames_within(event.start, min(event.end, event.start + FILLER_CORE_S))]
            first, last = np.flatnonzero(core >= core.max() / 60)[[0, -1]] * HOP_S + event.start
            events += [replace(event, label=IGNORE), Event(first, last + HOP_S, event.label)]
        elif event.label == "laughter" and event.duration < _SHORTEST_LAUGH_S:
            events.append(replace(event, label=IGNORE))
        else:
            events.append(event)
    return Scene(scene.samples, tuple(events))


def read_sources(folder: Path) -> list[Source]:
    sources = []
    for recording in read_corpus(folder / CROATIAN).recordings:
        scene = Scene(decode.read(recording.path), recording.events)
        tokens = tuple(Token(e.start, e.end, e.label, True) for e in recording.events)
        sources.append(Source(CROATIAN, recording, scene, tokens))
    meetings = read_corpus(folder / MEETINGS)
    words, events = (_rows(folder / MEETINGS / name) for name in ("words.csv", "events.csv"))
    for recording in meetings.recordings:
        tokens = tuple(_tokens(words[recording.name], events[recording.name]))
        replies = tuple(Event(t.start, t.end, t.label) for t in tokens if t.label == "reply")
        scene = _trimmed(Scene(decode.read(recording.path), recording.events + replies))
        sources.append(Source(MEETINGS, recording, scene, tokens))
    return sources
