"""Retiming subtitles: the files beside a recording, and the streams within it."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import cast

from av.container import OutputContainer
from av.subtitles.codeccontext import SubtitleCodecContext

from nonlex.annotations.document import seconds
from nonlex.annotations.subtitles import Subtitles, timestamp
from nonlex.editing.plan import TimeMap
from nonlex.editing.streams import Packet, Stream, alone, copy_of, fraction

_WORD_TIME = re.compile(r"(?<=<)(?:\d+:)?\d\d:[0-5]\d\.\d{3}(?=>)")
_TEXT_CODECS = ("subrip", "mov_text", "webvtt")


def retimed_file(path: Path, new_time: TimeMap) -> bytes:
    """An SRT, WebVTT or ASS file with new times, less the cues that are cut whole."""
    subtitles, kept = Subtitles.read(path), []
    for cue in subtitles.cues:
        start, end = round(new_time(cue.start), 3), round(new_time(cue.end), 3)
        if start < end or cue.start == cue.end:
            cue.start, cue.end = start, end
            kept.append(cue)
        if subtitles.kind == "vtt":
            cue.text = _WORD_TIME.sub(lambda m: timestamp(new_time(seconds(m[0], ""))), cue.text)
    subtitles.cues = kept
    return subtitles.saved()


def add_subtitles(
    output: OutputContainer, path: Path, source: Stream, new_time: TimeMap, origin_s: float
) -> tuple[Stream, Iterator[Packet]] | None:
    """A stream of `output` for these subtitles and its packets, or None if it can hold none."""
    if source.codec_context is None:
        return None
    codec, held = source.codec_context.codec, output.supported_codecs
    other = next((name for name in _TEXT_CODECS if name in held), None)
    converted = codec.canonical_name not in held
    if not converted:
        stream = copy_of(source, output)
    elif other and codec.text_sub:
        stream = output.add_stream(other)
        source.codec_context.open(strict=False)
        context = cast(SubtitleCodecContext, stream.codec_context)
        context.subtitle_header = source.codec_context.subtitle_header
        context.time_base = fraction(source.time_base)
    else:
        return None

    def retimed() -> Iterator[Packet]:
        with alone(path, source.index) as (original, packets):
            tick_s, latest = fraction(original.time_base), -1
            for packet in packets:
                start, end = (
                    round(new_time(max(0.0, float(ticks * tick_s) - origin_s)) / tick_s)
                    for ticks in (packet.pts, packet.pts + (packet.duration or 0))
                )
                if packet.duration and end == start:
                    continue
                if converted:
                    cue = original.codec_context.decode2(packet)
                    if not cue:
                        continue
                    packet = stream.codec_context.encode_subtitle(cue)
                packet.pts = packet.dts = latest = max(start, latest + 1)
                packet.duration, packet.time_base, packet.stream = end - start, tick_s, stream
                yield packet

    return stream, retimed()
