"""The answer that the report opens with, and that the workflow prints."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from nonlex.studies.brandt.design import TEST_SETS
from nonlex.studies.comparison import FEWEST_GROUPS
from nonlex.studies.jobs import Row, read_json
from nonlex.studies.report.run import Run, grouped, having, table_rows, where
from nonlex.studies.report.sheets import Cell, cells
from nonlex.studies.tables import SYNTHETIC
from nonlex.wording import counted

# With fewer, the 95% interval of a recall near one half is wider than 0.35.
_FEWEST_EVENTS = 30
_LOW_F1 = 0.5
_MEASURES = {"eer": "EER (%)", "auc": "AUC", "event_f1": "Event F1"}


@dataclass(frozen=True)
class Answer:
    """One label's best detector. `scores` has its measures on dev, and on test if there is one."""

    row: Row
    scores: dict[str, dict[str, Cell]]
    basis: str
    caution: str
    remarks: list[str]
    command: str


def best_rows(detectors: Sequence[Row]) -> dict[str, Row]:
    """For each label that could be scored, the detector with the lowest EER on dev."""
    scored = having(where(detectors, partition="dev"), "eer")
    return {
        label: min(own, key=lambda row: row["eer"])
        for label, own in grouped(scored, "label").items()
    }


def _measures(row: Row) -> dict[str, Cell]:
    return {heading: cells([row], key)[0] for key, heading in _MEASURES.items()}


def _thin(row: Row, unit: str) -> str:
    thin = [counted(row["events"], "event")] * (row["events"] < _FEWEST_EVENTS)
    thin += [counted(row["groups"], unit)] * (row["groups"] < FEWEST_GROUPS)
    return f"Too little data to conclude much: only {' and '.join(thin)}." if thin else ""


def _cautions(best: Row, unit: str) -> str:
    poor = "Its event F1 is low, so expect many wrong and missed events."
    return f"{_thin(best, unit)} {poor * (best['event_f1'] < _LOW_F1)}".strip()


def split_cautions(run: Run) -> list[str]:
    """For those test sets of the 2017 study that are too small."""
    return [
        f"Test set {number}. {caution}"
        for number in TEST_SETS
        for row in where(run.tables["corpus"], partition=f"svm_test_{number}")
        if (caution := _thin(row, run.index.corpus.grouped_by))
    ]


def _remarks(run: Run, best: Row) -> list[str]:
    """How the best detector stands against the others."""
    own = {"label": best["label"], "partition": "dev"}
    pairs = where(run.tables["detector_differences"], **own, measure="eer")
    verdicts = grouped(where(pairs, detector=best["detector"]), "verdict")
    wording = {
        "exceeds the noise": "Its lead in EER over {} exceeds the noise.",
        "within the noise": "Its lead in EER over {} is within the noise.",
        "too few groups": f"There are too few {run.index.corpus.grouped_by}s to tell whether "
        "it really beats {}.",
    }
    remarks = []
    for verdict, rows in verdicts.items():
        *others, last = (row["other"] for row in rows)
        remarks.append(wording[verdict].format(f"{', '.join(others)} and " * bool(others) + last))
    rivals = having(where(run.tables["detectors"], **own), "event_f1")
    if (top := max(rivals, key=lambda row: row["event_f1"]))["event_f1"] > best["event_f1"]:
        f1 = cells([top], "event_f1")[0].text
        remarks.append(f"For whole events, {top['detector']} scores higher (F1 {f1}).")
    return remarks


def answers(run: Run) -> dict[str, Answer]:
    unit, detectors, found = run.index.corpus.grouped_by, run.tables["detectors"], {}
    for label, best in best_rows(detectors).items():
        rows = having(where(detectors, label=label, detector=best["detector"]), "eer")
        dev, train = (
            where(run.tables["corpus"], partition=name, label=label)[0] for name in ("dev", "train")
        )
        model = f"results/{run.folder.name}/models/{best['detector']}.nonlex"
        found[label] = Answer(
            best,
            {row["partition"]: _measures(row) for row in rows},
            f"Scored on {counted(best['events'], 'event')} in {dev['minutes']:,.1f} minutes from "
            f"{counted(best['groups'], unit)}; trained on {counted(train['events'], 'event')}.",
            _cautions(best, unit),
            _remarks(run, best),
            shlex.join(["nonlex", "detect", "AUDIO", "--model", model, f"--labels={label}"]),
        )
    return found


def omissions(run: Run) -> list[str]:
    """Every reason why something was skipped or left out."""
    lines = [*run.record["skipped"], *run.index.corpus.notes]
    skipped: dict[str, list[str]] = {}
    for name, rows in run.tables.items():
        for row in rows:
            if (note := row.get("note", "")).startswith("skipped: "):
                skipped.setdefault(note.removeprefix("skipped: ").rstrip("."), []).append(name)
    return lines + [
        f"Skipped {counted(len(names), 'row')} of {', '.join(dict.fromkeys(names))}: {cause}."
        for cause, names in skipped.items()
    ]


def print_headline(page: Path) -> None:
    """The best detectors and the report's path, unless the run stopped short of the report."""
    if not page.exists():
        return
    if page.stat().st_mtime < (page.parent / "tables/detectors.csv").stat().st_mtime:
        return
    record = read_json(page.parent / "run.json")
    corpus = record["corpus"]
    table = Table("Label", "Best", *_MEASURES.values(), box=box.SIMPLE_HEAD, pad_edge=False)
    notes = [SYNTHETIC] * corpus["synthetic"] + record["skipped"]
    best = best_rows(table_rows(page.parent, "detectors"))
    for label in corpus["labels"]:
        name = repr(label)[1:-1]
        if not (row := best.get(label)):
            notes.append(f"{name}: No detector was scored.")
            continue
        scores = [f"{cell.text}\n{cell.interval}".strip() for cell in _measures(row).values()]
        table.add_row(Text(name), row["detector"], *scores)
        if caution := _cautions(row, corpus["grouped_by"]):
            notes.append(f"{name}: {caution}")
    console = Console(highlight=False, markup=False, emoji=False)
    if best:
        console.print("\nThe lowest EER on dev, with 95% intervals:", table)
    console.print("\n".join([*notes, f"Report: {page}"]), soft_wrap=True)
