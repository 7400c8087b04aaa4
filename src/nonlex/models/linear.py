"""Linear classifiers: a network's heads, the challenge's baseline and the LDA fuser."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nonlex.arrays import Array, Floats

_BLOCK = 4096


@dataclass(frozen=True, eq=False)
class Linear:
    weights: Floats
    bias: float

    def score(self, frames: Floats) -> Floats:
        return frames @ self.weights + np.float32(self.bias)


def scaling(frames: Floats) -> tuple[Floats, Floats]:
    """Each dimension's mean and standard deviation. A constant dimension is left unscaled."""
    centre = frames.mean(axis=0, dtype=np.float64)
    # In blocks, because NumPy's own would copy all the frames as float64.
    squares = (np.square(frames[i : i + _BLOCK] - centre) for i in range(0, len(frames), _BLOCK))
    spread = np.sqrt(sum(block.sum(axis=0) for block in squares) / len(frames))
    return centre, np.where(spread > 1e-8, spread, 1.0)


def _fit(estimator: Any, frames: Floats, truth: Array) -> Linear:
    """Fit on standardised frames, and fold the scaling into the weights."""
    centre, spread = scaling(frames)
    standardised = frames - centre.astype(frames.dtype)
    standardised /= spread.astype(frames.dtype)
    estimator.fit(standardised, truth)
    weights = estimator.coef_[0] / spread
    return Linear(weights.astype(np.float32), float(estimator.intercept_[0] - weights @ centre))


def fit_linear_svm(frames: Floats, truth: Array, c: float) -> Linear:
    from sklearn.svm import LinearSVC

    return _fit(LinearSVC(C=c, dual=False, tol=1e-3), frames, truth)


def fit_lda(frames: Floats, truth: Array) -> Linear:
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    return _fit(LinearDiscriminantAnalysis(solver="lsqr"), frames.astype(np.float64), truth)
