from statistics import fmean, median

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nonlex.detection.head import Smoothing
from nonlex.features.sliding import Sliding, joined


def naive(method, frames, scores):
    if method == "vote":
        latest = (scores[max(0, i - frames + 1) : i + 1] for i in range(len(scores)))
        return [sum(score > 0 for score in window) / frames for window in latest]
    offsets = range(-(frames // 2), frames // 2 + 1)
    windows = (
        [scores[min(max(i + k, 0), len(scores) - 1)] for k in offsets] for i in range(len(scores))
    )
    return list(map(median if method == "median" else fmean, windows))


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("median", [3, 3, 0, 0, -3]),
        ("mean", [0, 2, 1, 2, -2]),
        ("vote", [1 / 3, 1 / 3, 2 / 3, 1 / 3, 1 / 3]),
    ],
)
def test_three_frames_by_hand(method, expected):
    assert Smoothing(method, 3)(np.float32([3, -6, 9, 0, -3])) == pytest.approx(expected)


@settings(max_examples=150)
@given(
    st.sampled_from(["median", "mean", "vote"]),
    st.sampled_from([1, 3, 5, 11, 51]),
    st.lists(st.lists(st.integers(-9, 9), max_size=20), max_size=6),
)
def test_whole_or_in_pieces_it_agrees_with_a_naive_loop(method, frames, pieces):
    smoothing, scores = Smoothing(method, frames), [score for piece in pieces for score in piece]
    expected = pytest.approx(naive(method, frames, scores), abs=1e-5)
    assert smoothing(np.float32(scores)).tolist() == expected
    sliding = Sliding(smoothing, before=smoothing.before, after=smoothing.after)
    output = [sliding.push(np.float32(piece)) for piece in pieces]
    assert joined([*output, sliding.push(np.float32([]), last=True)]).tolist() == expected
