"""Input devices, through sounddevice and PortAudio."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np

from nonlex.arrays import Floats
from nonlex.audio.feed import IDLE, PATIENCE_S, PIECE_S, Feed, Piece
from nonlex.audio.pcm_layout import check_channels
from nonlex.audio.resample import check_rate
from nonlex.audio.timeline import Timeline
from nonlex.errors import NonlexError
from nonlex.wording import counted

# How far the reader may fall behind before audio is dropped.
BACKLOG_S = 30.0
# Bluetooth headsets take a few seconds to start.
STALL_S = 5.0
_LIST = "`nonlex stream --list-devices` lists them."


@dataclass(frozen=True)
class Device:
    number: int
    name: str
    system: str
    channels: int
    rate_hz: int
    default: bool


def _sounddevice() -> Any:
    try:
        import sounddevice
    except ImportError as error:
        raise NonlexError(
            'The microphone needs the mic extra. In a clone of nonlex, run: pip install ".[mic]"'
        ) from error
    except OSError as error:
        raise NonlexError(
            "The microphone needs the PortAudio library. Install libportaudio2 on Debian or "
            "Ubuntu, and portaudio elsewhere."
        ) from error
    return sounddevice


def devices() -> list[Device]:
    """Every device that can record. Raises if there is none."""
    library = _sounddevice()
    found = [
        Device(
            each["index"],
            each["name"],
            library.query_hostapis(each["hostapi"])["name"],
            each["max_input_channels"],
            round(each["default_samplerate"]),
            each["index"] == library.default.device[0],
        )
        for each in library.query_devices()
        if each["max_input_channels"]
    ]
    if not found:
        raise NonlexError(
            "No input device was found. Plug in a microphone, or give a file or a pipe to --input."
        )
    return found


def choose(available: list[Device], wanted: int | str | None) -> Device:
    """By number, by name or by a part of one name. None is the system's default."""
    if wanted is None:
        return next((device for device in available if device.default), available[0])
    text = str(wanted).casefold()
    if text.isdecimal():
        found = [device for device in available if device.number == int(text)]
    else:
        found = [device for device in available if text in device.name.casefold()]
        found = [device for device in found if text == device.name.casefold()][:1] or found
    if not found:
        raise NonlexError(f"There is no input device {wanted!r}. {_LIST}")
    if len(found) > 1:
        numbers = ", ".join(str(device.number) for device in found)
        raise NonlexError(f"{wanted!r} fits the input devices {numbers}. Give one number. {_LIST}")
    return found[0]


class _Capture:
    """Carries blocks from PortAudio's thread, which must never wait, to the reader's."""

    def __init__(self, rate_hz: float) -> None:
        self._rate_hz, self._timeline = rate_hz, Timeline(rate_hz)
        self._blocks: SimpleQueue[tuple[int, Floats]] = SimpleQueue()
        self._dropping = False

    def receive(self, block: Floats, _count: int, _times: object, status: Any) -> None:
        placed = self._timeline.place(np.array(block), time.monotonic(), status.input_overflow)
        # Dropping goes on until the reader has caught up, which makes one gap instead of many.
        waiting_s = self._blocks.qsize() * PIECE_S
        self._dropping = waiting_s >= BACKLOG_S or (self._dropping and waiting_s > 0)
        if not self._dropping:
            for each in placed:
                self._blocks.put(each)

    def pieces(self, stream: Any, name: str) -> Iterator[Piece]:
        # Waits are counted and not timed, so that a suspended process does not blame the device.
        expected = waits = 0
        while True:
            try:
                start, block = self._blocks.get(timeout=PATIENCE_S)
            except Empty:
                waits += 1
                if not stream.active or waits * PATIENCE_S >= STALL_S:
                    raise NonlexError(
                        f"The input device {name!r} stopped sending audio. Was it unplugged? "
                        "Connect it and start again."
                    ) from None
                yield IDLE
            else:
                yield Piece(block, (start - expected) / self._rate_hz)
                expected, waits = start + len(block), 0


@contextmanager
def listen(
    device: int | str | None = None, rate_hz: int | None = None, channels: int = 1
) -> Iterator[Feed]:
    """Record while the block runs, by default at the device's own sample rate."""
    library, chosen = _sounddevice(), choose(devices(), device)
    rate_hz = chosen.rate_hz if rate_hz is None else rate_hz
    check_rate(rate_hz)
    check_channels(channels)
    capture = _Capture(rate_hz)
    try:
        stream = library.InputStream(
            samplerate=rate_hz,
            blocksize=round(PIECE_S * rate_hz),
            device=chosen.number,
            channels=channels,
            dtype="float32",
            callback=capture.receive,
        )
        with closing(stream):
            stream.start()
            yield Feed(chosen.name, rate_hz, capture.pieces(stream, chosen.name))
    except library.PortAudioError as error:
        raise NonlexError(
            f"Cannot record {counted(channels, 'channel')} at {rate_hz} Hz from "
            f"{chosen.name!r}: {error.args[0]}. Close programs that use it, or try another "
            f"device, rate or number of channels. {_LIST}"
        ) from error
