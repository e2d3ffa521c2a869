"""A covariance estimator with the interface of scikit-learn's."""

from __future__ import annotations

import warnings
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.covariance import EmpiricalCovariance

from rmtsym.estimators._input import all_or_nothing, doubles, own_errors
from rmtsym.inference._population import estimated
from rmtsym.inference._sample import of_data


class NonlinearShrinkage(EmpiricalCovariance):
    """The covariance of `rmtsym.inference.population`, as a stand-in for ``LedoitWolf``.

    Each eigenvalue of the sample covariance gets a correction of its own. From two rows on, the
    result is invertible: a direction in which the data never vary gets at least the typical
    variance of a column over the number of rows, which one more row might show. So does every
    direction, if the data are sparse.

    Parameters
    ----------
    store_precision : bool, default True
        Whether to keep the inverse.
    assume_centered : bool, default False
        Whether the mean is known to be 0.

    Attributes
    ----------
    location_ : ndarray, shape (features,)
        The mean of the rows, or 0 with ``assume_centered``.
    covariance_ : ndarray, shape (features, features)
        The estimate.
    precision_ : ndarray or None
        Its inverse, with ``store_precision``.
    eigenvalues_ : ndarray
        The estimated eigenvalues of the population, rising.
    doubts_ : tuple of str
        Each reason not to trust the estimate, such as heavy tails. No warning is given.

    Notes
    -----
    The estimate keeps each eigenvector v of the sample covariance, and gives it the expected value
    of vᵀCv, where C is the population covariance (Ledoit & Péché 2011; Ledoit & Wolf 2015).

    Examples
    --------
    >>> import numpy as np
    >>> from rmtsym.estimators import NonlinearShrinkage
    >>> X = np.random.default_rng(0).standard_normal((50, 100))
    >>> np.linalg.eigvalsh(NonlinearShrinkage().fit(X).covariance_)[[0, -1]].round(1)
    array([1. , 1.1])
    """

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Estimate the mean and the covariance.

        A fit that fails leaves the estimator as it was.

        Parameters
        ----------
        X : array_like, shape (samples, features)
            The data.
        y : None
            Ignored.

        Returns
        -------
        self
            The estimator, with its attributes set.

        Raises
        ------
        ValueError
            If X is not a matrix of finite numbers, its rows do not vary, or a parameter is invalid.

        Warns
        -----
        UserWarning
            If X has only one row. The estimate is then that row's scatter about ``location_``.

        Examples
        --------
        >>> import numpy as np
        >>> from rmtsym.estimators import NonlinearShrinkage
        >>> X = 3 * np.random.default_rng(0).standard_normal((40, 10))
        >>> print(NonlinearShrinkage().fit(X).eigenvalues_.mean().round())
        9.0
        """
        with all_or_nothing(self):
            with own_errors():
                self._validate_params()
            X = doubles(self, X, fitting=True, least=1)
            self.location_ = X.mean(axis=0) * (not self.assume_centered)
            if len(X) == 1:
                warnings.warn("X has only one row, so its covariance is a guess.", stacklevel=2)
                self._set_covariance(scatter := (X - self.location_).T @ (X - self.location_))
                self.eigenvalues_ = np.linalg.eigvalsh(scatter)
                self.doubts_: tuple[str, ...] = ("There is only one row.",)
                return self
            found = estimated(of_data(X, not self.assume_centered))
            self.eigenvalues_, self.doubts_ = found.eigenvalues, found.doubts
            sample, variances = found._sample, found._variances
            squares = (X.var(axis=0) + (X.mean(axis=0) - self.location_) ** 2)[sample.varies]
            floor = np.minimum(squares, np.quantile(squares, 0.9, method="lower")).mean() / len(X)
            variances = np.maximum(variances, floor * sample.is_sparse)
            least = max(variances.min(), floor * (sample.side < sample.columns))
            self.covariance_ = sample.matrix(variances - least) + least * np.eye(X.shape[1])
            self.precision_ = None
            if self.store_precision:
                inverse = sample.matrix(1 / variances - 1 / least)
                self.precision_ = inverse + np.eye(X.shape[1]) / least
        return self
