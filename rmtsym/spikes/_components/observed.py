"""What the user holds: data, a covariance or its eigenvalues, as one matrix."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse

from rmtsym._core.arrays import real_or_complex_array
from rmtsym._core.errors import InvalidValueError, TooLargeError
from rmtsym._core.samples import (
    SINGLE_ZERO,
    covariance_spectrum,
    require_shape,
    require_squarable,
)
from rmtsym._core.sampling import MAX_SIDE

_MAX_ENTRIES = 400_000_000  # of a sparse matrix, which centring makes dense
_DISPERSION = 30  # the variance over the mean, past which values on a grid are rounded measurements
ROWS, COLUMNS = 0, 1


@dataclass(frozen=True)
class Observed:
    """The sample covariance is unit²·matrixᴴ·matrix/samples."""

    matrix: np.ndarray  # without the constant columns; for eigenvalues, just its diagonal
    unit: float
    varies: np.ndarray  # which of the user's columns are not constant
    samples: int
    rounding: float = 0  # the error of an entry of the matrix
    mean: np.ndarray | None = None  # of each of the user's columns, if there are rows
    is_counts: bool = False  # raw, or with standardised columns
    labels: Any = None  # the class, the index and the columns of a DataFrame

    @property
    def axes(self) -> tuple[int, ...]:
        """Those along which the lines of the matrix are the user's own."""
        return () if self.matrix.ndim == 1 else (COLUMNS,) if self.mean is None else (ROWS, COLUMNS)

    @property
    def may_be_counts(self) -> bool:
        """Counts that were scaled or transformed still have no negative value."""
        if self.is_counts or self.mean is None or np.iscomplexobj(self.matrix):
            return self.is_counts
        return bool((self.matrix.min(axis=0) + self.mean[self.varies] / self.unit > -1e-9).all())

    @property
    def is_standardised(self) -> bool:
        return bool(self.axes) and _are_equal(np.linalg.norm(self.matrix, axis=0))


def of_data(data: Any) -> Observed:
    if issparse(data) and data.shape[0] * data.shape[-1] > _MAX_ENTRIES:
        raise TooLargeError(
            f"X is sparse with the shape {data.shape}, and centring makes it dense. The limit is "
            f"{_MAX_ENTRIES:,} entries: pass fewer rows or columns."
        )
    x = real_or_complex_array(data.toarray() if issparse(data) else data, "X")
    require_shape(x, (3, 0))
    varies, mean = (x != x[0]).any(axis=0), x[0].copy()
    _require_columns(varies, "X")
    if _is_symmetric(x) and _is_positive(x):
        raise InvalidValueError(
            f"X is symmetric with no negative eigenvalue, so it looks like a covariance or a "
            f"correlation matrix of side {len(x)}, and not like data. Pass it as covariance=, with "
            f"samples= for the number of rows behind it."
        )
    x = x[:, varies]
    require_squarable(unit := float(np.abs(x).max()))
    is_whole = np.array_equal(x, x.round())
    # Values that all fit in single precision, unless they are whole, were rounded to it.
    single = np.complex64 if np.iscomplexobj(x) else np.float32
    with np.errstate(over="ignore", under="ignore"):
        is_single = np.array_equal(x, x.astype(single)) and not is_whole
    is_counts = np.isrealobj(x) and bool(x.min() >= 0 if is_whole else _is_standardised_counts(x))
    x = x / unit
    rounding = np.finfo(single if is_single else float).eps * np.sqrt(np.mean(np.abs(x) ** 2))
    x -= x[0].copy()  # so that a large offset costs the mean no digits
    mean[varies] += unit * x.mean(axis=0)
    x -= x.mean(axis=0)
    return Observed(x, unit, varies, len(x) - 1, rounding, mean, is_counts, _labels(data))


def of_covariance(covariance: Any, samples: int) -> Observed:
    matrix = real_or_complex_array(covariance, "covariance")
    if matrix.ndim != 2 or not _is_symmetric(matrix):
        raise InvalidValueError(
            f"covariance must be a symmetric matrix, got one of the shape {matrix.shape} that is "
            f"not. Pass data as X."
        )
    if len(matrix) > MAX_SIDE:
        raise TooLargeError(f"covariance has the side {len(matrix)}, and the limit is {MAX_SIDE}.")
    varies = matrix.diagonal() != 0
    _require_columns(varies, "covariance")
    values, vectors = np.linalg.eigh(matrix[np.ix_(varies, varies)])
    values, rank = covariance_spectrum(values, samples, "the eigenvalues of covariance")
    roots, samples = _roots(values, rank, samples)
    root = roots[:, None] * vectors[:, ::-1][:, :rank].conj().T
    return Observed(root, float(values[0] ** 0.5), varies, samples, labels=_labels(covariance))


def of_eigenvalues(eigenvalues: Any, samples: int) -> Observed:
    values, rank = covariance_spectrum(eigenvalues, samples, "eigenvalues")
    roots, samples = _roots(values, rank, samples)
    return Observed(roots, float(values[0] ** 0.5), np.ones(len(values), bool), samples)


def _roots(values: np.ndarray, rank: int, samples: int) -> tuple[np.ndarray, int]:
    """Singular values, and the samples: a rank one short of them shows that they were centred."""
    samples -= rank == samples - 1 < len(values) - 1
    return np.sqrt(samples * values[:rank] / values[0]), samples


def _labels(data: Any) -> Any:
    """Enough of a DataFrame to give a result its labels, without importing pandas."""
    return (type(data), data.index, data.columns) if hasattr(data, "iloc") else None


def _require_columns(varies: np.ndarray, name: str) -> None:
    if varies.sum() < 2:
        raise InvalidValueError(
            f"{name} must have at least 2 columns that are not constant, got {varies.sum()} of "
            f"{len(varies)}. With fewer, signal cannot be told from noise."
        )


def _is_symmetric(x: np.ndarray) -> bool:
    if x.shape[0] != x.shape[1]:
        return False
    return np.abs(x - x.conj().T).max(initial=0) <= SINGLE_ZERO * np.abs(x).max(initial=0)


def _is_positive(x: np.ndarray) -> bool:
    values = np.linalg.eigvalsh(x)
    return values[0] >= -SINGLE_ZERO * values[-1]


def _are_equal(values: np.ndarray) -> bool:
    return bool(np.ptp(values) < 1e-4 * values.max())


def _is_standardised_counts(x: np.ndarray) -> bool:
    """Whether the columns have one variance, and most of them lie on a coarse grid."""
    if not _are_equal(x.std(axis=0)):
        return False
    x = np.sort(x[:, :: -(-x.shape[1] // 200)], axis=0)
    steps = np.diff(x, axis=0)
    counts = (x - x[0]) / np.where(steps > 0, steps, np.inf).min(axis=0)
    on_grid = (np.abs(counts - counts.round()) < 0.01).all(axis=0)
    return bool((on_grid & (counts.var(axis=0) < _DISPERSION * counts.mean(axis=0))).mean() > 0.5)
