import os
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import median_filter

from nonlex.features.sets import SETS
from nonlex.studies.jobs import read_json
from nonlex.studies.krikke.frames import load_subsets, sounding, subsets, write_matrix, write_truth
from nonlex.studies.krikke.mixtures import fit_points
from nonlex.studies.krikke.scores import Scored, baseline_row, filtered, fuse, write_gmm_rows


def study(index, cache, folder, components=(4,), medians=(1, 21), speech_only=False):
    folder.mkdir(exist_ok=True)
    truth, matrix = folder / "truth.npz", folder / "mfcc.npy"
    write_truth(index, cache, "filler", speech_only, truth)
    write_matrix(index, cache, "mfcc", speech_only, matrix)
    points = [folder / f"{count}.json" for count in components]
    fit_points(truth, [matrix], dict(zip(components, points, strict=True)), "code", seed=0)
    grid = {"components": list(components), "medians": medians, "seed": 0}
    write_gmm_rows(truth, points, "filler", "mfcc", folder / "rows.json", **grid)
    return read_json(folder / "rows.json")


@given(st.lists(st.integers(1, 30), min_size=1, max_size=5), st.sampled_from([1, 3, 11, 51]))
def test_the_median_filter_never_reaches_across_recordings(lengths, median):
    scores = np.random.default_rng(0).normal(size=sum(lengths)).astype(np.float32)
    expected = [
        median_filter(own[:, None], (median, 1), mode="nearest")[:, 0]
        for own in np.split(scores, np.cumsum(lengths)[:-1])
    ]
    assert (filtered(scores, np.array(lengths), median) == np.concatenate(expected)).all()


def test_a_matrix_holds_each_recordings_own_features(index, cache, tmp_path):
    study(index, cache, tmp_path)
    stored = np.concatenate(
        list(load_subsets(tmp_path / "truth.npz")["dev"].blocks([tmp_path / "mfcc.npy"]))
    )
    own = [SETS["mfcc"].frames(index.tracks(r, cache, ["mfcc"])) for r in index.partition("dev")]
    assert (stored == np.concatenate(own)).all()


def test_neither_the_gmms_nor_the_selection_see_dev(index, cache, with_other_audio, tmp_path):
    grid = {"components": (2, 8), "medians": (1, 11, 51)}
    real = study(index, cache, tmp_path / "a", **grid)
    other = study(
        with_other_audio(index, lambda r: r.partition == "dev"), cache, tmp_path / "b", **grid
    )
    for column, equal in (("eer_even", True), ("eer", False)):
        assert (
            [row[column] for row in real["grid"]] == [row[column] for row in other["grid"]]
        ) == equal
    best = min(real["grid"], key=lambda row: row["eer_even"])
    for (selected,) in (real["settings"], other["settings"]):
        assert (selected["components"], selected["median"]) == (best["components"], best["median"])


def test_the_gmms_do_not_see_the_even_subset(index, cache, with_other_audio, tmp_path):
    even = {r.name for r in subsets(index)["even"]}
    real = study(index, cache, tmp_path / "a")
    other = study(with_other_audio(index, lambda r: r.name in even), cache, tmp_path / "b")
    assert [row["eer"] for row in real["grid"]] == [row["eer"] for row in other["grid"]]


def test_the_fuser_is_fitted_on_the_even_subset_alone():
    rng = np.random.default_rng(0)
    truth = rng.integers(2, size=500)
    even, dev = rng.normal(size=(2, 500, 2)) + truth[:, None] * [2, 0]
    results = [fuse([Scored({"even": even, "dev": d})], truth, "lls") for d in (dev, -dev)]
    assert (results[0].scores["even"] == results[1].scores["even"]).all()
    assert np.mean((results[0].scores["dev"] > 0) == truth) > 0.8


def test_shuffled_labels_score_at_chance(index, cache, tmp_path):
    assert study(index, cache, tmp_path)["grid"][0]["auc"] > 0.75
    rng = np.random.default_rng(0)
    with np.load(tmp_path / "truth.npz") as stored:
        shuffled = {k: rng.permutation(v) if k.endswith("truth") else v for k, v in stored.items()}
    truth, matrix, rows = tmp_path / "shuffled.npz", tmp_path / "mfcc.npy", tmp_path / "rows.json"
    np.savez(truth, **shuffled)
    fit_points(truth, [matrix], {4: tmp_path / "4.json"}, "code", seed=0)
    write_gmm_rows(
        truth, [tmp_path / "4.json"], "filler", "mfcc", rows, components=[4], medians=[1], seed=0
    )
    assert read_json(rows)["grid"][0]["auc"] == pytest.approx(0.5, abs=0.06)
    row = baseline_row(truth, matrix, "filler", c=0.1, garbage_share=0.05, max_frames=9999, seed=0)
    assert row["auc"] == pytest.approx(0.5, abs=0.06)


def test_thin_grid_points_are_flagged_or_skipped(index, cache, tmp_path):
    fine, flagged, skipped = study(index, cache, tmp_path, (2, 64, 2048), (1,))["grid"]
    assert not fine["note"]
    assert "under 20" in flagged["note"] and "eer" in flagged
    assert skipped["note"].startswith("skipped") and "eer" not in skipped


def test_a_dev_set_without_the_label_is_explained(index, cache, tmp_path):
    recordings = [
        replace(r, events=()) if r.partition == "dev" else r for r in index.corpus.recordings
    ]
    rows = study(
        replace(index, corpus=replace(index.corpus, recordings=recordings)), cache, tmp_path
    )
    assert all("one class" in row["note"] for row in rows["grid"] + rows["settings"])


def test_speech_is_loud_for_at_least_a_fifth_of_a_second():
    level_db = np.repeat([30, 70, 30, 70, 30, 50], [10, 19, 10, 20, 10, 25])[:, None]
    assert (sounding(level_db) == np.repeat([False, True, False, True], [39, 20, 10, 25])).all()


def test_the_speech_only_variant_normalises_over_the_frames_that_it_scores(index, cache, tmp_path):
    study(index, cache, tmp_path, speech_only=True)
    dev = load_subsets(tmp_path / "truth.npz")["dev"]
    frames = np.concatenate(list(dev.blocks([tmp_path / "mfcc.npy"], dev.truth >= 0)))
    assert 0 < len(frames) < len(dev.truth)
    assert frames.mean(axis=0) == pytest.approx(0, abs=1e-3)
    assert frames.std(axis=0) == pytest.approx(1, abs=1e-3)


def test_the_croatian_fillers_behave_as_in_the_paper(shared, index_of, cache, tmp_path):
    croatian = index_of(shared / "corpora/parlaspeech-hr")
    raw, smoothed = study(croatian, cache, tmp_path, (32,), (1, 21))["grid"]
    assert smoothed["eer"] <= 14
    assert smoothed["eer"] < raw["eer"] - 3


def test_a_stored_point_is_kept_until_anything_behind_it_changes(index, cache, tmp_path):
    study(index, cache, tmp_path)
    truth, matrix, scores = (tmp_path / name for name in ("truth.npz", "mfcc.npy", "4.npz"))

    def refits(code="code", seed=0):
        before = scores.stat().st_mtime_ns
        fit_points(truth, [matrix], {n: tmp_path / f"{n}.json" for n in (2, 4)}, code, seed=seed)
        return scores.stat().st_mtime_ns != before

    assert not refits()
    for damaged in (scores.read_bytes()[:500], b""):
        scores.write_bytes(damaged)
        os.utime(scores, (0, 0))
        assert refits()
    for path in (truth, matrix):
        os.utime(path, (0, 0))
        assert refits()
    assert refits(seed=1)
    assert refits("edited", seed=1)
