"""Real roots in square roots, and their order, for polynomials whose coefficients have symbols.

Cube roots are left out on purpose: real roots would need complex radicals, and no one such
formula is right for all values of the parameters.
"""

from collections.abc import Sequence
from contextlib import suppress
from math import comb

import sympy as sp

from rmtsym._algebra.extrema import greatest, least
from rmtsym._algebra.numbers import to_rational
from rmtsym._algebra.ring import Ring, coefficients, factor_list, factored, some_point


def square_root(expression: sp.Expr, signed: bool = False) -> sp.Expr:
    """The non-negative root, with square factors taken out. A ``signed`` one may be either root,
    and needs no absolute values.
    """
    if expression.is_number:
        return sp.sqrt(sp.expand(expression))
    factors = factor_list(expression)
    constant = sp.Mul(*(f**k for f, k in factors if f.is_Rational))
    factors = [(f, k) for f, k in factors if not f.is_Rational]
    whole = sp.sqrt(abs(constant)).as_coeff_Mul()[0] or sp.S.One
    outside = whole * sp.Mul(*((f if signed else sp.Abs(f)) ** (k // 2) for f, k in factors))
    return outside * sp.sqrt(constant / whole**2 * sp.Mul(*(f for f, k in factors if k % 2)))


def roots(
    polynomial: sp.Expr, x: sp.Symbol, *, tidy: bool = False, ordered: bool = True
) -> list[sp.Expr] | None:
    """The roots of an irreducible polynomial that may be real, or None if they have no formula.

    If all of them are real, they are in increasing order. Two that need not be ``ordered`` are
    each analytic in the symbols. ``tidy`` prefers isolated roots to nested radicals, whose powers
    sympy cannot reduce.
    """
    *lower, leading = coefficients(polynomial, x)
    monic = [c / leading for c in lower]
    found = _monic_roots(monic, ordered) if len(monic) in (1, 2) else None
    found = _quartic_roots(monic, ordered) if len(monic) == 4 else found
    rational = all(c.is_Rational for c in monic)
    if found is not None and not (tidy and rational and len(monic) > 2):
        return [root for root in found if not _is_never_real(root)]
    if rational:
        return sp.Poly([1, *monic[::-1]], sp.Dummy("x")).real_roots()
    return None


def _is_never_real(root: sp.Expr) -> bool:
    """sympy is slow to find that it cannot tell, and one real value settles it sooner."""
    if root.free_symbols:
        for size in 1, 50, sp.Rational(1, 50):
            with suppress(TypeError):
                if not complex(root.xreplace(some_point(root.free_symbols, size))).imag:
                    return False
    return root.is_extended_real is False


def _monic_roots(lower: Sequence[sp.Expr], ordered: bool = True) -> list[sp.Expr]:
    if len(lower) == 1:
        return [factored(-lower[0])]
    middle = -lower[1] / 2
    half = square_root(middle**2 - lower[0], signed=not ordered)
    return [factored(middle - half), factored(middle + half)]


def _quartic_roots(lower: Sequence[sp.Expr], ordered: bool) -> list[sp.Expr] | None:
    """Descartes' split into two quadratics, where the resolvent cubic has a rational root."""
    u, shift, terms = sp.Dummy("u"), -lower[3] / 4, [*enumerate([*lower, 1])]
    r, q, p = (  # the coefficients in x − shift
        factored(sp.Add(*(comb(k, j) * c * shift ** (k - j) for k, c in terms[j:])))
        for j in range(3)
    )
    if q == 0:
        inner, outer = map(square_root, _monic_roots([r, p]))
        return [shift - outer, shift - inner, shift + inner, shift + outer]
    for factor, _ in factor_list(u**3 + 2 * p * u**2 + (p**2 - 4 * r) * u - q**2, u):
        if len(line := coefficients(factor, u)) == 2:
            square = factored(-line[0] / line[1])
            if sp.Tuple(*lower).free_symbols:
                pairs = _pairs(factored(shift), p, q, square)
                return merged(*pairs) if ordered else [*pairs[0], *pairs[1]]
            a = square_root(square)
            halves = [[(p + square - s * q / a) / 2, s * a] for s in (-1, 1)]
            found = [shift + root for half in halves for root in _monic_roots(half)]
            return found if any(v.is_extended_real is False for v in found) else in_order(found)
    return None


def _pairs(shift: sp.Expr, p: sp.Expr, q: sp.Expr, square: sp.Expr) -> list[list[sp.Expr]]:
    """The roots of those two quadratics, each pair in order, with nothing multiplied out."""
    a = square_root(square, signed=True)
    even, odd = factored(-square / 4 - p / 2), factored(q / (2 * square)) * a
    return [[shift - s * a / 2 + t * sp.sqrt(even + s * odd) for t in (-1, 1)] for s in (-1, 1)]


def merged(first: Sequence[sp.Expr], second: Sequence[sp.Expr]) -> list[sp.Expr]:
    """Two increasing lists as one. Its kth is the least bound on k values from their starts."""

    def bound(i: int, j: int) -> sp.Expr:
        return greatest(*first[:i][-1:], *second[:j][-1:])

    n, m = len(first), len(second)
    return [
        least(*(bound(i, k - i) for i in range(k + 1) if k - m <= i <= n))
        for k in range(1, n + m + 1)
    ]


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
                ordered[k - 1 : k + 1] = least(low, high), greatest(low, high)
    return ordered


def shortest(formula: sp.Expr) -> sp.Expr:
    """The shortest of a few forms of a formula. Equal fractions come out alike.

    >>> c = sp.Symbol("c")
    >>> shortest((c + sp.sqrt(c**2 + 1)) ** 2 - 1)
    2*c*(c + sqrt(c**2 + 1))
    """
    product = factored(formula)
    forms = [*_reduced(product), sp.expand(product, deep=False), product]
    return min(map(_unsigned, forms), key=sp.count_ops)


def _unsigned(product: sp.Expr) -> sp.Expr:
    """c/(1 − c)³ for −c/(c − 1)³: a leading minus sign goes into a difference."""
    coefficient, factors = product.as_coeff_mul()
    for k, factor in enumerate(factors if coefficient < 0 else ()):
        base, exponent = factor.as_base_exp()
        if exponent.is_odd and base.is_Add and any(t.as_coeff_Mul()[0] < 0 for t in base.args):
            return sp.Mul(-coefficient, (-base) ** exponent, *factors[:k], *factors[k + 1 :])
    return product


def _reduced(formula: sp.Expr) -> list[sp.Expr]:
    """The forms p + q·√D and p + qD/√D, if the formula has one such root of a sum."""
    powers = [p for p in formula.atoms(sp.Pow) if p.base.is_Add and not p.exp.is_Integer]
    if len({p.base for p in powers}) != 1 or not all((2 * p.exp).is_Integer for p in powers):
        return []
    radicand, t = powers[0].base, sp.Dummy("t")
    rational = formula.xreplace({p: t ** (2 * p.exp) for p in powers})
    ring = Ring([rational], [t])
    if any(g.has(t) for g in ring.generators[1:]):
        return []

    def parts(polynomial: sp.Expr) -> list[sp.Expr]:
        terms = coefficients(polynomial, t)
        return [sp.Add(*(c * radicand**k for k, c in enumerate(terms[j::2]))) for j in (0, 1)]

    (a, b), (c, d) = (parts(ring.expression(part)) for part in ring.fraction(rational))
    norm, root = c**2 - d**2 * radicand, sp.sqrt(radicand)
    if factored(norm) == 0:
        return []
    p, q = factored((a * c - b * d * radicand) / norm), factored((b * c - a * d) / norm)
    sums = [p + q * root, p + factored(q * radicand) / root]
    return [*map(factored, sums), *sums]


def completed(polynomial: sp.Expr) -> sp.Expr:
    """A polynomial as a square plus the rest, if that is shorter.

    >>> a, b = sp.symbols("a b", positive=True)
    >>> completed(a**2 + 2*a*b - 2*a + b**2 + 2*b + 1), completed(a + 2*sp.sqrt(a) + b + 1)
    (4*b + (a + b - 1)**2, b + (sqrt(a) + 1)**2)
    """
    ring, forms = Ring([polynomial]), [polynomial]
    p, denominator = ring.fraction(polynomial)
    is_plain = denominator == 1 and all(g.as_base_exp()[0].is_Symbol for g in ring.generators)
    forms += [ring.expression(p)] if is_plain else []
    for k in range(len(ring.generators) if is_plain else 0):
        if p.degrees()[k] == 2:
            square, divisor = p.derivative(k) ** 2, 2 * p.derivative(k).derivative(k)
            if square % divisor == 0:
                parts = square / divisor, p - square / divisor
                forms.append(sp.Add(*(sp.Mul(*(f**j for f, j in ring.factors(q))) for q in parts)))
    return min(forms, key=sp.count_ops)


def with_squares_completed(formula: sp.Basic) -> sp.Basic:
    """The same formula with each radicand and each denominator `completed`."""
    powers = (p for p in formula.atoms(sp.Pow) if p.base.has(sp.Add) and p.base.free_symbols)
    forms = {p: completed(p.base) ** p.exp for p in powers if p.exp.is_Rational and p.exp < 1}
    return formula.xreplace({p: form for p, form in forms.items() if form != p})


def has_real_roots(terms: Sequence[sp.Expr]) -> bool:
    """Whether the polynomial with these coefficients plainly has no others, for all its symbols."""
    if len(terms) != 3:
        return len(terms) < 3
    return bool(factored(terms[1] ** 2 - 4 * terms[0] * terms[2]).is_nonnegative)
