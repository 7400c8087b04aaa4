"""Linear classifiers: the challenge's baseline, the LDA fuser and logistic regression."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nonlex.arrays import Array, Floats


@dataclass(frozen=True, eq=False)
class Linear:
    weights: Floats
    bias: float

    def score(self, frames: Floats) -> Floats:
        return frames @ self.weights + np.float32(self.bias)


def scaling(frames: Floats) -> tuple[Floats, Floats]:
    """Each dimension's mean and standard deviation. A constant dimension is left unscaled."""
    spread = frames.std(axis=0, dtype=np.float64)
    return frames.mean(axis=0, dtype=np.float64), np.where(spread > 1e-8, spread, 1.0)


def _fit(estimator: Any, frames: Floats, truth: Array) -> Linear:
    """Fit on standardised frames, and fold the scaling into the weights."""
    centre, spread = scaling(frames)
    estimator.fit((frames - centre.astype(frames.dtype)) / spread.astype(frames.dtype), truth)
    weights = estimator.coef_[0] / spread
    return Linear(weights.astype(np.float32), float(estimator.intercept_[0] - weights @ centre))


def fit_linear_svm(frames: Floats, truth: Array, c: float) -> Linear:
    from sklearn.svm import LinearSVC

    return _fit(LinearSVC(C=c, dual=False, tol=1e-3), frames, truth)


def fit_lda(frames: Floats, truth: Array) -> Linear:
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    return _fit(LinearDiscriminantAnalysis(solver="lsqr"), frames.astype(np.float64), truth)


def fit_logistic(frames: Floats, truth: Array, c: float) -> Linear:
    from sklearn.linear_model import LogisticRegression

    return _fit(LogisticRegression(C=c, max_iter=500, tol=1e-3), frames, truth)
