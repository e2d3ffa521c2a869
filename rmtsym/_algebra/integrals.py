"""Definite integrals by sympy, which is stopped if it takes too long."""

import sys
from contextlib import suppress
from functools import lru_cache
from itertools import count

import sympy as sp

_MAX_CALLS = 6_000_000  # of Python functions, which take a few seconds


class _ExhaustedError(BaseException):
    """Not an Exception, which sympy might catch."""


@lru_cache(256)
def integral(integrand: sp.Expr, x: sp.Symbol, low: sp.Expr, high: sp.Expr) -> sp.Expr | None:
    """A finite formula that holds without conditions, or None. The caller must check its value.

    sympy's algorithms have no bound on their time, and a thread can have no alarm. So a profiling
    hook counts their steps.
    """
    calls, previous = count(), sys.getprofile()

    def hook(frame: object, event: str, argument: object) -> None:
        if event == "call" and next(calls) > _MAX_CALLS:
            raise _ExhaustedError

    with suppress(_ExhaustedError, Exception):  # sympy fails in many ways
        sys.setprofile(hook)
        try:
            value = sp.simplify(sp.integrate(integrand, (x, low, high)))
        finally:
            sys.setprofile(previous if callable(previous) else None)
        if not value.has(sp.Integral, sp.Piecewise, sp.nan, sp.zoo, sp.oo, -sp.oo, sp.I):
            return value
    return None
