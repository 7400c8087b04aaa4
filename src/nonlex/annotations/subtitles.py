"""WebVTT: one cue for each event."""

import html
import json
import re
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from nonlex.annotations.document import Document, Entry, read_text, seconds
from nonlex.annotations.events import Annotation
from nonlex.annotations.tiers import captions, unqualified
from nonlex.errors import NonlexError

_TAG = re.compile(r"<[^<>]*>")


def read(path: Path) -> Document:
    text = read_text(path)
    if not text.lstrip().startswith("WEBVTT"):
        raise NonlexError(f"{path}, line 1: a WebVTT file starts with WEBVTT. Add that line.")
    document = Document(path, durations={None: None})
    lines = enumerate(map(str.strip, text.split("\n")), 1)
    for _, group in groupby(lines, key=lambda numbered: bool(numbered[1])):
        block = list(group)
        timings = [index for index, (_, line) in enumerate(block) if "-->" in line]
        if not timings and block[0][1] and not re.match("WEBVTT|NOTE|STYLE|REGION", block[0][1]):
            document.reject(f"line {block[0][0]}", "the text has no times. Add START --> END.")
        for first, last in zip(timings, [*timings[1:], None], strict=False):
            row, timing = block[first]
            start, _, rest = timing.partition("-->")
            payload = " ".join(line for _, line in block[first + 1 : last])
            label, channel, speaker = unqualified(html.unescape(_TAG.sub("", payload)).strip())
            try:
                times = seconds(start.strip(), "start"), seconds([*rest.split(), ""][0], "end")
            except ValueError as error:
                document.reject(f"line {row}", error)
            else:
                document.add(Entry(*times, label, f"line {row}", channel=channel, speaker=speaker))
    return document


def write(results: Sequence[Annotation], path: Path | None) -> str:
    cues = (
        f"\n{_clock(start)} --> {_clock(end)}\n{html.escape(text, quote=False)}\n"
        for start, end, text in captions(results)
    )
    # A note ends at an arrow.
    made_by = json.dumps(results[0].provenance).replace(">", "\\u003e")
    note = f"\nNOTE nonlex {made_by}\n" if results[0].provenance else ""
    return "WEBVTT\n" + note + "".join(cues)


def _clock(time_s: float) -> str:
    minutes, milliseconds = divmod(round(time_s * 1000), 60_000)
    return f"{minutes // 60:02d}:{minutes % 60:02d}:{milliseconds / 1000:06.3f}"
