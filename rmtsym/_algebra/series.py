"""Moments and cumulants, exactly.

A list of moments starts at order 0, and a list of cumulants at order 1. No algorithm here divides,
so all of them run on polynomials in the parameters, and none fails on a law of mean zero.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import wraps
from math import comb
from typing import Any

import sympy as sp

from rmtsym._algebra.numbers import from_rational, to_rational
from rmtsym._algebra.ring import Ring

Series = list[Any]


def _in_flint(function: Callable[..., Series]) -> Callable[..., list[sp.Expr]]:
    """Run a function of lists of coefficients on FLINT's numbers or polynomials."""

    @wraps(function)
    def run(*lists: Sequence[sp.Expr], **options: int) -> list[sp.Expr]:
        terms = [[sp.S(term) for term in series] for series in lists]
        if all(term.is_Rational for series in terms for term in series):
            result = function(*([to_rational(t) for t in series] for series in terms), **options)
            return [from_rational(to_rational(sp.S.One) * term) for term in result]
        ring = Ring([term for series in terms for term in series], inverses=True)
        result = function(*([ring.fraction(t)[0] for t in series] for series in terms), **options)
        return [ring.expression(ring.one * term) for term in result]

    return run


def _convolve(a: Series, b: Series, n: int) -> Any:
    """The coefficient of order n in a product."""
    return sum(a[j] * b[n - j] for j in range(max(0, n + 1 - len(b)), min(n + 1, len(a))))


def _composed(outer: Series, inner: Series) -> Iterator[Any]:
    """The coefficients of Σ outer[k]·(t·inner)ᵏ, one by one.

    The coefficient of order n reads ``outer`` to order n and ``inner`` to order n − 1. The caller
    may lengthen both as it goes, which solves a fixed-point equation in a single pass.
    """
    powers: list[Series] = [[1]]
    yield outer[0]
    while True:
        n = len(powers)
        powers.append([])
        for k in range(1, n + 1):
            powers[k].append(_convolve(powers[k - 1], inner, n - k))
        yield sum(outer[k] * powers[k][n - k] for k in range(1, min(n + 1, len(outer))))


@_in_flint
def moments_from_cumulants(cumulants: Series) -> Series:
    """Solve M(t) = C(t·M(t)), where C = 1 + Σ κₖ tᵏ (Speicher 1994)."""
    moments: Series = []
    terms = _composed([1, *cumulants], moments)
    for _ in range(len(cumulants) + 1):
        moments.append(next(terms))
    return moments


@_in_flint
def cumulants_from_moments(moments: Series) -> Series:
    """The same equation, solved for C. Each new cumulant enters with the coefficient 1."""
    outer: Series = [1]
    terms = _composed(outer, moments)
    next(terms)
    for moment in moments[1:]:
        outer.append(moment - next(terms))
    return outer[1:]


def _self_energy(moments: Series) -> Series:
    """h in powers of t = 1/z, from M = 1 + t·h·M."""
    h: Series = []
    for n in range(len(moments) - 1):
        h.append(moments[n + 1] - _convolve(h, moments, n))
    return h


self_energy = _in_flint(_self_energy)


@_in_flint
def product_moments(first: Series, second: Series) -> Series:
    """The moments of a free product, from h = a·b with a = h_A(z/b) and b = h_B(z/a)."""
    a: Series = []
    b: Series = []
    h: Series = []
    moments: Series = [1]
    a_terms, b_terms = _composed(_self_energy(first), b), _composed(_self_energy(second), a)
    for n in range(len(first) - 1):
        a.append(next(a_terms))
        b.append(next(b_terms))
        h.append(_convolve(a, b, n))
        moments.append(_convolve(h, moments, n))
    return moments


@_in_flint
def affine_moments(moments: Series, line: Series) -> Series:
    """The moments of scale·A + offset, where ``line`` is (scale, offset)."""
    scale, offset = line
    return [
        sum(comb(n, k) * scale**k * offset ** (n - k) * moments[k] for k in range(n + 1))
        for n in range(len(moments))
    ]


@_in_flint
def atom_moments(values: Series, weights: Series, *, order: int) -> Series:
    """Σ w tᵏ, up to an order."""
    moments = [1]
    for _ in range(order):
        weights = [w * t for w, t in zip(weights, values, strict=True)]
        moments.append(sum(weights))
    return moments


@_in_flint
def s_series(cumulants: Series, inverse_mean: Series) -> Series:
    """The Taylor coefficients of the S-transform, from S·R(w·S) = 1."""
    s = list(inverse_mean)
    terms = _composed(cumulants, s)
    r = [next(terms)]
    for n in range(1, len(cumulants)):
        r.append(next(terms))
        s.append(-_convolve(s, r, n) * s[0])
    return s


@_in_flint
def fixed_point(*rows: Series, order: int) -> Series:
    """The series u = Σ rows[i][j] uⁱ tʲ, where rows[0][0] = rows[1][0] = 0."""
    u: Series = [0]
    powers: list[Series] = [[1], u, *([0] for _ in rows[2:])]
    for n in range(1, order + 1):
        for i in range(2, len(rows)):
            powers[i].append(_convolve(powers[i - 1], u, n))
        u.append(sum(_convolve(row, power, n) for row, power in zip(rows, powers, strict=False)))
    return u
