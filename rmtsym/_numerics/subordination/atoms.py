"""The equation of a list of atoms, whose transform is a sum over them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from flint import acb, arb

from rmtsym._core.sizes import slices
from rmtsym._numerics import compensated
from rmtsym._numerics.arithmetic import Arithmetic, Ball, Operand, approximate, concatenate
from rmtsym._numerics.density.support import Component, atomic
from rmtsym._numerics.fractions import Fractions
from rmtsym._numerics.system import KnownSupportSystem, LawSystem, State, Tangent, self_energy


class AtomsSystem(KnownSupportSystem):
    """h = ψ/G, where G = Σ w/(z − t) and ψ = Σ w t/(z − t), for increasing values t."""

    explicit = True
    _MANY = 24  # atoms, from which the sums are worth their special forms

    def __init__(self, values: Fractions, weights: Fractions) -> None:
        self._values, self._weights = values, weights
        t, w = values.doubles, weights.doubles
        self._rounded = np.array([t, w, t * w])
        self.cost, self.hull, self.mean = len(t), (values[0], values[-1]), values.dot(weights)

    @cached_property
    def _exact(self) -> np.ndarray:
        t, w = (np.fromiter(row, object) for row in (self._values, self._weights))
        return np.array([t, w, t * w])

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
        point = approximate(z)
        sums, y = self._sums(point, isinstance(z, Ball)), point.imag
        nearer, real, fourth, mixed = sums[:8].reshape(4, 2, -1)
        g, psi = _complex(real, -y * nearer)
        squares = _complex(nearer - 2 * y * y * fourth, -2 * y * mixed)
        h = psi / g
        slope = (h * squares[0] - squares[1]) / g
        if not isinstance(z, Ball):
            return h, slope
        # The bound of `_bounded`, after Cauchy–Schwarz on each sum. As h − t = z − t − 1/G, the sum
        # of w·|h − t|²·s is known already. Far away that form cancels, and the hull bounds it.
        size, epsilon = np.abs(g), arithmetic.epsilon
        plain, weighted = np.sqrt(nearer[0]), np.sqrt(sums[8])
        farthest = np.maximum(*(np.abs(h - end) for end in self._rounded[0, [0, -1]]))
        lever = np.sqrt(np.maximum((plain / size) ** 2 * (1 + 64 * epsilon) - 1, 0))
        lever = np.fmin(lever, farthest * plain)
        moved = lever * (z.radius * plain + epsilon * weighted)
        summed = 4 * epsilon * (np.abs(h) * plain + weighted)
        return Ball(h, (moved + summed) / size), Ball(slope, summed * plain / size)

    def _sums(self, z: np.ndarray, is_bounded: bool) -> np.ndarray:
        """With s = 1/|z − t|² and d = Re(z − t)·s, the sums of s, d, s² and d·s against w and w·t.

        For a bound, the ninth and last is that of s against w·t².
        """
        values, both = self._rounded[0], self._rounded[1:, :, None]
        sums, second_moments = np.zeros((9, len(z), 1)), both[1] * values[:, None]
        x, y, size = z.real[:, None], z.imag[:, None], max(2**15 // self.cost, 1)
        room = np.empty((2, min(size, len(z)), self.cost))
        for i in slices(len(z), size):
            s, d = room[:, : len(x[i])]
            np.square(np.subtract(x[i], values, out=d), out=s)
            if is_complex := y[i].any():
                s += y[i] ** 2
            d *= np.divide(1, s, out=s)
            sums[0:2, i], sums[2:4, i] = s @ both, d @ both
            if is_bounded:
                sums[8, i] = s @ second_moments
            if is_complex:  # as these count only times Im z
                d *= s
                s *= s
                sums[4:6, i], sums[6:8, i] = s @ both, d @ both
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

    def _compensated(self, arithmetic: Arithmetic, z: Operand) -> tuple[Operand, Operand]:
        values, weights = ((own.doubles, own.remainders) for own in (self._values, self._weights))
        high = approximate(z)
        low = approximate(z - arithmetic.adopt(high))
        total, inverse = compensated.cauchy_sum((high, low), values, weights)
        size = np.abs(inverse)
        error = compensated.ROUNDOFF * (
            size @ weights[0] + (size * size) @ weights[0] * np.abs(high)
        )
        blur = np.fmin(error, 1e300).astype(object) * np.array(acb(arb(0, 1), arb(0, 1)))
        h = z - 1 / (arithmetic.adopt(total[0]) + arithmetic.adopt(total[1]) + blur)
        # h − t = (z − t) − 1/G keeps its digits when the atoms are close together, far from 0.
        deviation = 1 - inverse * (1 / (total[0] + total[1]))[:, None]
        return h, arithmetic.adopt(-((deviation * deviation) @ weights[0]))


def _complex(real: np.ndarray, imaginary: np.ndarray) -> np.ndarray:
    result = real.astype(complex)
    result.imag = imaginary
    return result
