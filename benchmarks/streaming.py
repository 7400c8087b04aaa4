"""Measure live detection on one core, for docs/streaming.md.

Usage: python -m benchmarks.streaming CORPORA [PART...]

CORPORA is the folder with ami-excerpts and parlaspeech-hr. The part `cost` compares with Silero
VAD, whose ONNX file comes with `pip install --no-deps silero-vad`.
"""

import argparse
import asyncio
import io
import os
import time
from collections import Counter, defaultdict
from functools import partial
from importlib.metadata import distribution
from itertools import product
from pathlib import Path

import numpy as np
import psutil
import soundfile
import soxr

import nonlex
from nonlex.audio import RATE_HZ, decode
from nonlex.audio.convert import Layout
from nonlex.corpora.read import read_corpus
from nonlex.detection.pool import StreamPool
from nonlex.detection.rules import Onset, OnsetRule, Withdrawal, stretches
from nonlex.detection.stream import poll
from nonlex.features.grid import HOP_S
from nonlex.features.network import open_session

CORPORA = ("ami-excerpts", "parlaspeech-hr")
PACKET_S = 0.02
PHONE = Layout(8000, "mulaw")
LINES = {"8 kHz mu-law": PHONE, "16 kHz": Layout(16_000), "48 kHz": Layout(48_000)}
PROMPT_LABELS = ("filler", "confirmation")
# The model was fitted on most of `train`, so other audio withdraws more.
MOST_WITHDRAWN = 0.12


def partition(args, name):
    corpora = (read_corpus(args.corpora / corpus) for corpus in CORPORA)
    return [(r, c.labels) for c in corpora for r in c.recordings if r.partition == name]


def encoded(samples, line):
    subtype = "ULAW" if line.sample_format == "mulaw" else "PCM_16"
    resampled = soxr.resample(samples, RATE_HZ, line.rate_hz).clip(-1, 1)
    soundfile.write(raw := io.BytesIO(), resampled, line.rate_hz, subtype, "LITTLE", "RAW")
    return raw.getvalue()


def packets(data, line):
    size = round(PACKET_S * line.rate_hz) * line.frame_bytes
    return [data[at : at + size] for at in range(0, len(data), size)]


def opened(detector, line, onsets=True):
    return detector.stream(line.rate_hz, sample_format=line.sample_format, onsets=onsets)


def meetings(args, seconds):
    """This much of the `dev` meetings, end to end."""
    pieces = []
    for recording, _ in partition(args, "dev"):
        if sum(map(len, pieces)) < seconds * RATE_HZ:
            pieces.append(decode.read(recording.path))
    return np.concatenate(pieces)[: seconds * RATE_HZ]


def delay_s(reference, start_s, end_s, reported_s):
    """The time since the start of the true event that a detection overlaps most, or None."""
    true = max(reference, key=lambda e: min(e.end, end_s) - max(e.start, start_s), default=None)
    return reported_s - true.start if true and true.start < end_s and start_s < true.end else None


def rule(args):
    """Choose the onsets' rule on `train`: the earliest that withdraws few enough of each label."""
    detector = args.detector.select(PROMPT_LABELS)
    candidates = []
    for recording, labels in partition(args, "train"):
        table = detector.scores(recording.path)
        for head in (head for head in detector.heads if head.label in labels):
            values = table[head.label].to_numpy()
            reference = [event for event in recording.events if event.label == head.label]
            for start, end, _ in zip(*stretches(values, head.rules), strict=True):
                offset_s = delay_s(reference, start * HOP_S, end * HOP_S, start * HOP_S)
                candidates.append((head, values[start:end], offset_s))
    results = {}
    for each in map(OnsetRule, (0, 0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.9)):
        counts, delays_s = Counter(), defaultdict(list)
        for head, values, offset_s in candidates:
            tracker = head.rules.tracker(head.label, each)
            frame = next((i for i in range(len(values)) if tracker.push(values[i : i + 1])), None)
            if frame is not None:
                kept = bool(head.rules.accepts(len(values), values.max()))
                counts[head.label, kept] += 1
                delays_s[head.label] += [offset_s + frame * HOP_S] if kept and offset_s else []
        shares = [counts[k, False] / (counts[k, False] + counts[k, True]) for k in PROMPT_LABELS]
        medians_ms = [1000 * np.median(delays_s[label]) for label in PROMPT_LABELS]
        results[each] = max(max(shares), MOST_WITHDRAWN), sum(medians_ms)
        print(f"{each}: withdrawn {np.round(shares, 2)}, decided at {np.round(medians_ms)} ms")
    print("chosen:", min(results, key=results.get))


def replayed(detector, recordings, line):
    """Each recording's reports, with the stream's clock at each. Those at its end have None."""
    streams = {opened(detector, line): iter(packets(data, line)) for data in recordings}
    reports = {stream: [] for stream in streams}
    while streams:
        for stream, left in list(streams.items()):
            if packet := next(left, None):
                stream.feed(packet)
            else:
                reports[stream] += [(report, None) for report in stream.close()]
                del streams[stream]
        for stream, report in poll(streams):
            reports[stream].append((report, stream.elapsed_s))
    return list(reports.values())


def latency(args):
    """On `dev`: when onsets and events come, and whether the events are those of `detect`."""
    dev = partition(args, "dev")
    for name, line in list(LINES.items())[:2]:
        data = [encoded(decode.read(recording.path), line) for recording, _ in dev]
        counts, onsets_s, ends_s = Counter(), defaultdict(list), defaultdict(list)
        every = replayed(args.detector, data, line)
        for (recording, labels), own, reports in zip(dev, data, every, strict=True):
            events = [r for r, _ in reports if isinstance(r, nonlex.Event)]
            sides = events, args.detector.detect(line.samples(own), line.rate_hz)
            live, whole = ({(e.start, e.end, e.label) for e in side} for side in sides)
            counts.update(equal=len(live & whole), either=len(live | whole))
            counts.update((event.label, "true") for event in recording.events)
            duration_s = len(own) / line.frame_bytes / line.rate_hz
            counts.update(seconds=duration_s)
            begun = {(r.start, r.label): at_s for r, at_s in reports if isinstance(r, Onset)}
            for report, at_s in (pair for pair in reports if pair[0].label in labels):
                counts[report.label, type(report)] += 1
                if isinstance(report, nonlex.Event):
                    ends_s[report.label] += [at_s - report.end] if at_s else []
                    reference = [e for e in recording.events if e.label == report.label]
                    onset_s = begun[report.start, report.label] or duration_s
                    if late_s := delay_s(reference, report.start, report.end, onset_s):
                        onsets_s[report.label].append(late_s)
        minutes = counts["seconds"] / 60
        print(f"{name}, {minutes:.0f} min: {counts['equal']} of {counts['either']} events equal")
        for label, delays_s in onsets_s.items():
            median, high = 1000 * np.percentile(delays_s, [50, 90])
            print(
                f"  {label}: onset after {median:.0f} ms (90%: {high:.0f}; {len(delays_s)} hits of "
                f"{counts[label, 'true']}), {counts[label, Withdrawal]} of {counts[label, Onset]} "
                f"withdrawn, event {1000 * np.percentile(ends_s[label], 95):.0f} ms after its end"
            )
        pooled_s = [delay for label in PROMPT_LABELS for delay in onsets_s[label]]
        print(f"  {' and '.join(PROMPT_LABELS)}: {1000 * np.median(pooled_s):.0f} ms")


def least_cpu_s(job, repeats=3):
    times_s = []
    for _ in range(repeats):
        began_s = time.process_time()
        job()
        times_s.append(time.process_time() - began_s)
    return min(times_s)


def single(args):
    """One stream's speed in 20 ms packets, beside that of a file and of short clips."""
    detector, samples = args.detector, meetings(args, 30)
    clips = list(samples.reshape(-1, 3 * RATE_HZ))
    jobs = {
        "array": lambda: detector.detect(samples, RATE_HZ),
        "clips of 3 s": lambda: detector.detect_many(clips),
    }
    for (name, line), onsets in product(LINES.items(), (False, True)):
        start = partial(opened, detector, line, onsets)
        own = packets(encoded(samples, line), line)
        jobs[name + ", onsets" * onsets] = lambda s=start, own=own: list(map(s().push, own))
    for name, job in jobs.items():
        print(f"{name}: {30 / least_cpu_s(job):.0f} times real time")


class TimedPool(StreamPool):
    """Notes, for each batch, when it was done and how far each of its streams had come."""

    def __init__(self, detector):
        super().__init__(detector)
        self.done = defaultdict(list)

    async def _serve(self, batch):
        counts = [round(stream.elapsed_s / PACKET_S) for stream in batch]
        await super()._serve(batch)
        now_s = time.perf_counter()
        for stream, count in zip(batch, counts, strict=True):
            self.done[stream].append((count, now_s))


async def paced_calls(detector, sent):
    """Each call's packets arrive at the pace of speech, at one of four phases of the 20 ms."""
    pool, process = TimedPool(detector), psutil.Process()
    await (first := await pool.open()).push(np.random.default_rng(0).normal(size=RATE_HZ))
    await first.close()
    resident = process.memory_info().rss
    calls = [await pool.open(PHONE.rate_hz, sample_format="mulaw", onsets=True) for _ in sent]
    began_s, began_cpu_s = time.perf_counter(), time.process_time()
    for tick in range(4 * len(sent[0])):
        await asyncio.sleep(began_s + tick * PACKET_S / 4 - time.perf_counter())
        for call, own in zip(calls[tick % 4 :: 4], sent[tick % 4 :: 4], strict=True):
            await call.push(own[tick // 4])
    load = (time.process_time() - began_cpu_s) / (time.perf_counter() - began_s)
    each_mb = (process.memory_info().rss - resident) / len(calls) / 1e6
    await asyncio.gather(*(call.close() for call in calls))
    waits_s = []
    for i, call in enumerate(calls):
        counts, done_s = np.array(pool.done[call]).T
        numbers = np.arange(len(sent[i]))
        arrived_s = began_s + (numbers + i % 4 / 4) * PACKET_S
        waits_s.append(done_s[np.searchsorted(counts, numbers, "right")] - arrived_s)
    return np.array(waits_s), load, each_mb, [[r async for r in call] for call in calls]


def silero(sent, batch):
    """Silero VAD on the same packets, in its own steps of 256 samples with 32 of context."""
    path = distribution("silero-vad").locate_file("silero_vad/data/silero_vad.onnx")
    session, rate = open_session(path.read_bytes()), np.array(PHONE.rate_hz)
    samples = np.pad([PHONE.samples(b"".join(own))[:, 0] for own in sent], ((0, 0), (32, 0)))

    def job():
        for rows in np.split(samples, len(samples) // batch):
            state = np.zeros((2, batch, 128), np.float32)
            for at in range(0, rows.shape[1] - 287, 256):
                values = {"input": rows[:, at : at + 288].copy(), "state": state, "sr": rate}
                _, state = session.run(None, values)

    return job


def calls(args):
    """Telephone calls in real time through a pool. It needs the core to itself."""
    detector, length = args.detector, round(args.seconds / PACKET_S)
    every = packets(encoded(meetings(args, 240), PHONE), PHONE)
    for count in args.calls:
        starts = np.linspace(0, len(every) - length, count).astype(int)
        sent = [every[start : start + length] for start in starts]
        waits_s, load, each_mb, found = asyncio.run(paced_calls(detector, sent))
        equal = total = 0
        for own, reports in zip(sent, found, strict=True):
            stream = opened(detector, PHONE)
            sides = reports, stream.push(b"".join(own)) + stream.close()
            ours, alone = ({(r.start, getattr(r, "end", 0), r.label) for r in s} for s in sides)
            equal, total = equal + len(ours & alone), total + len(ours | alone)
        median, high, most = 1000 * np.percentile(waits_s, [50, 95, 100])
        print(
            f"{count} calls: packets done in {median:.0f} ms (95%: {high:.0f}, all: {most:.0f}), "
            f"{load:.0%} of the core, {each_mb:.2f} MB each, {equal} of {total} reports as alone"
        )


def cost(args):
    """The processor time for a telephone call, beside that of Silero VAD."""
    detector, every = args.detector, packets(encoded(meetings(args, 240), PHONE), PHONE)
    sent = [every[start : start + 250] for start in range(0, 64 * 150, 150)]
    data = [b"".join(own) for own in sent]
    for name, job, n_calls in (
        ("nonlex, batches of 64", lambda: replayed(detector, data, PHONE), 64),
        ("nonlex, each call alone", lambda: [replayed(detector, [d], PHONE) for d in data[:8]], 8),
        ("Silero, batches of 64", silero(sent, 64), 64),
        ("Silero, each call alone", silero(sent[:8], 1), 8),
    ):
        print(f"{name}: {least_cpu_s(job) / (5 * n_calls):.2%} of a core for each call")


def endurance(args, minutes=60):
    """One minute over and over, cut at random. Events must keep their times, and memory flat."""
    loop, rng = encoded(meetings(args, 60), PHONE), np.random.default_rng(0)
    stream, starts_s, resident_mb = args.detector.stream(8000, sample_format="mulaw"), [], []
    for turn in range(minutes):
        pieces = np.split(np.frombuffer(loop, np.uint8), np.sort(rng.integers(len(loop), size=99)))
        events = [event for piece in pieces for event in stream.push(piece.tobytes())]
        starts_s.append(sorted(event.start % 60 for event in events))
        resident_mb += [psutil.Process().memory_info().rss / 1e6] * (turn > 10)
    drift_ms = 1000 * np.abs(np.subtract(starts_s[-1], starts_s[1])).max()
    growth_mb = resident_mb[-1] - resident_mb[0]
    print(f"{minutes} min: drift {drift_ms:.0f} ms, {len(starts_s[1])} events, {growth_mb:+.1f} MB")


PARTS = {part.__name__: part for part in (rule, latency, single, calls, cost, endurance)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path)
    parser.add_argument("parts", nargs="*", help=f"some of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--model", dest="detector", type=nonlex.load, default="default")
    parser.add_argument("--calls", type=int, nargs="+", default=[200, 100])
    parser.add_argument("--seconds", type=int, default=20, help="each call's length")
    args = parser.parse_args()
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    for name in args.parts or PARTS:
        PARTS[name](args)


if __name__ == "__main__":
    main()
