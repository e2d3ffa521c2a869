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
from rmtsym._numerics.table import Table

_POINTS = 25
_TOLERANCE = 2e-16  # for each part, as a share of ∫|f|
_ACCEPTABLE = 1e-10  # for the whole, when round-off in f stops the refinement
_NEAREST = 1e-280  # how close to an anchor a part may come
_MAX_PARTS = 20_000
_MAX_ROUNDS = 400


def _lobatto(count: int) -> tuple[np.ndarray, np.ndarray]:
    """The Gauss–Lobatto rule on [0, 1]."""
    polynomial = legendre.Legendre.basis(count - 1)
    x = np.concatenate([[-1], polynomial.deriv().roots(), [1]])
    return (x + 1) / 2, 1 / (count * (count - 1) * polynomial(x) ** 2)


_NODES, _WEIGHTS = _lobatto(_POINTS)


def integrate(table: Table, function: Callable[[np.ndarray], np.ndarray]) -> complex:
    """∫ f over the continuous part."""
    cells = table.cells

    def rule(i: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        u = low[:, None] + (high - low)[:, None] * _NODES
        j = np.broadcast_to(i[:, None], u.shape)
        u = np.where(u > 0, u, u[:, 1:2])  # f is not asked about the anchor itself
        jacobian = np.abs(cells.q[j] * cells.length[j]) * u ** (cells.k[j] + cells.q[j] - 1)
        terms = function(table.position(j, u)) * jacobian * table.analytic_part(j, u)
        return np.array([terms, np.abs(terms)]) @ _WEIGHTS * (high - low)

    i = table.panels
    low, high = cells.low[i], cells.high[i]
    whole = rule(i, low, high)[0]
    total, size, error = 0.0, 0.0, np.zeros(0)
    for _ in range(_MAX_ROUNDS):
        if not len(i):
            return total
        middle = (low + high) / 2
        left, right = rule(i, low, middle), rule(i, middle, high)
        value, weight = left[0] + right[0], (left[1] + right[1]).real
        error = np.where(low == 0, weight, np.abs(value - whole))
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
