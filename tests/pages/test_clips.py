import base64
import io

import numpy as np
import pytest
import soundfile
from PIL import Image

from nonlex.pages import clips
from nonlex.pages.cards import score_curve


def content(uri):
    return io.BytesIO(base64.b64decode(uri.partition(",")[2]))


def test_clips_equal_slices_of_the_chosen_channel(tmp_path):
    samples = np.random.default_rng(0).uniform(-1, 1, (100 * 16000, 2)).astype(np.float32)
    soundfile.write(tmp_path / "a.wav", samples, 16000, "FLOAT")
    # Out of order, overlapping, across a block's edge, after a whole block, and past the end.
    spans = [
        slice(9500, 9600),
        slice(2900, 3100),
        slice(0, 50),
        slice(2950, 3000),
        slice(9990, 10010),
    ]
    found = dict(clips.read(tmp_path / "a.wav", 1, spans))
    padded = np.pad(samples[:, 1], (0, 16000))
    for number, span in enumerate(spans):
        np.testing.assert_array_equal(found[number], padded[160 * span.start : 160 * span.stop])


def test_a_quiet_tone_is_heard_and_seen_at_its_time_and_pitch():
    samples = np.zeros(32000, np.float32)
    samples[16000:] = 0.05 * np.sin(2 * np.pi * 2000 * np.arange(16000) / 16000)
    heard, rate_hz = soundfile.read(content(clips.mp3(samples)))
    assert len(heard) == len(samples)
    assert np.argmax(np.abs(heard) > 0.3) / rate_hz == pytest.approx(1, abs=0.005)
    assert np.abs(np.fft.rfft(heard)).argmax() * rate_hz / len(heard) == pytest.approx(2000, abs=2)
    picture = np.array(Image.open(content(clips.spectrogram(samples))))
    assert picture[:, :90].min() > 240
    assert 1 - picture[:, 150].argmin() / len(picture) == pytest.approx(2000 / 8000, abs=0.02)


def test_silence_is_white_and_silent():
    silence = np.zeros(160, np.float32)
    assert np.array(Image.open(content(clips.spectrogram(silence)))).min() == 255
    assert not soundfile.read(content(clips.mp3(silence)))[0].any()


def test_a_curve_keeps_a_peak_of_one_frame_and_scales_to_it():
    probabilities = np.zeros(100_000)
    probabilities[75_010] = 0.04
    curve = score_curve(probabilities, 0.01, 100)
    x, y = min((tuple(map(int, p.split(","))) for p in curve.points.split()), key=lambda p: p[1])
    assert x / curve.width == pytest.approx(0.75, abs=0.01)
    assert (curve.top, y) == (0.05, 20)
