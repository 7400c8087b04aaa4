"""LDA fusion of the feature sets' GMMs: Tables 4 and 5."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from nonlex.arrays import Array
from nonlex.features.grid import UNSCORED
from nonlex.models.fusion import fuser_input
from nonlex.models.linear import fit_lda
from nonlex.studies.jobs import write_json
from nonlex.studies.krikke.design import paper_setting
from nonlex.studies.krikke.matrices import load_subsets
from nonlex.studies.krikke.single import load_point
from nonlex.studies.krikke.sweep import Scored, sweep, tagged

# Far more than nine parameters need. Larger subsets are thinned evenly.
_MOST_FRAMES = 1_000_000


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


def summarise(
    truth: str,
    points: Sequence[str],
    label: str,
    features: str,
    kind: str,
    output: str,
    **grid: Any,
) -> None:
    """`points` holds, for each fused set in turn, the files of the grid's components."""
    subsets, components = load_subsets(truth), grid["components"]

    def score(count: int) -> Scored:
        own = points[components.index(count) :: len(components)]
        return fuse([load_point(path) for path in own], subsets["even"].truth, kind)

    result = sweep(score, subsets, paper_setting(label, features), **grid)
    write_json(output, tagged(result, label=label, input=kind, features=features))
