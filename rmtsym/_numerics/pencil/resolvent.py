"""The Cauchy transform of a matrix expression, from its pencil, in doubles.

A path comes down to each point from above. It stops a little short of the axis, where the physical
solution can still be told from its conjugate, and the tangent covers the rest of the way.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from flint import fmpq

from rmtsym._core.errors import ConvergenceError
from rmtsym._numerics.arithmetic import rational
from rmtsym._numerics.pencil.fixed_point import FixedPoint, Solved

ACCURACY = 1e-8
PLACED = 5e-16  # the share of the radius by which round-off moves a point
_SHORT = 1e-9  # the share of G that is left to the tangent
_CERTAIN = 8  # errors, by which a value must stand clear of 0 for its sign to count
_UNSEEN = 1e-12  # the share of G below which a density, or the bend of a tangent, is round-off
_HOPELESS = 1e-5  # the share of G in noise, from which a path can only lose by going lower
# The stability of a solution is a spectral radius. It is computed to about this many times the
# relative noise of G, and never better than the second number.
_RADIUS_NOISE, _RADIUS_FLOOR = 30, 1e-6
_GAP_NOISE, _GAP_FLOOR = 1e3, 1e-7  # the same for the margin that proves a gap, with room to spare
_LOW = 1e-6  # the share of the radius, at which height atoms are first looked for
_BLOCK = 2**21  # entries of Jacobians, worked on at once


class Points(NamedTuple):
    """G and G′ at some points, and where the paths to them stopped."""

    z: np.ndarray
    cauchy: np.ndarray
    slope: np.ndarray
    error: np.ndarray  # of G; infinite if no path was found
    height: np.ndarray
    margin: np.ndarray  # by which the solution is stable, beyond what the height accounts for
    unknowns: np.ndarray
    tangent: np.ndarray  # their derivative in z

    @property
    def density(self) -> np.ndarray:
        return -self.cauchy.imag / np.pi

    @property
    def inside(self) -> np.ndarray:
        """Whether a real point is certainly in the support."""
        return -self.cauchy.imag > _CERTAIN * self.error + _UNSEEN * np.abs(self.cauchy)

    @property
    def in_gap(self) -> np.ndarray:
        """Whether a real point is certainly in a gap. Only there is the solution stable."""
        return ~self.inside & (self.margin > 0)

    def taken(self, index: np.ndarray) -> "Points":
        return Points(*(part[index] for part in self))


class Trail:
    """The solutions that paths have passed through. A later path may start at one of them."""

    def __init__(self, resolvent: "Resolvent") -> None:
        start = resolvent.start[None]
        self._parts = [(np.array([4j * resolvent.radius]), start, 0 * start)]

    def add(self, z: np.ndarray, unknowns: np.ndarray, tangent: np.ndarray) -> None:
        self._parts.append((z, unknowns, tangent))

    def above(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The height of the lowest that lies steeply above each x, and a guess of the solution."""
        z, unknowns, tangent = map(np.concatenate, zip(*self._parts, strict=True))
        self._parts = [(z, unknowns, tangent)]
        k = np.where(2 * np.abs(x[:, None] - z.real) <= z.imag, z.imag, np.inf).argmin(axis=1)
        return z.imag[k], unknowns[k] + (x - z.real[k])[:, None] * tangent[k]


class Resolvent:
    """G(z) = tr (z − W)⁻¹, a weighted sum of entries of (constant + z·slope)⁻¹; ‖W‖ ≤ ``radius``.

    ``start`` has the unknowns at z = 4i·radius, where an inverse inside W keeps a self-energy.
    """

    def __init__(
        self,
        equation: FixedPoint,
        constant: np.ndarray,
        slope: np.ndarray,
        outputs: Sequence[tuple[tuple[int, int], float]],
        radius: float,
        start: np.ndarray,
    ) -> None:
        self.equation, self.constant, self.slope = equation, constant, slope
        self.outputs, self.radius, self.start = outputs, radius, start

    def __call__(self, z: np.ndarray) -> np.ndarray:
        """G at Im z ≥ 0, to the stated accuracy or as if z were rounded."""
        points = self.solve(z)
        size, slope = np.abs(points.cauchy) + 1 / self.radius, np.abs(points.slope)
        allowed = np.minimum(ACCURACY * size + 20 * PLACED * self.radius * slope, 1e-3 * size)
        if (lost := ~(points.error <= allowed)).any():
            raise ConvergenceError(
                f"the Dyson equation could not be solved at z = {z[lost][0]} in double precision: "
                f"its error is still {points.error[lost][0]:.1e}. Move z further from the axis."
            )
        return np.where(points.inside | (z.imag > 0), points.cauchy, points.cauchy.real)

    def solve(
        self, z: np.ndarray, near: Points | None = None, trail: Trail | None = None
    ) -> Points:
        """``near`` may have a solved point close to each z, which saves most of the path.

        Where that fails, the ``trail`` of the earlier paths may still save a part of it.
        """
        count, shape = len(z), (len(z), self.equation.count)
        cauchy, slope = np.zeros((2, count), dtype=complex)
        error, height = np.full((2, count), np.inf)
        unknowns, tangent = np.zeros((2, *shape), dtype=complex)
        points = Points(z + 0j, cauchy, slope, error, height, np.zeros(count), unknowns, tangent)
        size = max(_BLOCK // (self.equation.count**2 + 1000), 1)
        for i in np.split(np.arange(count), range(size, count, size)):
            with np.errstate(all="ignore"):
                if near is not None:
                    distance = np.abs(z - near.z)
                    for y in (np.minimum(near.height, 1e-3 * distance), distance):
                        move = (z.real - near.z.real + 1j * (y - near.height))[i, None]
                        start = near.unknowns[i] + move * near.tangent[i]
                        i = self._descend(points, i, y[i], start, trail)
                if trail and near is not None and len(i):
                    i = self._descend(points, i, *trail.above(z.real[i]), trail)
                top = np.maximum(4 * self.radius, np.abs(z[i]))
                self._descend(points, i, top, self.start, trail)
        return points

    def _descend(
        self,
        points: Points,
        index: np.ndarray,
        heights: np.ndarray,
        start: np.ndarray,
        trail: Trail | None,
    ) -> np.ndarray:
        """Put better values into some of the points. Returns those that another path may mend."""
        if not len(index):
            return index
        equation, z, up = self.equation, points.z[index], 1j * self.slope
        constants = self.constant + z.real[:, None, None] * self.slope
        before, done = np.full(len(z), np.nan + 0j), np.zeros(len(z), dtype=bool)
        above = np.full(len(z), np.inf)  # the height at which the slope was ``before``

        def verdict(i: np.ndarray, y: np.ndarray, solved: Solved) -> tuple[np.ndarray, np.ndarray]:
            terms = [
                [w * p for p in equation.entry(solved, place, up)] for place, w in self.outputs
            ]
            g, slope, noise = (np.sum(parts, axis=0) for parts in zip(*terms, strict=True))
            noise += PLACED * self.radius * np.abs(slope)
            # Where round-off blurs the test a path may lean on its earlier points, if it has any.
            slack = np.where(
                np.isnan(before[i]), 0, _RADIUS_FLOOR + _RADIUS_NOISE * noise / np.abs(g)
            )
            spread = equation.spread(constants[i] + y[:, None, None] * up, solved.unknowns)
            physical = (spread < 1 + slack) & (g.imag < _CERTAIN * noise)
            rest, size = y - z[i].imag, np.abs(g) + 1 / self.radius
            left, low = rest * np.abs(slope), rest <= _SHORT * self.radius
            reach = np.fmax(1, rest / (above[i] - y))  # a short step shows little of the curvature
            bend = np.fmin(left, rest * reach * np.abs(slope - before[i]))  # the tangent's error
            bend[low & (left <= _SHORT * size)] = 0
            settled = (bend < noise + _UNSEEN * size) & (low | (noise > _SHORT * size))
            settled |= noise > _HOPELESS * size
            margin = 1 - spread - _GAP_NOISE * (left + noise) / size - _GAP_FLOOR
            found = (g - rest * slope, slope / 1j, noise + bend, y, margin)
            better = physical & (settled | (y < points.height[index[i]]))
            for whole, part in zip(
                points[1:], (*found, solved.unknowns, solved.tangent / 1j), strict=True
            ):
                whole[index[i[better]]] = part[better]
            before[i[physical]], done[i[physical & settled]] = slope[physical], True
            above[i[physical]] = y[physical]
            if trail and (k := physical & ~settled).any():
                trail.add(z.real[i[k]] + 1j * y[k], solved.unknowns[k], solved.tangent[k] / 1j)
            return physical, settled

        floors = np.maximum(z.imag, 1e-17 * np.abs(z.real) + 1e-50 * self.radius)
        equation.descend(constants, up, np.maximum(heights, floors), floors, start, verdict)
        return index[~done & ~(points.height[index] < 1e-13 * self.radius)]

    def atoms(self, x: np.ndarray, denominator: int) -> list[fmpq]:
        """The masses at some points, which are known to be multiples of 1/denominator.

        At any height y a mass is at most −y·Im G(x + iy), which rules most of them out.
        """
        y = _LOW * self.radius
        points = self.solve(x + 1j * y)
        most = y * (np.pi * points.density + _CERTAIN * points.error)
        is_empty = (points.height <= y) & (most * denominator < 0.5)
        masses = iter(self._masses(x[~is_empty], denominator))
        return [fmpq(0) if empty else next(masses) for empty in is_empty]

    def _masses(self, x: np.ndarray, denominator: int) -> list[fmpq]:
        """Each is the limit of iy·G(x + iy), by Aitken's rule. Round-off grows as y falls, so the
        estimate that counts is the highest that agrees with all those below it.
        """
        y = self.radius * 10.0 ** np.arange(-12, -0.9, 0.5)
        points = self.solve((x[:, None] + 1j * y).ravel())
        shape, masses = (len(x), len(y)), []
        values, errors = -y * points.cauchy.imag.reshape(shape), y * points.error.reshape(shape)
        errors[points.height.reshape(shape) > y] = np.inf
        for point, row, noise in zip(x, values, errors + 1e-15, strict=True):
            row, noise = row[noise < 1e-4], noise[noise < 1e-4]
            if len(row) < 4:
                raise ConvergenceError(f"the mass at x = {point} is not resolved in doubles.")
            near, far = np.diff(row)[:-1], np.diff(row)[1:]
            with np.errstate(all="ignore"):
                limits = row[:-2] - np.where(abs(near) < 0.9 * abs(far), near**2 / (far - near), 0)
            moves = np.abs(np.diff(limits))
            k = int(np.argmax(np.append(moves > 8 * noise[: len(moves)], True)))
            mass, error = limits[k], 8 * noise[k] + moves[max(k - 1, 0)] * (k == 0)
            if mass < max(0.5 * row[k], 2 * error):
                masses.append(fmpq(0))
            elif error * denominator < 0.25:
                masses.append(fmpq(round(mass * denominator), denominator))
            else:
                masses.append(rational(mass))
        return masses
