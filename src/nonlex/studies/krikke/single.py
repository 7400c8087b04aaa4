"""One feature set's log-likelihood ratios over the grid: Tables 2 and 3, and Figure 3."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nonlex.studies.jobs import read_json, write_json
from nonlex.studies.krikke.design import paper_setting
from nonlex.studies.krikke.matrices import load_subsets
from nonlex.studies.krikke.sweep import Scored, sweep, tagged


def load_point(path: str) -> Scored:
    """A grid point's (frames, 2) log-likelihoods."""
    point = read_json(path)
    if not point["fitted"]:
        return Scored({}, point["note"])
    with np.load(Path(path).with_suffix(".npz")) as stored:
        return Scored({name: stored[name] for name in ("even", "dev")}, point["note"])


def summarise(
    truth: str, points: Sequence[str], label: str, features: str, output: str, **grid: Any
) -> None:
    """`points` are the files of the grid's components, in order."""

    def score(components: int) -> Scored:
        point = load_point(points[grid["components"].index(components)])
        return Scored(
            {name: lls[:, 0] - lls[:, 1] for name, lls in point.scores.items()}, point.note
        )

    result = sweep(score, load_subsets(truth), paper_setting(label, features), **grid)
    write_json(output, tagged(result, label=label, features=features))
