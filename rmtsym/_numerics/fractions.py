"""A long list of rational numbers, with the roundings of it that the sums over atoms need.

They are kept as Python's integers. Making one of FLINT's fractions costs as much as evaluating its
term at hundreds of points, and most requests need few of them.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from operator import mul, truediv

import numpy as np
from flint import fmpq


class Fractions:
    """The numbers p/q."""

    def __init__(self, p: Sequence[int], q: Sequence[int]) -> None:
        self._p, self._q = p, q
        self.doubles = np.fromiter(map(truediv, p, q), float)

    def __getitem__(self, k: int) -> fmpq:
        return fmpq(self._p[k], self._q[k])

    def __iter__(self) -> Iterator[fmpq]:
        return map(fmpq, self._p, self._q)

    @cached_property
    def remainders(self) -> np.ndarray:
        """What rounding to doubles has left of each, or of all if they are equal."""
        count = 1 if len({*self._p}) == len({*self._q}) == 1 else None
        rounded = map(float.as_integer_ratio, self.doubles[:count].tolist())
        terms = zip(self._p, self._q, rounded, strict=False)
        return np.array([(p * s - r * q) / (q * s) for p, q, (r, s) in terms])

    def dot(self, other: "Fractions") -> fmpq:
        """The sum of the products. Decimals have few denominators, so these are gathered first."""
        sums: dict[int, int] = {}
        for p, q in zip(map(mul, self._p, other._p), map(mul, self._q, other._q), strict=True):
            sums[q] = sums.get(q, 0) + p
        return sum(map(fmpq, sums.values(), sums), fmpq(0))
