"""Laws that are given by a transform, by an equation, or by several."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import sympy as sp

from rmtsym._algebra.systems import projected
from rmtsym._core.errors import InvalidTypeError, InvalidValueError, TooLargeError, shown
from rmtsym._core.exact import exact, symbol, without_floats, without_randomness
from rmtsym._core.types import Scalar
from rmtsym._nodes.algebraic import MAX_DEGREE, Implicit
from rmtsym._nodes.generic import generic_values
from rmtsym._nodes.node import M, W, Z
from rmtsym.laws._law import Law

_MAX_WRITTEN_DEGREE = 40


def from_equation(
    equation: sp.Expr | sp.Eq | Sequence[sp.Expr | sp.Eq],
    m: sp.Symbol,
    z: sp.Symbol,
    auxiliary: Sequence[sp.Symbol] = (),
) -> Law:
    """The law whose Stieltjes transform m(z) = ∫ μ(dt)/(t − z) solves an algebraic equation.

    There must be exactly one probability law among the branches. With symbols, that is checked when
    they get values.

    Parameters
    ----------
    equation : sympy.Eq, sympy.Expr or list of these
        The equation, or an expression that equals 0. A list has one more equation than there are
        auxiliary unknowns, and must be rational in the unknowns. Any other symbols are parameters
        of the law.
    m, z : sympy.Symbol
        The symbols that stand for the transform and for its argument.
    auxiliary : sequence of sympy.Symbol, optional
        The other unknowns of a list of equations, which are eliminated.

    Returns
    -------
    Law
        It has no random matrix model of its own, so `verify` needs ``against``.

    Raises
    ------
    ValueError
        If the equations do not match the unknowns, or not exactly one branch is a law.
    TooLargeError
        If the degree in one unknown is above 24.

    Examples
    --------
    >>> import sympy as sp, rmtsym as rmt
    >>> m, z, c, b = sp.symbols("m z c b")
    >>> rmt.from_equation(sp.Eq(m, 1 / (-z + 1 / (1 + c * m))), m, z).moment(3)
    c**2 + 3*c + 1
    >>> rmt.from_equation([sp.Eq(m, 1 / (b - z)), sp.Eq(b, 1 / (1 + c * m))], m, z, [b]).var()
    c
    """
    given = equation if isinstance(equation, list | tuple) else [equation]
    sides = [_formula(e.lhs - e.rhs if isinstance(e, sp.Eq) else e, "equation") for e in given]
    auxiliary = auxiliary if isinstance(auxiliary, list | tuple) else [auxiliary]
    unknowns = [symbol(u, "each auxiliary unknown") for u in auxiliary]
    named, present = [symbol(m, "m"), symbol(z, "z"), *unknowns], sp.Tuple(*sides).free_symbols
    if len(set(named) & present) < len(named):
        raise InvalidValueError(
            f"m, z and any auxiliary unknowns must be different symbols of the equation "
            f"{shown(equation)}, got {tuple(named)}. Symbols with the same name differ if their "
            f"assumptions do."
        )
    if len(sides) != len(unknowns) + 1:
        raise InvalidValueError(
            f"there must be one equation for m and one for each auxiliary unknown, got "
            f"{len(sides)} and auxiliary={unknowns}. List the other unknowns in auxiliary."
        )
    for side in sides:
        _check_written_degree(side, set(named), "equation")
    sides = [side.xreplace({m: M, z: Z}) for side in sides]
    if not unknowns:
        return Law._of(Implicit.checked(sides[0]))
    for side, original in zip(sides, given, strict=True):
        if side.has(sp.I, sp.zoo, sp.nan) or not side.is_rational_function(M, Z, *unknowns):
            raise InvalidValueError(
                f"each equation of a system must be real and rational in the unknowns, got "
                f"{original}. Make a root an auxiliary unknown of its own."
            )
    generic = generic_values(present - set(named), lambda values: None)[0]
    return Law._of(Implicit.checked(sp.Mul(*projected(sides, unknowns, (M, Z), generic))))


def from_r_transform(r: Scalar, w: sp.Symbol) -> Law:
    """The law with a given algebraic R-transform (Voiculescu 1986).

    Its Stieltjes transform m(z) solves R(−m) − 1/m = z.

    Parameters
    ----------
    r : sympy.Expr or number
        R(w), built from rational functions and roots. Its other symbols are parameters.
    w : sympy.Symbol
        The variable of the transform.

    Returns
    -------
    Law
        It has no random matrix model of its own, so `verify` needs ``against``.

    Raises
    ------
    ValueError
        If ``r`` is not algebraic, or is the R-transform of no probability law.

    Examples
    --------
    >>> import sympy as sp, rmtsym as rmt
    >>> w = sp.Symbol("w")
    >>> rmt.from_r_transform(1 + 4 * w, w).support()
    ((-3, 5),)
    """
    formula = _transform(r, "r", w)
    return Law._of(Implicit.checked(formula.xreplace({W: -M}) - 1 / M - Z, ("R", formula)))


def from_s_transform(s: Scalar, w: sp.Symbol) -> Law:
    """The law with a given algebraic S-transform (Voiculescu 1987).

    Its Stieltjes transform m(z) solves w·S(w) = −m at w = −z·m − 1.

    Parameters
    ----------
    s : sympy.Expr or number
        S(w), built from rational functions and roots. Its other symbols are parameters.
    w : sympy.Symbol
        The variable of the transform.

    Returns
    -------
    Law
        It has no random matrix model of its own, so `verify` needs ``against``.

    Raises
    ------
    ValueError
        If ``s`` is not algebraic, or is the S-transform of no probability law.

    Examples
    --------
    >>> import sympy as sp, rmtsym as rmt
    >>> w = sp.Symbol("w")
    >>> rmt.from_s_transform(1 / (1 + w), w).support()
    ((0, 4),)
    """
    formula = _transform(s, "s", w)
    return Law._of(Implicit.checked(M + (W * formula).xreplace({W: -Z * M - 1}), ("S", formula)))


def _transform(value: Any, name: str, w: sp.Symbol) -> sp.Expr:
    formula = _formula(value, name) if isinstance(value, sp.Basic | str) else exact(value, name)
    if any(s != symbol(w, "w") and s.name == w.name for s in formula.free_symbols | {w}):
        raise InvalidValueError(
            f"{name} = {formula} has a symbol named {w}, but with other assumptions than the w "
            f"that was passed. Pass the same Symbol."
        )
    _check_written_degree(formula, {w}, name)
    return formula.xreplace({w: W})


def _check_written_degree(formula: sp.Expr, unknowns: set[sp.Symbol], name: str) -> None:
    """Before anything is multiplied out, which could take for ever."""

    def degree(part: sp.Expr, unknown: sp.Symbol) -> int:
        inner = [degree(argument, unknown) for argument in part.args] or [int(part == unknown)]
        if part.is_Pow and part.exp.is_Rational and inner[0]:
            return max(abs(part.exp.p) * inner[0], part.exp.q)
        return sum(inner) if part.is_Mul else max(inner)

    written = max(degree(factor, u) for factor in sp.Mul.make_args(formula) for u in unknowns)
    if written > _MAX_WRITTEN_DEGREE:
        raise TooLargeError(
            f"{name} has degree {written} in one unknown. The limit is {MAX_DEGREE}, or "
            f"{_MAX_WRITTEN_DEGREE} before anything cancels."
        )


def _formula(value: Any, name: str) -> sp.Expr:
    value = value.as_expr() if isinstance(value, sp.Poly) else value
    if not isinstance(value, sp.Expr) or value.is_Matrix:
        raise InvalidTypeError(
            f"{name} must be one sympy expression, got {shown(value)}. Build it from "
            f"sympy.symbols, and write an equality as sympy.Eq(left, right)."
        )
    return without_floats(without_randomness(value, name))
