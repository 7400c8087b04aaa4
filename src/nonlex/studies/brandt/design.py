"""What the paper fixes: its label, its two test sets, and which feature sets go through PCA."""

from collections.abc import Sequence

import numpy as np

from nonlex.features.sets import SETS
from nonlex.studies.jobs import Row

LABEL = "confirmation"
TEST_SETS = (1, 2)
REDUCED = frozenset({"mfcc13_deltas", "mfcc13_stacked", "pitch_stacked"})
VOTE_FRAMES = 5
_TRACK_WIDTHS = {"mfcc13": 13, "lpc": 2, "yin": 2}


def size_rows(features: Sequence[str]) -> list[Row]:
    """Table 3, measured on one blank frame."""
    tracks = {name: np.zeros((1, width), np.float32) for name, width in _TRACK_WIDTHS.items()}
    return [
        {"features": name, "size": SETS[name].frames(tracks).shape[1], "pca": name in REDUCED}
        for name in features
    ]
