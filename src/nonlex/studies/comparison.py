"""Frame measures with their intervals, and whether one system beats another beyond the noise.

Every bootstrap over one partition draws the same groups, which pairs any two systems' rounds.
"""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from nonlex.arrays import Array, Floats
from nonlex.evaluation.bootstrap import interval
from nonlex.evaluation.frames import resampled_rocs, roc
from nonlex.studies.jobs import Row, grouped, having, where

# With fewer groups, a bootstrap has too few distinct draws to support a verdict.
FEWEST_GROUPS = 5
CLEAR, UNCLEAR, TOO_FEW = "exceeds the noise", "within the noise", "too few groups"
# Begins the note of a model that has learnt from the recordings that score it.
UNRANKED = "not ranked"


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


def is_ranked(row: Row) -> bool:
    return not row.get("note", "").startswith(UNRANKED)


def in_rank_order(rows: Sequence[Row]) -> list[Row]:
    """By partition and label: lowest EER first, then those with events alone, then the unranked."""

    def key(row: Row) -> tuple[object, ...]:
        eer, f1 = np.nan_to_num(row.get("eer", 101), nan=101), row.get("event_f1", -1)
        return row["partition"], row["label"], eer > 100 and f1 < 0, not is_ranked(row), eer, -f1

    return sorted(rows, key=key)


def _difference(first: Row, second: Row, measure: str, groups: int) -> Row:
    rounds = np.subtract(*(row.get(f"{measure}_rounds", []) for row in (first, second)))
    low, high = interval(rounds)
    verdict = CLEAR if low > 0 or high < 0 else UNCLEAR
    if not (is_ranked(first) and is_ranked(second)):
        verdict = UNRANKED
    elif groups < FEWEST_GROUPS:
        verdict = TOO_FEW
    value = first[measure] - second[measure]
    return {"difference": value, "low": low, "high": high, "verdict": verdict}


def differences(rows: Sequence[Row]) -> list[Row]:
    """For every two detectors of a label: the first one's EER and event F1 minus the other's."""
    return [
        {"label": label, "partition": partition, "measure": measure}
        | {"detector": first["detector"], "other": second["detector"]}
        | _difference(first, second, measure, first["groups"])
        for partition, scored in grouped(in_rank_order(rows), "partition").items()
        for label, own in grouped(scored, "label").items()
        for first, second in combinations(own, 2)
        for measure in ("eer", "event_f1")
        if len(having([first, second], measure)) == 2
    ]


def _as_system(row: Row) -> Row:
    """A row of the 2013 study, named after its classifier, features, components and filter."""
    if row["features"] == "baseline":
        return row | {"system": "linear SVM baseline", "source": "gmm_eer"}
    kind, source = (f"LDA {row['input']}", "fusion_eer") if "input" in row else ("GMM", "gmm_eer")
    name = f"{kind} {row['features']} ({row['components']}, {row['median']})"
    return row | {"system": name, "source": source}


def ranking(detectors: Sequence[Row], study: Sequence[Row], groups: int) -> list[Row]:
    """Every detector and every system of the 2013 study by its EER on dev, with its gap.

    The gap is to the label's lowest ranked EER. `groups` is the number of groups in dev.
    """
    systems = [
        row | {"system": row["detector"], "source": "detectors"}
        for row in having(where(detectors, partition="dev"), "eer")
    ]
    # The paper's setting and the selected one may be the same.
    named = map(_as_system, having(study, "eer"))
    systems += {(row["label"], row["system"]): row | {"partition": "dev"} for row in named}.values()
    table = []
    for lowest, *others in grouped(in_rank_order(systems), "label").values():
        table.append(lowest | {"verdict": "lowest" if is_ranked(lowest) else UNRANKED})
        for row in others:
            gap = _difference(row, lowest, "eer", groups)
            ends = {"gap": gap["difference"], "gap_low": gap["low"], "gap_high": gap["high"]}
            table.append(row | ends | {"verdict": gap["verdict"]})
    return table
