"""The 2013 challenge's baseline: a linear SVM on `compare`, with the garbage class downsampled."""

import numpy as np

from nonlex.features.sampling import draw
from nonlex.models.linear import fit_linear_svm
from nonlex.studies.jobs import Row
from nonlex.studies.krikke.matrices import Subset, load_subsets
from nonlex.studies.krikke.sweep import Scored, summary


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
