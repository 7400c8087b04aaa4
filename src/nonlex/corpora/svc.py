"""The SSPNet Vocalization Corpus, on which Krikke and Truong (2013) worked."""

import csv
import re
from dataclasses import replace
from pathlib import Path

from nonlex.annotations.document import Document, Entry, number, read_text, refuse
from nonlex.annotations.events import Event
from nonlex.corpora.corpus import Recording
from nonlex.corpora.download import Archive
from nonlex.corpora.tables import write_tables
from nonlex.errors import NonlexError

ADDRESS = "http://www.dcs.gla.ac.uk/~vincia/datavocalizations/vocalizationcorpus.zip"
_LABELS = ("filler", "laughter")
# The 2013 challenge's partitions, each with its last call.
_LAST_CALL = {"train": 35, "dev": 45, "test": 60}


def prepare(folder: Path, *, source: str | None, store: Path | None = None) -> None:
    """Write the corpus's tables into `folder`, and what it fetches there or into `store`.

    `source` is an address, a zip or a folder.
    """
    store = store or folder
    downloads = store / "downloads"
    with Archive(source or ADDRESS, downloads / "vocalizationcorpus.zip") as archive:
        recordings = [
            replace(clip, path=archive.file(clip.path.name, store / "audio"))
            for clip in _read_labels(archive.file("labels.txt", downloads))
        ]
    write_tables(folder, recordings)


def _read_labels(path: Path) -> list[Recording]:
    """Rows are ragged: clip, speaker, gender, time in the call, then a triple for each event."""
    rows = [[cell.strip() for cell in row] for row in csv.reader(read_text(path).split("\n"))]
    if [cell.lower() for cell in rows[0][:2]] != ["sample", "original_spk"]:
        raise NonlexError(
            f"{path}, row 1: the header does not start with Sample,original_spk. "
            "Check that this is the SSPNet Vocalization Corpus."
        )
    document, clips = Document(path), {}
    for row, cells in enumerate(rows[1:], 2):
        if any(cells):
            try:
                clip = _clip(cells, document, f"row {row}")
                if clip.name in clips:
                    raise ValueError(f"{clip.name} is on an earlier row too. Keep one.")
                clips[clip.name] = clip
            except ValueError as error:
                document.reject(f"row {row}", error)
    refuse(document.problems)
    return list(clips.values())


def _clip(cells: list[str], document: Document, place: str) -> Recording:
    name, speaker = [*cells, ""][:2]
    call = re.fullmatch(r"F(\d+)-[RC]", speaker)
    partitions = [part for part, last in _LAST_CALL.items() if call and int(call[1]) <= last]
    if not re.fullmatch(r"\w+", name) or not partitions:
        raise ValueError(f"expected a clip and a speaker like S0001,F19-R, not {name},{speaker}.")
    known = len(document.entries)
    for first in range(4, len(cells), 3):
        label, start, end = [*cells[first : first + 3], "", ""][:3]
        if label or start or end:
            if label.lower() not in _LABELS:
                raise ValueError(f"the type is {label!r}, not filler or laughter.")
            document.add(Entry(number(start, "start"), number(end, "end"), label.lower(), place))
    events = tuple(Event(*entry[:3]) for entry in document.entries[known:])
    return Recording(name, Path(f"{name}.wav"), events, speaker, speaker[:-2], partitions[0])
