"""Check a corpus, and show its durations, speakers, labels and unmapped spellings.

The exit status is 1 if it has problems.
"""

import argparse
import sys
from itertools import groupby
from pathlib import Path

from nonlex.cli.corpus_options import add_corpus_options, corpus_options
from nonlex.cli.output import print_note, print_rows
from nonlex.corpora.read import inspect_corpus
from nonlex.corpora.summary import Figures, summarise
from nonlex.wording import clock, counted

_TITLES = {"corpus": "Audio", "label": "Labels", "speaker": "Speakers", "unmapped": "Not mapped"}
_ROWS_SHOWN = 30


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        type=Path,
        help="holds recordings.csv and events.csv, or audio with same-named annotation files; "
        "or a checked list",
    )
    add_corpus_options(parser)


def run(args: argparse.Namespace) -> int:
    inspection = inspect_corpus(args.folder, corpus_options(args))
    if sys.stdout.isatty():
        for kind, rows in groupby(summarise(inspection), key=lambda figures: figures.kind):
            _show(kind, list(rows))
    else:
        print_rows(Figures._fields, summarise(inspection))
    corpus, count = inspection.corpus, len(inspection.problems)
    if corpus.synthetic:
        print_note("This corpus is synthetic.")
    for line in (*corpus.notes, *inspection.problems):
        print_note(line)
    print_note(f"{counted(count, 'problem') if count else 'No problems'} found.")
    return 1 if count else 0


def _show(kind: str, rows: list[Figures]) -> None:
    title = _TITLES[kind]
    if len(rows) > _ROWS_SHOWN:
        title += f" ({_ROWS_SHOWN} of {len(rows)} rows; pipe the output to get all)"
    header = (kind, *Figures._fields[2:-1], "duration")
    cells = [
        (*row[1:-1], None if row.seconds is None else clock(row.seconds, 1, aligned=True))
        for row in rows[:_ROWS_SHOWN]
    ]
    filled = [i for i in range(len(header)) if any(row[i] is not None for row in cells)]
    print_rows([header[i] for i in filled], [[row[i] for i in filled] for row in cells], title)
