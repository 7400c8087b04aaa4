"""One Parquet file per recording and track, addressed by the audio's content.

The address holds the extractor's settings and code, and nothing about labels or splits.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from nonlex.arrays import Floats
from nonlex.audio import decode
from nonlex.features.sliding import joined
from nonlex.features.tracks import TRACKS, Extractor, TrackSettings, track_fingerprint
from nonlex.files import atomic


@dataclass(frozen=True)
class Source:
    """One channel of an audio file, or its mix, and the digest of that file's bytes."""

    path: Path
    channel: int | None
    digest: str


def arrow_array(values: Floats) -> pa.Array:
    """Like `pa.array`, which would take half a second to import pandas."""
    buffers = [None, pa.py_buffer(values.ravel())]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), values.size, buffers)


def _table(rows: Floats) -> pa.Table:
    column = pa.FixedSizeListArray.from_arrays(arrow_array(rows), rows.shape[1])
    return pa.Table.from_arrays([column], ["frame"])


def _read(path: Path, stored: str) -> Floats:
    with pq.ParquetFile(path, page_checksum_verification=True) as file:
        batches = file.reader.read_all(use_threads=False).column(0).chunks
    return joined(
        [
            np.frombuffer(batch.values.buffers()[1], stored, len(batch.values)).reshape(
                len(batch), -1
            )
            for batch in batches
        ]
    )


@dataclass(frozen=True)
class Cache:
    folder: Path
    settings: TrackSettings = field(default_factory=dict)

    @classmethod
    def configured(cls, config: Mapping[str, Any]) -> "Cache":
        """The cache that the workflow's configuration describes."""
        return cls(Path(config["cache"]).expanduser(), config["tracks"])

    @cached_property
    def _folders(self) -> dict[str, Path]:
        return {}

    def path(self, source: Source, track: str) -> Path:
        if track not in self._folders:
            version = track_fingerprint(track, self.settings)
            self._folders[track] = self.folder / f"{track}-{version}"
        channel = "" if source.channel is None else f"-{source.channel}"
        return self._folders[track] / source.digest[:2] / f"{source.digest}{channel}.parquet"

    def fill(self, source: Source, track: str) -> bool:
        """Extract the track unless its file is there, and say whether it did."""
        if self.path(source, track).exists():
            return False
        self._extract(source, track)
        return True

    def _extract(self, source: Source, track: str) -> Floats:
        extractor = Extractor(track, self.settings)
        stored = TRACKS[track].stored
        blocks = decode.blocks(source.path, source.channel)
        pieces = [extractor.push(block).astype(stored, copy=False) for block in blocks]
        rows = joined([*pieces, extractor.push(np.empty(0), last=True).astype(stored)])
        if len(rows):
            with atomic(self.path(source, track)) as scratch:
                pq.write_table(
                    _table(rows),
                    scratch,
                    compression="none",
                    use_dictionary=False,
                    write_statistics=False,
                    write_page_checksum=True,
                )
        return rows

    def track(self, source: Source, track: str) -> Floats:
        """(rows, dimensions), in the stored type. A missing or damaged file is made again."""
        try:
            return _read(self.path(source, track), TRACKS[track].stored)
        except (OSError, pa.ArrowException):
            return self._extract(source, track)

    def tracks(self, source: Source, names: Iterable[str]) -> dict[str, Floats]:
        return {name: self.track(source, name) for name in names}
