"""The registry of detector families: each is a feature set and a way to fit a classifier to it."""

from collections.abc import Callable
from dataclasses import dataclass

from nonlex.arrays import Array, Floats
from nonlex.errors import NonlexError
from nonlex.models import fusion, gmm, heads, svm
from nonlex.models.modelfile import Classifier


@dataclass(frozen=True)
class Family:
    """A kind of detector.

    `fit` takes (frames, dimensions) of the set `features`, their truth (0 or 1) and a seed. It
    gets at most `positives` and `negatives` frames. A family that `adapts` reads the bundled
    network's frames, and starts from the bundled heads.
    """

    description: str
    features: str
    fit: Callable[[Floats, Array, int], Classifier]
    positives: int = 50_000
    negatives: int = 100_000
    adapts: bool = False


FAMILIES = {
    "network": Family(
        "heads on the bundled network",
        "network_context",
        heads.fit_discriminant,
        10_000,
        20_000,
        adapts=True,
    ),
    "encoder": Family(
        "heads on Whisper's encoder", "encoder", heads.fit_regression, 10_000, 30_000
    ),
    "gmm": Family("a pair of Gaussian mixtures on MFCCs", "mfcc", gmm.fit_pair),
    "fusion": Family("Gaussian mixtures on five sets, fused by LDA", "all_both", fusion.fit_fused),
    "svm": Family("an RBF SVM on stacked MFCCs", "mfcc13_stacked", svm.fit_balanced, 4000, 4000),
}
_OTHER_NAMES = {"light": "network"}


def family_named(name: str) -> Family:
    """The family of this name."""
    if (family := FAMILIES.get(_OTHER_NAMES.get(name, name))) is None:
        raise NonlexError(f"There is no family '{name}'. Choose from {', '.join(FAMILIES)}.")
    return family
