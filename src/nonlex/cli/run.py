"""Run the papers' studies here. Other arguments go to Snakemake: see `snakemake --help`."""

import argparse

from nonlex.cli.pipeline import ROOT, add_snakemake_options, run_snakemake
from nonlex.studies.results import print_headline


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_snakemake_options(parser)
    parser.usage = (
        "nonlex run [--cores N] [--config corpus=NAME_OR_FOLDER] [other Snakemake arguments]"
    )
    parser.epilog = "Results go to results/. `nonlex init` writes the settings for you to edit."


def run(args: argparse.Namespace) -> int:
    return run_snakemake(ROOT / "Snakefile", args.snakemake, args.verbose, print_headline)
