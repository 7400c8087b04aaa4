"""One family of detector, fitted on `train` alone and scored on `dev` and `test`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from nonlex.arrays import Floats
from nonlex.corpora.corpus import Recording
from nonlex.detection.detector import Detector
from nonlex.detection.head import Head
from nonlex.detection.scoring import score_tracks
from nonlex.evaluation.events import (
    Counts,
    Criterion,
    count_events,
    count_intervals,
    resampled_scores,
)
from nonlex.features.cache import Cache
from nonlex.features.sets import SETS
from nonlex.files import atomic
from nonlex.studies.curves import assess
from nonlex.studies.index import Index, unit_numbers
from nonlex.studies.jobs import Row, log, write_json
from nonlex.training.examples import Example
from nonlex.training.families import FAMILIES
from nonlex.training.fit import fit_detector
from nonlex.training.validation import TooFewEvents


def _fit(index: Index, cache: Cache, family: str, seed: int) -> tuple[Detector, dict[str, str]]:
    """A detector for the labels that can be learnt, and why each of the others cannot."""
    corpus, features = index.corpus, FAMILIES[family].features
    load = partial(index.tracks, cache=cache, names=SETS[features].tracks)
    examples = [
        Example(r, corpus.labels, index.n_frames[r.name], partial(load, r))
        for r in index.partition("train")
    ]
    detector, skipped = Detector(features, ()), {}
    for label in corpus.labels:
        try:
            fitted = fit_detector(examples, family, [label], cache.settings, seed)
            detector = replace(fitted, heads=detector.heads + fitted.heads)
        except TooFewEvents as error:
            skipped[label] = f"skipped: {error}"
            log.info("%s", skipped[label])
    origin = {"corpus": corpus.name, "partition": "train", "synthetic": corpus.synthetic}
    return replace(detector, training={**detector.training, **origin}), skipped


def _event_scores(
    head: Head, recordings: Sequence[Recording], pieces: Sequence[Floats], seed: int
) -> Row:
    units = unit_numbers(recordings)
    found = [head.events(own) for own in pieces]

    def per_unit(criterion: Criterion) -> list[Counts]:
        counts = [Counts()] * (units.max() + 1)
        for recording, events, unit in zip(recordings, found, units, strict=True):
            counts[unit] += count_events(recording.events, events, head.label, criterion)
        return counts

    collar = per_unit("collar")
    total = sum(collar, Counts())
    row: Row = {
        "event_f1": total.f1,
        "event_precision": total.precision,
        "event_recall": total.recall,
        "overlap_f1": sum(per_unit("overlap"), Counts()).f1,
        "events": total.hits + total.misses,
        "groups": len(collar),
    }
    if len(collar) > 1:
        row["event_f1_low"], row["event_f1_high"] = count_intervals(collar, seed)["f1"]
        row["event_f1_rounds"] = np.nan_to_num(resampled_scores(collar, seed)["f1"])
    return row


def fit_and_score(
    index: Index, cache: Cache, family: str, seed: int, *, model: str, rows: str, scores: str
) -> None:
    """`scores` gets the (frames, labels) probabilities of the dev recordings, end to end."""
    detector, skipped = _fit(index, cache, family, seed)
    features, classifiers = SETS[detector.features], [head.classifier for head in detector.heads]
    table, on_dev = [], []
    for partition in ("dev", "test"):
        if not (recordings := index.partition(partition)):
            continue
        about = {"detector": family, "partition": partition}
        table += [{"label": label, **about, "note": note} for label, note in skipped.items()]
        raw = [
            score_tracks(
                features,
                classifiers,
                index.tracks(r, cache, features.tracks),
                index.n_frames[r.name],
            )
            for r in recordings
            if classifiers
        ]
        audible = [index.tracks(r, cache, ["audible"])["audible"][:, 0] for r in recordings]
        units = unit_numbers(recordings).repeat(index.lengths(recordings))
        for i, head in enumerate(detector.heads):
            pieces = [
                head.probabilities(own[:, i]) * on for own, on in zip(raw, audible, strict=True)
            ]
            probabilities = np.concatenate(pieces)
            row = assess(probabilities, index.truth(recordings, head.label), units, seed)
            row |= _event_scores(head, recordings, pieces, seed)
            table.append({"label": head.label, **about, **row})
            if partition == "dev":
                on_dev.append(probabilities)
    detector.save(model, force=True)
    write_json(rows, {"detectors": table})
    with atomic(Path(scores)) as scratch:
        np.save(scratch, np.array(on_dev, np.float32).T)
