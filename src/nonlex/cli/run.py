"""Run the papers' studies here. Other arguments go to Snakemake: see `snakemake --help`."""

import argparse
from pathlib import Path

from nonlex.cli.pipeline import ROOT, add_snakemake_options, run_snakemake


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_snakemake_options(parser)
    parser.usage = (
        "nonlex run [--cores N] [--config corpus=NAME_OR_FOLDER] [other Snakemake arguments]"
    )
    parser.epilog = "Results go to results/. `nonlex init` writes the settings for you to edit."


def _print_headline(results: Path) -> None:
    from nonlex.studies.report.headline import print_headline

    print_headline(results / "report.html")


def run(args: argparse.Namespace) -> int:
    return run_snakemake(ROOT / "Snakefile", args.snakemake, args.verbose, _print_headline)
