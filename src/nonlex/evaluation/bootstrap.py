"""A seeded bootstrap over groups. Equal seeds draw equal groups, which pairs two detectors."""

import numpy as np

from nonlex.arrays import Array, Floats


def resample_weights(n_units: int, seed: int, rounds: int = 1000) -> Array:
    """(rounds, n_units): how often each round draws each unit."""
    if not n_units:
        return np.zeros((rounds, 0), int)
    return np.random.default_rng(seed).multinomial(n_units, np.full(n_units, 1 / n_units), rounds)


def interval(values: Floats) -> tuple[float, float]:
    """The central 95% of the rounds in which the measure was defined."""
    defined = np.asarray(values)[np.isfinite(values)]
    if not len(defined):
        return np.nan, np.nan
    low, high = np.percentile(defined, [2.5, 97.5])
    return float(low), float(high)
