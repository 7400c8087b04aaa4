"""Gathering a corpus's recordings and events from its files, in any of its forms."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

from nonlex.annotations.checked import as_reference
from nonlex.annotations.document import PENDING, Document, Entry, listed
from nonlex.annotations.events import IGNORE, Event
from nonlex.annotations.formats import BY_SUFFIX, read_document
from nonlex.annotations.labelling import Labeller, folded
from nonlex.annotations.pairing import (
    EVENTS_FILE,
    LOOSE_SUFFIXES,
    MANIFEST_FILE,
    RECORDINGS_FILE,
    NameIndex,
    find_table,
    is_detected,
    label_documents,
    labels_in,
    name_in_folder,
)
from nonlex.annotations.tiers import qualified
from nonlex.audio.find import AUDIO_SUFFIXES, files_under
from nonlex.corpora.corpus import CorpusOptions, Recording, SpeakerRule
from nonlex.corpora.tables import read_recordings
from nonlex.errors import NonlexError
from nonlex.wording import readable


class Draft:
    """A corpus as its folder or checked list has it, with its problems. No audio is looked at.

    `events` holds each recording's events with the entry and the file that they came from. `rows`
    holds the place that lists a recording, and its path as written there. `files` were read.
    """

    def __init__(self, source: Path, options: CorpusOptions) -> None:
        self.folder = source if source.is_dir() else source.parent
        self.labeller = Labeller(options.tiers, options.spellings, options.labels)
        self.recordings: dict[str, Recording] = {}
        self.events: dict[str, list[tuple[Event, Entry, Path]]] = defaultdict(list)
        self.rows: dict[str, tuple[str, str]] = {}
        self.rejected: set[str] = set()
        self.files: list[Path] = []
        self.problems: list[str] = []
        self.notes: list[str] = []
        self._speakers = SpeakerRule(options.speaker_from)
        if source.is_dir():
            self._read_folder()
        else:
            self._read_checked_list(source)
        self._unify_spellings()
        self.problems += self.labeller.problems()

    @property
    def labels(self) -> tuple[str, ...]:
        occurring = {found[0].label for name in self.recordings for found in self.events[name]}
        labels = self.labeller.listed or sorted(occurring | self.rejected)
        return tuple(label for label in labels if label != IGNORE)

    def _read_folder(self) -> None:
        folder = self.folder
        listing, events = find_table(folder, RECORDINGS_FILE), find_table(folder, EVENTS_FILE)
        if listing:
            self.files.append(listing)
            for recording, *row in read_recordings(listing, self._speakers, self.problems):
                self.recordings[recording.name] = recording
                self.rows[recording.name] = row[0], row[1]
        else:
            self._find_recordings()
        if not self.recordings and not self.problems:
            raise NonlexError(
                f"{folder} has no recordings. A corpus holds audio files, or lists them in "
                f"{RECORDINGS_FILE}."
            )
        documents = {}
        if events:
            self._read_events_table(events, listed_too=listing is not None)
        else:
            documents = self._read_annotation_files()
        if not self.recordings and not self.problems:
            raise NonlexError(
                f"{folder} has no annotations. Add {EVENTS_FILE}, or give each audio file an "
                "annotation file of the same name, such as talk.TextGrid for talk.wav."
            )
        for name in () if listing else self.recordings:
            self._name_speaker(name, documents.get(name))

    def _read_checked_list(self, path: Path) -> None:
        """Each channel that has a decision is a recording."""
        known = path.is_file() and path.suffix.lower() in BY_SUFFIX
        if not known or (document := read_document(path)).checked is None:
            raise NonlexError(
                f"{path} is neither a folder nor a checked list. Name the folder that holds the "
                "corpus, or a file from `nonlex review`."
            )
        if any(cells.get("track") for cells in document.others.values()):
            raise NonlexError(
                f"{path} was checked on one sound track, and a corpus cannot choose a track. "
                "Save that track as an audio file, name it under 'audio', and delete 'track'."
            )
        document = as_reference(document)
        decided: dict[str | None, dict[int | None, str]] = defaultdict(dict)
        for row in document.checked or ():
            if row.status != PENDING:
                decided[row.recording].setdefault(row.channel, row.place)
        entries = []
        for entry in document.entries:
            own, name = decided.get(entry.recording, {}), entry.recording or ""
            if place := own.get(entry.channel) or own.get(None):
                part = name if entry.channel is None else qualified(name, entry.channel, None)
                entries.append(entry._replace(recording=part))
                if name not in document.audio:
                    raise NonlexError(f"{path}, {place}: the audio is empty. Give its path.")
                audio, group = document.audio[name], None if part == name else name
                self.recordings[part] = Recording(part, audio, group=group, channel=entry.channel)
                self.rows[part] = f"{path}, {place}", readable(audio)
        if not self.recordings and not document.problems:
            raise NonlexError(f"Nothing in {path} is checked yet. Use `nonlex review`.")
        if waiting := [name for name in document.recordings if name and name not in decided]:
            self.notes.append(f"Left out, as nothing in it is checked: {listed(waiting)}.")
        self._add_events(replace(document, entries=entries))
        for name in self.recordings:
            self._name_speaker(name, None)

    def _find_recordings(self) -> None:
        """Add every audio file, named by its stem where that is unique."""
        files = list(files_under(self.folder, AUDIO_SUFFIXES))
        # People who annotate video keep its sound beside it, for the waveform.
        waves = {path.with_suffix("") for path in files if path.suffix.lower() == ".wav"}
        copies = {p for p in files if p.suffix.lower() != ".wav" and p.with_suffix("") in waves}
        if copies:
            names = sorted(readable(path.name) for path in copies)
            self.notes.append(f"Left out, as a WAV file has the same name: {listed(names)}.")
            files = [path for path in files if path not in copies]
        unique = len({folded(path.stem) for path in files}) == len(files)
        for path in files:
            name = readable(path.stem) if unique else name_in_folder(path, self.folder)
            if name in self.recordings:
                other = self.recordings[name].path
                self.problems.append(f"{path} and {other.name} would be one recording. Keep one.")
            else:
                self.recordings[name] = Recording(name, path)

    def _read_events_table(self, path: Path, *, listed_too: bool) -> None:
        try:
            document = read_document(path, one_recording=True)
        except NonlexError as error:
            self.problems.append(str(error))
            return
        self._add_events(as_reference(document))
        # Two tables are made on purpose, often from annotation files that stay in the folder. But
        # one that stands alone, or that has scores, may be a detector's, and must not outrank them.
        if listed_too and not is_detected(document):
            return
        for paths in self._pair(skip=path)[0].values():
            if rivals := [p for p in paths if labels_in(p, self.labeller)]:
                self.problems.append(f"{path} and {rivals[0]} annotate one recording. Keep one.")
                return

    def _read_annotation_files(self) -> dict[str, Document]:
        """Add the events of each recording's own file, and drop the recordings that have none.

        Nobody may have listened to those, so they cannot serve as examples of no event.
        """
        documents, (paired, orphans) = {}, self._pair()
        left_out: list[str] = []
        for name, paths in paired.items():
            try:
                first, *others = label_documents(paths, self.labeller, left_out, paired=True)
            except NonlexError as error:
                self.problems.append(str(error))
                continue
            named = sorted(filter(None, first.recordings))
            if others:
                self.problems.append(
                    f"{first.path} and {others[0].path} annotate one recording. Keep one."
                )
            elif len(named) > 1:
                self.problems.append(
                    f"{first.path} has events of several recordings ({named[0]!r}, {named[1]!r}). "
                    f"Keep only its own, or list all events in {EVENTS_FILE}."
                )
            else:
                self._add_events(as_reference(first), only=name)
                documents[name] = first
        bare = [name for name in self.recordings if name not in paired]
        for why, names in (
            ("a transcript or other text", left_out),
            ("no one recording has its name", orphans),
            ("no annotation file has its name", [self.recordings.pop(n).path.name for n in bare]),
        ):
            if names:
                self.notes.append(f"Left out, as {why}: {readable(listed(names))}.")
        return documents

    def _pair(self, skip: Path | None = None) -> tuple[dict[str, list[Path]], list[str]]:
        """Each recording's annotation files, and the names of those that belong to none.

        A file belongs to the audio beside it, else to the one with a like path.
        """
        beside = {
            name_in_folder(recording.path, self.folder): name
            for name, recording in self.recordings.items()
            if recording.path.is_relative_to(self.folder)
        }
        by_place, by_name = NameIndex(beside), NameIndex(self.recordings)
        paired, orphans = defaultdict(list), []
        for path in files_under(self.folder, BY_SUFFIX):
            own = name_in_folder(path, self.folder)
            if path == skip or path.name == MANIFEST_FILE:
                continue
            # Parallel trees, such as wav/a/1.wav and labels/a/1.txt, differ in the first folder.
            place = by_place.find(own) or by_place.find(own.partition("/")[2])
            if name := beside[place] if place else by_name.find(own):
                paired[name].append(path)
            elif path.suffix.lower() not in LOOSE_SUFFIXES and own.lower() != "recordings":
                orphans.append(path.name)
        self.files += [path for paths in paired.values() for path in paths]
        return paired, orphans

    def _add_events(self, document: Document, only: str | None = None) -> None:
        """Give events to the recordings that they name, or all to the `only` one."""
        index, unknown = NameIndex([] if only else self.recordings), set()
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
                plain = replace(event, speaker=None) if event.speaker else event
                self.events[name].append((plain, entry, document.path))
            elif entry.recording not in unknown:
                unknown.add(entry.recording)
                document.reject(
                    entry.place,
                    f"the corpus has no recording {entry.recording!r}. Add it, or correct the name."
                    if entry.recording
                    else "no recording is named. Add a column headed 'recording'.",
                )
        self.rejected |= self.labeller.rejected(document)
        self.files.append(document.path)
        self.problems += document.problems

    def _name_speaker(self, name: str, document: Document | None) -> None:
        recording = self.recordings[name]
        chosen = self.labeller.chosen(document) if document else {}
        try:
            speaker = self._speakers.speaker(name, recording.path, tiers=chosen)
        except ValueError as error:
            self.problems.append(f"{recording.path}: {error}")
        else:
            self.recordings[name] = replace(recording, speaker=speaker and readable(speaker))

    def _unify_spellings(self) -> None:
        """Taken for two people, "Ana" and "ana" could land on both sides of a split."""
        for column in ("speaker", "group"):
            first: dict[str, str] = {}
            typed = dict.fromkeys(
                getattr(recording, column) for recording in self.recordings.values()
            )
            usual = {who: first.setdefault(folded(who), who) for who in typed if who}
            if len(first) < len(usual):
                for name, recording in self.recordings.items():
                    changed: dict[str, Any] = {column: usual.get(getattr(recording, column))}
                    self.recordings[name] = replace(recording, **changed)
