import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from sklearn.metrics import roc_auc_score, roc_curve

from nonlex.evaluation.bootstrap import resample_weights
from nonlex.evaluation.frames import eer_and_auc, resampled_rocs


@given(st.integers(0, 10_000), st.integers(0, 3), st.floats(-1, 3))
def test_eer_and_auc_equal_scikit_learns_even_with_ties(seed, decimals, separation):
    rng = np.random.default_rng(seed)
    truth = np.append(rng.choice([-1, 0, 0, 0, 1], 300), [0, 1])
    scores = (rng.normal(size=302) + separation * (truth == 1)).round(decimals)
    eer, auc = eer_and_auc(scores, truth)
    scores, truth = scores[truth >= 0], truth[truth >= 0]
    fpr, tpr, _ = roc_curve(truth, scores)
    crossing = brentq(lambda x: 1 - x - np.interp(x, fpr, tpr), -1e-9, 1 + 1e-9)
    assert auc == pytest.approx(roc_auc_score(truth, scores))
    assert eer == pytest.approx(100 * crossing, abs=1e-4)


def test_the_extremes():
    truth = np.array([0, 0, 1, 1])
    assert eer_and_auc(np.array([1.0, 2, 3, 4]), truth) == (0, 1)
    assert eer_and_auc(np.ones(4), truth) == (50, 0.5)
    assert np.isnan(eer_and_auc(np.ones(4), np.zeros(4))).all()


def test_each_bootstrap_round_equals_scikit_learn_with_that_rounds_weights():
    rng = np.random.default_rng(0)
    truth, units = rng.choice([-1, 0, 0, 0, 1], 20_000), rng.integers(6, size=20_000)
    scores = rng.normal(size=20_000) + (truth == 1) * units / 2
    rounds, scored = resampled_rocs(scores, truth, units, seed=4), truth >= 0
    for auc, weights in zip(rounds.auc[:5], resample_weights(6, seed=4), strict=False):
        theirs = roc_auc_score(truth[scored], scores[scored], sample_weight=weights[units[scored]])
        assert auc == pytest.approx(theirs, abs=1e-3)
