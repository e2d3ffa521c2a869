"""The polynomials on whose zeros an expression in real symbols can change its sign or its form."""

from collections.abc import Iterable, Mapping
from itertools import combinations
from math import lcm

import sympy as sp

from rmtsym._algebra.eliminate import resultant
from rmtsym._algebra.ring import factor_list

Point = Mapping[sp.Symbol, sp.Expr]

_DIGITS = 40  # to which a sign is decided: a sum that cancels in all of them counts as 0
_KINKED = (sp.Abs, sp.sign, sp.Max, sp.Min, sp.Piecewise, sp.Heaviside, sp.floor, sp.ceiling)


def walls(expressions: Iterable[sp.Expr]) -> set[sp.Expr]:
    """Irreducible polynomials, off whose zeros each expression is analytic and keeps its sign.

    >>> c = sp.Symbol("c", positive=True)
    >>> sorted(walls([1 / (2 - sp.sqrt(c))]), key=str)
    [c, c - 4]
    """
    factors = {f for e in expressions if e.free_symbols for f, _ in factor_list(e)}
    return {wall for factor in factors if factor.free_symbols for wall in _of_factor(factor)}


def _of_factor(factor: sp.Expr) -> set[sp.Expr]:
    """Remove the largest part that is not polynomial, which is in no other, and look again."""
    parts = filter(_is_not_polynomial, sp.preorder_traversal(factor))
    part = max(parts, key=lambda part: len([*sp.preorder_traversal(part)]), default=None)
    if part is None:
        return {-factor if factor.could_extract_minus_sign() else factor}
    if part.is_Pow and part.exp.is_Rational:
        base, root = part.base, sp.Dummy("root")
        powers = [p for p in factor.atoms(sp.Pow) if p.base == base and p.exp.is_Rational]
        order = lcm(*(p.exp.q for p in powers))
        rational = factor.xreplace({p: root ** (order * p.exp) for p in powers if p.exp.q > 1})
        return walls([base, resultant(rational, root**order - base, root)])
    switches, choices = options(part)
    return walls([*switches, *(factor.xreplace({part: choice}) for choice in choices)])


def _is_not_polynomial(part: sp.Basic) -> bool:
    is_whole_power = part.is_Pow and part.exp.is_Integer
    return not (part.is_Add or part.is_Mul or part.is_Atom or is_whole_power or part.is_number)


def options(part: sp.Expr) -> tuple[list[sp.Expr], list[sp.Expr]]:
    """The expressions whose signs decide a function's form, and the forms that it can take."""
    match part:
        case sp.Abs():
            return [part.args[0]], [part.args[0], -part.args[0]]
        case sp.sign():
            return [part.args[0]], [sp.S.One, sp.S.NegativeOne]
        case sp.Max() | sp.Min():
            return [a - b for a, b in combinations(part.args, 2)], [*part.args]
        case sp.Piecewise():
            relations = (r for piece in part.args for r in piece.cond.atoms(sp.Rel))
            return [r.lhs - r.rhs for r in relations], [piece.expr for piece in part.args]
    return [*part.args], []


def kinks(formula: sp.Basic) -> set[sp.Expr]:
    """The parts that are one analytic function of the symbols in one range, and another elsewhere.

    >>> a = sp.Symbol("a")
    >>> kinks(sp.exp(a) + sp.Max(a, 1) / sp.sqrt(a))
    {Max(1, a)}
    """
    roots = (p for p in formula.atoms(sp.Pow) if p.base.is_Pow and not p.exp.is_Integer)
    return {part for part in (*formula.atoms(*_KINKED), *roots) if part.free_symbols}


def denominators(formula: sp.Basic) -> list[sp.Expr]:
    """Whatever a formula divides by."""
    return [power.base for power in formula.atoms(sp.Pow) if power.exp.is_negative]


def singular_parts(formula: sp.Basic) -> list[sp.Expr]:
    """Whatever a formula divides by, or takes a root or the modulus of."""
    roots = [power.base for power in formula.atoms(sp.Pow) if not power.exp.is_Integer]
    return [*denominators(formula), *roots, *(part.args[0] for part in formula.atoms(sp.Abs))]


def sign_at(expression: sp.Expr, point: Point) -> int | None:
    """−1, 0 or 1; or None if the expression is not a finite real number at the point."""
    value = sp.S(expression.xreplace(point))
    if not value.is_Rational:
        value, imaginary = value.evalf(_DIGITS, maxn=3 * _DIGITS).as_real_imag()
        if not value.is_finite or (imaginary.is_comparable and imaginary != 0):
            return None
    return int(sp.sign(value)) if value.is_comparable else 0
