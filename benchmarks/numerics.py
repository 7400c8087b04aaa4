"""The numeric kernels against the libraries' own routes, on one thread each."""

import tracemalloc
import warnings
from itertools import product

import numpy as np
import python_speech_features
from sklearn.mixture import GaussianMixture

from benchmarks import inputs
from benchmarks.timing import Race, agree, timed
from nonlex.corpora.read import read_corpus
from nonlex.features.grid import frame_truth
from nonlex.features.sampling import draw_balanced
from nonlex.features.sets import SETS
from nonlex.features.tracks import extract
from nonlex.models.gmm import initial, refined
from nonlex.models.svm import fit_projection, fit_svm_grid

GRID = list(product([1, 5], [0.005, 0.05, 0.1, 0.5]))
GAMMAS = (0.005, 0.05)


def _frames(name, duration_s):
    samples, features = inputs.samples(duration_s), SETS[name]
    return features.frames({track: extract(track, samples) for track in features.tracks})


def _peak_mb(job):
    tracemalloc.start()
    job()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def mfcc(duration_s):
    samples = inputs.samples(duration_s)
    centred = np.pad(samples, (120, 0))
    ours, ours_s = timed(lambda: extract("mfcc", samples))
    theirs, peer_s = timed(lambda: python_speech_features.mfcc(centred, winfunc=np.hamming))
    n = len(ours) - 1
    remark = agree("mfcc", np.abs(ours[:n] - theirs[:n]).max(), 0.05)
    return Race("mfcc", f"{duration_s} s", ours_s, peer_s, remark)


def gmm_fit(n_frames, components):
    frames = _frames("mfcc", n_frames // 100)
    start = initial(frames, components, np.random.default_rng(0))
    floor = 1e-6 * np.ones(frames.shape[1])

    def fit():
        return refined(start, lambda: [frames], len(frames), 5, floor)

    peer = GaussianMixture(
        components,
        covariance_type="diag",
        max_iter=5,
        tol=0,
        init_params="random_from_data",
        weights_init=start.weights,
        means_init=start.means,
        precisions_init=1 / start.variances,
    )
    # In float32, scikit-learn's variances collapse on the large input, and it asks for float64.
    doubles = frames.astype(float)
    ours, ours_s = timed(fit)
    with warnings.catch_warnings(action="ignore"):
        theirs, peer_s = timed(lambda: peer.fit(doubles))
        ours_mb, peer_mb = (
            frames.nbytes / 1e6 + _peak_mb(job) for job in (fit, lambda: peer.fit(doubles))
        )
    probe = frames[::10]
    remark = agree(
        "gmm_fit", abs(ours.log_likelihood(probe).mean() - theirs.score(doubles[::10])), 0.02
    )
    remark += f"; {ours_mb:.0f} MB against {peer_mb:.0f} MB, the frames included"
    return Race("gmm_fit", f"{n_frames} frames, {components} components", ours_s, peer_s, remark)


def _confirmations(n_frames):
    """All stacked MFCCs of an hour, reduced by PCA, and the rows and truth of a balanced draw."""
    frames = _frames("mfcc13_stacked", 3600)
    (recording,) = read_corpus(inputs.corpus(1, 3600)).recordings
    truth = frame_truth(recording.events, "confirmation", len(frames))
    rows = draw_balanced(truth, n_frames, seed=0)
    return fit_projection(frames[rows], 0.95)(frames), rows, truth[rows]


def _dlib_vectors(points):
    import dlib

    return dlib.vectors([dlib.vector(row) for row in points.tolist()])


def _dlib_fit(vectors, truth, gamma, c, epsilon):
    import dlib

    trainer = dlib.svm_c_trainer_radial_basis()
    trainer.gamma, trainer.epsilon = gamma, epsilon
    trainer.set_c(c)
    return trainer.train(vectors, dlib.array((2.0 * truth - 1).tolist()))


def svm_score(n_train, n_scored):
    frames, rows, truth = _confirmations(n_train)
    svm = fit_svm_grid(frames[rows], truth, 0.005, [(1, 0.001)]).point(0)
    decision = _dlib_fit(_dlib_vectors(svm.projection(frames[rows])), truth, 0.005, 1, 0.001)
    scored = frames[:n_scored]
    ours, ours_s = timed(lambda: svm.score(scored))
    theirs, peer_s = timed(lambda: [decision(v) for v in _dlib_vectors(svm.projection(scored))])
    remark = agree("svm_score", np.abs(ours - theirs).max(), 0.02)
    return Race(
        "svm_score", f"{n_scored} frames, {len(svm.vectors)} vectors", ours_s, peer_s, remark
    )


def svm_search(n_frames, n_folds=4):
    frames, rows, truth = _confirmations(n_frames)
    frames, fold = frames[rows], np.arange(len(rows)) * n_folds // len(rows)

    def ours():
        return [
            fit_svm_grid(frames[fold != k], truth[fold != k], gamma, GRID)
            .score(frames[fold == k])
            .T
            for k, gamma in product(range(n_folds), GAMMAS)
        ]

    def peer():
        scores = []
        for k in range(n_folds):
            scale = fit_projection(frames[fold != k], None)
            train, held = (_dlib_vectors(scale(frames[own])) for own in (fold != k, fold == k))
            for gamma in GAMMAS:
                decisions = [_dlib_fit(train, truth[fold != k], gamma, *point) for point in GRID]
                scores.append(np.array([[decision(v) for v in held] for decision in decisions]))
        return scores

    (our_scores, ours_s), (peer_scores, peer_s) = timed(ours), timed(peer)
    tightest = [np.abs(a[0] - b[0]).max() for a, b in zip(our_scores, peer_scores, strict=True)]
    remark = agree("svm_search", max(tightest), 0.05)
    return Race(
        "svm_search", f"{n_frames} frames, {n_folds} folds, 16 points", ours_s, peer_s, remark
    )
