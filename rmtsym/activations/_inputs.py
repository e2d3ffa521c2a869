"""The checks of the arrays that an activation's methods take."""

from typing import Any

import numpy as np

from rmtsym._core.arrays import real_array
from rmtsym._core.errors import InvalidValueError, TooLargeError, shown
from rmtsym._core.sizes import MAX_VALUES, checked_shape

_MOST_TAUS = 10**5  # at some milliseconds each
_LARGEST = 1e150


def taus(tau: Any) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values, and an index into them that has the shape of tau."""
    array = real_array(tau, "tau")
    values = np.unique(array)
    if (values <= 0).any():
        raise InvalidValueError(
            f"tau must be positive, got {values[0]:g}. Pass the variance of f's argument."
        )
    if values.size > _MOST_TAUS:
        raise TooLargeError(
            f"tau has {values.size} distinct values, and the limit is {_MOST_TAUS}. Interpolate "
            f"between fewer, or pass a symbol and lambdify the formula."
        )
    return values, values.searchsorted(array)


def data(value: Any, name: str) -> np.ndarray:
    array = real_array(value, name)
    if array.ndim != 2:
        raise InvalidValueError(
            f"{name} must be a matrix with one row for each sample, got the shape {array.shape}. "
            f"For a single vector x, pass [x]."
        )
    if (largest := np.abs(array).max(initial=0)) > _LARGEST:
        raise InvalidValueError(
            f"{name} must have entries below {_LARGEST:g}, got {largest:g}. Scale the data down."
        )
    # BLAS sums in another order for another layout, and equal data should give equal results.
    return np.ascontiguousarray(array)


def products(a: Any, b: Any, k: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    a, b, k = real_array(a, "a"), real_array(b, "b"), real_array(k, "k")
    try:
        a, b, k = np.broadcast_arrays(a, b, k)
    except ValueError as error:
        raise InvalidValueError(
            f"a, b and k must broadcast, got the shapes {a.shape}, {b.shape} and {k.shape}. "
            f"For a matrix k, pass a as a column and b as a row."
        ) from error
    checked_shape(k.shape, "a, b and k")
    bad = (a < 0) | (b < 0) | (np.abs(k) > np.sqrt(np.abs(a)) * np.sqrt(np.abs(b)) * (1 + 1e-6))
    if bad.any():
        raise not_an_inner_product(*(float(array[bad][0]) for array in (a, b, k)))
    return a, b, k


def not_an_inner_product(a: Any, b: Any, k: Any) -> InvalidValueError:
    return InvalidValueError(
        f"a, b and k must satisfy a ≥ 0, b ≥ 0 and k² ≤ ab, got {shown((a, b, k))}. "
        f"Pass two squared norms and an inner product."
    )


def check_entries(rows: int, columns: int) -> None:
    if rows * columns > MAX_VALUES:
        raise TooLargeError(
            f"the kernel would be {rows} × {columns}, and the limit is {MAX_VALUES:.0e} "
            f"entries. Pass fewer rows, or compute it in blocks, as kernel(X[:1000], Y)."
        )
