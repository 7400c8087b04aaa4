"""The distributions behind the box plots of Figures 1 and 2 (5.1)."""

import random
from collections import defaultdict

import numpy as np

from nonlex.arrays import Floats
from nonlex.features.cache import Cache
from nonlex.features.sets import SETS
from nonlex.studies.index import Index
from nonlex.studies.jobs import Row
from nonlex.studies.krikke.design import FEATURES
from nonlex.studies.krikke.frames import sounding

# Each figure's measures: a feature set, and a column of it.
MEASURES = {
    (1, "MFCC distance"): ("specdist", 0),
    (1, "Formant distance (Hz)"): ("specdist", 1),
    (1, "SD of F1 (Hz)"): ("form_nas", 6),
    (1, "SD of F2 (Hz)"): ("form_nas", 7),
    (1, "Nasal energy ratio (dB)"): ("form_nas", 8),
    (1, "Nasal peak (Hz)"): ("form_nas", 9),
    (2, "SD of intensity (dB)"): ("pi_laugh", 7),
    (2, "Effort (dB)"): ("vq", 2),
    (2, "Breathiness (dB)"): ("vq", 0),
    (2, "Spectral slope (dB)"): ("vq", 5),
}
_SETS = sorted({name for name, _ in MEASURES.values()})
TRACKS = sorted({track for name in _SETS for track in SETS[name].tracks})
# Quartiles settle long before this many frames.
_ENOUGH_FRAMES = 1_000_000


def _box(values: Floats) -> Row:
    q1, median, q3 = np.percentile(values, [25, 50, 75]).tolist()
    inside = values[np.abs(values - (q1 + q3) / 2) <= 2 * (q3 - q1)]
    whiskers = {"low": float(inside.min(initial=q1)), "high": float(inside.max(initial=q3))}
    return {"frames": len(values), "q1": q1, "median": median, "q3": q3, **whiskers}


def box_rows(index: Index, cache: Cache, seed: int) -> list[Row]:
    """The boxes of the training set. `speech` is `garbage` that is loud for 0.2 s or more."""
    labels = [label for label in FEATURES if label in index.corpus.labels]
    recordings = index.partition("train") if labels else []
    random.Random(seed).shuffle(recordings)
    enough = np.searchsorted(np.cumsum(index.lengths(recordings)), _ENOUGH_FRAMES) + 1
    frames = defaultdict(list)
    for recording in recordings[:enough]:
        tracks = index.tracks(recording, cache, TRACKS)
        built = {name: SETS[name].frames(tracks) for name in _SETS}
        values = np.column_stack([built[name][:, column] for name, column in MEASURES.values()])
        truths = {label: index.truth([recording], label) for label in labels}
        garbage = np.all([truth == 0 for truth in truths.values()], axis=0)
        classes = {label: truth == 1 for label, truth in truths.items()}
        classes |= {"speech": garbage & sounding(tracks["intensity"]), "garbage": garbage}
        for name, own in classes.items():
            frames[name].append(values[own])
    pooled = {name: np.concatenate(pieces) for name, pieces in frames.items()}
    return [
        {"figure": figure, "measure": measure, "class": name, **_box(values[:, column])}
        for column, (figure, measure) in enumerate(MEASURES)
        for name, values in pooled.items()
        if len(values)
    ]
