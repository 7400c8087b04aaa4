"""Running a function of whole arrays over rows that arrive piece by piece.

Files, live streams and batches of streams all go through here, so each computation is written
once, for arrays.
"""

from abc import ABC, abstractmethod
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from typing import Self

import numpy as np

from nonlex.arrays import Array
from nonlex.threads import cores, pool

NO_ROWS: Array = np.empty((0, 0), np.float32)
BLOCK_ROWS = 512
# With fewer rows in a task, threads would mostly wait for the interpreter's lock.
_TASK_ROWS = 3000


class Stage(ABC):
    """One step of one stream's computation, with whatever it must remember between pushes."""

    @abstractmethod
    def push(self, rows: Array, last: bool = False) -> Array:
        """Take more rows, and return the output rows that are now final: all of them if `last`."""

    @classmethod
    def push_batch(cls, stages: Sequence[Self], pieces: Sequence[Array], last: bool) -> list[Array]:
        """`push` for the same step of several streams, which a subclass may compute together."""
        return [stage.push(rows, last) for stage, rows in zip(stages, pieces, strict=True)]


def push_each(stages: Sequence[Stage], pieces: Sequence[Array], last: bool) -> list[Array]:
    """What each stream's stage returns for its piece. The stages were all made alike."""
    if len(stages) == 1:
        return [stages[0].push(pieces[0], last)]
    return type(stages[0]).push_batch(stages, pieces, last)


def joined(pieces: Sequence[Array]) -> Array:
    """Concatenate rows. Empty pieces, whose width may be unknown, are passed over."""
    full = [piece for piece in pieces if len(piece)]
    if len(full) > 1:
        return np.concatenate(full)
    return full[0] if full else NO_ROWS


def _appended(rows: Array, more: Array) -> Array:
    """`joined` for two pieces, which a live stream needs many times in each step."""
    if not len(more):
        return rows
    return np.concatenate((rows, more)) if len(rows) else more


def batches(pieces: Sequence[Array], rows: int) -> Iterator[list[int]]:
    """The indices of equally long pieces, in batches of about `rows` rows. Empty ones are left."""
    by_length = defaultdict(list)
    for index, piece in enumerate(pieces):
        by_length[len(piece)].append(index)
    by_length.pop(0, None)
    for length, indices in by_length.items():
        size = max(1, rows // length)
        yield from (indices[start : start + size] for start in range(0, len(indices), size))


class Sliding(Stage):
    """Applies `fn`, whose output for row i depends on input rows i - before to i + after.

    `fn` returns `rate` rows for each input row, and does its own padding at the recording's edges.
    A `batched` one also takes (rows, streams, width).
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
        batched: bool = False,
    ) -> None:
        self._fn, self._before, self._after, self._rate = fn, before, after, rate
        self._least = step or 1
        self._most = step or max(block, 8 * (before + after))
        self._workers, self._batched = workers, batched and workers == 1
        self._rows = NO_ROWS
        self._done = 0
        self._running: deque[Future[Array]] = deque()

    def _windows(self, rows: Array, last: bool) -> Iterator[tuple[Array, slice]]:
        """Each window that is ready, and the part of its output that is new."""
        self._rows = _appended(self._rows, rows)
        while waiting := len(self._rows) - self._done:
            if last and waiting < self._most + self._after:
                end = len(self._rows)
            elif waiting - self._after >= self._least:
                end = self._done + min(waiting - self._after, self._most)
            else:
                return
            yield self._rows[: end + self._after], slice(self._done * self._rate, end * self._rate)
            spent = max(0, end - self._before)
            self._rows, self._done = self._rows[spent:], end - spent

    def _apply(self, window: Array, new: slice) -> Array:
        return self._fn(window)[new]

    def push(self, rows: Array, last: bool = False) -> Array:
        finished = []
        for task in self._windows(rows, last):
            if self._workers == 1:
                finished.append(self._apply(*task))
            else:
                self._running.append(pool().submit(self._apply, *task))
                if len(self._running) > 2 * self._workers:
                    finished.append(self._running.popleft().result())
        while self._running and last:
            finished.append(self._running.popleft().result())
        return joined(finished)

    @classmethod
    def push_batch(cls, stages: Sequence[Self], pieces: Sequence[Array], last: bool) -> list[Array]:
        first = stages[0]
        if not first._batched:
            return super().push_batch(stages, pieces, last)
        owners, windows, parts = [], [], []
        for owner, (stage, rows) in enumerate(zip(stages, pieces, strict=True)):
            for window, new in stage._windows(rows, last):
                owners.append(owner)
                windows.append(window)
                parts.append(new)
        finished = [NO_ROWS] * len(windows)
        for batch in batches(windows, first._most):
            output = first._fn(np.array([windows[i] for i in batch]).swapaxes(0, 1))
            for column, i in enumerate(batch):
                finished[i] = output[parts[i], column]
        outputs = [NO_ROWS] * len(stages)
        for owner, rows in zip(owners, finished, strict=True):
            outputs[owner] = _appended(outputs[owner], rows)
        return outputs


def spread(
    fn: Callable[[Array], Array],
    prompt: bool,
    *,
    before: int = 0,
    after: int = 0,
    block: int = BLOCK_ROWS,
    batched: bool = False,
) -> Sliding:
    """A stage for `fn` on every core. It holds back minutes of rows, unless it must be `prompt`."""
    if prompt or cores() == 1:
        return Sliding(fn, before=before, after=after, block=block, batched=batched)
    return Sliding(fn, before=before, after=after, step=_TASK_ROWS, workers=cores())


class Chain(Stage):
    """One stage feeding another."""

    def __init__(self, first: Stage, second: Stage) -> None:
        self._first, self._second = first, second

    def push(self, rows: Array, last: bool = False) -> Array:
        return self._second.push(self._first.push(rows, last), last)

    @classmethod
    def push_batch(cls, stages: Sequence[Self], pieces: Sequence[Array], last: bool) -> list[Array]:
        between = push_each([stage._first for stage in stages], pieces, last)
        return push_each([stage._second for stage in stages], between, last)


class Aligner:
    """Holds back the rows of several stages until each of them has delivered the same row."""

    def __init__(self, count: int) -> None:
        self._queues = [NO_ROWS] * count

    def push(self, pieces: Sequence[Array]) -> list[Array]:
        queues = list(map(_appended, self._queues, pieces))
        ready = min(map(len, queues))
        self._queues = [queue[ready:] for queue in queues]
        return [queue[:ready] for queue in queues]
