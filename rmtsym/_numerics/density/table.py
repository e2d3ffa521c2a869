"""A law's density, distribution function and quantiles, read from fitted panels.

The table cuts the real line into cells. A cell is a panel, or a gap with an atom or an edge at its
left end. Distances are measured from the cell's anchor, held as two doubles, and so are masses.
That keeps the relative accuracy of pdf, cdf and sf right up to the edges.
"""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq
from numpy.polynomial import chebyshev

from rmtsym._core.errors import ConvergenceError
from rmtsym._core.sizes import slices
from rmtsym._numerics.arithmetic import fractional, rational
from rmtsym._numerics.density.panels import ORDER, Panel, coefficients, gauss, nodes
from rmtsym._numerics.density.support import INFINITY, Component, Span, Support, as_float

_MASS_ORDER = ORDER + 8
_MASS_TOLERANCE = 5e-14
_BLOCK = 2**13
_HIDDEN = "A peak may be too narrow to find. Use stieltjes, which solves each point by itself."


class Cells(NamedTuple):
    """One cell, or all of them with an array in each field. The defaults describe a gap."""

    start: Any  # the left end
    anchor: Any  # in a tail, the point that it is measured from
    below: Any  # the cdf at u = low
    above: Any  # the sf at u = low
    anchor_low: Any = 0.0  # what rounding the anchor left over
    length: Any = 1.0  # x = anchor + length·u^q, for low ≤ u ≤ high
    k: Any = 0.0
    q: Any = 1.0
    low: Any = 0.0
    high: Any = 1.0
    power: Any = 1.0  # the mass from low to u is (u − low)^power times a series
    outer: Any = True  # whether the anchor is an end of the support
    blind: Any = False  # whether the density is unknown in it


class Table:
    """A measure on the line, as fitted panels and atoms.

    ``levels`` has the exact mass above the gaps that begin at some edges. The masses must add up to
    those levels, and to 1, within the ``tolerance``.
    """

    def __init__(
        self,
        panels: Sequence[Panel],
        atoms: Mapping[fmpq, fmpq],
        levels: Mapping[fmpq, fmpq],
        tolerance: float = _MASS_TOLERANCE,
    ) -> None:
        self.fitted, self.atoms, self.tolerance = panels, atoms, tolerance
        sweep = _Sweep(atoms, levels, tolerance)
        halves = {
            key: list(group)
            for key, group in groupby(
                sorted(panels, key=lambda p: (p.anchor, p.rightward, p.low)),
                key=lambda p: (p.anchor, p.rightward),
            )
        }
        for x in sorted({*atoms, *(anchor for anchor, _ in halves)}):
            sweep.cross(x, halves.get((x, False), []), halves.get((x, True), []))
        sweep.finish()
        self.intervals = sweep.intervals
        sides = [half[0] for half in halves.values()]
        spans = zip(sides[::2], sides[1::2], strict=True)
        self.support = Support(
            [Span(a.anchor, b.anchor, a.growth, b.growth) for a, b in spans], sweep.pieces
        )
        self.cells = Cells(*(np.array(column) for column in zip(*sweep.cells, strict=True)))
        self._density, self._mass = (np.array(s).T.copy() for s in (sweep.densities, sweep.masses))
        self._start = np.maximum.accumulate(self.cells.start)
        self.panels = np.flatnonzero(self._density[0])  # the cells that are not gaps
        every = np.arange(len(self._start))
        self._masses = self._signed_mass(every, self.cells.high)

    @property
    def is_bounded(self) -> bool:
        return max(map(abs, self.support.ends)) < INFINITY

    @property
    def extent(self) -> float:
        """The length of the shortest interval that holds all finite anchors, or else a unit."""
        return float(np.ptp(self.cells.anchor[1:]) or np.abs(self.cells.length).max())

    @property
    def scale(self) -> float:
        """The width of the middle half of the spectrum, or its `extent` if that is one atom."""
        return float(np.ptp(self.ppf(np.array([0.25, 0.75])))) or self.extent

    def affine(self, scale: fmpq, offset: fmpq) -> "Table":
        """The table of scale·x + offset."""

        def moved(x: fmpq) -> fmpq:
            return scale * x + offset if abs(x) < INFINITY else x if scale > 0 else -x

        panels = [
            p._replace(
                anchor=moved(p.anchor),
                origin=moved(p.origin),
                length=float(scale) * p.length,
                series=p.series / float(abs(scale)),
            )
            for p in self.fitted
        ]
        masses = {moved(x): mass for x, mass in self.atoms.items()}
        return Table(panels, masses, top_level(panels, masses), self.tolerance)

    def pdf(self, x: np.ndarray) -> np.ndarray:
        values = self.known_pdf(x)
        if np.isnan(values).any():
            raise ConvergenceError(
                f"the density follows no power law near x = {x[np.isnan(values)][0]}, and is not "
                f"resolved so close to that end of its interval. Use stieltjes for this point."
            )
        return values

    def pdf_beside(self, anchor: fmpq, offsets: np.ndarray) -> np.ndarray:
        """The density of a bounded table at anchor + offsets, however small those are."""
        cells, near = self.cells, float(anchor)
        rest = float(anchor - rational(near))
        clear = np.copysign(np.maximum(np.abs(offsets), 4 * np.spacing(abs(near))), offsets)
        i, _ = self._locate(near + clear)
        distance = (near - cells.anchor[i]) + (rest - cells.anchor_low[i]) + offsets
        u = np.abs(distance / cells.length[i]) ** (1 / cells.q[i])
        return np.asarray(u ** cells.k[i] * self.analytic_part(i, u.clip(0, cells.high[i])))

    def known_pdf(self, x: np.ndarray) -> np.ndarray:
        """The density, with NaN where it is not resolved."""
        return in_blocks(self._pdf, x)

    def mass_between(self, low: float, high: float) -> float:
        """The mass of the density alone, counted from the nearer end of the spectrum."""
        ends = np.array([low, high])
        mass = np.diff(self.cdf(ends) if self.cdf(ends)[0] < 0.5 else -self.sf(ends))[0]
        return float(mass - float(sum(w for x, w in self.atoms.items() if low < float(x) <= high)))

    def cdf(self, x: np.ndarray) -> np.ndarray:
        return in_blocks(lambda part: self._tail(part, self.cells.below, 1), x)

    def sf(self, x: np.ndarray) -> np.ndarray:
        return in_blocks(lambda part: self._tail(part, self.cells.above, -1), x)

    def ppf(self, p: np.ndarray) -> np.ndarray:
        return self._with_ends(in_blocks(lambda part: self.position(*self.quantile(part)), p), p)

    def isf(self, p: np.ndarray) -> np.ndarray:
        x = in_blocks(lambda part: self.position(*self.quantile(part, upper=True)), p)
        return self._with_ends(x, p, order=-1)

    def _with_ends(self, x: np.ndarray, p: np.ndarray, order: int = 1) -> np.ndarray:
        """The ends of the support where p is 0 or 1, for a light tail's cdf gets there early."""
        low, high = map(as_float, self.support.ends[::order])
        return np.select([p == 0, p == 1], [low, high], x)

    def position(self, i: np.ndarray, u: np.ndarray) -> np.ndarray:
        """The x at u in cell i."""
        cells = self.cells
        offset = cells.length[i] * u ** cells.q[i]
        return cells.anchor[i] + np.where(offset != 0, cells.anchor_low[i] + offset, 0)

    def series(self, i: int) -> tuple[np.ndarray, np.ndarray]:
        """The Chebyshev coefficients of the density and of the mass in cell i."""
        return self._density[:, i], self._mass[:, i]

    def analytic_part(self, i: np.ndarray, u: np.ndarray) -> np.ndarray:
        """The density over uᵏ, at u in cell i."""
        return self._series(self._density, i, u)

    def nodes(self) -> tuple[np.ndarray, np.ndarray]:
        """The cell and the u of each point that the density was fitted at: a row for each panel."""
        i = np.repeat(self.panels[:, None], ORDER, axis=1)
        return i, self.cells.low[i] + (self.cells.high[i] - self.cells.low[i]) * nodes(ORDER)

    def with_density(self, values: np.ndarray) -> "Table":
        """A copy to integrate against, with another density of any sign, given at the `nodes`."""
        (i, u), other = self.nodes(), copy(self)
        other._density = np.zeros_like(self._density)
        other._density[:, self.panels] = coefficients(values / u ** self.cells.k[i]).T
        return other

    def quantile(self, p: np.ndarray, upper: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """The cell and the u of the least x with cdf(x) ≥ p, or if ``upper`` with sf(x) ≤ p."""
        cells = self.cells
        # −sf rises as the cdf does, and keeps its digits at the top.
        level, p = (-cells.above, -p) if upper else (cells.below, p)
        first = np.minimum(level, level + self._masses)
        last = np.maximum.accumulate(np.maximum(level, level + self._masses))
        i = np.clip(np.searchsorted(last, p), 1, len(last) - 1)
        rightward = cells.length[i] * cells.q[i] > 0
        u = np.where(rightward == (p <= first[i]), cells.low[i], cells.high[i])
        u = np.where(self._density[0, i] == 0, 0, u)
        (j,) = np.nonzero((first[i] < p) & (p < last[i]) & (self._density[0, i] > 0))
        if not len(j):
            return i, u
        from scipy.optimize.elementwise import find_root  # slow to import

        def excess(u: np.ndarray, i: np.ndarray, wanted: np.ndarray) -> np.ndarray:
            root = 1 / cells.power[i]  # makes the function nearly linear at an edge
            return (u - cells.low[i]) * np.abs(
                self._series(self._mass, i, u)
            ) ** root - wanted**root

        wanted = np.abs(p[j] - level[i[j]])
        bracket = (cells.low[i[j]], cells.high[i[j]])
        result = find_root(excess, bracket, args=(i[j], wanted))
        # No sign change means that p is within round-off of the cell's far end.
        u[j] = np.where(result.success, result.x, bracket[1])
        return i, u

    def _locate(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        cells = self.cells
        i = np.searchsorted(self._start, x, side="right") - 1
        offset = x - cells.anchor[i]
        offset = np.where(offset == 0, 0, offset - cells.anchor_low[i])
        share = np.maximum(offset / cells.length[i], 0)
        return i, np.clip(share ** (1 / cells.q[i]), cells.low[i], cells.high[i])

    def _series(self, series: np.ndarray, i: np.ndarray, u: np.ndarray) -> np.ndarray:
        """Clenshaw's recurrence, with a different series at each point."""
        low, high = self.cells.low[i], self.cells.high[i]
        twice = 2 * ((u - low) - (high - u)) / (high - low)
        current, previous = np.zeros(u.shape), np.zeros(u.shape)
        for row in series[:0:-1]:
            following = twice * current
            following += row.take(i)
            following -= previous
            current, previous = following, current
        return series[0, i] + twice / 2 * current - previous

    def _signed_mass(self, i: np.ndarray, u: np.ndarray) -> np.ndarray:
        cells = self.cells
        mass = (u - cells.low[i]) ** cells.power[i] * self._series(self._mass, i, u)
        return np.copysign(mass, cells.length[i] * cells.q[i])

    def _pdf(self, x: np.ndarray) -> np.ndarray:
        i, u = self._locate(x)
        density = u ** self.cells.k[i] * np.maximum(self.analytic_part(i, u), 0)
        density = np.where(self.cells.blind[i] & (u > 0), np.nan, density)
        return np.where((u == 0) & self.cells.outer[i], 0.0, density)

    def _tail(self, x: np.ndarray, base: np.ndarray, sign: int) -> np.ndarray:
        i, u = self._locate(x)
        unknown = self.cells.blind[i] & (u > 0) & (np.abs(self._masses[i]) > self.tolerance)
        if unknown.any():
            raise ConvergenceError(
                f"a mass of {abs(self._masses[i[unknown][0]]):.1e} lies too close to the end of "
                f"its interval to be resolved, and so does x = {x[unknown][0]}. Move x further in."
            )
        return np.clip(base[i] + sign * self._signed_mass(i, u), 0, 1)


def top_level(panels: Sequence[Panel], atoms: Mapping[fmpq, fmpq]) -> dict[fmpq, fmpq]:
    """The one level that is always known: above the highest edge there are atoms only."""
    if not panels:
        return {}
    top = max(panel.anchor for panel in panels)
    return {top: sum((mass for x, mass in atoms.items() if x > top), fmpq(0))}


def in_blocks(function: Callable[[np.ndarray], np.ndarray], x: np.ndarray) -> np.ndarray:
    """A few thousand points at a time, so that the work stays in the processor's cache."""
    flat, result = x.ravel(), np.empty(x.size)
    with np.errstate(divide="ignore", over="ignore", under="ignore"):
        for block in slices(x.size, _BLOCK):
            result[block] = function(flat[block])
    return result.reshape(x.shape)


class _Sweep:
    """Lays the cells from left to right, adding up their masses and checking the total."""

    def __init__(
        self, atoms: Mapping[fmpq, fmpq], levels: Mapping[fmpq, fmpq], tolerance: float
    ) -> None:
        self.atoms, self.levels, self.tolerance = atoms, levels, tolerance
        self.cells: list[Cells] = []
        self.densities: list[np.ndarray] = []
        self.masses: list[np.ndarray] = []
        self.intervals: list[tuple[fmpq, fmpq]] = []
        self.pieces: list[Component] = []
        self.total = self._counted = fmpq(0)
        self._opening = fmpq(0)
        self._gap(-np.inf, 0.0)

    def cross(self, x: fmpq, left: Sequence[Panel], right: Sequence[Panel]) -> None:
        """Lay the half interval that ends at x, the atom at x, and what begins there."""
        laid = [_mass_series(panel) for panel in left]
        self.total += sum((rational(mass) for _, _, mass in laid), fmpq(0))
        if left and not right:
            self.intervals.append((self._opening, x))
            if x in self.levels:
                self._correct(x, self.levels[x] + self.atoms.get(x, 0))
        self._half(left, laid, outer=not right)
        self.total += self.atoms.get(x, 0)
        if right:
            self._opening = self._opening if left else x
            laid = [_mass_series(panel) for panel in right]
            self._half(right, laid, outer=not left)
            self.total += sum((rational(mass) for _, _, mass in laid), fmpq(0))
        else:
            self.pieces.append(
                Component(self._opening if left else x, x, self.total - self._counted)
            )
            self._counted = self.total
            self._gap(as_float(x), float(x))

    def finish(self) -> None:
        """Check that the whole mass is 1, and make the cdf reach it exactly."""
        if abs(float(self.total - 1)) > self.tolerance:
            raise ConvergenceError(
                f"the density and atoms have mass {float(self.total)!r}, not 1. {_HIDDEN}"
            )
        self.cells[-1] = self.cells[-1]._replace(below=1.0, above=0.0)
        self.pieces[-1] = self.pieces[-1]._replace(mass=self.pieces[-1].mass + 1 - self.total)
        self.pieces = [piece for piece in self.pieces if piece.mass]

    def _correct(self, x: fmpq, level: fmpq) -> None:
        """Replace the summed mass by the exact one, which it must match."""
        miss = fractional(1 - self.total - level + fmpq(1, 2)) - fmpq(1, 2)
        if abs(float(miss)) > self.tolerance:
            raise ConvergenceError(
                f"the mass below x = {float(x)!r} is off by {float(miss):.1e}. {_HIDDEN}"
            )
        self.total += miss

    def _gap(self, start: float, anchor: float) -> None:
        below, above = float(self.total), float(1 - self.total)
        self.cells.append(Cells(start, anchor, below, above))
        self.densities.append(np.zeros(ORDER))
        self.masses.append(np.zeros(_MASS_ORDER))

    def _half(
        self, panels: Sequence[Panel], laid: Sequence[tuple[float, np.ndarray, float]], outer: bool
    ) -> None:
        cells, below = [], self.total
        for panel, (power, series, mass) in zip(panels, laid, strict=True):
            anchor, growth = float(panel.origin), panel.growth
            start = as_float(panel.position(panel.low if panel.rightward else panel.high))
            place = (float(panel.origin - rational(anchor)), panel.length)
            shape = (growth.k, growth.q, panel.low, panel.high, power, outer, panel.blind)
            cell = Cells(start, anchor, float(below), float(1 - below), *place, *shape)
            cells.append((cell, panel.series, series))
            below += rational(mass if panel.rightward else -mass)
        for cell, density, series in cells if panels and panels[0].rightward else cells[::-1]:
            self.cells.append(cell)
            self.densities.append(density)
            self.masses.append(series)


def _mass_series(panel: Panel) -> tuple[float, np.ndarray, float]:
    """The mass from low to u as (u − low)^power times a series; and the panel's whole mass."""
    if not panel.series.any():
        return 1, np.zeros(_MASS_ORDER), 0.0
    k, q, width = panel.growth.k, panel.growth.q, panel.high - panel.low
    power = k + q if panel.low == 0 else 1
    ends, (x, weights) = np.append(nodes(_MASS_ORDER), 1.0), gauss(_MASS_ORDER, power - 1)
    share = ends[:, None] * x
    integrand = chebyshev.chebval(2 * share - 1, panel.series)
    integrand *= (panel.low + width * share) ** (k + q - power)
    factors = abs(q * panel.length) * (integrand @ weights)
    return power, coefficients(factors[:-1]), float(factors[-1] * width**power)


def panel_mass(panel: Panel) -> float:
    return _mass_series(panel)[2]
