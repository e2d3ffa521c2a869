"""The gaps of a law's spectrum, and where in one of them a transform meets 1/strength."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq

from rmtsym._algebra.numbers import to_rational
from rmtsym._core.errors import ConvergenceError, TooLargeError
from rmtsym._numerics.arithmetic import rational
from rmtsym.laws import Law
from rmtsym.laws._internal import solver

End = Any  # an exact rational, or a float

_NEAR = 2.0 ** np.array([-120, -100, -80, -60, -44, -32, -24, -18])  # shares of an edge's own scale
_FAR = 2.0 ** np.arange(20, 201, 10)  # multiples of the bulk's width
ROUNDOFF = 4e-15


class ResolventMeans(NamedTuple):
    """Three means over the eigenvalues t of a law, at a real x outside it. Numbers or formulas.

    Each has its own field, because far from the spectrum it cancels out of the others.
    """

    x: Any
    g: Any  # G, the mean of 1/(x − t)
    t: Any  # T = xG − 1, the mean of t/(x − t)
    v: Any  # V = −G′ − G², the variance of 1/(x − t)


Transform = Callable[[ResolventMeans], Any]


def resolvent(law: Law, anchor: fmpq, offsets: np.ndarray) -> ResolventMeans:
    """At anchor + offsets, unrounded. With G = 1/(x − h), T is hG and V is −h′G²."""
    x = np.array([anchor + rational(d) for d in offsets], dtype=float)
    return ResolventMeans(x, *solver(law, "a spike").resolvent_means(anchor, offsets))


@lru_cache(maxsize=32)
def parts(law: Law, exactly: bool = True) -> list[tuple[End, End]]:
    """The intervals and the isolated atoms of the spectrum, in order.

    A transform moves by √ε when an edge moves by ε, so a threshold needs more than a double.
    """
    ends = [float(end) for interval in law.support() for end in interval]
    if exactly:
        fine = [end for interval in solver(law, "a spike").table.intervals for end in interval]
        ends = [end if np.isinf(end) else exact for end, exact in zip(ends, fine, strict=True)]
    intervals = zip(ends[::2], ends[1::2], strict=True)
    atoms = [(to_rational(x) if exactly else float(x),) * 2 for x in law.atoms()]
    merged: list[tuple[End, End]] = []
    for low, high in sorted([*intervals, *atoms], key=lambda part: tuple(map(float, part))):
        if merged and float(low) <= float(merged[-1][1]):
            low, last = merged.pop()
            high = max(high, last, key=float)
        merged.append((low, high))
    return merged


def _width(law: Law) -> float:
    ends = [float(end) for part in parts(law) for end in part if np.isfinite(float(end))]
    return (max(ends) - min(ends) or abs(ends[0]) or 1.0) if ends else 1.0


class GapEnd(NamedTuple):
    """The part of a gap that is nearest to one of its ends, on the ``side`` ±1 of that end."""

    law: Law
    edge: End
    side: int
    reach: float

    def limit(self, transform: Transform) -> float:
        """A transform at the edge. It is infinite at an atom, a hard edge or a jump."""
        if np.isinf(float(self.edge)):
            return 0.0
        first, second, third = transform(_ladder(self)[1])[:3]
        if abs(first - second) <= 1e-10 * abs(first):
            return float(first)
        if abs(first - second) > 0.9 * abs(second - third):  # at least as fast as a logarithm
            return self.side * np.inf
        raise ConvergenceError(
            f"the transform of {self.law} has not settled at the edge {float(self.edge)}: "
            f"it still moves from {second} to {first}."
        )

    def root(self, transform: Transform, strength: np.ndarray) -> ResolventMeans:
        """Where strength·transform = 1, or the nearest point to it that is resolved."""
        from scipy.optimize.elementwise import find_root  # slow to import

        offsets, rungs = _ladder(self)
        passed = self.side * np.sign(strength) * (strength * transform(rungs)[:, None] - 1) < 0
        if np.isinf(self.reach) and not passed[-1].all():
            raise TooLargeError(
                f"the strength {strength[~passed[-1]][0]} puts the outlier beyond the limit of "
                f"{_FAR[-1]:.0e} widths of the bulk. Pass a symbol for it."
            )
        k = np.where(passed[-1], passed.argmax(axis=0), len(offsets) - 1).clip(min=1)

        def excess(u: np.ndarray, start: np.ndarray, strength: np.ndarray) -> np.ndarray:
            return strength * transform(resolvent(self.law, self.edge, start * np.exp(u))) - 1

        start, span = offsets[k - 1], np.log(offsets[k] / offsets[k - 1])
        tolerances = {"xatol": ROUNDOFF, "fatol": ROUNDOFF}
        found = find_root(excess, (0 * span, span), args=(start, strength), tolerances=tolerances)
        nearer = np.where(np.less(*np.abs(found.f_bracket)), *found.bracket)
        return resolvent(self.law, self.edge, start * np.exp(nearer))


@lru_cache(maxsize=64)
def _ladder(gap_end: GapEnd) -> tuple[np.ndarray, ResolventMeans]:
    """Offsets from the edge that bracket every root, and the resolvent at them."""
    width = _width(gap_end.law)
    unit = min(width, abs(float(gap_end.edge)) or width, gap_end.reach)
    top = min(gap_end.reach, 2.0**14 * width)
    middle = np.geomspace(2.0**-14 * unit, top, int(np.log2(top / unit) / 2) + 8)
    offsets = gap_end.side * np.r_[unit * _NEAR, middle, width * _FAR[width * _FAR < gap_end.reach]]
    return offsets, resolvent(gap_end.law, gap_end.edge, offsets)


def gap_ends(law: Law, gap: int) -> list[GapEnd]:
    """Those of the gap above ``parts(law)[gap]``, from the left. Gap −1 is below the spectrum."""
    low = parts(law)[gap][1] if gap >= 0 else -np.inf
    high = parts(law)[gap + 1][0] if gap + 1 < len(parts(law)) else np.inf
    if gap < 0 or gap + 1 == len(parts(law)):
        return [GapEnd(law, high, -1, np.inf) if gap < 0 else GapEnd(law, low, 1, np.inf)]
    reach = float(high - low) / 2
    return [GapEnd(law, low, 1, reach), GapEnd(law, high, -1, reach)]


def nearest_gap_end(gap: list[GapEnd], transform: Transform, strength: np.ndarray) -> np.ndarray:
    """Which end of a gap holds each root, for a transform that falls across the gap."""
    if len(gap) < 2:
        return np.zeros(strength.shape, int)
    middle = transform(_ladder(gap[0])[1])[-1]
    return ((strength * middle > 1) != (strength < 0)).astype(int)
