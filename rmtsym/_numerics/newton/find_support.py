"""Where a spectrum has gaps, and how its density behaves at the ends of its intervals.

The survey is a sorted list of marks on the real line. Each knows whether the line just to its left
and right is in the support or in a gap, and of a gap it knows the level: the exact mass above it.
Two neighbours that disagree have something between them, however small, and the survey closes in
until every disagreement is an edge or an atom.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from math import lcm, log
from operator import attrgetter

import numpy as np
from flint import fmpq

from rmtsym._core.errors import ConvergenceError
from rmtsym._numerics.arithmetic import fractional, rational
from rmtsym._numerics.density.support import INFINITY, SOFT_EDGE, Component, EdgeExponent, Support
from rmtsym._numerics.newton.certify import PRECISIONS, Solutions
from rmtsym._numerics.newton.edges import CriticalPoint, Start, critical_points
from rmtsym._numerics.system import LawSystem

RESOLUTION = 2.0**-300  # how close to a singular point the survey looks, as a share of the width
FEW_TERMS = 24  # below which a call of the solver costs more than its points do
_MAX_ROUNDS = 300
# An exponent meets one of the 1260 fractions in a unit this closely by chance once in 400,000.
_NO_COINCIDENCE = 1e-9
_DEEPER = fmpq(1, 2**60)  # over which a factor log δ moves an exponent by 5e-4, more than any miss


_CUSP = EdgeExponent(1, 3)


@dataclass(frozen=True, eq=False)
class Probe:
    """A solved point: in the support if ``level`` is None, and otherwise in a gap."""

    x: fmpq
    level: fmpq | None
    cauchy: complex
    log_slope: complex
    state: np.ndarray
    bits: int

    @property
    def left(self) -> fmpq | None:
        return self.level

    right = left


@dataclass(frozen=True, eq=False)
class Anchor:
    """A point where the density may be singular. Each side is a `EdgeExponent` or a gap's level."""

    x: fmpq
    below: EdgeExponent | fmpq
    above: EdgeExponent | fmpq

    @property
    def left(self) -> fmpq | None:
        return None if isinstance(self.below, EdgeExponent) else self.below

    @property
    def right(self) -> fmpq | None:
        return None if isinstance(self.above, EdgeExponent) else self.above


Mark = Probe | Anchor


def probes_of(solutions: Solutions, index: np.ndarray) -> list[Probe]:
    """Some certified real points as probes."""
    gaps = index[solutions.in_gap[index]]
    levels = dict(zip(gaps, solutions.levels(gaps), strict=True))
    return [
        Probe(
            solutions.x[k],
            levels.get(k),
            complex(solutions.cauchy[k]),
            complex(solutions.log_slope[k]),
            solutions.state[:, k],
            int(solutions.bits[k]),
        )
        for k in index
    ]


class Survey:
    """The marks of one law.

    ``singular_points`` maps to its mass every atom, and to 0 every other point where the density
    may be more singular than at a soft edge or a cusp. A system that knows no levels needs
    ``seeds``: a point in each of its intervals and gaps. With a ``support`` there is nothing left
    to look for.
    """

    def __init__(
        self,
        system: LawSystem,
        singular_points: Mapping[fmpq, fmpq],
        seeds: Iterable[fmpq] = (),
        support: Support | None = None,
    ) -> None:
        self.system, self.singular_points = system, dict(singular_points)
        self.levels = system.levels()
        self.marks: list[Mark] = []
        self._unseen, self._approached = [], set[fmpq]()
        if support is not None:
            self.add(
                _known_anchors(support, [x for x, mass in singular_points.items() if mass > 0])
            )
            return
        self._unseen = sorted(singular_points)
        low, high = system.hull
        parts = 63 if system.cost < FEW_TERMS else 15
        spread = [low + (high - low) * fmpq(100 * j - 37, 100 * parts) for j in range(parts + 2)]
        self.add(self.probe([*spread, *seeds]))
        if not system.bounded:
            self._examine_tails()

    def _examine_tails(self) -> None:
        """A tail is measured from a finite anchor, so one is made in the middle."""
        middle = sum(self.system.hull) / 2
        self.examine([middle])
        for sign in (-1, 1):
            for depth in (1, 1 / 2, 1 / 4):  # so far out, a steep tail underflows
                far = rational(self.system.width / RESOLUTION**depth)
                probes = self.probe([middle + sign * far * k for k in (1, 256)], deep=True)
                if not any(map(_underflows, probes)):
                    break
            tail = self._side(middle, probes, RESOLUTION, tail=True)
            self.add(probes)
            if isinstance(tail, EdgeExponent):
                self.add([Anchor(sign * INFINITY, *(tail, fmpq(0))[::sign])])

    @property
    def anchors(self) -> list[Anchor]:
        return [mark for mark in self.marks if isinstance(mark, Anchor)]

    def probe(self, points: Sequence[fmpq], deep: bool = False) -> list[Probe | None]:
        """Solve at some points. A point where the equations are singular gives None.

        A ``deep`` point is at the resolution, and is to give an exponent.
        """
        special = [fmpq(0), *self.singular_points]
        origin = np.array([min(special, key=lambda s: abs(s - x)) for x in points], dtype=object)
        solved = Solutions(self.system, np.array(points, dtype=object), origin=origin)
        # With few terms, a step costs the same in every precision, and the low ones would stall.
        precisions = PRECISIONS[3:] if deep and self.system.cost < FEW_TERMS else PRECISIONS
        solved.certify(density=2.0 ** (-50 if deep else -10), precisions=precisions)
        probes = iter(probes_of(solved, np.flatnonzero(~solved.singular)))
        return [None if singular else next(probes) for singular in solved.singular]

    def add(self, marks: Iterable[Mark | None]) -> None:
        for mark in filter(None, marks):
            k = bisect_left(self.marks, mark.x, key=attrgetter("x"))
            taken = k < len(self.marks) and self.marks[k].x == mark.x
            if not (taken and isinstance(self.marks[k], Anchor)):
                self.marks[k : k + taken] = [mark]

    def settle(self) -> None:
        """Resolve every disagreement between neighbours."""
        for _ in range(_MAX_ROUNDS):
            brackets = [(a, b) for a, b in pairwise(self.marks) if not self._agree(a, b)]
            if not brackets:
                return
            near = [(x, a, b) for a, b in brackets for x in self._between(a, b)]
            plain = [(a, b) for a, b in brackets if not self._between(a, b)]
            self.examine([x for x, _, _ in near if x in self._approached])
            points = [
                x + (end.x - x) / 2**depth
                for x, a, b in near
                if x not in self._approached
                for end in (a, b)
                for depth in (3, 11, 21)
            ]
            self._approached.update(x for x, _, _ in near)
            left = self._find_edges(plain)
            parts = 8 if len(left) * self.system.cost < 2000 else 3
            self.add(self.probe(points + [x for a, b in left for x in self._split(a, b, parts)]))
        a, b = brackets[0]
        raise ConvergenceError(
            f"the spectrum changes between x = {float(a.x)!r} and a point {float(b.x - a.x):.1e} "
            f"above it, in a way that is neither an edge nor an atom."
        )

    def examine(self, points: Sequence[fmpq], resolution: float = RESOLUTION) -> None:
        """Make anchors of some points, measuring the density's exponent on each side.

        Where that fails it is tried further off, though always nearer than the next double.
        """
        if not points:
            return
        near = resolution * self.system.width
        offsets = [-near, -near / 256, near, near / 256]
        try:
            probes = self.probe([x + rational(d) for x in points for d in offsets], deep=True)
            sides = [
                self._side(points[k // 4], probes[k : k + 2], resolution)
                for k in range(0, len(probes), 2)
            ]
        except ConvergenceError:
            coarser = resolution if points[1:] else resolution**0.6
            if not points[1:] and coarser * self.system.width > 2.0**-70 * abs(float(points[0])):
                raise
            for x in points:
                self.examine([x], coarser)
            return
        for k, x in enumerate(points):
            self.add([Anchor(x, *sides[2 * k : 2 * k + 2]), probes[4 * k], probes[4 * k + 2]])
            self.singular_points.setdefault(x, fmpq(0))
        self._unseen = [x for x in self._unseen if x not in points]

    def _side(
        self, x: fmpq, probes: Sequence[Probe | None], resolution: float, tail: bool = False
    ) -> EdgeExponent | fmpq:
        """What two probes on one side of x, very near it or very far out, say about that side."""
        far, near = probes
        if far and near and far.level == near.level and not any(map(_underflows, probes)):
            if far.level is not None:
                return far.level
            span, density = log(float((far.x - x) / (near.x - x))), _exponent(x, far, near)
            # G′ shows the first fractional power, which a constant or a pole in G would hide.
            slope = log(abs(far.cauchy / near.cauchy * (far.log_slope / near.log_slope))) / span
            k, j = (Fraction(power).limit_denominator(64) for power in (density, slope))
            sign = -1 if tail else 1
            q = sign * lcm(k.denominator, j.denominator if abs(j - slope) < 2e-4 else 1)
            # The next power of δ moves the exponent by about this much, and a logarithm by more.
            drift = min(resolution ** (0.4 / abs(q)) + 1e-14, 2e-4)
            miss = abs(k - density)
            if miss < drift and sign * (k + 1) > 0 and self._settles(x, near, sign, density, miss):
                return EdgeExponent(
                    int(k * q), q, (abs(float(far.x - x)), -far.cauchy.imag / np.pi)
                )
            if sign * (density + 1) > 0.1:  # a power of log δ moves the exponent by about 0.005
                return EdgeExponent(round(12 * sign * density), 12 * sign, rough=True)
        raise ConvergenceError(
            f"the density follows no power law at x = {float(x)!r}, down to {resolution:.0e} of "
            f"the spectrum's width from it. Smaller features than that are not resolved."
        )

    def _settles(self, x: fmpq, near: Probe, sign: int, exponent: float, miss: float) -> bool:
        """Whether an exponent that just misses a fraction tends to it, nearer to x or further out.

        The fractions are so dense that one shifted by a logarithm is often near another by chance.
        But it then goes on moving, where a true power has only its miss left to make up.
        """
        if miss < _NO_COINCIDENCE:
            return True
        (deeper,) = self.probe([x + (near.x - x) * _DEEPER**sign], deep=True)
        if deeper is None or deeper.level is not None:
            return False
        return abs(_exponent(x, near, deeper) - exponent) < 1.25 * miss

    def explain(self, pinches: Sequence[Start]) -> None:
        """Look into places inside the support where the density turns sharply.

        Each is near a pair of critical points. If they are real they bound a gap, if they coincide
        they are a cusp, and if they are complex the density only dips.
        """
        dips = []
        for start, point in zip(
            pinches, critical_points(self.system, pinches, 2.0**-130), strict=True
        ):
            if point is None:  # as at a cusp where G is 0, which tends to be a simple number
                dips.append(_simplest(start.x, rational(abs(start.span) / 32)))
            elif abs(point.height) > 1e4 * point.error:
                dips.append(point.x)
            elif point.double:
                self.add([Anchor(point.x, _CUSP, _CUSP)])
            else:
                dips += [] if self._find_gap(point.x, start.span) else [start.x]
        self.examine(dips)

    def _find_gap(self, edge: fmpq, span: float) -> bool:
        """Close in on a supposed edge from both sides, until a probe falls in a gap."""
        for depth in range(32):
            probes = self.probe([edge + rational(sign * span / 16**depth) for sign in (-1, 1)])
            if any(probe and probe.level is not None for probe in probes):
                self.add(probes)
                return True
        return False

    def _between(self, a: Mark, b: Mark) -> list[fmpq]:
        return self._unseen[bisect_right(self._unseen, a.x) : bisect_left(self._unseen, b.x)]

    def _agree(self, a: Mark, b: Mark) -> bool:
        singular_points = self._between(a, b)
        if a.right is None or b.left is None:
            return a.right is b.left and not singular_points
        if self.levels is None:
            return True
        atoms = sum((self.singular_points[x] for x in singular_points), fmpq(0))
        if (
            a.right == b.left == 0
            and self.system.bounded
            and not any(self.singular_points.values())
        ):
            # Levels are known modulo 1, so this could be the whole law. The mean lies inside that.
            return not a.x < self.system.mean < b.x
        return fractional(a.right - b.left - atoms) == 0

    def _split(self, a: Mark, b: Mark, parts: int) -> list[fmpq]:
        """Points between two marks, evenly spaced on the scale of their distance to a singular
        point.
        """
        shares = [(j + 0.118) / parts for j in range(1, parts)]  # off any centre of symmetry
        for x in self.singular_points:
            near, far = sorted([float(a.x - x), float(b.x - x)], key=abs)
            if 0 < near / far < 1 / 16:
                return [x + rational(near * (far / near) ** share) for share in shares]
        return [a.x + rational(float(b.x - a.x) * share) for share in shares]

    def _find_edges(self, brackets: Sequence[tuple[Mark, Mark]]) -> list[tuple[Mark, Mark]]:
        """Seek a soft edge from the gap side of each bracket. Returns those that yield none."""
        trials = [
            (gap, other)
            for a, b in brackets
            if (a.right is None) != (b.left is None)
            for gap, other in [(b, a) if a.right is None else (a, b)]
            if isinstance(gap, Probe)
        ]
        starts = [
            Start(g.x, g.cauchy, g.state, g.bits, float(other.x - g.x)) for g, other in trials
        ]
        points = critical_points(self.system, starts, 2.0**-88)
        candidates = [
            (gap, other, point, rational(float(gap.x - point.x) / 2**12))
            for (gap, other), point in zip(trials, points, strict=True)
            if point is not None and min(gap.x, other.x) < point.x < max(gap.x, other.x)
        ]
        flanks = self.probe([p.x + s * step for _, _, p, step in candidates for s in (1, -1)])
        marks: list[Mark | None] = list(flanks)
        solved = set()
        for k, (gap, other, point, step) in enumerate(candidates):
            if _is_edge(point, gap, *flanks[2 * k : 2 * k + 2]):
                sides = (gap.level, SOFT_EDGE) if step < 0 else (SOFT_EDGE, gap.level)
                marks.append(Anchor(point.x, *sides))
                solved.add(min(gap.x, other.x))
        self.add(marks)
        return [(a, b) for a, b in brackets if a.x not in solved]


def _known_anchors(support: Support, atoms: Sequence[fmpq]) -> list[Anchor]:
    def middle_of(piece: Component) -> fmpq:
        """An irrational atom is rounded in one way in the support, and in another by itself."""
        x = (piece.low + piece.high) / 2
        nearest = places[max((k := bisect_left(places, x)) - 1, 0) : k + 1]
        own = min(nearest, key=lambda atom: abs(atom - x), default=x)
        is_rounding = abs(own - x) * INFINITY <= (abs(x) if own else size)
        return own if piece.low == piece.high and is_rounding else x

    places, size = sorted(atoms), max(map(abs, support.hull))
    middles = [(middle_of(piece), piece.mass) for piece in support.pieces]

    def mass_above(x: fmpq, side: int) -> fmpq:
        above = (mass for middle, mass in middles if middle > x or (middle == x and side < 0))
        return fractional(sum(above, fmpq(0)))

    return [
        Anchor(x, below or mass_above(x, -1), above or mass_above(x, 1))
        for x, (below, above) in support.sides(atoms).items()
    ]


def _simplest(x: fmpq, radius: fmpq) -> fmpq:
    """The fraction with the least denominator within a radius of x, by continued fractions."""

    def between(low: fmpq, high: fmpq) -> fmpq:
        if (whole := low.ceil()) <= high:
            return fmpq(min(max(whole, 0), high.floor()))
        return whole - 1 + 1 / between(1 / (high - whole + 1), 1 / (low - whole + 1))

    return between(x - radius, x + radius)


def _is_edge(point: CriticalPoint, gap: Probe, outside: Probe | None, inside: Probe | None) -> bool:
    """Whether a critical point is on the physical sheet, as certified points beside it show."""
    if outside is None or inside is None or outside.level != gap.level or inside.level is not None:
        return False
    rises = [p.cauchy - point.cauchy for p in (outside, inside)]
    if max(map(abs, rises)) < 2.0**-46 * abs(point.cauchy):
        # Beside an atom doubles lose the rise of Re G. That of Im G, inside, has the same size.
        rises = [inside.cauchy.imag * (1 if outside.x > point.x else -1), 1j * inside.cauchy.imag]
    # On the parabola through the critical point, z − x = (G − G₀)/(2G′).
    return all(
        abs(rise / (2 * p.cauchy * p.log_slope * float(p.x - point.x)) - 1) < 0.1
        for rise, p in zip(rises, (outside, inside), strict=True)
    )


def _underflows(probe: Probe | None) -> bool:
    """Whether a probe is in the support, but its density is too small for a double."""
    return probe is not None and probe.level is None and abs(probe.cauchy.imag) < 1e-300


def _exponent(x: fmpq, first: Probe, second: Probe) -> float:
    """The power of the distance from x that the density follows between two probes."""
    return log(first.cauchy.imag / second.cauchy.imag) / log(float((first.x - x) / (second.x - x)))
