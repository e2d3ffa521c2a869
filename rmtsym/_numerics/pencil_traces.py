"""The physical solution of a pencil that need not be Hermitian, or the news that it is singular.

With iη added, the equation of [[0, P], [P*, 0]] has one solution with Im G < 0 (Helton, Rashid Far
& Speicher 2007). A solution of P's own equation is the limit of that one, and so physical, just if
the positive map that gives its diagonal blocks to first order in η has a spectral radius below 1.

With that test, any route will do. The quick one adds iη to each inverted matrix and lowers η. The
sure one lowers η in the Hermitised equation, but loses its digits sooner.
"""

import numpy as np

from rmtsym._numerics.pencil import PencilEquation

_MAX_NEWTON = 12
_LARGEST = 1e12  # normalised trace of an inverse
_MARGIN = 1e-7  # by which the spectral radius must be below 1


def inverse_traces(
    equation: PencilEquation, constant: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """G and the unknowns, or None if the pencil has no bounded inverse."""
    n, doubled = equation.size, equation.hermitised()
    found: list[tuple[np.ndarray, np.ndarray]] = []

    def constants(i: np.ndarray, y: np.ndarray) -> np.ndarray:
        return _doubled(constant) + 1j * y[:, None, None] * np.eye(2 * n)

    def verdict(i: np.ndarray, y: np.ndarray, unknowns: np.ndarray) -> tuple[np.ndarray, ...]:
        g = np.nan_to_num(doubled.resolvent(constants(i, y), unknowns))
        signs = [np.linalg.eigvalsh((m - m.conj().mT) / 2j) for m in (g, doubled.energy(unknowns))]
        physical = all(s.max() <= -1e-3 * s.min() for s in signs)
        if physical and y[0] * np.abs(g[0, :n, :n]).max() < np.abs(g[0, n:, :n]).max():
            start = equation.read(g[:, n:, :n])
            for own, both, uses in zip(equation.blocks, doubled.blocks, equation.uses, strict=True):
                p = len(uses.rows)
                start[0, own] = unknowns[0, both].reshape(2 * p, 2 * p)[:p, :p].ravel()
            found.extend(_settled(equation, doubled, constant, start))
        return np.array([physical]), np.array([bool(found)])

    noise = sum(abs(e.weight) * max(e.sides) ** 0.5 for e in equation.gaussians)
    top = 4 * (np.linalg.norm(constant, 2) + noise)
    ends, ridge = (
        (np.array([top]), np.array([1e-15 / top])),
        np.diag(np.isin(range(n), equation.loops)),
    )
    with np.errstate(all="ignore"):
        start, _ = equation.descend(
            lambda i, y: constant + 1j * y[:, None, None] * ridge,
            *ends,
            lambda i, y, _: (y > 0, y < 0),
        )
        found.extend(_settled(equation, doubled, constant, start))
        if not found:
            doubled.descend(constants, *ends, verdict)
    return found[0] if found else None


def _doubled(matrix: np.ndarray) -> np.ndarray:
    return np.block([[0 * matrix, matrix], [matrix.conj().T, 0 * matrix]])


def _settled(
    equation: PencilEquation, doubled: PencilEquation, constant: np.ndarray, unknowns: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """The solution that Newton's method finds from a start, if it is the physical one."""
    for _ in range(_MAX_NEWTON):
        step = equation.step(constant[None], unknowns)
        unknowns = unknowns + step
        sizes = np.abs(unknowns)
        if not (np.abs(step) > 1e-8 * sizes + 1e-13 * sizes.max(initial=0)).any():
            break
    else:
        return []
    (before,) = equation.resolvent(constant[None], unknowns)
    unknowns = unknowns + equation.step(constant[None], unknowns)
    (g,) = equation.resolvent(constant[None], unknowns)
    # An atom at 0 sends an inverse off to infinity, and round-off may halt it on the way.
    inverses, moved = (np.abs(np.diag(m)[[*equation.loops]]) for m in (g, g - before))
    if not (moved <= 1e-7 * inverses + 1e-13).all() or (inverses > _LARGEST).any():
        return []
    both = doubled.read(_doubled(g.conj().T)[None])
    for own, block, uses in zip(equation.blocks, doubled.blocks, equation.uses, strict=True):
        s = unknowns[0, own].reshape(len(uses.rows), -1)
        both[0, block] = np.block([[s, 0 * s], [0 * s, s.conj().T]]).ravel()
    slopes = doubled.linearised(_doubled(constant)[None], both)[1][0]
    spread = slopes[np.ix_(doubled.diagonal, doubled.diagonal)]
    if not (np.isfinite(g).all() and np.isfinite(spread).all()):
        return []
    stable = np.abs(np.linalg.eigvals(spread)).max(initial=0) < 1 - _MARGIN
    return [(g, unknowns[0])] * bool(stable)
