"""Writing a recording's probabilities as Parquet, block by block."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from nonlex.arrays import Floats
from nonlex.detection.stream import ScoreSink
from nonlex.features.cache import arrow_array
from nonlex.features.grid import HOP_S, centres
from nonlex.files import atomic


@contextmanager
def score_file(path: Path, labels: Sequence[str], force: bool) -> Iterator[ScoreSink]:
    """The columns are `time`, in seconds, and one probability for each label."""
    schema = pa.schema([("time", pa.float64()), *((label, pa.float32()) for label in labels)])
    written = 0
    with atomic(path, replace=force) as scratch, pq.ParquetWriter(scratch, schema) as writer:

        def write(block: Floats) -> None:
            nonlocal written
            times_s = (centres(len(block)) + written * HOP_S).round(3)
            columns = [times_s, *block.T.astype("float32")]
            writer.write_table(pa.Table.from_arrays(list(map(arrow_array, columns)), schema=schema))
            written += len(block)

        yield write
