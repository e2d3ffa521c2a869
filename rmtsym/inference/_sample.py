"""A sample covariance, from a user's data or eigenvalues."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rmtsym._core.arrays import real_array
from rmtsym._core.errors import InvalidValueError, TooLargeError
from rmtsym._core.exact import integer
from rmtsym._core.sampling import MAX_SIDE

_FEW = 3  # rows that carry a column's variance, where a third of them do in a Gaussian column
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
    if x.ndim != 2 or len(x) < least[0] or x.shape[1] < least[1]:
        raise InvalidValueError(
            f"X must be a matrix with a row for each sample, and at least {least[0]} rows and "
            f"{least[1]} column{'s' * (least[1] > 1)}, got the shape {x.shape}."
        )
    if min(x.shape) > MAX_SIDE:
        raise TooLargeError(
            f"X has the shape {x.shape}, and its shorter side's limit is {MAX_SIDE}."
        )
    x = x - x[0] * bool(center)  # so that a large offset costs the mean no digits
    if not (unit := float(np.abs(x).max())):
        raise InvalidValueError("X does not vary, so it has no covariance.")
    x /= unit
    x -= x.mean(axis=0) * bool(center)
    return x, unit


def of_data(data: Any, center: bool) -> Sample:
    x, unit = deviations(data, center, (2, 1))
    if not 1e-140 < unit < 1e140:
        raise InvalidValueError(
            f"X has entries of size {unit:.3g}, whose squares overflow or underflow. Rescale it."
        )
    is_wide, varies = x.shape[1] > len(x), np.abs(x).max(axis=0) > 0
    values, vectors = np.linalg.eigh(x @ x.T if is_wide else x.T @ x)
    samples = len(x) - bool(center)
    rank = min(int((values > _noise(values)).sum()), samples)
    values, vectors = values[::-1][:rank], vectors[:, ::-1][:, :rank]
    vectors = x.T @ (vectors / np.sqrt(values)) if is_wide else vectors.copy()
    side = int(varies.sum()) if rank == samples else rank
    norms = np.einsum("ij,ij->i", x, x)
    squares = np.square(x, out=x)
    carriers = squares.sum(axis=0)[varies] ** 2 / np.einsum("ij,ij->j", squares, squares)[varies]
    is_sparse = bool(np.quantile(carriers, 0.05) < min(len(x) / 20, _FEW))
    values *= unit**2 / samples
    return Sample(values, side, samples, x.shape[1], vectors, varies, norms, is_sparse)


def of_eigenvalues(eigenvalues: Any, samples: Any) -> Sample:
    values, samples = real_array(eigenvalues, "eigenvalues"), integer(samples, "samples", least=1)
    if values.ndim != 1 or not values.size or not values.max() > 0:
        raise InvalidValueError(
            f"eigenvalues must be a list with some that are positive, got the shape {values.shape}."
        )
    values = np.sort(values)[::-1]
    single = 1e-6 * values[0]  # what single precision may leave of a 0
    if values[-1] < -single or (len(values) > samples and values[samples] > single):
        raise InvalidValueError(
            f"eigenvalues must be those of a covariance of {samples} samples, of which none is "
            f"negative and at most {samples} are positive. Got {(values > single).sum()} positive "
            f"ones, and the least {values[-1]:.3g}."
        )
    rank = min(int((values > _noise(values)).sum()), samples)
    if rank == samples - 1 < len(values) - 1:
        raise InvalidValueError(
            f"only {rank} eigenvalues are not 0, as when {samples} rows are centred. Pass "
            f"samples={rank}."
        )
    return Sample(values[:rank], len(values) if rank == samples else rank, samples, len(values))


def _noise(values: np.ndarray) -> float:
    return 4 * np.finfo(float).eps * len(values) ** 0.5 * values.max()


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
