"""A folder of results, a file per recording, with a manifest from which a run resumes."""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

from nonlex import fingerprints
from nonlex.annotations.document import read_text
from nonlex.annotations.event_table import linked_file
from nonlex.annotations.formats import foreign_content
from nonlex.annotations.pairing import MANIFEST_FILE
from nonlex.audio.find import find_audio
from nonlex.detection.batch import Result
from nonlex.errors import NonlexError
from nonlex.files import Inputs, atomic, check_writable
from nonlex.wording import readable

DONE, FAILED = "done", "failed"
# A result is about to be replaced. Only a run that was killed leaves this status behind.
_STARTED = "started"


def own_paths(sources: Sequence[Path], listing: Path | None = None) -> dict[Path, str]:
    """Each audio file, with its path under the folder that was named, or else with its name.

    A `listing` has a path on each line. Then `sources` is empty, or the one folder that they
    are under.
    """
    if listing:
        return _listed(listing, sources)
    found: dict[str, tuple[Path, str]] = {}
    for source in sources:
        for path in find_audio([source]):
            own = "/".join(path.parts[len(source.parts) :]) or path.name
            found.setdefault(_absolute(path), (path, own))
    return dict(found.values())


def _listed(listing: Path, sources: Sequence[Path]) -> dict[Path, str]:
    if len(sources) > 1 or not all(source.is_dir() for source in sources):
        raise NonlexError("With --list, name no recordings: only the folder that they are under.")
    lines = [line.strip() for line in read_text(listing).split("\n")]
    # Windows copies a path with quotation marks around it.
    lines = [line[1:-1] if line[:1] == line[-1:] == '"' else line for line in lines]
    if not (lines := [line for line in lines if line]):
        raise NonlexError(f"{listing} names no recordings. Put a path on each line.")
    bases = [*sources, Path(), listing.parent]
    base = max(bases, key=lambda b: sum(os.path.lexists(linked_file(b, x)) for x in lines[:50]))
    roots = [os.path.join(_absolute(root), "") for root in (*sources, base)]  # noqa: PTH118
    found: dict[str, tuple[Path, str]] = {}
    for entry in (linked_file(base, line) for line in lines):
        for path in find_audio([entry]) if entry.is_dir() else [entry]:
            whole = _absolute(path)
            root = next((root for root in roots if whole.startswith(root)), Path(whole).anchor)
            found.setdefault(whole, (path, whole[len(root) :].replace(os.sep, "/")))
    return dict(found.values())


def _absolute(path: Path) -> str:
    return os.path.abspath(path)  # noqa: PTH100


def _possible_names(path: Path, own: str) -> Iterator[str]:
    """The name that a file's own path gives it, and then ever longer ones to settle a clash."""
    suffix = path.suffix
    yield readable(own.removesuffix(suffix))
    yield readable(own)
    parts = Path(_absolute(path)).parts
    for first in range(len(parts) - own.count("/") - 2, 0, -1):
        longer = "/".join(parts[first:])
        yield readable(longer.removesuffix(suffix))
        yield readable(longer)


def unique_names(own: Mapping[Path, str], taken: Iterable[str] = ()) -> dict[Path, str]:
    """Each file's own path without the suffix, unless another has that name or it is `taken`."""
    # Some file systems ignore case, and these names become file names.
    used = {name.casefold() for name in taken}
    names, waiting, level = {}, dict(own), 0
    while waiting:
        tried = {
            path: next(islice(_possible_names(path, mine), level, None), None)
            or _marked(path, mine, level)
            for path, mine in waiting.items()
        }
        uses = Counter(name.casefold() for name in tried.values())
        for path, name in tried.items():
            if uses[name.casefold()] == 1 and name.casefold() not in used:
                names[path] = name
                del waiting[path]
        used.update(name.casefold() for path, name in tried.items() if path not in waiting)
        level += 1
    return {path: names[path] for path in own}


def _marked(path: Path, own: str, level: int) -> str:
    """A name for files whose whole paths differ only in case."""
    return f"{readable(own)}~{fingerprints.of_value([path, level])[:6]}"


def state(path: Path) -> tuple[int, int] | tuple[None, None]:
    """A file's size and date, if it has them."""
    try:
        return fingerprints.of_state(path)
    except OSError:
        return None, None


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


@dataclass(frozen=True)
class Record:
    """A manifest's line about one recording. `audio` is relative to the manifest's folder.

    Each of the `files` is a result: its `path`, the `key` of the audio and settings that made it,
    and the `digests` by which it is known to be nonlex's own.
    """

    recording: str
    audio: str
    status: str
    duration_s: float | None = None
    events: int | None = None
    cause: str | None = None
    notes: Sequence[str] = ()
    channels: int | None = None
    size: int | None = None
    modified_ns: int | None = None
    provenance: Mapping[str, Any] = field(default_factory=dict)
    files: Sequence[Mapping[str, Any]] = ()

    @classmethod
    def of(cls, result: Result, **fields: Any) -> "Record":
        if result.error:
            return cls(result.name, status=FAILED, cause=readable(result.error), **fields)
        return cls(
            result.name,
            status=DONE,
            duration_s=round(result.duration_s, 6),
            events=sum(len(annotation.events) for annotation in result.annotations),
            notes=list(map(readable, result.notes)),
            channels=sum(each.channel is not None for each in result.annotations) or None,
            **fields,
        )

    @property
    def labels(self) -> tuple[str, ...]:
        """Those that were looked for."""
        return tuple(self.provenance.get("thresholds", ()))

    def line(self) -> bytes:
        return json.dumps(vars(self), ensure_ascii=False).encode() + b"\n"


def read_records(path: Path) -> Iterator[Record]:
    """A manifest's lines. One that a kill cut short is passed over."""
    known = Record.__dataclass_fields__
    with path.open("rb") as file:
        for line in file:
            with suppress(ValueError, TypeError, AttributeError):
                yield Record(**{key: v for key, v in json.loads(line).items() if key in known})


def latest_records(path: Path) -> dict[str, Record]:
    """Each recording's last line in a manifest, which is the one that counts."""
    return {record.recording: record for record in read_records(path)}


class ResultFolder:
    """The results of one run's `settings`, in files with one `suffix`.

    A result is current while the settings, and its audio's size and date, stay the same. Without
    `force`, a file is replaced only if nonlex wrote it and nobody has changed it. The manifest
    grows by a line at a time, so runs may share a folder, and a kill loses only the work in hand.
    """

    def __init__(
        self,
        folder: Path,
        suffix: str,
        settings: object,
        provenance: Mapping[str, Any],
        inputs: Inputs,
        force: bool = False,
    ) -> None:
        from filelock import FileLock

        self.folder, self.manifest = folder, folder / MANIFEST_FILE
        self._suffix, self._settings = suffix, fingerprints.of_value(settings)
        self._provenance, self._inputs, self._force = provenance, inputs, force
        self._lock = FileLock(folder / ".manifest.lock")
        self._real = os.path.realpath(folder)
        self._parents: dict[Path, str] = {}
        self._states: dict[Path, tuple[int | None, int | None]] = {}
        self._untidy = self._opened = False
        self.records: dict[str, Record] = {}
        check_writable(self.manifest, replace=True, inputs=inputs)
        if self.manifest.exists():
            self.records = latest_records(self.manifest)
            if not self.records and b"\n" in self.manifest.read_bytes().strip():
                raise NonlexError(f"{self.manifest} is not nonlex's manifest. Move it away.")

    def _audio(self, path: Path) -> str:
        if (parent := path.parent) not in self._parents:
            whole = os.path.realpath(parent)
            # On Windows there is no way from one drive to another.
            with suppress(ValueError):
                whole = os.path.relpath(whole, self._real)
            self._parents[parent] = Path(whole).as_posix()
        return readable(f"{self._parents[parent]}/{path.name}")

    def _state(self, path: Path) -> tuple[int | None, int | None]:
        """Taken once, before the work: audio that changes meanwhile is done again next time."""
        if path not in self._states:
            self._states[path] = state(path)
        return self._states[path]

    def _is_about(self, name: str, path: Path) -> bool:
        """Whether the record of `name` is this file's, which may have moved with its archive."""
        if (record := self.records.get(name)) is None:
            return False
        alike = not record.files or (record.size, record.modified_ns) == self._state(path)
        return record.audio == self._audio(path) or (
            alike and not linked_file(self.folder, record.audio).exists()
        )

    def names(self, own: Mapping[Path, str]) -> dict[Path, str]:
        """Each file's recording name. One that has a result keeps its name, whatever is added."""
        kept: dict[str, Path] = {}
        by_audio = {record.audio for record in self.records.values()}
        for path, mine in own.items() if self.records else ():
            reach = None if self._audio(path) in by_audio else 2
            for name in islice(_possible_names(path, mine), reach):
                if name not in kept and self._is_about(name, path):
                    kept[name] = path
                    break
        names = {path: name for name, path in kept.items()}
        new = {path: mine for path, mine in own.items() if path not in names}
        names |= unique_names(new, [*self.records, Path(MANIFEST_FILE).stem])
        return {path: names[path] for path in own}

    def file(self, name: str) -> Path:
        return self.folder / f"{name}{self._suffix}"

    def _entry(self, name: str) -> Mapping[str, Any]:
        files = self.records[name].files if name in self.records else ()
        return next((entry for entry in files if entry["path"] == name + self._suffix), {})

    def _key(self, path: Path, also: object) -> str:
        return fingerprints.of_value([self._settings, self._state(path), also])

    def is_current(self, path: Path, name: str, also: object = None) -> bool:
        """Whether a recording needs no work. `also` is whatever else its result depends on."""
        return (
            self._entry(name).get("key") == self._key(path, also)
            and not self._force
            and self.records[name].status == DONE
            and self._is_about(name, path)
            and self.file(name).is_file()
        )

    def follow(self, names: Mapping[Path, str]) -> None:
        """Record the new place of each recording that has moved."""
        for path, name in names.items():
            if self._is_about(name, path) and self.records[name].audio != self._audio(path):
                self._append(replace(self.records[name], audio=self._audio(path)))

    def obstacle(self, path: Path, name: str) -> str | None:
        """Why this recording's result may not be written, if there is a reason."""
        file = self.file(name)
        if self._force or not file.is_file():
            return None
        entry = self._entry(name) if self._is_about(name, path) else {}
        with suppress(OSError):
            if entry and digest(file.read_bytes()) in entry["digests"]:
                return None
        why = "has been edited" if entry else "exists, and the manifest does not list it"
        lost = foreign_content(file) or ("the changes" if entry else "what it holds")
        return f"{file} {why}. Move it away: --force would replace it, and lose {lost}."

    def store(self, result: Result, content: bytes = b"", also: object = None) -> str | None:
        """Write a result's file and its record. Returns the cause, if the recording failed."""
        path, name = result.path, result.name
        size, modified_ns = self._state(path)
        old, entry = self.records.get(name), self._entry(name)
        files = old.files if old else ()
        known: dict[str, Any] = {"size": size, "modified_ns": modified_ns}
        known |= {"audio": self._audio(path), "provenance": self._provenance}
        try:
            if cause := result.error or self.obstacle(path, name):
                raise NonlexError(cause)
            file, mine = self.file(name), digest(content)
            new = {"path": name + self._suffix, "key": self._key(path, also), "digests": [mine]}
            others = [each for each in files if each is not entry]
            done = Record.of(result, files=[*others, new], **known)
            # The record goes first, so that a kill never leaves a file that nonlex does not know.
            if exists := file.exists():
                either = new | {"key": None, "digests": [*entry.get("digests", ()), mine]}
                self._append(replace(done, status=_STARTED, files=[*others, either]))
            else:
                self._append(done)
            with atomic(file, replace=exists, inputs=self._inputs) as scratch:
                scratch.write_bytes(content)
            if exists:
                self._append(done)
        except NonlexError as error:
            self._append(Record.of(Result(path, name, error=str(error)), files=files, **known))
            return str(error)
        return None

    def _append(self, record: Record) -> None:
        if not self._opened:
            self.folder.mkdir(parents=True, exist_ok=True)
            self._opened = True
            self._tidy()
        self._untidy |= record.recording in self.records
        self.records[record.recording] = record
        with self._lock, self.manifest.open("ab") as file:
            file.write(record.line())

    def _tidy(self) -> None:
        """Leave one whole line per recording, the last, whichever run wrote it."""
        with self._lock:
            if self.manifest.exists():
                latest = latest_records(self.manifest)
                with atomic(self.manifest) as scratch, scratch.open("wb") as file:
                    file.writelines(record.line() for record in latest.values())

    def close(self) -> None:
        if self._untidy:
            self._tidy()
