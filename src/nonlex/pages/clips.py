"""What pages get of a recording: clips as sound and spectrograms, its levels, and video stills."""

import io
import math
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import av
import numpy as np
from PIL import Image

from nonlex.arrays import Floats
from nonlex.audio import RATE_HZ, decode
from nonlex.editing.audio import state_whole_delay
from nonlex.editing.streams import opened, pictures
from nonlex.errors import NonlexError, collected_notes
from nonlex.features.grid import HOP, as_rows
from nonlex.features.spectra import POWER_FLOOR, power, windows
from nonlex.pages.page import data_uri

_RANGE_DB = 60
_FAINTEST_DB = -80
_PEAK = 0.7
_MOST_GAIN = 30
# LAME's quick mode. libsndfile has no such setting, and takes five times as long.
_LAME = {"b": "32k", "compression_level": "7"}
_LEVEL_STEPS = 1500
_READING_S = 0.25
_STILL_PX = (640, 640)


def read(
    path: Path, channel: int | None, spans: Sequence[slice], track: int | None = None
) -> Iterator[tuple[int, Floats]]:
    """Each span's place in `spans` and its samples. Spans are in frames.

    One pass serves them all, holds little more than a block, and stops after the last.
    """
    blocks = decode.blocks(path, channel, track=track)
    held, position = np.empty(0, np.float32), 0
    for number in sorted(range(len(spans)), key=lambda number: spans[number].start):
        start, stop = spans[number].start * HOP, spans[number].stop * HOP
        while position + len(held) < stop and (block := next(blocks, None)) is not None:
            passed = min(start - position, len(held))
            held, position = np.concatenate([held[passed:], block]), position + passed
        samples = held[start - position : stop - position]
        yield number, np.pad(samples, (0, stop - start - len(samples)))


def gain(samples: Floats) -> float:
    """The factor that brings a clip to the level of all others."""
    return _PEAK / max(float(np.abs(samples).max(initial=0)), _PEAK / _MOST_GAIN)


def mp3(samples: Floats) -> str:
    """A data URI of the samples as MP3, which is small and which every browser plays."""
    frame = av.AudioFrame.from_ndarray(gain(samples) * samples[None], "fltp", "mono")
    frame.sample_rate, frame.pts = RATE_HZ, 0
    file = io.BytesIO()
    with av.open(file, "w", "mp3") as container:
        stream = container.add_stream("libmp3lame", RATE_HZ, _LAME, layout="mono")
        packets = [*stream.encode(frame), *stream.encode(None)]
        state_whole_delay(packets[0])
        container.mux(packets)
    return data_uri("audio/mpeg", file.getvalue())


def spectrogram(samples: Floats, quality: int = 55) -> str:
    """A data URI of a picture: a column for each frame, 0 to 8 kHz upwards, darker for louder."""
    spectra = power(windows(as_rows(samples), preemphasis=0.97), "hann")
    level_db = 10 * np.log10(spectra[:, 1::2] + spectra[:, 2::2] + POWER_FLOOR)
    # The bound keeps digital silence white.
    below = (max(level_db.max(), _FAINTEST_DB) - level_db) / _RANGE_DB
    file = io.BytesIO()
    Image.fromarray((255 * below.clip(0, 1)).astype(np.uint8).T[::-1]).save(
        file, "JPEG", quality=quality, optimize=True
    )
    return data_uri("image/jpeg", file.getvalue())


class Levels:
    """A recording's RMS level in `steps` equal steps, read a little at a time.

    `notes` has what the decoder said on the way.
    """

    def __init__(
        self, path: Path, duration_s: float, channel: int | None, track: int | None
    ) -> None:
        self._step = max(HOP, math.ceil(duration_s * RATE_HZ / _LEVEL_STEPS))
        self.steps = duration_s * RATE_HZ / self._step
        block_s = math.ceil(10 * RATE_HZ / self._step) * self._step / RATE_HZ
        self._blocks = decode.blocks(path, channel, block_s, track=track)
        self.notes: list[str] = []
        self._values: list[float] = []
        self._lock = threading.Lock()

    def read_more(self) -> tuple[list[float], bool]:
        """The levels so far, after reading on for a moment, and whether they are all."""
        with self._lock, collected_notes() as notes:
            deadline = time.monotonic() + _READING_S
            for block in self._blocks:
                steps = np.pad(block, (0, -len(block) % self._step)).reshape(-1, self._step)
                self._values += steps.std(axis=1).astype(float).round(5).tolist()
                if time.monotonic() > deadline:
                    self.notes += notes
                    return list(self._values), False
            self.notes += notes
            return self._values, True


def has_video(path: Path) -> bool:
    """Whether the file has a moving picture, which cover art is not."""
    with suppress(NonlexError), opened(path) as container:
        return bool(pictures(container))
    return False


def still(path: Path, time_s: float) -> bytes:
    """The video's picture at this time, upright, as a small JPEG file."""
    shown = None
    with suppress(av.FFmpegError), opened(path) as container:
        if streams := pictures(container):
            time_s += max(0, container.start_time or 0) / av.time_base
            container.seek(int(time_s * av.time_base))
            for frame in container.decode(streams[0]):
                if shown and (frame.time or 0) > time_s:
                    break
                shown = frame
    if shown is None:
        raise NonlexError(f"{path} has no picture that can be read here.")
    picture, jpeg = shown.to_image().rotate(shown.rotation, expand=True), io.BytesIO()
    picture.thumbnail(_STILL_PX)
    picture.save(jpeg, "JPEG")
    return jpeg.getvalue()
