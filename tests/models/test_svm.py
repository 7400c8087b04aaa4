import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

from nonlex.models.fusion import fuser_input
from nonlex.models.linear import fit_lda, fit_linear_svm
from nonlex.models.svm import SOLVERS, fit_projection, fit_svm_grid

RNG = np.random.default_rng(0)
HIDDEN = RNG.normal(size=(900, 4))
FRAMES = (HIDDEN @ RNG.normal(0, 30, (4, 10)) + RNG.normal(500, 1, (900, 10))).astype(np.float32)
TRUTH = (HIDDEN[:, 0] ** 2 + HIDDEN[:, 1] + RNG.normal(0, 0.5, 900) > 1).astype(np.int8)
GRID = [(1, 1e-4), (5, 1e-4)]


@pytest.mark.parametrize("solver", ["smo", "sklearn"])
@pytest.mark.parametrize("variance", [None, 0.95])
def test_a_grid_equals_scikit_learns_pipeline_at_each_point(variance, solver):
    svms = fit_svm_grid(FRAMES[:600], TRUTH[:600], 0.05, GRID, variance=variance, solver=solver)
    for i, (c, epsilon) in enumerate(GRID):
        steps = [
            StandardScaler(),
            PCA(variance, whiten=bool(variance)),
            SVC(C=c, gamma=0.05, tol=epsilon),
        ]
        theirs = make_pipeline(*steps).fit(FRAMES[:600].astype(float), TRUTH[:600])
        expected = theirs.decision_function(FRAMES[600:].astype(float))
        assert svms.score(FRAMES[600:])[:, i] == pytest.approx(expected, abs=5e-3)
        assert svms.point(i).score(FRAMES[600:]) == pytest.approx(expected, abs=5e-3)
        assert svms.vectors.shape[1] == theirs[1].n_components_


def test_each_kept_component_has_unit_variance_as_in_dlib():
    points = fit_projection(FRAMES, 0.95)(FRAMES)
    assert 1 < points.shape[1] < FRAMES.shape[1]
    assert np.cov(points.T) == pytest.approx(np.eye(points.shape[1]), abs=1e-3)


@given(st.integers(0, 99), st.integers(1, 6), st.sampled_from([0.005, 0.5]), st.integers(2, 80))
def test_every_point_of_a_grid_meets_its_own_stopping_rule(seed, size, gamma, count):
    """Rounding makes repeated points, also with both labels."""
    rng = np.random.default_rng(seed)
    points = rng.normal(size=(count, size)).round(1).astype(np.float32)
    signs = np.append([1, -1], np.where(points[2:, 0] + rng.normal(size=count - 2) > 0.5, 1, -1))
    grid = [(c, epsilon) for c in (0.1, 5) for epsilon in (0.05, 0.5, 1e-4)]
    weights, bias = SOLVERS["smo"](points, signs, gamma, grid)
    kernel = rbf_kernel(points.astype(float), gamma=gamma)
    for own, offset, (c, epsilon) in zip(weights.T, bias, grid, strict=True):
        alphas, margins = own * signs, signs * (kernel @ own + offset)
        assert own.sum() == pytest.approx(0, abs=1e-6) and 0 <= alphas.min() <= alphas.max() <= c
        assert (margins[alphas < c] > 1 - epsilon - 1e-4).all()
        assert (margins[alphas > 0] < 1 + epsilon + 1e-4).all()


def test_a_point_does_not_depend_on_the_rest_of_its_grid():
    grid = [(1, 0.5), (5, 0.05), (1, 0.005)]
    together = fit_svm_grid(FRAMES, TRUTH, 0.05, grid).score(FRAMES)
    alone = [fit_svm_grid(FRAMES, TRUTH, 0.05, [point]).score(FRAMES)[:, 0] for point in grid]
    assert pytest.approx(np.array(alone), abs=1e-4) == together.T
    assert np.abs(alone[0] - alone[2]).max() > 0.01


def test_dlib_agrees(need_module):
    need_module("dlib")
    frames, truth = np.vstack([FRAMES[:600], FRAMES[:20]]), np.append(TRUTH[:600], TRUTH[:20])
    dlib, libsvm, smo = (
        fit_svm_grid(frames, truth, 0.05, GRID, solver=solver).score(FRAMES[600:])
        for solver in ("dlib", "sklearn", "smo")
    )
    assert dlib == pytest.approx(libsvm, abs=5e-3)
    assert dlib == pytest.approx(smo, abs=5e-3)


def test_linear_models_fold_their_scaling_into_the_weights():
    svm = make_pipeline(StandardScaler(), LinearSVC(C=0.1, dual=False)).fit(FRAMES, TRUTH)
    ours = fit_linear_svm(FRAMES, TRUTH, 0.1).score(FRAMES)
    assert ours == pytest.approx(svm.decision_function(FRAMES), abs=0.02)
    lda = LinearDiscriminantAnalysis().fit(FRAMES.astype(float), TRUTH)
    assert fit_lda(FRAMES, TRUTH).score(FRAMES) == pytest.approx(
        lda.decision_function(FRAMES), abs=0.02
    )


def test_a_fuser_takes_log_likelihoods_or_their_ratios():
    outputs = [np.array([[5.0, 2.0]]), np.array([[1.0, 7.0]])]
    assert fuser_input(outputs, "lls").tolist() == [[5, 2, 1, 7]]
    assert fuser_input(outputs, "llr").tolist() == [[3, -6]]
