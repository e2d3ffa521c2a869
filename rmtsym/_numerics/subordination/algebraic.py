"""The equation of a law that is one branch of a polynomial curve."""

from collections.abc import Sequence
from functools import cached_property
from itertools import zip_longest
from math import factorial
from typing import NamedTuple

import numpy as np
from flint import acb_poly, fmpq

from rmtsym._numerics.arithmetic import Arithmetic, Operand, approximate, magnitude
from rmtsym._numerics.density.support import Support
from rmtsym._numerics.system import KnownSupportSystem, SheetTest, State, Tangent

_TERMS = 5  # of Taylor's series in h, which tell how far off the next root is


def _taylor(coefficients: Sequence[Operand], x: Operand, terms: int) -> list[Operand]:
    """The first Taylor coefficients at x of a polynomial given from its lowest degree up."""
    result = [0 * x + coefficients[-1]]
    for coefficient in coefficients[-2::-1]:
        lower = [coefficient, *result]
        result = [r * x + s for r, s in zip(result, lower, strict=False)] + result[-1:]
        del result[terms:]
    result += [0 * result[0]] * (terms - len(result))
    return result


class Far(NamedTuple):
    """h ≈ Σ series[k]·(z − series[0])⁻ᵏ + amplitude·z^exponent, far up. Only a tail has both."""

    series: Sequence[fmpq]
    amplitude: complex = 0
    exponent: float = 0


class BranchSystem(KnownSupportSystem):
    """Σ coefficients[i][j] hⁱ zʲ = 0, on the branch with a given behaviour at infinity.

    Several roots may lie in the lower half plane, so no test at a single point picks the branch.
    The system reports the distance to the nearest other root, and the path keeps well within it.

    Until the branch has been ``surveyed``, the support is only a hull.
    """

    def __init__(
        self, coefficients: Sequence[Sequence[fmpq]], far: Far, support: Support, surveyed: bool
    ) -> None:
        super().__init__(support)
        self.coefficients, self.far, self.surveyed = coefficients, far, surveyed
        self.bounded = not far.amplitude
        self.mean = far.series[0] if self.bounded else sum(self.hull) / 2
        self.cost = sum(map(len, coefficients))

    @cached_property
    def _columns(self) -> np.ndarray:
        columns = zip_longest(*self.coefficients, fillvalue=0)
        return np.array([[*map(float, column)] for column in columns])[..., None]

    def guess(self, arithmetic: Arithmetic, z: Operand) -> list[Operand]:
        series = [arithmetic.number(c) for c in self.far.series]
        (regular,) = _taylor(series, 1 / (z - series[0]), 1)
        if self.bounded:
            return [regular]
        rough = approximate(z)
        power = self.far.amplitude * (rough.real + 1j * np.abs(rough.imag)) ** self.far.exponent
        return [regular + arithmetic.adopt(np.where(rough.imag < 0, power.conj(), power))]

    def linearise(self, arithmetic: Arithmetic, z: Operand, state: State, side: Operand) -> Tangent:
        (h,) = state
        expansion = self._in_doubles if arithmetic.native else self._in_balls
        by_z, residual, by_h, *higher = expansion(arithmetic, z, h)
        response = -1 / by_h
        shift, slope = residual * response, by_z * response
        # Smale's γ: no other root lies within about 1/(2γ).
        rates = [magnitude(c * response) ** (1 / k) for k, c in enumerate(higher, start=1)]
        reach = 1 / np.max(rates, axis=0) if rates else None
        test = SheetTest(z, -h, 0 * h + 1, side)  # only the sign of Im h can be tested
        return Tangent(shift, slope, [shift], [slope], [reach], [test])

    def _in_doubles(self, arithmetic: Arithmetic, z: Operand, h: Operand) -> Sequence[Operand]:
        """The polynomial's derivative in z, and then its first Taylor coefficients in h."""
        if arithmetic.bounded:
            rows = [_taylor([*map(arithmetic.number, row)], z, 2) for row in self.coefficients]
            values, slopes = zip(*rows, strict=True)
        else:  # all rows at once
            values, slopes = map(tuple, _taylor([*self._columns], z, 2))
        return [*_taylor(slopes, h, 1), *_taylor(values, h, min(len(values), _TERMS))]

    def _in_balls(self, arithmetic: Arithmetic, z: Operand, h: Operand) -> Sequence[Operand]:
        """The same a point at a time, where FLINT runs Horner's rule."""
        rows = [acb_poly([*row]) for row in self.coefficients]
        slopes = [row.derivative() for row in rows]
        found = np.empty((1 + min(len(rows), _TERMS), len(z)), object)
        for k, (point, value) in enumerate(zip(z, h, strict=True)):
            found[0, k] = acb_poly([slope(point) for slope in slopes])(value)
            polynomial = acb_poly([row(point) for row in rows])
            for order in range(len(found) - 1):
                found[1 + order, k] = polynomial(value) / factorial(order)
                polynomial = polynomial.derivative()
        return [*found]

    def levels(self) -> set[fmpq] | None:
        return super().levels() if self.surveyed else None
