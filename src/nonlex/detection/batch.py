"""The events of many files, detected or read, where one bad file does not stop the others."""

import os
import signal
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from nonlex import errors
from nonlex.annotations.events import Annotation, Event
from nonlex.annotations.labelling import Labeller
from nonlex.arrays import Floats
from nonlex.audio import RATE_HZ, decode
from nonlex.detection.detector import Detector
from nonlex.detection.scoring import ScoreSink
from nonlex.errors import NonlexError
from nonlex.threads import cores
from nonlex.wording import counted, readable

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

# Opens the place for one recording's probabilities, given its name and channel.
OpenSink = Callable[[str, int | None], AbstractContextManager[ScoreSink | None]]
# Files with their recordings' names: one task for a thread or a process.
_Group = list[tuple[Path, str]]
# Each file in flight holds decoded audio, so more would break the limit on memory.
_MOST_THREADS = 4
_GROUP_FILES, _GROUP_BYTES, _CLIP_S = 32, 4_000_000, 10
# Less audio than this is done before processes would have started.
_PROCESS_BYTES = 64_000_000


def recording_names(paths: Sequence[Path]) -> dict[Path, str]:
    """Each file's stem. Files that share one also get the folders, or the suffix, that differ."""
    names = {path: readable(path.stem) for path in paths}
    if len({name.casefold() for name in names.values()}) == len(names):
        return names
    whole = {path: Path(os.path.abspath(path)) for path in paths}  # noqa: PTH100
    root = os.path.commonpath([path.parent for path in whole.values()])
    for longer in (
        lambda p: p.relative_to(root).with_suffix(""),
        lambda p: p.relative_to(root),
    ) * 2:
        # Some file systems ignore case, and these names become file names.
        uses = Counter(name.casefold() for name in names.values())
        for path, name in names.items():
            if uses[name.casefold()] > 1:
                names[path] = max(name, readable(longer(whole[path]).as_posix()), key=len)
    return names


@cache
def _version() -> str:
    from importlib.metadata import version

    return version("nonlex")


def provenance(detector: Detector, model: str) -> dict[str, Any]:
    """What a result says of its origin. Of a `model` file it gives the name, and no folders."""
    return {
        "nonlex": _version(),
        "model": readable(Path(model).name),
        "checksum": detector.checksum,
        "thresholds": detector.thresholds,
    }


@dataclass(frozen=True)
class Result:
    """What came of one file: an annotation per channel, or the `error`, and notes on the audio."""

    path: Path
    name: str
    annotations: Sequence[Annotation] = ()
    error: str | None = None
    notes: Sequence[str] = ()

    @property
    def duration_s(self) -> float:
        return max((each.duration_s or 0 for each in self.annotations), default=0.0)


@dataclass(frozen=True)
class Batch:
    """A detector, and how it is applied to files.

    With `each_channel`, or with files that were recorded `together`, a sound that leaks into
    another microphone is reported once. `advance` is told the seconds done since its last call.
    """

    detector: Detector
    each_channel: bool = False
    track: int | None = None
    together: bool = False
    open_sink: OpenSink | None = None
    advance: Callable[[float], object] | None = None

    @property
    def settings(self) -> list[Any]:
        """All that decides a result, besides the audio."""
        rules = [(head.label, repr(head.rules)) for head in self.detector.heads]
        return [_version(), self.detector.checksum, rules, self.each_channel, self.track]

    def run(self, names: Mapping[Path, str], *, processes: bool | None = False) -> Iterator[Result]:
        """A result for each file, in order.

        `processes` use the cores better than threads, and a file that crashes a decoder then
        fails alone. They need a main module that can be imported, and an `open_sink` that can be
        pickled. None takes them where there is enough audio to gain.
        """
        if not names:
            return
        # A model that cannot start fails here, once, and not for every file.
        self.detector.detect(np.empty(0, np.float32), RATE_HZ)
        groups, size = _grouped(names)
        workers = min(cores(), len(groups))
        if processes is None:
            processes = workers > 1 and size > _PROCESS_BYTES
        results = (self._in_processes if processes else self._in_threads)(groups, workers)
        yield from self._as_one_scene(list(results)) if self.together else results

    def _annotations(
        self, file: Result, mix: Iterator[Floats], stop: threading.Event
    ) -> list[Annotation]:
        path, name = file.path, file.name
        channels: Sequence[int | None] = [None]
        if self.each_channel and not self.together:
            channels = range(decode.probe(path, track=self.track).channels)
        # Some headers only estimate the length, so the samples are counted.
        samples: Counter[int | None] = Counter()

        def blocks(channel: int | None) -> Iterator[Floats]:
            for block in mix if channel is None else decode.blocks(path, channel, track=self.track):
                if stop.is_set():
                    raise CancelledError
                yield block
                samples[channel] += len(block)
                if self.advance:
                    self.advance(len(block) / RATE_HZ / len(channels))

        found = []
        for channel in channels:
            with self.open_sink(name, channel) if self.open_sink else nullcontext() as sink:
                found.append(self.detector.detect_blocks(blocks(channel), sink))
        duration_s = max(samples.values(), default=0) / RATE_HZ
        return [
            Annotation(name, events, duration_s, path, channel, self.detector.labels)
            for channel, events in zip(channels, self._without_leaks([path], found), strict=True)
        ]

    def _results(self, group: _Group, stop: threading.Event) -> list[Result]:
        results: list[Result] = []
        clips: dict[int, Floats] = {}
        for path, name in group:
            if stop.is_set():
                break
            with errors.collected_notes() as notes:
                result = Result(path, name, notes=notes)
                try:
                    clip, mix = self._begun(path)
                    if clip is None:
                        result = replace(result, annotations=self._annotations(result, mix, stop))
                    else:
                        clips[len(results)] = clip
                except NonlexError as error:
                    result = Result(path, name, error=str(error))
                # Whatever one file provokes in a decoder must not end a run over thousands.
                except Exception as error:
                    result = Result(path, name, error=f"{path}: detection failed with {error!r}.")
            results.append(result)
        found = self.detector.detect_many(list(clips.values())) if clips else []
        for (i, clip), events in zip(clips.items(), found, strict=True):
            result, duration_s = results[i], len(clip) / RATE_HZ
            whole = Annotation(result.name, events, duration_s, result.path)
            results[i] = replace(result, annotations=[replace(whole, labels=self.detector.labels)])
            if self.advance:
                self.advance(duration_s)
        return results

    def _begun(self, path: Path) -> tuple[Floats | None, Iterator[Floats]]:
        """A file's samples if it is short enough to be computed with others; else its blocks."""
        blocks = decode.blocks(path, track=self.track)
        if self.each_channel or self.open_sink:
            return None, blocks
        first = next(blocks, np.empty(0, np.float32))
        return first if len(first) < _CLIP_S * RATE_HZ else None, chain([first], blocks)

    def _without_leaks(self, paths: list[Path], found: list[list[Event]]) -> list[list[Event]]:
        if len(found) < 2:
            return found
        from nonlex.detection.speakers import without_leaks

        return without_leaks(paths, found, track=self.track)

    def _as_one_scene(self, results: list[Result]) -> list[Result]:
        """A missing microphone would give its talker's sounds to the others, so all must work."""
        if failures := [result.error for result in results if result.error]:
            raise NonlexError("\n".join(failures))
        found = [list(result.annotations[0].events) for result in results]
        found = self._without_leaks([result.path for result in results], found)
        return [
            replace(result, annotations=[replace(result.annotations[0], events=events)])
            for result, events in zip(results, found, strict=True)
        ]

    def _in_threads(self, groups: Sequence[_Group], workers: int) -> Iterator[Result]:
        workers, stop = min(workers, _MOST_THREADS), threading.Event()
        with ThreadPoolExecutor(workers) as pool:
            try:
                for results in _in_order(pool, partial(self._results, stop=stop), groups, workers):
                    yield from results
            finally:
                stop.set()

    def _in_processes(
        self, groups: Sequence[_Group], workers: int, *, alone: bool = False
    ) -> Iterator[Result]:
        waiting = deque(groups)
        while waiting:
            try:
                with _process_pool(replace(self, advance=None), workers) as pool:
                    for results in _in_order(pool, _work, list(waiting), workers):
                        waiting.popleft()
                        if self.advance:
                            self.advance(sum(result.duration_s for result in results))
                        yield from results
            except BrokenExecutor:
                # A worker was killed, or crashed. Only a file that kills one alone is to blame.
                for path, name in waiting.popleft():
                    if alone:
                        yield Result(path, name, error=f"{path}: the process that read it died.")
                    else:
                        yield from self._in_processes([[(path, name)]], 1, alone=True)


def _grouped(names: Mapping[Path, str]) -> tuple[list[_Group], int]:
    """Short clips in batches, long recordings alone; and the size of all in bytes."""
    groups: list[_Group] = []
    total = filled = 0
    for path, name in names.items():
        size = 0
        with suppress(OSError):
            size = path.stat().st_size
        if not groups or len(groups[-1]) == _GROUP_FILES or filled + size > _GROUP_BYTES:
            groups.append([])
            filled = 0
        groups[-1].append((path, name))
        total, filled = total + size, filled + size
    return groups, total


def _in_order(
    pool: Executor, work: Callable[[_Group], list[Result]], groups: Iterable[_Group], workers: int
) -> Iterator[list[Result]]:
    """Like `pool.map`, with a bound on the results that wait in memory."""
    running: deque[Future[list[Result]]] = deque()
    for group in groups:
        running.append(pool.submit(work, group))
        if len(running) >= 16 * workers:
            yield running.popleft().result()
    while running:
        yield running.popleft().result()


@contextmanager
def _process_pool(batch: Batch, workers: int) -> Iterator[Executor]:
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    context = get_context("spawn")
    theirs, ours = context.Pipe(duplex=False)
    pool = ProcessPoolExecutor(workers, context, _start_worker, (batch, cores() // workers, theirs))
    try:
        yield pool
    finally:
        ours.close()
        pool.shutdown(cancel_futures=True)
        theirs.close()


_worker: dict[str, Any] = {}


def _start_worker(batch: Batch, threads: int, parent: "Connection") -> None:
    """The pipe from the `parent` closes when it gives up or dies, and then the worker ends too."""
    os.environ["OMP_NUM_THREADS"] = str(threads)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    stop = threading.Event()
    _worker.update(batch=batch, stop=stop)

    def follow_parent() -> None:
        with suppress(OSError):
            parent.poll(None)
        stop.set()
        # This leaves time to remove scratch files.
        time.sleep(1)
        os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()


def _work(group: _Group) -> list[Result]:
    return _worker["batch"]._results(group, _worker["stop"])


def _listed(
    names: Mapping[Path, str], source: Path, track: int | None, labeller: Labeller | None
) -> Iterator[Result]:
    from nonlex.annotations.pairing import read_events

    listed, notes = read_events(source, names, labeller)
    for text in notes:
        errors.note(text)
    for path, name in names.items():
        try:
            info = decode.probe(path, track=track)
            for each in listed[path]:
                _check_fit(each, info.duration_s, info.channels, source)
        except NonlexError as error:
            yield Result(path, name, error=str(error))
        else:
            yield Result(path, name, [replace(a, duration_s=info.duration_s) for a in listed[path]])


def _check_fit(annotation: Annotation, duration_s: float, channels: int, source: Path) -> None:
    """Refuse events that must be another recording's."""
    if annotation.events and (annotation.channel or 0) >= channels:
        raise NonlexError(
            f"{source} has events on channel {annotation.channel}, counted from 0, and "
            f"{annotation.audio} has {counted(channels, 'channel')}. Is it the right file?"
        )
    if (last_s := max((event.start for event in annotation.events), default=0)) > duration_s + 1:
        raise NonlexError(
            f"{source} has an event at {last_s:g} s, and {annotation.audio} lasts "
            f"{duration_s:.1f} s. Is it the right file, and are its times in seconds?"
        )


def find_events(
    paths: Sequence[Path],
    source: Detector | Path,
    *,
    channels: str = "mix",
    track: int | None = None,
    together: bool = False,
    advance: Callable[[float], object] | None = None,
    open_sink: OpenSink | None = None,
    labeller: Labeller | None = None,
    processes: bool | None = False,
) -> Iterator[list[Annotation] | NonlexError]:
    """For each file in order, an annotation per channel, or what was wrong with the file.

    The `source` is a detector, or an annotation file or folder whose events a `labeller` may
    choose among. `channels` is "mix" or "each". See `Batch` for the other options.
    """
    if channels not in ("mix", "each"):
        raise NonlexError(f"channels is 'mix' or 'each', not {channels!r}.")
    names = recording_names(paths)
    if isinstance(source, Detector):
        batch = Batch(source, channels == "each", track, together, open_sink, advance)
        results = batch.run(names, processes=processes)
    else:
        results = _listed(names, source, track, labeller)
    for result in results:
        for text in result.notes:
            errors.note(text)
        yield NonlexError(result.error) if result.error else list(result.annotations)


def all_events(paths: Sequence[Path], source: Detector | Path, **options: Any) -> list[Annotation]:
    """The annotations of `find_events` in one list. The first bad file raises its error."""
    annotations: list[Annotation] = []
    for outcome in find_events(paths, source, **options):
        if isinstance(outcome, NonlexError):
            raise outcome
        annotations += outcome
    return annotations
