"""The physical solution of a pencil that need not be Hermitian, or the news that it is singular.

`PencilEquation.spread` tells that solution from all others, so any route to it will do. The quick
one adds iη to each inverted matrix and lowers η. The sure one lowers η in the Hermitised equation,
but loses its digits sooner. Both work on the balanced pencil, so no threshold depends on units.
"""

from typing import NamedTuple

import numpy as np

from rmtsym._numerics.pencil.balance import BalancedEquation
from rmtsym._numerics.pencil.equation import PencilEquation
from rmtsym._numerics.pencil.fixed_point import Solved

_ERROR = 1e-6  # the most that the error of an inverse's trace may be, relative to its size
_MARGIN = 1e-7  # by which the spectral radius must be below 1
_JOLT = 16  # round-offs, which is a change that rounding cannot swallow
_STEADY = 1e-3  # the most that such a change may move the size of a bounded inverse, relatively
_LOWEST = 1e-30  # the η at which the quick route ends, and so about the least ridge that it sees


class Found(NamedTuple):
    """The physical solution, in the pencil's own units."""

    g: np.ndarray  # with its border
    unknowns: np.ndarray
    gain: np.ndarray  # from a residual to Newton's step
    drift: np.ndarray  # how far round-off in the pencil moves each unknown
    sizes: np.ndarray  # the natural size of each entry of G
    units: np.ndarray  # and that of each unknown
    live: np.ndarray  # False for an unknown that the pencil's structure makes 0


def inverse_traces(equation: PencilEquation, constant: np.ndarray) -> Found | None:
    """The solution, or None if the pencil has no bounded inverse."""
    balanced = BalancedEquation(equation, constant)
    rows, columns = balanced.rows, balanced.columns
    noise = sum(abs(e.weight) * max(e.sides) ** 0.5 for e in balanced.gaussians)
    noise += sum(abs(rule.shift) + rule.unit for *_, rule in balanced.uses)
    top = np.array([4 * (np.linalg.norm(balanced.constant, 2) + noise)])
    with np.errstate(all="ignore"):
        solved = _quickly(balanced, top) or _surely(balanced, top)
    if solved is None:
        return None
    sizes = columns[:, None] / rows
    units = rows[equation.terms.row] / columns[equation.terms.column]
    gain = units[:, None] * solved.gain[0] / units
    drift = np.abs(solved.tangent[0]) * units
    g, unknowns = solved.g[0] * sizes, solved.unknowns[0] * units
    return Found(g, unknowns, gain, drift, sizes, units, balanced.live)


def _quickly(equation: BalancedEquation, top: np.ndarray) -> Solved | None:
    ridge, path = 1j * np.diag(np.isin(range(equation.size), equation.loops)), [equation.far[None]]

    def verdict(i: np.ndarray, y: np.ndarray, solved: Solved) -> tuple[np.ndarray, np.ndarray]:
        path.append(solved.unknowns)
        still = np.abs(y * solved.tangent) <= 1e-6 * np.abs(solved.unknowns) + 1e-30
        return y > 0, still.all(axis=1) & ((y * top < 1e-3) | (not equation.loops))

    equation.descend(equation.constant[None], ridge, top, np.array([_LOWEST]), path[0], verdict)
    return _settled(equation, path[-1])


def _surely(equation: BalancedEquation, top: np.ndarray) -> Solved | None:
    n, constant, doubled, found = equation.size, equation.constant, equation.hermitised(), None
    both = np.block([[0 * constant, constant], [constant.conj().T, 0 * constant]])[None]
    ridge = 1j * np.eye(2 * n)

    def verdict(i: np.ndarray, y: np.ndarray, solved: Solved) -> tuple[np.ndarray, np.ndarray]:
        nonlocal found
        g = solved.g[:, : 2 * n, : 2 * n]
        signs = np.linalg.eigvalsh((g - g.conj().mT) / 2j)
        physical = doubled.spread(both + y * ridge, solved.unknowns) < 1 + 1e-3
        physical &= signs.max() <= -1e-3 * signs.min()
        if physical[0] and y[0] * np.abs(g[0, :n, :n]).max() < np.abs(g[0, n:, :n]).max():
            found = _settled(equation, equation.halved(g[:, n:, :n], solved.unknowns))
        return physical, np.array([found is not None])

    doubled.descend(both, ridge, top, 1e-15 / top, doubled.far, verdict)
    return found


def _settled(equation: BalancedEquation, start: np.ndarray) -> Solved | None:
    """The solution that Newton's method finds from a start, if it is the physical one."""
    constant, rounding = equation.constant, _rounding(equation)
    solved = equation.newton(constant[None], start * equation.live, rounding)
    if solved.good[0]:
        solved = equation.newton(constant[None], solved.unknowns + solved.step, rounding)
    if not (solved.good[0] and equation.spread(constant[None], solved.unknowns)[0] < 1 - _MARGIN):
        return None
    # A spectrum that just reaches 0 sends an inverse off to infinity, and round-off may halt it on
    # the way. Then its size is no longer the same after a little more round-off.
    unknowns = solved.unknowns[0]
    nearby = constant + _JOLT * rounding, unknowns + _JOLT * solved.tangent[0]
    for row in equation.loops:
        size = equation.inverse_size(constant, unknowns, row)
        _, _, (error,) = equation.entry(solved, (row, row), rounding)
        change = abs(equation.inverse_size(*nearby, row) - size)
        if not (error <= _ERROR * size and change < _STEADY * size):
            return None
    return solved


def _rounding(equation: BalancedEquation) -> np.ndarray:
    """A change of the pencil as large as round-off, with phases that keep it from cancelling."""
    sizes = np.abs(equation.constant)
    for rows, columns, rule in equation.uses:
        sizes[rows, columns] += rule.size
    phases = np.exp(1j * np.arange(sizes.size).reshape(sizes.shape) ** 2)
    return np.finfo(float).eps / 2 * sizes * phases
