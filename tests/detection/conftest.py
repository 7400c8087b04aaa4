from functools import cache

import numpy as np
import pytest

from nonlex.audio import decode
from nonlex.corpora.read import read_corpus
from nonlex.detection.detector import Detector
from nonlex.detection.head import Calibration, Head, Smoothing
from nonlex.detection.rules import EventRules, VoteRules
from nonlex.features.grid import frame_truth
from nonlex.features.sampling import draw_balanced
from nonlex.features.sets import SETS
from nonlex.features.tracks import extract
from nonlex.models.gmm import GmmPair, fit_gmm
from nonlex.models.svm import fit_svm_grid


@pytest.fixture(scope="session")
def recordings(small_corpus):
    """The first voice's three recordings, which hold every label."""
    return read_corpus(small_corpus).recordings[:3]


@pytest.fixture(scope="session")
def speech(recordings):
    return np.concatenate([decode.read(recording.path) for recording in recordings])


@pytest.fixture(scope="session")
def fitted(recordings):
    """A small detector on the named set. Its heads have every kind of smoothing and of rules."""

    @cache
    def track(name, path):
        return extract(name, decode.read(path))

    @cache
    def fit(name):
        features = SETS[name]
        frames = [
            features.frames({t: track(t, r.path) for t in features.tracks}) for r in recordings
        ]

        def classifier(label):
            pairs = zip(recordings, frames, strict=True)
            truth = np.concatenate([frame_truth(r.events, label, len(own)) for r, own in pairs])
            rows = draw_balanced(truth, 300, 0)
            chosen, truth = np.concatenate(frames)[rows], truth[rows]
            if name == "light":
                classes = [chosen[truth == value] for value in (1, 0)]
                broad = {"seed": 0, "variance_floor": 2}
                return GmmPair(*(fit_gmm(lambda c=c: [c], len(c), 1, **broad) for c in classes))
            return fit_svm_grid(chosen, truth, 0.05, [(1, 0.1)]).point(0)

        calibration = Calibration(0.05 if name == "light" else 2.0)
        decisions = {
            "confirmation": (Smoothing("vote", 5), None, VoteRules(0.6)),
            "filler": (Smoothing("median", 11), calibration, EventRules(0.6, 0.5, 0.05, 0.1)),
            "laughter": (Smoothing("mean", 5), calibration, EventRules(0.55, 0.5)),
        }
        heads = (Head(label, classifier(label), *rest) for label, rest in decisions.items())
        return Detector(name, tuple(heads))

    return fit


@pytest.fixture(scope="session")
def streamed():
    """The events, by start time, of a live stream that is given these pieces."""

    def run(detector, pieces, rate_hz=16_000):
        stream = detector.stream(rate_hz=rate_hz)
        return sorted([event for piece in pieces for event in stream.push(piece)] + stream.close())

    return run
