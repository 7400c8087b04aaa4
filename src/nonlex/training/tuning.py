"""Choosing smoothing, calibration and event rules from scores on held-out recordings."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.ndimage import uniform_filter
from scipy.special import expit, logit

from nonlex.annotations.events import Event
from nonlex.arrays import Array, Floats
from nonlex.detection.head import Calibration, Head, Smoothing
from nonlex.detection.rules import EventRules, stretches
from nonlex.evaluation.events import match
from nonlex.evaluation.frames import eer_and_auc
from nonlex.features.grid import HOP_S, UNSCORED, frame_truth
from nonlex.models.heads import fit_logistic
from nonlex.models.modelfile import Classifier


@dataclass(frozen=True)
class Choices:
    """The smoothings and values of `min_duration_off` to try. Both delay a stream's events.

    References that are not `complete` hold only a sample of the events.
    """

    smoothings: tuple[Smoothing, ...] = (Smoothing(),)
    gaps_s: tuple[float, ...] = (0.05, 0.1)
    complete: bool = True


_DEFAULT_CHOICES = Choices()
_SHORTEST_S = (0.05, 0.1, 0.15, 0.2, 0.3)
# Recordings are laid end to end, this many frames apart.
_SPACING = 100


def _spaced(pieces: Sequence[Array], filling: float) -> Array:
    return np.concatenate([np.pad(p, (0, _SPACING), constant_values=filling) for p in pieces])


def _merit(hits: Array, found: Array, wanted: int, choices: Choices) -> Floats:
    if choices.complete:
        return 2 * hits / (found + wanted)
    # Unmarked events lower precision by a constant factor, which moves the peak of F1 but not
    # that of precision times recall.
    return hits / np.sqrt(np.maximum(found, 1) * wanted)


def _best_rules(
    probabilities: Floats, truth: Array, reference: list[Event], choices: Choices
) -> EventRules:
    """The rules with the best sum of collar and overlap scores, averaged over nearby thresholds."""
    span = np.clip(np.quantile(probabilities[truth == 1], [0.1, 0.97]), 2e-3, [0.05, 0.99])
    levels = expit(np.linspace(logit(span[0]), logit(span[1]), 25)).round(3)
    offsets = levels[::2]
    shortest = np.round(np.array(_SHORTEST_S) / HOP_S)
    unscored = np.concatenate([[0], np.cumsum(truth == UNSCORED)])
    merit = np.zeros((len(offsets), len(choices.gaps_s), len(levels), len(shortest)))
    for (i, offset), (j, gap_s) in product(enumerate(offsets), enumerate(choices.gaps_s)):
        starts, ends, peaks = stretches(probabilities, EventRules(offset, offset, 0, gap_s))
        order = np.argsort(-peaks)[: max(20 * len(reference), 0 if choices.complete else 2000)]
        starts, ends, peaks = starts[order], ends[order], peaks[order]
        spans_s = (HOP_S * np.column_stack([starts, ends])).tolist()
        found = [Event(start, end, "") for start, end in spans_s]
        # (onsets, shortest durations, stretches)
        kept = (peaks >= levels[:, None, None]) & (ends - starts >= shortest[:, None])
        scored = 2 * (unscored[ends] - unscored[starts]) <= ends - starts
        for criterion in ("collar", "overlap"):
            hits = np.zeros(len(found), bool)
            hits[[index for _, index in match(reference, found, criterion)]] = True
            counts = (kept & hits).sum(2), (kept & (hits | scored)).sum(2)
            merit[i, j] += _merit(*counts, len(reference), choices)
    # The middle of a plateau carries over to new recordings better than a lucky peak.
    merit = uniform_filter(merit, (3, 1, 5, 1), mode="nearest")
    # Far below the onset, an event would sprawl over whatever surrounds it.
    ratio = offsets[:, None] / levels
    merit *= ((ratio <= 1) & (ratio >= 1 / 3))[:, None, :, None]
    best = np.argwhere(merit >= merit.max() - 1e-9)
    i, j, k, m = best[len(best) // 2]
    onset, offset = float(max(levels[k], offsets[i])), float(offsets[i])
    return EventRules(onset, offset, _SHORTEST_S[m], choices.gaps_s[j])


def tune(
    label: str,
    classifier: Classifier,
    references: Sequence[Sequence[Event]],
    scores: Sequence[Floats],
    choices: Choices = _DEFAULT_CHOICES,
) -> Head:
    """The head for `classifier`, with the smoothing, calibration and rules that suit the scores.

    `references` hold each recording's events, `ignore` spans included. `scores` hold its raw
    scores on the 10 ms grid, from a classifier that was fitted without it.
    """
    pairs = zip(references, scores, strict=True)
    truth = _spaced([frame_truth(events, label, len(own)) for events, own in pairs], UNSCORED)
    smoothed = {each: _spaced(list(map(each, scores)), -np.inf) for each in choices.smoothings}
    smoothing = max(smoothed, key=lambda each: eer_and_auc(smoothed[each], truth)[1])
    values, scored = smoothed[smoothing], truth != UNSCORED
    platt = fit_logistic(values[scored, None].astype(np.float32), truth[scored], penalty=1.0)
    calibration = Calibration(max(float(platt.weights[0]), 1e-6), platt.bias)
    starts_s = np.cumsum([0] + [len(own) + _SPACING for own in scores[:-1]]) * HOP_S
    reference = [
        Event(event.start + start_s, event.end + start_s, label)
        for events, start_s in zip(references, starts_s.tolist(), strict=True)
        for event in events
        if event.label == label
    ]
    rules = _best_rules(calibration(values), truth, reference, choices)
    return Head(label, classifier, smoothing, calibration, rules)
