import numpy as np
import pytest
import python_speech_features as psf
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import savgol_filter

from nonlex.audio.decode import read
from nonlex.features import functionals
from nonlex.features.sampling import draw_balanced, per_recording, rows_at
from nonlex.features.sets import SETS
from nonlex.features.tracks import TRACKS, extract

SIZES = {
    **{"mfcc": 39, "pi_fp": 4, "form_nas": 14, "specdist": 8, "all_fp": 65, "mfcc+specdist": 47},
    **{"pi_laugh": 8, "formants": 8, "vq": 28, "all_laugh": 83, "mfcc+vq": 67, "compare": 141},
    **{"mfcc13": 13, "mfcc13_deltas": 39, "mfcc13_stacked": 195, "formant_sd": 2},
    **{"formants_stacked": 30, "pitch": 1, "pitch_stacked": 15},
}
FRAMES = np.random.default_rng(0).normal(size=(60, 3))


@pytest.fixture(scope="module")
def tracks(small_corpus):
    samples = read(min(small_corpus.glob("audio/*.wav")))
    return {name: extract(name, samples) for name in TRACKS if TRACKS[name].stride == 1}


@pytest.mark.parametrize(("name", "size"), SIZES.items())
def test_each_set_has_the_papers_size(tracks, name, size):
    frames = SETS[name].frames(tracks)
    assert frames.shape == (700, size)
    assert np.isfinite(frames).all()


@given(st.sampled_from(list(SIZES)), st.integers(3, 800))
def test_each_set_declares_all_the_context_that_it_reads(tracks, name, rows):
    in_blocks = np.concatenate(list(SETS[name].blocks(tracks, rows)))
    np.testing.assert_allclose(in_blocks, SETS[name].frames(tracks), rtol=1e-5, atol=1e-5)


def test_deltas_equal_the_libraries():
    assert functionals.delta(FRAMES) == pytest.approx(psf.delta(FRAMES, 4))
    for order, ours in ((1, functionals.delta(FRAMES, 3)), (2, functionals.curvature(FRAMES))):
        assert ours == pytest.approx(savgol_filter(FRAMES, 7, 2, order, axis=0, mode="nearest"))


def test_mean_and_deviation_cover_nine_frames():
    windows = sliding_window_view(FRAMES, 9, axis=0)
    assert functionals.mean(FRAMES)[4:-4] == pytest.approx(windows.mean(axis=2))
    assert functionals.deviation(FRAMES)[4:-4] == pytest.approx(windows.std(axis=2))


def test_drawn_rows_are_the_sets_rows(tracks):
    rows = np.array([0, 5, 511, 512, 699])
    assert (rows_at(SETS["vq"].blocks(tracks), rows) == SETS["vq"].frames(tracks)[rows]).all()


@given(st.lists(st.sampled_from([-1, 0, 0, 1]), min_size=1, max_size=200), st.integers(2, 100))
def test_a_balanced_draw_is_balanced_capped_and_scored(values, limit):
    truth = np.array(values)
    drawn = truth[draw_balanced(truth, limit, seed=0)].tolist()
    each = min(limit // 2, values.count(0), values.count(1))
    assert sorted(drawn) == [0] * each + [1] * each


def test_indices_are_handed_to_their_recordings():
    pieces = per_recording(np.array([0, 2, 3, 9]), [3, 2, 1, 4])
    assert [piece.tolist() for piece in pieces] == [[0, 2], [0], [], [3]]
