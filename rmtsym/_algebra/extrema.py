"""The least and the greatest of long formulas.

Each time that sympy rebuilds a Min or a Max it tries to order the arguments, which for nested roots
takes seconds and finds nothing. These wait until the arguments are numbers.
"""

from typing import Any

import sympy as sp

_SHORT = 20  # operations, up to which sympy's own Min and Max are quick


class _Patient(sp.Expr):
    _plain: type

    def __new__(cls, *arguments: sp.Expr, **options: Any) -> sp.Expr:
        values = sp.Tuple(*arguments)
        if values.has(sp.nan, sp.zoo):  # in a piece that a later value will rule out
            return sp.nan
        if all(value.is_comparable for value in values):
            return cls._plain(*arguments)
        return super().__new__(cls, *arguments, evaluate=False)


class Min(_Patient, sp.Min):
    """sympy's Min, for long formulas."""

    _plain = sp.Min


class Max(_Patient, sp.Max):
    """sympy's Max, for long formulas."""

    _plain = sp.Max


def least(*values: sp.Expr) -> sp.Expr:
    """Of values whose order is not known."""
    return _extreme(Min, values)


def greatest(*values: sp.Expr) -> sp.Expr:
    """Of values whose order is not known."""
    return _extreme(Max, values)


def _extreme(kind: type[_Patient], values: tuple[sp.Expr, ...]) -> sp.Expr:
    if len(values) == 1:
        return values[0]
    is_short = sum(map(sp.count_ops, values)) <= _SHORT
    return kind._plain(*values, evaluate=False) if is_short else kind(*values)
