"""JSON: a list of recordings with their events. The lines of `nonlex stream` are read too."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from nonlex.annotations.csv_format import channel_number
from nonlex.annotations.document import Document, Entry, number, read_text, seconds
from nonlex.annotations.events import Annotation
from nonlex.errors import NonlexError

_SPACE = re.compile(r"\s*")


def read(path: Path) -> Document:
    document = Document(path)
    try:
        text = read_text(path)
        if not text.strip() and path.suffix.lower() == ".json":
            raise NonlexError(f"{path} is empty. Write [] if there are no events.")
        items = list(_items(text))
    except (json.JSONDecodeError, RecursionError) as error:
        raise NonlexError(f"{path} is not valid JSON ({error}). Correct it.") from error
    for index, item in enumerate(items, 1):
        if not isinstance(item, dict) or not isinstance(item.get("events"), list):
            _add(document, item, {}, f"event {index}")
            continue
        try:
            duration = _cell(item, "duration_s")
            name = _cell(item, "recording") or None
            document.durations[name] = number(duration, "duration") if duration else None
        except ValueError as error:
            document.reject(f"recording {index}", error)
        for position, event in enumerate(item["events"], 1):
            _add(document, event, item, f"recording {index}, event {position}")
    if not document.durations and not any(entry.recording for entry in document.entries):
        document.durations[None] = None
    return document


def _items(text: str) -> Iterator[Any]:
    """The members of one list, or values that follow each other. Numbers stay as they are typed."""
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)
    position = 0
    while (space := _SPACE.match(text, position)) and space.end() < len(text):
        value, position = decoder.raw_decode(text, space.end())
        yield from value if isinstance(value, list) else [value]


def _cell(item: dict[str, Any], key: str) -> str:
    value = item.get(key)
    if not isinstance(value, str | None):
        raise ValueError(f"the {key} is neither a number nor text. Correct it.")
    return (value or "").strip()


def _add(document: Document, event: object, recording: dict[str, Any], place: str) -> None:
    try:
        if not isinstance(event, dict) or not _cell(event, "label"):
            raise ValueError('an event needs "start", "end" and "label". Add them.')
        score = _cell(event, "score")
        entry = Entry(
            seconds(_cell(event, "start"), "start"),
            seconds(_cell(event, "end"), "end"),
            _cell(event, "label"),
            place,
            _cell(event, "recording") or _cell(recording, "recording") or None,
            number(score, "score") if score else None,
            channel_number(_cell(event, "channel") or _cell(recording, "channel")),
        )
    except ValueError as error:
        document.reject(place, error)
    else:
        document.add(entry)


def write(results: Sequence[Annotation]) -> str:
    """One event to a line, so that the file can be read and compared by eye."""
    encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode
    recordings = []
    for result in results:
        head = {
            "recording": result.recording,
            "channel": result.channel,
            "duration_s": _rounded(result.duration_s),
            "labels": list(result.labels),
        }
        events = ",".join(
            "\n    "
            + encode(
                {
                    "start": _rounded(event.start),
                    "end": _rounded(event.end),
                    "label": event.label,
                    "score": _rounded(event.score),
                }
            )
            for event in result.events
        )
        recordings.append(f'\n  {encode(head)[:-1]}, "events": [{events}\n  ]}}')
    return f"[{','.join(recordings)}\n]\n"


def _rounded(value: float | None) -> float | None:
    return None if value is None else round(float(value), 6)
