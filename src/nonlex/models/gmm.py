"""Diagonal Gaussian mixtures, fitted and scored in float32 blocks.

A frame's log density under every component is one matrix product with [x, x^2, 1], and so are
the statistics that EM needs.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nonlex.arrays import Floats

# Gives the (frames, dimensions) pieces of the training data, anew on each call.
Blocks = Callable[[], Iterable[Floats]]
BLOCK = 2000
_SEED_FRAMES = 16_384


@dataclass(frozen=True, eq=False)
class Gmm:
    """`weights` is (components,); `means` and `variances` are (components, dimensions)."""

    weights: Floats
    means: Floats
    variances: Floats

    @cached_property
    def _centre(self) -> Floats:
        # Squares of centred frames keep their precision in float32.
        return (self.weights @ self.means).astype(np.float32)

    @cached_property
    def _coefficients(self) -> Floats:
        means, precision = self.means - self._centre, 1 / self.variances
        spread = (means**2 * precision + np.log(2 * np.pi * self.variances)).sum(axis=1)
        constant = np.log(self.weights) - spread / 2
        return np.hstack([means * precision, -precision / 2, constant[:, None]], dtype=np.float32)

    def _e_steps(self, frames: Floats) -> Iterator[tuple[Floats, Floats, Floats]]:
        """Per block, with frames as columns: [x, x^2, 1], densities / exp(peak), and the peak."""
        size = frames.shape[1]
        for start in range(0, len(frames), BLOCK):
            block = frames[start : start + BLOCK]
            powers = np.empty((2 * size + 1, len(block)), np.float32)
            np.subtract(block.T, self._centre[:, None], out=powers[:size])
            np.square(powers[:size], out=powers[size:-1])
            powers[-1] = 1
            density = self._coefficients @ powers
            peak = density.max(axis=0)
            # Smaller values would become subnormal numbers, which slow the processor down.
            np.maximum(density, peak - 50, out=density)
            density -= peak
            yield powers, np.exp(density, out=density), peak

    def log_likelihood(self, frames: Floats) -> Floats:
        pieces = [peak + np.log(density.sum(axis=0)) for _, density, peak in self._e_steps(frames)]
        return np.concatenate([np.empty(0, np.float32), *pieces])

    def em_step(self, blocks: Iterable[Floats], variance_floor: Floats) -> "Gmm":
        totals = np.zeros(self._coefficients.shape)
        for frames in blocks:
            for powers, density, _ in self._e_steps(frames):
                smaller = min(powers, density, key=len)
                smaller *= 1 / density.sum(axis=0)
                totals += density @ powers.T
        counts = totals[:, -1]
        first, second = np.split(totals[:, :-1] / counts[:, None], 2, axis=1)
        variances = np.maximum(second - first**2, variance_floor)
        return Gmm(counts / counts.sum(), first + self._centre, variances)


@dataclass(frozen=True, eq=False)
class GmmPair:
    """Scores a frame by its log-likelihood ratio (Krikke and Truong, 4.3)."""

    target: Gmm
    other: Gmm

    def log_likelihoods(self, frames: Floats) -> Floats:
        """(frames, 2): under the target's mixture, and under the other."""
        return np.stack([gmm.log_likelihood(frames) for gmm in (self.target, self.other)], axis=1)

    def score(self, frames: Floats) -> Floats:
        return self.target.log_likelihood(frames) - self.other.log_likelihood(frames)


def _seed_frames(blocks: Blocks, n_frames: int, rng: np.random.Generator) -> Floats:
    chosen = np.sort(rng.choice(n_frames, min(n_frames, _SEED_FRAMES), replace=False))
    pieces, start = [], 0
    for block in blocks():
        first, last = np.searchsorted(chosen, [start, start + len(block)])
        pieces.append(block[chosen[first:last] - start])
        start += len(block)
    return np.concatenate(pieces)


def initial(frames: Floats, components: int, rng: np.random.Generator) -> Gmm:
    """Means from three rounds of k-means on standardised frames; all share the data's variance."""
    centre, spread = frames.mean(axis=0), np.maximum(frames.std(axis=0), 1e-4)
    points = rng.permutation((frames - centre) / spread)[: 32 * components]
    means = points[:components].copy()
    for _ in range(3):
        nearest = (points @ means.T - (means**2).sum(axis=1) / 2).argmax(axis=1)
        # Each mean counts as one point, so that no cluster is ever empty.
        np.add.at(means, nearest, points)
        means /= 1 + np.bincount(nearest, minlength=components)[:, None]
    variances = np.tile(spread.astype(float) ** 2, (components, 1))
    return Gmm(
        np.full(components, 1 / components), means * spread.astype(float) + centre, variances
    )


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
    gmm = initial(_seed_frames(blocks, n_frames, rng), components, rng)
    floor = variance_floor * gmm.variances[0]
    for _ in range(iterations):
        gmm = gmm.em_step(blocks(), floor)
    return gmm
