import numpy as np
import pytest

from nonlex.studies.comparison import differences, ranking

NOISE = np.random.default_rng(0).normal(0, 3, 1000)


def detector(name, eer=None, f1=None, noise=NOISE, **others):
    row = {"label": "filler", "partition": "dev", "groups": 9, "detector": name}
    if eer:
        row |= {"eer": eer, "eer_rounds": list(eer + noise)}
    if f1:
        row |= {"event_f1": f1, "event_f1_rounds": list(f1 + noise / 100)}
    return row | others


def verdicts(*rows):
    return {(r["detector"], r["other"], r["measure"]): r["verdict"] for r in differences(rows)}


def test_differences_are_paired():
    a, b, c = detector("a", 10), detector("b", 11), detector("c", 12, noise=NOISE[::-1])
    assert verdicts(c, b, a) == {
        ("a", "b", "eer"): "exceeds the noise",
        ("a", "c", "eer"): "within the noise",
        ("b", "c", "eer"): "within the noise",
    }
    (row,) = differences([a, b])
    assert (row["difference"], row["low"], row["high"]) == pytest.approx((-1, -1, -1))


def test_a_pair_is_compared_in_the_measures_that_both_have():
    rows = detector("both", 10, 0.5), detector("events", f1=0.8), detector("scores", 12)
    assert set(verdicts(*rows)) == {("both", "scores", "eer"), ("both", "events", "event_f1")}


def test_few_groups_or_a_model_that_saw_the_data_give_no_verdict():
    few = verdicts(detector("a", 10, groups=4), detector("b", 20, groups=4))
    seen = verdicts(detector("a", 10), detector("b", 1, note="not ranked: trained on them"))
    assert [*few.values(), *seen.values()] == ["too few groups", "not ranked"]


def test_the_ranking_holds_the_studys_systems_and_puts_a_model_that_saw_dev_last():
    setting = {"label": "filler", "features": "mfcc", "components": 64, "median": 31}
    setting |= {"eer": 8, "eer_rounds": list(8 + NOISE)}
    skipped = {"label": "filler", "features": "all", "note": "skipped: too few frames"}
    detectors = [
        detector("gmm", 9),
        detector("seen", 1, note="not ranked: trained on them"),
        detector("gmm", 2, partition="test"),
    ]
    rows = ranking(detectors, [setting, setting, skipped], groups=9)
    assert [(row["system"], row.get("gap"), row["verdict"]) for row in rows] == [
        ("GMM mfcc (64, 31)", None, "lowest"),
        ("gmm", 1, "exceeds the noise"),
        ("seen", -7, "not ranked"),
    ]
