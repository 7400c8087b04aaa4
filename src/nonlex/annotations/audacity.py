"""Audacity's label tracks: a start, an end and a text on each line."""

from collections.abc import Sequence
from pathlib import Path

from nonlex.annotations.document import Document, Entry, read_text, seconds
from nonlex.annotations.events import Annotation
from nonlex.annotations.tiers import captions, unqualified


def read(path: Path) -> Document:
    document = Document(path, durations={None: None})
    for row, line in enumerate(read_text(path).split("\n"), 1):
        fields = _fields(line)
        # A backslash starts the frequency range of the label above.
        if not fields or fields[0] == "\\":
            continue
        start, end, text = (*fields, "", "")[:3]
        try:
            times = seconds(start, "start"), seconds(end, "end")
        except ValueError as error:
            hint = " If this is a table with a header, name it .tsv." if row == 1 else ""
            document.reject(f"line {row}", f"{error}{hint}")
        else:
            text, channel, speaker = unqualified(text.strip())
            document.add(Entry(*times, text, f"line {row}", None, None, channel, None, speaker))
    return document


def _fields(line: str) -> list[str]:
    """A spreadsheet may have quoted the fields, and a person may have typed spaces for tabs."""
    if line.startswith('"'):
        return [field.strip().strip('"') for field in line.split("\t", 2)]
    if line.count("\t") >= 2 and line.strip():
        return [field.strip() for field in line.split("\t", 2)]
    return line.split(maxsplit=2)


def write(results: Sequence[Annotation], path: Path | None) -> str:
    return "".join(f"{start:.6f}\t{end:.6f}\t{text}\n" for start, end, text in captions(results))
