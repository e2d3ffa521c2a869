"""The equations of the laws that trees are built from."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from flint import acb, arb, fmpq

from rmtsym._core.sizes import slices
from rmtsym._numerics import compensated
from rmtsym._numerics.arithmetic import (
    DOUBLES,
    Arithmetic,
    Ball,
    Operand,
    approximate,
    choose,
    concatenate,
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
    self_energy,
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


class AtomsSystem(KnownSupportSystem):
    """h = ψ/G, where G = Σ w/(z − t) and ψ = Σ w t/(z − t), for increasing values t."""

    explicit = True
    _MANY = 24  # atoms, from which the sums are worth their special forms

    def __init__(self, values: Sequence[fmpq], weights: Sequence[fmpq]) -> None:
        first_moments = [t * w for t, w in zip(values, weights, strict=True)]
        self._exact = np.array(
            [np.fromiter(row, object) for row in (values, weights, first_moments)]
        )
        self._rounded = self._exact.astype(float)
        self.cost = len(values)
        self.mean = sum(first_moments, fmpq(0))
        self.hull = (values[0], values[-1])

    @cached_property
    def _pieces(self) -> Sequence[Component]:  # type: ignore[override]
        return atomic(zip(*self._exact[:2], strict=True)).pieces

    def closed_form(self) -> LawSystem:
        return self

    def guess(self, arithmetic: Arithmetic, z: Operand) -> list[Operand]:
        return [self._evaluate(arithmetic, z)[0]]

    def linearise(self, arithmetic: Arithmetic, z: Operand, state: State, side: Operand) -> Tangent:
        h, slope = self._evaluate(arithmetic, z)
        shift = h - state[0]
        return Tangent(shift, slope, [shift], [slope], [None], [], jump=shift)

    def _evaluate(self, arithmetic: Arithmetic, z: Operand) -> tuple[Operand, Operand]:
        """h and h′. A few points at a time, so that arrays of points × atoms stay in the cache."""
        if self.cost < self._MANY or arithmetic.bits > 128:
            kernel = self._bounded if arithmetic.native and arithmetic.bounded else self._plain
        elif arithmetic.native:
            return self._quick(arithmetic, z)
        else:
            kernel = self._compensated
        size, count = max(2**14 // self.cost, 1), len(z)
        if count <= size:
            return kernel(arithmetic, z)
        parts = [kernel(arithmetic, z[k : k + size]) for k in range(0, count, size)]
        h, slope = map(concatenate, zip(*parts, strict=True))
        return h, slope

    def _plain(self, arithmetic: Arithmetic, z: Operand) -> tuple[Operand, Operand]:
        """h′ = −Σ w ((h − t)/(z − t))² is a form that does not cancel far from the atoms."""
        values, weights, first_moments = (
            self._rounded if arithmetic.native else arithmetic.adopt(self._exact)
        )
        inverse = 1 / (z[:, None] - values)
        g, psi = inverse @ weights, inverse @ first_moments
        h = psi / g if arithmetic.native else self_energy(z, g, psi)
        deviation = (h[:, None] - values) * inverse
        return h, -((deviation * deviation) @ weights)

    def _quick(self, arithmetic: Arithmetic, z: Operand) -> tuple[Operand, Operand]:
        """h in real arithmetic, and h′ = (h·Σ w/(z − t)² − Σ w t/(z − t)²)/G."""
        point, is_bounded = approximate(z), isinstance(z, Ball)
        sums, y = self._sums(point, is_bounded), point.imag
        nearer, real, fourth, mixed = sums[:4]
        g, psi = real - 1j * y * nearer
        squares = nearer - 2 * y * (y * fourth + 1j * mixed)
        h = psi / g
        slope = (h * squares[0] - squares[1]) / g
        if not is_bounded:
            return h, slope
        # The bound of `_bounded`, with |h − t| ≤ |Re h − t| + |Im h|.
        nearer, near, lever = sums[4:]
        lever += np.abs(h.imag) * nearer
        summed, blur = (4 * arithmetic.epsilon * (np.abs(h) * s[0] + s[1]) for s in (near, nearer))
        moved = z.radius * lever[0] + arithmetic.epsilon * lever[1]
        return Ball(h, (moved + summed) / np.abs(g)), Ball(slope, blur / np.abs(g))

    def _sums(self, z: np.ndarray, is_bounded: bool) -> np.ndarray:
        """With s = 1/|z − t|² and d = Re(z − t)·s, the sums of s, d, s² and d·s against w and w·t.

        For a bound, also those of s, √s and |Re h − t|·s against w and |w·t|.
        """
        values, both = self._rounded[0], self._rounded[1:, :, None]
        sums, sizes = np.empty((7, 2, len(z), 1)), np.abs(both)
        x, y, size = z.real[:, None], z.imag[:, None], max(2**15 // self.cost, 1)
        room = np.empty((3, min(size, len(z)), self.cost))
        for i in slices(len(z), size):
            s, d, term = room[:, : len(z[i])]
            np.subtract(x[i], values, out=d)
            np.multiply(d, d, out=s)
            s += y[i] * y[i]
            np.divide(1, s, out=s)
            d *= s
            sums[0, :, i], sums[1, :, i] = s @ both, d @ both
            sums[2, :, i] = np.multiply(s, s, out=term) @ both
            sums[3, :, i] = np.multiply(d, s, out=term) @ both
            if is_bounded:
                g, psi = sums[1, :, i] - 1j * y[i] * sums[0, :, i]
                sums[4, :, i], sums[5, :, i] = s @ sizes, np.sqrt(s, out=term) @ sizes
                np.abs(np.subtract((psi / g).real, values, out=term), out=term)
                sums[6, :, i] = np.multiply(term, s, out=term) @ sizes
        return sums[..., 0]

    def _bounded(self, arithmetic: Arithmetic, z: Ball) -> tuple[Operand, Operand]:
        """Moving z against one atom by δ moves h by w·|(h − t)/(z − t)²|·δ/|G|."""
        values, weights, first_moments = self._rounded
        h, slope = self._plain(arithmetic, z.centre)
        inverse = 1 / (z.centre[:, None] - values)
        size = np.abs(inverse)
        lever = np.abs(h[:, None] - values) * size * size
        moved = z.radius * (lever @ weights) + arithmetic.epsilon * (lever @ np.abs(first_moments))
        summed = (
            4 * arithmetic.epsilon * (size @ np.abs(first_moments) + np.abs(h) * (size @ weights))
        )
        return Ball(h, (moved + summed) / np.abs(inverse @ weights)), Ball(slope, roundings=8)

    @cached_property
    def _remainders(self) -> np.ndarray:
        return (self._exact[:2] - np.frompyfunc(rational, 1, 1)(self._rounded[:2])).astype(float)

    def _compensated(self, arithmetic: Arithmetic, z: Operand) -> tuple[Operand, Operand]:
        values, weights = zip(self._rounded[:2], self._remainders, strict=True)
        high = approximate(z)
        low = approximate(z - arithmetic.adopt(high))
        total, differences = compensated.cauchy_sum((high, low), values, weights)
        inverse = 1 / differences
        size = np.abs(inverse)
        error = compensated.ROUNDOFF * ((size + size * size * np.abs(high)[:, None]) @ weights[0])
        blur = np.array([acb(arb(0, e), arb(0, e)) for e in np.nan_to_num(error, nan=1e300)])
        h = z - 1 / (arithmetic.adopt(total[0]) + arithmetic.adopt(total[1]) + blur)
        # h − t = (z − t) − 1/G keeps its digits when the atoms are close together, far from 0.
        deviation = 1 - inverse / (total[0] + total[1])[:, None]
        return h, arithmetic.adopt(-((deviation * deviation) @ weights[0]))
