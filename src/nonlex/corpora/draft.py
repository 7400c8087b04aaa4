"""A corpus while it is being read: everything found so far, and everything wrong with it."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from nonlex.annotations.document import Document
from nonlex.annotations.events import Event
from nonlex.annotations.formats import read_document
from nonlex.annotations.labelling import Labeller
from nonlex.annotations.pairing import NameIndex
from nonlex.corpora.corpus import Recording
from nonlex.corpora.speakers import SpeakerRule
from nonlex.errors import NonlexError


@dataclass
class Draft:
    """`events` holds each recording's events with the file and the place that they came from.

    `rows` holds each recording's place in recordings.csv, and its path as written there.
    """

    labeller: Labeller
    speakers: SpeakerRule
    recordings: dict[str, Recording] = field(default_factory=dict)
    events: dict[str, list[tuple[Event, Path, str]]] = field(
        default_factory=lambda: defaultdict(list)
    )
    rows: dict[str, tuple[str, str]] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def document(self, path: Path) -> Document | None:
        """Read an annotation file, or note why that is impossible."""
        try:
            return read_document(path)
        except NonlexError as error:
            self.problems.append(str(error))
            return None

    def add_events(self, document: Document, only: str | None = None) -> None:
        """Give events to the recordings that they name, or all to the `only` one."""
        index = NameIndex([] if only else self.recordings)
        unknown = set()
        for entry, event in self.labeller.events(document):
            name = only or index.find(entry.recording or "")
            if name is not None:
                channel = self.recordings[name].channel
                if entry.channel is not None and channel not in (None, entry.channel):
                    document.reject(
                        entry.place,
                        f"the event is on channel {entry.channel}, but {name!r} is channel "
                        f"{channel}. Correct one of them.",
                    )
                self.events[name].append((event, document.path, entry.place))
            elif entry.recording not in unknown:
                unknown.add(entry.recording)
                document.reject(
                    entry.place,
                    f"the corpus has no recording {entry.recording!r}. Add it, or correct the name."
                    if entry.recording
                    else "no recording is named. Add a column headed 'recording'.",
                )
        self.problems += document.problems
