"""Fitting the network of `features.encoder_network`, for all labels at once, by Adam."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from nonlex.arrays import Array, Floats
from nonlex.features.encoder_network import AFTER, BEFORE, OFFSETS, layers, project, shifts
from nonlex.features.grid import UNSCORED
from nonlex.models.linear import scaling

RARE_BIAS = -3.0
_ROWS, _BATCH = 48, 40


@dataclass(frozen=True, eq=False)
class Lesson:
    """One recording's (rows, dimensions) frames and (rows, labels) truth."""

    frames: Floats
    truth: Array


@dataclass(frozen=True)
class Schedule:
    """`on_events` is the share of excerpts that are drawn at an event, evenly over the labels."""

    steps: int
    width: int = 64
    rate: float = 3e-3
    decay: float = 0.1
    dropout: float = 0.2
    on_events: float = 0.4


def _initial(dimensions: int, width: int, n_labels: int, rng: np.random.Generator) -> list[Floats]:
    weights = []
    for inputs in (dimensions, *(len(offsets) * width for offsets in OFFSETS)):
        weights += [rng.normal(0, 0.5 * inputs**-0.5, (inputs, width)), np.zeros(width)]
    weights += [np.zeros((width, n_labels)), np.full(n_labels, RARE_BIAS)]
    return [array.astype(np.float32) for array in weights]


def gradients(
    weights: Sequence[Floats], frames: Floats, truth: Array, kept: Floats
) -> list[Floats]:
    """Of the cross-entropy per row, for (rows, batch, dimensions) frames that include context.

    `kept` multiplies the projection, for dropout.
    """
    flat = frames.reshape(-1, frames.shape[-1])
    projected = project(weights, flat).reshape(*frames.shape[:2], -1) * kept
    passed = list(layers(weights[:-2], projected))
    top = passed[-1][2].reshape(-1, len(weights[-2]))
    truth = truth.reshape(len(top), -1)
    error = (expit(top @ weights[-2] + weights[-1]) - truth) * (truth != UNSCORED) / len(top)
    found = [top.T @ error, error.sum(axis=0)]
    back = (error @ weights[-2].T).reshape(passed[-1][2].shape)
    for index in reversed(range(len(OFFSETS))):
        offsets, (stacked, added, _) = OFFSETS[index], passed[index]
        local = (back * (added > 0)).reshape(len(stacked), -1)
        found[:0] = stacked.T @ local, local.sum(axis=0)
        below = np.zeros((len(back) + offsets[-1] - offsets[0], *back.shape[1:]), back.dtype)
        rows = shifts(offsets, len(below))
        below[rows[offsets.index(0)]] = back
        for own, block in zip(rows, np.split(weights[2 + 2 * index], len(rows)), strict=True):
            below[own] += (local @ block.T).reshape(back.shape)
        back = below
    local = (back * kept * (projected > 0)).reshape(len(flat), -1)
    return [flat.T @ local, local.sum(axis=0), *found]


def _centres(lessons: Sequence[Lesson], schedule: Schedule, rng: np.random.Generator) -> Array:
    """(steps, batch) rows of the lessons laid end to end."""
    truth = np.concatenate([lesson.truth for lesson in lessons])
    total = schedule.steps * _BATCH
    positives = [rows for column in truth.T if len(rows := np.flatnonzero(column == 1))]
    each = int(total * schedule.on_events / truth.shape[1])
    drawn = [rng.choice(rows, each) for rows in positives]
    drawn.append(rng.choice(np.flatnonzero((truth != UNSCORED).any(1)), total - each * len(drawn)))
    return rng.permutation(np.concatenate(drawn)).reshape(-1, _BATCH)


def _batch(
    lessons: Sequence[Lesson], starts: Array, centres: Array, rng: np.random.Generator
) -> tuple[Floats, Array]:
    span = np.arange(-BEFORE, _ROWS + AFTER)
    frames = np.empty((len(span), _BATCH, lessons[0].frames.shape[1]), np.float32)
    truth = np.empty((_ROWS, _BATCH, lessons[0].truth.shape[1]), np.int8)
    for slot, index in enumerate(np.searchsorted(starts, centres, "right") - 1):
        lesson = lessons[index]
        first = centres[slot] - starts[index] - rng.integers(_ROWS)
        wanted = span + np.clip(first, 0, max(0, len(lesson.truth) - _ROWS))
        rows = np.clip(wanted, 0, len(lesson.truth) - 1)
        frames[:, slot] = lesson.frames[rows]
        known = np.where((rows == wanted)[:, None], lesson.truth[rows], UNSCORED)
        truth[:, slot] = known[BEFORE : BEFORE + _ROWS]
    return frames, truth


def _rescaled(weights: Sequence[Floats], centre: Floats, spread: Floats) -> list[Floats]:
    """Copies that give for `(frames - centre) / spread` what `weights` give for the frames."""
    first = [weights[0] * spread[:, None], weights[1] + centre @ weights[0]]
    return [np.array(array, np.float32) for array in (*first, *weights[2:])]


def fit_network(
    lessons: Sequence[Lesson], schedule: Schedule, seed: int, start: Sequence[Floats] = ()
) -> list[Floats]:
    """The network's weights, followed by the (width, labels) output matrix and its bias.

    Training sets out from `start`, in the same layout, or else from random weights.
    """
    rng = np.random.default_rng(seed)
    every = sum(len(lesson.truth) for lesson in lessons) // 20_000 + 1
    sample = np.concatenate([each.frames[rng.integers(every) :: every] for each in lessons])
    centre, spread = (array.astype(np.float32) for array in scaling(sample))
    if start:
        weights = _rescaled(start, centre, spread)
    else:
        weights = _initial(len(centre), schedule.width, lessons[0].truth.shape[1], rng)
    means, squares = ([np.zeros_like(array) for array in weights] for _ in range(2))
    starts = np.cumsum([0, *(len(lesson.truth) for lesson in lessons)])

    def dropped(*shape: int) -> Floats:
        return (rng.random(shape) >= schedule.dropout) / np.float32(1 - schedule.dropout)

    for step, centres in enumerate(_centres(lessons, schedule, rng), 1):
        frames, truth = _batch(lessons, starts, centres, rng)
        # Whole dimensions are dropped for a whole excerpt, or its other rows would fill them in.
        frames -= centre
        frames *= dropped(*frames.shape[1:]) / spread
        found = gradients(weights, frames, truth, dropped(_BATCH, len(weights[1])))
        done = step / schedule.steps
        rate = schedule.rate * min(10 * done, 1.1 - 1.1 * done, 1)
        for array, gradient, mean, square in zip(weights, found, means, squares, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            array *= 1 - rate * schedule.decay * (array.ndim > 1)
            array -= rate * mean / (np.sqrt(square / (1 - 0.99**step)) + 1e-8)
    return _rescaled(weights, -centre / spread, 1 / spread)
