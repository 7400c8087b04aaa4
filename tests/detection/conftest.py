from functools import cache

import numpy as np
import onnx
import pytest

from nonlex.audio import decode
from nonlex.corpora.read import read_corpus
from nonlex.detection.detector import Detector
from nonlex.detection.head import Calibration, Head, Smoothing
from nonlex.detection.rules import EventRules, VoteRules
from nonlex.features.grid import frame_truth
from nonlex.features.network import Network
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
def network():
    """Log spectra through a convolution of 6 rows, 3 of them ahead, whose inputs are a state."""
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        small (float[b, n, 514] power, float[b, 514, 5] old)
            => (float[b, n, 16] y, float[b, 514, 5] new)
        <float tiny = {1e-4}, int64[1] from = {-5}, int64[1] to = {1000000}, int64[1] axis = {2}> {
            raised = Add(power, tiny)
            level = Log(raised)
            columns = Transpose<perm = [0, 2, 1]>(level)
            both = Concat<axis = 2>(old, columns)
            new = Slice(both, from, to, axis)
            mixed = Conv(both, kernel)
            y = Transpose<perm = [0, 2, 1]>(mixed)
        }""")
    kernel = np.random.default_rng(0).normal(0, 0.01, (16, 514, 6)).astype(np.float32)
    model.graph.initializer.append(onnx.numpy_helper.from_array(kernel, "kernel"))
    return Network(model.SerializeToString(), "power", before=2, after=3)


@pytest.fixture(scope="session")
def fitted(recordings, network):
    """A small detector on the named set. Its heads have every kind of smoothing and of rules."""

    @cache
    def track(name, path):
        return extract(name, decode.read(path), network=network)

    @cache
    def fit(name):
        features = SETS[name]
        frames = [
            features.frames({t: track(t, r.path) for t in features.tracks}) for r in recordings
        ]

        def classifier(label):
            pairs = zip(recordings, frames, strict=True)
            step = features.stride
            truth = np.concatenate(
                [frame_truth(r.events, label, step * len(own))[::step] for r, own in pairs]
            )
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
        return Detector(name, tuple(heads), network=network if "network" in name else None)

    return fit


@pytest.fixture(scope="session")
def streamed():
    """The events, by start time, of a live stream that is given these pieces."""

    def run(detector, pieces, rate_hz=16_000):
        stream = detector.stream(rate_hz=rate_hz)
        return sorted([event for piece in pieces for event in stream.push(piece)] + stream.close())

    return run
