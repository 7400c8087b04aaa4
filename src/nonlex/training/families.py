"""The families of detector: a feature set, and how a classifier is fitted to its frames."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from nonlex.arrays import Array, Floats
from nonlex.features.sampling import draw_balanced
from nonlex.models.classifier import Classifier
from nonlex.models.fusion import FusedGmm, fuser_input, pair_outputs
from nonlex.models.gmm import Gmm, GmmPair, fit_gmm
from nonlex.models.linear import fit_lda, fit_logistic
from nonlex.models.svm import fit_svm_grid


@dataclass(frozen=True)
class Family:
    """`fit` takes frames, their truth and a seed. It gets at most this many of each class."""

    features: str
    fit: Callable[[Floats, Array, int], Classifier]
    positives: int
    negatives: int


def _mixture(frames: Floats, seed: int, most: int = 64, variance_floor: float = 0.01) -> Gmm:
    # Neighbouring frames are nearly copies, so a component needs a few seconds of them.
    components = int(np.clip(len(frames) // 300, 1, most))
    return fit_gmm(
        lambda: [frames], len(frames), components, seed=seed, variance_floor=variance_floor
    )


def _gmm(frames: Floats, truth: Array, seed: int) -> GmmPair:
    return GmmPair(_mixture(frames[truth == 1], seed), _mixture(frames[truth == 0], seed))


def _sharpened(frames: Floats, truth: Array, seed: int) -> GmmPair:
    from nonlex.training.discriminative import sharpen

    # Broad components overlap, so that every one of them feels the frames on the border.
    target = _mixture(frames[truth == 1], seed, 16, variance_floor=0.3)
    other = _mixture(frames[truth == 0][::4], seed, 32, variance_floor=0.3)
    return sharpen(GmmPair(target, other), frames, truth, seed)


def _fused(frames: Floats, truth: Array, seed: int, widths: tuple[int, ...]) -> FusedGmm:
    """The fuser is fitted on frames that the mixtures behind its inputs have not seen."""

    def pairs(rows: Array) -> tuple[GmmPair, ...]:
        parts = np.split(frames[rows], np.cumsum(widths[:-1]), axis=1)
        return tuple(_gmm(part, truth[rows], seed) for part in parts)

    rank = np.where(truth == 1, np.cumsum(truth == 1), np.cumsum(truth == 0))
    early = rank <= np.where(truth == 1, rank[truth == 1][-1], rank[truth == 0][-1]) // 2
    ratios = fuser_input(pair_outputs(pairs(early), frames[~early]), "llr")
    return FusedGmm(pairs(np.ones(len(truth), bool)), "llr", fit_lda(ratios, truth[~early]))


def _svm(frames: Floats, truth: Array, seed: int) -> Classifier:
    """Brandt et al.'s best setting for stacked MFCCs (Table 5)."""
    rows = draw_balanced(truth, 4000, seed)
    return fit_svm_grid(frames[rows], truth[rows], 0.005, [(1, 0.5)], variance=0.95).point(0)


def _logistic(frames: Floats, truth: Array, seed: int) -> Classifier:
    return fit_logistic(frames, truth, c=0.01)


FAMILIES = {
    "gmm": Family("mfcc", _gmm, 50_000, 100_000),
    "fusion": Family("all_both", partial(_fused, widths=(39, 8, 14, 8, 28)), 50_000, 100_000),
    "svm": Family("mfcc13_stacked", _svm, 4000, 4000),
    "light": Family("light", _sharpened, 40_000, 400_000),
    "encoder": Family("encoder", _logistic, 10_000, 30_000),
}
