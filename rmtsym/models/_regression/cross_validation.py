"""The test error of ridge regression, estimated from its training data alone."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rmtsym._core.arrays import real_array
from rmtsym._core.errors import InvalidTypeError, InvalidValueError, TooLargeError, shown
from rmtsym._core.sampling import MAX_SIDE
from rmtsym._core.types import Numbers

_EPS = np.finfo(float).eps


def gcv(X: ArrayLike, y: ArrayLike, ridge: ArrayLike, *, kernel: bool = False) -> Numbers:
    r"""Estimate the test error of ridge regression by generalised cross-validation.

    The fit minimises ‖y − Xw‖² + λ‖w‖², with no intercept. All ridges share one decomposition.

    Parameters
    ----------
    X : array_like, shape (n, features) or (n, n)
        One row of features for each sample, or a kernel matrix. For `RandomFeatures` the features
        are F/√m.
    y : array_like, shape (n,) or (n, outputs)
        One label for each sample, or one row of them. Errors are averaged over the columns.
    ridge : float or array_like
        The penalty λ ≥ 0. A ridge of 0 is the limit from above.
    kernel : bool, default False
        Whether X is a kernel matrix, to stand in the place of XXᵀ.

    Returns
    -------
    float or ndarray
        The estimated mean squared error, in the shape of ``ridge``.

    Raises
    ------
    ValueError
        If the shapes do not match, a ridge is negative, or a kernel matrix is not symmetric and
        positive semidefinite.
    TooLargeError
        If both sides of X are above 20 000.

    See Also
    --------
    leave_one_out : The exact error of leaving out one sample at a time.

    Notes
    -----
    The estimate is (Golub, Heath & Wahba 1979)

    .. math::

        \frac{\|Qy\|^2 / n}{(\operatorname{tr} Q / n)^2}, \qquad Q = (XX^\top + \lambda)^{-1}.

    For the regressions in `rmtsym.models` it tends to the test error, noise included.

    Examples
    --------
    >>> from rmtsym.models import gcv
    >>> gcv([[1], [2], [3]], [1, 2, 4], ridge=[0, 1]).round(4)
    array([0.2679, 0.3153])
    """
    fit, ridges = _Fit(X, y, kernel), _ridges(ridge)
    errors = [fit.gcv(value) for value in ridges.flat]
    return np.reshape(errors, ridges.shape)[()]


def leave_one_out(X: ArrayLike, y: ArrayLike, ridge: ArrayLike, *, kernel: bool = False) -> Numbers:
    r"""The mean squared error on each sample of the ridge regression on all the others.

    The fit minimises ‖y − Xw‖² + λ‖w‖², with no intercept. The result is exact, and nothing is
    refitted. All ridges share one decomposition.

    Parameters
    ----------
    X : array_like, shape (n, features) or (n, n)
        One row of features for each sample, or a kernel matrix. For `RandomFeatures` the features
        are F/√m.
    y : array_like, shape (n,) or (n, outputs)
        One label for each sample, or one row of them. Errors are averaged over the columns.
    ridge : float or array_like
        The penalty λ ≥ 0. A ridge of 0 is the limit from above.
    kernel : bool, default False
        Whether X is a kernel matrix, to stand in the place of XXᵀ.

    Returns
    -------
    float or ndarray
        The mean squared error, in the shape of ``ridge``.

    Raises
    ------
    ValueError
        If the shapes do not match, a ridge is negative, or a kernel matrix is not symmetric and
        positive semidefinite.
    TooLargeError
        If both sides of X are above 20 000.

    See Also
    --------
    gcv : The same, with each Qᵢᵢ replaced by their mean.

    Notes
    -----
    The error is

    .. math::

        \frac{1}{n} \sum_i \frac{(Qy)_i^2}{Q_{ii}^2}, \qquad Q = (XX^\top + \lambda)^{-1}.

    Examples
    --------
    >>> from rmtsym.models import leave_one_out
    >>> leave_one_out([[1], [2], [3]], [1, 2, 4], ridge=[0, 1]).round(4)
    array([0.4711, 0.8009])
    """
    fit, ridges = _Fit(X, y, kernel), _ridges(ridge)
    errors = [fit.leave_one_out(value) for value in ridges.flat]
    return np.reshape(errors, ridges.shape)[()]


class _Fit:
    """Q = P/ridge + U diag(1/(values + ridge)) Uᵀ, where P projects on what no fit can reach.

    Both estimates are ratios, so Q may be scaled. Scaled well, it has a limit at a ridge of 0.
    """

    def __init__(self, X: Any, y: Any, kernel: bool) -> None:
        X, y = _data(X, y, kernel)
        self.values, self.U = _kernel_spectrum(X) if kernel else _feature_spectrum(X)
        self.squares, self.projected = self.U**2, self.U.T @ y
        self.nullity = len(y) - len(self.values)
        diagonal = 1 - self.squares.sum(axis=1)
        self.free = (diagonal > 4 * len(y) * _EPS) & (self.nullity > 0)  # the rows of P not zero
        self.diagonal = diagonal * self.free
        self.unreached = (y - self.U @ self.projected) * self.free[:, None]

    def _weights(self, ridge: float) -> tuple[np.ndarray, float]:
        """The eigenvalues of Q along U over the largest, and that largest times the ridge."""
        least = self.values.min() if self.values.size else 1.0
        return (least + ridge) / (self.values + ridge), ridge / (least + ridge)

    def gcv(self, ridge: float) -> float:
        weights, factor = self._weights(ridge)
        weights *= factor if self.nullity else 1
        square = np.sum(self.unreached**2) + np.sum((weights[:, None] * self.projected) ** 2)
        n, columns = self.unreached.shape
        return square / columns * n / (self.nullity + weights.sum()) ** 2

    def leave_one_out(self, ridge: float) -> float:
        weights, factor = self._weights(ridge)
        factors = np.where(self.free, factor, 1)
        misses = self.unreached + factors[:, None] * (self.U @ (weights[:, None] * self.projected))
        diagonal = self.diagonal + factors * (self.squares @ weights)
        return np.mean((misses / diagonal[:, None]) ** 2)


def _feature_spectrum(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    U, singular, _ = np.linalg.svd(X, full_matrices=False)
    kept = singular > max(X.shape) * _EPS * singular[0]
    return singular[kept] ** 2, U[:, kept]


def _kernel_spectrum(K: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if K.shape[0] != K.shape[1] or np.abs(K - K.T).max() > 1e-5 * np.abs(K).max():
        raise InvalidValueError(
            f"with kernel=True, X must be square and symmetric, got {shown(K)} of shape "
            f"{K.shape}. For a matrix of features, leave kernel out."
        )
    values, U = np.linalg.eigh((K + K.T) / 2)
    if values[0] < -1e-5 * values[-1]:
        raise InvalidValueError(
            f"with kernel=True, X must have no negative eigenvalues, got {values[0]:.3g}. "
            f"Pass a positive semidefinite kernel."
        )
    # Negative eigenvalues are rounding, and show how large it is on the positive side too.
    kept = values > max(len(K) * _EPS * values[-1], -4 * values[0])
    return values[kept], U[:, kept]


def _data(X: Any, y: Any, kernel: bool) -> tuple[np.ndarray, np.ndarray]:
    X, y = real_array(X, "X"), real_array(y, "y")
    if not isinstance(kernel, bool | np.bool_):
        raise InvalidTypeError(
            f"kernel must be True or False, got {shown(kernel)}. Pass a kernel matrix as X."
        )
    if X.ndim != 2 or y.ndim not in (1, 2) or len(X) != len(y) or not (X.size and y.size):
        raise InvalidValueError(
            f"X must be a matrix with one row for each label in y, got the shapes {X.shape} and "
            f"{y.shape}. For a single feature, pass X[:, None]."
        )
    if min(X.shape) > MAX_SIDE:
        raise TooLargeError(
            f"X has the shape {X.shape}, and the limit on its shorter side is {MAX_SIDE}."
        )
    for name, array in (("X", X), ("y", y)):
        if (size := np.abs(array).max()) > 1e100 or 0 < size < 1e-100:
            raise InvalidValueError(
                f"the largest entry of {name} must be between 1e-100 and 1e100 in size, got "
                f"{size:.3g}. Change the units."
            )
    return np.ascontiguousarray(X), np.ascontiguousarray(y).reshape(len(y), -1)


def _ridges(ridge: Any) -> np.ndarray:
    ridges = real_array(ridge, "ridge")
    if (ridges < 0).any():
        raise InvalidValueError(f"ridge must not be negative, got {ridges.min()}. Pass 0 or more.")
    return ridges
