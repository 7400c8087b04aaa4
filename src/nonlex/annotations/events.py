"""A labelled stretch of time, and the events of one recording."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import Any

IGNORE = "ignore"
MAIN_LABELS = ("filler", "laughter", "confirmation")


@dataclass(frozen=True, order=True, slots=True)
class Event:
    """A labelled stretch of a recording, in seconds from its start.

    Only a detected event has a `score`. `speaker` is None unless it is known who made the sound.
    """

    start: float
    end: float
    label: str
    score: float | None = None
    speaker: str | None = None

    @property
    def duration(self) -> float:
        return self.end - self.start


@dataclass(frozen=True)
class Annotation:
    """The events of one recording, or of one of its channels (counted from 0).

    `labels` are those that were looked for: each gets a tier even if it has no event. `speakers`
    are those among whom its events were shared out. `provenance` says, in JSON's types, what
    detected them.
    """

    recording: str
    events: Sequence[Event]
    duration_s: float | None = None
    audio: Path | None = None
    channel: int | None = None
    labels: Sequence[str] = ()
    speakers: Sequence[str] = ()
    provenance: Mapping[str, Any] = field(default_factory=dict, compare=False)


# A sort key that leaves out the score, which may be None.
in_order = attrgetter("start", "end", "label")


def events_within(events: Sequence[Event], start_s: float, end_s: float) -> tuple[Event, ...]:
    """The events of an excerpt, in its own time. One that loses a third of itself is ignored."""
    kept = []
    for event in events:
        start, end = max(event.start, start_s), min(event.end, end_s)
        if start < end:
            label = event.label if end - start > event.duration * 2 / 3 else IGNORE
            kept.append(Event(start - start_s, end - start_s, label))
    return tuple(kept)


def merged_spans(spans: Iterable[tuple[float, float]]) -> list[tuple[float, float]]:
    """The time that the (start, end) pairs cover, as sorted spans that do not touch."""
    merged: list[tuple[float, float]] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


def covered_s(spans: Sequence[tuple[float, float]], start: float, end: float) -> float:
    """How many seconds from `start` to `end` lie in `spans`, which come from `merged_spans`."""
    first = bisect_right(spans, start, key=lambda span: span[1])
    last = bisect_left(spans, end, key=lambda span: span[0])
    return sum(min(b, end) - max(a, start) for a, b in spans[first:last])
