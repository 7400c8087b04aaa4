import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nonlex.annotations.events import Event
from nonlex.features.grid import centres, frame_count, frame_truth, frames_within, onto_grid


def test_a_partial_frame_counts():
    assert [frame_count(n) for n in (0, 1, 160, 161)] == [0, 1, 1, 2]


@given(st.integers(0, 3000), st.integers(0, 3000))
def test_a_frame_is_inside_when_its_centre_is(start_ms, length_ms):
    inside = np.zeros(700, bool)
    inside[frames_within(start_ms / 1000, (start_ms + length_ms) / 1000)] = True
    centre_ms = np.rint(centres(700) * 1000)
    assert (inside == ((centre_ms >= start_ms) & (centre_ms < start_ms + length_ms))).all()


def test_any_event_wins_over_an_ignored_span():
    events = [
        Event(0.01, 0.03, "filler"),
        Event(0.0, 0.06, "ignore"),
        Event(0.02, 0.04, "laughter"),
    ]
    assert frame_truth(events, "filler", 7).tolist() == [-1, 1, 1, 0, -1, -1, 0]


def test_coarse_rows_are_interpolated_by_time():
    times_of_rows = np.array([0.01, 0.03, 0.05], np.float32)
    assert onto_grid(times_of_rows, 2)[1:-1] == pytest.approx(centres(6)[1:-1])
