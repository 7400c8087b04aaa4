"""A corpus in memory, whatever form it had on disk."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from nonlex.annotations.events import Event

RECORDINGS_FILE = "recordings.csv"
EVENTS_FILE = "events.csv"
SYNTHETIC_MARKER = "SYNTHETIC"


@dataclass(frozen=True)
class CorpusOptions:
    """How to read people's own annotations.

    `tiers` are the tiers to read, by default all. `spellings` has items such as
    "filler=eee,uh,um". `speaker_from` is `folder`, `prefix`, `tier`, `participant`, `column:NAME`
    or a regular expression with one group. `labels` are the annotated labels, by default those
    that occur.
    """

    tiers: Sequence[str] = ()
    spellings: Sequence[str] = ()
    speaker_from: str | None = None
    labels: Sequence[str] = ()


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
    """`labels` are the labels that it annotates: for any other, absence says nothing.

    `notes` say what reading it left out. Show them to the user.
    """

    name: str
    recordings: tuple[Recording, ...]
    labels: tuple[str, ...]
    synthetic: bool = False
    notes: tuple[str, ...] = ()

    @property
    def grouped_by(self) -> str:
        if any(recording.group for recording in self.recordings):
            return "group"
        return "speaker" if any(recording.speaker for recording in self.recordings) else "recording"
