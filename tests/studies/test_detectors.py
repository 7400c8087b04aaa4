import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import soundfile

import nonlex
from nonlex.evaluation.events import Counts, count_events
from nonlex.studies.counts import count_rows
from nonlex.studies.detectors import fitted_family, given_model


@pytest.fixture
def fillers(index):
    return replace(index, corpus=replace(index.corpus, labels=("filler",)))


@pytest.fixture
def fitted(cache, rows_of, tmp_path):
    def fit(index, family="gmm", name="model"):
        model = tmp_path / f"{name}.nonlex"
        return model, rows_of(index, fitted_family(index, cache, family, 0, model))

    return fit


def test_a_detector_does_not_depend_on_dev(fillers, fitted, with_other_audio):
    model, rows = fitted(fillers)
    other = with_other_audio(fillers, lambda r: r.partition == "dev")
    other_model, other_rows = fitted(other, name="other")
    assert model.read_bytes() == other_model.read_bytes()
    assert rows["auc"].item() > other_rows["auc"].item() + 0.1


@pytest.mark.parametrize("family", ["gmm", "fusion", "svm", "network"])
def test_the_tables_f1_is_what_the_saved_model_achieves_on_the_audio(fillers, fitted, family):
    model, rows = fitted(fillers, family)
    detector = nonlex.load(model)
    counts = [
        count_events(r.events, detector.detect(r.path), "filler", "collar")
        for r in fillers.partition("dev")
    ]
    assert sum(counts, Counts()).f1 == pytest.approx(rows["event_f1"].item())
    assert rows["auc"].item() > 0.75
    assert detector.training["synthetic"] is True


def test_a_given_model_is_marked_if_it_learnt_a_scored_recording(
    index, fillers, fitted, cache, rows_of, tmp_path
):
    model, own = fitted(fillers)
    rows = rows_of(index, given_model(index, cache, model)).set_index("label")
    assert rows.loc["filler", ["eer", "event_f1"]].tolist() == [own["eer"][0], own["event_f1"][0]]
    assert not rows.loc["filler", "note"]
    assert rows.loc["laughter", "note"] == "skipped: the model has no such label"

    moved = fillers.partition("train")[0]
    recordings = [replace(r, partition="dev") if r is moved else r for r in index.corpus.recordings]
    leaky = replace(fillers, corpus=replace(fillers.corpus, recordings=recordings))
    (note,) = rows_of(leaky, given_model(leaky, cache, model))["note"]
    assert note == "not ranked: trained on 1 scored recording"

    replace(nonlex.load(model), training={}).save(tmp_path / "old.nonlex")
    (note,) = rows_of(leaky, given_model(leaky, cache, tmp_path / "old.nonlex"))["note"]
    assert "does not say" in note


def test_digital_silence_scores_as_in_detect(index_of, small_corpus, fitted, tmp_path):
    folder = shutil.copytree(small_corpus, tmp_path / "gated")
    for path in folder.glob("audio/voice0[14]*"):
        samples, rate = soundfile.read(path)
        samples[np.arange(len(samples)) // 800 % 8 == 7] = 0
        soundfile.write(path, samples, rate)
    index = index_of(folder)
    index = replace(index, corpus=replace(index.corpus, labels=("filler",)))
    detector = nonlex.load(fitted(index)[0])
    heard = np.hstack([detector.scores(r.path)["filler"] for r in index.partition("dev")])
    assert (heard == 0).mean() > 0.1
    assert np.load(tmp_path / "dev.npz")["scores0"] == pytest.approx(heard, abs=1e-3)


def test_a_test_partition_is_reported_and_an_unlearnable_label_explained(index, fitted):
    recordings = [
        replace(r, partition="test") if r.unit == "voice04" else r for r in index.corpus.recordings
    ]
    corpus = replace(index.corpus, recordings=recordings, labels=("filler", "hiccup"))
    rows = fitted(replace(index, corpus=corpus))[1].set_index(["label", "partition"])
    assert rows.loc["filler", "auc"].notna().to_dict() == {"dev": True, "test": True}
    assert rows.loc["hiccup", "note"].str.startswith("skipped").all()


def test_the_counts_equal_those_of_the_corpus_tables(index, cache, small_corpus):
    table = pd.DataFrame(count_rows(index, cache, 0.3, 0)).set_index(["partition", "label"])
    events = pd.read_csv(small_corpus / "events.csv").merge(
        pd.read_csv(small_corpus / "recordings.csv")
    )
    durations = (events["end"] - events["start"]).groupby([events["partition"], events["label"]])
    for key, own in durations:
        assert table.loc[key, "events"] == len(own)
        assert table.loc[key, "median_s"] == pytest.approx(own.median())
        assert table.loc[key, "frames"] == pytest.approx(100 * own.sum(), abs=len(own))
    frames = table["frames"].groupby("partition").sum()
    assert frames["odd"] + frames["even"] == frames["train"] == 12 * 700
