import tracemalloc
from functools import cache

import numpy as np
import pytest
import soundfile
from scipy.signal import fftconvolve

from nonlex import Event
from nonlex.detection.speakers import own_sound, without_leaks

RATE = 16_000
FIRST = [Event(1, 2, "filler"), Event(5, 6, "laughter"), Event(7, 8, "filler")]
SECOND = [Event(3, 4, "confirmation"), Event(7, 8, "filler"), Event(9, 10, "laughter")]
EVERYWHERE = [sorted({*FIRST, *SECOND})] * 2


def voices(*talkers):
    """For each talker, a breathy buzz with a wandering pitch during each event."""
    times = np.arange(11 * RATE) / RATE
    rows = np.zeros((len(talkers), len(times)))
    for number, events in enumerate(talkers):
        phase = np.cumsum((110 + 70 * number) * (1 + 0.1 * np.sin(5 * times + number))) / RATE
        voice = phase % 1 - 0.5 + 0.05 * np.random.default_rng(number).standard_normal(len(times))
        for event in events:
            during = (event.start <= times) & (times < event.end)
            rows[number, during] = 0.1 * (voice * (1.2 + np.sin(25 * times + 2 * number)))[during]
    return rows


@cache
def response(delay, echoes):
    tail = np.random.default_rng(0).standard_normal(3000) * np.exp(-np.arange(3000) / 500)
    taps = np.concatenate([np.zeros(delay), [1], 0.05 * echoes * tail])
    return taps / np.linalg.norm(taps)


def recorded(path, dry, leak_db, gains_db=0, delay=60, echoes=False):
    leaks = fftconvolve(dry.sum(axis=0) - dry, response(delay, echoes)[None])[:, : dry.shape[1]]
    noise = 1e-4 * np.random.default_rng(9).standard_normal(dry.shape)
    heard = (dry + 10 ** (leak_db / 20) * leaks + noise).T * 10 ** (np.array(gains_db) / 20)
    soundfile.write(path, heard, RATE, "FLOAT")
    return path


@pytest.mark.parametrize(("delay", "echoes"), [(0, False), (60, False), (100, True)])
@pytest.mark.parametrize("gains_db", [(0, 0), (-16, 0)])
@pytest.mark.parametrize("leak_db", [-6, -30])
def test_each_sound_stays_with_its_talker(tmp_path, leak_db, gains_db, delay, echoes):
    path = recorded(tmp_path / "a.wav", voices(FIRST, SECOND), leak_db, gains_db, delay, echoes)
    assert without_leaks([path], EVERYWHERE) == [FIRST, SECOND]


def test_three_talkers(tmp_path):
    talkers = [FIRST[:2], SECOND[:1], SECOND[1:]]
    path = recorded(tmp_path / "a.wav", voices(*talkers), -12, (0, -8, 6))
    assert without_leaks([path], EVERYWHERE[:1] * 3) == talkers


@pytest.mark.parametrize("talker", [0, 1])
def test_the_delay_finds_a_lone_talker_whose_gain_is_lower(tmp_path, talker):
    talkers = [FIRST * (number == talker) for number in (0, 1)]
    path = recorded(tmp_path / "a.wav", voices(*talkers), -6, np.roll((-14, 0), talker))
    assert without_leaks([path], [FIRST, FIRST]) == talkers


def test_files_that_start_a_little_apart_behave_as_channels(tmp_path):
    heard, _ = soundfile.read(recorded(tmp_path / "a.wav", voices(FIRST, SECOND), -10, (0, -12)))
    soundfile.write(tmp_path / "host.wav", heard[:, 0], RATE)
    soundfile.write(tmp_path / "guest.flac", heard[640:, 1], RATE)
    paths = [tmp_path / "host.wav", tmp_path / "guest.flac"]
    assert without_leaks(paths, EVERYWHERE) == [FIRST, SECOND]


def test_telephone_channels_lose_nothing(tmp_path):
    dry = voices(FIRST, SECOND) * [[1], [0.03]]
    soundfile.write(tmp_path / "a.wav", dry.T[::2], 8000, "ULAW")
    assert without_leaks([tmp_path / "a.wav"], EVERYWHERE) == EVERYWHERE


def test_equal_channels_give_each_event_once(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.outer(voices(FIRST), (1, 1)), RATE)
    assert without_leaks([tmp_path / "a.wav"], [FIRST, FIRST]) == [FIRST, []]


@pytest.mark.parametrize("leak_db", [-10, -200])
def test_own_sound_tells_who_talks(tmp_path, leak_db):
    path = recorded(tmp_path / "a.wav", voices(FIRST, SECOND), leak_db, (0, -10))
    spans = [(3.1, 3.9), (1.1, 1.9), (7.1, 7.9), (2.3, 2.7), (20, 21)]
    found = own_sound([path], spans)
    assert [len(frames) for frames in found] == [80, 80, 80, 40, 100]
    shares = [frames.mean(axis=0) for frames in found]
    np.testing.assert_allclose(shares, [(0, 1), (1, 0), (1, 1), (0, 0), (0, 0)], atol=0.35)


@pytest.mark.parametrize("samples", [0, 1, RATE])
def test_silence_has_no_talker(tmp_path, samples):
    soundfile.write(tmp_path / "a.wav", np.zeros((samples, 2)), RATE)
    assert own_sound([tmp_path / "a.wav"], [(0, 0.1)])[0].tolist() == [[False, False]] * 10
    assert without_leaks([tmp_path / "a.wav"], EVERYWHERE) == EVERYWHERE


def test_memory_does_not_grow_with_the_recording(tmp_path, monkeypatch):
    monkeypatch.setattr("nonlex.detection.speakers._SAMPLED", 0)
    heard, _ = soundfile.read(recorded(tmp_path / "a.wav", voices(FIRST, SECOND), -10))
    soundfile.write(tmp_path / "long.wav", np.tile(heard, (40, 1)), RATE)
    tracemalloc.start()
    kept = without_leaks([tmp_path / "long.wav"], EVERYWHERE)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert kept == [FIRST, SECOND]
    assert peak < 40 * heard.size * 4 / 2
