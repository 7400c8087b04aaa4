"""Carrying tags, cover art and chapters from a source to its edited copy."""

import base64
import re
import struct
from collections.abc import Mapping
from fractions import Fraction
from pathlib import Path
from typing import Any

import mutagen
from av.container import InputContainer, OutputContainer
from mutagen.flac import Picture
from mutagen.id3 import ID3
from mutagen.mp4 import MP4Tags

from nonlex.editing.plan import TimeMap
from nonlex.editing.streams import Packet, Stream, alone, copy_of, fraction, is_cover

# Lengths, sizes and encoders' notes, which would be wrong after a cut.
_STALE = re.compile(
    r"(?i)(.*iTunSMPB.*|TLEN|ETCO|MLLT|ASPI|SEEK|SYLT.*|encoder|major_brand|minor_version"
    r"|compatible_brands|(DURATION|BPS|NUMBER_OF_\w+|_STATISTICS_\w+)(-\w+)?)"
)
_OGG = ("ogg", "oga", "opus")
_FRONT_COVER = 3
_NO_OFFSET = 0xFFFFFFFF


def fresh(tags: Mapping[str, str]) -> dict[str, str]:
    """The tags that still hold. Bytes that are not UTF-8, as in many WAV files, become Latin-1."""
    return {
        key: re.sub("[\udc80-\udcff]", lambda byte: chr(ord(byte[0]) & 255), value)
        for key, value in tags.items()
        if not _STALE.fullmatch(key)
    }


def chapters(source: InputContainer, new_time: TimeMap) -> list[Any]:
    """The chapters with new times in milliseconds, less any that is cut whole."""
    retimed = []
    for chapter in source.chapters():
        tick_s = fraction(chapter["time_base"])
        old = chapter["start"], max(chapter["start"], chapter["end"])
        start, end = (round(1000 * new_time(float(ticks * tick_s))) for ticks in old)
        if start < end or old[0] == old[1]:
            retimed.append(chapter | {"start": start, "end": end, "time_base": Fraction(1, 1000)})
    return retimed


def describe(
    output: OutputContainer, path: Path, source: InputContainer, new_time: TimeMap
) -> list[Packet]:
    """Give `output` the source's tags, chapters and attachments. Return the covers' packets."""
    name, retimed = output.format.name, chapters(source, new_time)
    # Ogg keeps a file's tags on its first stream.
    own = source.streams.audio[0].metadata if source.format.name == "ogg" else {}
    output.metadata.update(fresh(source.metadata | own))
    if name == "wav" and "comment" in output.metadata:
        output.metadata["description"] = output.metadata["comment"]
    # FFmpeg writes no chapters into FLAC, and rounds their seconds wrongly in Ogg.
    if name in ("flac", *_OGG):
        for number, chapter in enumerate(retimed):
            minutes, ms = divmod(chapter["start"], 60_000)
            key = f"CHAPTER{number:03}"
            output.metadata[key] = f"{minutes // 60:02}:{minutes % 60:02}:{ms / 1000:06.3f}"
            output.metadata[f"{key}NAME"] = chapter["metadata"].get("title", "")
    else:
        output.set_chapters(retimed)
    packets = []
    for stream in source.streams:
        if stream.type == "attachment" and name == "matroska":
            attachment: Stream = stream
            mime = attachment.mimetype or "application/octet-stream"
            output.add_attachment(attachment.name or "attachment", mime, attachment.data)
        elif is_cover(stream):
            packets += _cover(output, path, stream)
    return packets


def _cover(output: OutputContainer, path: Path, stream: Stream) -> list[Packet]:
    with alone(path, stream.index) as (_, packets):
        packet = next(packets, None)
    codec, name = stream.codec_context.codec.canonical_name, output.format.name
    if packet is None:
        return []
    kind = "jpeg" if codec == "mjpeg" else codec
    if name == "matroska":
        filename = stream.metadata.get("filename", f"cover.{kind}")
        output.add_attachment(filename, f"image/{kind}", bytes(packet))
    elif name in _OGG:
        picture: Any = Picture()
        picture.data, picture.mime, picture.type = bytes(packet), f"image/{kind}", _FRONT_COVER
        output.metadata["METADATA_BLOCK_PICTURE"] = base64.b64encode(picture.write()).decode()
    elif name in ("mp3", "flac", "aiff", "mp4") and kind in ("jpeg", "png"):
        packet.stream = copy = copy_of(stream, output)
        copy.disposition = stream.disposition
        copy.metadata.update(stream.metadata)
        packet.pts = packet.dts = 0
        return [packet]
    return []


def restore(path: Path, written: Path, new_time: TimeMap) -> None:
    """Copy ID3 and iTunes tags as they are, where both files take the same kind.

    FFmpeg drops or renames those that it has no word for, such as chapters' links and pictures.
    """
    try:
        source, copy = mutagen.File(path), mutagen.File(written)
    # FFmpeg reads some tags that mutagen takes for damaged, and has copied what it understood.
    except mutagen.MutagenError:
        return
    if source is None or type(source) is not type(copy):
        return
    if not isinstance(tags := source.tags, ID3 | MP4Tags) or not tags:
        return
    # Phones number their tags by a table of names, which FFmpeg has written anew.
    if any(key.startswith("\0") for key in tags):
        return
    if copy.tags is None:
        copy.add_tags()
    copy.tags.clear()
    for key, value in tags.items():
        if key.startswith("CHAP"):
            value.start_time = round(1000 * new_time(value.start_time / 1000))
            value.end_time = round(1000 * new_time(value.end_time / 1000))
            value.start_offset = value.end_offset = _NO_OFFSET
        if not _STALE.fullmatch(key):
            copy.tags[key] = value
    if older := isinstance(tags, ID3) and tags.version < (2, 4):
        copy.tags.update_to_v23()
    try:
        copy.save(**{"v2_version": 3} if older else {})
    except mutagen.MutagenError as error:
        raise OSError(str(error)) from error


def append_cues(written: Path, retimed: list[Any], rate_hz: int) -> None:
    """Add chapters to a WAV file as cue points, which FFmpeg reads and does not write."""

    def chunk(name: bytes, body: bytes) -> bytes:
        return name + struct.pack("<I", len(body)) + body + b"\0" * (len(body) % 2)

    points, names = struct.pack("<I", len(retimed)), b"adtl"
    for number, chapter in enumerate(retimed, 1):
        sample = min(round(chapter["start"] * rate_hz / 1000), _NO_OFFSET)
        points += struct.pack("<II4sIII", number, sample, b"data", 0, 0, sample)
        title = chapter["metadata"].get("title", "").encode(errors="replace")
        names += chunk(b"labl", struct.pack("<I", number) + title + b"\0")
    with written.open("r+b") as file:
        large = file.read(4) == b"RF64"
        file.seek(0, 2)
        file.write(chunk(b"cue ", points) + chunk(b"LIST", names))
        size = file.tell() - 8
        file.seek(20 if large else 4)
        file.write(size.to_bytes(8 if large else 4, "little"))
