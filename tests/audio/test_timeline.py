import numpy as np
import pytest

from nonlex.audio.microphone import Timeline

BLOCK_S = 0.02


def errors_s(arrivals, flagged=()):
    """How far each block is placed from its true time. `arrivals` maps its number to a time."""
    timeline, jitter = Timeline(16_000), np.random.default_rng(0)
    placed = []
    for number, at_s in arrivals.items():
        now_s = 777 + at_s + jitter.uniform(0, 0.005)
        placed += timeline.place(np.full(320, number), now_s, number in flagged)
    assert [block[0] for _, block in placed] == list(arrivals)
    return np.abs([start / 16_000 - block[0] * BLOCK_S for start, block in placed])


@pytest.mark.parametrize("speed", [1, 0.9997, 1.0003, 50])
def test_a_clock_that_runs_differently_loses_nothing(speed):
    assert errors_s({n: n * BLOCK_S / speed for n in range(15_000)}).max() < 1e-9


def test_bursts_lose_nothing():
    assert errors_s({n: (n // 20 + 1) * 20 * BLOCK_S for n in range(1000)}).max() < 1e-9


def test_a_backlog_that_drains_loses_nothing():
    arrivals = {n: max(n * BLOCK_S, (n >= 100) * (8 + n * 0.001)) for n in range(1000)}
    assert errors_s(arrivals).max() < 1e-9


def test_a_hundred_reported_overruns_move_the_clock_by_less_than_two_blocks():
    arrivals = {n: n * BLOCK_S for n in range(10_100) if n % 100 < 97}
    assert errors_s(arrivals, flagged=range(100, 10_100, 100)).max() < 2 * BLOCK_S


@pytest.mark.parametrize("buffered", [0, 30, 200])
def test_an_unreported_loss_is_found_after_what_was_buffered(buffered):
    """The reader sleeps from block 100 to block 400, while a full buffer refuses new audio."""
    kept = [*range(100 + buffered), *range(400, 600)]
    errors = errors_s({n: max(n, 400 * (n >= 100)) * BLOCK_S for n in kept})
    assert errors[: 98 + buffered].max() < 1e-9
    assert errors[100 + buffered :].max() < 0.006


def test_overruns_in_quick_succession():
    numbers = [*range(50), 55, 56, 60, *range(70, 99)]
    assert errors_s({n: n * BLOCK_S for n in numbers}, flagged={55, 60, 70}).max() < 0.01
