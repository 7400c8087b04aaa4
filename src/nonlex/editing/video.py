"""Cutting a picture stream: copy what can be copied, and encode only the frames after each cut."""

from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import groupby
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.codec.context import Flags
from av.container import OutputContainer

from nonlex.arrays import Array
from nonlex.editing.bitstream import Bitstream
from nonlex.editing.plan import TimeMap
from nonlex.editing.streams import (
    Packet,
    Stream,
    alone,
    copied,
    copy_of,
    display_matrix,
    fraction,
    frame_rate,
    held_codecs,
)
from nonlex.errors import NonlexError
from nonlex.threads import cores

_VPX = {"b": "20M", "deadline": "good", "cpu-used": "5", "auto-alt-ref": "0"}
# Each at a quality where a second generation is hard to see.
ENCODERS: dict[str, tuple[str, dict[str, str]]] = {
    "h264": ("libx264", {"crf": "18", "preset": "veryfast"}),
    "hevc": ("libx265", {"crf": "20", "preset": "veryfast"}),
    "vp9": ("libvpx-vp9", _VPX | {"crf": "24", "row-mt": "1"}),
    "vp8": ("libvpx", _VPX | {"crf": "8"}),
    "av1": ("libsvtav1", {"crf": "26", "preset": "10"}),
    "mpeg4": ("mpeg4", {"qmin": "2", "qmax": "3"}),
    "mpeg2video": ("mpeg2video", {"qmin": "2", "qmax": "3"}),
}
_JOINABLE = ("h264", "hevc", "vp9", "vp8")
_PROGRESSIVE = 1


@dataclass(frozen=True)
class _Index:
    """A stream's packets, in the file's order, and its frames, in the order shown.

    `ranks` gives each packet's frame. `keys` are the packets where decoding can begin, and
    `entries` those where copying can. Without `stamped` the times are the packets' in turn.
    """

    ticks: Array
    shown: Array
    last_ticks: int
    ranks: Array
    keys: Array
    entries: Array
    stamped: bool


def _index(path: Path, number: int, bitstream: Bitstream | None) -> _Index:
    ticks, hidden, keys, entries = array("q"), [], array("q"), array("q")
    stamped, last = True, (-(1 << 62), 0)
    with alone(path, number) as (stream, packets):
        # AVI holds no times of presentation, so FFmpeg's are guesses.
        guessed = stream.container.format.name == "avi" and stream.codec_context.has_b_frames
        for place, packet in enumerate(packets):
            stamped &= packet.pts is not None and not guessed
            known = packet.dts if packet.pts is None or guessed else packet.pts
            ticks.append(sum(last) if known is None else known)
            last = max(last, (ticks[-1], packet.duration or 0))
            if packet.is_discard:
                hidden.append(place)
            if packet.is_keyframe:
                keys.append(place)
                if bitstream is None or bitstream.starts_afresh(bytes(packet)):
                    entries.append(place)
    order = np.argsort(ticks, kind="stable")
    ranks = order.argsort()
    shown = np.ones(len(order), bool)
    shown[ranks[hidden]] = False
    return _Index(
        np.array(ticks)[order], shown, last[1], ranks, np.array(keys), np.array(entries), stamped
    )


def retimed(edges_s: Array, new_time: TimeMap, frame_s: float | None) -> tuple[Array, Array]:
    """The new times of the frames' edges, and which frames stay.

    Each cut moves to the nearest edge of a frame and keeps its length, so a steady rate stays
    steady and no error adds up. A long frame of a variable rate is shortened.
    """
    if frame_s:
        first_s = edges_s[0]
        moves = [
            (first_s - start + frame_s / 2) % frame_s - frame_s / 2 for start, _ in new_time.cuts
        ]
        new_time = TimeMap((a + m, b + m) for (a, b), m in zip(new_time.cuts, moves, strict=True))
    new_s = np.fromiter((new_time(max(0.0, edge_s)) for edge_s in edges_s), float, len(edges_s))
    return new_s, np.diff(new_s) > np.minimum(np.diff(edges_s), frame_s or 0.01) / 2


def _copies(index: _Index, kept: Array, leading: bool) -> Iterator[tuple[int, int, int, int]]:
    """The runs to copy: the first packet and frame of each, and those after its last.

    A run's packets need none outside it, and hold an unbroken row of frames. If it may have
    `leading` frames, shown before its key frame, they are left for the encoder.
    """
    stop, ranks = 0, index.ranks
    for start in map(int, index.entries):
        first = int(ranks[start])
        if start < stop or not kept[first]:
            continue
        if not leading and (ranks[start + 1 : start + 2] < first).any():
            continue
        last, count, after = first, 0, first
        for place in range(start, len(ranks)):
            if (rank := int(ranks[place])) >= first:
                if not kept[rank]:
                    break
                last, count = max(last, rank), count + 1
                if last + 1 - first == count:
                    stop, after = place + 1, last + 1
        yield start, first, stop, after


def _decoded(path: Path, number: int, index: _Index, wanted: Array) -> Iterator[tuple[int, Any]]:
    """The `wanted` frames with their ranks, from as few packets as will give them."""
    needed = np.ones(len(wanted), bool)
    if index.stamped and len(index.keys):
        needed[:] = False
        places = np.flatnonzero(wanted[index.ranks])
        groups = np.searchsorted(index.ranks[index.keys], index.ranks[places], "right") - 1
        for group, place in dict(zip(groups.tolist(), places.tolist(), strict=True)).items():
            needed[index.keys[group] if group >= 0 else 0 : place + 1] = True

    def frames() -> Iterator[Any]:
        with alone(path, number) as (stream, packets):
            decoder = stream.codec_context
            decoder.thread_type, decoder.thread_count = "AUTO", min(cores(), 4)
            for need, group in groupby(zip(needed, packets, strict=False), lambda pair: pair[0]):
                if need:
                    for _, packet in group:
                        yield from decoder.decode(packet)
                    yield from decoder.decode(None)
                    decoder.flush_buffers()

    for count, frame in enumerate(frames()):
        rank = int(index.ticks.searchsorted(frame.pts)) if index.stamped else count
        if rank < len(wanted) and wanted[rank]:
            yield rank, frame


def _configure(encoder: Any, source: Stream, codec: str, tuning: str = "") -> None:
    """Give an encoder the size, timing and colour of `source`."""
    context, options = source.codec_context, dict(ENCODERS[codec][1])
    formats = [format.name for format in encoder.codec.video_formats]
    encoder.pix_fmt = context.pix_fmt if context.pix_fmt in formats else "yuv420p"
    encoder.width, encoder.height = context.width, context.height
    if codec in ("h264", "hevc", "av1") and "444" not in encoder.pix_fmt:
        encoder.width, encoder.height = context.width & ~1, context.height & ~1
    encoder.framerate = rate = frame_rate(source) or Fraction(30)
    encoder.time_base = 1 / rate if codec.startswith("mpeg") else fraction(source.time_base)
    if source.sample_aspect_ratio:
        encoder.sample_aspect_ratio = fraction(source.sample_aspect_ratio)
    if not context.format.is_rgb:
        encoder.color_range, encoder.colorspace = context.color_range, context.colorspace
    encoder.color_primaries, encoder.color_trc = context.color_primaries, context.color_trc
    encoder.thread_type, encoder.thread_count = "AUTO", min(cores(), 8)
    encoder.gop_size = round(min(float(rate), 60) * 5)
    if context.field_order > _PROGRESSIVE:
        options["flags"] = "+ildct+ilme"
    if codec == "h264":
        options["x264-params"] = "stitchable=1" + tuning
        if context.profile in ("Baseline", "Constrained Baseline", "Main") and tuning:
            options["profile"] = context.profile.split()[-1].lower()
    elif codec == "hevc":
        options["x265-params"] = "log-level=none:info=0" + tuning
    encoder.options = options


class _Cutter:
    """One picture stream under a plan."""

    def __init__(self, path: Path, source: Stream, new_time: TimeMap, origin_s: float) -> None:
        self._path, self._source = path, source
        self.codec = source.codec_context.codec.canonical_name
        header = source.codec_context.extradata
        self._bitstream = (
            Bitstream(self.codec, header) if self.codec in ("h264", "hevc") and header else None
        )
        self._index = index = _index(path, source.index, self._bitstream)
        if not len(index.ticks):
            raise NonlexError(f"{path}: its picture has no frames. Write the sound alone, as WAV.")
        self._tick_s, rate = fraction(source.time_base), frame_rate(source)
        self._step = max(1, round(1 / (rate or 30) / self._tick_s))
        edges = np.append(index.ticks, index.ticks[-1] + (index.last_ticks or self._step))
        new_s, kept = retimed(
            edges * float(self._tick_s) - origin_s, new_time, float(1 / rate) if rate else None
        )
        self._kept = kept & index.shown
        # The kept frames' new times, the last one's end, and each frame's place among them.
        last = np.flatnonzero(self._kept)[-1:] + 1
        times_s = np.append(new_s[:-1][self._kept], new_s[last])
        self._ticks = np.rint(times_s / float(self._tick_s)).astype(np.int64)
        self._places = np.cumsum(self._kept) - 1
        self._delay = int((np.arange(len(index.ranks)) - index.ranks).max())

    def joined(self, output: OutputContainer) -> tuple[Stream, Iterator[Packet]] | None:
        """The stream as copied runs with encoded ones between, if its codec allows that."""
        index, context = self._index, self._source.codec_context
        if not index.stamped or not np.diff(index.ticks).all():
            return None
        runs = list(_copies(index, self._kept, leading=self.codec == "hevc"))
        wanted = self._kept.copy()
        for _, first, _, after in runs:
            wanted[first:after] = False
        header = context.extradata
        if wanted.any():
            if not runs or self.codec not in _JOINABLE or context.field_order > _PROGRESSIVE:
                return None
            encoder = self._encoder()
            if encoder.pix_fmt != context.pix_fmt:
                return None
            if self.codec in ("h264", "hevc"):
                header = self._bitstream and self._bitstream.header_with(encoder.extradata)
                if not header:
                    return None
        stream = copy_of(self._source, output)
        if self._bitstream:
            stream.codec_context.extradata = header
        return stream, self._in_turn(stream, runs, wanted)

    def _encoder(self) -> Any:
        encoder: Any = av.CodecContext.create(ENCODERS[self.codec][0], "w")
        # Frames may be reordered no further than the source's are.
        tuning = ":bframes=0" if self._delay < 2 else ":bframes=3"
        if self._bitstream and self.codec == "h264":
            tuning += f":sps-id={self._bitstream.free_id}"
        _configure(encoder, self._source, self.codec, tuning)
        encoder.flags |= Flags.global_header
        encoder.open()
        return encoder

    def _in_turn(
        self, stream: Stream, runs: list[tuple[int, int, int, int]], wanted: Array
    ) -> Iterator[Packet]:
        firsts = np.array([first for _, first, _, _ in runs], int)
        frames = _decoded(self._path, self._source.index, self._index, wanted)
        # Each group of frames comes before the run with its number.
        groups = groupby(frames, lambda pair: int(firsts.searchsorted(pair[0])))
        number, group = next(groups, (-1, None))
        with alone(self._path, self._source.index) as (_, packets):
            source, sent = enumerate(packets), 0
            for turn, run in enumerate([*runs, None]):
                if group and number == turn:
                    for packet in self._encoded(group):
                        yield self._stamped(packet, stream, sent)
                        sent += 1
                    number, group = next(groups, (-1, None))
                for packet in self._run(source, *run[:3]) if run else ():
                    yield self._stamped(packet, stream, sent)
                    sent += 1

    def _run(
        self, source: Iterator[tuple[int, Packet]], start: int, first: int, stop: int
    ) -> Iterator[Packet]:
        for place, packet in source:
            if place >= start and (rank := self._index.ranks[place]) >= first:
                if place == start and self._bitstream:
                    packet = _holding(self._bitstream.resumed(bytes(packet)), packet)
                packet.pts = int(self._ticks[self._places[rank]])
                yield packet
            if place + 1 == stop:
                return

    def _encoded(self, frames: Iterator[tuple[int, Any]]) -> Iterator[Packet]:
        encoder = self._encoder()
        for packet in self._through(encoder, frames):
            if self._bitstream:
                sets = encoder.extradata if packet.is_keyframe else b""
                packet = _holding(self._bitstream.adopted(sets + bytes(packet)), packet)
            yield packet

    def _through(self, encoder: Any, frames: Iterator[tuple[int, Any]]) -> Iterator[Packet]:
        tick_s, latest = fraction(encoder.time_base), -1
        for rank, frame in frames:
            pts = round(int(self._ticks[self._places[rank]]) * self._tick_s / tick_s)
            if pts > latest:
                frame.pts = latest = pts
                frame.time_base, frame.pict_type = tick_s, 0
                yield from encoder.encode(frame)
        yield from encoder.encode(None)

    def _stamped(self, packet: Packet, stream: Stream, sent: int) -> Packet:
        """Decoding runs a fixed number of frames ahead of showing, across every join."""
        behind = sent - self._delay
        packet.dts = int(self._ticks[max(0, behind)]) + min(0, behind) * self._step
        place = self._ticks.searchsorted(packet.pts)
        packet.duration = int(self._ticks[place + 1]) - packet.pts
        packet.stream, packet.time_base = stream, self._tick_s
        return packet

    def encoded(self, output: OutputContainer, codec: str) -> tuple[Stream, Iterator[Packet]]:
        """The stream encoded anew from end to end."""
        stream: Stream = output.add_stream(ENCODERS[codec][0])
        _configure(stream.codec_context, self._source, codec)
        stream.time_base = stream.codec_context.time_base
        if codec == "hevc" and output.format.name in ("mp4", "mov"):
            stream.codec_context.codec_tag = "hvc1"
        if matrix := display_matrix(self._path, self._source.index):
            stream.set_display_matrix(matrix)

        def packets_out() -> Iterator[Packet]:
            frames = _decoded(self._path, self._source.index, self._index, self._kept)
            for packet in self._through(stream.codec_context, frames):
                packet.stream = stream
                yield packet

        return stream, packets_out()


def _holding(data: bytes, like: Packet) -> Packet:
    packet = av.Packet(len(data))
    packet.update(data)
    packet.pts, packet.is_keyframe = like.pts, like.is_keyframe
    return packet


def add_picture(
    output: OutputContainer,
    path: Path,
    source: Stream,
    new_time: TimeMap,
    origin_s: float,
    reencode: bool = False,
) -> tuple[Stream, Iterator[Packet]]:
    """A stream of `output` for the picture `source` of `path`, and its packets after the cuts."""
    if source.codec_context is None:
        raise NonlexError(f"{path}: its picture's codec is unknown. Write the sound alone, as WAV.")
    codec, held = source.codec_context.codec.canonical_name, held_codecs(output)
    may_copy = codec in held and not reencode
    if may_copy and not new_time.cuts:
        stream = copy_of(source, output)
        return stream, copied(path, source.index, stream, origin_s)
    cutter = _Cutter(path, source, new_time, origin_s)
    if may_copy and (joined := cutter.joined(output)):
        return joined
    usable = (name for name in (codec, *ENCODERS) if name in ENCODERS and name in held)
    return cutter.encoded(output, next(usable))
