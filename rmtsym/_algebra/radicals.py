"""Real roots in square roots, and their order, for polynomials whose coefficients have symbols.

Cube roots are left out on purpose: real roots would need complex radicals, and no one such
formula is right for all values of the parameters.
"""

from collections.abc import Sequence

import sympy as sp

from rmtsym._algebra.numbers import to_rational
from rmtsym._algebra.ring import coefficients, factor_list, factored


def square_root(expression: sp.Expr) -> sp.Expr:
    """The non-negative root, with square factors taken out."""
    if expression.is_number:
        return sp.sqrt(sp.expand(expression))
    factors = factor_list(expression)
    constant = sp.Mul(*(f**k for f, k in factors if f.is_Rational))
    factors = [(f, k) for f, k in factors if not f.is_Rational]
    whole = sp.sqrt(abs(constant)).as_coeff_Mul()[0] or sp.S.One
    outside = whole * sp.Mul(*(sp.Abs(f) ** (k // 2) for f, k in factors))
    return outside * sp.sqrt(constant / whole**2 * sp.Mul(*(f for f, k in factors if k % 2)))


def roots(polynomial: sp.Expr, x: sp.Symbol, tidy: bool = False) -> list[sp.Expr] | None:
    """The roots of an irreducible polynomial that may be real, or None if they have no formula.

    If all of them are real, they are in increasing order. ``tidy`` prefers isolated roots to nested
    radicals, whose powers sympy cannot reduce.
    """
    *lower, leading = coefficients(polynomial, x)
    monic = [c / leading for c in lower]
    found = _monic_roots(monic) if len(monic) in (1, 2) else None
    found = _quartic_roots(monic) if len(monic) == 4 else found
    rational = all(c.is_Rational for c in monic)
    if found is not None and not (tidy and rational and len(monic) > 2):
        return [root for root in found if root.is_extended_real is not False]
    if rational:
        return sp.Poly([1, *monic[::-1]], sp.Dummy("x")).real_roots()
    return None


def _monic_roots(lower: Sequence[sp.Expr]) -> list[sp.Expr]:
    if len(lower) == 1:
        return [factored(-lower[0])]
    middle = -lower[1] / 2
    half = square_root(middle**2 - lower[0])
    return [factored(middle - half), factored(middle + half)]


def _quartic_roots(lower: Sequence[sp.Expr]) -> list[sp.Expr] | None:
    """Descartes' split into two quadratics, where the resolvent cubic has a rational root."""
    y, u = sp.Dummy("y"), sp.Dummy("u")
    shift = -lower[3] / 4
    r, q, p, _, _ = coefficients(sum(c * (y + shift) ** k for k, c in enumerate([*lower, 1])), y)
    if factored(q) == 0:
        inner, outer = map(square_root, _monic_roots([r, p]))
        return [shift - outer, shift - inner, shift + inner, shift + outer]
    for factor, _ in factor_list(u**3 + 2 * p * u**2 + (p**2 - 4 * r) * u - q**2, u):
        if len(line := coefficients(factor, u)) == 2:
            square = factored(-line[0] / line[1])
            a = square_root(square)
            halves = [[(p + square - s * q / a) / 2, s * a] for s in (-1, 1)]
            found = [shift + root for half in halves for root in _monic_roots(half)]
            return found if any(v.is_extended_real is False for v in found) else in_order(found)
    return None


def in_order(values: Sequence[sp.Expr]) -> list[sp.Expr]:
    """Real expressions in increasing order, for whatever values their symbols take."""
    if all(value.is_number for value in values):
        return sorted(values, key=to_rational)
    ordered = list(values)
    for last in range(1, len(ordered)):
        for k in range(last, 0, -1):
            low, high = ordered[k - 1 : k + 1]
            difference = factored(high - low)
            if difference.is_nonnegative:
                break
            if difference.is_nonpositive:
                ordered[k - 1 : k + 1] = high, low
            else:
                ordered[k - 1 : k + 1] = (f(low, high, evaluate=False) for f in (sp.Min, sp.Max))
    return ordered
