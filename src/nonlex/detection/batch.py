"""Detection in many files at once, in which one bad file does not stop the others."""

import os
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from nonlex.annotations.events import Annotation
from nonlex.arrays import Floats
from nonlex.audio import RATE_HZ, decode
from nonlex.detection.detector import Detector
from nonlex.detection.stream import ScoreSink
from nonlex.errors import NonlexError
from nonlex.features.grid import HOP_S
from nonlex.threads import cores

# Opens the place for one recording's probabilities, given its name and channel.
OpenSink = Callable[[str, int | None], AbstractContextManager[ScoreSink | None]]
# Each file in flight holds decoded audio, so more would break the limit on memory.
_MOST_FILES = 4


def recording_names(paths: Sequence[Path]) -> dict[Path, str]:
    """Each file's stem. Files that share one also get the folders, or the suffix, that differ."""
    whole = {path: Path(os.path.abspath(path)) for path in paths}  # noqa: PTH100
    root = os.path.commonpath([path.parent for path in whole.values()]) if whole else ""
    names = {path: path.stem for path in paths}
    for longer in (
        lambda p: p.relative_to(root).with_suffix(""),
        lambda p: p.relative_to(root),
    ) * 2:
        # Some file systems ignore case, and these names become file names.
        uses = Counter(name.casefold() for name in names.values())
        for path, name in names.items():
            if uses[name.casefold()] > 1:
                names[path] = max(name, longer(whole[path]).as_posix(), key=len)
    return {path: os.fsencode(name).decode(errors="replace") for path, name in names.items()}


@dataclass(frozen=True)
class Batch:
    """`advance` is told the seconds of audio done since its last call."""

    detector: Detector
    each_channel: bool = False
    open_sink: OpenSink = lambda name, channel: nullcontext()
    advance: Callable[[float], object] = lambda seconds: None

    def _file(self, path: Path, name: str, stop: threading.Event) -> list[Annotation]:
        info = decode.probe(path)
        channels: Sequence[int | None] = range(info.channels) if self.each_channel else [None]
        annotations = []
        for channel in channels:
            with self.open_sink(name, channel) as sink:

                def on_scores(block: Floats, sink: ScoreSink | None = sink) -> None:
                    if stop.is_set():
                        raise CancelledError
                    self.advance(len(block) * HOP_S / len(channels))
                    if sink:
                        sink(block)

                events = self.detector.detect(path, channel=channel, on_scores=on_scores)
            duration_s = max([info.duration_s, *(event.end for event in events)])
            annotations.append(
                Annotation(name, events, duration_s, path, channel, self.detector.labels)
            )
        return annotations

    def run(self, names: dict[Path, str]) -> Iterator[list[Annotation] | NonlexError]:
        """For each file in order: an annotation per channel, or what was wrong with it."""
        # A model that cannot start fails here, once, and not for every file.
        self.detector.detect(np.empty(0, np.float32), RATE_HZ)
        workers, stop = min(cores(), _MOST_FILES), threading.Event()
        waiting = deque(names.items())
        running: deque[Future[list[Annotation]]] = deque()
        with ThreadPoolExecutor(workers) as pool:
            try:
                while waiting or running:
                    while waiting and len(running) < 4 * workers:
                        running.append(pool.submit(self._file, *waiting.popleft(), stop))
                    try:
                        yield running.popleft().result()
                    except NonlexError as error:
                        yield error
            finally:
                stop.set()
