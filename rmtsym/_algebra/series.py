"""Moments and cumulants, exactly.

A list of moments starts at order 0, and a list of cumulants at order 1. Nothing here divides by a
term, so all of it runs on polynomials in the parameters, and none fails on a law of mean zero.
"""

from collections.abc import Callable, Sequence
from functools import wraps
from math import comb
from operator import mul
from typing import Any

import sympy as sp
from flint import fmpq, fmpq_poly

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


def _compositions(terms: Series) -> list[Series]:
    """Row n − 1 holds the coefficient of tⁿ in fᵏ for k from 1 to n, where f = Σ terms[j]·tʲ⁺¹."""
    rows: list[Series] = [[] for _ in terms]
    numbers = fmpq_poly(terms) if all(isinstance(term, fmpq) for term in terms) else None
    power, polynomial = terms, numbers
    for k in range(len(terms)):
        for row, coefficient in zip(rows[k:], power, strict=True):
            row.append(coefficient)
        count = len(power) - 1
        if numbers is None:
            power = [sum(map(mul, terms, power[n::-1])) for n in range(count)]
        else:
            polynomial = numbers.mul_low(polynomial, count)
            power = [polynomial[n] for n in range(count)]
    return rows


@_in_flint
def moments_from_cumulants(cumulants: Series) -> Series:
    """Lagrange's inversion of M(t) = C(t·M(t)), where C = 1 + Σ κₖ tᵏ (Speicher 1994)."""
    rows = enumerate(_compositions(cumulants), 1)
    return [1] + [sum(fmpq(comb(n, k), k + 1) * c for k, c in enumerate(row)) for n, row in rows]


@_in_flint
def cumulants_from_moments(moments: Series) -> Series:
    """The same equation, solved for C."""
    return [
        sum(fmpq((-1) ** k * comb(n + k, k), k + 1) * c for k, c in enumerate(row))
        for n, row in enumerate(_compositions(moments[1:]))
    ]


@_in_flint
def product_moments(cumulants: Series, moments: Series) -> Series:
    """Those of a free product, from one side's cumulants and the other's moments.

    Moment n sums over non-crossing partitions, with cumulants on the k blocks and moments on the
    n + 1 − k blocks of the complement. Goulden & Jackson (1992) count them by the blocks' sizes.
    """
    rows = enumerate(zip(_compositions(cumulants), _compositions(moments[1:]), strict=True), 1)
    return [1] + [
        sum(fmpq(n, k * (n + 1 - k)) * a[k - 1] * b[n - k] for k in range(1, n + 1))
        for n, (a, b) in rows
    ]


@_in_flint
def self_energy(moments: Series) -> Series:
    """h in powers of t = 1/z, from M = 1 + t·h·M."""
    h: Series = []
    for n in range(len(moments) - 1):
        h.append(moments[n + 1] - _convolve(h, moments, n))
    return h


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
    """The Taylor coefficients of the S-transform, by Lagrange's inversion of S·R(w·S) = 1."""
    (first,) = inverse_mean
    rows = enumerate(_compositions(cumulants[1:]), 1)
    return [first] + [
        sum(fmpq(comb(n + k, k), n + 1) * (-first) ** k * c for k, c in enumerate(row, 1))
        * first ** (n + 1)
        for n, row in rows
    ]


def product_power_moments(moments: Sequence[sp.Expr], copies: sp.Expr) -> list[sp.Expr]:
    """The moments of the free product of L copies of a law whose mean is not 0."""
    if len(moments) < 2:
        return [sp.S.One]
    mean = moments[1]
    cumulants = cumulants_from_moments([m / mean**k for k, m in enumerate(moments)])
    unit = _power_of_s(s_series(cumulants, [1]), [copies])
    return [sp.expand(m) * mean ** (k * copies) for k, m in enumerate(unit)]


@_in_flint
def _power_of_s(s: Series, copies: Series) -> Series:
    """Moment n is the coefficient of wⁿ⁻¹ in (1 + w)ⁿ·S⁻ⁿᴸ/n, by Lagrange's inversion. S(0) = 1."""
    rows, moments = _compositions(s[1:]), [1]
    for n in range(1, len(s) + 1):
        binomials: Series = [1]
        for k in range(1, n):
            binomials.append(binomials[-1] * (-n * copies[0] - k + 1) * fmpq(1, k))
        power = [1, *(sum(map(mul, binomials[1:], row)) for row in rows[: n - 1])]
        moments.append(sum(fmpq(comb(n, j + 1), n) * c for j, c in enumerate(power)))
    return moments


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
