"""What the simulations of spikes have in common."""

from typing import Any, NamedTuple

import numpy as np

from rmtsym._core.errors import InvalidValueError


class Draw(NamedTuple):
    """One random matrix with some spikes in it."""

    eigenvalues: np.ndarray
    ranks: np.ndarray  # of each spike's eigenvalue, by interlacing and not by its prediction
    cosines: dict[str, np.ndarray]  # by overlap: direction i against spike j's eigenvector


class Outliers(NamedTuple):
    """One spike's eigenvalue in many matrices that differ only in its direction."""

    locations: np.ndarray
    cosines: dict[str, np.ndarray]  # by overlap


def updated(
    diagonal: np.ndarray, vectors: np.ndarray, sign: float, rank: int
) -> tuple[np.ndarray, np.ndarray]:
    """One eigenvalue of diag(d) ± wwᵀ and its unit eigenvector, for each column w of the vectors.

    The diagonal is sorted, and ``rank`` counts from its low end. By interlacing, the eigenvalue is
    the one root of Σ wᵢ²/(λ − dᵢ) = ±1 between two neighbours on the diagonal, and the eigenvector
    is along wᵢ/(λ − dᵢ). That takes O(n) operations for each w, where a matrix would take O(n³).
    """
    from scipy.optimize.elementwise import find_root  # slow to import

    weights = vectors.T**2
    reach = 2 * weights.sum(axis=1).max()
    low, high = np.r_[diagonal[0] - reach, diagonal, diagonal[-1] + reach][rank + (sign > 0) :][:2]
    step = np.spacing(max(abs(low), abs(high)) or reach)
    inside = low + step, high - step

    def excess(x: np.ndarray, which: np.ndarray) -> np.ndarray:
        """Made finite at the poles, which are the ends of the bracket."""
        total = (weights[which] / (x.clip(*inside)[:, None] - diagonal)).sum(axis=1)
        return np.select([x <= low, x >= high], [np.pi / 2, -np.pi / 2], np.arctan(total - sign))

    roots = find_root(excess, (low, high), args=(np.arange(len(weights)),)).x.clip(*inside)
    return roots, unit(vectors / (roots - diagonal[:, None]))


def inner(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The inner product of each column with its counterpart."""
    return np.einsum("ij,ij->j", first, second)


def unit(vectors: np.ndarray) -> np.ndarray:
    """Columns of length 1, or of length 0 if they were so."""
    return vectors / np.fmax(np.linalg.norm(vectors, axis=0), np.finfo(float).tiny)


def positions(strengths: np.ndarray) -> np.ndarray:
    """Each one's place in increasing order."""
    return strengths.argsort(kind="stable").argsort()


def sample_count(n: int, ratio: Any, spikes: int) -> int:
    if (samples := round(float(n / ratio))) <= spikes:
        raise InvalidValueError(
            f"n={n} and ratio={ratio} leave {samples} samples, too few. Use a larger n."
        )
    return samples
