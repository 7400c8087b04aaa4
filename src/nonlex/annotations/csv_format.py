"""Events as CSV or TSV: one row each."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from nonlex.annotations.document import Document, Entry, decimal, number, seconds
from nonlex.annotations.events import Annotation
from nonlex.annotations.names import without_audio_suffix
from nonlex.annotations.table import csv_text, read_table


def _with_units(*names: str) -> list[str]:
    units = ("", "_s", "_sec", "_secs", "_seconds", "_ss_msec", "_ms", "_msec", "_milliseconds")
    return [name + unit for name in names for unit in units]


_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_FILE_HEADINGS = ("file", "filename", "file_name", "audio", "audio_path", "notated_path", "path")
_COLUMNS = {
    "start": _with_units("start", "start_time", "onset", "begin", "begin_time", "tmin"),
    "end": _with_units("end", "end_time", "offset", "stop", "tmax"),
    "label": ("label", "event_label", "event", "class", "text", "annotation"),
    "recording": ("recording", "recording_id", *_FILE_HEADINGS),
    "score": ("score",),
    "channel": ("channel",),
    "tier": ("tier",),
}


def read(path: Path) -> Document:
    table = read_table(path, _COLUMNS, ("start", "end", "label"))
    document = Document(path, problems=table.problems)
    names_files = table.headings.get("recording") in _FILE_HEADINGS
    start_unit, end_unit = (_per_second(table.headings[name]) for name in ("start", "end"))
    unclear = _unclear_times({cells[name] for _, cells in table.rows for name in ("start", "end")})
    for row, cells in table.rows:
        place, recording = f"row {row}", cells.get("recording")
        try:
            if recording == "":
                raise ValueError("the recording is empty. Name it on every row.")
            if recording and names_files:
                recording = without_audio_suffix(recording).replace("\\", "/")
            if recording and not (cells["start"] or cells["end"] or cells["label"]):
                document.durations[recording] = None
                continue
            if not cells["label"]:
                raise ValueError("the label is empty. Fill it in, or delete the row.")
            for name in ("start", "end") if unclear else ():
                if cells[name] in unclear:
                    raise ValueError(
                        f"the {name} is {cells[name]!r}, and other times have the other decimal "
                        "mark. Use one mark, and none for thousands."
                    )
            entry = Entry(
                seconds(cells["start"], "start") / start_unit,
                seconds(cells["end"], "end") / end_unit,
                cells["label"],
                place,
                recording,
                number(cells["score"], "score") if cells.get("score") else None,
                channel_number(cells.get("channel", "")),
                cells.get("tier"),
            )
        except ValueError as error:
            document.reject(place, error)
        else:
            document.add(entry)
    if "tier" in table.headings:
        document.tiers = dict.fromkeys(cells["tier"] for _, cells in table.rows)
    if "recording" not in table.headings:
        document.durations[None] = None
    return document


def channel_number(cell: str) -> int | None:
    """A `channel` cell. Raises ValueError with a message for users."""
    if not cell:
        return None
    with suppress(ValueError):
        if (value := number(cell, "channel")) >= 0 and value.is_integer():
            return int(value)
    raise ValueError(f"the channel is {cell!r}. Write 0 for the first, 1 for the second.")


def _unclear_times(times: set[str]) -> set[str]:
    """1.234 may be over a thousand in a table that writes 0,5, and so may 1,234 beside 0.5."""
    joined = "".join(times)
    if "," not in joined or "." not in joined:
        return set()
    doubtful = set(filter(_MAYBE_THOUSANDS.fullmatch, times))
    marks = {max(",.", key=time.rfind) for time in times - doubtful if "," in time or "." in time}
    return {time for time in doubtful if marks != {time[-4]}}


def _per_second(heading: str) -> int:
    in_ms = heading.endswith(("_ms", "_msec", "_milliseconds")) and not heading.endswith("ss_msec")
    return 1000 if in_ms else 1


def write(results: Sequence[Annotation]) -> str:
    header = ["recording", "start", "end", "label", "score", "channel"]
    if all(result.channel is None for result in results):
        header.pop()
    rows = (
        (
            result.recording,
            decimal(event.start),
            decimal(event.end),
            event.label,
            None if event.score is None else round(float(event.score), 6),
            result.channel,
        )[: len(header)]
        for result in results
        for event in result.events
    )
    return csv_text(header, rows)
