"""Counts, rates and durations of events, by recording and speaker or by group, with intervals."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, Any

from nonlex.annotations.document import listed, refuse
from nonlex.annotations.events import Annotation, Event, merged_spans
from nonlex.annotations.labelling import folded
from nonlex.annotations.pairing import NameIndex
from nonlex.annotations.table import csv_text, heading_key, read_table
from nonlex.errors import NonlexError, note

if TYPE_CHECKING:
    from nonlex.annotations.speech import Speech

# The label that says where anybody is saying a word.
SPEECH = "speech"
# Shorter pauses are part of speaking.
_PAUSE_S = 0.3
# Such a name stands for another person in each recording.
_NUMBERED = re.compile(r"((speaker|spk|channel)[ _-]?)?\d+|\w", re.IGNORECASE)
_KEYS = {
    "recording": ("recording", "recording_id", "file", "filename", "file_name", "audio", "path"),
    "speaker": ("speaker", "speaker_id", "talker", "participant", "participant_id", "subject"),
}
_TAIL = 0.025
# Each rate, with the column that it divides by and the amount that it is per.
RATES = {
    "per_speech_min": ("speech_min", 1),
    "per_100_words": ("words", 100),
    "per_recording_min": ("recording_min", 1),
}
MEASURES = (*RATES, "median_duration_s")
_FIGURES = (
    "count",
    *(amount for amount, _ in RATES.values()),
    *(measure + end for measure in MEASURES for end in ("", "_low", "_high")),
)
_WHOLE = ("recordings", "count", "words")


@dataclass(frozen=True)
class Tally:
    """One speaker's events in one recording: their `durations` by label, and what rates divide by.

    An amount that is unknown is None. Unless `open`, only the labels in `durations` were looked
    for. `facts` are the cells of metadata tables.
    """

    recording: str
    speaker: str | None
    durations: Mapping[str, Sequence[float]]
    recording_min: float | None = None
    speech_min: float | None = None
    words: int | None = None
    open: bool = True
    facts: Mapping[str, str] = field(default_factory=dict)

    def value(self, column: str) -> str | None:
        own = getattr(self, column) if column in ("recording", "speaker") else None
        return own or self.facts.get(column) or None


def tallies(annotations: Sequence[Annotation], speech: "Speech | None" = None) -> list[Tally]:
    """A tally for each speaker of one recording, from its annotation or those of its channels.

    Without names, each channel is a speaker. Events that are nobody's have a tally of their own,
    which adds no speech to a group's. Without `speech`, events labelled `speech` give its length.
    """
    first, names = annotations[0], speech.speakers if speech else ()
    if speech and names:
        from nonlex.annotations.speech import with_speakers

        annotations = with_speakers(annotations, speech)
    events: dict[str | None, list[Event]] = {name: [] for name in names}
    for each in annotations:
        events |= {name: [] for name in each.speakers if name not in events}
        named = names or each.speakers or any(event.speaker for event in each.events)
        default = None if named or each.channel is None else f"channel {each.channel}"
        if not named:
            events.setdefault(default, [])
        for event in each.events:
            events.setdefault(event.speaker or default, []).append(event)
    labels = dict.fromkeys(label for each in annotations for label in each.labels)
    has_speech = SPEECH in labels or any(e.label == SPEECH for own in events.values() for e in own)
    if names and (strangers := sorted(name for name in events if name and name not in names)):
        note(f"{first.recording}: no turns or words were found for {listed(strangers)}.")
    found = []
    for speaker, own in sorted(events.items(), key=lambda item: (not item[0], item[0])):
        seconds: float | None = None
        words = None
        if speech and (speaker in names or len(events) == 1):
            who = speaker if names else None
            seconds, words = speech.seconds(who), speech.words(who)
        elif speech and names:
            seconds, words = 0.0, speech.words(None) and 0
        elif has_speech:
            seconds = _speaking_s(own)
        durations: dict[str, list[float]] = {label: [] for label in labels}
        for event in own:
            durations.setdefault(event.label, []).append(round(event.duration, 9))
        recording_min = first.duration_s and first.duration_s / 60
        speech_min = seconds and seconds / 60
        found.append(
            Tally(first.recording, speaker, durations, recording_min, speech_min, words, not labels)
        )
    return found


def _speaking_s(events: Sequence[Event]) -> float:
    spoken = (e for e in events if e.label in (SPEECH, "filler", "confirmation"))
    spans = merged_spans([(event.start, event.end + _PAUSE_S) for event in spoken])
    return sum(end - start - _PAUSE_S for start, end in spans)


def _one_spelling(cells: Sequence[str]) -> list[str]:
    """The cells, with `Old`, `old.` and `old`, or `21` and `21.0`, all spelt as the first is."""
    first: dict[str, str] = {}
    return [first.setdefault(re.sub(r"(?<=\w)\.0?$", "", folded(c)), c.strip()) for c in cells]


class Metadata:
    """A table with a row for each recording, for each speaker, or for each speaker in each."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            table = read_table(path, _KEYS, ("recording",))
        except NonlexError as error:
            try:
                table = read_table(path, _KEYS, ("speaker",))
            except NonlexError:
                hint = " Or head one 'speaker'." if "no column" in str(error) else ""
                raise NonlexError(f"{error}{hint}") from None
        refuse(table.problems)
        others = {
            heading_key(heading): _one_spelling(cells) for heading, cells in table.others.items()
        }
        others.pop("", None)
        self.columns = list(others)
        self._rows: dict[str | None, dict[str, dict[str, str]]] = defaultdict(dict)
        for i, (number, cells) in enumerate(table.rows):
            facts = {column: values[i] for column, values in others.items()}
            facts |= {"speaker": cells["speaker"]} if "speaker" in cells else {}
            own = self._rows[cells.get("recording")]
            if own.setdefault(folded(cells.get("speaker", "")), facts) != facts:
                raise NonlexError(
                    f"{path}, row {number}: an earlier row says otherwise of "
                    f"{' and '.join(map(repr, cells.values()))}. Keep one."
                )
        self._index = NameIndex(name for name in self._rows if name)

    def _row(self, tally: Tally, speakers: set[str]) -> dict[str, str] | None:
        if None in self._rows:
            return self._rows[None].get(folded(tally.value("speaker") or ""))
        own = self._rows.get(self._index.find(tally.recording), {})
        # A recording's one row is about all its `speakers`, unless it names one of them.
        if len(own) == 1 and ("" in own or speakers.isdisjoint(own)):
            facts = next(iter(own.values()))
            return {k: value for k, value in facts.items() if len(speakers) == 1 or k != "speaker"}
        return own.get(folded(tally.speaker or ""))

    def added_to(self, found: Sequence[Tally]) -> list[Tally]:
        """The tallies with their rows' cells. One without a row gets blanks, and a note."""
        speakers = defaultdict(set)
        for tally in found:
            speakers[tally.recording].add(folded(tally.speaker or ""))
        rows = [(tally, self._row(tally, speakers[tally.recording])) for tally in found]
        lacking = [f"{t.recording} {t.speaker or ''}".strip() for t, row in rows if row is None]
        if len(lacking) == len(found):
            raise NonlexError(f"{self._path} has no row for {listed(lacking)}. Use the same names.")
        if lacking:
            note(f"{self._path} has no row for {listed(lacking)}, whose cells are left blank.")
        return [replace(tally, facts={**tally.facts, **(row or {})}) for tally, row in rows]


@cache
def count_interval(count: float) -> tuple[float, float]:
    """Garwood's exact 95% interval for the mean of a Poisson count."""
    from scipy.special import gammaincinv

    low = float(gammaincinv(count, _TAIL)) if count else 0.0
    return low, float(gammaincinv(count + 1, 1 - _TAIL))


def pooled_rate(counts: Sequence[int], amounts: Sequence[float]) -> tuple[float, float, float]:
    """All counts over all amounts, with a 95% interval. Each count is one independent unit's.

    Where the units differ by more than chance, the total is worth fewer events. It is divided by
    the ratio of the rate's variance between units to its Poisson variance, with Student's
    allowance for few units, before `count_interval` is taken.
    """
    total, amount, units = sum(counts), sum(amounts), len(counts)
    rate, inflation = total / amount, 1.0
    if total and units > 1:
        from scipy.special import ndtri, stdtrit

        spread = sum((c - rate * a) ** 2 for c, a in zip(counts, amounts, strict=True))
        few = float(stdtrit(units - 1, _TAIL) / ndtri(_TAIL)) ** 2
        inflation = max(1.0, spread * units / (units - 1) / total * few)
    low, high = count_interval(total / inflation)
    return rate, low * inflation / amount, high * inflation / amount


@cache
def _median_rank(n: int) -> int:
    """The most values that may lie at or beyond each end of a 95% interval for the median."""
    from scipy.special import bdtr

    rank = max(0, int(n / 2 - math.sqrt(n)) - 2)
    while bdtr(rank, n, 0.5) <= _TAIL:
        rank += 1
    return rank


def median_interval(values: Iterable[float]) -> tuple[float | None, float | None, float | None]:
    """The median, and the two values that hold it with 95% confidence. That takes six values."""
    ordered = sorted(values)
    if not ordered:
        return None, None, None
    rank = _median_rank(len(ordered))
    low, high = (ordered[rank - 1], ordered[-rank]) if rank else (None, None)
    return median(ordered), low, high


@dataclass(frozen=True)
class Statistics:
    """A tidy table: a row for each label and each value of the `keys`. None is an empty cell."""

    keys: tuple[str, ...]
    header: tuple[str, ...]
    rows: Sequence[tuple[Any, ...]]

    def records(self) -> list[dict[str, Any]]:
        return [dict(zip(self.header, row, strict=True)) for row in self.rows]

    def csv(self, delimiter: str = ",") -> str:
        return csv_text(self.header, self.rows, delimiter)

    def parquet(self) -> bytes:
        import pyarrow as pa
        import pyarrow.parquet as pq

        def kind(name: str) -> pa.DataType:
            return (
                pa.int64() if name in _WHOLE else pa.float64() if name in _FIGURES else pa.string()
            )

        schema = pa.schema([(name, kind(name)) for name in self.header])
        columns = {name: [row[i] for row in self.rows] for i, name in enumerate(self.header)}
        sink = pa.BufferOutputStream()
        pq.write_table(pa.table(columns, schema), sink)
        return sink.getvalue().to_pybytes()


def grouping(by: Sequence[str] | None, columns: Iterable[str]) -> list[str]:
    """The columns that tell rows apart besides the label, given those of the metadata."""
    taken = ("label", *_WHOLE, *_FIGURES)
    usable = [key for key in dict.fromkeys(["recording", "speaker", *columns]) if key not in taken]
    if by is None:
        return usable
    keys = [key for key in dict.fromkeys(map(heading_key, by)) if key != "label"]
    if unknown := [key for key in keys if key not in usable]:
        raise NonlexError(
            f"There is no column {unknown[0]!r} to group by: only {', '.join(usable)} and label. "
            "Pass a table that has it as --metadata."
        )
    return keys


def statistics(
    found: Sequence[Tally], by: Sequence[str] | None = None, labels: Sequence[str] = ()
) -> Statistics:
    """A row for each recording, speaker and label; or for each label and value of the `by` columns.

    Without `labels`, every label is counted but `speech`.
    """
    keys = grouping(by, (key for tally in found for key in tally.facts))
    labels = labels or sorted({label for tally in found for label in tally.durations} - {SPEECH})
    groups: dict[tuple[str | None, ...], list[Tally]] = defaultdict(list)
    for tally in found:
        groups[tuple(map(tally.value, keys))].append(tally)
    order = list(groups) if by is None else sorted(groups, key=lambda k: list(map(_natural, k)))
    rows = []
    for key in order:
        for label in labels:
            if group := [tally for tally in groups[key] if tally.open or label in tally.durations]:
                size = [] if by is None else [len({tally.recording for tally in group})]
                rows.append((*key, label, *size, *_figures(group, label)))
    header = (*keys, "label", *["recordings"] * (by is not None), *_FIGURES)
    return Statistics(tuple(keys if by is not None else keys[:2]), header, rows)


def _natural(cell: str | None) -> tuple[bool, list[Any]]:
    """A sort key with 9 before 10, and blanks last."""
    pieces = re.split(r"(\d{1,18})", (cell or "").casefold())
    return cell is None, [int(piece) if i % 2 else piece for i, piece in enumerate(pieces)]


def _figures(group: Sequence[Tally], label: str) -> list[float | None]:
    durations = [each for tally in group for each in tally.durations.get(label, ())]
    amounts: list[float | None] = []
    measures: list[float | None] = []
    for column, per in RATES.values():
        counts, own = _units(group, label, column)
        amounts.append(sum(own) if own else None)
        rate = pooled_rate(counts, own) if sum(own) else None
        measures += [per * value for value in rate] if rate else [None] * 3
    figures = [len(durations), *amounts, *measures, *median_interval(durations)]
    return [figure and round(figure, 6) for figure in figures]


def _units(group: Sequence[Tally], label: str, column: str) -> tuple[list[int], list[float]]:
    """The count and the amount of each independent unit; of none if any amount is unknown.

    The units are people where a group has several and each event is somebody's, else recordings.
    """
    if any(getattr(tally, column) is None for tally in group):
        return [], []
    if len(group) == 1:
        return [len(group[0].durations.get(label, ()))], [getattr(group[0], column)]
    people = [_person(tally) for tally in group]
    # A recording's length counts once, however many speak in it.
    shared = column == "recording_min" and len({tally.recording for tally in group}) < len(group)
    unowned = any(not getattr(t, column) and t.durations.get(label) for t in group)
    by_person = len(set(people)) > 1 and not shared and not unowned
    counts: dict[object, int] = defaultdict(int)
    amounts: dict[object, float] = defaultdict(int)
    for tally, person in zip(group, people, strict=True):
        unit = person if by_person else tally.recording
        count, amount = len(tally.durations.get(label, ())), getattr(tally, column)
        counts[unit] += count
        amounts[unit] = amount if shared else amounts[unit] + amount
    return list(counts.values()), list(amounts.values())


def _person(tally: Tally) -> object:
    name = tally.value("speaker")
    return name if name and not _NUMBERED.fullmatch(name) else (tally.recording, name)
