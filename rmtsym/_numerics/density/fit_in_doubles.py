"""Panels for a density that is known only through samples.

The samples cannot be sharpened, and their noise grows without bound towards a singular point. So a
panel's series is a weighted least-squares fit. A panel is halved until a short series meets every
sample on it, and one that has shrunk around a kink or a jump makes that point an anchor.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise

import numpy as np
from flint import fmpq
from numpy.polynomial import chebyshev

from rmtsym._numerics.arithmetic import rational
from rmtsym._numerics.density.exponent import LADDER, Ladder, edge_exponent
from rmtsym._numerics.density.panels import BLIND, FADED, ORDER, Panel, divided, nodes
from rmtsym._numerics.density.samples import (
    BLUR,
    Record,
    Samples,
    distances,
    simplest_between,
    unresolved,
)
from rmtsym._numerics.density.support import INFINITY, EdgeExponent, Interval, as_float
from rmtsym._numerics.density.table import Table, panel_mass, top_level

MAX_ROUNDS = 40
_NODES = ORDER + 8  # more than the terms of a series, so that a fit is also a test
_HEAVY_FIT, _LIGHT_FIT = 3e-14, 1e-11  # the relative errors of a series on heavy and light panels
_CRUMB = 1e-17  # the mass that a light panel may misplace
# Noise that the sampler did not declare is accepted up to this relative size, or this much mass.
_PLATEAU, _PLATEAU_MASS, _NOISIEST = 1e-10, 1e-13, 1e-4
_NO_GAIN, _FAR_INSIDE = 3, 0.01  # a miss so near the least, or so small, needs no more terms
_CONVERGING = 4  # a gain from more terms that noise seldom gives by chance
_BESIDE_EDGE = 1e-3  # the share of a half interval in which the stated errors are taken as they are
_PINCHED = 2.0**-10  # the relative width at which a failing panel is taken to hold a singular point
_MAX_PANELS = 8000  # that are tried in all


class Fitter:
    """Fits the intervals between anchors. A tail begins at the distance ``scale`` from its anchor.

    ``fits`` has the finished intervals, and ``pinches`` the singular points found inside others.
    """

    def __init__(
        self, record: Record, scale: float, doubts: Mapping[fmpq, float] | None = None
    ) -> None:
        """``doubts`` says of computed anchors how far they may be from their true places."""
        self.record, self.scale, self._doubts = record, scale, doubts or {}
        self.fits: dict[Interval, list[Panel]] = {}
        self.pinches: list[fmpq] = []
        self._tried = 0

    def between(self, anchors: Iterable[fmpq]) -> list[Panel]:
        """The panels of all intervals between some anchors, except where the density is 0."""
        anchors = set(anchors)
        for _ in range(MAX_ROUNDS):
            spans = [*pairwise(sorted(anchors.union(self.pinches)))]
            if self.fit(spans):
                return [panel for span in self._filled(spans) for panel in self.fits[span]]
        raise unresolved("the singular points of the density")

    def _filled(self, spans: Sequence[Interval]) -> list[Interval]:
        """The intervals with some density, and those into which a density has merely faded."""
        filled = [span for span in spans if any(p.series.any() for p in self.fits[span])]
        last = (panel for span in filled for panel in self.fits[span] if panel.low == 0)
        faded = {p.anchor for p in last if np.abs(p.series * p.length).max() < FADED**0.5}
        return [span for span in spans if span in filled or faded & {*span} & {*self.pinches}]

    def fit(self, spans: Sequence[Interval]) -> bool:
        """Whether all of some intervals could be fitted, with no gap or singular point in them."""
        new = [span for span in spans if span not in self.fits]
        fits, failed = {span: list[Panel]() for span in new}, set[Interval]()
        work, brackets = self._halves(new), []
        while work:
            self._tried += len(work)
            self.record.sample(np.concatenate([_nodes(panel) for _, panel in work]))
            later = []
            for span, panel in work:
                samples = self._samples(panel)
                if samples.in_gap.any():
                    failed.add(span)
                    del fits[span][:]
                elif (fitted := _fitted(panel, samples, self._floor(panel))) is not None:
                    fits[span].append(fitted)
                elif self._tried > _MAX_PANELS:
                    raise unresolved(f"the density near x = {_nodes(panel)[0]:.6g}")
                elif (panel.high - panel.low) * abs(panel.growth.q) < _PINCHED * panel.high:
                    failed.add(span)
                    brackets.append(_ends(panel))
                else:
                    later += [(span, part) for part in divided(panel)]
            work = later
        if brackets:
            self.pinches += self._singular_points(*np.array(brackets).T)
        self.fits |= {span: panels for span, panels in fits.items() if span not in failed}
        return not failed

    def _samples(self, panel: Panel) -> Samples:
        """The samples on a panel, except those that may be on the other side of its anchor."""
        samples = self.record.between(*_ends(panel))
        distance, doubt = distances(samples.x, panel.origin), self._doubts.get(panel.origin, 0.0)
        blurred = distance <= 4 * BLUR * abs(float(panel.origin))
        return samples.taken(~blurred & ~(samples.in_gap & (distance <= 4 * doubt)))

    def _floor(self, panel: Panel) -> float:
        """An absolute error. A formula that vanishes at a point other than 0 may cancel there."""
        if panel.growth.q < 0 or panel.origin == 0:
            return 0.0
        middle = self.record.sample(np.array([float(panel.origin) + panel.length]))
        return float(BLUR * middle.density[0]) if panel.growth.k > 0 else 0.0

    def _halves(self, spans: Sequence[Interval]) -> list[tuple[Interval, Panel]]:
        """A panel at each end of each interval, in the variable that suits the density there."""
        halves = [(span, panel) for span in spans for panel in self._plain_halves(*span)]
        rungs = [float(p.origin) + p.length * np.append(1, LADDER) ** p.growth.q for _, p in halves]
        self.record.sample(np.concatenate([np.zeros(0), *rungs]))
        return [
            (span, panel._replace(growth=self._growth(panel, np.unique(x[1:]))))
            for (span, panel), x in zip(halves, rungs, strict=True)
        ]

    def _plain_halves(self, low: fmpq, high: fmpq) -> Iterator[Panel]:
        for anchor, other in (low, high), (high, low):
            if abs(anchor) == INFINITY:
                length = np.sign(as_float(anchor)) * self.scale
                yield Panel(anchor, other, length, EdgeExponent(0, -1), 0.0, 1.0)
            else:
                half = np.sign(as_float(other)) * self.scale
                half = float(other - anchor) / 2 if abs(other) < INFINITY else half
                yield Panel(anchor, anchor, half, EdgeExponent(1, 1), 0.0, 1.0)

    def _growth(self, panel: Panel, rungs: np.ndarray) -> EdgeExponent:
        samples, is_tail = self.record.sample(rungs), panel.growth.q < 0
        distance = distances(samples.x, panel.origin)
        usable = (distance > 16 * BLUR * abs(float(panel.origin))) & np.isfinite(samples.error)
        samples, distance = samples.taken(usable), distance[usable]
        t = (distance / abs(panel.length)) ** panel.growth.q
        ladder = Ladder(t, samples.density, samples.noise(float(panel.origin)) + self._floor(panel))
        growth = edge_exponent(ladder.taken(np.argsort(-t)), is_tail)
        if growth.k + growth.q <= 0:
            raise InfiniteMassError(as_float(panel.anchor))
        return growth

    def _singular_points(self, low: np.ndarray, high: np.ndarray) -> list[fmpq]:
        """Zoom in on the largest fourth difference of log ρ, for as long as it stands out."""
        low, high = low - (high - low) / 2, high + (high - low) / 2
        active = np.ones(len(low), bool)
        while (i := np.flatnonzero(active)).size:
            x = np.linspace(low[i], high[i], 25, axis=1)
            samples = self.record.sample(x)
            size = samples.density + FADED / self.scale
            differences = np.abs(np.diff(np.log(size), 4))
            differences[~np.isfinite(samples.error[:, 2:-2])] = np.inf
            k = differences.argmax(axis=1)
            step = np.maximum(x[:, 1] - x[:, 0], np.spacing(np.abs(x[:, 0])))
            slope = np.median(np.abs(np.diff(np.log(size))), axis=1) / step
            noise = np.median(samples.error / size, axis=1) + BLUR * (4 + slope * np.abs(x[:, 0]))
            active[i] = stands_out = differences.max(axis=1) > 32 * noise
            rows = np.flatnonzero(stands_out)
            low[i[rows]], high[i[rows]] = x[rows, k[rows]], x[rows, k[rows] + 4]
            active &= (high - low > BLUR * np.abs(high)) & (high - low > BLIND * self.scale)
        points = np.unique([*map(simplest_between, low, high)])
        distinct = np.diff(points, prepend=-np.inf) > 1e3 * BLUR * np.abs(points)
        return [*map(rational, points[distinct])]


class InfiniteMassError(ArithmeticError):
    """The density is not integrable at the point that is the one argument."""


def table_of(panels: Sequence[Panel], atoms: Mapping[fmpq, fmpq], accuracy: float) -> Table:
    """The table of panels whose mass, with the atoms, is 1 to the accuracy."""
    if not abs(missing := missing_mass(panels, atoms)) <= accuracy:
        raise unresolved(f"where a mass of {abs(missing):.1e} lies")
    return Table(panels, atoms, top_level(panels, atoms), accuracy)


def missing_mass(panels: Sequence[Panel], atoms: Mapping[fmpq, fmpq]) -> float:
    return float(1 - sum(atoms.values(), fmpq(0))) - sum(map(panel_mass, panels))


def _ends(panel: Panel) -> list[float]:
    with np.errstate(divide="ignore"):
        offsets = panel.length * np.array([panel.low, panel.high]) ** panel.growth.q
    return sorted(float(panel.origin) + offsets)


def _nodes(panel: Panel) -> np.ndarray:
    u = panel.low + (panel.high - panel.low) * nodes(_NODES)
    with np.errstate(over="ignore"):
        x = float(panel.origin) + panel.length * u**panel.growth.q
    return np.asarray(x[np.abs(u) ** abs(panel.growth.q) > BLIND**1.25])


def _fitted(panel: Panel, samples: Samples, floor: float) -> Panel | None:
    """The panel with a series that meets every sample within its noise, if there is one."""
    (k, q), origin = (panel.growth.k, panel.growth.q), float(panel.origin)
    at_anchor, (low, high) = panel.low == 0, _ends(panel)
    if len(samples.x) < 2:
        raise unresolved(f"the density near x = {low if np.isfinite(low) else high:.6g}")
    distance = distances(samples.x, panel.origin)
    faint = FADED / (distance if q < 0 else abs(panel.length))
    is_blurred = high - low < 1e3 * BLUR * abs(origin) or len(distance) < ORDER
    innermost = at_anchor and (panel.high ** abs(q) <= BLIND or is_blurred)
    if (samples.density <= faint + floor * (k == np.inf)).all() or (k == np.inf and innermost):
        growth = EdgeExponent(np.inf, q) if at_anchor else EdgeExponent(0, q)
        return panel._replace(growth=growth, series=np.zeros(ORDER))
    if k == np.inf and at_anchor:
        return None
    if not at_anchor and not -q < k <= 4 * ORDER:  # so high a power could overflow
        panel, k = panel._replace(growth=EdgeExponent(0, q)), 0
    u = (distance / abs(panel.length)) ** (1 / q)
    mass = np.trapezoid(samples.density, samples.x)
    if innermost:
        outermost = np.argmax(u)
        constant = samples.density[outermost] / u[outermost] ** k
        return panel._replace(series=np.pad([constant], (0, ORDER - 1)))
    share = np.clip(_CRUMB / (mass or _CRUMB), _HEAVY_FIT, _LIGHT_FIT)
    noise = samples.noise(origin) + share * samples.density + faint + floor
    basis = chebyshev.chebvander(2 * (u - panel.low) / (panel.high - panel.low) - 1, ORDER - 1)
    allowed = np.clip(_PLATEAU_MASS / (mass or _CRUMB), _PLATEAU, _NOISIEST)
    values = samples.density / noise
    # Close to a computed edge, what a longer series would follow is the error of that edge.
    is_beside_edge = q > 0 and origin != 0 and panel.high**q < _BESIDE_EDGE
    goal = 1 if is_beside_edge else _FAR_INSIDE
    series = _least_squares(basis * (u**k / noise)[:, None], values, allowed, goal)
    return None if series is None else panel._replace(series=series)


def _least_squares(
    basis: np.ndarray, values: np.ndarray, allowed: float, goal: float
) -> np.ndarray | None:
    """The shortest series that does about as well as any, if it misses no value by 1.

    If more terms have stopped helping, what is left is noise, which may be ``allowed`` relatively.
    """
    orthogonal, triangle = np.linalg.qr(basis)
    projections = values @ orthogonal
    residuals = np.abs(values[:, None] - np.cumsum(orthogonal * projections, axis=1))
    residuals = residuals[:, : max(min(ORDER - 2, len(values) - 6), 1)]
    misses = residuals.max(axis=0)
    gain = misses[2 * len(misses) // 3] / (misses[-1] or 1)  # from the last third of the terms
    # The samples' errors may be overstated, so a series that still converges must reach the goal.
    is_done = gain < _CONVERGING or misses[-1] < goal
    is_noise = gain < _NO_GAIN and (residuals[:, -1] < 1 + allowed * values).all()
    if not (is_done if misses[-1] < 1 else is_noise):
        return None
    enough = int(np.argmax(misses <= max(_NO_GAIN * misses[-1], _FAR_INSIDE)))
    count = min(enough + 3, 2 * enough + 1, len(values))
    series = np.linalg.solve(triangle[:count, :count], projections[:count])
    return np.pad(series, (0, ORDER - count))
