"""A law's Stieltjes transform, density, distribution function and integrals."""

from __future__ import annotations

from typing import Any, overload

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from rmtsym._core.arrays import complex_array, probabilities, real_array
from rmtsym._core.errors import (
    NoClosedFormError,
)
from rmtsym._core.exact import is_formula
from rmtsym._core.types import Argument, Function, Numbers, Result
from rmtsym._nodes import orthogonal
from rmtsym._numerics.density.table import Table
from rmtsym.laws import _digits, _evaluate
from rmtsym.laws._base import LawBase


class Functions(LawBase):
    """The part of `Law` that is evaluated at points, or integrated."""

    @overload
    def stieltjes(self, z: ArrayLike, *, dps: int | None = None) -> Numbers: ...

    @overload
    def stieltjes(self, z: sp.Expr, *, dps: int | None = None) -> sp.Expr: ...

    def stieltjes(self, z: Argument, *, dps: int | None = None) -> Result:
        r"""The Stieltjes transform, which is the limit of tr (A − z)⁻¹/n for the n × n matrix A.

        .. math:: m(z) = \int \frac{\mu(dt)}{t - z}

        With this sign, Im m(z) > 0 in the upper half plane.

        Parameters
        ----------
        z : array_like or sympy.Expr
            Complex points, or a symbol. A real point means the limit from above.
        dps : int, optional
            The number of significant digits, up to 300. The result is then an mpmath number, or an
            array of them. A law that is solved in double precision has no ``dps``.

        Returns
        -------
        complex, ndarray or sympy.Expr
            m(z) in the shape of ``z``, or its formula.

        Raises
        ------
        ValueError
            If m is infinite at a point, as at an atom, or the points are numbers while the law has
            symbols.
        NoClosedFormError
            If ``z`` is a symbol, and the transform has no formula.
        ConvergenceError
            If a value cannot be certified.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> rmt.Semicircle().stieltjes([2.5, 0, 1.5j]).round(12)
        array([-0.5+0.j ,  0. +1.j ,  0. +0.5j])
        """
        if self._wants_formula(z):
            return self._closed.stieltjes(z)
        if dps is not None:
            return _digits.evaluate(self._numeric("stieltjes"), "stieltjes", z, dps)
        points = complex_array(z, "z", finite=False)
        return _evaluate.stieltjes(self._numeric("stieltjes"), points)[()]

    @overload
    def pdf(self, x: ArrayLike, *, dps: int | None = None) -> Numbers: ...

    @overload
    def pdf(self, x: sp.Expr, *, dps: int | None = None) -> sp.Expr: ...

    def pdf(self, x: Argument, *, dps: int | None = None) -> Result:
        r"""The density of the continuous part of the law. `atoms` gives the rest.

        It follows from the Stieltjes transform m:

        .. math:: \rho(x) = \frac{1}{\pi} \lim_{y \downarrow 0} \operatorname{Im} m(x + iy).

        It is 0 at the ends of the support, hard edges too, and ``inf`` at a singular point inside.

        Parameters
        ----------
        x : array_like or sympy.Expr
            Real points, or a symbol.
        dps : int, optional
            The number of significant digits, up to 300. The result is then an mpmath number, or an
            array of them. A law that is solved in double precision has no ``dps``.

        Returns
        -------
        float, ndarray or sympy.Expr
            The density in the shape of ``x``, or its formula.

        Raises
        ------
        ValueError
            If a point is complex or NaN, or the points are numbers while the law has symbols.
        NoClosedFormError
            If ``x`` is a symbol, and the density has no formula. Laws whose `equation` is linear or
            quadratic in m have one.
        ConvergenceError
            If a value cannot be certified.

        Examples
        --------
        >>> import sympy as sp, rmtsym as rmt
        >>> law = rmt.Semicircle()
        >>> law.pdf([0, 1, 3]).round(6)
        array([0.31831 , 0.275664, 0.      ])
        >>> law.pdf(sp.Symbol("x"))
        Piecewise((sqrt((2 - x)*(x + 2))/(2*pi), (x > -2) & (x < 2)), (0, True))
        """
        if self._wants_formula(x):
            return self._closed.pdf(x)
        if dps is not None:
            return _digits.evaluate(self._numeric("pdf"), "pdf", x, dps)
        points = real_array(x, "x", finite=False)
        return self._numeric("pdf").solver.density(points)[()]

    def cdf(self, x: ArrayLike, *, dps: int | None = None) -> Numbers:
        """The distribution function μ((−∞, x]): the fraction of eigenvalues at or below x.

        Atoms are included.

        Parameters
        ----------
        x : array_like
            Real points.
        dps : int, optional
            The number of significant digits, up to 300. The result is then an mpmath number, or an
            array of them. A law that is solved in double precision has no ``dps``.

        Returns
        -------
        float or ndarray
            The fractions, in the shape of ``x``.

        Raises
        ------
        ValueError
            If a point is complex or NaN, or the law still has symbols.
        NoClosedFormError
            If ``x`` is a symbol.
        ConvergenceError
            If a value cannot be certified.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> rmt.MarchenkoPastur(2).cdf([-1, 0, 2, 6]).round(6)
        array([0.      , 0.5     , 0.788002, 1.      ])
        """
        points = _numbers_only(x, "x", "cdf")
        if dps is not None:
            return _digits.evaluate(self._numeric("cdf"), "cdf", x, dps)
        return self._distribution("cdf").cdf(points)[()]

    def _distribution(self, method: str) -> Table:
        """What gives the cdf and the survival function."""
        return self._numeric(method).table

    def sf(self, x: ArrayLike) -> Numbers:
        """The survival function μ((x, ∞)): the fraction of eigenvalues above x.

        It is ``1 - cdf(x)``, and keeps its relative accuracy up to the top edge.

        Parameters
        ----------
        x : array_like
            Real points.

        Returns
        -------
        float or ndarray
            The fractions, in the shape of ``x``.

        Raises
        ------
        ValueError
            If a point is complex or NaN, or the law still has symbols.
        NoClosedFormError
            If ``x`` is a symbol.
        ConvergenceError
            If a value cannot be certified.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> print(f"{rmt.Semicircle().sf(1.999999):.4e}")
        2.1221e-10
        """
        points = _numbers_only(x, "x", "sf")
        return self._distribution("sf").sf(points)[()]

    def ppf(self, p: ArrayLike) -> Numbers:
        """The quantile function: the least point x of the spectrum with cdf(x) ≥ p.

        Parameters
        ----------
        p : array_like
            Probabilities from 0 to 1. These two give the ends of the spectrum.

        Returns
        -------
        float or ndarray
            The quantiles, in the shape of ``p``.

        Raises
        ------
        ValueError
            If a probability is outside [0, 1], or the law still has symbols.
        NoClosedFormError
            If ``p`` is a symbol.
        ConvergenceError
            If a value cannot be certified.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> rmt.MarchenkoPastur(0.25).ppf([0, 0.5, 1]).round(6)
        array([0.25    , 0.916004, 2.25    ])
        """
        levels = probabilities(_numbers_only(p, "p", "ppf"), "p")
        return self._numeric("ppf").table.ppf(levels)[()]

    def expect(self, f: Function) -> Numbers:
        """The integral ∫ f dμ, which is the limit of tr f(A)/n for the n × n matrix A.

        Atoms are included.

        Parameters
        ----------
        f : callable or sympy.Expr
            A function of a number or of an array, or an expression in one symbol. It may have
            complex values, kinks, jumps, and integrable singularities at edges.

        Returns
        -------
        float or complex
            The integral, by quadrature.

        Raises
        ------
        ValueError
            If f is not finite on the spectrum, or the law still has symbols.
        ConvergenceError
            If the quadrature does not converge.

        Examples
        --------
        >>> import numpy as np, rmtsym as rmt
        >>> round(float(rmt.MarchenkoPastur(1).expect(np.log)), 12)
        -1.0
        """
        return _evaluate.expect(self._numeric("expect"), f)

    def recurrence(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        r"""The coefficients of the three-term recurrence of the law's orthonormal polynomials.

        They are the two diagonals of its Jacobi matrix:

        .. math:: x \, p_k(x) = b_k \, p_{k+1}(x) + a_k \, p_k(x) + b_{k-1} \, p_{k-1}(x).

        Parameters
        ----------
        count : int
            The number of coefficients of each kind, from 1 to 5000.

        Returns
        -------
        a : ndarray
            The diagonal, aₖ for k = 0, …, count − 1.
        b : ndarray
            The bₖ for the same k. For a law of ``count`` atoms the last is 0.

        Raises
        ------
        ValueError
            If the law has symbols, is unbounded, or consists of fewer than ``count`` atoms.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> a, b = rmt.MarchenkoPastur(0.25).recurrence(3)
        >>> a.round(9), b.round(9)
        (array([1.  , 1.25, 1.25]), array([0.5, 0.5, 0.5]))
        """
        return orthogonal.recurrence(self._numeric("recurrence"), count)

    def gauss_quadrature(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The Gauss rule Σ wᵢ·f(xᵢ) for ∫ f dμ, exact for polynomials of degree below 2·count.

        It comes from the eigenvectors of the Jacobi matrix of `recurrence` (Golub & Welsch 1969).

        Parameters
        ----------
        count : int
            The number of nodes, from 1 to 5000. A law of fewer atoms is its own rule.

        Returns
        -------
        nodes : ndarray
            The points xᵢ, in increasing order.
        weights : ndarray
            Their weights wᵢ, which add up to 1.

        Raises
        ------
        ValueError
            If the law has symbols or is unbounded.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> nodes, weights = rmt.Semicircle().gauss_quadrature(3)
        >>> print(f"{weights @ nodes**4:.9f}")
        2.000000000
        """
        return orthogonal.gauss_quadrature(self._numeric("gauss_quadrature"), count)


def _numbers_only(argument: Any, name: str, method: str) -> np.ndarray:
    if is_formula(argument):
        raise NoClosedFormError(
            f"{method} has no formula in {argument}. Pass numbers for {name}, or see equation()."
        )
    return real_array(argument, name, finite=False)
