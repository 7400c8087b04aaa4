"""The `network` and `encoder` families: linear heads on a frozen network's frames."""

import numpy as np

from nonlex.arrays import Array, Floats
from nonlex.models.linear import Linear, scaling

# How firmly an adapted head is held to the one that it starts from.
_PULL = 100.0
_RIDGE = 100.0
_SHRINKAGE = 0.05


def fit_logistic(
    frames: Floats,
    targets: Array,
    penalty: float,
    weights: Floats | None = None,
    prior: Linear | None = None,
) -> Linear:
    """The head with the least weighted cross-entropy against `targets`, which lie in [0, 1].

    `penalty` is the precision of a Gaussian around `prior`, or around zero, for the weights of
    standardised frames. scikit-learn offers neither a prior's mean nor soft targets.
    """
    from scipy.optimize import minimize
    from scipy.special import expit

    prior = prior or Linear(np.zeros(frames.shape[1], np.float32), 0.0)
    weights = np.ones(len(frames)) if weights is None else weights
    centre, spread = scaling(frames)
    standardised = frames - centre.astype(np.float32)
    standardised /= spread.astype(np.float32)
    start, total = prior.score(frames).astype(float), weights.sum()
    # The bias is held only enough to stay finite where one class is absent.
    precisions = np.append(np.full(frames.shape[1], penalty), penalty / 100)

    def loss(change: Floats) -> tuple[float, Floats]:
        logits = start + standardised @ change[:-1].astype(np.float32) + change[-1]
        errors = weights * (expit(logits) - targets)
        value = weights @ (np.logaddexp(0, logits) - targets * logits) + precisions @ change**2 / 2
        slope = np.append(errors.astype(np.float32) @ standardised, errors.sum())
        return value / total, (slope + precisions * change) / total

    options = {"maxiter": 100, "ftol": 1e-6, "gtol": 1e-6}
    change = minimize(
        loss, np.zeros(len(precisions)), jac=True, method="L-BFGS-B", options=options
    ).x
    slope = change[:-1] / spread
    bias = prior.bias + change[-1] - slope @ centre
    return Linear((prior.weights + slope).astype(np.float32), float(bias))


def fit_discriminant(frames: Floats, truth: Array, seed: int) -> Linear:
    """Fisher's discriminant, as the head for a new label.

    It takes only their mean from the label's frames, and the covariance from all the others. So
    it needs fewer events than logistic regression, which fits the very frames that it is shown.
    """
    others, target = frames[truth == 0], frames[truth == 1].mean(axis=0, dtype=float)
    centre, spread = scaling(others)
    others -= centre.astype(np.float32)
    covariance = others.T @ others / len(others) + np.diag(_SHRINKAGE * spread**2)
    weights = np.linalg.solve(covariance, target - centre)
    return Linear(weights.astype(np.float32), float(-weights @ (target + centre) / 2))


def fit_regression(frames: Floats, truth: Array, seed: int) -> Linear:
    """Logistic regression, for frames too wide to estimate their covariance."""
    return fit_logistic(frames, truth, _RIDGE)


def adapt_head(prior: Linear, frames: Floats, targets: Floats, weights: Floats) -> Linear:
    """A head that departs from `prior`, whose scores are log-odds, as far as the frames demand."""
    return fit_logistic(frames, targets, _PULL, weights, prior)


def in_context(head: Linear) -> Linear:
    """The same head for the set `network_context`, whose middle third is the frame itself."""
    return Linear(np.pad(head.weights, len(head.weights)), head.bias)
