"""What the simulations of spikes have in common."""

from typing import Any, NamedTuple

import numpy as np

from rmtsym._core.errors import InvalidValueError


class Draw(NamedTuple):
    """One random matrix with some spikes in it."""

    eigenvalues: np.ndarray
    ranks: np.ndarray  # of each spike's eigenvalue, by interlacing and not by its prediction
    cosines: dict[str, np.ndarray]  # by overlap: direction i against spike j's eigenvector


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
