"""Putting newly encoded H.264 and HEVC pictures between copied ones.

Two encoders' pictures can share a stream if their parameter sets have different ids, and the
stream's header lists both. smartcut does a similar job, but pins one version of PyAV, holds all
audio in memory, and writes HEVC in a form that Apple's players refuse.
"""

import re
from collections.abc import Iterable

_START_CODE = b"\0\0\0\1"
_H264_IDR, _H264_SPS, _H264_PPS = 5, 7, 8
_HEVC_IRAP = range(16, 22)
_HEVC_BLA_N_LP, _HEVC_CRA, _HEVC_VPS, _HEVC_SPS, _HEVC_PPS = 18, 21, 32, 33, 34


class Bitstream:
    """The framing of a source's H.264 or HEVC stream, which `header` (its extradata) gives."""

    def __init__(self, codec: str, header: bytes) -> None:
        self._hevc, self._header = codec == "hevc", header
        # MP4 and Matroska put a length before each unit, and transport streams a start code.
        self._length_bytes = (header[21 if self._hevc else 4] & 3) + 1 if header[0] == 1 else 0

    @property
    def free_id(self) -> int:
        """An id for x264's parameter sets: above cameras' and above those of earlier cuts."""
        return min(31, 8 + (self._header[5] & 31 if self._length_bytes else 0))

    def starts_afresh(self, packet: bytes) -> bool:
        """Whether copying can begin at this key frame, whatever comes before it."""
        kinds = map(self._kind, self._units(packet))
        return any(kind in _HEVC_IRAP if self._hevc else kind == _H264_IDR for kind in kinds)

    def resumed(self, packet: bytes) -> bytes:
        """A key frame marked as following a splice, with its leading pictures gone."""
        return self._joined(
            bytes([_HEVC_BLA_N_LP << 1 | unit[0] & 1]) + unit[1:]
            if self._hevc and self._kind(unit) == _HEVC_CRA
            else unit
            for unit in self._units(packet)
        )

    def adopted(self, encoded: bytes) -> bytes:
        """An encoder's output in the source's framing."""
        return self._joined(self._ours(encoded))

    def header_with(self, encoded: bytes) -> bytes | None:
        """The source's header with the encoder's parameter sets, or None if there is no room."""
        if not self._length_bytes:
            return self._header + self.adopted(encoded)
        if self._length_bytes < 4:
            return None
        ours, header = self._ours(encoded), self._header

        def extended(kind: int, count: int, start: int) -> tuple[int, bytes, int]:
            """A list of units' new count and bytes, and where the old one ends."""
            stop = start
            for _ in range(count):
                stop += 2 + int.from_bytes(header[stop : stop + 2])
            new = [len(u).to_bytes(2) + u for u in ours if self._kind(u) == kind]
            new = [unit for unit in new if unit not in header[start:stop]]
            return count + len(new), header[start:stop] + b"".join(new), stop

        if not self._hevc:
            count, sequences, at = extended(_H264_SPS, header[5] & 31, 6)
            number, pictures, at = extended(_H264_PPS, header[at], at + 1)
            lists = bytes([0xE0 | count]) + sequences + bytes([number]) + pictures
            return header[:5] + lists + header[at:] if count < 24 else None
        merged, at = header[:23], 23
        for _ in range(header[22]):
            kind, first = header[at] & 63, header[at : at + 1]
            count, units, at = extended(kind, int.from_bytes(header[at + 1 : at + 3]), at + 3)
            # There is one spare id, and an earlier cut with other settings may have taken it.
            if kind == _HEVC_SPS and count > 2:
                return None
            merged += first + count.to_bytes(2) + units
        return merged

    def _kind(self, unit: bytes) -> int:
        return unit[0] >> 1 & 63 if self._hevc else unit[0] & 31

    def _units(self, packet: bytes) -> list[bytes]:
        if not self._length_bytes:
            return _between_start_codes(packet)
        units, at = [], 0
        while at < len(packet):
            start = at + self._length_bytes
            at = start + int.from_bytes(packet[at:start])
            units.append(packet[start:at])
        return [unit for unit in units if unit]

    def _joined(self, units: Iterable[bytes]) -> bytes:
        size = self._length_bytes
        return b"".join((len(u).to_bytes(size) if size else _START_CODE) + u for u in units)

    def _ours(self, encoded: bytes) -> list[bytes]:
        units = _between_start_codes(encoded)
        return [_renumbered(unit, self._kind(unit)) for unit in units] if self._hevc else units


def _between_start_codes(data: bytes) -> list[bytes]:
    return [unit for part in data.split(b"\0\0\1") if (unit := part.rstrip(b"\0"))]


def _renumbered(unit: bytes, kind: int) -> bytes:
    """One of x265's units with every parameter set's id 15, for x265 can only write 0.

    In Exp-Golomb code 15 is exactly a byte longer than 0, so all that follows stays aligned.
    The places are those of ITU-T H.265, 7.3.2 and 7.3.6, for a stream with one sub-layer.
    """
    if kind > _HEVC_PPS:
        return unit
    payload = unit[2:].replace(b"\0\0\3", b"\0\0")
    bits = "".join(f"{byte:08b}" for byte in payload[:14])
    if kind in (_HEVC_VPS, _HEVC_SPS):
        bits = "1111" + bits[4:]
    places = {_HEVC_VPS: [], _HEVC_SPS: [104], _HEVC_PPS: [1, 0]}
    for place in places.get(kind, [2 if kind in _HEVC_IRAP else 1]):
        bits = bits[:place] + "000010000" + bits[place + 1 :]
    payload = int(bits, 2).to_bytes(len(bits) // 8) + payload[14:]
    return unit[:2] + re.sub(rb"\x00\x00(?=[\x00-\x03])", b"\0\0\3", payload)
