"""Checking Ogg pages. Decoders skip a bad one in silence, and all later times are then early."""

import struct
import zlib
from typing import BinaryIO

from nonlex.audio.source import damaged

# RFC 3533: signature, version, flags, position, stream, page number, checksum, segment count.
_HEADER = struct.Struct("<4sBBqIIIB")
_FIRST_PAGE, _LAST_PAGE = 2, 4
_MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


def count_streams(file: BinaryIO) -> int:
    """How many streams the file has, side by side or joined. Raises if a page is not sound.

    Recorders often flag no page as the last, so a file may end after any whole page.
    """
    streams, flags = 0, 0
    while header := file.read(_HEADER.size):
        if not header.startswith(b"OggS") and flags & _LAST_PAGE:
            break
        *_, flags, _, _, _, checksum, segments = _HEADER.unpack(header.ljust(_HEADER.size))
        sizes = file.read(segments)
        page = header[:22] + bytes(4) + header[26:] + sizes + file.read(sum(sizes))
        if not header.startswith(b"OggS") or _checksum(page) != checksum:
            raise damaged(f"the page before byte {file.tell()} is not sound")
        streams += bool(flags & _FIRST_PAGE)
    file.seek(0)
    return streams


def _checksum(page: bytes) -> int:
    """Ogg's CRC is zlib's with the bits mirrored and nothing inverted."""
    crc = zlib.crc32(page.translate(_MIRRORED), 0xFFFFFFFF) ^ 0xFFFFFFFF
    return int.from_bytes(crc.to_bytes(4, "little").translate(_MIRRORED), "big")
