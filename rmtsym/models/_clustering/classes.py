"""A Gaussian mixture as the expansions of a kernel see it."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from rmtsym._core.errors import InvalidTypeError, InvalidValueError, shown
from rmtsym.activations import GaussianMixture

_LEAST_DIMENSION = 10
_EQUAL = 1e-12  # relatively, for the entries and the eigenvalues of a covariance


class Axes(NamedTuple):
    """The distinct eigenvalues of the pooled covariance, and the class means in their spaces."""

    variances: np.ndarray
    counts: np.ndarray
    means: np.ndarray  # √cₐ·(μₐ − μ°), with a column for each direction that the means span
    along: np.ndarray  # the eigenvalue of each of those directions


@dataclass(frozen=True, eq=False)
class Classes:
    """Class a has the share cₐ, the mean μ° + means[a], and the covariance sizes[a]·shapes[a].

    All shapes have the trace of the pooled covariance. As the dimension p grows, the means stay
    bounded, sizes − 1 shrinks like 1/√p, and the shapes approach each other like p^(−decay).
    """

    shares: np.ndarray
    means: np.ndarray
    sizes: np.ndarray
    shapes: np.ndarray
    decay: float

    @property
    def dimension(self) -> int:
        return self.means.shape[1]

    @cached_property
    def pooled(self) -> np.ndarray:
        return np.tensordot(self.shares, self.shapes, 1)

    @cached_property
    def variance(self) -> float:
        """tr C°/p."""
        return float(np.trace(self.pooled)) / self.dimension

    @cached_property
    def second_moment(self) -> float:
        """tr C°²/p."""
        return float(np.vdot(self.pooled, self.pooled)) / self.dimension

    @property
    def effective_dimension(self) -> float:
        return self.dimension * self.variance**2 / self.second_moment

    @property
    def traces(self) -> np.ndarray:
        """tr (Cₐ − C°)/√p."""
        return (self.sizes - 1) * self.variance * self.dimension**0.5

    @cached_property
    def contrasts(self) -> np.ndarray:
        """tr (Cₐ − C°)(C_b − C°)/p, for the shapes."""
        differences = (self.shapes - self.pooled).reshape(len(self.shares), -1)
        return differences @ differences.T / self.dimension

    @property
    def alike(self) -> bool:
        return bool(self.contrasts.max() <= _EQUAL**2 * self.second_moment)

    @cached_property
    def diagonals(self) -> np.ndarray | None:
        """Those of the shapes, if they have nothing else."""
        diagonals = np.diagonal(self.shapes, axis1=1, axis2=2)
        return diagonals if np.count_nonzero(diagonals) == np.count_nonzero(self.shapes) else None

    @cached_property
    def axes(self) -> Axes:
        means = np.sqrt(self.shares)[:, None] * self.means
        if self.diagonals is None:
            values, vectors = np.linalg.eigh(self.pooled)
            means = means @ vectors
        else:
            order = np.argsort(self.pooled.diagonal())
            values, means = self.pooled.diagonal()[order], means[:, order]
        values = np.where(values > _EQUAL * values[-1], values, 0)
        cuts = np.flatnonzero(np.diff(values) > _EQUAL * values[-1]) + 1
        variances = np.array([np.median(equal) for equal in np.split(values, cuts)])
        spans = [
            np.transpose(np.linalg.qr(part.T, mode="r")) for part in np.split(means, cuts, axis=1)
        ]
        along = np.repeat(variances, [span.shape[1] for span in spans])
        return Axes(variances, np.diff(np.r_[0, cuts, len(values)]), np.hstack(spans), along)

    @lru_cache(maxsize=1)  # noqa: B019 (it holds one object)
    def block(self, copies: int) -> GaussianMixture:
        """The mixture whose copies, side by side, are these classes in a higher dimension."""
        sizes = 1 + (self.sizes - 1) / copies**0.5
        shapes = self.pooled + (self.shapes - self.pooled) / copies**self.decay
        return GaussianMixture(self.means / copies**0.5, sizes[:, None, None] * shapes, self.shares)


def require_mixture(mixture: Any) -> None:
    if not isinstance(mixture, GaussianMixture):
        raise InvalidTypeError(
            f"mixture must be a GaussianMixture, got {shown(mixture)}. Pass "
            f"GaussianMixture(means, covariances), or GaussianMixture.from_data(X, labels)."
        )


def copies_of(mixture: GaussianMixture, n: int) -> int:
    """How many times a simulation in dimension n repeats the mixture."""
    copies, left = divmod(n, mixture.means.shape[1])
    if left:
        raise InvalidValueError(
            f"n is the dimension, and must be a multiple of the mixture's "
            f"{mixture.means.shape[1]}, got {n}."
        )
    return copies


@lru_cache(maxsize=2)
def for_distances(mixture: GaussianMixture) -> Classes:
    """Shapes may differ at order one. Traces may not, so they are set apart."""
    means, sizes = _close_classes(mixture)
    return _checked(Classes(mixture.shares, means, sizes, mixture.covariances / _each(sizes), 0))


@lru_cache(maxsize=2)
def for_inner_products(mixture: GaussianMixture) -> Classes:
    """The covariances differ by little, and their traces play no part of their own."""
    means, sizes = _close_classes(mixture)
    return _checked(Classes(mixture.shares, means, sizes**0, mixture.covariances, 1 / 4))


@lru_cache(maxsize=2)
def for_directions(mixture: GaussianMixture) -> Classes:
    """Squared cosines see only E xxᵀ, and not its scale."""
    means = mixture.means
    moments = mixture.covariances + means[:, :, None] * means[:, None, :]
    sizes = _traces(moments) / means.shape[1]
    return _checked(Classes(mixture.shares, 0 * means, sizes**0, moments / _each(sizes), 1 / 4))


def _each(sizes: np.ndarray) -> np.ndarray:
    return sizes[:, None, None]


def _traces(covariances: np.ndarray) -> np.ndarray:
    traces = np.trace(covariances, axis1=1, axis2=2)
    if not 1e-50 < traces.min() <= traces.max() < 1e50:
        raise InvalidValueError(
            f"mixture must have covariances with traces between 1e-50 and 1e50, got "
            f"{traces.tolist()}. Pass classes with some spread, in moderate units."
        )
    return traces


def _close_classes(mixture: GaussianMixture) -> tuple[np.ndarray, np.ndarray]:
    """The centred means, and the traces over their mean."""
    means, traces = mixture.means - mixture.shares @ mixture.means, _traces(mixture.covariances)
    total = mixture.shares @ traces
    if (apart := (np.sum(means**2, axis=1) + np.abs(traces - total)).max() / total) > 1 / 2:
        raise InvalidValueError(
            f"mixture must have classes whose means and traces differ by much less than the trace, "
            f"got {apart:.0%} of it, and the limit is 50%. The kernel cannot be expanded around "
            f"one point for classes so far apart."
        )
    return means, traces / total


def _checked(classes: Classes) -> Classes:
    if classes.effective_dimension < _LEAST_DIMENSION * (1 - _EQUAL):
        raise InvalidValueError(
            f"mixture must spread its variance over at least {_LEAST_DIMENSION} dimensions, got "
            f"(tr C)²/tr C² = {classes.effective_dimension:.3g}. Distances do not concentrate in "
            f"fewer."
        )
    if classes.decay and (apart := classes.contrasts.max() / classes.second_moment) > 1 / 2:
        raise InvalidValueError(
            f"mixture must have covariances that are close to their mean C, got tr (Cₐ − C)² = "
            f"{apart:.0%} of tr C², and the limit is 50%. Use LaplacianClustering."
        )
    return classes
