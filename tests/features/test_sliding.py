from unittest import mock

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from nonlex.features.sliding import BLOCK_ROWS, NO_ROWS, Aligner, Sliding, joined, spread

SIZES = st.lists(st.integers(0, 4) | st.integers(0, 3 * BLOCK_ROWS), max_size=8)
REACH = st.integers(0, 9)


def through(stage, sizes):
    """The rows 1, 2, ... and what the stage makes of them, in pieces of these sizes."""
    rows = np.arange(1, sum(sizes) + 1)
    *pieces, rest = np.split(rows, np.cumsum(sizes, dtype=int))
    return rows, joined([*map(stage.push, pieces), stage.push(rest, last=True)]).tolist()


@given(SIZES, REACH, REACH, st.sampled_from([None, 7, 100]), st.integers(1, 2), st.integers(1, 3))
def test_pieces_give_what_the_whole_gives(sizes, before, after, step, workers, rate):
    def summed(rows):
        totals = np.cumsum(np.pad(rows, (before + 1, after)))
        return (totals[before + after + 1 :] - totals[: len(rows)]).repeat(rate)

    stage = Sliding(summed, before=before, after=after, step=step, workers=workers, rate=rate)
    rows, output = through(stage, sizes)
    assert output == summed(rows).tolist()


@given(SIZES, REACH, REACH, st.integers(5, 50))
def test_with_a_step_even_a_function_of_the_whole_window_ignores_the_cuts(
    sizes, before, after, step
):
    def stage():
        return Sliding(lambda rows: rows - rows.sum(), before=before, after=after, step=step)

    assert through(stage(), sizes)[1] == through(stage(), [sum(sizes)])[1]


@given(st.lists(st.integers(0, 9000), max_size=5), REACH, REACH)
def test_spreading_over_cores_changes_nothing(sizes, before, after):
    def summed(rows):
        totals = np.cumsum(np.pad(rows, (before + 1, after)))
        return totals[before + after + 1 :] - totals[: len(rows)]

    with mock.patch("nonlex.features.sliding.cores", return_value=3):
        rows, output = through(spread(summed, False, before=before, after=after), sizes)
    assert output == summed(rows).tolist()


def test_windows_by_hand():
    seen = []

    def watch(rows):
        seen.append(rows.tolist())
        return rows

    through(Sliding(watch, before=2, after=1, step=3), [8])
    assert seen == [[1, 2, 3, 4], [2, 3, 4, 5, 6, 7], [5, 6, 7, 8]]


def test_a_row_comes_out_as_soon_as_its_context_is_there():
    stage = Sliding(lambda rows: rows, before=5, after=2)
    assert [stage.push(np.array([n])).tolist() for n in range(4)] == [[], [], [0], [1]]
    assert stage.push(NO_ROWS, last=True).tolist() == [2, 3]


def test_aligner_waits_for_the_slowest():
    aligner = Aligner(2)

    def push(*pieces):
        return [ready.tolist() for ready in aligner.push([np.array(p) for p in pieces])]

    assert push([1, 2, 3], []) == [[], []]
    assert push([], [7, 8]) == [[1, 2], [7, 8]]
    assert push([4], [9, 10, 11]) == [[3, 4], [9, 10]]
