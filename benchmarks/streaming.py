"""Measure live detection on one core, and print the table of docs/streaming.md."""

import argparse
import random
import re
import time
from collections import defaultdict
from dataclasses import astuple, dataclass, field
from itertools import chain
from pathlib import Path

import numpy as np
import psutil
import soxr
from threadpoolctl import threadpool_limits

import nonlex
from nonlex.audio import RATE_HZ, decode
from nonlex.corpora.read import read_corpus
from nonlex.detection.head import Head
from nonlex.detection.head import Smoothing
from nonlex.detection.rules import VoteRules
from nonlex.evaluation.events import Counts, count_events
from nonlex.features.grid import frame_truth
from nonlex.features.sets import SETS
from nonlex.features.tracks import extract
from nonlex.training.families import FAMILIES

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "docs" / "streaming.md"
HEADER = "| Model | Measure | Result | Target |\n|---|---|---|---|\n"
DEVICE_HZ = 44_100
SEED = 0
# Meetings get more, as only they hold laughter and confirmations.
MINUTES = {"ami-excerpts": 10, "parlaspeech-hr": 7}
LOOP_S = 60


@dataclass
class Replay:
    audio_s: float = 0.0
    cpu_s: float = 0.0
    events: list = field(default_factory=list)
    latencies_s: dict = field(default_factory=lambda: defaultdict(list))


def replay(detector, clips, push_ms=20):
    """Each piece arrives when it has been heard, and waits until the one before it is done."""
    result, size = Replay(), DEVICE_HZ * push_ms // 1000
    for samples in clips:
        stream, events, clock_s = detector.stream(DEVICE_HZ), [], 0.0
        for start in range(0, len(samples), size):
            began_s = time.process_time()
            found = stream.push(samples[start : start + size])
            cpu_s = time.process_time() - began_s
            result.cpu_s += cpu_s
            clock_s = max(clock_s, stream.elapsed_s) + cpu_s
            for event in found:
                result.latencies_s[event.label].append(clock_s - event.end)
            events += found
        # Closing gives its events early, so they count for agreement and not for latency.
        result.events.append(sorted(events + stream.close()))
        result.audio_s += stream.elapsed_s
    return result


def row(model, measure, result, target="", met=True):
    line = f"| {model} | {measure} | {result} | {target}{'' if met else ', missed'} |\n"
    print(line, end="", flush=True)
    return line


def latency_rows(model, replayed, limit_ms=None):
    for label, latencies_s in sorted(replayed.latencies_s.items()):
        median, high = 1000 * np.percentile(latencies_s, [50, 95])
        result = f"{high:.0f} ms (median {median:.0f}, {len(latencies_s)} events)"
        target = (f"{limit_ms} ms", high <= limit_ms) if limit_ms else ()
        yield row(model, f"latency, {label}", result, *target)


def agreement_rows(expected, found, corpora, weights):
    """`corpora` names each clip's corpus. `weights` scales a corpus's sample up to its whole."""
    for criterion in ("collar", "overlap"):
        counts = defaultdict(Counts)
        for corpus, *pair in zip(corpora, expected, found, strict=True):
            for label in {event.label for events in pair for event in events}:
                counts[corpus] += count_events(*pair, label, criterion)
        scaled = sum(np.multiply(astuple(own), weights[name]) for name, own in counts.items())
        f1 = Counts(*scaled).f1
        each = ", ".join(f"{n} {c.f1:.2f} on {c.hits + c.misses} events" for n, c in counts.items())
        measure = f"{criterion} F1 against `detect`"
        yield row("`default`", measure, f"{f1:.3f} ({each})", "0.9", f1 >= 0.9)


def default_rows(clips, corpora, weights):
    detector = nonlex.load("default")
    replayed = replay(detector, clips)
    yield from latency_rows("`default`", replayed, 600)
    expected = [detector.detect(clip, DEVICE_HZ) for clip in clips]
    yield from agreement_rows(expected, replayed.events, corpora, weights)
    speed = replayed.audio_s / replayed.cpu_s
    yield row("`default`", "speed", f"{speed:.1f}x real time", "4x", speed >= 4)


def light_rows(clips):
    detector = nonlex.load("light")
    replayed = replay(detector, clips)
    yield from latency_rows("`light`", replayed)
    expected, found = (
        {(i, e.start, e.end, e.label): e.score for i, events in enumerate(each) for e in events}
        for each in ([detector.detect(clip, DEVICE_HZ) for clip in clips], replayed.events)
    )
    shared, total = expected.keys() & found, len(expected | found)
    result = f"{len(shared)} of {total} ({len(expected.items() & found.items())} in score too)"
    yield row("`light`", "events equal to `detect`'s", result, "all", len(shared) == total)
    for push_ms in (20, 10, 1):
        timed = replayed if push_ms == 20 else replay(detector, clips[:3], push_ms)
        share = timed.cpu_s / timed.audio_s
        yield row("`light`", f"one core, {push_ms} ms pushes", f"{share:.1%}", "5%", share < 0.05)


def endurance_rows(clips, hours=10):
    """One minute over and over: in 20 ms pushes once an hour, otherwise cut at random."""
    loop = np.concatenate(clips)[: LOOP_S * DEVICE_HZ]
    stream, rng = nonlex.load("light").stream(DEVICE_HZ), np.random.default_rng(SEED)
    times_s, resident_mb = [], []
    for turn in range(hours * 3600 // LOOP_S):
        cuts = np.sort(rng.integers(0, len(loop), 30)) if turn % 60 else LOOP_S * 50
        events = sorted(chain.from_iterable(map(stream.push, np.split(loop, cuts))))
        times_s.append(np.array([(e.start, e.end) for e in events]) - turn * LOOP_S)
        resident_mb.append(psutil.Process().memory_info().rss / 1e6)
    drift_ms = 1000 * np.abs(np.sort(times_s[-2], axis=0) - np.sort(times_s[1], axis=0)).max()
    result = f"{drift_ms:.0f} ms on {len(times_s[1])} repeated events"
    yield row("`light`", f"drift over {hours} hours", result, "none", drift_ms < 0.5)
    growth_mb = max(resident_mb[-60:]) - max(resident_mb[:60])
    measure = f"memory, hour {hours} against hour 1"
    yield row("`light`", measure, f"{growth_mb:+.1f} MB", "flat", growth_mb < 5)


def svm_rows(clips, recordings):
    """Brandt et al.'s best set and vote. Only delay is measured, so it may know the clips."""
    family, label = FAMILIES["svm"], "confirmation"
    frames, truth = [], []
    for recording in recordings:
        track = extract("mfcc13", decode.read(recording.path))
        frames.append(SETS[family.features].frames({"mfcc13": track}))
        truth.append(frame_truth(recording.events, label, len(track)))
    svm = family.fit(np.concatenate(frames), np.concatenate(truth), SEED)
    head = Head(label, svm, Smoothing("vote", 5), None, VoteRules(0.8))
    detector = nonlex.Detector(family.features, (head,))
    yield from latency_rows("SVM with votes", replay(detector, clips), 300)


def sample(recordings, minutes):
    for recording in random.Random(SEED).sample(recordings, len(recordings)):
        if minutes <= 0:
            return
        samples = decode.read(recording.path, recording.channel)
        minutes -= len(samples) / RATE_HZ / 60
        yield soxr.resample(samples, RATE_HZ, DEVICE_HZ)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, help=f"the folder with {' and '.join(MINUTES)}")
    parser.add_argument("--write", action="store_true", help="replace the table in the docs")
    args = parser.parse_args()
    recordings = {name: read_corpus(args.corpora / name).recordings for name in MINUTES}
    clips, corpora, weights = [], [], {}
    for name, own in recordings.items():
        drawn = list(sample(own, MINUTES[name]))
        clips += drawn
        corpora += [name] * len(drawn)
        whole_s = sum(decode.probe(recording.path).duration_s for recording in own)
        weights[name] = whole_s * DEVICE_HZ / sum(map(len, drawn))
    print(HEADER, end="")
    with threadpool_limits(1):
        table = "".join(
            chain(
                default_rows(clips, corpora, weights),
                svm_rows(clips, recordings["ami-excerpts"]),
                light_rows(clips),
                endurance_rows(clips),
            )
        )
    if args.write:
        pattern = re.escape(HEADER) + r"(\|.*\n)*"
        PAGE.write_text(re.sub(pattern, lambda _: HEADER + table, PAGE.read_text()))


if __name__ == "__main__":
    main()
