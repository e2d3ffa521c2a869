"""From a law's table to the recurrence of its orthogonal polynomials.

The density becomes a rule with several nodes for each oscillation of the polynomials. No zero then
settles on a node, so the procedure of Stieltjes is stable. Zeros do settle on atoms, so those are
added afterwards by plane rotations (Gragg and Harrod, 1984).
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from rmtsym._numerics.density.table import Table

_POINTS = 80
_PHASE = 120  # the radians of oscillation that so many points integrate, beside a panel's series

_gauss = lru_cache(1)(legendre.leggauss)


class DiscreteMeasure(NamedTuple):
    """A discrete measure."""

    nodes: np.ndarray
    weights: np.ndarray


def polynomial_rule(
    table: Table, degree: int, centre: float = 0, depth: int = 0
) -> DiscreteMeasure:
    """Points x − centre and weights that stand for a bounded density, up to a degree.

    A polynomial oscillates no faster than cos(degree·θ), where θ is the Chebyshev angle of the
    interval between two anchors. Parts also shrink towards each anchor, down to 2^−depth of it.
    """
    cells, (x, w) = table.cells, _gauss(_POINTS)
    i, nodes, weights = table.panels, [np.zeros(0)], [np.zeros(0)]
    low, high = cells.low[i], cells.high[i]
    while len(i):
        q = cells.q[i]
        near, far = 2 * np.arcsin(np.sqrt(np.array([low, high]) ** q / 2))
        done = degree * (far - near) * np.sqrt(np.maximum(q / 2, 1)) <= _PHASE
        done &= (low > 0) | (high**q <= 2.0**-depth)
        j, half = i[done, None], (high - low)[done, None] / 2
        u = low[done, None] + half * (x + 1)
        offset = cells.anchor_low[j] + cells.length[j] * u ** cells.q[j]
        jacobian = cells.q[j] * np.abs(cells.length[j]) * u ** (cells.k[j] + cells.q[j] - 1)
        nodes.append((cells.anchor[j] - centre + offset).ravel())
        weights.append((half * w * jacobian * table.analytic_part(j, u)).ravel())
        i, low, high = np.tile(i[~done], 2), low[~done], high[~done]
        middle = (low + high) / 2
        low, high = np.concatenate([low, middle]), np.concatenate([middle, high])
    return DiscreteMeasure(np.concatenate(nodes), np.concatenate(weights))


def jacobi(
    density: DiscreteMeasure, atoms: DiscreteMeasure, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The first entries on and beside the diagonal. Beyond the end of a finite law they are 0."""
    a, b = np.zeros((2, count + 1))  # b[k] joins rows k − 1 and k, and b[0]² is the mass
    if len(density.nodes):
        _stieltjes(a, b, density)
    if len(atoms.nodes):
        _rotate_in(a, b, atoms)
    return a[:-1], b[1:]


def _stieltjes(a: np.ndarray, b: np.ndarray, rule: DiscreteMeasure) -> None:
    from scipy.linalg.blas import dnrm2  # which neither overflows nor underflows

    previous, following = np.zeros(len(rule.nodes)), np.sqrt(rule.weights)
    for k in range(len(a)):
        b[k] = dnrm2(following)
        current = following / b[k]
        following = rule.nodes * current - b[k] * previous
        a[k] = following @ current
        following -= a[k] * current
        previous = current


def _rotate_in(a: np.ndarray, b: np.ndarray, atoms: DiscreteMeasure) -> None:
    """Each atom is a new row, which rotations chase down the matrix.

    A rotation changes one a[k] and one b[k], so the atoms follow one another at a distance of one
    row, and all move at once. A row carries its diagonal entry, its bulge, and its last rotation.
    """
    number = len(atoms.nodes)
    rows = np.array([atoms.nodes, np.sqrt(atoms.weights), np.ones(number), np.zeros(number)])
    for time in range(1, number + len(a)):
        k = slice(max(time - number, 0), min(time, len(a)))
        moving = slice(k.start + number - time, k.stop + number - time)
        diagonal, bulge, c, s = rows[:, moving]
        kept, coupling, gap = c * b[k], -s * b[k], diagonal - a[k]
        b[k] = np.hypot(kept, bulge)
        idle = b[k] == 0
        c, s = (kept + idle) / (b[k] + idle), bulge / (b[k] + idle)
        turn = s * gap + 2 * c * coupling
        a[k] += s * turn
        rows[:, moving] = diagonal - s * turn, c * turn - coupling, c, s
