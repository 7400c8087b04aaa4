"""One table as CSV, Markdown and LaTeX. Whatever a cell holds stays text in each."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from nonlex.annotations.table import csv_text
from nonlex.files import atomic
from nonlex.studies.latex import Column, latex_table

if TYPE_CHECKING:
    import pandas as pd

# By a column's name. A measure keeps its decimals even where all its values happen to be whole.
_FORMATS = {
    r"c|epsilon|gamma": "g",
    r"(\w+_)?(auc|f1|precision|recall)(_\w+)?": ".3f",
    r"eer(_\w+)?|tpr|fpr|cv_\w+|minutes": ".1f",
    r"\w+_s": ".2f",
}


def number_format(name: str, values: Sequence[float]) -> str:
    """The one format for all the numbers of a column."""
    for pattern, form in _FORMATS.items():
        if re.fullmatch(pattern, name):
            return form
    if all(value % 1 == 0 for value in values):
        return ".0f"
    return ".3f" if max(map(abs, values)) <= 1 else ".2f"


def _cells(frame: "pd.DataFrame") -> list[list[object]]:
    """Whole numbers as integers, and None for what is missing."""
    frame = frame.convert_dtypes().astype(object)
    return frame.where(frame.notna(), None).to_numpy().tolist()


def _text(cell: object) -> str:
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    return "" if cell is None else " ".join(str(cell).split())


def _column(name: str, cells: Sequence[object]) -> Column:
    numbers = [c for c in cells if isinstance(c, int | float) and not isinstance(c, bool)]
    if not numbers or len(numbers) + cells.count(None) < len(cells):
        return Column(name, list(map(_text, cells)), numeric=False)
    form = "z" + number_format(name, numbers)
    return Column(name, ["" if cell is None else format(cell, form) for cell in cells], True)


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*|<>\[\]&~$]|\b_|_\b)", r"\\\1", text)


def markdown_table(columns: Sequence[Column], caption: str) -> str:
    stacks = [[c.name, "---:" if c.numeric else "---", *c.cells] for c in columns]
    body = "".join(
        f"| {' | '.join(map(_markdown, line))} |\n" for line in zip(*stacks, strict=True)
    )
    return f"{_markdown(caption)}\n\n{body}"


def write_table(frame: "pd.DataFrame", caption: str, stem: Path) -> None:
    header, cells = list(frame.columns), _cells(frame)
    exact = [[round(c, 5) if isinstance(c, float) else c for c in row] for row in cells]
    columns = [_column(name, [row[i] for row in cells]) for i, name in enumerate(header)]
    texts = {
        ".csv": csv_text(header, exact),
        ".md": markdown_table(columns, caption),
        ".tex": latex_table(columns, caption),
    }
    for suffix, text in texts.items():
        with atomic(stem.with_suffix(suffix)) as scratch:
            scratch.write_text(text, encoding="utf-8")
