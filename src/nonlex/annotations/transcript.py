"""A transcript as cues and words, whatever its format, and how sounds are written in one."""

import re
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nonlex.annotations.labelling import folded

TRANSCRIPT_SUFFIXES = (".srt", ".vtt", ".ass", ".ssa", ".json")
# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"\0*\[[^\[\]]*\][^\s\w\[]*|[{_UNSPACED}][^\s\w\[]*|[^\s\[{_UNSPACED}]+|\S")
_SPELLINGS = {
    "filler": r"u+h+m*|u+m+|e+r+m*|e+h+m*|a+h+m*|ä+h+m*|ö+h+m*|euh+m?|heu|e{2,}m*|em{2,}|a{3,}|э+м*"
    r"|[어음呃嗯]|h*m{2,}|hm|&-.+",
    "confirmation": r"m+-?h+-?m+|u+h-?huh|um-?hum|aha|угу|ага|嗯|h*m{2,}|hm",  # noqa: RUF001
    "laughter": r"([hj][aei])(?:-?\1)+h?|&=laugh.*",
}
_DESCRIPTIONS = {
    "filler": "filler|hesitat",
    "confirmation": "confirmation|backchannel",
    "laughter": "laugh|chuckl|giggl|lach|\\brires?\\b|\\brisas?\\b|smijeh|смех|笑",
    "cough": "cough",
    "breath": "breath|inhal|exhal",
}
_SOUNDS = {
    label: re.compile(rf"\W*?(?:{_SPELLINGS.get(label, '(?!)')})\W*|[\[(*<{{].*(?:{described}).*")
    for label, described in _DESCRIPTIONS.items()
}
# Spellings of a filler that are ordinary words in some languages.
_ORDINARY = {
    "um": "de german pt portuguese is icelandic",
    "er": "de german nl dutch da danish no nn norwegian sv swedish is icelandic",
}


def sounds_spelt(text: str, language: str = "") -> set[str]:
    """The labels of the sounds that a word may stand for: `Um,` is a filler, `hmm` may be two."""
    key = folded(text)
    if language.lower() in _ORDINARY.get(key.strip(".,;:!?"), "").split():
        return set()
    return {label for label, pattern in _SOUNDS.items() if pattern.fullmatch(key)}


@dataclass(eq=False)
class Word:
    """A word or a token. `span` is its place in its cue's text, and `data` its format's record."""

    text: str
    span: tuple[int, int] = (0, 0)
    start: float | None = None
    end: float | None = None
    speaker: str | None = None
    data: Any = None

    @property
    def spoken(self) -> bool:
        """Whether it is speech, and not punctuation or a remark such as `[music]`."""
        remark = self.text.startswith(("[", "&-", "&=")) or self.text[:1] + self.text[-1:] == "()"
        return not remark and any(map(str.isalnum, self.text))


@dataclass(eq=False)
class Cue:
    """A subtitle or a recogniser's segment. `text` is as its format writes it, with any markup.

    `tokens` are to be added, each before the word with its index. `data` is the format's record.
    """

    start: float
    end: float
    text: str
    words: list[Word] = field(default_factory=list)
    speaker: str | None = None
    data: Any = None
    tokens: list[tuple[int, Word]] = field(default_factory=list)

    def with_tokens(self, escaped: Callable[[str], str] = str) -> str:
        """The text with the tokens in it."""
        text = self.text
        for index, token in reversed(self.tokens):
            if index < len(self.words):
                place = self.words[index].span[0]
                text = f"{text[:place]}{escaped(token.text)} {text[place:]}"
            elif self.words:
                place = self.words[-1].span[1]
                text = f"{text[:place]} {escaped(token.text)}{text[place:]}"
            else:
                place = len(self.text)
                text = f"{text[:place]}{escaped(token.text)} {text[place:]}".rstrip()
        return text


def words_in(masked: str) -> list[Word]:
    """The words of a text in which each character of markup has been replaced by NUL."""
    words = []
    for found in _WORD.finditer(masked):
        if text := found[0].replace("\0", ""):
            start = found.end() - len(found[0].lstrip("\0"))
            words.append(Word(text, (start, start + len(found[0].strip("\0")))))
    return words


class Transcript(ABC):
    """The cues of one recording, in a file that is saved again with nothing else changed."""

    cues: list[Cue]
    language = ""

    def add(self, cue: Cue) -> None:
        self.cues.insert(bisect_right(self.cues, cue.start, key=lambda other: other.start), cue)

    def plain(self, cue: Cue) -> str:
        """A cue's text with its tokens, and without markup."""
        return cue.with_tokens().strip()

    @abstractmethod
    def saved(self) -> bytes:
        """The file in its own format and encoding."""


def read_transcript(path: Path) -> Transcript:
    """The subtitles, or the recogniser's JSON, in a file with one of `TRANSCRIPT_SUFFIXES`."""
    if path.suffix.lower() == ".json":
        from nonlex.annotations.whisper import Segments

        return Segments.read(path)
    from nonlex.annotations.subtitles import Subtitles

    return Subtitles.read(path)
