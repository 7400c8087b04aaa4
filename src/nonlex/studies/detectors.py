"""The `detectors` table's rows: what a family, a model or predictions find in dev and test."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from nonlex.annotations.events import Event
from nonlex.arrays import Floats
from nonlex.corpora.corpus import Recording
from nonlex.detection.detector import Detector, load
from nonlex.evaluation.events import (
    Counts,
    Criterion,
    count_events,
    count_intervals,
    resampled_scores,
)
from nonlex.features.cache import Cache
from nonlex.features.grid import frame_truth
from nonlex.files import atomic
from nonlex.models.families import family_named
from nonlex.studies.comparison import UNRANKED, assess
from nonlex.studies.index import Index, unit_numbers
from nonlex.studies.jobs import Row, log, noted, write_json
from nonlex.training.examples import Example
from nonlex.training.fit import fit_detector
from nonlex.wording import counted

SCORED = ("dev", "test")


@dataclass
class Findings:
    """One detector's output. `scores`, on the 10 ms grid, and `events` go by label and recording.

    Either may lack a label, or all the recordings of a partition. `skipped` says why both lack a
    label. `learnt` names the scored recordings that the detector was trained on.
    """

    description: str
    scores: dict[str, dict[str, Floats]] = field(default_factory=dict)
    events: dict[str, dict[str, list[Event]]] = field(default_factory=dict)
    thresholds: Mapping[str, float] = field(default_factory=dict)
    skipped: Mapping[str, str] = field(default_factory=dict)
    learnt: frozenset[str] = frozenset()
    notes: list[str] = field(default_factory=list)


def _detected(index: Index, cache: Cache, detector: Detector, description: str) -> Findings:
    found = Findings(description, thresholds=detector.thresholds)
    recordings = [r for name in SCORED for r in index.partition(name)] if detector.heads else []
    cache = Cache(cache.folder, {**cache.settings, **detector.settings}, detector.network)
    for r in recordings:
        probabilities, events = detector.detect_tracks(index.tracks(r, cache, detector.tracks))
        for label, own in zip(detector.labels, probabilities.T, strict=True):
            found.scores.setdefault(label, {})[r.name] = own
            found.events.setdefault(label, {})[r.name] = [e for e in events if e.label == label]
    known = set(detector.training.get("fingerprints", ()))
    return replace(
        found, learnt=frozenset(r.name for r in recordings if index.digests[r.name] in known)
    )


def fitted_family(index: Index, cache: Cache, name: str, seed: int, model: str) -> Findings:
    """What a family finds once it is fitted on `train` alone. Its model file goes to `model`."""
    corpus, family = index.corpus, family_named(name)
    bundled = load() if family.adapts else None
    if bundled:
        cache = Cache(cache.folder, {**cache.settings, **bundled.settings}, bundled.network)
    examples = [
        Example(
            r,
            corpus.labels,
            index.n_frames[r.name],
            partial(index.tracks, r, cache),
            index.digests[r.name],
        )
        for r in index.partition("train")
    ]
    detector = fit_detector(examples, name, corpus.labels, cache.settings, seed, scored=False)
    origin = {"corpus": corpus.name, "partition": "train", "synthetic": corpus.synthetic}
    detector = replace(detector, training={**detector.training, **origin})
    detector.save(model, force=True)
    # A file in both train and dev is there by its channels, which the corpus keeps apart.
    inherited = {"fingerprints": bundled.training.get("fingerprints", ()) if bundled else ()}
    description = f"{family.description}, fitted on train"
    found = _detected(index, cache, replace(detector, training=inherited), description)
    return replace(found, skipped=detector.training["skipped"])


def given_model(index: Index, cache: Cache, model: str) -> Findings:
    """What a bundled model or a model file finds, at its own thresholds."""
    detector, labels = load(model), index.corpus.labels
    shared = [label for label in labels if label in detector.all_labels]
    detector = detector.select(shared) if shared else replace(detector, heads=())
    # The model's file decides its tracks' settings, and the configuration does not.
    found = _detected(index, Cache(cache.folder), detector, "a trained model, applied as it is")
    if "fingerprints" not in detector.training:
        found.notes.append("its file does not say which recordings it was trained on")
    lacking = [label for label in labels if label not in shared]
    return replace(found, skipped=dict.fromkeys(lacking, "the model has no such label"))


def _event_scores(
    recordings: Sequence[Recording], found: Mapping[str, list[Event]], label: str, seed: int
) -> Row:
    units = unit_numbers(recordings)

    def per_unit(criterion: Criterion) -> list[Counts]:
        counts = [Counts()] * (units.max() + 1)
        for r, unit in zip(recordings, units, strict=True):
            counts[unit] += count_events(r.events, found[r.name], label, criterion)
        return counts

    collar = per_unit("collar")
    total = sum(collar, Counts())
    row: Row = {
        "event_f1": total.f1,
        "event_precision": total.precision,
        "event_recall": total.recall,
        "overlap_f1": sum(per_unit("overlap"), Counts()).f1,
    }
    if len(collar) > 1:
        row["event_f1_low"], row["event_f1_high"] = count_intervals(collar, seed)["f1"]
        row["event_f1_rounds"] = np.nan_to_num(resampled_scores(collar, seed)["f1"])
    return row


def _row(
    index: Index, found: Findings, label: str, recordings: Sequence[Recording], seed: int
) -> Row:
    """The measures that the findings allow. Events without scores are one `point` of a curve."""
    scores, events = found.scores.get(label, {}), found.events.get(label, {})
    first, truth, units = (
        recordings[0].name,
        index.truth(recordings, label),
        unit_numbers(recordings),
    )
    if first not in scores and first not in events:
        return {"note": f"skipped: {found.skipped.get(label, 'it has nothing for this partition')}"}
    row: Row = {
        "events": sum(event.label == label for r in recordings for event in r.events),
        "groups": int(units.max()) + 1,
    }
    if first in scores:
        joined = np.concatenate([scores[r.name] for r in recordings])
        row |= assess(joined, truth, units.repeat(index.lengths(recordings)), seed)
    else:
        marks = [frame_truth(events[r.name], label, index.n_frames[r.name]) for r in recordings]
        classes = [np.concatenate(marks)[truth == value] for value in (0, 1)]
        row["point"] = [float(own.mean()) for own in classes] if all(map(len, classes)) else []
        row["note"] = "no frame scores, so no EER or AUC"
    if first in events:
        row |= _event_scores(recordings, events, label, seed)
    else:
        row = noted(row, "frame scores without events, so no event scores")
    learnt = counted(len(found.learnt), "scored recording")
    return noted(row, f"{UNRANKED}: trained on {learnt}" * bool(found.learnt), *found.notes)


def write_findings(
    index: Index, name: str, found: Findings, seed: int, *, rows: str, dev: str, model: str = ""
) -> None:
    """Write a detector's `rows` of the table, and what it found in `dev`, for the gallery.

    `model` is what `nonlex detect --model` takes, if anything.
    """
    about = {"detector": name, "description": found.description, "model": model}
    table = [
        {"label": label, "partition": partition} | about | _row(index, found, label, own, seed)
        for partition in SCORED
        if (own := index.partition(partition))
        for label in index.corpus.labels
    ]
    for reason in found.skipped.values():
        log.info("Skipped: %s", reason)
    write_json(rows, {"detectors": table})
    names, arrays = [r.name for r in index.partition("dev")], {}
    for number, label in enumerate(index.corpus.labels):
        if names and names[0] in (scores := found.scores.get(label, {})):
            arrays[f"scores{number}"] = np.concatenate([scores[name] for name in names])
        if names and names[0] in (events := found.events.get(label, {})):
            spans = [(i, e.start, e.end) for i, name in enumerate(names) for e in events[name]]
            arrays[f"events{number}"] = np.reshape(spans, (-1, 3))
            arrays[f"threshold{number}"] = np.array(found.thresholds.get(label, 0))
    with atomic(Path(dev)) as scratch:
        np.savez(scratch, allow_pickle=False, **arrays)
