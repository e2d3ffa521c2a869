"""The transform at a set of points, each certified in the least precision that can do it."""

from collections.abc import Iterator

import numpy as np
from flint import fmpq

from rmtsym._core.errors import ConvergenceError, TooLargeError
from rmtsym._core.sizes import slices
from rmtsym._numerics.arithmetic import (
    Arithmetic,
    approximate,
    centre,
    fractional,
    magnitude,
    radius,
    rational,
)
from rmtsym._numerics.newton.continuation import Paths, descend, flatten
from rmtsym._numerics.newton.fast_descent import fast_descent
from rmtsym._numerics.newton.warm_start import land_between
from rmtsym._numerics.system import DOUBLE, LawSystem

PRECISIONS = (53, 128, 256, 512, 1024, 2048)
_FLOOR = 2.0**-400  # the lowest height of a path, as a share of the spectrum's width
_NO_POWER = 5e-4  # at the floor, even a logarithm looks like a larger power of y than this
_FEW = 20  # points, up to which each one has its own path
_BLOCK = 2**18  # points × terms worked on at once


def blocks(index: np.ndarray, cost: int = 1) -> Iterator[np.ndarray]:
    """Consecutive parts of an array of points, each small enough to meet all terms at once."""
    return (index[block] for block in slices(len(index), min(max(_BLOCK // cost, 16), 2**13)))


class Solutions:
    """The physical solution at the points x + iy, y ≥ 0, to be sharpened on demand.

    x holds doubles or exact rationals, and ``origin`` a point near each that may be singular.
    After `certify`, for each point that it was asked about:

    - ``cauchy`` is G, within ``error``, and ``log_slope`` is G′/G;
    - ``in_gap`` says that the point is real and certainly outside the spectrum;
    - ``singular`` says that the equations are singular at this real point, as at an edge.
      G is then the limit from above, which may be infinite.
    """

    def __init__(
        self,
        system: LawSystem,
        x: np.ndarray,
        y: np.ndarray | None = None,
        origin: np.ndarray | int = 0,
    ) -> None:
        if system.max_bits == DOUBLE:
            raise TooLargeError(
                "a part of this law is solved in double precision only, and this needs more. "
                "Densities, transforms and moments do not, and still work."
            )
        count = len(x)
        self.system, self.x, self.y = system, x, np.zeros(count) if y is None else y
        self.cauchy, self.log_slope = np.zeros(count, complex), np.zeros(count, complex)
        self.error = np.full(count, np.inf)
        self.in_gap, self.bits = np.zeros(count, bool), np.zeros(count, int)
        self.singular = np.zeros(count, bool)
        nearness = np.abs(x.astype(float)) * 2.0**-40
        floor = np.minimum(_FLOOR * system.width, np.where(nearness > 0, nearness, np.inf))
        self._paths = Paths.to(x, x - origin, self.y, floor, system.size)

    @property
    def state(self) -> np.ndarray:
        """The unknowns, each point's in the arithmetic of its ``bits``."""
        return self._paths.end

    @property
    def stopped_above(self) -> np.ndarray:
        """Where the state is from just above the point, because the equations fail at it."""
        return self._paths.stopped_above

    def certify(
        self,
        *,
        value: float = 2.0**-10,
        density: float | None = None,
        among: np.ndarray | None = None,
        precisions: tuple[int, ...] = PRECISIONS,
    ) -> "Solutions":
        """Bring the error of G below ``value``·|G| and, outside gaps, ``density``·|Im G|."""
        paths, index = self._paths, np.arange(len(self.x)) if among is None else among
        for bits in precisions:
            index = index[~self._accurate(index, value, density)]
            arithmetic = Arithmetic(bits)
            if not arithmetic.native and len(index):
                paths.end, paths.waypoint = paths.end.astype(object), paths.waypoint.astype(object)
            with arithmetic.active():
                for block in blocks(index[self.bits[index] < bits]):
                    self._travel(arithmetic, block[~paths.arrived[block]])
                    self._refine(arithmetic, block[paths.arrived[block]], value, density)
                    self.bits[block] = bits
        index = index[~self._accurate(index, value, density)]
        if index.size and precisions[-1] == PRECISIONS[-1]:
            self._hover(index[self.y[index] == 0], value, density)
            index = index[~self._accurate(index, value, density)]
        if index.size:
            k = index[0]
            how_far = (
                f"its error is still {self.error[k]:.1e}"
                if paths.arrived[k]
                else f"the path to it stopped at Im z = {paths.height[k]:.1e}"
            )
            raise ConvergenceError(
                f"the transform at z = {complex(float(self.x[k]), self.y[k])} could not be "
                f"certified in {precisions[-1]}-bit arithmetic: {how_far}."
            )
        return self

    def levels(self, index: np.ndarray) -> np.ndarray:
        """The mass above each of some points in gaps, modulo 1."""
        result = np.empty(len(index), dtype=object)
        for bits in np.unique(self.bits[index]):
            arithmetic, chosen = Arithmetic(int(bits)), self.bits[index] == bits
            i = index[chosen]
            with arithmetic.active():
                z, state = arithmetic.points(self.x[i], self.y[i]), self.state[:, i]
                levels = self.system.mass_above(arithmetic, z, list(arithmetic.adopt(state)))
            result[chosen] = [fractional(level) for level in levels]
        return result

    def precise(self, k: int) -> tuple[fmpq, fmpq]:
        """The real and imaginary parts of G at one point, with all the digits that were found."""
        arithmetic, i = Arithmetic(int(self.bits[k])), np.array([k])
        with arithmetic.active():
            h = self.system.value(arithmetic, list(arithmetic.adopt(self.state[:, i])))
            (g,) = 1 / (arithmetic.points(self.x[i], self.y[i]) - h)
        return rational(g.real), rational(g.imag)

    def _accurate(self, i: np.ndarray, value: float, density: float | None) -> np.ndarray:
        g, error = self.cauchy[i], self.error[i]
        accurate = (error <= value * np.abs(g)) & np.isfinite(error)
        if density is None:
            return accurate
        return accurate & (self.in_gap[i] | self.singular[i] | (error <= density * np.abs(g.imag)))

    def _travel(self, arithmetic: Arithmetic, i: np.ndarray) -> None:
        paths = self._paths
        if arithmetic.native and self.system.has_unique_branch and len(i):
            paths.end[:, i], paths.arrived[i] = fast_descent(
                self.system, self.x[i].astype(float), self.y[i]
            )
            i = i[~paths.arrived[i]]
        elif self.system.has_unique_branch and len(i) > _FEW and arithmetic.bits < PRECISIONS[-1]:
            i = self._scout(arithmetic, i)
        if not len(i):
            return
        start = paths.height[i]
        part = descend(self.system, arithmetic, paths[i])
        # A path that more precision cannot move has gone astray, or needs a run-up to get on.
        stuck = ~part.arrived & (part.height > np.maximum(start / 2, part.floor))
        if arithmetic.bits >= 256 and (j := np.flatnonzero(stuck & np.isfinite(start))).size:
            part.height[j] = np.inf
            part[j] = descend(self.system, arithmetic, part[j])
        if arithmetic.native:  # steps without error bounds are the cheaper ones
            z = arithmetic.points(part.x, part.goal)
            for _ in range(2):
                part.end += self.system.linearise(arithmetic, z, list(part.end), 1).shifts
        paths[i] = part

    def _hover(self, i: np.ndarray, value: float, density: float | None) -> None:
        """Keep Im z > 0 at real points whose solution fails the error test.

        A factor's h that is exactly 0 does that, by sending the other's argument to infinity.
        """
        paths, arithmetic = self._paths, Arithmetic(PRECISIONS[-1])
        i = i[(paths.floor[i] == _FLOOR * self.system.width) & ~paths.stopped_above[i]]
        if not 0 < len(i) <= _FEW:
            return
        above = Solutions(self.system, self.x[i], paths.floor[i]).certify()
        paths.arrived[i] = paths.stopped_above[i] = True
        with arithmetic.active():
            paths.end[:, i] = arithmetic.adopt(above.state)
            self._refine(arithmetic, i, value, density)

    def _scout(self, arithmetic: Arithmetic, i: np.ndarray) -> np.ndarray:
        """Solve every third real point, and from those the others. Returns what is left to do."""
        paths, real = self._paths, i[self.y[i] == 0]
        real = real[np.argsort(self.x[real])]
        scouts, place = real[::3], np.flatnonzero(np.arange(len(real)) % 3)
        place = place[place // 3 + 1 < len(scouts)]
        self._travel(arithmetic, scouts)
        between, sides = real[place], scouts[np.array([place // 3, place // 3 + 1])]
        if (usable := (paths.arrived & ~paths.stopped_above)[sides].all(axis=0)).any():
            land_between(self.system, arithmetic, paths, between[usable], sides[:, usable])
        # Where both neighbours need more precision, so does the point between them.
        hopeless = between[~paths.arrived[sides].any(axis=0)]
        return np.setdiff1d(i[~paths.arrived[i]], np.concatenate([scouts, hopeless]))

    def _refine(
        self, arithmetic: Arithmetic, i: np.ndarray, value: float, density: float | None
    ) -> None:
        """Newton steps at the goal, until the error is small enough or is all round-off."""
        if not len(i):
            return
        y = np.where(self._paths.stopped_above[i], self._paths.floor[i], self.y[i])
        bounded = Arithmetic(arithmetic.bits, bounded=True)
        for _ in range(2 if arithmetic.native else 12):
            improving = self._step(bounded, i, y) & ~self._accurate(i, value, density)
            i, y = i[improving], y[improving]
            if not len(i):
                return
        if not arithmetic.native:
            self._abandon(i)

    def _abandon(self, i: np.ndarray) -> None:
        """Undo landings that led nowhere. The next ones, if needed, start from much lower down."""
        self._paths.arrived[i] = False
        self._paths.ceiling[i] = 2.0**-20 * self._paths.height[i] * (self.y[i] == 0)

    def _step(self, arithmetic: Arithmetic, i: np.ndarray, y: np.ndarray) -> np.ndarray:
        """One Newton step with error bounds. Returns where it was larger than round-off."""
        z = arithmetic.points(self.x[i], y)
        before = [arithmetic.adopt(h) for h in self.state[:, i]]
        tangent = self.system.linearise(arithmetic, z, before, 1)
        after = [h + shift for h, shift in zip(before, tangent.shifts, strict=True)]
        g = 1 / (z - self.system.value(arithmetic, after))
        cauchy, log_slope = approximate(g), approximate(g * (tangent.slope - 1))
        state = np.array([centre(h) for h in after])
        size = np.maximum(magnitude(state), self._paths.floor[i])
        steps = np.array([magnitude(shift) for shift in tangent.shifts])
        noise = np.array([radius(shift) for shift in tangent.shifts])

        # What is left after a step is of second order in it. The equations bend on the scale of
        # the imaginary parts, because the conjugate solution is that near; 4096 is a safety factor.
        rough, step = approximate(state), magnitude(g * g * tangent.shift)
        bend = np.fmax.reduce([step / np.abs(cauchy.imag), *(steps / np.abs(rough.imag))])
        error = radius(g) + step * np.fmin(1, 4096 * bend)
        # Beside an atom the unknowns' steps cancel in G to first order, but not to second.
        error += np.abs(cauchy) * (steps / size).max(axis=0) ** 2
        # With noise below √ε the root is simple, and no neighbour is hiding in the round-off.
        simple = (steps + noise <= 2.0 ** (-arithmetic.bits / 2 - 6) * size).all(axis=0)
        converged = (steps <= 2.0**-20 * size).all(axis=0)
        physical = tangent.physical(arithmetic)
        some, real = ((y == 0) & part for part in self.system.realisable(rough, rough.imag == 0))
        sound = physical & np.where(some.any(axis=0), simple, converged) & np.isfinite(error)
        # Beside an atom inside the support, an imaginary part is of second order in the distance.
        # Its sign, and so the sheet, is open for as long as the steps are larger than it.
        is_open = (rough.imag != 0) & (steps > np.maximum(np.abs(rough.imag) / 4, 4 * noise))
        failed = ~physical & converged & (arithmetic.native | ~is_open.any(axis=0))
        lost = ~np.isfinite(steps).all(axis=0) | failed
        self._abandon(i[lost])

        # Just above a gap Im G is y·G′, and may be far below the error of G.
        linear = y * (cauchy * log_slope).real
        faint = (np.abs(cauchy.imag) < 2.0**20 * error) & (np.abs(cauchy.imag - linear) <= error)
        cauchy = np.where(faint & (y > 0), cauchy.real + 1j * linear, cauchy)
        self.singular[i] = False
        if (above := self._paths.stopped_above[i]).any():
            # Above a singular point G goes like a power of y, whose sign tells 0 from ∞.
            self.singular[i] = above & (
                np.abs(cauchy.imag) < 2.0**60 * y * np.abs(cauchy * log_slope)
            )
            blur = radius(g) / np.abs(cauchy) + y * radius(g * (tangent.slope - 1))
            settled = (steps <= 4 * noise + 2**20 * arithmetic.epsilon * size).all(axis=0)
            sound &= ~above | settled & (blur < _NO_POWER / 16)
            power = np.where(self.singular[i], (1j * y * log_slope).real, 0)
            cauchy = np.select([power > _NO_POWER, power < -_NO_POWER], [0, np.inf], cauchy)
            cauchy = np.where(self.singular[i], cauchy.real, cauchy)
            error = np.where(np.abs(power) > _NO_POWER, 0, error)

        flat = self.system.realisable(rough, np.abs(rough.imag) <= 2 * (steps + noise))[0]
        flat = flatten(state, np.arange(len(i)), flat & (y == 0) & (rough.imag != 0))
        self.state[:, i], self.cauchy[i], self.log_slope[i] = state, cauchy, log_slope
        self.error[i], self.in_gap[i] = np.where(sound, error, np.inf), sound & real
        is_all_noise = arithmetic.native & sound & (error < 2 * radius(g))
        return ~lost & ((steps > noise).any(axis=0) & ~is_all_noise | flat)
