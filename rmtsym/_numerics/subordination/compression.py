"""The subordination equations of a corner of a matrix, and of a compound free Poisson law.

Each is a free product with zeros taken away. But taking a pole away from a transform is ill
conditioned beside it, so each has an equation of its own: h = Φ(ω, h_A(ω)), with ω = p·z − q·h.
"""

from abc import abstractmethod

import numpy as np
from flint import fmpq

from rmtsym._numerics.arithmetic import Arithmetic, Operand, centre, magnitude, rational
from rmtsym._numerics.density.support import Support
from rmtsym._numerics.system import KnownSupportSystem, LawSystem, SheetTest, State, Tangent


class _Subordinated(KnownSupportSystem):
    """The first unknown is h, and the others are those of A."""

    def __init__(self, inner: LawSystem, p: fmpq, q: fmpq, support: Support | None) -> None:
        """In double precision there is no support to start from, and no levels are asked for."""
        self.inherit(inner)
        if support is not None:
            super().__init__(support)
        self.inner, self.p, self.q = inner, p, q
        self.size, self.cost = inner.size + 1, inner.cost

    @abstractmethod
    def image(self, arithmetic: Arithmetic, omega: Operand, a: Operand) -> tuple[Operand, ...]:
        """Φ, and its derivatives in ω and in a = h_A."""

    def guess(self, arithmetic: Arithmetic, z: Operand) -> list[Operand]:
        """Far up, h is near the mean. With a tail it is not, and that takes more rounds."""
        p, q, h = map(arithmetic.number, (self.p, self.q, self.mean))
        for _ in range(1 if self.bounded else 40):
            omega = centre(z * p - h * q)
            state = self.inner.guess(arithmetic, omega)
            h = self.image(arithmetic, omega, 0 * z + self.inner.value(arithmetic, state))[0]
            if (magnitude((z * p - h * q) / omega - 1) < 0.02).all():
                break
        return [h, *state]

    def linearise(self, arithmetic: Arithmetic, z: Operand, state: State, side: Operand) -> Tangent:
        h, p, q = state[0], arithmetic.number(self.p), arithmetic.number(self.q)
        omega = z * p - h * q
        inner = self.inner.linearise(arithmetic, omega, state[1:], 0)
        a = self.inner.value(arithmetic, state[1:]) + inner.jump
        image, by_omega, by_a = self.image(arithmetic, omega, a)
        gain = by_omega + inner.slope * by_a
        margin = 1 + gain * q
        response = 1 / margin
        shift = (image - h + (inner.shift - inner.jump) * by_a) * response
        slope = gain * p * response
        inner = inner.through(-shift * q, response * p)
        return Tangent(
            shift,
            slope,
            [shift, *inner.shifts],
            [slope, *inner.slopes],
            [None, *inner.reaches],
            [*inner.tests, SheetTest(z, omega, margin, side)],
        )

    def realisable(self, state: np.ndarray, small: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mask, whole = self.inner.realisable(state[1:], small[1:])
        return np.vstack([small[:1], mask]) & whole & small[0], whole & small[0]


class CornerSystem(_Subordinated):
    """R(g) = R_A(fraction·g). So h = h_A(ω), where ω − h = (z − h)/fraction."""

    def __init__(self, inner: LawSystem, fraction: fmpq, support: Support | None) -> None:
        self.hull = inner.hull
        super().__init__(inner, 1 / fraction, 1 / fraction - 1, support)
        self.mean = inner.mean

    def image(self, arithmetic: Arithmetic, omega: Operand, a: Operand) -> tuple[Operand, ...]:
        return a, 0, 1


class PoissonSystem(_Subordinated):
    """R(g) = rate·∫ t/(1 − t·g) over the jumps t. So h = rate·ω·a/(ω − a), where ω = z − h."""

    def __init__(self, jumps: LawSystem, rate: fmpq, support: Support | None) -> None:
        top = rational((1 + float(rate) ** 0.5) ** 2 * (1 + 2.0**-40))  # of the Wishart matrix
        self.hull = top * min(jumps.hull[0], fmpq(0)), top * max(jumps.hull[1], fmpq(0))
        super().__init__(jumps, fmpq(1), fmpq(1), support)
        self.rate, self.mean = rate, rate * jumps.mean

    def image(self, arithmetic: Arithmetic, omega: Operand, a: Operand) -> tuple[Operand, ...]:
        rate, g = arithmetic.number(self.rate), 1 / (omega - a)
        psi, zg = a * g, omega * g
        return omega * psi * rate, -psi * psi * rate, zg * zg * rate
