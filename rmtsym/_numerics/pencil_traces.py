"""The physical solution of a pencil that need not be Hermitian, or the news that it is singular.

`PencilEquation.spread` tells that solution from all others, so any route to it will do. The quick
one adds iη to each inverted matrix and lowers η. The sure one lowers η in the Hermitised equation,
but loses its digits sooner.
"""

import numpy as np

from rmtsym._numerics.pencil import PencilEquation, Solved

_LARGEST = 1e12  # normalised trace of an inverse
_ERROR = 1e-6  # the most that the cautious estimate of its relative error may be
_MARGIN = 1e-7  # by which the spectral radius must be below 1

Found = tuple[np.ndarray, np.ndarray]


def inverse_traces(equation: PencilEquation, constant: np.ndarray) -> Found | None:
    """G with its border, and the unknowns; or None if the pencil has no bounded inverse."""
    noise = sum(abs(e.weight) * max(e.sides) ** 0.5 for e in equation.gaussians)
    noise += sum(abs(rule.shift) + rule.unit for *_, rule in equation.uses)
    top = np.array([4 * (np.linalg.norm(constant, 2) + noise)])
    with np.errstate(all="ignore"):
        return _quickly(equation, constant, top) or _surely(equation, constant, top)


def _quickly(equation: PencilEquation, constant: np.ndarray, top: np.ndarray) -> Found | None:
    ridge, path = 1j * np.diag(np.isin(range(equation.size), equation.loops)), [equation.far[None]]

    def verdict(i: np.ndarray, y: np.ndarray, solved: Solved) -> tuple[np.ndarray, np.ndarray]:
        path.append(solved.unknowns)
        still = np.abs(y * solved.tangent) <= 1e-6 * np.abs(solved.unknowns) + 1e-30
        return y > 0, still.all(axis=1) & (y * top < 1e-3)

    equation.descend(constant[None], ridge, top, 1e-15 / top, path[0], verdict)
    return _settled(equation, constant, path[-1])


def _surely(equation: PencilEquation, constant: np.ndarray, top: np.ndarray) -> Found | None:
    n, doubled, found = equation.size, equation.hermitised(), None
    both = np.block([[0 * constant, constant], [constant.conj().T, 0 * constant]])[None]
    ridge = 1j * np.eye(2 * n)

    def verdict(i: np.ndarray, y: np.ndarray, solved: Solved) -> tuple[np.ndarray, np.ndarray]:
        nonlocal found
        g = solved.g[:, : 2 * n, : 2 * n]
        signs = np.linalg.eigvalsh((g - g.conj().mT) / 2j)
        physical = doubled.spread(both + y * ridge, solved.unknowns) < 1 + 1e-3
        physical &= signs.max() <= -1e-3 * signs.min()
        if physical[0] and y[0] * np.abs(g[0, :n, :n]).max() < np.abs(g[0, n:, :n]).max():
            start = equation.gaussian_terms(g[:, n:, :n])
            for own, block, uses in zip(
                equation.blocks, doubled.blocks, equation.uses, strict=True
            ):
                p = len(uses.rows)
                start[0, own] = solved.unknowns[0, block].reshape(2 * p, 2 * p)[:p, :p].ravel()
            found = _settled(equation, constant, start)
        return physical, np.array([found is not None])

    doubled.descend(both, ridge, top, 1e-15 / top, doubled.far, verdict)
    return found


def _settled(equation: PencilEquation, constant: np.ndarray, start: np.ndarray) -> Found | None:
    """The solution that Newton's method finds from a start, if it is the physical one."""
    still = 0 * constant
    solved = equation.newton(constant[None], start, still)
    if solved.good[0]:
        solved = equation.newton(constant[None], solved.unknowns + solved.step, still)
    if not (solved.good[0] and equation.spread(constant[None], solved.unknowns)[0] < 1 - _MARGIN):
        return None
    # An atom at 0 sends an inverse off to infinity, and round-off may halt it on the way.
    for row in equation.loops:
        (value,), _, (error,) = equation.entry(solved, (row, row), still)
        if not (error <= _ERROR * abs(value) + 1e-13 and abs(value) <= _LARGEST):
            return None
    return solved.g[0], solved.unknowns[0]
