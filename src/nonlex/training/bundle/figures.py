"""The model card's figures, each with a 95% interval."""

import csv
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.stats import binomtest

from nonlex.annotations.events import IGNORE, Event
from nonlex.detection.detector import Detector
from nonlex.evaluation.agreement import agreements
from nonlex.evaluation.bootstrap import interval, resample_weights
from nonlex.evaluation.frames import eer_and_auc, resampled_rocs
from nonlex.features.grid import frame_truth
from nonlex.training.bundle.build import SEED, Material
from nonlex.training.bundle.sources import CROATIAN, FILLER_CORE_S, LABELS, MEETINGS, Source
from nonlex.training.validation import CrossValidation, Outcome

# The data, the measure, and its value as text.
Figure = tuple[str, str, str]
Scored = Sequence[tuple[Source, Outcome]]

PROBE = "esc50-probe"


def _text(value: float, span: tuple[float, float], digits: int) -> str:
    return f"{value:.{digits}f} ({span[0]:.{digits}f}-{span[1]:.{digits}f})"


def _share(fired: Sequence[bool]) -> str:
    low, high = binomtest(sum(fired), len(fired)).proportion_ci(method="wilson")
    return f"{sum(fired)}/{len(fired)}, {np.mean(fired):.0%} ({low * 100:.0f}-{high * 100:.0f})"


def _units(scored: Scored) -> np.ndarray:
    return np.unique([source.recording.unit for source, _ in scored], return_inverse=True)[1]


def _frame_reference(source: Source) -> Iterator[Event]:
    for event in source.recording.events:
        if source.corpus == MEETINGS and event.label == "filler":
            yield replace(event, label=IGNORE)
            yield replace(event, end=min(event.end, event.start + FILLER_CORE_S))
        else:
            yield event


def _frames(scored: Scored, label: str) -> tuple[str, str]:
    """EER and AUC."""
    lengths = [outcome.example.n_frames for _, outcome in scored]
    scores = np.concatenate([outcome.scores for _, outcome in scored])
    truth = np.concatenate(
        [frame_truth(_frame_reference(s), label, o.example.n_frames) for s, o in scored]
    )
    eer, auc = eer_and_auc(scores, truth)
    rounds = resampled_rocs(scores, truth, _units(scored).repeat(lengths), SEED)
    return _text(eer, interval(rounds.eer), 1), _text(auc, interval(rounds.auc), 3)


def _events(scored: Scored, label: str, measure: str) -> Iterator[tuple[str, str]]:
    pairs = [(source.recording, outcome.events) for source, outcome in scored]
    result = next(each for each in agreements(pairs, [label], SEED) if each.measure == measure)
    for name, shown in (("f1", "F1"), ("precision", "precision"), ("recall", "recall")):
        text = _text(getattr(result.counts, name), result.intervals[name], 3)
        yield f"{label}, {measure} {shown}", text


def _per_minute(scored: Scored) -> str:
    units = _units(scored)
    counts = np.bincount(units, [len(outcome.events) for _, outcome in scored])
    minutes = np.bincount(units, [source.scene.duration_s / 60 for source, _ in scored])
    weights = resample_weights(len(counts), SEED)
    return _text(counts.sum() / minutes.sum(), interval(weights @ counts / (weights @ minutes)), 2)


def corpus_figures(validation: CrossValidation, material: Material) -> Iterator[Figure]:
    scored = defaultdict(list)
    for label in LABELS:
        for pair in zip(material.sources, validation.outcomes(label, material.real), strict=True):
            scored[pair[0].corpus, label].append(pair)
    fillers = scored[CROATIAN, "filler"]
    yield from (("Croatian", *row) for row in _events(fillers, "filler", "collar"))
    yield "Croatian", "filler, frame EER %", _frames(fillers, "filler")[0]
    for label in LABELS[1:]:
        yield "Croatian", f"{label}, events a minute", _per_minute(scored[CROATIAN, label])
    for label in LABELS:
        yield "AMI", f"{label}, frame AUC", _frames(scored[MEETINGS, label], label)[1]
        yield from (("AMI", *row) for row in _events(scored[MEETINGS, label], label, "overlap"))


def clip_figures(validation: CrossValidation, material: Material) -> Iterator[Figure]:
    questions = (
        ("confirmations found, all", "confirmation", "confirmation", False),
        ("confirmations found, one talker", "confirmation", "confirmation", True),
        ("replies taken for confirmations", "reply", "confirmation", True),
        ("fillers found", "filler", "filler", True),
        ("laughs found", "laughter", "laughter", True),
    )
    for data, by_telephone in (("AMI clips", False), ("AMI clips, telephone", True)):
        for measure, kind, label, only_alone in questions:
            examples = [
                clip.example
                for clip in material.clips
                if (clip.token.label, clip.by_telephone) == (kind, by_telephone)
                and (clip.token.alone or not only_alone)
            ]
            yield (
                data,
                measure,
                _share([bool(o.events) for o in validation.outcomes(label, examples)]),
            )


def probe_figures(detector: Detector, folder: Path, half: str) -> Iterator[Figure]:
    """`half` is "even" or "odd", by the number in a clip's name."""
    fired = defaultdict(list)
    with (folder / PROBE / "clips.csv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            path = folder / PROBE / row["path"]
            if ("even", "odd")[int(path.stem[-1]) % 2] == half:
                events = detector.select(["laughter"]).detect(path)
                fired[row["label"] == "laughter"].append(bool(events))
    yield f"ESC-50, {half}", "laughs found", _share(fired[True])
    yield f"ESC-50, {half}", "other sounds taken for laughs", _share(fired[False])
