"""The eigenvalues of a population's covariance, and the best estimate of that matrix."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from rmtsym._core.errors import InvalidValueError
from rmtsym.inference._averaging import MAX_GROUPS, estimate
from rmtsym.inference._sample import Sample, of_data, of_eigenvalues
from rmtsym.laws import Atoms, Law

_MISFIT = 1.6  # the χ² for each eigenvalue, beyond chance, at which no model fits
_UNEVEN = 0.05  # the relative variance of the rows' squared scales that costs accuracy


@dataclass(frozen=True, eq=False, repr=False)
class PopulationEstimate:
    """What `population` found: the spectrum of the true covariance, and estimates of the matrix.

    Parameters
    ----------
    eigenvalues : ndarray
        The population's, rising. A constant column gives a 0.
    doubts : tuple of str
        Each reason not to trust the estimate.

    Other Parameters
    ----------------
    _sample, _variances : object
        Private state, which `population` fills in. Do not call this class directly.

    Examples
    --------
    >>> import numpy as np, rmtsym as rmt
    >>> X = np.random.default_rng(0).standard_normal((200, 20))
    >>> found = rmt.inference.population(2 * X)
    >>> round(float(np.median(found.eigenvalues))), found.trusted
    (4, True)
    """

    eigenvalues: np.ndarray
    doubts: tuple[str, ...]
    _sample: Sample
    _variances: np.ndarray  # along each sample eigenvector, and then in the null space

    @property
    def trusted(self) -> bool:
        """Whether the data look as the method assumes."""
        return not self.doubts

    def law(self) -> Law:
        """The estimated spectrum of the population, as a law.

        Returns
        -------
        Law
            The `eigenvalues` as atoms.

        Examples
        --------
        >>> import numpy as np, rmtsym as rmt
        >>> X = np.random.default_rng(0).standard_normal((200, 20))
        >>> found = rmt.inference.population(2 * X)
        >>> round(float(found.law().mean()))
        4
        """
        return Atoms(self.eigenvalues)

    def covariance(self) -> np.ndarray:
        """The matrix with the sample's eigenvectors that is nearest the truth, in Frobenius norm.

        Each sample eigenvalue is shrunk by the formula of Ledoit and Péché (2011).

        Returns
        -------
        ndarray
            The estimate of the covariance, of shape (columns, columns).

        Raises
        ------
        ValueError
            If only eigenvalues were given.

        Examples
        --------
        >>> import numpy as np, rmtsym as rmt
        >>> X = np.random.default_rng(0).standard_normal((200, 20))
        >>> found = rmt.inference.population(2 * X)
        >>> found.covariance()[:2, :2].round().astype(int).tolist()
        [[4, 0], [0, 4]]
        """
        return self._sample.matrix(self._variances)

    def precision(self) -> np.ndarray:
        """The inverse of `covariance`.

        Returns
        -------
        ndarray
            The estimate of the precision matrix, of shape (columns, columns).

        Raises
        ------
        ValueError
            If only eigenvalues were given, or a column is constant or a combination of others.

        Examples
        --------
        >>> import numpy as np, rmtsym as rmt
        >>> X = np.random.default_rng(0).standard_normal((200, 20))
        >>> found = rmt.inference.population(2 * X)
        >>> bool(np.allclose(found.precision() @ found.covariance(), np.eye(20)))
        True
        """
        if not self.eigenvalues.all():
            raise InvalidValueError(
                f"the covariance is singular, as {(self.eigenvalues == 0).sum()} columns of X are "
                f"constant or are combinations of others. Drop them."
            )
        return self._sample.matrix(1 / self._variances)

    def __repr__(self) -> str:
        low, *_, high = *self.eigenvalues, self.eigenvalues[-1]
        head = f"{len(self.eigenvalues)} population eigenvalues, from {low:.4g} to {high:.4g}"
        return "\n".join([head, *(f"Not to be trusted: {doubt}" for doubt in self.doubts)])


def population(
    X: ArrayLike | None = None,
    *,
    eigenvalues: ArrayLike | None = None,
    samples: int | None = None,
    center: bool = True,
) -> PopulationEstimate:
    """Estimate the spectrum of the true covariance from data, and with it the covariance itself.

    A sample's eigenvalues spread far more than the population's, unless the rows far outnumber
    the columns. This undoes that, for any shape. It fits several models of the population through
    Marchenko and Pastur's equation, averages them, and then shrinks each eigenvalue by the formula
    of Ledoit and Péché (2011).

    Parameters
    ----------
    X : array_like, optional
        One row for each sample. The rows must be independent and alike.
    eigenvalues : array_like, optional
        In place of X: all eigenvalues of a sample covariance, zeros included.
    samples : int, optional
        With ``eigenvalues``: their degrees of freedom. That is one fewer than the rows, if the
        columns were centred.
    center : bool
        Whether to subtract the mean of each column of X.

    Returns
    -------
    PopulationEstimate
        It has the population's ``eigenvalues``, and the shrunk ``covariance()``.

    Raises
    ------
    ValueError
        Unless either X is given, or both ``eigenvalues`` and ``samples``.

    Warns
    -----
    UserWarning
        If the rows have heavy tails or uneven scales, or no model fits. ``trusted`` is then false.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).standard_normal((300, 100)) * np.repeat([1, 3], 50)
    >>> np.linalg.eigvalsh(np.cov(X.T))[[0, -1]].round(1)
    array([ 0.3, 17.7])
    >>> population(X).eigenvalues[[0, -1]].round()
    array([1., 9.])
    """
    if (X is None) == (eigenvalues is None) or (samples is None) != (eigenvalues is None):
        raise InvalidValueError("population needs either X, or both eigenvalues= and samples=.")
    found = estimated(of_eigenvalues(eigenvalues, samples) if X is None else of_data(X, center))
    if found.doubts:
        warnings.warn(f"the estimate cannot be trusted: {' '.join(found.doubts)}", stacklevel=2)
    return found


def estimated(sample: Sample) -> PopulationEstimate:
    values, variances, misfit = estimate(sample.eigenvalues, sample.side, sample.samples)
    values = np.r_[np.zeros(sample.columns - sample.side), np.sort(values)]
    values.flags.writeable = False
    return PopulationEstimate(values, tuple(_doubts(sample, values, misfit)), sample, variances)


def _doubts(sample: Sample, values: np.ndarray, misfit: float) -> Iterator[str]:
    if misfit > _MISFIT + 6 / min(len(sample.eigenvalues), MAX_GROUPS) ** 0.5:
        yield "No population explains the eigenvalues, so the rows may depend on each other."
    if sample.memory:
        yield f"Each row has a correlation of {sample.memory:.2g} with the next. Thin them out."
    if sample.repeats:
        yield f"{sample.repeats} of the columns repeat others. Drop them."
    if sample.is_sparse:
        yield (
            "Many columns rest on a few rows each, as in sparse data, so the least eigenvalues may "
            "be far too small. Drop columns that seldom vary."
        )
    if sample.norms is not None:
        # Independent entries give the squared norms this relative variance, if they are Gaussian.
        expected = 2 * ((values / values.sum()) ** 2).sum()
        if (spread := sample.norms.var() / sample.norms.mean() ** 2) > _UNEVEN + expected * (
            1.5 + 15 / len(sample.norms) ** 0.5
        ):
            yield (
                f"The squared norms of the rows scatter {spread / expected:.3g} times as much as "
                f"Gaussian rows would, so they have heavy tails or uneven scales. Divide each row "
                f"by its scale first."
            )
