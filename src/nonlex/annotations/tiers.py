"""Laying events out in formats that have no column for the channel, or forbid overlaps."""

import re
from collections.abc import Sequence

from nonlex.annotations.events import Annotation, Event

_CHANNEL = re.compile(r"(.*) \(channel (\d{1,2})\)", re.DOTALL)


def with_channel(text: str, channel: int | None) -> str:
    return text if channel is None else f"{text} (channel {channel})"


def split_channel(text: str) -> tuple[str, int | None]:
    """Undo `with_channel`."""
    found = _CHANNEL.fullmatch(text) if text.endswith(")") else None
    return (found[1], int(found[2])) if found else (text, None)


def captions(results: Sequence[Annotation]) -> list[tuple[float, float, str]]:
    """The events of all channels in time order, each with one line of text."""
    return sorted(
        (event.start, event.end, with_channel(" ".join(event.label.split()), result.channel))
        for result in results
        for event in result.events
    )


def tiers(results: Sequence[Annotation], digits: int) -> dict[str, list[Event]]:
    """A tier for each label and channel, and another wherever a label overlaps itself.

    Times are rounded to `digits` decimals, and every event keeps a length.
    """
    named: dict[str, list[Event]] = {}
    for result in results:
        lanes: dict[str, list[list[Event]]] = {label: [[]] for label in result.labels}
        for event in result.events:
            start = round(float(event.start), digits)
            end = round(max(float(event.end), start + 10**-digits), digits)
            own = lanes.setdefault(event.label, [[]])
            lane = next((lane for lane in own if not lane or lane[-1].end <= start), None)
            if lane is None:
                own.append(lane := [])
            lane.append(Event(start, end, event.label))
        for label, own in lanes.items():
            stem, number = " ".join(label.split()), 1
            for lane in own:
                name = with_channel(stem, result.channel)
                while name in named:
                    number += 1
                    name = with_channel(f"{stem} {number}", result.channel)
                named[name] = lane
    return named or {"events": []}
