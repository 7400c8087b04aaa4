"""Events in formats that have no column for the channel or speaker, or that forbid overlaps."""

import re
from collections.abc import Collection, Sequence

from nonlex.annotations.document import Document
from nonlex.annotations.events import Annotation, Event
from nonlex.annotations.labelling import folded

_QUALIFIED = re.compile(r"(.*?)(?: \(channel (\d{1,2})\))?(?: \(speaker (.+)\))?", re.DOTALL)
# What tiers are called when their name says what they hold, and not who speaks.
_CONTENTS = (
    "words?|phones?|phonemes?|syllables?|utterances?|utt|sentences?|phrases?|segments?|turns?|ipus?"
    "|text|tx|transcript(?:ion)?|ort(?:ho(?:graphy|graphic)?)?|speech|chunks?|tokens?|default"
    "|events?|labels?|fillers?|laugh(?:s|ter)?|confirmations?|notes?|comments?|translation|gloss"
    "|markers?|speakers?|mau|kan"
)
_NAME_AND_CONTENT = re.compile(
    rf"(?:(?:{_CONTENTS})(?:[\s@:._-]+|$))*(.*?)(?:[\s@:._(-]+(?:{_CONTENTS})\)?)*", re.I | re.S
)


def qualified(text: str, channel: int | None, speaker: str | None) -> str:
    """One line such as `filler (channel 1) (speaker Ana)`."""
    text += "" if channel is None else f" (channel {channel})"
    return " ".join((f"{text} (speaker {speaker})" if speaker else text).split())


def unqualified(text: str) -> tuple[str, int | None, str | None]:
    """The text, channel and speaker that `qualified` joined."""
    if text.endswith(")") and (found := _QUALIFIED.fullmatch(text)):
        return found[1], int(found[2]) if found[2] else None, found[3]
    return text, None, None


def speaker_in_name(tier: str) -> str | None:
    """Ana for the tiers `Ana`, `Ana-words` and `tx@Ana`, and None for `words`."""
    found = _NAME_AND_CONTENT.fullmatch(tier.strip())
    if not found or not found[1]:
        return None
    # "Speaker 1" is a name, though "speaker" alone is none.
    return tier.strip()[: found.end(1)] if folded(tier).startswith("speaker") else found[1]


def captions(results: Sequence[Annotation]) -> list[tuple[float, float, str]]:
    """The events of all channels in time order, each with one line of text."""
    return sorted(
        (event.start, event.end, qualified(event.label, result.channel, event.speaker))
        for result in results
        for event in result.events
    )


def tiers(
    results: Sequence[Annotation], digits: int, taken: Collection[str] = ()
) -> dict[str, list[Event]]:
    """A tier for each label, channel and speaker, and another wherever events would overlap.

    Times are rounded to `digits` decimals, and every event keeps a length. No name is `taken`.
    """
    named: dict[str, list[Event]] = {}
    for result in results:
        lanes: dict[tuple[str, str | None], list[list[Event]]] = {}
        for label in result.labels:
            speakers = dict.fromkeys(e.speaker for e in result.events if e.label == label)
            lanes |= {(label, speaker): [[]] for speaker in speakers or [None]}
        for event in result.events:
            start = round(float(event.start), digits)
            end = round(max(float(event.end), start + 10**-digits), digits)
            own = lanes.setdefault((event.label, event.speaker), [[]])
            lane = next((lane for lane in own if not lane or lane[-1].end <= start), None)
            if lane is None:
                own.append(lane := [])
            lane.append(Event(start, end, event.label, None, event.speaker))
        for (label, speaker), own in lanes.items():
            number = 1
            for lane in own:
                name = qualified(label, result.channel, speaker)
                while name in named or name in taken:
                    number += 1
                    name = qualified(f"{label} {number}", result.channel, speaker)
                named[name] = lane
    return named


def label_of_tier(tier: str) -> str:
    """The label after which `tiers` would have given this name."""
    return re.sub(r" \d+$", "", unqualified(tier)[0])


def foreign_tiers(document: Document, labels: Collection[str]) -> list[str]:
    """The tiers that `tiers` did not lay out. An empty one counts unless it is for `labels`."""
    texts: dict[str, set[str]] = {tier: set() for tier in document.tiers or ()}
    for entry in document.entries:
        texts.get(entry.tier or "", set()).add(entry.text)
    return [
        tier
        for tier, own in texts.items()
        if not (own or label_of_tier(tier) in labels)
        or not own <= {label_of_tier(tier), unqualified(tier)[0]}
    ]
