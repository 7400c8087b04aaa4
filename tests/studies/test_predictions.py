from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from nonlex.errors import NonlexError
from nonlex.studies.predictions import read_predictions


@pytest.fixture
def scored(index, rows_of):
    def score(source, own=index, **annotations):
        found = read_predictions(own, source, {"tiers": [], "spellings": []} | annotations)
        return rows_of(own, found).set_index("label")

    return score


@pytest.fixture
def reference(small_corpus):
    return pd.read_csv(small_corpus / "events.csv")


def true_scores(index, recording, step=1):
    """Scores in no unit, high in fillers, for every `step`-th frame."""
    truth = index.truth([recording], "filler")[::step]
    times_s = (np.arange(len(truth)) * step + 0.5) / 100
    return pd.DataFrame({"time": times_s, "filler": 7.0 * truth - 3})


def test_events_alone_give_event_scores_and_one_point(index, scored, reference, tmp_path):
    names = [r.name for r in index.partition("dev")]
    fillers = reference[(reference["label"] == "filler") & reference["recording"].isin(names)]
    fillers[1:].assign(label="uh").to_csv(tmp_path / "peer.csv", index=False)
    rows = scored(tmp_path / "peer.csv", spellings=["filler=uh"])
    row = rows.loc["filler"]
    assert (row["event_precision"], row["event_recall"]) == (1, 1 - 1 / len(fillers))
    missed = fillers.iloc[0]["end"] - fillers.iloc[0]["start"]
    found = 1 - missed / (fillers["end"] - fillers["start"]).sum()
    assert row["point"] == pytest.approx([0, found], abs=0.01)
    assert "eer" not in row and "no frame scores" in row["note"]
    assert rows.loc["laughter", "note"] == "skipped: the predictions have no such label"


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_a_folder_gives_events_and_frame_scores(index, scored, reference, tmp_path, suffix):
    (folder := tmp_path / "peer").mkdir()
    reference.to_csv(folder / "found.csv", index=False)
    for r in index.partition("dev"):
        getattr(true_scores(index, r), f"to_{suffix}")(folder / f"{r.name}.{suffix}", index=False)
    rows = scored(folder)
    assert rows.loc["filler", ["eer", "auc", "event_f1"]].tolist() == pytest.approx([0, 1, 1])
    assert np.isnan(rows.loc["laughter", "eer"]) and rows.loc["laughter", "event_f1"] == 1


def test_one_table_at_another_frame_rate_in_any_order(index, scored, tmp_path):
    tables = [true_scores(index, r, 2).assign(recording=r.name) for r in index.partition("dev")]
    table = pd.concat(tables).sample(frac=1, random_state=0)
    table.to_csv(tmp_path / "peer.csv", index=False, sep=";", decimal=",")
    row = scored(tmp_path / "peer.csv").loc["filler"]
    assert row["auc"] > 0.99 and "event_f1" not in row


def test_a_channel_is_scored_against_its_own_recording(index, scored, reference, tmp_path):
    recordings = [replace(r, channel=1) for r in index.corpus.recordings]
    sided = replace(index, corpus=replace(index.corpus, recordings=recordings))
    for channel in (0, 1):
        reference.assign(channel=channel).to_csv(tmp_path / "peer.csv", index=False)
        assert scored(tmp_path / "peer.csv", sided).loc["filler", "event_f1"] == channel


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(time=t["time"] * 1000), "do not step through"),
        (lambda t: t[t["time"] < 3], "do not step through"),
        (lambda t: pd.concat([t, t]), "do not step through"),
        (lambda t: t[t["recording"] != "voice01_0000"], "no frame scores of filler for .*voice01"),
        (lambda t: t.assign(filler=t["filler"].where(t["time"] > 1)), "has gaps"),
        (lambda t: t.assign(recording="other " + t["recording"]), "none of the scored recordings"),
    ],
)
def test_frame_scores_that_do_not_fit_are_refused(index, scored, tmp_path, change, message):
    tables = [true_scores(index, r).assign(recording=r.name) for r in index.partition("dev")]
    change(pd.concat(tables)).to_parquet(tmp_path / "peer.parquet", index=False)
    with pytest.raises(NonlexError, match=message):
        scored(tmp_path / "peer.parquet")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(start=t["start"] * 1000, end=t["end"] * 1000), "after the end"),
        (lambda t: t.assign(label="FP"), "annotations.spellings"),
        (lambda t: t[t["recording"].str.startswith("voice00")], "none of the scored recordings"),
    ],
)
def test_events_that_do_not_fit_are_refused(scored, reference, tmp_path, change, message):
    change(reference).to_csv(tmp_path / "peer.csv", index=False)
    with pytest.raises(NonlexError, match=message):
        scored(tmp_path / "peer.csv")


def test_the_published_croatian_detector_has_its_published_f1(shared, index_of, scored):
    folder = shared / "corpora/parlaspeech-hr"
    index = index_of(folder)
    everything = [replace(r, partition="dev") for r in index.corpus.recordings]
    index = replace(index, corpus=replace(index.corpus, recordings=everything))
    row = scored(folder / "peer_predictions.csv", index).loc["filler"]
    assert row["event_f1"] == pytest.approx(0.814, abs=5e-4)
