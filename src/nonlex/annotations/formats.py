"""The annotation formats, by name and by suffix."""

import importlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType

from nonlex.annotations.document import Document, listed, refuse
from nonlex.annotations.events import MAIN_LABELS, Annotation, Event, in_order
from nonlex.annotations.tiers import foreign_tiers
from nonlex.errors import NonlexError
from nonlex.wording import readable


@dataclass(frozen=True)
class Format:
    """A file format for events. `many` says whether one file can hold several recordings.

    Its module is imported on use. It has `read(path) -> Document`, and under the name `writer` a
    function from the results, and the path that they will be saved at, to text or bytes.
    """

    module_name: str
    suffix: str
    many: bool
    writer: str = "write"

    @property
    def module(self) -> ModuleType:
        return importlib.import_module(f"nonlex.annotations.{self.module_name}")


FORMATS = {
    "csv": Format("event_table", ".csv", many=True),
    "tsv": Format("event_table", ".tsv", many=True, writer="write_tsv"),
    "parquet": Format("event_table", ".parquet", many=True, writer="write_parquet"),
    "json": Format("json_format", ".json", many=True),
    "jsonl": Format("json_format", ".jsonl", many=True, writer="write_lines"),
    "textgrid": Format("textgrid", ".TextGrid", many=False),
    "elan": Format("elan", ".eaf", many=False),
    "audacity": Format("audacity", ".txt", many=False),
    "rttm": Format("rttm", ".rttm", many=True),
    "vtt": Format("subtitles", ".vtt", many=False),
}
BY_SUFFIX = {format.suffix.lower(): format for format in FORMATS.values()}


def read_document(path: Path, *, one_recording: bool = False) -> Document:
    """A file's contents, read by its suffix. Bad entries go to `problems`; a bad file raises.

    `one_recording` says that the file is known to be about one, as when its name pairs it.
    """
    format = BY_SUFFIX.get(path.suffix.lower())
    if format is None:
        raise NonlexError(
            f"{path}: the suffix names no annotation format. Use one of {', '.join(BY_SUFFIX)}."
        )
    document: Document = format.module.read(path)
    if document.doubt and not one_recording:
        document.problems.append(document.doubt)
    return document


def read_annotations(path: str | Path) -> list[Annotation]:
    """Every tier's events with their text as written, for each recording and channel in a file.

    A recording that the file does not name is called after the file.
    """
    document = read_document(Path(path))
    refuse(document.problems)
    events: dict[tuple[str | None, int | None], list[Event]] = defaultdict(list)
    for start, end, text, _, name, score, channel, _, speaker, _ in document.entries:
        events[name, channel].append(Event(start, end, text, score, speaker))
    with_events = {name for name, _ in events}
    events |= {(name, None): [] for name in document.recordings if name not in with_events}
    return [
        Annotation(
            name or readable(document.path.stem),
            sorted(found, key=in_order),
            document.durations.get(name),
            channel=channel,
        )
        for (name, channel), found in events.items()
    ]


def write_annotations(results: Sequence[Annotation], format: str, path: Path | None = None) -> str:
    """The text of one file, to be saved as UTF-8. Every format can hold a recording's channels.

    `path` is where it will be saved, from which an ELAN file links to its audio.
    """
    if format == "parquet":
        raise NonlexError("Parquet is not text. Write it to a file: pass --output NAME.parquet.")
    return annotation_bytes(results, format, path).decode()


def annotation_bytes(results: Sequence[Annotation], format: str, path: Path | None = None) -> bytes:
    """The bytes of one file in any format, to be saved at `path`."""
    if format not in FORMATS:
        raise NonlexError(f"There is no format {format!r}. Choose from {', '.join(FORMATS)}.")
    recordings, chosen = len({result.recording for result in results}), FORMATS[format]
    if recordings != 1 and not chosen.many:
        raise NonlexError(
            f"One {format} file holds one recording, not {recordings}. Write a file for each."
        )
    ordered = [
        replace(r, recording=readable(r.recording), events=sorted(r.events, key=in_order))
        for r in results
    ]
    written = getattr(chosen.module, chosen.writer)(ordered, path)
    return written.encode(errors="replace") if isinstance(written, str) else written


def foreign_content(path: Path) -> str | None:
    """What a file holds that detection does not write, such as "the tiers 'words', 'phones'"."""
    if path.suffix.lower() not in BY_SUFFIX or not path.stat().st_size:
        return None
    try:
        document = read_document(path, one_recording=True)
        refuse(document.problems)
    except NonlexError:
        return "contents that are not events"
    own = {*MAIN_LABELS, *document.labels}
    if document.checked is not None:
        return "the decisions of a review"
    if document.tiers is not None:
        names = foreign_tiers(document, {*own, "events"})
        what = "tiers" if len(names) > 1 else "tier"
    else:
        unscored = [entry.text for entry in document.entries if entry.score is None]
        # Detection gives every event a score, and all but these two formats keep it.
        lossy = path.suffix.lower() in (".txt", ".vtt")
        names = [text for text in dict.fromkeys(unscored) if not lossy or text not in own]
        what = "annotations"
        if not names and (names := list(document.other_columns)):
            what = "columns" if len(names) > 1 else "column"
    return f"the {what} {listed([repr(name[:40]) for name in names])}" if names else None
