"""Whether one detector beats another by more than the noise: a paired bootstrap over groups."""

from collections.abc import Sequence
from itertools import combinations, groupby

import numpy as np

from nonlex.evaluation.bootstrap import interval
from nonlex.studies.jobs import Row

# With fewer groups, a bootstrap has too few distinct draws to support a verdict.
FEWEST_GROUPS = 5


def ranked(rows: Sequence[Row]) -> list[Row]:
    """By partition and label, with the lowest EER first and skipped detectors last."""
    return sorted(
        rows,
        key=lambda row: (
            row["partition"],
            row["label"],
            np.nan_to_num(row.get("eer", 100), nan=100),
        ),
    )


def differences(rows: Sequence[Row]) -> list[Row]:
    """For every two detectors of a label: the first one's EER and event F1 minus the other's."""
    table = []
    scored = [row for row in ranked(rows) if row.get("eer_rounds")]
    for (partition, label), group in groupby(scored, lambda row: (row["partition"], row["label"])):
        for first, second in combinations(group, 2):
            for measure in ("eer", "event_f1"):
                low, high = interval(
                    np.subtract(first[f"{measure}_rounds"], second[f"{measure}_rounds"])
                )
                verdict = "exceeds the noise" if low > 0 or high < 0 else "within the noise"
                table.append(
                    {
                        "label": label,
                        "partition": partition,
                        "detector": first["detector"],
                        "other": second["detector"],
                        "measure": measure,
                        "difference": first[measure] - second[measure],
                        "low": low,
                        "high": high,
                        "verdict": verdict
                        if first["groups"] >= FEWEST_GROUPS
                        else "too few groups",
                    }
                )
    return table
