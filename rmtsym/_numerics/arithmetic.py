"""Three arithmetics behind one set of operators, so that each equation is written once.

- Complex doubles, in numpy arrays, do the searching.
- `Ball`, doubles with a running bound on their rounding error, say how far to trust the result.
- FLINT's balls, in numpy arrays of objects, take over at any precision where doubles are too few.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from flint import acb, arb, fmpq

from rmtsym._core.precision import precision

Operand = Any  # an array in one of the three arithmetics, or a scalar that combines with one

_ROUNDOFF = 2.0**-53


class Ball:
    """Complex doubles, each with a first-order bound on its accumulated rounding error."""

    __array_ufunc__ = None

    def __init__(self, centre: Any, radius: Any = 0.0, roundings: float = 0.0) -> None:
        self.centre = centre
        self.size = np.abs(centre)
        self.radius = radius + roundings * _ROUNDOFF * self.size

    def __len__(self) -> int:
        return len(self.centre)

    def __getitem__(self, index: Any) -> Ball:
        return Ball(self.centre[index], self.radius[index])

    def __neg__(self) -> Ball:
        return Ball(-self.centre, self.radius)

    def __add__(self, other: Any) -> Ball:
        other = _ball(other)
        return Ball(self.centre + other.centre, self.radius + other.radius, 1)

    def __sub__(self, other: Any) -> Ball:
        other = _ball(other)
        return Ball(self.centre - other.centre, self.radius + other.radius, 1)

    def __rsub__(self, other: Any) -> Ball:
        return _ball(other) - self

    def __mul__(self, other: Any) -> Ball:
        other = _ball(other)
        spread = self.size * other.radius + other.size * self.radius
        return Ball(self.centre * other.centre, spread, 2)

    def __truediv__(self, other: Any) -> Ball:
        other = _ball(other)
        spread = (self.radius + self.size * other.radius / other.size) / other.size
        return Ball(self.centre / other.centre, spread, 3)

    def __rtruediv__(self, other: Any) -> Ball:
        return _ball(other) / self

    __radd__ = __add__
    __rmul__ = __mul__


def _ball(value: Any) -> Ball:
    return value if isinstance(value, Ball) else Ball(value)


_to_acb = np.frompyfunc(acb, 1, 1)
_pair_to_acb = np.frompyfunc(acb, 2, 1)
_midpoint = np.frompyfunc(acb.mid, 1, 1)
_radius = np.frompyfunc(acb.rad, 1, 1)
_root = np.frompyfunc(acb.root, 2, 1)
_real_part = np.frompyfunc(lambda value: acb(value.real), 1, 1)


@dataclass(frozen=True)
class Arithmetic:
    """Doubles if ``bits`` is 53, as a `Ball` if also ``bounded``; FLINT's balls otherwise."""

    bits: int
    bounded: bool = False

    @property
    def native(self) -> bool:
        return self.bits == 53

    @property
    def epsilon(self) -> float:
        return 2.0**-self.bits

    @contextmanager
    def active(self) -> Iterator[None]:
        """Compute in this arithmetic. Overflow and 0/0 are silent: they fail the later tests."""
        with np.errstate(all="ignore"):
            # numpy copies a column that meets rows shorter than its buffer. `errstate` restores it.
            np.setbufsize(256)
            if self.native:
                yield
            else:
                with precision(self.bits):
                    yield

    def number(self, value: fmpq) -> Operand:
        """An exact constant."""
        if not self.native:
            return acb(value)
        return Ball(float(value), roundings=1) if self.bounded else float(value)

    def points(self, x: np.ndarray, y: np.ndarray) -> Operand:
        """The points x + iy, where x holds doubles or exact rationals."""
        if not self.native:
            return _pair_to_acb(x, y)
        z = x.astype(float) + 1j * y
        return Ball(z, roundings=float(x.dtype == object)) if self.bounded else z

    def adopt(self, values: np.ndarray) -> Operand:
        """Values from this arithmetic or a coarser one, taken as exact."""
        if not self.native:
            return _to_acb(values)
        return Ball(approximate(values)) if self.bounded else approximate(values)


DOUBLES = Arithmetic(53)


def centre(values: Operand) -> np.ndarray:
    """The values without their error bounds."""
    if isinstance(values, Ball):
        return values.centre
    return _midpoint(values) if values.dtype == object else values


def radius(values: Operand) -> np.ndarray:
    """The error bounds, which plain doubles do not have."""
    if isinstance(values, Ball):
        return values.radius
    return _radius(values).astype(float) if values.dtype == object else np.zeros(values.shape)


def approximate(values: Operand) -> np.ndarray:
    """The values as complex doubles."""
    return values.centre if isinstance(values, Ball) else values.astype(complex, copy=False)


def magnitude(values: Operand) -> np.ndarray:
    """The absolute values as doubles."""
    return np.abs(approximate(values))


def concatenate(parts: Sequence[Operand]) -> Operand:
    if isinstance(parts[0], Ball):
        return Ball(
            np.concatenate([p.centre for p in parts]), np.concatenate([p.radius for p in parts])
        )
    return np.concatenate(parts)


def real_part(values: Operand) -> Operand:
    """The values with their imaginary parts set to exactly zero."""
    if isinstance(values, Ball):
        return Ball(values.centre.real + 0j, values.radius)
    return _real_part(values) if values.dtype == object else values.real + 0j


def choose(condition: np.ndarray, first: Operand, second: Operand) -> Operand:
    if isinstance(first, Ball):
        parts = (first.centre, second.centre), (first.radius, second.radius)
        return Ball(*(np.where(condition, *pair) for pair in parts))
    return np.where(condition, first, second)


def logarithm(values: Operand) -> Operand:
    """The principal one. On the negative axis its imaginary part is +π, whatever the sign of 0."""
    if isinstance(values, Ball):
        return Ball(logarithm(values.centre), values.radius / values.size, 2)
    return np.log(values if values.dtype == object else values + 0.0)


def principal_root(values: Operand, k: int) -> Operand:
    if isinstance(values, Ball):
        root = values.centre ** (1 / k)
        return Ball(root, values.radius * np.abs(root) / (k * values.size), 2)
    return _root(values, k) if values.dtype == object else values ** (1 / k)


def rational(value: float | arb | acb | complex) -> fmpq:
    """The real part of a double, or of a ball's centre, exactly."""
    real = value.real
    return real.mid().fmpq() if isinstance(real, arb) else fmpq(*float(real).as_integer_ratio())


def fractional(value: fmpq) -> fmpq:
    """A mass reduced modulo 1."""
    return value - value.floor()
