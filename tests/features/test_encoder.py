import numpy as np
import pytest
from safetensors.numpy import save_file

from nonlex.errors import NonlexError
from nonlex.features import encoder
from nonlex.features.encoder import Encoder, load_encoder, log_mel


@pytest.fixture(scope="module")
def rows():
    """Four seconds of a gliding, pulsing buzz in a little noise."""
    t = np.arange(64_000) / 16_000
    buzz = (130 * t + 9 * np.sin(3 * t)) % 1 - 0.5
    noise = np.random.default_rng(0).normal(0, 0.003, len(t))
    return (0.3 * buzz * np.sin(7 * t) ** 2 + noise).astype(np.float32).reshape(-1, 320)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache folder, and no session left from another test."""
    monkeypatch.setattr(encoder.platformdirs, "user_cache_path", lambda name: tmp_path / name)
    monkeypatch.delenv("NONLEX_WEIGHTS", raising=False)
    encoder._load.cache_clear()
    return tmp_path / "nonlex"


@pytest.fixture(scope="module")
def folder():
    settings = Encoder()
    return encoder.download(settings.model, settings.revision, "model.safetensors", "").parent


def forbid_downloads(monkeypatch):
    def refuse(*_, **__):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)


def test_log_mel_is_whispers_apart_from_level(rows, need_module):
    extractor = need_module("transformers").WhisperFeatureExtractor()
    theirs = extractor(rows.ravel(), sampling_rate=16_000).input_features[0][:, 3:398]
    ours = log_mel(rows)[:, 2:397]
    np.testing.assert_allclose(
        ours - ours.max(), np.maximum(theirs - theirs.max(), -7 / 4), atol=1e-3
    )


@pytest.mark.parametrize("model", ["openai/whisper-tiny", "openai/whisper-base"])
def test_frames_match_transformers(model, rows, need_module):
    torch, transformers = need_module("torch"), need_module("transformers")
    peer = transformers.WhisperModel.from_pretrained(model, revision=Encoder(model).revision)
    peer = peer.encoder
    # transformers insists on 30 s of input unless its table of positions is cut.
    peer.config.max_source_positions = len(rows)
    table = peer.embed_positions.weight[: len(rows)]
    peer.embed_positions = torch.nn.Embedding.from_pretrained(table)
    with torch.inference_mode():
        states = peer(torch.from_numpy(log_mel(rows))[None], output_hidden_states=True)
    layers = [states.hidden_states[n][0] for n in (2, 3)]
    expected = np.hstack([torch.nn.functional.layer_norm(x, x.shape[1:]) for x in layers])

    exact = load_encoder(Encoder(model, quantise=False))(rows)
    np.testing.assert_allclose(exact, expected, atol=2e-3)
    rounded = load_encoder(Encoder(model))(rows)
    assert 0 < np.linalg.norm(rounded - expected) < 0.08 * np.linalg.norm(expected)


def test_gain_changes_nothing(rows):
    np.testing.assert_allclose(log_mel(rows * 1e-3), log_mel(rows), atol=1e-3)


@pytest.mark.parametrize("count", [1, 2, 50])
def test_silence_gives_one_finite_frame_per_row(count):
    frames = load_encoder(Encoder())(np.zeros((count, 320), np.float32))
    assert frames.shape == (count, 768)
    assert np.isfinite(frames).all()


def test_a_cached_graph_needs_no_hub(cache, rows, monkeypatch):
    first = load_encoder(Encoder())(rows)
    encoder._load.cache_clear()
    forbid_downloads(monkeypatch)
    np.testing.assert_array_equal(load_encoder(Encoder())(rows), first)


def test_a_damaged_graph_is_rebuilt(cache):
    load_encoder(Encoder())
    (path,) = cache.iterdir()
    whole = path.read_bytes()
    path.write_bytes(whole[:-9000] + bytes(4000) + whole[-5000:])
    encoder._load.cache_clear()
    load_encoder(Encoder())
    assert path.read_bytes() == whole


def test_a_folder_stands_in_for_the_hub(cache, folder, rows, monkeypatch):
    expected = load_encoder(Encoder())(rows)
    forbid_downloads(monkeypatch)
    np.testing.assert_array_equal(load_encoder(Encoder(folder=str(folder)))(rows), expected)
    monkeypatch.setenv("NONLEX_WEIGHTS", str(folder))
    with pytest.raises(NonlexError, match="other weights than openai/whisper-base"):
        load_encoder(Encoder("openai/whisper-base"))


def test_no_connection_names_the_ways_out(cache, monkeypatch):
    forbid_downloads(monkeypatch)
    with pytest.raises(NonlexError, match=r"Cannot download .*NONLEX_WEIGHTS.*default"):
        load_encoder(Encoder())


def test_a_wrong_folder_is_explained(cache, tmp_path):
    settings = Encoder(folder=str(tmp_path))
    with pytest.raises(NonlexError, match=r"has no model\.safetensors"):
        load_encoder(settings)
    (tmp_path / "model.safetensors").write_text("not weights")
    with pytest.raises(NonlexError, match="Cannot read"):
        load_encoder(settings)
    save_file({"other": np.zeros(1)}, tmp_path / "model.safetensors")
    with pytest.raises(NonlexError, match="no Whisper encoder"):
        load_encoder(settings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": "openai/whisper-small"}, "needs a revision"),
        ({"layers": (0, 1)}, "from 1 up"),
        ({"layers": (5,)}, "no layer 5"),
        ({"window": (100, 1500, 0)}, "at most 1490"),
    ],
)
def test_bad_settings_are_explained(settings, message):
    with pytest.raises(NonlexError, match=message):
        load_encoder(Encoder(**settings))


def test_a_stream_uses_the_windows_of_a_file(rows):
    # With a window that ends where a stream's does, the last step before that end is the same.
    settings = Encoder(window=(10, 40, 5))
    whole, live = (settings.stage(live).push(rows, last=True) for live in (False, True))
    assert live.shape == whole.shape
    for end in (40, 80, 120):
        np.testing.assert_array_equal(live[end - 5 : end], whole[end - 5 : end])
