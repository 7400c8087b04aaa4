"""The error gallery: detectors' false alarms, misses and hits on dev, to look at and listen to."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nonlex.annotations.events import Event
from nonlex.arrays import Floats
from nonlex.corpora.corpus import Recording
from nonlex.evaluation.events import match
from nonlex.features.grid import UNSCORED, frame_truth, frames_within
from nonlex.pages.cards import Card, card, with_audio
from nonlex.studies.comparison import is_ranked
from nonlex.studies.jobs import having, where
from nonlex.studies.report.run import Run

# Keeps the gallery under 15 MB, whatever the number of labels and detectors.
MOST_CARDS = 160
KINDS = ("false alarm", "miss", "partial hit", "hit")


class _Case(NamedTuple):
    """An event with the highest score inside it, and what was found in its recording."""

    peak: float
    event: Event
    recording: Recording
    scores: Floats
    detected: list[Event]


@dataclass
class Example:
    recording: Recording
    peak: float
    card: Card


@dataclass(frozen=True)
class Gallery:
    """One detector's `examples` of each kind for one label, and the `counts` of all its cases.

    Unless it is `scored`, the detector gave no frame scores, and the curves show its decisions.
    """

    label: str
    detector: str
    scored: bool
    counts: dict[str, int]
    examples: dict[str, list[Example]]


def _cases(
    label: str, recording: Recording, scores: Floats, found: list[Event]
) -> Iterator[tuple[str, _Case]]:
    """A partial hit overlaps a reference event, but its boundaries are outside the collar."""
    wanted = [event for event in recording.events if event.label == label]
    truth, detected = (frame_truth(own, label, len(scores)) for own in (recording.events, found))

    def case(event: Event) -> _Case:
        peak = scores[frames_within(event.start, event.end)].max(initial=0)
        return _Case(float(peak), event, recording, scores, found)

    hits = match(wanted, found, "collar")
    yield from (("hit", case(found[j])) for _, j in hits)
    for j in sorted(set(range(len(found))) - {j for _, j in hits}):
        own = truth[frames_within(found[j].start, found[j].end)]
        if (own == 1).any():
            yield "partial hit", case(found[j])
        elif 2 * np.count_nonzero(own == UNSCORED) <= len(own):
            yield "false alarm", case(found[j])
    for i in sorted(set(range(len(wanted))) - {i for i, _ in hits}):
        if not detected[frames_within(wanted[i].start, wanted[i].end)].any():
            yield "miss", case(wanted[i])


def _chosen(kind: str, cases: list[_Case], count: int) -> list[_Case]:
    """The lowest misses, hits from the strongest to the weakest, or else the most confident."""
    ranked = sorted(cases, key=lambda case: case.peak, reverse=kind != "miss")
    if kind == "hit" and len(ranked) > count:
        return [ranked[i] for i in np.linspace(0, len(ranked) - 1, count).round().astype(int)]
    return ranked[:count]


def _gallery(run: Run, label: str, detector: str, path: str, count: int) -> Gallery:
    recordings, number = run.index.partition("dev"), run.index.corpus.labels.index(label)
    found: list[list[Event]] = [[] for _ in recordings]
    with np.load(path) as stored:
        threshold, scores = float(stored[f"threshold{number}"]), stored.get(f"scores{number}")
        for place, start, end in stored[f"events{number}"].tolist():
            found[int(place)].append(Event(start, end, label))
    lengths = run.index.lengths(recordings)
    if scores is None:
        pieces = [1.0 * frame_truth(own, label, n) for own, n in zip(found, lengths, strict=True)]
    else:
        # Another detector's scores need not be probabilities.
        low, high = min(0, scores.min()), max(1, scores.max())
        pieces = np.split((scores - low) / (high - low), np.cumsum(lengths)[:-1])
    cases: dict[str, list[_Case]] = {kind: [] for kind in KINDS}
    for each in zip(recordings, pieces, found, strict=True):
        for kind, case in _cases(label, *each):
            cases[kind].append(case)

    def example(case: _Case) -> Example:
        tiers = {"Detected": case.detected, "Reference": list(case.recording.events)}
        return Example(case.recording, case.peak, card(case.event, case.scores, threshold, tiers))

    examples = {kind: list(map(example, _chosen(kind, own, count))) for kind, own in cases.items()}
    counts = {kind: len(own) for kind, own in cases.items()}
    return Gallery(label, detector, scores is not None, counts, examples)


def subjects(run: Run, compared: Sequence[str]) -> list[tuple[str, str]]:
    """Each label with its first-ranked detector of events, and then with each `compared` one."""
    first, further = [], []
    for label in run.index.corpus.labels:
        rows = having(where(run.tables["detectors"], label=label, partition="dev"), "event_f1")
        first += [(label, row["detector"]) for row in rows[:1] if is_ranked(row)]
        further += [(label, row["detector"]) for row in rows if row["detector"] in compared]
    return list(dict.fromkeys(first + further))


def galleries(
    run: Run, wanted: Sequence[tuple[str, str]], files: dict[str, str], examples: int, audio: bool
) -> list[Gallery]:
    """Up to `examples` of each kind for each label and detector. `files` have their findings."""
    wanted = wanted[: MOST_CARDS // len(KINDS)] if examples else []
    count = min(examples, MOST_CARDS // len(KINDS) // max(1, len(wanted)))
    made = [_gallery(run, label, name, files[name], count) for label, name in wanted]
    by_recording = defaultdict(list)
    for example in (each for g in made for own in g.examples.values() for each in own if audio):
        by_recording[example.recording.path, example.recording.channel].append(example)
    for (path, channel), own in by_recording.items():
        heard = with_audio([example.card for example in own], path, channel)
        for example, each in zip(own, heard, strict=True):
            example.card = each
    return sorted(made, key=lambda gallery: run.index.corpus.labels.index(gallery.label))
