"""Subtitles as transcripts (SRT, WebVTT and ASS), and WebVTT with one cue for each event."""

import html
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from nonlex.annotations.document import Document, Entry, TextFile, read_text, refuse, seconds
from nonlex.annotations.events import Annotation
from nonlex.annotations.tiers import captions, unqualified
from nonlex.annotations.transcript import Cue, Transcript, words_in
from nonlex.errors import NonlexError

_MARKUP = {
    "srt": re.compile(r"</?[a-zA-Z][^<>]*>|\{\\[^{}]*\}"),
    "vtt": re.compile(r"<[^<>]*>"),
    "ass": re.compile(r"\{[^{}]*\}"),
}
_ASS_SPACE = re.compile(r"\\[Nnh]")
# A run of lines that are not empty. YouTube's cues begin with a line that has only a space.
_BLOCK = re.compile(
    r"^(?:.*-->.*\n +(?=\n.*\S)|.*\S.*)(?:\n(?:.*-->.*\n +(?=\n.*\S)|.*\S.*))*", re.M
)
_NO_CUE = re.compile(r"\s*(?:WEBVTT|NOTE|STYLE|REGION)\b")
_TIME = re.compile(r"\d:\d\d[,.]\d")
_TIMES = re.compile(r".*?-->\s*\S*")
_VOICE = re.compile(r"<v(?:\.[^\s>]*)?\s+([^<>]+)>")
# How WhisperX names a speaker.
_PREFIX = re.compile(r"\[([^\[\]]+)\]: ")


class _Block(NamedTuple):
    """What stands around a cue's text in SRT or WebVTT. `times` are those that `timing` gives."""

    before: str = ""
    name: str = ""
    timing: str = ""
    times: tuple[float, ...] = ()


class Subtitles(Transcript):
    """An SRT, WebVTT or ASS file, whose cues may be changed, added or removed.

    pysubs2 reads and writes ASS. The other two are kept as blocks of text, because pysubs2 drops
    a cue's position, and takes WebVTT's cue names, notes and styles for part of the text.
    """

    def __init__(self, kind: str, file: TextFile | None = None) -> None:
        self.kind, self.cues, self._file = kind, [], file or TextFile("")
        self._head, self._tail = "WEBVTT\n\n" * (kind == "vtt" and not file), ""
        self._cues_read = 0
        if kind == "ass":
            import pysubs2

            self._script = pysubs2.SSAFile()

    @classmethod
    def read(cls, path: Path) -> "Subtitles":
        subtitles, found = cls(_kind(path.suffix), TextFile.read(path)), Document(path)
        if subtitles.kind == "ass":
            subtitles._read_script(found)
        else:
            subtitles._read_blocks(found)
        refuse(found.problems)
        for cue in subtitles.cues:
            masked = _MARKUP[subtitles.kind].sub(lambda tag: "\0" * len(tag[0]), cue.text)
            cue.words = words_in(
                _ASS_SPACE.sub("  ", masked) if subtitles.kind == "ass" else masked
            )
            for word in cue.words if subtitles.kind == "vtt" and "&" in cue.text else ():
                word.text = html.unescape(word.text)
            if named := _PREFIX.match(cue.text) or _VOICE.match(cue.text):
                cue.speaker = html.unescape(named[1]).strip()
        return subtitles

    @classmethod
    def of(cls, transcript: Transcript, suffix: str) -> "Subtitles":
        """Another transcript's times, text and speakers, in the format that has this suffix."""
        subtitles = cls(_kind(suffix))
        for cue in transcript.cues:
            if text := transcript.plain(cue):
                text = subtitles._escaped(text)
                subtitles.cues.append(Cue(cue.start, cue.end, text, speaker=cue.speaker))
        return subtitles

    def _read_blocks(self, found: Document) -> None:
        before = ""
        for block in _blocks(self._file.text, self.kind, found):
            if isinstance(block, str):
                if self.kind == "srt":
                    self.cues[-1].text += f"\n\n{block}"
                else:
                    before += f"{block}\n\n"
                continue
            entry, name, timing = block
            found.add(entry)
            if not self.cues:
                self._head, before = before, ""
            self.cues.append(Cue(*entry[:3], data=_Block(before, name, timing, entry[:2])))
            before = ""
        self._cues_read = len(self.cues)
        self._head, self._tail = (self._head, before) if self.cues else (before, "")

    def _read_script(self, found: Document) -> None:
        import pysubs2

        try:
            self._script = pysubs2.SSAFile.from_string(self._file.text)
            if self._script.format not in ("ass", "ssa"):
                raise ValueError(f"it looks like {self._script.format}")
        except (pysubs2.Pysubs2Error, ValueError, LookupError) as error:
            raise NonlexError(f"{found.path} is not a sound ASS file ({error}).") from error
        self.cues = [
            Cue(line.start / 1000, line.end / 1000, line.text, [], line.name or None, line)
            for line in self._script
            if not (line.is_comment or line.is_drawing)
        ]

    def _escaped(self, text: str) -> str:
        """SRT and ASS cannot escape markup, so its first sign becomes the full-width one."""
        text = "\n".join(filter(None, map(str.strip, text.splitlines())))
        if self.kind == "vtt":
            return html.escape(text, quote=False)
        signs = r"\{|\\(?=[Nnh])" if self.kind == "ass" else r"<(?=/?[a-zA-Z])|\{(?=\\)|(?<=--)>"
        text = re.sub(signs, lambda sign: chr(ord(sign[0]) + 0xFEE0), text)
        return text.replace("\n", r"\N") if self.kind == "ass" else text

    def plain(self, cue: Cue) -> str:
        text = _MARKUP[self.kind].sub("", cue.with_tokens(self._escaped))
        if self.kind == "ass":
            text = _ASS_SPACE.sub(lambda space: " " if space[0] == r"\h" else "\n", text)
        text = html.unescape(text) if self.kind == "vtt" else text
        return (text[named.end() :] if (named := _PREFIX.match(text)) else text).strip()

    def saved(self) -> bytes:
        return self._file.saved(self._script_text() if self.kind == "ass" else self._blocks_text())

    def _blocks_text(self) -> str:
        names = [cue.data.name.strip() for cue in self.cues if cue.data]
        numbered = self.kind == "srt" or (names and all(map(str.isdecimal, names)))
        renumber = numbered and not len(names) == len(self.cues) == self._cues_read
        voices = self.kind == "vtt" and not any(_PREFIX.match(cue.text) for cue in self.cues)
        blocks = []
        for number, cue in enumerate(self.cues, 1):
            block, text = cue.data or _Block(), cue.with_tokens(self._escaped)
            timing, name = block.timing, str(number) if renumber else block.name
            if (cue.start, cue.end) != block.times:
                times = (timestamp(time, self.kind) for time in (cue.start, cue.end))
                timing = " --> ".join(times) + _TIMES.sub("", timing, 1)
            if cue.speaker and not cue.data:
                who = self._escaped(" ".join(cue.speaker.split()))
                text = f"<v {who}>{text}" if voices else f"[{who}]: {text}"
            blocks.append(block.before + "\n".join(filter(None, (name, timing, text))) + "\n\n")
        return self._head + "".join(blocks) + self._tail

    def _script_text(self) -> str:
        import pysubs2

        styles = [cue.data.style for cue in self.cues if cue.data]
        style = max(dict.fromkeys(styles), key=styles.count, default="Default")
        lines = []
        for cue in self.cues:
            name = " ".join((cue.speaker or "").replace(",", " ").split())
            line = cue.data or pysubs2.SSAEvent(style=style, name=name)
            line.start, line.end = round(cue.start * 1000), round(cue.end * 1000)
            line.text = cue.with_tokens(self._escaped)
            lines.append(line)
        # Comments and drawings keep their places among the lines that were read.
        position = {id(line): index for index, line in enumerate(self._script)}
        others = [line for line in self._script if line.is_comment or line.is_drawing]
        ordered = []
        for line in lines:
            while others and position[id(others[0])] < position.get(id(line), -1):
                ordered.append(others.pop(0))
            ordered.append(line)
        self._script.events = ordered + others
        return self._script.to_string(self._script.format or "ass")


def _kind(suffix: str) -> str:
    kind = suffix.lower().lstrip(".").replace("ssa", "ass")
    if kind not in _MARKUP:
        raise NonlexError(f"The suffix {suffix!r} names no subtitles. Use .srt, .vtt or .ass.")
    return kind


def _blocks(text: str, kind: str, found: Document) -> Iterator[str | tuple[Entry, str, str]]:
    """Each cue with its name and its line of times, and as a string each block that is no cue."""
    if kind == "vtt" and not text.lstrip().startswith("WEBVTT"):
        raise NonlexError(f"{found.path}, line 1: a WebVTT file starts with WEBVTT. Add that line.")
    row, position, after_cue = 1, 0, False
    for block in _BLOCK.finditer(text):
        row, position = row + text.count("\n", position, block.start()), block.start()
        lines, first = block[0].split("\n"), 0
        timings = [index for index, line in enumerate(lines) if "-->" in line]
        if kind == "vtt" and _NO_CUE.match(lines[0]) and (timings[:1] != [1] or not after_cue):
            # People leave out the empty line under the header.
            first = timings[0] if timings else len(lines)
            yield "\n".join(lines[:first])
        elif not timings and kind == "srt" and after_cue and not _TIME.search(block[0]):
            yield block[0]
        elif not timings:
            found.reject(f"line {row}", "the text has no times. Add START --> END.")
        for index, at in enumerate(timings, 1):
            last = timings[index] if index < len(timings) else len(lines)
            # Without an empty line between cues, only a number can be told from the text above.
            last -= last < len(lines) and lines[last - 1].strip().isdecimal()
            start, _, rest = lines[at].partition("-->")
            place, after_cue = f"line {row + at}", True
            try:
                times = seconds(start.strip(), "start"), seconds([*rest.split(), ""][0], "end")
            except ValueError as error:
                found.reject(place, error)
                after_cue = False
            else:
                entry = Entry(*times, "\n".join(lines[at + 1 : last]), place)
                yield entry, "\n".join(lines[first:at]), lines[at]
            first = last


def timestamp(time_s: float, kind: str = "vtt") -> str:
    minutes, milliseconds = divmod(round(time_s * 1000), 60_000)
    clock = f"{minutes // 60:02d}:{minutes % 60:02d}:{milliseconds / 1000:06.3f}"
    return clock.replace(".", ",") if kind == "srt" else clock


def read(path: Path) -> Document:
    document = Document(path, durations={None: None})
    for block in _blocks(read_text(path), "vtt", document):
        if not isinstance(block, str):
            start, end, text, place = block[0][:4]
            text = " ".join(map(str.strip, text.split("\n")))
            label, channel, speaker = unqualified(
                html.unescape(_MARKUP["vtt"].sub("", text)).strip()
            )
            document.add(Entry(start, end, label, place, None, None, channel, None, speaker))
    return document


def write(results: Sequence[Annotation], path: Path | None) -> str:
    cues = (
        f"\n{timestamp(start)} --> {timestamp(end)}\n{html.escape(text, quote=False)}\n"
        for start, end, text in captions(results)
    )
    # A note ends at an arrow.
    made_by = json.dumps(results[0].provenance).replace(">", "\\u003e")
    note = f"\nNOTE nonlex {made_by}\n" if results[0].provenance else ""
    return "WEBVTT\n" + note + "".join(cues)
