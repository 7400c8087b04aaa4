"""Smoothing of frame scores."""

from dataclasses import dataclass

import numpy as np
from bottleneck import move_median

from nonlex.arrays import Floats


@dataclass(frozen=True)
class Smoothing:
    """A centred "median" (Krikke and Truong) or "mean" over an odd number of frames, or a "vote".

    A vote (Brandt et al., 3.4) is the share of positive scores among the latest frames.
    """

    method: str = "median"
    frames: int = 1

    @property
    def after(self) -> int:
        """How many later frames each output waits for."""
        return 0 if self.method == "vote" else self.frames // 2

    @property
    def before(self) -> int:
        return self.frames - 1 - self.after

    def __call__(self, scores: Floats) -> Floats:
        """Smooth the (frames,) scores of one recording."""
        if not len(scores):
            return scores
        if self.method == "vote":
            votes = np.convolve(scores > 0, np.ones(self.frames))[: len(scores)]
            return (votes / self.frames).astype(np.float32)
        if self.frames == 1:
            return scores
        padded = np.concatenate(
            [scores[:1].repeat(self.before), scores, scores[-1:].repeat(self.after)]
        )
        if self.method == "mean":
            return np.convolve(padded, np.full(self.frames, 1 / self.frames), "valid").astype(
                np.float32
            )
        return move_median(padded, self.frames)[self.frames - 1 :]
