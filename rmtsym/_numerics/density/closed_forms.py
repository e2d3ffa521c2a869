"""The densities and tables of the semicircle and of Marchenko–Pastur, which need no solver."""

from math import isqrt

import numpy as np
from flint import fmpq

from rmtsym._numerics.arithmetic import rational
from rmtsym._numerics.density.images import fitted
from rmtsym._numerics.density.support import HARD_EDGE, SOFT_EDGE, Span, Support
from rmtsym._numerics.density.table import Table, in_blocks


def square_root(value: fmpq) -> fmpq:
    """To 200 bits, and exactly if it is rational."""
    return fmpq(isqrt(int(value.p * value.q) << 400), int(value.q) << 200)


def square_root_table(low: fmpq, high: fmpq, divisor: fmpq, kernel: fmpq | None = None) -> Table:
    """The table of `square_root_density`. It is over x if it has a ``kernel``, the mass at 0."""
    width, height = float(high - low), float((high - low) / divisor) / (2 * np.pi)

    def density(edge: fmpq, offsets: np.ndarray) -> np.ndarray:
        share = np.abs(offsets) / width
        value = height * np.sqrt(share * (1 - share))
        return np.asarray(value if kernel is None else value / (float(edge) + offsets))

    span = Span(low, high, SOFT_EDGE if low else HARD_EDGE, SOFT_EDGE)
    return fitted(density, Support([span], []), {fmpq(0): kernel} if kernel else {})


def square_root_density(
    x: np.ndarray, low: fmpq, high: fmpq, divisor: fmpq, over_x: bool
) -> np.ndarray:
    """√((x − low)(high − x))/(2π·divisor), perhaps over x, and 0 outside the interval.

    Each edge is held as two doubles, so that the distance to it keeps its relative accuracy.
    """
    a, b = float(low), float(high)
    a_rest, b_rest = float(low - rational(a)), float(high - rational(b))
    width = float(high - low)
    height = float(square_root(high - low) / divisor) / (2 * np.pi)

    def density(x: np.ndarray) -> np.ndarray:
        value = (b - x + b_rest) * (1 / width)
        value *= x - a - a_rest
        np.sqrt(np.abs(value, out=value), out=value)
        if over_x:
            value /= x
        return np.where((a < x) & (x < b), height * value, 0.0)

    with np.errstate(invalid="ignore"):
        return in_blocks(density, x)
