"""Fit a detector to your own labels, and print its held-out scores beside the bundled model's.

Each corpus annotates its own labels, and any names will do. The model keeps the bundled labels
too, unless --labels names the wanted ones. collar: onsets within 0.2 s, and offsets within 0.2 s
or half the event. overlap: any overlap. Intervals are 95%.
"""

import argparse
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from nonlex.cli.corpus_options import add_corpus_options, corpus_options
from nonlex.cli.output import print_note, print_rows, progress
from nonlex.errors import NonlexError
from nonlex.files import Inputs, atomic, check_writable
from nonlex.models.families import FAMILIES, family_named


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "corpora",
        nargs="+",
        type=Path,
        metavar="CORPUS",
        help="a folder of labelled recordings, or a checked list from `nonlex review`",
    )
    add("-o", "--output", required=True, type=Path, metavar="MODEL", help="the file to write")
    add("--force", action="store_true", help="replace MODEL if it exists")
    families = "; ".join(f"{name}: {family.description}" for name, family in FAMILIES.items())
    add("--family", default="network", help=f"{families} (default: network)")
    add(
        "--encoder",
        choices=("openai/whisper-tiny", "openai/whisper-base"),
        help="fit heads on this encoder's frames, which are a download",
    )
    add("--seed", type=int, default=0, help="for folds and fitting (default: 0)")
    add_corpus_options(parser)


@contextmanager
def _steps() -> Iterator[Callable[[str, int, int], None]]:
    """A progress bar on a terminal, and elsewhere a line for each step."""
    begun = set()
    with progress("Reading labels", None) as advance:
        shown = 0

        def show(step: str, done: int, total: int) -> None:
            nonlocal shown
            advance(done - shown, total=total, title=step)
            shown = done
            if step not in begun and not sys.stderr.isatty():
                begun.add(step)
                print_note(step)

        yield show


def _print_scores(scores: Sequence[Mapping[str, Any]]) -> None:
    if not sys.stdout.isatty():
        print_rows(list(scores[0]), (list(row.values()) for row in scores))
        return

    def f1(row: Mapping[str, Any], measure: str) -> str:
        value, low, high = (row[f"{measure}_f1{part}"] for part in ("", "_low", "_high"))
        return f"{value:.2f} ({low:.2f}-{high:.2f})"

    rows: list[Sequence[object]] = []
    for row in scores:
        new, bundled = (name + "*" * (name == row["model"]) for name in ("new", "bundled"))
        own = f1(row, "collar"), f1(row, "overlap"), row["auc"], row["eer"]
        rows.append((row["label"], row["events"], new, *own))
        if row["bundled_collar_f1"] is not None:
            old = (f"{row[f'bundled_{measure}_f1']:.2f}" for measure in ("collar", "overlap"))
            rows.append((None, None, bundled, *old, None, None))
    header = ("label", "events", "model", "collar F1", "overlap F1", "AUC", "EER %")
    print_rows(header, rows, "Scores on held-out audio (* is in the model file)", coarse="EER %")


def run(args: argparse.Namespace) -> int:
    from nonlex.corpora.read import read_corpus
    from nonlex.training.train import train

    if args.encoder and not family_named(args.family).adapts and args.family != "encoder":
        raise NonlexError(f"The family {args.family} uses no encoder. Leave out --encoder.")
    options = corpus_options(args)
    with _steps() as steps:
        corpora = [read_corpus(path, options) for path in args.corpora]
        inputs = Inputs(path for corpus in corpora for path in corpus.files)
        check_writable(args.output, replace=args.force, inputs=inputs)
        detector = train(
            corpora,
            family=args.family,
            options=options,
            settings={"encoder": {"model": args.encoder}} if args.encoder else None,
            seed=args.seed,
            progress=steps,
        )
    with atomic(args.output, replace=args.force, inputs=inputs) as scratch:
        detector.save(scratch)
    for note in detector.training["notes"]:
        print_note(note)
    if detector.training["synthetic"]:
        print_note("These scores come from synthetic audio, and say nothing about real speech.")
    _print_scores(detector.training["scores"])
    print_note(
        f"Wrote {args.output}, which finds {', '.join(detector.labels)}. "
        f"Use it with: nonlex detect AUDIO --model {args.output}"
    )
    return 0
