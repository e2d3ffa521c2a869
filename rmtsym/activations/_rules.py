"""Gaussian integrals in closed form.

The integrands are sums of terms xⁿ exp(−a x² + b x) erf(α₁x + β₁) ⋯ erf(αₖx + βₖ). That family
holds polynomials, exponentials, sines and cosines, and is closed under products and derivatives.
Integration by parts removes xⁿ, and three base integrals do the rest. No search is involved, so
an integrand outside the family is refused at once.
"""

from collections import defaultdict
from functools import reduce
from typing import NamedTuple

import sympy as sp

from rmtsym.activations._tidy import factored

_MOST_POWER = 16
_MOST_TERMS = 24


class NoRuleError(Exception):
    """The integrand is outside the family, or too long to be of use as a formula."""


class Shape(NamedTuple):
    """exp(−a x² + b x), times erf(αx + β) for each pair (α, β)."""

    a: sp.Expr = sp.S.Zero
    b: sp.Expr = sp.S.Zero
    erfs: tuple[tuple[sp.Expr, sp.Expr], ...] = ()

    def at(self, x: sp.Expr) -> sp.Expr:
        errors = [sp.erf(alpha * x + beta) for alpha, beta in self.erfs]
        return sp.exp(-self.a * x**2 + self.b * x) * sp.Mul(*errors)

    def times(self, other: "Shape") -> "Shape":
        erfs = tuple(sorted(self.erfs + other.erfs, key=sp.default_sort_key))
        return Shape(sp.cancel(self.a + other.a), sp.cancel(self.b + other.b), erfs)


Terms = dict[tuple[int, Shape], sp.Expr]
"""The coefficient of xⁿ times a shape, by (n, shape)."""


def gaussian_integral(
    f: sp.Expr, x: sp.Symbol, lo: sp.Expr, hi: sp.Expr, order: int = 0
) -> tuple[sp.Expr, set[sp.Expr]]:
    """∫ He_order(x) f(x) exp(−x²/2)/√(2π) dx, and what must be positive for it to converge.

    >>> x = sp.Symbol("x", real=True)
    >>> gaussian_integral(x**4, x, -sp.oo, sp.oo)
    (3, set())
    """
    weight = {
        (n, Shape(a=sp.S.Half)): c / sp.sqrt(2 * sp.pi)
        for (n,), c in sp.hermite_prob_poly(order, x, polys=True).terms()
    }
    polynomials: dict[Shape, dict[int, sp.Expr]] = defaultdict(dict)
    for (n, shape), c in _product(_terms(f, x), weight, bounded=False).items():
        polynomials[shape][n] = c
    doubtful = {shape.a for shape in polynomials if not shape.a.is_positive}
    if doubtful and not (lo.is_infinite or hi.is_infinite):
        raise NoRuleError  # The integral converges, but the rules divide by a.
    return sp.Add(*(_by_parts(p, shape, lo, hi) for shape, p in polynomials.items())), doubtful


def _terms(f: sp.Expr, x: sp.Symbol) -> Terms:
    """f as a sum of terms of the family."""
    if not f.has(x):
        return {(0, Shape()): f} if f != 0 else {}
    if f == x:
        return {(1, Shape()): sp.S.One}
    if f.is_Add:
        return _collected([term for part in f.args for term in _terms(part, x).items()])
    if f.is_Mul:
        return reduce(_product, (_terms(part, x) for part in f.args))
    if f.is_Pow and f.exp.is_Integer and 0 < f.exp <= _MOST_POWER:
        return reduce(_product, [_terms(f.base, x)] * int(f.exp))
    if f.is_Pow and f.base.is_positive and not f.base.has(x):
        return _terms(sp.exp(f.exp * sp.log(f.base), evaluate=False), x)
    if isinstance(f, sp.exp):
        c, b, a = _polynomial(f.exp, x, degree=2)
        if not a.has(sp.I):
            return {(0, Shape(-a, b)): sp.exp(c)}
    if isinstance(f, sp.sin | sp.cos | sp.sinh | sp.cosh):
        return _terms(f.rewrite(sp.exp, deep=False), x)
    if isinstance(f, sp.erfc):
        return _terms(1 - sp.erf(*f.args), x)
    if isinstance(f, sp.erf):
        beta, alpha = _polynomial(f.args[0], x, degree=1)
        return {(0, Shape(erfs=((alpha, beta),))): sp.S.One}
    if isinstance(f, sp.Piecewise) and not any(case.has(x) for _, case in f.args):
        (value, case), *others = f.args
        holds = sp.Piecewise((1, case), (0, True))
        if others:
            return _terms(holds * value + (1 - holds) * sp.Piecewise(*others), x)
    raise NoRuleError


def _polynomial(f: sp.Expr, x: sp.Symbol, degree: int) -> list[sp.Expr]:
    """The coefficients, lowest first, of a polynomial of at most this degree."""
    terms = _terms(f, x)
    coefficients = [factored(terms.pop((n, Shape()), sp.S.Zero)) for n in range(degree + 1)]
    if terms:
        raise NoRuleError
    return coefficients


def _product(left: Terms, right: Terms, bounded: bool = True) -> Terms:
    terms = _collected(
        [((m + n, u.times(v)), c * d) for (m, u), c in left.items() for (n, v), d in right.items()]
    )
    if bounded and (len(terms) > _MOST_TERMS or any(n > _MOST_POWER for n, _ in terms)):
        raise NoRuleError
    return terms


def _collected(terms: list[tuple[tuple[int, Shape], sp.Expr]]) -> Terms:
    total: Terms = defaultdict(int)
    for key, c in terms:
        total[key] += sp.expand_mul(c) if c.has(sp.I) else c
    return {key: c for key, c in total.items() if c != 0}


def _by_parts(p: dict[int, sp.Expr], shape: Shape, lo: sp.Expr, hi: sp.Expr) -> sp.Expr:
    """∫ p(x) shape(x) dx, for the polynomial with the coefficients p.

    With q = −a x² + b x there are a polynomial P and a constant c with p = P′ + q′P + c. If E is
    the product of the error functions, ∫ p e^q E = [P e^q E] − ∫ P e^q E′ + c ∫ e^q E, and each
    term of E′ has one error function fewer.
    """
    a, b, erfs = shape
    P: dict[int, sp.Expr] = {}
    for n in range(max(p, default=0), -1, -1):
        excess = (n + 1) * P.get(n + 1, 0) + b * P.get(n, 0) - p.get(n, sp.S.Zero)
        # With a constant a no fractions pile up, and expanding is much the faster.
        excess = sp.expand_mul(excess) if a.is_Rational and n > 0 else factored(excess)
        if n > 0:
            P[n - 1] = excess / (2 * a)
    total = -excess * _base(shape, lo, hi) if excess != 0 else sp.S.Zero
    for side, end in ((1, hi), (-1, lo)):
        if not end.is_infinite:
            total += side * sp.Add(*(c * end**n for n, c in P.items())) * shape.at(end)
    for i, (alpha, beta) in enumerate(erfs if P else ()):
        rest = Shape(a, b, erfs[:i] + erfs[i + 1 :]).times(Shape(alpha**2, -2 * alpha * beta))
        height = 2 * alpha * sp.exp(-(beta**2)) / sp.sqrt(sp.pi)
        total -= height * _by_parts(P, rest, lo, hi)
    return total


def _base(shape: Shape, lo: sp.Expr, hi: sp.Expr) -> sp.Expr:
    """∫ shape(x) dx: the mass of the Gaussian, times a mean over x ~ N(b/2a, 1/2a)."""
    a, b, erfs = shape
    centre = sp.cancel(b / (2 * a))
    mass = sp.sqrt(sp.pi) / sp.sqrt(a) * sp.exp(a * centre**2)
    lo, hi = (end if end.is_infinite else sp.cancel(end - centre) for end in (lo, hi))
    if not erfs:
        # Take the tail that is small, so that a large mass never multiplies 1 − erf.
        if lo.is_infinite and not hi.is_infinite:
            return mass * sp.erfc(-sp.sqrt(a) * hi) / 2
        above = [1 - sp.sign(e) if e.is_infinite else sp.erfc(sp.sqrt(a) * e) for e in (lo, hi)]
        return mass * (above[0] - above[1]) / 2
    slopes = [alpha for alpha, _ in erfs]
    shifts = [sp.cancel(alpha * centre + beta) for alpha, beta in erfs]
    if len(erfs) == 1 and lo.is_infinite and hi.is_infinite:
        return mass * sp.erf(shifts[0] * sp.sqrt(a) / sp.sqrt(a + slopes[0] ** 2))
    # What is left in closed form are the masses of wedges with their tip at the centre.
    if len(erfs) > 2 or any(s != 0 for s in shifts) or {lo, hi} - {-sp.oo, sp.S.Zero, sp.oo}:
        raise NoRuleError
    if len(erfs) == 1:
        return mass * (1 if lo == 0 else -1) * sp.atan(slopes[0] / sp.sqrt(a)) / sp.pi
    u, v = slopes
    angle = sp.atan(u * v / (sp.sqrt(a) * sp.sqrt(a + u**2 + v**2)))
    return mass * (sp.sign(hi) - sp.sign(lo)) * angle / sp.pi
