"""The altered and made-up audio that the bundled models learn from, beside the corpora."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from nonlex.audio import RATE_HZ
from nonlex.features.encoder import Settings
from nonlex.features.grid import HOP_S, as_rows
from nonlex.training.bundle.sources import CROATIAN, MEETINGS, Source
from nonlex.training.synthesis import remade
from nonlex.training.synthesis.backgrounds import BACKGROUNDS, beep
from nonlex.training.synthesis.scenes import (
    Scene,
    altered,
    collage,
    cut,
    degraded,
    faster,
    overlay,
    whole,
)
from nonlex.training.synthesis.vocal import RECIPES

Rng = np.random.Generator

# How often each token that stands alone is cut out, on average.
_CUTS = {"confirmation": 16, "laughter": 10, "filler": 2, "reply": 6, "word": 0.15}
# Seconds of altered excerpts for each second of a corpus.
_ALTERED = {CROATIAN: 0.5, MEETINGS: 1.0}
_SOUNDS_PER_MINUTE = 30
_REMAKES = (
    (remade.agreeing, "confirmation"),
    (remade.laughing, "laughter"),
    (remade.coughing, "cough"),
)
_LIVELIKE_WINDOW = (60, 20, 3)


def speech(sources: Sequence[Source], rng: Rng, span_s: float) -> Scene:
    """An excerpt, from either corpus equally often."""
    corpus = rng.choice(sorted({source.corpus for source in sources}))
    scenes = [source.scene for source in sources if source.corpus == corpus]
    durations = np.array([scene.duration_s for scene in scenes])
    scene = scenes[rng.choice(len(scenes), p=durations / durations.sum())]
    start_s = rng.uniform(0, max(0, scene.duration_s - span_s))
    return cut(scene, start_s, start_s + span_s)


def _cut_out(sources: Sequence[Source], rng: Rng) -> Iterator[Scene]:
    for source in sources:
        for token in source.tokens:
            for _ in range(rng.poisson(_CUTS.get(token.label, 0) * token.alone)):
                yield faster(source.clip(token, rng.uniform(0, 0.08)), rng.uniform(0.82, 1.22))


def _pause(source: Source, rng: Rng) -> Scene:
    """The quietest half second of a speech, which is mostly a breath. Cut out, it becomes loud."""
    power = (as_rows(source.scene.samples) ** 2).mean(axis=1)
    start_s = np.convolve(power, np.ones(int(rng.uniform(30, 50))), "valid").argmin() * HOP_S
    pause = cut(source.scene, start_s, start_s + 0.4)
    return faster(whole(pause.samples, "breath"), rng.uniform(0.5, 1.1))


def _sounds(sources: Sequence[Source], count: int, rng: Rng) -> Iterator[Scene]:
    shares = np.array([share for _, _, share in RECIPES])
    for index in rng.choice(len(RECIPES), count, p=shares / shares.sum()):
        recipe, label, _ = RECIPES[index]
        yield whole(recipe(rng), label)
    speeches = [source for source in sources if source.corpus == CROATIAN]
    vowels = [s.clip(t, -0.03).samples for s in speeches for t in s.tokens if t.end - t.start > 0.3]
    for remake, label in _REMAKES:
        for index in rng.choice(len(vowels), count // 10):
            yield whole(remake(vowels[index], rng), label)
    for source in speeches:
        yield _pause(source, rng)


def _parts(sources: Sequence[Source], rng: Rng) -> Iterator[Scene]:
    count = int(sum(source.scene.duration_s for source in sources) / 60 * _SOUNDS_PER_MINUTE)
    for sound in chain(_cut_out(sources, rng), _sounds(sources, count, rng)):
        overlaps = any(event.label in ("laughter", "confirmation") for event in sound.events)
        if overlaps and rng.uniform() < 0.25:
            sound = overlay(speech(sources, rng, sound.duration_s + 1), sound, rng)
        yield sound
    for _ in range(count // 3):
        # Fast speech is high speech, which must not pass for laughter.
        yield faster(speech(sources, rng, rng.uniform(0.4, 2.5)), rng.uniform(0.85, 1.45))
    for index in rng.choice(len(BACKGROUNDS), count // 5):
        yield whole(BACKGROUNDS[index](rng, int(RATE_HZ * 2 ** rng.uniform(-2, 2.3))), "background")
    for _ in range(count // 10):
        yield whole(beep(rng), "background")


def _brief_fillers(sources: Sequence[Source], rng: Rng) -> Iterator[Scene]:
    for source in sources:
        for event in source.scene.events * 2:
            if source.corpus == CROATIAN and event.duration > 0.26:
                brief = remade.shortened(source.scene, event, rng)
                scene = cut(brief, event.start - rng.uniform(1, 2), event.start + rng.uniform(1, 2))
                yield faster(scene, rng.uniform(0.9, 1.15))


def _collages(parts: Sequence[Scene], rng: Rng) -> Iterator[Scene]:
    order = rng.permutation(len(parts)).tolist()
    while order:
        size = rng.choice([1, 1, 1, 2, 3, 5])
        yield collage([parts[index] for index in order[:size]], rng)
        order = order[size:]


def invent(sources: Sequence[Source], rng: Rng) -> Iterator[Scene]:
    """Scenes whose only real audio is these sources', so that they can share their fold."""
    for corpus, share in _ALTERED.items():
        yield from altered([s.scene for s in sources if s.corpus == corpus], share, rng)
    for scene in chain(_brief_fillers(sources, rng), _collages(list(_parts(sources, rng)), rng)):
        yield degraded(scene, rng) if rng.uniform() < 0.8 else scene


def window_for(rng: Rng) -> tuple[int, ...]:
    """The encoder's window for a scene: mostly a file's, and sometimes much like a stream's."""
    return _LIVELIKE_WINDOW if rng.uniform() < 0.2 else Settings().window
