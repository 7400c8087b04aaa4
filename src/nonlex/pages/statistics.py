"""The page of `nonlex stats`: each measure as points with their intervals, and the table."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from nonlex.evaluation.counts import MEASURES, Statistics
from nonlex.pages.page import render

# Beyond these a plot cannot be read, and a page opens slowly.
MOST_PLOTTED, MOST_LISTED = 60, 3000
TITLES = {
    "per_speech_min": "Per minute of speech",
    "per_100_words": "Per 100 words",
    "per_recording_min": "Per minute of recording",
    "median_duration_s": "Median duration (s)",
}


def _axis(values: Sequence[float]) -> list[float]:
    """Round ticks from 0 that reach the largest value."""
    top = max(values, default=0) or 1.0
    power = 10 ** math.floor(math.log10(top / 4))
    step = next(power * factor for factor in (1, 2, 2.5, 5, 10) if 4 * power * factor >= top)
    return [step * i for i in range(math.ceil(top / step - 1e-9) + 1)]


def _panel(rows: Sequence[Mapping[str, Any]], measure: str) -> dict[str, Any]:
    """One speaker's few seconds give a vast interval, which may leave the plot."""
    known = [row for row in rows if row[measure] is not None]
    largest = max(row[measure] for row in known) or math.inf
    ticks = _axis([min(row[f"{measure}_high"] or row[measure], 2 * largest) for row in known])
    return {"measure": measure, "ticks": ticks}


def _section(label: str, rows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    busiest = sorted(range(len(rows)), key=lambda i: -rows[i]["count"])[:MOST_PLOTTED]
    shown = [rows[i] for i in sorted(busiest)]
    measures = [m for m in MEASURES if any(row[m] is not None for row in shown)]
    return {
        "label": label,
        "count": sum(row["count"] for row in rows),
        "left_out": len(rows) - len(shown),
        "rows": shown,
        "panels": [_panel(shown, measure) for measure in measures],
    }


def statistics_page(table: Statistics, notes: Sequence[str] = ()) -> str:
    """The page's text. `notes` say where the events came from."""
    rows = table.records()
    by_label: dict[str, list[dict[str, Any]]] = {}
    for row in rows:
        by_label.setdefault(row["label"], []).append(row)
    filled = [name for name in table.header if any(row[name] is not None for row in rows)]
    values = {
        "keys": [key for key in table.keys if key in filled],
        "sections": [_section(label, own) for label, own in by_label.items()],
        "columns": [name for name in filled if name.rpartition("_")[0] not in MEASURES],
        "rows": rows[:MOST_LISTED],
        "left_out": max(0, len(rows) - MOST_LISTED),
        "titles": TITLES,
        "notes": notes,
    }
    return render("statistics.html", values)
