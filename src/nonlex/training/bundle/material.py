"""The altered and made-up audio that the bundled models learn from, beside the corpora."""

from collections.abc import Iterator, Sequence

import numpy as np

from nonlex.audio import RATE_HZ
from nonlex.features.encoder import Settings
from nonlex.training.bundle.sources import CROATIAN, MEETINGS, Source
from nonlex.training.synthesis.backgrounds import BACKGROUNDS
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
_ALTERED = {CROATIAN: 0.6, MEETINGS: 1.0}
_SOUNDS_PER_MINUTE = 30
_LIVELIKE_WINDOW = (60, 20, 3)


def _speech(sources: Sequence[Source], rng: Rng, span_s: float) -> Scene:
    """An excerpt, from either corpus equally often."""
    corpus = rng.choice(sorted({source.corpus for source in sources}))
    scenes = [source.scene for source in sources if source.corpus == corpus]
    durations = np.array([scene.duration_s for scene in scenes])
    scene = scenes[rng.choice(len(scenes), p=durations / durations.sum())]
    start_s = rng.uniform(0, max(0, scene.duration_s - span_s))
    return cut(scene, start_s, start_s + span_s)


def _parts(sources: Sequence[Source], rng: Rng) -> Iterator[Scene]:
    for source in sources:
        for token in source.tokens:
            for _ in range(rng.poisson(_CUTS.get(token.label, 0) * token.alone)):
                yield faster(source.clip(token, rng.uniform(0, 0.08)), rng.uniform(0.82, 1.22))
    count = int(sum(source.scene.duration_s for source in sources) / 60 * _SOUNDS_PER_MINUTE)
    shares = np.array([share for _, _, share in RECIPES])
    for index in rng.choice(len(RECIPES), count, p=shares / shares.sum()):
        recipe, label, _ = RECIPES[index]
        sound = whole(recipe(rng), label)
        if label != "filler" and rng.uniform() < 0.15:
            sound = overlay(_speech(sources, rng, sound.duration_s + 1), sound, rng)
        yield sound
    for _ in range(count // 3):
        yield _speech(sources, rng, rng.uniform(0.4, 2.5))
    for index in rng.choice(len(BACKGROUNDS), count // 7):
        yield whole(BACKGROUNDS[index](rng, int(RATE_HZ * 2 ** rng.uniform(-2, 2.3))), None)


def invent(sources: Sequence[Source], rng: Rng) -> Iterator[Scene]:
    """Scenes whose only real audio is these sources', so that they can share their fold."""
    for corpus, share in _ALTERED.items():
        yield from altered([s.scene for s in sources if s.corpus == corpus], share, rng)
    parts = list(_parts(sources, rng))
    order = rng.permutation(len(parts)).tolist()
    while order:
        size = rng.choice([1, 1, 1, 2, 3, 5])
        scene, order = collage([parts[index] for index in order[:size]], rng), order[size:]
        yield degraded(scene, rng) if rng.uniform() < 0.85 else scene


def window_for(rng: Rng) -> tuple[int, ...]:
    """The encoder's window for a scene: mostly a file's, and sometimes much like a stream's."""
    return _LIVELIKE_WINDOW if rng.uniform() < 0.2 else Settings().window
