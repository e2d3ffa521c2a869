"""The standard distributions on arrays, from a table of g = log(−log F) that is built at first use.

Chebyshev interpolation on a few wide panels needs the fewest determinants. The interpolant is then
cut into short polynomials of equal width, so that a look-up is a multiplication, not a search.
"""

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from itertools import pairwise

import numpy as np
from numpy.polynomial import Chebyshev
from numpy.polynomial.chebyshev import chebpts1
from numpy.polynomial.polynomial import polyval

from rmtsym._core.sizes import slices
from rmtsym.tracy_widom._determinant import by_determinant, by_series

# In t, which is s, or √2·s for β = 4. Past the ends, every tail is below the least double.
_CROSSOVER = -7  # from the series to the determinant, where the two are about equally good
_BREAKS = (-28, -14, _CROSSOVER, -6, -4, -2, 0, 2, 5, 10, 20, 48, 112)
_PANEL_DEGREE = 18
_PIECE_DEGREE, _PIECES_PER_UNIT = 4, 64
_TAIL_TERMS = 7  # more would fit the round-off of the table
_BLOCK = 2**13  # points whose temporaries stay in the processor's cache


class TracyWidomTable:
    """Each method takes and gives an array of doubles."""

    def __init__(self, beta: int) -> None:
        self._stretch = np.sqrt(2) if beta == 4 else 1.0
        panels = [_panel(a, b, beta) for a, b in pairwise(_BREAKS)]
        self._value = np.hstack([_pieces(panel) for panel in panels])
        self._slope = np.hstack([_pieces(self._stretch * panel.deriv()) for panel in panels])
        # The density is entire and falls fast, so the trapezoid rule is exact to round-off.
        self.nodes = np.arange(-12, 20, 1 / 16)
        self.weights = self.pdf(self.nodes) / self.pdf(self.nodes).sum()
        self.mean = self.weights @ self.nodes
        self.variance = self.weights @ (self.nodes - self.mean) ** 2

    def cdf(self, s: np.ndarray) -> np.ndarray:
        return np.exp(-np.exp(self._at(self._value, s)))

    def sf(self, s: np.ndarray) -> np.ndarray:
        return -np.expm1(-np.exp(self._at(self._value, s)))

    def pdf(self, s: np.ndarray) -> np.ndarray:
        g = self._at(self._value, s)
        return -self._at(self._slope, s) * np.exp(g - np.exp(g))

    def logpdf(self, s: np.ndarray) -> np.ndarray:
        t, (left, right) = s * self._stretch, self._tails
        return np.select(
            [t < _BREAKS[0], t > _BREAKS[-1]], [left(t), right(t)], self._tabulated_logpdf(s)
        )

    def _tabulated_logpdf(self, s: np.ndarray) -> np.ndarray:
        g = self._at(self._value, s)
        return np.log(-self._at(self._slope, s)) + g - np.exp(g)

    @cached_property
    def _tails(self) -> list["_Tail"]:
        ends = [(_BREAKS[:2], 2), (_BREAKS[-2:], 1)]
        return [
            _Tail(lambda t: self._tabulated_logpdf(t / self._stretch), panel, degree)
            for panel, degree in ends
        ]

    def ppf(self, p: np.ndarray) -> np.ndarray:
        return self._inverse(np.log(-np.log(p)))

    def isf(self, p: np.ndarray) -> np.ndarray:
        return self._inverse(np.log(-np.log1p(-p)))

    def _inverse(self, g: np.ndarray) -> np.ndarray:
        """The chord is within 1e-5 of the root, so two of Newton's steps reach round-off."""
        middles = _BREAKS[0] + (np.arange(self._value.shape[1]) + 0.5) / _PIECES_PER_UNIT
        s = np.interp(-g, -self._value[-1], middles / self._stretch)
        for _ in range(2):
            s = s - (self._at(self._value, s) - g) / self._at(self._slope, s)
        return s

    def _at(self, coefficients: np.ndarray, s: np.ndarray) -> np.ndarray:
        first, last = _BREAKS[0] * _PIECES_PER_UNIT, _BREAKS[-1] * _PIECES_PER_UNIT - 1
        flat, totals = s.ravel(), np.empty(s.size)
        for block in slices(s.size, _BLOCK):
            place = flat[block] * (self._stretch * _PIECES_PER_UNIT)
            piece = np.floor(place.clip(first, last, out=place))
            place -= piece + 0.5
            index = piece.astype(np.intp) - first
            total = coefficients[0].take(index, out=totals[block])
            for row in coefficients[1:]:
                total *= place
                total += row.take(index)
        return totals.reshape(s.shape)


class _Tail:
    """The log-density past an end of the table, as a series that is fitted on the last panel.

    With w = |t|^(3/2), its terms are log w and the powers of w from ``degree`` down.
    """

    def __init__(
        self, logpdf: Callable[[np.ndarray], np.ndarray], panel: Sequence[int], degree: int
    ) -> None:
        self._unit, self._degree = max(panel, key=abs), degree
        t = np.linspace(panel[0], panel[1], 64, endpoint=False)
        w = (t / self._unit) ** 1.5
        terms = np.column_stack([np.log(w), w[:, None] ** (degree - np.arange(_TAIL_TERMS))])
        self._by_log, *self._by_power = np.linalg.lstsq(terms, logpdf(t))[0]

    def __call__(self, t: np.ndarray) -> np.ndarray:
        w = np.maximum(t / self._unit, 1) ** 1.5
        logarithm = np.log(np.minimum(w, np.finfo(float).max))
        return w**self._degree * polyval(1 / w, self._by_power) + self._by_log * logarithm


def _panel(low: int, high: int, beta: int) -> Chebyshev:
    g = by_series if high <= _CROSSOVER else by_determinant
    return Chebyshev.interpolate(np.vectorize(g), _PANEL_DEGREE, (low, high), args=(beta,))


def _pieces(panel: Chebyshev) -> np.ndarray:
    """A column of coefficients, highest first, for each piece, whose variable runs over ±½."""
    nodes = chebpts1(_PIECE_DEGREE + 1) / 2
    middles = np.arange(*panel.domain * _PIECES_PER_UNIT) + 0.5
    return np.linalg.solve(np.vander(nodes), panel((middles + nodes[:, None]) / _PIECES_PER_UNIT))


@cache
def table(beta: int) -> TracyWidomTable:
    with np.errstate(under="ignore"):
        return TracyWidomTable(beta)
