"""Check events by ear on a local page. Each decision is saved at once; the same command resumes."""

import argparse
import os
import shlex
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from nonlex.annotations.events import Annotation
from nonlex.cli.event_options import add_event_options, chosen_events, input_files
from nonlex.cli.output import print_note
from nonlex.errors import NonlexError
from nonlex.files import check_writable
from nonlex.wording import counted


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("audio", nargs="+", type=Path, metavar="AUDIO", help="files or folders")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="FILE.csv",
        help="the checked list; if it exists, the review goes on from it",
    )
    add_event_options(parser)
    parser.add_argument("--port", type=int, default=0, help="by default, any that is free")
    parser.add_argument("--no-browser", action="store_true", help="only print the page's address")


def _is_checked_list(path: Path | None) -> bool:
    from nonlex.annotations.formats import read_document

    with suppress(NonlexError):
        return bool(path and path.is_file() and read_document(path).checked is not None)
    return False


def _open_browser(address: str) -> None:
    import webbrowser

    # Without a screen, Python would start a text browser in this terminal.
    if sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY", "BROWSER"} & os.environ.keys():
        threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()


def run(args: argparse.Namespace) -> int:
    from nonlex.annotations.document import KEPT, PENDING, REJECTED
    from nonlex.audio.find import find_audio
    from nonlex.pages.review import open_review
    from nonlex.pages.server import listen, serving

    output, paths = args.output, find_audio(args.audio)
    if output.suffix.lower() != ".csv":
        raise NonlexError(f"The checked list is a CSV file. Name it {output.stem}.csv.")
    resumed = output.exists()
    # A checked list may be its own --events. Any other file is refused when it is read.
    inputs = [*paths, *(path for path in input_files(args) if path != args.events)]
    check_writable(output, replace=True, inputs=inputs)
    earlier = args.events if _is_checked_list(args.events) else None

    def find(new: list[Path]) -> Iterator[Annotation]:
        # Both options judge each file by the others.
        for outcome in chosen_events(args, paths if args.events or args.together else new):
            if isinstance(outcome, NonlexError):
                raise outcome
            yield from outcome

    with listen(args.port) as listener:
        review = open_review(output, paths, find, start_from=earlier, track=args.track)

        def tally() -> str:
            counts = Counter(row.status for row in review.events().values())
            return (
                f"{counted(counts.total(), 'event')}: {counts[KEPT]} kept, "
                f"{counts[REJECTED]} rejected, {counts[PENDING]} to check."
            )

        if resumed or earlier:
            print_note(
                f"Going on from {output if resumed else earlier}. The recordings in it keep their "
                "events, whatever the options."
            )
        print_note(f"{tally()} Open this page, and press Ctrl-C here when you are done:")
        with suppress(KeyboardInterrupt), serving(review, listener) as (address, once):
            print(address, flush=True)
            if not args.no_browser:
                _open_browser(once)
            while True:
                time.sleep(3600)
    name = shlex.quote(str(output))
    print_note("")
    print_note(f"{output} has {tally()} The same command goes on from there.")
    print_note(f"Give it to cut or annotate as --events {name}, or to stats, evaluate or train.")
    return 0
