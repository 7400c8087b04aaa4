"""Write config/config.yaml here, with every setting of the workflow and its default."""

import argparse
from pathlib import Path

from nonlex.cli.pipeline import ROOT
from nonlex.files import atomic


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="replace an existing file")


def run(args: argparse.Namespace) -> int:
    path = Path("config/config.yaml")
    with atomic(path, replace=args.force) as scratch:
        scratch.write_bytes((ROOT / path).read_bytes())
    print(f"Wrote {path}. Edit it, then start the workflow with `nonlex run`.")
    return 0
