"""A finished run, read back from its results folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nonlex.annotations.table import read_table
from nonlex.studies.index import Index
from nonlex.studies.jobs import Row, gathered, read_json
from nonlex.studies.tables import TABLES

# Every other column holds numbers. A speaker called 007 must not become one.
_TEXT_COLUMNS = {
    *("class", "detector", "features", "input", "label", "measure", "note", "other"),
    *("partition", "pca", "selected", "setting", "speaker", "verdict"),
}


@dataclass(frozen=True)
class Run:
    """`tables` and `curves` are lists of rows. A row lacks the keys of its empty cells."""

    folder: Path
    index: Index
    record: Mapping[str, Any]
    tables: Mapping[str, list[Row]]
    curves: Mapping[str, list[Row]]

    @classmethod
    def load(cls, folder: Path, rows: Sequence[str]) -> "Run":
        """`rows` are the jobs' files with ROC curves. The folder may hold older ones as well."""
        return cls(
            folder,
            Index.load(folder / "work/index.json"),
            read_json(folder / "run.json"),
            {name: table_rows(folder, name) for name in TABLES},
            {
                key: having(gathered(rows, key), "curve")
                for key in ("detectors", "settings", "evaluation")
            },
        )


def table_rows(folder: Path, name: str) -> list[Row]:
    columns = TABLES[name].columns.split()
    table = read_table(folder / f"tables/{name}.csv", {c: [c] for c in columns}, columns)
    return [
        {key: cell if key in _TEXT_COLUMNS else float(cell) for key, cell in cells.items() if cell}
        for _, cells in table.rows
    ]


def where(rows: Sequence[Row], **wanted: object) -> list[Row]:
    return [row for row in rows if all(row.get(key) == value for key, value in wanted.items())]


def having(rows: Sequence[Row], key: str) -> list[Row]:
    """The rows that were not skipped, going by one of their results."""
    return [row for row in rows if row.get(key, []) != []]


def grouped(rows: Sequence[Row], key: str) -> dict[Any, list[Row]]:
    groups: dict[Any, list[Row]] = {}
    for row in rows:
        groups.setdefault(row[key], []).append(row)
    return groups
