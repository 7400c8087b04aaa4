"""A plan as a timeline for an editor: its clock, sources, clips and markers."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from nonlex.audio import decode
from nonlex.audio.sound import AudioInfo
from nonlex.editing.plan import Edit, Plan
from nonlex.editing.streams import display_matrix, fraction, opened, pictures
from nonlex.errors import NonlexError
from nonlex.wording import readable

_RATES = (
    *map(Fraction, (24, 25, 30, 48, 50, 60, 100, 120)),
    *(Fraction(1000 * n, 1001) for n in (24, 30, 48, 60, 120)),
)
_SOUND_RATE, SOUND_SIZE = 25, (1920, 1080)


@dataclass(frozen=True)
class Clock:
    """A frame rate, and how its timecode counts."""

    rate: Fraction
    drop_frame: bool = False

    @property
    def base(self) -> int:
        return round(self.rate)

    @property
    def _skipped(self) -> int:
        """The numbers that drop-frame timecode skips in nine minutes of ten."""
        return self.base // 15 if self.drop_frame else 0

    def frames(self, timecode: str) -> int:
        hours, minutes, seconds, frames = map(int, re.findall(r"\d+", timecode))
        minutes += 60 * hours
        skipped = self._skipped * (minutes - minutes // 10)
        return (60 * minutes + seconds) * self.base + frames - skipped

    def timecode(self, frames: int) -> str:
        tens, rest = divmod(frames, 600 * self.base - 9 * self._skipped)
        minutes = max(0, rest - self._skipped) // (60 * self.base - self._skipped)
        seconds, frame = divmod(frames + self._skipped * (9 * tens + minutes), self.base)
        clock = f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"
        return f"{clock}{';' if self.drop_frame else ':'}{frame:02}"


@dataclass(frozen=True)
class Source:
    """A file on a timeline. `start` is its first timecode, and it and `length` count frames."""

    path: Path
    start: int
    length: int
    size: tuple[int, int] | None
    rate_hz: int
    # A track's number and a channel's within it, for each channel in turn.
    channels: tuple[tuple[int, int], ...]

    @property
    def name(self) -> str:
        return _plain(self.path.name)

    @property
    def url(self) -> str:
        return self.path.resolve().as_uri()


@dataclass(frozen=True)
class Clip:
    """Frames `first` to `stop` of a source, put `at` a frame, with some channels `muted`."""

    source: Source
    first: int
    stop: int
    at: int
    muted: frozenset[int]

    @property
    def length(self) -> int:
        return self.stop - self.first

    @property
    def silent(self) -> bool:
        return len(self.muted) == len(self.source.channels)


@dataclass(frozen=True)
class Marker:
    at: int
    length: int
    text: str


@dataclass(frozen=True)
class Timeline:
    """`sources` begin with the one that has the picture. `rows` holds the clips of each."""

    name: str
    clock: Clock
    sources: Sequence[Source]
    rows: Sequence[Sequence[Clip]] = ()
    markers: Sequence[Marker] = ()

    @property
    def start(self) -> int:
        return self.sources[0].start

    @property
    def length(self) -> int:
        return max((row[-1].at + row[-1].length for row in self.rows if row), default=0)


def _plain(text: str) -> str:
    return "".join(char if char.isprintable() else " " for char in readable(text))


class _Header(NamedTuple):
    """What a file says of itself. The picture's size is as shown."""

    path: Path
    sound: AudioInfo
    tags: dict[str, str]
    channels: tuple[tuple[int, int], ...]
    size: tuple[int, int] | None = None
    rate: Fraction | None = None
    picture_s: Fraction | None = None

    def source(self, clock: Clock) -> Source:
        start = 0
        if re.fullmatch(r"\d+([:;.]\d+){3}", self.tags.get("timecode", "")):
            start = clock.frames(self.tags["timecode"])
        elif self.tags.get("time_reference", "").isdecimal():
            start = math.floor(int(self.tags["time_reference"]) * clock.rate / self.sound.rate_hz)
        length = max(1, math.floor((self.picture_s or self.sound.duration_s) * clock.rate + 0.05))
        return Source(self.path, start, length, self.size, self.sound.rate_hz, self.channels)


def _header(path: Path) -> _Header:
    with opened(path) as file:
        parts: list[Any] = [file, *file.streams]
        tags = {key.lower(): value for part in parts for key, value in part.metadata.items()}
        channels = tuple(
            (track, channel)
            for track, stream in enumerate(file.streams.audio)
            for channel in range(stream.codec_context.channels if stream.codec_context else 0)
        )
        header = _Header(path, decode.probe(path), tags, channels)
        for picture in pictures(file):
            if context := picture.codec_context:
                turned = (matrix := display_matrix(path, picture.index)) and not matrix[0]
                # Browsers' recordings give their clock's rate, such as 1000, as the picture's.
                rates = map(fraction, (picture.guessed_rate, picture.average_rate, 30))
                return header._replace(
                    size=(context.height, context.width)
                    if turned
                    else (context.width, context.height),
                    rate=next(rate for rate in rates if 0 < rate <= max(_RATES)),
                    picture_s=(picture.duration or 0) * fraction(picture.time_base),
                )
    return header


def empty_timeline(paths: Sequence[Path], output: Path, frame_rate: float | None) -> Timeline:
    """The sources and their clock, which is the picture's if there is one."""
    headers = sorted(map(_header, paths), key=lambda each: (not each.size, -each.sound.duration_s))
    first = headers[0]
    if output.suffix.lower() == ".edl" and (len(paths) > 1 or len(first.channels) > 2):
        raise NonlexError(
            f"{output}: an EDL holds one file with up to two channels. Write .fcpxml or .xml."
        )
    wanted = frame_rate or first.rate or _SOUND_RATE
    rate = min(_RATES, key=lambda known: abs(float(known - wanted)))
    if frame_rate is not None and (first.rate or not abs(rate - frame_rate) < 0.01):
        rates = ", ".join(f"{float(known):.5g}" for known in sorted(_RATES))
        raise NonlexError(f"--frame-rate is for sound without a picture, and is one of {rates}.")
    may_drop = rate.denominator > 1 and round(rate) % 30 == 0
    clock = Clock(rate, may_drop and bool(re.search("[;.]", first.tags.get("timecode", ""))))
    return Timeline(_plain(output.stem), clock, [header.source(clock) for header in headers])


def on_frames(edits: Sequence[Edit], rate: Fraction) -> Plan:
    """The plan whose edits are shortened to whole frames. A timeline has no room tone."""
    aligned, reached = [], 0
    for edit in sorted(edits, key=lambda edit: edit.start):
        if edit.action in ("cut", "mute"):
            first, stop = math.ceil(edit.start * rate - 1e-6), math.floor(edit.end * rate + 1e-6)
            if first >= stop:
                edit = replace(edit, action="leave", removed_s=0.0, reason="shorter than a frame")
            else:
                if edit.action == "cut":
                    first, stop = max(first, reached), (reached := max(stop, reached))
                start, end = float(first / rate), float(stop / rate)
                removed_s = end - start if edit.action == "cut" else 0.0
                edit = replace(edit, start=start, end=end, removed_s=removed_s, tone=None)
        aligned.append(edit)
    return Plan(aligned)


def filled(timeline: Timeline, plan: Plan) -> Timeline:
    """The timeline with clips, split alike in every row so that they stay easy to move together."""

    def frames(*times_s: float) -> list[int]:
        return [round(time_s * timeline.clock.rate) for time_s in times_s]

    mutes = [(edit, frames(edit.start, edit.end)) for edit in plan.edits if edit.action == "mute"]
    cuts = [frames(*cut) for cut in plan.new_time.cuts]
    edges = {0, *(source.length for source in timeline.sources)}
    edges.update(*cuts, *(span for _, span in mutes))
    gone = {cut[0]: cut[1] for cut in cuts}
    rows: list[list[Clip]] = [[] for _ in timeline.sources]
    at = resume = 0
    for first, stop in pairwise(sorted(edges)):
        resume = gone.get(first, resume)
        if first < resume:
            continue
        here = [edit for edit, (start, end) in mutes if start <= first < end]
        for source, row in zip(timeline.sources, rows, strict=True):
            muted = frozenset(
                number
                for number, (track, channel) in enumerate(source.channels)
                for edit in here
                if edit.touches(source.path, track)
                and (edit.everywhere or edit.microphone.channel in (None, channel))
            )
            if first < source.length:
                row.append(Clip(source, first, stop, at, muted))
        at += stop - first
    timeline = replace(timeline, rows=rows)
    markers = []
    for edit in plan.edits:
        first, stop = frames(edit.new_start, edit.new_end)
        if edit.action in ("mark", "leave") and first < timeline.length:
            whose = f", {edit.microphone.recording}" if len(rows) > 1 else ""
            text = edit.event.label + whose + (f" ({edit.reason})" if edit.reason else "")
            markers.append(Marker(first, max(1, stop - first), _plain(text)))
    return replace(timeline, markers=markers)
