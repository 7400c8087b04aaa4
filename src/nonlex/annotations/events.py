"""A labelled stretch of time."""

from dataclasses import dataclass

IGNORE = "ignore"


@dataclass(frozen=True, order=True, slots=True)
class Event:
    """Times are seconds from the recording's start. Only a detected event has a score."""

    start: float
    end: float
    label: str
    score: float | None = None

    @property
    def duration(self) -> float:
        return self.end - self.start
