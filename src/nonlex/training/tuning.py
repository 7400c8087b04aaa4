"""Choosing smoothing, calibration and event rules from scores on held-out recordings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product

import numpy as np
from scipy.ndimage import uniform_filter
from scipy.special import expit, logit

from nonlex.annotations.events import Event
from nonlex.arrays import Array, Floats
from nonlex.detection.head import Calibration, Head
from nonlex.detection.rules import EventRules, stretches
from nonlex.detection.smoothing import Smoothing
from nonlex.evaluation.events import match
from nonlex.evaluation.frames import eer_and_auc
from nonlex.features.grid import HOP_S, UNSCORED
from nonlex.models.linear import fit_logistic
from nonlex.training.examples import Example


@dataclass(frozen=True)
class Choices:
    """The smoothings and values of `min_duration_off` to try. Both delay a stream's events.

    `miss_costs` say, by label, how many false alarms a miss is worth. The default of 1 gives F1.
    A label with few events keeps the decisions of its `proven` head, if it has one.
    """

    smoothings: tuple[Smoothing, ...]
    gaps_s: tuple[float, ...]
    miss_costs: Mapping[str, float] = field(default_factory=dict)
    proven: Mapping[str, Head] = field(default_factory=dict)


UNHURRIED = Choices(tuple(Smoothing("median", n) for n in (1, 11, 21, 31, 51, 91)), (0.0, 0.1, 0.2))
# A network's scores are smooth already, and it has spent the time that a stream can wait.
PROMPT = Choices((Smoothing("mean", 5),), (0.05, 0.1))
_SHORTEST_S = (0.05, 0.1, 0.15, 0.2, 0.3)
# Recordings are laid end to end, this many frames apart.
_SPACING = 100


def _spaced(pieces: Sequence[Array], filling: float) -> Array:
    return np.concatenate([np.pad(p, (0, _SPACING), constant_values=filling) for p in pieces])


def _best_rules(
    probabilities: Floats,
    truth: Array,
    reference: list[Event],
    gaps_s: Sequence[float],
    cost: float,
) -> EventRules:
    """The best sum of collar and overlap F-scores, averaged over nearby thresholds."""
    span = np.clip(np.quantile(probabilities[truth == 1], [0.1, 0.97]), 2e-3, [0.05, 0.99])
    levels = expit(np.linspace(logit(span[0]), logit(span[1]), 25)).round(3)
    offsets = levels[::2]
    unscored = np.concatenate([[0], np.cumsum(truth == UNSCORED)])
    merit = np.zeros((len(offsets), len(gaps_s), len(levels), len(_SHORTEST_S)))
    for (i, offset), (j, gap_s) in product(enumerate(offsets), enumerate(gaps_s)):
        starts, ends, peaks = stretches(probabilities, EventRules(offset, offset, 0, gap_s))
        order = np.argsort(-peaks)[: 20 * len(reference)]
        starts, ends, peaks = starts[order], ends[order], peaks[order]
        found = [Event(a * HOP_S, b * HOP_S, "") for a, b in zip(starts, ends, strict=True)]
        hits = np.zeros((2, len(found)), bool)
        hits[0, [index for _, index in match(reference, found, "collar")]] = True
        hits[1, [index for _, index in match(reference, found, "overlap")]] = True
        counted = hits | (2 * (unscored[ends] - unscored[starts]) <= ends - starts)
        for (k, onset), (m, shortest_s) in product(enumerate(levels), enumerate(_SHORTEST_S)):
            kept = EventRules(onset, offset, shortest_s).accepts(ends - starts, peaks)
            total = (counted & kept).sum(1) + cost * len(reference)
            merit[i, j, k, m] = ((1 + cost) * (hits & kept).sum(1) / total).sum()
    # The middle of a plateau carries over to new recordings better than a lucky peak.
    merit = uniform_filter(merit, (3, 1, 5, 1), mode="nearest")
    # Far below the onset, an event would sprawl over whatever surrounds it.
    ratio = offsets[:, None] / levels
    merit *= ((ratio <= 1) & (ratio >= 1 / 3))[:, None, :, None]
    best = np.argwhere(merit >= merit.max() - 1e-9)
    i, j, k, m = best[len(best) // 2]
    onset, offset = float(max(levels[k], offsets[i])), float(offsets[i])
    return EventRules(onset, offset, _SHORTEST_S[m], gaps_s[j])


def tune(
    label: str, examples: Sequence[Example], scores: Sequence[Floats], choices: Choices
) -> tuple[Smoothing, Calibration, EventRules]:
    """`scores` are each example's, from a classifier that has not seen it."""
    truth = _spaced([example.truth(label) for example in examples], UNSCORED)

    def smoothed(smoothing: Smoothing) -> Floats:
        return _spaced([smoothing(own) for own in scores], -np.inf)

    smoothing = max(choices.smoothings, key=lambda s: eer_and_auc(smoothed(s), truth)[1])
    values, scored = smoothed(smoothing), truth != UNSCORED
    platt = fit_logistic(values[scored, None], truth[scored], c=1.0)
    calibration = Calibration(max(float(platt.weights[0]), 1e-6), platt.bias)
    starts_s = np.cumsum([0] + [e.n_frames + _SPACING for e in examples[:-1]]) * HOP_S
    reference = [
        Event(event.start + start_s, event.end + start_s, label)
        for example, start_s in zip(examples, starts_s, strict=True)
        for event in example.events(label)
    ]
    cost = choices.miss_costs.get(label, 1.0)
    rules = _best_rules(calibration(values), truth, reference, choices.gaps_s, cost)
    return smoothing, calibration, rules
