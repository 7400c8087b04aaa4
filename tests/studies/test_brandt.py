from dataclasses import replace

import numpy as np
import pytest

from nonlex.corpora.splits import events_per_unit
from nonlex.studies.brandt import search as search_module
from nonlex.studies.brandt.search import Search
from nonlex.studies.brandt.segments import segment_scores, segmented, split
from nonlex.studies.brandt.testing import summarise
from nonlex.studies.jobs import read_json


def search(index, cache, max_frames=400):
    settings = {"solver": "smo", "labelling": "event", "pca_variance": 0.95, "max_folds": 0}
    grid = [(0.01, 0.5), (5, 0.05)]
    return Search(
        index,
        cache,
        "mfcc13_deltas",
        0.05,
        grid,
        max_frames=max_frames,
        test_share=0.3,
        seed=0,
        **settings,
    )


def test_the_two_splits_differ_and_keep_speakers_apart(index):
    units = [[{r.unit for r in side} for side in split(index, n, 0.3, 0)] for n in (1, 2)]
    assert units[0] != units[1]
    assert all(train and test and not train & test for train, test in units)


def test_a_speaker_without_confirmations_is_left_out(index):
    silent = index.corpus.recordings[0].unit
    recordings = [replace(r, events=()) if r.unit == silent else r for r in index.corpus.recordings]
    train, test = split(
        replace(index, corpus=replace(index.corpus, recordings=recordings)), 1, 0.3, 0
    )
    assert {r.unit for r in train + test} == {r.unit for r in recordings} - {silent}


def test_segment_labelling_marks_whole_segments(index, cache):
    recording = next(
        r for r in index.corpus.recordings if any(e.label == "confirmation" for e in r.events)
    )
    by_event, by_segment = (segmented(index, cache, recording, way) for way in ("event", "segment"))
    assert any(by_segment.holds)
    for span, holds in zip(by_segment.spans, by_segment.holds, strict=True):
        assert (by_segment.truth[span] == holds).all()
    assert (by_event.truth == 1).sum() < (by_segment.truth == 1).sum()


def test_no_fit_sees_a_test_speaker_or_its_own_held_out_speaker(
    index, cache, with_other_audio, monkeypatch
):
    def fitted_frames(index):
        seen, fit = [], search_module.fit_svm_grid
        with monkeypatch.context() as patch:
            patch.setattr(
                search_module, "fit_svm_grid", lambda *a, **k: seen.append(a[:2]) or fit(*a, **k)
            )
            search(index, cache, max_frames=200).run(1)
        assert all(truth.tolist().count(1) == truth.tolist().count(0) == 100 for _, truth in seen)
        return [frames.tobytes() for frames, _ in seen]

    train, test = split(index, 1, 0.3, 0)
    real = fitted_frames(index)
    assert len(real) == 1 + len({r.unit for r in train})
    assert fitted_frames(with_other_audio(index, lambda r: r in test)) == real
    changed = fitted_frames(with_other_audio(index, lambda r: r.unit == train[-1].unit))
    assert sum(a == b for a, b in zip(real, changed, strict=True)) == 1


def test_the_best_point_is_chosen_and_accuracy_is_weighted_by_confirmations(index, cache, tmp_path):
    points = [tmp_path / "a.nonlex", tmp_path / "b.nonlex"]
    for detector, path in zip(search(index, cache).run(1), points, strict=True):
        detector.save(path)
    settings = {"select_by": "cv_auc", "labelling": "event", "test_share": 0.3, "seed": 0}
    summarise(index, cache, points, tmp_path / "rows.json", **settings)
    rows = read_json(tmp_path / "rows.json")
    (best,) = [row for row in rows["grid"] if row["selected"]]
    assert best["cv_auc"] == max(row["cv_auc"] for row in rows["grid"])
    events = events_per_unit(split(index, 1, 0.3, 0)[0], "confirmation")
    weighted = sum(row["accuracy"] * events[row["speaker"]] for row in rows["speakers"])
    assert best["cv_accuracy"] == pytest.approx(weighted / events.total())
    assert rows["evaluation"][0]["auc"] > 0.75
    assert rows["online"][0]["recall"] > 0


def test_too_few_speakers_is_a_note_and_no_error(index, cache):
    few = [r for r in index.corpus.recordings if r.unit in ("voice00", "voice01")]
    detectors = search(replace(index, corpus=replace(index.corpus, recordings=few)), cache).run(1)
    assert all(not d.heads and "too few speakers" in d.training["note"] for d in detectors)


def test_segment_scores_by_hand():
    scores = segment_scores(np.array([1, 1, 0, 0, 0], bool), np.array([1, 0, 1, 1, 0], bool))
    assert scores == pytest.approx({"accuracy": 0.4, "precision": 1 / 3, "recall": 0.5, "f1": 0.4})
