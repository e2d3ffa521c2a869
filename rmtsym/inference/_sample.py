"""A sample covariance, from a user's data or eigenvalues."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rmtsym._core.arrays import real_array
from rmtsym._core.errors import InvalidValueError
from rmtsym._core.exact import integer
from rmtsym._core.samples import (
    covariance_spectrum,
    eigenvalue_roundoff,
    require_shape,
    require_squarable,
)

_FEW = 3  # rows that carry a column's variance, where a third of them do in a Gaussian column
_LEADING, _MEMORY = 5, 0.2  # components, and the correlation of rows that widens a spectrum by 8%
LEAST_SIDE = 10  # of a matrix whose spectrum says something of its law


@dataclass(frozen=True)
class Sample:
    """``side`` leaves out the columns that are constant, or are combinations of others."""

    eigenvalues: np.ndarray  # those that are not 0, largest first
    side: int
    samples: int
    columns: int
    vectors: np.ndarray | None = None  # a column for each of the eigenvalues
    varies: np.ndarray | None = None
    norms: np.ndarray | None = None  # the squares of those of the rows, in any unit
    is_sparse: bool = False  # whether a twentieth of the columns each rest on a few rows
    repeats: int = 0  # the columns that repeat others, and that the rank does not show
    memory: float = 0  # the correlation of each row with the next, if that is beyond chance

    def matrix(self, values: np.ndarray) -> np.ndarray:
        """With these eigenvalues. Those beyond the sample's are equal, and fill its null space."""
        if self.vectors is None or self.varies is None:
            raise InvalidValueError("a matrix needs eigenvectors. Pass X in place of eigenvalues.")
        count = len(self.eigenvalues)
        rest = values[-1] * (len(values) > count)
        result = (self.vectors * (values[:count] - rest)) @ self.vectors.T
        result[np.diag_indices_from(result)] += rest * self.varies
        return (result + result.T) / 2


def deviations(data: Any, center: bool, least: tuple[int, int]) -> tuple[np.ndarray, float]:
    """A matrix of at least this shape, less its mean if asked: over its largest entry, and that."""
    x = real_array(data, "X")
    require_shape(x, least)
    x = x - x[0] * bool(center)  # so that a large offset costs the mean no digits
    if not (unit := float(np.abs(x).max())):
        raise InvalidValueError("X does not vary, so it has no covariance.")
    x /= unit
    x -= x.mean(axis=0) * bool(center)
    return x, unit


def of_data(data: Any, center: bool) -> Sample:
    x, unit = deviations(data, center, (2, 1))
    require_squarable(unit)
    is_wide, varies = x.shape[1] > len(x), np.abs(x).max(axis=0) > 0
    values, vectors = np.linalg.eigh(x @ x.T if is_wide else x.T @ x)
    samples = len(x) - bool(center)
    rank = min(int((values > eigenvalue_roundoff(values)).sum()), samples)
    values, vectors = values[::-1][:rank], vectors[:, ::-1][:, :rank]
    vectors = x.T @ (vectors / np.sqrt(values)) if is_wide else vectors.copy()
    if rank < min(samples, varies.sum()):
        _require_like_units(np.einsum("ij,ij->j", x, x), varies, eigenvalue_roundoff(values))
    # Wide data that fall a little short of full rank have rows that depend on others.
    is_full = rank == samples or (varies.sum() > samples and 2 * rank > samples)
    side, repeats = (int(varies.sum()), _repeats(x[:, varies])) if is_full else (rank, 0)
    memory = _memory(x, values, vectors)
    norms = np.einsum("ij,ij->i", x, x)
    squares = np.square(x, out=x)
    carriers = squares.sum(axis=0)[varies] ** 2 / np.einsum("ij,ij->j", squares, squares)[varies]
    is_sparse = bool(np.quantile(carriers, 0.05) < min(len(x) / 20, _FEW))
    values *= unit**2 / samples
    samples = rank if is_full else samples
    return Sample(
        values, side, samples, x.shape[1], vectors, varies, norms, is_sparse, repeats, memory
    )


def _require_like_units(energies: np.ndarray, varies: np.ndarray, roundoff: float) -> None:
    if (is_lost := varies & (energies < roundoff)).sum() > varies.sum() / 20:
        raise InvalidValueError(
            f"the variance of column {energies.argmax()} of X is "
            f"{energies.max() / np.median(energies[is_lost]):.1g} times that of {is_lost.sum()} "
            f"others, which are lost in its round-off. Drop it, or give the columns like units."
        )


def _repeats(x: np.ndarray) -> int:
    """Data on a coarse grid are passed over, as their columns repeat by chance."""
    if len(x) < 30 and len(np.unique(x[:, 0])) < len(x):
        return 0
    dense = x[:, (x != np.median(x, axis=0)).mean(axis=0) > 0.3]
    return dense.shape[1] - np.unique(dense, axis=1).shape[1]


def _memory(x: np.ndarray, values: np.ndarray, vectors: np.ndarray) -> float:
    """The leading components are left out, since rows that are sorted by class move those."""
    lead = min(len(values) // 2, _LEADING)
    scores, rest = x @ vectors[:, :lead], values[lead:]
    correlation = (np.vdot(x[1:], x[:-1]) - np.vdot(scores[1:], scores[:-1])) / rest.sum()
    chance = np.linalg.norm(rest) / rest.sum() / len(x) ** 0.5 + (1 + lead) / len(x) / 5
    return float(correlation) if abs(correlation) > max(5 * chance, _MEMORY) else 0.0


def of_eigenvalues(eigenvalues: Any, samples: Any) -> Sample:
    samples = integer(samples, "samples", least=1)
    values, rank = covariance_spectrum(eigenvalues, samples, "eigenvalues")
    if rank == samples - 1 < len(values) - 1:
        raise InvalidValueError(
            f"only {rank} eigenvalues are not 0, as when {samples} rows are centred. Pass "
            f"samples={rank}."
        )
    return Sample(values[:rank], len(values) if rank == samples else rank, samples, len(values))


def checked_spectrum(eigenvalues: Any) -> np.ndarray:
    """Those of any symmetric matrix, rising."""
    values = real_array(eigenvalues, "eigenvalues")
    if values.ndim != 1 or len(values) < LEAST_SIDE:
        raise InvalidValueError(
            f"eigenvalues must be a list of at least {LEAST_SIDE}, got the shape {values.shape}."
        )
    if not np.ptp(values) > 1e-12 * np.abs(values).max():
        raise InvalidValueError(f"eigenvalues must not all be equal, got {values[0]} for each.")
    return np.sort(values)
