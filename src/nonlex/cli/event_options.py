"""The options of every command that detects in recordings, or takes their events from a file."""

import argparse
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from nonlex.annotations.events import Annotation
from nonlex.annotations.labelling import Labeller, folded
from nonlex.cli.model_options import add_model_options, chosen_detector
from nonlex.cli.output import progress
from nonlex.errors import NonlexError, collected_notes

if TYPE_CHECKING:
    from nonlex.detection.batch import OpenSink
    from nonlex.detection.detector import Detector

# Beyond this, reading every file's length would delay the start.
_MOST_PROBED = 200


def add_channel_options(
    parser: argparse.ArgumentParser, *, channels: str | None = "mix", together: bool = True
) -> None:
    """Add --track, --together, and --channels with this default unless it is None."""
    parser.set_defaults(channels=channels or "mix", together=False)
    if channels:
        parser.add_argument(
            "--channels",
            choices=("mix", "each"),
            default=channels,
            help=f"mix the channels or tracks, or take each as one talker's (default: {channels})",
        )
    parser.add_argument(
        "--track", type=int, metavar="N", help="read only this sound track, counted from 0"
    )
    if together:
        parser.add_argument(
            "--together",
            action="store_true",
            help="the files are the microphones of one conversation, and start at the same time",
        )


def add_event_options(parser: argparse.ArgumentParser, *, channels: str | None = "mix") -> None:
    """Add the model's options, --events, and those of `add_channel_options`."""
    add_model_options(parser)
    parser.add_argument(
        "--events",
        type=Path,
        metavar="FILE",
        help="take the events from this annotation file or folder, instead of detecting",
    )
    add_channel_options(parser, channels=channels)


def event_source(args: argparse.Namespace) -> "Detector | Path":
    """The --events file, or else the chosen detector."""
    return args.events or chosen_detector(args)


def input_files(args: argparse.Namespace) -> list[Path]:
    """The files, other than recordings, that these options name. No output may replace one."""
    from nonlex.annotations.formats import BY_SUFFIX
    from nonlex.audio.find import files_under

    files = [Path(args.model)]
    if args.weights:
        files.append(Path(args.weights, "model.safetensors"))
    for option in ("events", "speakers", "list"):
        if isinstance(path := getattr(args, option, None), Path):
            files += files_under(path, BY_SUFFIX) if path.is_dir() else [path]
    return [file for file in files if file.is_file()]


@contextmanager
def listening(
    paths: Sequence[Path], track: int | None
) -> Iterator[tuple[Callable[[float], object], Callable[[], object]]]:
    """A progress bar, as two functions: to call with seconds done, and after each file."""

    def total_s() -> float:
        from nonlex.audio.decode import probe

        seconds = 0.0
        for path in paths:
            # A bad file is reported when its turn comes.
            with suppress(NonlexError), collected_notes():
                seconds += probe(path, track=track).duration_s
        return seconds

    by_file = len(paths) > _MOST_PROBED
    with progress("Listening", len(paths) if by_file else total_s) as advance:
        yield (lambda seconds: None, advance) if by_file else (advance, lambda: None)


def chosen_events(
    args: argparse.Namespace,
    paths: Sequence[Path],
    source: "Detector | Path | None" = None,
    *,
    open_sink: "OpenSink | None" = None,
    labeller: Labeller | None = None,
) -> Iterator[list[Annotation] | NonlexError]:
    """`find_events` with the options' values and a progress bar.

    --labels and --threshold also filter the events of --events.
    """
    from nonlex.detection.batch import find_events

    source = source or event_source(args)
    with listening(paths, args.track) as (seconds_done, file_done):
        for outcome in find_events(
            paths,
            source,
            channels=args.channels,
            track=args.track,
            together=args.together,
            advance=seconds_done,
            open_sink=open_sink,
            labeller=labeller,
            processes=False if open_sink else None,
        ):
            file_done()
            if isinstance(source, Path) and isinstance(outcome, list):
                outcome = [filtered(annotation, args) for annotation in outcome]
            yield outcome


def filtered(annotation: Annotation, args: argparse.Namespace) -> Annotation:
    """The events that pass --labels and --threshold. One without a score passes any threshold."""
    labels = {folded(label) for text in args.labels for label in (text, *text.split(","))}
    thresholds = dict(args.threshold or ())

    def wanted(label: str) -> bool:
        return not labels or folded(label) in labels

    events = [
        event
        for event in annotation.events
        if wanted(event.label)
        and (
            event.score is None
            or event.score >= thresholds.get(folded(event.label), thresholds.get("", 0))
        )
    ]
    return replace(annotation, events=events, labels=tuple(filter(wanted, annotation.labels)))
