"""The methods that users of scipy.stats expect of a law. They give floats and arrays."""

from __future__ import annotations

from typing import Any

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from rmtsym._core.arrays import probabilities
from rmtsym._core.errors import InvalidValueError
from rmtsym._core.statistics import chosen_statistics
from rmtsym._core.types import Argument, Double, Function, Numbers, Result, Scalar
from rmtsym._numerics.density.support import as_float
from rmtsym.laws._exact_results import ExactResults
from rmtsym.laws._functions import Functions
from rmtsym.laws._linear_statistic import LinearStatistic, linear_statistic


class Statistics(ExactResults, Functions):
    """The part of `Law` that follows from its moments, its density and its table."""

    def std(self) -> Double | sp.Expr:
        """The standard deviation of the eigenvalues.

        Returns
        -------
        float or sympy.Expr
            The root of `var`: a float, or a formula if that has symbols.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> print(rmt.MarchenkoPastur(0.25).std())
        0.5
        """
        return _rounded(sp.sqrt(self.free_cumulant(2)))

    def stats(self, moments: str = "mv") -> Double | sp.Expr | tuple[Double | sp.Expr, ...]:
        """Some of the mean, the variance, the skewness and the excess kurtosis.

        Parameters
        ----------
        moments : str, default "mv"
            Letters among "m", "v", "s" and "k", which choose from these four.

        Returns
        -------
        tuple, float or sympy.Expr
            Those chosen, always in the order above, as in scipy. One alone is not in a tuple. Each
            is a float, or a formula if it has symbols.

        Raises
        ------
        ValueError
            For the skewness or the kurtosis, if the variance is 0 or infinite.

        Examples
        --------
        >>> import numpy as np, rmtsym as rmt
        >>> np.array(rmt.Semicircle().stats("mvsk"))
        array([ 0.,  1.,  0., -1.])
        """
        statistics = [
            lambda: _rounded(self.moment(1)),
            lambda: _rounded(self.free_cumulant(2)),
            lambda: _rounded(self._standardised(3)),
            lambda: _rounded(self._standardised(4) - 1),  # the fourth central moment is κ₄ + 2κ₂²
        ]
        return chosen_statistics(moments, statistics)

    def _standardised(self, order: int) -> sp.Expr:
        """A free cumulant, in units of the standard deviation."""
        if (variance := self.free_cumulant(2)) == 0 or variance is sp.oo:
            raise InvalidValueError(
                f"{self} has the variance {variance}, so it has no skewness or kurtosis. Ask for "
                f'the moments "mv" only.'
            )
        if (moment := self.moment(order)).is_infinite:
            return moment
        return self.free_cumulant(order) / variance ** sp.Rational(order, 2)

    def median(self) -> Numbers:
        """The median: the least point x of the spectrum with cdf(x) ≥ ½.

        Returns
        -------
        float
            The same as ``ppf(0.5)``.

        Raises
        ------
        ValueError
            If the law still has symbols.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> print(f"{rmt.MarchenkoPastur(1).median():.6f}")
        0.652776
        """
        return self._numeric("median").table.ppf(np.array(0.5))[()]

    def isf(self, p: ArrayLike) -> Numbers:
        """The inverse survival function: the least point x of the spectrum with sf(x) ≤ p.

        It is ``ppf(1 - p)``, and stays accurate where p is too small to subtract from 1.

        Parameters
        ----------
        p : array_like
            Probabilities from 0 to 1.

        Returns
        -------
        float or ndarray
            The points, in the shape of ``p``.

        Raises
        ------
        ValueError
            If a probability is outside [0, 1], or the law still has symbols.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> rmt.Uniform(0, 8).isf([0, 0.25])
        array([8., 6.])
        """
        return self._numeric("isf").table.isf(probabilities(p, "p"))[()]

    def interval(self, confidence: ArrayLike) -> tuple[Numbers, Numbers]:
        """The interval that holds a given fraction of the eigenvalues, with equal tails.

        Parameters
        ----------
        confidence : array_like
            Probabilities from 0 to 1.

        Returns
        -------
        low : float or ndarray
            The lower end, in the shape of ``confidence``.
        high : float or ndarray
            The upper end.

        Raises
        ------
        ValueError
            If a probability is outside [0, 1], or the law still has symbols.

        Examples
        --------
        >>> import numpy as np, rmtsym as rmt
        >>> np.round(rmt.Semicircle().interval(0.95), 4)
        array([-1.7567,  1.7567])
        """
        tail = np.asarray((1 - probabilities(confidence, "confidence")) / 2)
        table = self._numeric("interval").table
        return table.ppf(tail)[()], table.isf(tail)[()]

    def logpdf(self, x: Argument) -> Result:
        """The logarithm of `pdf`, which is −inf outside the support.

        Parameters
        ----------
        x : array_like or sympy.Expr
            The points, or a symbol.

        Returns
        -------
        float, ndarray or sympy.Expr
            The log-density, in the shape of ``x``.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> rmt.Semicircle().logpdf([0, 3]).round(4)
        array([-1.1447,    -inf])
        """
        if isinstance(density := self.pdf(x), sp.Basic):
            pieces = density.args if density.is_Piecewise else [(density, True)]
            return sp.Piecewise(*((sp.log(f) if f != 0 else -sp.oo, c) for f, c in pieces))
        with np.errstate(divide="ignore"):
            return np.log(density)

    def edges(self) -> np.ndarray:
        """The intervals of the continuous part, as floats. `support` gives them exactly.

        Returns
        -------
        ndarray
            The two ends of each interval, in order, with the shape (intervals, 2). An end of an
            unbounded interval is ±inf.

        Raises
        ------
        ValueError
            If the law still has symbols.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> rmt.MarchenkoPastur(0.25).edges()
        array([[0.25, 2.25]])
        """
        intervals = self._numeric("edges").table.intervals
        return np.array([[*map(as_float, ends)] for ends in intervals], dtype=float).reshape(-1, 2)

    def linear_statistic(self, f: Function, beta: int = 1, kurtosis: Scalar = 0) -> LinearStatistic:
        """The Gaussian limit of Σ f(λᵢ) − side·∫ f dμ, which needs no normalisation.

        The law must be a `Semicircle`, a `MarchenkoPastur` or a sample covariance of a fixed
        population, or an affine map of one (Bai & Silverstein 2004; Bai & Yao 2005). A Wigner
        matrix has the variance 2/beta on its diagonal, over that of the other entries.

        Parameters
        ----------
        f : callable or sympy.Expr
            It must be smooth on the spectrum. A sympy polynomial plus a multiple of log gives
            formulas, where log needs a ratio below 1. Any other function gives floats.
        beta : {1, 2}, default 1
            1 for real entries, and 2 for complex ones.
        kurtosis : number or sympy.Expr, default 0
            E x⁴ − 1 − 2/beta, where x is the modulus of an entry of variance 1. Unless it is 0, the
            population's covariance must be diagonal.

        Returns
        -------
        LinearStatistic
            With ``mean`` and ``variance``. Floats are within 1e-9 of f's range, and of its square.

        Raises
        ------
        ValueError
            For any other law, as fluctuations belong to a matrix and not to its law.
        ConvergenceError
            If f is not smooth enough.

        Examples
        --------
        >>> import sympy as sp, rmtsym as rmt
        >>> rmt.MarchenkoPastur(sp.Symbol("c")).linear_statistic(sp.log)
        LinearStatistic(mean=log(1 - c)/2, variance=-2*log(1 - c))
        """
        return linear_statistic(self._node, f, beta, kurtosis)


def _rounded(value: sp.Expr) -> Any:
    return value if value.free_symbols else np.float64(value.evalf(20))
