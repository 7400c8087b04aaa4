"""What the figures' panels show: curves, box plots, the grid, fusion and the held-out speakers."""

from collections.abc import Callable, Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from scipy.special import ndtri

from nonlex.arrays import Floats
from nonlex.studies.jobs import Row, grouped
from nonlex.studies.report import published
from nonlex.studies.report.canvas import COLOURS, DASHES, legend_below, shortened

_DET_TICKS = (0.1, 1, 5, 20, 50, 80)
_DIAGONAL = "#aab2bc"
BLUE, RED = COLOURS[:2]


def _lines(
    axes: Axes,
    rows: Sequence[Row],
    name: str,
    order: Sequence[str],
    place: Callable[[Floats, Floats], tuple[Floats, Floats]],
    figure: str,
) -> None:
    """Each row's curve, or its one point. Its place in `order` gives its colour in all panels."""
    for row in rows:
        number, text = order.index(row[name]), shortened(row[name])
        style: Row = {"color": COLOURS[number % len(COLOURS)]}
        if "point" in row:
            style |= {"marker": "D", "linestyle": "", "label": f"{text} (events only)"}
        else:
            label = f"{text} ({figure.format(**row)})"
            style |= {"linestyle": DASHES[number % len(DASHES)], "label": label}
        axes.plot(*place(*np.transpose(row.get("curve") or [row["point"]])), **style)


def roc(rows: Sequence[Row], name: str, order: Sequence[str], axes: Axes) -> None:
    """ROC curves, each called by its row's `name`."""
    axes.plot([0, 100], [0, 100], color=_DIAGONAL, linewidth=0.7)
    _lines(axes, rows, name, order, lambda fpr, tpr: (100 * fpr, 100 * tpr), "{auc:.3f}")
    axes.set(xlim=(-1, 100), xlabel="False positive rate (%)")
    axes.set(ylim=(0, 101), ylabel="True positive rate (%)")
    legend_below(axes, 1 if name == "detector" else 2, "AUC in brackets")


def _deviate(rates: Floats) -> Floats:
    return ndtri(np.clip(rates, 1e-6, 1 - 1e-6))


def det(rows: Sequence[Row], name: str, order: Sequence[str], axes: Axes) -> None:
    """DET curves: both axes are normal deviates, and the EER lies on the diagonal."""
    ticks = _deviate(np.array(_DET_TICKS) / 100)
    limits = ticks[0], float(ndtri(0.9))

    def place(fpr: Floats, tpr: Floats) -> tuple[Floats, Floats]:
        # A single point beyond the axes is drawn on their edge.
        x, y = _deviate(fpr), _deviate(1 - tpr)
        return (x, y) if len(x) > 1 else (x.clip(*limits), y.clip(*limits))

    axes.plot(limits, limits, color=_DIAGONAL, linewidth=0.7)
    _lines(axes, rows, name, order, place, "{eer:.1f}")
    axes.set_xticks(ticks, map(str, _DET_TICKS))
    axes.set_yticks(ticks, map(str, _DET_TICKS))
    axes.set(xlim=limits, xlabel="False alarm rate (%)", ylim=limits, ylabel="Miss rate (%)")
    legend_below(axes, 1 if name == "detector" else 2, "EER (%) in brackets")


def _name_rows(axes: Axes, names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.grid(False, axis="y")


def boxes(rows: Sequence[Row], label: str, axes: Axes) -> None:
    """One measure's box for each class. That of `label` stands out."""
    places = np.arange(len(rows))
    low, q1, median, q3, high = (
        np.array([row[key] for row in rows]) for key in ("low", "q1", "median", "q3", "high")
    )
    colours = [COLOURS[5] if row["class"] == label else "#dde1e6" for row in rows]
    axes.use_sticky_edges = False
    axes.hlines(places, low, high, "black", linewidth=0.8, zorder=1)
    axes.barh(places, q3 - q1, 0.6, q1, color=colours, edgecolor="black", linewidth=0.8, zorder=2)
    axes.vlines(median, places - 0.3, places + 0.3, "black", zorder=3)
    axes.locator_params("x", nbins=6)
    axes.set_xlabel(rows[0]["measure"])
    _name_rows(axes, [row["class"] for row in rows])


def grid(rows: Sequence[Row], axes: Axes) -> None:
    """One feature set's EER by median filter, with a line for each number of components."""
    lines = sorted(grouped(rows, "components").items())
    colours = colormaps["viridis"](np.linspace(0.85, 0, len(lines)))
    for number, (components, own) in enumerate(lines):
        medians, eers = zip(*sorted((row["median"], row["eer"]) for row in own), strict=True)
        marker = "osD^v<>"[number % 7]
        axes.plot(
            medians, eers, color=colours[number], marker=marker, ms=3, label=f"{components:.0f}"
        )
    medians = tuple(sorted(grouped(rows, "median")))
    ticks = medians[:: 1 + (len(medians) - 1) // 7]
    axes.set_xticks(ticks, ["none" if tick == 1 else f"{tick:.0f}" for tick in ticks])
    axes.set(xlabel="Median filter (frames of 10 ms)", ylabel="EER on dev (%)")
    legend_below(axes, 4, "Components")


def fusion(rows: Sequence[Row], axes: Axes) -> None:
    """Each system's EER before and after the filter, and the paper's."""
    places = range(len(rows))

    def values(key: str) -> list[float]:
        return [row.get(key, np.nan) for row in rows]

    axes.hlines(places, values("eer_low"), values("eer_high"), BLUE)
    axes.plot(values("eer"), places, "o", color=BLUE, label="filtered, 95% interval")
    axes.plot(values("eer_raw"), places, "o", color=BLUE, mfc="white", label="unfiltered")
    theirs = [published.eer(row).get("eer", np.nan) for row in rows]
    axes.plot(theirs, np.add(places, 0.25), "D", color=RED, ms=3, label="paper, on SVC, filtered")
    axes.set_xlim(left=0)
    axes.set_xlabel("EER on dev (%)")
    _name_rows(axes, list(map(published.system_name, rows)))
    legend_below(axes, 2)


def speakers(rows: Sequence[Row], unit: str, axes: Axes) -> None:
    """A dot for each held-out speaker, with its area by confirmations, and their weighted mean."""
    sets = grouped(rows, "features")
    most = max(row["confirmations"] for row in rows)
    places, accuracies, sizes, means = [], [], [], []
    for place, own in enumerate(sets.values()):
        accuracy, weights = np.transpose([(row["accuracy"], row["confirmations"]) for row in own])
        places += list(place + np.linspace(-0.3, 0.3, len(own) + 2)[1:-1])
        accuracies += list(accuracy)
        sizes += list(4 + 26 * weights / most)
        means.append(np.average(accuracy, weights=weights))
    axes.scatter(accuracies, places, sizes, BLUE, alpha=0.6, linewidths=0, label=f"one {unit}")
    axes.plot(means, range(len(sets)), "|", color=RED, ms=10, mew=1.5, label="weighted mean")
    axes.set(xlim=(-2, 102), xlabel="Frame accuracy (%)")
    _name_rows(axes, list(sets))
    legend_below(axes, 2)
