"""Putting events into a transcript as tokens, each between the right words."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from unicodedata import normalize

import numpy as np

from nonlex.annotations.events import Event, in_order
from nonlex.annotations.labelling import folded
from nonlex.annotations.transcript import Cue, Transcript, Word, sounds_spelt
from nonlex.arrays import Floats
from nonlex.errors import NonlexError
from nonlex.evaluation.events import match
from nonlex.features.grid import HOP, HOP_S, as_rows

STYLES = {
    "brackets": {
        "filler": "[uh]",
        "laughter": "[laughs]",
        "confirmation": "[mhm]",
        "cough": "[coughs]",
        "breath": "[breathes]",
    },
    "chat": {
        "filler": "&-uh",
        "laughter": "&=laughs",
        "confirmation": "mhm",
        "cough": "&=coughs",
        "breath": "&=breathes",
    },
}
# How far a sound that the transcript has may be from its event: in time, or without word times
# in time spent speaking. That estimate is also off by a share of the cue's length.
_NEAR_S, _NEAR_SPEECH_S, _NEAR_SHARE = 0.3, 1.0, 0.2
_TOUCH_S = 0.02
# Chosen on the AMI excerpts' `train` part. A frame is speech if it is within this range of the
# cue's loud frames, and this share of the way up from its quiet ones.
_RANGE_DB, _SHARE_OF_RANGE = 35.0, 0.4
# A word takes the time of its letters, and of two more for itself and for each syllable.
_WORD_LETTERS = _SYLLABLE_LETTERS = 2
_LETTER_S = 0.05
_SYLLABLE = re.compile("[aeiouy]+")


@dataclass(frozen=True)
class Spellings:
    """The token for each label: one that is `chosen`, else that of the `style`."""

    style: str
    chosen: Mapping[str, str]

    def __post_init__(self) -> None:
        if self.style not in STYLES:
            raise NonlexError(f"There is no style {self.style!r}. Choose {' or '.join(STYLES)}.")
        for label, token in self.chosen.items():
            if not label or not token.strip():
                raise NonlexError(f"Cannot read the token {label}={token}. Write filler=[um].")

    def __getitem__(self, label: str) -> str:
        own = {folded(key): token for key, token in self.chosen.items()}
        other = "&=" + "_".join(label.split()) if self.style == "chat" else f"[{label}]"
        return " ".join((own.get(label) or STYLES[self.style].get(label, other)).split())


def frame_levels(blocks: Iterable[Floats]) -> Floats:
    """The level of each 10 ms in decibels, from blocks of 16 kHz samples in whole frames.

    It is taken from 300 to 2,500 Hz, where vowels are loud and hum and hiss are not.
    """
    angles = 2 * np.pi * np.outer(np.arange(HOP), np.arange(3, 26)) / HOP
    band = (np.hstack([np.cos(angles), np.sin(angles)]) * np.hamming(HOP)[:, None]).astype("f4")
    powers = [np.square(as_rows(block) @ band).mean(axis=1) for block in blocks]
    return 10 * np.log10(np.concatenate([np.empty(0, np.float32), *powers]) + 1e-12)


class _SpeechClock:
    """How much has been said by each moment of a cue, without its fillers, in about seconds."""

    def __init__(self, cue: Cue, events: Sequence[Event], levels: Callable[[], Floats]) -> None:
        self._cue, self._events, self._levels = cue, events, levels

    @cached_property
    def _curve(self) -> tuple[Floats, Floats]:
        first, last = int(self._cue.start / HOP_S), int(self._cue.end / HOP_S) + 1
        times = np.arange(first, last + 1) * HOP_S
        levels, speech = self._levels()[first:last], np.zeros(last - first)
        if len(levels):
            low, high = np.percentile(levels, [5, 90])
            floor = max(high - _RANGE_DB, low + _SHARE_OF_RANGE * (high - low))
            # Every syllable begins with a rise, so rises tell fast speech from a drawn-out word.
            smooth = np.convolve(np.pad(levels, 2, "edge"), np.ones(5) / 5, "valid")
            rises = np.diff(np.maximum(smooth, floor), prepend=floor).clip(0)
            speech[: len(levels)] = (levels >= floor) + rises
        speech += 0.01
        for event in self._events:
            # A listener may laugh or agree while the talker goes on.
            if event.label == "filler":
                speech[(times[1:] > event.start) & (times[:-1] < event.end)] = 1e-3
        return times, np.concatenate([[0], np.cumsum(speech)]) * HOP_S / 2

    def speech_s(self, time_s: float) -> float:
        return float(np.interp(time_s, *self._curve))

    def time_s(self, speech_s: float) -> float:
        return float(np.interp(speech_s, self._curve[1], self._curve[0]))


class _Line:
    """A cue with its events, and a time for each word: its own, or one estimated from the audio."""

    def __init__(self, cue: Cue, events: Sequence[Event], levels: Callable[[], Floats]) -> None:
        self.cue, self.clock = cue, _SpeechClock(cue, events, levels)
        self.sounds: dict[int, set[str]] = {}

    @cached_property
    def estimates(self) -> dict[int, tuple[float, float]]:
        """For each word with no times, its start and end on the speech clock."""
        estimates: dict[int, tuple[float, float]] = {}
        words, run, start = self.cue.words, [], self.cue.start
        for index, word in enumerate([*words, Word("", start=self.cue.end, end=self.cue.end)]):
            if word.start is None or word.end is None:
                run.append(index)
                continue
            if run:
                first, last = (
                    self.clock.speech_s(start),
                    self.clock.speech_s(max(start, word.start)),
                )
                edges = [0.0, *accumulate(self._length(i) for i in run)]
                edges = [first + (last - first) * edge / (edges[-1] or 1) for edge in edges]
                estimates |= {i: (edges[n], edges[n + 1]) for n, i in enumerate(run)}
            run, start = [], word.end
        return estimates

    def _length(self, index: int) -> float:
        word = self.cue.words[index]
        if not word.spoken or index in self.sounds:
            return 0
        syllables = max(1, len(_SYLLABLE.findall(normalize("NFD", word.text.lower()))))
        # A figure takes as long to say as a word.
        letters = sum(6 if sign.isdigit() else sign.isalpha() for sign in word.text)
        return _WORD_LETTERS + _SYLLABLE_LETTERS * syllables + letters

    def reach(self, index: int) -> tuple[float, float, float]:
        """From when to when an event may be the sound that this word spells, and when at best."""
        word, cue = self.cue.words[index], self.cue
        if word.start is not None and word.end is not None:
            return word.start - _NEAR_S, word.end + _NEAR_S, (word.start + word.end) / 2
        if not any(map(self._length, range(len(cue.words)))):
            return cue.start, cue.end, (cue.start + cue.end) / 2
        at = self.estimates[index][0]
        near_s = _NEAR_SPEECH_S + _NEAR_SHARE * self.clock.speech_s(cue.end)
        start, end = (self.clock.time_s(at + side * near_s) for side in (-1, 1))
        return start - _NEAR_S, end + _NEAR_S, self.clock.time_s(at)

    def shorten(self, event: Event) -> None:
        """Take the event out of the words that a recogniser stretched over it."""
        for index, word in enumerate(self.cue.words):
            shared = _shared(word, event)
            if word.start is None or word.end is None or not (shared and self._length(index)):
                continue
            before, after = event.start - word.start, word.end - event.end
            # Other sounds than fillers may be made during a word, by someone else or not.
            spare = word.end - word.start - _LETTER_S * self._length(index)
            if event.label != "filler" and spare < shared:
                continue
            if min(before, after) > _LETTER_S:
                speech_s = self.clock.speech_s
                before = speech_s(event.start) - speech_s(word.start)
                after = speech_s(word.end) - speech_s(event.end)
            elif max(before, after) < _TOUCH_S:
                continue
            if before >= after:
                word.end = event.start
            else:
                word.start = event.end

    def place(self, event: Event) -> int:
        """The index of the word before which the event's token belongs."""
        middle, words = (event.start + event.end) / 2, self.cue.words
        spoken = self.clock.speech_s(middle) if self.estimates else 0
        for index, word in enumerate(words):
            if word.start is not None and word.end is not None:
                if word.start + word.end > 2 * middle:
                    return index
            elif self._length(index) and sum(self.estimates[index]) > 2 * spoken:
                return self._at_punctuation(index, spoken)
        return len(words)

    def _at_punctuation(self, index: int, spoken: float) -> int:
        """People pause where a clause ends, so such a place wins if it is one word further."""
        words = self.cue.words
        ends = [
            i
            for i in (index, index - 1, index + 1)
            if i in self.estimates and i > 0 and re.search(r"[,.;:?!…]$", words[i - 1].text)
            if i - 1 not in self.sounds and words[i - 1].spoken
        ]
        return min(ends, key=lambda i: abs(self.estimates[i][0] - spoken), default=index)


def add_tokens(
    transcript: Transcript,
    events: Sequence[Event],
    spellings: Spellings,
    levels: Callable[[], Floats],
) -> list[Event]:
    """Give the transcript a token for each event that it lacks, and return those events.

    `levels` gives the recording's `frame_levels`. It is called only where word times do not settle
    a place. An event's speaker, if it is one of the transcript's, keeps it out of others' cues.
    """
    events = sorted(events, key=in_order)
    speakers = {who for cue in transcript.cues for who in _speakers(cue)}
    reach = list(accumulate((event.end for event in events), max))
    lines: list[_Line] = []
    choices: dict[int, list[_Line]] = defaultdict(list)
    for cue in transcript.cues:
        first = bisect_left(reach, cue.start - _NEAR_S)
        last = bisect_left(events, cue.end + _NEAR_S, key=lambda event: event.start)
        own = [i for i in range(first, last) if _may_hold(cue, events[i].speaker, speakers)]
        if own:
            lines.append(_Line(cue, [events[i] for i in own], levels))
            for index in own:
                choices[index].append(lines[-1])
    written = _already_written(lines, events, spellings, transcript.language, speakers)
    placed = []
    for index, event in enumerate(events):
        if index not in written:
            # The listener's confirmation is not put in the talker's mouth.
            aside = event.label == "confirmation" and len(speakers) > 1 and not event.speaker
            inside = (
                [] if aside else [x for x in choices[index] if _shared(x.cue, event) > _TOUCH_S]
            )
            line = max(inside, key=lambda line: _room(line.cue, event), default=None)
            if line:
                line.shorten(event)
            placed.append((event, line))
    for event, line in placed:
        text, score = spellings[event.label], 1.0 if event.score is None else round(event.score, 3)
        speaker = event.speaker if speakers else None
        token = Word(text, (0, 0), event.start, event.end, speaker, float(score))
        if line:
            index = max([line.place(event), *(index for index, _ in line.cue.tokens[-1:])])
            line.cue.tokens.append((index, token))
        else:
            transcript.add(Cue(event.start, event.end, "", [], speaker, tokens=[(0, token)]))
    return [event for event, _ in placed]


def _speakers(cue: Cue) -> set[str]:
    return {who for who in (cue.speaker, *(word.speaker for word in cue.words)) if who}


def _may_hold(cue: Cue, speaker: str | None, speakers: set[str]) -> bool:
    return speaker not in speakers or speaker in (_speakers(cue) or speakers)


def _shared(span: Cue | Word, event: Event) -> float:
    if span.start is None or span.end is None:
        return 0
    return max(0, min(span.end, event.end) - max(span.start, event.start))


def _room(cue: Cue, event: Event) -> tuple[float, float]:
    """Of two cues at once, an event belongs in the one whose words leave room, or the shorter."""
    room = _shared(cue, event) - sum(_shared(word, event) for word in cue.words) / 2
    return round(room, 2), cue.start - cue.end


def _already_written(
    lines: Sequence[_Line],
    events: Sequence[Event],
    spellings: Spellings,
    language: str,
    speakers: set[str],
) -> set[int]:
    """The indices of the events that the transcript has. Each of its sounds stands for one."""
    tokens = {label: folded(spellings[label]).split() for label in {e.label for e in events}}
    found = [(line, index) for line in lines for index in _find_sounds(line, tokens, language)]
    marks = {(line, index): line.reach(index) for line, index in found}
    groups = defaultdict(list)
    for index, event in enumerate(events):
        groups[event.speaker not in speakers, event.label, event.speaker or ""].append(index)
    written = set()
    for (anyone, label, speaker), indices in sorted(groups.items()):
        own = [
            (line, index)
            for line, index in marks
            if label in line.sounds[index]
            if anyone or (line.cue.words[index].speaker or line.cue.speaker or speaker) == speaker
        ]
        best = np.sort([-np.inf, np.inf, *(marks[key][2] for key in own)])
        middles = np.array([events[i].start + events[i].end for i in indices]) / 2
        after = best.searchsorted(middles)
        # Events that compete for one word are served in order, so the nearest go first.
        nearest = np.minimum(best[after] - middles, middles - best[after - 1]).argsort(
            kind="stable"
        )
        spans = [Event(*marks[key][:2], label) for key in own]
        for mark, rank in match(spans, [events[indices[i]] for i in nearest], "overlap"):
            written.add(indices[nearest[rank]])
            del marks[own[mark]]
    return written


def _find_sounds(line: _Line, tokens: Mapping[str, list[str]], language: str) -> Iterator[int]:
    """Note which of a cue's words spell sounds, and yield where each sound begins."""
    texts = folded("\0".join(word.text for word in line.cue.words)).split("\0")
    for index, word in enumerate(line.cue.words):
        if index in line.sounds:
            continue
        labels = sounds_spelt(word.text, language)
        for label, parts in tokens.items():
            if texts[index].split() == parts:
                labels.add(label)
            elif texts[index : index + len(parts)] == parts:
                labels.add(label)
                line.sounds |= {index + n: set() for n in range(1, len(parts))}
        if labels:
            line.sounds[index] = labels
            yield index
