"""Short stretches of a recording, as sound and as a spectrogram that a page can hold."""

import io
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import av
import numpy as np
from PIL import Image

from nonlex.arrays import Floats
from nonlex.audio import RATE_HZ, decode
from nonlex.features.grid import HOP, as_rows
from nonlex.features.spectra import POWER_FLOOR, power, windows
from nonlex.pages.page import data_uri

_RANGE_DB = 60
_FAINTEST_DB = -80
_PEAK = 0.7
_MOST_GAIN = 30
# LAME's quick mode. libsndfile has no such setting, and takes five times as long.
_LAME = {"b": "32k", "compression_level": "7"}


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
        _state_whole_delay(packets[0])
        container.mux(packets)
    return data_uri("audio/mpeg", file.getvalue())


def _state_whole_delay(first: "av.Packet[Any]") -> None:
    """Put all of the encoder's delay on the first packet, the only one that the muxer asks.

    Below 32 kHz the delay is longer than a packet, and the FFmpeg in av 19 spreads it over two.
    Players would then start 529 samples late. Releases of av without side data don't do that.
    """
    if hasattr(first, "get_sidedata") and isinstance(first.pts, int):
        skip = first.get_sidedata("skip_samples")
        if hasattr(skip, "update"):
            skip.update(struct.pack("<IIBB", -first.pts, 0, 0, 0))
            first.set_sidedata(skip)


def spectrogram(samples: Floats) -> str:
    """A data URI of a picture: a column for each frame, 0 to 8 kHz upwards, darker for louder."""
    spectra = power(windows(as_rows(samples), preemphasis=0.97), "hann")
    level_db = 10 * np.log10(spectra[:, 1::2] + spectra[:, 2::2] + POWER_FLOOR)
    # The bound keeps digital silence white.
    below = (max(level_db.max(), _FAINTEST_DB) - level_db) / _RANGE_DB
    file = io.BytesIO()
    Image.fromarray((255 * below.clip(0, 1)).astype(np.uint8).T[::-1]).save(
        file, "JPEG", quality=55, optimize=True
    )
    return data_uri("image/jpeg", file.getvalue())
