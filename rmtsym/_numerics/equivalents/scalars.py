"""The two arithmetics of generated code: doubles that carry their errors, and long decimals."""

from __future__ import annotations

from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np

_UNIT = 2.0**-53

decimals: Callable[[Any], Any] = np.frompyfunc(Decimal, 1, 1)


class Rounded:
    """A row of doubles, with a bound to first order on the error of each."""

    def __init__(self, value: Any, error: Any = 0.0) -> None:
        self.value, self.error = value, error + _UNIT * np.abs(value)

    def __add__(self, other: Rounded) -> Rounded:
        return Rounded(self.value + other.value, self.error + other.error)

    def __neg__(self) -> Rounded:
        return Rounded(-self.value, self.error)

    def __mul__(self, other: Rounded | int) -> Rounded:
        other = other if isinstance(other, Rounded) else Rounded(np.float64(other))
        error = self.error * np.abs(other.value) + other.error * (np.abs(self.value) + self.error)
        return Rounded(self.value * other.value, error)

    def __truediv__(self, other: Rounded | int) -> Rounded:
        other = other if isinstance(other, Rounded) else Rounded(np.float64(other))
        return self * other**-1

    def __pow__(self, exponent: float) -> Rounded:
        value = self.value**exponent
        share = np.where(self.error == 0, 0, self.error / np.abs(self.value))
        return Rounded(value, np.abs(exponent * value) * share)


def real_power(base: Any, top: int, bottom: int) -> Any:
    """base^(top/bottom), in the arithmetic of the base."""
    if isinstance(base, Rounded):
        return base ** (top / bottom)
    if (base := np.asarray(base)).dtype != object:
        return base ** (top / bottom)
    return np.sqrt(base) ** top if bottom == 2 else base ** (Decimal(top) / bottom)


def log_modulus(value: Any) -> Any:
    """log|value|, in the arithmetic of the value."""
    if isinstance(value, Rounded):
        return Rounded(np.log(np.abs(value.value)), value.error / np.abs(value.value))
    is_long = np.asarray(value).dtype == object
    return np.frompyfunc(Decimal.ln, 1, 1)(np.abs(value)) if is_long else np.log(np.abs(value))


def in_doubles(function: Callable[..., Any], one: Any, *arguments: Any) -> Any:
    """A function that only numpy knows, in the arithmetic of ``one``."""
    if isinstance(one, Rounded):
        value = function(*(a.value for a in arguments))
        moved = function(*(a.value + 2 * a.error for a in arguments))
        return Rounded(value, np.abs(moved - value))
    if not isinstance(one, Decimal):
        return function(*arguments)
    return decimals(np.asarray(function(*(np.asarray(a).astype(float) for a in arguments)), float))
