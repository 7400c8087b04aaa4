"""A finished run, read back from its results folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nonlex.annotations.table import read_table
from nonlex.studies.index import Index
from nonlex.studies.jobs import Row, gathered, read_json
from nonlex.studies.tables import TABLES, TEXT_COLUMNS


@dataclass(frozen=True)
class Run:
    """The run's `tables` as written, and the jobs' own `rows`, which also hold the curves.

    A table's row lacks the keys of its empty cells.
    """

    folder: Path
    index: Index
    record: Mapping[str, Any]
    tables: Mapping[str, list[Row]]
    rows: Mapping[str, list[Row]]

    @classmethod
    def load(cls, folder: Path, rows: Sequence[str]) -> "Run":
        """The run that these files of rows belong to. The folder may hold older ones as well."""
        return cls(
            folder,
            Index.load(folder / "work/index.json"),
            read_json(folder / "run.json"),
            {name: _table_rows(folder, name) for name in TABLES},
            {key: gathered(rows, key) for key in ("detectors", "settings", "evaluation")},
        )


def _table_rows(folder: Path, name: str) -> list[Row]:
    columns = TABLES[name].columns.split()
    table = read_table(folder / f"tables/{name}.csv", {c: [c] for c in columns}, columns)
    return [
        {key: cell if key in TEXT_COLUMNS else float(cell) for key, cell in cells.items() if cell}
        for _, cells in table.rows
    ]
