"""The points of the grid: each a target and a non-target GMM from the odd subset (4.3).

One job makes all the points of a feature set, as they read the same frames.
 Snakemake deletes a job's outputs before it runs, so those are only small JSON files. The
scores lie beside them, stamped with all that they depend on, and outlast a change to the grid.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from nonlex import fingerprints
from nonlex.arrays import Floats
from nonlex.files import atomic
from nonlex.models.gmm import Gmm, GmmPair, fit_gmm
from nonlex.studies.jobs import log, write_json
from nonlex.studies.krikke.frames import Subset, load_subsets

SKIPPED_BELOW = 2
FLAGGED_BELOW = 20


def _log_likelihoods(
    subsets: Mapping[str, Subset], matrices: Sequence[str], components: int, **em: Any
) -> dict[str, Floats]:
    """(frames, 2) for `even` and for `dev`."""
    odd = subsets["odd"]

    def fit(value: int) -> Gmm:
        own = odd.truth == value
        return fit_gmm(lambda: odd.blocks(matrices, own), int(own.sum()), components, **em)

    pair, none = GmmPair(fit(1), fit(0)), np.empty((0, 2), np.float32)
    return {
        name: np.concatenate([none, *map(pair.log_likelihoods, subsets[name].blocks(matrices))])
        for name in ("even", "dev")
    }


def _has_stamp(path: Path, stamp: str) -> bool:
    with suppress(OSError, EOFError, KeyError, ValueError, BadZipFile), np.load(path) as stored:
        return str(stored["stamp"]) == stamp
    return False


def fit_points(
    truth: str, matrices: Sequence[str], outputs: Mapping[int, str], code: str, **em: Any
) -> None:
    """Fit a pair for each number of components in `outputs`. `code` is the code's fingerprint."""
    subsets = load_subsets(truth)
    fewest = min(int(np.count_nonzero(subsets["odd"].truth == value)) for value in (0, 1))
    log.info("%d frames in the smaller class.", fewest)
    inputs = [fingerprints.of_state(Path(path)) for path in (truth, *matrices)]
    stamp = fingerprints.of_value([code, em, inputs])
    for components, output in outputs.items():
        if fewest < SKIPPED_BELOW * components:
            note = f"skipped: under {SKIPPED_BELOW} training frames per component"
            write_json(output, {"note": note, "fitted": False})
            continue
        if not _has_stamp(scores := Path(output).with_suffix(".npz"), stamp):
            arrays = _log_likelihoods(subsets, matrices, components, **em)
            with atomic(scores) as scratch:
                np.savez(scratch, allow_pickle=False, stamp=stamp, **arrays)
            log.info("Fitted %d components.", components)
        thin = fewest < FLAGGED_BELOW * components
        note = f"under {FLAGGED_BELOW} training frames per component" if thin else ""
        write_json(output, {"note": note, "fitted": True})
