"""The figures that every study reports for a set of frame scores."""

import numpy as np

from nonlex.arrays import Array, Floats
from nonlex.evaluation.bootstrap import interval
from nonlex.evaluation.frames import resampled_rocs, roc
from nonlex.studies.jobs import Row


def assess(scores: Floats, truth: Array, units: Array, seed: int) -> Row:
    """EER and AUC with their intervals, the ROC `curve`, and each bootstrap round's EER.

    `units` numbers each frame's group. Measures are NaN if a class is absent, and intervals also
    if there is only one group.
    """
    curve = roc(scores, truth)
    row: Row = {"eer": float(curve.eer), "auc": float(curve.auc), "curve": [], "eer_rounds": []}
    eers: Floats = np.empty(0)
    aucs = eers
    if np.isfinite(row["auc"]):
        thinned = curve.thinned()
        row["curve"] = np.column_stack([thinned.fpr, thinned.tpr]).tolist()
        if units.min() < units.max():
            rounds = resampled_rocs(scores, truth, units, seed)
            eers, aucs = rounds.eer, rounds.auc
            row["eer_rounds"] = eers.tolist()
        else:
            row["note"] = "one group, so no interval"
    else:
        row["note"] = "the scored recordings hold only one class"
    row["eer_low"], row["eer_high"] = interval(eers)
    row["auc_low"], row["auc_high"] = interval(aucs)
    return row


def noted(row: Row, *notes: str) -> Row:
    return row | {"note": "; ".join(dict.fromkeys(filter(None, [*notes, row.get("note")])))}
