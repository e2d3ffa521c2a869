"""Whether the covariance of some data is a multiple of the identity."""

from __future__ import annotations

import warnings
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike
from scipy.special import ndtr

from rmtsym._core.errors import InvalidValueError, shown
from rmtsym.inference._sample import deviations
from rmtsym.laws import MarchenkoPastur

_LEAST = 4  # rows and columns
_HEAVY = 0.1  # the excess kurtosis, over the shorter side, past which the limit is too far away
_C, _KURTOSIS, _X = sp.symbols("c kurtosis x")
# Each statistic is, to first order, a sum of this function over the eigenvalues.
_FUNCTIONS = {"john": (_X**2 - 2 * (1 + _C) * _X) / _C, "likelihood": _X - sp.log(_X)}


class Sphericity(NamedTuple):
    """What `sphericity` found, as a named tuple.

    Parameters
    ----------
    statistic : float
        A z-score, which is standard normal for white data. Large values speak against whiteness.
    pvalue : float
        The chance of a larger statistic, if the data are white.

    Examples
    --------
    >>> import numpy as np, rmtsym as rmt
    >>> X = np.random.default_rng(0).standard_normal((100, 200))
    >>> statistic, pvalue = rmt.inference.sphericity(X)
    >>> abs(statistic) < 2, pvalue > 0.05
    (True, True)
    """

    statistic: float
    pvalue: float


def sphericity(X: ArrayLike, method: str = "john", *, center: bool = True) -> Sphericity:
    """Test whether the columns of X are uncorrelated, with one variance.

    The classical χ² limits fail unless the rows far outnumber the columns. These tests take their
    mean and variance from `Law.linear_statistic`, with the kurtosis of the data (Ledoit & Wolf
    2002; Wang & Yao 2013). The entries must be independent under the null hypothesis.

    Parameters
    ----------
    X : array_like
        One row for each sample.
    method : {"john", "likelihood"}
        John's p·tr S²/(tr S)² − 1, for any shape; or the likelihood ratio
        p·log(tr S/p) − log det S, which needs more samples than columns.
    center : bool
        Whether to subtract the mean of each column, which costs one sample.

    Returns
    -------
    Sphericity
        With ``statistic`` and ``pvalue``, as scipy's tests have.

    Raises
    ------
    ValueError
        If X has fewer than 4 rows or columns, does not vary, or is too wide for the method.

    Warns
    -----
    UserWarning
        If the entries have tails that are too heavy for the shape of X.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).standard_normal((100, 200))
    >>> sphericity(X).pvalue > 0.05, sphericity(X * np.linspace(0.7, 1.3, 200)).pvalue > 0.05
    (True, False)
    """
    if not isinstance(method, str) or method not in _FUNCTIONS:
        raise InvalidValueError(f"method must be one of {[*_FUNCTIONS]}, got {shown(method)}.")
    x, _ = deviations(X, center, (_LEAST, _LEAST))
    samples, side = len(x) - bool(center), x.shape[1]
    ratio, values = side / samples, np.linalg.svdvals(x) ** 2
    values *= side / values.sum()
    if method == "john":
        excess = samples * (values @ values / side - 1) - side
    elif side < samples:
        with np.errstate(divide="ignore"):
            excess = -np.log(values).sum() - side - (samples - side) * np.log1p(-ratio)
    else:
        raise InvalidValueError(
            f"the likelihood ratio needs more samples than columns, got {samples} and {side}. Use "
            f"method='john'."
        )
    kurtosis = np.mean(x**4) / np.mean(x**2) ** 2 - 3
    if kurtosis > max(_HEAVY * min(samples, side), 4 * np.sqrt(24 / x.size)):
        warnings.warn(
            f"the entries of X have an excess kurtosis of {kurtosis:.3g}, which is too much for "
            f"the shape {x.shape}, so the test rejects too often. Clip or transform the data.",
            stacklevel=2,
        )
    mean, variance = _null(method)(ratio, kurtosis)
    statistic = float((excess - mean) / variance**0.5)
    return Sphericity(statistic, float(ndtr(-statistic)))


@lru_cache
def _null(method: str) -> Any:
    """The statistic's mean and variance, as a function of the ratio and the kurtosis."""
    f = sp.Lambda(_X, _FUNCTIONS[method])
    return sp.lambdify([_C, _KURTOSIS], [*MarchenkoPastur(_C).linear_statistic(f, 1, _KURTOSIS)])
