"""The models as they ship. They were fitted to the shared corpora, so this is no accuracy test."""

import numpy as np
import pytest
import soxr
from scipy import signal

import nonlex
from nonlex.audio import decode
from nonlex.corpora.read import read_corpus
from nonlex.evaluation.events import Counts, count_events

T = np.arange(80_000) / 16_000
WHITE = np.random.default_rng(0).normal(0, 0.1, len(T))
NOT_SPEECH = {
    "silence": 0 * T,
    "white noise": WHITE,
    "brown noise": signal.lfilter([0.1], [1, -0.995], WHITE),
    "hum": 0.3 * signal.sawtooth(2 * np.pi * 60 * T),
    "low tone": 0.3 * np.sin(2 * np.pi * 220 * T),
    "beeps": 0.3 * np.sin(2 * np.pi * 1000 * T) * (T % 1 < 0.4),
    "sweep": 0.3 * signal.chirp(T, 50, 5, 7000, "logarithmic"),
}


@pytest.fixture(scope="module", params=["default", "light"])
def detector(request):
    return nonlex.load(request.param)


@pytest.fixture(scope="module")
def talks(shared):
    recordings = read_corpus(shared / "corpora/parlaspeech-hr", probe_audio=False).recordings
    return [(decode.read(r.path), r.events) for r in recordings if len(r.events) > 2][:4]


def agreement(pairs):
    return sum((count_events(a, b, "filler", "collar") for a, b in pairs), Counts()).f1


@pytest.mark.parametrize("name", NOT_SPEECH)
def test_no_events_without_a_voice(detector, name):
    assert detector.detect(NOT_SPEECH[name], 16_000) == []


def test_fillers_are_found_at_any_gain_and_rate(detector, talks):
    found = [detector.detect(samples, 16_000) for samples, _ in talks]
    assert agreement(zip((events for _, events in talks), found, strict=True)) > 0.6
    quiet = [detector.detect(soxr.resample(x / 100, 16_000, 44_100), 44_100) for x, _ in talks]
    assert agreement(zip(found, quiet, strict=True)) > 0.9


def test_the_default_model_streams_as_it_reads_files(talks):
    detector, (samples, _) = nonlex.load("default"), talks[0]

    def streamed(size):
        stream = detector.stream()
        pieces = np.split(samples, range(size, len(samples), size))
        return [event for piece in pieces for event in stream.push(piece)] + stream.close()

    live = streamed(777)
    assert agreement([(detector.detect(samples, 16_000), live)]) >= 0.8
    assert sorted((e.start, e.end) for e in streamed(50_000)) == sorted(
        (e.start, e.end) for e in live
    )
