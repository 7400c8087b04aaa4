"""A table as LaTeX that needs no package, and fits the page of a standard class.

TeX breaks a tabular in neither direction, so a large table is cut into pieces here.
"""

import math
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise

# In \footnotesize, `article` is at least 39 em wide and 45 lines high at every font size.
_PAGE_EM = 38.5
_PAGE_LINES = 36
_GAP_EM = 0.7
_WRAP_EM = 12.0
_WIDTHS_EM = {
    "il.,:;": 0.28,
    "fjrst()-_ I": 0.4,
    "cez": 0.45,
    "ago0123456789": 0.5,
    "bdhknpquvxyJS": 0.56,
    "mw+%ABCDEFGHKLNOPQRTUVXYZ": 0.84,
}
_NOTE = "note"
_LATEX = {
    **{char: rf"\{char}" for char in "&%$#_{}"},
    **{char: f"{{{char}}}" for char in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "-": "-{}",
}
# The accents that LaTeX's default fonts can set: grave to caron, and cedilla.
_ACCENTS = re.compile("[A-Za-z][\u0300-\u0304\u0306-\u0308\u030a-\u030c\u0327]")


@dataclass(frozen=True)
class Column:
    """The cells are plain text, ready to be shown."""

    name: str
    cells: Sequence[str]
    numeric: bool

    @cached_property
    def natural_em(self) -> float:
        minus_em = 0.4 * (self.numeric and any(cell.startswith("-") for cell in self.cells))
        return max(map(_width_em, {*_heading(self), *self.cells})) + minus_em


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
    """A word too long for a narrow column may break anywhere."""
    words = unicodedata.normalize("NFC", text).split()
    return " ".join(
        (r"\allowbreak{}" if _width_em(word) > _WRAP_EM else "").join(map(_latex_char, word))
        for word in words
    )


@cache
def _char_em(char: str) -> float:
    """No less than the character's width in Computer Modern."""
    if "U+" in _latex_char(char):
        return 5.5
    return next((em for chars, em in _WIDTHS_EM.items() if char in chars), 1.03)


def _width_em(text: str) -> float:
    return sum(map(_char_em, text))


def _heading(column: Column) -> list[str]:
    """A heading wider than its numbers is stacked, one word to a line."""
    return column.name.split("_") if column.numeric else [column.name]


def _wraps(column: Column) -> bool:
    return column.natural_em > _WRAP_EM


def _span_em(columns: Sequence[Column]) -> float:
    return sum(min(column.natural_em, _WRAP_EM) + _GAP_EM for column in columns)


def _measures(columns: Sequence[Column]) -> list[list[Column]]:
    """Each column, together with the ends of its interval."""
    measures: list[list[Column]] = []
    for column in columns:
        bound = measures and column.name.endswith(("low", "high"))
        if bound and _span_em([*measures[-1], column]) <= _WRAP_EM:
            measures[-1].append(column)
        else:
            measures.append([column])
    return measures


def _blocks(columns: Sequence[Column]) -> list[list[Column]]:
    """Groups of columns that fit the page. Each repeats the first ones, which tell rows apart."""
    keys: list[Column] = []
    for column in columns:
        distinct = len(set(zip(*(key.cells for key in keys), strict=True))) == len(column.cells)
        if distinct or _span_em([*keys, column]) > _PAGE_EM - _WRAP_EM - _GAP_EM:
            break
        keys.append(column)
    blocks = [list(keys)]
    for measure in _measures(columns[len(keys) :]):
        if _span_em([*blocks[-1], *measure]) > _PAGE_EM:
            blocks.append(list(keys))
        blocks[-1] += measure
    return blocks


def _pages(block: Sequence[Column]) -> Iterator[range]:
    """Runs of rows that fit the page. Ragged lines may be only half full."""
    wrapped = [column.cells for column in block if _wraps(column)]
    starts, used = [0], 0
    for row in range(len(block[0].cells)):
        widest = max((_width_em(cells[row]) for cells in wrapped), default=0)
        lines = 1 if widest <= _WRAP_EM else math.ceil(2 * widest / _WRAP_EM)
        if used and used + lines > _PAGE_LINES:
            starts.append(row)
            used = 0
        used += lines
    return (range(*pair) for pair in pairwise([*starts, len(block[0].cells)]))


def _cell(column: Column, text: str) -> str:
    if column.numeric:
        return text.replace("-", "$-$")
    return rf"\raggedright {_latex(text)}" if _wraps(column) else _latex(text)


def _stacked(column: Column) -> str:
    if len(words := _heading(column)) == 1:
        return _latex(column.name)
    lines = r"\\".join(map(_latex, words))
    return rf"\begin{{tabular}}[b]{{@{{}}r@{{}}}}{lines}\end{{tabular}}"


def _tabular(block: Sequence[Column], rows: range) -> str:
    kinds = "".join(f"p{{{_WRAP_EM}em}}" if _wraps(c) else "lr"[c.numeric] for c in block)
    header, *body = (
        " & ".join(cells) + " \\tabularnewline\n"
        for cells in [map(_stacked, block), *([_cell(c, c.cells[r]) for c in block] for r in rows)]
    )
    return (
        f"\\noindent\\begin{{tabular}}{{{kinds}}}\n\\hline\n{header}\\hline\n{''.join(body)}"
        "\\hline\n\\end{tabular}\\par\\medskip\n"
    )


def _footnoted(columns: Sequence[Column]) -> tuple[list[Column], list[str]]:
    """The `note` column as numbers, and the notes that they stand for."""
    notes = list(dict.fromkeys(n for c in columns if c.name == _NOTE for n in c.cells if n))
    marks = {note: f"({number})" for number, note in enumerate(notes, 1)}
    kept = [
        Column(_NOTE, [marks.get(note, "") for note in c.cells], False) if c.name == _NOTE else c
        for c in columns
        if notes or c.name != _NOTE
    ]
    return kept, [f"{mark} {note}" for note, mark in marks.items()]


def _is_constant(column: Column) -> bool:
    same = len(set(column.cells)) == 1 < len(column.cells)
    return same and bool(column.cells[0]) and not column.numeric and column.name != _NOTE


def latex_table(columns: Sequence[Column], caption: str) -> str:
    """To save width, notes and the texts that all rows share go below the table."""
    constant = list(filter(_is_constant, columns[1:]))
    columns, notes = _footnoted([column for column in columns if column not in constant])
    notes += [f"In every row, {column.name} is {column.cells[0]}." for column in constant]
    pieces = [_tabular(block, rows) for block in _blocks(columns) for rows in _pages(block)]
    return (
        "\\begingroup\\raggedright\\interlinepenalty=10000\n"
        f"\\noindent {_latex(caption)}\\par\\nopagebreak\\smallskip\n"
        f"\\footnotesize\\setlength{{\\tabcolsep}}{{{_GAP_EM / 2}em}}\n{''.join(pieces)}"
        + "".join(f"\\noindent {_latex(note)}\\par\n" for note in notes)
        + "\\endgroup\\bigskip\n"
    )
