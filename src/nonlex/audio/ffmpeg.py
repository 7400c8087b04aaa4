"""MP3, M4A, Ogg and the sound tracks of videos, through PyAV."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import chain, groupby
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, cast

import av
from av.container import InputContainer
from av.stream import Disposition

from nonlex.arrays import Floats
from nonlex.audio.convert import Mixer
from nonlex.audio.sndfile import holds_more_than_declared
from nonlex.audio.sound import (
    PIECE_FRAMES,
    TAGS,
    AudioInfo,
    Damage,
    Sound,
    after,
    check_duration,
    count_in,
    damaged,
    places,
    side_by_side,
    silence,
)
from nonlex.errors import NonlexError, note

# Playlists name other files and addresses. Only formats that hold their own sound are allowed.
_OPTIONS = {
    "format_whitelist": "aac,ac3,aiff,amr,ape,asf,au,avi,caf,eac3,flac,flv,matroska,mov,mp3,"
    "mpeg,mpegts,mxf,nistsphere,ogg,w64,wav,wv",
    "protocol_whitelist": "none",
}
# Older versions of PyAV refuse a file whose tags are not UTF-8, unless they are told otherwise.
_LENIENT: dict[str, Any] = (
    {"metadata_errors": "replace"} if hasattr(InputContainer, "metadata_errors") else {}
)
_NO_LANGUAGE = (None, "", "und", "unk", "mis", "mul", "zxx")
# These have no timestamps, so FFmpeg counts frames, and a lost one would make later times early.
_UNTIMED = ("mp3", "aac", "ac3", "eac3", "amr")
# These pass over bytes that they cannot parse, and raise no error. No header is as long as given.
_LONGEST_HEADER = {
    "matroska": 64,
    "flv": 64,
    "avi": 64,
    "flac": 0,
    "ogg": 300,
    "mpegts": 0,
    "mpeg": 0,
    "asf": 1 << 13,
}
_LONGEST_MP3_FRAME, _LONGEST_OGG_PAGE = 1441, 65_307
_SEARCHED_BYTES = 1 << 24
# A fragment's header, or that of a joined file.
_MORE_MP4 = re.compile(rb"moof\0\0\0\x10mfhd|\0\0\0.ftyp", re.DOTALL)
# The identifiers of cues, tags, a seek head, chapters and attachments.
_MATROSKA_END = re.compile(rb"\x1cS\xbbk|\x12T\xc3g|\x11M\x9bt|\x10C\xa7p|\x19A\xa4i")
_OGG_START = b"OggS\0\2"
_SEEKABLE = ("mp3", "mov", "matroska", "ogg")
# A decoder needs some frames to settle after a seek.
_PREROLL_S = 0.5
_CLOCK = re.compile(r"(\d+):(\d+):(\d+\.?\d*)")
_XING = re.compile(rb"(?:Xing|Info)\0\0\0[\x01\x03\x07\x0f](....)", re.DOTALL)
# Containers round timestamps, and count an encoder's padding in a track's length.
_JITTER_S = 0.05
_PADDING_S = 0.25
_NOTABLE_PAUSE_S = 1.0


def open_container(file: BinaryIO) -> InputContainer:
    """A file opened with PyAV, such that it cannot make FFmpeg read any other."""
    options = _OPTIONS | ({"ignore_length": "1"} if holds_more_than_declared(file) else {})
    file.seek(0)
    head = file.read(200)
    if head[:189:188] == b"GG" or head[4:197:192] == b"GG":
        # Look far for the next packet after a hole in MPEG-TS.
        options["resync_size"] = str(1 << 28)
    if head[8:12] == b"AVI ":
        # This makes FFmpeg go by the index, without which a hole makes later times early.
        options["fflags"] = "+sortdts"
    file.seek(0)
    return av.open(file, "r", container_options=options, **_LENIENT)


def open_sound(
    path: Path, stack: ExitStack, track: int | None, dtype: str, start_s: float
) -> Sound:
    """The sound in a file. Time 0 is where a player starts, be it picture or sound."""
    try:
        # Each track is read on its own, so that memory is flat however they are interleaved.
        file, container = _opened(path, stack)
        numbers = _chosen(path, container, track)
        files = [(file, container), *(_opened(path, stack) for _ in numbers[1:])]
        tracks = [_Track(path, *each, number) for each, number in zip(files, numbers, strict=True)]
    except (av.FFmpegError, OSError) as error:
        raise NonlexError(
            "This is not audio in a known format, or it is damaged. Export it as WAV or FLAC."
        ) from error
    rate_hz = max(each.rate_hz for each in tracks)
    ends_s = [each.end_s for each in tracks]
    channels = tracks[0].channels if len(tracks) == 1 else len(tracks)
    info = AudioInfo(
        rate_hz, channels, max(ends_s) if all(ends_s) else 0.0, numbers, tracks[0].origin_s
    )
    if len(tracks) == 1:
        return Sound(info, tracks[0].pieces(rate_hz, dtype, start_s))
    mixed = [map(Mixer().push, each.pieces(rate_hz, dtype, start_s)) for each in tracks]
    return Sound(info, (block.astype(dtype) for block in side_by_side(mixed, PIECE_FRAMES)))


def _opened(path: Path, stack: ExitStack) -> tuple[BinaryIO, InputContainer]:
    """The file twice, so that looking at its bytes does not disturb FFmpeg."""
    ours, theirs = (stack.enter_context(path.open("rb")) for _ in range(2))
    return ours, stack.enter_context(open_container(theirs))


def _chosen(path: Path, container: InputContainer, track: int | None) -> tuple[int, ...]:
    """The numbers of the sound tracks to read."""
    streams = container.streams.audio
    if not streams:
        raise NonlexError("The file has no sound track.")
    if track is not None and not 0 <= track < len(streams):
        raise NonlexError(
            f"There is no track {track}: the file has {len(streams)}, counted from 0."
        )
    wanted = range(len(streams)) if track is None else [track]
    # A phone's spatial audio has no decoder, and a broadcast may list a track that it never sends.
    usable = [n for n in wanted if streams[n].codec_context and streams[n].codec_context.channels]
    if not usable:
        raise NonlexError("The sound is damaged, or in an unknown codec. Export it as WAV or FLAC.")
    for number in sorted({*wanted} - {*usable}):
        note(f"{path}: Track {number} cannot be decoded, and is left out.")
    languages = {n: streams[n].language for n in usable if streams[n].language not in _NO_LANGUAGE}
    if len(set(languages.values())) < 2:
        return tuple(usable)
    chosen = max(usable, key=lambda n: bool(streams[n].disposition & Disposition.default))
    listed = ", ".join(f"{n}: {language}" for n, language in languages.items())
    note(
        f"{path}: The sound tracks are in different languages ({listed}). "
        f"Only track {chosen} is read; --track chooses another."
    )
    return (chosen,)


class _Decoded(NamedTuple):
    """A frame, the byte where its packet begins, and the signs of damage since the frame before."""

    frame: av.AudioFrame
    position: int
    skipped_bytes: int
    failed: bool


class _Track:
    """One sound track on a player's timeline, with silence where it has no sound."""

    def __init__(self, path: Path, file: BinaryIO, container: InputContainer, number: int) -> None:
        self._path, self._file, self._container = path, file, container
        self._stream = container.streams.audio[number]
        self._format = container.format.name.split(",")[0]
        self._size = os.fstat(file.fileno()).st_size
        self._damage = Damage(path)
        self._pauses_s: list[float] = []
        self._mp3_start, self._mp3_frames = self._xing() if self._format == "mp3" else (0, 0)
        self._mp3_frames_per_byte: float | None = None
        self._good_packets = self._good_bytes = 0
        context = self._stream.codec_context
        if context.name in ("flac", "ac3", "eac3", "wavpack"):
            context.options = {"err_detect": "crccheck+explode"}
        self._read_to: int | None = None
        self.origin_s = self.end_s = 0.0
        decoded = self._decoded()
        first = next(decoded, None)
        self._frames: Iterator[_Decoded] = chain([first] if first else [], decoded)
        source = first.frame if first else context
        self.rate_hz, self._layout = source.sample_rate, source.layout
        self.channels = self._layout.nb_channels
        covers = sum(bool(s.disposition & Disposition.attached_pic) for s in container.streams)
        self._streams = len(container.streams) - covers
        self.origin_s, self._head_lost = self._origin(first) if first else (0.0, False)
        self._chained = self._format == "ogg" and count_in(path, _OGG_START) > self._streams
        self.end_s = self._least_s = 0.0 if self._chained else self._declared_end_s()
        if self._format == "mp3":
            # FFmpeg goes by the bit rate if there is no count, or other bytes follow the sound.
            self._least_s = self._mp3_frames * context.frame_size / self.rate_hz
            if not self._least_s or abs(self.end_s - self._least_s) > _PADDING_S:
                self.end_s = 0.0

    def pieces(self, rate_hz: int, dtype: str, start_s: float) -> Iterator[Floats]:
        """`(n, channels)` samples from `start_s` on, in the layout of the first frame."""
        now_s = self._seek(start_s)
        yield from after(self._converted(now_s, rate_hz, dtype), round((start_s - now_s) * rate_hz))
        self._damage.report()
        if self._pauses_s:
            note(f"{self._path}: The sound pauses at {places(self._pauses_s)}. Silence stands in.")

    def _seek(self, start_s: float) -> float:
        """Move to shortly before `start_s` where the format can, and return the time reached."""
        aim_s = min(start_s, self._least_s or start_s) - _PREROLL_S
        moved = aim_s > 0 and self._format in _SEEKABLE and not self._chained
        if moved:
            with suppress(av.FFmpegError):
                self._container.seek(round((self.origin_s + aim_s) * av.time_base))
            self._frames, self._head_lost = self._decoded(moved), False
        if (first := next(self._frames, None)) is None:
            return start_s if moved else 0.0
        self._frames = chain([first], self._frames)
        # Sound before the origin, such as an encoder's delay, is not played.
        return min((first.frame.time or 0.0) - self.origin_s, start_s if moved else 0.0)

    def _converted(self, now_s: float, rate_hz: int, dtype: str) -> Iterator[Floats]:
        # Joined files and broadcasts change their rate or layout on the way.
        for form, items in groupby(self._timeline(now_s), _form):
            if form is None:
                yield from silence(round(sum(items) * rate_hz), self.channels, dtype)  # type: ignore[arg-type]
                continue
            # Long frames out, as each array costs more than its samples do.
            planar = "fltp" if dtype == "float32" else "dblp"
            converter = av.AudioResampler(planar, self._layout, rate_hz, PIECE_FRAMES)
            for frame in chain(items, [None]):
                for converted in converter.resample(frame):  # type: ignore[arg-type]
                    yield cast(Floats, converted.to_ndarray().T)

    def _timeline(self, now_s: float) -> Iterator[av.AudioFrame | float]:
        """Frames, and between them the seconds that have no sound."""
        origin_s, drift_s = self.origin_s, 0.0
        longest_header = _LONGEST_HEADER.get(self._format, self._size)
        # Ogg gives a page's time at its end, so a gap shows one page late, and each is held back.
        paged, untimed = self._format == "ogg", self._format in _UNTIMED
        held: list[av.AudioFrame] = []
        page, page_s, suspect = -1, 0.0, self._head_lost
        for frame, position, skipped_bytes, failed in self._frames:
            gap_s, skipped = 0.0, skipped_bytes > longest_header
            if untimed:
                if skipped_bytes:
                    gap_s = self._frames_in(skipped_bytes) * frame.samples / frame.sample_rate
                    failed = True
            elif (time_s := frame.time) is not None:
                gap_s = time_s - origin_s - now_s
                if gap_s < -_NOTABLE_PAUSE_S:
                    # The clock of a joined file starts again.
                    origin_s, gap_s = origin_s + gap_s, 0.0
            if gap_s > (_JITTER_S if now_s and not failed else 0):
                at_s = page_s if paged else now_s
                sudden = gap_s - drift_s > _JITTER_S / 2
                if failed or (sudden and (suspect or skipped)):
                    self._damage.add(at_s, gap_s)
                elif now_s and gap_s > _NOTABLE_PAUSE_S:
                    self._pauses_s.append(at_s)
                check_duration(now_s + gap_s)
                yield gap_s
                now_s, gap_s = now_s + gap_s, 0.0
            drift_s = gap_s
            if not paged:
                suspect = False
                yield frame
            elif position in (page, -1):
                held.append(frame)
            else:
                yield from held
                held, page, page_s, suspect = [frame], position, now_s, skipped
            now_s += frame.samples / frame.sample_rate
        missing_s = self._least_s - now_s
        if missing_s > _PADDING_S and paged and suspect:
            self._damage.add(page_s, missing_s)
            yield missing_s
            now_s, missing_s = now_s + missing_s, 0.0
        yield from held
        if unread_s := self._ogg_tail_s(page, now_s) if paged else self._unread_s(now_s):
            self._damage.add(now_s, unread_s)
            yield unread_s
        elif missing_s > _PADDING_S:
            self._damage.add(now_s, missing_s, at_end=True)
            yield missing_s

    def _decoded(self, moved: bool = False) -> Iterator[_Decoded]:
        """The frames that decode. Every stream's packets are seen, to tell which bytes are not."""
        stream, context = self._stream, self._stream.codec_context
        untimed, mp3 = self._format in _UNTIMED, self._format == "mp3"
        skipped, failed, self._read_to = 0, False, None
        for packet in self._packets():
            frames, size, position = None, packet.size, packet.pos
            # The MP3 decoder would pass over zeros before a frame, and so hide the loss.
            if packet.stream is stream and not (mp3 and size and memoryview(packet)[0] != 0xFF):
                try:
                    frames = context.decode(packet if size else None)
                except av.FFmpegError:
                    failed = True
            if frames is None and untimed:
                continue
            # The encoder's delay and padding are in frames that decode to nothing.
            if frames is not None and size:
                self._good_packets += 1
                self._good_bytes += size
            if position is not None:
                if self._read_to is None:
                    late = self._mp3_frames and position - self._mp3_start > _LONGEST_MP3_FRAME
                    self._read_to = self._mp3_start + size if late and not moved else position
                if self._format == "aac":
                    position = self._find(bytes(packet), self._read_to)
                if position > self._read_to:
                    if not (untimed and self._bytes(self._read_to, 16).startswith(TAGS)):
                        skipped = max(skipped, position - self._read_to)
                    self._read_to = position
            if self._read_to is not None:
                self._read_to += size
            for frame in frames or ():
                yield _Decoded(frame, -1 if position is None else position, skipped, failed)
                skipped, failed = 0, False

    def _packets(self) -> Iterator[Any]:
        """The packets up to the end, or to bytes that end the demuxing."""
        last = None
        try:
            for packet in self._container.demux():
                if packet.size or packet.stream is self._stream:
                    last = packet
                    yield packet
        # PyAV raises IndexError after the last packet, if a stream was found on the way.
        except IndexError:
            return
        except av.FFmpegError as error:
            if last is None:
                raise
            rest = self._bytes((last.pos or 0) + last.size, 16)
            # Where the length is declared, it shows how much is lost.
            if not (self.end_s or rest.startswith(TAGS)):
                at_s = (last.pts or 0) * (last.time_base or 0) - self.origin_s
                raise damaged(f"reading fails after {at_s:.1f} s") from error

    def _bytes(self, start: int, count: int) -> bytes:
        self._file.seek(start)
        return self._file.read(count)

    def _find(self, data: bytes, start: int) -> int:
        """Where a packet is. FFmpeg's positions in raw AAC leave out the bytes that it skips."""
        if self._bytes(start, len(data)) == data:
            return start
        at = self._bytes(start, _SEARCHED_BYTES).find(data)
        return start + (at if at >= 0 else _SEARCHED_BYTES)

    def _origin(self, first: _Decoded) -> tuple[float, bool]:
        """The timestamp at which a player starts, and whether sound was lost right there."""
        origin_s = first.frame.time or 0.0
        if self._format not in _UNTIMED and (self._streams > 1 or first.failed):
            origin_s = max(0, self._container.start_time or 0) / av.time_base
        if self._format in ("matroska", "ogg", "flac") and origin_s > _JITTER_S:
            # A part of a broadcast starts late too, but has no bytes for the time before.
            share = origin_s * av.time_base / (self._container.duration or math.inf)
            if share and self._format == "flac":
                raise damaged("decoding fails in its first seconds")
            if first.position > share * self._size / 2 > 0:
                return 0.0, True
        return origin_s, False

    def _declared_end_s(self) -> float:
        """Where the track ends, or 0 in a format that does not say."""
        container, stream = self._container, self._stream
        origin_s = self.origin_s
        if self._format == "matroska":
            if clock := _CLOCK.fullmatch(stream.metadata.get("DURATION", "")):
                hours, minutes, seconds = map(float, clock.groups())
                return 3600 * hours + 60 * minutes + seconds - origin_s
            if container.duration and self._streams == 1:
                return container.duration / av.time_base - origin_s
        if self._format == "avi" and stream.time_base:
            return float(stream.frames * stream.time_base) - origin_s
        stated = self._format in ("mov", "mp3", "flac", "nistsphere", "ogg", "wv")
        if stated and stream.duration and stream.time_base:
            return float(((stream.start_time or 0) + stream.duration) * stream.time_base) - origin_s
        return 0.0

    def _xing(self) -> tuple[int, int]:
        """Where an MP3's Xing header is, and its count of frames; 0 if there is none.

        FFmpeg does not tell this count from a guess by the bit rate. Without it a file that is cut
        short would pass, and a hole at a variable bit rate could not be measured.
        """
        tag, start = self._bytes(0, 10), 0
        if tag.startswith(b"ID3"):
            start = 10 + sum(byte << 7 * (3 - index) for index, byte in enumerate(tag[6:]))
        header = _XING.search(self._bytes(start, 4096))
        return (start + header.start(), int.from_bytes(header[1], "big")) if header else (0, 0)

    def _frames_in(self, skipped_bytes: int) -> int:
        """How many frames were in some bytes: by the header's count, or else by the bit rate."""
        if self._mp3_frames and self._mp3_frames_per_byte is None:
            with ExitStack() as stack:
                again = _Track(self._path, *_opened(self._path, stack), 0)
                skipped = sum(each.skipped_bytes for each in again._frames)
            self._mp3_frames_per_byte = (self._mp3_frames - again._good_packets) / max(1, skipped)
        if self._mp3_frames_per_byte is not None and self._mp3_frames_per_byte >= 0:
            return round(skipped_bytes * self._mp3_frames_per_byte)
        return round(skipped_bytes * self._good_packets / self._good_bytes)

    def _unread_s(self, read_s: float) -> float:
        """About how many seconds follow the last packet, where damage has hidden them.

        Browsers and recorders write MP4 in fragments and WebM in clusters, with no total length.
        """
        if not self._read_to or self._format not in ("mov", "matroska"):
            return 0.0
        tail = self._bytes(self._read_to, _SEARCHED_BYTES)
        if self._format == "mov":
            hidden = bool(_MORE_MP4.search(tail))
        else:
            hidden = not self.end_s and not _MATROSKA_END.search(tail, 0, 128)
        unread_s = (self._size - self._read_to) * read_s / self._read_to
        return unread_s if hidden and unread_s > _PADDING_S else 0.0

    def _ogg_tail_s(self, last_read: int, read_s: float) -> float:
        """The seconds in a last page that was not read. Raises if the file breaks off before it.

        FFmpeg takes a file that is cut short for a shorter one. Recorders often flag no page as
        the last, so a file may end after any whole page. RFC 3533 gives the offsets.
        """
        start = max(0, self._size - 2 * _LONGEST_OGG_PAGE)
        tail = self._bytes(start, self._size - start)
        at = tail.rfind(b"OggS\0")
        header = tail[at : at + 27].ljust(27, b"\0")
        body = sum(tail[at + 27 : at + 27 + header[26]])
        if at < 0 or not (header[5] & 4 or at + 27 + header[26] + body == len(tail)):
            raise damaged(f"it breaks off after {read_s:.1f} s")
        # A packet that spans pages has the position of the page where it begins.
        unread = start + at > last_read and not header[5] & 1 and self._streams == 1
        return body * read_s / self._good_bytes if unread and self._good_bytes else 0.0


def _form(item: av.AudioFrame | float) -> tuple[str, str, int] | None:
    if isinstance(item, float):
        return None
    return item.format.name, item.layout.name, item.sample_rate
