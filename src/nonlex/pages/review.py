"""A review in progress: the checked list, the changes that a listener makes to it, and undo."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

from nonlex import fingerprints
from nonlex.annotations.checked import Row, checked_text, read_checked
from nonlex.annotations.document import HEARD, KEPT, PENDING, REJECTED
from nonlex.annotations.events import IGNORE, MAIN_LABELS, Annotation, Event, merged_spans
from nonlex.annotations.labelling import folded
from nonlex.audio import decode
from nonlex.detection.batch import recording_names
from nonlex.errors import NonlexError, note
from nonlex.files import atomic
from nonlex.wording import clock

_MOST_UNDONE = 1000
_SHOWN = ("start", "end", "label", "score", "status", "speaker")
# Decoders disagree a little on where a compressed file ends.
_SLACK_S = 0.5

# Rows by their number. None stands for a row that is taken out.
Change = dict[int, Row | None]


@dataclass(frozen=True)
class Recording:
    """A recording under review, or one of its channels."""

    name: str
    audio: Path
    duration_s: float
    channel: int | None = None
    track: int | None = None

    def row(self, event: Event, status: str) -> Row:
        """The checked list's row for an event of this recording."""
        return Row(
            *(self.name, round(event.start, 6), round(event.end, 6), event.label, event.score),
            *(status, self.audio, self.channel, event.speaker),
            {} if self.track is None else {"track": str(self.track)},
        )


class Review:
    """The checked list at `path`, which each change is written to before it takes effect here.

    Rows of other recordings than `recordings` stay in the file and are never shown. An action
    returns the numbers of the rows that it changed, or raises NonlexError and changes nothing.
    Threads may share a review.
    """

    def __init__(
        self,
        path: Path,
        recordings: Sequence[Recording],
        rows: Iterable[Row],
        labels: Iterable[str] = (),
        stamp: tuple[int, int] | None = None,
    ) -> None:
        """`stamp` is the file's size and date from before its rows were read, if it exists."""
        self.path, self.recordings = path, recordings
        self._places = {(each.name, each.channel): n for n, each in enumerate(recordings)}
        self._rows: dict[int, Row] = {}
        self._numbers = count()
        self._labels = dict.fromkeys(labels)
        self._revision = 0
        self._changed_in: dict[int, int] = {}
        # Each entry is the change that would undo, or redo, one action.
        self._undo: deque[Change] = deque(maxlen=_MOST_UNDONE)
        self._redo: deque[Change] = deque()
        self._stamp = stamp
        self._lock = threading.RLock()
        self._commit({next(self._numbers): row for row in rows})

    def state(self, since: int = 0) -> dict[str, Any]:
        """What a page that has seen the revision `since` needs to be up to date."""
        with self._lock:
            changed = [n for n, revision in self._changed_in.items() if revision > since]
            rows = [
                {"id": number, "recording": self._place(row)}
                | {key: getattr(row, key) for key in _SHOWN}
                for number in changed
                if (row := self._rows.get(number))
            ]
            return {
                "revision": self._revision,
                "rows": rows,
                "removed": [number for number in changed if number not in self._rows],
                "labels": list(self._labels),
                "can_undo": bool(self._undo),
                "can_redo": bool(self._redo),
            }

    def events(self) -> dict[int, Row]:
        """The events of the recordings under review, whatever their status, by number."""
        with self._lock:
            return {
                number: row
                for number, row in self._rows.items()
                if row.status != HEARD and self._place(row) is not None
            }

    def event(self, number: int) -> tuple[Row, Recording]:
        """An event and its recording."""
        row = self._rows.get(number)
        if row is None or row.status == HEARD or (place := self._place(row)) is None:
            raise NonlexError("That event is no longer in the list.")
        return row, self.recordings[place]

    def decide(self, number: int, status: str, label: str) -> list[int]:
        """Keep or reject an event. A new label takes away the old one's score."""
        if status not in (KEPT, REJECTED):
            raise NonlexError(f"An event is {KEPT} or {REJECTED}, not {status!r}.")
        with self._lock:
            row, _ = self.event(number)
            if label != row.label and (label := _valid_label(label)) != row.label:
                row = replace(row, label=label, score=None)
            return self._do({number: replace(row, status=status)})

    def keep(self, numbers: Iterable[int]) -> list[int]:
        """Keep those of the events that are still pending, as one action."""
        with self._lock:
            rows = {number: self.event(number)[0] for number in numbers}
            return self._do(
                {n: replace(row, status=KEPT) for n, row in rows.items() if row.status == PENDING}
            )

    def resize(self, number: int, start: float, end: float) -> list[int]:
        """Move an event's edges. Its status stays."""
        with self._lock:
            row, recording = self.event(number)
            start, end = _valid_span(recording, start, end)
            return self._do({number: replace(row, start=start, end=end)})

    def add(self, recording: Recording, start: float, end: float, label: str) -> list[int]:
        """Add a missed event, as kept."""
        event = Event(*_valid_span(recording, start, end), _valid_label(label))
        return self._do({next(self._numbers): recording.row(event, KEPT)})

    def mark_heard(self, recording: Recording, start: float, end: float, heard: bool) -> list[int]:
        """Add a stretch to those that were fully heard, or take it out of them."""
        start, end = _valid_span(recording, start, end)
        with self._lock:
            touched = {
                number: (row.start, row.end)
                for number, row in self._rows.items()
                if (row.status, row.recording, row.channel)
                == (HEARD, recording.name, recording.channel)
                and row.start <= end
                and row.end >= start
            }
            ((first, last),) = merged_spans([*touched.values(), (start, end)])
            spans = [(first, last)] if heard else [(first, start), (end, last)]
            rows = [recording.row(Event(*span, ""), HEARD) for span in spans if span[0] < span[1]]
            return self._do(dict.fromkeys(touched) | {next(self._numbers): row for row in rows})

    def undo(self) -> list[int]:
        """Take back the last action, from whichever page it came."""
        return self._revert(self._undo, self._redo)

    def redo(self) -> list[int]:
        """Repeat the last action that was undone."""
        return self._revert(self._redo, self._undo)

    def rescore(self, scorer: Callable[[list[Annotation]], Sequence[Annotation]]) -> None:
        """Give the pending events the scores from `scorer`, which may take its time.

        An event that is decided meanwhile stays as it is. Undo passes over this change.
        """
        pending: dict[Recording, dict[int, Row]] = {}
        with self._lock:
            for number, row in self.events().items():
                if row.status == PENDING:
                    pending.setdefault(self.event(number)[1], {})[number] = row
        scored = scorer([_annotation(own, rows.values()) for own, rows in pending.items()])
        with self._lock:
            self._commit(
                {
                    number: replace(now, score=event.score)
                    for rows, annotation in zip(pending.values(), scored, strict=True)
                    for number, event in zip(rows, annotation.events, strict=True)
                    if (now := self._rows[number]).status == PENDING
                }
            )

    def _place(self, row: Row) -> int | None:
        return self._places.get((row.recording, row.channel))

    def _do(self, change: Change) -> list[int]:
        with self._lock:
            change = {
                number: row for number, row in change.items() if row != self._rows.get(number)
            }
            if change:
                self._undo.append(self._commit(change))
                self._redo.clear()
            return list(change)

    def _revert(self, source: deque[Change], opposite: deque[Change]) -> list[int]:
        with self._lock:
            if not source:
                return []
            opposite.append(self._commit(source[-1]))
            return list(source.pop())

    def _commit(self, change: Change) -> Change:
        """Write the list with this change, then adopt it. Returns the change that undoes it."""
        rows = {number: row for number, row in (self._rows | change).items() if row}
        self._write(sorted(rows.values(), key=lambda r: (r.recording, r.start, r.end)))
        before, self._rows = self._rows, rows
        self._revision += 1
        for number, row in change.items():
            if not row or self._place(row) is not None:
                self._changed_in[number] = self._revision
                if row and row.status != HEARD:
                    self._labels[row.label] = None
        return {number: before.get(number) for number in change}

    def _write(self, rows: Sequence[Row]) -> None:
        text = checked_text(rows, self.path)
        stamp = _stamp(self.path)
        if stamp and stamp != self._stamp:
            raise NonlexError(
                f"Another program has changed {self.path}. To go on from what it holds now, stop "
                "nonlex review and run it again."
            )
        with atomic(self.path, replace=stamp is not None) as scratch, scratch.open("wb") as file:
            file.write(text.encode())
            file.flush()
            os.fsync(file.fileno())
        self._stamp = _stamp(self.path)


def _stamp(path: Path) -> tuple[int, int] | None:
    return fingerprints.of_state(path) if path.exists() else None


def _valid_label(text: str) -> str:
    label = folded(text)
    if not label or label == IGNORE or not label.isprintable():
        raise NonlexError(f"{text!r} cannot be a label. Choose another.")
    return label


def _valid_span(recording: Recording, start: float, end: float) -> tuple[float, float]:
    start, end = round(start, 3), min(round(end, 3), recording.duration_s)
    if not 0 <= start < end:
        raise NonlexError("An event must lie in its recording, and end after its start.")
    return start, end


def _annotation(recording: Recording, rows: Iterable[Row]) -> Annotation:
    events = [Event(row.start, row.end, row.label, row.score) for row in rows]
    return Annotation(
        recording.name, events, recording.duration_s, recording.audio, recording.channel
    )


def _recognised(paths: Sequence[Path], rows: Sequence[Row]) -> dict[Path, str]:
    """The list's name for each file that it holds: by path, or if that is gone by file name."""
    listed = {row.recording: row.audio or Path(row.recording) for row in rows}
    by_path = {audio.resolve(): name for name, audio in listed.items()}
    names = {path: name for path in paths if (name := by_path.get(path.resolve()))}
    gone = {name: audio for name, audio in listed.items() if not audio.exists()}
    others = recording_names([path for path in paths if path not in names])
    for path, own in others.items():
        namesakes = [name for name, audio in gone.items() if audio.name == path.name]
        name = namesakes[0] if len(namesakes) == 1 and own == path.stem else own
        if gone.pop(name, None):
            note(f"{path} is taken to be the list's {name}, whose audio is no longer where it was.")
            names[path] = name
    return names


def _recordings(
    name: str, audio: Path, rows: Sequence[Row], each_channel: bool, track: int | None
) -> list[Recording]:
    """A file's channels, or its mix. The track that its rows name outranks `track`."""
    named = next((row.others["track"] for row in rows if row.others.get("track")), "")
    track = int(named) if named.isdecimal() else track
    info = decode.probe(audio, track=track)
    last = max(rows, key=lambda row: row.start, default=None)
    if last and last.start > info.duration_s + _SLACK_S:
        raise NonlexError(
            f"{audio} ends at {clock(info.duration_s)}, before the event at {clock(last.start)}. "
            "Are the events those of another recording?"
        )
    if not info.duration_s:
        raise NonlexError(f"{audio} holds no sound.")
    channels = {row.channel for row in rows}
    if channels - {None} or (each_channel and not rows):
        channels |= set(range(info.channels))
    duration_s = round(max([info.duration_s, *(row.end for row in rows)]), 3)
    ordered = sorted(channels, key=lambda channel: -1 if channel is None else channel)
    return [Recording(name, audio, duration_s, channel, track) for channel in ordered or [None]]


def open_review(
    output: Path,
    paths: Sequence[Path],
    find: Callable[[list[Path]], Iterable[Annotation]],
    *,
    start_from: Path | None = None,
    track: int | None = None,
) -> Review:
    """The review of these audio files, saved at `output`.

    It goes on from the checked list at `output`, or if there is none yet from `start_from`. `find`
    gives the events of the files that the list lacks, and is not called if there are none.
    """
    stamp = _stamp(output)
    source = output if stamp else start_from
    rows = read_checked(source) if source else []
    names = _recognised(paths, rows)
    files = {name: path for path, name in names.items()}
    rows = [replace(row, audio=files.get(row.recording, row.audio)) for row in rows]

    labels: list[str] = []
    by_channel = set()
    if new := [path for path in paths if path not in names]:
        taken = {row.recording: row.audio for row in rows}
        free = recording_names([*filter(None, taken.values()), *new])
        if clash := next((path for path in new if free[path] in taken), None):
            raise NonlexError(
                f"{source} has another recording called {free[clash]}. Rename {clash}."
            )
        names |= {path: free[path] for path in new}
        for found in find(new):
            if found.audio in new:
                own = Recording(names[found.audio], found.audio, 0, found.channel, track)
                rows += [own.row(event, PENDING) for event in found.events]
                labels += found.labels
                by_channel |= {found.audio} if found.channel is not None else set()

    by_name: dict[str, list[Row]] = {name: [] for name in names.values()}
    for row in rows:
        by_name.get(row.recording, []).append(row)
    recordings = [
        recording
        for name, path in {names[path]: path for path in paths}.items()
        for recording in _recordings(name, path, by_name[name], path in by_channel, track)
    ]
    labels += [row.label for own in by_name.values() for row in own if row.status != HEARD]
    # The bundled labels have the same number keys in every review that has any of them.
    first = () if labels and set(MAIN_LABELS).isdisjoint(labels) else MAIN_LABELS
    return Review(output, recordings, rows, [*first, *sorted(labels)], stamp)
