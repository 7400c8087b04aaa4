"""An annotation file as it is written, before tiers are picked and spellings become labels."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from nonlex.audio import MAX_DURATION_S
from nonlex.errors import NonlexError

MAX_FILE_BYTES = 50_000_000
KEPT, REJECTED, PENDING, HEARD = STATUSES = ("kept", "rejected", "pending", "heard")
_PROBLEMS_SHOWN = 10
_NAMES_SHOWN = 5
# Thousands are set apart beyond doubt only where a different mark follows for the decimals.
_GROUPED = re.compile(r"\d{1,3}([.,'\s])\d{3}(?:(?!\1)[.,]\d+|(?<=\s\d{3}))")
_CLOCK = re.compile(r"(?:(\d+):)?(\d+):([0-5]?\d(?:\.\d*)?)")


class Entry(NamedTuple):
    """One annotation, with its text as typed and its times in seconds.

    `place` says where a person finds it, such as "row 7". Only a checked list gives a `status`.
    """

    start: float
    end: float
    text: str
    place: str
    recording: str | None = None
    score: float | None = None
    channel: int | None = None
    tier: str | None = None
    speaker: str | None = None
    status: str | None = None


@dataclass
class Document:
    """The contents of one annotation file, and what is wrong with them.

    `tiers` maps each tier's name to its participant, and is None in a format without tiers.
    `durations` holds the recordings that the file declares, with or without entries. The key None
    stands for the one recording of a file that names none. `labels` are those that it says were
    looked for. `doubt` is a problem unless it is known that the file is about one recording.

    A checked list has all its rows in `checked`, and in `entries` only those that are events.
    `audio` has the files that it names, by recording. `others` has its cells in a table's
    `other_columns`, by place and heading.
    """

    path: Path
    entries: list[Entry] = field(default_factory=list)
    tiers: dict[str, str | None] | None = None
    durations: dict[str | None, float | None] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    labels: dict[str, None] = field(default_factory=dict)
    doubt: str | None = None
    checked: list[Entry] | None = None
    audio: dict[str, Path] = field(default_factory=dict)
    others: dict[str, dict[str, str]] = field(default_factory=dict)
    other_columns: Sequence[str] = ()

    @property
    def recordings(self) -> list[str | None]:
        """All that the file mentions, also those whose only rows were rejected."""
        named = map(attrgetter("recording"), self.checked or self.entries)
        return list(dict.fromkeys([*self.durations, *named]))

    def add(self, entry: Entry) -> None:
        """Keep an entry, or note what is wrong with it."""
        if 0 <= entry.start <= entry.end <= MAX_DURATION_S:
            if self.checked is not None:
                self.checked.append(entry)
            if entry.status not in (REJECTED, HEARD):
                self.entries.append(entry)
        elif entry.start < 0:
            self.reject(entry.place, f"the start, {entry.start:g}, is negative. Correct it.")
        elif entry.end < entry.start:
            self.reject(
                entry.place,
                f"the end, {entry.end:g}, is before the start, {entry.start:g}. Correct the times.",
            )
        else:
            self.reject(
                entry.place,
                f"the end, {entry.end:g} s, is past the limit of {MAX_DURATION_S // 3600} hours. "
                "Are the times in milliseconds? Give seconds.",
            )

    def reject(self, place: str, cause: object) -> None:
        self.problems.append(f"{self.path}, {place}: {cause}")


def refuse(problems: list[str], advice: str = "") -> None:
    """Raise one error for all the problems, if there are any."""
    if problems:
        lines = problems[:_PROBLEMS_SHOWN]
        if len(problems) > len(lines):
            lines.append(f"... and {len(problems) - len(lines)} more. {advice}".strip())
        raise NonlexError("\n".join(lines))


def listed(names: Sequence[str]) -> str:
    """The first few names, for a message."""
    rest = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {rest} more" if rest > 0 else "")


def read_bytes(path: Path) -> bytes:
    """The bytes of a file that is not too large for a parser."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise NonlexError(f"{path}: {error.strerror or error}.") from error
    if len(data) > MAX_FILE_BYTES:
        raise NonlexError(f"{path} is over the limit of {MAX_FILE_BYTES // 10**6} MB. Split it.")
    return data


@dataclass(frozen=True)
class TextFile:
    """A file's text with plain newlines, and how it was saved."""

    text: str
    encoding: str = "utf_8"
    newline: str = "\n"

    @classmethod
    def read(cls, path: Path) -> "TextFile":
        return cls.of(read_bytes(path), path)

    @classmethod
    def of(cls, data: bytes, path: Path) -> "TextFile":
        from charset_normalizer import from_bytes

        # With a sample of one byte nothing is guessed from the language, which would take IPA in
        # UTF-8 for Windows-1252: a byte-order mark decides, else the first encoding that fits.
        found = from_bytes(
            data,
            steps=1,
            chunk_size=1,
            threshold=math.inf,
            cp_isolation=["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"],
            preemptive_behaviour=False,
        ).best()
        if found is None or "\0" in (text := str(found)):
            raise NonlexError(f"{path} is not a text file. Save it as text, in UTF-8.")
        return cls(
            text.replace("\r\n", "\n").replace("\r", "\n"),
            "utf_8_sig" if found.bom and found.encoding == "utf_8" else found.encoding,
            "\r\n" if "\r\n" in text else "\n",
        )

    def saved(self, text: str) -> bytes:
        """Other text in the same encoding, or in UTF-8 if that encoding lacks a letter."""
        text = text.replace("\n", self.newline)
        try:
            return text.encode(self.encoding)
        except UnicodeEncodeError:
            return text.encode(errors="backslashreplace")


def read_text(path: Path) -> str:
    """UTF-8, UTF-16 or Windows-1252 text, with any line ends, as a string with newlines."""
    return TextFile.read(path).text


def number(cell: str, what: str) -> float:
    """A finite number with a decimal point or comma. Raises ValueError with a message for users."""
    try:
        value = float(cell.replace(",", "."))
    except ValueError:
        grouped = _GROUPED.fullmatch(cell)
        value = float(cell.replace(grouped[1], "").replace(",", ".")) if grouped else math.nan
    if not math.isfinite(value):
        found = f"{cell!r}, which is not a number" if cell else "empty"
        raise ValueError(f"the {what} is {found}. Write it like 12.5.")
    return value


def seconds(cell: str, what: str) -> float:
    """A number of seconds, or a clock time such as 1:02.5 or 00:01:02,500."""
    if ":" in cell and (clock := _CLOCK.fullmatch(cell.replace(",", "."))):
        hours, minutes, rest = clock.groups("0")
        # Read as one decimal, the sum has no rounding error.
        whole, _, fraction = rest.partition(".")
        return float(f"{3600 * int(hours) + 60 * int(minutes) + int(whole)}.{fraction}")
    return number(cell, what)


def decimal(value: float) -> str:
    """A time or score to the millionth, with no exponent and at least three decimals."""
    digits = f"{value:.6f}"
    return digits[:-3] + digits[-3:].rstrip("0")
