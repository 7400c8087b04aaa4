import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nonlex.annotations.events import Event
from nonlex.detection.rules import EventRules, EventTracker, Onset, OnsetRule, Withdrawal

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


def test_onsets_by_hand():
    """An event needs 0.5 and three frames. A stretch that reaches 0.75 is announced at once."""
    tracker = EventTracker("filler", EventRules(0.5, 0.25, 0.03), OnsetRule(0.75))
    values = [0.5, 0.5, 0, 0.25, 0.75, 0, 0.25, 0.5, 0.25, 1, 0]
    reports = {i: own for i, v in enumerate(values) if (own := tracker.push(np.float32([v])))}
    assert reports == {
        4: [Onset(0.03, "filler")],
        5: [Withdrawal(0.03, 0.05, "filler")],
        8: [Onset(0.06, "filler")],
        10: [Event(0.06, 0.1, "filler", 1)],
    }


@settings(max_examples=100)
@given(
    st.lists(st.lists(LEVELS, max_size=8), max_size=8),
    st.builds(EventRules, LEVELS, LEVELS, st.floats(0, 0.05), st.floats(0, 0.05)),
    st.builds(OnsetRule, LEVELS),
)
def test_each_onset_is_completed_or_withdrawn_however_it_is_cut(pieces, rules, rule):
    def reported(pieces, rule):
        tracker = EventTracker("filler", rules, rule)
        found = [report for piece in pieces for report in tracker.push(np.float32(piece))]
        return found + tracker.push(np.float32([]), last=True)

    reports = reported(pieces, rule)
    assert reports == reported([[value for piece in pieces for value in piece]], rule)
    assert reports[0::2] == [Onset(outcome.start, "filler") for outcome in reports[1::2]]
    assert [each for each in reports if isinstance(each, Event)] == reported(pieces, None)
