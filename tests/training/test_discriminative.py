import numpy as np

from nonlex.models.gmm import GmmPair, fit_gmm
from nonlex.training.discriminative import sharpen


def test_it_finds_a_border_that_diagonal_mixtures_miss():
    # Only the difference of the two dimensions tells the classes apart.
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=140_000).astype(np.int8)
    frames = (rng.normal(7, 3, (len(truth), 1)) + rng.normal(0, 0.3, (len(truth), 2))).astype("f4")
    frames[:, 0] += 2 * truth
    classes = [frames[truth == value] for value in (1, 0)]
    pair = GmmPair(*(fit_gmm(lambda c=c: [c], len(c), 1, seed=0) for c in classes))

    def accuracy(pair):
        scores = pair.score(frames)
        return ((scores > np.median(scores)) == truth).mean()

    assert accuracy(pair) < 0.7
    assert accuracy(sharpen(pair, frames, truth, 0)) > 0.9
