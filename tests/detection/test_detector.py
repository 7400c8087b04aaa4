import pickle
from dataclasses import replace
from unittest import mock

import numpy as np
import onnx
import pytest
from scipy.signal import get_window

import nonlex
from nonlex.detection.head import Calibration
from nonlex.features.cache import AudioFile, Cache
from nonlex.features.network import Network
from nonlex.features.tracks import extract
from nonlex.models import modelfile

PREAMBLE = '<ir_version: 8, opset_import: ["": 17, "com.microsoft": 1, "local": 1]>'
ENDS = "g (float[b, n, 514] x) => (float[b, n, 514] y)"
BRANCH = "b () => (float[b, n, 514] z) { z = Identity(x) }"


def test_power_is_the_spectrum_of_the_latest_512_samples(speech):
    samples = speech[8000:11_100]
    padded = np.pad(samples.astype(float), (512, 100))
    windows = [padded[160 * (j + 1) :][:512] * get_window("hann", 512) for j in range(20)]
    expected = (np.abs(np.fft.rfft(windows)) ** 2).reshape(10, 514)
    np.testing.assert_allclose(extract("power", samples), expected, rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("cores", [1, 3])
def test_a_network_with_states_is_its_convolution_on_any_number_of_cores(network, speech, cores):
    """Over two minutes, so that several tasks start from zero states."""
    samples = np.tile(speech, 6)[:-123]
    kernel = onnx.numpy_helper.to_array(onnx.load_from_string(network.graph).graph.initializer[-1])
    level = np.pad(np.log(extract("power", np.pad(samples, (0, 960))) + 1e-4), ((2, 0), (0, 0)))
    rows = -(-len(samples) // 320)
    expected = sum(level[k : k + rows] @ kernel[:, :, k].T for k in range(6))
    with mock.patch("nonlex.features.network.cores", return_value=cores):
        np.testing.assert_allclose(
            extract("network", samples, network=network), expected, atol=1e-3
        )


@pytest.mark.parametrize("name", ["network", "network_context", "mfcc13_stacked"])
def test_cached_tracks_give_what_the_audio_gives(fitted, recordings, tmp_path, name):
    detector, path = fitted(name), recordings[0].path
    tracks = Cache(tmp_path, network=detector.network).tracks(AudioFile.of(path), detector.tracks)
    probabilities, events = detector.detect_tracks(tracks)
    np.testing.assert_allclose(probabilities, detector.scores(path).iloc[:, 1:], atol=1e-4)
    rounded = [replace(event, score=round(event.score, 3)) for event in events]
    assert rounded == detector.detect(path) != []


def test_many_clips_give_what_each_gives_alone(fitted, speech):
    clips = [*speech[:192_000].reshape(-1, 16_000), speech[:50_001], speech[:1], speech[:0]]
    clips += [np.zeros(999, np.float32), np.pad(speech[:30_000], (777, 0))]
    detector, scores = fitted("network"), [[] for _ in clips]
    found = detector.detect_many(clips, [own.append for own in scores])
    assert any(found)
    assert found == [detector.detect(clip, 16_000) for clip in clips]
    assert [sum(map(len, own)) for own in scores] == [-(-len(clip) // 160) for clip in clips]


def test_an_optional_label_is_reported_only_when_named(fitted, speech, tmp_path):
    whole = fitted("network")
    replace(whole, heads=whole.heads[:2], optional=whole.heads[2:]).save(tmp_path / "m")
    detector, events = nonlex.load(tmp_path / "m"), whole.detect(speech, 16_000)
    assert detector.labels == detector.select(threshold=0.9).labels == ("confirmation", "filler")
    assert detector.detect(speech, 16_000) == [e for e in events if e.label != "laughter"]
    named = nonlex.detect(speech, 16_000, model=tmp_path / "m", labels=["laughter"])
    assert named == [e for e in events if e.label == "laughter"] != []
    with pytest.raises(nonlex.NonlexError, match="Name it among the labels"):
        detector.select(threshold={"laughter": 0.5})


def test_the_checksum_follows_the_model_and_not_the_selection(fitted):
    detector = fitted("network")
    same = [detector.select(["laughter"], 0.1), pickle.loads(pickle.dumps(detector))]
    assert {each.checksum for each in same} == {detector.checksum}
    recalibrated = (*detector.heads[:2], replace(detector.heads[2], calibration=Calibration(3)))
    others = [
        replace(detector, heads=recalibrated),
        replace(detector, network=replace(detector.network, after=2)),
        replace(detector, settings={"vad": {"aggressiveness": 0}}),
    ]
    assert len({each.checksum for each in (detector, *others)}) == 4


def test_light_is_another_name_for_default():
    assert nonlex.load("light").checksum == nonlex.load().checksum


def with_graph(detector, graph, path):
    """A file as somebody else might have written it, without the check in `save`."""
    modelfile.write(path, replace(detector, network=Network(graph, "power", 0, 0)))
    return path


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"{ENDS} {{ y = com.microsoft.Gelu(x) }}", "'com.microsoft.Gelu' is not allowed"),
        (f"{ENDS} {{ y = RandomNormalLike(x) }}", "'RandomNormalLike' is not allowed"),
        (f"{ENDS} {{ y = If<then_branch = {BRANCH}, else_branch = {BRANCH}>(x) }}", "subgraphs"),
        (f'{ENDS} {{ y = Abs(x) }} <domain: "local"> f (a) => (c) {{ c = Abs(a) }}', "functions"),
        (f"{ENDS} {{ y = Abs(nothing) }}", "cannot be used"),
        ("g (float[b, n, 80] x) => (float[b, n, 80] y) { y = Abs(x) }", "invalid dimensions"),
        (f"{ENDS} {{ y = ReduceMax<axes = [1]>(x) }}", r"makes \(1, 1, 514\)"),
        (f"{ENDS} {{ z = Sub(x, x)\n y = Log(z) }}", "not finite"),
        (f"{ENDS} {{ y = Abs(x) }}", "do not fit its features"),
        ("g (float[b, n, 514] x, float[b, 2] s) => (float[b, n, 514] y) { y = Abs(x) }", "as many"),
        *(
            (
                f"g (float[b, n, 514] x, float[b, {size}] s) => (float[b, n, 514] y, float[b, m] t)"
                " { y = Abs(x)\n t = Concat<axis = 1>(s, s) }",
                message,
            )
            for size, message in (("k", "fixed"), (2, "change their shape"), (10**10, "16 MB"))
        ),
    ],
)
def test_an_unfit_graph_is_refused_with_the_reason(fitted, speech, tmp_path, text, message):
    graph = onnx.parser.parse_model(f"{PREAMBLE} {text}").SerializeToString()
    path = with_graph(fitted("network"), graph, tmp_path / "m")
    with pytest.raises(nonlex.NonlexError, match=message):
        nonlex.detect(speech[:8000], 16_000, model=path)


@pytest.mark.parametrize("place", ["initializer", "attribute"])
def test_a_graph_cannot_read_another_file(fitted, tmp_path, place):
    model = onnx.parser.parse_model(f"{PREAMBLE} {ENDS} {{ y = Add(x, w) }}")
    tensor = onnx.TensorProto(name="w", dims=[1], data_type=1, data_location="EXTERNAL")
    tensor.external_data.add(key="location", value="other.bin")
    if place == "initializer":
        model.graph.initializer.append(tensor)
    else:
        model.graph.node.insert(0, onnx.helper.make_node("Constant", [], ["w"], value=tensor))
    path = with_graph(fitted("network"), model.SerializeToString(), tmp_path / "m")
    with pytest.raises(nonlex.NonlexError, match="data in another file"):
        nonlex.load(path)


def test_bytes_that_are_no_graph_are_neither_saved_nor_loaded(fitted, tmp_path):
    with pytest.raises(nonlex.NonlexError, match="no ONNX graph"):
        replace(fitted("network"), network=Network(b"\xff", "power", 0, 0)).save(tmp_path / "m")
    with pytest.raises(nonlex.NonlexError, match="no ONNX graph"):
        nonlex.load(with_graph(fitted("network"), b"\xff", tmp_path / "m"))
