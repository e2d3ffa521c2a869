"""Where the support of a matrix expression lies, from its transform at real points.

An edge lies between a point of the support and a point of a gap. An interval that no point has hit
shows itself in the part of the transform that the known ones do not explain.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import pairwise

import numpy as np
from flint import fmpq

from rmtsym._numerics.arithmetic import rational
from rmtsym._numerics.density.samples import unresolved
from rmtsym._numerics.density.support import Interval
from rmtsym._numerics.pencil.resolvent import ACCURACY, PLACED, Points, Resolvent, Trail

MAX_ROUNDS = 40
_LIGHTEST = ACCURACY / 100  # the least mass that a hunt looks for
_SLOPE_NOISE = 1e-7  # the relative error of G′ in a gap
_CLEAR = 1e-3  # the most that an error may be of the signal which it is to reveal
_AROUND = 1 + np.outer([-1, 1], [0.1, 1e-2, 1e-4]).ravel()  # multiples of a guessed distance
FINEST = 1e-12  # the share of the radius, around an anchor, in which no other is looked for


def _depth(points: Points) -> np.ndarray:
    """The distance δ = |ρ/2ρ′| to an edge, if the density goes like δ^±½."""
    with np.errstate(all="ignore"):
        return np.asarray(np.abs(points.cauchy.imag / (2 * points.slope.imag)))


class PencilSurvey:
    """The real points that have been solved, and the anchors: points that may be singular.

    The first anchors are the ``singular_points``, which are exact.
    """

    def __init__(self, resolvent: Resolvent, singular_points: Iterable[fmpq]) -> None:
        self.resolvent, self.radius = resolvent, resolvent.radius
        self.anchors = sorted(singular_points)
        self._trail = Trail(resolvent)
        grid = self.radius * (np.arange(-17, 17) + 0.382) / 16
        self.known = resolvent.solve(grid, trail=self._trail)
        # The radius of an expression with an inverse is only an estimate.
        self.solve(self.radius * np.outer([-1, 1], 2.0 ** np.arange(1, 12)))
        x = np.repeat(self._ends[1:-1], 2)
        offsets = np.outer(np.resize([-1e-3, 1e-3], len(x)), 20.0 ** -np.arange(7)) * self.radius
        self.approach(
            x[:, None] + offsets,
            lambda p: p.error < 10 * ACCURACY * (np.abs(p.cauchy) + 1 / self.radius),
        )

    def solve(self, x: np.ndarray) -> Points:
        """Each point starts from the nearest one that is known."""
        found = self._solved(x)
        self._keep(found.taken(np.ones(x.shape, bool)))
        return found

    def approach(
        self, x: np.ndarray, is_sharp: Callable[[Points], np.ndarray]
    ) -> tuple[Points, np.ndarray]:
        """Rows of points that near an anchor, and which come before the first that is blurred."""
        found = self._solved(x)
        sharp = np.logical_and.accumulate(is_sharp(found), axis=1)
        self._keep(found.taken(np.c_[np.ones(len(x), bool), sharp[:, :-1]]))
        return found, sharp

    def _solved(self, x: np.ndarray) -> Points:
        found = self.resolvent.solve(x.ravel(), self._nearest(x.ravel()), self._trail)
        return found.taken(np.arange(x.size).reshape(x.shape))

    def _keep(self, found: Points) -> None:
        both = Points(*map(np.concatenate, zip(self.known, found, strict=True)))
        both = both.taken(both.error < 1e-4 * (np.abs(both.cauchy) + 1 / self.radius))
        self.known = both.taken(np.unique(both.z.real, return_index=True)[1])

    def _nearest(self, x: np.ndarray) -> Points:
        known = self.known.z.real
        return self.known.taken(np.searchsorted((known[1:] + known[:-1]) / 2, x))

    def between(self, low: float, high: float) -> Points:
        start, stop = np.searchsorted(self.known.z.real, [np.nextafter(low, high), high])
        return self.known.taken(np.arange(start, stop))

    @property
    def _ends(self) -> np.ndarray:
        return np.array([-np.inf, *map(float, self.anchors), np.inf])

    def _decided(self) -> tuple[Points, np.ndarray]:
        """The points that are surely in the support or out, and how many anchors each is above."""
        ends, x = self._ends, self.known.z.real
        k = np.searchsorted(ends, x) - 1
        apart = np.minimum(x - ends[k], ends[k + 1] - x) > FINEST * self.radius
        sure = apart & (self.known.inside | self.known.in_gap)
        return self.known.taken(sure), k[sure]

    def spans(self) -> list[Interval]:
        """The intervals between anchors that are filled, once each change has its edge."""
        for _ in range(MAX_ROUNDS):
            ends = self._ends[1:-1]
            self.solve(ends[:-1, None] + np.diff(ends)[:, None] * [0.13, 0.47, 0.89])
            points, k = self._decided()
            x, inside = points.z.real, points.inside
            (changes,) = np.nonzero((inside[1:] != inside[:-1]) & (k[1:] == k[:-1]))
            if not len(changes):
                return [span for j, span in enumerate(pairwise(self.anchors), 1) if j in k[inside]]
            self._edges(x[changes + inside[changes]], x[changes + ~inside[changes]])
        raise unresolved("the edges of the support")

    def _edges(self, outer: np.ndarray, inner: np.ndarray) -> None:
        """By bisection, which asks nothing of how the density behaves at an edge.

        More points surround the place where a root law would put the edge, to hurry it along. It
        ends early if the two nearest of them inside agree on that place.
        """
        inward = np.sign(inner - outer)
        while (i := np.flatnonzero(self._apart(inner, outer))).size:
            points, width = self._nearest(inner[i]), (outer - inner)[i, None]
            guess = _depth(points)[:, None] / np.abs(width)
            hurried = np.where(guess < 1, guess * _AROUND, np.linspace(0.1, 0.9, len(_AROUND)))
            shares = np.sort(np.c_[hurried.clip(0, 0.95), np.tile([0.25, 0.5, 0.75], (len(i), 1))])
            x = np.c_[outer[i], inner[i, None] + width * shares[:, ::-1], inner[i]]
            points, rows = self.solve(x[:, 1:-1]), np.arange(len(i))
            first = np.argmax(np.c_[points.inside, i >= 0], axis=1)
            outer[i], inner[i] = x[rows, first], x[rows, first + 1]
            depths = np.where(points.inside, _depth(points), np.nan)
            depths = np.pad(depths, ((0, 0), (0, 2)), constant_values=np.nan)
            near, far = depths[rows, first], depths[rows, first + 1]
            miss = np.abs(far - near - np.abs(np.diff(x, append=np.nan)[rows, first + 1]))
            agree = (far > 2 * near) & (miss < np.minimum(FINEST * self.radius, _CLEAR * near))
            j, near = (v[agree & (near < np.abs(outer - inner)[i])] for v in (i, near))
            outer[j] = inner[j] = inner[j] - inward[j] * near
        self._add(self._polished(outer, inward))

    def _polished(self, edges: np.ndarray, inward: np.ndarray) -> np.ndarray:
        """Round-off may halt bisection early. The depth of a point is believed where two agree."""
        distances = self.radius * 10.0 ** np.arange(-11, -5)
        points = self.solve(edges[:, None] + inward[:, None] * distances)
        shifts = _depth(points) - distances
        shifts[~(points.inside & (np.abs(shifts) < distances / 10))] = np.nan
        doubts = np.nan_to_num(np.abs(np.diff(shifts)), nan=np.inf)
        shift = shifts[np.arange(len(edges)), doubts.argmin(axis=1)]
        return edges - inward * np.where(10 * doubts.min(axis=1) < np.abs(shift), shift, 0)

    def pinch(self, low: float, high: float) -> None:
        """Put an anchor at a singular point of the support, where G′ peaks."""
        while self._apart(low / 4, high / 4) and high - low > 16 * np.spacing(abs(high)):
            x = np.linspace(low, high, 33)
            points = self.solve(x)
            k = int(np.argmax(np.where(points.error < np.inf, np.abs(points.slope), np.inf)))
            low, high = x[max(k - 1, 0)], x[min(k + 1, len(x) - 1)]
        self._add([(low + high) / 2])

    def _apart(self, a: np.ndarray | float, b: np.ndarray | float) -> np.ndarray:
        return np.abs(a - b) > PLACED * np.maximum(self.radius, np.abs(a))

    def _add(self, points: Iterable[float]) -> None:
        for x in points:
            if np.abs(self._ends - x).min() > FINEST * self.radius:
                self.anchors = sorted([*self.anchors, rational(x)])

    def hunt(self, spans: Sequence[Interval], nodes: np.ndarray, weights: np.ndarray) -> bool:
        """Whether the gaps hold more support, given a quadrature of the mass that is known.

        The rest of the mass makes the rest of −G′. That is convex wherever there is none, so each
        of its local maxima has some nearby.
        """
        ends, tried = self._ends, set[float]()
        filled = np.searchsorted(ends, [float(low) for low, _ in spans])
        explained = cache(lambda x: weights @ (x - nodes) ** -2)
        for _ in range(MAX_ROUNDS):
            points, k = self._decided()
            points, k = points.taken(~np.isin(k, filled)), k[~np.isin(k, filled)]
            x, rest = points.z.real, -points.slope.real - [*map(explained, points.z.real)]
            rest[points.inside] = np.inf
            first, last = np.diff(k, prepend=-1) != 0, np.diff(k, append=-1) != 0
            low = np.where(first, ends[k], np.roll(x, 1))
            high = np.where(last, ends[k + 1], np.roll(x, -1))
            peak = (first | (rest >= np.roll(rest, 1))) & (last | (rest >= np.roll(rest, -1)))
            peak &= points.in_gap & (4 * FINEST * self.radius < high - low) & (high - low < np.inf)
            # A peak must stand for a mass that matters, and must not be the noise of G′ or of G.
            peak &= rest > np.maximum(
                _LIGHTEST / (high - low) ** 2, _SLOPE_NOISE * abs(points.slope)
            )
            size = np.minimum(rest * (high - low), _CLEAR * abs(points.cauchy))
            peak &= points.error < _CLEAR * size
            brackets = [
                pair for pair in zip(low[peak], high[peak], strict=True) if sum(pair) not in tried
            ]
            if not brackets:
                break
            tried.update(map(sum, brackets))
            self.solve(np.array([a + (b - a) * (np.arange(6) + 0.618) / 6.3 for a, b in brackets]))
        return bool(points.inside.any())
