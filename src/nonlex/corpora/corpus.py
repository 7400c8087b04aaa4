"""A corpus in memory, whatever form it had on disk."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from nonlex.annotations.events import Event
from nonlex.annotations.table import heading_key
from nonlex.errors import NonlexError

SYNTHETIC_MARKER = "SYNTHETIC"
SPEAKER_SOURCES = (
    "folder, prefix, tier, participant, column:NAME, or a regular expression with one group"
)


@dataclass(frozen=True)
class CorpusOptions:
    """How to read people's own annotations.

    `tiers` are names or patterns of the tiers to read, by default all. `spellings` has items such
    as "filler=eee,uh,um". `speaker_from` is one of `SPEAKER_SOURCES`. `labels` are the annotated
    labels, by default those that occur.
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
    """Recordings with their events, and the `labels` that are annotated in them.

    For any other label, absence says nothing. `notes` say what reading it left out: show them to
    the user. `files` are all that it was read from, the audio included.
    """

    name: str
    recordings: tuple[Recording, ...]
    labels: tuple[str, ...]
    synthetic: bool = False
    notes: tuple[str, ...] = ()
    files: tuple[Path, ...] = field(default=(), compare=False, repr=False)

    @property
    def grouped_by(self) -> str:
        if any(recording.group for recording in self.recordings):
            return "group"
        return "speaker" if any(recording.speaker for recording in self.recordings) else "recording"


class SpeakerRule:
    """Where a recording's speaker comes from. `column` is the heading in recordings.csv."""

    def __init__(self, source: str | None) -> None:
        self.source = source
        self.column = "speaker"
        self._pattern: re.Pattern[str] | None = None
        if source in (None, "folder", "tier", "participant"):
            return
        if source and source.startswith("column:"):
            self.column = heading_key(source.removeprefix("column:"))
            return
        try:
            self._pattern = re.compile(r"([^/_\- ]+)[^/]*$" if source == "prefix" else source or "")
            if self._pattern.groups != 1:
                raise re.error("it needs one group")
        except re.error as error:
            raise NonlexError(
                f"Cannot take speakers from {source!r}. Give {SPEAKER_SOURCES}."
            ) from error

    def speaker(
        self, name: str, audio: Path, cell: str = "", tiers: dict[str, str | None] | None = None
    ) -> str | None:
        """A recording's speaker, given its chosen tiers' participants. Raises ValueError."""
        if self.source is None:
            return cell or None
        if self._pattern:
            found = self._pattern.search(name)
            speakers = {found[1] if found else None}
        elif self.source == "folder":
            speakers = {audio.parent.name}
        elif self.source in ("tier", "participant"):
            speakers = set(tiers or {}) if self.source == "tier" else set((tiers or {}).values())
        else:
            speakers = {cell}
        named = sorted(speaker for speaker in speakers if speaker)
        if len(named) != 1:
            raise ValueError(
                f"{self.source!r} gives {name!r} "
                + (f"several speakers ({', '.join(named)})" if named else "no speaker")
                + ". Take speakers from elsewhere, or choose other tiers."
            )
        return named[0]
