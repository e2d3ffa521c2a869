"""The checks that every `lambdify` method shares: of its arguments, and of each call's values."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import sympy as sp

from rmtsym._core.arrays import real_array
from rmtsym._core.errors import InvalidTypeError, InvalidValueError
from rmtsym._core.exact import listed, symbol
from rmtsym._core.sizes import checked_shape


def checked_arguments(
    arguments: Any, symbols: set[sp.Symbol], owner: str, *, point: bool = False
) -> tuple[sp.Symbol, ...]:
    """The owner's symbols in the user's order, and among them a new one if there is a point."""
    arguments = arguments if isinstance(arguments, list | tuple) else [arguments]
    given = tuple(symbol(a, "each of the arguments") for a in arguments)
    if not (symbols <= set(given) and len(set(given)) == len(given) == len(symbols) + point):
        extra = "one new symbol for the point and " if point else ""
        raise InvalidValueError(
            f"arguments must be {extra}the {owner}'s symbols ({listed(symbols)}), once each, "
            f"got {given}."
        )
    return given


def checked_values(
    arguments: tuple[sp.Symbol, ...],
    values: Sequence[Any],
    readers: Mapping[sp.Symbol, Callable[[Any, str], np.ndarray]] = {},
) -> tuple[list[np.ndarray], tuple[int, ...]]:
    """An array for each argument, and the shape that they broadcast to.

    The values are real and finite, but for an argument that has a reader of its own.
    """
    if len(values) != len(arguments):
        raise InvalidTypeError(f"this function takes the arguments {arguments}, got {len(values)}.")
    arrays = [readers.get(a, real_array)(v, str(a)) for a, v in zip(arguments, values, strict=True)]
    shapes = [array.shape for array in arrays]
    try:
        shape = np.broadcast_shapes(*shapes)
    except ValueError as error:
        raise InvalidValueError(
            f"the shapes of {arguments} must broadcast, got {shapes}. Add an axis with [:, None]."
        ) from error
    return arrays, checked_shape(shape, f"the values of {arguments}")
