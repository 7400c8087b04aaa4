"""The checked list: detected events with what a listener decided about each.

It is a CSV table of events with a `status` and the path of the `audio`. A row is `kept`,
`rejected` or still `pending`, or it marks a stretch as `heard`: no event in it is missing.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from nonlex.annotations.document import (
    HEARD,
    KEPT,
    PENDING,
    Document,
    Entry,
    decimal,
    refuse,
)
from nonlex.annotations.event_table import rounded
from nonlex.annotations.events import IGNORE, merged_spans
from nonlex.annotations.formats import read_document
from nonlex.annotations.table import csv_text
from nonlex.audio import MAX_DURATION_S
from nonlex.errors import NonlexError
from nonlex.wording import readable


@dataclass(frozen=True)
class Row:
    """One row of a checked list. `others` has the cells of any columns that the user added."""

    recording: str
    start: float
    end: float
    label: str
    score: float | None = None
    status: str = PENDING
    audio: Path | None = None
    channel: int | None = None
    speaker: str | None = None
    others: Mapping[str, str] = field(default_factory=dict, hash=False)


def read_checked(path: Path) -> list[Row]:
    """Every row of a checked list, whatever its status."""
    document = read_document(path)
    refuse(document.problems)
    if document.checked is None:
        raise NonlexError(f"{path} is not a checked list: it has no columns 'status' and 'audio'.")
    return [
        Row(
            entry.recording or readable(path.stem),
            *entry[:3],
            entry.score,
            entry.status or KEPT,
            document.audio.get(entry.recording or ""),
            entry.channel,
            entry.speaker,
            document.others.get(entry.place, {}),
        )
        for entry in document.checked
    ]


def checked_text(rows: Sequence[Row], path: Path) -> str:
    """The text of a checked list that will be saved at `path`, with its rows in the given order."""
    links = {audio: _link(audio, path) for audio in {row.audio for row in rows} if audio}
    optional = [n for n in ("channel", "speaker") if any(getattr(r, n) is not None for r in rows)]
    others = list(dict.fromkeys(heading for row in rows for heading in row.others))
    return csv_text(
        ["recording", "start", "end", "label", "score", "status", "audio", *optional, *others],
        (
            (
                *(readable(row.recording), decimal(row.start), decimal(row.end), row.label),
                *(rounded(row.score), row.status, row.audio and links[row.audio]),
                *(getattr(row, name) for name in optional),
                *(row.others.get(heading) for heading in others),
            )
            for row in rows
        ),
    )


def _link(audio: Path, path: Path) -> str:
    # The system follows `..` from a folder's real place. There is no such way to another drive.
    link = str(audio := audio.parent.resolve() / audio.name)
    with suppress(ValueError):
        link = os.path.relpath(audio, path.parent.resolve())
    return readable(Path(link).as_posix())


def as_reference(document: Document) -> Document:
    """A checked list as the truth: its kept events, and `ignore` wherever nobody has decided.

    Any other file is returned as it is.
    """
    if document.checked is None:
        return document
    entries = [row for row in document.checked if row.status == KEPT]
    by_recording = defaultdict(list)
    for row in document.checked:
        by_recording[row.recording].append(row)
    for name in document.recordings:
        rows = by_recording[name]
        channels = sorted({row.channel for row in rows if row.channel is not None})
        for channel in channels or (None,):
            entries += [
                Entry(start, end, IGNORE, "what is unheard", name, channel=channel, status=PENDING)
                for start, end in _unknown(row for row in rows if row.channel in (channel, None))
            ]
    return replace(document, entries=entries)


def _unknown(rows: Iterable[Entry]) -> list[tuple[float, float]]:
    """What was not kept, rejected or heard, and also a pending event in a heard stretch."""
    edges = []
    for row in rows:
        kind = PENDING if row.status == PENDING else HEARD if row.status == HEARD else KEPT
        edges += [(row.start, kind, 1), (row.end, kind, -1)]
    depth, time, unknown = dict.fromkeys((KEPT, PENDING, HEARD), 0), 0.0, []
    for edge, kind, step in [*sorted(edges), (MAX_DURATION_S, KEPT, 0)]:
        if not depth[KEPT] and (depth[PENDING] or not depth[HEARD]) and time < edge:
            unknown.append((time, edge))
        depth[kind] += step
        time = edge
    return merged_spans(unknown)
