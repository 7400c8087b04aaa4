"""The `network` family: one network on the encoder's frames, shared by all labels."""

from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np

from nonlex.arrays import Floats
from nonlex.detection.detector import Detector
from nonlex.features.grid import UNSCORED
from nonlex.features.sets import SETS
from nonlex.models.linear import Linear
from nonlex.training.examples import Example
from nonlex.training.network import RARE_BIAS, Lesson, Schedule, fit_network
from nonlex.training.validation import Fitted, Learner

FEATURES = "network"


def weights_of(detector: Detector, labels: Sequence[str]) -> list[Floats]:
    """A detector's network as a start for `labels`. Those that it does not know start blank."""
    network = detector.settings["encoder"]["network"]
    known = {head.label: cast(Linear, head.classifier) for head in detector.heads}
    outputs = [known.get(label, Linear(np.zeros_like(network[-1]), RARE_BIAS)) for label in labels]
    matrix = np.column_stack([output.weights for output in outputs])
    return [*network, matrix, np.array([output.bias for output in outputs])]


def _lesson(example: Example, labels: Sequence[str]) -> Lesson:
    unknown = np.full(example.n_frames, UNSCORED, np.int8)
    columns = [example.truth(label) if label in example.labels else unknown for label in labels]
    return Lesson(example.tracks()["encoder"], np.column_stack(columns)[:: SETS[FEATURES].stride])


def network_learner(
    examples: Sequence[Example],
    fold_of: Mapping[str, int],
    labels: Sequence[str],
    schedule: Schedule,
    seed: int,
    start: Sequence[Floats] = (),
    wobbles: Sequence[Floats] = (),
) -> Learner:
    """`start` and each fold's entry in `wobbles` are as in `fit_network`."""
    lessons = [(fold_of[e.recording.unit], _lesson(e, labels)) for e in examples]

    def learn(without: frozenset[int]) -> Fitted:
        kept = [lesson for fold, lesson in lessons if fold not in without]
        own = [wobble for fold, wobble in enumerate(wobbles) if fold not in without]
        wobble = np.mean(own, axis=0) if own else None
        *network, matrix, biases = fit_network(kept, schedule, seed, start, wobble)
        outputs = map(Linear, matrix.T.copy(), biases.tolist())
        return Fitted(FEATURES, dict(zip(labels, outputs, strict=True)), tuple(network))

    return learn


def knows(detector: Detector, labels: Sequence[str]) -> bool:
    return set(labels) <= set(detector.labels)


def schedule_for(minutes: float, labels: Sequence[str], start: Detector | None) -> Schedule:
    """For this much audio. A network that knows every label already is only nudged."""

    def steps(per_minute: int, least: int) -> int:
        return int(np.clip(per_minute * minutes, least, 2000))

    on_events = min(0.1 * len(labels), 0.6)
    if start is None:
        return Schedule(steps(10, 150), on_events=max(on_events, 0.3))
    if knows(start, labels):
        return Schedule(steps(6, 50), rate=3e-4, on_events=on_events)
    return Schedule(steps(10, 100), rate=2e-3, on_events=max(on_events, 0.3))
