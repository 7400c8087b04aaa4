"""Scoring a classifier over the grid of components and median filters (5.2)."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from nonlex.arrays import Array, Floats
from nonlex.detection.smoothing import Smoothing
from nonlex.evaluation.frames import roc
from nonlex.studies.curves import assess, noted
from nonlex.studies.jobs import Row
from nonlex.studies.krikke.matrices import Subset


@dataclass(frozen=True, eq=False)
class Scored:
    """One grid point's frame scores by subset, or none if it was skipped."""

    scores: Mapping[str, Floats]
    note: str = ""


def filtered(scores: Floats, lengths: Array, median: int) -> Floats:
    """Median-filter many recordings in one pass. Repeated edge frames keep them apart."""
    if median == 1:
        return scores
    ends = np.cumsum(lengths)
    repeats = np.ones(len(scores), np.intp)
    repeats[ends - lengths] += median // 2
    repeats[ends - 1] += median // 2
    runs = np.column_stack(
        [np.full_like(lengths, median // 2), lengths, np.full_like(lengths, median // 2)]
    )
    real = np.tile([False, True, False], len(lengths)).repeat(runs.ravel())
    return Smoothing("median", median)(scores.repeat(repeats))[real]


def summary(point: Scored, dev: Subset, median: int, seed: int) -> Row:
    """A row of Tables 2 to 5."""
    if not point.scores:
        return {"note": point.note}
    raw = roc(point.scores["dev"], dev.truth)
    scores = filtered(point.scores["dev"], dev.lengths, median)
    row = assess(scores, dev.truth, dev.units.repeat(dev.lengths), seed)
    return noted(row | {"eer_raw": float(raw.eer), "auc_raw": float(raw.auc)}, point.note)


def sweep(
    score: Callable[[int], Scored],
    subsets: Mapping[str, Subset],
    paper: tuple[int, int],
    *,
    components: Sequence[int],
    medians: Sequence[int],
    seed: int,
) -> dict[str, list[Row]]:
    """The `grid` on dev, and the `settings`: the paper's, and the best on the even subset."""
    grid, ranking = [], []
    for count in components:
        point = score(count)
        for median in medians:
            row: Row = {"components": count, "median": median, "note": point.note}
            if point.scores:
                even, dev = (
                    roc(
                        filtered(point.scores[name], subsets[name].lengths, median),
                        subsets[name].truth,
                    )
                    for name in ("even", "dev")
                )
                row |= {"eer": float(dev.eer), "auc": float(dev.auc), "eer_even": float(even.eer)}
                if np.isfinite(even.eer):
                    ranking.append((row["eer_even"], count, median))
                if not np.isfinite(even.eer + dev.eer):
                    row = noted(row, "the even or the dev subset holds only one class")
            grid.append(row)
    chosen = {"paper": paper} if paper[0] in components and paper[1] in medians else {}
    if ranking:
        chosen["selected"] = min(ranking)[1:]
    settings = [
        {"setting": setting, "components": count, "median": median}
        | summary(score(count), subsets["dev"], median, seed)
        for setting, (count, median) in chosen.items()
    ]
    if not ranking:
        settings.append(
            {"setting": "selected", "note": "skipped: too few events to choose a setting"}
        )
    return {"grid": grid, "settings": settings}


def tagged(result: Mapping[str, list[Row]], **columns: str) -> dict[str, list[Row]]:
    return {name: [columns | row for row in rows] for name, rows in result.items()}
