"""A labelled stretch of time, and the events of one recording."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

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


@dataclass(frozen=True)
class Annotation:
    """The events of one recording, or of one of its channels (counted from 0).

    `labels` are those that were looked for: each gets a tier even if it has no event.
    """

    recording: str
    events: Sequence[Event]
    duration_s: float | None = None
    audio: Path | None = None
    channel: int | None = None
    labels: Sequence[str] = ()


def in_order(event: Event) -> tuple[float, float, str]:
    """A sort key that leaves out the score, which may be None."""
    return event.start, event.end, event.label


def events_within(events: Sequence[Event], start_s: float, end_s: float) -> tuple[Event, ...]:
    """The events of an excerpt, in its own time. One that loses a third of itself is ignored."""
    kept = []
    for event in events:
        start, end = max(event.start, start_s), min(event.end, end_s)
        if start < end:
            label = event.label if end - start > event.duration * 2 / 3 else IGNORE
            kept.append(Event(start - start_s, end - start_s, label))
    return tuple(kept)
