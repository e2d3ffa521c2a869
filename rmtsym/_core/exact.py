"""The one door from a user's parameters to exact ones."""

import math
import numbers
from collections.abc import Iterable, Mapping
from decimal import Context, Decimal
from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp

from rmtsym._core.errors import InvalidTypeError, InvalidValueError, shown
from rmtsym._core.precision import MPMATH_LOCK
from rmtsym._core.types import Scalar

_DOUBLE_DIGITS = 17
_LARGEST_DENOMINATOR = 10**6


def exact(value: Any, name: str) -> sp.Expr:
    """A real, finite parameter as a sympy expression that holds no floats.

    A float becomes a fraction with a denominator of at most a million if one lies within 1e-14
    of it relatively, and its shortest decimal otherwise. A number with more digits than a double
    has keeps them all, unless it is such a fraction to its last digit.

    >>> exact(0.1, "ratio"), exact(1 / 3, "ratio"), exact(1e-9, "ratio")
    (1/10, 1/3, 1/1000000000)
    """
    if isinstance(value, sp.Rational):
        return value
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value[()]
    if isinstance(value, sp.Expr) and not value.is_Matrix:
        return _exact_expression(value, name)
    if isinstance(value, bool) or not isinstance(value, numbers.Number):
        raise InvalidTypeError(
            f"{name} must be a number or a sympy expression, got {shown(value)} "
            f"({type(value).__name__}). Pass a number such as 0.5, or a sympy.Symbol."
        )
    if isinstance(value, numbers.Rational):
        return sp.Rational(int(value.numerator), int(value.denominator))
    if not isinstance(value, numbers.Real | Decimal):
        raise InvalidValueError(f"{name} must be real, got {value}. Pass its real part.")
    if not math.isfinite(value):
        raise InvalidValueError(f"{name} must be finite, got {value}. Pass a finite number.")
    # str() is the shortest decimal in the value's own precision, so float32(0.1) is 1/10 too.
    return _fraction(Decimal(str(value)), rounded=isinstance(value, float | np.floating))


def exact_doubles(values: np.ndarray) -> list[sp.Rational]:
    """`exact` for each of many finite doubles, most of which are near no simple fraction.

    Euclid's algorithm is exact in doubles, and ends at the last convergent with an allowed
    denominator. The nearest allowed fraction is that one, or lies between it and the one before.
    """
    size = np.abs(values)
    divisor, remainder = np.ones(len(size)), size % 1
    before, denominator = np.zeros(len(size)), np.ones(len(size))
    i = np.flatnonzero(2 * remainder * _LARGEST_DENOMINATOR > 1)
    while len(i):
        quotient, rest = np.divmod(divisor[i], remainder[i])
        following = before[i] + quotient * denominator[i]
        go = following <= _LARGEST_DENOMINATOR
        i = i[go]
        divisor[i], remainder[i] = remainder[i], rest[go]
        before[i], denominator[i] = denominator[i], following[go]
        i = i[remainder[i] > 0]
    k = (_LARGEST_DENOMINATOR - before) // denominator
    miss = np.minimum(
        remainder / denominator, (divisor - k * remainder) / (before + k * denominator)
    )
    decimals = map(Decimal, map(repr, values.tolist()))
    return [
        _fraction(x, rounded=True) if near else sp.Rational.from_coprime_ints(*x.as_integer_ratio())
        for x, near in zip(decimals, (miss <= 1.1e-14 * size).tolist(), strict=True)
    ]


def _fraction(decimal: Decimal, rounded: bool = False) -> sp.Rational:
    """The simple fraction that a decimal stands for, if there is one, and else the decimal."""
    p, q = decimal.as_integer_ratio()
    r, s = Fraction(p, q).limit_denominator(_LARGEST_DENOMINATOR).as_integer_ratio()
    if rounded or len(decimal.as_tuple().digits) <= _DOUBLE_DIGITS:
        close = abs(r * q - p * s) * 10**14 <= abs(p) * s
    else:
        close = Context(prec=len(decimal.as_tuple().digits)).divide(r, s) == decimal
    return sp.Rational(r, s) if close else sp.Rational(p, q)


def _exact_expression(value: sp.Expr, name: str) -> sp.Expr:
    outside = value.replace(sp.Integral, lambda *_: sp.Dummy())  # whose limits may be infinite
    if outside.has(sp.nan, sp.oo, -sp.oo, sp.zoo):
        raise InvalidValueError(f"{name} must be finite, got {value}. Pass a finite number.")
    if _is_not("extended_real", value):
        raise InvalidValueError(f"{name} must be real, got {value}. Pass its real part.")
    return without_floats(without_randomness(value, name))


def without_randomness(expression: sp.Expr, name: str) -> sp.Expr:
    """Raise for a random variable of sympy.stats, which would otherwise pass for a symbol."""
    if random := [s for s in expression.free_symbols if hasattr(s, "pspace")]:
        raise InvalidTypeError(
            f"{name} must not hold a random variable of sympy.stats, got {listed(random)}. For an "
            f"unknown number, pass a sympy.Symbol. For eigenvalues with that distribution, pass "
            f"from_density(sympy.stats.density(X))."
        )
    return expression


def _is_not(fact: str, value: sp.Expr) -> bool:
    """Whether sympy can tell that a fact, such as "positive", is false of the value."""
    with MPMATH_LOCK:
        return getattr(value, f"is_{fact}") is False


def _plainly_zero(value: sp.Expr) -> sp.Expr:
    """0, if the fractions in a formula add up to that."""
    may_cancel = value.free_symbols and value.has(sp.Add)
    return sp.S.Zero if may_cancel and value.as_numer_denom()[0].expand() == 0 else value


def without_floats(expression: sp.Expr) -> sp.Expr:
    """The expression with each float in it made exact."""
    return expression.xreplace({f: _exact_float(f) for f in expression.atoms(sp.Float)})


def _exact_float(value: sp.Float) -> sp.Expr:
    """A Float may have more digits than a double, or a wider range."""
    double = float(value)
    return exact(double, "a float") if sp.Float(double) == value else _fraction(Decimal(str(value)))


def real(value: Scalar, name: str) -> sp.Expr:
    """Check that a parameter is a real number, of either sign.

    Parameters
    ----------
    value : number or sympy.Expr
        What the user passed.
    name : str
        The parameter's name, for the error message.

    Returns
    -------
    sympy.Expr
        The value, with no floats in it.

    Raises
    ------
    ValueError
        If it is complex, infinite or NaN.

    Examples
    --------
    >>> real(-0.1, "shift")
    -1/10
    """
    return exact(value, name)


def positive(value: Scalar, name: str) -> sp.Expr:
    """Check that a parameter is above 0.

    Parameters
    ----------
    value : number or sympy.Expr
        What the user passed.
    name : str
        The parameter's name, for the error message.

    Returns
    -------
    sympy.Expr
        The value, with no floats in it. One with symbols is checked again by ``subs``.

    Raises
    ------
    ValueError
        If it is 0 or negative.

    Examples
    --------
    >>> positive(0.25, "ratio")
    1/4
    """
    result = _plainly_zero(exact(value, name))
    if _is_not("positive", result):
        raise InvalidValueError(f"{name} must be positive, got {value}. Pass a value above 0.")
    return result


def non_negative(value: Scalar, name: str) -> sp.Expr:
    """Check that a parameter is 0 or more.

    Parameters
    ----------
    value : number or sympy.Expr
        What the user passed.
    name : str
        The parameter's name, for the error message.

    Returns
    -------
    sympy.Expr
        The value, with no floats in it. One with symbols is checked again by ``subs``.

    Raises
    ------
    ValueError
        If it is negative.

    Examples
    --------
    >>> non_negative(0.0, "ridge")
    0
    """
    result = _plainly_zero(exact(value, name))
    if _is_not("nonnegative", result):
        raise InvalidValueError(f"{name} must not be negative, got {value}. Pass 0 or more.")
    return result


def integer(value: Any, name: str, least: int) -> int:
    """A count, such as the side of a matrix or the order of a moment."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise InvalidTypeError(
            f"{name} must be an integer, got {shown(value)}. Pass an int of at least {least}."
        )
    if int(value) < least:
        raise InvalidValueError(f"{name} must be at least {least}, got {value}.")
    return int(value)


def symbol(value: Any, name: str) -> sp.Symbol:
    """A variable that the user names."""
    if not isinstance(value, sp.Symbol):
        raise InvalidTypeError(f"{name} must be a sympy.Symbol, got {shown(value)}.")
    return value


def is_formula(value: Any) -> bool:
    """Whether an argument asks for a formula: it is a sympy expression with symbols in it."""
    return isinstance(value, sp.Expr) and bool(value.free_symbols)


def listed(symbols: Iterable[sp.Symbol]) -> str:
    """Symbols as an error message lists them."""
    return ", ".join(sorted(map(str, symbols))) or "none"


def assignments(values: Any, new: Any = None) -> Mapping[Any, Any]:
    """The arguments of a ``subs`` method as a dict, from any of the forms that sympy takes."""
    if new is not None:
        return {symbol(values, "the first of two arguments"): new}
    if isinstance(values, Mapping):
        return values
    if isinstance(values, list) and all(isinstance(v, tuple) and len(v) == 2 for v in values):
        return {symbol(key, "the first of each pair"): value for key, value in values}
    raise InvalidTypeError(
        f"values must be a dict with symbols as keys, as in {{c: 0.5}}, got {shown(values)}. "
        f"A symbol and then its value will do too."
    )


def substitution(
    values: Any, known: Iterable[sp.Symbol], new: Any = None
) -> dict[sp.Symbol, sp.Expr]:
    """The arguments of a ``subs`` method, checked against the symbols that the object has."""
    known = set(known)
    result = {}
    for key, value in assignments(values, new).items():
        if key not in known:
            namesake = str(key) in map(str, known)
            raise InvalidValueError(
                f"the key {shown(key)} is not among the symbols ({listed(known)}). "
                + ("The name matches, but not the type or assumptions. " if namesake else "")
                + "Use the Symbol objects in .free_symbols."
            )
        result[key] = exact(value, f"the value of {key}")
        # sympy has already simplified with the key's assumptions, so the value must keep them.
        for fact, holds in sorted(key.assumptions0.items(), key=lambda item: len(item[0])):
            if holds and _is_not(fact, result[key]):
                raise InvalidValueError(
                    f"the value of {key} must be {fact.removeprefix('extended_')}, as the symbol "
                    f"declares, got {value}. Change the value, or the symbol's assumptions."
                )
    return result
