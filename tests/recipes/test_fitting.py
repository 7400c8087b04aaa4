"""The bundled model's recipe. It needs torch, which the `oracles` extra brings."""

import numpy as np
import pytest

from nonlex.features.network import Network
from nonlex.features.tracks import extract

torch = pytest.importorskip("torch")
fitting = pytest.importorskip("recipes.fitting")
network = pytest.importorskip("recipes.network")


def peak_loss(**peaks):
    """The loss on one event in rows 20 to 39 and one in 60 to 65. Rows 80 to 89 are unknown."""
    targets, logits = torch.zeros(1, 120, 1), torch.full((1, 120, 1), -20.0)
    targets[0, 20:40] = targets[0, 60:66] = 1
    targets[0, 80:90] = torch.nan
    places = {"long": 37, "short": 62, "unknown": 84, "elsewhere": 105}
    for name, value in ({"long": 20, "short": 20} | peaks).items():
        logits[0, places[name] : places[name] + 2] = value
    return fitting._peak_loss(logits, targets).item() * 119


def test_each_event_needs_one_peak_whatever_its_length():
    assert peak_loss() == pytest.approx(0, abs=1e-5)
    assert peak_loss(long=0) == pytest.approx(np.log(2))
    assert peak_loss(short=0) == pytest.approx(np.log(2))


def test_a_stray_peak_costs_only_where_the_label_is_known():
    assert peak_loss(elsewhere=0) == pytest.approx(np.log(2))
    assert peak_loss(unknown=20) == pytest.approx(0, abs=1e-5)


def test_the_exported_graph_gives_the_frames_that_were_trained():
    torch.manual_seed(0)
    learner = fitting.Learner(network.Network(), network.WIDTH).eval()
    samples = np.random.default_rng(0).normal(0, 0.1, 32_000).astype(np.float32)
    with torch.no_grad():
        trained = learner(fitting.power([np.pad(samples, (0, 320 * network.AFTER))]))[0]
    exported = Network(network.onnx_graph(learner.body), "power", network.BEFORE, network.AFTER)
    exported.check()
    np.testing.assert_allclose(extract("network", samples, network=exported), trained, atol=0.02)
