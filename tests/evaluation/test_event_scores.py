import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from nonlex.annotations.events import Event
from nonlex.annotations.formats import read_annotations
from nonlex.corpora.corpus import Recording
from nonlex.evaluation.agreement import agreements, count_frames
from nonlex.evaluation.events import Counts, count_events, count_intervals, match

# Starts and lengths in hundredths of a second, so that the oracle's arithmetic is exact.
SPANS = st.lists(st.tuples(st.integers(0, 150), st.integers(1, 80)), max_size=10)
FITS = {
    "collar": lambda a, n, b, m: abs(a - b) <= 20 and abs(a + n - b - m) <= max(20, n / 2),
    "overlap": lambda a, n, b, m: a < b + m and b < a + n,
}


def events(spans):
    return [Event(start / 100, (start + length) / 100, "x") for start, length in spans]


@pytest.mark.parametrize("criterion", FITS)
@settings(max_examples=150)
@given(reference=SPANS, predicted=SPANS)
def test_the_matching_is_valid_and_as_large_as_scipy_s(criterion, reference, predicted):
    fits = np.array([FITS[criterion](*r, *p) for r in reference for p in predicted], int)
    fits = fits.reshape(len(reference), len(predicted))
    pairs = match(events(reference), events(predicted), criterion)
    assert all(fits[pair] for pair in pairs)
    assert len({i for i, _ in pairs}) == len({j for _, j in pairs}) == len(pairs)
    assert len(pairs) == fits[linear_sum_assignment(fits, maximize=True)].sum()


def test_a_long_chain_is_rematched_to_its_end():
    reference = [Event(i, i + 1, "x") for i in range(3000)]
    predicted = [Event(i + 0.5, i + 1.5, "x") for i in range(2999)] + [Event(0, 0.5, "x")]
    assert len(match(reference, predicted, "overlap")) == 3000


def test_only_unmatched_predictions_are_excused_by_ignore_spans():
    reference = [Event(0, 1, "x"), Event(5, 6, "ignore"), Event(5.5, 6.4, "ignore")]
    reference += [Event(8, 9, "x"), Event(8, 9, "ignore"), Event(12, 13, "y")]
    predicted = [Event(5.2, 7, "x"), Event(5.5, 7.5, "x"), Event(8, 9, "x"), Event(0, 1, "y")]
    assert count_events(reference, predicted, "x", "collar") == Counts(1, 1, 1)


def test_an_excused_prediction_takes_no_hit_from_another():
    reference = [Event(0, 2, "x"), Event(0, 1, "ignore")]
    predicted = [Event(0, 1, "x"), Event(1, 2, "x")]
    assert count_events(reference, predicted, "x", "overlap") == Counts(1, 0, 0)


def test_scores_come_from_summed_counts():
    total = Counts(1, 1, 0) + Counts(2, 0, 3)
    assert (total.precision, total.recall, total.f1) == (0.75, 0.5, 0.6)
    assert (Counts().precision, Counts().recall, Counts().f1) == (0, 0, 0)


def test_intervals_agree_with_the_binomial_and_follow_the_seed():
    units = [Counts(1, 0, 0)] * 320 + [Counts(0, 0, 1)] * 80
    intervals = count_intervals(units, seed=1)
    assert intervals["recall"] == pytest.approx((0.8 - 1.96 * 0.02, 0.8 + 1.96 * 0.02), abs=0.006)
    assert intervals["precision"] == (1, 1)
    assert intervals == count_intervals(units, seed=1) != count_intervals(units, seed=2)


def test_one_speaker_s_recordings_are_one_unit():
    hit = (Event(0, 1, "x"),)
    pairs = [(Recording(name, None, hit, speaker="Ana"), hit) for name in "ab"]
    assert [result.intervals for result in agreements(pairs, ["x"], 0)] == [{}] * 3


def test_frames_inside_ignore_spans_are_not_counted():
    reference = [Event(0, 1, "x"), Event(1.2, 2, "ignore")]
    assert count_frames(reference, [Event(0.7, 1.5, "x")], "x") == Counts(30, 20, 70)


@pytest.mark.filterwarnings("ignore:'uem' was approximated")
def test_frame_scores_agree_with_pyannote(shared, need_module):
    core = need_module("pyannote.core")
    metric = need_module("pyannote.metrics.detection").DetectionPrecisionRecallFMeasure()
    reference, predicted = (
        {a.recording: a.events for a in read_annotations(shared / "corpora/parlaspeech-hr" / name)}
        for name in ("events.csv", "peer_predictions.csv")
    )
    total = Counts()
    for name in reference | predicted:
        sides = reference.get(name, []), predicted.get(name, [])
        total += count_frames(*sides, "filler")
        metric(
            *(
                core.Timeline([core.Segment(e.start, e.end) for e in s]).to_annotation()
                for s in sides
            )
        )
    ours = (total.precision, total.recall, total.f1)
    assert ours == pytest.approx(metric.compute_metrics(), abs=0.003)
