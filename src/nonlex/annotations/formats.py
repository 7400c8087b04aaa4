"""The annotation formats, by name and by suffix."""

import importlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType

from nonlex.annotations.document import Document, refuse
from nonlex.annotations.events import Annotation, Event, in_order
from nonlex.errors import NonlexError


@dataclass(frozen=True)
class Format:
    """`many` says whether one file can hold several recordings.

    The module has `read(path) -> Document` and `write(results) -> str`, and is imported on use.
    """

    module_name: str
    suffix: str
    many: bool
    other_suffixes: tuple[str, ...] = ()

    @property
    def module(self) -> ModuleType:
        return importlib.import_module(f"nonlex.annotations.{self.module_name}")


FORMATS = {
    "csv": Format("csv_format", ".csv", many=True, other_suffixes=(".tsv",)),
    "json": Format("json_format", ".json", many=True, other_suffixes=(".jsonl",)),
    "textgrid": Format("textgrid", ".TextGrid", many=False),
    "elan": Format("elan", ".eaf", many=False),
    "audacity": Format("audacity", ".txt", many=False),
    "rttm": Format("rttm", ".rttm", many=True),
    "vtt": Format("vtt", ".vtt", many=False),
}
BY_SUFFIX = {
    suffix.lower(): format
    for format in FORMATS.values()
    for suffix in (format.suffix, *format.other_suffixes)
}


def read_document(path: Path) -> Document:
    """Read a file by its suffix. Bad entries are listed in `problems`; a bad file raises."""
    format = BY_SUFFIX.get(path.suffix.lower())
    if format is None:
        raise NonlexError(
            f"{path}: the suffix names no annotation format. Use one of {', '.join(BY_SUFFIX)}."
        )
    return format.module.read(path)


def read_annotations(path: str | Path) -> list[Annotation]:
    """Every tier's events with their text as written, for each recording and channel in a file.

    A recording that the file does not name is called after the file.
    """
    document = read_document(Path(path))
    refuse(document.problems)
    events: dict[tuple[str | None, int | None], list[Event]] = {}
    for entry in document.entries:
        event = Event(entry.start, entry.end, entry.text, entry.score)
        events.setdefault((entry.recording, entry.channel), []).append(event)
    with_events = {name for name, _ in events}
    events |= {(name, None): [] for name in document.durations if name not in with_events}
    return [
        Annotation(
            name or document.path.stem,
            sorted(found, key=in_order),
            document.durations.get(name),
            channel=channel,
        )
        for (name, channel), found in events.items()
    ]


def write_annotations(results: Sequence[Annotation], format: str) -> str:
    """The text of one file, to be saved as UTF-8. Every format can hold a recording's channels."""
    if format not in FORMATS:
        raise NonlexError(f"There is no format {format!r}. Choose from {', '.join(FORMATS)}.")
    recordings = len({result.recording for result in results})
    if recordings != 1 and not FORMATS[format].many:
        raise NonlexError(
            f"One {format} file holds one recording, not {recordings}. Write a file for each."
        )
    ordered = [replace(result, events=sorted(result.events, key=in_order)) for result in results]
    return FORMATS[format].module.write(ordered)
