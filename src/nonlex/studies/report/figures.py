"""The run's figures, by file name. Each is a grid of panels that can also be read one by one."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from nonlex.studies.comparison import is_ranked
from nonlex.studies.jobs import Row, grouped, having, where
from nonlex.studies.report import panels as draw
from nonlex.studies.report.canvas import COLOURS, Layout, Panel, write_figure
from nonlex.studies.report.run import Run

MOST_PANELS = 12
_BOXES = Layout(height=1.8, left=0.7)
_SETS = Layout(height=3.95, bottom=1.25)
_GRID = Layout(height=3.5, bottom=1.0)
_NAMED_ROWS = Layout(height=3.2, left=1.2, bottom=0.85)


def _boxes(run: Run, figure: int, label: str) -> list[Panel]:
    rows = where(run.tables["feature_boxes"], figure=figure)
    return [
        Panel(measure.partition(" (")[0], partial(draw.boxes, own, label))
        for measure, own in grouped(rows, "measure").items()
        if where(own, **{"class": label})
    ]


def _grid(run: Run) -> list[Panel]:
    """The paper's figure is of `all`. A run without that set shows its first."""
    panels = []
    for label, own in grouped(having(run.tables["gmm_grid"], "eer"), "label").items():
        sets = grouped(own, "features")
        name = "all" if "all" in sets else next(iter(sets))
        panels.append(Panel(f"{label}, features: {name}", partial(draw.grid, sets[name])))
    return panels


def _curves(
    curves: Callable[..., None], rows: Sequence[Row], by: str, name: str, title: str = "{}"
) -> list[Panel]:
    """A panel for each `by`, with a curve for each `name`."""
    panels = []
    for key, own in grouped(rows, by).items():
        # Colours mean the same in every panel, if there are enough of them.
        order = grouped(rows if len(grouped(rows, name)) <= len(COLOURS) else own, name)
        panels.append(Panel(title.format(key), partial(curves, own, name, list(order))))
    return panels


def _fusion(run: Run) -> list[Panel]:
    """The fusers, below the GMMs that they have to beat."""
    single, fused = (
        having(where(run.tables[name], setting="selected"), "eer")
        for name in ("gmm_eer", "fusion_eer")
    )
    panels = []
    for label, own in grouped(fused, "label").items():
        names = {"mfcc", *grouped(own, "features")}
        plain = [row for row in where(single, label=label) if row["features"] in names]
        panels.append(Panel(label, partial(draw.fusion, plain + own)))
    return panels


def _speakers(run: Run) -> list[Panel]:
    unit = run.index.corpus.grouped_by
    return [
        Panel(f"Training set {number:.0f}", partial(draw.speakers, own, unit))
        for number, own in grouped(run.tables["svm_speakers"], "test_set").items()
    ]


def write_figures(run: Run, folder: Path) -> dict[str, list[tuple[str, str]]]:
    """Write every figure that has data. Returns the titles and pictures of each one's panels."""
    on_dev = where(run.rows["detectors"], partition="dev")
    detectors = sorted(
        (
            row if is_ranked(row) else row | {"detector": f"{row['detector']}, not ranked"}
            for row in having(on_dev, "curve") + having(on_dev, "point")
        ),
        key=lambda row: run.index.corpus.labels.index(row["label"]),
    )
    settings, svms = (having(run.rows[key], "curve") for key in ("settings", "evaluation"))
    gmms = where(settings, setting="selected") + where(settings, features="baseline")
    # The legend has a line for each detector.
    more = 0.14 * max(0, len(grouped(detectors, "detector")) - 3)
    families = Layout(height=3.7 + more, bottom=1.1 + more, columns=3)
    figures = {
        "detectors_det": (_curves(draw.det, detectors, "label", "detector"), families),
        "detectors_roc": (_curves(draw.roc, detectors, "label", "detector"), families),
        "filler_features": (_boxes(run, 1, "filler"), _BOXES),
        "laughter_features": (_boxes(run, 2, "laughter"), _BOXES),
        "gmm_grid": (_grid(run), _GRID),
        "gmm_det": (_curves(draw.det, gmms, "label", "features"), _SETS),
        "fusion": (_fusion(run), _NAMED_ROWS),
        "svm_roc": (_curves(draw.roc, svms, "test_set", "features", "Test set {}"), _SETS),
        "svm_speakers": (_speakers(run), _NAMED_ROWS),
    }
    synthetic = run.index.corpus.synthetic
    return {
        name: write_figure(folder / name, panels[:MOST_PANELS], layout, synthetic=synthetic)
        for name, (panels, layout) in figures.items()
        if panels
    }
