"""Rebuild the bundled models from the corpora, and print the model card's table."""

import argparse
import re
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from threadpoolctl import threadpool_limits

from nonlex.detection.detector import BUNDLED
from nonlex.errors import NonlexError
from nonlex.files import atomic
from nonlex.training.bundle.build import TRACKS, finish, gather, validate
from nonlex.training.bundle.figures import PROBE, clip_figures, corpus_figures, probe_figures
from nonlex.training.bundle.sources import CROATIAN, MEETINGS, read_sources
from nonlex.training.store import Store

_MODELS = ("default", "light")
_TABLE = re.compile(r"(?<=<!-- figures -->\n).*?(?=<!-- /figures -->)", re.DOTALL)


def rebuild(corpora: Path, output: Path) -> str:
    """Write both models into `output`, and return their figures as a Markdown table."""
    for name in (CROATIAN, MEETINGS, PROBE):
        if not (corpora / name).is_dir():
            raise NonlexError(f"{corpora} has no {name}. Name the folder that holds the corpora.")
    cells = defaultdict(list)
    # Threads would change the order of sums, and with it the models.
    with tempfile.TemporaryFile() as file, threadpool_limits(1):
        print("Making and encoding the training audio", file=sys.stderr)
        material = gather(read_sources(corpora), Store(file, TRACKS))
        for name in _MODELS:
            print(f"Fitting and cross-validating {name}", file=sys.stderr)
            validation = validate(name, material)
            detector = finish(validation, material)
            detector.save(output / f"{name}.nonlex", force=True)
            for data, measure, text in (
                *corpus_figures(validation, material),
                *clip_figures(validation, material),
                *probe_figures(detector, corpora, "even"),
                *probe_figures(detector, corpora, "odd"),
            ):
                cells[data, measure].append(text)
    header = ["Data", "Measure", *(f"`{name}`" for name in _MODELS)]
    rows = [header, ["---"] * len(header), *([*key, *texts] for key, texts in cells.items())]
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m nonlex.training.bundle", description=__doc__)
    parser.add_argument("corpora", type=Path, help=f"holds {CROATIAN}, {MEETINGS} and {PROBE}")
    parser.add_argument("--output", type=Path, default=BUNDLED, help="default: the package's own")
    parser.add_argument("--card", type=Path, help="a model card whose table is to be replaced")
    args = parser.parse_args()
    try:
        if args.card and not _TABLE.search(args.card.read_text(encoding="utf-8")):
            raise NonlexError(f"{args.card} has no <!-- figures --> and <!-- /figures --> lines.")
        table = rebuild(args.corpora, args.output)
        print(table, end="")
        if args.card:
            card = _TABLE.sub(table, args.card.read_text(encoding="utf-8"))
            with atomic(args.card) as scratch:
                scratch.write_text(card, encoding="utf-8")
    except (NonlexError, OSError) as error:
        sys.exit(f"nonlex: {error}")


if __name__ == "__main__":
    main()
