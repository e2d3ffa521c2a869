"""Draw the sum of the outer products of samples that fall into groups."""

import numpy as np

from rmtsym import ensembles
from rmtsym._core.sampling import ENTRIES

_BLOCK = 2**22  # entries drawn at once


def scatter(
    roots: np.ndarray, sizes: np.ndarray, copies: int, rng: np.random.Generator, entries: str
) -> np.ndarray:
    """YᵀY, where ``sizes[a]`` rows have the covariance roots[a]² ⊗ the identity of side ``copies``.

    A root is a symmetric matrix, or a diagonal.
    """
    side = roots.shape[1]
    n = side * copies

    def coloured(rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
        y = rows.reshape(len(rows), side, copies)
        if roots.ndim == 2:
            return (y * roots[groups, :, None]).reshape(rows.shape)
        result = np.empty_like(y)
        for a in np.unique(groups):
            result[groups == a] = np.tensordot(y[groups == a], roots[a], (1, 0)).mT
        return result.reshape(rows.shape)

    total, many = np.zeros((n, n)), sizes > 2 * n
    for a in np.flatnonzero(many):  # a Wishart matrix is quicker to draw than so many rows
        white = sizes[a] * ensembles.wishart(n, n / sizes[a], rng, entries=entries)
        total += coloured(coloured(white, np.full(n, a)).T, np.full(n, a))
    rest = np.repeat(np.flatnonzero(~many), sizes[~many])
    for groups in np.array_split(rest, 1 + len(rest) * n // _BLOCK):
        y = coloured(ENTRIES[entries](rng, (len(groups), n)), groups)
        total += y.T @ y
    return total
