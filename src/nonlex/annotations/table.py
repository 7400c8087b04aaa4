"""Tables as spreadsheets save them, and cells that spreadsheets leave alone."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from nonlex.annotations.document import read_text
from nonlex.errors import NonlexError

_DELIMITERS = ",;\t|"
_HEADER_WITHIN_ROWS = 50
_FORMULA = re.compile(r"'*(?:\s*[=+\-@]|[\t\r])")


def as_text(cell: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run. `read_table` takes it off."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """CSV in which every string stays text. Numbers are written as they are, None as nothing."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(as_text, header))
    writer.writerows([_written(cell) for cell in row] for row in rows)
    return text.getvalue()


def _written(cell: object) -> object:
    # The csv module leaves a lone carriage return unquoted, where it would start a new row.
    return as_text(cell.replace("\r", "\n")) if isinstance(cell, str) else cell


@dataclass(frozen=True)
class Table:
    """Each row is its number, as a spreadsheet shows it, and its cells by column name."""

    headings: dict[str, str]
    rows: list[tuple[int, dict[str, str]]]
    problems: list[str]


def heading_key(heading: str) -> str:
    """`Start (s)`, `start_s` and ` START-S ` are one heading."""
    return "_".join(re.findall(r"[^\W_]+", heading.lower()))


def read_table(path: Path, columns: Mapping[str, Sequence[str]], required: Sequence[str]) -> Table:
    """Read the known columns of the table whose header has all the `required` ones.

    `columns` gives the headings that each column may have, the preferred one first.
    """
    text = read_text(path)
    try:
        number, typed, delimiter, records = _find_header(path, text, columns, required)
        header = list(map(heading_key, typed))
        places = _places(header, columns)
        for place in places.values():
            if header.count(header[place]) > 1:
                raise NonlexError(
                    f"{path}, row {number}: two columns are headed {header[place]!r}. Rename one."
                )
        table = Table({name: header[place] for name, place in places.items()}, [], [])
        key, width = places[required[0]], len(header)
        first = typed[key].strip().lower()
        for number, record in records:
            if not (joined := "".join(record).strip()):
                continue
            if "\n" in joined and _swallows_rows(record, delimiter, width):
                table.problems.append(
                    f"{path}, row {number}: a quotation mark is left open, and takes in the rows "
                    "below. Close or remove it."
                )
                continue
            if "".join(record[width:]).strip():
                table.problems.append(
                    f"{path}, row {number}: there are {len(record)} cells under {width} headings. "
                    "Put quotes around a cell that holds the separator, or use decimal points."
                )
                continue
            record += [""] * (width - len(record))
            # Tables that were joined repeat their header.
            if record[key].strip().lower() != first or list(map(heading_key, record)) != header:
                cells = {name: _as_typed(record[place]) for name, place in places.items()}
                table.rows.append((number, cells))
    except csv.Error as error:
        raise NonlexError(f"{path}: not a table ({error}). Check its quotation marks.") from error
    return table


def _swallows_rows(record: list[str], delimiter: str, width: int) -> bool:
    """Whether a later line of some cell looks like a whole row: as wide, and with figures."""
    lines = (line for cell in record for line in cell.split("\n")[1:])
    return any(line.count(delimiter) >= width - 1 and re.search(r"\d", line) for line in lines)


def _as_typed(cell: str) -> str:
    return (cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell).strip()


def _places(header: list[str], columns: Mapping[str, Sequence[str]]) -> dict[str, int]:
    found = {
        name: [header.index(heading) for heading in headings if heading in header]
        for name, headings in columns.items()
    }
    return {name: places[0] for name, places in found.items() if places}


def _find_header(
    path: Path, text: str, columns: Mapping[str, Sequence[str]], required: Sequence[str]
) -> tuple[int, list[str], str, Iterator[tuple[int, list[str]]]]:
    """The header shows the delimiter too: only the right one splits it into the known names."""
    fewest_missing = list(required)
    for delimiter in _DELIMITERS:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        records = enumerate(reader, 1)
        for number, record in islice(records, _HEADER_WITHIN_ROWS):
            header = [heading_key(cell) for cell in record]
            missing = [name for name in required if not set(columns[name]) & set(header)]
            if not missing:
                return number, record, delimiter, records
            fewest_missing = min(fewest_missing, missing, key=len)
    raise NonlexError(
        f"{path}: no column is headed {' or '.join(map(repr, fewest_missing))}. "
        f"Give the table a header row with {', '.join(required)}."
    )
