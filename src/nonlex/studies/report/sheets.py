"""A table as the page shows it: numbers with their intervals, footnotes, and a paper's figures."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from nonlex.pages.page import without_folders
from nonlex.studies.jobs import Row
from nonlex.studies.table_formats import number_format

_MOST_ROWS = 400
_HEADINGS = {
    "accuracy_of_no": "Accuracy of always \u201cno\u201d",
    "auc": "AUC",
    "cv": "CV accuracy, range (%)",
    "cv_accuracy": "CV accuracy (%)",
    "cv_auc": "CV AUC",
    "eer": "EER (%)",
    "eer_raw": "Unfiltered EER (%)",
    "epsilon": "\u03b5",
    "event_f1": "Event F1",
    "event_precision": "Precision",
    "event_recall": "Recall",
    "fpr": "FPR (%)",
    "gamma": "\u03b3",
    "max_s": "Longest (s)",
    "mean_s": "Mean (s)",
    "median": "Median filter",
    "min_s": "Shortest (s)",
    "overlap_f1": "Overlap F1",
    "sd_s": "SD (s)",
    "tpr": "TPR (%)",
    "votes": "Share of votes needed",
}
# The papers give these to two decimals.
_PUBLISHED_FORMATS = {"auc": ".2f", "accuracy": ".2f"}


@dataclass(frozen=True)
class Paper:
    """The `columns` of what `figures` gives for a row were measured on `corpus`."""

    corpus: str
    columns: str
    figures: Callable[[Row], Row]


@dataclass(frozen=True)
class Cell:
    text: str
    interval: str = ""


@dataclass(frozen=True)
class Column:
    heading: str
    cells: list[Cell]
    numeric: bool
    published: bool = False


@dataclass(frozen=True)
class Sheet:
    """`marks` holds each row's number in `notes`, counted from 1, or 0."""

    columns: list[Column]
    marks: list[int]
    notes: list[str]
    corpus: str
    left_out: int


def _is_text(rows: Sequence[Row], key: str) -> bool:
    return any(isinstance(row.get(key), str) for row in rows)


def cells(rows: Sequence[Row], key: str, form: str = "") -> list[Cell]:
    """A column's values. Where a row has `key_low` and `key_high`, they are its interval."""
    if _is_text(rows, key):
        return [Cell(without_folders(row.get(key, ""))) for row in rows]
    ends = f"{key}_low", f"{key}_high"
    name = key if any(key in row for row in rows) else ends[0]
    form = form or number_format(name, [row[name] for row in rows if name in row])

    def shown(value: float) -> str:
        return format(value, f"z,{form}").replace("-", "\u2212")

    def cell(row: Row) -> Cell:
        bounds = [row[end] for end in ends if end in row]
        span = (" to " if min(bounds, default=0) < 0 else "\u2013").join(map(shown, bounds))
        return Cell(shown(row[key]), span) if key in row else Cell(span)

    return list(map(cell, rows))


def sheet(
    rows: Sequence[Row],
    columns: str | Mapping[str, str],
    paper: Paper | None = None,
    formats: Mapping[str, str] | None = None,
) -> Sheet | None:
    """`columns` are keys, or a heading for each key. There is no sheet without rows."""
    if not rows:
        return None
    shown = rows[:_MOST_ROWS]

    def column(own: Sequence[Row], key: str, heading: str, published: bool) -> Column:
        form = (_PUBLISHED_FORMATS if published else formats or {}).get(key, "")
        heading = heading or _HEADINGS.get(key, key.replace("_", " ").capitalize())
        return Column(heading, cells(own, key, form), not _is_text(own, key), published)

    headings = dict.fromkeys(columns.split(), "") if isinstance(columns, str) else columns
    built = [column(shown, key, heading, False) for key, heading in headings.items()]
    if paper and any(theirs := list(map(paper.figures, shown))):
        built += [column(theirs, key, headings.get(key, ""), True) for key in paper.columns.split()]
    notes = list(dict.fromkeys(row["note"] for row in shown if "note" in row))
    marks = [notes.index(row["note"]) + 1 if "note" in row else 0 for row in shown]
    return Sheet(built, marks, notes, paper.corpus if paper else "", len(rows) - len(shown))
