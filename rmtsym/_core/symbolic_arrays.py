"""The door from a user's arrays, which may hold symbols, to those of the nodes."""

from typing import Any

import numpy as np
import sympy as sp

from rmtsym._core.arrays import real_array
from rmtsym._core.errors import InvalidValueError
from rmtsym._core.exact import exact


def parameters(value: Any, name: str, axes: tuple[int, ...], wanted: str) -> np.ndarray:
    """Exact expressions if any entry is one of sympy's, and doubles otherwise."""
    if isinstance(value, list | tuple):
        value = [item.tolist() if isinstance(item, sp.MatrixBase) else item for item in value]
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise InvalidValueError(f"{name} must be {wanted}, got parts of unequal sizes.") from error
    if array.dtype == object and any(isinstance(entry, sp.Basic) for entry in array.flat):
        array = np.asarray(np.frompyfunc(lambda v: exact(v, f"each entry of {name}"), 1, 1)(array))
    else:
        array = real_array(value, name)
    if array.ndim not in axes or not array.size:
        raise InvalidValueError(f"{name} must be {wanted}, got the shape {array.shape}.")
    return array
