"""From events to edits: how much of each can go without touching a word."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from nonlex.annotations.events import Event
from nonlex.arrays import Array, Floats
from nonlex.audio import RATE_HZ
from nonlex.detection.detector import Detector, load
from nonlex.detection.rules import runs
from nonlex.editing.plan import Edit, Microphone, Plan, Span
from nonlex.editing.splicing import FADE_S, TONE_REACH_S, Lookback, spliced
from nonlex.features.grid import HOP, HOP_S, as_rows, boundary_s, frames_within

UNDER_SPEECH = "under or against a word"
TOO_SHORT = "too short to cut"
PAST_THE_END = "past the end of the recording"
TOO_LONG = "longer than 10 minutes"
_LONGEST_S = 600

# These count frames of 10 ms.
_CONTEXT, _AROUND = 200, 100  # The model hears the first before it judges the second, each side.
_OUTWARD, _INWARD = 12, 4  # How far an edge may move.
_SHORTEST = 6
_PAUSE, _PAUSE_KEPT = 40, 20  # A pause between phrases, and what stays beside each word.
_OTHERS = 5  # Less from another microphone is a click, not a sound to keep.
_TONES = (60, 30, 12)
_SILENCE_DB = -95.0
# These are no speech to the model, but are kept like words unless they are what is being cut.
_MEANT = ("confirmation", "laughter")


@dataclass(frozen=True)
class Caution:
    """How words are kept safe. `python -m benchmarks.cutting tune` compares values.

    A frame whose probability of speech reaches `word` is kept, with `margin` frames each side.
    An edge moves outwards only while that probability is under `doubt`. An event is left unless
    the share `least` of its sound can go.
    """

    word: float = 0.5
    doubt: float = 0.05
    margin: int = 0
    least: float = 0.5


CAUTION = Caution()


@dataclass(frozen=True)
class Evidence:
    """What is known around an event, for each frame from `first` on.

    `levels_db` has a column for each microphone. `speech` is the probability that the event's own
    microphone holds a word, and 1 where the model was not asked. `others` is where another
    microphone's talker makes a sound.
    """

    first: int
    levels_db: Floats
    speech: Floats
    others: Array


@cache
def _listener() -> Detector:
    return load().select(["speech", "filler", *_MEANT])


def _speech(samples: Floats, label: str, others: Array) -> Floats:
    listener = _listener()
    blocks: list[Floats] = []
    listener.detect(np.ascontiguousarray(samples), RATE_HZ, on_scores=blocks.append)
    scores = dict(zip(listener.labels, np.concatenate(blocks).T, strict=True))
    own = scores.get(label, scores["filler"])
    meant = (np.where(scores[name] > own, scores[name], 0) for name in _MEANT)
    speech = np.max([scores["speech"], *meant], axis=0)
    # Another talker's words leak into this microphone, and stay whole on their own.
    return np.where(others & (own > 0.5), 0, speech)


def judged_span(event: Event) -> Span:
    """The stretch around an event that an edit may reach, with the model's context."""
    frames = frames_within(event.start, event.end)
    return boundary_s(max(0, frames.start - _AROUND - _CONTEXT)), boundary_s(frames.stop + _AROUND)


def listen(
    source: Lookback, event: Event, column: int, sounding: Array | None, exact: bool = False
) -> Evidence:
    """The evidence for an event of this `column` of the 16 kHz `source`.

    `sounding` says for each frame of `judged_span` whose talker makes a sound.
    """
    reach, frames = round(TONE_REACH_S / HOP_S), frames_within(event.start, event.end)
    first = max(0, frames.start - reach)
    source.forget(first * HOP)
    samples = source.read(first * HOP, (frames.stop + reach) * HOP)
    levels = np.stack([as_rows(one).var(axis=1) for one in samples.T], axis=1)
    speech, others = np.ones(len(levels), np.float32), np.zeros(len(levels), bool)
    start, stop = (round(time_s / HOP_S) - first for time_s in judged_span(event))
    if sounding is not None:
        part = others[start:stop][: len(sounding)]
        part[:] = np.delete(sounding[: len(part)], column, axis=1).any(axis=1)
    if start < len(levels) and not exact:
        speech[start:stop] = _speech(
            samples[start * HOP : stop * HOP, column], event.label, others[start:stop]
        )
    return Evidence(first, 10 * np.log10(levels + 1e-12), speech, others)


def decide(
    event: Event,
    microphone: Microphone,
    evidence: Evidence,
    column: int = 0,
    *,
    mute: bool = False,
    exact: bool = False,
    caution: Caution = CAUTION,
) -> Edit:
    """The edit for one event, as if it were the only one."""
    left = Edit("leave", event.start, event.end, event, microphone)
    level, frames = evidence.levels_db[:, column], frames_within(event.start, event.end)
    start, stop = frames.start - evidence.first, min(len(level), frames.stop - evidence.first)
    if start >= len(level):
        return replace(left, reason=PAST_THE_END)
    if stop - start < (1 if exact else _SHORTEST):
        return replace(left, reason=TOO_SHORT)
    peak_db = float(np.percentile(level[start:stop], 90))
    audible = level[level > _SILENCE_DB]
    floor_db = float(np.percentile(audible, 10)) if len(audible) else _SILENCE_DB
    quiet_db = min(max(floor_db + 6, peak_db - 25), peak_db - 6)
    if not exact:
        edges = _edges(start, stop, np.maximum(level - quiet_db, 0), evidence.speech, caution)
        if edges is None:
            return replace(left, reason=UNDER_SPEECH)
        start, stop = edges
    alone = evidence.others[max(0, start - 2) : stop + 2].sum() < _OTHERS
    cut, pause = alone and not mute, 0
    if cut and not exact:
        calm = (evidence.speech < caution.word) & ~evidence.others
        start, stop, pause = _pause(
            start, stop, calm & (level <= quiet_db), level <= min(quiet_db, floor_db + 6)
        )
    start_s, end_s = boundary_s(evidence.first + start), boundary_s(evidence.first + stop)
    if exact:
        start_s, end_s = event.start, min(event.end, boundary_s(evidence.first + len(level)))
    # A track that mixes the microphones carries the sound as loudly as its own does.
    carriers = np.percentile(evidence.levels_db[start:stop], 90, axis=0) > peak_db - 6
    everywhere = bool(cut or (alone and carriers.sum() > 1))
    room_db = evidence.levels_db.max(axis=1) if everywhere else level
    tone = _tone(room_db, start, stop, float(np.percentile(room_db[start:stop], 90)))
    return Edit(
        "cut" if cut else "mute",
        start_s,
        end_s,
        event,
        microphone,
        removed_s=end_s - start_s - boundary_s(pause) if cut else 0.0,
        tone=tone and (boundary_s(evidence.first + tone[0]), boundary_s(evidence.first + tone[1])),
        everywhere=everywhere,
    )


def _edges(
    start: int, stop: int, excess_db: Floats, speech: Floats, caution: Caution
) -> tuple[int, int] | None:
    """The frames to take out, or None. `excess_db` is each frame's level above a quiet one."""
    near = np.ones(2 * caution.margin + 1)
    words = np.convolve(speech >= caution.word, near)[caution.margin :][: len(speech)] > 0
    loud = excess_db[start:stop] > 0
    free = list(zip(*runs(~words[start:stop]), strict=True))
    first, last = max(free, key=lambda run: loud[run[0] : run[1]].sum(), default=(0, 0))
    if last - first < _SHORTEST or loud[first:last].sum() < caution.least * loud.sum():
        return None
    start, stop = start + int(first), start + int(last)
    passable = ~words & (speech < caution.doubt)
    inward = min(_INWARD, (stop - start - _SHORTEST) // 2)
    # The level at an edge is that of the frames on both sides of it.
    at_edge = np.convolve(excess_db, [0.5, 0.5])

    def quietest(edge: int, outward: int, room: int) -> int:
        moves = np.arange(-inward, min(room, _OUTWARD) + 1)
        # Moving in leaves some of the sound, so it takes a deeper dip than moving out does.
        cost_db = at_edge[edge + outward * moves] + np.maximum(0.3 * moves, -3.0 * moves)
        return edge + outward * int(moves[cost_db.argmin()])

    return (
        quietest(start, -1, _leading(passable[:start][::-1])),
        quietest(stop, 1, _leading(passable[stop:])),
    )


def _leading(flags: Array) -> int:
    """How many flags are true before the first that is not."""
    return int(np.append(flags, False).argmin())


def _pause(start: int, stop: int, quiet: Array, still: Array) -> tuple[int, int, int]:
    """The frames to cut, and how many of room tone replace them, so that one pause remains.

    The pauses on both sides would add up to an unnatural one, so the longer one's length remains.
    With no pause beside it, the filler was the pause, and a part of its length remains.
    """
    before, after = _leading(quiet[:start][::-1]), _leading(quiet[stop:])
    missing = min(_PAUSE_KEPT, (stop - start) // 4) - before - after
    spare = max(0, before + after - max(before, after, _PAUSE))
    later = max(0, min(spare, after - _PAUSE_KEPT, _leading(still[stop:])))
    earlier = max(0, min(spare - later, before - _PAUSE_KEPT, _leading(still[:start][::-1])))
    return start - earlier, stop + later, max(0, missing)


def _tone(level_db: Floats, start: int, stop: int, peak_db: float) -> tuple[int, int] | None:
    """The longest stretch near an edit that is about as quiet as any. None stands for silence."""
    silent = level_db <= _SILENCE_DB
    # Behind a noise gate, silence is what the pauses hold.
    if silent.mean() > 0.1:
        return None
    reach = round(TONE_REACH_S / HOP_S)
    usable = np.where(silent, np.inf, level_db)[: start + reach]
    usable[: max(0, start - reach)] = np.inf
    found = [
        (float(loudest.min()), int(loudest.argmin()), length)
        for length in _TONES
        if len(usable) >= length
        for loudest in [sliding_window_view(usable, length).max(axis=1)]
    ]
    for loudest_db, first, length in found:
        if loudest_db <= min(found[-1][0] + 3, peak_db - 6):
            return first, first + length
    return None


def settled(edits: Sequence[Edit], frame_s: float | None = None) -> Plan:
    """The plan in which no two cuts overlap, and each removes whole frames of `frame_s`."""

    def each() -> Iterator[Edit]:
        reached = 0.0
        for edit in sorted(edits, key=lambda edit: edit.start):
            if edit.action == "cut":
                start = reached if reached and edit.start < reached + FADE_S else edit.start
                reached = max(start, edit.end)
                removed_s = max(0.0, reached - start - edit.pause_s)
                if frame_s:
                    removed_s = math.floor(removed_s / frame_s + 1e-6) * frame_s
                edit = replace(edit, start=start, end=reached, removed_s=removed_s)
            yield edit

    return Plan(each())


def plan_edits(
    microphones: Sequence[Microphone],
    events: Sequence[Sequence[Event]],
    blocks: Iterator[Floats],
    sounding: Callable[[list[Span]], Sequence[Array]],
    *,
    mute: bool = False,
    exact: bool = False,
) -> list[Edit]:
    """An edit for each of each microphone's `events`. `blocks` has a column for each microphone."""
    ordered = sorted(
        ((event, column) for column, own in enumerate(events) for event in own),
        key=lambda pair: pair[0].start,
    )
    edits = [
        Edit("leave", event.start, event.end, event, microphones[column], reason=TOO_LONG)
        for event, column in ordered
        if event.duration > _LONGEST_S
    ]
    ordered = [pair for pair in ordered if pair[0].duration <= _LONGEST_S]
    spans = [judged_span(event) for event, _ in ordered]
    talkers = sounding(spans) if spans and len(microphones) > 1 else [None] * len(spans)
    source = Lookback(blocks)
    for (event, column), talking in zip(ordered, talkers, strict=True):
        evidence = listen(source, event, column, talking, exact)
        edits.append(decide(event, microphones[column], evidence, column, mute=mute, exact=exact))
    return edits


def preview(samples: Floats, event: Event) -> tuple[Floats, Edit]:
    """A short mono excerpt at 16 kHz as `cut` would leave it, and the edit for its one event."""
    evidence = listen(Lookback([samples[:, None]]), event, 0, None)
    plan = settled([decide(event, Microphone(Path(), ""), evidence)])
    made = [edit for edit in plan.edits if edit.action != "leave"]
    blocks = spliced([samples[:, None]], RATE_HZ, made, plan.new_time.cuts)
    return np.concatenate([samples[:0], *(block[:, 0] for block in blocks)]), plan.edits[0]
