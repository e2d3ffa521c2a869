"""Covariances as parameters: arrays of exact expressions if they are small, and else of doubles."""

from typing import Any

import numpy as np
import sympy as sp

from rmtsym._core.errors import InvalidValueError, TooLargeError
from rmtsym._core.exact import exact
from rmtsym._nodes.node import Printer, Values
from rmtsym._numerics.roundoff import computed_zeros, roundoff

MAX_EXACT = 500  # entries
_SINGLE = 2.0**29  # round-off in single precision, over that in double


class Frozen:
    """An array that cannot change, and compares by value."""

    def __init__(self, array: np.ndarray) -> None:
        self.array = array.copy()
        self.array.flags.writeable = False

    def __reduce__(self) -> tuple[Any, ...]:
        return Frozen, (self.array,)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Frozen) and np.array_equal(self.array, other.array)

    def __hash__(self) -> int:
        return hash(self.array.shape)


def doubles(array: np.ndarray) -> np.ndarray:
    return array.astype(float, copy=False)


def has_symbols(array: np.ndarray) -> bool:
    return array.dtype == object and any(entry.free_symbols for entry in array.flat)


def replaced(array: np.ndarray, values: Values) -> np.ndarray:
    if array.dtype != object:
        return array
    return np.frompyfunc(lambda entry: entry.xreplace(values), 1, 1)(array)


def nested(items: Any, show: Printer) -> str:
    """Lists of lists, in print."""
    if isinstance(items, list):
        return f"[{', '.join(nested(item, show) for item in items)}]"
    return show(items)


def settled(array: np.ndarray) -> np.ndarray:
    """Exact if it is small enough."""
    if array.size <= MAX_EXACT:
        return np.frompyfunc(lambda entry: exact(entry, "an entry"), 1, 1)(array)
    if has_symbols(array):
        raise TooLargeError(
            f"these covariances have {array.size} entries, and the limit with symbols among them "
            f"is {MAX_EXACT}. Give the symbols values."
        )
    return doubles(array)


def check_variances(array: np.ndarray, name: str) -> None:
    if array.dtype == object:
        negative = np.frompyfunc(lambda entry: bool(entry.is_negative), 1, 1)(array).astype(bool)
    else:
        negative = array < 0
    if negative.any():
        raise InvalidValueError(
            f"{name} must have no negative variance, got {array[negative][0]} at index "
            f"{np.argwhere(negative)[0].tolist()}. Pass variances, and not signed amplitudes."
        )


def merged_profile(
    profile: np.ndarray, sizes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct rows and columns, the size of each such row, and the kind of each column."""
    rows, row_kinds = _distinct(profile)
    columns, column_kinds = _distinct(profile[rows].T)
    totals = np.zeros(len(rows), dtype=object)
    np.add.at(totals, row_kinds, sizes)
    return profile[rows][:, columns], totals, column_kinds


def _distinct(array: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each distinct row first occurs, and which of them each row is."""
    seen: dict[Any, int] = {}
    keys = map(tuple, array) if array.dtype == object else map(np.ndarray.tobytes, array + 0.0)
    kinds = np.array([seen.setdefault(key, len(seen)) for key in keys])
    return np.unique(kinds, return_index=True)[1], kinds


def symmetric(matrix: np.ndarray, name: str) -> np.ndarray:
    """A covariance matrix, checked. It may have been computed in single precision."""
    numeric = not has_symbols(matrix)
    if numeric:
        rounded = doubles(matrix)
        skew = np.abs(rounded - rounded.T) > 1e-6 * np.abs(rounded).max()
    else:
        skew = np.frompyfunc(sp.expand, 1, 1)(matrix - matrix.T) != 0
    if skew.any():
        i, j = np.argwhere(skew)[0]
        raise InvalidValueError(
            f"{name} must be a symmetric matrix, got {matrix[i, j]} at [{i}, {j}] and "
            f"{matrix[j, i]} at [{j}, {i}]. For data Y, pass Y.T @ Y / len(Y)."
        )
    matrix = (matrix + matrix.T) / 2
    if numeric:
        values = np.linalg.eigvalsh(doubles(matrix))
        single = np.array_equal(rounded, rounded.astype(np.float32))
        if values[0] < -roundoff(values) * (_SINGLE if single else 1):
            raise InvalidValueError(
                f"{name} must have no negative eigenvalues, got {values[0]:.6g}. Pass a covariance."
            )
        if values[0] < -roundoff(values):
            values, vectors = eigensystem(doubles(matrix))
            return (vectors * values) @ vectors.T
    return matrix


def eigensystem(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of a checked covariance. A negative eigenvalue shows how large the round-off is."""
    values, vectors = np.linalg.eigh(matrix)
    zeros = computed_zeros(values) | (values <= -2 * values[0])
    return _levelled(np.where(zeros, 0, values)), vectors


def _levelled(values: np.ndarray) -> np.ndarray:
    """Eigenvalues that only round-off tells from each other are made equal.

    A long run of close neighbours, as in a decaying spectrum, has ends that differ, and is kept.
    """
    order, noise = np.argsort(values), roundoff(values)
    result = values.copy()
    for run in np.split(order, np.flatnonzero(np.diff(values[order]) > noise) + 1):
        least, most = values[run[[0, -1]]]
        if most - least <= min(2 * noise, least):
            result[run] = np.median(values[run])
    return result


def joint_basis(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The eigenvectors of a generic sum, and the matrices in them: as diagonals if they commute.

    If they do not, they are still graded like the sum, which keeps the digits of small eigenvalues.
    """
    sizes = np.abs(matrices).max(axis=(1, 2))
    weights = np.sqrt(np.arange(len(sizes)) + np.pi) / np.where(sizes > 0, sizes, 1)
    values, vectors = np.linalg.eigh(np.tensordot(weights, matrices, 1))
    basis = vectors[:, ::-1]
    kept = basis * (values[::-1] > roundoff(values))
    rotated = kept.T @ matrices @ kept
    diagonals = np.einsum("aii->ai", rotated)
    rest = np.abs(rotated * (1 - np.eye(len(values)))).max(axis=(1, 2))
    if (rest <= 1e-12 * diagonals.max(axis=1)).all():
        return basis, np.array([_levelled(np.where(d < roundoff(d), 0, d)) for d in diagonals])
    return basis, (rotated + rotated.mT) / 2
