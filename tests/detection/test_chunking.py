"""However the audio is cut, a live stream finds what `detect` finds."""

from itertools import accumulate, cycle, takewhile

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st

import nonlex

SETS = (
    *("network", "light", "mfcc13", "mfcc13_deltas", "mfcc13_stacked"),
    *("formant_sd", "formants_stacked", "pitch", "pitch_stacked"),
)
RATES_HZ = (8000, 16_000, 44_100, 48_000)


def cut(samples, sizes):
    return np.split(samples, list(takewhile(lambda n: n < len(samples), accumulate(cycle(sizes)))))


def same(found, expected):
    """Times and labels are equal. A score may lie on a rounding boundary."""
    assert [(e.start, e.end, e.label) for e in found] == [
        (e.start, e.end, e.label) for e in expected
    ]
    assert [e.score for e in found] == pytest.approx([e.score for e in expected], abs=1.001e-3)


@pytest.mark.parametrize("name", SETS)
@settings(max_examples=8)
@given(
    sizes=st.lists(st.integers(0, 3) | st.integers(0, 20_000), max_size=12),
    rate_hz=st.sampled_from(RATES_HZ),
    first=st.integers(0, 16_000 * 16),
    silence=st.sampled_from([0, 1, 159, 5000]),
)
def test_any_chunking_gives_the_events_of_detect(
    fitted, speech, streamed, name, sizes, rate_hz, first, silence
):
    samples = np.pad(soxr.resample(speech[first : first + 64_000], 16_000, rate_hz), silence)
    detector = fitted(name)
    same(
        streamed(detector, cut(samples, [*sizes, 157]), rate_hz), detector.detect(samples, rate_hz)
    )


@pytest.mark.parametrize("rate_hz", [16_000, 44_100])
@pytest.mark.parametrize("name", SETS)
def test_one_sample_at_a_time(fitted, speech, recordings, streamed, name, rate_hz):
    first = round(recordings[0].events[0].start * 16_000) - 1600
    samples = soxr.resample(speech[first : first + 12_000], 16_000, rate_hz)
    expected = fitted(name).detect(samples, rate_hz)
    assert expected
    same(streamed(fitted(name), samples[:, None], rate_hz), expected)


@pytest.mark.parametrize("name", SETS)
def test_a_long_recording_with_every_label(fitted, speech, streamed, name):
    """It outlasts the eight seconds that `light` remembers."""
    expected = fitted(name).detect(speech, 16_000)
    assert {event.label for event in expected} == set(fitted(name).labels)
    same(streamed(fitted(name), cut(speech, [1600, 1, 2777])), expected)


def test_the_bundled_model_on_real_speech(shared, streamed):
    path = min((shared / "corpora" / "ami-excerpts" / "audio").iterdir())
    samples, rate_hz = soundfile.read(path, frames=16_000 * 40, dtype="int16")
    detector = nonlex.load().select(threshold=0.05)
    expected = detector.detect(samples, rate_hz)
    assert expected
    same(streamed(detector, cut(samples, [320, 1, 999]), rate_hz), expected)


@pytest.mark.parametrize("second", ["same", "opposite", "silent", "other"])
def test_two_channels_are_mixed_alike_in_tiny_pieces(fitted, speech, streamed, second):
    left = speech[:48_000]
    right = {"same": left, "opposite": -left, "silent": 0 * left, "other": speech[-48_000:]}[second]
    samples = np.column_stack([left, right])
    expected = fitted("mfcc13").detect(samples, 16_000)
    assert expected
    same(streamed(fitted("mfcc13"), cut(samples, [1, 2, 3, 40])), expected)
