"""Choosing smoothing, calibration and event rules from scores on held-out recordings."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from nonlex.annotations.events import Event
from nonlex.arrays import Array, Floats
from nonlex.detection.head import Calibration
from nonlex.detection.rules import EventRules, stretches
from nonlex.detection.smoothing import Smoothing
from nonlex.evaluation.events import match
from nonlex.evaluation.frames import eer_and_auc
from nonlex.features.grid import HOP_S, UNSCORED
from nonlex.models.linear import fit_logistic
from nonlex.training.examples import Example

SMOOTHINGS = tuple(Smoothing("median", frames) for frames in (1, 11, 21, 31, 51, 91))
_GAPS_S = (0.0, 0.1, 0.2)
_SHORTEST_S = (0.05, 0.1, 0.15, 0.2, 0.3)
# Recordings are laid end to end, this many frames apart.
_SPACING = 100


def _spaced(pieces: Sequence[Array], filling: float) -> Array:
    return np.concatenate([np.pad(p, (0, _SPACING), constant_values=filling) for p in pieces])


def _best_rules(
    probabilities: Floats, truth: Array, reference: list[Event], label: str
) -> EventRules:
    """The rules with the best sum of collar and overlap F1."""
    levels = np.quantile(probabilities[truth == 1], np.linspace(0.05, 0.97, 24))
    levels = np.unique(np.clip(levels, 1e-3, 0.99).astype(float).round(3))
    unscored = np.concatenate([[0], np.cumsum(truth == UNSCORED)])
    best = (-1.0, EventRules())
    for offset, gap_s in product(levels[::3].tolist(), _GAPS_S):
        rules = EventRules(offset, offset, min_duration_off=gap_s)
        starts, ends, peaks = stretches(probabilities, rules)
        order = np.argsort(-peaks)[: 20 * len(reference)]
        starts, ends, peaks = starts[order], ends[order], peaks[order]
        found = [Event(a * HOP_S, b * HOP_S, label) for a, b in zip(starts, ends, strict=True)]
        hits = np.zeros((2, len(found)), bool)
        hits[0, [i for _, i in match(reference, found, "collar")]] = True
        hits[1, [i for _, i in match(reference, found, "overlap")]] = True
        counted = hits | (2 * (unscored[ends] - unscored[starts]) <= ends - starts)
        for onset, shortest_s in product(levels[levels >= offset].tolist(), _SHORTEST_S):
            candidate = replace(rules, onset=onset, min_duration_on=shortest_s)
            kept = candidate.accepts(ends - starts, peaks)
            f1 = 2 * (hits & kept).sum(1) / ((counted & kept).sum(1) + len(reference))
            best = max(best, (f1.sum(), candidate), key=lambda pair: pair[0])
    return best[1]


def tune(
    label: str, examples: Sequence[Example], scores: Sequence[Floats]
) -> tuple[Smoothing, Calibration, EventRules]:
    """`scores` are each example's, from a classifier that has not seen it."""
    truth = _spaced([example.truth(label) for example in examples], UNSCORED)

    def smoothed(smoothing: Smoothing) -> Floats:
        return _spaced([smoothing(own) for own in scores], -np.inf)

    smoothing = max(SMOOTHINGS, key=lambda s: eer_and_auc(smoothed(s), truth)[1])
    values, scored = smoothed(smoothing), truth != UNSCORED
    platt = fit_logistic(values[scored, None], truth[scored], c=1.0)
    calibration = Calibration(max(float(platt.weights[0]), 1e-6), platt.bias)
    starts_s = np.cumsum([0] + [e.n_frames + _SPACING for e in examples[:-1]]) * HOP_S
    reference = [
        Event(event.start + start_s, event.end + start_s, label)
        for example, start_s in zip(examples, starts_s, strict=True)
        for event in example.recording.events
        if event.label == label
    ]
    return smoothing, calibration, _best_rules(calibration(values), truth, reference, label)
