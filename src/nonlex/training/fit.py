"""Fitting a detector, with everything but the classifier chosen on out-of-fold scores."""

import random
from collections import Counter
from collections.abc import Sequence
from functools import cache

import numpy as np

from nonlex.arrays import Floats
from nonlex.corpora.splits import folds
from nonlex.detection.detector import Detector
from nonlex.detection.head import Head
from nonlex.detection.scoring import score_tracks
from nonlex.errors import NonlexError
from nonlex.features.sampling import draw, per_recording, rows_at
from nonlex.features.sets import SETS
from nonlex.features.tracks import TrackSettings, with_defaults
from nonlex.models.classifier import Classifier
from nonlex.training.examples import Example
from nonlex.training.families import FAMILIES, Family
from nonlex.training.tuning import tune

# Two hours of held-out scores settle a threshold; more would only cost time.
_TUNING_FRAMES = 720_000
_FEWEST_FRAMES = 10


class TooFewEvents(NonlexError):
    """A label has too few events, or they come from too few groups, to be cross-validated."""


class Trainer:
    """Fits heads for one label, leaving out any of the folds."""

    def __init__(
        self, examples: Sequence[Example], family: Family, label: str, seed: int, n_folds: int = 4
    ) -> None:
        self.examples = [e for e in examples if label in e.labels and e.n_frames]
        self._family, self._label, self._seed = family, label, seed
        self._features = SETS[family.features]
        events: Counter[str] = Counter()
        for example in self.examples:
            events[example.recording.unit] += sum(
                e.label == label for e in example.recording.events
            )
        if len(+events) < 2:
            raise TooFewEvents(
                f"'{label}' occurs in {len(+events)} groups, and training needs two."
            )
        fold_of = folds(events, n_folds, seed)
        self.folds = [fold_of[example.recording.unit] for example in self.examples]
        truths = [example.truth(label)[:: self._features.stride] for example in self.examples]
        truth = np.concatenate(truths)
        drawn = draw(truth, family.positives, family.negatives, seed)
        rows = per_recording(drawn, [len(own) for own in truths])
        self._truth = truth[drawn]
        self._fold = np.repeat(self.folds, [len(own) for own in rows])
        self._frames = np.concatenate(
            [
                rows_at(self._features, example.tracks(), own)
                for example, own in zip(self.examples, rows, strict=True)
                if len(own)
            ]
        )
        self.classifier = cache(self._classifier)

    def _classifier(self, without: frozenset[int]) -> Classifier:
        kept = ~np.isin(self._fold, list(without))
        if np.bincount(self._truth[kept], minlength=2).min() < _FEWEST_FRAMES:
            raise TooFewEvents(f"'{self._label}' has too few frames to cross-validate. Label more.")
        return self._family.fit(self._frames[kept], self._truth[kept], self._seed)

    def scores(self, example: Example, classifier: Classifier) -> Floats:
        return score_tracks(self._features, [classifier], example.tracks(), example.n_frames)[:, 0]

    def head(self, without: frozenset[int] = frozenset()) -> Head:
        """A head for which neither classifier nor tuning has seen the folds in `without`."""
        pool = [
            pair for pair in zip(self.examples, self.folds, strict=True) if pair[1] not in without
        ]
        random.Random(self._seed).shuffle(pool)
        examples, scores, n_frames, n_positive = [], [], 0, 0
        for example, fold in pool:
            if n_frames >= _TUNING_FRAMES and n_positive >= _TUNING_FRAMES // 200:
                break
            examples.append(example)
            scores.append(self.scores(example, self.classifier(without | {fold})))
            n_frames += example.n_frames
            n_positive += int(np.count_nonzero(example.truth(self._label) == 1))
        return Head(self._label, self.classifier(without), *tune(self._label, examples, scores))


def fit_detector(
    examples: Sequence[Example],
    family: str,
    labels: Sequence[str],
    settings: TrackSettings,
    seed: int,
) -> Detector:
    """Raises TooFewEvents if any of the labels cannot be learnt."""
    features = FAMILIES[family].features
    heads = tuple(Trainer(examples, FAMILIES[family], label, seed).head() for label in labels)
    training = {
        "family": family,
        "seed": seed,
        "recordings": len(examples),
        "frames": sum(example.n_frames for example in examples),
    }
    return Detector(features, heads, with_defaults(SETS[features].tracks, settings), training)
