"""FLINT's working precision, which all threads share."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import flint

_LOCK = threading.RLock()


@contextmanager
def precision(bits: int) -> Iterator[None]:
    """Work in this many bits, one thread at a time, and put the old precision back afterwards."""
    with _LOCK, flint.ctx.workprec(bits):
        yield
