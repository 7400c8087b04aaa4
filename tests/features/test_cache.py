import shutil

import numpy as np
import pandas as pd
import pytest
import soundfile

from nonlex.features import tracks
from nonlex.features.cache import AudioFile, Cache
from nonlex.features.network import Network
from nonlex.features.tracks import extract


@pytest.fixture
def source(tmp_path):
    samples = np.random.default_rng(0).normal(0, 0.1, (35 * 16_000, 2))
    soundfile.write(tmp_path / "a.wav", samples, 16_000, "FLOAT")
    return AudioFile.of(tmp_path / "a.wav", channel=1)


def test_a_track_is_extracted_once_and_is_plain_parquet(tmp_path, source):
    cache = Cache(tmp_path)
    assert [cache.fill(source, "mfcc"), cache.fill(source, "mfcc")] == [True, False]
    expected = extract("mfcc", soundfile.read(source.path, dtype="float32")[0][:, 1])
    np.testing.assert_allclose(cache.track(source, "mfcc"), expected, atol=1e-4)
    stored = np.stack(pd.read_parquet(cache.path(source, "mfcc"))["frame"])
    assert (stored == cache.track(source, "mfcc")).all()


def test_the_address_is_content_channel_and_own_settings(tmp_path, source):
    path = Cache(tmp_path).path(source, "mfcc")
    copy = AudioFile.of(shutil.copy(source.path, tmp_path / "b.wav"), channel=1)
    assert Cache(tmp_path, {"pitch": {"floor_hz": 60}}).path(copy, "mfcc") == path
    assert Cache(tmp_path, {"mfcc": {"bands": 20}}).path(source, "mfcc") != path
    assert Cache(tmp_path).path(AudioFile.of(source.path, channel=0), "mfcc") != path


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[: len(b) // 2], lambda b: b[:999] + b"oops" + b[1003:]]
)
def test_a_damaged_file_is_rebuilt(tmp_path, source, damage):
    cache = Cache(tmp_path)
    expected, path = cache.track(source, "mfcc"), cache.path(source, "mfcc")
    whole = path.read_bytes()
    path.write_bytes(damage(whole))
    assert (cache.track(source, "mfcc") == expected).all()
    assert path.read_bytes() == whole


@pytest.mark.parametrize(
    ("library", "moved"),
    [
        ("praat-parselmouth", {"pitch"}),
        ("python_speech_features", {"mfcc"}),
        ("webrtcvad-wheels", {"vad"}),
        ("onnxruntime", {"network"}),
        ("soxr", {"pitch", "mfcc", "vad", "network"}),
    ],
)
def test_an_upgrade_moves_only_the_tracks_of_that_library(monkeypatch, library, moved):
    def keys():
        network, names = Network(b"", "power", 0, 0), ("pitch", "mfcc", "vad", "network")
        return {name: tracks.track_fingerprint(name, {}, network) for name in names}

    before, installed = keys(), tracks._version
    assert installed(library)
    monkeypatch.setattr(tracks, "_version", lambda n: "99" if n == library else installed(n))
    assert {name for name, key in keys().items() if key != before[name]} == moved


def test_each_network_has_its_own_frames(tmp_path, source):
    caches = [Cache(tmp_path, network=Network(graph, "power", 0, 0)) for graph in (b"a", b"b")]
    assert len({cache.path(source, "network") for cache in caches}) == 2
    assert len({cache.path(source, "power") for cache in caches}) == 1
