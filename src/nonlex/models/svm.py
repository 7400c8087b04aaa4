"""RBF support vector machines (Brandt et al., 3.3), fitted by one of three solvers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from nonlex.arrays import Array, Floats
from nonlex.errors import NonlexError
from nonlex.features.sampling import draw_balanced
from nonlex.models import kernels
from nonlex.models.linear import scaling

# C, and epsilon: the solver's stopping tolerance.
Point = tuple[float, float]
_KERNEL_BLOCK = 1 << 17
_MOST_STEPS = 10_000_000
# The kernel is computed in float32, so a smaller tolerance could never be met.
_ROUNDING = 1e-6


@dataclass(frozen=True, eq=False)
class Projection:
    """Standardising and PCA as one matrix."""

    centre: Floats
    matrix: Floats

    def __call__(self, frames: Floats) -> Floats:
        return (frames - self.centre) @ self.matrix


def fit_projection(frames: Floats, variance: float | None) -> Projection:
    """Standardising, and then PCA if a share of the `variance` is to be kept.

    Each kept component is scaled to unit variance, as by dlib's `vector_normalizer_pca`.
    """
    centre, spread = scaling(frames)
    matrix = np.diag(1 / spread)
    if variance is not None and np.ptp(frames, axis=0).any():
        from sklearn.decomposition import PCA

        pca = PCA(variance, svd_solver="covariance_eigh").fit((frames - centre) / spread)
        matrix = matrix @ pca.components_.T / np.sqrt(pca.explained_variance_)
    return Projection(centre.astype(np.float32), matrix.astype(np.float32))


def _exponents(vectors: Floats, gamma: float) -> Floats:
    """The matrix that takes [x, |x|^2, 1] to -gamma |x - v|^2 for every vector v."""
    rows = [2 * vectors.T, -np.ones(len(vectors)), -np.square(vectors).sum(axis=1)]
    return np.ascontiguousarray(np.vstack(rows) * gamma, np.float32)


def _kernel(points: Floats, exponents: Floats) -> Floats:
    terms = np.ones((points.shape[1] + 2, len(points)), np.float32)
    terms[:-2], terms[-2] = points.T, np.einsum("ij,ij->i", points, points)
    return kernels.run("rbf", terms, exponents)


@dataclass(frozen=True, eq=False)
class Svm:
    """`weights` is (vectors,), or (vectors, points) for a grid of SVMs that share one kernel."""

    projection: Projection
    vectors: Floats
    weights: Floats
    bias: Floats
    gamma: float

    @cached_property
    def _exponents(self) -> Floats:
        return _exponents(self.vectors, self.gamma)

    def score(self, frames: Floats) -> Floats:
        points = self.projection(frames)
        scores = np.empty((len(points), *self.weights.shape[1:]), np.float32)
        step = max(64, _KERNEL_BLOCK // max(1, len(self.vectors)))
        for start in range(0, len(points), step):
            block = slice(start, start + step)
            scores[block] = _kernel(points[block], self._exponents) @ self.weights
        return scores + self.bias

    def point(self, index: int) -> "Svm":
        """One SVM of a grid."""
        used = self.weights[:, index] != 0
        weights, bias = self.weights[used, index], self.bias[index : index + 1]
        return replace(self, vectors=self.vectors[used], weights=weights, bias=bias)


def _smo(
    distances: Floats, signs: Array, c: float, tolerances: Sequence[float]
) -> Iterator[tuple[Floats, float]]:
    """The weights and the bias at each of the falling `tolerances`. `distances` is 1 - kernel.

    This is libsvm's method: sequential minimal optimisation with second-order working sets (Fan,
    Chen and Lin, 2005). A tolerance only says when to stop, so one run passes through them all.
    """
    weights = [0.0] * len(signs)
    lowest, highest = (np.where(signs == side, side * c, 0).tolist() for side in (-1, 1))
    # Each point's error, among those whose weight can rise and among those whose weight can fall.
    errors = np.where([signs > 0, signs < 0], signs, [[-np.inf], [np.inf]])
    errors = errors.astype(np.float32 if min(tolerances) >= 1e-3 else np.float64)
    (rising, falling), (gains, scratch) = errors, np.empty_like(errors)
    for least in (max(tolerance, _ROUNDING) for tolerance in tolerances):
        for _ in range(_MOST_STEPS):
            i = rising.argmax()
            np.subtract(top := rising[i], falling, out=gains)
            j = np.divide(gains, np.sqrt(row := distances[i], out=scratch), out=scratch).argmax()
            if (gain := gains.item(j)) < least and gains.max() < least:
                break
            room_i, room_j = highest[i] - weights[i], weights[j] - lowest[j]
            step = min(gain / (2 * row.item(j)), room_i, room_j)
            weights[i] = weights[i] + step if step < room_i else highest[i]
            weights[j] = weights[j] - step if step < room_j else lowest[j]
            falling[i], rising[j] = top, falling[j]
            if step == room_i:
                rising[i] = -np.inf
            if step == room_j:
                falling[j] = np.inf
            np.multiply(np.subtract(row, distances[j], out=scratch), step, out=scratch)
            rising += scratch
            falling += scratch
        free = rising[rising == falling]
        yield np.array(weights), float(free.mean() if len(free) else (top + falling.min()) / 2)


def _solve_smo(
    points: Floats, signs: Array, gamma: float, grid: Sequence[Point]
) -> tuple[Floats, Floats]:
    distances = np.empty((len(points), len(points)), np.float32)
    exponents, least = _exponents(points, gamma), np.full(len(points), _ROUNDING / 10, np.float32)
    for start in range(0, len(points), 64):
        block = _kernel(points[start : start + 64], exponents)
        np.maximum(1 - block, least, out=distances[start : start + 64])
    solved = {}
    for c in {c for c, _ in grid}:
        tolerances = sorted({epsilon for own, epsilon in grid if own == c}, reverse=True)
        for epsilon, solution in zip(
            tolerances, _smo(distances, signs, c, tolerances), strict=True
        ):
            solved[c, epsilon] = solution
    weights, bias = zip(*(solved[c, epsilon] for c, epsilon in grid), strict=True)
    return np.transpose(weights), np.array(bias)


def _solve_sklearn(
    points: Floats, signs: Array, gamma: float, grid: Sequence[Point]
) -> tuple[Floats, Floats]:
    from sklearn import config_context
    from sklearn.svm import SVC

    kernel = np.empty((len(points), len(points)))
    exponents = _exponents(points, gamma)
    for start in range(0, len(points), 128):
        kernel[start : start + 128] = _kernel(points[start : start + 128], exponents)
    weights, bias = np.zeros((len(points), len(grid))), np.zeros(len(grid))
    with config_context(assume_finite=True, skip_parameter_validation=True):
        for i, (c, epsilon) in enumerate(grid):
            # A cache or shrinking only slows libsvm down when the kernel is already there.
            svc = SVC(
                kernel="precomputed", C=c, tol=epsilon, gamma=gamma, shrinking=False, cache_size=2
            )
            svc.fit(kernel, signs)
            weights[svc.support_, i], bias[i] = svc.dual_coef_[0], svc.intercept_[0]
    return weights, bias


def _solve_dlib(
    points: Floats, signs: Array, gamma: float, grid: Sequence[Point]
) -> tuple[Floats, Floats]:
    try:
        import dlib
    except ImportError as error:
        raise NonlexError(
            "svm.solver is dlib, which is not installed. "
            "Use the environment in environment.yml, or set svm.solver to smo."
        ) from error

    rows = [tuple(row) for row in points.tolist()]
    index = {row: i for i, row in enumerate(rows)}
    samples = dlib.vectors([dlib.vector(list(row)) for row in rows])
    labels = dlib.array(signs.astype(float).tolist())
    weights, bias = np.zeros((len(points), len(grid))), np.zeros(len(grid))
    for i, (c, epsilon) in enumerate(grid):
        trainer = dlib.svm_c_trainer_radial_basis()
        trainer.gamma, trainer.epsilon = gamma, epsilon
        trainer.set_c(c)
        decision = trainer.train(samples, labels)
        for vector, alpha in zip(decision.basis_vectors, decision.alpha, strict=True):
            weights[index[tuple(vector)], i] += alpha
        bias[i] = -decision.b
    return weights, bias


SOLVERS = {"smo": _solve_smo, "sklearn": _solve_sklearn, "dlib": _solve_dlib}


def fit_svm_grid(
    frames: Floats,
    truth: Array,
    gamma: float,
    grid: Sequence[Point],
    *,
    variance: float | None = None,
    solver: str = "smo",
) -> Svm:
    """One SVM for each point of the grid. Memory grows with the square of the frames."""
    projection = fit_projection(frames, variance)
    points = projection(frames).astype(np.float32)
    weights, bias = SOLVERS[solver](points, np.where(truth == 1, 1, -1), gamma, grid)
    used = weights.any(axis=1)
    return Svm(
        projection, points[used], weights[used].astype(np.float32), bias.astype(np.float32), gamma
    )


def fit_balanced(frames: Floats, truth: Array, seed: int) -> Svm:
    """The `svm` family's classifier: Brandt et al.'s best setting for stacked MFCCs (Table 5)."""
    rows = draw_balanced(truth, 4000, seed)
    return fit_svm_grid(frames[rows], truth[rows], 0.005, [(1, 0.5)], variance=0.95).point(0)
