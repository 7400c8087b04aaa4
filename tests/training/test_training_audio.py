import numpy as np
import pytest
from scipy.signal import welch

from nonlex.annotations.events import Event
from nonlex.features.tracks import extract
from nonlex.training.bundle.material import invent
from nonlex.training.bundle.sources import CROATIAN, DECOYS, LABELS, MEETINGS, read_sources
from nonlex.training.synthesis import remade, scenes
from nonlex.training.synthesis.channel import telephone
from nonlex.training.synthesis.voice import Key, Talker, render


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def scene():
    """Three seconds, silent but for a labelled tone."""
    t = np.arange(48_000) / 16_000
    tone = np.sin(2 * np.pi * 500 * t) * ((t >= 1) & (t < 1.6))
    return scenes.Scene(tone.astype(np.float32), (Event(1, 1.6, "x"),))


def test_the_voice_has_the_pitch_and_formant_asked_for(rng):
    talker = Talker(100, 1, 2000, 0.002, 0.01, 1, 0, 0)
    keys = [Key(after_s, (750, 1600, 2600), pitch=7, voice=1) for after_s in (0, 1)]
    samples = render(keys, talker, rng)
    assert np.median(extract("yin", samples)[:, 0]) == pytest.approx(150, rel=0.03)
    hz, power = welch(samples, 16_000)
    band = (hz > 400) & (hz < 1200)
    assert hz[band][power[band].argmax()] == pytest.approx(750, abs=80)


@pytest.mark.parametrize(
    "change",
    [
        lambda s, rng: scenes.cut(s, 0.5, 2),
        lambda s, rng: scenes.faster(s, 1.2),
        lambda s, rng: scenes.collage([s], rng),
        lambda s, rng: remade.shortened(s, s.events[0], rng),
        lambda s, rng: scenes.Scene(telephone(s.samples, rng, "GSM610"), s.events),
    ],
)
def test_events_stay_on_their_sound(change, scene, rng):
    changed = change(scene, rng)
    loud = np.flatnonzero(np.abs(changed.samples) > 0.4 * np.abs(changed.samples).max())
    (event,) = changed.events
    assert loud[[0, -1]] / 16_000 == pytest.approx([event.start, event.end], abs=0.03)


def test_a_halved_event_is_ignored(scene):
    assert [event.label for event in scenes.cut(scene, 1.3, 3).events] == ["ignore"]


def test_a_telephone_line_passes_only_its_band(rng):
    hz, power = welch(telephone(rng.normal(size=32_000).astype(np.float32), rng), 16_000)
    assert power[hz > 4300].max() < power[(hz > 500) & (hz < 3000)].min() / 1000


def test_invented_audio_is_seeded_and_holds_every_label(shared):
    sources = read_sources(shared / "corpora")
    few = [
        source
        for corpus, count in ((CROATIAN, 3), (MEETINGS, 1))
        for source in [s for s in sources if s.corpus == corpus][:count]
    ]
    first, second = (list(invent(few, np.random.default_rng(1))) for _ in range(2))
    assert {e.label for scene in first for e in scene.events} >= {*LABELS, *DECOYS}
    for one, other in zip(first, second, strict=True):
        assert np.isfinite(one.samples).all()
        np.testing.assert_array_equal(one.samples, other.samples)
