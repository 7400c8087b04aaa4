"""The threads that nonlex computes in."""

import os
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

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


class _BlasLimit:
    """The limit is the whole process's, so the first caller sets it and the last one lifts it."""

    def __init__(self) -> None:
        self._lock, self._callers, self._limit = threading.Lock(), 0, ExitStack()
        self._libraries = cache(ThreadpoolController)

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._callers:
                self._limit.enter_context(self._libraries().limit(limits=1, user_api="blas"))
            self._callers += 1
        try:
            yield
        finally:
            with self._lock:
                self._callers -= 1
                if not self._callers:
                    self._limit.close()


# Between small products BLAS's own threads spin, and take the cores from the pool's.
one_blas_thread = _BlasLimit()
