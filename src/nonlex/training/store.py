"""Tracks kept in a scratch file, so that a corpus need not fit in memory."""

import mmap
from collections.abc import Callable, Iterable, Mapping
from itertools import chain
from typing import IO

import numpy as np

from nonlex.arrays import Floats
from nonlex.corpora.corpus import Recording
from nonlex.features.grid import frame_count
from nonlex.features.tracks import TRACKS, Extractor, TrackSettings
from nonlex.threads import one_blas_thread
from nonlex.training.examples import Example


class Store:
    """Appends to `file`, and reads all of it through one memory map."""

    def __init__(self, file: IO[bytes], tracks: Iterable[str]) -> None:
        self._file, self._tracks = file, (*tracks, "audible")
        self._map: mmap.mmap | bytes = b""

    def _view(self, start: int, end: int, stored: str, width: int) -> Floats:
        if len(self._map) < end:
            self._file.flush()
            self._map = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)
        return np.frombuffer(memoryview(self._map)[start:end], stored).reshape(-1, width)

    @one_blas_thread()
    def example(
        self,
        recording: Recording,
        labels: tuple[str, ...],
        blocks: Callable[[], Iterable[Floats]],
        settings: TrackSettings,
    ) -> Example:
        """Extract the tracks from the 16 kHz samples, which `blocks` gives anew on each call."""
        places: dict[str, tuple[int, int, str, int]] = {}
        for name in self._tracks:
            extractor, stored = Extractor(name, settings), TRACKS[name].stored
            start, n_samples, width = self._file.tell(), 0, 1
            for block in chain(blocks(), [np.empty(0, np.float32)]):
                n_samples += len(block)
                rows = extractor.push(block, last=not len(block))
                self._file.write(rows.astype(stored).tobytes())
                width = max(width, rows.shape[1])
            places[name] = start, self._file.tell(), stored, width

        def tracks() -> Mapping[str, Floats]:
            return {name: self._view(*place) for name, place in places.items()}

        return Example(recording, labels, frame_count(n_samples), tracks)
