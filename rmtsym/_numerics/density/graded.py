"""One quadrature rule for all the resolvents 1/(t + κ), κ ≥ 0, of a density on t ≥ 0.

A part of a cell whose ends differ by a factor of at most 4 is far from every pole −κ, for its own
width. So Gauss's rule on such parts is exact to round-off for all κ at once, with positive weights.
"""

import numpy as np
from numpy.polynomial import legendre

from rmtsym._numerics.density.panels import ORDER
from rmtsym._numerics.density.table import Table

_SPAN = 4.01  # a little more than halving u gives at a hard edge, where t ∝ u²
_FAR = 1e16  # where t is this many times κ, 1/(t + κ) is 1/t to round-off


def graded_rule(table: Table, least: float, most: float) -> tuple[np.ndarray, np.ndarray]:
    """Nodes and weights for the continuous part.

    If it reaches 0, they serve κ ≥ ``least``. If it is unbounded, they serve κ ≤ ``most``.
    """
    cells, (x, w) = table.cells, legendre.leggauss(ORDER + 8)
    i, nodes, weights = table.panels, [np.zeros(0)], [np.zeros(0)]
    low, high = cells.low[i], cells.high[i]
    while len(i):
        with np.errstate(divide="ignore"):  # a tail ends at infinity
            near, far = np.sort([table.position(i, low), table.position(i, high)], axis=0)
        done = far <= np.maximum(_SPAN * near, max(least, np.finfo(float).tiny))
        done |= np.isinf(far) & (near >= _FAR * most)
        j, half = i[done, None], (high - low)[done, None] / 2
        u = low[done, None] + half * (x + 1)
        jacobian = np.abs(cells.q[j] * cells.length[j]) * u ** (cells.k[j] + cells.q[j] - 1)
        nodes.append(table.position(j, u).ravel())
        weights.append((half * w * jacobian * table.analytic_part(j, u)).ravel())
        i, low, high = np.tile(i[~done], 2), low[~done], high[~done]
        middle = (low + high) / 2
        low, high = np.concatenate([low, middle]), np.concatenate([middle, high])
    return np.concatenate(nodes), np.concatenate(weights)
