import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import soundfile

import nonlex
from nonlex.evaluation.events import Counts, count_events
from nonlex.studies.comparison import differences
from nonlex.studies.counts import count_rows
from nonlex.studies.detectors import fit_and_score
from nonlex.studies.jobs import read_json


def fitted(index, cache, folder, family="gmm"):
    files = {"model": folder / "m.nonlex", "rows": folder / "r.json", "scores": folder / "s.npy"}
    fit_and_score(index, cache, family, 0, **files)
    return files["model"], pd.DataFrame(read_json(files["rows"])["detectors"])


def test_a_detector_does_not_depend_on_dev(index, cache, with_other_audio, tmp_path):
    model, rows = fitted(index, cache, tmp_path / "a")
    other = with_other_audio(index, lambda r: r.partition == "dev")
    other_model, other_rows = fitted(other, cache, tmp_path / "b")
    assert model.read_bytes() == other_model.read_bytes()
    assert rows["auc"].mean() > other_rows["auc"].mean() + 0.1


@pytest.mark.parametrize("family", ["gmm", "fusion", "svm", "light"])
def test_the_tables_f1_is_what_the_saved_model_achieves_on_the_audio(
    index, cache, tmp_path, family
):
    index = replace(index, corpus=replace(index.corpus, labels=("filler",)))
    model, rows = fitted(index, cache, tmp_path, family)
    detector = nonlex.load(model)
    counts = [
        count_events(r.events, detector.detect(r.path), "filler", "collar")
        for r in index.partition("dev")
    ]
    assert sum(counts, Counts()).f1 == pytest.approx(rows["event_f1"].item())
    assert rows["auc"].item() > 0.75
    assert detector.training["synthetic"] is True


def test_digital_silence_scores_as_in_detect(index_of, small_corpus, cache, tmp_path):
    folder = shutil.copytree(small_corpus, tmp_path / "gated")
    for path in folder.glob("audio/voice0[14]*"):
        samples, rate = soundfile.read(path)
        samples[np.arange(len(samples)) // 800 % 8 == 7] = 0
        soundfile.write(path, samples, rate)
    index = index_of(folder)
    detector = nonlex.load(fitted(index, cache, tmp_path)[0])
    heard = np.vstack([detector.scores(r.path).iloc[:, 1:] for r in index.partition("dev")])
    assert (heard == 0).mean() > 0.1
    assert np.load(tmp_path / "s.npy") == pytest.approx(heard, abs=1e-3)


def test_a_test_partition_is_reported_and_an_unlearnable_label_explained(index, cache, tmp_path):
    recordings = [
        replace(r, partition="test") if r.unit == "voice04" else r for r in index.corpus.recordings
    ]
    corpus = replace(index.corpus, recordings=recordings, labels=("filler", "cough"))
    rows = fitted(replace(index, corpus=corpus), cache, tmp_path)[1].set_index(
        ["label", "partition"]
    )
    assert rows.loc["filler", "auc"].notna().to_dict() == {"dev": True, "test": True}
    assert rows.loc["cough", "note"].str.startswith("skipped").all()


def test_differences_are_paired():
    noise = np.random.default_rng(0).normal(10, 3, 1000)
    shared = {"label": "filler", "partition": "dev", "groups": 9, "event_f1": 0.5}
    rows = [
        shared | {"detector": "a", "eer": 10, "eer_rounds": list(noise), "event_f1_rounds": noise},
        shared
        | {
            "detector": "b",
            "eer": 11,
            "eer_rounds": list(noise + 1),
            "event_f1_rounds": noise[::-1],
        },
    ]
    assert [row["verdict"] for row in differences(rows)] == [
        "exceeds the noise",
        "within the noise",
    ]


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
