"""The corpus form in which each audio file has an annotation file of the same name."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from nonlex.annotations.document import Document, listed
from nonlex.annotations.event_table import without_audio_suffix
from nonlex.annotations.formats import BY_SUFFIX
from nonlex.annotations.labelling import folded
from nonlex.annotations.pairing import NameIndex
from nonlex.audio.find import AUDIO_SUFFIXES, files_under
from nonlex.corpora.corpus import Recording
from nonlex.corpora.draft import Draft

# Transcripts, subtitles, metadata and licences have these suffixes too.
LOOSE_SUFFIXES = (".txt", ".json", ".vtt")


def file_name(path: Path, folder: Path) -> str:
    """A recording's name in a folder: its path there, without the suffix."""
    return without_audio_suffix("/".join((*path.parts[len(folder.parts) : -1], path.stem)))


def find_recordings(folder: Path, draft: Draft) -> None:
    """Add every audio file under `folder` to the draft, named by its stem where that is unique."""
    files = list(files_under(folder, AUDIO_SUFFIXES))
    # People who annotate video keep its sound beside it, for the waveform.
    waves = {path.with_suffix("") for path in files if path.suffix.lower() == ".wav"}
    copies = {p for p in files if p.suffix.lower() != ".wav" and p.with_suffix("") in waves}
    if copies:
        names = sorted(path.name for path in copies)
        draft.notes.append(f"Left out, as a WAV file has the same name: {listed(names)}.")
        files = [path for path in files if path not in copies]
    unique = len({folded(path.stem) for path in files}) == len(files)
    for path in files:
        name = path.stem if unique else file_name(path, folder)
        if name in draft.recordings:
            other = draft.recordings[name].path
            draft.problems.append(f"{path} and {other.name} would be one recording. Keep one.")
        else:
            draft.recordings[name] = Recording(name, path)


def name_speaker(draft: Draft, name: str, document: Document | None = None) -> None:
    recording = draft.recordings[name]
    chosen = draft.labeller.chosen(document) if document else {}
    try:
        speaker = draft.speakers.speaker(name, recording.path, tiers=chosen)
    except ValueError as error:
        draft.problems.append(f"{recording.path}: {error}")
    else:
        draft.recordings[name] = replace(recording, speaker=speaker)


def read_annotation_files(folder: Path, draft: Draft) -> dict[str, Document]:
    """Add the events of each recording's own file, and drop the recordings that have none.

    Nobody may have listened to those, so they cannot serve as examples of no event.
    """
    documents = {}
    paired = _pair(folder, draft)
    for name, paths in paired.items():
        paths = [path for path in paths if path.suffix.lower() not in LOOSE_SUFFIXES] or paths
        if len(paths) > 1:
            draft.problems.append(f"{paths[0]} and {paths[1]} annotate one recording. Keep one.")
        elif document := draft.document(paths[0]):
            named = sorted({entry.recording for entry in document.entries if entry.recording})
            if len(named) > 1:
                draft.problems.append(
                    f"{paths[0]} has events of several recordings ({named[0]!r}, {named[1]!r}). "
                    "Keep only its own, or list all events in events.csv."
                )
            draft.add_events(document, only=name)
            documents[name] = document
    bare = [
        draft.recordings.pop(name).path.name
        for name in list(draft.recordings)
        if name not in paired
    ]
    if bare:
        draft.notes.append(f"Left out, as no annotation file has its name: {listed(bare)}.")
    return documents


def _pair(folder: Path, draft: Draft) -> dict[str, list[Path]]:
    """An annotation file belongs to the audio beside it, else to the one with a like path."""
    beside = {
        file_name(recording.path, folder): name
        for name, recording in draft.recordings.items()
        if recording.path.parts[: len(folder.parts)] == folder.parts
    }
    by_place, by_name = NameIndex(beside), NameIndex(draft.recordings)
    paired, orphans = defaultdict(list), []
    for path in files_under(folder, BY_SUFFIX):
        own = file_name(path, folder)
        # Parallel trees, such as wav/ann/1.wav and labels/ann/1.txt, differ in the first folder.
        place = by_place.find(own) or by_place.find(own.partition("/")[2])
        if name := beside[place] if place else by_name.find(own):
            paired[name].append(path)
        elif path.suffix.lower() not in LOOSE_SUFFIXES and own.lower() != "recordings":
            orphans.append(path.name)
    if orphans:
        draft.notes.append(f"Left out, as no one recording has its name: {listed(orphans)}.")
    return paired
