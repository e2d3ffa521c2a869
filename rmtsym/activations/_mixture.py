"""Classes of Gaussian data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rmtsym._core.arrays import generator, real_array
from rmtsym._core.errors import InvalidValueError, shown
from rmtsym._core.exact import integer

# Loose enough for a covariance that was estimated in single precision.
_ROUNDING = 1e-6


@dataclass(frozen=True, init=False, eq=False, repr=False)
class GaussianMixture:
    """A sample of class a is N(means[a], covariances[a]), with no hidden scaling.

    Parameters
    ----------
    means
        One row for each class.
    covariances
        One for each class: a matrix, its diagonal, or a number that multiplies the identity.
    shares
        The classes' shares or sizes; only their proportions matter. Equal by default.

    Examples
    --------
    >>> mixture = GaussianMixture([[0, 0, 0], [1, 0, 0]], [1, [1, 2, 3]], shares=[1, 3])
    >>> X, labels = mixture.sample(8, rng=0)
    >>> X.shape, labels
    ((8, 3), array([0, 0, 1, 1, 1, 1, 1, 1]))
    """

    means: np.ndarray
    covariances: np.ndarray
    shares: np.ndarray

    def __init__(self, means: Any, covariances: Any, shares: Any = None) -> None:
        means = real_array(means, "means")
        if means.ndim != 2 or means.size == 0:
            raise InvalidValueError(
                f"means must have one row for each class, got the shape {means.shape}. "
                f"Pass an array of shape (classes, dimension)."
            )
        classes, dimension = means.shape
        if isinstance(covariances, list | tuple):
            given = list(covariances)
        else:
            given = list(np.atleast_1d(real_array(covariances, "covariances")))
        if len(given) != classes:
            raise InvalidValueError(
                f"covariances must have one entry for each of the {classes} classes, got "
                f"{len(given)}. To share one, pass [covariance] * {classes}."
            )
        matrices = [_covariance(c, f"covariances[{a}]", dimension) for a, c in enumerate(given)]
        shares = np.ones(classes) if shares is None else real_array(shares, "shares")
        if shares.shape != (classes,) or (shares <= 0).any():
            raise InvalidValueError(
                f"shares must be {classes} positive numbers, got {shown(shares.tolist())}. "
                f"Pass a share or a size for each class."
            )
        values = {"means": means, "covariances": matrices, "shares": shares / shares.sum()}
        self.__setstate__(values)

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            array = np.array(value)
            array.flags.writeable = False
            object.__setattr__(self, name, array)

    def __repr__(self) -> str:
        shares = ", ".join(f"{share:.3g}" for share in self.shares)
        return f"<GaussianMixture in dimension {self.means.shape[1]} with shares {shares}>"

    def sample(self, n: int, *, rng: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """Data with one row for each of n samples, and their labels, class after class.

        The class sizes are not random: they are n times the shares, rounded to add up to n.
        """
        ends = np.rint(integer(n, "n", 1) * np.cumsum(self.shares)).astype(int)
        sizes = np.diff(ends, prepend=0)
        random = generator(rng)
        rows = [
            random.multivariate_normal(mean, covariance, size, check_valid="ignore", method="eigh")
            for mean, covariance, size in zip(self.means, self.covariances, sizes, strict=True)
        ]
        return np.vstack(rows), np.repeat(np.arange(sizes.size), sizes)


def _covariance(value: Any, name: str, dimension: int) -> np.ndarray:
    array = real_array(value, name)
    if array.shape not in ((), (dimension,), (dimension, dimension)):
        raise InvalidValueError(
            f"{name} must fit means of dimension {dimension}, got the shape {array.shape}. "
            f"Pass a {dimension}×{dimension} matrix, its diagonal, or a number."
        )
    matrix = array if array.ndim == 2 else array * np.eye(dimension)
    if np.abs(matrix - matrix.T).max() > _ROUNDING * np.abs(matrix).max():
        raise InvalidValueError(
            f"{name} must be symmetric, got {shown(value)}. If it is a factor L, pass L @ L.T."
        )
    spectrum = np.linalg.eigvalsh(matrix) if array.ndim == 2 else array
    if spectrum.min() < -_ROUNDING * spectrum.max():
        raise InvalidValueError(
            f"{name} must be positive semi-definite, got the eigenvalue {spectrum.min():.3g}. "
            f"Pass a covariance."
        )
    return (matrix + matrix.T) / 2
