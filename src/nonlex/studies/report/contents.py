"""The run's tables as the report shows them, with footnotes and the papers' figures."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from typing import Any

from nonlex.pages.page import without_folders
from nonlex.studies.jobs import Row, grouped, where
from nonlex.studies.latex import Cell
from nonlex.studies.report import published
from nonlex.studies.report.run import Run
from nonlex.studies.tables import cells, heading

_MOST_ROWS = 400
_SVC, _WOZ = "SVC", "KOMPASS WOZ1"
# These name places on the author's machine, or addresses that may hold a password.
_PLACES = ("corpus", "compare", "cache", "source", "folder")
_NAMING = {
    *("label", "partition", "detector", "other", "system", "speaker"),
    *("features", "input", "setting", "test_set"),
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
class Column:
    heading: str
    cells: list[Cell]
    numeric: bool
    published: bool = False


@dataclass(frozen=True)
class Sheet:
    """A table on the page. Each row has `names`, under one `heading`, and then the `columns`.

    `marks` holds each row's number in `notes`, counted from 1, or 0.
    """

    heading: str
    names: list[tuple[str, ...]]
    columns: list[Column]
    marks: list[int]
    notes: list[str]
    corpus: str
    left_out: int

    @cached_property
    def widths(self) -> list[int]:
        """The characters that each part of the names needs to line up."""
        return [min(24, max(map(len, parts))) for parts in zip(*self.names, strict=True)]


def sheet(
    rows: Sequence[Row],
    columns: str | Mapping[str, str],
    paper: Paper | None = None,
    formats: Mapping[str, str] | None = None,
) -> Sheet | None:
    """The rows as a sheet, if there are any. `columns` are keys, or a heading for each key.

    The first columns, which tell the rows apart, become the rows' names.
    """
    if not rows:
        return None
    shown = rows[:_MOST_ROWS]

    def column(own: Sequence[Row], key: str, title: str, published: bool) -> Column:
        form = (_PUBLISHED_FORMATS if published else formats or {}).get(key, "")
        texts = [replace(cell, text=without_folders(cell.text)) for cell in cells(own, key, form)]
        numeric = not any(isinstance(row.get(key), str) for row in own)
        return Column(title or heading(key), texts, numeric, published)

    titles = dict.fromkeys(columns.split(), "") if isinstance(columns, str) else columns
    built = [column(shown, key, title, False) for key, title in titles.items()]
    named = len(list(takewhile(_NAMING.__contains__, titles))) or 1
    if paper and any(theirs := list(map(paper.figures, shown))):
        built += [column(theirs, key, titles.get(key, ""), True) for key in paper.columns.split()]
    notes = list(dict.fromkeys(row["note"] for row in shown if "note" in row))
    marks = [notes.index(row["note"]) + 1 if "note" in row else 0 for row in shown]
    return Sheet(
        ", ".join(own.heading for own in built[:named]).capitalize(),
        [tuple(own.cells[row].text for own in built[:named]) for row in range(len(shown))],
        built[named:],
        marks,
        notes,
        paper.corpus if paper else "",
        len(rows) - len(shown),
    )


def _pivoted(rows: Sequence[Row], down: str, across: str, value: str, *kept: str) -> list[Row]:
    """One row for each `down`, with its `value` for each `across` under that one's name."""
    return [
        {key: own[0][key] for key in (down, *kept) if key in own[0]}
        | {f"{value} {row[across]}": row[value] for row in own if value in row}
        for own in grouped(rows, down).values()
    ]


def _grid(rows: Sequence[Row]) -> Sheet | None:
    medians = {f"eer {m}": "None" if m == 1 else f"{m:.0f}" for m in grouped(rows, "median")}
    return sheet(
        _pivoted(rows, "components", "median", "eer", "note"),
        {"components": ""} | medians,
        formats=dict.fromkeys(medians, ".1f"),
    )


def _speakers(rows: Sequence[Row], unit: str) -> Sheet | None:
    sets = {f"accuracy {name}": name for name in grouped(rows, "features")}
    return sheet(
        _pivoted(rows, "speaker", "features", "accuracy", "confirmations"),
        {"speaker": unit.capitalize(), "confirmations": ""} | sets,
        formats=dict.fromkeys(sets, ".1f"),
    )


def _differences(rows: Sequence[Row]) -> Sheet | None:
    """Each pair of detectors on one row."""
    pairs: dict[tuple[str, ...], Row] = {}
    for row in rows:
        names = {key: row[key] for key in ("label", "partition", "detector", "other")}
        pair, measure = pairs.setdefault(tuple(names.values()), names), row["measure"]
        ends = {"difference": measure, "low": f"{measure}_low", "high": f"{measure}_high"}
        pair |= {new: row[old] for old, new in ends.items() if old in row}
        pair[f"{measure}_verdict"] = row["verdict"]
    columns = {
        **dict.fromkeys(("label", "partition", "detector"), ""),
        "other": "",
        "eer": "EER (points)",
        "eer_verdict": "Verdict",
        "event_f1": "",
        "event_f1_verdict": "Verdict",
    }
    return sheet([pair | {"other": f"\u2212 {pair['other']}"} for pair in pairs.values()], columns)


def _without_components(row: Row) -> Row:
    """The baseline is no GMM, and has no filter."""
    unused = ("components", "median", "eer_raw") if row["features"] == "baseline" else ()
    return {key: value for key, value in row.items() if key not in unused}


def _eers(rows: Sequence[Row], names: str) -> Sheet | None:
    """A published EER stands in its system's first row: that of the paper's setting, if run."""
    rows = list(map(_without_components, rows))
    first = {published.system_name(row): row for row in reversed(rows)}.values()
    paper = Paper(_SVC, "eer_raw eer", lambda row: published.eer(row) if row in first else {})
    return sheet(rows, f"{names} setting components median eer_raw eer auc", paper)


def sheets(run: Run) -> dict[str, Any]:
    """A sheet for each table, or one for each label or test set."""
    tables, unit = run.tables, run.index.corpus.grouped_by
    splits = [row for row in tables["corpus"] if row["partition"].startswith("svm_")]
    sizes = {row["features"]: row["size"] for row in tables["svm_features"]}
    units = {"groups": f"{unit.capitalize()}s"} if unit != "recording" else {}
    counts = [row for row in tables["corpus"] if row not in splits]
    return {
        "detectors": sheet(
            tables["detectors"],
            "label partition detector eer auc event_f1 event_precision event_recall overlap_f1",
        ),
        "differences": _differences(tables["detector_differences"]),
        "ranking": sheet(tables["ranking"], "label system eer gap verdict"),
        "partitions": sheet(
            [own[-1] for own in grouped(counts, "partition").values()],
            {"partition": "", "recordings": "", **units, "minutes": "", "segments": ""},
        ),
        "counts": sheet(
            counts,
            "partition label events frames mean_s sd_s min_s max_s",
            Paper(_SVC, "events frames", published.svc_counts),
        ),
        "grid": {
            label: {name: _grid(rows) for name, rows in grouped(own, "features").items()}
            for label, own in grouped(tables["gmm_grid"], "label").items()
        },
        "gmm": {
            label: _eers(own, "features")
            for label, own in grouped(tables["gmm_eer"], "label").items()
        },
        "fusion": {
            label: _eers(own, "features input")
            for label, own in grouped(tables["fusion_eer"], "label").items()
        },
        "splits": sheet(
            splits,
            {"partition": "", "groups": f"{unit.capitalize()}s", "segments": "", "events": ""},
            Paper(_WOZ, "groups segments events", published.woz_counts),
        ),
        "offline": {
            int(number): sheet(
                own,
                "features dimensions cv tpr fpr auc",
                Paper(_WOZ, "dimensions cv tpr fpr auc", published.offline),
            )
            for number, own in grouped(tables["svm_evaluation"], "test_set").items()
        },
        "selected": sheet(
            [
                r | {"size": sizes[r["features"]]}
                for r in where(tables["svm_grid"], selected="True")
            ],
            "features test_set size c epsilon gamma cv_accuracy cv_auc",
            Paper(_WOZ, "c epsilon gamma", published.offline),
        ),
        "speakers": {
            int(number): _speakers(own, unit)
            for number, own in grouped(tables["svm_speakers"], "test_set").items()
        },
        "online": sheet(
            tables["svm_online"],
            "features test_set votes precision recall f1 accuracy accuracy_of_no",
            Paper(_WOZ, "accuracy", published.online),
            {"votes": ".1f", "accuracy": ".3f", "accuracy_of_no": ".3f"},
        ),
    }


def shareable(config: Mapping[str, Any]) -> dict[str, Any]:
    """The configuration without its paths and addresses."""
    return {
        key: shareable(value) if isinstance(value, Mapping) else value
        for key, value in config.items()
        if key not in _PLACES
    }
