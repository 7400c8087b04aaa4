"""Rows for people on a terminal, and for programs in a pipe."""

import sys
from collections.abc import Iterable, Sequence

from nonlex.annotations.table import csv_text


def print_rows(
    header: Sequence[str],
    rows: Iterable[Sequence[object]],
    title: str | None = None,
    coarse: str | None = None,
) -> None:
    """Print a table, or CSV without the title when standard output is not a terminal.

    Pass numbers as numbers: a string that starts with a minus sign is marked as text in CSV.
    Floats get up to six decimals in CSV, and three in a table, or one in the column `coarse`.
    None is an empty cell.
    """
    if not sys.stdout.isatty():
        rounded = ([round(float(c), 6) if isinstance(c, float) else c for c in row] for row in rows)
        sys.stdout.write(csv_text(header, rounded))
        return
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    rows = list(rows)
    console = Console(highlight=False)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for index, name in enumerate(header):
        numeric = any(isinstance(row[index], int | float) for row in rows)
        table.add_column(
            Text(printable(name)), justify="right" if numeric else "left", overflow="fold"
        )
    decimals = [1 if name == coarse else 3 for name in header]
    for row in rows:
        table.add_row(*(Text(_shown(cell, n)) for cell, n in zip(row, decimals, strict=True)))
    if title:
        console.print(Text(printable(title), style="bold"))
    console.print(table)
    console.print()


def print_note(text: str) -> None:
    """Tell the user something on standard error, where it stays out of a pipe."""
    print(printable(text), file=sys.stderr)


def printable(text: str) -> str:
    """Spell out control characters, so that a name cannot command the terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else repr(char)[1:-1] for char in text)


def _shown(cell: object, decimals: int) -> str:
    if isinstance(cell, float):
        return f"{cell:.{decimals}f}"
    return "" if cell is None else printable(str(cell))
