"""Integrals against a tabulated density.

In each cell's own variable the density is a polynomial, so only the user's function can make
trouble. Parts are halved where it does. The rule includes its end points, so that a jump cannot
hide beside one; and the part at an anchor is halved until it is negligible, because the function
may be singular there, as a logarithm is at a hard edge.
"""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import legendre

from rmtsym._core.errors import ConvergenceError, TooLargeError
from rmtsym._numerics.density.panels import FADED, gauss
from rmtsym._numerics.density.table import Table

_POINTS = 25
_TOLERANCE = 2e-16  # for each part, as a share of ∫|f|
_ACCEPTABLE = 1e-10  # for the whole, when round-off in f stops the refinement
_NEAREST = 1e-280  # how close to an anchor a part may come
_UNDERFLOW = 1e-290  # and how close a node may
_CANCELLED = 1e-13  # a moment that is this fraction of the absolute one is 0 to round-off
_MAX_PARTS = 20_000
_MAX_ROUNDS = 400


def _lobatto(count: int) -> tuple[np.ndarray, np.ndarray]:
    """The Gauss–Lobatto rule on [0, 1]."""
    polynomial = legendre.Legendre.basis(count - 1)
    x = np.concatenate([[-1], polynomial.deriv().roots().real, [1]])
    return (x + 1) / 2, 1 / (count * (count - 1) * polynomial(x) ** 2)


_NODES, _WEIGHTS = _lobatto(_POINTS)
_INNER_NODES = np.maximum(_NODES, _NODES[1])  # f is not asked about an anchor itself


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
        j, power = i[:, None], (cells.k[i] + cells.q[i])[:, None]
        # At an anchor the nodes are those of u^power, in which the mass is evenly spread.
        at_anchor, width = (low == 0)[:, None], (high - low)[:, None]
        u = low[:, None] + width * np.where(at_anchor, _INNER_NODES ** (1 / power), _NODES)
        u = np.maximum(u, _UNDERFLOW ** (1 / np.abs(cells.q[j])))
        jacobian = np.where(at_anchor, width**power / power, width * u ** (power - 1))
        terms = function(table.position(j, u)) * jacobian * table.analytic_part(j, u)
        return np.array([terms, np.abs(terms)]) @ _WEIGHTS * np.abs(cells.q[i] * cells.length[i])

    i, low, high = _graded(table)
    whole = rule(i, low, high)[0]
    total, size, error = 0.0, 0.0, np.zeros(0)
    for _ in range(_MAX_ROUNDS):
        if not len(i):
            _require_faded(table, function, size)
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


def _require_faded(table: Table, function: Callable[[np.ndarray], np.ndarray], size: float) -> None:
    """Where a density fades out its table ends, and the integrand must have died out by then."""
    cells = table.cells
    for panel in table.fitted:
        if panel.low > 0 or panel.series.any():
            continue
        i = table.panels
        i = i[(cells.anchor[i] == float(panel.origin)) & (cells.length[i] == panel.length)]
        if not (i := i[cells.q[i] == panel.growth.q]).size:
            continue
        last = i[[np.argmin(cells.low[i])]]
        x = table.position(last, cells.low[last])
        # At an end other than 0 or infinity, round-off hides the density long before it fades.
        hidden = FADED if panel.origin == 0 or panel.growth.q < 0 else np.finfo(float).eps
        if (left := np.abs(function(x))[0] * hidden) > _ACCEPTABLE * size:
            raise ConvergenceError(
                f"the expectation does not converge near x = {x[0]:.6g}, where the density fades "
                f"out and the integrand may still add {left:.1e}. The integral may be infinite."
            )


def moment(table: Table, order: int, centre: float = 0.0) -> float:
    """∫ (x − centre)ᵏ μ(dx) with the atoms, where it is finite.

    In a tail the power of x joins the weight of Gauss's rule, so slow convergence does no harm.
    """
    cells, total, size = table.cells, 0.0, 0.0
    for x, mass in table.atoms.items():
        total += float(mass) * (float(x) - centre) ** order
    for i in table.panels:
        k, q, low, width = cells.k[i], cells.q[i], cells.low[i], cells.high[i] - cells.low[i]
        growth = min(q, 0) * order
        exponent = k + q - 1 + growth if low == 0 else 0.0
        share, weights = gauss(_POINTS + int(abs(q) * order) // 2 + 8, exponent)
        u, anchor = low + width * share, cells.anchor[i] - centre + cells.anchor_low[i]
        with np.errstate(over="ignore", invalid="ignore"):
            powers = (anchor * u ** -min(q, 0) + cells.length[i] * u ** max(q, 0)) ** order
            terms = powers * table.analytic_part(np.full(len(u), i), u) * weights
            terms *= u ** (k + q - 1 + growth - exponent) * width ** (exponent + 1)
        terms *= abs(q * cells.length[i])
        total, size = total + terms.sum(), size + np.abs(terms).sum()
    if not np.isfinite(size):
        raise TooLargeError(f"moment {order} is past the range of a double. Ask for a lower one.")
    _require_faded(table, lambda x: (x - centre) ** order, size)
    return float(total if abs(total) > _CANCELLED * size else 0)
