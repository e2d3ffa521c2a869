"""The layout of a spectrum: where its density is smooth, and how its mass is shared out.

A function of a matrix moves its eigenvalues, and a mixture overlays them. So the layout of such a
law follows from its operands' with no search, even for an edge that ends up inside the support.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from math import inf, lcm
from typing import NamedTuple

from flint import fmpq

from rmtsym._core.errors import TooLargeError

Interval = tuple[fmpq, fmpq]

INFINITY = fmpq(2**900)  # an exact number that stands for it, and sorts after every edge
_SAME = fmpq(1, 2**80)  # computed edges that are this close, relatively, are one edge
_CANCELLED = fmpq(1, 2**108)  # a shift that leaves so little of a computed edge has moved it to 0


def as_float(x: fmpq) -> float:
    return inf if x == INFINITY else -inf if x == -INFINITY else float(x)


@dataclass(frozen=True)
class EdgeExponent:
    """At a distance δ from a point the density is uᵏ·f(u), where δ = u^q and f is analytic.

    In a tail δ tends to infinity, and q is negative. ``witness`` is one pair (δ, density) at a tiny
    u, which a fit of f must reproduce. If the growth is ``rough``, f has logarithms in it.
    """

    k: float  # whole, except for a density that was given; infinite if it fades faster
    q: int
    witness: tuple[float, float] | None = None
    rough: bool = False

    def raised(self, power: int) -> "EdgeExponent":
        """After δ has become δ^power. The mass between two values of u stays the same."""
        return EdgeExponent(self.k + self.q * (1 - power), self.q * power, rough=self.rough)


REGULAR, SOFT_EDGE, HARD_EDGE = EdgeExponent(0, 1), EdgeExponent(1, 2), EdgeExponent(-1, 2)


def _sum(growths: Sequence[EdgeExponent]) -> EdgeExponent | None:
    if not growths:
        return None
    q = lcm(*(g.q for g in growths)) * (1 if growths[0].q > 0 else -1)
    k = min(g.k * (q // g.q) for g in growths)
    return EdgeExponent(k, q, rough=any(g.rough for g in growths))


class Span(NamedTuple):
    """An interval inside which some part of the density is analytic and positive."""

    low: fmpq
    high: fmpq
    start: EdgeExponent
    end: EdgeExponent


class Component(NamedTuple):
    """An atom, or an interval of the support together with any atoms in it."""

    low: fmpq
    high: fmpq
    mass: fmpq


@dataclass(frozen=True)
class Support:
    """Spans may overlap, and so may pieces."""

    spans: Sequence[Span]
    pieces: Sequence[Component]

    @property
    def ends(self) -> tuple[fmpq, fmpq]:
        return min(p.low for p in self.pieces), max(p.high for p in self.pieces)

    @property
    def hull(self) -> tuple[fmpq, fmpq]:
        """The interval between the outermost finite ends, which is never a single point."""
        ends = [x for p in self.pieces for x in p[:2] if abs(x) < INFINITY] or [fmpq(0)]
        low, high = min(ends), max(ends)
        return low, high if high > low else low + (abs(low) or 1)

    def affine(self, scale: fmpq, offset: fmpq) -> "Support":
        edges = {x for span in self.spans for x in (span.low, span.high)}

        def image(x: fmpq, side: int) -> fmpq:
            if abs(x) == INFINITY:
                return x if scale > 0 else -x
            if abs(moved := scale * x + offset) >= INFINITY:
                raise TooLargeError(
                    f"a scale or a shift takes the spectrum past the limit of "
                    f"{float(INFINITY):.0e}. Change the units."
                )
            return fmpq(0) if x in edges and abs(moved) < _CANCELLED * abs(offset) else moved

        return self._mapped(image, lambda x, growth: growth.raised(1))

    def power(self, k: int) -> "Support":
        """The support of Aᵏ, for k ≥ 2."""
        cut = self._cut(
            lambda piece: piece.mass / 2
        )  # the halves end up touching, so any shares do

        def image(x: fmpq, side: int) -> fmpq:
            return x**k if abs(x) < INFINITY else x if k % 2 else INFINITY

        return cut._mapped(image, lambda x, g: g.raised(k if x == 0 or g.q < 0 else 1))

    def inverse(self, mass_above_zero: Callable[[], fmpq]) -> "Support":
        """The halves of a piece that holds 0 fly apart, so their shares must be the true ones."""
        across = sum(p.mass for p in self.pieces if p.low < 0 < p.high)
        beyond = sum(p.mass for p in self.pieces if p.low >= 0)
        cut = self._cut(lambda piece: piece.mass * (mass_above_zero() - beyond) / across)

        def image(x: fmpq, side: int) -> fmpq:
            return side * INFINITY if x == 0 else 1 / x if abs(x) < INFINITY else fmpq(0)

        return cut._mapped(image, lambda x, g: g.raised(-1 if x == 0 or g.q < 0 else 1))

    def _cut(self, upper_mass: Callable[[Component], fmpq]) -> "Support":
        """The support with each span and piece that reaches across 0 cut there."""
        spans, pieces, zero = [], [], fmpq(0)
        for s in self.spans:
            halves = [Span(s.low, zero, s.start, REGULAR), Span(zero, s.high, REGULAR, s.end)]
            spans += halves if s.low < 0 < s.high else [s]
        for p in self.pieces:
            if p.low < 0 < p.high:
                upper = upper_mass(p)
                pieces += [Component(p.low, zero, p.mass - upper), Component(zero, p.high, upper)]
            else:
                pieces.append(p)
        return Support(spans, pieces)

    def _mapped(
        self,
        image: Callable[[fmpq, int], fmpq],
        growth: Callable[[fmpq, EdgeExponent], EdgeExponent],
    ) -> "Support":
        """The image under a map that is monotone on each piece, and takes a point and its side."""
        spans = []
        for s in self.spans:
            a, b = image(s.low, 1), image(s.high, -1)
            start, end = growth(s.low, s.start), growth(s.high, s.end)
            spans.append(Span(a, b, start, end) if a < b else Span(b, a, end, start))
        ends = (sorted([image(p.low, 1), image(p.high, -1)]) for p in self.pieces)
        return Support(
            spans, [Component(a, b, p.mass) for (a, b), p in zip(ends, self.pieces, strict=True)]
        )

    def sides(
        self, atoms: Iterable[fmpq]
    ) -> dict[fmpq, tuple[EdgeExponent | None, EdgeExponent | None]]:
        """Each atom and each end of a span, with the growth below and above it. None is a gap."""
        atoms, clusters = set(atoms), list[list[fmpq]]()
        for x in sorted(atoms.union(*(s[:2] for s in self.spans))):
            near = clusters and x - clusters[-1][-1] <= _SAME * abs(x)
            if not near or (x in atoms and atoms.intersection(clusters[-1])):
                clusters.append([])
            clusters[-1].append(x)
        chosen = {x: max(c, key=atoms.__contains__) for c in clusters for x in c}
        spans = [s._replace(low=chosen[s.low], high=chosen[s.high]) for s in self.spans]
        return {
            x: (
                _sum([s.end if s.high == x else REGULAR for s in spans if s.low < x <= s.high]),
                _sum([s.start if s.low == x else REGULAR for s in spans if s.low <= x < s.high]),
            )
            for x in sorted(set(chosen.values()))
        }


def overlaid(supports: Sequence[Support], weights: Sequence[fmpq]) -> Support:
    """The support of a mixture. A negative weight takes mass away from an atom."""
    masses: dict[tuple[fmpq, fmpq], fmpq] = {}
    for support, weight in zip(supports, weights, strict=True):
        for low, high, mass in support.pieces:
            masses[low, high] = masses.get((low, high), 0) + weight * mass
    for x in [low for (low, high), mass in masses.items() if mass < 0 and low == high]:
        # An atom that lies in an interval counts as a part of that.
        if around := [ends for ends in masses if ends[0] <= x <= ends[1] and ends[0] < ends[1]]:
            masses[max(around, key=masses.__getitem__)] += masses.pop((x, x))
    # Irrational weights are rounded, so an atom that is taken away leaves a crumb.
    masses = {ends: mass for ends, mass in masses.items() if abs(mass) * INFINITY > 1}
    total = sum(masses.values())
    pieces = [Component(*ends, mass / total) for ends, mass in masses.items()]
    return Support([span for support in supports for span in support.spans], pieces)


def atomic(masses: Iterable[tuple[fmpq, fmpq]]) -> Support:
    """The support of some locations and masses, which are scaled to add up to 1."""
    pieces = [Component(x, x, mass) for x, mass in masses]
    total = sum(piece.mass for piece in pieces)
    return Support([], pieces if total == 1 else [p._replace(mass=p.mass / total) for p in pieces])
