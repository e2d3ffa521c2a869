"""First-order methods for least squares: what a user may name, and the steps that it means."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
import sympy as sp

from rmtsym._core.arrays import real_array
from rmtsym._core.errors import InvalidValueError, NoClosedFormError, TooLargeError, shown
from rmtsym._core.exact import is_formula, non_negative, positive
from rmtsym._core.types import Scalar
from rmtsym.laws import Law
from rmtsym.models._optimisers.residuals import Step

SCHEDULED = ("gd", "polyak", "nesterov", "nesterov_convex")
ORTHOGONAL = ("optimal", "cg", "minres")

MethodLike: TypeAlias = str | Scalar | Sequence[Scalar] | np.ndarray  # as a user gives a method
Method = Any  # a name, one exact step size, or several: an array, or a tuple if they have symbols


def checked_method(method: Any) -> Method:
    if isinstance(method, str):
        if method not in SCHEDULED + ORTHOGONAL:
            raise InvalidValueError(
                f"method must be one of {list(SCHEDULED + ORTHOGONAL)}, a step size or a sequence "
                f"of step sizes, got {shown(method)}."
            )
        return method
    if isinstance(method, list | tuple) and any(isinstance(rate, sp.Expr) for rate in method):
        return tuple(non_negative(rate, "each step size in method") for rate in method)
    if not hasattr(method, "__len__") or getattr(method, "ndim", None) == 0:
        return positive(method, "method, as a step size,")
    array = real_array(method, "method")
    if array.ndim != 1 or (array < 0).any():
        raise InvalidValueError(
            f"method must be a flat sequence of step sizes, none of them negative, got "
            f"{shown(method)}."
        )
    return array


def has_symbols(method: Method) -> bool:
    return any(map(is_formula, method if isinstance(method, tuple) else [method]))


def is_named(method: Method, *names: str) -> bool:
    return isinstance(method, str) and method in names


def whole_numbers(value: Any, name: str, least: int, most: int) -> np.ndarray:
    """Numbers of steps, in any container."""
    array = real_array(value, name)
    if (bad := (array < least) | (array % 1 != 0)).any():
        raise InvalidValueError(
            f"{name} must be a whole number, and at least {least}, got {array[bad][0]:g}."
        )
    if (array > most).any():
        raise TooLargeError(f"{name} is {array.max():g}, and the limit here is {most:g}.")
    return array.astype(np.int64)


def one_count(k: Any, most: int) -> int:
    if (count := whole_numbers(k, "k", 0, most)).ndim:
        raise InvalidValueError(f"k must be one number of steps here, got {shown(k)}.")
    return int(count)


@lru_cache(maxsize=8)
def edges(law: Law) -> tuple[sp.Expr, sp.Expr]:
    """The ends of the spectrum without its atom at 0, on which no method has any effect."""
    atoms = {x: mass for x, mass in law.atoms().items() if x != 0}
    if any(mass.has(sp.Piecewise) for mass in atoms.values()):
        raise NoClosedFormError(
            f"the ends of {shown(law)} have no one formula, as its atoms come and go. Give its "
            f"symbols values with subs, or pass step sizes as the method."
        )
    intervals = sp.sympify(law.support(), strict=True)
    lows, highs = ([*atoms, *(ends[side] for ends in intervals)] for side in (0, 1))
    if law.free_symbols:
        return sp.Min(*lows), sp.Max(*highs)
    return min(lows, key=float), max(highs, key=float)


def schedule(method: Method, count: int, law: Law, number: Callable[[Any], Any]) -> list[Step]:
    """The first steps of a method that knows at most the ends of the spectrum.

    ``number`` makes a float, or a sympy expression, of each ingredient.
    """
    if isinstance(method, sp.Expr):
        return [Step(number(method))] * count
    if not isinstance(method, str):
        if count > len(method):
            raise InvalidValueError(
                f"k is {count}, but method has only {len(method)} step sizes. Pass more of them, "
                f"or one number for a constant step."
            )
        return [Step(number(rate)) for rate in method[:count]]
    low, high = map(number, edges(law))
    if method == "gd":
        return [Step(1 / high)] * count
    if method == "nesterov_convex":
        shares = (number(max(k - 1, 0)) / (k + 2) for k in range(count))
        return [Step(1 / high, share, share) for share in shares]
    if not low:
        raise InvalidValueError(
            f"method {method!r} needs a gap above 0, but the spectrum's density reaches 0. Use "
            f"'nesterov_convex' or 'optimal'."
        )
    half = number(sp.S.Half)
    top, bottom = high**half, low**half
    share = (top - bottom) / (top + bottom)
    if method == "nesterov":
        return [Step(1 / high, share, share)] * count
    return [Step(2 / (low + high)), *[Step(4 / (top + bottom) ** 2, share**2)] * count][:count]
