"""Input devices, through sounddevice and PortAudio."""

import math
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any

import numpy as np

from nonlex.arrays import Floats
from nonlex.audio.convert import check_channels, check_rate
from nonlex.audio.feed import IDLE, PATIENCE_S, PIECE_S, Feed, Piece
from nonlex.errors import NonlexError
from nonlex.wording import counted

# How far the reader may fall behind before audio is dropped.
BACKLOG_S = 30.0
# Bluetooth headsets take a few seconds to start.
STALL_S = 5.0
_LIST = "`nonlex stream --list-devices` lists them."
# A sound card's clock and the computer's differ by far less than this share.
_DRIFT = 1e-3
# A block that is later than this is part of a backlog, or follows a loss.
_LATE_S = 0.1
# A backlog drains, so a delay that stays within _JITTER_S over this much audio is a loss.
_STEADY_S = 1.0
_JITTER_S = 0.03
# Any one block may be a little late, so a reported overrun is measured on the best of several.
_MEASURING_BLOCKS = 10

Placed = list[tuple[int, Floats]]


@dataclass(frozen=True)
class Device:
    """An input device, with its host API as `system` and its own sample rate."""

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
    # Importing starts PortAudio, so its error class cannot be named before this succeeds.
    except Exception as error:
        if type(error).__name__ != "PortAudioError":
            raise
        raise _unavailable(error) from error
    return sounddevice


def _unavailable(error: Exception) -> NonlexError:
    return NonlexError(
        f"The sound system cannot be used: {error.args[0]}. Start the sound server, or give a "
        "file or a pipe to --input."
    )


def devices() -> list[Device]:
    """Every device that can record. Raises if there is none."""
    library = _sounddevice()
    try:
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
    except library.PortAudioError as error:
        raise _unavailable(error) from error
    if not found:
        raise NonlexError(
            "No input device was found. Plug in a microphone, or give a file or a pipe to --input."
        )
    return found


def choose(available: list[Device], wanted: int | str | None) -> Device:
    """The device with this number, name or part of a name. None is the system's default."""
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


class Timeline:
    """Places a device's blocks in time, so that lost audio does not make later times early.

    The least delay between a block's place and its arrival is steady. Once audio is lost, it is
    greater by the loss. Hardware reports an overrun but not its length, and PulseAudio reports
    none. Blocks are held back only while it is unclear whether, or how much, audio was lost.
    """

    def __init__(self, rate_hz: float) -> None:
        self._rate_hz = rate_hz
        self._least_delay_s = math.inf
        self._received = self._placed = 0
        self._held: list[Floats] = []
        self._late_s: list[float] = []
        self._measuring = False

    def place(self, block: Floats, now_s: float, overrun: bool) -> Placed:
        """Take a block as it arrives. Return those whose place is known, by their first sample."""
        placed = []
        if overrun:
            placed = self._after_gap() if self._measuring else self._release(len(self._held))
            self._measuring = True
        self._received += len(block)
        delay_s = now_s - self._received / self._rate_hz
        allowed_s = self._least_delay_s + _DRIFT * len(block) / self._rate_hz
        self._least_delay_s = min(delay_s, allowed_s)
        self._held.append(block)
        self._late_s.append(delay_s - self._least_delay_s)
        return placed + self._settled()

    def _settled(self) -> Placed:
        count = len(self._held)
        if self._measuring:
            return self._after_gap() if count == _MEASURING_BLOCKS else []
        if self._late_s[-1] < _LATE_S:
            return self._release(count)
        if count < 2 or self._received - self._placed < _STEADY_S * self._rate_hz:
            return []
        earlier_s, later_s = min(self._late_s[: count // 2]), min(self._late_s[count // 2 :])
        if abs(earlier_s - later_s) > _JITTER_S:
            return self._release(1)
        # A full buffer refuses new audio, so the loss lies where the backlog ends.
        backlog = next(i for i, s in enumerate(self._late_s) if s <= later_s + _JITTER_S)
        return self._release(backlog) + self._after_gap()

    def _after_gap(self) -> Placed:
        lost = round(min(self._late_s) * self._rate_hz)
        self._placed += lost
        self._received += lost
        self._measuring = False
        return self._release(len(self._held))

    def _release(self, count: int) -> Placed:
        placed = []
        for block in self._held[:count]:
            placed.append((self._placed, block))
            self._placed += len(block)
        del self._held[:count], self._late_s[:count]
        return placed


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
    """A feed that records while the block runs, by default at the device's own sample rate."""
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
