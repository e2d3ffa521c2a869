"""The one door from a user's data, and seeds, to numpy's."""

import numbers
from typing import Any

import numpy as np

from rmtsym._core.errors import InvalidTypeError, InvalidValueError, shown


def complex_array(value: Any, name: str, *, finite: bool = True) -> np.ndarray:
    """Numbers, in any container, as complex doubles of the same shape. NaN is refused."""
    return _checked(_numbers(value, name).astype(complex, copy=False), name, finite)


def real_array(value: Any, name: str, *, finite: bool = True) -> np.ndarray:
    """Real numbers, in any container, as doubles of the same shape. NaN is refused."""
    array = _numbers(value, name)
    if array.dtype.kind == "c":
        raise InvalidValueError(
            f"{name} must be real, got complex values: {shown(value)}. "
            f"If the imaginary parts are round-off, pass their .real."
        )
    return _checked(array.astype(float, copy=False), name, finite)


def real_or_complex_array(value: Any, name: str) -> np.ndarray:
    """Finite numbers as doubles, which are complex only if some imaginary part is not 0."""
    array = _numbers(value, name)
    is_complex = array.dtype.kind == "c" and array.imag.any()
    array = (
        array.astype(complex, copy=False) if is_complex else array.real.astype(float, copy=False)
    )
    return _checked(array, name, finite=True)


def _numbers(value: Any, name: str) -> np.ndarray:
    if np.ma.is_masked(value):
        place = np.argwhere(np.ma.getmaskarray(value))[0].tolist()
        raise InvalidValueError(
            f"{name} has masked entries, so a value is missing at index {place}. Drop or fill such "
            f"values."
        )
    if hasattr(value, "iloc") and value.ndim == 2:
        _require_numeric_columns(value, name)
    if hasattr(value, "toarray"):
        raise InvalidTypeError(
            f"{name} must be dense, got a sparse {value.shape} matrix. Pass its .toarray()."
        )
    try:
        array = np.asarray(value)
        if array.dtype == object and not any(isinstance(v, str | None) for v in array.flat):
            # Fractions, sympy numbers and mixed columns. Only a complex type stays complex.
            keep = any(isinstance(v, complex) for v in array.flat)
            array = array.astype(complex)
            array = array if keep or array.imag.any() else array.real
    except (TypeError, ValueError) as error:
        raise InvalidTypeError(
            f"{name} must be a number or a rectangular array of numbers, got {shown(value)}."
        ) from error
    if not issubclass(array.dtype.type, numbers.Number | np.bool_) or array.dtype.kind == "m":
        raise InvalidTypeError(
            f"{name} must hold numbers only, got {shown(value)}. Convert it to floats first."
        )
    return array


def _require_numeric_columns(frame: Any, name: str) -> None:
    if len(missing := np.argwhere(frame.isna().to_numpy())):
        row, column = missing[0].tolist()
        raise InvalidValueError(
            f"{name} has a missing value (NaN or NA) at index {[row, column]}, in its column "
            f"{shown(frame.columns.tolist()[column])}. Drop or fill such values."
        )
    for k, dtype in enumerate(frame.dtypes if len(frame) else ()):
        if dtype.kind not in "biufc" and not hasattr(first := frame.iloc[0, k], "__float__"):
            raise InvalidTypeError(
                f"{name} must hold numbers only, and its column {shown(frame.columns.tolist()[k])} "
                f"holds {shown(first)}. Drop that column, or make it the index."
            )


def _checked(array: np.ndarray, name: str, finite: bool) -> np.ndarray:
    bad = ~np.isfinite(array) if finite else np.isnan(array)
    if bad.any():
        place = f" at index {np.argwhere(bad)[0].tolist()}" if array.ndim else ""
        raise InvalidValueError(
            f"{name} must {'be finite' if finite else 'not be NaN'}, got {array[bad][0]}{place}. "
            f"Drop or fill such values."
        )
    return array


def generator(rng: Any) -> np.random.Generator:
    """The generator that a keyword ``rng=`` stands for."""
    message = f"rng must be a non-negative integer, a numpy Generator or None, got {shown(rng)}."
    try:
        return np.random.default_rng(rng)
    except TypeError as error:
        raise InvalidTypeError(message) from error
    except ValueError as error:
        raise InvalidValueError(message) from error


def probabilities(value: Any, name: str) -> np.ndarray:
    """An array of numbers from 0 to 1."""
    array = real_array(value, name, finite=False)
    if (outside := (array < 0) | (array > 1)).any():
        raise InvalidValueError(f"{name} must be between 0 and 1, got {array[outside][0]}.")
    return array
