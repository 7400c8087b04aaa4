"""Diagonal Gaussian mixtures, fitted and scored in float32 blocks.

A frame's log density under every component is one matrix product with [x, x^2, 1], and so are
the statistics that EM needs.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nonlex.arrays import Array, Floats
from nonlex.features.sampling import rows_at
from nonlex.models import kernels

# Gives the (frames, dimensions) pieces of the training data, anew on each call.
Blocks = Callable[[], Iterable[Floats]]
BLOCK = 2000
_SEED_FRAMES = 16_384
# The powers of this many values, 64 MB, are kept from one step of EM to the next.
_HELD_VALUES = 8_000_000


def _powers(frames: Floats, centre: Floats) -> Iterator[Floats]:
    """[x, x^2, 1] in blocks, with frames as columns. Centred squares keep their precision."""
    size = frames.shape[1]
    for start in range(0, len(frames), BLOCK):
        block = frames[start : start + BLOCK]
        powers = np.empty((2 * size + 1, len(block)), np.float32)
        np.subtract(block.T, centre[:, None], out=powers[:size])
        np.square(powers[:size], out=powers[size:-1])
        powers[-1] = 1
        yield powers


def _log_likelihoods(frames: Floats, centre: Floats, mixtures: Sequence[Floats]) -> Floats:
    """(frames, mixtures), from each mixture's coefficients around `centre`."""
    found = np.empty((len(frames), len(mixtures)), np.float32)
    for number, powers in enumerate(_powers(frames, centre)):
        for own, coefficients in zip(found.T, mixtures, strict=True):
            own[number * BLOCK :][:BLOCK] = kernels.run("log_likelihood", powers, coefficients)
    return found


@dataclass(frozen=True, eq=False)
class Gmm:
    """`weights` is (components,); `means` and `variances` are (components, dimensions)."""

    weights: Floats
    means: Floats
    variances: Floats

    @property
    def centre(self) -> Floats:
        return (self.weights @ self.means).astype(np.float32)

    def coefficients(self, centre: Floats) -> Floats:
        """The matrix that takes the powers around `centre` to each component's log density."""
        means, precision = self.means - centre, 1 / self.variances
        spread = (means**2 * precision + np.log(2 * np.pi * self.variances)).sum(axis=1)
        constant = np.log(self.weights) - spread / 2
        columns = np.hstack([means * precision, -precision / 2, constant[:, None]])
        return np.ascontiguousarray(columns.T, np.float32)

    def log_likelihood(self, frames: Floats) -> Floats:
        centre = self.centre
        return _log_likelihoods(frames, centre, [self.coefficients(centre)])[:, 0]


@dataclass(frozen=True, eq=False)
class GmmPair:
    """Scores a frame by its log-likelihood ratio (Krikke and Truong, 4.3)."""

    target: Gmm
    other: Gmm

    @cached_property
    def _expansion(self) -> tuple[Floats, list[Floats]]:
        centre = self.other.centre
        return centre, [gmm.coefficients(centre) for gmm in (self.target, self.other)]

    def log_likelihoods(self, frames: Floats) -> Floats:
        """(frames, 2): under the target's mixture, and under the other."""
        return _log_likelihoods(frames, *self._expansion)

    def score(self, frames: Floats) -> Floats:
        both = self.log_likelihoods(frames)
        return both[:, 0] - both[:, 1]


def initial(frames: Floats, components: int, rng: np.random.Generator) -> Gmm:
    """Means from three rounds of k-means on standardised frames; all share the data's variance."""
    centre, spread = frames.mean(axis=0), np.maximum(frames.std(axis=0), 1e-4)
    points = (frames[rng.permutation(len(frames))[: 32 * components]] - centre) / spread
    means = points[:components].copy()
    for _ in range(3):
        closeness = points @ means.T
        closeness -= (means**2).sum(axis=1) / 2
        nearest = closeness.argmax(axis=1)
        # Each mean counts as one point, so that no cluster is ever empty.
        means += np.column_stack([np.bincount(nearest, own, components) for own in points.T])
        means /= 1 + np.bincount(nearest, minlength=components)[:, None]
    variances = np.tile(spread.astype(float) ** 2, (components, 1))
    return Gmm(
        np.full(components, 1 / components), means * spread.astype(float) + centre, variances
    )


def _m_step(totals: Floats, centre: Floats, variance_floor: Floats) -> Gmm:
    """`totals` holds each component's share of the powers, summed over all frames."""
    counts = totals[:, -1]
    first, second = np.split(totals[:, :-1] / counts[:, None], 2, axis=1)
    return Gmm(counts / counts.sum(), first + centre, np.maximum(second - first**2, variance_floor))


def refined(
    gmm: Gmm, blocks: Blocks, n_frames: int, iterations: int, variance_floor: Floats
) -> Gmm:
    """The mixture after this many steps of EM."""
    centre = gmm.centre

    def expanded() -> Iterator[Floats]:
        return (powers for frames in blocks() for powers in _powers(frames, centre))

    held = list(expanded()) if n_frames * len(centre) <= _HELD_VALUES else None
    for _ in range(iterations):
        coefficients = gmm.coefficients(centre)
        totals = np.zeros(coefficients.shape)
        for powers in held or expanded():
            totals += kernels.run("em_totals", powers, coefficients)
        gmm = _m_step(totals.T, centre, variance_floor)
    return gmm


def fit_gmm(
    blocks: Blocks,
    n_frames: int,
    components: int,
    *,
    seed: int,
    iterations: int = 5,
    variance_floor: float = 0.01,
) -> Gmm:
    """`variance_floor` is a share of each dimension's overall variance."""
    rng = np.random.default_rng(seed)
    chosen = np.sort(rng.choice(n_frames, min(n_frames, _SEED_FRAMES), replace=False))
    gmm = initial(rows_at(blocks(), chosen), components, rng)
    return refined(gmm, blocks, n_frames, iterations, variance_floor * gmm.variances[0])


def fit_pair(frames: Floats, truth: Array, seed: int) -> GmmPair:
    """The `gmm` family's classifier: up to 64 components for each class."""

    def mixture(own: Floats) -> Gmm:
        # Neighbouring frames are nearly copies, so a component needs a few seconds of them.
        return fit_gmm(lambda: [own], len(own), int(np.clip(len(own) // 300, 1, 64)), seed=seed)

    return GmmPair(mixture(frames[truth == 1]), mixture(frames[truth == 0]))
