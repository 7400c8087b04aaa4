"""Which annotation files, and which of their events, belong to which recording."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from nonlex.annotations.checked import as_reference
from nonlex.annotations.document import PENDING, Document, listed, refuse
from nonlex.annotations.event_table import without_audio_suffix
from nonlex.annotations.events import IGNORE, MAIN_LABELS, Annotation, Event, in_order
from nonlex.annotations.formats import BY_SUFFIX, read_document
from nonlex.annotations.labelling import Labeller, folded
from nonlex.annotations.tiers import speaker_in_name, unqualified
from nonlex.audio.find import files_under
from nonlex.errors import NonlexError
from nonlex.wording import counted, readable

EVENTS_FILE = "events.csv"
RECORDINGS_FILE = "recordings.csv"
# What `detect` records about a folder of its results.
MANIFEST_FILE = "_manifest.jsonl"
# Transcripts, subtitles, metadata, scores and licences have these suffixes too.
LOOSE_SUFFIXES = (".txt", ".json", ".vtt", ".parquet")

ByChannel = dict[int | None, list[Event]]


class NameIndex:
    """Names to be found as written, else as the only one differing in case, suffix or folders."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = set(names)

    def find(self, name: str) -> str | None:
        if name in self._names:
            return name
        matches = self.alike(name)
        return matches[0] if len(matches) == 1 else None

    def alike(self, name: str) -> list[str]:
        parts = _parts(name)
        matches = self._by_parts.get(parts) or self._by_ending.get(parts)
        for skipped in range(1, len(parts)):
            matches = matches or self._by_parts.get(parts[skipped:])
        return sorted(matches or ())

    @cached_property
    def _by_parts(self) -> dict[tuple[str, ...], list[str]]:
        index = defaultdict(list)
        for name in self._names:
            index[_parts(name)].append(name)
        return index

    @cached_property
    def _by_ending(self) -> dict[tuple[str, ...], list[str]]:
        index: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for parts, names in self._by_parts.items():
            for skipped in range(1, len(parts)):
                index[parts[skipped:]] += names
        return index


def _parts(name: str) -> tuple[str, ...]:
    # RTTM has no spaces in names, and writes underscores for them.
    return tuple(
        folded(without_audio_suffix(readable(name))).replace(" ", "_").replace("\\", "/").split("/")
    )


def name_in_folder(path: Path, folder: Path) -> str:
    """A recording's name in a folder: its file's path there, without the suffixes."""
    parts = (*path.parts[len(folder.parts) : -1], path.stem)
    return readable(without_audio_suffix("/".join(parts)))


def find_table(folder: Path, name: str) -> Path | None:
    """The table called `name`, in any letter case, as CSV or TSV."""
    spellings = (name, name.replace(".csv", ".tsv"))
    found = sorted(path for path in folder.iterdir() if path.name.lower() in spellings)
    if len(found) > 1:
        raise NonlexError(f"{folder} has both {found[0].name} and {found[1].name}. Keep one.")
    return found[0] if found else None


def pair_names(
    recordings: Mapping[Path, str], names: Collection[str], source: Path
) -> dict[Path, str]:
    """For each audio file with its name, the one of `names` under which `source` has it, if any."""
    owners: dict[str, Path] = {}
    index, paired = NameIndex(names), {}
    for audio, name in recordings.items():
        whole = Path(os.path.abspath(audio)).as_posix()  # noqa: PTH100
        alike = [name] if name in names else index.alike(whole) or index.alike(name)
        if len(alike) > 1:
            raise NonlexError(f"In {source}, {audio} could be {listed(alike)}. Keep one of them.")
        if alike:
            if owners.setdefault(alike[0], audio) != audio:
                raise NonlexError(
                    f"In {source}, {alike[0]!r} could be {owners[alike[0]]} or {audio}. "
                    "Give it its folder too."
                )
            paired[audio] = alike[0]
    return paired


def files_by_recording(
    folder: Path,
    recordings: Mapping[Path, str],
    suffixes: Collection[str],
    skipped: Sequence[Path] = (),
) -> dict[Path, list[Path]]:
    """For each audio file with its name, the files in `folder` that are called after it.

    Their names may add a language or the audio's suffix: `talk.en.srt`, `talk.wav.json`. The
    `skipped` folders are not looked in.
    """
    stems = {folded(readable(audio.stem)) for audio in recordings}
    files = defaultdict(list)
    for path in files_under(folder, suffixes):
        if any(path.resolve().is_relative_to(inner) for inner in skipped):
            continue
        name = name_in_folder(path, folder)
        if folded(name.rpartition("/")[2]) not in stems:
            name = re.sub(r"\.[a-z]{2,3}(?:-\w+)?$", "", name)
        files[name].append(path)
    return {audio: files[name] for audio, name in pair_names(recordings, files, folder).items()}


def label_documents(
    paths: Sequence[Path], labeller: Labeller, left_out: list[str], *, paired: bool
) -> list[Document]:
    """The files that hold labels. The names of transcripts and other text go to `left_out`.

    `paired` says that each file is known to be about one recording.
    """
    found: dict[Path, Document | NonlexError] = {}
    for path in paths:
        try:
            found[path] = read_document(path, one_recording=paired)
        except NonlexError as error:
            if path.suffix.lower() not in LOOSE_SUFFIXES:
                raise
            found[path] = error
    kept: dict[Path, Document | NonlexError] = {
        p: d for p, d in found.items() if isinstance(d, Document) and _holds_labels(d, labeller)
    }
    # A transcript may be all that the user annotated, to be read with spellings. So it stays if it
    # is its recording's only file, or if the other has scores and so may be a detector's.
    settled = {
        None if paired else path.with_suffix("")
        for path, d in kept.items()
        if isinstance(d, Document) and not (paired and is_detected(d))
    }
    kept |= {
        path: document
        for path, document in found.items()
        if path.suffix.lower() not in LOOSE_SUFFIXES
        and (None if paired else path.with_suffix("")) not in settled
    }
    # With no labels anywhere, each file's own fault says most.
    chosen = kept or found
    left_out += [readable(path.name) for path in found if path not in chosen]
    refuse([str(error) for error in chosen.values() if isinstance(error, NonlexError)])
    return [document for document in chosen.values() if isinstance(document, Document)]


def is_detected(document: Document) -> bool:
    """Whether a file may be a detector's unchecked output."""
    return document.checked is None and any(entry.score is not None for entry in document.entries)


def labels_in(path: Path, labeller: Labeller) -> bool:
    """Whether a file can be read, and holds labels."""
    try:
        return _holds_labels(read_document(path, one_recording=True), labeller)
    except NonlexError:
        return False


def _holds_labels(document: Document, labeller: Labeller) -> bool:
    """Whether a file is a list of events, if an empty one, and not a transcript or other text."""
    suffix = document.path.suffix.lower()
    if not document.entries:
        return not (document.problems and suffix in LOOSE_SUFFIXES)
    by_tier = defaultdict(list)
    for entry in document.entries:
        by_tier[entry.tier].append(folded(entry.text))
    for tier, texts in by_tier.items():
        distinct, words = set(texts), sum(len(text.split()) for text in texts) / len(texts)
        if not distinct.isdisjoint(MAIN_LABELS):
            return True
        # Labels are short and recur. A transcript has sentences, or ever new words.
        varied = len(distinct) > 0.8 * len(texts)
        prose = varied and (words >= 3 or (words > 1 and suffix == ".vtt"))
        word_list = len(distinct) > 20 and not labeller.spells(distinct)
        if labeller.picks(tier) and not prose and not word_list:
            return True
    # The user's own tiers may be empty in a recording that has no events.
    return any(labeller.picks(tier) for tier in set(document.tiers or ()) - set(by_tier))


@dataclass
class EventSet:
    """The events in an annotation file or a folder of them, by recording and channel.

    `documents` has each recording's file. Unless it is `complete`, a set lists only recordings
    that have events. It is `nameless` if its one recording is merely called after its file.
    `rejected` are the labels of which a checked list has turned down an event.
    """

    events: dict[str, ByChannel] = field(default_factory=dict)
    documents: dict[str, Document] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    rejected: set[str] = field(default_factory=set)
    complete: bool = True
    nameless: bool = False

    def annotations(self, name: str) -> list[Annotation]:
        """One recording's events, without `ignore` spans: an annotation for each channel."""
        document, own = self.documents[name], self.events[name]
        duration_s = document.durations.get(name, document.durations.get(None))
        return [
            Annotation(
                name,
                sorted((e for e in own.get(channel, ()) if e.label != IGNORE), key=in_order),
                duration_s,
                document.audio.get(name),
                channel,
                tuple(document.labels),
            )
            for channel in sorted(own, key=lambda c: -1 if c is None else c) or [None]
        ]


def read_event_set(
    source: Path,
    labeller: Labeller,
    *,
    reference: bool = False,
    tiers_optional: bool = False,
    paired: bool = False,
    leave_out: Collection[Path] = (),
) -> EventSet:
    """The events in `source`. A speaker also comes from a tier's participant or name.

    With `tiers_optional`, files are read whole if none has a chosen tier: `detect` wrote them.
    In a `reference`, a checked list gives only its kept events, and `ignore` where it is silent.
    A folder's files in `leave_out` are not read.
    """
    found = EventSet()
    documents = _documents(source, labeller, found.notes, paired, leave_out)
    if reference:
        documents = list(map(as_reference, documents))
    if tiers_optional and not any(labeller.picks(t) for d in documents for t in d.tiers or ()):
        labeller = labeller.for_all_tiers()
    for document in documents:
        own = name_in_folder(document.path, source if source.is_dir() else source.parent)
        names = document.recordings or ([own] if len(documents) > 1 else [])
        for name in dict.fromkeys(name or own for name in names):
            if name in found.events:
                other = found.documents[name].path
                raise NonlexError(f"{other} and {document.path} both have {name!r}. Keep one.")
            found.events[name], found.documents[name] = {}, document
        speakers = {tier: _speaker(tier, who) for tier, who in (document.tiers or {}).items()}
        for entry, event in labeller.events(document):
            if not event.speaker and speakers.get(entry.tier or ""):
                event = replace(event, speaker=speakers[entry.tier or ""])
            found.events[entry.recording or own].setdefault(entry.channel, []).append(event)
    refuse([problem for document in documents for problem in document.problems])
    refuse([] if tiers_optional else labeller.problems())
    found.notes += labeller.notes()
    found.rejected = {label for d in documents for label in labeller.rejected(d)}
    first = documents[0]
    found.complete = len(documents) > 1 or bool(first.durations) or first.checked is not None
    found.nameless = not source.is_dir() and None in first.durations
    return found


def _speaker(tier: str, participant: str | None) -> str | None:
    """Only names like `Ana-words` and `tx@Ana` are sure to say who speaks, not what is marked."""
    named = unqualified(tier)[0] == tier and re.search(r"(?i)[\W_]words?$|^words?[\W_]|@", tier)
    return participant or (speaker_in_name(tier) if named else None)


def _documents(
    source: Path, labeller: Labeller, notes: list[str], paired: bool, leave_out: Collection[Path]
) -> list[Document]:
    if not source.is_dir():
        return [read_document(source, one_recording=paired)]
    listing = find_table(source, RECORDINGS_FILE)
    if listing and (events := find_table(source, EVENTS_FILE)):
        return [read_document(events)]
    files = [
        path
        for path in files_under(source, BY_SUFFIX)
        if path != listing and path.name != MANIFEST_FILE and path not in leave_out
    ]
    if not files:
        raise NonlexError(f"{source} holds no annotation files ({', '.join(BY_SUFFIX)}).")
    left_out: list[str] = []
    documents = label_documents(files, labeller, left_out, paired=False)
    if left_out:
        notes.append(f"Left out, as a transcript or other text: {listed(left_out)}.")
    return documents


def read_events(
    source: Path, recordings: Mapping[Path, str], labeller: Labeller | None = None
) -> tuple[dict[Path, list[Annotation]], list[str]]:
    """The events that a file or folder has for each audio file, and notes for the user.

    `recordings` gives each audio file's name. Each gets an annotation for every channel that has
    events, else one that is empty. Rejected rows, points and `ignore` spans are left out.
    """
    alone = next(iter(recordings)) if len(recordings) == 1 else None
    same_name = alone is not None and folded(alone.stem) == folded(source.stem)
    found = read_event_set(source, labeller or Labeller(), paired=same_name)
    by_audio = {
        audio.resolve(): name
        for name, document in found.documents.items()
        if (audio := document.audio.get(name))
    }
    paired = {a: by_audio[a.resolve()] for a in recordings if by_audio and a.resolve() in by_audio}
    rest = {audio: name for audio, name in recordings.items() if audio not in paired}
    paired |= pair_names(rest, found.events.keys() - paired.values(), source)
    if alone and found.nameless:
        paired = {alone: next(iter(found.events))}
    if absent := [name for audio, name in recordings.items() if audio not in paired]:
        checked = any(document.checked is not None for document in found.documents.values())
        if found.events and (not paired or (found.complete and not checked)):
            raise NonlexError(
                f"{source} has no events for {listed(absent)}. It has "
                f"{listed(list(found.events))}. Give them the same names."
            )
        found.notes.append(f"Taken to have no events, as {source} lacks them: {listed(absent)}.")
    used = {id(d): d for d in map(found.documents.__getitem__, paired.values())}
    names = set(paired.values())
    spellings = {folded(name).rstrip(".") for name in names}
    if near := [n for n in found.events if n not in names and folded(n).rstrip(".") in spellings]:
        found.notes.append(
            f"Not used, as {source} spells the recording differently there: {listed(near)}."
        )
    if pending := sum(
        row.status == PENDING and row.recording in names
        for document in used.values()
        for row in document.checked or ()
    ):
        found.notes.append(f"Used, though not yet checked: {counted(pending, 'event')}.")
    return {
        audio: [replace(a, recording=name, audio=audio) for a in found.annotations(paired[audio])]
        if audio in paired
        else [Annotation(name, [], audio=audio)]
        for audio, name in recordings.items()
    }, found.notes
