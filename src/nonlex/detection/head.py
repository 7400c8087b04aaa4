"""A label's head: its classifier, and how that classifier's scores become events."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from nonlex.annotations.events import Event
from nonlex.arrays import Array, Floats
from nonlex.detection.rules import EventRules, VoteRules
from nonlex.models.modelfile import Classifier, kind

_MOST_FRAMES = 6000


@kind("smoothing")
@dataclass(frozen=True)
class Smoothing:
    """A centred "median" (Krikke and Truong) or "mean" over an odd number of frames, or a "vote".

    A vote (Brandt et al., 3.4) is the share of positive scores among the latest frames.
    """

    method: str = "median"
    frames: int = 1

    def __post_init__(self) -> None:
        if self.method not in ("median", "mean", "vote") or not 1 <= self.frames <= _MOST_FRAMES:
            raise ValueError(f"there is no smoothing by a {self.method} of {self.frames} frames")

    @property
    def after(self) -> int:
        """How many later frames each output waits for."""
        return 0 if self.method == "vote" else self.frames // 2

    @property
    def before(self) -> int:
        return self.frames - 1 - self.after

    def __call__(self, scores: Floats) -> Floats:
        """The smoothed (frames, ...) scores of one recording."""
        voting = self.method == "vote"
        if not len(scores) or (self.frames == 1 and not voting):
            return scores
        values = scores > 0 if voting else scores
        first = np.zeros_like(values[:1]) if voting else values[:1]
        padded = np.concatenate(
            [first.repeat(self.before + 1, 0), values, values[-1:].repeat(self.after, 0)]
        )
        if self.method == "median":
            from bottleneck import move_median

            return move_median(padded, self.frames, axis=0)[self.frames :]
        totals = padded.cumsum(0, np.float64)
        return ((totals[self.frames :] - totals[: -self.frames]) / self.frames).astype(np.float32)


@kind("calibration")
@dataclass(frozen=True)
class Calibration:
    """Platt's map from a smoothed score to a probability."""

    slope: float = 1.0
    intercept: float = 0.0

    def __call__(self, scores: Floats) -> Floats:
        return 1 / (1 + np.exp(np.minimum(-self.slope * scores - self.intercept, 60)))


@kind("head")
@dataclass(frozen=True)
class Head:
    """Everything that a detector knows about one label. Votes need no `calibration`."""

    label: str
    classifier: Classifier
    smoothing: Smoothing
    calibration: Calibration | None
    rules: EventRules | VoteRules

    def probabilities(self, scores: Floats, audible: Array | int = 1) -> Floats:
        """Probabilities from the classifier's (frames, ...) scores, and 0 where not `audible`."""
        smoothed = self.smoothing(scores)
        return (self.calibration(smoothed) if self.calibration else smoothed) * audible

    def events(self, probabilities: Floats, segments: Array | None = None) -> list[Event]:
        """The events of one whole recording. Votes need each frame's voice-activity segment."""
        return cast(list[Event], self.rules.tracker(self.label).push(probabilities, segments, True))
