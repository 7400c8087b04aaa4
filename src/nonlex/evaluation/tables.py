"""One table as CSV, Markdown and LaTeX. Whatever a cell holds stays text in each."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from nonlex.annotations.table import csv_text
from nonlex.files import atomic

_LATEX_PAGE_ROWS = 40
_LATEX = {
    **{char: rf"\{char}" for char in "&%$#_{}"},
    **{char: f"{{{char}}}" for char in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
}
# The accents that LaTeX's default fonts can set: grave to caron, dot below and cedilla.
_ACCENTS = re.compile("[A-Za-z][\u0300-\u0304\u0306-\u0308\u030a-\u030c\u0327]")


def _cells(frame: pd.DataFrame) -> list[list[object]]:
    """Whole numbers as integers, and None for what is missing."""
    frame = frame.convert_dtypes().astype(object)
    return frame.where(frame.notna(), None).to_numpy().tolist()


def _shown(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:.3f}" if abs(cell) < 1 else f"{cell:.2f}"
    return "" if cell is None else " ".join(str(cell).split())


def _latex_char(char: str) -> str:
    """A character that the default fonts lack is spelled as its code point."""
    if char in _LATEX:
        return _LATEX[char]
    if " " <= char <= "~" or char in "ßæÆœŒøØłŁ":
        return char
    if char < "\u0180" and _ACCENTS.fullmatch(unicodedata.normalize("NFD", char)):
        return char
    return f"{{[}}U+{ord(char):04X}{{]}}"


def _latex(text: str) -> str:
    return "".join(map(_latex_char, unicodedata.normalize("NFC", text)))


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*|<>\[\]&~$]|\b_|_\b)", r"\\\1", text)


def markdown_table(header: Sequence[str], rows: Sequence[Sequence[str]], caption: str) -> str:
    lines = [list(header), ["---"] * len(header), *rows]
    body = "".join(f"| {' | '.join(map(_markdown, line))} |\n" for line in lines)
    return f"{_markdown(caption)}\n\n{body}"


def latex_table(header: Sequence[str], rows: Sequence[Sequence[str]], caption: str) -> str:
    """Needs no package. A long table is cut into pieces that each fit a page."""

    def line(cells: Sequence[str]) -> str:
        return " & ".join(map(_latex, cells)) + " \\\\\n"

    pages = [
        f"\\begin{{tabular}}{{{'l' * len(header)}}}\n\\hline\n{line(header)}\\hline\n"
        + "".join(map(line, rows[start : start + _LATEX_PAGE_ROWS]))
        + "\\hline\n\\end{tabular}\\par\\medskip\n"
        for start in range(0, max(1, len(rows)), _LATEX_PAGE_ROWS)
    ]
    return f"\\noindent {_latex(caption)}\\par\\smallskip\n" + "".join(
        f"\\noindent{page}" for page in pages
    )


def write_table(frame: pd.DataFrame, caption: str, stem: Path) -> None:
    header, cells = list(frame.columns), _cells(frame)
    exact = [[round(c, 5) if isinstance(c, float) else c for c in row] for row in cells]
    shown = [[_shown(cell) for cell in row] for row in cells]
    texts = {
        ".csv": csv_text(header, exact),
        ".md": markdown_table(header, shown, caption),
        ".tex": latex_table(header, shown, caption),
    }
    for suffix, text in texts.items():
        with atomic(stem.with_suffix(suffix)) as scratch:
            scratch.write_text(text, encoding="utf-8")
