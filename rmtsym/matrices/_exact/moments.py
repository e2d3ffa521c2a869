"""The mean and the variance of an expression in random matrices, exactly."""

from collections.abc import Hashable
from functools import cache, reduce
from math import prod
from typing import Any

import sympy as sp

from rmtsym._algebra.ring import Polynomial, Ring
from rmtsym._algebra.wick.integration import (
    Budget,
    Gaussian,
    Integral,
    Terms,
    add,
    without_identities,
)
from rmtsym._core.errors import InvalidTypeError, shown
from rmtsym.matrices._exact.reading import Reader, Sum
from rmtsym.matrices._exact.writing import Writer, condition

_WRITING_COST = 15  # the states that one term of the result is worth


def expectation(expression: sp.Expr | sp.MatrixExpr) -> sp.Expr:
    """The exact mean of a polynomial in random matrices, or in their traces, at any size.

    It takes Gaussian, Wigner and Haar matrices, real or complex, and the inverse of XᵀX for a
    Gaussian X with any covariance. Deterministic matrices stay symbols, and count as real. It
    integrates by parts (Wick 1950), with the weights of Weingarten (1978) for a Haar matrix.

    Parameters
    ----------
    expression : sympy.Expr or sympy.MatrixExpr
        A polynomial in ``Trace``, or a matrix. Sides may be symbols or whole numbers.

    Returns
    -------
    sympy.Expr or sympy.MatrixExpr
        A sum of deterministic traces or words, each with a factored rational function of the sides.
        It is a ``Piecewise`` if it holds only from some size on. A 1 × 1 matrix gives its entry.

    Raises
    ------
    NoClosedFormError
        If the mean is no rational function, as with a ridge, or if a Haar matrix's side is a number
        below half of the times that it occurs.
    ValueError
        If the sides are numbers at which the mean is infinite, or the work is past its limit.

    Examples
    --------
    >>> import sympy as sp, rmtsym as rmt
    >>> d, n = sp.symbols("d n")
    >>> Z, A = rmt.GaussianMatrix("Z", n, d), sp.MatrixSymbol("A", d, d)
    >>> W = Z.T @ Z
    >>> expectation(sp.Trace(W @ W))
    d*n*(d + n + 1)
    >>> expectation(W @ A @ W)
    n**2*A + n*A.T + (n*Trace(A))*I
    >>> expectation(sp.Trace(W.inv()))
    Piecewise((d/(-d + n - 1), n > d + 1))
    """
    own = _checked(expression, "expression", may_be_matrix=True)
    reader, probe = Reader(own, budget := Budget()), None
    terms = reader.read(own)
    if own.is_Matrix:
        probe = reader.alphabet.new(sp.expand(own.cols), sp.expand(own.rows))
        terms = reader.traced(reader.product(terms, {((), probe): sp.S.One}))
    ring, (mean,) = _integrals(reader, budget, terms)
    budget.spend(_WRITING_COST * len(mean.terms))
    holds = condition(mean.bounds)
    return _where(holds, Writer(reader, ring, probe, mean.divisors).written(mean.terms))


def variance(f: sp.Expr, g: sp.Expr | None = None) -> sp.Expr:
    """The exact variance of a polynomial in traces, or the covariance of two, at any size.

    That is E[f·ḡ] − E[f]·E[ḡ], with the conjugate of g, so that a variance is never negative.

    Parameters
    ----------
    f, g : sympy.Expr
        Scalars, of any kind that `expectation` takes. By default g is f.

    Returns
    -------
    sympy.Expr
        As for `expectation`.

    Raises
    ------
    NoClosedFormError, ValueError
        As for `expectation`.

    Examples
    --------
    >>> import sympy as sp, rmtsym as rmt
    >>> d, n = sp.symbols("d n")
    >>> Z = rmt.GaussianMatrix("Z", n, d)
    >>> W = Z.T @ Z
    >>> variance(sp.Trace(W)), variance(sp.Trace(W), sp.Trace(W @ W))
    (2*d*n, 4*d*n*(d + n + 1))
    """
    pair = sp.Tuple(_checked(f, "f"), _checked(f if g is None else g, "g"))
    reader = Reader(pair, budget := Budget())
    left, right = reader.read(pair[0]), reader.conjugated(reader.read(pair[1]))
    ring, (joint, *apart) = _integrals(reader, budget, reader.product(left, right), left, right)
    (first, second), both = (own.terms for own in apart), apart[0].divisors + apart[1].divisors
    budget.spend(len(first) * len(second))
    above, below = prod(both), prod(joint.divisors)
    terms: Terms = {state: c * above for state, c in joint.terms.items()}
    for s, a in first.items():
        for t, b in second.items():
            add(terms, tuple(sorted(s + t)), -a * b * below)
    budget.spend(_WRITING_COST * len(terms))
    holds = condition(bound for own in (joint, *apart) for bound in own.bounds)
    return _where(holds, Writer(reader, ring, None, joint.divisors + both).written(terms))


def _checked(value: Any, name: str, may_be_matrix: bool = False) -> sp.Expr:
    if isinstance(value, sp.MatrixExpr) and value.shape == (1, 1):
        return sp.Trace(value)
    if not isinstance(value, sp.Expr) or (value.is_Matrix and not may_be_matrix):
        raise InvalidTypeError(
            f"{name} must be a sympy expression in traces of random matrices"
            f"{', or a matrix expression' * may_be_matrix}, got {shown(value)}. For one entry of "
            f"a matrix M, write u.T @ M @ v, with vectors that are a sympy.MatrixSymbol."
        )
    return value


def _integrals(reader: Reader, budget: Budget, *sums: Sum) -> tuple[Ring, list[Integral]]:
    """The mean of each sum, with all their coefficients in one ring."""
    alphabet, coefficients = reader.alphabet, {c for own in sums for c in own.values()}
    sides = {*alphabet.rows.values(), *(getattr(m, "side", 1) for m in reader.random.values())}
    ring = Ring([*coefficients, *map(sp.sympify, sides)])
    fractions = {c: ring.fraction(c) for c in coefficients}

    @cache
    def size(side: Hashable) -> Polynomial:
        top, bottom = ring.fraction(sp.sympify(side))
        if bottom != 1:
            raise InvalidTypeError(f"a side must be a polynomial in its symbols, got {side}.")
        return top

    def integral(own: Sum) -> Integral:
        bottoms = (fractions[c][1] for c in {*own.values()})
        common = reduce(lambda a, b: a * (b / a.gcd(b)), bottoms, ring.one)
        terms: Terms = {}
        for (words, _), c in own.items():
            state, weight = without_identities(alphabet, sorted(map(alphabet.trace, words)), size)
            add(terms, state, fractions[c][0] * (common / fractions[c][1]) * weight)
        result = Integral(alphabet, terms, common, size, budget)
        # A matrix with an inverse goes last, when the others have let the most cancel against it.
        for matrix in sorted(
            reader.random.values(), key=lambda m: isinstance(m, Gaussian) and bool(m.gram)
        ):
            result.over(matrix)
        return result

    return ring, [*map(integral, sums)]


def _where(holds: sp.Basic, formula: sp.Expr) -> sp.Expr:
    return formula if holds is sp.true else sp.Piecewise((formula, holds))
