"""Retraining during a review, in a process of its own.

A thread would delay the listener's next sound, keep its memory, and be unable to stop on Ctrl-C.
"""

import multiprocessing
import signal
import threading
from contextlib import suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from nonlex.annotations.document import PENDING
from nonlex.annotations.events import Annotation
from nonlex.errors import NonlexError
from nonlex.pages.review import Review
from nonlex.wording import readable


def _train(pipe: Connection, checked: Path, pending: list[Annotation], cache: Path) -> None:
    """Send any number of `progress` messages, then `done` or `failed`."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    from nonlex.training.train import rescore

    def progress(step: str, done: float, total: float) -> None:
        pipe.send(("progress", (step, done, total)))

    with suppress(BrokenPipeError):
        try:
            pipe.send(("done", rescore(checked, pending, cache=cache, progress=progress)))
        except NonlexError as error:
            pipe.send(("failed", str(error)))


class Retraining:
    """Gives a review's pending events the scores of a model that has learnt from its decisions.

    `state` is for the page: whether it is `running`, the `share` of the step that is done, `lines`
    to show, and how many times the events have been `rescored`.
    """

    def __init__(self, review: Review) -> None:
        self.state: dict[str, Any] = {"rescored": 0}
        self._review = review
        self._busy = threading.Lock()
        # It keeps the audio's tracks from one run to the next.
        self._cache: TemporaryDirectory[str] | None = None
        self._process: BaseProcess | None = None
        self._verdicts: list[str] = []

    def start(self) -> None:
        """Begin in the background, unless that is under way."""
        if all(row.status == PENDING for row in self._review.events().values()):
            raise NonlexError("There is nothing to learn from yet. Keep or reject some events.")
        if self._busy.acquire(blocking=False):
            self._show("Starting", 0, 0)
            threading.Thread(target=self._run, daemon=True).start()

    def close(self) -> None:
        """Stop any training, and remove its files."""
        while not self._busy.acquire(timeout=0.05):
            if self._process:
                self._process.kill()
        if self._cache:
            self._cache.cleanup()

    def _show(self, step: str, done: float, total: float) -> None:
        share = round(done / total, 2) if total else None
        lines = [f"{step}. You can go on checking."]
        self.state = self.state | {"running": True, "share": share, "lines": lines}

    def _run(self) -> None:
        lines, rescored = ["Training stopped. The terminal may show why."], self.state["rescored"]
        try:
            self._review.rescore(self._scored)
            lines, rescored = self._verdicts, rescored + 1
        except (NonlexError, OSError) as error:
            lines = str(error).splitlines()
        except EOFError:
            pass
        finally:
            self.state = {"rescored": rescored, "lines": [readable(line) for line in lines]}
            self._busy.release()

    def _scored(self, pending: list[Annotation]) -> list[Annotation]:
        self._cache = self._cache or TemporaryDirectory(prefix="nonlex-")
        context = multiprocessing.get_context("spawn")
        reader, writer = context.Pipe(duplex=False)
        arguments = (writer, self._review.path, pending, Path(self._cache.name))
        process = context.Process(target=_train, args=arguments)
        with writer:
            process.start()
        self._process = process
        try:
            while (message := reader.recv())[0] == "progress":
                self._show(*message[1])
        finally:
            reader.close()
            process.join()
        if message[0] == "failed":
            raise NonlexError(message[1])
        scored, self._verdicts = message[1]
        return scored
