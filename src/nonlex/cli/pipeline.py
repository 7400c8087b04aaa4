"""Running a Snakemake workflow from a command: one progress display in place of its output."""

import argparse
import io
import logging
import os
import re
import runpy
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, redirect_stderr
from pathlib import Path

from nonlex.cli.output import print_note, progress

_PACKAGE = Path(__file__).parents[1]
# The workflow's files are inside the installed package, or at a checkout's root.
ROOT = _PACKAGE / "pipeline" if (_PACKAGE / "pipeline").is_dir() else _PACKAGE.parents[1]
_SHIPPED = ("profiles/slurm", "config/paper.yaml")
# A Snakefile's `onerror` gives the cause of a failed job better than these do.
_JOB_FAILED = re.compile("RuleException|Exiting because|At least one job|Error in (rule|group)")


def add_snakemake_options(parser: argparse.ArgumentParser) -> None:
    """Add `--verbose`. What the parser does not know goes to Snakemake."""
    parser.allow_abbrev = False
    parser.add_argument(
        "--verbose",
        action="count",
        default=0,
        help="show Snakemake's own output in place of the progress; twice adds its debugging",
    )


def completed(arguments: Sequence[str]) -> list[str]:
    """Snakemake's arguments, with every core unless they or a profile say otherwise.

    The documented paths work in any folder: the package's copy stands in for a missing one.
    Snakemake would keep only the last of a repeated --config or --configfile, so they are joined.
    """
    words = [str(ROOT / w) if w in _SHIPPED and not Path(w).exists() else w for w in arguments]
    lists = argparse.ArgumentParser("nonlex", add_help=False, allow_abbrev=False)
    lists.add_argument("--config", "-C", nargs="*", action="extend")
    lists.add_argument("--configfiles", "--configfile", nargs="+", action="extend")
    cut = words.index("--") if "--" in words else len(words)
    joined, others = lists.parse_known_args(words[:cut])
    for name, values in vars(joined).items():
        others += [f"--{name}", *values] if values else []
    limited = any(re.match(r"-[a-z]*[cj](\d*|all)$|--(cores|jobs|profile)\b", w) for w in others)
    if not limited and not os.environ.get("SNAKEMAKE_PROFILE"):
        others += ["--cores", "all"]
    return others + words[cut:]


class _Display(logging.Filter):
    """Follows Snakemake's log records, and holds back what it writes to standard error."""

    def __init__(self) -> None:
        super().__init__()
        self.held, self.started, self.idle = io.StringIO(), False, False
        self.log, self.results = "", None
        self._done, self._total = 0, None
        self.shown = ExitStack()
        self.shown.enter_context(redirect_stderr(self.held))

    def _start(self) -> None:
        # Snakemake's handler keeps the stream that it was given, and a Snakefile gets the real one.
        self.shown.close()
        self._advance = self.shown.enter_context(progress("Starting", self._total))
        self.started = True

    def filter(self, record: logging.LogRecord) -> bool:
        fields, message = vars(record), record.getMessage().strip()
        event = str(fields.get("event", ""))
        self.results = fields.get("results", self.results)
        self.idle |= message.startswith("Nothing to be done")
        if message.startswith("Complete log"):
            self.log = message.partition(": ")[2]
        if event == "run_info":
            self._total = fields.get("stats", {}).get("total")
        elif event == "job_started" and not self.started:
            self._start()
        elif self.started and event == "progress":
            self._advance(fields["done"] - self._done, total=fields["total"])
            self._done = fields["done"]
        elif self.started and event == "job_info":
            self._advance(0, title=f"{fields.get('rule_name', ''):16}")
        elif self.started and record.levelno >= logging.WARNING and not _JOB_FAILED.search(message):
            print_note(message)
        return True


def _snakemake(arguments: Sequence[str]) -> int | str:
    """The exit status, or the Snakefile's reason to stop.

    Snakemake runs in this process, so that signals reach it and no orphan is left.
    """
    sys.argv = ["snakemake", *arguments]
    try:
        runpy.run_module("snakemake", run_name="__main__")
    except SystemExit as stop:
        return stop.code or 0
    return 0


def run_snakemake(
    snakefile: Path,
    arguments: Sequence[str],
    verbose: int = 0,
    when_idle: Callable[[Path], None] | None = None,
) -> int:
    """Run a workflow, and return its exit status. A process can do so once.

    Whatever runs no job, such as a dry run, shows Snakemake's whole output. If there is nothing to
    do, `when_idle` gets the folder that the Snakefile logged with `extra={"results": folder}`.
    """
    words = ["--snakefile", str(snakefile), *["--verbose"] * (verbose > 1), *completed(arguments)]
    if verbose or any(word.startswith(("-q", "--quiet", "--logger")) for word in arguments):
        status = _snakemake(words)
    else:
        display = _Display()
        logging.getLogger("snakemake.logging").addFilter(display)
        with display.shown:
            status = _snakemake(words)
        if display.started:
            if status and display.log:
                print_note(f"Snakemake's own output: {display.log}")
        elif display.idle and "Nothing to be done" in display.held.getvalue():
            print_note("Nothing to be done.")
            if when_idle and display.results:
                when_idle(display.results)
        elif not isinstance(status, str):
            sys.stderr.write(display.held.getvalue())
    if isinstance(status, str):
        print(status, file=sys.stderr)
        return 1
    return status
