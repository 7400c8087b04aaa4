"""Showing a stream: JSON lines for programs, and a level meter with the events for people."""

import json
import math
import os
import stat
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np
from rich.console import Console
from rich.live import Live
from rich.text import Text

from nonlex.annotations.events import Event
from nonlex.arrays import Floats
from nonlex.cli.output import print_note, printable
from nonlex.detection.rules import Onset, Report
from nonlex.wording import clock

_FIELDS = ("start", "end", "label", "score")
_FLOOR_DB = -60
_BAR_CELLS = 30
_REFRESH_S = 0.1
_CLIPPING = 0.999
_COLOURS = {"filler": "yellow", "laughter": "magenta", "confirmation": "green"}
_clock = partial(clock, aligned=True)


class Lines:
    """One JSON object for each report on standard output, flushed at once.

    With `onsets`, each says which `type` it is.
    """

    def __init__(self, onsets: bool) -> None:
        self._onsets = onsets

    def events(self, reports: Iterable[Report]) -> None:
        for report in reports:
            line = {"type": type(report).__name__.lower()} if self._onsets else {}
            line |= {name: getattr(report, name) for name in _FIELDS if hasattr(report, name)}
            print(json.dumps(line), flush=True)

    def note(self, text: str) -> None:
        print_note(text)

    def level(self, samples: Floats, elapsed_s: float) -> None:
        pass


class Meter(Lines):
    """Events scroll above a line with the time and the peak level."""

    def __init__(self, onsets: bool, live: Live, with_json: bool) -> None:
        super().__init__(onsets)
        self._live, self._with_json = live, with_json
        self._peak, self._due_s = 0.0, 0.0

    def events(self, reports: Iterable[Report]) -> None:
        for report in reports:
            if self._with_json:
                super().events([report])
            start = _clock(report.start)
            if isinstance(report, Onset):
                end, outcome = " " * len(start), "begun"
            else:
                end = _clock(report.end)
                outcome = f"{report.score:.2f}" if isinstance(report, Event) else "withdrawn"
            line = Text(f"{start} - {end}  ")
            line.append(f"{printable(report.label):<12}", _COLOURS.get(report.label, "cyan"))
            self._live.console.print(line.append(f"  {outcome}"))

    def note(self, text: str) -> None:
        self._live.console.print(Text(printable(text), "dim"))

    def level(self, samples: Floats, elapsed_s: float) -> None:
        self._peak = max(self._peak, float(np.abs(samples).max(initial=0)))
        if (now_s := time.monotonic()) >= self._due_s:
            self._live.update(level_line(self._peak, elapsed_s), refresh=True)
            self._peak, self._due_s = 0.0, now_s + _REFRESH_S


def level_line(peak: float, elapsed_s: float) -> Text:
    level_db = 20 * math.log10(peak) if peak else -math.inf
    cells = round(_BAR_CELLS * min(1, max(0, 1 - level_db / _FLOOR_DB)))
    line = Text(f"{_clock(elapsed_s, 1)}  [", no_wrap=True)
    line.append("#" * cells, "red" if peak >= _CLIPPING else "green")
    line.append(" " * (_BAR_CELLS - cells) + "]  ")
    line.append(f"{round(level_db):3d} dB" if peak else "silent")
    return line.append("  clipping" * (peak >= _CLIPPING), "red")


@contextmanager
def view(only_json: bool, onsets: bool) -> Iterator[Lines]:
    """The meter stays off beside a pipe, whose other end may write to the same terminal."""
    on_screen = sys.stdout.isatty()
    beside_file = sys.stderr.isatty() and stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode)
    if only_json or not (on_screen or beside_file):
        yield Lines(onsets)
        return
    console = Console(stderr=not on_screen, highlight=False)
    with Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False) as live:
        yield Meter(onsets, live, with_json=not on_screen)
