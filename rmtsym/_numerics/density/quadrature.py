"""Integrals against a tabulated density.

In each cell's own variable the density is a polynomial, so only the user's function can make
trouble. Parts are halved where it does. The rule includes its end points, so that a jump cannot
hide beside one; and the part at an anchor is halved until it is negligible, because the function
may be singular there, as a logarithm is at a hard edge.
"""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import legendre

from rmtsym._core.errors import ConvergenceError
from rmtsym._numerics.density.table import Table

_POINTS = 25
_TOLERANCE = 2e-16  # for each part, as a share of ∫|f|
_ACCEPTABLE = 1e-10  # for the whole, when round-off in f stops the refinement
_NEAREST = 1e-280  # how close to an anchor a part may come
_MAX_PARTS = 20_000
_MAX_ROUNDS = 400


def _lobatto(count: int) -> tuple[np.ndarray, np.ndarray]:
    """The Gauss–Lobatto rule on [0, 1]."""
    polynomial = legendre.Legendre.basis(count - 1)
    x = np.concatenate([[-1], polynomial.deriv().roots().real, [1]])
    return (x + 1) / 2, 1 / (count * (count - 1) * polynomial(x) ** 2)


_NODES, _WEIGHTS = _lobatto(_POINTS)


def _graded(table: Table) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The first parts: the panels, with those at anchors already halved as a smooth f needs."""
    cells, i = table.cells, table.panels
    low, high, power, q = cells.low[i], cells.high[i], cells.k[i] + cells.q[i], np.abs(cells.q[i])
    octaves = np.log2(high) + np.minimum(56 / power, -np.log2(_NEAREST) / q - 1)
    counts = 1 + np.where(low == 0, octaves.clip(min=0), 0).astype(int)
    owner = np.repeat(np.arange(len(i)), counts)
    left = np.cumsum(counts)[owner] - 1 - np.arange(len(owner))  # halvings still to come
    ends = high[owner] * 0.5 ** (counts[owner] - 1 - left)
    return i[owner], np.where(left > 0, ends / 2, low[owner]), ends


def integrate(table: Table, function: Callable[[np.ndarray], np.ndarray]) -> complex:
    """∫ f over the continuous part."""
    cells = table.cells

    def rule(i: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        u = low[:, None] + (high - low)[:, None] * _NODES
        j = i[:, None]
        u = np.where(u > 0, u, u[:, 1:2])  # f is not asked about the anchor itself
        jacobian = np.abs(cells.q[j] * cells.length[j]) * u ** (cells.k[j] + cells.q[j] - 1)
        terms = function(table.position(j, u)) * jacobian * table.analytic_part(j, u)
        return np.array([terms, np.abs(terms)]) @ _WEIGHTS * (high - low)

    i, low, high = _graded(table)
    whole = rule(i, low, high)[0]
    total, size, error = 0.0, 0.0, np.zeros(0)
    for _ in range(_MAX_ROUNDS):
        if not len(i):
            return total
        middle = (low + high) / 2
        left, right = np.hsplit(rule(np.tile(i, 2), np.r_[low, middle], np.r_[middle, high]), 2)
        value, weight = left[0] + right[0], (left[1] + right[1]).real
        open_end = (low == 0) & (middle ** np.abs(cells.q[i]) >= _NEAREST)
        error = np.where(open_end, weight, np.abs(value - whole))
        scale = size + weight.sum()
        done = (error <= _TOLERANCE * scale + 1e-14 * weight) | (middle <= low) | (middle >= high)
        if len(i) > _MAX_PARTS and error.sum() <= _ACCEPTABLE * scale:
            done[:] = True
        total, size = total + value[done].sum(), size + weight[done].sum()
        go = ~done
        i, whole = np.tile(i[go], 2), np.concatenate([left[0][go], right[0][go]])
        low, high = np.concatenate([low[go], middle[go]]), np.concatenate([middle[go], high[go]])
        error = np.tile(error[go], 2)
        if len(i) > 2 * _MAX_PARTS or (high ** np.abs(cells.q[i]) < _NEAREST).any():
            break
    worst = np.argmax(error)
    x = float(table.position(i[worst], high[worst]))
    raise ConvergenceError(
        f"the expectation does not converge near x = {x:.6g}, where its error is still "
        f"{error[worst]:.1e}. The integral may be infinite, or f too rough."
    )
