"""The teacher's frames: layers of whisper-base, computed once and reduced by PCA."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.decomposition import PCA

from nonlex.arrays import Floats
from nonlex.features.tracks import extract
from recipes.sounds import ROW, Sound, level_db

DIMENSIONS = 160
_KEPT = 400
_SETTINGS = {
    "encoder": {"model": "openai/whisper-base", "layers": (4, 6), "window": (30, _KEPT, 30)}
}
_TAPE_ROWS = 150 * _KEPT


def encode(samples: Floats) -> Floats:
    return extract("encoder", samples, _SETTINGS)


@dataclass(frozen=True)
class Reduction:
    """Removes what a frame owes to its place in Whisper's window, and keeps the main components."""

    by_place: Floats
    matrix: Floats

    @classmethod
    def of(cls, frames: Floats) -> "Reduction":
        windows = frames[: len(frames) // _KEPT * _KEPT].reshape(-1, _KEPT, frames.shape[1])[1:]
        by_place = windows.mean(axis=0)
        centred = (windows - by_place).reshape(-1, frames.shape[1])
        pca = PCA(DIMENSIONS, svd_solver="covariance_eigh").fit(centred)
        # Half whitened: small components count for more, and their noise does not take over.
        scale = pca.explained_variance_**-0.25
        scale /= np.sqrt(np.mean(pca.explained_variance_ * scale**2))
        return cls(by_place, (pca.components_.T * scale).astype(np.float32))

    def __call__(self, frames: Floats) -> Floats:
        places = np.arange(len(frames)) % _KEPT
        return (frames @ self.matrix - (self.by_place @ self.matrix)[places]).astype(np.float16)


def levelled(samples: Floats) -> Floats:
    """The same audio with its loud rows at -20 dB."""
    return samples * np.float32(10 ** ((-20 - np.percentile(level_db(samples), 95)) / 20))


def teach(sounds: Sequence[Sound], rng: np.random.Generator) -> Reduction:
    """Give each sound its teacher's frames.

    The sounds are heard shuffled and end to end, so that a clip's context does not give it away.
    """
    waiting, reduction = [sounds[i] for i in rng.permutation(len(sounds))], None
    while waiting:
        count = np.searchsorted(np.cumsum([len(sound) for sound in waiting]), _TAPE_ROWS) + 1
        tape, waiting = waiting[:count], waiting[count:]
        frames = encode(np.concatenate([levelled(sound.samples) for sound in tape]))
        reduction = reduction or Reduction.of(frames)
        ends = np.cumsum([len(sound.samples) // ROW for sound in tape])
        for sound, own in zip(tape, np.split(reduction(frames), ends[:-1]), strict=True):
            sound.teacher = own
        print(f"The teacher has {len(waiting)} sounds left", flush=True)
    assert reduction
    return reduction
