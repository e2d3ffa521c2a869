"""The equation of a signal matrix plus noise (Dozier & Silverstein 2007)."""

import numpy as np
from flint import fmpq

from rmtsym._numerics.arithmetic import Arithmetic, Operand, approximate, radius, rational
from rmtsym._numerics.system import LawSystem, SheetTest, State, Tangent


class NoisySystem(LawSystem):
    """h = v + v·c·hG + h_A(ω)/b, where b = 1 − v·c·G and ω = b²z − b·v·(1 − c), for c ≤ 1.

    Here c is the ratio, and v the variance of the noise. The first unknown is h.
    """

    def __init__(self, signal: LawSystem, ratio: fmpq, variance: fmpq) -> None:
        self.signal, self.ratio, self.variance = signal, ratio, variance
        self.size, self.cost = signal.size + 1, signal.cost
        self.inherit(signal)
        self.mean = signal.mean + variance
        top = float(signal.hull[1]) ** 0.5 + float(variance) ** 0.5 * (1 + float(ratio) ** 0.5)
        self.hull = (fmpq(0), rational(top**2 * (1 + 2.0**-40)))

    def _argument(self, arithmetic: Arithmetic, z: Operand, h: Operand) -> tuple[Operand, ...]:
        """ω, b, G and ∂ω/∂b."""
        g, rest = 1 / (z - h), arithmetic.number(self.variance * (1 - self.ratio))
        b = 1 - g * arithmetic.number(self.variance * self.ratio)
        return b * (b * z - rest), b, g, b * z * 2 - rest

    def guess(self, arithmetic: Arithmetic, z: Operand) -> list[Operand]:
        omega, b, *_ = self._argument(arithmetic, z, arithmetic.number(self.mean))
        inner = self.signal.guess(arithmetic, omega)
        return [self.signal.value(arithmetic, inner) / b + arithmetic.number(self.variance), *inner]

    def linearise(self, arithmetic: Arithmetic, z: Operand, state: State, side: Operand) -> Tangent:
        h, vc = state[0], arithmetic.number(self.variance * self.ratio)
        omega, b, g, omega_by_b = self._argument(arithmetic, z, h)
        inner = self.signal.linearise(arithmetic, omega, state[1:], 0)
        a = (self.signal.value(arithmetic, state[1:]) + inner.shift) / b
        # b moves by b_rate·(δz − δh), and the right side by gain·(δz − δh) beside its direct terms.
        b_rate = g * g * vc
        gain = ((inner.slope * omega_by_b - a) / b - h) * b_rate
        response = 1 / (b + gain)
        shift = (a - h * b + arithmetic.number(self.variance)) * response
        slope = (gain + inner.slope * b) * response
        rate = b * b + omega_by_b * b_rate * (1 - slope)
        inner = inner.through(-omega_by_b * b_rate * shift, rate)
        # Off the axis Im m and Im zm are positive. In a gap b and dω/dz are.
        one = 0 * h + 1
        tests = [
            SheetTest(z, -h, one, side),
            SheetTest(z, -h * g, _sign(b), side),
            SheetTest(z, omega, _sign(rate), side),
        ]
        return Tangent(
            shift,
            slope,
            [shift, *inner.shifts],
            [slope, *inner.slopes],
            [None, *inner.reaches],
            inner.tests + tests,
        )

    def realisable(self, state: np.ndarray, small: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mask, whole = self.signal.realisable(state[1:], small[1:])
        return np.vstack([small[:1], mask]) & whole & small[0], whole & small[0]

    def mass_above(self, arithmetic: Arithmetic, z: Operand, state: State) -> np.ndarray:
        omega = self._argument(arithmetic, z, state[0])[0]
        return self.signal.mass_above(arithmetic, omega, state[1:])

    def levels(self) -> set[fmpq] | None:
        return self.signal.levels()


def _sign(values: Operand) -> np.ndarray:
    """A margin for a sheet test, which passes just where the values are surely positive."""
    return np.where(approximate(values).real > radius(values), 1.0, -1.0)
