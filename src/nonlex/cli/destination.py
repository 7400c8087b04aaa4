"""Where `detect` puts its results, and in which format."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from nonlex.annotations.formats import FORMATS
from nonlex.errors import NonlexError
from nonlex.files import atomic, refuse_existing

SUFFIXES = {name: format.suffix for name, format in FORMATS.items()} | {"html": ".html"}


@dataclass(frozen=True)
class Destination:
    """No `path` is standard output. A `folder` gets one file for each recording."""

    format: str
    path: Path | None
    folder: bool
    force: bool

    def file(self, recording: str) -> Path | None:
        if self.path and self.folder:
            return self.path / f"{recording}{SUFFIXES[self.format]}"
        return self.path

    def write(self, text: str, recording: str = "") -> None:
        if (path := self.file(recording)) is None:
            sys.stdout.write(text)
            return
        with atomic(path, replace=self.force) as scratch:
            scratch.write_text(text, encoding="utf-8", newline="")


def destination(
    output: str | None, format: str | None, force: bool, names: dict[Path, str]
) -> Destination:
    """Settle the options, and refuse now whatever could not be written at the end."""
    path = None if output in (None, "-") else Path(str(output))
    by_suffix = {suffix.lower(): name for name, suffix in SUFFIXES.items()}
    implied = by_suffix.get(path.suffix.lower()) if path else None
    named_folder = path is not None and (path.is_dir() or str(output).endswith(("/", os.sep)))
    if path and path.suffix and not (format or implied or named_folder):
        raise NonlexError(
            f"{path}: the suffix names no format. "
            f"Pass --format, or use one of {', '.join(SUFFIXES.values())}."
        )
    format = format or (None if named_folder else implied) or "csv"
    several_files = len(names) > 1 and not (format in FORMATS and FORMATS[format].many)
    if several_files and not named_folder and (path is None or implied):
        raise NonlexError(
            f"One {format} file holds one recording, not {len(names)}. Pass --output FOLDER/."
        )
    if format == "html" and path is None and sys.stdout.isatty():
        raise NonlexError("A page needs a file. Pass --output NAME.html.")
    chosen = Destination(format, path, named_folder or several_files, force)
    _check([file for name in names.values() if (file := chosen.file(name))], list(names), force)
    return chosen


def _check(files: Sequence[Path], inputs: Sequence[Path], force: bool) -> None:
    audio = {path.resolve() for path in inputs}
    for file in dict.fromkeys(files):
        if file.resolve() in audio:
            raise NonlexError(f"{file} is one of the recordings. Choose another --output.")
        if not force:
            refuse_existing(file)
