"""Newton's method and continuation for a stack of fixed points, whatever gives their map."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rmtsym._numerics.pencil.self_energy import inverted

_MAX_NEWTON = 12
_MAX_STEPS = 200
ROUNDING = 1e-15  # of a residual, relative to its unknown
_STALLED = 1e-6  # a relative step below which one that has stopped shrinking is round-off


class Solved(NamedTuple):
    """Where Newton's method stopped, for each pencil of a stack."""

    good: np.ndarray  # whether the step that is left is round-off
    unknowns: np.ndarray
    g: np.ndarray  # with its border
    step: np.ndarray
    tangent: np.ndarray  # the derivative of the unknowns along the given direction
    gain: np.ndarray  # from a residual to a step


class FixedPoint(ABC):
    """``count`` unknowns that depend on a matrix of constants, and give a resolvent G."""

    count: int
    far: np.ndarray  # the unknowns where G is 0
    least_size = 1e-200  # of the terms that the unknowns are computed from

    @abstractmethod
    def linearised(
        self, constants: np.ndarray, unknowns: np.ndarray, direction: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """G, the fixed-point map, and its Jacobian, with one more column for the direction."""

    @abstractmethod
    def spread(self, constants: np.ndarray, unknowns: np.ndarray) -> np.ndarray:
        """A spectral radius that is below 1 at the physical solution, and at no other."""

    @abstractmethod
    def entry(
        self, solved: Solved, place: tuple[int, int], direction: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """One entry of G, its derivative along the direction, and an estimate of its error."""

    def _inverse(self, stack: np.ndarray) -> np.ndarray:
        return inverted(stack)

    def newton(self, constants: np.ndarray, unknowns: np.ndarray, direction: np.ndarray) -> Solved:
        """Iterate for as long as the steps shrink, and are more than round-off."""
        i, before = np.arange(len(unknowns)), np.full(len(unknowns), np.inf)
        for count in range(_MAX_NEWTON):
            g, image, slopes = self.linearised(constants[i], unknowns, direction)
            gain, sizes = self._inverse(np.eye(self.count) - slopes[..., :-1]), np.abs(unknowns)
            step, tangent = times(gain, image - unknowns), times(gain, slopes[..., -1])
            noise = ROUNDING * times(np.abs(gain), sizes)
            # What is tiny beside the rest may be 0 by symmetry, and then it is all round-off.
            largest = sizes.max(axis=1, initial=self.least_size, keepdims=True)
            sizes += 1e-3 * np.minimum(largest, 1)
            noise += 1e-14 * sizes
            change = (np.abs(step) / sizes).max(axis=1, initial=0)
            stalled = ~(change < 0.7 * before)
            good = (np.abs(step) <= noise).all(axis=1) & (change < 1e-3)
            good |= stalled & (change < _STALLED)
            # Beside the edge of a spectrum the map is so steep that every step is short.
            good &= (np.abs(image - unknowns) < 1e-2 * sizes).all(axis=1)
            latest = Solved(good, unknowns, g, step, tangent, gain)
            if not count:
                solved = Solved(*map(np.array, latest))
            for whole, part in zip(solved, latest, strict=True):
                whole[i] = part
            go = ~good & np.isfinite(change) & ~(stalled & (count > 3))
            i, unknowns, before = i[go], (unknowns + step)[go], change[go]
            if not len(i):
                break
        return solved

    def descend(
        self,
        constants: np.ndarray,
        direction: np.ndarray,
        heights: np.ndarray,
        floors: np.ndarray,
        start: np.ndarray,
        verdict: Callable[[np.ndarray, np.ndarray, Solved], tuple[np.ndarray, np.ndarray]],
    ) -> None:
        """Lower y in constants + y·direction, from heights where ``start`` is near the solution.

        ``verdict(i, y, solved)`` hears of each solution on the paths i. It says which are physical,
        and which paths may stop there.
        """
        unknowns = np.broadcast_to(start, (len(heights), self.count)).astype(complex)
        rates, powers = np.zeros_like(unknowns), np.ones(unknowns.shape)
        i, heights, stride = np.arange(len(heights)), heights.copy(), np.zeros(len(heights))
        for _ in range(_MAX_STEPS):
            y = np.maximum(heights[i] * np.exp(-stride[i]), floors[i])
            fall = np.log(y / heights[i])[:, None]
            # Each unknown goes like a constant plus a power of y: the first, at a regular point.
            guess = unknowns[i] + rates[i] * np.expm1(powers[i] * fall) / powers[i]
            solved = self.newton(constants[i] + y[:, None, None] * direction, guess, direction)
            good, settled = solved.good.copy(), y <= floors[i]
            if (k := np.flatnonzero(good)).size:
                good[k], enough = verdict(i[k], y[k], Solved(*(part[k] for part in solved)))
                settled[k] |= enough
            rate, j = solved.tangent * y[:, None], i[good]
            fitted = np.log(np.abs(rate / rates[i])) / fall
            powers[j] = np.where((fitted > -4) & (fitted < 0.9) & (fitted != 0), fitted, 1)[good]
            unknowns[j], rates[j], heights[j] = solved.unknowns[good], rate[good], y[good]
            stride[i] = np.where(good, np.clip(1.7 * stride[i], 0, 12), -fall[:, 0] / 3)
            stride[j[stride[j] == 0]] = 1.5
            i = i[~(good & settled) & (stride[i] > 0.01)]
            if not len(i):
                break


def times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return (matrices @ vectors[..., None])[..., 0]
