"""One point of the grid: a target and a non-target GMM from the odd subset (4.3)."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from nonlex.files import atomic
from nonlex.models.gmm import Gmm, GmmPair, fit_gmm
from nonlex.studies.jobs import log
from nonlex.studies.krikke.matrices import Subset, load_subsets

SKIPPED_BELOW = 2
FLAGGED_BELOW = 20


def fit_pair(odd: Subset, matrices: Sequence[str], components: int, **em: Any) -> GmmPair:
    def fit(value: int) -> Gmm:
        own = odd.truth == value
        return fit_gmm(lambda: odd.blocks(matrices, own), int(own.sum()), components, **em)

    return GmmPair(fit(1), fit(0))


def fit_point(truth: str, matrices: Sequence[str], components: int, output: str, **em: Any) -> None:
    """Store the (frames, 2) log-likelihoods of `even` and `dev`, unless skipped, and a `note`."""
    subsets = load_subsets(truth)
    fewest = min(int(np.count_nonzero(subsets["odd"].truth == value)) for value in (0, 1))
    note, arrays = "", {}
    if fewest < SKIPPED_BELOW * components:
        note = f"skipped: under {SKIPPED_BELOW} training frames per component"
    else:
        if fewest < FLAGGED_BELOW * components:
            note = f"under {FLAGGED_BELOW} training frames per component"
        pair = fit_pair(subsets["odd"], matrices, components, **em)
        for name in ("even", "dev"):
            pieces = map(pair.log_likelihoods, subsets[name].blocks(matrices))
            arrays[name] = np.concatenate([np.empty((0, 2), np.float32), *pieces])
    log.info("%d frames in the smaller class. %s", fewest, note)
    with atomic(Path(output)) as scratch:
        np.savez(scratch, allow_pickle=False, note=note, **arrays)
