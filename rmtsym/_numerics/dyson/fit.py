"""From a Dyson equation to its table, in doubles.

The outer edges come first, and the density between them is fitted as if it had no gap. A gap makes
the panels around it divide until a node falls in it, and then its edges cut the interval in two.
Each gap knows how many eigenvalues lie above it, and the fitted masses must add up to those.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise

import numpy as np
from flint import fmpq

from rmtsym._core.errors import ConvergenceError, TooLargeError
from rmtsym._numerics.arithmetic import rational
from rmtsym._numerics.density.panels import ORDER, Panel, coefficients, nodes
from rmtsym._numerics.density.support import HARD_EDGE, SOFT_EDGE, Span, Support
from rmtsym._numerics.density.table import Table
from rmtsym._numerics.dyson.equation import Dyson
from rmtsym._numerics.dyson.rank import kernel
from rmtsym._numerics.dyson.solve import DysonPoint, edge, solve

ACCURACY = 1e-11
_TOLERANCE = 1e-12  # for the last coefficients of a panel, beside its largest value
_NEIGHBOURS = 8  # solved points that a guess is interpolated from
_MAX_WORK = 1e9
_MAX_PARTS = 32
_MAX_PANELS = 3000
_MAX_STALLED = 24  # panels that were nearly resolved, and that halving did not improve
_DEEPEST = 2.0**-16  # the u at a hard edge that doubles reach

# The density at the nodes of a panel, and a bound on its round-off between each two of them.
Density = Callable[[Panel, np.ndarray], tuple[np.ndarray, np.ndarray]]


def tabulate(equation: Dyson, atom: fmpq) -> Table:
    """The table, given the mass at 0. The diagonal blocks of W are fitted one by one."""
    if equation.work > _MAX_WORK:
        raise TooLargeError(
            f"each step towards this density takes {equation.work:.0e} multiplications, and the "
            f"limit is {_MAX_WORK:.0e}. stieltjes, resolvent and moments have no such limit."
        )
    if len(components := equation.components()) > _MAX_PARTS:
        raise TooLargeError(
            f"the matrix falls into {len(components)} independent blocks, and the limit for its "
            f"density is {_MAX_PARTS}. stieltjes, resolvent and moments have no such limit."
        )
    parts = [_DysonSurvey(equation.part(groups)) for groups in components]
    atoms = {fmpq(0): atom} if atom else {}
    if len(parts) == 1:
        return parts[0].table(atoms)
    tables = [part.table({fmpq(0): 1 - part.rank / equation.side}) for part in parts]
    sides = Support([span for table in tables for span in table.support.spans], []).sides(atoms)
    spans = [
        Span(low, high, start, end)
        for (low, (_, start)), (high, (end, _)) in pairwise(sides.items())
        if start and end
    ]

    def density(panel: Panel, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        values = np.sum([table.pdf(x) for table in tables], axis=0)
        return values, _noise(x, x[1:] * np.diff(values))

    return Table(_fit(spans, density), atoms, {}, ACCURACY)


class _GapError(Exception):
    """A node has fallen in a gap that was not known."""


class _DysonSurvey:
    """The gaps of a connected equation, and the solutions found so far inside its support."""

    def __init__(self, equation: Dyson) -> None:
        self.equation = equation
        *_, rank, self.hard = kernel(equation)
        self.rank = rational(rank)
        self.levels = {0.0, float(self.rank)}  # of the known gaps
        self.x: list[float] = []
        self.t: list[np.ndarray] = []

    def table(self, atoms: dict[fmpq, fmpq]) -> Table:
        top = self._edge(solve(self.equation, complex(1.1 * self.equation.top)), -1)
        bottom = (fmpq(0), HARD_EDGE) if self.hard else (self._bottom(float(top)), SOFT_EDGE)
        work, panels, levels = [Span(bottom[0], top, bottom[1], SOFT_EDGE)], [], {}
        while work:
            span = work.pop()
            try:
                panels += _fit([span], self._density)
            except _GapError as found:
                point, level = found.args
                low, high = self._edge(point, -1), self._edge(point, 1)
                work += [span._replace(high=low, end=SOFT_EDGE)]
                work += [span._replace(low=high, start=SOFT_EDGE)]
                levels[low] = rational(level) / self.equation.side
        return Table(panels, {x: mass for x, mass in atoms.items() if mass}, levels, ACCURACY)

    def _edge(self, point: DysonPoint, direction: int) -> fmpq:
        return rational(edge(self.equation, point, direction))

    def _bottom(self, top: float) -> fmpq:
        for x in top * 1e-3 ** np.arange(1, 11):
            point = solve(self.equation, complex(x))
            if point.in_gap and abs(self._level(point) / float(self.rank) - 1) < 1e-12:
                return self._edge(point, 1)
        raise ConvergenceError(
            f"the spectrum reaches below {x:.0e}, which double precision does not resolve."
        )

    def _level(self, point: DysonPoint) -> float:
        return self.equation.count_above(point.z.real, point.t.real)

    def _density(self, panel: Panel, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A residual ε in each equation moves tr G by up to ε·Σ count·|t′/t|."""
        cauchy, t = map(np.array, zip(*(self._solve(panel, v) for v in x.tolist()), strict=True))
        values = -cauchy.imag / np.pi
        moves = np.abs(np.diff(t, axis=0) / t[1:]) @ self.equation.counts / self.equation.side
        return values, _noise(x, moves / np.pi + np.abs(x[1:] * np.diff(values)))

    def _solve(self, panel: Panel, x: float) -> tuple[complex, np.ndarray]:
        point = solve(self.equation, complex(x), self._guesses(panel, x))
        if not point.in_gap:
            self.x.append(x)
            self.t.append(point.t)
        elif (level := self._level(point)) not in self.levels:  # else x is an edge, to round-off
            self.levels.add(level)
            raise _GapError(point, level)
        return point.cauchy, point.t

    def _guesses(self, panel: Panel, x: float) -> Iterator[np.ndarray]:
        """t is analytic in the panel's u: so the polynomial through its neighbours, and then the
        nearest of them.
        """
        share = (np.array([*self.x, x]) - float(panel.anchor)) / panel.length
        (known,) = np.nonzero((share[:-1] > 0) & (share[:-1] < 1.5))
        u, first = np.unique(np.sqrt(share[known]) - np.sqrt(abs(share[-1])), return_index=True)
        nearest = np.argsort(np.abs(u))[:_NEIGHBOURS]
        u, t = u[nearest], np.array([self.t[k] for k in known[first[nearest]]])
        if len(u) > 1:
            with np.errstate(all="ignore"):
                factors = u / (u - u[:, None])
            np.fill_diagonal(factors, 1)
            yield factors.prod(axis=1) @ t
        yield from t[:1]


def _fit(spans: Sequence[Span], density: Density) -> list[Panel]:
    """Halve panels until each is resolved, the widest first."""
    work = [
        (Panel(anchor, anchor, float((other - anchor) / 2), growth, 0.0, 1.0), np.inf)
        for low, high, start, end in spans
        for anchor, growth, other in ((high, end, low), (low, start, high))
    ]
    panels, stalled = [], 0
    for count, (panel, before) in enumerate(work):  # which grows meanwhile
        u = panel.low + (panel.high - panel.low) * nodes(ORDER)
        x = float(panel.anchor) + panel.length * u**panel.growth.q
        values, noise = density(panel, x)
        weight = u ** max(-panel.growth.k, 0)  # which makes a hard edge finite
        tail, size = np.abs(coefficients(weight * values)[-3:]).max(), (weight * values).max()
        if tail <= _TOLERANCE * size + (weight[1:] * noise).max():
            panels.append(panel._replace(series=coefficients(values / u**panel.growth.k)))
            continue
        error = tail / size
        stalled += before / 2 < error < 1e-7
        if panel.growth.k < 0 and panel.high < _DEEPEST:
            raise ConvergenceError(
                f"the density does not grow like x^(-1/2) at 0, down to x = {x[0]:.0e}, and no "
                f"other hard edge is resolved in doubles. Add a small constant to every variance."
            )
        if stalled > _MAX_STALLED * len(spans) or count > _MAX_PANELS * len(spans):
            raise ConvergenceError(
                f"the density could not be resolved in doubles near x = {x[0]:.6g}, where its "
                f"error is still {error:.0e}. Add a small constant to every variance."
            )
        middle = (panel.low + panel.high) / 2
        work += [(panel._replace(low=middle), error), (panel._replace(high=middle), error)]
    return panels


def _noise(x: np.ndarray, changes: np.ndarray) -> np.ndarray:
    """A few round-offs times a derivative, from changes between nodes that may have merged."""
    return 2.0**-50 * np.abs(changes) / np.maximum(np.abs(np.diff(x)), np.spacing(x[1:]))
