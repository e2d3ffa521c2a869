"""Hermite coefficients and kernels as formulas, by the integration rules."""

from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import sympy as sp

from rmtsym._core.errors import InvalidValueError
from rmtsym.activations._pieces import T, pieces
from rmtsym.activations._rules import NoRuleError, gaussian_integral
from rmtsym.activations._tidy import tidy

SIGMA = sp.Dummy("sigma", positive=True)
"""√τ, the standard deviation of the activation's argument."""

PAIR = (
    sp.Dummy("x", positive=True),
    sp.Dummy("y", positive=True),
    sp.Dummy("cosine", real=True),
    sp.Dummy("sine", positive=True),
)
"""The lengths of two vectors, and the cosine and sine of the angle between them."""

_G, _H = sp.Dummy("g", real=True), sp.Dummy("h", real=True)
# Longer expressions take minutes to derive, and give formulas that nobody could read.
_MOST_KERNEL_OPERATIONS, _MOST_INNER_OPERATIONS, _MOST_PARITY_OPERATIONS = 40, 80, 8


class Closed(NamedTuple):
    """A closed form, which holds where each of ``positives`` is positive."""

    formula: sp.Expr
    positives: frozenset[sp.Expr]


@lru_cache(maxsize=1024)
def closed_moment(f: sp.Expr, power: int, order: int) -> Closed | None:
    """E[He_order(g) f(SIGMA g)^power], or None if the rules do not reach it."""
    try:
        formula, positives = _expectation(f, power, order, _G, 0, SIGMA)
    except NoRuleError:
        return None
    return Closed(tidy(formula), frozenset(positives))


@lru_cache(maxsize=256)
def closed_kernel(f: sp.Expr) -> sp.Expr | None:
    """E f(x g) f(y (cosine g + sine h)) in the symbols of PAIR: the rules over h, then over g."""
    x, y, cosine, sine = PAIR
    parts = pieces(f)
    # A kink off the origin leads to Owen's function, which is not in the family.
    if any(part.hi not in (0, sp.oo) for part in parts) or f.count_ops() > _MOST_KERNEL_OPERATIONS:
        return None
    try:
        inner, doubtful = _expectation(f, 1, 0, _H, y * cosine * _G, y * sine)
        if doubtful or (inner := tidy(inner)).count_ops() > _MOST_INNER_OPERATIONS:
            return None
        formula, doubtful = _expectation(f, 1, 0, _G, 0, x, weight=inner)
    except NoRuleError:
        return None
    formula = tidy(formula)
    return None if doubtful or formula.has(sp.I) else formula


def _expectation(
    f: sp.Expr,
    power: int,
    order: int,
    g: sp.Symbol,
    mean: sp.Expr,
    scale: sp.Expr,
    weight: sp.Expr = sp.S.One,
) -> tuple[sp.Expr, set[sp.Expr]]:
    """E[weight He_order(g) f(mean + scale g)^power], piece by piece."""
    total, positives = sp.S.Zero, set()
    for lo, hi, formula in pieces(f):
        if hi.has(sp.CRootOf):
            raise NoRuleError  # A formula in roots that have none is slow, and of no use.
        ends = [end if end.is_infinite else (end - mean) / scale for end in (lo, hi)]
        integrand = weight * formula.xreplace({T: mean + scale * g}) ** power
        value, doubtful = gaussian_integral(integrand, g, ends[0], ends[1], order)
        total += value
        positives |= doubtful
    return total, positives


def kernel_in_products(formula: sp.Expr, a: sp.Expr, b: sp.Expr, k: sp.Expr) -> sp.Expr:
    """A closed kernel in the squared lengths a, b and the inner product k."""
    x, y, cosine, sine = PAIR
    product, area = sp.Dummy(real=True), sp.Dummy(positive=True)
    formula = formula.xreplace({cosine: product / (x * y), sine: area / (x * y)})
    # An arcsine stays finite for parallel vectors, where the tangent does not.
    formula = tidy(formula.replace(sp.atan, lambda z: sp.asin(z / sp.sqrt(1 + z**2))))
    formula = tidy(formula.xreplace({area: sp.sqrt(x**2 * y**2 - product**2)}))
    formula = formula.replace(
        lambda node: node.is_Pow and node.base.is_Mul, lambda node: node.base.expand() ** node.exp
    )
    return formula.xreplace({x: sp.sqrt(a), y: sp.sqrt(b), product: k})


def open_moment(f: sp.Expr, kinks: tuple[sp.Expr, ...], power: int, order: int) -> sp.Expr:
    """E[He_order(g) f(SIGMA g)^power] as an integral split at the kinks, if it converges.

    Only the part of f with the parity of He counts, and that may have a closed form: the odd part
    of softplus is t/2.
    """
    part = _part(f, (-1) ** order)
    if power == 1 and part.is_polynomial(T) and (closed := closed_moment(part, 1, order)):
        return closed.formula
    integrand = sp.hermite_prob(order, _G) * f.xreplace({T: SIGMA * _G}) ** power
    ends = [-sp.oo, *(kink / SIGMA for kink in kinks), sp.oo]
    density = sp.exp(-(_G**2) / 2) / sp.sqrt(2 * sp.pi)
    return sp.Add(*(sp.Integral(integrand * density, (_G, *span)) for span in pairwise(ends)))


def _part(f: sp.Expr, parity: int) -> sp.Expr:
    """The even or odd part of f, with the cancellations that are cheap to find."""
    part = sp.expand_mul(f + parity * f.xreplace({T: -T}), deep=False) / 2
    if part.has(sp.exp) and f.count_ops() <= _MOST_PARITY_OPERATIONS:
        part = sp.cancel(part.replace(sp.log, lambda u: sp.expand_log(sp.log(sp.cancel(u)))))
    return part


def open_kernel(f: sp.Expr, a: sp.Expr, b: sp.Expr, k: sp.Expr) -> sp.Expr:
    """The kernel as an unevaluated double integral."""
    u, v = sp.sqrt(a) * _G, k / sp.sqrt(a) * _G + sp.sqrt(b - k**2 / a) * _H
    density = sp.exp(-(_G**2 + _H**2) / 2) / (2 * sp.pi)
    integrand = f.xreplace({T: u}) * f.xreplace({T: v}) * density
    return sp.Integral(integrand, (_H, -sp.oo, sp.oo), (_G, -sp.oo, sp.oo))


@lru_cache(maxsize=256)
def check_growth(f: sp.Expr) -> None:
    """Raise if f ends with a term that is a rational function times exp(c tʳ + …), r > 2, c > 0.

    Such growth can set in beyond the range of doubles, where quadrature would never see it.
    """
    far = sp.Dummy(positive=True)
    for side, part in ((-1, pieces(f)[0]), (1, pieces(f)[-1])):
        tail = part.formula.xreplace({T: side * far}).rewrite([sp.sinh, sp.cosh], sp.exp)
        for term in sp.Add.make_args(sp.expand_mul(tail, deep=False)):
            factor, growth = term.as_independent(sp.exp, as_Add=False)
            if growth.func is not sp.exp or not factor.is_rational_function(far):
                continue
            powers = [u.as_coeff_exponent(far) for u in sp.Add.make_args(sp.expand(growth.exp))]
            if all(r.is_number and not c.has(far) for c, r in powers):
                degree = max(r for _, r in powers)
                if degree > 2 and sp.Add(*(c for c, r in powers if r == degree)).is_positive:
                    raise InvalidValueError(
                        f"Every Gaussian integral of this function diverges, as it grows like "
                        f"exp(c |t|^{degree}). Pass one that grows more slowly."
                    )
