"""Detect in an archive, in shards that Snakemake runs here or on a cluster.

Other arguments go to Snakemake: see `snakemake --help`.
"""

import argparse
import os
import shutil
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from nonlex.annotations.pairing import MANIFEST_FILE
from nonlex.cli.event_options import add_channel_options
from nonlex.cli.model_options import add_model_options, chosen_detector
from nonlex.cli.output import print_note, progress
from nonlex.cli.pipeline import ROOT, add_snakemake_options, run_snakemake
from nonlex.errors import NonlexError
from nonlex.files import unwind_on_termination
from nonlex.wording import counted

if TYPE_CHECKING:
    from nonlex.detection.batch import Batch
    from nonlex.detection.scan import Scan

_FOR_JOBS = ("model", "labels", "threshold", "weights", "channels", "track", "force")
_FAILURES_SHOWN = 10


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "nonlex scan FOLDER -o OUT [options] [Snakemake's arguments]"
    parser.epilog = "On SLURM: nonlex scan FOLDER -o OUT --profile profiles/slurm"
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="the archive")
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="OUT", help="a folder for the results"
    )
    parser.add_argument(
        "--list", type=Path, metavar="FILE", help="only these recordings, a path per line"
    )
    add_model_options(parser)
    add_channel_options(parser, together=False)
    parser.add_argument(
        "--shards",
        type=int,
        metavar="N",
        help="how many jobs share the work (default: one per 50 hours, or per core if more)",
    )
    parser.add_argument(
        "--force",
        action="store_true",
        help="replace results that were edited, or that are not this archive's",
    )
    add_snakemake_options(parser)


def _batch(args: argparse.Namespace) -> "Batch":
    from nonlex.detection.batch import Batch

    return Batch(chosen_detector(args), args.channels == "each", args.track)


def planned(args: argparse.Namespace, scan: "Scan") -> None:
    """Write the plan, and say how much work it holds."""
    from nonlex.detection.batch import provenance

    batch = _batch(args)
    options = {name: getattr(args, name) for name in _FOR_JOBS}
    # Jobs run in another folder.
    for name in ("model", "weights"):
        if options[name] and options[name] not in ("default", "light"):
            options[name] = str(Path(options[name]).absolute())
    options["provenance"] = provenance(batch.detector, args.model)
    with progress("Planning"):
        work = scan.plan(args.folder, args.list, batch, options, args.shards)
    print_note(
        f"To do: {work.waiting:,} of {counted(work.recordings, 'recording')}"
        + f", {work.seconds / 3600:,.1f} hours in {counted(work.shards, 'shard')}"
        * bool(work.shards)
        + "."
    )


def run(args: argparse.Namespace) -> int:
    from filelock import FileLock, Timeout

    from nonlex.detection.scan import WORK_FOLDER, Scan

    if not args.folder.is_dir():
        raise NonlexError(f"{args.folder} is not a folder. For single files, use nonlex detect.")
    if args.shards is not None and args.shards < 1:
        raise NonlexError(f"--shards is 1 or more, not {args.shards}.")
    scan = Scan.new(args.output)
    scan.check(args.folder, args.force)
    try:
        lock = FileLock(scan.output / WORK_FOLDER / "lock").acquire(timeout=0)
    except Timeout:
        raise NonlexError(f"Another scan is writing to {args.output}. Wait for it.") from None
    with lock:
        planned(args, scan)
        # The user's arguments come last, and win.
        defaults = ["--retries", "2", "--keep-going", "--scheduler", "greedy"]
        arguments = ["--directory", str(scan.folder), *defaults, *args.snakemake]
        here = Path.cwd()
        status = run_snakemake(ROOT / "workflow/scan/Snakefile", arguments, verbose=args.verbose)
        os.chdir(here)
        if not (scan.folder / "gathered").exists():
            if status:
                _explain(scan)
            return status
        shutil.rmtree(scan.folder.parent, ignore_errors=True)
    return _summarise(args.output)


def _explain(scan: "Scan") -> None:
    logs = {
        lines[-1]: log
        for log in sorted(scan.folder.glob("logs/*.log"))
        if (lines := log.read_text("utf-8", "replace").strip().splitlines())
    }
    for cause, log in logs.items():
        print_note(f"{cause} (from {log})")
    print_note("Finished work is kept. The same command carries on from here.")


def _summarise(output: Path) -> int:
    from nonlex.detection.archive import read_records
    from nonlex.detection.scan import EVENTS_FILE, STATS_FILE

    records = list(read_records(output / MANIFEST_FILE))
    causes = [record.cause for record in records if record.cause]
    for cause in causes[:_FAILURES_SHOWN]:
        print_note(f"nonlex: {cause}")
    hours = sum(record.duration_s or 0 for record in records) / 3600
    noted = sum(bool(record.notes) for record in records)
    print_note(
        f"{counted(sum(record.events or 0 for record in records), 'event')} in "
        f"{counted(len(records) - len(causes), 'recording')} ({hours:,.1f} hours); "
        f"{len(causes):,} failed, and {noted:,} with notes. "
        f"{output} has {EVENTS_FILE}, {STATS_FILE} and {MANIFEST_FILE}."
    )
    return int(bool(causes))


def _job(shard: str | None = None) -> None:
    """One of the Snakefile's jobs, in the plan's folder: a shard, or the gathering."""
    from nonlex.detection.scan import Scan, annotations_in

    scan = Scan(Path.cwd())
    if shard:
        scan.detect(shard, _batch(argparse.Namespace(**scan.options)))
        return
    from nonlex.evaluation.counts import statistics, tallies

    table, records = scan.gather()
    counted_up = [tally for own in annotations_in(table, records) for tally in tallies(own)]
    scan.publish(table, records, statistics(counted_up).csv().encode())


if __name__ == "__main__":
    unwind_on_termination()
    try:
        _job(*sys.argv[1:])
    except (NonlexError, OSError) as error:
        sys.exit(f"nonlex: {error}")
