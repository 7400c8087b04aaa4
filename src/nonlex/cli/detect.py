"""Find fillers, laughter and confirmations in audio or video files, or in folders of them."""

import argparse
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nonlex.annotations.events import Annotation
from nonlex.annotations.formats import annotation_bytes
from nonlex.cli.destination import SUFFIXES, Destination, destinations
from nonlex.cli.event_options import add_channel_options, input_files, listening
from nonlex.cli.model_options import add_model_options, chosen_detector
from nonlex.cli.output import print_note, print_rows
from nonlex.errors import NonlexError, note
from nonlex.files import Inputs
from nonlex.wording import counted

if TYPE_CHECKING:
    from nonlex.annotations.speech import Speech
    from nonlex.detection.archive import ResultFolder
    from nonlex.detection.batch import Result


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("audio", nargs="*", type=Path, metavar="AUDIO", help="files or folders")
    parser.add_argument(
        "--list", type=Path, metavar="FILE", help="take the recordings from here, a path per line"
    )
    add_model_options(parser)
    parser.add_argument(
        "-f",
        "--format",
        type=str.lower,
        choices=SUFFIXES,
        help="by default that of --output's suffix; else a table on a terminal, and csv in a pipe",
    )
    parser.add_argument(
        "-o",
        "--output",
        action="append",
        default=[],
        metavar="PATH",
        help="a file, or FOLDER/ for a file per recording and a run that resumes; may be repeated",
    )
    parser.add_argument(
        "--scores", type=Path, metavar="DIR", help="also write every frame's probabilities here"
    )
    add_channel_options(parser)
    parser.add_argument(
        "--speakers",
        type=Path,
        metavar="FILE",
        help="who spoke when: RTTM, WhisperX's JSON, a TextGrid or ELAN file, or a folder of them",
    )
    parser.add_argument(
        "--tier",
        action="append",
        default=[],
        metavar="PATTERN",
        help="the tiers of --speakers to read, such as '*-words' (default: all)",
    )
    parser.add_argument("--force", action="store_true", help="replace existing files")
    parser.set_defaults(usage_error=parser.error)


class _Run:
    """One command's recordings and outputs. Making it refuses what could not be written."""

    def __init__(self, args: argparse.Namespace) -> None:
        from nonlex.detection.archive import own_paths
        from nonlex.detection.batch import Batch, provenance, recording_names

        self.args, self.detector = args, chosen_detector(args)
        own = own_paths(args.audio, args.list)
        outputs = destinations(args.output, args.format, len(own))
        self.pages = any(output.format == "html" for output in outputs)
        if self.pages and args.channels == "each":
            raise NonlexError("A page shows the mix of the channels. Leave out --channels each.")
        self.inputs = Inputs([*own, *input_files(args)])
        self.provenance = provenance(self.detector, args.model)
        self.batch = Batch(self.detector, args.channels == "each", args.track, args.together)
        self.files = [output for output in outputs if not output.folder]
        for output in self.files:
            output.check(args.force, self.inputs)
        self.folders = {out: self._folder(out, list(own)) for out in outputs if out.folder}
        first = next(iter(self.folders.values()), None)
        self.names = first.names(own) if first else recording_names(list(own))
        self.speech: dict[Path, Speech] = {}
        if args.speakers:
            from nonlex.annotations.speech import read_speech

            self.speech = read_speech(args.speakers, self.names, args.tier)
            if not any(speech.speakers for speech in self.speech.values()):
                raise NonlexError(f"{args.speakers} names no speakers. Pass a file that does.")
        self.scores = None
        if args.scores:
            from nonlex.detection.scorefile import ScoreFiles

            labels, renew = self.detector.labels, bool(self.folders)
            self.scores = ScoreFiles(
                args.scores, labels, self.provenance, self.inputs, args.force, renew
            )
        self._probabilities: dict[str, list[Any]] = {}
        self.failures = 0

    def _folder(self, output: Destination, paths: Sequence[Path]) -> "ResultFolder":
        from nonlex.detection.archive import ResultFolder, state

        assert output.path
        scene = sorted(str(state(path)) for path in paths) if self.args.together else None
        settings = [self.batch.settings, scene, bool(self.args.scores)]
        return ResultFolder(
            output.path,
            SUFFIXES[output.format],
            settings,
            self.provenance,
            self.inputs,
            self.args.force,
        )

    def _fail(self, cause: str | None) -> None:
        if cause:
            print_note(f"nonlex: {cause}")
            self.failures += 1

    def plan(self) -> dict[Path, list[Destination]]:
        """The recordings to detect in, each with the folders that need its result."""
        from nonlex.detection.batch import Result

        channel = 0 if self.batch.each_channel and not self.batch.together else None
        needed: dict[Path, list[Destination]] = {}
        current = 0
        for folder in self.folders.values():
            folder.follow(self.names)
        for path, name in self.names.items():
            unscored = self.scores and not self.scores.path(name, channel).exists()
            turns = self._turns(path)
            stale = [o for o, f in self.folders.items() if not f.is_current(path, name, turns)]
            wanted = []
            for output in stale:
                if cause := self.folders[output].obstacle(path, name):
                    self._fail(self.folders[output].store(Result(path, name, error=cause)))
                else:
                    wanted.append(output)
            if wanted or unscored or self.files:
                needed[path] = wanted
                if self.scores:
                    self.scores.check(name, channel)
            elif not stale:
                current += 1
        if self.batch.together and needed:
            return {path: needed.get(path, []) for path in self.names}
        if current:
            print_note(f"Up to date already: {counted(current, 'recording')}.")
        return needed

    def _turns(self, path: Path) -> str | None:
        return repr(self.speech[path]) if path in self.speech else None

    @contextmanager
    def _keeping(self, name: str, channel: int | None) -> Iterator[Callable[[Any], None]]:
        """A sink that also keeps the probabilities, for a page."""
        blocks = self._probabilities[name] = []
        with self.scores(name, channel) if self.scores else nullcontext() as write:

            def keep(block: Any) -> None:
                blocks.append(block)
                if write:
                    write(block)

            yield keep

    def _content(self, annotations: Sequence[Annotation], format: str, path: Path | None) -> bytes:
        if format != "html":
            return annotation_bytes(annotations, format, path)
        import numpy as np

        from nonlex.pages.recording import recording_page

        blocks = self._probabilities[annotations[0].recording]
        none = np.empty((0, len(self.detector.labels)), np.float32)
        probabilities = np.concatenate([none, *blocks])
        thresholds = self.detector.thresholds
        return recording_page(annotations[0], probabilities, thresholds, self.args.track).encode()

    def _completed(self, result: "Result") -> "Result":
        annotations = [replace(each, provenance=self.provenance) for each in result.annotations]
        if annotations and result.path in self.speech:
            from nonlex.annotations.speech import with_speakers

            annotations = with_speakers(annotations, self.speech[result.path])
        elif annotations and self.args.speakers:
            note(f"{self.args.speakers} lacks {result.name}, whose speakers are left blank.")
        return replace(result, annotations=annotations)

    def results(self, needed: dict[Path, list[Destination]]) -> Iterator["Result"]:
        """The recordings that succeed, each after its files in the folders are written."""
        names = {path: self.names[path] for path in needed}
        with listening(list(names), self.args.track) as (seconds_done, file_done):
            sink = self._keeping if self.pages else self.scores
            batch = replace(self.batch, open_sink=sink, advance=seconds_done)
            for result in map(self._completed, batch.run(names, processes=not self.pages and None)):
                for text in result.notes:
                    note(text)
                causes = [result.error]
                for output in needed[result.path]:
                    folder, content = self.folders[output], b""
                    if not result.error:
                        file = folder.file(result.name)
                        content = self._content(result.annotations, output.format, file)
                    causes.append(folder.store(result, content, self._turns(result.path)))
                for cause in dict.fromkeys(causes):
                    self._fail(cause)
                if len(self.names) > 1:
                    self._probabilities.pop(result.name, None)
                file_done()
                if not result.error:
                    yield result

    def write(self, annotations: Sequence[Annotation], output: Destination) -> None:
        """One output that fails does not cost the others."""
        try:
            content = self._content(annotations, output.format, output.path)
            output.write(content, self.args.force, self.inputs)
        except NonlexError as error:
            self._fail(str(error))


def _print_events(annotations: Sequence[Annotation]) -> None:
    from nonlex.annotations.event_table import columns

    table = columns(annotations)
    order = ("recording", "channel", "speaker", "start", "end", "label", "score")
    header = [name for name in order if name in table]
    if table["start"]:
        print_rows(header, zip(*(table[name] for name in header), strict=True))


def run(args: argparse.Namespace) -> int:
    if not (args.audio or args.list):
        args.usage_error("name the recordings, or pass --list FILE")
    job = _Run(args)
    annotations: list[Annotation] = []
    counts: Counter[str] = Counter()
    recordings, minutes = 0, 0.0
    with ExitStack() as stack:
        for folder in job.folders.values():
            stack.enter_context(closing(folder))
        for result in job.results(job.plan()):
            annotations += result.annotations if job.files else ()
            counts.update(event.label for each in result.annotations for event in each.events)
            recordings, minutes = recordings + 1, minutes + result.duration_s / 60
    as_table = sys.stdout.isatty() and not (args.format or args.output)
    if as_table:
        _print_events(annotations)
    for output in job.files if recordings and not as_table else ():
        job.write(annotations, output)
    if recordings and sys.stdout.isatty() and (as_table or all(out.path for out in job.files)):
        print_rows(
            ["label", "events", "per minute"],
            [[name, counts[name], counts[name] / (minutes or 1)] for name in job.detector.labels],
            f"{minutes:.1f} minutes in {counted(recordings, 'recording')}",
        )
    return int(job.failures > 0)
