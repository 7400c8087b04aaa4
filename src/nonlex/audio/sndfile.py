"""WAV, FLAC, Ogg, AIFF and their like, through libsndfile."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
import soundfile

from nonlex.audio import ogg
from nonlex.audio.source import AudioInfo, Source, check_complete, damaged

_SIGNATURES = (b"RIFF", b"RIFX", b"RF64", b"riff", b"fLaC", b"OggS", b"FORM", b".snd")
_PIECE_FRAMES = 1 << 16
_UNKNOWN_FRAMES = 1 << 62
# Programs that write to a pipe put a size of about 2 or 4 GiB in the header.
_PLACEHOLDER_BYTES = (range(0x7F000000, 0x80001000), range(0xFFFF0000, 1 << 32))
_SHORT_CHUNK = re.compile(r"(?i)(?:data|ssnd|riff|form)(?: size)? *: (\d+) \(should be (\d+)\)")
# Careless writers count a header or a pad byte twice.
_SLACK_BYTES = 64


class _Sequential(soundfile.SoundFile):  # type: ignore[misc]
    """soundfile seeks after each read of a seekable file, which restarts a lossy decoder."""

    def seekable(self) -> bool:
        return False


def open_source(file: BinaryIO, *, header_only: bool) -> Source | None:
    """Return None for a file that FFmpeg should read.

    libsndfile would stop early in joined Ogg files, and in an MP3 that states no length.
    """
    signature = file.read(4)
    file.seek(0)
    if signature not in _SIGNATURES or (signature == b"OggS" and ogg.count_streams(file) != 1):
        return None
    try:
        # By name, as Ctrl-C or a failed read inside a Python file's callbacks would be swallowed.
        name = Path(file.name).absolute()
        sound = _Sequential(name if os.name == "nt" else bytes(name))
    # soundfile raises TypeError for any name that ends in .raw.
    except (soundfile.LibsndfileError, TypeError):
        return None
    _check_log(sound.extra_info)
    if not 0 < sound.frames < _UNKNOWN_FRAMES or sound.subtype.startswith("MPEG"):
        return None
    # FFmpeg decodes Opus twice as fast.
    if sound.subtype == "OPUS" and not header_only:
        return None
    info = AudioInfo(sound.samplerate, sound.channels, sound.frames / sound.samplerate)
    return Source(info, _pieces(sound))


def _check_log(log: str) -> None:
    """libsndfile opens a truncated file as a shorter one, and says so only in its log."""
    for declared, found in (map(int, sizes) for sizes in _SHORT_CHUNK.findall(log)):
        placeholder = any(declared in sizes for sizes in _PLACEHOLDER_BYTES)
        if declared > found + _SLACK_BYTES and not placeholder:
            raise damaged(f"it holds {found} of the {declared} bytes that it declares")


def _pieces(sound: soundfile.SoundFile) -> Iterator[np.ndarray]:
    frames = 0
    with sound:
        try:
            # Asking for more than is declared would run the decoder into a trailing tag.
            while wanted := min(_PIECE_FRAMES, sound.frames - frames):
                piece = sound.read(wanted, dtype="float32", always_2d=True)
                if not len(piece):
                    break
                frames += len(piece)
                yield piece
        except soundfile.LibsndfileError as error:
            raise damaged(f"decoding fails after {frames / sound.samplerate:.1f} s") from error
        check_complete(frames / sound.samplerate, sound.frames / sound.samplerate)
