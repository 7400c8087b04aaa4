"""From the fitted network to a model file: its calibration and rules, set on the `choose` part."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from nonlex import fingerprints
from nonlex.annotations.events import IGNORE, Event
from nonlex.arrays import Floats
from nonlex.detection.detector import Detector
from nonlex.detection.head import Head, Smoothing
from nonlex.detection.rules import EventRules
from nonlex.features.grid import onto_grid
from nonlex.features.network import Network
from nonlex.features.tracks import extract
from nonlex.models.linear import Linear
from nonlex.training.tuning import Choices, tune
from recipes.fitting import SCENE_ROWS, Learner
from recipes.network import AFTER, BEFORE, onnx_graph
from recipes.scenes import Scenes
from recipes.sounds import COLUMN, CROATIAN, LABELS, MEETINGS, REPORTED, ROW_S, Sound, spans

_SCENES = 300
# These are far clearer than the events of real talk, and would raise the thresholds.
_TOO_CLEAR = ("filler", "remade filler", "remade confirmation")
_PROMPT = Choices((Smoothing("mean", 3),), gaps_s=(0.03, 0.05, 0.1))
_CHOICES = {
    # A laugh comes in bursts, which are one event to a listener.
    "laughter": replace(_PROMPT, gaps_s=(0.3,)),
}
_FIXED_RULES = {
    # On the talk of `choose`, F1 is nearly level over a wide range. Its peak misses much English,
    # and ends a filler early, so that a cut leaves some of it.
    "filler": EventRules(0.4, 0.18, 0.1, 0.05),
    "confirmation": EventRules(0.5, 0.43, 0.1, 0.05),
    # The coughs of `choose` are all too clear to place a threshold.
    "cough": EventRules(0.7, 0.4, 0.1, 0.2),
    # Speech is summed into minutes.
    "speech": EventRules(0.5, 0.5, 0.05, 0.1),
}


def _reference(sound: Sound, label: str) -> list[Event]:
    targets = sound.targets[:, COLUMN[label]]
    return [
        Event(span.start * ROW_S, span.stop * ROW_S, name)
        for name, flags in ((label, targets == 1), (IGNORE, np.isnan(targets)))
        for span in spans(flags)
    ]


def choosing_sounds(sounds: Sequence[Sound]) -> list[Sound]:
    """The `choose` part as it is, and scenes made from it, whose events are harder to hear."""
    own = [
        replace(sound, teacher=np.zeros((len(sound), 1)))
        for sound in sounds
        if sound.part == "choose" and sound.kind not in _TOO_CLEAR
    ]
    rooms = [sound for sound in sounds if (sound.kind, sound.part) == ("room", "train")]
    scenes = Scenes(own, SCENE_ROWS, rooms)
    return own + [scenes.recorded(np.random.default_rng([1, i])) for i in range(_SCENES)]


def tuned_heads(
    learner: Learner, frames: Callable[[Floats], Floats], sounds: Sequence[Sound]
) -> list[Head]:
    """A head for each label. `frames` gives the learner's frames for samples."""
    weights, biases = (each.detach().cpu().numpy() for each in learner.labels.parameters())
    scores = [onto_grid(frames(sound.samples) @ weights.T + biases, 2) for sound in sounds]
    return [
        tune(
            label,
            Linear(weights[i], float(biases[i])),
            [_reference(sound, label) for sound in sounds],
            [own[:, i] for own in scores],
            _CHOICES.get(label, _PROMPT),
        )
        for i, label in enumerate(LABELS)
    ]


def bundled_detector(learner: Learner, sounds: Sequence[Sound], steps: int) -> Detector:
    network = Network(onnx_graph(learner.body), "power", BEFORE, AFTER)
    heads = tuned_heads(
        learner,
        lambda samples: extract("network", samples, network=network),
        choosing_sounds(sounds),
    )
    heads = [replace(head, rules=_FIXED_RULES.get(head.label, head.rules)) for head in heads]
    heard = [sound for sound in sounds if sound.part != "score" and sound.path]
    training = {
        "family": "network",
        "corpora": [CROATIAN, MEETINGS],
        "recordings": len(heard),
        "frames": 2 * sum(map(len, heard)),
        "steps": steps,
        "fingerprints": sorted({fingerprints.of_file(sound.path) for sound in heard}),
    }
    reported, optional = tuple(heads[: len(REPORTED)]), tuple(heads[len(REPORTED) :])
    return Detector("network", reported, training=training, network=network, optional=optional)
