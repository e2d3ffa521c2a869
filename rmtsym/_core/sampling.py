"""The arguments that every sampler of matrices shares."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rmtsym._core.errors import InvalidValueError, TooLargeError, shown
from rmtsym._core.exact import integer

MAX_SIDE = 20_000

ENTRIES: dict[str, Callable[[np.random.Generator, tuple[int, int]], np.ndarray]] = {
    "gaussian": lambda rng, shape: rng.standard_normal(shape),
    "rademacher": lambda rng, shape: 2.0 * rng.integers(2, size=shape) - 1,
    "uniform": lambda rng, shape: rng.uniform(-np.sqrt(3), np.sqrt(3), shape),
}


def checked_side(n: Any) -> int:
    side = integer(n, "n", least=1)
    if side > MAX_SIDE:
        raise TooLargeError(f"n is {side}, and the limit on a matrix's side is {MAX_SIDE}.")
    return side


def checked_entries(entries: Any) -> str:
    if not isinstance(entries, str) or entries not in ENTRIES:
        raise InvalidValueError(f"entries must be one of {list(ENTRIES)}, got {shown(entries)}.")
    return entries
