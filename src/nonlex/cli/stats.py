"""Count the sounds by recording, speaker and label, with rates, durations and 95% intervals."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from nonlex.annotations.document import PENDING, Document, listed
from nonlex.annotations.events import MAIN_LABELS, Annotation
from nonlex.annotations.formats import BY_SUFFIX
from nonlex.annotations.labelling import Labeller, folded
from nonlex.annotations.pairing import MANIFEST_FILE, read_event_set
from nonlex.annotations.tiers import label_of_tier
from nonlex.audio.find import AUDIO_SUFFIXES, files_under, find_audio
from nonlex.cli.event_options import (
    add_event_options,
    chosen_events,
    event_source,
    filtered,
    input_files,
)
from nonlex.cli.output import print_note, print_rows, progress
from nonlex.errors import NonlexError, note
from nonlex.files import Inputs, atomic, check_writable
from nonlex.wording import counted

if TYPE_CHECKING:
    from nonlex.annotations.speech import Speech
    from nonlex.evaluation.counts import Statistics

_SUFFIXES = (".csv", ".tsv", ".parquet", ".html")
_KNOWN_LABELS = {*MAIN_LABELS, "cough", "breath"}
# More labels than this, none of them known, are a transcript's words.
_MOST_LABELS = 50


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="+",
        type=Path,
        metavar="FILE",
        help="recordings or annotation files, folders of them, or the folder of a detect or scan",
    )
    parser.add_argument(
        "-o",
        "--output",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help=f"a file that ends in {', '.join(_SUFFIXES)}; may be repeated",
    )
    parser.add_argument(
        "--speakers",
        "--transcript",
        type=Path,
        metavar="FILE",
        help="who spoke when, and the words: RTTM, a transcript, a file of tiers, or a folder",
    )
    parser.add_argument(
        "--metadata",
        action="append",
        default=[],
        type=Path,
        metavar="TABLE",
        help="a table with a column 'recording' or 'speaker', and any others; may be repeated",
    )
    parser.add_argument(
        "--by",
        action="extend",
        type=lambda text: text.split(","),
        metavar="COLUMN,...",
        help="pool by columns of --metadata, or by speaker, recording or only label",
    )
    for option, metavar, text in (
        ("--tier", "PATTERN", "count only these tiers, such as '*-sounds'; repeat for more"),
        ("--spellings", "LABEL=A,B", "how a label is spelt, such as filler=uh,um; repeat for more"),
        ("--speaker-tier", "PATTERN", "the tiers with speech, in --speakers or else in each FILE"),
    ):
        parser.add_argument(option, action="append", default=[], metavar=metavar, help=text)
    add_event_options(parser)
    parser.add_argument("--force", action="store_true", help="replace existing files")


class _Sources:
    """The command's files, sorted into recordings to detect in and annotations to read."""

    def __init__(self, args: argparse.Namespace) -> None:
        self.args, self.failures = args, 0
        self.labels = [folded(x) for text in args.labels for x in text.split(",") if x.strip()]
        self._labeller = Labeller(args.tier, args.spellings, self.labels)
        self.documents: dict[str, Document] = {}
        self.origins: list[str] = []
        self.results: list[Path] = []
        self.annotated: list[Path] = []
        self.files = [*args.metadata, *input_files(args)]
        audio: list[Path] = []
        for path in dict.fromkeys(args.files):
            if path.name == "events.parquet" and path.with_name(MANIFEST_FILE).exists():
                path = path.parent
            if not path.is_dir():
                (self.annotated if path.suffix.lower() in BY_SUFFIX else audio).append(path)
                continue
            inside = list(files_under(path, {*BY_SUFFIX, *AUDIO_SUFFIXES}))
            written = [file for file in inside if file.suffix.lower() in BY_SUFFIX]
            if (path / MANIFEST_FILE).exists() and not args.events:
                self.results.append(path)
                self.files += [file for file in written if file.name != "stats.csv"]
            elif len(written) == len(inside):
                self.annotated.append(path)
                self.files += written
            else:
                audio.append(path)
                if written and not (args.events or args.speakers):
                    note(f"Detecting in {path}. To count its annotations, add --events {path}.")
        self.audio = find_audio(audio)
        self.files += [*self.audio, *self.annotated]
        if args.events and not self.audio:
            raise NonlexError("--events goes with recordings. Without them, name it as a FILE.")

    def recordings(self) -> list[list[Annotation]]:
        """Each recording's annotations."""
        found: dict[str, list[Annotation]] = {}
        read = [own for path in self.results for own in self._of_results(path)]
        read += self._only_sounds(list(self._of_annotations()))
        if read and self.args.threshold:
            read = [[filtered(each, self.args) for each in own] for own in read]
        for own in (*read, *self._of_audio()):
            if found.setdefault(own[0].recording, own) is not own:
                raise NonlexError(
                    f"Two of the files have a recording {own[0].recording!r}. Name only one, or "
                    "name the audio and pass its annotations as --events."
                )
        return list(found.values())

    def _of_audio(self) -> Iterator[list[Annotation]]:
        if not self.audio:
            return
        from nonlex.evaluation.counts import SPEECH

        source = event_source(self.args)
        if not isinstance(source, Path):
            self.origins.append(f"Detected by the model {Path(self.args.model).name}, unchecked.")
            if SPEECH in source.all_labels and not self.args.speakers:
                # Time is added up, so each moment goes to whichever is likelier.
                even = {SPEECH: dict(self.args.threshold or ()).get(SPEECH, 0.5)}
                source = source.select([*source.labels, SPEECH], even)
        for outcome in chosen_events(self.args, self.audio, source, labeller=self._labeller):
            if isinstance(outcome, NonlexError):
                print_note(f"nonlex: {outcome}")
                self.failures += 1
            else:
                yield outcome

    def _of_results(self, folder: Path) -> Iterator[list[Annotation]]:
        """The manifest has what most formats lack: durations, and recordings without events."""
        from nonlex.detection.archive import DONE, latest_records
        from nonlex.detection.scan import annotations_in, published_events

        records = list(latest_records(folder / MANIFEST_FILE).values())
        if failed := [record.recording for record in records if record.status != DONE]:
            note(f"Left out, as detection failed: {listed(failed)}.")
        done = [record for record in records if record.status == DONE]
        if done and not done[0].files:
            yield from annotations_in(published_events(folder), done)
            return
        for record in done:
            # The last file is the newest, and those with its key hold the same events.
            files = [
                folder / f["path"] for f in record.files if f["key"] == record.files[-1]["key"]
            ]
            path = max(files, key=lambda file: file.suffix.lower() in BY_SUFFIX)
            read = read_event_set(path, self._labeller, tiers_optional=True, paired=True)
            events = {a.channel: a.events for name in read.events for a in read.annotations(name)}
            channels = [*range(record.channels or 0), *(c for c in events if events[c])]
            name, duration_s = record.recording, record.duration_s
            yield [
                Annotation(name, events.get(channel, ()), duration_s, None, channel, record.labels)
                for channel in dict.fromkeys(channels or [None])
            ]

    def _of_annotations(self) -> Iterator[list[Annotation]]:
        names = {}
        if len(self.annotated) > 1:
            from nonlex.detection.batch import recording_names

            names = recording_names(self.annotated)
        with progress("Reading", len(self.annotated)) as advance:
            for path in self.annotated:
                read = read_event_set(path, self._labeller)
                for text in sorted({*read.notes} - {*self._labeller.notes()}):
                    note(text)
                if not read.complete:
                    note(
                        f"{path} cannot list recordings that have no events. To count those too, "
                        "name the audio, and pass the file as --events."
                    )
                for name, document in read.documents.items():
                    own = [_timed(each) for each in read.annotations(name)]
                    if read.nameless and names:
                        own = [replace(each, recording=names[path]) for each in own]
                    self.documents[own[0].recording] = document
                    yield own
                advance()
        documents = {id(document): document for document in self.documents.values()}.values()
        if pending := sum(row.status == PENDING for d in documents for row in d.checked or ()):
            note(f"Counted, though not yet checked: {counted(pending, 'event')}.")
        for text in self._labeller.notes():
            note(text)

    def tier_labels(self) -> set[str]:
        """The labels after which the annotation files' chosen tiers are named."""
        tiers = (tier for d in self.documents.values() for tier in self._labeller.chosen(d))
        return set(map(label_of_tier, tiers))

    def _only_sounds(self, read: list[list[Annotation]]) -> list[list[Annotation]]:
        """Without the words and phones of other tiers, unless the user said what to count."""
        if self.args.tier or self.args.spellings or self.labels:
            return read
        texts = {event.label for own in read for each in own for event in each.events}
        tiers = self.tier_labels()
        known = not _KNOWN_LABELS.isdisjoint(texts | tiers)
        if not known and len(texts) > _MOST_LABELS:
            raise NonlexError(
                f"There are {len(texts):,} different labels, such as {listed(sorted(texts))}. "
                "Say what to count with --tier, --labels or --spellings filler=uh,um."
            )
        others = texts - _KNOWN_LABELS - tiers
        if not (known and tiers and others):
            return read
        note(f"Left out: {listed(sorted(others))}. Count such labels with --tier or --labels.")
        return [
            [replace(a, events=[e for e in a.events if e.label not in others]) for a in own]
            for own in read
        ]

    def speech(self, recordings: Sequence[Sequence[Annotation]]) -> dict[str, "Speech"]:
        """Each recording's turns or words, where there are any."""
        args = self.args
        if not (args.speakers or args.speaker_tier):
            return {}
        from nonlex.annotations.speech import read_speech, speech_in

        if not (args.speakers or args.events):
            tiered = {name: d for name, d in self.documents.items() if d.tiers}
            found = {name: speech_in(d, args.speaker_tier) for name, d in tiered.items()}
        else:
            names = {a.audio or Path(f"{a.recording}.wav"): a.recording for a, *_ in recordings}
            counts_tiers = args.events or self.annotated
            tiers = args.speaker_tier or ([] if counts_tiers else args.tier)
            paired = read_speech(args.speakers or args.events, names, tiers)
            found = {names[path]: speech for path, speech in paired.items()}
        if lacking := [a.recording for a, *_ in recordings if a.recording not in found]:
            note(f"No speech or words are known for {listed(lacking)}: their rates are blank.")
        return found


def _timed(annotation: Annotation) -> Annotation:
    """With the duration of the audio that the file links to, if it gives none itself."""
    if annotation.duration_s or not (annotation.audio and annotation.audio.is_file()):
        return annotation
    from nonlex.audio.decode import probe

    return replace(annotation, duration_s=probe(annotation.audio).duration_s)


def _content(table: "Statistics", suffix: str, origins: Sequence[str]) -> bytes:
    if suffix == ".parquet":
        return table.parquet()
    if suffix == ".html":
        from nonlex.pages.statistics import statistics_page

        return statistics_page(table, origins).encode()
    return table.csv("\t" if suffix == ".tsv" else ",").encode()


def _show(table: "Statistics") -> None:
    """The columns that fit a terminal, each measure with its interval."""
    from nonlex.evaluation.counts import MEASURES

    rows = table.records()
    filled = [name for name in table.header if any(row[name] is not None for row in rows)]
    hidden = "per_recording_min" if "per_speech_min" in filled else None
    shown = [n for n in (*table.keys, "label", "count", *MEASURES) if n in filled and n != hidden]
    title = "With 95% intervals"
    if len({row.get("recording") for row in rows}) == 1 and "recording" in shown:
        shown.remove("recording")
        title = f"{rows[0]['recording']}, with 95% intervals"

    def cell(row: dict[str, object], name: str) -> object:
        if name not in MEASURES or row[name] is None:
            return row[name]
        low, high = row[f"{name}_low"], row[f"{name}_high"]
        return f"{row[name]:.2f}" + ("" if low is None else f" ({low:.2f}-{high:.2f})")

    header = [name.replace("_", " ") for name in shown]
    print_rows(header, ([cell(row, name) for name in shown] for row in rows), title)


def run(args: argparse.Namespace) -> int:
    from nonlex.evaluation.counts import Metadata, grouping, statistics, tallies

    sources, outputs = _Sources(args), list(dict.fromkeys(args.output))
    inputs = Inputs(sources.files)
    for path in outputs:
        if path.suffix.lower() not in _SUFFIXES:
            raise NonlexError(f"{path}: the suffix must be one of {', '.join(_SUFFIXES)}.")
        check_writable(path, replace=args.force, inputs=inputs)
    tables = [Metadata(path) for path in args.metadata]
    grouping(args.by, [column for each in tables for column in each.columns])
    recordings = sources.recordings()
    if not recordings and sources.failures:
        return 1
    speech = sources.speech(recordings) if recordings else {}
    found = [tally for own in recordings for tally in tallies(own, speech.get(own[0].recording))]
    # An empty tier says that its label was looked for.
    none: dict[str, Sequence[float]] = dict.fromkeys(sources.tier_labels() & _KNOWN_LABELS, ())
    found = [replace(t, durations={**none, **t.durations}) if t.open else t for t in found]
    for metadata in tables if found else ():
        found = metadata.added_to(found)
    if found and not any(tally.speech_min or tally.recording_min for tally in found):
        note("Rates need durations. Pass --speakers FILE, or name the audio and pass --events.")
    table = statistics(found, args.by, sources.labels)
    for path in outputs:
        with atomic(path, replace=args.force, inputs=inputs) as scratch:
            scratch.write_bytes(_content(table, path.suffix.lower(), sources.origins))
    if not outputs and sys.stdout.isatty():
        _show(table)
    elif not outputs:
        sys.stdout.write(table.csv())
    return int(sources.failures > 0)
