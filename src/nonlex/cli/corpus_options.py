"""The options of every command that reads people's annotations."""

import argparse

from nonlex.corpora.corpus import SPEAKER_SOURCES, CorpusOptions


def add_corpus_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("reading annotations")
    group.add_argument(
        "--tier",
        dest="tiers",
        action="append",
        default=[],
        metavar="NAME",
        help="read only this tier, or a pattern such as '*-words'; repeat for more (default: all)",
    )
    group.add_argument(
        "--spellings",
        action="append",
        default=[],
        metavar="LABEL=A,B",
        help="how a label is spelt, such as filler=eee,uh,um; repeat for more labels",
    )
    group.add_argument(
        "--labels",
        action="extend",
        type=lambda text: [label for label in text.split(",") if label.strip()],
        default=[],
        metavar="A,B",
        help="the labels that are annotated (default: those that occur)",
    )
    group.add_argument("--speaker-from", metavar="SOURCE", help=SPEAKER_SOURCES)


def corpus_options(args: argparse.Namespace) -> CorpusOptions:
    return CorpusOptions(
        tuple(args.tiers), tuple(args.spellings), args.speaker_from, tuple(args.labels)
    )
