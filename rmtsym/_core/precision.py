"""The working precisions of FLINT and mpmath, which all the threads of a process share."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import flint

_FLINT_LOCK = threading.RLock()

# To evaluate a function such as erf, be it only for its sign, sympy sets mpmath's precision and
# then puts back what it found. Two threads that overlap lose digits, and put back each other's
# setting. So this is held while sympy evaluates. Nothing that takes another lock may run under it.
MPMATH_LOCK = threading.RLock()


@contextmanager
def precision(bits: int) -> Iterator[None]:
    """Work in this many bits, one thread at a time, and put the old precision back afterwards."""
    with _FLINT_LOCK, flint.ctx.workprec(bits):
        yield
