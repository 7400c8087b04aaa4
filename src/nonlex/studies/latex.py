"""A table as LaTeX floats with a caption and a label. They need no package."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil

# TeX cannot break a tabular, so a long table is cut into floats of about this many lines.
_PAGE_LINES = 44
_NOTE_CHARS = 70
# Longer texts wrap in a column of fixed width.
_CELL_CHARS = 18
_ESCAPES = {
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
    "\u03b3": r"$\gamma$",
    "\u03b5": r"$\epsilon$",
    "\u2013": "--",
    "\u201c": "``",
    "\u201d": "''",
    "\u2212": "$-$",
}
# The accents that LaTeX's default fonts can set: grave to caron, and cedilla.
_ACCENTS = re.compile("[A-Za-z][\u0300-\u0304\u0306-\u0308\u030a-\u030c\u0327]")


@dataclass(frozen=True)
class Cell:
    """A value as people read it, and its interval if it has one."""

    text: str
    interval: str = ""


@dataclass(frozen=True)
class Line:
    """A row of a table, with the title of the section that it is in, and its footnote."""

    section: str
    cells: Sequence[Cell]
    note: str


def _char(char: str) -> str:
    """A character that the default fonts lack is spelled as its code point."""
    if char in _ESCAPES:
        return _ESCAPES[char]
    if " " <= char <= "~" or char in "ßæÆœŒøØłŁ":
        return char
    if char < "\u0180" and _ACCENTS.fullmatch(unicodedata.normalize("NFD", char)):
        return char
    return rf"{{[}}U+{ord(char):04X}{{]}}\allowbreak{{}}"


def escaped(text: str) -> str:
    """The text for LaTeX. A word too long for a narrow column may break anywhere."""
    words = unicodedata.normalize("NFC", text).split()
    return " ".join(
        (r"\allowbreak{}" if len(word) > _CELL_CHARS else "").join(map(_char, word))
        for word in words
    )


def _stacked(lines: Sequence[str], align: str) -> str:
    joined = r"\\".join(lines)
    return (
        rf"\begin{{tabular}}[{align}]{{@{{}}r@{{}}}}{joined}\end{{tabular}}"
        if lines[1:]
        else joined
    )


def _cell(cell: Cell, wraps: bool) -> str:
    if cell.interval:
        return _stacked(
            [escaped(cell.text), rf"\fontsize{{7}}{{8}}\selectfont({escaped(cell.interval)})"], "t"
        )
    return r"\raggedright " * wraps + escaped(cell.text)


def _pages(lines: Sequence[Line]) -> Iterator[list[Line]]:
    page: list[Line] = []
    used = 0
    for line in lines:
        height = max(
            2 * ceil(len(c.text) / _CELL_CHARS or 1) - (not c.interval) for c in line.cells
        )
        height += 2 * (not page or line.section != page[-1].section)
        height += ceil(len(line.note) / _NOTE_CHARS) * all(line.note != seen.note for seen in page)
        if page and used + height > _PAGE_LINES:
            yield page
            page, used = [], 2
        page.append(line)
        used += height
    yield page


def _tabular(headings: Sequence[str], numeric: Sequence[bool], page: Sequence[Line]) -> str:
    wraps = [any(len(x.cells[i].text) > _CELL_CHARS for x in page) for i in range(len(headings))]
    kinds = "".join(
        "p{11em}" if wrap else "lr"[right] for wrap, right in zip(wraps, numeric, strict=True)
    )
    # A number's heading takes a line for each word, which keeps its column narrow.
    titles = [
        _stacked(list(map(escaped, re.split(r" (?!\(|F1)", heading) if right else [heading])), "b")
        for heading, right in zip(headings, numeric, strict=True)
    ]
    notes = list(dict.fromkeys(line.note for line in page if line.note))
    rows, section = [" & ".join(titles) + r" \tabularnewline"], None
    for line in page:
        if line.section != section:
            section = line.section
            title = rf"\multicolumn{{{len(titles)}}}{{@{{}}l}}{{\rlap{{\parbox[t]{{\linewidth}}"
            title += rf"{{\raggedright\itshape {escaped(section)}\strut}}}}}} \tabularnewline"
            rows += [r"\hline", *[title] * bool(section)]
        cells = list(map(_cell, line.cells, wraps))
        cells[0] += rf"\textsuperscript{{{notes.index(line.note) + 1}}}" if line.note else ""
        rows.append(" & ".join(cells) + r" \tabularnewline")
    body = "\n".join(rows)
    below = "".join(
        rf"\textsuperscript{{{number}}}{escaped(note)}\par" + "\n"
        for number, note in enumerate(notes, 1)
    )
    return (
        f"\\begin{{tabular}}{{@{{}}{kinds}@{{}}}}\n\\hline\n{body}\n\\hline\n\\end{{tabular}}\\par\n"
        + (f"\\smallskip\n{below}" if notes else "")
    )


def latex_table(
    label: str,
    caption: str,
    headings: Sequence[str],
    numeric: Sequence[bool],
    lines: Sequence[Line],
) -> str:
    """One `table*` float, or several under one number. `label` must be plain ASCII."""
    captions = [rf"\caption{{{escaped(caption)}}}\label{{{label}}}"]
    continued = r"\addtocounter{table}{-1}\caption[]{Continued.}"
    return "\\clearpage\n".join(
        f"\\begin{{table*}}[tp]\n{captions.pop() if captions else continued}\n"
        "\\smallskip\\centering\\fontsize{8}{10}\\selectfont\\setlength{\\tabcolsep}{2.5pt}\n"
        f"{_tabular(headings, numeric, page)}\\end{{table*}}\n"
        for page in _pages(lines)
    )
