"""The bundled model as it ships. The floors lie a little under the model card's figures."""

import csv
from functools import cache

import numpy as np
import pytest
import soxr
from scipy import signal

import nonlex
from nonlex import fingerprints
from nonlex.audio import decode
from nonlex.corpora.read import read_corpus
from nonlex.evaluation.events import Counts, count_events

DETECTOR = nonlex.load()
T = np.arange(80_000) / 16_000
WHITE = np.random.default_rng(0).normal(0, 0.1, len(T))
NOT_SPEECH = {
    "silence": 0 * T,
    "white noise": WHITE,
    "brown noise": signal.lfilter([0.1], [1, -0.995], WHITE),
    "hum": 0.3 * signal.sawtooth(2 * np.pi * 60 * T),
    "low tone": 0.3 * np.sin(2 * np.pi * 220 * T),
    "beeps": 0.3 * np.sin(2 * np.pi * 1000 * T) * (T % 1 < 0.4),
    "low beeps": 0.3 * np.sin(2 * np.pi * 120 * T) * (T % 1 < 0.4),
    "sweep": 0.3 * signal.chirp(T, 50, 5, 7000, "logarithmic"),
}


@cache
def held_out(folder):
    return [r for r in read_corpus(folder, probe_audio=False).recordings if r.partition == "dev"]


@cache
def found_in(path):
    return DETECTOR.detect(path)


def f1(pairs, labels=DETECTOR.labels, criterion="collar"):
    counts = (count_events(a, b, label, criterion) for a, b in pairs for label in labels)
    return sum(counts, Counts()).f1


@pytest.mark.parametrize(
    ("corpus", "label", "criterion", "floor"),
    [
        ("parlaspeech-hr", "filler", "collar", 0.86),
        ("ami-excerpts", "filler", "overlap", 0.48),
        ("ami-excerpts", "laughter", "overlap", 0.55),
        ("ami-excerpts", "confirmation", "overlap", 0.5),
    ],
)
def test_accuracy_on_recordings_that_it_never_heard(shared, corpus, label, criterion, floor):
    recordings = held_out(shared / "corpora" / corpus)
    assert not {fingerprints.of_file(r.path) for r in recordings} & {
        *DETECTOR.training["fingerprints"]
    }
    assert f1([(r.events, found_in(r.path)) for r in recordings], [label], criterion) >= floor


def test_laughs_are_told_from_coughs_breaths_and_sneezes(shared):
    folder, detector = shared / "corpora/esc50-probe", DETECTOR.select(["laughter", "cough"])
    with (folder / "clips.csv").open() as file:
        clips = [
            (row["label"], {event.label for event in detector.detect(folder / row["path"])})
            for row in csv.DictReader(file)
        ]
    assert np.mean(["laughter" in found for kind, found in clips if kind == "laughter"]) >= 0.85
    assert np.mean(["laughter" in found for kind, found in clips if kind != "laughter"]) <= 0.1
    assert np.mean(["cough" in found for kind, found in clips if kind == "cough"]) >= 0.7


@pytest.mark.parametrize("name", NOT_SPEECH)
def test_no_events_without_a_voice(name):
    assert DETECTOR.detect(NOT_SPEECH[name], 16_000) == []


@pytest.mark.parametrize("name", ["knocks.flac", "dc-offset.flac"])
def test_knocks_and_an_offset_leave_the_events(shared, name):
    folder = shared / "failing-inputs"
    assert f1([(found_in(folder / "clean.flac"), found_in(folder / name))]) >= 0.9


def test_gain_and_rate_change_nothing(shared):
    paths = [r.path for r in held_out(shared / "corpora/parlaspeech-hr") if len(r.events) > 1]
    quiet = (soxr.resample(decode.read(path) / 100, 16_000, 44_100) for path in paths)
    pairs = zip(map(found_in, paths), (DETECTOR.detect(x, 44_100) for x in quiet), strict=True)
    assert f1(list(pairs)) >= 0.95


@pytest.mark.parametrize("size", [320, 777, 50_000])
def test_a_stream_gives_the_events_of_the_file(shared, size):
    path, stream = shared / "failing-inputs/clean.flac", DETECTOR.stream()
    samples = decode.read(path)
    pieces = np.split(samples, range(size, len(samples), size))
    live = [event for piece in pieces for event in stream.push(piece)] + stream.close()
    spans = [sorted((e.start, e.end, e.label) for e in each) for each in (live, found_in(path))]
    assert spans[0] == spans[1] != []


def test_a_score_depends_on_no_audio_over_250_ms_later():
    changed = WHITE.copy()
    changed[48_000:] = NOT_SPEECH["hum"][48_000:]
    before, after = (DETECTOR.scores(x, 16_000).to_numpy() for x in (WHITE, changed))
    np.testing.assert_allclose(before[:275], after[:275], rtol=1e-4)
    assert not np.allclose(before[275:300], after[275:300], rtol=1e-4, atol=0)


def test_further_labels_are_reported_only_when_named():
    assert DETECTOR.labels == ("filler", "laughter", "confirmation")
    assert DETECTOR.select(["cough", "breath"]).labels == ("cough", "breath")
    assert nonlex.load("light").checksum == DETECTOR.checksum
