"""One quadrature rule for functions that vary quickly, on any scale, at the edges of a density.

Such are e^(−tx) for every t, and a resolvent whose pole is near an edge. Each part of a cell spans
a factor of at most 4 in the distance to its edge, so they are all smooth on it.
"""

from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from rmtsym._numerics.density.table import Table

DEPTH = 1e-40  # the part at an edge has this share of its half of the interval
_POINTS = 16


class EdgeRule(NamedTuple):
    """A node is edge + offset. The two stay apart, so that tiny distances keep their digits."""

    edges: np.ndarray
    offsets: np.ndarray
    weights: np.ndarray


def edge_rule(table: Table) -> EdgeRule:
    """The rule for the continuous part of a bounded law."""
    cells, (x, w) = table.cells, legendre.leggauss(_POINTS)
    parts = []
    for i in table.panels:
        q, low, high = cells.q[i], cells.low[i], cells.high[i]
        inner = low or min(high, DEPTH ** (1 / q))
        count = int(np.ceil(q * np.log2(high / inner) / 2))
        ends = np.unique([low, *np.geomspace(inner, high, count + 1), high])
        half = np.diff(ends)[:, None] / 2
        u = (ends[:-1, None] + half * (x + 1)).ravel()
        density = u ** cells.k[i] * table.analytic_part(np.full(u.shape, i), u)
        offsets = cells.length[i] * u**q
        weights = (half * w).ravel() * density * np.abs(q * offsets / u)
        parts.append([np.full(u.shape, cells.anchor[i]), offsets, weights])
    return EdgeRule(*np.hstack([np.zeros((3, 0)), *parts]))
