"""Take fillers out of a recording or a video, or write the cuts as a timeline for an editor."""

import argparse
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from nonlex.annotations.labelling import folded
from nonlex.cli.event_options import add_event_options, input_files
from nonlex.cli.model_options import chosen_detector
from nonlex.cli.output import printable, progress
from nonlex.wording import clock, counted

if TYPE_CHECKING:
    from nonlex.editing.plan import Edit


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Without --labels, only fillers are taken out."
    parser.add_argument("audio", nargs="+", type=Path, metavar="AUDIO", help="files or folders")
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        metavar="PATH",
        help="a sound or video file, a timeline (.fcpxml, .xml, .edl, .otio), or FOLDER/",
    )
    add_event_options(parser)
    for name, text in {
        "--mute": "fill with room tone, and keep every time as it was",
        "--exact": "take out each event exactly as given, even where it holds a word",
        "--markers": "for a timeline: mark the events, and cut nothing",
        "--reencode": "encode the whole picture anew, not only the frames after each cut",
    }.items():
        parser.add_argument(name, action="store_true", help=text)
    parser.add_argument(
        "--frame-rate",
        type=float,
        metavar="FPS",
        help="for a timeline of sound without a picture (default: 25)",
    )
    parser.add_argument(
        "--edits", type=Path, metavar="FILE", help="write the edits as CSV, with old and new times"
    )
    parser.add_argument(
        "--subtitles",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="write a retimed copy of this SRT, WebVTT or ASS file beside the output",
    )
    parser.add_argument("--force", action="store_true", help="replace existing files")


def _summary(edits: Sequence["Edit"], output: str) -> Iterator[str]:
    def listed(some: Sequence["Edit"]) -> str:
        counts = Counter(edit.event.label for edit in some)
        return ", ".join(
            counted(count, "laugh" if label == "laughter" else label)
            for label, count in counts.most_common()
        )

    for action, verb in {"cut": "Cut", "mute": "Muted", "mark": "Marked"}.items():
        if done := [edit for edit in edits if edit.action == action]:
            yield f"{verb} {listed(done)}."
    left = [edit for edit in edits if edit.action == "leave"]
    for reason in dict.fromkeys(edit.reason for edit in left):
        yield f"Left {listed([edit for edit in left if edit.reason == reason])}: {reason}."
    if not edits:
        yield "Found nothing to take out."
    saved_s = sum(edit.removed_s for edit in edits)
    saved = f"{saved_s:.1f} s" if saved_s < 60 else clock(saved_s, 0)
    yield f"Wrote {output}{f', {saved} shorter' if saved_s else ''}."


def run(args: argparse.Namespace) -> int:
    from nonlex.audio.find import find_audio
    from nonlex.editing.cut import cut

    args.labels = args.labels or ["filler"]
    detector = None if args.events else chosen_detector(args)
    named = [folded(label) for text in args.labels for label in text.split(",")]
    labels = detector.labels if detector else named
    thresholds = dict(args.threshold or ())
    if "" in thresholds:
        thresholds = dict.fromkeys(labels, thresholds.pop("")) | thresholds
    folders = any(path.is_dir() for path in args.audio) and not Path(args.output).suffix
    edits = cut(
        find_audio(args.audio),
        args.output + "/" * folders,
        events=args.events,
        model=detector or args.model,
        labels=labels,
        threshold=thresholds,
        channels=args.channels,
        track=args.track,
        together=args.together,
        mute=args.mute,
        exact=args.exact,
        markers=args.markers,
        frame_rate=args.frame_rate,
        reencode=args.reencode,
        edits=args.edits,
        subtitles=args.subtitles,
        force=args.force,
        inputs=input_files(args),
        progress=progress,
    )
    for line in _summary(edits, args.output):
        print(printable(line))
    return 0
