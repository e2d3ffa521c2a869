"""The equations of the laws that trees are built from."""

from abc import abstractmethod

import numpy as np
from flint import fmpq

from rmtsym._numerics.arithmetic import (
    DOUBLES,
    Arithmetic,
    Operand,
    approximate,
    choose,
    fractional,
    logarithm,
    magnitude,
    rational,
)
from rmtsym._numerics.density.closed_forms import square_root
from rmtsym._numerics.density.support import REGULAR, Component, Span, Support, atomic
from rmtsym._numerics.system import (
    ExplicitLeaf,
    KnownSupportSystem,
    LawSystem,
    SheetTest,
    State,
    Tangent,
)


def _root_above(value: fmpq) -> fmpq:
    return rational(float(value) ** 0.5 * (1 + 2.0**-40))


class _RTransformLeaf(LawSystem):
    """A law given by h = R(G), where G = 1/(z − h)."""

    @abstractmethod
    def r_transform(self, arithmetic: Arithmetic, g: Operand) -> tuple[Operand, Operand]:
        """R(g) and R′(g)."""

    def guess(self, arithmetic: Arithmetic, z: Operand) -> list[Operand]:
        return [self.r_transform(arithmetic, 1 / (z - arithmetic.number(self.mean)))[0]]

    def linearise(self, arithmetic: Arithmetic, z: Operand, state: State, side: Operand) -> Tangent:
        (h,) = state
        g = 1 / (z - h)
        r, derivative = self.r_transform(arithmetic, g)
        gain = derivative * g * g
        margin = 1 - gain
        response = 1 / margin
        shift, slope = (r - h) * response, -gain * response
        return Tangent(shift, slope, [shift], [slope], [None], [SheetTest(z, -h, margin, side)])


class SemicircleSystem(_RTransformLeaf):
    """R(g) = variance · g."""

    def __init__(self, variance: fmpq) -> None:
        self.variance = variance
        self.mean = fmpq(0)
        self.hull = (-2 * _root_above(variance), 2 * _root_above(variance))

    def r_transform(self, arithmetic: Arithmetic, g: Operand) -> tuple[Operand, Operand]:
        variance = arithmetic.number(self.variance)
        return g * variance, variance

    def closed_form(self) -> LawSystem:
        radius = 2 * square_root(self.variance)
        return QuadraticLeaf(self, fmpq(0), self.variance, (-radius, radius))

    def mass_above(self, arithmetic: Arithmetic, z: Operand, state: State) -> np.ndarray:
        return np.full(len(z), fmpq(0))

    def levels(self) -> set[fmpq]:
        return {fmpq(0)}


class WishartSystem(_RTransformLeaf):
    """R(g) = scale/(1 − ratio · scale · g)."""

    def __init__(self, ratio: fmpq, scale: fmpq) -> None:
        self.ratio, self.mean = ratio, scale
        spread = 2 * _root_above(ratio)
        lowest = max(1 + ratio - spread, fmpq(0)) if ratio < 1 else fmpq(0)
        self.hull = (scale * lowest, scale * (1 + ratio + spread))
        self._rank = fractional(min(1 / ratio, fmpq(1)))

    def r_transform(self, arithmetic: Arithmetic, g: Operand) -> tuple[Operand, Operand]:
        jump = arithmetic.number(self.ratio * self.mean)
        r = arithmetic.number(self.mean) / (1 - g * jump)
        return r, r * r * arithmetic.number(self.ratio)

    def closed_form(self) -> LawSystem:
        top, jump = (1 + square_root(self.ratio)) ** 2, self.ratio * self.mean
        edges = self.mean * (1 - self.ratio) ** 2 / top, self.mean * top
        return QuadraticLeaf(self, jump, jump * self.mean, edges)

    def mass_above(self, arithmetic: Arithmetic, z: Operand, state: State) -> np.ndarray:
        # h is negative only between the atom at 0 and the bulk.
        return np.where(approximate(state[0]).real < 0, np.array(self._rank), np.array(fmpq(0)))

    def levels(self) -> set[fmpq]:
        return {fmpq(0), self._rank}


class QuadraticLeaf(ExplicitLeaf):
    """The root of (h − mean)·(z − jump − h) = variance: the semicircle, and Marchenko–Pastur.

    Newton's method would lose digits at a hard edge, where the two roots meet.
    """

    def __init__(
        self, law: LawSystem, jump: fmpq, variance: fmpq, edges: tuple[fmpq, fmpq]
    ) -> None:
        self.mean, self.hull = law.mean, law.hull
        constant = variance - jump * law.mean
        self._numbers = [*map(float, (law.mean, jump, law.mean - jump, variance, constant, *edges))]

    def evaluate(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        mean, jump, offset, variance, constant, low, high = self._numbers
        b, root = z + offset, np.sqrt(z - low) * np.sqrt(z - high)
        adds = np.abs(b + root) >= np.abs(b - root)
        h = np.where(adds, 2 * (mean * z + constant) / (b + root), (b - root) / 2)
        slope = -variance / ((z - jump - h) * root)
        return h, slope, 4 * DOUBLES.epsilon * (np.abs(h) + np.abs(z * slope))


class PointSystem(KnownSupportSystem):
    """h is a constant, so there is no unknown. It serves as a part of a mixture."""

    size = 0

    def __init__(self, location: fmpq) -> None:
        super().__init__(atomic([(location, fmpq(1))]))
        self.mean = location

    def value(self, arithmetic: Arithmetic, state: State) -> Operand:
        return arithmetic.number(self.mean)

    def guess(self, arithmetic: Arithmetic, z: Operand) -> list[Operand]:
        return []

    def linearise(self, arithmetic: Arithmetic, z: Operand, state: State, side: Operand) -> Tangent:
        return Tangent(0, 0, [], [], [], [])


class UniformSystem(KnownSupportSystem):
    """G = ½ log((z + 1)/(z − 1)), on [−1, 1]."""

    explicit = True
    support = Support(
        [Span(fmpq(-1), fmpq(1), REGULAR, REGULAR)], [Component(fmpq(-1), fmpq(1), fmpq(1))]
    )

    def __init__(self) -> None:
        super().__init__(self.support)
        self.mean = fmpq(0)

    def guess(self, arithmetic: Arithmetic, z: Operand) -> list[Operand]:
        return [self._evaluate(arithmetic, z, 0)]

    def linearise(self, arithmetic: Arithmetic, z: Operand, state: State, side: Operand) -> Tangent:
        h = self._evaluate(arithmetic, z, side)
        shift, slope = h - state[0], (h * (z * 2 - h) - 1) / ((z - 1) * (z + 1))
        # A real argument inside the interval means nothing unless it comes from a known side.
        tests = [SheetTest(z, -h, 0 * h + 1, side)]
        return Tangent(shift, slope, [shift], [slope], [None], tests, jump=shift)

    def _evaluate(self, arithmetic: Arithmetic, z: Operand, side: Operand) -> Operand:
        """Far away z − 1/G cancels, and Legendre's continued fraction takes over."""
        far = 0 * z
        for k in range(8, 0, -1):
            far = arithmetic.number(fmpq(k * k, 4 * k * k - 1)) / (z - far)
        ratio, rough = (z + 1) / (z - 1), approximate(z)
        from_above = (rough.imag == 0) & (side > 0)
        twice = choose(from_above, -logarithm(1 / ratio), logarithm(ratio))
        return choose(magnitude(z) > 2.0 ** (arithmetic.bits / 16), far, z - 2 / twice)
