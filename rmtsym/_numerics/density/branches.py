"""A real function that is known only by its values, cut into monotone branches.

Chebyshev series on short pieces give the derivative and the inverse of each branch. Pieces that
must shrink to a point show a kink, a jump or a pole there.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev

from rmtsym._core.errors import TooLargeError
from rmtsym._numerics.density.panels import ORDER, coefficients, nodes
from rmtsym._numerics.density.samples import BLUR, simplest_between

HUGE = 1e250  # a value of the function that counts as infinite
_TINY = 1e-290  # and the noise that underflow makes
_DEPTH_AT_ZERO, _DEPTH = 1e-150, 1e-13  # how near the pieces come to 0, and to any other end
_OFF_CENTRE = 0.4871  # where a piece is cut, so that a kink at a simple number is never on a cut
_COLLAPSED = 1e-6  # the share of its first width at which a piece has found a singular point
_SAME_ROOT = 1e-3  # on a piece's own scale: round-off splits a triple root by less than this
_STEEP = 16  # the most that the slope may vary on a piece of a branch
_MAX_PIECES = 20_000


@dataclass(frozen=True)
class RealFunction:
    """A function of arrays. Where its terms cancel, its noise is that of its ``usual`` size."""

    values: Callable[[np.ndarray], np.ndarray]
    usual: float

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.values(x)


class Pieces(NamedTuple):
    """Ranges in increasing order, each with a series in s ∈ [−1, 1] and its absolute error."""

    low: np.ndarray
    high: np.ndarray
    series: np.ndarray  # a row for each piece
    noise: np.ndarray
    shrinkage: np.ndarray  # the width over that of the first piece that it was cut from

    def taken(self, index: np.ndarray) -> "Pieces":
        return Pieces(*(field[index] for field in self))


class MonotoneBranch:
    """A function between two points, on a grid that closes in on both of them."""

    def __init__(self, function: RealFunction, low: float, high: float, grid: np.ndarray) -> None:
        values = function(grid)
        inner = values[3:-3] if len(values) > 8 else values  # an end may be a little misplaced
        self.constant = float(inner[0]) if np.ptp(inner) == 0 else None
        self.sign = 1.0 if values[-1] >= values[0] else -1.0
        self.ends = _limit(function, low, values[2::-1]), _limit(function, high, values[-3:])
        self._pieces = _pieces(function, grid, even_slope=True)
        levels = function(np.append(self._pieces.low, grid[-1]))
        self._levels = np.maximum.accumulate(self.sign * levels)
        # At 0 and at infinity the grid goes on until no mass is left.
        self._complete = [end == 0 or np.isinf(end) for end in (low, high)]

    def inverse(self, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which values are taken; and for those, rows of x, its error, |f′| and its error.

        The rows are NaN for a value so near the end of the branch that the grid does not reach it.
        """
        from scipy.optimize.elementwise import find_root  # slow to import

        pieces, level = self._pieces, self.sign * y
        first, last = self._levels[[0, -1]]
        start, stop = np.where(self._complete, (first, last), self.sign * np.array(self.ends))
        doubt = 4 * pieces.noise[[0, -1]] * ~np.array(self._complete)
        taken = (start - doubt[0] < level) & (level < stop + doubt[1])
        y, level = y[taken], level[taken]
        i = (np.searchsorted(self._levels, level) - 1).clip(0, len(pieces.low) - 1)

        def excess(s: np.ndarray, i: np.ndarray, y: np.ndarray) -> np.ndarray:
            return np.asarray(chebyshev.chebval(s, pieces.series.T[:, i], tensor=False) - y)

        root = find_root(excess, (-1, 1), args=(i, y), tolerances={"xatol": BLUR / 8})
        # No sign change means that y is within the noise of an end of its piece.
        nearer = np.where(np.less(*np.abs(root.f_bracket)), *root.bracket)
        s = np.where(root.success, root.x, nearer)
        low, high, series, noise, _ = pieces.taken(i)
        half, terms = (high - low) / 2, np.count_nonzero(series, axis=1)
        slope = np.abs(chebyshev.chebval(s, chebyshev.chebder(series.T), tensor=False)) / half
        x = low + half * (1 + s)
        rows = np.array([x, noise / slope + BLUR * np.abs(x), slope, noise * terms / half])
        is_known = (first <= level) & (level <= last) & (rows[3] < slope / 100)
        return taken, np.where(is_known, rows, np.nan)


def graded(low: float, high: float, scale: float) -> np.ndarray:
    """Points between two ends, whose distances to each halve. One end may be infinite."""
    half = 2 * _OFF_CENTRE * (scale if np.isinf(high - low) else (high - low) / 2)
    parts = []
    for end, other, inward in (low, high, 1), (high, low, -1):
        if np.isinf(end):
            parts.append(other - inward * half * 2.0 ** np.arange(1, -np.log2(_DEPTH_AT_ZERO)))
        else:
            depth = min(_DEPTH * abs(end) / half, 2.0**-4) or _DEPTH_AT_ZERO
            parts.append(end + inward * half * 2.0 ** -np.arange(-np.log2(depth)))
    return np.unique(np.concatenate(parts))


def turning_points(function: RealFunction, grid: np.ndarray) -> list[float]:
    """The points within a grid where a function is singular, or its derivative is 0."""
    pieces = _pieces(function, grid, even_slope=False)
    collapsed = np.flatnonzero(pieces.shrinkage < _COLLAPSED)
    found = []
    for run in np.split(collapsed, np.flatnonzero(np.diff(collapsed) > 1) + 1):
        if len(run):
            k = run[np.argmin(pieces.shrinkage[run])]
            reach = 2 * (pieces.high[k] - pieces.low[k])
            found.append(simplest_between(pieces.low[k] - reach, pieces.high[k] + reach))
    return sorted({*found, *_critical_points(pieces.taken(pieces.shrinkage >= _COLLAPSED))})


def _slopes(series: np.ndarray) -> np.ndarray:
    """A row of derivatives in s across each piece, its ends included."""
    return chebyshev.chebval(np.linspace(-1, 1, 2 * ORDER), chebyshev.chebder(series.T))


def _critical_points(pieces: Pieces) -> Iterator[float]:
    slopes = _slopes(pieces.series)
    least, most = np.abs(slopes).min(axis=1), np.abs(slopes).max(axis=1)
    suspects = (least < most / _STEEP) & (most > 1e6 * pieces.noise)
    for low, high, series, noise, _ in zip(*pieces.taken(suspects), strict=True):
        roots = chebyshev.chebroots(chebyshev.chebder(np.trim_zeros(series, "b")))
        roots = np.sort(roots[(np.abs(roots.imag) < _SAME_ROOT) & (np.abs(roots.real) < 1)].real)
        for same in np.split(roots, np.flatnonzero(np.diff(roots) > _SAME_ROOT) + 1):
            if not len(same):
                continue
            # Where a function merely levels off, noise makes roots that nothing rises from.
            around = chebyshev.chebval(np.clip(same[0] + np.array([-0.3, 0, 0.3]), -1, 1), series)
            if np.ptp(around) > 1e4 * noise:
                x, reach = low + (high - low) * (1 + same.mean()) / 2, 1e-12 * (high - low)
                yield simplest_between(x - reach, x + reach)


def _pieces(function: RealFunction, grid: np.ndarray, even_slope: bool) -> Pieces:
    """Halve the ranges of a grid until the function is resolved on each."""
    low, high = grid[:-1], grid[1:]
    shrinkage, finished, count = np.ones(len(low)), [], 0
    while len(low):
        if (count := count + len(low)) > _MAX_PIECES:
            raise TooLargeError(
                f"the function is not resolved by {_MAX_PIECES} pieces, near x = {low[0]:.6g}. "
                f"It must be smooth in double precision, apart from a few points."
            )
        width = high - low
        x = np.c_[low[:, None] + width[:, None] * nodes(ORDER), low, high]
        values = function(x).clip(-HUGE, HUGE)
        series, spread = coefficients(values[:, :ORDER]), np.ptp(values, axis=1)
        noise = BLUR * (np.abs(values).max(axis=1) + np.abs(high) / width * spread) + _TINY
        at_ends = np.abs(chebyshev.chebval([-1, 1], series.T) - values[:, ORDER:]).max(axis=1)
        middle, tail = (np.abs(part).max(axis=1) for part in (series[:, 8:16], series[:, -6:]))
        is_plateau = (middle < 4 * tail) & (tail < BLUR * function.usual)
        noise = np.where(is_plateau, np.maximum(noise, 8 * tail), noise)
        done = (tail <= noise) & (at_ends <= 8 * noise)
        series[np.maximum.accumulate(np.abs(series[:, ::-1]), 1)[:, ::-1] < noise[:, None] / 8] = 0
        if even_slope:
            slopes = np.abs(_slopes(series))
            least, most = slopes.min(axis=1), slopes.max(axis=1)
            done &= (most <= _STEEP * least) | (most <= 1e4 * noise)
        done |= width <= 16 * BLUR * np.abs(high)
        finished.append(Pieces(low, high, series, noise, shrinkage).taken(done))
        cut = (low + _OFF_CENTRE * width)[~done]
        low, high = np.append(low[~done], cut), np.append(cut, high[~done])
        shrinkage = np.outer([_OFF_CENTRE, 1 - _OFF_CENTRE], shrinkage[~done]).ravel()
    pieces = Pieces(*map(np.concatenate, zip(*finished, strict=True)))
    return pieces.taken(np.argsort(pieces.low))


def _limit(function: RealFunction, end: float, values: np.ndarray) -> float:
    """The limit at an end, from the last three values on the way to it. It may be infinite."""
    (before, step), last = np.diff(values), values[-1]
    noise = 16 * BLUR * abs(last)
    if abs(step) > 1e6 * noise and abs(step) >= 0.99 * abs(before):
        direct = function(np.array([end]))[0] if np.isinf(end) else np.nan
        return float(direct if abs(direct) < HUGE else np.copysign(np.inf, step))
    direct = function(np.array([end]))[0]
    if abs(direct - last) <= 1e3 * abs(step) + noise or (np.isinf(direct) and abs(step) > noise):
        # Rounding the end moves the value by a share of the last step, which may hide a 0.
        return 0.0 if 0 < abs(end) < np.inf and abs(direct) < abs(step) / 50 else float(direct)
    return simplest_between(last + step - abs(step) - noise, last + step + abs(step) + noise)


def branches(
    function: RealFunction, low: float, high: float, grid: Callable[[float, float], np.ndarray]
) -> Iterator[tuple[float, float, MonotoneBranch]]:
    """The monotone branches between two points, each with its own two ends."""
    for a, b in pairwise([low, *turning_points(function, grid(low, high)), high]):
        if b - a > 1e3 * _DEPTH * min(abs(a), abs(b)):
            yield a, b, MonotoneBranch(function, a, b, grid(a, b))
