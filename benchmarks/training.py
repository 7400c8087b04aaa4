"""What `nonlex train` gains, on the real audio in ../shared: new labels, a review, and its time.

python -m benchmarks.training [few-shot] [review] [time]
"""

import csv
import os
import random
import subprocess
import sys
import tempfile
import time
import zlib
from collections import defaultdict
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np

import nonlex
from nonlex.annotations.events import IGNORE, Event
from nonlex.audio import decode
from nonlex.corpora.corpus import Recording
from nonlex.corpora.read import read_corpus
from nonlex.corpora.tables import write_tables
from nonlex.evaluation.events import Counts, count_events
from nonlex.features.cache import AudioFile, Cache
from nonlex.features.grid import HOP, HOP_S, as_rows
from nonlex.training.examples import Example
from nonlex.training.fit import fit_detector

SHARED = Path(__file__).resolve().parents[2] / "shared"
MEETINGS = SHARED / "corpora/ami-excerpts"
SCRATCH = tempfile.TemporaryDirectory(prefix="nonlex-bench-")
BUNDLED = nonlex.load()
CACHE = Cache(Path(SCRATCH.name), BUNDLED.settings, BUNDLED.network)
SHOTS, DRAWS = (5, 10, 20, 50), 3
# The method was chosen on other sounds: off, go, down; like, think, and; cry.
SOUNDS = {"words": ("no", "up", "on"), "meetings": ("so", "just"), "vocal-bursts": ("sigh",)}
DECISIONS = (10, 20, 40, 100)


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@cache
def tracks(path):
    return CACHE.tracks(AudioFile.of(path), BUNDLED.tracks)


def example(recording, labels):
    own = tracks(recording.path)
    return Example(recording, labels, len(own["audible"]), lambda names: own, recording.name)


def counted(detector, recordings, labels):
    """Hits and errors by overlap, because none of these sets has exact ends."""
    total = Counts()
    for recording in recordings:
        _, found = detector.detect_tracks(tracks(recording.path))
        for label in labels:
            total += count_events(recording.events, found, label, "overlap")
    return total


def sounding(path):
    """From the first to the last 10 ms within 15 dB of the loudest."""
    power = np.square(as_rows(decode.read(path), HOP)).mean(axis=1)
    loud = np.flatnonzero(power > power.max() / 10**1.5)
    return loud[0] * HOP_S, (loud[-1] + 1) * HOP_S


def clips(name, most=900):
    """One event each. `dev` is the fifth of the speakers that the bundled network never heard."""
    listed = rows(SHARED / "clips" / name / "clips.csv")
    for row in random.Random(0).sample(listed, min(most, len(listed))):
        path, speaker = SHARED / "clips" / name / row["path"], row["speaker"]
        span = (float(row["start"]), float(row["end"])) if "start" in row else sounding(path)
        partition = "dev" if zlib.crc32(speaker.encode()) / 2**32 < 0.2 else "train"
        event = Event(*span, row.get("text") or row["label"])
        yield Recording(row["path"], path, (event,), speaker, partition=partition)


def meeting_words():
    words = defaultdict(list)
    for row in rows(MEETINGS / "words.csv"):
        word = Event(float(row["start"]), float(row["end"]), row["text"].lower())
        words[row["recording"]].append(word)
    return [replace(r, events=tuple(words[r.name])) for r in read_corpus(MEETINGS).recordings]


@cache
def material(name):
    return meeting_words() if name == "meetings" else list(clips(name))


def with_shots(recordings, label, count, seed):
    """The recordings with `count` events of the label. Its other events are ignored."""
    every = [(r.name, e) for r in recordings for e in r.events if e.label == label]
    chosen = set(random.Random(seed).sample(every, min(count, len(every))))
    for recording in recordings:
        own = (e for e in recording.events if e.label == label)
        events = [e if (recording.name, e) in chosen else replace(e, label=IGNORE) for e in own]
        yield replace(recording, events=tuple(events))


def few_shot_f1(source, label, count, seed):
    train, dev = ([r for r in material(source) if r.partition == p] for p in ("train", "dev"))
    examples = [example(r, (label,)) for r in with_shots(train, label, count, seed)]
    detector = fit_detector(examples, "network", [label], {}, seed, scored=False)
    return counted(detector, dev, [label]).f1 if detector.heads else 0.0


def few_shot():
    print("| Sound | Source | Events to train, to score |", " | ".join(map(str, SHOTS)), "|")
    for source, labels in SOUNDS.items():
        for label in labels:
            held = [r.partition for r in material(source) for e in r.events if e.label == label]
            scores = [[few_shot_f1(source, label, n, seed) for seed in range(DRAWS)] for n in SHOTS]
            cells = [f"{np.mean(own):.2f} ({min(own):.2f}-{max(own):.2f})" for own in scores]
            sizes = f"{held.count('train')}, {held.count('dev')}"
            print("|", " | ".join([label, source, sizes, *cells]), "|", flush=True)


def overlapping(events, span):
    return [event for event in events if event.start < span.end and span.start < event.end]


def answered(recording, candidate):
    """The candidate as the reference would have it: kept, relabelled, skipped, or else None."""
    labels = {event.label for event in overlapping(recording.events, candidate)}
    others = min(labels - {IGNORE} or labels, default=None)
    label = candidate.label if candidate.label in labels else others
    return label and replace(candidate, label=label)


def events_only(recordings, found, count):
    """The number of decisions, and what a checked list holds after the least certain events."""
    queue = sorted(((e, r) for r in recordings for e in found[r]), key=lambda pair: pair[0].score)
    checked = []
    for recording in recordings:
        events, position = [], 0.0
        for event in sorted(e for e, r in queue[:count] if r is recording):
            events += [Event(position, event.start, IGNORE), answered(recording, event)]
            position = max(position, event.end)
        if events:
            events.append(Event(position, len(tracks(recording.path)["audible"]) * HOP_S, IGNORE))
            events = [event for event in events if event and event.duration > 0]
            checked.append(replace(recording, events=tuple(events)))
    return min(count, len(queue)), checked


def listening_through(recordings, found, count):
    """The same after hearing whole recordings, where adding a missed event is a decision too."""
    made, checked = 0, []
    for recording in recordings:
        if made < count:
            missed = [e for e in recording.events if not overlapping(found[recording], e)]
            made += len(found[recording]) + sum(event.label != IGNORE for event in missed)
            kept = filter(None, (answered(recording, event) for event in found[recording]))
            checked.append(replace(recording, events=(*kept, *missed)))
    return made, checked


def review():
    """Each third of the dev recordings stays unheard in turn, and the errors in them add up."""
    print("| Corpus | Review | Decisions | False alarms | Misses | Errors removed |")
    for folder in (MEETINGS, SHARED / "corpora/parlaspeech-hr"):
        corpus = read_corpus(folder)
        labels, dev = corpus.labels, [r for r in corpus.recordings if r.partition == "dev"]
        random.Random(0).shuffle(dev)
        found = {r: BUNDLED.select(labels).detect_tracks(tracks(r.path))[1] for r in dev}
        before = counted(BUNDLED, dev, labels)
        print(f"| {folder.name} | none | 0 | {before.false_alarms} | {before.misses} | |")
        for way, count in product((events_only, listening_through), DECISIONS):
            made, after = 0, Counts()
            for unheard in (dev[part::3] for part in range(3)):
                decisions, checked = way([r for r in dev if r not in unheard], found, count)
                examples = [example(recording, labels) for recording in checked]
                detector = fit_detector(examples, "network", labels, {}, 0, keep=labels)
                made, after = made + decisions / 3, after + counted(detector, unheard, labels)
            left = (after.false_alarms + after.misses) / (before.false_alarms + before.misses)
            cells = f"{made:.0f} | {after.false_alarms} | {after.misses} | {1 - left:.0%}"
            print(f"| {folder.name} | {way.__name__.replace('_', ' ')} | {cells} |", flush=True)


def wall_time():
    """The whole command, on 20 minutes of meetings: their three labels, then a new one too."""
    corpus, words = read_corpus(MEETINGS), {r.name: r.events for r in meeting_words()}
    recordings, total_s = [], 0.0
    for recording in sorted(corpus.recordings, key=lambda r: r.partition, reverse=True):
        if total_s < 1200:
            recordings.append(recording)
            total_s += decode.probe(recording.path).duration_s
    with_word = [
        replace(r, events=(*r.events, *(e for e in words[r.name] if e.label == "so")))
        for r in recordings
    ]
    for name, own in (("three bundled labels", recordings), ("those and a new one", with_word)):
        folder = Path(SCRATCH.name) / name
        write_tables(folder, own)
        start, before = time.perf_counter(), sum(os.times()[2:4])
        command = [sys.executable, "-m", "nonlex", "train", folder, "-o", folder / "model.nonlex"]
        subprocess.run(command, check=True, capture_output=True)
        wall_s, cpu_s = time.perf_counter() - start, sum(os.times()[2:4]) - before
        print(f"{total_s / 60:.1f} min, {name}: {wall_s:.1f} s, {cpu_s:.1f} s of CPU", flush=True)


if __name__ == "__main__":
    parts = {"few-shot": few_shot, "review": review, "time": wall_time}
    for chosen in sys.argv[1:] or parts:
        parts[chosen]()
