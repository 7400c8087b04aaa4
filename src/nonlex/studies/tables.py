"""The results' tables: their columns and captions, and their CSV, Markdown and LaTeX files.

Whatever a cell holds stays text in each.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nonlex.annotations.table import csv_text
from nonlex.files import atomic
from nonlex.studies.index import Index
from nonlex.studies.jobs import Row, grouped
from nonlex.studies.latex import Cell, Line, latex_table

SYNTHETIC = "The audio is synthetic, so these figures say nothing about real speech."
_SETTING = (
    "setting components median eer_raw eer eer_low eer_high auc_raw auc auc_low auc_high note"
)
_KRIKKE, _BRANDT = "Krikke and Truong (2013)", "Brandt et al. (2017)"


@dataclass(frozen=True)
class Table:
    """A table's column names and caption. LaTeX gives the `sections` columns as subheadings."""

    columns: str
    caption: str
    sections: str = ""


TABLES = {
    "corpus": Table(
        "partition label events frames recordings groups minutes segments "
        "mean_s sd_s median_s min_s max_s note",
        "Events, their frames and their durations in each partition.",
        "partition recordings groups minutes segments",
    ),
    "feature_boxes": Table(
        "figure measure class frames low q1 median q3 high",
        f"Quartiles and whiskers of features by class, after {_KRIKKE}.",
        "figure measure",
    ),
    "gmm_grid": Table(
        "label features components median eer auc eer_even note",
        f"EER (%) and AUC on dev for every GMM and median filter, after {_KRIKKE}.",
        "label features",
    ),
    "gmm_eer": Table(
        f"label features {_SETTING}",
        "EER (%) on dev by feature set, before (raw) and after the median filter, with 95% "
        f"intervals, after {_KRIKKE}.",
        "label",
    ),
    "fusion_eer": Table(
        f"label input features {_SETTING}",
        "EER (%) on dev of GMMs fused by LDA, before (raw) and after the median filter, with 95% "
        f"intervals, after {_KRIKKE}.",
        "label input",
    ),
    "svm_features": Table(
        "features size pca", f"Feature vector sizes before PCA, after {_BRANDT}."
    ),
    "svm_grid": Table(
        "features test_set c epsilon gamma cv_accuracy cv_auc selected note",
        f"Cross-validated (CV) accuracy and AUC of every SVM, after {_BRANDT}.",
        "features test_set",
    ),
    "svm_speakers": Table(
        "features test_set speaker confirmations frames accuracy",
        f"Frame accuracy (%) on each held-out speaker at the selected point, after {_BRANDT}.",
        "features test_set",
    ),
    "svm_evaluation": Table(
        "features test_set dimensions c epsilon gamma cv_low cv_high tpr fpr "
        "auc auc_low auc_high note",
        "The range of cross-validated (CV) accuracy, and frame TPR, FPR and AUC on each test set, "
        f"after {_BRANDT}.",
        "test_set",
    ),
    "svm_online": Table(
        "features test_set votes segments confirmations accuracy precision recall f1 "
        "accuracy_of_no note",
        f"One decision per speech segment by a rolling vote, after {_BRANDT}. Scores run from 0 "
        "to 1. The last is the accuracy of never answering yes.",
        "test_set segments confirmations",
    ),
    "detectors": Table(
        "label detector partition eer eer_low eer_high auc auc_low auc_high event_f1 event_f1_low "
        "event_f1_high event_precision event_recall overlap_f1 events groups note",
        "Every detector on the same recordings: frame EER (%) and AUC, and event scores within a "
        "collar, with 95% intervals.",
        "label partition events groups",
    ),
    "detector_differences": Table(
        "label partition detector other measure difference low high verdict",
        "Differences between detectors, with 95% intervals from a paired bootstrap over groups.",
        "label partition measure",
    ),
    "ranking": Table(
        "label system source eer eer_low eer_high gap gap_low gap_high verdict note",
        f"Every detector, and every system after {_KRIKKE} with its components and median filter, "
        "by frame EER (%) on dev. The gap to the lowest has a paired 95% bootstrap interval.",
        "label",
    ),
}
# Every other column holds numbers. A speaker called 007 must not become one.
TEXT_COLUMNS = {
    *("audio", "class", "detector", "features", "input", "label", "measure", "note", "other"),
    *("partition", "pca", "selected", "setting", "source", "speaker", "system", "verdict"),
}
_HEADINGS = {
    "accuracy_of_no": "Always \u201cno\u201d",
    "auc": "AUC",
    "auc_raw": "Raw AUC",
    "cv": "CV range (%)",
    "cv_accuracy": "CV accuracy (%)",
    "cv_auc": "CV AUC",
    "dimensions": "Dims",
    "eer": "EER (%)",
    "eer_even": "Even-subset EER (%)",
    "eer_raw": "Raw EER (%)",
    "epsilon": "\u03b5",
    "event_f1": "Event F1",
    "event_precision": "Precision",
    "event_recall": "Recall",
    "figure": "Paper's figure",
    "fpr": "FPR (%)",
    "gamma": "\u03b3",
    "gap": "Gap (points)",
    "max_s": "Longest (s)",
    "mean_s": "Mean (s)",
    "median": "Median filter",
    "median_s": "Median (s)",
    "min_s": "Shortest (s)",
    "other": "Minus",
    "overlap_f1": "Overlap F1",
    "pca": "PCA",
    "sd_s": "SD (s)",
    "tpr": "TPR (%)",
    "votes": "Votes needed",
}
# By a column's name. A measure keeps its decimals even where all its values happen to be whole.
_FORMATS = {
    r"c|epsilon|gamma": "g",
    r"(\w+_)?(auc|f1|precision|recall)(_\w+)?": ".3f",
    r"(eer|gap)(_\w+)?|tpr|fpr|cv_\w+|minutes": ".1f",
    r"\w+_s": ".2f",
}


def heading(name: str) -> str:
    """A column's name as people read it."""
    return _HEADINGS.get(name, name.replace("_", " ").capitalize())


def _number_format(name: str, values: Sequence[float]) -> str:
    for pattern, form in _FORMATS.items():
        if re.fullmatch(pattern, name):
            return form
    if all(value % 1 == 0 for value in values):
        return ".0f"
    return ".3f" if max(map(abs, values)) <= 1 else ".2f"


def _text(cell: object) -> str:
    return ("yes" if cell else "no") if isinstance(cell, bool) else " ".join(str(cell).split())


def cells(rows: Sequence[Row], key: str, form: str = "") -> list[Cell]:
    """A column's values, all in one format. A row's `key_low` and `key_high` are its interval."""
    if key in TEXT_COLUMNS or any(isinstance(row.get(key), str) for row in rows):
        return [Cell(_text(row.get(key, ""))) for row in rows]
    ends = f"{key}_low", f"{key}_high"
    name = key if any(key in row for row in rows) else ends[0]
    form = form or _number_format(name, [row[name] for row in rows if name in row])

    def shown(value: float) -> str:
        return format(value, f"z,{form}").replace("-", "\u2212")

    def cell(row: Row) -> Cell:
        bounds = [row[end] for end in ends if end in row]
        span = (" to " if min(bounds, default=0) < 0 else "\u2013").join(map(shown, bounds))
        return Cell(shown(row[key]), span) if key in row else Cell(span)

    return list(map(cell, rows))


def _csv(columns: Sequence[str], rows: Sequence[Row]) -> str:
    """Five decimals, or none in a column of whole numbers."""
    whole = {c for c in columns if c in TEXT_COLUMNS or all(r.get(c, 0) % 1 == 0 for r in rows)}

    def exact(value: object, column: str) -> object:
        if not isinstance(value, float):
            return value
        return int(value) if column in whole else round(value, 5)

    return csv_text(columns, ([exact(row.get(c), c) for c in columns] for row in rows))


def _markdown(columns: Sequence[str], rows: Sequence[Row], caption: str) -> str:
    def escaped(text: str) -> str:
        return re.sub(r"([\\`*|<>\[\]&~$]|\b_|_\b)", r"\\\1", text)

    def stack(name: str) -> list[str]:
        if name in TEXT_COLUMNS:
            return [name, "---", *(escaped(_text(row.get(name, ""))) for row in rows)]
        form = "z" + _number_format(name, [row[name] for row in rows if name in row])
        return [name, "---:", *(format(row[name], form) if name in row else "" for row in rows)]

    body = "".join(f"| {' | '.join(line)} |\n" for line in zip(*map(stack, columns), strict=True))
    return f"{escaped(caption)}\n\n{body}"


def _latex(name: str, table: Table, rows: Sequence[Row], caption: str) -> str:
    """Each interval joins its measure, and the notes become footnotes."""
    by = table.sections.split()
    measures = dict.fromkeys(re.sub("_(low|high)$", "", key) for key in table.columns.split())
    keys = [key for key in measures if key not in (*by, "note")]
    titles = [[cell.text for cell in cells(rows, key)] for key in by]

    def title(number: int) -> str:
        pairs = ((key, own[number]) for key, own in zip(by, titles, strict=True) if own[number])
        return "; ".join(
            f"{heading(key)}: {_HEADINGS.get(text, text) if key == 'measure' else text}"
            for key, text in pairs
        )

    lines = []
    titled = [row | {"section": title(number)} for number, row in enumerate(rows)]
    for section, own in grouped(titled, "section").items():
        for row, *shown in zip(own, *(cells(own, key) for key in keys), strict=True):
            lines.append(Line(section, shown, row.get("note", "")))
    # Among the quartiles, the median is no filter.
    headings = [key.title() if key == "median" and "q1" in keys else heading(key) for key in keys]
    numeric = [key not in TEXT_COLUMNS for key in keys]
    return latex_table(f"tab:{name}", caption, headings, numeric, lines)


def write_table(folder: Path, name: str, rows: Sequence[Row], remarks: Sequence[str] = ()) -> None:
    """Write one of the TABLES in each form. `remarks` follow its caption."""
    table = TABLES[name]
    columns, caption = table.columns.split(), " ".join([table.caption, *remarks])
    present = ({c: row[c] for c in columns if row.get(c) not in (None, "")} for row in rows)
    rows = [
        {c: v.item() if isinstance(v, np.generic) else v for c, v in row.items() if v == v}
        for row in present
    ]
    texts = {"tex": _latex(name, table, rows, caption)}
    if SYNTHETIC in remarks:
        columns, rows = [*columns, "audio"], [row | {"audio": "synthetic"} for row in rows]
    texts |= {"csv": _csv(columns, rows), "md": _markdown(columns, rows, caption)}
    for suffix, text in texts.items():
        with atomic(folder / f"{name}.{suffix}") as scratch:
            scratch.write_text(text, encoding="utf-8")


def write(
    outputs: Sequence[str], index: Index, skipped: Sequence[str] = (), **rows: list[Row]
) -> None:
    """Write each named table beside `outputs`."""
    for name, own in rows.items():
        remarks = [*skipped, *[SYNTHETIC] * index.corpus.synthetic]
        write_table(Path(outputs[0]).parent, name, own, remarks)
