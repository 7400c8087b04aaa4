"""Parse the command line and turn expected failures into messages."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence

from nonlex.cli.output import print_note
from nonlex.errors import NonlexError

# Each has a module here with `add_arguments(parser)` and `run(args) -> int`. Only the chosen one
# is imported, which keeps start-up short.
COMMANDS = {
    "detect": "find fillers, laughter and confirmations in recordings",
    "stream": "detect live, from a microphone, a file or standard input",
    "cut": "take fillers out of a recording or a video",
    "annotate": "put the sounds into a transcript or an annotation file",
    "stats": "count the sounds by recording, speaker and label",
    "review": "check events by ear, on a local page",
    "train": "fit a detector to your own labels",
    "evaluate": "score predicted events against a reference",
    "corpus": "check a corpus and summarise it",
    "scan": "detect in an archive, on a cluster",
    "run": "run the papers' studies as a Snakemake workflow",
    "init": "write a commented config/config.yaml here",
}


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"nonlex {version('nonlex')}")
        parser.exit()


def _dispatch(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="nonlex", description="Find fillers, laughter and confirmations in speech."
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    name = parser.parse_args(argv[:1] or ["--help"]).command
    module = importlib.import_module(f"nonlex.cli.{name}")
    command = argparse.ArgumentParser(prog=f"nonlex {name}", description=module.__doc__)
    module.add_arguments(command)
    if name in ("run", "scan"):
        args, passed_on = command.parse_known_args(argv[1:])
        args.snakemake = passed_on
    else:
        args = command.parse_args(argv[1:])
    status: int = module.run(args)
    sys.stdout.flush()
    return status


def main(argv: Sequence[str] | None = None) -> int:
    # Detection does not use BLAS's threads, which would spin as they start.
    if argv is None and sys.argv[1:2] in (["detect"], ["stream"]):
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    try:
        return _dispatch(sys.argv[1:] if argv is None else argv)
    except BrokenPipeError:
        # Python flushes stdout once more on exit, and would report the closed pipe there.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except (NonlexError, OSError) as error:
        for line in f"nonlex: {error}".split("\n"):
            print_note(line)
        return 1
    except KeyboardInterrupt:
        return 130
