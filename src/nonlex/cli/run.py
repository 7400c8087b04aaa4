"""Run the papers' studies here. Every argument goes to Snakemake: see `snakemake --help`."""

import argparse
import os
import sys
from pathlib import Path

from nonlex.cli.pipeline import ROOT


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.allow_abbrev = False
    parser.usage = (
        "nonlex run [--cores N] [--config corpus=NAME_OR_FOLDER] [other Snakemake arguments]"
    )
    parser.epilog = "Results go to results/. `nonlex init` writes the settings for you to edit."


def _shipped(argument: str) -> str:
    """The documented paths work in any folder: the package's copy stands in for a missing one."""
    if argument in ("profiles/slurm", "config/paper.yaml") and not Path(argument).exists():
        return str(ROOT / argument)
    return argument


def run(args: argparse.Namespace) -> int:
    command = [sys.executable, "-m", "snakemake", "--snakefile", str(ROOT / "Snakefile")]
    # Snakemake takes this process's place, so that signals reach it and no orphan is left.
    os.execv(sys.executable, [*command, *map(_shipped, args.snakemake)])
