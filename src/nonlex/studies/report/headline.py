"""The answer that the report opens with, and that the workflow prints."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from nonlex.studies.brandt.design import TEST_SETS
from nonlex.studies.comparison import CLEAR, FEWEST_GROUPS, TOO_FEW, UNCLEAR, is_ranked
from nonlex.studies.jobs import Row, having, where
from nonlex.studies.latex import Cell
from nonlex.studies.report.run import Run
from nonlex.studies.tables import SYNTHETIC, cells, heading
from nonlex.wording import counted

# With fewer, the 95% interval of a recall near one half is wider than 0.35.
_FEWEST_EVENTS = 30
_LOW_F1 = 0.5


@dataclass(frozen=True)
class Lead:
    """The system that is ahead on dev in one measure, and its `rivals`: those not clearly behind.

    `on_test` is its score on the test partition, if it has one.
    """

    measure: str
    system: str
    score: Cell
    on_test: Cell | None
    rivals: list[str]
    verdict: str


@dataclass(frozen=True)
class Answer:
    """One label's leads. `detector` is the best that the user can run, with `command`."""

    leads: list[Lead]
    basis: str
    remarks: list[str]
    caution: str
    detector: str
    command: str


def _joined(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if names[1:] else names[0]


def _score(row: Row, measure: str) -> Cell:
    return cells([row], measure)[0]


def _lead(run: Run, measure: str, best: Row, others: Sequence[Row]) -> Lead:
    """The lead of `best`. Each of the `others` has the verdict on its difference from it."""
    close = [row for row in others if row["verdict"] != CLEAR]
    rivals = [row["system"] for row in where(close, source="detectors")]
    if study := len(close) - len(rivals):
        rivals.append(f"{counted(study, 'system')} of the 2013 study")
    if not rivals:
        verdict = "Clearly ahead of all others." if others else "It has no rival in this measure."
    else:
        verdict = f"No clear difference from {_joined(rivals)}"
        unit = run.index.corpus.grouped_by
        verdict += f": there are too few {unit}s to tell." if where(close, verdict=TOO_FEW) else "."
    own = where(run.tables["detectors"], label=best["label"], detector=best["system"])
    on_test = [_score(row, measure) for row in having(where(own, partition="test"), measure)]
    title = "Lowest frame EER (%)" if measure == "eer" else "Highest event F1"
    return Lead(
        title, best["system"], _score(best, measure), next(iter(on_test), None), rivals, verdict
    )


def _leads(run: Run, label: str, detectors: Sequence[Row]) -> list[Lead]:
    leads = []
    if systems := list(filter(is_ranked, where(run.tables["ranking"], label=label))):
        leads.append(_lead(run, "eer", systems[0], systems[1:]))
    if rows := having(detectors, "event_f1"):
        best = max(rows, key=lambda row: row["event_f1"])
        own = {"label": label, "partition": "dev", "measure": "event_f1"}
        others = [
            {"system": (pair - {best["detector"]}).pop(), "source": "detectors"} | row
            for row in where(run.tables["detector_differences"], **own)
            if best["detector"] in (pair := {row["detector"], row["other"]})
            and row["verdict"] in (CLEAR, UNCLEAR, TOO_FEW)
        ]
        leads.append(_lead(run, "event_f1", best | {"system": best["detector"]}, others))
    return leads


def _remarks(run: Run, label: str) -> list[str]:
    """Why the tables' other good figures take no part."""
    remarks = []
    for row in where(run.tables["detectors"], label=label, partition="dev"):
        if not is_ranked(row):
            measures = [key for key in ("eer", "event_f1") if key in row]
            scores = ", ".join(f"{heading(key)} {_score(row, key).text}" for key in measures)
            why = "is not ranked, as it was trained on scored recordings"
            remarks.append(f"{row['detector']} ({scores}) {why}.")
    study = [row for name in ("gmm_grid", "gmm_eer", "fusion_eer") for row in run.tables[name]]
    eers = [
        row[key] for row in where(study, label=label) for key in ("eer", "eer_raw") if key in row
    ]
    ranked = filter(is_ranked, where(run.tables["ranking"], label=label))
    if eers and run.record["config"]["gmm"]["speech_only"]:
        remarks.append("The 2013 study scored only frames of speech, so its EERs are not ranked.")
    elif eers and min(eers) < min((row["eer"] for row in ranked), default=0):
        remarks.append(
            f"The 2013 study's grid reaches an EER of {min(eers):.1f}, but at a setting picked "
            "on dev itself, which is no fair score."
        )
    return remarks


def _thin(row: Row, unit: str) -> str:
    thin = [counted(row["events"], "event")] * (row["events"] < _FEWEST_EVENTS)
    thin += [counted(row["groups"], unit)] * (row["groups"] < FEWEST_GROUPS)
    return f"Too little data to conclude much: only {' and '.join(thin)}." if thin else ""


def answers(run: Run) -> dict[str, Answer]:
    """The answer for each label that anything was scored on."""
    unit, found = run.index.corpus.grouped_by, {}
    for label in run.index.corpus.labels:
        detectors = where(run.tables["detectors"], label=label, partition="dev")
        detectors = list(filter(is_ranked, detectors))
        leads, remarks = _leads(run, label, detectors), _remarks(run, label)
        if not leads and not remarks:
            continue
        dev, train = (
            next(iter(where(run.tables["corpus"], partition=name, label=label)), {"events": 0})
            for name in ("dev", "train")
        )
        best_f1 = max((row["event_f1"] for row in having(detectors, "event_f1")), default=1)
        poor = "Event F1 is low, so expect many wrong and missed events." * (best_f1 < _LOW_F1)
        models = {row["detector"]: row["model"] for row in run.rows["detectors"]}
        name = next((r["detector"] for r in having(detectors, "eer") if models[r["detector"]]), "")
        words = ["nonlex", "detect", "AUDIO", "--model", models.get(name, ""), f"--labels={label}"]
        found[label] = Answer(
            leads,
            f"Scored on {counted(dev['events'], 'event')} in {dev['minutes']:,.1f} minutes from "
            f"{counted(dev['groups'], unit)}; train has {counted(train['events'], 'event')}.",
            remarks,
            f"{_thin(dev, unit)} {poor}".strip(),
            name,
            shlex.join(words) if name else "",
        )
    return found


def split_cautions(run: Run) -> list[str]:
    """A caution for each test set of the 2017 study that is too small."""
    return [
        f"Test set {number}. {caution}"
        for number in TEST_SETS
        for row in where(run.tables["corpus"], partition=f"svm_test_{number}")
        if (caution := _thin(row, run.index.corpus.grouped_by))
    ]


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


def for_terminal(run: Run, found: dict[str, Answer]) -> Row:
    """The `headings`, `rows` and `notes` that a run ends by printing."""
    rows, notes = [], [SYNTHETIC] * run.index.corpus.synthetic + run.record["skipped"]
    for label in run.index.corpus.labels:
        name, answer = repr(label)[1:-1], found.get(label)
        if not answer:
            notes.append(f"{name}: No detector was scored.")
            continue
        rows += [
            [
                name,
                lead.measure.split(" ", 1)[1],
                f"{lead.score.text}\n{lead.score.interval}".strip(),
                lead.system,
                "no clear difference" if lead.rivals else "best",
            ]
            for lead in answer.leads
        ]
        notes += [f"{name}: {line}" for line in (*answer.remarks, answer.caution) if line]
    return {
        "headings": ["Label", "Measure", "Score", "Ahead", "Verdict"],
        "rows": rows,
        "notes": notes,
    }
