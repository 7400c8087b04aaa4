"""The track cache: one Parquet file per recording and track, addressed by the audio's content.

The address holds the extractor's settings, code and libraries, and nothing about labels or splits.
"""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from nonlex import fingerprints
from nonlex.arrays import Floats
from nonlex.audio import decode
from nonlex.errors import NonlexError
from nonlex.features.network import Network
from nonlex.features.sliding import joined
from nonlex.features.tracks import TRACKS, Extractor, TrackSettings, track_fingerprint
from nonlex.files import atomic
from nonlex.threads import one_blas_thread


@dataclass(frozen=True)
class AudioFile:
    """One channel of an audio file, or its mix, and the digest of that file's bytes."""

    path: Path
    channel: int | None
    digest: str

    @classmethod
    def of(cls, path: Path, channel: int | None = None) -> "AudioFile":
        try:
            return cls(path, channel, fingerprints.of_file(path))
        except OSError as error:
            raise NonlexError(f"{path}: {error.strerror or error}.") from error


def arrow_array(values: Floats) -> pa.Array:
    """Like `pa.array`, which would take half a second to import pandas."""
    buffers = [None, pa.py_buffer(values.ravel())]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), values.size, buffers)


def _write(path: Path, rows: Floats) -> None:
    column = pa.FixedSizeListArray.from_arrays(arrow_array(rows), rows.shape[1])
    with atomic(path) as scratch:
        pq.write_table(
            pa.Table.from_arrays([column], ["frame"]),
            scratch,
            compression="none",
            use_dictionary=False,
            write_statistics=False,
            write_page_checksum=True,
        )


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
    """Tracks under `folder`. The track "network" is the output of `network`."""

    folder: Path
    settings: TrackSettings = field(default_factory=dict)
    network: Network | None = None

    @classmethod
    def configured(cls, config: Mapping[str, Any]) -> "Cache":
        """The cache that the workflow's configuration describes."""
        return cls(Path(config["cache"]).expanduser(), config["tracks"])

    @cached_property
    def _folders(self) -> dict[str, Path]:
        return {}

    def path(self, audio: AudioFile, track: str) -> Path:
        if track not in self._folders:
            version = track_fingerprint(track, self.settings, self.network)
            self._folders[track] = self.folder / f"{track}-{version}"
        channel = "" if audio.channel is None else f"-{audio.channel}"
        return self._folders[track] / audio.digest[:2] / f"{audio.digest}{channel}.parquet"

    def fill(self, audio: AudioFile, track: str) -> bool:
        """Extract the track unless its file is there, and say whether it did."""
        if self.path(audio, track).exists():
            return False
        self._extract(audio, [track])
        return True

    @one_blas_thread()
    def _extract(self, audio: AudioFile, names: Sequence[str]) -> dict[str, Floats]:
        extractors = {name: Extractor(name, self.settings, network=self.network) for name in names}
        pieces: dict[str, list[Floats]] = {name: [] for name in names}
        for block in chain(decode.blocks(audio.path, audio.channel), [np.empty(0, np.float32)]):
            for name, extractor in extractors.items():
                rows = extractor.push(block, last=not len(block))
                pieces[name].append(rows.astype(TRACKS[name].stored, copy=False))
        tracks = {name: joined(pieces.pop(name)) for name in names}
        for name, rows in tracks.items():
            if len(rows):
                _write(self.path(audio, name), rows)
        return tracks

    def tracks(self, audio: AudioFile, names: Iterable[str]) -> dict[str, Floats]:
        """Each track as (rows, dimensions), in its stored type.

        Those whose files are missing or damaged are made in one pass over the audio.
        """
        found, names = {}, list(dict.fromkeys(names))
        for name in names:
            with suppress(OSError, pa.ArrowException):
                found[name] = _read(self.path(audio, name), TRACKS[name].stored)
        missing = [name for name in names if name not in found]
        return found | self._extract(audio, missing) if missing else found

    def track(self, audio: AudioFile, track: str) -> Floats:
        return self.tracks(audio, [track])[track]
