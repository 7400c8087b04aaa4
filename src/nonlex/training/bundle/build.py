"""Fitting the two bundled models, with the same folds and the same altered audio."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from nonlex.arrays import Floats
from nonlex.corpora.corpus import Recording
from nonlex.corpora.splits import folds
from nonlex.detection.detector import Detector
from nonlex.features.functionals import mean
from nonlex.features.grid import HOP
from nonlex.features.sets import SETS
from nonlex.features.tracks import Extractor, TrackSettings, extract, with_defaults
from nonlex.training.adapt import network_learner
from nonlex.training.bundle.material import invent, speech, window_for
from nonlex.training.bundle.sources import CROATIAN, DECOYS, LABELS, MEETINGS, Source, Token
from nonlex.training.examples import Example
from nonlex.training.families import FAMILIES
from nonlex.training.fit import frame_learner
from nonlex.training.network import Schedule
from nonlex.training.store import Store
from nonlex.training.synthesis.channel import telephone
from nonlex.training.synthesis.scenes import Scene
from nonlex.training.tuning import PROMPT, UNHURRIED
from nonlex.training.validation import N_FOLDS, CrossValidation, Fitted

SEED = 0
TRACKS = (*SETS["network"].tracks, *SETS["light"].tracks)
SCHEDULE = Schedule(steps=1000)
# Most of the meetings' laughs and confirmations lie under other speech, so the best F1 there would
# set thresholds that miss clear ones elsewhere.
_CHOICES = replace(PROMPT, miss_costs={"confirmation": 3.0, "laughter": 1.5})
# At its best F1, `light` would hear a laugh nearly every minute in plain speech.
_LIGHT_CHOICES = replace(UNHURRIED, miss_costs={"laughter": 0.2})
_CLIP_MARGIN_S = 0.1
# Real audio is drawn more often than its share, or the invented would drown it.
_REPEATS = {CROATIAN: 2, MEETINGS: 3}


@dataclass(frozen=True)
class Clip:
    """A token of the meetings, cut out as it is or passed through a telephone line."""

    token: Token
    by_telephone: bool
    example: Example


@dataclass(frozen=True)
class Material:
    """`real` has one example for each of `sources`. Nothing is fitted to `clips`."""

    sources: Sequence[Source]
    fold_of: dict[str, int]
    real: list[Example]
    invented: list[Example]
    clips: list[Clip]
    wobbles: list[Floats]


def _example(store: Store, scene: Scene, unit: str, **encoder: object) -> Example:
    recording = Recording(unit, Path(), scene.events)
    return store.example(recording, LABELS + DECOYS, lambda: [scene.samples], {"encoder": encoder})


def _clips(
    source: Source, example: Callable[[Scene, str], Example], rng: np.random.Generator
) -> Iterator[Clip]:
    for token in source.tokens:
        if token.label == "confirmation" or (token.alone and token.label in (*LABELS, "reply")):
            scene = source.clip(token, _CLIP_MARGIN_S)
            narrow = replace(scene, samples=telephone(scene.samples, rng))
            yield Clip(token, False, example(scene, source.recording.unit))
            yield Clip(token, True, example(narrow, source.recording.unit))


def _wobble(sources: Sequence[Source], settings: TrackSettings, rng: np.random.Generator) -> Floats:
    """The second moment of what streaming, or another start of the windows, does to the frames."""
    changes = []
    for _ in range(8):
        samples = speech(sources, rng, 7).samples
        frames, skip = extract("encoder", samples, settings), int(rng.integers(1, 100))
        changes.append(frames - Extractor("encoder", settings, live=True).push(samples, last=True))
        changes.append(frames[skip:] - extract("encoder", samples[skip * 2 * HOP :], settings))
    slow = mean(np.concatenate(changes), 2)
    return slow.T @ slow / len(slow)


def gather(sources: Sequence[Source], store: Store, *, quantise: bool = True) -> Material:
    rng, example = np.random.default_rng(SEED), partial(_example, store, quantise=quantise)
    loads: defaultdict[str, Counter[Hashable]] = defaultdict(Counter)
    for source in sources:
        events = source.recording.events
        loads[source.recording.unit].update((source.corpus, event.label) for event in events)
    fold_of = folds(loads, N_FOLDS, SEED)
    real = [example(source.scene, source.recording.unit) for source in sources]
    clips = [clip for s in sources if s.corpus == MEETINGS for clip in _clips(s, example, rng)]
    invented, wobbles = [], []
    for fold in range(N_FOLDS):
        own = [source for source in sources if fold_of[source.recording.unit] == fold]
        invented += [
            example(scene, own[0].recording.unit, window=window_for(rng))
            for scene in invent(own, rng)
        ]
        wobbles.append(_wobble(own, {"encoder": {"quantise": quantise}}, rng))
    return Material(sources, fold_of, real, invented, clips, wobbles)


def validate(name: str, material: Material) -> CrossValidation:
    """Classifiers learn from real and invented audio. Thresholds are tuned on real audio alone."""
    pairs = zip(material.sources, material.real, strict=True)
    repeated = [example for source, example in pairs for _ in range(_REPEATS[source.corpus])]
    lessons, fold_of = repeated + material.invented, material.fold_of
    tuning = material.real + [clip.example for clip in material.clips]
    if name == "default":
        learner = network_learner(
            lessons, fold_of, LABELS + DECOYS, SCHEDULE, SEED, wobbles=material.wobbles
        )
        return CrossValidation(tuning, fold_of, learner, _CHOICES)
    learners = {x: frame_learner(lessons, fold_of, FAMILIES[name], x, SEED) for x in LABELS}

    def learn(without: frozenset[int]) -> Fitted:
        return Fitted(name, {x: learners[x](without).classifiers[x] for x in LABELS})

    return CrossValidation(tuning, fold_of, learn, _LIGHT_CHOICES)


def finish(validation: CrossValidation, material: Material) -> Detector:
    fitted = validation.fitted(frozenset())
    settings = with_defaults(SETS[fitted.features].tracks, {"encoder": {"network": fitted.network}})
    training = {
        "family": fitted.features,
        "seed": SEED,
        "corpora": [CROATIAN, MEETINGS],
        "recordings": len(material.real),
        "frames": sum(example.n_frames for example in material.real),
        "invented_frames": sum(example.n_frames for example in material.invented),
    }
    return Detector(fitted.features, tuple(map(validation.head, LABELS)), settings, training)
