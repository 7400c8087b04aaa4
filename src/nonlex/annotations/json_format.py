"""JSON, as a list of recordings with their events, and JSON Lines, with one event to a line."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from nonlex.annotations.document import Document, number, read_text
from nonlex.annotations.event_table import COLUMNS, add_rows, columns, description
from nonlex.annotations.events import Annotation
from nonlex.annotations.table import Table, tabulated
from nonlex.errors import NonlexError

_SPACE = re.compile(r"\s*")
_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode
_encode_lines = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=("\n", ":")).encode


def read(path: Path) -> Document:
    document = Document(path)
    try:
        text = read_text(path)
        if not text.strip() and path.suffix.lower() == ".json":
            raise NonlexError(f"{path} is empty. Write [] if there are no events.")
        items = list(_items(text))
    except (json.JSONDecodeError, RecursionError) as error:
        raise NonlexError(f"{path} is not valid JSON ({error}). Correct it.") from error
    rows: dict[str, dict[str, str]] = {}
    for index, item in enumerate(items, 1):
        # A stream may also say that an event has begun, or that it was none.
        if isinstance(item, dict) and item.get("type") in ("onset", "withdrawal"):
            continue
        events, shared = {f"event {index}": item}, {}
        if isinstance(item, dict) and isinstance(item.get("events"), list):
            place, shared = f"recording {index}", _cells(item)
            events = {f"{place}, event {n}": event for n, event in enumerate(item["events"], 1)}
            _declare(document, item, place)
            shared.pop("duration_s", None)
        for place, event in events.items():
            if not isinstance(event, dict) or not event.get("label"):
                document.reject(place, 'an event needs "start", "end" and "label". Add them.')
            else:
                rows[place] = shared | event
    if rows or not document.durations:
        add_rows(document, _table(rows, document), list(rows))
    return document


def _table(objects: Mapping[str, dict[str, Any]], document: Document) -> Table:
    """The objects, which are given by place, as rows with their keys for headings."""
    header = list(dict.fromkeys(chain.from_iterable(objects.values())))
    by_column = []
    for key in header:
        values = [item.get(key) for item in objects.values()]
        if key in COLUMNS and not set(map(type, values)) <= {str, type(None)}:
            for place, value in zip(objects, values, strict=True):
                if not isinstance(value, str | None):
                    document.reject(place, f"the {key} is neither a number nor text. Correct it.")
        by_column.append([value.strip() if type(value) is str else "" for value in values])
    rows = list(enumerate(zip(*by_column, strict=True)))
    return tabulated(header, rows, COLUMNS, str(document.path))


def _items(text: str) -> Iterator[Any]:
    """The members of one list, or values that follow each other. Numbers stay as they are typed."""
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
    position = 0
    while (space := _SPACE.match(text, position)) and space.end() < len(text):
        value, position = decoder.raw_decode(text, space.end())
        yield from value if isinstance(value, list) else [value]


def _cells(item: dict[str, Any]) -> dict[str, str]:
    return {key: value.strip() for key, value in item.items() if isinstance(value, str) and value}


def _declare(document: Document, recording: dict[str, Any], place: str) -> None:
    own = _cells(recording)
    table = tabulated(list(own), [(0, list(own.values()))], COLUMNS, f"{document.path}, {place}")
    named = Document(document.path)
    add_rows(named, table, [place])
    try:
        duration = number(own["duration_s"], "duration") if "duration_s" in own else None
    except ValueError as error:
        document.reject(place, error)
    else:
        document.durations |= dict.fromkeys(named.durations, duration)
    if isinstance(labels := recording.get("labels"), list):
        document.labels |= dict.fromkeys(label for label in labels if isinstance(label, str))


def _objects(results: Sequence[Annotation], without: Sequence[str] = ()) -> Iterator[str]:
    """Each event as the text of an object. Columns are encoded whole, which is much faster."""
    table = {key: own for key, own in columns(results).items() if key not in without}
    template = "{{" + ", ".join(f'"{key}": {{}}' for key in table) + "}}"
    values = (_encode_lines(own)[1:-1].split("\n") if own else [] for own in table.values())
    return map(template.format, *values)


def write(results: Sequence[Annotation], path: Path | None) -> str:
    """One event to a line, so that the file can be read and compared by eye."""
    recordings = []
    for result in results:
        events = ",".join(f"\n    {e}" for e in _objects([result], ("recording", "channel")))
        recordings.append(f'\n  {_encode(description(result))[:-1]}, "events": [{events}\n  ]}}')
    return f"[{','.join(recordings)}\n]\n"


def write_lines(results: Sequence[Annotation], path: Path | None) -> str:
    return "".join(f"{event}\n" for event in _objects(results))
