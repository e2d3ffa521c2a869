"""The measure of an R-diagonal matrix: one ring, and perhaps an atom at its centre.

The mass s lies outside the radius r² = 1/S(−s), where S is the S-transform of AᵀA (Haagerup &
Larsen 2000). That multiplies over free factors. Each factor is told both s and its room, which is
its rank less s, so that neither end of the ring loses digits.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
from scipy.optimize.elementwise import find_root
from scipy.special import expit

from rmtsym._core.errors import ConvergenceError, InvalidValueError
from rmtsym._numerics.newton.certify import blocks
from rmtsym._numerics.plane.field import Annulus, Field

DEPTH = 1e-60  # a quadrature serves the resolvents 1/(x + y) with y within this factor of its bulk
_LOGITS = 4 * np.sinh(np.linspace(-5.8, 5.8, 291))  # of the share of the ring within a radius
_FLAT, _STEEP = 1e-13, 1e-3  # slopes at the last logit, of a radius that has a limit or has none
_POINTS = 257  # on a circle

Pair = tuple[np.ndarray, np.ndarray]


class Radial(Protocol):
    def __call__(self, s: np.ndarray, room: np.ndarray) -> Pair:
        """A factor's part of log r², and its derivative in the room. Both are NaN out of reach."""


class Linear(NamedTuple):
    """(offset + room) or (offset + s), to a power: one factor of a rational S-transform."""

    offset: float
    of_room: bool
    power: int

    def __call__(self, s: np.ndarray, room: np.ndarray) -> Pair:
        value = self.offset + (room if self.of_room else s)
        return self.power * np.log(value), (self.power if self.of_room else -self.power) / value


class Inverse(NamedTuple):
    """The inverse of a matrix turns its ring inside out."""

    inner: Radial
    spare: float  # by which the rank of this factor exceeds the side of the inverse

    def __call__(self, s: np.ndarray, room: np.ndarray) -> Pair:
        value, slope = self.inner(room, self.spare + s)
        return -value, slope


class Summed:
    """From weighted positive eigenvalues x of AᵀA, and the mass of its kernel.

    With a = x/(x + y) for some y > 0, s is side·E[a] and r² is y·E[a]/E[1 − a].
    """

    def __init__(self, x: np.ndarray, weights: np.ndarray, kernel: float, side: float) -> None:
        self._x, self._weights, self._kernel, self._side = x, weights, kernel, side
        bulk = weights @ np.log(x) / weights.sum()
        self._logs = bulk + np.log(DEPTH) * np.linspace(1, -1, 801)
        self._logits = np.concatenate([self._sums(y)[0] for y in blocks(self._logs, len(x))])

    def _sums(self, logs: np.ndarray) -> np.ndarray:
        """At each log y: log(room/s), its derivative, and the two parts of the result."""
        y, w, kernel = np.exp(logs)[:, None], self._weights, self._kernel
        a, b = self._x / (self._x + y), y / (self._x + y)
        s, room, rate = a @ w, b @ w, (a * b) @ w
        apart = np.where((s < 0.5)[:, None], a - s[:, None], b - (room + kernel)[:, None])
        variance = apart**2 @ w + kernel * s**2
        slope = variance / (s * (room + kernel)) / (rate * self._side)
        value = logs + np.log(s / (room + kernel))
        return np.array([np.log(room / s), rate / room + rate / s, value, slope])

    def __call__(self, s: np.ndarray, room: np.ndarray) -> Pair:
        logits, found = np.log(room) - np.log(s), np.full((2, len(s)), np.nan)
        within = np.flatnonzero((logits > self._logits[0]) & (logits < self._logits[-1]))
        for i in blocks(within, len(self._x)):
            logs = np.interp(logits[i], self._logits, self._logs)
            for _ in range(6):
                now, rate, *found[:, i] = self._sums(logs)
                logs = logs + ((miss := logits[i] - now) / rate).clip(-0.4, 0.4)
                if np.abs(miss).max() < 1e-13:
                    break
        return found[0], found[1]


class RingSolver:
    """r² is exp(``level``) times the factors. Each comes with its room at the inner edge."""

    def __init__(self, level: float, factors: Sequence[tuple[Radial, float]], mass: float) -> None:
        self._level, self._factors, self._mass = level, factors, mass
        self.atoms = {0j: 1 - mass} if mass < 1 else {}

    def _at(self, logits: np.ndarray) -> Pair:
        """log r², and its derivative in the mass within r."""
        s, inner = self._mass * expit(-logits), self._mass * expit(logits)
        total = np.outer([self._level, 0], np.ones(len(logits)))
        for factor, room in self._factors:
            total += factor(s, room + inner)
        return total[0], total[1]

    @cached_property
    def _table(self) -> np.ndarray:
        """Rows of logits, of log r² and of its derivative in the logit, as far as all reach."""
        values, slopes = self._at(_LOGITS)
        table = np.array([_LOGITS, values, slopes * self._mass * expit(_LOGITS) * expit(-_LOGITS)])
        table = table[:, np.isfinite(values)]
        table[1] = np.maximum.accumulate(table[1])
        return table

    @cached_property
    def radii(self) -> tuple[float, float]:
        """The inner and the outer one."""
        return self._rim(0, 1), self._rim(-1, -1)

    def _rim(self, end: int, inward: int) -> float:
        """The slope of log r² fades exponentially towards a rim, and not at all towards 0 or ∞."""
        logits, (value, _), (slope, before) = self._table[:, [end, end + inward]]
        if slope > _STEEP:
            return 0.0 if inward > 0 else np.inf
        if slope > _FLAT:
            if not (rate := np.log(before / slope) / np.ptp(logits)) > 1e-2:
                raise ConvergenceError(
                    "a radius of the ring depends on singular values that are too small or too "
                    "large for double precision."
                )
            value -= inward * slope / rate
        return float(np.exp(value / 2))

    def _profile(self, r: np.ndarray) -> Pair:
        """The mass within each radius, and the density there."""
        (inner, outer), (logits, values, slopes) = self.radii, self._table
        mass, density = np.where(r >= outer, 1.0, 1 - self._mass), np.zeros(len(r))
        on = (r >= inner) & (r <= outer) & (r > 0) & (inner < outer)
        radii, back = np.unique(r[on], return_inverse=True)
        goals = 2 * np.log(radii)
        k = np.searchsorted(values, goals).clip(1, len(values) - 1)
        root = find_root(
            lambda u, goal: self._at(u)[0] - goal,
            (logits[k - 1], logits[k]),
            args=(goals,),
            tolerances={"xatol": 1e-14},
        )
        u = np.where(np.isnan(root.x), logits[k], root.x)  # where round-off hides the bracket
        logs = -np.log(self._at(u)[1])
        for end, step, beyond in (0, 1, goals < values[0]), (-1, -1, goals > values[-1]):
            if slopes[end] > _FLAT and beyond.any():  # r² may go on like a power of the mass
                if abs(slopes[end + 2 * step] / slopes[end] - 1) > 1e-12:
                    raise ConvergenceError(
                        f"the density at the radius {radii[beyond][0]:g} is beyond doubles."
                    )
                u[beyond] = logits[end] + (goals[beyond] - values[end]) / slopes[end]
                logs[beyond] = np.log(self._mass / slopes[end]) - np.abs(u[beyond])
        with np.errstate(over="ignore"):
            mass[on], density[on] = 1 - self._mass * expit(-u)[back], np.exp(logs - goals)[back]
        if inner == 0 and abs(slopes[0] - 1) < 1e-9:
            density[r == 0] = self._mass * np.exp(logits[0] - values[0])
        elif inner == 0 and slopes[0] > 1:
            density[r == 0] = np.inf
        return mass, density / np.pi

    def density(self, z: np.ndarray) -> np.ndarray:
        if self._mass and self.radii[0] == self.radii[1]:
            raise InvalidValueError(
                f"all eigenvalues lie on a circle of radius {self.radii[0]:g}, so they have no "
                f"density for area. See boundary() and moduli()."
            )
        return self._profile(np.abs(z))[1]

    def field(self, z: np.ndarray) -> Field:
        mass, density = self._profile(np.abs(z))
        across = np.pi * density + 0j
        return Field(z, mass / z, (across * z.conj() - mass / z) / z, across)

    def boundary(self) -> list[np.ndarray]:
        (inner, outer), circle = self.radii, np.exp(2j * np.pi * np.linspace(0, 1, _POINTS))
        circle[-1] = circle[0]
        return [outer * circle for _ in range(outer < np.inf)] + [
            inner * circle[::-1] for _ in range(0 < inner < outer)
        ]

    def radius(self, centre: complex) -> float:
        return abs(centre) + self.radii[1]

    def abscissa(self) -> float:
        return self.radii[1]

    def extent(self) -> np.ndarray:
        """Points whose bounding box holds the support, or most of one that has no end."""
        if (outer := self.radii[1]) == np.inf:
            outer = np.exp(np.interp(1.5, *self._table[:2]) / 2)
        return outer * np.array([-1 - 1j, 1 + 1j])

    def annulus(self) -> Annulus:
        return Annulus(*self.radii, self.density)
