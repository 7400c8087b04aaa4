"""Fit a detector to your own labels, and print its cross-validated scores.

Each corpus annotates its own labels, and any names will do. collar: onsets within 0.2 s, and
offsets within 0.2 s or half the event. overlap: any overlap. Intervals are 95%.
"""

import argparse
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nonlex.cli.corpus_options import add_corpus_options, corpus_options
from nonlex.cli.output import print_note, print_rows
from nonlex.errors import NonlexError
from nonlex.files import atomic

_FAMILIES = (
    "network (default: adapts the bundled model), encoder, or without a download: "
    "light, gmm, fusion, svm"
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("corpora", nargs="+", type=Path, metavar="CORPUS", help="a folder of labelled recordings")
    add("-o", "--output", required=True, type=Path, metavar="MODEL", help="the file to write")
    add("--force", action="store_true", help="replace MODEL if it exists")
    add("--family", default="network", help=_FAMILIES)
    add(
        "--encoder",
        choices=("openai/whisper-tiny", "openai/whisper-base"),
        help="for the network and encoder families (default: openai/whisper-tiny)",
    )
    add("--seed", type=int, default=0, help="for folds and fitting (default: 0)")
    add_corpus_options(parser)


@contextmanager
def _progress() -> Iterator[Callable[[str, int, int], None]]:
    from rich.console import Console
    from rich.progress import Progress

    console, steps = Console(stderr=True), set()
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Reading labels", total=None)

        def show(step: str, done: int, total: int) -> None:
            bar.update(task, description=step, completed=done, total=total)
            if bar.disable and step not in steps:
                steps.add(step)
                print_note(step)

        yield show


def _print_scores(scores: Sequence[Mapping[str, Any]]) -> None:
    if not sys.stdout.isatty():
        print_rows(list(scores[0]), (list(row.values()) for row in scores))
        return

    def f1(row: Mapping[str, Any], measure: str) -> str:
        value, low, high = (row[f"{measure}_f1{part}"] for part in ("", "_low", "_high"))
        return f"{value:.2f} ({low:.2f}-{high:.2f})"

    header = ("label", "events", "collar F1", "overlap F1", "frame AUC", "EER %")
    rows = [
        (r["label"], r["events"], f1(r, "collar"), f1(r, "overlap"), r["auc"], r["eer"])
        for r in scores
    ]
    print_rows(header, rows, "Cross-validated scores", coarse="EER %")


def run(args: argparse.Namespace) -> int:
    from nonlex.training.train import train

    if args.output.is_dir():
        raise NonlexError(f"{args.output} is a folder. Name the model file to write.")
    if args.encoder and args.family not in ("network", "encoder"):
        raise NonlexError(f"The family {args.family} uses no encoder. Leave out --encoder.")
    with atomic(args.output, replace=args.force) as scratch:
        # A place that cannot be written should fail now, and not after the training.
        scratch.touch()
        with _progress() as progress:
            detector = train(
                args.corpora,
                family=args.family,
                options=corpus_options(args),
                settings={"encoder": {"model": args.encoder}} if args.encoder else None,
                seed=args.seed,
                progress=progress,
            )
        detector.save(scratch, force=True)
    for note in detector.training["notes"]:
        print_note(note)
    if detector.training["synthetic"]:
        print_note("These scores come from synthetic audio, and say nothing about real speech.")
    _print_scores(detector.training["scores"])
    print_note(f"Wrote {args.output}. Use it with: nonlex detect AUDIO --model {args.output}")
    return 0
