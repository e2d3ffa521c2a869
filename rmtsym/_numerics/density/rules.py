"""Fixed quadrature rules for a tabulated density, each good for a whole family of integrands.

A rule is Gauss's on parts of the table's panels. The rules differ only in when a part is fine
enough. For one integrand that is not known in advance, see `quadrature`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rmtsym._numerics.density.panels import ORDER, gauss
from rmtsym._numerics.density.table import Table

DEPTH = 1e-40  # the fraction of a half interval that `edge_rule` leaves in the part at its edge
RATIO = 4.01  # of the distances of a part's two ends from a pole, at which the pole does no harm
_FAR = 1e16  # where t is this many times κ, 1/(t + κ) is 1/t to round-off
_EDGE_POINTS = 16
_POLYNOMIAL_POINTS = 80
_PHASE = 120  # the radians of oscillation that so many points integrate, beside a panel's series


class Parts(NamedTuple):
    """Ranges low ≤ u ≤ high in some cells of a table."""

    cell: np.ndarray
    low: np.ndarray
    high: np.ndarray

    def taken(self, index: np.ndarray) -> "Parts":
        return Parts(*(field[index] for field in self))

    def distances(self, table: Table) -> np.ndarray:
        """Two rows: how far each end is from the anchor, as a fraction of the half interval.

        In a tail the anchor is at infinity, and these are the reciprocals of the distances.
        """
        return np.array([self.low, self.high]) ** np.abs(table.cells.q[self.cell])


class Quadrature(NamedTuple):
    """A node is anchor + offset. The two stay apart, so that tiny distances keep their digits."""

    anchors: np.ndarray
    offsets: np.ndarray
    weights: np.ndarray

    @property
    def nodes(self) -> np.ndarray:
        return np.asarray(self.anchors + self.offsets)


def split(table: Table, is_fine: Callable[[Parts], np.ndarray]) -> Parts:
    """Cut the panels in two until every part is fine enough."""
    cells, i = table.cells, table.panels
    parts, finished = Parts(i, cells.low[i], cells.high[i]), []
    while True:
        done = is_fine(parts)
        finished.append(parts.taken(done))
        if done.all():
            return Parts(*map(np.concatenate, zip(*finished, strict=True)))
        i, low, high = parts.taken(~done)
        # The part at an anchor keeps a quarter of its length in x.
        cut = np.where(low > 0, (low + high) / 2, high * 4.0 ** (-1 / np.abs(cells.q[i])))
        parts = Parts(np.tile(i, 2), np.concatenate([low, cut]), np.concatenate([cut, high]))


def rule(
    table: Table, points: int, is_fine: Callable[[Parts], np.ndarray], centre: float = 0
) -> Quadrature:
    """So many nodes on each part, measured from ``centre``. The atoms are left out."""
    cells, (i, low, high) = table.cells, split(table, is_fine)
    k, q, width = cells.k[i], cells.q[i], high - low
    # At an anchor the power of u is the weight of Gauss's rule, as it need not be whole.
    exponent = np.where(low == 0, k + q - 1, 0.0)
    share, weights = np.empty((2, len(i), points))
    for value in np.unique(exponent):
        share[exponent == value], weights[exponent == value] = gauss(points, value)
    u, j = low[:, None] + width[:, None] * share, i[:, None]
    weights *= u ** (k + q - 1 - exponent)[:, None] * table.analytic_part(j, u)
    weights *= (np.abs(q * cells.length[i]) * width ** (exponent + 1))[:, None]
    anchors = np.repeat(cells.anchor[i] - centre + cells.anchor_low[i], points)
    return Quadrature(anchors, (cells.length[j] * u ** cells.q[j]).ravel(), weights.ravel())


def edge_rule(table: Table, depth: float = DEPTH, points: int = _EDGE_POINTS) -> Quadrature:
    """A rule for functions that vary quickly, on any scale, at the edges of the density.

    Such are e^(−tx) for every t, and a resolvent whose pole is near an edge. Each part spans a
    factor of at most 4 in the distance to its edge, so they are all smooth on it.
    """

    def is_fine(parts: Parts) -> np.ndarray:
        near, far = parts.distances(table)
        return np.asarray(far <= np.where(near > 0, RATIO * near, depth))

    return rule(table, points, is_fine)


def resolvent_rule(table: Table, least: float, most: float) -> Quadrature:
    """A rule for all the resolvents 1/(t + κ), κ ≥ 0, of a density on t ≥ 0.

    A part whose ends differ by a factor of at most 4 is far from every pole −κ, for its own width.
    If the density reaches 0, the rule serves κ ≥ ``least``. If it is unbounded, κ ≤ ``most``.
    """

    def is_fine(parts: Parts) -> np.ndarray:
        with np.errstate(divide="ignore"):  # a tail ends at infinity
            near, far = np.sort([table.position(parts.cell, u) for u in parts[1:]], axis=0)
        done = far <= np.maximum(RATIO * near, max(least, np.finfo(float).tiny))
        return np.asarray(done | np.isinf(far) & (near >= _FAR * most))

    return rule(table, ORDER + 8, is_fine)


def polynomial_rule(table: Table, degree: int, centre: float = 0, depth: int = 0) -> Quadrature:
    """A rule for polynomials in x − centre up to a degree, against a bounded density.

    A polynomial oscillates no faster than cos(degree·θ), where θ is the Chebyshev angle of the
    interval between two anchors. Parts also shrink towards each anchor, down to 2^−depth of it.
    """

    def is_fine(parts: Parts) -> np.ndarray:
        near, far = parts.distances(table)
        angle = 2 * (np.arcsin(np.sqrt(far / 2)) - np.arcsin(np.sqrt(near / 2)))
        stretch = np.sqrt(np.maximum(table.cells.q[parts.cell] / 2, 1))
        return np.asarray(
            (degree * angle * stretch <= _PHASE) & ((near > 0) | (far <= 2.0**-depth))
        )

    return rule(table, _POLYNOMIAL_POINTS, is_fine, centre)
