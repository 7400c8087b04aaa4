"""Find fillers, laughter and confirmations in audio or video files, or in folders of them."""

import argparse
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nonlex.annotations.events import Annotation
from nonlex.annotations.formats import write_annotations
from nonlex.cli.destination import SUFFIXES, destination
from nonlex.cli.model_options import add_model_options, chosen_detector
from nonlex.cli.output import print_note, print_rows
from nonlex.errors import NonlexError
from nonlex.wording import counted

if TYPE_CHECKING:
    from nonlex.detection.detector import Detector


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("audio", nargs="+", type=Path, metavar="AUDIO", help="files or folders")
    add_model_options(parser)
    parser.add_argument(
        "-f",
        "--format",
        type=str.lower,
        choices=SUFFIXES,
        help="by default that of --output's suffix; else a table on a terminal, and csv in a pipe",
    )
    parser.add_argument(
        "-o", "--output", metavar="PATH", help="a file, or FOLDER/ for one file per recording"
    )
    parser.add_argument(
        "--scores", type=Path, metavar="DIR", help="also write every frame's probabilities here"
    )
    parser.add_argument(
        "--channels",
        choices=("mix", "each"),
        default="mix",
        help="mix the channels (default), or report each one, as for calls with a talker per side",
    )
    parser.add_argument("--force", action="store_true", help="replace existing files")


@contextmanager
def _progress(paths: Sequence[Path]) -> Iterator[Callable[[float], object]]:
    if not sys.stderr.isatty():
        yield lambda seconds: None
        return
    from rich.console import Console
    from rich.progress import Progress

    from nonlex.audio.decode import probe

    total_s = 0.0
    for path in paths:
        # A bad file is reported when its turn comes.
        with suppress(NonlexError):
            total_s += probe(path).duration_s
    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Listening", total=total_s)
        yield lambda seconds: bar.advance(task, seconds)


def _show(results: Sequence[Annotation], labels: Sequence[str], with_events: bool) -> None:
    by_channel = any(result.channel is not None for result in results)
    header = ["recording", *["channel"] * by_channel, "start", "end", "label", "score"]
    rows = [
        [result.recording, *[result.channel] * by_channel, e.start, e.end, e.label, e.score]
        for result in results
        for e in result.events
    ]
    if rows and with_events:
        print_rows(header, rows)
    counts = Counter(event.label for result in results for event in result.events)
    durations_s = {result.recording: result.duration_s or 0 for result in results}
    minutes = sum(durations_s.values()) / 60
    print_rows(
        ["label", "events", "per minute"],
        [[label, counts[label], counts[label] / (minutes or 1)] for label in labels],
        f"{minutes:.1f} minutes in {counted(len(durations_s), 'recording')}",
    )


def _page(annotation: Annotation, blocks: list[Any], detector: "Detector") -> str:
    import numpy as np

    from nonlex.pages.recording import recording_page

    probabilities = np.concatenate([np.empty((0, len(detector.heads)), np.float32), *blocks])
    return recording_page(
        annotation, probabilities, {h.label: h.rules.onset for h in detector.heads}
    )


def run(args: argparse.Namespace) -> int:
    from nonlex.audio.find import find_audio
    from nonlex.detection.batch import Batch, recording_names

    detector = chosen_detector(args)
    names = recording_names(find_audio(args.audio))
    output = destination(args.output, args.format, args.force, names)
    if output.format == "html" and args.channels == "each":
        raise NonlexError("A page shows the mix of the channels. Leave out --channels each.")
    for_pages: dict[str, list[Any]] = {}

    @contextmanager
    def open_sink(name: str, channel: int | None) -> Iterator[Callable[[Any], None]]:
        with ExitStack() as files:
            sinks = [for_pages.setdefault(name, []).append] if output.format == "html" else []
            if args.scores:
                from nonlex.detection.scorefile import score_file

                stem = name if channel is None else f"{name}.channel{channel}"
                path = args.scores / f"{stem}.parquet"
                sinks.append(files.enter_context(score_file(path, detector.labels, args.force)))

            def share(block: Any) -> None:
                for sink in sinks:
                    sink(block)

            yield share

    results: list[Annotation] = []
    failures = 0
    with _progress(list(names)) as advance:
        for outcome in Batch(detector, args.channels == "each", open_sink, advance).run(names):
            if isinstance(outcome, NonlexError):
                print_note(f"nonlex: {outcome}")
                failures += 1
                continue
            results += outcome
            name = outcome[0].recording
            if output.format == "html":
                output.write(_page(outcome[0], for_pages.pop(name), detector), name)
            elif output.folder:
                output.write(write_annotations(outcome, output.format), name)
    if not results:
        return 1
    as_table = sys.stdout.isatty() and not (args.format or args.output)
    if not (as_table or output.folder or output.format == "html"):
        output.write(write_annotations(results, output.format))
    if as_table or (output.path and sys.stdout.isatty()):
        _show(results, detector.labels, with_events=as_table)
    return int(failures > 0)
