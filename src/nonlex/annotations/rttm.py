"""NIST's RTTM. Labels stand in the speaker field, where diarisation tools look for them.

An event's speaker is then written in the orthography field, which SPEAKER lines do not use.
"""

from collections.abc import Sequence
from pathlib import Path

from nonlex.annotations.document import Document, Entry, decimal, number, read_text
from nonlex.annotations.events import IGNORE, Annotation

_NONE = "<NA>"
# The field that holds each type's text. The other types describe structure, not sound.
_TEXT_FIELD = {"SPEAKER": 7, "LEXEME": 5, "NON-LEX": 6, "NON-SPEECH": 6, "FILLER": 6}
_STRUCTURE = {"SPKR-INFO", "SEGMENT", "NO_RT_METADATA", "EDIT", "IP", "SU", "CB", "A/P"}


def read(path: Path) -> Document:
    document = Document(path)
    lines = [
        (row, fields)
        for row, fields in enumerate(map(str.split, read_text(path).split("\n")), 1)
        if fields and not fields[0].startswith((";", "#")) and fields[0].upper() not in _STRUCTURE
    ]
    # The field is compulsory, so a file that says 1 throughout says nothing about channels.
    typed = {fields[2] for _, fields in lines if len(fields) > 2}
    channels = {text: max(0, int(text) - 1) for text in typed if text.isdecimal()}
    channels = channels if any(channels.values()) else {}
    for row, fields in lines:
        try:
            document.add(_entry(fields, f"line {row}", channels))
        except ValueError as error:
            document.reject(f"line {row}", error)
    if not document.entries:
        document.durations[None] = None
    return document


def _entry(fields: list[str], place: str, channels: dict[str, int]) -> Entry:
    kind = fields[0].upper()
    if kind not in _TEXT_FIELD and kind != "NOSCORE":
        raise ValueError(f"{fields[0]!r} is no RTTM type. Start the line with SPEAKER.")
    if not 8 <= len(fields) <= 10:
        raise ValueError(f"there are {len(fields)} fields, not 10. Names cannot hold spaces.")
    # A star marks a time as an estimate.
    start, duration = number(fields[3].rstrip("*"), "start"), fields[4].rstrip("*")
    score, speaker = fields[8] if len(fields) > 8 else _NONE, fields[5 if kind == "SPEAKER" else 7]
    return Entry(
        start,
        round(start + number(duration, "duration"), 9),
        fields[_TEXT_FIELD[kind]] if kind in _TEXT_FIELD else IGNORE,
        place,
        fields[1],
        None if score.upper() == _NONE else number(score.rstrip("*"), "confidence"),
        channels.get(fields[2]),
        None,
        None if speaker.upper() == _NONE else speaker,
    )


def write(results: Sequence[Annotation], path: Path | None) -> str:
    return "".join(
        f"SPEAKER {_word(result.recording)} {(result.channel or 0) + 1} {decimal(event.start)} "
        f"{decimal(event.duration)} {_word(event.speaker or _NONE)} {_NONE} {_word(event.label)} "
        f"{_NONE if event.score is None else decimal(event.score)} {_NONE}\n"
        for result in results
        for event in result.events
    )


def _word(text: str) -> str:
    return "_".join(text.split()) or "_"
