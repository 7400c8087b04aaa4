"""Running a function of whole arrays over rows that arrive piece by piece.

Files and live streams both go through here, so each computation is written once, for arrays.
"""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Protocol

import numpy as np

from nonlex.arrays import Array
from nonlex.threads import cores, pool

NO_ROWS: Array = np.empty((0, 0), np.float32)
BLOCK_ROWS = 512
# With fewer rows in a task, threads would mostly wait for the interpreter's lock.
_TASK_ROWS = 3000


class Stage(Protocol):
    def push(self, rows: Array, last: bool = False) -> Array:
        """Take more rows, and return the output rows that are now final: all of them if `last`."""


def joined(pieces: Sequence[Array]) -> Array:
    """Concatenate rows. Empty pieces, whose width may be unknown, are passed over."""
    full = [piece for piece in pieces if len(piece)]
    if len(full) > 1:
        return np.concatenate(full)
    return full[0] if full else NO_ROWS


class Sliding:
    """Applies `fn`, whose output for row i depends on input rows i - before to i + after.

    `fn` returns `rate` rows for each input row, and does its own padding at the recording's edges.
    Without `step`, rows are processed as soon as their context is there, about `block` at a time.
    With it, `fn` sees fixed windows however the input is cut, which suits functions whose real
    context is unbounded.
    With several `workers`, windows run in threads and their output comes a few windows later.
    """

    def __init__(
        self,
        fn: Callable[[Array], Array],
        *,
        before: int = 0,
        after: int = 0,
        step: int | None = None,
        workers: int = 1,
        rate: int = 1,
        block: int = BLOCK_ROWS,
    ) -> None:
        self._fn, self._before, self._after, self._rate = fn, before, after, rate
        self._least = step or 1
        self._most = step or max(block, 8 * (before + after))
        self._workers = workers
        self._rows = NO_ROWS
        self._done = 0
        self._running: deque[Future[Array]] = deque()

    def _apply(self, window: Array, skip: int, count: int) -> Array:
        return self._fn(window)[skip * self._rate : (skip + count) * self._rate]

    def push(self, rows: Array, last: bool = False) -> Array:
        self._rows = joined([self._rows, rows])
        finished = []
        while waiting := len(self._rows) - self._done:
            if last and waiting < self._most + self._after:
                count = waiting
            elif waiting - self._after >= self._least:
                count = min(waiting - self._after, self._most)
            else:
                break
            task = self._rows[: self._done + count + self._after], self._done, count
            if self._workers == 1:
                finished.append(self._apply(*task))
            else:
                self._running.append(pool().submit(self._apply, *task))
                if len(self._running) > 2 * self._workers:
                    finished.append(self._running.popleft().result())
            spent = max(0, self._done + count - self._before)
            self._rows, self._done = self._rows[spent:], self._done + count - spent
        while self._running and last:
            finished.append(self._running.popleft().result())
        return joined(finished)


def spread(
    fn: Callable[[Array], Array],
    prompt: bool,
    *,
    before: int = 0,
    after: int = 0,
    block: int = BLOCK_ROWS,
) -> Sliding:
    """A stage for `fn` on every core. It holds back minutes of rows, unless it must be `prompt`."""
    if prompt or cores() == 1:
        return Sliding(fn, before=before, after=after, block=block)
    return Sliding(fn, before=before, after=after, step=_TASK_ROWS, workers=cores())


class Abreast:
    """Holds back the rows of several stages until each of them has delivered the same row."""

    def __init__(self, count: int) -> None:
        self._queues = [NO_ROWS] * count

    def push(self, pieces: Sequence[Array]) -> list[Array]:
        queues = [joined(pair) for pair in zip(self._queues, pieces, strict=True)]
        ready = min(map(len, queues))
        self._queues = [queue[ready:] for queue in queues]
        return [queue[:ready] for queue in queues]
