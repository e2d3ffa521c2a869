"""Long arrays: the limit on a result's size, and the blocks that it is computed in."""

from collections.abc import Iterator
from math import prod

from rmtsym._core.errors import TooLargeError

MAX_VALUES = 10**8


def checked_shape(shape: tuple[int, ...], origin: str) -> tuple[int, ...]:
    """The shape of a result. A row and a column may broadcast to more than memory holds."""
    if prod(shape) > MAX_VALUES:
        raise TooLargeError(
            f"{origin} would give a result of shape {shape}, and the limit is {MAX_VALUES:.0e} "
            f"values. Ask for it in parts."
        )
    return shape


def slices(count: int, size: int) -> Iterator[slice]:
    """Consecutive parts of an axis of this length."""
    return (slice(start, start + size) for start in range(0, count, size))
