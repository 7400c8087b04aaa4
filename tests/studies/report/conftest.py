"""A small results folder whose right answers are known, and a browser that reports any trouble."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
import yaml

from nonlex.detection.detector import Detector
from nonlex.detection.head import Head
from nonlex.detection.rules import EventRules
from nonlex.detection.smoothing import Smoothing
from nonlex.models.linear import Linear
from nonlex.studies import tables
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


def detector_rows(label, events, groups):
    def row(detector, partition, eer, f1):
        about = {"label": label, "detector": detector, "partition": partition, "curve": CURVE}
        scores = interval("eer", eer, 2) | interval("auc", 0.9, 0.01)
        return about | scores | interval("event_f1", f1, 0.1) | {"events": events, "groups": groups}

    # The order on test is the other way round, and must not decide.
    return [
        row("gmm", "dev", 20.0, 0.8),
        row("svm", "dev", 12.34, 0.7),
        row("gmm", "test", 5.0, 0.8),
        row("svm", "test", 15.0, 0.6),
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
    config["svc"]["source"] = config["tracks"]["encoder"]["folder"] = str(folder)
    record = {
        "corpus": corpus | {"fingerprint": "abc", "grouped_by": "speaker"},
        "config": config,
        "skipped": ["Skipped laughter: the corpus does not annotate it."],
        "versions": {"nonlex": "0.1.0"},
    }
    write_json(folder / "run.json", record)


def write_detector(folder, label):
    heads = [
        Head(n, Linear(np.ones(39), 0.0), Smoothing(), None, EventRules()) for n in ("x", label)
    ]
    Detector("mfcc", tuple(heads)).save(folder / "work/detectors/svm.nonlex")
    scores = np.full((2400, 2), 0.01, np.float32)
    scores[200:250, 1] = 0.7
    for start, end, probability in SCORES:
        scores[1200 + start : 1200 + end, 1] = probability
    np.save(folder / "work/detectors/svm.npy", scores)


@pytest.fixture(scope="session")
def markup():
    return MARKUP


@pytest.fixture(scope="session")
def make_report(tmp_path_factory):
    """Keywords that name tables replace those tables' rows."""

    def make(*, studies=False, synthetic=False, audio=True, examples=4, size=(50, 8), **replaced):
        folder, label = tmp_path_factory.mktemp("my run"), MARKUP
        write_corpus(folder, label, synthetic)
        write_detector(folder, label)
        pair = {"label": label, "partition": "dev", "detector": "svm", "other": "gmm"}
        rows = {name: [] for name in tables.TABLES} | (study_rows() if studies else {})
        rows["corpus"] = [
            {"partition": name, "label": label, "events": events, "minutes": 0.4}
            for name, events in (("train", 123), ("dev", size[0]))
        ]
        rows["detectors"] = detector_rows(label, *size)
        rows["detector_differences"] = [
            pair
            | {"measure": "eer", "difference": -7.66, "low": -9.0, "high": 1.0}
            | {"verdict": "within the noise"}
        ]
        rows |= replaced
        tables.write([folder / "tables/any"], Index.load(folder / "work/index.json"), **rows)
        keys = {"detectors": "detectors", "settings": "gmm_eer", "evaluation": "svm_evaluation"}
        write_json(folder / "rows.json", {key: rows[name] for key, name in keys.items()})
        page = folder / "report.html"
        write_report(
            page, folder / "figures", [folder / "rows.json"], audio=audio, examples=examples
        )
        return page

    return make


@pytest.fixture(scope="session")
def full_report(make_report):
    return make_report(studies=True, synthetic=True)


@pytest.fixture(scope="module")
def browser(need_module, need_program):
    chromium = need_program("chromium")
    with need_module("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser):
    """Opens a page. The test fails if it logs an error, shows a dialog or asks for any address."""
    trouble, tab = [], browser.new_page(offline=True)

    def open_page(path, width=1200):
        own = (path.as_uri(), "data:", "blob:")
        tab.on("console", lambda message: trouble.append(message.text))
        tab.on("pageerror", lambda error: trouble.append(error))
        tab.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        tab.on("request", lambda r: r.url.startswith(own) or trouble.append(r.url))
        tab.set_viewport_size({"width": width, "height": 800})
        tab.goto(path.as_uri())
        return tab

    yield open_page
    tab.close()
    assert trouble == []
