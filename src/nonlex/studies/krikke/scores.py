"""Scoring the GMMs, their fusers and the baseline over the grid: Tables 2 to 5 and Figure 3."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from nonlex.arrays import Array, Floats
from nonlex.detection.head import Smoothing
from nonlex.evaluation.frames import roc
from nonlex.features.grid import UNSCORED
from nonlex.features.sampling import draw
from nonlex.models.fusion import fuser_input
from nonlex.models.linear import fit_lda, fit_linear_svm
from nonlex.studies.comparison import assess
from nonlex.studies.jobs import Row, noted, read_json, write_json
from nonlex.studies.krikke.design import paper_setting
from nonlex.studies.krikke.frames import Subset, load_subsets

# Far more than a fuser's nine parameters need. Larger subsets are thinned evenly.
_MOST_FRAMES = 1_000_000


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


def _tagged(result: Mapping[str, list[Row]], **columns: str) -> dict[str, list[Row]]:
    return {name: [columns | row for row in rows] for name, rows in result.items()}


def load_point(path: str) -> Scored:
    """A grid point's (frames, 2) log-likelihoods."""
    point = read_json(path)
    if not point["fitted"]:
        return Scored({}, point["note"])
    with np.load(Path(path).with_suffix(".npz")) as stored:
        return Scored({name: stored[name] for name in ("even", "dev")}, point["note"])


def write_gmm_rows(
    truth: str, points: Sequence[str], label: str, features: str, output: str, **grid: Any
) -> None:
    """Write one feature set's rows. `points` are the files of the grid's components, in order."""

    def score(components: int) -> Scored:
        point = load_point(points[grid["components"].index(components)])
        return Scored(
            {name: lls[:, 0] - lls[:, 1] for name, lls in point.scores.items()}, point.note
        )

    result = sweep(score, load_subsets(truth), paper_setting(label, features), **grid)
    write_json(output, _tagged(result, label=label, features=features))


def fuse(points: Sequence[Scored], even_truth: Array, kind: str) -> Scored:
    """Fit the fuser on the even subset, and apply it to both subsets."""
    if not points[0].scores:
        return points[0]
    rows = np.flatnonzero(even_truth != UNSCORED)
    rows = rows[:: 1 + len(rows) // _MOST_FRAMES]
    if np.bincount(even_truth[rows], minlength=2).min() < 2:
        return Scored({}, "skipped: the even subset holds only one class")
    inputs = {name: fuser_input([p.scores[name] for p in points], kind) for name in ("even", "dev")}
    fuser = fit_lda(inputs["even"][rows], even_truth[rows])
    return Scored({name: fuser.score(values) for name, values in inputs.items()}, points[0].note)


def write_fusion_rows(
    truth: str,
    points: Sequence[str],
    label: str,
    features: str,
    kind: str,
    output: str,
    **grid: Any,
) -> None:
    """Write one fuser's rows. `points` holds, for each fused set in turn, its components' files."""
    subsets, components = load_subsets(truth), grid["components"]

    def score(count: int) -> Scored:
        own = points[components.index(count) :: len(components)]
        return fuse([load_point(path) for path in own], subsets["even"].truth, kind)

    result = sweep(score, subsets, paper_setting(label, features), **grid)
    write_json(output, _tagged(result, label=label, input=kind, features=features))


def baseline_row(
    truth: str,
    matrix: str,
    label: str,
    *,
    c: float,
    garbage_share: float,
    max_frames: int,
    seed: int,
) -> Row:
    """The 2013 challenge's baseline: a linear SVM on `compare`, with the garbage downsampled."""
    odd, even, dev = load_subsets(truth).values()
    both = np.concatenate([odd.truth, even.truth])
    train = Subset(0, both, np.empty(0), np.empty(0))
    garbage = min(max_frames // 2, int(np.ceil(garbage_share * np.count_nonzero(both == 0))))
    keep = np.zeros(len(both), bool)
    keep[draw(both, max_frames // 2, garbage, seed)] = True
    point = Scored({}, "skipped: the training set holds only one class")
    if len(np.unique(both[keep])) == 2:
        svm = fit_linear_svm(np.concatenate(list(train.blocks([matrix], keep))), both[keep], c)
        scores = np.concatenate([svm.score(block) for block in dev.blocks([matrix])])
        point = Scored({"dev": scores}, "linear SVM on compare: no components, no filter")
    row = {"label": label, "features": "baseline", "setting": "paper", "components": 0, "median": 1}
    return row | summary(point, dev, 1, seed)
