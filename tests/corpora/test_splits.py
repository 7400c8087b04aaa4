from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nonlex.corpora.corpus import Corpus, Recording
from nonlex.corpora.splits import folds, held_out_speakers, odd_and_even, partitioned
from nonlex.errors import NonlexError

WEIGHTS = st.dictionaries(
    st.text("abcdef", min_size=1), st.integers(1, 30), min_size=3, max_size=12
)


def corpus_of(speakers):
    return Corpus(
        "c", tuple(Recording(str(i), Path(), speaker=s) for i, s in enumerate(speakers)), ()
    )


def test_odd_and_even_go_by_name_and_leave_dev_alone():
    recordings = [Recording(n, Path(), partition="dev" if n == "b" else "train") for n in "edcba"]
    assert [[r.name for r in half] for half in odd_and_even(recordings)] == [["a", "d"], ["c", "e"]]


@given(
    st.lists(st.sampled_from("abcdefg"), min_size=2).filter(lambda s: len(set(s)) > 1),
    st.integers(0, 99),
)
def test_a_drawn_split_has_both_sides_and_no_speaker_on_both(speakers, seed):
    recordings = partitioned(corpus_of(speakers), 0.3, seed).recordings
    train, dev = ({r.speaker for r in recordings if r.partition == p} for p in ("train", "dev"))
    assert train and dev and not train & dev
    assert train | dev == set(speakers)


def test_one_speaker_cannot_be_split():
    with pytest.raises(NonlexError, match="only one speaker"):
        partitioned(corpus_of("aaa"), 0.3, 0)


def test_the_test_sets_differ_and_are_nearest_to_the_share():
    events = {"a": 10, "b": 20, "c": 30, "d": 39, "e": 1}
    assert set(held_out_speakers(events, 0.3, 2, seed=0)) == {frozenset("c"), frozenset("ab")}


@given(WEIGHTS, st.integers(2, 15))
def test_no_fold_is_empty_or_needlessly_heavy(weights, count):
    placed = folds({unit: {"x": weight} for unit, weight in weights.items()}, count, seed=0)
    loads = [
        sum(w for u, w in weights.items() if placed[u] == f)
        for f in range(min(count, len(weights)))
    ]
    assert min(loads) > 0
    assert max(loads) - min(loads) <= max(weights.values())


def test_a_rare_label_is_spread_over_the_folds():
    loads = {f"u{i}": {"common": 50 + i, "rare": int(i % 4 == 0)} for i in range(16)}
    fold_of = folds(loads, 4, seed=0)
    assert {fold_of[unit] for unit, load in loads.items() if load["rare"]} == {0, 1, 2, 3}
