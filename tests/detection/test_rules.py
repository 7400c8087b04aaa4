import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nonlex.detection.rules import EventRules, EventTracker

LEVELS = st.sampled_from([0, 0.25, 0.5, 0.75, 1])


def tracked(pieces, rules):
    """(first frame, frame after the last, peak) of each event."""
    tracker = EventTracker("filler", rules)
    events = [event for piece in pieces for event in tracker.push(np.float32(piece))]
    events += tracker.push(np.float32([]), last=True)
    return [(round(e.start * 100), round(e.end * 100), e.score) for e in events]


def naive(values, onset, offset, shortest, gap):
    spans = []
    for i, value in enumerate(values):
        if value >= offset:
            if spans and i - spans[-1][1] < max(1, gap):
                spans[-1][1] = i + 1
            else:
                spans.append([i, i + 1])
    peaked = [(a, b, max(values[a:b])) for a, b in spans]
    return [(a, b, peak) for a, b, peak in peaked if peak >= onset and b - a >= shortest]


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        (EventRules(0.5, 0.5), [(1, 4, 1), (5, 6, 0.5), (8, 9, 0.75)]),
        (EventRules(0.75, 0.5), [(1, 4, 1), (8, 9, 0.75)]),
        (EventRules(0.75, 0.75), [(2, 3, 1), (8, 9, 0.75)]),
        (EventRules(0.5, 0.5, min_duration_on=0.03), [(1, 4, 1)]),
        (EventRules(0.5, 0.5, min_duration_off=0.02), [(1, 6, 1), (8, 9, 0.75)]),
        (EventRules(0.5, 0.5, min_duration_off=0.03), [(1, 9, 1)]),
        (EventRules(0.5, 0.5, min_duration_on=0.05, min_duration_off=0.02), [(1, 6, 1)]),
    ],
)
def test_rules_by_hand(rules, expected):
    assert tracked([[0, 0.5, 1, 0.5, 0.25, 0.5, 0, 0, 0.75]], rules) == expected


@settings(max_examples=200)
@given(
    st.lists(st.lists(LEVELS, max_size=8), max_size=8),
    st.lists(LEVELS, min_size=2, max_size=2).map(sorted),
    st.integers(0, 5),
    st.integers(0, 5),
)
def test_any_pieces_agree_with_a_naive_loop(pieces, levels, shortest, gap):
    offset, onset = levels
    values = [value for piece in pieces for value in piece]
    rules = EventRules(onset, offset, shortest / 100, gap / 100)
    assert tracked(pieces, rules) == naive(values, onset, offset, shortest, gap)


def test_an_event_is_given_as_soon_as_no_later_frame_can_join_it():
    tracker = EventTracker("filler", EventRules(min_duration_off=0.03))
    counts = [len(tracker.push(np.float32([value]))) for value in (1, 0, 0, 1, 0, 0, 0, 0)]
    assert counts == [0, 0, 0, 0, 0, 0, 1, 0]


def test_a_lower_threshold_takes_the_offset_with_it():
    rules = EventRules(0.6, 0.4, 0.1, 0.2)
    assert rules.at(0.9) == EventRules(0.9, 0.4, 0.1, 0.2)
    assert rules.at(0.3) == EventRules(0.3, 0.3, 0.1, 0.2)
