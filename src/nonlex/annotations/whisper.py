"""The segments of Whisper, faster-whisper, WhisperX and whisper.cpp, and their JSON files."""

import json
import math
import re
from bisect import bisect_right
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nonlex.annotations.document import Document, Entry, TextFile, refuse, seconds
from nonlex.annotations.subtitles import timestamp
from nonlex.annotations.transcript import Cue, Transcript, Word, words_in
from nonlex.errors import NonlexError

Record = dict[str, Any]
# WhisperX repeats all words under the first, and OpenAI's service has them only under the second.
_WORD_LISTS = ("word_segments", "words")


class Segments(Transcript):
    """A recogniser's `result`: a list of segments, or a mapping that holds one.

    `update` changes it in place. `source` names it in messages.
    """

    def __init__(self, result: Any, source: Path, file: TextFile | None = None) -> None:
        self.result, self._file = result, file or TextFile("")
        self._updated = False
        self._top: Record = result if isinstance(result, dict) else {"segments": result}
        self._cpp = "transcription" in self._top and "segments" not in self._top
        self._segments: Any = self._top.get("transcription" if self._cpp else "segments")
        if not isinstance(self._segments, list):
            raise NonlexError(
                f'{source} has no "segments" or "transcription". Give the JSON of Whisper, '
                "WhisperX or whisper.cpp."
            )
        described = self._top.get("result") if self._cpp else self._top
        self.language = str(described.get("language") or "") if isinstance(described, dict) else ""
        found, self.cues = Document(source), []
        for number, segment in enumerate(self._segments, 1):
            try:
                if not isinstance(segment, dict) or not isinstance(segment.get("text"), str):
                    raise ValueError('a segment needs "text". Add it.')
                start, end = _times(segment)
                if start is None or end is None:
                    raise ValueError('a segment needs "start" and "end". Add them.')
                # Whisper may end a segment just before it begins.
                found.add(Entry(start, max(start, end), "", f"segment {number}"))
                timed = list(_cpp_words(segment) if self._cpp else _words(segment.get("words")))
            except ValueError as error:
                found.reject(f"segment {number}", error)
            else:
                self.cues.append(
                    Cue(start, end, segment["text"], timed, _speaker(segment), segment)
                )
        try:
            self._share_out(list(_words(self._top.get("words"))))
        except ValueError as error:
            found.reject("words", error)
        refuse(found.problems)
        for cue in self.cues:
            cue.words = _aligned(cue.words, cue.text)

    @classmethod
    def read(cls, path: Path) -> "Segments":
        file = TextFile.read(path)
        try:
            return cls(json.loads(file.text), path, file)
        except (ValueError, RecursionError) as error:
            raise NonlexError(f"{path} is not valid JSON ({error}). Correct it.") from error

    @classmethod
    def of(cls, transcript: Transcript) -> "Segments":
        """Another transcript's times, text and speakers, as Whisper's segments."""
        segments = [
            {"start": cue.start, "end": cue.end, "text": " ".join(transcript.plain(cue).split())}
            | ({"speaker": cue.speaker} if cue.speaker else {})
            for cue in transcript.cues
        ]
        return cls({"segments": segments}, Path("segments"))

    def _share_out(self, words: list[Word]) -> None:
        """Give each cue its part of a list of all words, if no cue has its own."""
        if self.cues and not any(cue.words for cue in self.cues):
            for word in words:
                middle = ((word.start or 0) + (word.end or 0)) / 2
                index = bisect_right(self.cues, middle, key=lambda cue: cue.start)
                self.cues[max(0, index - 1)].words.append(word)

    def update(self) -> None:
        """Put the added cues and tokens, and the words' new times, into `result`, once."""
        if self._updated:
            return
        self._updated = True
        old_text = [cue.text for cue in self.cues if cue.data]
        model: Record = next((cue.data for cue in self.cues if cue.data), {})
        timed = (w.data for cue in self.cues for w in cue.words if isinstance(w.data, dict))
        model_word = next((word for word in timed if "start" in word), None)
        ids = [cue.data["id"] for cue in self.cues if cue.data and type(cue.data.get("id")) is int]
        next_id, all_words = max(ids, default=-1) + 1, []
        for cue in self.cues:
            if cue.data is None:
                cue.text = " " * str(model.get("text", "")).startswith(" ")
                record = _like(model, text="", id=next_id, speaker=cue.speaker)
                cue.data = record
                _set_times(record, cue.start, cue.end, self._cpp)
                next_id += 1
            else:
                record = cue.data
            record["text"] = cue.with_tokens()
            words = self._word_records(cue, model_word)
            all_words += words
            if cue.tokens and model_word and isinstance(record.get("words"), list):
                record["words"] = words
        self._segments[:] = [cue.data for cue in self.cues]
        if not any(cue.tokens for cue in self.cues):
            return
        for key in _WORD_LISTS:
            if model_word and isinstance(self._top.get(key), list) and self._top[key]:
                self._top[key] = [dict(word) for word in all_words]
        if isinstance(whole := self._top.get("text"), str):
            texts = [cue.data["text"] for cue in self.cues]
            as_whisper = whole == "".join(old_text)
            self._top["text"] = "".join(texts) if as_whisper else " ".join(map(str.strip, texts))

    def _word_records(self, cue: Cue, model: Record | None) -> list[Record]:
        records = []
        for index, word in enumerate([*cue.words, Word("")]):
            for token in (token for place, token in cue.tokens if place == index and model):
                key = "word" if model and "word" in model else "text"
                text = " " * str((model or {})[key]).startswith(" ") + token.text
                record = _like(model or {}, **{key: text}, speaker=token.speaker)
                record |= {k: token.data for k in ("probability", "score") if k in record}
                _set_times(record, token.start, token.end, cpp=False)
                records.append(record)
            if isinstance(word.data, dict):
                records.append(word.data)
                if _times(word.data) != (word.start, word.end):
                    _set_times(word.data, word.start, word.end, cpp=False)
            elif word.data and word.start is not None and word.end is not None:
                for piece in word.data:
                    times = [min(max(time or 0, word.start), word.end) for time in _times(piece)]
                    if tuple(times) != _times(piece) and cue.tokens:
                        _set_times(piece, times[0], times[1], cpp=True)
        return records

    def saved(self) -> bytes:
        self.update()
        text = self._file.text
        indent = re.match(r"\s*[\[{]\n([ \t]+)", text)
        escapes = text.isascii() and "\\u" in text
        written = json.dumps(self.result, ensure_ascii=escapes, indent=indent and indent[1])
        return self._file.saved(written + "\n" * (text.endswith("\n") or not text))


def _times(record: Record) -> tuple[float | None, float | None]:
    """The start and end, where a record has them. Raises ValueError with a message for users."""
    offsets = record.get("offsets")
    if isinstance(offsets, dict):
        typed, per_second = (offsets.get("from"), offsets.get("to")), 1000
    else:
        typed, per_second = (record.get("start"), record.get("end")), 1
    # WhisperX gives NaN for a word that it could not align.
    if any(time is None or (isinstance(time, float) and math.isnan(time)) for time in typed):
        return None, None
    return seconds(str(typed[0]), "start") / per_second, seconds(str(typed[1]), "end") / per_second


def _set_times(record: Record, start: float | None, end: float | None, cpp: bool) -> None:
    times = {"from": round(start or 0.0, 3), "to": round(end or 0.0, 3)}
    if cpp:
        record["timestamps"] = {key: timestamp(time, "srt") for key, time in times.items()}
        record["offsets"] = {key: round(time * 1000) for key, time in times.items()}
    else:
        record["start"], record["end"] = times.values()


def _speaker(record: Record) -> str | None:
    # whisper.cpp writes a question mark where it cannot tell.
    speaker = record.get("speaker")
    return str(speaker) if isinstance(speaker, str | int) and speaker not in ("", "?") else None


def _like(model: Record, speaker: str | None, **values: Any) -> Record:
    """A record with the keys of `model`, so that programs that read the rest can read it too."""
    blank = {k: None if v is None else type(v)() for k, v in model.items() if k != "speaker"}
    given = {key: value for key, value in values.items() if key != "id" or key in model}
    return blank | given | ({"speaker": speaker} if speaker else {})


def _words(records: Any) -> Iterator[Word]:
    for record in records if isinstance(records, list) else ():
        text = record.get("word", record.get("text")) if isinstance(record, dict) else None
        if not isinstance(text, str):
            raise ValueError('a word needs "word". Add it.')
        yield Word(text.strip(), (0, 0), *_times(record), _speaker(record), record)


def _cpp_words(segment: Record) -> list[Word]:
    """whisper.cpp times the pieces of words, and a space begins a word."""
    words: list[Word] = []
    for piece in segment.get("tokens") or ():
        if not isinstance(piece, dict) or str(piece.get("text", "[_")).startswith("[_"):
            continue
        text, (start, end) = str(piece["text"]), _times(piece)
        if start is None or end is None:
            return []
        if not words or text.startswith(" ") or (not text.isascii() and _unspaced(text)):
            words.append(Word("", start=start, end=end, data=[]))
        words[-1].text += text.strip()
        words[-1].data.append(piece)
        # A full stop's time is the pause after the word.
        if any(map(str.isalnum, text)):
            words[-1].end = end
    return words


def _unspaced(text: str) -> bool:
    return len(words_in(f"a{text}")) > 1


def _aligned(timed: list[Word], text: str) -> list[Word]:
    """The timed words, each with its place in the text, among the words that only the text has."""
    words, position, missed = [], 0, False
    for word in [*timed, None]:
        start = len(text) if word is None else _find(word.text, text, position)
        for other in words_in(text[position:start]) if start > position + 1 or not word else ():
            # Where the text was edited and the words were not, both stand for the same speech.
            if missed and other.spoken:
                continue
            if not timed or any(map(str.isalnum, other.text)):
                other.span = (other.span[0] + position, other.span[1] + position)
                words.append(other)
            elif words:
                words[-1].span = (words[-1].span[0], other.span[1] + position)
        if word is not None:
            if missed := start < 0:
                word.span = (start := len(text) - len(text[position:].lstrip()), start)
            else:
                word.span = (start, position := start + len(word.text))
            words.append(word)
    return words


def _find(word: str, text: str, position: int) -> int:
    """Where the word next stands, if that is near, and not inside a token such as `[uh]`."""
    start = text.find(word, position, position + len(word) + 100)
    while start > position and text[start - 1] in "[-=" and text[position:start].strip(" -"):
        start = text.find(word, start + 1, position + len(word) + 100)
    return start
