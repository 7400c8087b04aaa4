"""Labels from the AMI Meeting Corpus's transcripts."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from nonlex.annotations.document import number, read_bytes
from nonlex.annotations.events import IGNORE, Event
from nonlex.errors import NonlexError

_WORDS = {
    **dict.fromkeys(("um", "uh"), "filler"),
    **dict.fromkeys(("mm-hmm", "uh-huh"), "confirmation"),
    # Each of these may be a filler, a confirmation or neither.
    **dict.fromkeys(("mm", "hmm", "hm", "ah", "eh", "huh", "er", "erm", "mm-mm", "uh-uh"), IGNORE),
}
# Two in five laughs are marked as an instant. The sound lies somewhere around it.
_BEFORE_LAUGH_S, _AFTER_LAUGH_S = 0.5, 1.5


def parse_xml(path: Path) -> ElementTree.Element:
    read_bytes(path)
    try:
        return ElementTree.parse(path).getroot()
    except ElementTree.ParseError as error:
        raise NonlexError(f"{path} is not sound XML ({error}). Fetch it again.") from error


def read_events(path: Path, duration_s: float) -> list[Event]:
    """One talker's events. Those that the audio's end cuts off become `ignore` spans."""
    try:
        events = list(_events(parse_xml(path), duration_s))
    except ValueError as error:
        raise NonlexError(f"{path}: {error}") from error
    return [
        event if event.end <= duration_s else Event(event.start, duration_s, IGNORE)
        for event in events
        if event.start < min(event.end, duration_s)
    ]


def _events(root: ElementTree.Element, duration_s: float) -> Iterator[Event]:
    # An element without times lies between its neighbours that have them.
    last_s, untimed = 0.0, False
    for element in root:
        label = _label(element)
        times = [
            number(element.attrib[key], key) for key in ("starttime", "endtime") if element.get(key)
        ]
        if not times:
            untimed = untimed or label is not None
            continue
        start, end = times[0], times[-1]
        if untimed:
            yield Event(last_s, start, IGNORE) if start > last_s else _around(start)
        last_s, untimed = end, False
        if label:
            yield Event(start, end, label) if end > start else _around(start)
    if untimed:
        yield _around(min(last_s, duration_s))


def _around(time_s: float) -> Event:
    start, end = max(0.0, time_s - _BEFORE_LAUGH_S), time_s + _AFTER_LAUGH_S
    return Event(round(start, 6), round(end, 6), IGNORE)


def _label(element: ElementTree.Element) -> str | None:
    if element.tag == "vocalsound":
        return "laughter" if element.get("type") == "laugh" else None
    return _WORDS.get((element.text or "").strip().lower()) if element.tag == "w" else None
