import weakref
from pathlib import Path

import numpy as np
import pytest

from nonlex.annotations.events import Event
from nonlex.corpora.corpus import Recording
from nonlex.detection.smoothing import Smoothing
from nonlex.features.grid import frame_truth
from nonlex.models.linear import Linear
from nonlex.training.examples import Example
from nonlex.training.pieces import pieces
from nonlex.training.tuning import Choices, tune
from nonlex.training.validation import CrossValidation, Fitted

EVENTS = tuple(Event(start, start + 0.4, "x") for start in (1.0, 4.0, 7.0))


def example(name, events=EVENTS, strength=4.0, silent=slice(0)):
    """Ten seconds whose one dimension rises inside EVENTS."""
    noise = np.random.default_rng(ord(name)).normal(size=1000)
    rows = (noise + strength * frame_truth(EVENTS, "x", 1000))[:, None].astype(np.float32)
    tracks = {"mfcc13": rows, "audible": np.ones((1000, 1), np.float32)}
    tracks["audible"][silent] = 0
    return Example(Recording(name, Path(), events), ("x",), 1000, lambda: tracks)


def validation(examples, asked):
    def learn(without):
        asked.append(without)
        return Fitted("mfcc13", {"x": Linear(np.ones(1, np.float32), 0.0)})

    return CrossValidation(examples, dict(zip("abcd", range(4), strict=True)), learn)


def test_a_fold_is_scored_by_fits_and_rules_that_never_saw_it():
    asked = []
    examples = [example(name) for name in "abcd"]
    honest = validation(examples, asked)
    (outcome,) = honest.outcomes("x", examples[:1])
    assert [event.start for event in outcome.events] == pytest.approx([1, 4, 7], abs=0.1)
    assert sorted(map(sorted, asked)) == [[0], [0, 1], [0, 2], [0, 3]]

    spoilt = validation([example("a", (Event(2, 3.5, "x"),), 9), *examples[1:]], [])
    for without, same in ((frozenset([0]), True), (frozenset([1]), False)):
        heads = honest.head("x", without), spoilt.head("x", without)
        assert (heads[0].calibration == heads[1].calibration) == same


def test_a_finished_validation_frees_its_frames_at_once():
    done = validation([example(name) for name in "abcd"], [])
    done.head("x")
    left = weakref.ref(done)
    del done
    assert left() is None


def test_nothing_is_found_in_digital_silence():
    examples = [example("a", silent=slice(350, 500)), *map(example, "bcd")]
    (outcome,) = validation(examples, []).outcomes("x", examples[:1])
    assert [event.start for event in outcome.events] == pytest.approx([1, 7], abs=0.1)


def test_calibration_recovers_the_true_odds():
    examples = [example(name, strength=1.5) for name in "abcdefgh"]
    scores = [each.tracks()["mfcc13"][:, 0] for each in examples]
    unsmoothed = Choices((Smoothing(),), (0.0,))
    _, calibration, _ = tune("x", examples, scores, unsmoothed)
    assert calibration.slope == pytest.approx(1.5, abs=0.15)
    assert calibration.intercept == pytest.approx(np.log(0.12 / 0.88) - 1.5**2 / 2, abs=0.2)


def test_pieces_keep_every_frame_and_cut_no_event():
    whole = example("a", (Event(1, 1.4, "x"), Event(4.7, 5.3, "x")))
    parts = list(pieces(whole, 2.5, apart=True))
    assert len({part.recording.unit for part in parts}) == 4
    for read in (lambda e: e.tracks()["mfcc13"], lambda e: e.truth("x")):
        np.testing.assert_array_equal(np.concatenate([read(part) for part in parts]), read(whole))
    assert sum(len(part.events("x")) for part in parts) == 2
    assert {part.recording.unit for part in pieces(whole, 2.5, apart=False)} == {"a"}
