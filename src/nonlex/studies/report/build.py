"""Writing a run's `report.html` and `figures/`."""

from collections.abc import Sequence
from pathlib import Path

import yaml

from nonlex.features.grid import HOP_S
from nonlex.files import atomic
from nonlex.pages.page import render
from nonlex.studies.comparison import FEWEST_GROUPS
from nonlex.studies.report import TEMPLATES
from nonlex.studies.report.contents import shareable, sheets
from nonlex.studies.report.figures.catalogue import write_figures
from nonlex.studies.report.gallery import gallery
from nonlex.studies.report.headline import answers, omissions, split_cautions
from nonlex.studies.report.run import Run
from nonlex.studies.tables import SYNTHETIC


def write_report(
    page: Path, figures: Path, rows: Sequence[str], *, audio: bool, examples: int
) -> None:
    """`page` lies in the results folder. `rows` are the jobs' files that hold ROC curves."""
    run = Run.load(page.parent, rows)
    best = answers(run)
    families = {label: answer.row["detector"] for label, answer in best.items()}
    shelves = gallery(run, families, examples=examples, audio=audio)
    shown = any(shelf.examples for own in shelves.values() for shelf in own.values())
    values = {
        "corpus": run.index.corpus,
        "minutes": sum(run.index.n_frames.values()) * HOP_S / 60,
        "record": run.record,
        "config": yaml.safe_dump(
            shareable(run.record["config"]), default_flow_style=None, allow_unicode=True
        ),
        "synthetic": SYNTHETIC,
        "fewest_groups": FEWEST_GROUPS,
        "answers": best,
        "split_cautions": split_cautions(run),
        "detector_rows": run.tables["detectors"],
        "omissions": omissions(run),
        "sheets": sheets(run),
        "figures": write_figures(run, figures),
        "gallery": shelves,
        "audio": audio and shown,
        "withheld": shown and not audio,
    }
    with atomic(page) as scratch:
        scratch.write_text(render("report.html", values, TEMPLATES), encoding="utf-8")
