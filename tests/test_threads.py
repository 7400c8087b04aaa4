import os
from concurrent.futures import ThreadPoolExecutor

import numpy  # noqa: F401 (loads BLAS)
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from nonlex.threads import cores, one_blas_thread


@pytest.mark.parametrize(("allowed", "expected"), [("2", 2), ("99", 4), ("0", 1), ("", 4)])
def test_the_thread_limit_only_lowers_the_cores(monkeypatch, allowed, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(4), raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", allowed)
    assert cores() == expected


def fewest():
    return min(each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas")


@pytest.mark.parametrize("threads", [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_blas_has_one_thread_until_the_last_caller_leaves_whichever_threads_call(threads):
    with threadpool_limits(2), ThreadPoolExecutor(1) as other:
        callers = [lambda step: step(), lambda step: other.submit(step).result()]
        first, second = (callers[i] for i in threads)
        limit = one_blas_thread()
        first(limit.__enter__)
        second(limit.__enter__)
        first(limit.__exit__)
        assert fewest() == 1
        second(limit.__exit__)
        assert fewest() == 2
