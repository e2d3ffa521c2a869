"""Extreme eigenvalues of many Gaussian matrices, with E|entry|² = 1."""

import numpy as np

from rmtsym._core.errors import TooLargeError
from rmtsym.ensembles import _hermite, _laguerre

_MAX_ROWS = 2000


def wigner(side: int, beta: int, count: int, rng: np.random.Generator) -> np.ndarray:
    rows = _checked(_corner(side))
    return np.array([_one(*_hermite(side, beta, rng, rows), rows - 1) for _ in range(count)])


def wishart(
    side: int, samples: int, beta: int, smallest: bool, count: int, rng: np.random.Generator
) -> np.ndarray:
    shorter, longer = sorted((side, samples))
    rows = _checked(shorter if smallest else _corner(shorter))
    matrices = (_laguerre(shorter, float(longer), beta, rng, rows) for _ in range(count))
    return np.array([_one(*matrix, 0 if smallest else rows - 1) for matrix in matrices])


def _corner(side: int) -> int:
    """The top eigenvector of a tridiagonal model decays like Airy's function, within these rows."""
    return min(side, int(11 * side ** (1 / 3)))


def _checked(rows: int) -> int:
    if rows > _MAX_ROWS:
        raise TooLargeError(
            f"each draw needs a tridiagonal matrix of {rows} rows, and the limit is {_MAX_ROWS}. "
            f"Simulate a smaller side, or use rvs."
        )
    return rows


def _one(diagonal: np.ndarray, beside: np.ndarray, index: int) -> float:
    from scipy.linalg import eigvalsh_tridiagonal  # slow to import

    return eigvalsh_tridiagonal(diagonal, beside, "i", (index, index), check_finite=False)[0]
