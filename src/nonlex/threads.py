"""The threads that nonlex computes in."""

import os
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ContextDecorator
from functools import cache

from threadpoolctl import LibController, OpenBLASController, ThreadpoolController

# Each thread holds a window of audio and all that follows from it, so memory grows with them.
_MOST = 16


def cores() -> int:
    """How many threads to use. OMP_NUM_THREADS, which Snakemake sets per job, lowers it."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    allowed = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(usable or 1, _MOST, int(allowed) if allowed.isdigit() else _MOST))


@cache
def _pool(process_id: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(cores())


def pool() -> ThreadPoolExecutor:
    """One per process, because a forked child inherits no threads. No task may wait for another."""
    return _pool(os.getpid())


@cache
def _blas_libraries() -> list[LibController]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


def _set_blas_threads(counts: Sequence[int]) -> None:
    """threadpoolctl obeys only the thread that took control, and any thread may call us."""
    OpenBLASController.clear_controlling_thread(force=True)
    for library, count in zip(_blas_libraries(), counts, strict=True):
        library.set_num_threads(count)
    OpenBLASController.clear_controlling_thread()


class _BlasLimit(ContextDecorator):
    """The limit is the whole process's, so the first caller sets it and the last one lifts it.

    threadpoolctl's own context describes every library each time, which a live stream would feel.
    """

    def __init__(self) -> None:
        self._lock, self._callers = threading.Lock(), 0
        self._before: list[int] = []

    def __enter__(self) -> None:
        with self._lock:
            if not self._callers:
                self._before = [library.num_threads for library in _blas_libraries()]
                _set_blas_threads([1] * len(self._before))
            self._callers += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                _set_blas_threads(self._before)


_LIMIT = _BlasLimit()


def one_blas_thread() -> _BlasLimit:
    """A context or decorator that keeps BLAS's threads from spinning between small products."""
    return _LIMIT
