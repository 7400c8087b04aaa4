import numpy as np
import pytest
from sklearn.mixture import GaussianMixture

from nonlex.models import kernels
from nonlex.models.gmm import fit_gmm, initial, refined

RNG = np.random.default_rng(0)
# Columns as unlike as formants in Hz and deltas are.
FRAMES = (
    (RNG.normal(size=(5000, 4)) + RNG.normal(0, 2, (6, 4))[RNG.integers(6, size=5000)])
    * [1, 200, 0.01, 5]
    + [0, 1500, 0, -40]
).astype(np.float32)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("components", [1, 4, 16])
@pytest.mark.parametrize("held", [0, 10**6])
def test_em_equals_scikit_learn_from_the_same_start(components, held, monkeypatch):
    monkeypatch.setattr("nonlex.models.gmm._HELD_VALUES", held)
    ours = initial(FRAMES, components, np.random.default_rng(1))
    theirs = GaussianMixture(
        components,
        covariance_type="diag",
        max_iter=5,
        tol=0,
        reg_covar=0,
        weights_init=ours.weights,
        means_init=ours.means,
        precisions_init=1 / ours.variances,
    ).fit(FRAMES.astype(float))
    ours = refined(ours, lambda: np.array_split(FRAMES, 3), len(FRAMES), 5, np.zeros(4))
    assert ours.weights == pytest.approx(theirs.weights_, rel=1e-3)
    assert ours.variances == pytest.approx(theirs.covariances_, rel=1e-3)
    assert ours.log_likelihood(FRAMES) == pytest.approx(theirs.score_samples(FRAMES), abs=2e-3)


def test_the_fit_does_not_depend_on_how_frames_are_blocked():
    whole = fit_gmm(lambda: [FRAMES], 5000, 8, seed=3)
    pieces = fit_gmm(lambda: [FRAMES[:0], *np.array_split(FRAMES, 7)], 5000, 8, seed=3)
    assert pieces.log_likelihood(FRAMES) == pytest.approx(whole.log_likelihood(FRAMES), abs=1e-3)


def test_repeated_frames_and_constant_columns_meet_the_variance_floor():
    frames = np.column_stack([np.repeat([0, 1], 50), np.ones(100)]).astype(np.float32)
    gmm = fit_gmm(lambda: [frames], 100, 8, seed=0)
    assert gmm.variances[:, 0].min() == pytest.approx(0.01 * 0.25)
    assert np.isfinite(gmm.log_likelihood(frames + 100)).all()


def test_each_stored_kernel_is_its_source():
    from onnx import load, parser

    sources = list(kernels.FOLDER.glob("*.onnxtxt"))
    assert len(sources) == len(list(kernels.FOLDER.glob("*.onnx"))) > 0
    for source in sources:
        assert (
            parser.parse_model(source.read_text()).graph == load(source.with_suffix(".onnx")).graph
        )
