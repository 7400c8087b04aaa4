import os

import numpy  # noqa: F401 (loads BLAS)
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from nonlex.threads import cores, one_blas_thread


@pytest.mark.parametrize(("allowed", "expected"), [("2", 2), ("99", 4), ("0", 1), ("", 4)])
def test_the_thread_limit_only_lowers_the_cores(monkeypatch, allowed, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(4), raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", allowed)
    assert cores() == expected


def test_blas_gets_its_threads_back_when_the_last_of_overlapping_callers_leaves():
    def fewest():
        return min(each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas")

    with threadpool_limits(2):
        first, second = one_blas_thread(), one_blas_thread()
        first.__enter__()
        second.__enter__()
        first.__exit__(None, None, None)
        assert fewest() == 1
        second.__exit__(None, None, None)
        assert fewest() == 2
