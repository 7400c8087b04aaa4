"""Moving a pair of mixtures so that their likelihood ratio tells the classes apart better.

EM makes each mixture describe its own class, mostly where the two do not meet. Maximum mutual
information training spends the same components on the border instead.
"""

import numpy as np
from scipy.special import expit, softmax

from nonlex.arrays import Array, Floats
from nonlex.models.gmm import Gmm, GmmPair
from nonlex.models.linear import scaling
from nonlex.training.adam import Adam

_BATCH, _RATE = 512, 0.005
# The features are far from independent, so their raw likelihood ratio is much too sure.
_SOFTNESS = 8


def _shares(frames: Floats, mixture: list[Floats]) -> tuple[Floats, Floats]:
    """Each frame's log-likelihood, up to a constant, and each component's share of it."""
    log_weights, means, log_precisions = mixture
    precisions = np.exp(log_precisions)
    constant = log_weights + (log_precisions - means**2 * precisions).sum(axis=1) / 2
    density = frames @ (means * precisions).T - frames**2 @ precisions.T / 2 + constant
    peak = density.max(axis=1, keepdims=True)
    density = np.exp(np.maximum(density - peak, -30))
    total = density.sum(axis=1, keepdims=True)
    return peak + np.log(total), density / total


def _gradients(frames: Floats, mixture: list[Floats], pull: Floats) -> list[Floats]:
    """Of the frames' log-densities under the components, each weighted by its `pull`."""
    _, means, log_precisions = mixture
    precisions, count = np.exp(log_precisions), pull.sum(axis=0)[:, None]
    first, second = pull.T @ frames, pull.T @ frames**2
    scatter = second - 2 * means * first + count * means**2
    return [count[:, 0], (first - count * means) * precisions, (count - scatter * precisions) / 2]


def sharpen(pair: GmmPair, frames: Floats, truth: Array, seed: int) -> GmmPair:
    """Lower the cross-entropy of the likelihood ratio."""
    steps = int(np.clip(len(frames) // 140, 60, 3000))
    rng = np.random.default_rng(seed)
    centre, spread = (array.astype(np.float32) for array in scaling(frames))
    mixtures = []
    for gmm in (pair.target, pair.other):
        arrays = (
            np.log(gmm.weights),
            (gmm.means - centre) / spread,
            np.log(spread**2 / gmm.variances),
        )
        mixtures.append([array.astype(np.float32) for array in arrays])
    target, other = mixtures
    adam = Adam(target + other, steps, _RATE)
    for rows in rng.integers(len(frames), size=(steps, _BATCH)):
        batch = (frames[rows] - centre) / spread
        (own, own_shares), (rest, rest_shares) = _shares(batch, target), _shares(batch, other)
        error = expit((own - rest) / _SOFTNESS) - truth[rows, None]
        pulls = (target, error * own_shares), (other, -error * rest_shares)
        adam.step([g for mixture, pull in pulls for g in _gradients(batch, mixture, pull)])

    def restored(log_weights: Floats, means: Floats, log_precisions: Floats) -> Gmm:
        variances = spread**2 / np.exp(log_precisions)
        return Gmm(softmax(log_weights.astype(float)), means * spread + centre, variances)

    return GmmPair(restored(*target), restored(*other))
