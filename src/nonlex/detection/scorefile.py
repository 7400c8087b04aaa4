"""Writing a recording's probabilities as Parquet, block by block."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from nonlex.arrays import Floats
from nonlex.detection.scoring import ScoreSink
from nonlex.features.cache import arrow_array
from nonlex.features.grid import HOP_S, centres
from nonlex.files import Inputs, atomic, check_writable

_KEY = b"nonlex.scores"


@dataclass(frozen=True)
class ScoreFiles:
    """A folder with a table per recording and channel: `time`, and each label's probability.

    With `renew`, a table that nonlex wrote is replaced even without `force`.
    """

    folder: Path
    labels: Sequence[str]
    provenance: Mapping[str, Any]
    inputs: Inputs
    force: bool = False
    renew: bool = False

    def path(self, name: str, channel: int | None) -> Path:
        stem = name if channel is None else f"{name}.channel{channel}"
        return self.folder / f"{stem}.parquet"

    def check(self, name: str, channel: int | None) -> None:
        """Raise now if this table could not be written."""
        path = self.path(name, channel)
        check_writable(path, replace=self._replaces(path), inputs=self.inputs)

    def _replaces(self, path: Path) -> bool:
        if self.renew and not self.force:
            with suppress(OSError, pa.ArrowException), path.open("rb") as file:
                return _KEY in (pq.read_schema(file).metadata or {})
        return self.force

    @contextmanager
    def __call__(self, name: str, channel: int | None) -> Iterator[ScoreSink]:
        path, written = self.path(name, channel), 0
        schema = pa.schema(
            [("time", pa.float64()), *((label, pa.float32()) for label in self.labels)],
            {_KEY: json.dumps(dict(self.provenance))},
        )
        with (
            atomic(path, replace=self._replaces(path), inputs=self.inputs) as scratch,
            # Arrow cannot open a path that is not UTF-8.
            scratch.open("wb") as file,
            pq.ParquetWriter(file, schema) as writer,
        ):

            def write(block: Floats) -> None:
                nonlocal written
                times_s = (centres(len(block)) + written * HOP_S).round(3)
                columns = list(map(arrow_array, [times_s, *block.T.astype("float32")]))
                writer.write_table(pa.Table.from_arrays(columns, schema=schema))
                written += len(block)

            yield write
