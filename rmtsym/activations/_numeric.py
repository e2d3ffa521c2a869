"""An activation as a function of arrays, which returns finite real numbers or raises."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import Any

import numpy as np
import sympy as sp
from sympy.codegen.cfunctions import expm1
from sympy.codegen.numpy_nodes import logaddexp

from rmtsym._core.errors import InvalidTypeError, InvalidValueError, shown
from rmtsym._core.lambdify import vectorised
from rmtsym.activations._pieces import T, pieces


@dataclass(frozen=True)
class Numeric:
    """A function of one-dimensional arrays, and the points where it is known not to be smooth."""

    function: Callable[[np.ndarray], Any]
    kinks: tuple[float, ...]

    def __call__(self, t: np.ndarray) -> np.ndarray:
        values = self.unchecked(t)
        if not np.isfinite(values).all():
            bad = np.flatnonzero(~np.isfinite(values))
            first = bad[np.argmin(np.abs(t.flat[bad]))]
            raise InvalidValueError(
                f"function must be finite and real, got {values.flat[first]} at "
                f"{t.flat[first]:.6g}. Define it on the whole line, in a form that cannot overflow."
            )
        return values

    def unchecked(self, t: np.ndarray) -> np.ndarray:
        """The values at t, with NaN for any that is not real."""
        try:
            with np.errstate(all="ignore"):
                # flatten() copies, so a function that works in place does no harm.
                values = np.asarray(self.function(t.flatten()))
        except (TypeError, ValueError, NameError, NotImplementedError) as error:
            raise InvalidTypeError(
                f"function must work on a numpy array, and raised {shown(error)}. "
                f"Write it with numpy or scipy functions, or wrap it in numpy.vectorize."
            ) from error
        if values.shape != (t.size,) or values.dtype.kind not in "biufc":
            raise InvalidTypeError(
                f"function must return one number for each entry of an array, got {shown(values)} "
                f"for {t.size} entries. Wrap a function of one number in numpy.vectorize."
            )
        if values.dtype.kind == "c":
            values = np.where(values.imag == 0, values.real, np.nan)
        return values.astype(float, copy=False).reshape(t.shape)


@lru_cache(maxsize=256)
def from_formula(f: sp.Expr) -> Numeric:
    """An expression in T alone, in a form that keeps its digits near 0 and far from it."""
    stable = f.replace(_is_softplus, lambda node: logaddexp(0, (node.args[0] - 1).exp))
    stable = stable.replace(sp.Mul, _without_overflow).replace(sp.Add, _without_cancellation)
    try:
        function = vectorised([T], stable)
    except NotImplementedError as error:
        raise InvalidValueError(
            f"function holds something that numpy cannot evaluate: {f}. Pass a numpy callable."
        ) from error
    return Numeric(function, tuple(float(part.hi) for part in pieces(f)[:-1]))


def _is_softplus(node: sp.Basic) -> bool:
    return isinstance(node, sp.log) and isinstance(node.args[0] - 1, sp.exp)


def _without_cancellation(*terms: sp.Expr) -> sp.Expr:
    """A sum with c eᵘ − c as c expm1(u)."""
    whole = sp.Add(*terms)
    for c, e in (term.as_independent(T, as_Add=False) for term in terms):
        if isinstance(e, sp.exp) and -c in terms:
            return whole - c * e + c + c * expm1(e.exp)
    return whole


def _without_overflow(*factors: sp.Expr) -> sp.Expr:
    """A product with powers of eᵘ/(1 + eᵘ), which is inf/inf for large u, as 1/(1 + e⁻ᵘ)."""
    whole = sp.Mul(*factors)
    above = [f for f in factors if isinstance(f, sp.exp)]
    below = [f.base - 1 for f in factors if f.is_Pow and f.exp.is_negative]
    for power, e in product(above, below):
        if isinstance(e, sp.exp) and (n := power.exp / e.exp).is_Integer and n > 0:
            return sp.Mul(whole / power, (1 + e) ** n, (1 + 1 / e) ** -n)
    return whole
