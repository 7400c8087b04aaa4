"""A plan as a timeline for an editor: FCPXML, Final Cut 7 XML, a CMX 3600 EDL or OpenTimelineIO.

All four are written here, and the tests read them back with OpenTimelineIO. That library has no
wheel for Python 3.14, its EDL writer leaves out the sound and the timecode's mode, and its FCPXML
writer counts 29.97 frames a second as 29.
"""

import json
import math
import re
import xml.etree.ElementTree as ET
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

from nonlex.audio import decode
from nonlex.audio.sound import AudioInfo
from nonlex.editing.plan import Edit, Plan
from nonlex.editing.streams import display_matrix, fraction, opened, pictures
from nonlex.errors import NonlexError, note
from nonlex.wording import counted, readable

_RATES = (
    *map(Fraction, (24, 25, 30, 48, 50, 60, 100, 120)),
    *(Fraction(1000 * n, 1001) for n in (24, 30, 48, 60, 120)),
)
_SOUND_RATE, _SOUND_SIZE = 25, (1920, 1080)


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


def _filled(timeline: Timeline, plan: Plan) -> Timeline:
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


def _add(parent: ET.Element, tag: str, text: object = None, /, **attributes: object) -> ET.Element:
    element = ET.SubElement(parent, tag, {key: str(value) for key, value in attributes.items()})
    element.text = None if text is None else str(text)
    return element


def _document(root: ET.Element) -> str:
    ET.indent(root)
    body = ET.tostring(root, encoding="unicode")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE {root.tag}>\n{body}\n'


def _fcpxml(timeline: Timeline) -> str:
    def time(frames: int) -> str:
        return f"{frames / timeline.clock.rate}s"

    mode = "DF" if timeline.clock.drop_frame else "NDF"
    root = ET.Element("fcpxml", version="1.8")
    resources, ids = _add(root, "resources"), {}
    for number, source in enumerate(timeline.sources):
        width, height = source.size or _SOUND_SIZE
        if source.size or not number:
            _add(resources, "format", id=f"f{number}", frameDuration=time(1)).attrib.update(
                width=str(width), height=str(height)
            )
        ids[source] = f"a{number}"
        asset = _add(resources, "asset", id=ids[source], name=source.name, src=source.url)
        asset.attrib.update(
            {"hasVideo": "1", "format": f"f{number}"} if source.size else {},
            start=time(source.start),
            duration=time(source.length),
            hasAudio="1",
            audioSources=str(len({track for track, _ in source.channels})),
            audioChannels=str(len(source.channels)),
            audioRate=str(source.rate_hz),
        )
    event = _add(_add(root, "library"), "event", name=timeline.name)
    sequence = _add(_add(event, "project", name=timeline.name), "sequence", format="f0")
    sequence.attrib.update(
        duration=time(timeline.length), tcStart=time(timeline.start), tcFormat=mode
    )
    spine = _add(sequence, "spine")

    def add_clip(parent: ET.Element, clip: Clip, offset: int) -> ET.Element:
        element = _add(parent, "asset-clip", ref=ids[clip.source], name=clip.source.name)
        element.attrib.update(
            offset=time(offset),
            start=time(clip.source.start + clip.first),
            duration=time(clip.length),
            tcFormat=mode,
        )
        if clip.silent:
            element.set(*(("srcEnable", "video") if clip.source.size else ("enabled", "0")))
        return element

    def add_channels(element: ET.Element, clip: Clip) -> None:
        for number in range(len(clip.source.channels)) if clip.muted and not clip.silent else ():
            enabled = int(number not in clip.muted)
            _add(element, "audio-channel-source", srcCh=number + 1, enabled=enabled)

    for place in range(max(map(len, timeline.rows))):
        clips = {n: row[place] for n, row in enumerate(timeline.rows) if place < len(row)}
        clip = next(iter(clips.values()))
        offset, start = timeline.start + clip.at, timeline.start + clip.first
        if 0 in clips:
            parent = add_clip(spine, clip, offset)
        else:
            parent = _add(spine, "gap", offset=time(offset), start=time(start))
            parent.set("duration", time(clip.length))
        # Whatever is connected to a clip is placed in that clip's own time.
        for number, other in clips.items():
            if number:
                element = add_clip(parent, other, start)
                element.set("lane", str(number if other.source.size else -number))
                add_channels(element, other)
        for marker in _within(timeline.markers, clip):
            at = time(start + marker.at - clip.at)
            _add(parent, "marker", start=at, duration=time(1), value=marker.text)
        if 0 in clips:
            add_channels(parent, clip)
    return _document(root)


def _within(markers: Sequence[Marker], clip: Clip) -> Iterator[Marker]:
    return (marker for marker in markers if 0 <= marker.at - clip.at < clip.length)


def _xmeml(timeline: Timeline) -> str:
    clock, described = timeline.clock, set()

    def add_all(parent: ET.Element, tag: str, /, **children: object) -> ET.Element:
        element = _add(parent, tag)
        for name, text in children.items():
            _add(element, name.rstrip("_"), text)
        return element

    def add_rate(parent: ET.Element) -> None:
        add_all(parent, "rate", timebase=clock.base, ntsc=str(clock.rate != clock.base).upper())

    def add_timecode(parent: ET.Element, frame: int) -> None:
        mode = "DF" if clock.drop_frame else "NDF"
        text = clock.timecode(frame)
        add_rate(add_all(parent, "timecode", string=text, frame=frame, displayformat=mode))

    def add_size(parent: ET.Element, size: tuple[int, int]) -> None:
        add_rate(add_all(parent, "samplecharacteristics", width=size[0], height=size[1]))

    def add_file(item: ET.Element, source: Source) -> None:
        file = _add(item, "file", id=f"file-{timeline.sources.index(source) + 1}")
        if source not in described:
            described.add(source)
            _add(file, "name", source.name)
            _add(file, "pathurl", source.url)
            add_rate(file)
            _add(file, "duration", source.length)
            add_timecode(file, source.start)
            media = _add(file, "media")
            if source.size:
                add_size(_add(media, "video"), source.size)
            audio = add_all(media, "audio", channelcount=len(source.channels))
            add_all(audio, "samplecharacteristics", samplerate=source.rate_hz)

    root = ET.Element("xmeml", version="4")
    sequence = add_all(root, "sequence", name=timeline.name, duration=timeline.length)
    add_rate(sequence)
    add_timecode(sequence, timeline.start)
    media = _add(sequence, "media")
    video, audio = _add(media, "video"), _add(media, "audio")
    add_size(_add(video, "format"), timeline.sources[0].size or _SOUND_SIZE)
    for number, (source, row) in enumerate(zip(timeline.sources, timeline.rows, strict=True)):
        # Lane 0 is the picture, and the others are the channels.
        lanes = range(0 if source.size else 1, len(source.channels) + 1)
        for lane in lanes:
            track = _add(audio if lane else video, "track")
            for clip in row:
                item = add_all(
                    track,
                    "clipitem",
                    name=source.name,
                    enabled=str(lane - 1 not in clip.muted).upper(),
                    duration=source.length,
                    start=clip.at,
                    end=clip.at + clip.length,
                    in_=clip.first,
                    out=clip.stop,
                )
                item.set("id", f"clip-{number}-{lane}-{clip.at}")
                add_rate(item)
                add_file(item, source)
                if lane:
                    add_all(item, "sourcetrack", mediatype="audio", trackindex=lane)
                for other in lanes:
                    add_all(item, "link", linkclipref=f"clip-{number}-{other}-{clip.at}")
    for marker in timeline.markers:
        stop = marker.at + marker.length
        add_all(sequence, "marker", name=marker.text, comment="", in_=marker.at, out=stop)
    return _document(root)


def _edl(timeline: Timeline) -> str:
    source, timecode = timeline.sources[0], timeline.clock.timecode
    mode = "DROP FRAME" if timeline.clock.drop_frame else "NON-DROP FRAME"
    lines, number = [f"TITLE: {timeline.name}", f"FCM: {mode}"], 0
    for clip in timeline.rows[0]:
        heard = tuple(n for n in range(len(source.channels)) if n not in clip.muted)
        codes = {(0, 1): ("AA", "AA/V"), (0,): ("A", "B"), (1,): ("A2", "A2/V"), (): ("", "V")}
        if channels := codes[heard][bool(source.size)]:
            number += 1
            frames = (clip.first, clip.stop, clip.at, clip.at + clip.length)
            times = " ".join(timecode(source.start + frame) for frame in frames)
            lines += ["", f"{number:03}  AX       {channels:5} C        {times}"]
            lines.append(f"* FROM CLIP NAME: {source.name}")
        for marker in _within(timeline.markers, clip):
            lines.append(f"* LOC: {timecode(source.start + marker.at)} RED     {marker.text}")
    return "\r\n".join([*lines, ""])


def _otio(timeline: Timeline) -> str:
    def node(schema: str, **fields: Any) -> dict[str, Any]:
        return {"OTIO_SCHEMA": schema, **fields}

    def time(frames: int) -> dict[str, Any]:
        return node("RationalTime.1", rate=float(timeline.clock.rate), value=float(frames))

    def span(first: int, length: int) -> dict[str, Any]:
        return node("TimeRange.1", start_time=time(first), duration=time(length))

    def item(schema: str, name: str, **fields: Any) -> dict[str, Any]:
        empty: dict[str, Any] = {"source_range": None, "effects": [], "markers": [], "metadata": {}}
        return node(schema, name=name, **empty | fields)

    tracks, markers = [], list(timeline.markers)
    for source, row in zip(timeline.sources, timeline.rows, strict=True):
        whole = span(source.start, source.length)
        file = node("ExternalReference.1", target_url=source.url, available_range=whole)
        for kind in ("Video", "Audio") if source.size else ("Audio",):
            clips = [
                item(
                    "Clip.1",
                    source.name,
                    source_range=span(source.start + clip.first, clip.length),
                    media_reference=file,
                    enabled=kind == "Video" or not clip.silent,
                )
                for clip in row
            ]
            tracks.append(item("Track.1", source.name, kind=kind, children=clips))
        for clip in row:
            if clip.muted and not clip.silent:
                numbers = ", ".join(str(number + 1) for number in sorted(clip.muted))
                markers.append(Marker(clip.at, clip.length, f"mute channel {numbers}"))
    if extra := len(markers) - len(timeline.markers):
        note(f"OpenTimelineIO cannot mute one channel, so it has {counted(extra, 'marker')} there.")
    marks = [
        node("Marker.2", name=marker.text, color="RED", marked_range=span(marker.at, marker.length))
        for marker in markers
    ]
    stack = item("Stack.1", "tracks", children=tracks, markers=marks)
    root = node(
        "Timeline.1", name=timeline.name, global_start_time=time(timeline.start), tracks=stack
    )
    return json.dumps(root, indent=1) + "\n"


WRITERS = {".fcpxml": _fcpxml, ".xml": _xmeml, ".edl": _edl, ".otio": _otio}


def timeline_text(timeline: Timeline, plan: Plan, suffix: str) -> str:
    """The file for an `empty_timeline` and a plan that is `on_frames`."""
    return WRITERS[suffix.lower()](_filled(timeline, plan))
