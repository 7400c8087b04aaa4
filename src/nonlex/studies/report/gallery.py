"""The best detectors' false alarms, misses and hits on dev, to look at and listen to."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from nonlex.annotations.events import Event
from nonlex.arrays import Floats
from nonlex.corpora.corpus import Recording
from nonlex.detection.detector import load
from nonlex.detection.head import Head
from nonlex.evaluation.events import match
from nonlex.features.grid import UNSCORED, frame_truth, frames_within
from nonlex.pages.cards import Card, card, with_audio
from nonlex.studies.report.run import Run

# Keeps the gallery under 15 MB, whatever the number of labels.
MOST_CARDS = 160
KINDS = ("false alarm", "miss", "partial hit", "hit")


class _Case(NamedTuple):
    """`peak` is the highest probability inside the event."""

    peak: float
    event: Event
    recording: Recording
    probabilities: Floats
    detected: list[Event]


@dataclass
class Example:
    recording: Recording
    peak: float
    card: Card


@dataclass
class Shelf:
    """The examples of one kind, and how many cases there are of it."""

    count: int
    examples: list[Example] = field(default_factory=list)


def _cases(head: Head, recording: Recording, probabilities: Floats) -> Iterator[tuple[str, _Case]]:
    """A partial hit overlaps a reference event, but its boundaries are outside the collar."""
    found = head.events(probabilities)
    wanted = [event for event in recording.events if event.label == head.label]
    truth = frame_truth(recording.events, head.label, len(probabilities))
    detected = frame_truth(found, head.label, len(probabilities))

    def case(event: Event) -> _Case:
        peak = probabilities[frames_within(event.start, event.end)].max(initial=0)
        return _Case(float(peak), event, recording, probabilities, found)

    hits = match(wanted, found, "collar")
    yield from (("hit", case(found[j])) for _, j in hits)
    for j in sorted(set(range(len(found))) - {j for _, j in hits}):
        own = truth[frames_within(found[j].start, found[j].end)]
        if (own == 1).any():
            yield "partial hit", case(found[j])
        elif np.mean(own == UNSCORED) <= 0.5:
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


def _shelves(run: Run, label: str, family: str, count: int) -> dict[str, Shelf]:
    detector = load(run.folder / f"work/detectors/{family}.nonlex")
    column = detector.labels.index(label)
    head, recordings = detector.heads[column], run.index.partition("dev")
    scores = np.load(run.folder / f"work/detectors/{family}.npy", mmap_mode="r")[:, column]
    pieces = np.split(np.asarray(scores), np.cumsum(run.index.lengths(recordings))[:-1])
    cases: dict[str, list[_Case]] = {kind: [] for kind in KINDS}
    for recording, probabilities in zip(recordings, pieces, strict=True):
        for kind, case in _cases(head, recording, probabilities):
            cases[kind].append(case)

    def example(case: _Case) -> Example:
        tiers = {"Detected": case.detected, "Reference": list(case.recording.events)}
        own = card(case.event, case.probabilities, head.rules.onset, tiers)
        return Example(case.recording, case.peak, own)

    return {
        kind: Shelf(len(own), list(map(example, _chosen(kind, own, count))))
        for kind, own in cases.items()
    }


def gallery(
    run: Run, families: Mapping[str, str], *, examples: int, audio: bool
) -> dict[str, dict[str, Shelf]]:
    """For each label and its family of detector, up to `examples` of each kind."""
    if not examples or not families:
        return {}
    labels = list(families)[: MOST_CARDS // len(KINDS)]
    count = min(examples, MOST_CARDS // len(KINDS) // len(labels))
    shelves = {label: _shelves(run, label, families[label], count) for label in labels}
    by_recording = defaultdict(list)
    for shelf in (shelf for own in shelves.values() for shelf in own.values() if audio):
        for example in shelf.examples:
            by_recording[example.recording.path, example.recording.channel].append(example)
    for (path, channel), own in by_recording.items():
        heard = with_audio([example.card for example in own], path, channel)
        for example, each in zip(own, heard, strict=True):
            example.card = each
    return shelves
