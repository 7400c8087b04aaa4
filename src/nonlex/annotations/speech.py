"""Who spoke when, and what they said, from a diarisation, a transcript or a file of tiers."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from nonlex.annotations.document import Document, Entry, listed, refuse
from nonlex.annotations.event_table import COLUMNS, add_rows
from nonlex.annotations.events import (
    IGNORE,
    MAIN_LABELS,
    Annotation,
    Event,
    covered_s,
    merged_spans,
)
from nonlex.annotations.formats import BY_SUFFIX, read_document
from nonlex.annotations.labelling import Labeller, folded
from nonlex.annotations.pairing import LOOSE_SUFFIXES, files_by_recording, pair_names
from nonlex.annotations.table import read_table
from nonlex.annotations.tiers import foreign_tiers, label_of_tier, speaker_in_name
from nonlex.annotations.transcript import (
    TRANSCRIPT_SUFFIXES,
    Transcript,
    Word,
    read_transcript,
    sounds_spelt,
    words_in,
)
from nonlex.errors import NonlexError

# Pauses between a speaker's words count as speech up to the first, and end a turn past the second.
_PAUSE_S, _TURN_GAP_S = 0.3, 1.0
_SLACK_S = 0.25
_NO_TEXT = "\0"
_SILENCE = {"sil", "sp", "<sil>", "<p:>", "<p>", "<eps>", "#", "silence", "silent", "_", "+"}
_NOT_WORDS = re.compile(
    r"(?:^|[^a-z])(?:phones?|phonemes?|syllables?|notes?|comments?|translation|gloss|markers?|mau"
    r"|kan|ft|events?)(?:[^a-z]|$)"
)
_OF_SPEAKERS = re.compile(r"speakers?|talkers?|diari[sz]ation")
# Where a folder has several files for one recording, the first of these has most to say.
_PREFERRED = (".json", ".textgrid", ".eaf", ".rttm", ".vtt", ".ass", ".ssa", ".srt")

_Spans = list[tuple[float, float]]


@dataclass(frozen=True)
class Speech:
    """One recording's turns or words, each as an entry whose text is empty if it is not known."""

    parts: Sequence[Entry]
    language: str = ""

    @classmethod
    def of(cls, transcript: Transcript) -> "Speech":
        parts = []
        for cue in transcript.cues:
            # Words with no times fill the gap between those that have some, or the whole cue.
            untimed, time = [], cue.start
            for word in [*cue.words, Word("", start=cue.end, end=cue.end)]:
                if word.start is None or word.end is None:
                    untimed.append(word.text)
                    continue
                if untimed:
                    text, end = " ".join(untimed), max(time, word.start)
                    parts.append(Entry(time, end, text, "", speaker=cue.speaker))
                # A token with no speaker was added without evidence, and is none.
                if word.spoken or word.speaker:
                    speaker = word.speaker or cue.speaker
                    parts.append(Entry(word.start, word.end, word.text, "", speaker=speaker))
                untimed, time = [], word.end
        return cls(parts, transcript.language)

    @cached_property
    def speakers(self) -> list[str]:
        return sorted({part.speaker for part in self.parts if part.speaker})

    def seconds(self, speaker: str | None = None) -> float:
        """How long a speaker speaks, or anybody. Short pauses between words are included."""
        said = [p for p in self._of(speaker) if not p.text or self._has_speech(p.text)]
        return sum(b - a for a, b in _bridged(said, _PAUSE_S if self._has_text else 0))

    def words(self, speaker: str | None = None) -> int | None:
        """How many words a speaker says, or everybody, without fillers and the like.

        It is None where there is no text.
        """
        if not self._has_text:
            return None
        return sum(
            word.spoken and not sounds_spelt(word.text, self.language)
            for part in self._of(speaker)
            for word in words_in(part.text)
        )

    def speaker_of(self, event: Event, channel: int | None = None) -> str | None:
        """Who made a sound, or None without evidence.

        The best evidence is the sound itself in somebody's words, and the next a turn that is
        little else. A filler otherwise belongs to the one person who is speaking, or about to. A
        laugh or a confirmation inside somebody's turn may as well be the listener's.
        """
        turns = {
            who: spans
            for who, spans in self._turns.items()
            if channel is None or self._channels[who] & {channel, None}
        }
        written = self._sounds.get(event.label, {})
        named = [who for who in turns if covered_s(written.get(who, ()), event.start, event.end)]
        half = event.duration / 2
        laugh = event.label == "laughter"
        # A confirmation may open a turn. Other sounds must be all of one.
        own = [
            who
            for who, spans in turns.items()
            for a, b in _around(spans, event)
            if abs(a - event.start) <= _SLACK_S
            and (abs(b - event.end) <= _SLACK_S or event.label == "confirmation")
        ]
        if event.label in ("laughter", "confirmation"):
            # Words that are no laugh say nothing about who laughed meanwhile.
            return _only(named or ([] if laugh and self._has_text else own))
        inside = [who for who in turns if covered_s(turns[who], event.start, event.end) >= half]
        after = event.start, event.end + _TURN_GAP_S * (event.label == "filler")
        following = [who for who in turns if covered_s(turns[who], *after)]
        return _only(named or inside or following) or (None if named else _only(own))

    def _of(self, speaker: str | None) -> Iterator[Entry]:
        return (part for part in self.parts if speaker in (None, part.speaker))

    @staticmethod
    def _has_speech(text: str) -> bool:
        return any(word.spoken for word in words_in(text))

    @cached_property
    def _has_text(self) -> bool:
        return any(part.text for part in self.parts)

    @cached_property
    def _turns(self) -> dict[str, _Spans]:
        return {who: _bridged(self._of(who), _TURN_GAP_S) for who in self.speakers}

    @cached_property
    def _channels(self) -> dict[str, set[int | None]]:
        return {who: {part.channel for part in self._of(who)} for who in self.speakers}

    @cached_property
    def _sounds(self) -> dict[str, dict[str, _Spans]]:
        """By label and speaker, the parts whose whole text is such a sound."""
        found: dict[str, dict[str, _Spans]] = defaultdict(lambda: defaultdict(list))
        for part in self.parts:
            for label in sounds_spelt(part.text, self.language) if part.speaker else ():
                found[label][part.speaker or ""].append((part.start, part.end))
        return {k: {who: merged_spans(s) for who, s in own.items()} for k, own in found.items()}


def _bridged(parts: Iterable[Entry], gap_s: float) -> _Spans:
    spans = merged_spans((part.start, part.end + gap_s) for part in parts if part.end > part.start)
    return [(start, end - gap_s) for start, end in spans]


def _around(spans: _Spans, event: Event) -> _Spans:
    first = bisect_left(spans, event.start, key=lambda span: span[1])
    return spans[first : bisect_left(spans, event.end, key=lambda span: span[0])]


def _only(speakers: Sequence[str]) -> str | None:
    return speakers[0] if len(set(speakers)) == 1 else None


def with_speakers(annotations: Sequence[Annotation], speech: Speech) -> list[Annotation]:
    """The annotations with a speaker on each event that lacks one, where there is evidence."""
    return [
        replace(
            annotation,
            events=[
                replace(
                    event, speaker=event.speaker or speech.speaker_of(event, annotation.channel)
                )
                for event in annotation.events
            ],
            speakers=speech.speakers,
        )
        for annotation in annotations
    ]


def read_speech(
    source: Path, recordings: Mapping[Path, str], tiers: Sequence[str] = ()
) -> dict[Path, Speech]:
    """The speech of each audio file that `source` has, given the audio files' names.

    `source` is a file, or a folder of files named after the recordings. `tiers` choose among a
    file's tiers, by name or pattern.
    """
    labeller, paired = Labeller(tiers), {}
    if source.is_dir():
        suffixes = {*BY_SUFFIX, *TRANSCRIPT_SUFFIXES} - {*LOOSE_SUFFIXES} | {".json", ".vtt"}
        for audio, paths in files_by_recording(source, recordings, suffixes).items():
            path = min(paths, key=lambda p: [*_PREFERRED, p.suffix.lower()].index(p.suffix.lower()))
            found = _read(path, labeller, one_recording=True)
            if len(found) > 1:
                raise NonlexError(f"{path} has several recordings. Name it instead of its folder.")
            paired[audio] = next(iter(found.values()), Speech(()))
        names = [source.name]
    else:
        found = _read(source, labeller, one_recording=False)
        if None in found and len(recordings) == 1:
            paired = dict.fromkeys(recordings, found[None])
        else:
            named = {name or source.stem: speech for name, speech in found.items()}
            paired = {a: named[name] for a, name in pair_names(recordings, named, source).items()}
        names = [name or source.stem for name in found]
    if not paired:
        has = "" if source.is_dir() else f" It has {listed(names)}."
        raise NonlexError(
            f"{source} has nothing for {listed(list(recordings.values()))}.{has} "
            "Give them the same names."
        )
    refuse(labeller.problems())
    return paired


def _read(path: Path, labeller: Labeller, *, one_recording: bool) -> dict[str | None, Speech]:
    suffix = path.suffix.lower()
    if suffix in TRANSCRIPT_SUFFIXES:
        return {None: Speech.of(read_transcript(path))}
    if suffix in (".csv", ".tsv", ".parquet"):
        document = _read_rows(path)
        document.problems += [document.doubt] if document.doubt and not one_recording else []
    else:
        document = read_document(path)
    parts: dict[str | None, list[Entry]] = {name: [] for name in document.recordings}
    for part in _parts(document, labeller):
        parts[part.recording].append(part)
    refuse(document.problems)
    return {name: Speech(own) for name, own in parts.items()}


def _read_rows(path: Path) -> Document:
    """A table of words, or of turns, which need no text."""
    table, document = read_table(path, COLUMNS, ("start", "end")), Document(path)
    if not table.headings.keys() & {"label", "speaker"}:
        raise NonlexError(f"{path} has no column 'speaker' or 'text'. Add one.")
    for _, cells in table.rows:
        cells["label"] = cells.get("label") or (_NO_TEXT if cells["start"] else "")
    document.problems = table.problems
    add_rows(document, table, [f"row {row}" for row, _ in table.rows])
    if "tier" in table.headings:
        document.tiers = dict.fromkeys(cells["tier"] for _, cells in table.rows)
    return document


def speech_in(document: Document, tiers: Sequence[str]) -> Speech:
    """The speech on a file's tiers, which are chosen by name or pattern."""
    speech = Speech(list(_parts(document, Labeller(tiers))))
    refuse(document.problems)
    return speech


def _parts(document: Document, labeller: Labeller) -> Iterator[Entry]:
    suffix, speakers = document.path.suffix.lower(), _speaking_tiers(document, labeller)
    labeller.see(document)
    for entry in document.entries:
        if (entry.tier is not None and entry.tier not in speakers) or entry.text == IGNORE:
            continue
        # RTTM's turns, Audacity's labels and a tier called "speaker" have names for their text.
        if (suffix in (".rttm", ".txt") and not entry.speaker) or (
            entry.tier and _OF_SPEAKERS.fullmatch(folded(entry.tier))
        ):
            yield entry._replace(text="", speaker=entry.text or None)
        elif folded(entry.text) not in _SILENCE:
            known = folded(entry.text) not in (
                _NO_TEXT,
                "sounding",
                "speech",
                folded(entry.tier or ""),
            )
            speaker = entry.speaker or speakers.get(entry.tier or "")
            yield entry._replace(text=entry.text if known else "", speaker=speaker)


def _speaking_tiers(document: Document, labeller: Labeller) -> dict[str, str | None]:
    """The tiers that hold speech, with their speakers. Unless the user chose, each has one."""
    tiers = labeller.chosen(document)
    if not labeller.chooses_tiers:
        foreign = set(foreign_tiers(document, MAIN_LABELS))
        filled = {entry.tier for entry in document.entries if entry.end > entry.start}
        tiers = {
            tier: who
            for tier, who in tiers.items()
            if tier in filled and not _NOT_WORDS.search(folded(tier))
            if tier in foreign or label_of_tier(tier) not in (*MAIN_LABELS, "cough", "breath")
        }
        if any(tiers.values()):
            tiers = {tier: who for tier, who in tiers.items() if who}
    speakers = {tier: who or speaker_in_name(tier) for tier, who in tiers.items()}
    if labeller.chooses_tiers:
        return speakers
    first: dict[str | None, str] = {}
    for tier in sorted(speakers, key=lambda tier: "word" not in folded(tier)):
        own = tier if _OF_SPEAKERS.fullmatch(folded(tier)) else speakers[tier]
        first.setdefault(own, tier)
    return {tier: speakers[tier] for tier in first.values()}
