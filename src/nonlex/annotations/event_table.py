"""Events as the rows of a table: CSV, TSV and Parquet."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from nonlex.annotations.document import (
    HEARD,
    KEPT,
    PENDING,
    STATUSES,
    Document,
    Entry,
    decimal,
    listed,
    number,
    read_bytes,
    seconds,
)
from nonlex.annotations.events import Annotation
from nonlex.annotations.table import Table, csv_text, heading_key, read_table
from nonlex.audio.find import AUDIO_SUFFIXES

if TYPE_CHECKING:
    import pyarrow as pa


def _joined(names: str, endings: Sequence[str]) -> list[str]:
    return [name + ending for name in names.split() for ending in endings]


_UNITS = ("", "_s", "_sec", "_secs", "_seconds", "_ss_msec", "_ms", "_msec", "_milliseconds")
_NAMING = ("", "_id", "id", "_name", "name", "_file", "file", "_filename", "_path", "path")
_FILE_HEADINGS = (
    *("file", "filename", "file_name", "audio", "audio_path", "notated_path", "path"),
    *_joined("file audio wav sound media video", _NAMING),
    *("uri", "fname", "begin_file", "source_file"),
)
# A study may have several levels of these, so one of them alone need not name a recording.
_PART_HEADINGS = _joined(
    "rec clip session meeting interview conversation dialogue dialog episode call", _NAMING
)
COLUMNS = {
    "start": _joined("start start_time onset begin begin_time tmin", _UNITS),
    "end": _joined("end end_time offset stop tmax", _UNITS),
    "label": ("label", "event_label", "event", "class", "text", "annotation", "word"),
    "recording": (*_joined("recording", _NAMING), *_FILE_HEADINGS, *_PART_HEADINGS),
    "score": ("score",),
    "channel": ("channel",),
    "tier": ("tier",),
    "speaker": ("speaker", "speaker_id", "talker"),
    "status": ("status",),
    "audio": ("audio",),
}
# Columns that number the rows or describe one event, and so cannot name its recording.
_ABOUT_AN_EVENT = re.compile(
    r"|id|no|nr|n|num|number|index|idx|row|line|selection|unnamed_\d+|index_level_\d+"
    r"|(?:event|annotation|word)_(?:id|no|index)"
    r"|(?:.*_)?(?:start|end|begin|stop|onset|offset|duration|dur|length|time|score|confidence|conf"
    r"|probability|prob|freq|frequency|hz|db|pitch|f0|notes?|comments?|remarks?|description|text"
    r"|transcript|transcription|spelling|words?|token|label|class|type|kind|category|annotator"
    r"|coder|rater|language|view|checked|final)(?:_.*)?"
)
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_MEASUREMENT = re.compile(r"-?[\d:]*\d[.,]\d+(?:e-?\d+)?")


def read(path: Path) -> Document:
    table = read_table(path, COLUMNS, ("start", "end", "label"))
    document = Document(path, problems=table.problems)
    add_rows(document, table, [f"row {row}" for row, _ in table.rows])
    if "tier" in table.headings:
        document.tiers = dict.fromkeys(cells["tier"] for _, cells in table.rows)
    if path.suffix.lower() == ".parquet":
        _add_metadata(document)
    return document


def add_rows(document: Document, table: Table, places: Sequence[str]) -> None:
    """Add the events, or a checked list's decisions, that the rows of a table hold."""
    heading, document.other_columns = table.headings.get("recording"), list(table.others)
    decided = table.rows if "status" in table.headings else ()
    statuses = {cells["status"].lower() for _, cells in decided} - {""}
    # Other tables have a status too, such as "done" or "pending".
    if "status" in table.headings and (
        statuses & set(STATUSES) - {PENDING}
        or (statuses <= {PENDING} and "audio" in table.headings)
    ):
        document.checked = []
    units = [_per_second(table.headings.get(name, "")) for name in ("start", "end")]
    unclear = _unclear_times([c.get(name, "") for name in ("start", "end") for _, c in table.rows])
    names_files = heading in _FILE_HEADINGS
    for index, (place, (_, cells)) in enumerate(zip(places, table.rows, strict=True)):
        name = cells.get("recording")
        try:
            if name == "":
                raise ValueError("the recording is empty. Name it on every row.")
            if name and names_files:
                name = without_audio_suffix(name).replace("\\", "/")
            if document.checked is not None and name and cells.get("audio"):
                if name not in document.audio:
                    document.audio[name] = linked_file(document.path.parent, cells["audio"])
                document.others[place] = {h: own[index] for h, own in table.others.items()}
            if name and not (cells.get("start") or cells.get("end") or cells.get("label")):
                document.durations[name] = None
            else:
                status = None if document.checked is None else cells["status"].lower() or KEPT
                document.add(_entry(cells, place, name, status, units, unclear))
        except ValueError as error:
            document.reject(place, error)
    if not heading:
        document.durations.setdefault(None, None)
    if (not heading or heading in _PART_HEADINGS) and (column := _other_recording_column(table)):
        values = listed([repr(value) for value in dict.fromkeys(table.others[column])])
        document.doubt = (
            f"{document.path}: the column {column!r} ({values}) could name recordings. If it does, "
            "head it 'recording'. If not, add a column 'recording'."
        )


def _entry(
    cells: dict[str, str],
    place: str,
    recording: str | None,
    status: str | None,
    per_second: Sequence[int],
    unclear: set[str],
) -> Entry:
    if status and status not in STATUSES:
        raise ValueError(f"the status is {cells['status']!r}. Write one of {', '.join(STATUSES)}.")
    if not cells.get("label") and status != HEARD:
        raise ValueError("the label is empty. Fill it in, or delete the row.")
    for name in ("start", "end") if unclear else ():
        if cells.get(name) in unclear:
            raise ValueError(
                f"the {name} is {cells[name]!r}, and other times have the other decimal mark. "
                "Use one mark, and none for thousands."
            )
    return Entry(
        seconds(cells.get("start", ""), "start") / per_second[0],
        seconds(cells.get("end", ""), "end") / per_second[1],
        cells.get("label", ""),
        place,
        recording,
        number(cells["score"], "score") if cells.get("score") else None,
        channel_number(cells["channel"]) if "channel" in cells else None,
        cells.get("tier"),
        cells.get("speaker") or None,
        status,
    )


def _other_recording_column(table: Table) -> str | None:
    """A further column that is filled throughout, and divides what would be one recording."""
    names = [cells.get("recording") for _, cells in table.rows]
    for heading, values in table.others.items():
        key = heading_key(heading)
        # ELAN exports each tier's participant.
        about_tier = key == "participant" and "tier" in table.headings
        if about_tier or (_ABOUT_AN_EVENT.fullmatch(key) and key not in COLUMNS["recording"]):
            continue
        divides = len(set(zip(names, values, strict=True))) > len(set(names))
        if divides and all(values) and not any(map(_MEASUREMENT.fullmatch, values)):
            return heading
    return None


def channel_number(cell: str) -> int | None:
    """The channel that a cell names, if any. Raises ValueError with a message for users."""
    if not cell:
        return None
    with suppress(ValueError):
        if (value := number(cell, "channel")) >= 0 and value.is_integer():
            return int(value)
    raise ValueError(f"the channel is {cell!r}. Write 0 for the first, 1 for the second.")


def without_audio_suffix(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return stem if stem and dot + suffix.lower() in AUDIO_SUFFIXES else name


def linked_file(folder: Path, cell: str) -> Path:
    """The file that a cell names from `folder`, with either slash, or as `readable` spells it."""
    path = folder / cell.replace("\\", "/")
    if "%" in cell and not path.exists():
        spelt = folder / unquote(cell, errors="surrogateescape")
        return spelt if spelt.exists() else path
    return path


def _unclear_times(times: list[str]) -> set[str]:
    """1.234 may be over a thousand in a table that writes 0,5, and so may 1,234 beside 0.5."""
    joined = "".join(times)
    if "," not in joined or "." not in joined:
        return set()
    doubtful = set(filter(_MAYBE_THOUSANDS.fullmatch, times))
    marks = {
        max(",.", key=time.rfind) for time in set(times) - doubtful if "," in time or "." in time
    }
    return {time for time in doubtful if marks != {time[-4]}}


def _per_second(heading: str) -> int:
    in_ms = heading.endswith(("_ms", "_msec", "_milliseconds")) and not heading.endswith("ss_msec")
    return 1000 if in_ms else 1


def _add_metadata(document: Document) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    stored = pq.read_schema(pa.BufferReader(read_bytes(document.path))).metadata or {}
    try:
        described = json.loads(stored.get(b"nonlex", "[]"))
        # A table that was filtered keeps its metadata, which then names too many recordings.
        if sum(head["events"] for head in described) == len(document.entries):
            for head in described:
                duration = head["duration_s"] and float(head["duration_s"])
                document.durations[str(head["recording"])] = duration
                document.labels |= dict.fromkeys(map(str, head["labels"]))
    except (ValueError, TypeError, KeyError) as error:
        document.reject("metadata", f"the key 'nonlex' is damaged ({error!r}). Remove it.")


def rounded(value: float | None) -> float | None:
    """A time or score to the millionth."""
    return None if value is None else round(float(value), 6)


def description(result: Annotation) -> dict[str, Any]:
    """All that an annotation says besides its events, in JSON's types."""
    return {
        "recording": result.recording,
        "channel": result.channel,
        "duration_s": rounded(result.duration_s),
        "labels": list(result.labels),
        **({"provenance": dict(result.provenance)} if result.provenance else {}),
    }


def columns(
    results: Sequence[Annotation], time: Callable[[float], object] = rounded, *, every: bool = False
) -> dict[str, list[Any]]:
    """The events by column. `channel` and `speaker` are there if they apply, or with `every`."""
    events = [event for result in results for event in result.events]
    table: dict[str, list[Any]] = {
        "recording": [result.recording for result in results for _ in result.events],
        "start": [event.start for event in events],
        "end": [event.end for event in events],
        "label": [event.label for event in events],
        "score": [rounded(event.score) for event in events],
        "channel": [result.channel for result in results for _ in result.events],
        "speaker": [event.speaker for event in events],
    }
    names = ["recording", "start", "end", "label", "score"]
    if every or any(result.channel is not None for result in results):
        names.append("channel")
    if every or any(table["speaker"]) or any(result.speakers for result in results):
        names.append("speaker")
    return {
        name: list(map(time, table[name])) if name in ("start", "end") else table[name]
        for name in names
    }


def write(results: Sequence[Annotation], path: Path | None, delimiter: str = ",") -> str:
    table = columns(results, decimal)
    return csv_text(list(table), zip(*table.values(), strict=True), delimiter)


def write_tsv(results: Sequence[Annotation], path: Path | None) -> str:
    return write(results, path, "\t")


def events_table(results: Sequence[Annotation]) -> "pa.Table":
    """An Arrow table whose columns never vary, so that a folder of them is one data set.

    The metadata key `nonlex` holds each recording's `description` and its number of events.
    """
    import numpy as np
    import pyarrow as pa

    def array(values: list[Any], kind: type | None) -> pa.Array:
        # pa.array would import pandas, which takes longer than detecting in a short file.
        valid = pa.py_buffer(
            np.packbits([v is not None for v in values] or [False], bitorder="little")
        )
        if kind:
            data = pa.py_buffer(np.array([value or 0 for value in values], kind))
            return pa.Array.from_buffers(pa.from_numpy_dtype(kind), len(values), [valid, data])
        texts = [(value or "").encode() for value in values]
        ends = pa.py_buffer(np.cumsum([0, *map(len, texts)], dtype=np.int32))
        buffers = [valid, ends, pa.py_buffer(b"".join(texts))]
        return pa.Array.from_buffers(pa.string(), len(values), buffers)

    kinds = {"start": np.float64, "end": np.float64, "score": np.float64, "channel": np.int32}
    table = columns(results, every=True)
    described = [description(result) | {"events": len(result.events)} for result in results]
    return pa.Table.from_arrays(
        [array(values, kinds.get(name)) for name, values in table.items()],
        list(table),
        metadata={"nonlex": json.dumps(described)},
    )


def write_parquet(results: Sequence[Annotation], path: Path | None) -> bytes:
    import pyarrow as pa
    import pyarrow.parquet as pq

    sink = pa.BufferOutputStream()
    pq.write_table(events_table(results), sink)
    return sink.getvalue().to_pybytes()
