"""Timing two ways of doing one job, and checking that they agree."""

import os
import time
from contextlib import contextmanager
from dataclasses import dataclass
from unittest import mock

from threadpoolctl import threadpool_limits


@dataclass(frozen=True)
class Race:
    name: str
    size: str
    ours_s: float
    peer_s: float
    remark: str = ""


@contextmanager
def one_thread():
    """For BLAS, and for nonlex's own pool."""
    with threadpool_limits(1), mock.patch.dict(os.environ, OMP_NUM_THREADS="1"):
        yield


def timed(job, budget_s=2.0):
    """The job's result and its best time, over as many as 7 runs as fit the budget."""
    times = []
    while len(times) < 7 and sum(times) < budget_s:
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
    return result, min(times)


def agree(name, difference, limit):
    if not difference <= limit:
        raise SystemExit(f"{name}: the answers differ by {difference:.3g}, and {limit} is allowed.")
    return f"answers differ by {difference:.2g}"
