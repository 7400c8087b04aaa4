"""A timeline as an editor's file: FCPXML, Final Cut 7 XML, a CMX 3600 EDL or OpenTimelineIO.

All four are written here, and the tests read them back with OpenTimelineIO. That library has no
wheel for Python 3.14, its EDL writer leaves out the sound and the timecode's mode, and its FCPXML
writer counts 29.97 frames a second as 29.
"""

import json
import xml.etree.ElementTree as ET
from collections.abc import Iterator, Sequence
from typing import Any

from nonlex.editing.plan import Plan
from nonlex.editing.timelines import SOUND_SIZE, Clip, Marker, Source, Timeline, filled
from nonlex.errors import note
from nonlex.wording import counted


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
        width, height = source.size or SOUND_SIZE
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
    add_size(_add(video, "format"), timeline.sources[0].size or SOUND_SIZE)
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
    return WRITERS[suffix.lower()](filled(timeline, plan))
