"""A small results folder whose right answers are known."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
import yaml

from nonlex.studies import tables
from nonlex.studies.comparison import differences, in_rank_order, ranking
from nonlex.studies.index import Index
from nonlex.studies.jobs import write_json
from nonlex.studies.report.build import write_report

CONFIG = Path(__file__).parents[3] / "config/config.yaml"
MARKUP = "<img src=x onerror=alert(1)>$\\bad{$ 'q' {{7*7}}"
CURVE = [[0, 0], [0.1, 0.8], [1, 1]]
REFERENCE = [(1, 1.5), (3, 3.5), (5, 5.5), (7, 8)]
# Start and end frames, and the probability between them. The threshold is 0.5.
SCORES = [
    (100, 150, 0.9),  # a hit
    (300, 350, 0.4),  # a narrow miss; the event at 5 s is a worse one
    (760, 800, 0.8),  # a partial hit
    (900, 930, 0.6),  # a false alarm
    (1000, 1030, 0.95),  # a more confident one
    (1100, 1130, 0.99),  # inside an ignored span
]


def interval(name, value, margin):
    return {name: value, f"{name}_low": value - margin, f"{name}_high": value + margin}


def detector_row(name, eer=None, f1=0.7, *, spread=0.0, partition="dev", **others):
    """Its bootstrap rounds differ from the other rows' by up to its `spread`, in points."""
    row = {"label": MARKUP, "detector": name, "partition": partition, "description": "a detector"}
    noise = np.linspace(-spread, spread, 100)
    row |= interval("event_f1", f1, 0.1) | {"event_f1_rounds": list(f1 + noise / 100)}
    if eer is None:
        return row | {"point": [0.1, 0.7], "model": ""} | others
    row |= interval("eer", eer, 2) | interval("auc", 0.9, 0.01) | {"eer_rounds": list(eer + noise)}
    return row | {"curve": CURVE, "model": f"my run/{name}.nonlex"} | others


# The order on test is the other way round, and must not decide.
DETECTORS = [
    {"name": "gmm", "eer": 20.0, "f1": 0.8, "spread": 9},
    {"name": "svm", "eer": 12.34},
    {"name": "gmm", "eer": 5.0, "f1": 0.8, "partition": "test"},
    {"name": "svm", "eer": 15.0, "f1": 0.6, "partition": "test"},
]


def study_rows():
    setting = {"label": "filler", "components": 4, "median": 11, "eer_raw": 30.0, "curve": CURVE}
    setting |= {"setting": "selected", "auc": 0.8} | interval("eer", 25.0, 3)
    point = {"label": "filler", "features": "mfcc", "median": 11}
    svm = {"features": "formants_stacked", "c": 1, "epsilon": 0.5, "gamma": 0.0001}
    svms = [svm | {"test_set": number} for number in (1, 2)]
    box = {"low": 0, "q1": 1, "median": 2, "q3": 3, "high": 4}
    return {
        "feature_boxes": [{"figure": 1, "measure": "SD of F1 (Hz)", "class": "filler", **box}],
        "gmm_grid": [
            point | {"components": 4, "eer": 25.0},
            point | {"components": 256, "note": "skipped: too few frames"},
        ],
        "gmm_eer": [setting | {"features": "mfcc"}],
        "fusion_eer": [setting | {"features": "all", "input": "llr"}],
        "svm_features": [{"features": "formants_stacked", "size": 30, "pca": False}],
        "svm_grid": [row | {"cv_accuracy": 70.0, "selected": True} for row in svms],
        "svm_speakers": [
            svms[0] | {"speaker": name, "confirmations": 2, "accuracy": 70.0}
            for name in (MARKUP, "007", "=1+1")
        ],
        "svm_evaluation": [row | {"auc": 0.75, "curve": CURVE} for row in svms],
        "svm_online": [row | {"accuracy": 0.5} for row in svms],
    }


def write_corpus(folder, label, synthetic):
    audio = folder / "talk.wav"
    soundfile.write(audio, np.random.default_rng(0).normal(0, 0.1, 12 * 16000), 16000)
    events = [(*span, label) for span in REFERENCE] + [(10.9, 11.5, "ignore")]
    common = {"path": str(audio), "digest": "0", "n_frames": 1200, "partition": "dev"}
    recordings = [
        common | {"name": str(audio), "speaker": "a", "events": [(2, 2.5, label)]},
        common | {"name": MARKUP, "speaker": "b", "events": events},
    ]
    corpus = {"name": MARKUP, "labels": [label], "synthetic": synthetic, "notes": [MARKUP]}
    write_json(folder / "work/index.json", corpus | {"recordings": recordings})
    config = yaml.safe_load(CONFIG.read_text()) | {"corpus": str(folder), "cache": str(folder)}
    config["compare"] = [str(folder)]
    config["svc"]["source"] = config["tracks"]["encoder"]["folder"] = str(folder)
    record = {
        "corpus": corpus | {"fingerprint": "abc", "grouped_by": "speaker"},
        "config": config,
        "skipped": ["Skipped laughter: the corpus does not annotate it."],
        "versions": {"nonlex": "0.1.0"},
    }
    write_json(folder / "run.json", record)


def write_findings(folder):
    """The detector `svm` has scores and events, and `peer` only the events."""
    scores = np.full(2400, 0.01, np.float32)
    scores[200:250] = 0.7
    for start, end, probability in SCORES:
        scores[1200 + start : 1200 + end] = probability
    events = [(0, 2, 2.5), *((1, start / 100, end / 100) for start, end, p in SCORES if p > 0.5)]
    np.savez(folder / "svm.npz", scores0=scores, events0=events, threshold0=0.5)
    np.savez(folder / "peer.npz", events0=events, threshold0=0)
    return {name: folder / f"{name}.npz" for name in ("svm", "peer")}


@pytest.fixture(scope="session")
def make_report(tmp_path_factory):
    """`detectors` holds the arguments of `detector_row`, and `study` changes its one GMM."""

    def make(detectors=DETECTORS, *, study=None, synthetic=False, size=(50, 8), **settings):
        folder, label = tmp_path_factory.mktemp("my run"), MARKUP
        write_corpus(folder, label, synthetic)
        rows = {name: [] for name in tables.TABLES} | ({} if study is None else study_rows())
        rows["corpus"] = [
            {"partition": name, "label": label, "events": count, "groups": size[1], "minutes": 0.4}
            for name, count in (("train", 123), ("dev", size[0]))
        ]
        about = {"label": label, "partition": "dev", "description": "", "model": ""}
        own = [detector_row(**d) if "name" in d else about | d for d in detectors]
        own = in_rank_order([row | {"events": size[0], "groups": size[1]} for row in own])
        systems = [row | study | {"label": label} for row in rows["gmm_eer"] if study]
        rows["gmm_grid"] += [row | {"eer": 1.0} for row in systems]
        rows |= {"detectors": own, "detector_differences": differences(own)}
        rows["ranking"] = ranking(own, systems, size[1])
        tables.write([folder / "tables/any"], Index.load(folder / "work/index.json"), **rows)
        keys = {"detectors": "detectors", "settings": "gmm_eer", "evaluation": "svm_evaluation"}
        write_json(folder / "rows.json", {key: rows[name] for key, name in keys.items()})
        page, settings = folder / "report.html", {"audio": True, "examples": 4} | settings
        write_report(page, [folder / "rows.json"], write_findings(folder), ["peer"], **settings)
        return page

    return make


@pytest.fixture(scope="session")
def full_report(make_report):
    return make_report(study={}, synthetic=True)
