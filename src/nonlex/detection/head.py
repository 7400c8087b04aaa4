"""Everything that a detector knows about one label."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from nonlex.annotations.events import Event
from nonlex.arrays import Floats
from nonlex.detection.rules import EventRules, EventTracker
from nonlex.detection.smoothing import Smoothing
from nonlex.detection.voting import VoteRules
from nonlex.models.classifier import Classifier


@dataclass(frozen=True)
class Calibration:
    """Platt's map from a smoothed score to a probability."""

    slope: float = 1.0
    intercept: float = 0.0

    def __call__(self, scores: Floats) -> Floats:
        return 1 / (1 + np.exp(-np.clip(self.slope * scores + self.intercept, -60, 60)))


@dataclass(frozen=True)
class Head:
    """A share of votes needs no `calibration`."""

    label: str
    classifier: Classifier
    smoothing: Smoothing
    calibration: Calibration | None
    rules: EventRules | VoteRules

    def probabilities(self, scores: Floats) -> Floats:
        """From the classifier's scores for one recording, on the 10 ms grid."""
        smoothed = self.smoothing(scores)
        return self.calibration(smoothed) if self.calibration else smoothed

    def events(self, probabilities: Floats) -> list[Event]:
        """In one whole recording. Votes would need its speech segments too."""
        return EventTracker(self.label, cast(EventRules, self.rules)).push(probabilities, last=True)
