"""An archive in shards that separate machines work on, and their results as one data set.

Shards save their results as they go, in parts: a table of events, and the records of the
recordings in it. Parts outlive the run, and are how the next one knows what is done.
"""

import heapq
import json
import math
import os
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from nonlex import fingerprints
from nonlex.annotations.event_table import events_table
from nonlex.annotations.events import Annotation, Event
from nonlex.annotations.formats import annotation_bytes
from nonlex.annotations.pairing import MANIFEST_FILE
from nonlex.audio.decode import probe
from nonlex.detection.archive import (
    DONE,
    Record,
    digest,
    own_paths,
    read_records,
    state,
    unique_names,
)
from nonlex.detection.batch import Batch, Result
from nonlex.errors import NonlexError, collected_notes
from nonlex.files import atomic, check_writable
from nonlex.threads import cores
from nonlex.wording import readable

if TYPE_CHECKING:
    import pyarrow as pa

EVENTS_FILE, STATS_FILE, WORK_FOLDER = "events.parquet", "stats.csv", ".scan"
_SAVE_EVERY_S = 10
_PROBING_S = 15
# A shard is worth starting for the first of these, and takes minutes with the second.
_LEAST_SHARD_S, _MOST_SHARD_S = 600, 50 * 3600
# Opening a file costs about as much as detecting in this much audio.
_PER_FILE_S = 1.0


class Task(NamedTuple):
    """A recording: its file, its path under the archive, and a digest of its state and settings."""

    path: str
    own: str
    key: str


class Workload(NamedTuple):
    """How many `recordings` there are; and of those that are `waiting`, the length and shards."""

    recordings: int
    waiting: int
    seconds: float
    shards: int


def estimated_seconds(paths: Sequence[Path], track: int | None = None) -> list[float]:
    """Each file's duration: from its header while time allows, and then from its size.

    The largest files are read first, but one of each folder and format come before all others.
    """
    sizes = [state(path)[0] or 0 for path in paths]
    kinds = [(os.path.dirname(path), path.suffix) for path in paths]  # noqa: PTH120
    by_size = sorted(range(len(paths)), key=lambda i: -sizes[i])
    samples = {kinds[i]: i for i in by_size[::-1]}
    first = {suffix: i for (_, suffix), i in samples.items()}
    known: dict[int, float] = {}
    totals: dict[object, list[float]] = defaultdict(lambda: [0.0, 0.0])
    deadline = time.monotonic() + _PROBING_S
    for i in dict.fromkeys([*first.values(), *samples.values(), *by_size]):
        if time.monotonic() > deadline:
            break
        known[i] = 0.0
        # A file that cannot be read fails in its shard, where the cause is recorded.
        with suppress(Exception), collected_notes():
            known[i] = probe(paths[i], track=track).duration_s
            for total in (totals[kinds[i]], totals[kinds[i][1]]):
                total[:] = total[0] + known[i], total[1] + sizes[i]

    def estimate(i: int) -> float:
        seconds, size = totals.get(kinds[i]) or totals.get(kinds[i][1]) or (1, 32_000)
        return sizes[i] * seconds / size

    return [known[i] if i in known else estimate(i) for i in range(len(paths))]


def balanced(costs: Sequence[float], count: int) -> list[list[int]]:
    """The indices of `costs` in at most `count` shards: the longest first, each to the emptiest."""
    shards: list[list[int]] = [[] for _ in range(min(count, len(costs)))]
    loads = [(0.0, shard) for shard in range(len(shards))]
    for i in sorted(range(len(costs)), key=lambda i: -costs[i]):
        load, shard = loads[0]
        shards[shard].append(i)
        heapq.heapreplace(loads, (load + costs[i], shard))
    return [sorted(shard) for shard in shards]


def _save(path: Path, value: object) -> None:
    with atomic(path) as scratch:
        scratch.write_text(json.dumps(value))


def _load(path: Path) -> Any:
    return json.loads(path.read_bytes())


@dataclass(frozen=True)
class Scan:
    """One run, which has its own `folder` inside the output's."""

    folder: Path

    @classmethod
    def new(cls, output: Path) -> "Scan":
        return cls(output.resolve() / WORK_FOLDER / "runs" / str(time.time_ns()))

    @property
    def output(self) -> Path:
        return self.folder.parents[2]

    @property
    def _parts(self) -> Path:
        return self.output / WORK_FOLDER / "parts"

    @property
    def options(self) -> dict[str, Any]:
        """What `plan` was given for the jobs."""
        return _load(self.folder / "options.json")

    def _saved(self, prefix: str = "") -> dict[str, Record]:
        """The records in the parts, by their task's key. A success outranks a failure."""
        found: dict[str, Record] = {}
        for listing in sorted(self._parts.glob(f"{prefix}*.jsonl")):
            for record in read_records(listing) if listing.with_suffix(".parquet").exists() else ():
                key = record.files[0]["key"]
                if key not in found or found[key].status != DONE:
                    found[key] = record
        return found

    def check(self, archive: Path, force: bool) -> None:
        """Raise if the output cannot be written, or holds what a scan of `archive` would lose."""
        made = self._made()
        for name in (EVENTS_FILE, STATS_FILE, MANIFEST_FILE):
            self._check_file(name, made, force)
        before = made.get("archive")
        other = self.output / before if before else archive
        if not force and other.exists() and not other.samefile(archive):
            raise NonlexError(
                f"{self.output} holds the results of {other.resolve()}. Choose another "
                "--output: --force would replace them."
            )

    def _made(self) -> dict[str, Any]:
        path = self.output / WORK_FOLDER / "made.json"
        return _load(path) if path.exists() else {}

    def _check_file(self, name: str, made: Mapping[str, Any], force: bool) -> None:
        path = self.output / name
        ours = force or (path.is_file() and fingerprints.of_file(path) in made.get(name, ()))
        loss = "the changes made to it" if name in made else "what it holds: no scan wrote it"
        check_writable(path, replace=ours, loss=lambda _: loss)

    def plan(
        self,
        archive: Path,
        listing: Path | None,
        batch: Batch,
        options: Mapping[str, Any],
        shards: int | None = None,
    ) -> Workload:
        """Write the run's shards, which hold only the recordings that need work.

        A recording that failed is tried again, unless its header fails in the same way.
        """
        settings, saved = fingerprints.of_value(batch.settings), self._saved()
        tasks = [
            Task(str(path.absolute()), own, fingerprints.of_value([settings, own, state(path)]))
            for path, own in own_paths([archive], listing).items()
        ]
        waiting = [task for task in tasks if not _is_settled(task, saved, batch.track)]
        seconds = estimated_seconds([Path(task.path) for task in waiting], batch.track)
        costs = [each + _PER_FILE_S for each in seconds]
        total = sum(costs)
        count = max(math.ceil(total / _MOST_SHARD_S), min(cores(), int(total / _LEAST_SHARD_S)))
        loads = {}
        for number, shard in enumerate(balanced(costs, shards or count or 1)):
            _save(self.folder / f"shards/{number}.json", [waiting[i] for i in shard])
            loads[str(number)] = sum(costs[i] for i in shard)
        _save(self.folder / "shards.json", loads)
        _save(self.folder / "tasks.json", tasks)
        known = {"archive": str(archive.resolve()), "settings": settings}
        _save(self.folder / "options.json", {**options, **known})
        return Workload(len(tasks), len(waiting), sum(seconds), len(loads))

    def detect(self, shard: str, batch: Batch) -> None:
        """Do what is left of one shard."""
        if fingerprints.of_value(batch.settings) != self.options["settings"]:
            raise NonlexError(
                "This job has another model or version of nonlex than the scan was planned with. "
                "Give all machines the same, and run the command again."
            )
        prefix = f"{self.folder.name}-{shard}-"
        saved = self._saved(prefix)
        listed = map(Task._make, _load(self.folder / f"shards/{shard}.json"))
        tasks = {Path(task.path): task for task in listed if task.key not in saved}
        names = {path: task.key for path, task in tasks.items()}
        held: list[Result] = []
        saved_at = time.monotonic()
        try:
            for result in batch.run(names, processes=True):
                held.append(result)
                if time.monotonic() - saved_at > _SAVE_EVERY_S:
                    self._save_part(prefix, held)
                    held, saved_at = [], time.monotonic()
        finally:
            self._save_part(prefix, held)

    def _save_part(self, prefix: str, results: Sequence[Result]) -> None:
        """The recordings go by their tasks' keys here, and get their names at the end."""
        if not results:
            return
        table = self._parts / f"{prefix}{time.time_ns()}.parquet"
        with atomic(table) as scratch:
            scratch.write_bytes(
                annotation_bytes([each for r in results for each in r.annotations], "parquet")
            )
        with atomic(table.with_suffix(".jsonl")) as scratch, scratch.open("wb") as file:
            for result in results:
                size, modified_ns = state(result.path)
                where = [{"path": table.name, "key": result.name}]
                record = Record.of(
                    result, audio="", size=size, modified_ns=modified_ns, files=where
                )
                file.write(record.line())

    def gather(self) -> tuple["pa.Table", list[Record]]:
        """Every recording's events, sorted, and its record."""
        import pyarrow as pa
        import pyarrow.compute as pc
        import pyarrow.parquet as pq

        tasks = list(map(Task._make, _load(self.folder / "tasks.json")))
        names = unique_names({Path(task.path): task.own for task in tasks})
        saved, provenance = self._saved(), self.options["provenance"]
        if missing := [task.path for task in tasks if task.key not in saved]:
            raise NonlexError(f"No shard has done {missing[0]}. Run the command again.")
        records: list[Record] = []
        by_part: dict[str, dict[str, str]] = defaultdict(dict)
        for task, name in zip(tasks, names.values(), strict=True):
            by_part[saved[task.key].files[0]["path"]][task.key] = name
            audio = readable(Path(os.path.relpath(task.path, self.output)).as_posix())
            known = {"recording": name, "audio": audio, "provenance": provenance, "files": ()}
            records.append(replace(saved[task.key], **known))
        tables = [events_table([])]
        for part, wanted in by_part.items():
            table = pq.ParquetFile(pa.BufferReader((self._parts / part).read_bytes())).read()
            places = pc.index_in(table["recording"], pa.array(list(wanted)))
            table = table.set_column(0, "recording", pa.array(list(wanted.values())).take(places))
            tables.append(table.filter(pc.is_valid(places)))
        order = [(column, "ascending") for column in ("recording", "channel", "start", "label")]
        table = pa.concat_tables(tables).sort_by(order).combine_chunks()
        return table.replace_schema_metadata({"nonlex.scan": json.dumps(provenance)}), records

    def publish(self, table: "pa.Table", records: Sequence[Record], stats: bytes) -> None:
        """Write the output's three files, but none that would stay the same."""
        import pyarrow as pa
        import pyarrow.parquet as pq

        events = pa.BufferOutputStream()
        pq.write_table(table, events)
        contents = {
            EVENTS_FILE: events.getvalue().to_pybytes(),
            STATS_FILE: stats,
            MANIFEST_FILE: b"".join(record.line() for record in records),
        }
        options, made = self.options, self._made()
        made["archive"] = os.path.relpath(options["archive"], self.output)
        for name, content in contents.items():
            path = self.output / name
            self._check_file(name, made, options["force"])
            old = [fingerprints.of_file(path)] if path.exists() else []
            # The digests go first, so that a kill never leaves a file that nonlex does not know.
            made[name] = [*old, digest(content)]
            _save(self.output / WORK_FOLDER / "made.json", made)
            if old != [digest(content)]:
                with atomic(path, replace=bool(old)) as scratch:
                    scratch.write_bytes(content)


def _is_settled(task: Task, saved: Mapping[str, Record], track: int | None) -> bool:
    record = saved.get(task.key)
    if record is None or record.status == DONE:
        return record is not None
    try:
        with collected_notes():
            probe(task.path, track=track)
    except Exception as error:
        return readable(str(error)) == record.cause
    return False


def published_events(output: Path) -> "pa.Table":
    """The events of a finished scan."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with (output / EVENTS_FILE).open("rb") as file:
            return pq.ParquetFile(file).read()
    except pa.ArrowException as error:
        raise NonlexError(f"{output / EVENTS_FILE} is damaged ({error}). Scan again.") from error


def annotations_in(table: "pa.Table", records: Sequence[Record]) -> Iterator[list[Annotation]]:
    """The annotations of each recording that is done. Only one recording's are held at a time."""
    import numpy as np

    rows = table.select(["recording"]).append_column("row", [np.arange(len(table))])
    grouped = rows.group_by("recording").aggregate([("row", "list")])
    places = dict(zip(grouped["recording"].to_pylist(), grouped["row_list"], strict=True))
    columns = table.select(["start", "end", "label", "score", "channel"]).combine_chunks()
    for record in (record for record in records if record.status == DONE):
        events: dict[int | None, list[Event]] = {}
        events |= {c: [] for c in (range(record.channels) if record.channels else [None])}
        if record.recording in places:
            own = columns.take(places[record.recording].values).to_pydict()
            for *fields, channel in zip(*own.values(), strict=True):
                events.setdefault(channel, []).append(Event(*fields))
        yield [
            Annotation(record.recording, found, record.duration_s, None, channel, record.labels)
            for channel, found in events.items()
        ]
