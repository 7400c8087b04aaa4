import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

from nonlex.models.fusion import fuser_input
from nonlex.models.linear import fit_lda, fit_linear_svm
from nonlex.models.svm import fit_svm_grid

RNG = np.random.default_rng(0)
HIDDEN = RNG.normal(size=(900, 4))
FRAMES = (HIDDEN @ RNG.normal(0, 30, (4, 10)) + RNG.normal(500, 1, (900, 10))).astype(np.float32)
TRUTH = (HIDDEN[:, 0] ** 2 + HIDDEN[:, 1] + RNG.normal(0, 0.5, 900) > 1).astype(np.int8)
GRID = [(1, 1e-4), (5, 1e-4)]


@pytest.mark.parametrize("variance", [None, 0.95])
def test_a_grid_equals_scikit_learns_pipeline_at_each_point(variance):
    svms = fit_svm_grid(FRAMES[:600], TRUTH[:600], 0.05, GRID, variance=variance)
    for i, (c, epsilon) in enumerate(GRID):
        steps = [StandardScaler(), PCA(variance), SVC(C=c, gamma=0.05, tol=epsilon)]
        theirs = make_pipeline(*steps).fit(FRAMES[:600].astype(float), TRUTH[:600])
        expected = theirs.decision_function(FRAMES[600:].astype(float))
        assert svms.score(FRAMES[600:])[:, i] == pytest.approx(expected, abs=5e-3)
        assert svms.point(i).score(FRAMES[600:]) == pytest.approx(expected, abs=5e-3)
        assert svms.vectors.shape[1] == theirs[1].n_components_


def test_the_two_solvers_agree(need_module):
    need_module("dlib")
    frames, truth = np.vstack([FRAMES[:600], FRAMES[:20]]), np.append(TRUTH[:600], TRUTH[:20])
    dlib, libsvm = (
        fit_svm_grid(frames, truth, 0.05, GRID, solver=solver).score(FRAMES[600:])
        for solver in ("dlib", "sklearn")
    )
    assert dlib == pytest.approx(libsvm, abs=5e-3)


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
