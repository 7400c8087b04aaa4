"""Adding events to a transcript or an annotation file that the user already has."""

import copy
import dataclasses
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from nonlex.annotations.document import TextFile
from nonlex.annotations.elan import Eaf
from nonlex.annotations.events import Annotation, Event, covered_s, merged_spans
from nonlex.annotations.formats import foreign_content
from nonlex.annotations.labelling import folded
from nonlex.annotations.speech import Speech, read_speech, speech_in, with_speakers
from nonlex.annotations.subtitles import Subtitles
from nonlex.annotations.textgrid import TextGrid
from nonlex.annotations.tiers import foreign_tiers, label_of_tier, unqualified
from nonlex.annotations.transcript import TRANSCRIPT_SUFFIXES, Transcript, read_transcript
from nonlex.annotations.whisper import Segments
from nonlex.arrays import Floats
from nonlex.editing.tokens import Spellings, add_tokens, frame_levels
from nonlex.errors import NonlexError, note
from nonlex.files import atomic, check_writable
from nonlex.wording import clock, counted

if TYPE_CHECKING:
    from nonlex.detection.detector import Detector

TIER_SUFFIXES = (".textgrid", ".eaf")
SUFFIXES = (*TIER_SUFFIXES, *TRANSCRIPT_SUFFIXES)
# Subtitles linger, and recognisers round up to their window of 30 s.
_OVERRUN_S = 30.0


@dataclass(frozen=True)
class Options:
    """How events are added.

    `tiers` are those of the file itself that say who spoke when. `replace` drops the tiers of an
    earlier run first. `track` is the sound track that the events were found in.
    """

    spellings: Spellings
    tiers: Sequence[str] = ()
    replace: bool = False
    track: int | None = None


class Annotating:
    """A user's file, which is read and checked before the work, then given events, then saved.

    `suffixes` name the formats in which it will be saved.
    """

    def __init__(self, source: Path | Segments, suffixes: Sequence[str], options: Options) -> None:
        self._options = options
        self._speech: Speech | None = None
        self._name = source if isinstance(source, Path) else Path("segments.json")
        own = self._own = self._name.suffix.lower()
        if own not in SUFFIXES:
            raise NonlexError(
                f"{source}: nonlex adds events to {', '.join(SUFFIXES)} files. Give one of those, "
                "or write a new file with `nonlex detect`."
            )
        allowed = (own,) if own in TIER_SUFFIXES else (*TRANSCRIPT_SUFFIXES, ".txt")
        for suffix in suffixes:
            if suffix.lower() not in allowed:
                raise NonlexError(
                    f"{self._name} cannot be saved as {suffix or 'a file with no suffix'}. "
                    f"Use {', '.join(allowed)}."
                )
        self._file: TextGrid | Eaf | Transcript
        if own in TIER_SUFFIXES:
            self._file = (Eaf if own == ".eaf" else TextGrid).read(self._name)
            self._document = self._file.document(self._name)
            # An annotation with no times is kept as it is, and stops nothing.
            self._document.problems.clear()
            if options.tiers:
                self._speech = speech_in(self._document, options.tiers)
        else:
            self._file = read_transcript(source) if isinstance(source, Path) else source
            self._speech = Speech.of(self._file)

    def add(self, results: Sequence[Annotation], speech: Speech | None = None) -> list[Event]:
        """Add one recording's events, and return those that were not there yet.

        `speech` says who spoke when, in place of the file itself.
        """
        if (speech := speech or self._speech) and speech.speakers:
            results = with_speakers(results, speech)
        if isinstance(self._file, Transcript):
            self._check_length(results, [cue.start for cue in self._file.cues])
            events = [event for result in results for event in result.events]
            levels = _levels(results, self._options.track)
            return add_tokens(self._file, events, self._options.spellings, levels)
        self._check_length(results, [entry.start for entry in self._document.entries])
        results = self._new_on_tiers(self._file, results)
        self._file.add(results)
        return [event for result in results for event in result.events]

    def _check_length(self, results: Sequence[Annotation], starts: list[float]) -> None:
        duration_s = max((result.duration_s or 0 for result in results), default=0)
        if duration_s and max(starts, default=0) > duration_s + _OVERRUN_S:
            raise NonlexError(
                f"{self._name} goes on to {clock(max(starts), 0)}, but {results[0].audio} ends at "
                f"{clock(duration_s, 0)}. Check that they belong together."
            )

    def _new_on_tiers(
        self, file: TextGrid | Eaf, results: Sequence[Annotation]
    ) -> list[Annotation]:
        """The results without the events and empty tiers that the file has, or has no time for."""
        document = self._document
        if self._options.replace:
            labels = {label for r in results for label in (*r.labels, *(e.label for e in r.events))}
            foreign = foreign_tiers(document, labels)
            file.remove(
                [t for t in document.tiers or () if t not in foreign and label_of_tier(t) in labels]
            )
            document = file.document(self._name)
        marked = defaultdict(list)
        for entry in document.entries:
            for label in {folded(entry.text), folded(label_of_tier(entry.tier or ""))}:
                marked[label].append(entry)
        present = {(label_of_tier(tier), unqualified(tier)[1]) for tier in document.tiers or ()}
        new, outside = [], 0
        for result in results:
            spans = {
                (label, speaker): merged_spans(
                    (entry.start, entry.end)
                    for entry in marked[label]
                    if _agree(entry.channel, result.channel) and _agree(entry.speaker, speaker)
                )
                for label, speaker in {(event.label, event.speaker) for event in result.events}
            }
            timely = [e for e in result.events if e.end > file.start and e.start < file.end]
            outside += len(result.events) - len(timely)
            events = [e for e in timely if not covered_s(spans[e.label, e.speaker], e.start, e.end)]
            looked_for = [x for x in result.labels if (x, result.channel) not in present]
            new.append(replace(result, events=events, labels=looked_for))
        if outside:
            note(f"{self._name}: left out, as outside its time: {counted(outside, 'event')}.")
        return new

    def saved(self, suffix: str) -> bytes:
        file, suffix = self._file, suffix.lower()
        if suffix == self._own or not isinstance(file, Transcript):
            return file.saved()
        if suffix == ".json":
            return Segments.of(file).saved()
        if suffix != ".txt":
            return Subtitles.of(file, suffix).saved()
        lines = ((cue.speaker, " ".join(file.plain(cue).split())) for cue in file.cues)
        text = "".join(f"{who}: {line}\n" if who else f"{line}\n" for who, line in lines if line)
        return text.encode(errors="replace")


def _agree(one: object, other: object) -> bool:
    return one is None or other is None or one == other


def _levels(results: Sequence[Annotation], track: int | None) -> Callable[[], Floats]:
    """The recording's levels, from a call that decodes it when it is first made."""

    @cache
    def levels() -> Floats:
        from nonlex.audio import decode

        paths = list(dict.fromkeys(result.audio for result in results if result.audio))
        if len(paths) == 1:
            return frame_levels(decode.blocks(paths[0], track=track))
        return frame_levels(b.mean(axis=1) for b in decode.channel_blocks(paths, track=track))

    return levels


def annotate(
    audio: str | os.PathLike[str],
    transcript: Any,
    output: str | os.PathLike[str] | None = None,
    *,
    events: str | os.PathLike[str] | Iterable[Event] | None = None,
    model: "str | os.PathLike[str] | Detector" = "default",
    labels: Sequence[str] | None = None,
    threshold: float | Mapping[str, float] | None = None,
    channels: str = "mix",
    track: int | None = None,
    speakers: str | os.PathLike[str] | None = None,
    tiers: Sequence[str] = (),
    style: str = "brackets",
    tokens: Mapping[str, str] | None = None,
    replace: bool = False,
    force: bool = False,
) -> Any:
    """A copy of the transcript with the recording's events in it, also saved to `output` if given.

    `transcript` is a file, for which the new file's text is returned. Or it is what Whisper,
    WhisperX or faster-whisper returned, or the segments in that, and comes back in the same form.
    `events` is a file, such as a checked list, or a list of events, to use instead of detecting.
    """
    audio, path = Path(audio), None if output is None else Path(output)
    is_file = isinstance(transcript, str | os.PathLike)
    given, rebuild = (Path(transcript), None) if is_file else _as_segments(transcript)
    suffix = (path or (given if isinstance(given, Path) else Path("a.json"))).suffix
    options = Options(Spellings(style, tokens or {}), () if speakers else tiers, replace, track)
    job = Annotating(given, [suffix], options)
    inputs = [
        file
        for file in (audio, transcript, events, model, speakers)
        if isinstance(file, str | os.PathLike)
    ]
    if path:
        check_writable(path, replace=force, inputs=inputs, loss=foreign_content)
    speech = None
    if speakers is not None:
        speech = read_speech(Path(speakers), {audio: audio.stem}, tiers)[audio]
    results = _events(audio, events, model, labels, threshold, channels, track)
    job.add(results, speech)
    data = job.saved(suffix) if path or not rebuild else b""
    if path:
        with atomic(path, replace=force, inputs=inputs, loss=foreign_content) as scratch:
            scratch.write_bytes(data)
    return rebuild() if rebuild else TextFile.of(data, path or Path(transcript)).text


def _events(
    audio: Path,
    events: Any,
    model: Any,
    labels: Sequence[str] | None,
    threshold: float | Mapping[str, float] | None,
    channels: str,
    track: int | None,
) -> list[Annotation]:
    from nonlex.detection.batch import all_events
    from nonlex.detection.detector import Detector, load

    if events is None:
        detector = model if isinstance(model, Detector) else load(model)
        return all_events(
            [audio], detector.select(labels, threshold), channels=channels, track=track
        )
    if isinstance(events, str | os.PathLike):
        results = all_events([audio], Path(events), channels=channels, track=track)
    else:
        results = [Annotation(audio.stem, list(events), audio=audio)]
    return [
        replace(r, events=[e for e in r.events if labels is None or e.label in labels])
        for r in results
    ]


def _as_segments(given: Any) -> tuple[Segments, Callable[[], Any]]:
    """A recogniser's result as segments, and a call that gives them back in the form they had."""
    # faster-whisper returns a pair: a generator of dataclasses, and facts about the audio.
    paired = isinstance(given, tuple) and len(given) == 2 and hasattr(given[1], "language")
    items = given[0] if paired else given
    if not isinstance(items, Iterable):
        raise NonlexError("The transcript must be a file, or the result of a speech recogniser.")
    items = items if isinstance(items, dict) else list(items)
    kinds: dict[str, type] = {}

    def record(item: Any, role: str) -> Any:
        if dataclasses.is_dataclass(item) or hasattr(item, "_fields"):
            kinds[role] = type(item)
            names = getattr(item, "_fields", None) or [f.name for f in dataclasses.fields(item)]
            item = {name: getattr(item, name) for name in names}
            item["words"] = item.get("words") and [record(word, "word") for word in item["words"]]
            item = {name: item[name] for name in names}
        return copy.deepcopy(item)

    def restored(item: dict[str, Any], role: str) -> Any:
        if role not in kinds:
            return item
        if item.get("words"):
            item = item | {"words": [restored(word, "word") for word in item["words"]]}
        names = getattr(kinds[role], "_fields", None) or kinds[role].__dataclass_fields__  # type: ignore[attr-defined]
        return kinds[role](**{name: item[name] for name in names})

    result = (
        copy.deepcopy(items) if isinstance(items, dict) else [record(i, "segment") for i in items]
    )
    segments = Segments(result, Path("The transcript"))
    segments.language = given[1].language if paired else segments.language

    def rebuild() -> Any:
        segments.update()
        rebuilt = result if isinstance(result, dict) else [restored(s, "segment") for s in result]
        return (rebuilt, given[1]) if paired else rebuilt

    return segments, rebuild
