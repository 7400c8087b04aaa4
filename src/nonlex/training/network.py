"""Fitting the network of `features.encoder_network`, for all labels at once, by Adam."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from nonlex.arrays import Array, Floats
from nonlex.detection.rules import runs
from nonlex.features.encoder_network import AFTER, BEFORE, OFFSETS, layers, project, shifts
from nonlex.features.grid import UNSCORED
from nonlex.models.linear import scaling
from nonlex.training.adam import Adam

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
    width: int = 96
    rate: float = 3e-3
    decay: float = 3.0
    dropout: float = 0.1
    on_events: float = 0.6
    brief_rows: int = 15
    steadiness: float = 0.02


def _initial(dimensions: int, width: int, n_labels: int, rng: np.random.Generator) -> list[Floats]:
    weights = []
    for inputs in (dimensions, *(len(offsets) * width for offsets in OFFSETS)):
        weights += [rng.normal(0, 0.5 * inputs**-0.5, (inputs, width)), np.zeros(width)]
    weights += [np.zeros((width, n_labels)), np.full(n_labels, RARE_BIAS)]
    return [array.astype(np.float32) for array in weights]


def gradients(
    weights: Sequence[Floats], frames: Floats, truth: Array, emphasis: Floats, kept: Floats
) -> list[Floats]:
    """Of the cross-entropy per row, for (rows, batch, dimensions) frames that include context.

    `emphasis` weighs each truth, and `kept` multiplies the projection, for dropout.
    """
    flat = frames.reshape(-1, frames.shape[-1])
    projected = project(weights, flat).reshape(*frames.shape[:2], -1) * kept
    passed = list(layers(weights[:-2], projected))
    top = passed[-1][2].reshape(-1, len(weights[-2]))
    truth = truth.reshape(len(top), -1)
    error = (
        (expit(top @ weights[-2] + weights[-1]) - truth) * emphasis.reshape(truth.shape) / len(top)
    )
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


class _Excerpts:
    """Draws batches from the lessons, whose rows it numbers as if they lay end to end."""

    def __init__(self, lessons: Sequence[Lesson], schedule: Schedule, rng: np.random.Generator):
        self._lessons, self._rng = lessons, rng
        self._starts = np.cumsum([0, *(len(lesson.truth) for lesson in lessons)])
        self._truth = np.concatenate([lesson.truth for lesson in lessons])
        self._emphasis = (self._truth != UNSCORED).astype(np.float32)
        total = schedule.steps * _BATCH
        each = int(total * schedule.on_events / self._truth.shape[1])
        drawn = []
        for truth, emphasis in zip(self._truth.T, self._emphasis.T, strict=True):
            starts, ends = runs(truth == 1)
            if len(starts):
                # A brief event counts as much as a long one when events are scored.
                lengths, rows = (ends - starts).repeat(ends - starts), np.flatnonzero(truth == 1)
                emphasis[rows] = np.clip(schedule.brief_rows / lengths, 1, 3)
                drawn.append(rng.choice(rows, each, p=lengths**-0.5 / (lengths**-0.5).sum()))
        drawn.append(rng.choice(np.flatnonzero(self._emphasis.any(1)), total - each * len(drawn)))
        self.centres = rng.permutation(np.concatenate(drawn)).reshape(-1, _BATCH)

    def batch(self, centres: Array) -> tuple[Floats, Array, Floats]:
        """Frames with their context, and the truth and emphasis of the rows between."""
        indices = np.searchsorted(self._starts, centres, "right") - 1
        start, end = self._starts[indices], self._starts[indices + 1]
        first = np.minimum(centres - self._rng.integers(_ROWS, size=_BATCH), end - _ROWS)
        wanted = np.maximum(first, start) + np.arange(-BEFORE, _ROWS + AFTER)[:, None]
        rows = np.clip(wanted, start, end - 1)
        frames = np.empty((*rows.shape, self._lessons[0].frames.shape[1]), np.float32)
        for slot, index in enumerate(indices):
            frames[:, slot] = self._lessons[index].frames[rows[:, slot] - start[slot]]
        inside, scored = (rows == wanted)[BEFORE:-AFTER, :, None], rows[BEFORE:-AFTER]
        return frames, self._truth[scored], self._emphasis[scored] * inside


def _rescaled(weights: Sequence[Floats], centre: Floats, spread: Floats) -> list[Floats]:
    """Copies that give for `(frames - centre) / spread` what `weights` give for the frames."""
    first = [weights[0] * spread[:, None], weights[1] + centre @ weights[0]]
    return [np.array(array, np.float32) for array in (*first, *weights[2:])]


def fit_network(
    lessons: Sequence[Lesson],
    schedule: Schedule,
    seed: int,
    start: Sequence[Floats] = (),
    wobble: Floats | None = None,
) -> list[Floats]:
    """The network's weights, followed by the (width, labels) output matrix and its bias.

    Training sets out from `start`, in the same layout, or else from random weights. `wobble`
    is the second moment of changes in the frames to which the network should be deaf.
    """
    rng = np.random.default_rng(seed)
    every = sum(len(lesson.truth) for lesson in lessons) // 20_000 + 1
    sample = np.concatenate([each.frames[rng.integers(every) :: every] for each in lessons])
    centre, spread = (array.astype(np.float32) for array in scaling(sample))
    if wobble is not None:
        wobble = schedule.steadiness * wobble / np.outer(spread, spread)
    if start:
        weights = _rescaled(start, centre, spread)
    else:
        weights = _initial(len(centre), schedule.width, lessons[0].truth.shape[1], rng)
    adam = Adam(weights, schedule.steps, schedule.rate, schedule.decay)
    excerpts = _Excerpts(lessons, schedule, rng)

    def dropped(*shape: int) -> Floats:
        return (rng.random(shape) >= schedule.dropout) / np.float32(1 - schedule.dropout)

    for centres in excerpts.centres:
        frames, truth, emphasis = excerpts.batch(centres)
        # Whole dimensions are dropped for a whole excerpt, or its other rows would fill them in.
        frames -= centre
        frames *= dropped(*frames.shape[1:]) / spread
        found = gradients(weights, frames, truth, emphasis, dropped(_BATCH, len(weights[1])))
        if wobble is not None:
            found[0] += wobble @ weights[0]
        adam.step(found)
    return _rescaled(weights, -centre / spread, 1 / spread)
