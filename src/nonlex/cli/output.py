"""Rows, notes and progress: for people on a terminal, and for programs in a pipe."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TYPE_CHECKING, Protocol

from nonlex.annotations.table import csv_text

if TYPE_CHECKING:
    from rich.progress import Progress


class Advance(Protocol):
    """Adds an amount of finished work to a bar, and may change its total or its title."""

    def __call__(
        self, amount: float = 1, /, *, total: float | None = None, title: str | None = None
    ) -> None: ...


@contextmanager
def progress(title: str, total: float | Callable[[], float] | None = None) -> Iterator[Advance]:
    """A bar on standard error while the block runs, if that is a terminal. Bars may nest.

    A `total` of None is unknown. One that costs time to find can be a function.
    """
    if not sys.stderr.isatty():
        yield lambda amount=1, /, *, total=None, title=None: None
        return
    bars = _bars()
    with ExitStack() as stack:
        if not bars.tasks:
            stack.enter_context(bars)
        task = bars.add_task(printable(title), total=None)
        stack.callback(bars.remove_task, task)

        def advance(
            amount: float = 1, /, *, total: float | None = None, title: str | None = None
        ) -> None:
            bars.update(task, advance=amount, total=total, description=title and printable(title))

        advance(0, total=total() if callable(total) else total)
        yield advance


@cache
def _bars() -> "Progress":
    from rich.console import Console
    from rich.progress import Progress, TextColumn

    return Progress(
        TextColumn("{task.description}", markup=False),
        *Progress.get_default_columns()[1:],
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )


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
