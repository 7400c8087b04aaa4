import numpy as np
import pytest
import python_speech_features as psf
from scipy import signal
from scipy.fft import dct

from nonlex.features.grid import centres, frame_count
from nonlex.features.tracks import TRACKS, extract

RATE = 16_000
NOISE = np.random.default_rng(0).normal(0, 0.1, 7 * RATE).astype(np.float32)
PAPER_TRACKS = [name for name in TRACKS if TRACKS[name].stride == 1]


def vowel(pitch_hz, formants_hz=(700, 1200, 2600, 3500, 4500), seconds=1.0):
    time_s = np.arange(int(seconds * RATE)) / RATE
    harmonics = np.arange(1, 7900 // pitch_hz)[:, None]
    sound = (np.cos(2 * np.pi * pitch_hz * harmonics * time_s) / harmonics).sum(axis=0)
    for hz in formants_hz:
        radius = np.exp(-np.pi * 70 / RATE)
        sound = signal.lfilter(
            [1], [1, -2 * radius * np.cos(2 * np.pi * hz / RATE), radius**2], sound
        )
    return (0.3 * sound / np.abs(sound).max()).astype(np.float32)


def tone(hz, amplitude):
    return (amplitude * np.sin(2 * np.pi * hz * np.arange(RATE) / RATE)).astype(np.float32)


def test_mfcc_equals_python_speech_features():
    # Its frames start at sample 0, and ours are centred.
    theirs = psf.mfcc(np.pad(NOISE.astype(float), (120, 0)), winfunc=np.hamming)
    assert extract("mfcc", NOISE)[:-1] == pytest.approx(theirs[:699], abs=2e-3)


def test_mfcc13_equals_the_same_front_end_in_python_speech_features():
    bands, _ = psf.fbank(
        np.pad(NOISE.astype(float), (120, 0)),
        nfilt=40,
        lowfreq=20,
        highfreq=7800,
        preemph=0,
        winfunc=signal.windows.blackmanharris,
    )
    theirs = dct(np.log(bands), norm="ortho")[:699, :13]
    assert extract("mfcc13", NOISE)[:-1] == pytest.approx(theirs, abs=2e-3)


@pytest.mark.parametrize("hz", [100, 160, 240, 400])
def test_both_pitch_trackers_find_a_known_pitch(hz):
    sound = vowel(hz)
    assert np.exp(extract("pitch", sound)[10:-10, 0]) == pytest.approx(hz, rel=0.01)
    assert np.median(extract("yin", sound)[:, 0]) == pytest.approx(hz, rel=0.02)


def test_noise_is_less_periodic_than_a_vowel():
    assert np.median(extract("pitch", vowel(150))[:, 2]) > 20
    assert np.median(extract("pitch", NOISE)[:, 2]) < 0
    assert (
        np.median(extract("yin", vowel(150))[:, 1]) > 0.9 > np.median(extract("yin", NOISE)[:, 1])
    )


@pytest.mark.parametrize("track", ["formants", "lpc"])
@pytest.mark.parametrize("known_hz", [(700, 1200), (400, 2000)])
def test_both_formant_trackers_find_known_formants(track, known_hz):
    found = extract(track, vowel(100, (*known_hz, 2700, 3600, 4500)))
    assert np.median(found, axis=0) == pytest.approx(known_hz, rel=0.06)


def test_a_pitch_gap_is_interpolated_and_marked_unvoiced():
    pitch = extract("pitch", np.concatenate([vowel(100), np.zeros(RATE, np.float32), vowel(200)]))
    assert np.exp(pitch[150, 0]) == pytest.approx(np.sqrt(100 * 200), rel=0.05)
    assert pitch[150, 3] == 0
    assert pitch[250, 3] == pytest.approx(200, rel=0.01)


@pytest.mark.parametrize("track", ["intensity", "mfcc", "mfcc13"])
def test_tracks_are_aligned_by_time_even_past_the_first_minute(track):
    sound = np.tile(NOISE, 10) / 100
    sound[round(65.2 * RATE) : round(65.21 * RATE)] *= 100
    assert centres(7000)[extract(track, sound)[:, 0].argmax()] == pytest.approx(65.205)


def test_intensity_is_in_praats_decibels():
    expected = 20 * np.log10(0.1 / np.sqrt(2) / 2e-5)
    assert extract("intensity", tone(1000, 0.1))[50, 0] == pytest.approx(expected, abs=0.1)


def test_voice_quality_of_three_tones_20_db_apart():
    frame = extract("spectrum", tone(500, 0.5) + tone(3000, 0.05) + tone(6000, 0.005))[50]
    breathiness, upper_step, _, coarseness, head_chest, slope = frame[:6]
    assert [breathiness, upper_step, coarseness, head_chest] == pytest.approx(
        [0, 20, 20, 40], abs=0.1
    )
    assert slope == pytest.approx(-20 - 10 * np.log10(3), abs=0.1)
    assert frame[8] == 500
    assert frame[9] == pytest.approx(1000 / RATE, abs=0.005)


def test_segments_follow_the_speech_and_are_cut_at_the_limit():
    quiet = np.zeros(RATE, np.float32)
    sound = np.concatenate([quiet, vowel(120, seconds=1.5), quiet, vowel(120, seconds=0.4), quiet])
    numbers = extract("vad", sound, {"vad": {"max_segment_s": 1.0}})[:, 0]
    assert numbers[[50, 120, 230, 320, 370, 470]].tolist() == [0, 1, 2, 0, 3, 0]


@pytest.mark.parametrize("track", PAPER_TRACKS)
@pytest.mark.parametrize("sound", [np.zeros(5000), NOISE[:1], NOISE[:200], np.ones(3000)])
def test_silence_and_tiny_clips_give_moderate_finite_frames(track, sound):
    frames = extract(track, sound.astype(np.float32))
    assert len(frames) == frame_count(len(sound))
    assert np.isfinite(frames).all()
    assert frames.min() > -250
