"""ROC and DET curves."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from scipy.special import ndtri

from nonlex.arrays import Floats
from nonlex.studies.jobs import Row
from nonlex.studies.report.figures.canvas import COLOURS, DASHES, legend_below

_DET_TICKS = (0.1, 1, 5, 20, 50, 80)
_DIAGONAL = "#aab2bc"


def _line(axes: Axes, x: Floats, y: Floats, number: int, label: str) -> None:
    colour, dashes = COLOURS[number % len(COLOURS)], DASHES[number % len(DASHES)]
    axes.plot(x, y, color=colour, linestyle=dashes, label=label)


def roc(rows: Sequence[Row], name: str, order: Sequence[str], axes: Axes) -> None:
    """Each row's `name` has its colour from its place in `order`, the same in every panel."""
    axes.plot([0, 100], [0, 100], color=_DIAGONAL, linewidth=0.7)
    for row in rows:
        fpr, tpr = 100 * np.transpose(row["curve"])
        _line(axes, fpr, tpr, order.index(row[name]), f"{row[name]} ({row['auc']:.3f})")
    axes.set(xlim=(-1, 100), xlabel="False positive rate (%)")
    axes.set(ylim=(0, 101), ylabel="True positive rate (%)")
    legend_below(axes, 2, "AUC in brackets")


def _deviate(rates: Floats) -> Floats:
    return ndtri(np.clip(rates, 1e-6, 1 - 1e-6))


def det(rows: Sequence[Row], name: str, order: Sequence[str], axes: Axes) -> None:
    """Both axes are normal deviates. The diagonal is where the EER lies."""
    ticks = _deviate(np.array(_DET_TICKS) / 100)
    limits = ticks[0], float(ndtri(0.9))
    axes.plot(limits, limits, color=_DIAGONAL, linewidth=0.7)
    for row in rows:
        fpr, tpr = np.transpose(row["curve"])
        label = f"{row[name]} ({row['eer']:.1f})"
        _line(axes, _deviate(fpr), _deviate(1 - tpr), order.index(row[name]), label)
    axes.set_xticks(ticks, map(str, _DET_TICKS))
    axes.set_yticks(ticks, map(str, _DET_TICKS))
    axes.set(xlim=limits, xlabel="False alarm rate (%)", ylim=limits, ylabel="Miss rate (%)")
    legend_below(axes, 2, "EER (%) in brackets")
