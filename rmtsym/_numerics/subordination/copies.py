"""The equation of the free product of many copies of one law, which has one unknown of its own."""

import numpy as np
from flint import fmpq

from rmtsym._numerics.arithmetic import (
    Arithmetic,
    Operand,
    centre,
    fractional,
    logarithm,
    magnitude,
)
from rmtsym._numerics.system import LawSystem, SheetTest, State, Tangent

_ROUNDOFF = 2e-15  # what each copy adds to the error of h, in doubles
_E_ABOVE = fmpq(2719, 1000)


class ProductPowerSystem(LawSystem):
    """h = aᴸ and z = ω·aᴸ⁻¹, where a = h_A(ω), for L copies of a non-negative law of mean 1.

    Every copy has the same argument ω, which is the first unknown. The equation is taken in
    principal logarithms, log(ω/z) + (L − 1)·log a = 0, so no phase can wind on to another branch.
    """

    def __init__(self, inner: LawSystem, copies: int) -> None:
        self.inner, self.copies, self.mean = inner, copies, fmpq(1)
        self.size, self.cost = inner.size + 1, inner.cost
        self.inherit(inner)
        self.accuracy = max(self.accuracy, copies * _ROUNDOFF)
        # The top edge is the least z(ω) above A's spectrum, and at this ω, a ≤ 1 + 1/L.
        top = inner.hull[1]
        self.hull = fmpq(0), _E_ABOVE * (top + copies * max(top - 1, fmpq(0)))

    def value(self, arithmetic: Arithmetic, state: State) -> Operand:
        return _power(self.inner.value(arithmetic, state[1:]), self.copies)

    def guess(self, arithmetic: Arithmetic, z: Operand) -> list[Operand]:
        omega = z
        for _ in range(2 if self.bounded else 40):
            a = self.inner.value(arithmetic, self.inner.guess(arithmetic, omega))
            before, omega = omega, centre(z / _power(a, self.copies - 1))
            if (magnitude(omega / before - 1) < 0.02).all():
                break
        return [omega, *self.inner.guess(arithmetic, omega)]

    def linearise(self, arithmetic: Arithmetic, z: Operand, state: State, side: Operand) -> Tangent:
        omega, others = state[0], self.copies - 1
        inner = self.inner.linearise(arithmetic, omega, state[1:], 0)
        before = self.inner.value(arithmetic, state[1:])
        a = before + inner.shift
        stretch = 1 + omega * inner.slope / a * others  # d log z/d log ω
        residual = logarithm(omega / z) + logarithm(a) * others
        shift, slope = -omega * residual / stretch, omega / (z * stretch)
        inner = inner.through(shift, slope)
        # From h = z·a/ω, which has no high power to magnify the error of a.
        h = z * (before + inner.shift) / (omega + shift)
        # In a gap z rises with ω. That is when this margin is between 0 and 2.
        test = SheetTest(z, omega, stretch * 2 / (1 + stretch), side)
        return Tangent(
            h - _power(before, self.copies),
            h * inner.slope / a * self.copies,
            [shift, *inner.shifts],
            [slope, *inner.slopes],
            [None, *inner.reaches],
            [*inner.tests, test],
        )

    def realisable(self, state: np.ndarray, small: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mask, whole = self.inner.realisable(state[1:], small[1:])
        return np.vstack([small[:1], mask]) & whole & small[0], whole & small[0]

    def mass_above(self, arithmetic: Arithmetic, z: Operand, state: State) -> np.ndarray:
        return self.copies * self.inner.mass_above(arithmetic, state[0], state[1:])

    def levels(self) -> set[fmpq] | None:
        inner = self.inner.levels()
        return None if inner is None else {fractional(self.copies * level) for level in inner}


def _power(base: Operand, exponent: int) -> Operand:
    """By repeated squaring, which every arithmetic can do."""
    if exponent == 1:
        return base
    half = _power(base * base, exponent // 2)
    return half * base if exponent % 2 else half
