"""Fitting a detector of one of the FAMILIES, each label by itself."""

from collections.abc import Mapping, Sequence

import numpy as np

from nonlex.detection.detector import Detector
from nonlex.features.sampling import draw, per_recording, rows_at
from nonlex.features.sets import SETS
from nonlex.features.tracks import TrackSettings, with_defaults
from nonlex.training.examples import Example, groups_with
from nonlex.training.families import FAMILIES, Family
from nonlex.training.validation import CrossValidation, Fitted, Learner, TooFewEvents, event_folds
from nonlex.wording import counted

_FEWEST_FRAMES = 10


def frame_learner(
    examples: Sequence[Example], fold_of: Mapping[str, int], family: Family, label: str, seed: int
) -> Learner:
    """Draws the training frames once, for the fits of all folds."""
    features = SETS[family.features]
    truths = [example.truth(label)[:: features.stride] for example in examples]
    truth = np.concatenate(truths)
    drawn = draw(truth, family.positives, family.negatives, seed)
    rows = per_recording(drawn, [len(own) for own in truths])
    truth = truth[drawn]
    folds = np.repeat([fold_of[e.recording.unit] for e in examples], [len(own) for own in rows])
    pairs = zip(examples, rows, strict=True)
    frames = np.concatenate(
        [rows_at(features.blocks(e.tracks()), own) for e, own in pairs if len(own)]
    )

    def learn(without: frozenset[int]) -> Fitted:
        kept = ~np.isin(folds, list(without))
        if np.bincount(truth[kept], minlength=2).min() < _FEWEST_FRAMES:
            raise TooFewEvents(f"'{label}' has too few frames to cross-validate. Label more.")
        return Fitted(family.features, {label: family.fit(frames[kept], truth[kept], seed)})

    return learn


def validate_label(
    examples: Sequence[Example], family: str, label: str, seed: int
) -> CrossValidation:
    examples = [e for e in examples if label in e.labels and e.n_frames]
    if (count := groups_with(examples, label)) < 2:
        raise TooFewEvents(
            f"'{label}' occurs in {counted(count, 'group')}, and training needs two."
        )
    fold_of = event_folds(examples, [label], seed)
    learner = frame_learner(examples, fold_of, FAMILIES[family], label, seed)
    return CrossValidation(examples, fold_of, learner)


def fit_detector(
    examples: Sequence[Example],
    family: str,
    labels: Sequence[str],
    settings: TrackSettings,
    seed: int,
) -> Detector:
    """Raises TooFewEvents if any of the labels cannot be learnt."""
    features = FAMILIES[family].features
    heads = tuple(validate_label(examples, family, label, seed).head(label) for label in labels)
    training = {
        "family": family,
        "seed": seed,
        "recordings": len(examples),
        "frames": sum(example.n_frames for example in examples),
    }
    return Detector(features, heads, with_defaults(SETS[features].tracks, settings), training)
