"""The model card's figures: a detector on the `score` part, with 95% intervals."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from scipy.stats import binomtest, chi2

from nonlex.annotations.events import Event
from nonlex.arrays import Floats
from nonlex.audio import RATE_HZ, decode
from nonlex.corpora.read import read_corpus
from nonlex.detection.detector import Detector
from nonlex.evaluation.events import Counts, count_events, count_intervals
from recipes.channels import knock, telephone
from recipes.sounds import CROATIAN, MEETINGS, REPLIES, REPORTED, Sound, by_recording, table, tokens

# The data, the measure, and its value as text.
Figure = tuple[str, str, str]
Detect = Callable[[Floats], list[Event]]
_OTHER_VOCAL = ("other_vocal", "sigh", "cry", "scream", "breath", "cough")
_CLIP_MARGIN_ROWS = 5


def _f1(counts: Sequence[Counts]) -> str:
    total, (low, high) = sum(counts, Counts()), count_intervals(counts, seed=0)["f1"]
    return (
        f"{total.f1:.2f} ({low:.2f}-{high:.2f}); precision {total.precision:.2f}, "
        f"recall {total.recall:.2f} of {total.hits + total.misses}"
    )


def _share(found: Sequence[list[Event]], *labels: str) -> str:
    fired = sum(any(event.label in labels for event in events) for events in found)
    low, high = binomtest(fired, len(found)).proportion_ci(method="wilson")
    return f"{fired / len(found):.0%} ({low * 100:.0f}-{high * 100:.0f}) of {len(found)}"


def _per_hour(sounds: Sequence[Sound], detect: Detect) -> str:
    count = sum(event.label in REPORTED for sound in sounds for event in detect(sound.samples))
    hours = sum(len(sound.samples) for sound in sounds) / RATE_HZ / 3600
    low, high = np.nan_to_num(chi2.ppf([0.025, 0.975], [2 * count, 2 * count + 2])) / 2 / hours
    return f"{count / hours:.0f} ({low:.0f}-{high:.0f}) in {hours * 60:.0f} minutes"


def corpus_figures(detect: Detect, sounds: Sequence[Sound], corpora: Path) -> Iterator[Figure]:
    """Event F1 against the corpora's own events."""
    for corpus, data, labels, criterion in (
        (CROATIAN, "Croatian parliament", REPORTED[:1], "collar"),
        (MEETINGS, "English meetings", REPORTED, "overlap"),
    ):
        recordings = {r.name: r for r in read_corpus(corpora / corpus).recordings}
        pairs = [
            (recordings[sound.about["recording"]].events, detect(sound.samples))
            for sound in sounds
            if sound.kind == corpus
        ]
        for label in labels:
            counts = [count_events(wanted, found, label, criterion) for wanted, found in pairs]
            yield data, f"{label}, {criterion} F1", _f1(counts)


def _meeting_clips(detect: Detect, sounds: Sequence[Sound], corpora: Path) -> Iterator[Figure]:
    words, events = (by_recording(corpora / MEETINGS / f"{x}.csv") for x in ("words", "events"))
    found = defaultdict(list)
    for sound in sounds:
        name = sound.about["recording"]
        for label, rows, alone in tokens(words[name], events[name]):
            if label == "confirmation" or (label == "reply" and alone):
                clip = sound.excerpt(rows.start - _CLIP_MARGIN_ROWS, rows.stop + _CLIP_MARGIN_ROWS)
                found[label].append(detect(telephone(clip.samples)))
    data = "Cut from the meetings, by telephone"
    yield data, "confirmations found", _share(found["confirmation"], "confirmation")
    yield data, "replies taken for confirmations", _share(found["reply"], "confirmation")


def _clips(detect: Detect, kinds: dict[str, list[Sound]]) -> Iterator[Figure]:
    def found(*names: str, keep: Callable[[Sound], bool] = lambda sound: True) -> list[list[Event]]:
        return [detect(sound.samples) for name in names for sound in kinds[name] if keep(sound)]

    eum = found("filler", keep=lambda sound: sound.about["sound"] == "eum")
    replies = found("word", keep=lambda sound: sound.about["text"] in REPLIES)
    yield "Clips", "laughs found", _share(found("laughter"), "laughter")
    yield "Clips", "other vocal sounds taken for laughs", _share(found(*_OTHER_VOCAL), "laughter")
    yield "Clips", "other vocal sounds with any event", _share(found(*_OTHER_VOCAL), *REPORTED)
    yield "Clips", "coughs found", _share(found("cough"), "cough")
    yield "Clips", "breaths found", _share(found("breath"), "breath")
    yield "Clips", 'Korean "eum" found as a filler', _share(eum, "filler")
    yield "Clips", 'Korean "eum" taken for a confirmation', _share(eum, "confirmation")
    yield "Clips", '"yes", "no" or "right" with any event', _share(replies, *REPORTED)
    for kind, name in (("read", "Read speech"), ("music", "Music"), ("noise", "Noise")):
        yield name, "events an hour", _per_hour(kinds[kind], detect)
    for kind, measure, labels in (
        ("remade confirmation", '"mhm" and "uh-huh" found', ["confirmation"]),
        ("remade refusal", '"mm-mm" and "uh-uh" taken for confirmations', ["confirmation"]),
        ("tones", "beeps and tunes with any event", REPORTED),
    ):
        yield "Synthetic", measure, _share(found(kind), *labels)


def _probe(detect: Detect, folder: Path) -> Iterator[Figure]:
    found = defaultdict(list)
    for row in table(folder / "clips.csv"):
        found[row["label"]].append(detect(decode.read(folder / row["path"])))
    others = found["cough"] + found["breath"] + found["sneeze"]
    yield "ESC-50", "laughs found", _share(found["laughter"], "laughter")
    yield "ESC-50", "coughs, breaths and sneezes taken for laughs", _share(others, "laughter")
    yield "ESC-50", "coughs found", _share(found["cough"], "cough")
    yield "ESC-50", "breaths found", _share(found["breath"], "breath")


def _steadiness(detector: Detector, sounds: Sequence[Sound]) -> Iterator[Figure]:
    """How well the events in changed audio agree with those in the original."""
    rng, counts = np.random.default_rng(0), defaultdict(list)
    for sound in sounds:
        samples, shift = sound.samples, int(rng.integers(1, RATE_HZ // 10))
        events = detector.detect(samples, RATE_HZ)
        knocked = samples.copy()
        for start in range(int(rng.integers(RATE_HZ)), len(samples) - RATE_HZ, 3 * RATE_HZ):
            if not any(e.start - 0.5 < start / RATE_HZ < e.end + 0.3 for e in events):
                bump = knock(rng) * 4 * np.abs(samples).max()
                knocked[start : start + len(bump)] += bump
        stream = detector.stream()
        packets = np.split(samples, range(320, len(samples), 320))
        changed = {
            "shifted by up to 0.1 s": [
                Event(e.start + shift / RATE_HZ, e.end + shift / RATE_HZ, e.label)
                for e in detector.detect(samples[shift:], RATE_HZ)
            ],
            "with a loud knock every 3 s": detector.detect(knocked, RATE_HZ),
            "20 dB quieter, with a DC offset": detector.detect(samples / 10 + 0.1, RATE_HZ),
            "streamed in 20 ms packets": [e for p in packets for e in stream.push(p)]
            + stream.close(),
        }
        for name, found in changed.items():
            own = (count_events(events, found, label, "collar") for label in REPORTED)
            counts[name].append(sum(own, Counts()))
    for name, own in counts.items():
        yield "Both corpora", f"agreement when {name}", _f1(own).partition(";")[0]


def figures(detector: Detector, sounds: Sequence[Sound], corpora: Path) -> Iterator[Figure]:
    kinds = defaultdict(list)
    for sound in sounds:
        if sound.part == "score":
            kinds[sound.kind].append(sound)
    every_label, talks = detector.select(detector.all_labels), kinds[CROATIAN] + kinds[MEETINGS]

    def detect(samples: Floats) -> list[Event]:
        return every_label.detect(samples, RATE_HZ)

    yield from corpus_figures(detect, talks, corpora)
    yield from _meeting_clips(detect, kinds[MEETINGS], corpora)
    yield from _clips(detect, kinds)
    yield from _probe(detect, corpora / "esc50-probe")
    yield from _steadiness(detector, talks)
