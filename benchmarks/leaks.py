"""How often a sound is doubled or lost when microphones leak: `python -m benchmarks.leaks`.

Conversations are assembled from real Croatian speech and acted laughs, one talker a channel, and
the leaks are simulated. The AMI headset pairs have real leaks.
"""

import argparse
import tempfile
import time
from collections import Counter
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from scipy.signal import fftconvolve

import nonlex
from nonlex import Event
from nonlex.audio import RATE_HZ, decode
from nonlex.detection.speakers import own_sound, without_leaks

SHARED = Path(__file__).resolve().parents[2] / "shared"
SECONDS = 60
LEAKS_DB = (-6, -12, -20, -30, None)
read = cache(decode.read)


@cache
def table(name):
    return pd.read_csv(SHARED / name)


def at_level(samples, db):
    """Scaled so that the louder half of its 20 ms frames has this power."""
    power = (samples[: len(samples) // 320 * 320].reshape(-1, 320) ** 2).mean(axis=1)
    return samples * (10 ** (db / 10) / power[power >= np.median(power)].mean()) ** 0.5


def conversation(random, partition, talkers):
    """(talkers, samples) without leaks, and each talker's events.

    A quarter of the turns overlap the one before. Between turns one talker laughs, or two do, or
    one laughs under the other's speech. In a fifth of the conversations only one talks.
    """
    corpus = "corpora/parlaspeech-hr"
    fillers = table(f"{corpus}/events.csv").query("label == 'filler'")
    turns = table(f"{corpus}/recordings.csv").query("partition == @partition")
    turns = turns[turns.recording.isin(fillers.recording)]
    laughs = table("clips/vocal-bursts/clips.csv").query("label == 'laughter' and seconds < 3")
    laughs = laughs[laughs.speaker.astype(int) % 2 == (partition == "dev")]
    dry = np.zeros((talkers, (SECONDS + 40) * RATE_HZ), np.float32)
    events = [[] for _ in range(talkers)]

    def add(talker, start_s, samples, spans, label):
        start = round(start_s * RATE_HZ)
        dry[talker, start : start + len(samples)] += at_level(samples, random.uniform(-33, -27))
        events[talker] += [Event(start_s + a, start_s + b, label) for a, b in spans]
        return start_s + len(samples) / RATE_HZ

    def laugh(talker, start_s):
        clip = laughs.iloc[random.integers(len(laughs))]
        samples = read(SHARED / "clips/vocal-bursts" / clip.path)
        return add(talker, start_s, samples, [(clip.start, clip.end)], "laughter")

    now_s, talker, alone = 1.0, random.integers(talkers), random.random() < 0.2
    while now_s < SECONDS:
        turn = turns.iloc[random.integers(len(turns))]
        spans = fillers[fillers.recording == turn.recording][["start", "end"]].to_numpy()
        from_s = max(0, spans[0, 0] - random.uniform(1, 4))
        samples = read(SHARED / corpus / turn.path)[round(from_s * RATE_HZ) :][: 6 * RATE_HZ]
        spans = [span for span in spans - from_s if span[1] < len(samples) / RATE_HZ]
        end_s = add(talker, now_s, samples, spans, "filler")
        other = talker if alone else (talker + random.integers(1, talkers)) % talkers
        match 0 if alone else random.integers(4):
            case 0:
                end_s = laugh(other, end_s + 0.3)
            case 1:
                end_s = max(
                    laugh(talker, end_s + 0.3), laugh(other, end_s + random.uniform(0, 0.6))
                )
            case 2:
                end_s = max(end_s, laugh(other, now_s + 0.5))
        overlap = not alone and random.random() < 0.25
        now_s, talker = end_s + (-random.uniform(0, 1.5) if overlap else 0.5), other
    return dry[:, : round((now_s + 2) * RATE_HZ)], events


def recorded(random, dry, leak_db, room):
    """What the microphones hear, 2 to 10 ms apart and with gains up to 20 dB apart."""
    heard = dry.copy()
    rooms = table("clips/rooms/clips.csv").query("label in ('office', 'meeting', 'booth')")
    for source, target in np.argwhere(~np.eye(len(dry), dtype=bool)) if leak_db else ():
        response = read(SHARED / "clips/rooms" / random.choice(rooms.path)) if room else np.ones(1)
        response = np.pad(response, (random.integers(32, 160), 0))
        leak = fftconvolve(dry[source], response.astype("f4"))[: dry.shape[1]]
        if dry[source].any():
            heard[target] += leak * 10 ** (leak_db / 20) * dry[source].std() / leak.std()
    heard += 10 ** (random.uniform(-80, -65) / 20) * random.standard_normal(heard.shape, "f4")
    return heard * 10 ** (random.uniform(-10, 10, (len(dry), 1)) / 20)


def overlaps(event, others):
    return any(
        o.label == event.label and o.start < event.end and event.start < o.end for o in others
    )


def tally(truth, found, kept):
    """Lost: found on its own microphone and then dropped. Doubled: also kept on another."""
    counts = Counter()
    for talker, events in enumerate(truth):
        others = [number for number in range(len(truth)) if number != talker]
        for event in (event for event in events if overlaps(event, found[talker])):
            lost = not overlaps(event, kept[talker])
            together = any(overlaps(event, truth[other]) for other in others)
            counts.update(events=1, lost=lost, together=together, together_lost=together and lost)
            for name, lists in (("before", found), ("doubled", kept)):
                counts[name] += any(
                    overlaps(event, lists[other]) and not overlaps(event, truth[other])
                    for other in others
                )
    return counts


def copied(truth, busy):
    """The true events, and a copy of each on every microphone whose talker is not `busy`."""
    return [
        [
            *own,
            *(replace(e) for other in truth if other is not own for e in other if not busy(n, e)),
        ]
        for n, own in enumerate(truth)
    ]


def simulated(args, path, detector):
    rows = {}
    for leak_db in LEAKS_DB:
        for room in (False, True) if leak_db else (False,):
            counts = Counter()
            for seed in range(args.conversations):
                random = np.random.default_rng([seed, -(leak_db or 0), room])
                dry, truth = conversation(random, args.partition, 3 if seed % 4 == 3 else 2)
                soundfile.write(path, recorded(random, dry, leak_db, room).T, RATE_HZ, "FLOAT")

                def busy(number, event, dry=dry):
                    return dry[
                        number, round(event.start * RATE_HZ) : round(event.end * RATE_HZ)
                    ].any()

                if detector:
                    found = [detector.detect(path, channel=n) for n in range(len(dry))]
                else:
                    found = copied(truth, busy) if leak_db else truth
                began = time.process_time()
                kept = without_leaks([path], found)
                counts.update(cpu_s=time.process_time() - began, audio_s=dry.shape[1] / RATE_HZ)
                counts.update(tally(truth, found, kept))
            rows[f"{leak_db} dB, {'room' if room else 'direct'}" if leak_db else "none"] = counts
    rows["all leaks"] = sum((counts for name, counts in rows.items() if name != "none"), Counter())
    return rows


def headsets(detector):
    corpus = "corpora/ami-excerpts"
    recordings = table(f"{corpus}/recordings.csv").query("microphone.str.startswith('headset')")
    labelled, words = table(f"{corpus}/events.csv"), table(f"{corpus}/words.csv")
    rows = {}
    for _, pair in recordings.groupby(["meeting", "offset_s"]):
        if len(pair) < 2:
            continue
        paths = [SHARED / corpus / path for path in pair.path]
        events = [
            labelled.query("recording == @name and label != 'ignore'") for name in pair.recording
        ]
        truth = [[Event(e.start, e.end, e.label) for e in own.itertuples()] for own in events]
        said = [words[words.recording == name] for name in pair.recording]

        def busy(number, event, said=said):
            return ((said[number].start < event.end) & (said[number].end > event.start)).any()

        found = [detector.detect(path) for path in paths] if detector else copied(truth, busy)
        counts = rows.setdefault(f"AMI headsets, {pair.partition.iloc[0]}", Counter())
        counts.update(tally(truth, found, without_leaks(paths, found)))
        for number, own in enumerate(said):
            spans = own[own.end - own.start > 0.15][["start", "end"]].to_numpy()
            for span, frames in zip(spans, own_sound(paths, list(spans)), strict=True):
                counts.update(words=1, words_heard=int(frames[:, number].sum() >= 3))
                if not busy(1 - number, Event(span[0] - 0.2, span[1] + 0.2, "")):
                    counts.update(lone_words=1, on_both=int(frames[:, 1 - number].sum() >= 3))
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--partition", default="dev", choices=("train", "dev"))
    parser.add_argument("--conversations", type=int, default=8, help="for each kind of leak")
    parser.add_argument("--model", help="detect with it (default: copy the true events across)")
    args = parser.parse_args()
    detector = args.model and nonlex.load(args.model)
    with tempfile.TemporaryDirectory() as folder:
        rows = simulated(args, Path(folder) / "conversation.wav", detector)
    for part in (rows, headsets(detector)):
        print(pd.DataFrame(list(part.values()), index=list(part)).fillna(0).round(1).to_string())


if __name__ == "__main__":
    main()
