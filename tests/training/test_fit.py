"""Training on made-up tracks, in which the right answer is known."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nonlex.annotations.events import IGNORE, Event
from nonlex.corpora.corpus import Recording
from nonlex.detection.detector import Detector
from nonlex.detection.head import Calibration, Head, Smoothing
from nonlex.detection.rules import EventRules
from nonlex.evaluation.events import count_events
from nonlex.features.grid import frame_truth
from nonlex.models.heads import fit_discriminant, fit_logistic
from nonlex.models.linear import Linear
from nonlex.training.examples import Example, stretches_of_time
from nonlex.training.fit import fit_detector
from nonlex.training.tuning import Choices, tune
from nonlex.training.validation import Learner, cross_validate

SECONDS = 20
# Each sound raises its own dimensions of the network's frames. A "vowel" resembles a filler.
SOUNDS = {"filler": [0], "vowel": [0, 1], "click": [2], "laughter": [3]}
STARTS = {"filler": 1, "vowel": 2, "click": 3, "laughter": 4}
EVENTS = tuple(
    Event(at + start, at + start + 0.4, sound)
    for at in (0, 5, 10, 15)
    for sound, start in STARTS.items()
)


def example(name, labels, events=None, silent=slice(0)):
    """Twenty seconds that hold EVENTS, annotated with `events` or else with those of `labels`."""
    frames = np.random.default_rng(ord(name)).normal(size=(50 * SECONDS, 6)).astype(np.float32)
    for sound, dimensions in SOUNDS.items():
        frames[:, dimensions] += 5 * frame_truth(EVENTS, sound, 100 * SECONDS)[::2, None]
    tracks = {"network": frames, "audible": np.ones((100 * SECONDS, 1), np.float32)}
    tracks["audible"][silent] = 0
    events = tuple(e for e in EVENTS if e.label in labels) if events is None else tuple(events)
    return Example(Recording(name, Path(), events), labels, 100 * SECONDS, lambda _: tracks, name)


def linear(dimension):
    return Linear(np.eye(6, dtype=np.float32)[dimension], 0.0)


def head(label):
    rules = EventRules(0.5, 0.3, 0.1, 0.05)
    return Head(label, linear(SOUNDS[label][0]), Smoothing("mean", 5), Calibration(2, -6), rules)


@pytest.fixture
def bundled(monkeypatch):
    """A stand-in that finds every laugh and filler, and takes every vowel for a filler too."""
    detector = Detector(
        "network", (head("filler"), head("laughter")), training={"fingerprints": ["z"]}
    )
    monkeypatch.setattr("nonlex.training.fit.load", lambda name: detector)
    return detector


def fit(examples, **options):
    return fit_detector(examples, "network", examples[0].labels, {}, 0, **options)


def counts(detector, label):
    """On audio that no test trains on."""
    _, events = detector.detect_tracks(example("y", ()).tracks(()))
    found = count_events(EVENTS, events, label, "collar")
    return found.hits, found.false_alarms


def reviewed(name, label, decisions):
    """An example in which only these events were heard, and kept if they are of `label`."""
    edges = [0, *(t for e in decisions for t in (e.start, e.end)), SECONDS]
    unheard = [Event(a, b, IGNORE) for a, b in zip(edges[::2], edges[1::2], strict=True)]
    return example(name, (label,), [*unheard, *(e for e in decisions if e.label == label)])


def test_a_bundled_head_is_replaced_only_where_the_new_one_is_better(bundled):
    detector = fit([example(name, ("filler", "laughter")) for name in "abcd"])
    filler, laughter = detector.training["scores"]
    assert filler["bundled_collar_f1"] == pytest.approx(2 / 3)
    assert (filler["collar_f1"], filler["model"], laughter["model"]) == (1, "new", "bundled")
    assert (counts(bundled, "filler"), counts(detector, "filler")) == ((4, 4), (4, 0))
    assert detector.heads[1] is bundled.heads[1]
    assert "'laughter' the new model is no better" in detector.training["notes"][0]
    assert detector.training["fingerprints"] == [*"abcdz"]


def test_a_new_label_leaves_the_bundled_labels_as_they_were(bundled):
    examples = [example(name, ("click",)) for name in "abcd"]
    detector, tracks = fit(examples, keep=bundled.labels), example("y", ()).tracks(())
    assert detector.labels == ("filler", "laughter", "click")
    assert counts(detector, "click") == (4, 0)
    before, after = bundled.detect_tracks(tracks)[0], detector.detect_tracks(tracks)[0]
    np.testing.assert_allclose(after[:, :2], before, atol=1e-5)
    assert fit(examples).labels == ("click",)


def test_reviewed_candidates_alone_teach_without_firing_on_unheard_audio(bundled):
    candidates = [e for e in EVENTS if e.label in ("filler", "vowel")]
    detector = fit([reviewed(name, "filler", candidates) for name in "abcd"])
    assert counts(detector, "filler") == (4, 0)
    # Half of what was heard is a filler. That must not become the odds everywhere.
    probabilities, _ = detector.detect_tracks(example("y", ()).tracks(()))
    assert np.median(probabilities) < 0.005
    assert "Most of the audio is unchecked" in detector.training["notes"][0]


def test_a_named_label_that_nobody_marked_keeps_its_bundled_head(bundled):
    clicks = [e for e in EVENTS if e.label == "click"]
    detector = fit(
        [example(name, ("click", "laughter"), clicks) for name in "abcd"], keep=["laughter"]
    )
    assert detector.labels == ("laughter", "click")
    assert counts(detector, "laughter") == (4, 0)


def test_rejections_alone_teach(bundled):
    vowels = [e for e in EVENTS if e.label == "vowel"]
    detector = fit([reviewed(name, "filler", vowels) for name in "abcd"])
    assert counts(detector, "filler") == (4, 0)


def test_a_new_label_needs_no_negatives_and_survives_unmarked_events(bundled):
    clicks = [e for e in EVENTS if e.label == "click"]
    detector = fit([reviewed(name, "click", clicks[:2]) for name in "abcd"])
    assert counts(detector, "click") == (4, 0)


def test_audio_that_the_bundled_model_learnt_from_gets_a_note(bundled):
    detector = fit([example(name, ("laughter",)) for name in "abcz"])
    assert "learnt from 1 of these recordings" in detector.training["notes"][-1]


@dataclass(frozen=True)
class Spy:
    """Finds clicks, and records which examples it scores and which it learnt from."""

    learnt: set
    log: list

    def score(self, frames):
        self.log.append((self.learnt, frames[0, 5]))
        return frames[:, 2]


def validated(examples, log):
    learner = Learner("network", lambda chosen: Spy(set(np.flatnonzero(chosen)), log), Choices())
    return cross_validate(examples, range(4), "click", learner, scored=True)


def test_a_fold_is_scored_by_fits_and_rules_that_never_saw_it():
    examples, log = [example(name, ("click",)) for name in "abcd"], []
    _, honest = validated(examples, log)
    marks = [each.tracks(())["network"][0, 5] for each in examples]
    assert len(log) == 16
    assert not any(marks.index(mark) in learnt for learnt, mark in log)
    assert [e.start for e in honest[0].events] == pytest.approx([3, 8, 13, 18], abs=0.1)

    # Wrong labels in the first fold change the other folds' calibration, but not its own.
    _, spoilt = validated([example("a", ("click",), [Event(5, 7, "click")]), *examples[1:]], [])
    assert spoilt[0].events == honest[0].events
    assert spoilt[1].events != honest[1].events


def test_nothing_is_found_in_digital_silence():
    examples = [example(name, ("click",), silent=slice(750, 900)) for name in "abcd"]
    _, outcomes = validated(examples, [])
    assert [e.start for e in outcomes[0].events] == pytest.approx([3, 13, 18], abs=0.1)


def noisy_scores(strength):
    rng, truth = np.random.default_rng(0), frame_truth(EVENTS, "click", 100 * SECONDS)
    return [(rng.normal(size=len(truth)) + strength * truth).astype(np.float32) for _ in range(8)]


def test_calibration_recovers_the_true_odds():
    calibration = tune("click", linear(0), [EVENTS] * 8, noisy_scores(1.5)).calibration
    assert calibration.slope == pytest.approx(1.5, abs=0.15)
    assert calibration.intercept == pytest.approx(np.log(0.08 / 0.92) - 1.5**2 / 2, abs=0.2)


def test_logistic_regression_agrees_with_scikit_learn():
    from sklearn.linear_model import LogisticRegression

    rng = np.random.default_rng(0)
    frames, weights = rng.normal(3, [1, 2, 5], (2000, 3)).astype(np.float32), rng.random(2000)
    truth = (frames @ [1, -1, 0.2] + rng.logistic(size=2000) > 0).astype(np.int8)
    standardised = (frames - frames.mean(0)) / frames.std(0)
    theirs = LogisticRegression(tol=1e-8).fit(standardised, truth, weights)
    ours = fit_logistic(frames, truth, 1.0, weights)
    np.testing.assert_allclose(
        ours.score(frames), theirs.decision_function(standardised), atol=0.03
    )


def test_the_discriminant_agrees_with_scikit_learn():
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    rng = np.random.default_rng(0)
    truth = (rng.random(5000) < 0.05).astype(np.int8)
    frames = (rng.normal(3, 1, (5000, 3)) @ [[1, 2, 0], [0, 2, 1], [0, 0, 5]]).astype(np.float32)
    frames[:, 0] += 2 * truth
    theirs = LinearDiscriminantAnalysis().fit(frames, truth).decision_function(frames)
    ours = fit_discriminant(frames, truth, 0).score(frames)
    assert np.corrcoef(ours, theirs)[0, 1] > 0.99


@given(st.lists(st.integers(0, 18), min_size=4, unique=True))
def test_stretches_keep_every_frame_and_part_the_events_wherever_they_lie(starts):
    whole = example("a", ("x",), [Event(start + 0.3, start + 0.6, "x") for start in starts])
    parts = stretches_of_time([whole], "x")
    assert len({part.recording.unit for part in parts if part.events("x")}) >= 3
    assert sum(len(part.events("x")) for part in parts) == len(starts)
    for read in (lambda e: e.tracks(())["network"], lambda e: e.truth("x")):
        np.testing.assert_array_equal(np.concatenate([read(part) for part in parts]), read(whole))
