import io
from itertools import pairwise

import numpy as np
import pytest
import soundfile
import soxr

from nonlex.audio.convert import FORMATS, Intake, Mixer, Resampler, to_mono
from nonlex.errors import NonlexError


def tone(rate_hz, seconds, hz=440):
    return np.sin(2 * np.pi * hz * np.arange(round(rate_hz * seconds)) / rate_hz).astype("f4")


def resampled(pieces, rate_hz):
    resampler = Resampler(rate_hz)
    return np.concatenate([*map(resampler.push, pieces), resampler.close()])


@pytest.mark.parametrize("rate_hz", [8000, 11025, 16000, 44100, 48000, 96000])
def test_a_tone_keeps_its_phase_however_it_is_cut(rate_hz):
    samples = tone(rate_hz, 20)
    whole = resampled([samples], rate_hz)
    cuts = np.sort(np.random.default_rng(0).integers(0, len(samples), 300))
    np.testing.assert_array_equal(resampled(np.split(samples, [0, 1, *cuts]), rate_hz), whole)
    np.testing.assert_allclose(whole[500:-500], tone(16000, 20)[500:-500], atol=1e-3)


@pytest.mark.parametrize("rate_hz", [8000, 11025, 22050, 44100, 48000])
def test_little_audio_is_held_back(rate_hz):
    resampler, given, returned = Resampler(rate_hz), 0, 0
    for piece in np.array_split(tone(rate_hz, 2), 200):
        given += len(piece)
        returned += len(resampler.push(piece))
        assert given / rate_hz - returned / 16000 < (0.125 if rate_hz < 16000 else 0.05)


def test_sound_above_8_khz_does_not_fold_down():
    assert np.abs(resampled([tone(48000, 1, 9000)], 48000)[500:-500]).max() < 1e-3


@pytest.mark.parametrize("rate_hz", [0, -1, 7999, 10**7, float("nan")])
def test_impossible_rates_are_refused(rate_hz):
    with pytest.raises(NonlexError, match="sample rate"):
        Resampler(rate_hz)


@pytest.mark.parametrize(
    "samples",
    [
        np.array([-32768, 0, 16384], "i2"),
        np.array([-(2**31), 0, 2**30], "i4"),
        np.array([0, 128, 192], "u1"),
        [-1.0, 0.0, 0.5],
    ],
)
def test_samples_are_scaled_by_their_type(samples):
    mono = to_mono(samples)
    assert (mono.dtype, mono.tolist()) == (np.float32, [-1, 0, 0.5])


@pytest.mark.parametrize(
    ("gains", "expected"), [((1, 1), 1), ((1, -1), 1), ((0, 1), 0.5), ((0, 1, -1, 0), 0.5)]
)
def test_mixing_loses_no_channel(gains, expected):
    samples = tone(16000, 0.5)
    np.testing.assert_allclose(to_mono(np.outer(samples, gains)), expected * samples, atol=1e-6)


def test_an_inverted_channel_stays_inverted_through_silence():
    samples, mixer = tone(16000, 0.1), Mixer()
    mixer.push(np.outer(samples, (1, -1)))
    mixer.push(np.zeros((100, 2)))
    np.testing.assert_allclose(mixer.push(np.outer(samples, (0, -1))), samples / 2)
    np.testing.assert_allclose(mixer.push(np.outer(samples, (1, 1))), samples)


@pytest.mark.parametrize(
    ("samples", "channel", "message"),
    [
        (np.zeros((2, 16000)), None, "transpose"),
        (np.zeros((4, 4, 4)), None, "shape"),
        (np.array([0, np.nan]), None, "NaN"),
        (np.array([0, np.inf]), None, "infinite"),
        (np.array([1, 2], "i8"), None, "full scale"),
        (np.zeros((9, 2)), 2, "no channel 2"),
        (np.zeros((9, 2)), -1, "no channel -1"),
    ],
)
def test_bad_arrays_get_a_message(samples, channel, message):
    with pytest.raises(NonlexError, match=message):
        to_mono(samples, channel)


def through(intake, pieces):
    taken = [(intake.feed(piece), intake.take())[1] for piece in pieces]
    return np.concatenate([*taken, intake.close()])


@pytest.mark.parametrize("rate_hz", [8000, 11025, 12345, 16000, 22050, 32000, 44100, 48000, 96000])
@pytest.mark.parametrize("length", [1, 9001])
def test_a_stream_resamples_as_a_file_does(rate_hz, length):
    random = np.random.default_rng(rate_hz)
    samples = random.uniform(-0.5, 0.5, length).astype("f4")
    # soxr's stages each cut their filter at the start, which shows in the first millisecond.
    samples[: rate_hz // 100] = 0
    pieces = np.split(samples, np.sort(random.integers(0, length, 40)))
    expected = soxr.resample(samples, rate_hz, 16000)
    np.testing.assert_allclose(through(Intake(rate_hz), pieces), expected, atol=1e-5)


@pytest.mark.parametrize(("rate_hz", "most_s"), [(8000, 0.015), (44100, 0.01), (48000, 0.01)])
def test_a_stream_holds_little_back(rate_hz, most_s):
    intake, returned = Intake(rate_hz), 0
    for packet in np.split(tone(rate_hz, 1), 50):
        intake.feed(packet)
        returned += len(intake.take())
        assert intake.elapsed_s - returned / 16000 <= most_s + 1e-9


@pytest.mark.parametrize("channels", [1, 2])
@pytest.mark.parametrize("sample_format", FORMATS)
def test_bytes_may_be_cut_anywhere(sample_format, channels):
    layout = {"format": "RAW", "subtype": FORMATS[sample_format]}
    layout["endian"] = "BIG" if sample_format.endswith("be") else "LITTLE"
    sound = np.outer(tone(8000, 0.1), [0.5, 0.25][:channels])
    soundfile.write(file := io.BytesIO(), sound, 8000, **layout)
    data = file.getvalue()
    decoded = soundfile.read(io.BytesIO(data), samplerate=8000, channels=channels, **layout)[0]
    expected = soxr.resample(decoded.reshape(-1, channels).mean(axis=1), 8000, 16000)
    cuts = [0, *np.sort(np.random.default_rng(0).integers(0, len(data), 60)), len(data)]
    intake = Intake(8000, sample_format, channels)
    found = through(intake, [memoryview(data)[a:b] for a, b in pairwise(cuts)])
    np.testing.assert_allclose(found, expected, atol=1e-5)
    assert (intake.elapsed_s, intake.waiting_s) == (0.1, 0)


def test_a_bad_piece_leaves_no_trace():
    intake, good = Intake(16000, "f32le"), np.array([0.5, -0.5], "<f4").tobytes()
    intake.feed(good)
    for bad in (np.array([np.nan], "<f4").tobytes(), np.zeros((4, 2)), "text"):
        with pytest.raises(NonlexError):
            intake.feed(bad)
    assert through(intake, [good]).tolist() == [0.5, -0.5] * 2
