"""The panels that belong to one study: box plots, the grid, fusion and the held-out speakers."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from nonlex.studies.jobs import Row
from nonlex.studies.report import published
from nonlex.studies.report.figures.canvas import COLOURS, legend_below
from nonlex.studies.report.run import grouped

BLUE, RED = COLOURS[:2]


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
