"""Frame metrics. Truth is 1 for the target and 0 for the rest; other frames are left out.

EER is in percent. A measure is NaN when either class is absent.
"""

from dataclasses import dataclass

import numpy as np

from nonlex.arrays import Array, Floats
from nonlex.evaluation.bootstrap import resample_weights

_BOOTSTRAP_STEPS = 400


@dataclass(frozen=True, eq=False)
class Roc:
    """False and true positive rates along the last axis, rising from (0, 0) to (1, 1)."""

    fpr: Floats
    tpr: Floats

    @property
    def auc(self) -> Floats:
        return np.asarray(np.trapezoid(self.tpr, self.fpr))

    @property
    def eer(self) -> Floats:
        """Where the curve, joined by straight lines, has as many misses as false alarms."""
        excess = self.fpr + self.tpr - 1
        after = np.maximum(1, (excess >= 0).argmax(axis=-1, keepdims=True))
        (x0, x1), (e0, e1) = (
            [np.take_along_axis(values, index, -1)[..., 0] for index in (after - 1, after)]
            for values in (self.fpr, excess)
        )
        return 100 * (x0 - e0 * (x1 - x0) / (e1 - e0))

    def thinned(self, points: int = 300) -> "Roc":
        """Few enough points to draw, spaced to suit both ROC and DET axes."""
        length = self.fpr + self.tpr
        wanted = 1 - np.cos(np.linspace(0, np.pi, points))
        keep = np.unique(np.minimum(np.searchsorted(length, wanted), len(length) - 1))
        return Roc(self.fpr[keep], self.tpr[keep])


def roc(scores: Floats, truth: Array) -> Roc:
    """The exact curve. Only the target's scores can be corners, so only they are looked up."""
    positive, negative = np.sort(scores[truth == 1]), np.sort(scores[truth == 0])
    if not len(positive) or not len(negative):
        return Roc(np.full(2, np.nan), np.full(2, np.nan))
    corners = positive[np.append(True, positive[1:] != positive[:-1])]

    def rates(ranked: Floats) -> Floats:
        below = np.stack([ranked.searchsorted(corners), ranked.searchsorted(corners, "right")], 1)
        return np.concatenate([[0], 1 - below.ravel()[::-1] / len(ranked), [1]])

    return Roc(rates(negative), rates(positive))


def eer_and_auc(scores: Floats, truth: Array) -> tuple[float, float]:
    curve = roc(scores, truth)
    return float(curve.eer), float(curve.auc)


def resampled_rocs(scores: Floats, truth: Array, units: Array, seed: int) -> Roc:
    """One curve for each bootstrap round. `units` numbers each frame's group from 0.

    Scores are binned at quantiles of both classes, so a round costs little however long the data.
    """
    n_units = int(units.max()) + 1
    classes = [truth == 0, truth == 1]
    steps = np.linspace(0, 1, _BOOTSTRAP_STEPS)
    edges = np.unique([np.quantile(scores[own], steps, method="lower") for own in classes])
    weights = resample_weights(n_units, seed).astype(float)
    rates = []
    for own in classes:
        cells = units[own] * len(edges) + len(edges) - edges.searchsorted(scores[own], "right")
        counts = np.bincount(cells, minlength=n_units * len(edges)).reshape(n_units, -1)
        above = weights @ np.pad(counts, ((0, 0), (1, 0))).cumsum(axis=1, dtype=float)
        rates.append(above / np.where(above[:, -1:] > 0, above[:, -1:], np.nan))
    return Roc(*rates)
