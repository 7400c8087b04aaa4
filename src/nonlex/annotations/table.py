"""Tables as spreadsheets save them, and cells that spreadsheets leave alone."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from nonlex.annotations.document import read_bytes, read_text
from nonlex.errors import NonlexError

_DELIMITERS = ",;\t|"
_HEADER_WITHIN_ROWS = 50
_MAX_PARQUET_ROWS = 2_000_000
_FORMULA = re.compile(r"'*(?:\s*[=+\-@]|[\t\r])")


def as_text(cell: str) -> str:
    """The cell with an apostrophe first if a spreadsheet would run it. Reading takes that off."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def csv_text(header: Sequence[str], rows: Iterable[Sequence[object]], delimiter: str = ",") -> str:
    """CSV in which every string stays text. Numbers are written as they are, None as nothing."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
    writer.writerow(map(as_text, header))
    writer.writerows([_written(cell) for cell in row] for row in rows)
    return text.getvalue()


def _written(cell: object) -> object:
    # The csv module leaves a lone carriage return unquoted, where it would start a new row.
    return as_text(cell.replace("\r", "\n")) if isinstance(cell, str) else cell


@dataclass(frozen=True)
class Table:
    """The rows of a table, each as its number in a spreadsheet and its cells by column name.

    `headings` says how each known column was headed. `others` has the further columns, by their
    headings as typed, with a cell for each row.
    """

    headings: dict[str, str]
    rows: list[tuple[int, dict[str, str]]]
    others: dict[str, list[str]]
    problems: list[str]


def heading_key(heading: str) -> str:
    """A heading's plain form: `Start (s)`, `start_s` and ` START-S ` are one."""
    return "_".join(re.findall(r"[^\W_]+", heading.lower()))


def read_table(path: Path, columns: Mapping[str, Sequence[str]], required: Sequence[str]) -> Table:
    """The table, in text or Parquet, whose header has all the `required` columns.

    `columns` gives the headings that each column may have, the preferred one first.
    """
    if path.suffix.lower() == ".parquet":
        return _read_parquet(path, columns, required)
    text = read_text(path)
    problems: list[str] = []
    try:
        number, header, delimiter, records = _find_header(path, text, columns, required)
        rows = list(_whole_rows(records, header, delimiter, path, problems))
    except csv.Error as error:
        raise NonlexError(f"{path}: not a table ({error}). Check its quotation marks.") from error
    table = tabulated(header, rows, columns, f"{path}, row {number}")
    table.problems.extend(problems)
    return table


def tabulated(
    header: Sequence[str],
    rows: Sequence[tuple[int, Sequence[str]]],
    columns: Mapping[str, Sequence[str]],
    place: str,
) -> Table:
    """The table that has these numbered rows. `place` is that of the header, for a message."""
    keys = list(map(heading_key, header))
    found = {name: [keys.index(h) for h in known if h in keys] for name, known in columns.items()}
    places = {name: indices[0] for name, indices in found.items() if indices}
    for index in places.values():
        if keys.count(keys[index]) > 1:
            raise NonlexError(f"{place}: two columns are headed {keys[index]!r}. Rename one.")
    known = list(places.items())
    return Table(
        {name: keys[index] for name, index in places.items()},
        [(n, {name: cells[index] for name, index in known}) for n, cells in rows],
        {
            _as_typed(heading): [cells[index] for _, cells in rows]
            for index, heading in enumerate(header)
            if index not in places.values()
        },
        [],
    )


def _read_parquet(
    path: Path, columns: Mapping[str, Sequence[str]], required: Sequence[str]
) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        file = pq.ParquetFile(pa.BufferReader(read_bytes(path)))
        if file.metadata.num_rows > _MAX_PARQUET_ROWS:
            raise NonlexError(f"{path} is over the limit of {_MAX_PARQUET_ROWS:,} rows. Split it.")
        stored = file.read(use_threads=False)
        values = [column.to_pylist() for column in stored.columns]
    except (pa.ArrowException, OSError, ValueError) as error:
        raise NonlexError(f"{path} is not a sound Parquet file ({error}).") from error
    if missing := _missing(stored.column_names, columns, required):
        raise _no_column(path, missing, required)
    # pandas stores a missing number as NaN, which differs from itself.
    cells = [["" if v is None or v != v else str(v).strip() for v in own] for own in values]
    rows = list(enumerate(zip(*cells, strict=True), 1))
    return tabulated(stored.column_names, rows, columns, str(path))


def _whole_rows(
    records: Iterable[tuple[int, list[str]]],
    header: list[str],
    delimiter: str,
    path: Path,
    problems: list[str],
) -> Iterator[tuple[int, list[str]]]:
    """The records that are rows, each as wide as the header. Broken ones go to `problems`."""
    width, headings = len(header), [_as_typed(cell).lower() for cell in header]
    for number, record in records:
        if not (joined := "".join(record).strip()):
            continue
        if "\n" in joined and _swallows_rows(record, delimiter, width):
            problems.append(
                f"{path}, row {number}: a quotation mark is left open, and takes in the rows "
                "below. Close or remove it."
            )
        elif len(record) > width and "".join(record[width:]).strip():
            problems.append(
                f"{path}, row {number}: there are {len(record)} cells under {width} headings. "
                "Put quotes around a cell that holds the separator, or use decimal points."
            )
        else:
            cells = list(map(_as_typed if "'" in joined else str.strip, record[:width]))
            cells += [""] * (width - len(record))
            # Tables that were joined repeat their header.
            if cells[0].lower() != headings[0] or list(map(str.lower, cells)) != headings:
                yield number, cells


def _swallows_rows(record: list[str], delimiter: str, width: int) -> bool:
    """Whether a later line of some cell looks like a whole row: as wide, and with figures."""
    lines = (line for cell in record for line in cell.split("\n")[1:])
    return any(line.count(delimiter) >= width - 1 and re.search(r"\d", line) for line in lines)


def _as_typed(cell: str) -> str:
    return (cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell).strip()


def _missing(
    header: Sequence[str], columns: Mapping[str, Sequence[str]], required: Sequence[str]
) -> list[str]:
    keys = set(map(heading_key, header))
    return [name for name in required if keys.isdisjoint(columns[name])]


def _no_column(path: Path, missing: Sequence[str], required: Sequence[str]) -> NonlexError:
    return NonlexError(
        f"{path}: no column is headed {' or '.join(map(repr, missing))}. "
        f"Give the table a header row with {', '.join(required)}."
    )


def _find_header(
    path: Path, text: str, columns: Mapping[str, Sequence[str]], required: Sequence[str]
) -> tuple[int, list[str], str, Iterator[tuple[int, list[str]]]]:
    """The header shows the delimiter too: only the right one splits it into the known names."""
    fewest_missing = list(required)
    for delimiter in _DELIMITERS:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        records = enumerate(reader, 1)
        for number, record in islice(records, _HEADER_WITHIN_ROWS):
            if not (missing := _missing(record, columns, required)):
                return number, record, delimiter, records
            fewest_missing = min(fewest_missing, missing, key=len)
    raise _no_column(path, fewest_missing, required)
