"""Classes of Gaussian data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from rmtsym._core.arrays import generator, real_array
from rmtsym._core.errors import InvalidValueError, TooLargeError, shown
from rmtsym._core.exact import integer
from rmtsym._core.sampling import MAX_SIDE
from rmtsym._core.types import Seed

# Loose enough for a covariance that was estimated in single precision.
_ROUNDING = 1e-6
_MOST_ENTRIES = 2 * MAX_SIDE**2  # of all the covariances, which are held as matrices


@dataclass(frozen=True, init=False, eq=False, repr=False)
class GaussianMixture:
    """Classes of Gaussian data: a sample of class a is N(means[a], covariances[a]).

    Nothing is rescaled by the dimension.

    Parameters
    ----------
    means : array_like
        One row for each class.
    covariances : sequence of array_like
        One for each class: a matrix, its diagonal, or a number that multiplies the identity.
    shares : array_like, optional
        The classes' fractions or sizes; only their proportions matter. Equal by default.

    Raises
    ------
    ValueError
        If the shapes do not match, a covariance is not symmetric and positive semi-definite, or a
        share is not positive.

    Examples
    --------
    >>> import rmtsym as rmt
    >>> mixture = rmt.GaussianMixture([[0, 0, 0], [1, 0, 0]], [1, [1, 2, 3]], shares=[1, 3])
    >>> X, labels = mixture.sample(8, rng=0)
    >>> X.shape, labels
    ((8, 3), array([0, 0, 1, 1, 1, 1, 1, 1]))
    """

    means: np.ndarray
    covariances: np.ndarray
    shares: np.ndarray

    def __init__(
        self,
        means: ArrayLike,
        covariances: ArrayLike | Sequence[ArrayLike],
        shares: ArrayLike | None = None,
    ) -> None:
        means = real_array(means, "means")
        if means.ndim != 2 or means.size == 0:
            raise InvalidValueError(
                f"means must have one row for each class, got the shape {means.shape}. "
                f"Pass an array of shape (classes, dimension)."
            )
        classes, dimension = means.shape
        _check_size(classes, dimension, "means")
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

    @classmethod
    def from_data(cls, X: ArrayLike, labels: ArrayLike) -> Self:
        """The mixture with the sample means, covariances and shares of labelled data.

        Sampling noise makes classes look further apart than they are, unless each has many more
        samples than X has columns.

        Parameters
        ----------
        X : array_like
            One row for each sample.
        labels : array_like
            The class of each row, as numbers or strings.

        Returns
        -------
        GaussianMixture
            Its classes are in the sorted order of their labels.

        Raises
        ------
        ValueError
            If a label is missing, the rows and labels differ in number, or a class has one row.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> mixture = rmt.GaussianMixture.from_data([[0], [2], [5], [7], [9]], list("aabbb"))
        >>> mixture.means.ravel(), mixture.covariances.ravel()
        (array([1., 7.]), array([2., 4.]))
        """
        X, labels = real_array(X, "X"), np.asarray(labels)
        if X.ndim != 2 or not X.size or labels.shape != X.shape[:1]:
            raise InvalidValueError(
                f"X must have one row for each of the labels, got the shapes {X.shape} and "
                f"{labels.shape}."
            )
        if any(label is None or label != label for label in labels.tolist()):
            raise InvalidValueError("labels must not be missing, got NaN or None. Drop those rows.")
        names, sizes = np.unique(labels, return_counts=True)
        if sizes.min() < 2:
            raise InvalidValueError(
                f"labels must name each class at least twice, got {names[sizes.argmin()]} once. "
                f"Drop that row."
            )
        _check_size(len(names), X.shape[1], "X")
        classes = [X[labels == name] for name in names]
        covariances = [np.atleast_2d(np.cov(rows.T)) for rows in classes]
        return cls([rows.mean(axis=0) for rows in classes], covariances, sizes)

    def __getstate__(self) -> dict[str, np.ndarray]:
        return {"means": self.means, "covariances": self.covariances, "shares": self.shares}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            array = np.array(value)
            array.flags.writeable = False
            object.__setattr__(self, name, array)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, GaussianMixture):
            return NotImplemented
        return all(map(np.array_equal, self.__getstate__().values(), other.__getstate__().values()))

    def __hash__(self) -> int:
        return hash((self.means.shape, *self.shares))

    def __repr__(self) -> str:
        shares = ", ".join(f"{share:.3g}" for share in self.shares)
        return f"<GaussianMixture in dimension {self.means.shape[1]} with shares {shares}>"

    def sample(self, n: int, *, rng: Seed = None) -> tuple[np.ndarray, np.ndarray]:
        """Draw labelled data, class after class.

        The class sizes are not random: they are n times the shares, rounded to add up to n.

        Parameters
        ----------
        n : int
            The number of samples.
        rng : int or numpy.random.Generator, optional
            The seed or the generator. By default each call draws afresh.

        Returns
        -------
        X : ndarray
            One row for each sample.
        labels : ndarray of int
            The class of each row, counted from 0.

        Raises
        ------
        TooLargeError
            If X would have more than 4·10⁸ entries.

        Examples
        --------
        >>> import numpy as np, rmtsym as rmt
        >>> X, labels = rmt.GaussianMixture([[-5], [5]], [1, 1]).sample(4, rng=0)
        >>> np.sign(X).ravel(), labels
        (array([-1., -1.,  1.,  1.]), array([0, 0, 1, 1]))
        """
        if (n := integer(n, "n", 1)) > (most := MAX_SIDE**2 // self.means.shape[1]):
            raise TooLargeError(
                f"n is {n}, and the limit in this dimension is {most}. Draw several samples."
            )
        ends = np.rint(n * np.cumsum(self.shares)).astype(int)
        sizes = np.diff(ends, prepend=0)
        random = generator(rng)
        rows = [
            mean + random.standard_normal((size, len(mean))) @ factor.T
            for mean, factor, size in zip(self.means, self._factors, sizes, strict=True)
        ]
        return np.vstack(rows), np.repeat(np.arange(sizes.size), sizes)

    @cached_property
    def _factors(self) -> np.ndarray:
        variances, axes = np.linalg.eigh(self.covariances)
        return axes * np.sqrt(np.abs(variances))[:, None, :]


def _check_size(classes: int, dimension: int, name: str) -> None:
    if dimension > MAX_SIDE or classes * dimension**2 > _MOST_ENTRIES:
        raise TooLargeError(
            f"{name} has {dimension} columns, and the limits are {MAX_SIDE} columns and "
            f"{_MOST_ENTRIES:.0e} entries in the {classes} covariances. Project the data on fewer."
        )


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
