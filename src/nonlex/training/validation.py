"""Cross-validation. Whatever is fitted or tuned for a fold has seen none of that fold."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from nonlex.annotations.events import Event
from nonlex.arrays import Floats
from nonlex.corpora.splits import folds
from nonlex.detection.head import Head
from nonlex.detection.scoring import score_tracks
from nonlex.errors import NonlexError
from nonlex.features.encoder_network import embed
from nonlex.features.sets import SETS
from nonlex.models.classifier import Classifier
from nonlex.training.examples import Example
from nonlex.training.tuning import UNHURRIED, Choices, tune

N_FOLDS = 4
# Two and a half hours of held-out scores settle a threshold; more would only cost time.
_TUNING_FRAMES = 900_000
# Thresholds tuned on fewer events did worse on new audio than the bundled model's.
_FEWEST_TO_RETUNE = 30


class TooFewEvents(NonlexError):
    """A label has too few events, or they come from too few groups, to be cross-validated."""


@dataclass(frozen=True)
class Fitted:
    """Each label's classifier. With a `network`, they read its output instead of the encoder's."""

    features: str
    classifiers: Mapping[str, Classifier]
    network: tuple[Floats, ...] = ()

    def scores(self, example: Example) -> dict[str, Floats]:
        tracks = example.tracks()
        if self.network:
            tracks = {"encoder": embed(self.network, tracks["encoder"])}
        classifiers = list(self.classifiers.values())
        scores = score_tracks(SETS[self.features], classifiers, tracks, example.n_frames)
        return dict(zip(self.classifiers, scores.T, strict=True))


# Fits to everything outside the given folds.
Learner = Callable[[frozenset[int]], Fitted]


@dataclass(frozen=True)
class Outcome:
    """What a detector that never saw `example` makes of it, for one label."""

    example: Example
    scores: Floats  # Smoothed, and not yet calibrated.
    events: list[Event]


def event_folds(examples: Sequence[Example], labels: Sequence[str], seed: int) -> dict[str, int]:
    loads: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for example in examples:
        events = example.recording.events
        loads[example.recording.unit].update(e.label for e in events if e.label in labels)
    return folds(loads, N_FOLDS, seed)


class CrossValidation:
    """Heads whose smoothing, calibration and rules are tuned on held-out scores of `examples`."""

    def __init__(
        self,
        examples: Sequence[Example],
        fold_of: Mapping[str, int],
        learner: Learner,
        choices: Choices = UNHURRIED,
    ) -> None:
        self.examples, self._fold_of, self._choices = examples, fold_of, choices
        self.fitted = cache(learner)
        # Caching bound methods would make a cycle, which keeps the learner's frames in memory.
        self._heads: dict[tuple[str, frozenset[int]], Head] = {}
        self._scored: dict[tuple[Example, frozenset[int]], dict[str, Floats]] = {}

    def _fold(self, example: Example) -> frozenset[int]:
        return frozenset([self._fold_of[example.recording.unit]])

    def _scores(self, example: Example, without: frozenset[int]) -> dict[str, Floats]:
        if (key := (example, without)) not in self._scored:
            self._scored[key] = self.fitted(without | self._fold(example)).scores(example)
        return self._scored[key]

    def head(self, label: str, without: frozenset[int] = frozenset()) -> Head:
        """A head for which neither classifier nor tuning has seen the folds in `without`."""
        if (key := (label, without)) not in self._heads:
            self._heads[key] = self._tuned(label, without)
        return self._heads[key]

    def _tuned(self, label: str, without: frozenset[int]) -> Head:
        pool = [e for e in self.examples if label in e.labels and not self._fold(e) & without]
        random.Random(0).shuffle(pool)
        examples, n_frames, n_positive = [], 0, 0
        for example in pool:
            if n_frames >= _TUNING_FRAMES and n_positive >= _TUNING_FRAMES // 200:
                break
            examples.append(example)
            n_frames += example.n_frames
            n_positive += int((example.truth(label) == 1).sum())
        if not n_positive:
            raise TooFewEvents(f"The events of '{label}' are too short or too few. Label more.")
        classifier = self.fitted(without).classifiers[label]
        proven = self._choices.proven.get(label)
        if proven and sum(len(example.events(label)) for example in examples) < _FEWEST_TO_RETUNE:
            return replace(proven, classifier=classifier)
        scores = [self._scores(example, without)[label] for example in examples]
        return Head(label, classifier, *tune(label, examples, scores, self._choices))

    def outcomes(self, label: str, examples: Sequence[Example]) -> Iterator[Outcome]:
        """Each example under the head that was fitted and tuned without its fold."""
        for example in examples:
            if label in example.labels:
                head = self.head(label, self._fold(example))
                scores = self._scores(example, frozenset())[label]
                audible = example.tracks()["audible"][:, 0]
                events = head.events(head.probabilities(scores) * audible)
                yield Outcome(example, np.where(audible, head.smoothing(scores), -np.inf), events)
