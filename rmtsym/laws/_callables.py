"""A user's function, made to take arrays or applied to a matrix."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from rmtsym._algebra.words import Letter, Plus, Times
from rmtsym._core.errors import InvalidTypeError, InvalidValueError, shown
from rmtsym._core.exact import without_floats, without_randomness
from rmtsym._nodes.expressions.simplify import simplest
from rmtsym._nodes.functions import CallableOf, function_of
from rmtsym._nodes.node import Node, Z
from rmtsym._nodes.powers import MAX_POWER


@dataclass(frozen=True)
class OnArrays:
    """It gives an array of the shape of its argument, with NaN where the function has no value."""

    function: Callable[..., Any]
    name: str  # of the argument that it was
    needs_doubles: bool = True  # a fit would chase the noise of fewer digits

    def __call__(self, x: np.ndarray) -> np.ndarray:
        if not x.size:
            return x
        with np.errstate(all="ignore"):
            try:
                values = np.asarray(self.function(x.flatten()))
            except (TypeError, ValueError, ArithmeticError):  # as math.cos does with an array
                values = np.array([self._at(point) for point in x.ravel().tolist()])
        if values.shape not in ((), (x.size,)) or values.dtype.kind not in "biufc":
            raise InvalidValueError(
                f"{self.name} must return one number for each x, got {shown(values)}."
            )
        if self.needs_doubles and values.dtype in (np.float16, np.float32):
            raise InvalidValueError(
                f"{self.name} must compute in float64, got values in {values.dtype}. Convert its "
                f"constants and its result."
            )
        return np.broadcast_to(values, x.size).reshape(x.shape) + 0.0

    def _at(self, point: float) -> Any:
        try:
            return self.function(point)
        except (ValueError, ArithmeticError):
            return np.nan


def name_of(function: Callable[..., Any]) -> str:
    return str(getattr(function, "__name__", type(function).__name__))


def mapped(node: Node, f: Any) -> Node:
    """The node of f(A), for a function in any of the forms that `Law.map` takes."""
    if isinstance(f, sp.FunctionClass):
        f = sp.Lambda(Z, f(Z))
    elif isinstance(f, sp.Expr) and not isinstance(f, sp.Lambda) and len(f.free_symbols) <= 1:
        f = sp.Lambda(next(iter(f.free_symbols), Z), f)
    if isinstance(f, sp.Lambda) and len(f.variables) == 1:
        formula = without_floats(without_randomness(f(Z), "f"))
        if not formula.is_polynomial(Z) or not 2 < sp.degree(formula, Z) <= MAX_POWER:
            return function_of(node, formula)
        terms = sp.Poly(formula, Z).terms()
        return simplest(Plus(tuple(Times(c, (Letter(0),) * k) for (k,), c in terms)), [node])
    if isinstance(f, sp.Basic) or not callable(f):
        raise InvalidTypeError(
            f"f must be a function of one number, got {shown(f)}. For a formula with several "
            f"symbols, name its variable: sympy.Lambda(x, formula)."
        )
    return CallableOf(node, OnArrays(f, "f"), name_of(f)).validated()
