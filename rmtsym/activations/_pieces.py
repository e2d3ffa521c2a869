"""Cut an expression at its kinks and jumps."""

from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import sympy as sp
from sympy.core.relational import Relational
from sympy.solvers.solveset import invert_real

from rmtsym._core.errors import InvalidValueError, NoClosedFormError

T = sp.Dummy("t", real=True)
"""The variable of every activation inside this package, whatever the user called it."""

_SWITCHES = (sp.Abs, sp.sign, sp.Heaviside, sp.Max, sp.Min, Relational)
_CONTINUOUS = (sp.exp, sp.tanh, sp.sinh, sp.cosh, sp.atan)
_MOST_DEGREE = 12
# Each kink that cannot be placed among the others doubles the number of pieces.
_MOST_PIECES, _MOST_SYMBOLIC_PIECES = 64, 8


class Piece(NamedTuple):
    """The function is ``formula`` for lo < t < hi."""

    lo: sp.Expr
    hi: sp.Expr
    formula: sp.Expr


@lru_cache(maxsize=256)
def pieces(f: sp.Expr) -> tuple[Piece, ...]:
    """The pieces of f from left to right. A switch that cannot be solved stays in its piece.

    >>> pieces(sp.Max(T - 1, 0))
    (Piece(lo=-oo, hi=1, formula=0), Piece(lo=1, hi=oo, formula=_t - 1))
    """
    whole = Piece(-sp.oo, sp.oo, f)
    done: list[Piece] = []
    waiting = [whole]
    while waiting:
        piece = waiting.pop()
        parts = _cut(piece)
        if parts is None:
            done.append(piece)
        else:
            waiting.extend(reversed(parts))
        symbolic = sum(bool(part.hi.free_symbols) for part in done + waiting)
        if len(done + waiting) > _MOST_PIECES or symbolic > _MOST_SYMBOLIC_PIECES:
            return (whole,)
    for lo, hi, formula in done:
        if formula is sp.nan:
            raise InvalidValueError(
                f"function has no value between {lo} and {hi}. "
                f"End its Piecewise with a default, (value, True)."
            )
    return tuple(done)


def switches(f: sp.Expr) -> list[sp.Basic]:
    """The parts of f that change form with the sign of something, innermost first."""
    return [n for n in sp.postorder_traversal(f) if isinstance(n, _SWITCHES) and n.has(T)]


def _cut(piece: Piece) -> list[Piece] | None:
    """The piece with one switch resolved, or None if there is none that can be."""
    for switch in switches(piece.formula):
        two_sided = isinstance(switch, sp.Max | sp.Min | Relational)
        level = switch.args[0] - switch.args[1] if two_sided else switch.args[0]
        zeros = _zeros(level)
        if zeros is None:
            continue
        # Clamping needs no decision on where a symbolic zero lies: a part may just be empty.
        ends = [piece.lo, *(sp.Min(sp.Max(z, piece.lo), piece.hi) for z in zeros), piece.hi]
        fences = [zeros[0] - 2, *zeros, zeros[-1] + 2] if zeros else [sp.S.Zero] * 2
        signs = [_sign(level.subs(T, (p + q) / 2)) for p, q in pairwise(fences)]
        return [
            Piece(lo, hi, piece.formula.xreplace({switch: _resolved(switch, sign)}))
            for (lo, hi), sign in zip(pairwise(ends), signs, strict=True)
            if lo != hi
        ]
    return None


def _sign(value: sp.Expr) -> sp.Expr:
    """sign(value), written so that opposite values give opposite expressions."""
    value = sp.factor(value)
    return -sp.sign(-value) if value.could_extract_minus_sign() else sp.sign(value)


def _zeros(level: sp.Expr) -> list[sp.Expr] | None:
    """All real zeros, in order, of a continuous function; None if they are out of reach."""
    functions = [call for call in level.atoms(sp.Function, sp.Max, sp.Min) if call.has(T)]
    powers = [power.exp for power in level.atoms(sp.Pow) if power.has(T)]
    if not all(isinstance(call, _CONTINUOUS) for call in functions):
        return None
    if not all(n.is_Integer and 0 < n <= _MOST_DEGREE for n in powers):
        return None
    level = sp.factor_terms(level).as_independent(T, as_Add=False)[1]
    if functions:
        inverted, values = invert_real(level, 0, T)
        found = inverted == T and (values is sp.S.EmptySet or isinstance(values, sp.FiniteSet))
        return sorted(values) if found and not values.free_symbols else None
    polynomial = sp.Poly(level, T)
    if polynomial.degree() == 1:
        return [-polynomial.nth(0) / polynomial.nth(1)]
    if polynomial.degree() <= _MOST_DEGREE and all(c.is_Rational for c in polynomial.coeffs()):
        return polynomial.sqf_part().real_roots()
    return None


def _resolved(switch: sp.Basic, sign: sp.Expr) -> sp.Basic:
    """What a switch is where its level has the given sign, which may depend on parameters."""
    if isinstance(switch, Relational):
        return switch.func(sign, 0)
    if isinstance(switch, sp.Max | sp.Min):
        u, v, *others = switch.args
        first = (1 + sign) / 2 if isinstance(switch, sp.Max) else (1 - sign) / 2
        return switch.func(first * u + (1 - first) * v, *others)
    if isinstance(switch, sp.Heaviside):
        return (1 + sign) / 2
    return sign * switch.args[0] if isinstance(switch, sp.Abs) else sign


def slope(f: sp.Expr) -> sp.Expr:
    """The derivative of a continuous f, taken from the left at a kink."""
    parts = pieces(f)
    for left, right in pairwise(parts):
        gap = sp.expand((right.formula - left.formula).subs(T, left.hi))
        if not _vanishes(gap):
            raise InvalidValueError(
                f"function jumps by {gap} at {left.hi}, so its derivative holds a point mass and "
                f"E f′² is infinite. hermite(1) gives √τ E f′ with the jump counted."
            )
    result = sp.Piecewise(*((part.formula.diff(T), part.hi >= T) for part in parts))
    unsolved = [s for part in parts for s in switches(part.formula) if isinstance(s, Relational)]
    if unsolved or result.has(sp.DiracDelta, sp.Derivative, sp.Subs):
        raise NoClosedFormError(
            f"function may jump at points that cannot be located: {f}. If it is continuous, "
            f"pass it as a numpy callable, with derivative=."
        )
    return result


def _vanishes(gap: sp.Expr) -> bool:
    """Whether a gap is zero, for either sign of each parameter that has declared none."""
    undecided = [s for s in gap.free_symbols if s.is_positive is None and s.is_negative is None]
    if gap == 0 or not undecided:
        return gap == 0 or bool(gap.equals(0))
    size = sp.Dummy(positive=True)
    return all(_vanishes(sp.expand(gap.subs(undecided[0], s))) for s in (size, -size))
