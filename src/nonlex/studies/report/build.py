"""Writing a run's `report.html` and `figures/`."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import yaml

from nonlex.features.grid import HOP_S
from nonlex.files import atomic
from nonlex.pages.page import render
from nonlex.studies.comparison import FEWEST_GROUPS
from nonlex.studies.jobs import write_json
from nonlex.studies.report import TEMPLATES
from nonlex.studies.report.contents import shareable, sheets
from nonlex.studies.report.figures import write_figures
from nonlex.studies.report.gallery import galleries, subjects
from nonlex.studies.report.headline import answers, for_terminal, omissions, split_cautions
from nonlex.studies.report.run import Run
from nonlex.studies.results import publish
from nonlex.studies.tables import SYNTHETIC


def write_report(
    page: Path,
    rows: Sequence[str],
    findings: dict[str, str],
    compared: Sequence[str],
    *,
    audio: bool,
    examples: int,
) -> None:
    """Write the `page`, which lies in the results folder, and the figures beside it.

    `rows` are the jobs' files of rows. `findings` has each detector's file of what it found in
    dev, and `compared` names those that the configuration's `compare` lists.
    """
    run = Run.load(page.parent, rows)
    found, wanted = answers(run), subjects(run, compared)
    shown = galleries(run, wanted, findings, examples, audio)
    any_example = any(own for gallery in shown for own in gallery.examples.values())
    with tempfile.TemporaryDirectory() as scratch:
        figures = write_figures(run, Path(scratch))
        publish(page.parent / "figures", {path.name: path for path in Path(scratch).iterdir()})
    values = {
        "corpus": run.index.corpus,
        "minutes": sum(run.index.n_frames.values()) * HOP_S / 60,
        "record": run.record,
        "config": yaml.safe_dump(
            shareable(run.record["config"]), default_flow_style=None, allow_unicode=True
        ),
        "synthetic": SYNTHETIC,
        "fewest_groups": FEWEST_GROUPS,
        "answers": found,
        "split_cautions": split_cautions(run),
        "detector_rows": run.tables["detectors"],
        "descriptions": {row["detector"]: row["description"] for row in run.rows["detectors"]},
        "omissions": omissions(run),
        "sheets": sheets(run),
        "figures": figures,
        "galleries": shown,
        "galleries_left_out": len(wanted) - len(shown),
        "audio": audio and any_example,
        "withheld": any_example and not audio,
    }
    write_json(page.parent / "work/headline.json", for_terminal(run, found))
    with atomic(page) as scratch_page:
        scratch_page.write_text(render("report.html", values, TEMPLATES), encoding="utf-8")
