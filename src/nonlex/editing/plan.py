"""Edits as data: which span is cut or muted, and the map from old times to new."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import Literal

from nonlex.annotations.events import Event
from nonlex.annotations.table import csv_text

Span = tuple[float, float]


@dataclass(frozen=True)
class Microphone:
    """One talker's sound: a file, or one of its tracks or channels. None stands for all."""

    path: Path
    recording: str
    track: int | None = None
    channel: int | None = None


@dataclass(frozen=True)
class Edit:
    """What was done about one event. Times are seconds.

    `start` to `end` of the source becomes `new_start` to `new_end` of the output. After a cut or a
    mute that holds room tone, taken from the source's span `tone`, or silence if there is none.
    A cut acts on every microphone, and a mute only on the event's own unless it is `everywhere`.
    An event that is left has a `reason`.
    """

    action: Literal["cut", "mute", "leave", "mark"]
    start: float
    end: float
    event: Event
    microphone: Microphone
    removed_s: float = 0.0
    tone: Span | None = None
    everywhere: bool = False
    reason: str = ""
    new_start: float = 0.0
    new_end: float = 0.0

    @property
    def pause_s(self) -> float:
        """How much of the span remains."""
        return self.end - self.start - self.removed_s

    def touches(self, path: Path, track: int) -> bool:
        own = self.microphone.path == path and self.microphone.track in (None, track)
        return self.action in ("cut", "mute") and (self.everywhere or own)


class TimeMap:
    """Old times to new, when the spans `cuts` are taken out."""

    def __init__(self, cuts: Iterable[Span]) -> None:
        self.cuts: list[Span] = []
        for start, end in sorted(cuts):
            if self.cuts and start < self.cuts[-1][1] + 1e-6:
                before = self.cuts.pop()
                start, end = before[0], before[1] + end - start
            self.cuts.append((start, end))
        self._starts = [start for start, _ in self.cuts]
        self._removed = [0.0, *accumulate(end - start for start, end in self.cuts)]

    def __call__(self, time_s: float) -> float:
        """A time within a cut goes to the splice."""
        count = bisect_right(self._starts, time_s)
        return max(time_s, self.cuts[count - 1][1]) - self._removed[count] if count else time_s


class Plan:
    """The edits in order, with their new times. Every writer follows the one map `new_time`."""

    def __init__(self, edits: Iterable[Edit]) -> None:
        edits = sorted(edits, key=lambda edit: (edit.start, edit.end))
        self.new_time = TimeMap(
            (edit.start + edit.pause_s / 2, edit.end - edit.pause_s / 2)
            for edit in edits
            if edit.removed_s
        )
        self.edits = [
            replace(edit, new_start=self.new_time(edit.start), new_end=self.new_time(edit.end))
            for edit in edits
        ]


def edits_table(edits: Iterable[Edit]) -> str:
    """The edits as CSV."""
    rows = (
        [
            edit.microphone.recording,
            edit.microphone.track,
            edit.microphone.channel,
            edit.event.label,
            edit.action,
            *(round(time_s, 6) for time_s in (edit.start, edit.end, edit.new_start, edit.new_end)),
            round(edit.event.start, 6),
            round(edit.event.end, 6),
            edit.event.score and round(edit.event.score, 3),
            edit.reason,
        ]
        for edit in edits
    )
    header = "recording track channel label action start end new_start new_end"
    return csv_text([*header.split(), "event_start", "event_end", "score", "reason"], rows)
