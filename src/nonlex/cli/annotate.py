"""Add a recording's fillers, laughs and confirmations to a transcript or an annotation file.

TextGrid and ELAN files get new tiers. SRT, WebVTT and ASS subtitles, and the JSON of Whisper,
WhisperX and whisper.cpp, get tokens such as [uh] in their text. All else stays as it is.
"""

import argparse
import os
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from nonlex.annotations.document import listed
from nonlex.annotations.events import Annotation
from nonlex.annotations.formats import foreign_content
from nonlex.annotations.pairing import files_by_recording
from nonlex.annotations.speech import read_speech
from nonlex.annotations.transcript import TRANSCRIPT_SUFFIXES
from nonlex.audio.find import find_audio
from nonlex.cli.event_options import add_event_options, chosen_events, input_files
from nonlex.cli.output import print_note
from nonlex.detection.batch import recording_names
from nonlex.editing.annotate import SUFFIXES, Annotating, Options
from nonlex.editing.tokens import STYLES, Spellings
from nonlex.errors import NonlexError
from nonlex.files import Inputs, atomic, check_writable
from nonlex.wording import counted

# A recording's microphones, and each of its files with the place for the new one.
_Task = tuple[list[Path], dict[Path, list[Path | None]]]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("audio", nargs="+", type=Path, metavar="AUDIO", help="files or folders")
    parser.add_argument(
        "file",
        type=Path,
        metavar="FILE",
        help="the transcript or annotation file, or a folder of files named after the recordings",
    )
    parser.add_argument(
        "-o",
        "--output",
        action="append",
        default=[],
        metavar="PATH",
        help="the new file, or FOLDER/; repeat for more (default: standard output)",
    )
    parser.add_argument(
        "-f",
        "--format",
        choices=[suffix[1:] for suffix in (*TRANSCRIPT_SUFFIXES, ".txt")],
        help="for a folder or standard output (default: that of FILE); txt is plain text",
    )
    parser.add_argument("--force", action="store_true", help="replace existing output files")
    add_event_options(parser)
    group = parser.add_argument_group("what is added")
    group.add_argument(
        "--style", choices=STYLES, default="brackets", help="[uh] (default), or CLAN's &-uh"
    )
    group.add_argument(
        "--token",
        action="append",
        default=[],
        metavar="LABEL=TEXT",
        help="how to spell a label, such as 'filler=(um)'; repeat for more",
    )
    group.add_argument(
        "--speakers", type=Path, metavar="FILE", help="who spoke when, such as an RTTM file"
    )
    group.add_argument(
        "--tier",
        dest="tiers",
        action="append",
        default=[],
        metavar="NAME",
        help="the tiers that say who spoke when, such as '*-words', in --speakers or else in FILE",
    )
    group.add_argument(
        "--replace", action="store_true", help="drop the tiers that an earlier run added"
    )


def run(args: argparse.Namespace) -> int:
    spellings = Spellings(args.style, dict(item.partition("=")[::2] for item in args.token))
    options = Options(spellings, () if args.speakers else args.tiers, args.replace, args.track)
    names = recording_names(find_audio(args.audio))
    tasks = _tasks(args, names)
    inputs = Inputs([*names, *input_files(args), *(file for _, own in tasks for file in own)])
    targets = Counter(path for _, own in tasks for paths in own.values() for path in paths if path)
    for target, uses in targets.items():
        if uses > 1:
            raise NonlexError(f"{uses} files would be saved as {target}. Leave out --format.")
        check_writable(target, replace=args.force, inputs=inputs, loss=foreign_content)
    speech = read_speech(args.speakers, names, args.tiers) if args.speakers else {}

    def opened(file: Path, paths: list[Path | None]) -> Annotating:
        return Annotating(file, [_suffix(args, file, path) for path in paths], options)

    # One file is read before the long work. In a folder, a bad one fails alone in its turn.
    ready = {} if args.file.is_dir() else {f: opened(f, paths) for f, paths in tasks[0][1].items()}
    added: Counter[str] = Counter()
    files = failures = 0
    outcomes = chosen_events(args, [path for microphones, _ in tasks for path in microphones])
    for (microphones, own), results in zip(tasks, _by_task(tasks, outcomes), strict=True):
        for file, paths in own.items():
            try:
                if isinstance(results, NonlexError):
                    raise results
                job = ready.get(file) or opened(file, paths)
                events = job.add(results, next(filter(None, map(speech.get, microphones)), None))
                for path in paths:
                    _save(job.saved(_suffix(args, file, path)), path, args.force, inputs)
            except NonlexError as error:
                for line in f"nonlex: {error}".split("\n"):
                    print_note(line)
                failures += 1
            else:
                added.update(event.label for event in events)
                files += 1
    if files:
        detail = ", ".join(f"{label} {count:,}" for label, count in added.most_common())
        print_note(
            f"Added {counted(added.total(), 'event')} to {counted(files, 'file')}"
            + (f": {detail}." if added else ".")
        )
    return int(failures > 0)


def _tasks(args: argparse.Namespace, names: dict[Path, str]) -> list[_Task]:
    if not args.file.is_dir():
        if len(names) > 1 and not args.together:
            raise NonlexError(
                f"{args.file} is one file for {len(names)} recordings. Name a folder of files, or "
                "pass --together if they are the microphones of one conversation."
            )
        return [(list(names), {args.file: _targets(args, Path(args.file.name))})]
    if args.together:
        raise NonlexError("--together takes one conversation. Name its file instead of a folder.")
    # The results of an earlier run may lie inside the folder.
    outputs = {Path(output).resolve() for output in args.output} - {args.file.resolve()}
    inner = [output for output in outputs if output.is_relative_to(args.file.resolve())]
    paired = files_by_recording(args.file, names, SUFFIXES, inner)
    if not paired:
        raise NonlexError(
            f"{args.file} has no {', '.join(SUFFIXES)} file named after "
            f"{listed(list(names.values()))}. Give them the same names."
        )
    if bare := [name for audio, name in names.items() if audio not in paired]:
        print_note(f"Left out, as {args.file} has no file of that name: {listed(bare)}.")
    if not args.output or any(Path(o).suffix and not _is_folder(o) for o in args.output):
        raise NonlexError("A folder of files needs a folder for the new ones. Pass -o FOLDER/.")
    return [
        ([audio], {file: _targets(args, file.relative_to(args.file)) for file in files})
        for audio, files in paired.items()
    ]


def _is_folder(output: str) -> bool:
    return output.endswith(("/", os.sep)) or Path(output).is_dir()


def _targets(args: argparse.Namespace, name: Path) -> list[Path | None]:
    """Where the new version of the file with this name goes. None is standard output."""
    name = name.with_suffix(f".{args.format}") if args.format else name
    return [
        None if o == "-" else Path(o, name) if args.file.is_dir() or _is_folder(o) else Path(o)
        for o in dict.fromkeys(args.output or ["-"])
    ]


def _suffix(args: argparse.Namespace, file: Path, path: Path | None) -> str:
    return (
        path.suffix if path and path.suffix else f".{args.format}" if args.format else file.suffix
    )


def _by_task(
    tasks: list[_Task], outcomes: Iterable[list[Annotation] | NonlexError]
) -> Iterator[list[Annotation] | NonlexError]:
    """Each task's events. Microphones that go together count as channels."""
    if len(tasks[0][0]) == 1:
        yield from outcomes
        return
    results = []
    for channel, outcome in enumerate(outcomes):
        if isinstance(outcome, NonlexError):
            raise outcome
        results += [replace(result, channel=channel) for result in outcome]
    yield results


def _save(data: bytes, path: Path | None, force: bool, inputs: Inputs) -> None:
    if path is None:
        sys.stdout.buffer.write(data)
        return
    with atomic(path, replace=force, inputs=inputs, loss=foreign_content) as scratch:
        scratch.write_bytes(data)
