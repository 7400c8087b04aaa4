"""What every family of frame classifiers has in common."""

from typing import Protocol

from nonlex.arrays import Floats


class Classifier(Protocol):
    """A frozen dataclass of arrays, plain values and other such dataclasses."""

    def score(self, frames: Floats) -> Floats:
        """One number for each of the (frames, dimensions); higher means more like the target."""
