"""Parse the command line and turn expected failures into messages."""

import argparse
import importlib
import io
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from nonlex.cli.output import print_note
from nonlex.errors import NonlexError, NonlexWarning
from nonlex.files import unwind_on_termination

# Each has a module here with `add_arguments(parser)` and `run(args) -> int`. Only the chosen one
# is imported, which keeps start-up short.
_FACES = {
    "the tool": {
        "detect": "find fillers, laughter and confirmations in recordings",
        "cut": "take fillers out of a recording or a video",
        "annotate": "put the sounds into a transcript or an annotation file",
        "stats": "count the sounds by recording, speaker and label",
        "review": "check events by ear, on a local page",
        "train": "fit a detector to your own labels",
        "stream": "detect live, from a microphone, a file or standard input",
        "evaluate": "score predicted events against a reference",
        "corpus": "check a corpus and summarise it",
    },
    "the workflow": {
        "scan": "detect in a whole archive, on a cluster",
        "run": "run the papers' studies, and compare detectors on a corpus",
        "init": "write a commented config/config.yaml here",
    },
}
COMMANDS = [name for commands in _FACES.values() for name in commands]


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print(f"nonlex {version('nonlex')}")
        parser.exit()


def _dispatch(argv: Sequence[str]) -> int:
    lists = [
        "\n".join([f"{face}:", *(f"  {name:<10}{text}" for name, text in commands.items())])
        for face, commands in _FACES.items()
    ]
    parser = argparse.ArgumentParser(
        prog="nonlex",
        usage="nonlex COMMAND [--help] ...",
        description="\n\n".join(["Find fillers, laughter and confirmations in speech.", *lists]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    parser.add_argument("command", metavar="COMMAND", choices=COMMANDS, help=argparse.SUPPRESS)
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


@contextmanager
def _printing_notes() -> Iterator[None]:
    """Print each of the library's notes once, as a plain line."""
    show_warning, shown = warnings.showwarning, set()

    def show(message: Warning | str, category: type[Warning], *place: Any, **named: Any) -> None:
        if not issubclass(category, NonlexWarning):
            show_warning(message, category, *place, **named)
        elif str(message) not in shown:
            shown.add(str(message))
            print_note(f"nonlex: {message}")

    with warnings.catch_warnings(action="always", category=NonlexWarning):
        warnings.showwarning = show
        yield


def main(argv: Sequence[str] | None = None) -> int:
    # Detection does not use BLAS's threads, which would spin as they start.
    if argv is None and sys.argv[1:2] in (["detect"], ["stream"], ["cut"], ["annotate"], ["stats"]):
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
    if argv is None:
        unwind_on_termination()
    try:
        with _printing_notes():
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
