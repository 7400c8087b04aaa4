"""Score predicted events against a reference: precision, recall and F1 for each label.

collar: onsets within 0.2 s, and offsets within 0.2 s or half the reference event. overlap: any
overlap. frame: 10 ms frames. Intervals are 95%, from a bootstrap over groups, else speakers, else
recordings.
"""

import argparse
import sys
from pathlib import Path

from nonlex.cli.corpus_options import add_corpus_options, corpus_options
from nonlex.cli.output import print_note, print_rows
from nonlex.errors import NonlexError
from nonlex.evaluation.agreement import Agreement, agreements
from nonlex.evaluation.pairing import pair_up
from nonlex.wording import counted

_SCORES = ("precision", "recall", "f1")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "reference",
        type=Path,
        help="an annotation file, a folder of them, a corpus or a checked list",
    )
    parser.add_argument("predicted", type=Path, help="an annotation file, or a folder of them")
    parser.add_argument(
        "--partition", choices=("train", "dev", "test"), help="score only this part of a corpus"
    )
    parser.add_argument("--seed", type=int, default=0, help="for the bootstrap (default: 0)")
    add_corpus_options(parser)


def run(args: argparse.Namespace) -> int:
    if args.seed < 0:
        raise NonlexError("--seed cannot be negative.")
    pairing = pair_up(args.reference, args.predicted, corpus_options(args), args.partition)
    for note in pairing.notes:
        print_note(note)
    results = list(agreements(pairing.pairs, pairing.labels, args.seed))
    if not any(result.intervals for result in results):
        print_note("There are no intervals, as they take two or more recordings or groups.")
    if sys.stdout.isatty():
        count = len({recording.name for recording, _ in pairing.pairs})
        title = f"Agreement on {counted(count, 'recording')}"
        print_rows(("label", "measure", *_SCORES), map(_for_people, results), title)
    else:
        scores = (name + part for name in _SCORES for part in ("", "_low", "_high"))
        header = ("label", "measure", *scores, "hits", "false_alarms", "misses")
        print_rows(header, map(_for_programs, results))
    return 0


def _for_people(result: Agreement) -> list[object]:
    row: list[object] = [result.label, result.measure]
    for name in _SCORES:
        span = " ({:.2f}-{:.2f})".format(*result.intervals[name]) if result.intervals else ""
        row.append(f"{getattr(result.counts, name):.3f}{span}")
    return row


def _for_programs(result: Agreement) -> list[object]:
    counts = result.counts
    row: list[object] = [result.label, result.measure]
    for name in _SCORES:
        row += [getattr(counts, name), *result.intervals.get(name, (None, None))]
    return [*row, counts.hits, counts.false_alarms, counts.misses]
