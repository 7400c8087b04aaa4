"""The corpus form with recordings.csv and events.csv."""

import os
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PureWindowsPath

from nonlex.annotations.document import decimal
from nonlex.annotations.event_table import channel_number, linked_file
from nonlex.annotations.pairing import EVENTS_FILE, RECORDINGS_FILE
from nonlex.annotations.table import csv_text, read_table
from nonlex.corpora.corpus import Recording, SpeakerRule
from nonlex.files import atomic
from nonlex.wording import readable

_PARTITIONS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "devel", "development", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def read_recordings(
    path: Path, speakers: SpeakerRule, problems: list[str]
) -> Iterator[tuple[Recording, str, str]]:
    """The rows of recordings.csv, each with its place and its audio's path as written."""
    columns = {
        "recording": ("recording", "recording_id"),
        "path": ("path", "audio_path"),
        "speaker": (speakers.column, f"{speakers.column}_id"),
        "group": ("group",),
        "partition": ("partition", "split"),
        "channel": ("channel",),
    }
    table = read_table(path, columns, ("recording", "path"))
    problems += table.problems
    partitioned = any(cells.get("partition") for _, cells in table.rows)
    names = set()
    for row, cells in table.rows:
        name, place = cells["recording"], f"{path}, row {row}"
        if empty := [column for column in ("recording", "path") if not cells[column]]:
            problems.append(f"{place}: the {empty[0]} is empty. Fill it in, or delete the row.")
            continue
        if name in names:
            problems.append(f"{place}: {name!r} is on an earlier row too. Give each its own name.")
            continue
        names.add(name)
        audio = linked_file(path.parent, cells["path"])
        try:
            recording = Recording(
                name,
                audio,
                speaker=speakers.speaker(name, audio, cells.get("speaker", "")),
                group=cells.get("group") or None,
                partition=_partition(cells["partition"]) if partitioned else None,
                channel=channel_number(cells.get("channel", "")),
            )
        except ValueError as error:
            problems.append(f"{place}: {error}")
            # A row with a bad cell still names a recording, so its events are not blamed as well.
            recording = Recording(name, audio)
        yield recording, place, cells["path"]


def moved_audio(folder: Path, written: str) -> Path | None:
    """The file whose path was written on another system: `D:\\corpus\\Audio\\a.wav`.

    Letter case is free, and so are the leading folders of an absolute path.
    """
    path = PureWindowsPath(written)
    for skipped in range(1, len(path.parts)) if path.anchor else (0,):
        found = folder
        for part in path.parts[skipped:]:
            if not (found / part).exists() and found.is_dir():
                alike = [name for name in os.listdir(found) if _caseless(name) == _caseless(part)]  # noqa: PTH208
                part = alike[0] if len(alike) == 1 else part
            found /= part
        if found.is_file():
            return found
    return None


def write_tables(folder: Path, recordings: Sequence[Recording]) -> None:
    """Write both tables. Audio inside `folder` gets a relative path, so the corpus can move."""

    def save(name: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        with atomic(folder / name) as scratch:
            scratch.write_text(csv_text(header, rows), encoding="utf-8")

    def place(audio: Path) -> str:
        inside = audio.is_relative_to(folder)
        return readable((audio.relative_to(folder) if inside else audio.absolute()).as_posix())

    save(
        EVENTS_FILE,
        ("recording", "start", "end", "label"),
        (
            (recording.name, decimal(event.start), decimal(event.end), event.label)
            for recording in recordings
            for event in recording.events
        ),
    )
    optional = [
        column
        for column in ("speaker", "group", "partition", "channel")
        if any(getattr(recording, column) is not None for recording in recordings)
    ]
    save(
        RECORDINGS_FILE,
        ("recording", "path", *optional),
        ((r.name, place(r.path), *(getattr(r, column) for column in optional)) for r in recordings),
    )


def _caseless(name: str) -> str:
    return unicodedata.normalize("NFC", name).lower()


def _partition(cell: str) -> str:
    if cell.lower() not in _PARTITIONS:
        raise ValueError(f"the partition is {cell!r}. Write train, dev or test on every row.")
    return _PARTITIONS[cell.lower()]
