"""Writing a recording or a video as a plan leaves it, with all of its streams in step."""

import heapq
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path

import av
from av.container import InputContainer, OutputContainer

from nonlex.audio import decode
from nonlex.editing import tags
from nonlex.editing.audio import add_sound, sample_bits
from nonlex.editing.plan import Plan
from nonlex.editing.splicing import spliced
from nonlex.editing.streams import Packet, Stream, frame_rate, opened, pictures
from nonlex.editing.subtitles import add_subtitles
from nonlex.editing.video import add_picture
from nonlex.errors import NonlexError, note

_ONE_TRACK = (
    *(".wav", ".mp3", ".flac", ".aac", ".ogg", ".oga", ".opus"),
    *(".aif", ".aiff", ".caf", ".w64", ".au", ".wma"),
)
_TRACKS = (".m4a", ".m4b", ".mka")
_VIDEO = (".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".ts", ".mts", ".m2ts", ".flv")
SUFFIXES = (*_ONE_TRACK, *_TRACKS, *_VIDEO)
# FFmpeg's choice for these is the iPod's, which takes neither HEVC nor a cover from PyAV.
_MUXERS = dict.fromkeys((".m4v", ".m4a", ".m4b"), "mp4")


def frame_length_s(path: Path, output: Path) -> float | None:
    """The length of a frame of the picture that `output` will get, if any."""
    if output.suffix.lower() not in _VIDEO:
        return None
    with opened(path) as source:
        rate = next(map(frame_rate, pictures(source)), None)
    return float(1 / rate) if rate else None


def kept_tracks(path: Path, output: Path, track: int | None) -> list[int]:
    """The numbers of the sound tracks that go into `output`."""
    with opened(path) as source:
        tracks = [n for n, stream in enumerate(source.streams.audio) if stream.codec_context]
        if lost := len(source.streams.audio) - len(tracks):
            note(f"{path}: {lost} of its sound tracks cannot be decoded, and will be left out.")
    if len(tracks) < 2 or output.suffix.lower() not in _ONE_TRACK:
        return tracks
    if track is None:
        raise NonlexError(
            f"{path} has {len(tracks)} sound tracks, and {output} can hold one. "
            "Choose it with --track, or write a .mka or .m4a file."
        )
    return [track]


def write_media(
    path: Path,
    scratch: Path,
    plan: Plan,
    tracks: list[int],
    reencode: bool,
    advance: Callable[[float], object],
) -> None:
    """Write the edited `path` to `scratch`, in the format of its suffix."""
    suffix = scratch.suffix.lower()
    touched = any(edit.touches(path, track) for edit in plan.edits for track in tracks)
    if not (touched or reencode) and suffix == path.suffix.lower():
        shutil.copyfile(path, scratch)
        return
    try:
        with ExitStack() as stack:
            source = stack.enter_context(opened(path))
            # An absolute path is never taken for a protocol, whatever colons it holds.
            output = av.open(
                str(scratch.absolute()), "w", _MUXERS.get(suffix), _muxing(source, suffix)
            )
            stack.enter_context(output)
            queues = _add_streams(output, suffix, path, source, plan, tracks, reencode, stack)
            covers = tags.describe(output, path, source, plan.new_time)
            output.start_encoding()
            output.mux(covers)
            reported_s = 0.0
            for time_s, packet in heapq.merge(*map(_timed, queues), key=lambda pair: pair[0]):
                output.mux_one(packet)
                if time_s > reported_s + 1:
                    advance(time_s - reported_s)
                    reported_s = time_s
            chapters = tags.chapters(source, plan.new_time)
            rate_hz = source.streams.audio[tracks[0]].codec_context.sample_rate
    except OSError:
        raise
    except av.FFmpegError as error:
        raise NonlexError(
            f"{path} cannot be written as {suffix} ({error.strerror}). "
            "If it plays to its end, try .mkv for video or .wav for sound."
        ) from error
    if chapters and suffix == ".wav":
        tags.append_cues(scratch, chapters, rate_hz)
    tags.restore(path, scratch, plan.new_time)


def _muxing(source: InputContainer, suffix: str) -> dict[str, str]:
    if suffix == ".wav":
        return {"rf64": "auto", "write_bext": str(int("time_reference" in source.metadata))}
    if suffix in (".mp3", ".aif", ".aiff"):
        return {"id3v2_version": "3"} | ({} if suffix == ".mp3" else {"write_id3v2": "1"})
    if suffix in (".mp4", ".m4v", ".mov", ".m4a", ".m4b"):
        # Phones name their tags in a scheme that excludes the usual one.
        phone = any(key.startswith("com.") for key in source.metadata)
        brand = {"brand": f"{suffix[1:].upper()} "} if suffix in _MUXERS else {}
        return {"movflags": "+faststart" + "+use_metadata_tags" * phone} | brand
    return {}


def _add_streams(
    output: OutputContainer,
    suffix: str,
    path: Path,
    source: InputContainer,
    plan: Plan,
    tracks: list[int],
    reencode: bool,
    stack: ExitStack,
) -> list[Iterator[Packet]]:
    """Add each stream that is kept to `output`, in the source's order, and return its packets."""
    numbers = {source.streams.audio[track].index: track for track in tracks}
    moving = {stream.index for stream in pictures(source) if suffix in _VIDEO}
    with decode.opened(path, track=tracks[0]) as sound:
        origin_s = sound.info.origin_s
    queues = []
    stream: Stream
    for stream in source.streams:
        added = None
        if (track := numbers.get(stream.index)) is not None:
            dtype = "float64" if sample_bits(stream) > 24 else "float32"
            info, pieces = stack.enter_context(decode.opened(path, track=track, dtype=dtype))
            edits = [edit for edit in plan.edits if edit.touches(path, track)]
            blocks = spliced(pieces, info.rate_hz, edits, plan.new_time.cuts)
            added = add_sound(output, suffix, stream, blocks, info.rate_hz, info.channels, stack)
        elif stream.index in moving:
            added = add_picture(output, path, stream, plan.new_time, origin_s, reencode)
        elif stream.type == "subtitle" and suffix in _VIDEO:
            added = add_subtitles(output, path, stream, plan.new_time, origin_s)
            if not added:
                note(f"{path}: a {suffix} file cannot hold its subtitles. To keep them, use .mkv.")
        if added:
            copy, packets = added
            copy.metadata.update(tags.fresh(stream.metadata))
            copy.disposition = stream.disposition
            queues.append(packets)
    return queues


def _timed(packets: Iterator[Packet]) -> Iterator[tuple[float, Packet]]:
    for packet in packets:
        yield (packet.dts or 0) * float(packet.time_base), packet
