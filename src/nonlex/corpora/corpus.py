"""A corpus in memory, whatever form it had on disk."""

from dataclasses import dataclass
from pathlib import Path

from nonlex.annotations.events import Event


@dataclass(frozen=True, slots=True)
class Recording:
    """One audio file and its events, `ignore` spans included.

    `name` is the user's free text: never build a path from it. `partition` is train, dev or test.
    `channel` counts from 0, and None mixes all channels.
    """

    name: str
    path: Path
    events: tuple[Event, ...] = ()
    speaker: str | None = None
    group: str | None = None
    partition: str | None = None
    channel: int | None = None

    @property
    def unit(self) -> str:
        """What splits, folds and bootstraps keep together."""
        return self.group or self.speaker or self.name


@dataclass(frozen=True)
class Corpus:
    """`labels` are the labels that it annotates: for any other, absence says nothing."""

    name: str
    recordings: tuple[Recording, ...]
    labels: tuple[str, ...]
    synthetic: bool = False

    @property
    def grouped_by(self) -> str:
        if any(recording.group for recording in self.recordings):
            return "group"
        return "speaker" if any(recording.speaker for recording in self.recordings) else "recording"
