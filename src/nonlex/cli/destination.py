"""Where `detect` puts its results, and in which formats."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from nonlex.annotations.formats import FORMATS, foreign_content
from nonlex.errors import NonlexError
from nonlex.files import Inputs, atomic, check_writable

SUFFIXES = {name: format.suffix for name, format in FORMATS.items()} | {"html": ".html"}
_BY_SUFFIX = {suffix.lower(): name for name, suffix in SUFFIXES.items()}


@dataclass(frozen=True)
class Destination:
    """A file, a `folder` with a file for each recording, or standard output if `path` is None."""

    format: str
    path: Path | None
    folder: bool = False

    def check(self, force: bool, inputs: Inputs) -> None:
        """Raise now if the one file could not be written."""
        if self.path:
            check_writable(self.path, replace=force, inputs=inputs, loss=foreign_content)

    def write(self, content: bytes, force: bool, inputs: Inputs) -> None:
        if self.path:
            with atomic(self.path, replace=force, inputs=inputs, loss=foreign_content) as scratch:
                scratch.write_bytes(content)
        elif self.format == "parquet":
            sys.stdout.buffer.write(content)
        else:
            sys.stdout.write(content.decode())


def destinations(outputs: Sequence[str], format: str | None, recordings: int) -> list[Destination]:
    """Each distinct output. Among several, `format` is for those whose suffix names none."""
    chosen: dict[str | None, Destination] = {}
    for output in outputs or ["-"]:
        each = _destination(output, format, recordings, suffix_wins=len(set(outputs)) > 1)
        chosen.setdefault(os.path.realpath(each.path) if each.path else None, each)
    return list(chosen.values())


def _destination(
    output: str, format: str | None, recordings: int, suffix_wins: bool
) -> Destination:
    path = None if output == "-" else Path(output)
    named_folder = path is not None and (path.is_dir() or output.endswith(("/", os.sep)))
    implied = _BY_SUFFIX.get(path.suffix.lower()) if path and not named_folder else None
    if path and path.suffix and not (format or implied or named_folder):
        raise NonlexError(
            f"{path}: the suffix names no format. "
            f"Pass --format, or use one of {', '.join(SUFFIXES.values())}."
        )
    format = (implied if suffix_wins else None) or format or implied or "csv"
    several_files = recordings > 1 and not (format in FORMATS and FORMATS[format].many)
    if several_files and not named_folder and (path is None or implied):
        raise NonlexError(
            f"One {format} file holds one recording, not {recordings}. Pass --output FOLDER/."
        )
    if format in ("html", "parquet") and path is None and sys.stdout.isatty():
        raise NonlexError(f"This format needs a file. Pass --output NAME{SUFFIXES[format]}.")
    return Destination(format, path, named_folder or several_files)
