"""Where `annotate` puts tokens, whom it gives them to, and how long it takes.

python -m benchmarks.annotate [placing] [speakers] [whisper] [speed]
"""

import argparse
import csv
import json
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

import numpy as np
import soundfile

import nonlex
from nonlex.annotations.labelling import Labeller
from nonlex.annotations.pairing import read_event_set
from nonlex.annotations.speech import Speech, read_speech
from nonlex.annotations.transcript import sounds_spelt
from nonlex.annotations.whisper import Segments
from nonlex.audio import RATE_HZ, decode
from nonlex.editing.tokens import Spellings, add_tokens, frame_levels
from nonlex.evaluation.bootstrap import interval, resample_weights
from nonlex.evaluation.events import count_events

AMI = Path(__file__).resolve().parents[2] / "shared/corpora/ami-excerpts"
FILLERS = ("uh", "um")
# A cue ends at a pause, or when it is as long as a subtitle may be.
CUE_PAUSE_S, CUE_LENGTH_S = 1.0, 7.0


def table(name):
    with (AMI / name).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@cache
def recordings(partition):
    """Each excerpt's audio, and its words as Whisper's records."""
    words = defaultdict(list)
    for row in table("words.csv"):
        times = {key: float(row[key]) for key in ("start", "end")}
        words[row["recording"]].append({"word": row["text"], **times, "speaker": row["speaker"]})
    return [
        (AMI / row["path"], words[row["recording"]])
        for row in table("recordings.csv")
        if partition in ("all", row["partition"])
    ]


@cache
def levels(audio):
    return frame_levels(decode.blocks(audio))


def is_filler(word):
    return word["word"].lower() in FILLERS


def without_fillers(words, stretched):
    """One talker's cues, and for each filler the number of that talker's words before it.

    With `stretched`, the word after each filler, or else the one before, takes the filler's time.
    """
    groups, places, count = [], [], 0
    for word in words:
        last = groups[-1] if groups else None
        if (
            not last
            or word["start"] - last[-1]["end"] > CUE_PAUSE_S
            or word["end"] - last[0]["start"] > CUE_LENGTH_S
        ):
            groups.append([])
        groups[-1].append(dict(word))
        places += [count] * is_filler(word)
        count += not is_filler(word)
    cues = []
    for group in groups:
        kept = [word for word in group if not is_filler(word)]
        for filler in filter(is_filler, group if stretched and kept else ()):
            later = [word for word in kept if word["end"] > filler["end"]]
            if later:
                later[0]["start"] = min(later[0]["start"], filler["start"])
            else:
                kept[-1]["end"] = max(kept[-1]["end"], filler["end"])
        if kept:
            times = {"start": group[0]["start"], "end": group[-1]["end"]}
            text = " ".join(word["word"] for word in kept)
            cues.append({**times, "text": text, "words": kept, "speaker": kept[0]["speaker"]})
    return cues, places


def errors(audio, words, times, speakers):
    """For each filler, by how many of its talker's words its token is misplaced."""
    cues, wanted = [], {}
    for talker in sorted({word["speaker"] for word in words}):
        own = sorted((w for w in words if w["speaker"] == talker), key=lambda w: w["start"])
        own_cues, places = without_fillers(own, times == "stretched words")
        cues += own_cues
        for word, place in zip(filter(is_filler, own), places, strict=True):
            if word["end"] > word["start"]:
                wanted[word["start"], word["end"]] = talker, place
    cues.sort(key=lambda cue: cue["start"])
    talkers = [cue["speaker"] for cue in cues]
    for cue in cues:
        for record in () if speakers else (cue, *cue["words"]):
            del record["speaker"]
        if times == "cues":
            del cue["words"]
    transcript = Segments(cues, audio)
    talker_of = dict(zip(transcript.cues, talkers, strict=True))
    events = [
        nonlex.Event(*span, "filler", None, talker if speakers else None)
        for span, (talker, _) in wanted.items()
    ]
    add_tokens(transcript, events, Spellings("brackets", {}), lambda: levels(audio))
    found, before = dict.fromkeys(wanted, np.inf), Counter()
    for cue in transcript.cues:
        for index, token in cue.tokens:
            talker, place = wanted[token.start, token.end]
            if talker_of.get(cue, talker) == talker:
                found[token.start, token.end] = abs(before[talker] + index - place)
        before[talker_of.get(cue)] += len(cue.words)
    return np.array(list(found.values()))


def share(hits, totals):
    """A share with its 95% interval from a bootstrap over excerpts."""
    weights = resample_weights(len(hits), 0)
    low, high = interval(weights @ hits / np.maximum(1, weights @ totals))
    return f"{sum(hits) / sum(totals):.1%} ({low:.0%}-{high:.0%})"


def placing(partition):
    print("times | speakers known | fillers | exact | within one word")
    for times in ("words", "stretched words", "cues"):
        for speakers in (True, False):
            found = [errors(*excerpt, times, speakers) for excerpt in recordings(partition)]
            totals = list(map(len, found))
            shares = (share([sum(own <= most) for own in found], totals) for most in (0, 1))
            print(times, speakers, sum(totals), *shares, sep=" | ")


def speakers(partition):
    """In excerpts with several talkers, from the reference's words with and without the sounds."""
    truth = read_event_set(AMI / "events.csv", Labeller())
    speech = read_speech(AMI / "words.csv", {a: a.stem for a, _ in recordings(partition)})
    print("evidence | label | right | wrong | blank")
    for evidence in ("turns", "words without the sounds"):
        counts = defaultdict(Counter)
        for audio, own in speech.items():
            if len(own.speakers) > 1 and audio.stem in truth.events:
                own = Speech(
                    [part._replace(text="") for part in own.parts]
                    if evidence == "turns"
                    else [part for part in own.parts if not sounds_spelt(part.text)]
                )
                for event in truth.annotations(audio.stem)[0].events:
                    who = own.speaker_of(event)
                    counts[event.label][who and who == event.speaker] += 1
        for label, own in sorted(counts.items()):
            print(evidence, label, own[True], own[False], own[None], sep=" | ")


def whisper(partition):
    """The fillers in whisper-base's transcripts, by overlap. Its output is kept between runs."""
    store = Path(tempfile.gettempdir(), "nonlex-whisper-base")
    store.mkdir(exist_ok=True)
    truth = read_event_set(AMI / "events.csv", Labeller())
    counts, minutes = defaultdict(list), 0
    for audio, _ in recordings(partition):
        reference = [e for own in truth.events.get(audio.stem, {}).values() for e in own]
        if not any(event.label == "filler" for event in reference):
            continue
        if not (path := store / f"{audio.stem}.json").exists():
            path.write_text(json.dumps(transcribe(audio)))
        minutes += decode.probe(audio).duration_s / 60
        before = json.loads(path.read_text())
        for name, result in (("before", before), ("after", nonlex.annotate(audio, before))):
            written = [
                nonlex.Event(word["start"] - 0.1, word["end"] + 0.1, "filler")
                for segment in result["segments"]
                for word in segment["words"]
                if word["word"].strip(" [],.?!").lower() in FILLERS
            ]
            counts[name].append(count_events(reference, written, "filler", "overlap"))
    print(f"{minutes:.1f} minutes\ntranscript | fillers | share written | other fillers written")
    for name, own in counts.items():
        totals = [c.hits + c.misses for c in own]
        extra = sum(c.false_alarms for c in own)
        print(name, sum(totals), share([c.hits for c in own], totals), extra, sep=" | ")


@cache
def recogniser():
    from transformers import pipeline

    return pipeline("automatic-speech-recognition", "openai/whisper-base", device="cpu")


def transcribe(audio):
    """Whisper's words with their times, as one segment for each 30 s."""
    segments = []
    for number, block in enumerate(decode.blocks(audio, block_s=30)):
        offset_s, length_s = 30 * number, len(block) / RATE_HZ
        options = {"language": "en", "num_beams": 1, "max_new_tokens": 160}
        heard = recogniser()(block, return_timestamps="word", generate_kwargs=options)
        words = [
            {"word": chunk["text"], "start": offset_s + start, "end": offset_s + (end or length_s)}
            for chunk in heard["chunks"]
            for start, end in [chunk["timestamp"]]
        ]
        if words:
            times = {"start": words[0]["start"], "end": max(word["end"] for word in words)}
            segments.append({**times, "text": "".join(w["word"] for w in words), "words": words})
    return {"segments": segments, "language": "en"}


def speed(partition):
    """The whole command, on copies of 10 s of a meeting with an event, beside `detect` on them."""
    audio, words = max(
        (each for each in recordings(partition) if any(e.end < 10 for e in nonlex.detect(each[0]))),
        key=lambda each: sum(word["end"] < 10 for word in each[1]),
    )
    cues, _ = without_fillers([word for word in words if word["end"] < 10], stretched=False)
    print("files | command | wall s | CPU s")
    for count in (1, 500):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            first = folder / "0.flac"
            soundfile.write(first, decode.read(audio)[: 10 * RATE_HZ], RATE_HZ)
            nonlex.annotate(first, cues, folder / "0.srt", events=[])
            nonlex.annotate(first, cues, folder / "0.json", events=[])
            said = [nonlex.Event(c["start"], c["end"], "speech") for c in cues]
            grid = nonlex.write_annotations([nonlex.Annotation("0", said, 10)], "textgrid")
            (folder / "0.TextGrid").write_text(grid)
            for suffix in ("flac", "srt", "json", "TextGrid"):
                (folder / suffix).mkdir()
                for number in range(count):
                    shutil.copy(folder / f"0.{suffix}", folder / suffix / f"{number}.{suffix}")
            commands = [
                "detect flac -o found.csv",
                *(f"annotate flac {kind} -o out-{kind}/" for kind in ("TextGrid", "json", "srt")),
                "annotate flac srt --events found.csv -o out/",
            ]
            for command in commands:
                cpu_s, began = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.time()
                call = [sys.executable, "-m", "nonlex", *command.split()]
                subprocess.run(call, cwd=folder, check=True, capture_output=True)
                cpu_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu_s
                print(count, command, f"{time.time() - began:.2f}", f"{cpu_s:.2f}", sep=" | ")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (placing, speakers, whisper, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=", ".join(parts))
    parser.add_argument("--partition", choices=("train", "dev", "all"), default="dev")
    args = parser.parse_args()
    for name in args.parts or parts:
        parts[name](args.partition)
