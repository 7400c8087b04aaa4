import numpy as np
import parselmouth
import pytest
import python_speech_features
from sklearn.metrics import roc_auc_score
from sklearn.mixture import GaussianMixture

from nonlex.audio.decode import read
from nonlex.corpora.demo import generate
from nonlex.corpora.read import read_corpus
from nonlex.corpora.synthesis import Phone, Voice, synthesise
from nonlex.features.grid import frame_truth

LABELS = ("confirmation", "filler", "laughter")


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    generate(folder, seed=1, recordings=36)
    return read_corpus(folder)


def test_every_voice_has_every_class_and_one_partition(demo):
    assert demo.synthetic
    assert len({(r.speaker, e.label) for r in demo.recordings for e in r.events}) == 12 * 3
    partitions = sorted(p for _, p in {(r.speaker, r.partition) for r in demo.recordings})
    assert partitions == ["dev"] * 4 + ["train"] * 8


def test_a_recording_depends_on_the_seed_and_not_on_the_others(demo, tmp_path):
    known = {r.name: (r.events, r.path.read_bytes()) for r in demo.recordings}
    for seed in (1, 2):
        generate(tmp_path, seed=seed, recordings=2)
        for recording in read_corpus(tmp_path).recordings:
            same = (recording.events, recording.path.read_bytes()) == known[recording.name]
            assert same == (seed == 1)


def test_labels_stay_on_their_sound_in_a_long_recording(tmp_path):
    generate(tmp_path, seed=0, recordings=1, duration_s=120)
    (recording,) = read_corpus(tmp_path).recordings
    samples = read(recording.path)
    assert len(samples) == 120 * 16000
    assert np.abs(samples).max() < 0.99

    def level(start_s):
        return samples[round(start_s * 16000) :][:800].std()

    alone = [event for event in recording.events if event.label == "confirmation"]
    assert alone[-1].start > 90
    assert all(level(event.start + 0.02) > 5 * level(event.start - 0.08) for event in alone)


def test_praat_hears_the_pitch_and_formants_that_were_asked_for():
    phone = Phone(0.6, (700, 1200, 2600), voicing=0.1)
    samples = synthesise([phone], Voice(120, 1, 0.95, 0.03, 1), 9600, np.random.default_rng(0))
    sound = parselmouth.Sound(samples.astype(float), 16000)
    assert sound.to_pitch().get_value_at_time(0.3) == pytest.approx(120, rel=0.02)
    formants = sound.to_formant_burg(maximum_formant=5000)
    measured = [formants.get_value_at_time(number, 0.3) for number in (1, 2, 3)]
    assert measured == pytest.approx(phone.formants_hz, rel=0.08)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_an_mfcc_gmm_is_neither_perfect_nor_at_chance(demo):
    frames = [
        python_speech_features.mfcc(read(r.path), winfunc=np.hamming) for r in demo.recordings
    ]
    rows = np.vstack(frames)
    dev = np.repeat([r.partition == "dev" for r in demo.recordings], len(frames[0]))
    for label in LABELS:
        truth = np.hstack([frame_truth(r.events, label, len(frames[0])) for r in demo.recordings])
        other, target = (
            GaussianMixture(8, covariance_type="diag", max_iter=5, random_state=0)
            .fit(rows[~dev & (truth == value)])
            .score_samples(rows[dev])
            for value in (0, 1)
        )
        assert 0.75 < roc_auc_score(truth[dev], target - other) < 0.995, label


def test_faint_events_keep_their_times_and_lose_their_level(tmp_path):
    levels = {}
    for share in (0, 1):
        generate(tmp_path / str(share), seed=0, recordings=3, faint_share=share)
        levels[share] = {
            event: read(r.path)[round(event.start * 16000) + 800 :][:800].std()
            for r in read_corpus(tmp_path / str(share)).recordings
            for event in r.events
        }
    assert levels[0].keys() == levels[1].keys()
    assert np.median([levels[0][event] / levels[1][event] for event in levels[0]]) > 10
