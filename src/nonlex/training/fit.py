"""The one way from labelled examples to a detector, for every family."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, cast

import numpy as np

from nonlex.detection.detector import Detector, load
from nonlex.detection.head import Head, Smoothing
from nonlex.evaluation.agreement import agreements
from nonlex.evaluation.frames import eer_and_auc
from nonlex.features.grid import UNSCORED
from nonlex.features.sets import SETS
from nonlex.features.tracks import TrackSettings
from nonlex.models.families import Family, family_named
from nonlex.models.heads import in_context
from nonlex.models.linear import Linear
from nonlex.training.examples import N_FOLDS, Example, assign_folds, groups_with, stretches_of_time
from nonlex.training.tuning import Choices
from nonlex.training.validation import (
    Outcome,
    TooFewEvents,
    adapting_learner,
    cross_validate,
    new_learner,
    outcome,
    raw_scores,
)
from nonlex.wording import counted

# Called with a step's name, how much of it is done, and how much there is.
Progress = Callable[[str, int, int], None]

_FRAME_CHOICES = Choices(
    tuple(Smoothing("median", n) for n in (1, 11, 21, 31, 51, 91)), (0, 0.1, 0.2)
)
# A network's scores are smoother, and it has spent much of the time that a stream can wait.
_NETWORK_CHOICES = Choices((Smoothing("mean", 5), Smoothing("mean", 17)), (0.1, 0.3))
# Rules tuned on fewer events do worse on new audio than the bundled ones.
_FEWEST_TO_RETUNE = 30
_MEASURES = ("collar", "overlap")


@dataclass
class _Fitted:
    """One label's head, the set that it reads, and how it was validated."""

    head: Head
    features: str
    complete: bool
    by_time: bool
    scores: dict[str, Any] = field(default_factory=dict)
    better: bool = True


def _scores(label: str, outcomes: Sequence[Outcome], seed: int) -> dict[str, Any]:
    truth = np.concatenate([each.example.truth(label) for each in outcomes])
    eer, auc = eer_and_auc(np.concatenate([each.scores for each in outcomes]), truth)
    events = sum(len(each.example.events(label)) for each in outcomes)
    row = {"label": label, "events": events, "eer": eer, "auc": auc}
    for result in agreements([(o.example.recording, o.events) for o in outcomes], [label], seed):
        counts = result.counts
        low, high = result.intervals.get("f1", (counts.f1, counts.f1))
        scores = {"precision": counts.precision, "recall": counts.recall, "f1": counts.f1}
        scores |= {"f1_low": low, "f1_high": high}
        row |= {f"{result.measure}_{name}": value for name, value in scores.items()}
        if result.measure == "overlap":
            errors = counts.false_alarms + counts.misses
    return row | {"errors": errors}


def _merit(scores: dict[str, Any]) -> tuple[float, int]:
    """What decides between two heads. Errors do so where F1 cannot, as when all were rejected."""
    return sum(scores[f"{measure}_f1"] for measure in _MEASURES), -scores["errors"]


def _fit_label(
    examples: Sequence[Example],
    label: str,
    family: Family,
    bundled: Detector | None,
    seed: int,
    scored: bool,
    progress: Progress,
) -> _Fitted:
    known = bundled.select(label) if bundled and label in bundled.all_labels else None
    start = known if family.adapts else None
    events = sum(len(example.events(label)) for example in examples)
    annotated = [int((example.truth(label) != UNSCORED).sum()) for example in examples]
    complete = 2 * sum(annotated) > sum(example.n_frames for example in examples)
    groups = {e.recording.unit for e, n in zip(examples, annotated, strict=True) if n}
    # Rejections teach without any event. A corpus with hardly any may just not mark the label.
    if events < N_FOLDS and (complete or not start):
        raise TooFewEvents(f"It has {counted(events, 'event')}, and training needs {N_FOLDS}.")
    # An adapted head can be scored on groups that hold none of its events.
    by_time = (len(groups) if start and events < N_FOLDS else groups_with(examples, label)) < 3
    if by_time:
        examples = stretches_of_time(examples, label)
    if start:
        retune = complete and events >= _FEWEST_TO_RETUNE
        learner = adapting_learner(examples, start.heads[0], start.features, family, retune, seed)
    else:
        choices = replace(_NETWORK_CHOICES if family.adapts else _FRAME_CHOICES, complete=complete)
        learner = new_learner(examples, label, family, choices, seed)
    head, outcomes = cross_validate(
        examples,
        assign_folds(examples, label, seed),
        label,
        learner,
        scored=scored or start is not None,
        progress=partial(progress, f"Fitting {label}"),
    )
    if not outcomes:
        return _Fitted(head, learner.features, complete, by_time)
    new, old = _scores(label, outcomes, seed), None
    if known:
        old = _scores(label, [_outcome_of(known, example) for example in examples], seed)
    better = old is None or _merit(new) > _merit(old)
    new |= {f"bundled_{measure}_f1": old and old[f"{measure}_f1"] for measure in _MEASURES}
    new["model"] = "new"
    if start and not better:
        head, new["model"] = start.heads[0], "bundled"
    return _Fitted(head, learner.features, complete, by_time, new, better)


def _outcome_of(detector: Detector, example: Example) -> Outcome:
    (head,) = detector.heads
    return outcome(example, head, raw_scores(example, detector.features, [head.classifier])[0])


def _notes(fitted: Sequence[_Fitted], adapts: bool) -> Iterator[str]:
    """What limits the scores, and where the bundled model was not beaten."""

    def named(chosen: Iterable[_Fitted]) -> str:
        return ", ".join(f"'{each.head.label}'" for each in chosen)

    if labels := named(each for each in fitted if not each.complete):
        yield (
            f"Most of the audio is unchecked, so the scores of {labels} cover only the rest. "
            "False alarms and misses elsewhere are not counted."
        )
    if labels := named(each for each in fitted if each.by_time):
        yield (
            f"With fewer than three groups, speakers or recordings for {labels}, the folds are "
            "stretches of time. The scores hold for these speakers only."
        )
    if labels := named(each for each in fitted if not each.better):
        sequel = ", which stays." if adapts else ". The family network would start from that one."
        yield f"For {labels} the new model is no better than the bundled one{sequel}"


def _on_bundled_network(
    bundled: Detector, fitted: Sequence[_Fitted], keep: Collection[str]
) -> Detector:
    """A detector with the fitted heads, and the bundled ones of any other labels in `keep`."""
    features = next(
        (f.features for f in fitted if f.features != bundled.features), bundled.features
    )

    def reading(head: Head, own: str) -> Head:
        if own == features:
            return head
        return replace(head, classifier=in_context(cast(Linear, head.classifier)))

    new = {each.head.label: reading(each.head, each.features) for each in fitted}
    every = {h.label: reading(h, bundled.features) for h in (*bundled.heads, *bundled.optional)}
    heads = {label: head for label, head in every.items() if label in keep} | new
    optional = [every[head.label] for head in bundled.optional if head.label not in heads]
    return replace(bundled, features=features, heads=(*heads.values(),), optional=(*optional,))


def fit_detector(
    examples: Sequence[Example],
    family: str,
    labels: Sequence[str],
    settings: TrackSettings,
    seed: int,
    *,
    scored: bool = True,
    keep: Collection[str] = (),
    progress: Progress = lambda step, done, total: None,
) -> Detector:
    """A detector of this family, for those of the labels that can be learnt.

    Its `training` holds `skipped`, the reason for each of the others, and `notes`. If `scored`, it
    holds each label's cross-validated `scores` beside the bundled model's; the examples must then
    load that model's tracks too. A family that adapts the bundled model also reports its labels
    in `keep`, learnt or not.
    """
    chosen = family_named(family)
    bundled = load("default") if chosen.adapts or scored else None
    fitted, skipped = [], {}
    for label in labels:
        own = [example for example in examples if label in example.labels and example.n_frames]
        try:
            if not own:
                raise TooFewEvents("No recording with any audio annotates it.")
            fitted.append(_fit_label(own, label, chosen, bundled, seed, scored, progress))
        except TooFewEvents as error:
            stays = bundled and chosen.adapts and label in keep and label in bundled.all_labels
            skipped[label] = f"{'Kept the bundled' if stays else 'Left out'} '{label}'. {error}"
    notes = [*_notes(fitted, chosen.adapts), *skipped.values()]
    digests = {example.digest for example in examples}
    inherited = set(bundled.training.get("fingerprints", ())) if bundled else set()
    affected = any(chosen.adapts or each.scores.get("bundled_overlap_f1") for each in fitted)
    if affected and (seen := sum(example.digest in inherited for example in examples)):
        notes.append(
            f"The bundled model learnt from {seen} of these recordings, so its scores here are too "
            "high" + (", and so are the new model's." if chosen.adapts else ".")
        )
    if bundled and chosen.adapts:
        detector = _on_bundled_network(bundled, fitted, keep)
        digests |= inherited
    else:
        used = {name: settings[name] for name in SETS[chosen.features].tracks if name in settings}
        detector = Detector(chosen.features, tuple(each.head for each in fitted), used)
    training = {
        "family": family,
        "seed": seed,
        "recordings": len(examples),
        "frames": sum(example.n_frames for example in examples),
        "fingerprints": sorted(digests),
        "scores": [each.scores for each in fitted if each.scores],
        "skipped": skipped,
        "notes": notes,
    }
    return replace(detector, training=training)
