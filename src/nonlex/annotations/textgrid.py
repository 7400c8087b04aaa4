"""Praat's TextGrids."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from nonlex.annotations.document import Document, Entry, TextFile, number, read_bytes
from nonlex.annotations.events import Annotation
from nonlex.annotations.tiers import tiers, unqualified
from nonlex.errors import NonlexError

# praatio, which many people use, cannot read the exponent that smaller times would get.
DIGITS = 4
# Praat's manual: the values are quoted texts, flags and free-standing numbers. All else is comment.
_VALUE = re.compile(
    r'(?:[\s=]++|!.*+|\[[^\]\n]*+\]|(?![-+]?\.?\d|<\w+>)[^\s"=]++)*+'
    r'("[^"]*+(?:""[^"]*+)*+"|[^\s"!]++|"|\Z)'
)

_Item = tuple[tuple[float, ...], str]


@dataclass
class _Tier:
    """An item is an interval's start, end and text, or a point's time and text."""

    kind: str
    name: str
    start: float
    end: float
    items: list[_Item] = field(default_factory=list)


@dataclass
class TextGrid:
    """A whole TextGrid, which can take further tiers and be saved again.

    It is parsed here because the libraries lose annotations. Praat drops an interval that starts
    where another does, and praatio those of a file cut short or after a label that holds a keyword.
    """

    start: float
    end: float
    tiers: list[_Tier] = field(default_factory=list)
    saved_as: TextFile = field(default_factory=lambda: TextFile(""))

    @classmethod
    def read(cls, path: Path) -> "TextGrid":
        file = _text_file(path)
        values = _Values(path, file.text)
        chronological = values.text().startswith("Praat chronological")
        if not chronological and not (kind := values.text()).startswith("TextGrid"):
            raise NonlexError(f"{path} holds a {kind}. Save a TextGrid in its place.")
        grid = cls(values.number(), values.number(), saved_as=file)
        for _ in range(values.count() if chronological or values.take() != "<absent>" else 0):
            tier = _Tier(values.text(), values.text(), values.number(), values.number())
            if tier.kind not in ("IntervalTier", "TextTier"):
                raise values.error(f"a tier's class is {tier.kind!r}")
            grid.tiers.append(tier)
            if not chronological:
                tier.items = values.items(tier, values.count())
        while values.remain():
            if not chronological or not 0 < (index := values.count()) <= len(grid.tiers):
                raise values.error("it has more in it than its sizes say")
            grid.tiers[index - 1].items += values.items(grid.tiers[index - 1], 1)
        return grid

    def document(self, path: Path) -> Document:
        document = Document(path, durations={None: self.end}, tiers={})
        for tier in self.tiers:
            _, channel, speaker = unqualified(tier.name)
            document.tiers = (document.tiers or {}) | {tier.name: speaker}
            for index, (times, text) in enumerate(tier.items, 1):
                if text := text.strip():
                    kind = "interval" if len(times) == 2 else "point"
                    place = f"tier {tier.name!r}, {kind} {index}"
                    document.add(
                        Entry(
                            times[0],
                            times[-1],
                            text,
                            place,
                            None,
                            None,
                            channel,
                            tier.name,
                            speaker,
                        )
                    )
        return document

    def add(self, results: Sequence[Annotation]) -> None:
        """Add tiers after those that are there."""
        for name, events in tiers(results, DIGITS, {tier.name for tier in self.tiers}).items():
            tier, time = _Tier("IntervalTier", name, self.start, self.end), self.start
            for event in events:
                start, end = max(event.start, self.start), min(event.end, self.end)
                tier.items += [((time, start), ""), ((start, end), event.label)]
                time = end
            tier.items.append(((time, self.end), ""))
            tier.items = [item for item in tier.items if item[0][0] < item[0][1]]
            self.tiers.append(tier)

    def remove(self, names: Sequence[str]) -> None:
        self.tiers = [tier for tier in self.tiers if tier.name not in names]

    def text(self) -> str:
        """The long form, as Praat writes it."""
        lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', ""]
        lines += [f"xmin = {_time(self.start)} ", f"xmax = {_time(self.end)} ", "tiers? <exists> "]
        lines += [f"size = {len(self.tiers)} ", "item []: "]
        for position, tier in enumerate(self.tiers, 1):
            items, keys, text_key = _LONG_FORM[tier.kind]
            lines += [
                f"    item [{position}]:",
                f'        class = "{tier.kind}" ',
                f"        name = {_quoted(tier.name)} ",
                f"        xmin = {_time(tier.start)} ",
                f"        xmax = {_time(tier.end)} ",
                f"        {items}: size = {len(tier.items)} ",
            ]
            fields = "".join(f"            {key} = {{}} \n" for key in (*keys, text_key))
            item = f"        {items} [{{}}]:\n{fields[:-1]}".format
            lines += [
                item(index, *map(_time, times), _quoted(text))
                for index, (times, text) in enumerate(tier.items, 1)
            ]
        return "\n".join(lines) + "\n"

    def saved(self) -> bytes:
        return self.saved_as.saved(self.text())


_LONG_FORM = {
    "IntervalTier": ("intervals", ("xmin", "xmax"), "text"),
    "TextTier": ("points", ("number",), "mark"),
}


def _time(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


class _Values:
    """The values of one of Praat's text files, in order."""

    def __init__(self, path: Path, text: str) -> None:
        self._path, self._text, self._taken = path, text, 0
        self._values: list[str] = list(filter(None, _VALUE.findall(text)))

    def error(self, cause: str) -> NonlexError:
        found = next(islice(_VALUE.finditer(self._text), max(0, self._taken - 1), None), None)
        line = self._text.count("\n", 0, found.start(1) if found else None) + 1
        return NonlexError(
            f"{self._path}, line {line}: not a sound TextGrid, as {cause}. Correct it, or save it "
            "again in Praat."
        )

    def remain(self) -> bool:
        return self._taken < len(self._values)

    def take(self) -> str:
        self._taken += 1
        try:
            return self._values[self._taken - 1]
        except IndexError:
            raise self.error("it ends too soon") from None

    def text(self) -> str:
        if len(typed := self.take()) < 2 or typed[0] != '"':
            raise self.error("a text in quotation marks should come here")
        return typed[1:-1].replace('""', '"')

    def number(self) -> float:
        try:
            return number(self.take(), "value")
        except ValueError:
            raise self.error("a number should come here") from None

    def count(self) -> int:
        return int(self.number())

    def items(self, tier: _Tier, count: int) -> list[_Item]:
        """The next intervals or points. Those that are sound are converted all at once."""
        width = len(_LONG_FORM[tier.kind][1]) + 1
        *times, texts = (
            self._values[self._taken + n : self._taken + count * width : width]
            for n in range(width)
        )
        with suppress(ValueError):
            if len(texts) == count and all(len(text) > 1 and text[0] == '"' for text in texts):
                spans = list(zip(*(map(float, column) for column in times), strict=True))
                self._taken += count * width
                return [(s, t[1:-1].replace('""', '"')) for s, t in zip(spans, texts, strict=True)]
        return [(tuple(self.number() for _ in times), self.text()) for _ in range(count)]


def _text_file(path: Path) -> TextFile:
    """Praat turns its binary form into text."""
    if not (data := read_bytes(path)).startswith(b"ooBinaryFile"):
        return TextFile.read(path)
    import parselmouth

    with TemporaryDirectory() as folder:
        copy = Path(folder, "copy.TextGrid")
        copy.write_bytes(data)
        try:
            parselmouth.read(str(copy)).save_as_short_text_file(str(copy))
        except parselmouth.PraatError as error:
            cause = str(error).splitlines()[0]
            raise NonlexError(f"{path}: Praat cannot read it. {cause} Save it again.") from error
        return TextFile.read(copy)


def read(path: Path) -> Document:
    return TextGrid.read(path).document(path)


def write(results: Sequence[Annotation], path: Path | None) -> str:
    # Rounding, or the length that every event keeps, may move an end.
    step = 10**-DIGITS
    last_s = max((max(e.end, e.start + step) for r in results for e in r.events), default=step)
    grid = TextGrid(0, max(round(last_s, DIGITS), *(float(r.duration_s or 0) for r in results)))
    grid.add(results)
    if not grid.tiers:
        grid.add([Annotation("", (), labels=["events"])])
    return grid.text()
