"""A law's equation, edges, atoms, moments and free transforms."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from rmtsym._core.arrays import complex_array
from rmtsym._core.errors import (
    InvalidValueError,
    NoClosedFormError,
    TooLargeError,
)
from rmtsym._core.exact import exact, listed, symbol
from rmtsym._core.lambdify import vectorised
from rmtsym._core.types import Argument, Double, Result, Scalar, Substitution
from rmtsym._nodes.inverse import InverseNode
from rmtsym._nodes.leaves import UniformNode
from rmtsym._nodes.node import M, W, Z
from rmtsym._numerics.density.support import as_float
from rmtsym.laws import _edges
from rmtsym.laws._base import LawBase
from rmtsym.laws._derivation import Derivation, derivation
from rmtsym.laws._formulas.closed_form import ClosedForm, closed_form


class ExactResults(LawBase):
    """The part of `Law` that gives sympy's numbers and formulas."""

    def equation(self, m: sp.Symbol, z: sp.Symbol) -> sp.Poly:
        """The irreducible polynomial P with P(m(z), z) = 0, where m is the Stieltjes transform.

        With symbols it is irreducible at generic values. At special ones it may factor or vanish,
        so put those in with `subs` first.

        Parameters
        ----------
        m, z : sympy.Symbol
            The symbols to write for the transform and for its argument.

        Returns
        -------
        sympy.Poly
            The polynomial, with the generators (m, z).

        Raises
        ------
        ValueError
            If m and z are the same symbol, or the law uses one of them.
        NoClosedFormError
            If the Stieltjes transform is not algebraic, as for a `~rmtsym.Uniform` law or a given
            density.
        TooLargeError
            If the equation's degree is past the limit that the message names.

        Examples
        --------
        >>> import sympy as sp, rmtsym as rmt
        >>> rmt.Semicircle().equation(*sp.symbols("m z")).as_expr()
        m**2 + m*z + 1
        """
        if len({symbol(m, "m"), symbol(z, "z")} - self.free_symbols) < 2:
            raise InvalidValueError(
                f"m and z must be two symbols that the law does not use "
                f"({listed(self.free_symbols)}), got {m} and {z}."
            )
        return sp.Poly(self._closed.curve().xreplace({M: m, Z: z}), m, z)

    def edge_polynomial(self, x: sp.Symbol) -> sp.Poly:
        """A polynomial that has all the finite edges of the support among its roots.

        At an edge two roots m of `equation` meet, or one becomes infinite. So the factors come from
        the equation's discriminant and leading coefficient. Not every root need be an edge.

        Parameters
        ----------
        x : sympy.Symbol
            The variable of the polynomial.

        Returns
        -------
        sympy.Poly
            The polynomial in x.

        Raises
        ------
        ValueError
            If the law uses the symbol x.
        NoClosedFormError
            If the Stieltjes transform is not algebraic, as for a `~rmtsym.Uniform` law or a given
            density.
        TooLargeError
            If the equation's degree is past the limit that the message names.

        Examples
        --------
        >>> import sympy as sp, rmtsym as rmt
        >>> rmt.Semicircle(sp.Symbol("v")).edge_polynomial(sp.Symbol("x")).as_expr()
        -4*v + x**2
        """
        if symbol(x, "x") in self.free_symbols:
            raise InvalidValueError(f"x must be a symbol that the law does not use, got {x}.")
        polynomial = sp.Poly(sp.Mul(*_edges.edge_factors(self._node)).xreplace({Z: x}), x)
        return -polynomial if polynomial.LC().could_extract_minus_sign() else polynomial

    def gap_transitions(
        self, parameter: sp.Symbol, *, at: Substitution | None = None
    ) -> list[sp.Expr]:
        """The values of one symbol at which a gap in the support opens or closes.

        Parameters
        ----------
        parameter : sympy.Symbol
            The symbol of the law that varies.
        at : dict, optional
            Values of the other symbols. The result is a formula in those symbols, which holds in
            the regime around these values.

        Returns
        -------
        list of sympy.Expr
            The exact values, in increasing order.

        Raises
        ------
        ValueError
            If ``parameter`` is not a symbol of the law.
        NoClosedFormError
            If the law has no `equation`, or a value has no formula in the other symbols.

        See Also
        --------
        edge_crossings : The values at which an edge reaches a given point.

        Examples
        --------
        >>> import sympy as sp, rmtsym as rmt
        >>> v = sp.Symbol("v")
        >>> (rmt.Atoms([-1, 1]) + rmt.Semicircle(v)).gap_transitions(v)
        [1]
        """
        return _edges.gap_transitions(self._node, parameter, at)

    def edge_crossings(
        self, parameter: sp.Symbol, point: Scalar = 0, *, at: Substitution | None = None
    ) -> list[sp.Expr]:
        """The values of one symbol at which an edge of the support reaches a given point.

        Parameters
        ----------
        parameter : sympy.Symbol
            The symbol of the law that varies.
        point : number or sympy.Expr, default 0
            The point on the real line.
        at : dict, optional
            Values of the other symbols. The result is a formula in those symbols, which holds in
            the regime around these values.

        Returns
        -------
        list of sympy.Expr
            The exact values, in increasing order.

        Raises
        ------
        ValueError
            If ``parameter`` is not a symbol of the law.
        NoClosedFormError
            If the law has no `equation`, or a value has no formula in the other symbols.

        See Also
        --------
        gap_transitions : The values at which a gap opens or closes.

        Examples
        --------
        >>> import sympy as sp, rmtsym as rmt
        >>> v = sp.Symbol("v")
        >>> (rmt.Semicircle(v) + 3).edge_crossings(v)
        [9/4]
        """
        return _edges.edge_crossings(self._node, parameter, exact(point, "point"), at)

    def support(self) -> tuple[tuple[sp.Expr | Double, sp.Expr | Double], ...]:
        """The intervals on which the law has a density. Atoms are not included.

        Returns
        -------
        tuple of (low, high)
            The intervals in increasing order. Their ends are exact if there is a closed form, and
            floats otherwise. With symbols, a regime that has fewer intervals than another ends with
            empty ones, (0, 0).

        Raises
        ------
        NoClosedFormError
            If the law has symbols, and its edges have no formula.

        See Also
        --------
        edges : The same intervals as an array of floats.
        atoms : The point masses.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> rmt.MarchenkoPastur(0.25).support()
        ((1/4, 9/4),)
        """
        if self.free_symbols:
            return self._closed.support()
        with suppress(NoClosedFormError, TooLargeError):
            if self._node.may_be_quadratic or isinstance(self._node, UniformNode):
                return self._closed.support()
        intervals = self._solvable.table.intervals
        return tuple((as_float(low), as_float(high)) for low, high in intervals)

    def atoms(self) -> dict[sp.Expr, sp.Expr]:
        """Each atom's location and its mass, exactly.

        With symbols, a mass is 0 in the regimes that have no such atom. Two locations may be equal
        at special values, and their masses then add up.

        Returns
        -------
        dict
            The mass at each location.

        Examples
        --------
        >>> import sympy as sp, rmtsym as rmt
        >>> rmt.MarchenkoPastur(sp.Symbol("c")).atoms()
        {0: Piecewise((1 - 1/c, c > 1), (0, True))}
        """
        return self._closed.atoms()

    def derivation(self) -> Derivation:
        """The steps from the operands to the equation, the branch and the edges.

        Returns
        -------
        Derivation
            It displays as mathematics in a notebook and prints as plain text. Its ``latex()`` is an
            ``enumerate`` environment for a paper.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> steps = (rmt.Atoms([-1, 1]) + rmt.Semicircle()).derivation()
        >>> print(steps.text().splitlines()[0])
        1. A law has the Stieltjes transform
        """
        return derivation(self._node)

    @cached_property
    def _series(self) -> ClosedForm:
        # The moments of an inverse may need its density.
        inverted = any(isinstance(part, InverseNode) for part in self._node.walk())
        return closed_form(self._solvable) if inverted and not self.free_symbols else self._closed

    def moment(self, order: int) -> sp.Expr:
        """The moment ∫ xᵏ μ(dx), which is the limit of tr Aᵏ/n for the n × n matrix A.

        Parameters
        ----------
        order : int
            The power k, from 0 to 300.

        Returns
        -------
        sympy.Expr
            The exact value, or a sympy Float where only quadrature can give it. A heavy tail makes
            it ±oo.

        Raises
        ------
        ValueError
            If the order is out of range, or the two tails diverge with opposite signs.

        Examples
        --------
        >>> import sympy as sp, rmtsym as rmt
        >>> rmt.MarchenkoPastur(sp.Symbol("c")).moment(3)
        c**2 + 3*c + 1
        >>> [rmt.Semicircle().moment(k) for k in (2, 4, 6, 8)]
        [1, 2, 5, 14]
        """
        return self._series.moment(order)

    def free_cumulant(self, order: int) -> sp.Expr:
        """The free cumulant κₖ, the coefficient of wᵏ⁻¹ in the R-transform.

        Free cumulants add under free sums. The first two are the mean and the variance.

        Parameters
        ----------
        order : int
            The index k, from 1 to 300.

        Returns
        -------
        sympy.Expr
            The value, which is exact if the moments are.

        Raises
        ------
        ValueError
            If the order is out of range.
        NoClosedFormError
            If the order is above 2, and the moment of that order is infinite.

        Examples
        --------
        >>> import sympy as sp, rmtsym as rmt
        >>> law = rmt.MarchenkoPastur(sp.Symbol("c"))
        >>> [law.free_cumulant(k) for k in (1, 2, 3)]
        [1, c, c**2]
        """
        return self._series.cumulant(order)

    def mean(self) -> sp.Expr:
        """The mean ∫ x μ(dx) of the eigenvalues.

        Returns
        -------
        sympy.Expr
            The exact value, as from `moment`. ``stats("m")`` gives a float.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> (rmt.MarchenkoPastur(0.25) ** -1).mean()
        4/3
        """
        return self.moment(1)

    def var(self) -> sp.Expr:
        """The variance ∫ (x − mean)² μ(dx) of the eigenvalues.

        Returns
        -------
        sympy.Expr
            The exact value, as from `free_cumulant`. ``stats("v")`` gives a float.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> (rmt.MarchenkoPastur(0.25) + rmt.Semicircle()).var()
        5/4
        """
        return self.free_cumulant(2)

    def r_transform(self, w: Argument) -> Result:
        r"""The R-transform, which adds under free sums (Voiculescu 1986).

        It is the branch that is analytic around w = 0 of

        .. math:: R(-m(z)) - \frac{1}{m(z)} = z, \qquad R(w) = \sum_{k \ge 1} \kappa_k w^{k-1},

        where m is the Stieltjes transform and the κₖ are the free cumulants.

        Parameters
        ----------
        w : array_like or sympy.Expr
            Real or complex points, or a symbol.

        Returns
        -------
        float, complex, ndarray or sympy.Expr
            R(w) in the shape of ``w``, or its formula.

        Raises
        ------
        NoClosedFormError
            If the transform has no formula.
        ValueError
            If a point is singular, or the points are numbers while the law has symbols.

        Examples
        --------
        >>> import sympy as sp, rmtsym as rmt
        >>> c, w = sp.symbols("c w")
        >>> rmt.MarchenkoPastur(c).r_transform(w)
        1/(-c*w + 1)
        """
        return self._at(self._closed.r_transform(), w, "r_transform")

    def s_transform(self, w: Argument) -> Result:
        r"""The S-transform, which multiplies under free products (Voiculescu 1987).

        It is the branch with S(0) = 1/mean of

        .. math:: S(w) \, R(w \, S(w)) = 1,

        where R is the R-transform. The mean must not be 0.

        Parameters
        ----------
        w : array_like or sympy.Expr
            Real or complex points, or a symbol.

        Returns
        -------
        float, complex, ndarray or sympy.Expr
            S(w) in the shape of ``w``, or its formula.

        Raises
        ------
        NoClosedFormError
            If the transform has no formula.
        ValueError
            If the mean is 0, a point is singular, or the points are numbers while the law has
            symbols.

        Examples
        --------
        >>> import sympy as sp, rmtsym as rmt
        >>> c, w = sp.symbols("c w")
        >>> rmt.MarchenkoPastur(c).s_transform(w)
        1/(c*w + 1)
        """
        return self._at(self._closed.s_transform(), w, "s_transform")

    def _at(self, formula: sp.Expr, w: Any, method: str) -> Any:
        if self._wants_formula(w):
            return formula.xreplace({W: w})
        self._require_numbers(method)
        points = complex_array(w, "w")
        values = vectorised([W], formula)(points)
        if not np.isfinite(values).all():
            raise InvalidValueError(
                f"w = {points[~np.isfinite(values)][0]} is a singular point of the formula. "
                f"Pass a symbol to see it."
            )
        return (values if np.iscomplexobj(w) or values.imag.any() else values.real)[()]
