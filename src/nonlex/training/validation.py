"""Fitting one label by cross-validation. Nothing fitted or tuned for a fold has seen that fold."""

import random
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import combinations
from typing import cast

import numpy as np
from scipy.special import expit

from nonlex.annotations.events import IGNORE, Event
from nonlex.arrays import Array, Floats
from nonlex.detection.head import Calibration, Head
from nonlex.detection.rules import EventRules
from nonlex.detection.scoring import score_tracks
from nonlex.errors import NonlexError
from nonlex.features.grid import UNSCORED
from nonlex.features.sampling import draw, per_recording, rows_at
from nonlex.features.sets import SETS
from nonlex.models.families import Family
from nonlex.models.heads import adapt_head
from nonlex.models.linear import Linear
from nonlex.models.modelfile import Classifier
from nonlex.threads import cores, one_blas_thread
from nonlex.training.examples import N_FOLDS, Example
from nonlex.training.tuning import Choices, tune

_FEWEST_FRAMES = 10
# Two and a half hours of held-out scores settle a threshold; more would only cost time.
_TUNING_FRAMES = 900_000
# Each holds a copy of the training frames.
_MOST_FITS_AT_ONCE = 4
# When a head is adapted, unannotated audio weighs at most as much as this many rows, or this many
# times the annotated ones. More drowns the decisions; less lets false alarms in where none looks.
_UNANNOTATED_ROWS, _UNANNOTATED_RATIO = 20_000, 8


class TooFewEvents(NonlexError):
    """A label has too few events, or they lie too close together, to be cross-validated."""


@dataclass(frozen=True)
class Learner:
    """A way to fit one label on the set `features`.

    `fit` takes which examples to learn from, as a mask. With a `template`, the head keeps that
    one's smoothing, calibration and rules; otherwise they are tuned among the `choices`.
    """

    features: str
    fit: Callable[[Array], Classifier]
    choices: Choices
    template: Head | None = None


@dataclass(frozen=True)
class Outcome:
    """What a head makes of one example: its events, and smoothed but uncalibrated scores."""

    example: Example
    scores: Floats
    events: list[Event]


def raw_scores(example: Example, features: str, classifiers: Sequence[Classifier]) -> Floats:
    """(classifiers, frames) scores of one example."""
    tracks = example.tracks(SETS[features].tracks)
    return score_tracks(SETS[features], classifiers, tracks, example.n_frames).T


def outcome(example: Example, head: Head, scores: Floats) -> Outcome:
    """The outcome of these raw scores. As in detection, digital silence holds no event."""
    audible = example.tracks(["audible"])["audible"][:, 0]
    events = head.events(head.probabilities(scores, audible))
    return Outcome(example, np.where(audible, head.smoothing(scores), -np.inf), events)


def _row_truth(examples: Sequence[Example], features: str, label: str) -> tuple[Array, list[int]]:
    """The truth of all the examples' rows, end to end, and how many rows each example has."""
    truths = [example.truth(label)[:: SETS[features].stride] for example in examples]
    return np.concatenate(truths), [len(truth) for truth in truths]


def _gathered(
    examples: Sequence[Example], features: str, drawn: Array, lengths: Sequence[int]
) -> tuple[Floats, Array]:
    """The frames of the drawn rows, and the number of the example that each comes from."""
    rows, chosen = per_recording(drawn, lengths), SETS[features]
    frames = [
        rows_at(chosen.blocks(example.tracks(chosen.tracks)), own)
        for example, own in zip(examples, rows, strict=True)
        if len(own)
    ]
    return np.concatenate(frames), np.repeat(np.arange(len(rows)), [len(own) for own in rows])


def new_learner(
    examples: Sequence[Example], label: str, family: Family, choices: Choices, seed: int
) -> Learner:
    """A learner that starts from nothing. It draws its frames once, for the fits of all folds.

    Where most audio is unannotated, that audio serves as negatives: the label is rare in it,
    and a head that met only the annotated moments would fire on much else.
    """
    truth, lengths = _row_truth(examples, family.features, label)
    if not choices.complete:
        truth = np.maximum(truth, 0)
    drawn = draw(truth, family.positives, family.negatives, seed)
    truth, fewest = truth[drawn], _FEWEST_FRAMES / SETS[family.features].stride
    frames, owners = _gathered(examples, family.features, drawn, lengths)

    def fit(chosen: Array) -> Classifier:
        kept = chosen[owners]
        if np.bincount(truth[kept], minlength=2).min() < fewest:
            raise TooFewEvents("It has too few frames to cross-validate. Label more.")
        return family.fit(frames[kept], truth[kept], seed)

    return Learner(family.features, fit, choices)


def adapting_learner(
    examples: Sequence[Example],
    start: Head,
    features: str,
    family: Family,
    retune: bool,
    seed: int,
) -> Learner:
    """A learner that starts from the linear head `start`, whose rules stay unless `retune`.

    In unannotated audio the targets are that head's own probabilities. They hold the new head to
    the old one where nobody listened, which a few reviewed events alone could not.
    """
    linear, calibration = cast(Linear, start.classifier), start.calibration or Calibration()
    prior = Linear(
        linear.weights * np.float32(calibration.slope),
        linear.bias * calibration.slope + calibration.intercept,
    )
    truth, lengths = _row_truth(examples, features, start.label)
    drawn = np.union1d(
        draw(truth, family.positives, 2 * family.negatives, seed),
        draw(truth == UNSCORED, family.negatives, 0, seed),
    )
    # By truth, from UNSCORED up. Drawn rows stand for the others, so scores stay log-odds.
    present, taken = (np.bincount(own - UNSCORED, minlength=3) for own in (truth, truth[drawn]))
    present[0] = min(present[0], max(_UNANNOTATED_ROWS, _UNANNOTATED_RATIO * present[1:].sum()))
    truth = truth[drawn]
    weights = (present / np.maximum(taken, 1))[truth - UNSCORED]
    frames, owners = _gathered(examples, features, drawn, lengths)
    targets = np.where(truth == UNSCORED, expit(prior.score(frames)), truth)

    def fit(chosen: Array) -> Classifier:
        kept = chosen[owners]
        return (
            adapt_head(prior, frames[kept], targets[kept], weights[kept]) if kept.any() else prior
        )

    # Its smoothing and gap stay in any case, and with them a stream's delay.
    choices = Choices((start.smoothing,), (cast(EventRules, start.rules).min_duration_off,))
    template = None if retune else replace(start, calibration=Calibration())
    return Learner(features, fit, choices, template)


def _tuning_pool(examples: Sequence[Example], label: str) -> set[int]:
    """The numbers of enough examples to tune on."""
    pool: set[int] = set()
    n_frames = n_positive = 0
    for index in random.Random(0).sample(range(len(examples)), len(examples)):
        if n_frames >= _TUNING_FRAMES and n_positive >= _TUNING_FRAMES // 200:
            break
        pool.add(index)
        n_frames += examples[index].n_frames
        n_positive += int((examples[index].truth(label) == 1).sum())
    return pool


@one_blas_thread()
def cross_validate(
    examples: Sequence[Example],
    folds: Sequence[int],
    label: str,
    learner: Learner,
    *,
    scored: bool,
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> tuple[Head, list[Outcome]]:
    """The head fitted to all the examples and, if `scored`, each one's held-out outcome.

    Tuning needs held-out scores too, so a fold's own head is tuned on a second cross-validation
    among the other folds: that takes a fit without each pair of folds.
    """
    depth = scored + (learner.template is None)
    left_out = [frozenset(own) for n in range(depth + 1) for own in combinations(range(N_FOLDS), n)]
    fits: dict[frozenset[int], Classifier] = {}
    with ThreadPoolExecutor(min(cores(), _MOST_FITS_AT_ONCE)) as threads:
        masks = [~np.isin(folds, list(without)) for without in left_out]
        for without, classifier in zip(left_out, threads.map(learner.fit, masks), strict=True):
            fits[without] = classifier
            progress(len(fits), len(left_out) + 1)
    pool = set() if learner.template else _tuning_pool(examples, label)
    scores: dict[tuple[int, frozenset[int]], Floats] = {}
    for index, (example, fold) in enumerate(zip(examples, folds, strict=True)):
        if index in pool or scored:
            blind = [own for own in left_out if fold in own and (index in pool or len(own) == 1)]
            rows = raw_scores(example, learner.features, [fits[own] for own in blind])
            scores |= {(index, own): row for own, row in zip(blind, rows, strict=True)}

    def head(without: frozenset[int]) -> Head:
        if learner.template:
            return replace(learner.template, classifier=fits[without])
        used = [index for index in sorted(pool) if folds[index] not in without]
        if not any((examples[index].truth(label) == 1).any() for index in used):
            raise TooFewEvents("Its events are too short or too few. Label more.")
        references = [
            [
                e
                for e in examples[i].recording.events
                if learner.choices.complete or e.label != IGNORE
            ]
            for i in used
        ]
        held_out = [scores[index, without | {folds[index]}] for index in used]
        return tune(label, fits[without], references, held_out, learner.choices)

    heads = {fold: head(frozenset([fold])) for fold in set(folds) if scored}
    return head(frozenset()), [
        outcome(example, heads[fold], scores[index, frozenset([fold])])
        for index, (example, fold) in enumerate(zip(examples, folds, strict=True))
        if scored
    ]
