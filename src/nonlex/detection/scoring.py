"""Classifier scores on the 10 ms grid, from cached tracks or from arriving samples."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from nonlex.arrays import Floats
from nonlex.errors import NonlexError
from nonlex.features.grid import onto_grid
from nonlex.features.sets import Builder, FeatureSet
from nonlex.features.sliding import NO_ROWS, Abreast, Sliding, joined, spread
from nonlex.features.tracks import Extractor, Tracks, TrackSettings
from nonlex.models.classifier import Classifier

_BLOCK_ROWS = 2048


def _scores(classifiers: Sequence[Classifier], frames: Floats) -> Floats:
    try:
        return np.column_stack([c.score(frames) for c in classifiers]) if len(frames) else NO_ROWS
    except ValueError as error:
        raise NonlexError(
            f"The model is damaged: its arrays do not fit its features ({error}). Retrain it."
        ) from error


def score_tracks(
    features: FeatureSet, classifiers: Sequence[Classifier], tracks: Tracks, n_frames: int
) -> Floats:
    """(n_frames, classifiers) scores for one whole recording."""
    scores = joined([_scores(classifiers, block) for block in features.blocks(tracks, _BLOCK_ROWS)])
    return onto_grid(scores, features.stride)[:n_frames]


class Scorer:
    """Takes 16 kHz samples, and returns the (frames, classifiers) scores that are now final."""

    def __init__(
        self,
        features: FeatureSet,
        classifiers: Sequence[Classifier],
        settings: TrackSettings,
        live: bool,
    ) -> None:
        self._extractors = [Extractor(name, settings, live) for name in features.tracks]
        self._abreast = Abreast(len(features.tracks))
        # The encoder fills the cores by itself, and its frames are too wide to hold back.
        prompt = live or "encoder" in features.tracks
        self._builder = Builder(features, prompt)
        self._scores = spread(partial(_scores, classifiers), prompt, block=_BLOCK_ROWS)
        reach = int(features.stride > 1)
        self._grid = Sliding(
            partial(onto_grid, stride=features.stride),
            before=reach,
            after=reach,
            rate=features.stride,
        )

    def push(self, samples: Floats, last: bool = False) -> Floats:
        tracks = self._abreast.push([each.push(samples, last) for each in self._extractors])
        return self._grid.push(self._scores.push(self._builder.push(tracks, last), last), last)
