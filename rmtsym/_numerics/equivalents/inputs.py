"""The user's values for an expression's matrices and parameters, checked."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from rmtsym._core.arrays import real_array
from rmtsym._core.errors import InvalidValueError
from rmtsym._core.sizes import checked_shape
from rmtsym._numerics.roundoff import listed_zeros

_SKEW = 1e-6  # the asymmetry that single precision may leave, relative to the largest entry
_SINGLE, _DOUBLE = 2.0**-23, 2.0**-52


class Weighted(NamedTuple):
    """A spectrum without eigenvectors: values, and weights that add up to 1."""

    values: np.ndarray
    weights: np.ndarray


class Declared(NamedTuple):
    """What an expression says of one of its deterministic matrices."""

    name: str
    sides: tuple[str, str]  # as text: a parameter's name, a number or a formula
    is_covariance: bool


class Signature(NamedTuple):
    """The values that an expression needs."""

    parameters: Sequence[str]
    non_negative: Sequence[str]
    matrices: Sequence[Declared]
    sides: Sequence[str]  # all of them, as text
    sizes: Callable[..., Sequence[Any]]  # their values, from the parameters


def checked_matrix(declared: Declared, value: Any) -> np.ndarray | Weighted:
    """A dense matrix with two axes, a diagonal with one, or a spectrum."""
    name, (rows, columns), is_covariance = declared
    if isinstance(value, Weighted):
        if rows != columns:
            raise InvalidValueError(
                f"{name} is {rows} × {columns}, so it needs an array, got a Law."
            )
        return value
    array = real_array(value, name)
    if array.ndim == 0 and rows == columns == "1":
        return array.reshape(1, 1)
    if array.ndim == 1 and rows != columns and "1" in (rows, columns):
        array = array[:, None] if columns == "1" else array[None]
    is_square = array.ndim == 1 or array.shape[:1] == array.shape[1:]
    may_be_diagonal = rows == columns and array.ndim == 2 and is_square
    if may_be_diagonal and np.count_nonzero(array) == np.count_nonzero(np.diag(array)):
        array = np.diag(array)
    if not array.size or not (is_square and array.ndim if rows == columns else array.ndim == 2):
        also = ", or its diagonal" if rows == columns else ""
        raise InvalidValueError(
            f"{name} must be a {rows} × {columns} array{also}, got the shape {array.shape}."
        )
    return _checked_covariance(array, name) if is_covariance else array


def _checked_covariance(array: np.ndarray, name: str) -> np.ndarray:
    if array.ndim == 1:
        array = np.where(listed_zeros(array), 0, array)
        least = min(array.min(), 0)
    else:
        skew, size = np.abs(array - array.T), np.abs(array).max()
        if skew.max() > _SKEW * size:
            i, j = np.unravel_index(skew.argmax(), skew.shape)
            raise InvalidValueError(
                f"{name} must be a symmetric matrix, got {array[i, j]} at [{i}, {j}] and "
                f"{array[j, i]} at [{j}, {i}]. For data Y, pass Y.T @ Y / len(Y)."
            )
        unit = _SINGLE if np.array_equal(array, array.astype(np.float32)) else _DOUBLE
        slack = 4 * len(array) ** 0.5 * unit * np.linalg.norm(array / size) * size
        array, least = (array + array.T) / 2, 0.0
        try:  # which is ten times quicker than the eigenvalues
            np.linalg.cholesky(array + slack * np.eye(len(array)))
        except np.linalg.LinAlgError:
            least = np.linalg.eigvalsh(array)[0]
    if least < 0:
        raise InvalidValueError(
            f"{name} must have no negative eigenvalues, got {least:.6g}. Pass a covariance."
        )
    return array


def checked_parameters(
    signature: Signature, matrices: Mapping[str, Any], values: Mapping[str, Any]
) -> tuple[np.ndarray, tuple[int, ...]]:
    """A row of cases for each parameter, and the shape of the cases. Arrays tell their sides."""
    arrays = {
        name: real_array(values[name], name) for name in values if name in signature.parameters
    }
    claims = [
        (declared.name, side, size)
        for declared in signature.matrices
        if isinstance(array := matrices.get(declared.name), np.ndarray)
        for side, size in zip(declared.sides, (array.shape[0], array.shape[-1]), strict=True)
    ]
    origins = {side: f" from {name}" for name, side, _ in claims[::-1] if side not in arrays}
    for _, side, size in claims:
        arrays.setdefault(side, np.array(float(size)))
    missing = [name for name in signature.parameters if name not in arrays]
    if missing := [m.name for m in signature.matrices if m.name not in matrices] + missing:
        raise InvalidValueError(f"values has nothing for {', '.join(missing)}. Add each of them.")
    shapes = {name: arrays[name].shape for name in signature.parameters}
    try:
        shape = np.broadcast_shapes(*shapes.values())
    except ValueError as error:
        raise InvalidValueError(
            f"the parameters must broadcast, got the shapes {shapes}. Add an axis with [:, None]."
        ) from error
    count = int(np.prod(checked_shape(shape, "the parameters")))
    rows = [np.broadcast_to(arrays[name], shape).ravel() for name in signature.parameters]
    parameters = np.reshape(rows, (len(rows), count))
    for name in signature.non_negative:
        if (arrays[name] < 0).any():
            raise InvalidValueError(
                f"the value of {name} must not be negative, as the symbol declares, got "
                f"{arrays[name].min():g}. Change the value, or the symbol's assumptions."
            )
    with np.errstate(all="ignore"):
        sizes = dict(zip(signature.sides, signature.sizes(parameters, 1.0), strict=True))
    for side, size in sizes.items():
        if not np.all(np.isfinite(size) & (size >= 0)):
            raise InvalidValueError(f"the side {side} must be positive, got {np.min(size):g}.")
    for name, side, size in claims:
        if (others := np.setdiff1d(sizes[side], size)).size:
            raise InvalidValueError(
                f"{name} must have the side {side} = {others[0]:g}{origins.get(side, '')}, got the "
                f"shape {matrices[name].shape}."
            )
    return parameters, shape
