"""The principal components of a user's data."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from rmtsym._core.arrays import real_array
from rmtsym._core.errors import InvalidValueError, TooLargeError
from rmtsym._core.sampling import MAX_SIDE


@dataclass(frozen=True)
class Principal:
    """The centred data are unit · left · diag(√energies) · right, less what is round-off."""

    left: np.ndarray
    energies: np.ndarray
    right: np.ndarray
    unit: float
    varies: np.ndarray  # which of the user's columns are not constant
    samples: int  # one fewer than the rows, for the mean; this or the next is cut to the rank
    features: int

    def excess_kurtosis(self, removed: int) -> float:
        """That of the entries once some components are removed, or 0 if it could be chance."""
        left, right = self.left[:, removed:], self.right[removed:]
        squares = ((left * np.sqrt(self.energies[removed:])) @ right) ** 2
        # What is removed leaves each row and column its own share of Gaussian noise.
        rows = 1 - 1 / len(left) - (self.left[:, :removed] ** 2).sum(axis=1)
        columns = 1 - (self.right[:removed] ** 2).sum(axis=0)
        excess = _unevenness(squares) - 3 * _unevenness(rows) * _unevenness(columns)
        return excess if abs(excess) > 4 * np.sqrt(24 / squares.size) else 0.0

    def lone_entry(self, component: int) -> tuple[int, int] | None:
        """The row and column of an entry that makes up most of a component, if there is one."""
        rows, columns = self.left[:, component] ** 2, self.right[component] ** 2
        if rows.max() * columns.max() < 0.5:
            return None
        return int(rows.argmax()), int(np.flatnonzero(self.varies)[columns.argmax()])


def _unevenness(values: np.ndarray) -> float:
    return float(np.mean(values**2) / np.mean(values) ** 2)


def principal(data: Any) -> Principal:
    x = real_array(data, "X")
    if x.ndim != 2 or len(x) < 3:
        raise InvalidValueError(
            f"X must be a matrix with one row for each of at least 3 samples, got the shape "
            f"{x.shape}."
        )
    if min(x.shape) > MAX_SIDE:
        raise TooLargeError(
            f"X has the shape {x.shape}, and its shorter side's limit is {MAX_SIDE}."
        )
    varies = (x != x[0]).any(axis=0)
    if varies.sum() < 2:
        raise InvalidValueError(
            f"X must have at least 2 columns that are not constant, got {varies.sum()} of "
            f"{x.shape[1]}. With fewer, signal cannot be told from noise."
        )
    x = x[:, varies]
    unit = float(np.abs(x).max())
    if not 1e-140 < unit < 1e140:
        raise InvalidValueError(
            f"X has entries of size {unit:.3g}, whose squares overflow or underflow. Rescale it."
        )
    # Values that all fit in single precision, unless they are counts, were rounded to it.
    with np.errstate(over="ignore", under="ignore"):
        single = np.array_equal(x, x.astype(np.float32)) and not np.array_equal(x, x.round())
    x = x / unit
    rounding = np.finfo(np.float32 if single else float).eps * np.sqrt(np.mean(x**2))
    x -= x[0].copy()  # so that a large offset costs the mean no digits
    left, values, right = np.linalg.svd(x - x.mean(axis=0), full_matrices=False)
    floor = max(rounding, 4 * np.finfo(float).eps * values[0]) * np.sqrt(x.shape).sum()
    samples, features = len(x) - 1, x.shape[1]
    rank = min(int((values > floor).sum()), samples)
    if rank < max(min(samples, features) / 2, 2):
        raise InvalidValueError(
            f"X has rank {rank} after centring, of a possible {min(samples, features)}, so there "
            f"is no noise above round-off to test against. Drop any rows or columns that repeat "
            f"others; otherwise the number of components is {rank}."
        )
    # Exact dependence, as in rows that sum to 1, leaves noise in fewer dimensions.
    samples, features = (samples, rank) if features <= samples else (rank, features)
    return Principal(
        left[:, :rank], values[:rank] ** 2, right[:rank], unit, varies, samples, features
    )
