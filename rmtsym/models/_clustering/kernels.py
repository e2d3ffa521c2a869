"""A kernel that is a sympy expression: its derivatives at a point, and its matrices."""

from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from rmtsym._core.errors import InvalidTypeError, InvalidValueError, shown
from rmtsym._core.exact import exact, listed
from rmtsym._core.lambdify import vectorised
from rmtsym.models._clustering import graph

_STEP = sp.Rational(1, 10**40)


def as_kernel(value: Any) -> sp.Lambda:
    """From an expression in one symbol, or from a Lambda, which may have parameters."""
    if isinstance(value, sp.Lambda) and len(value.variables) == 1:
        return sp.Lambda(value.variables, exact(value.expr, "kernel"))
    if not isinstance(value, sp.Expr) or isinstance(value, sp.Lambda):
        raise InvalidTypeError(
            f"kernel must be a sympy expression in one variable, got {shown(value)}. "
            f"Write, for instance, sympy.exp(-u/2) with u = sympy.Symbol('u')."
        )
    if len(value.free_symbols) != 1:
        raise InvalidValueError(
            f"kernel must have one symbol, got {listed(value.free_symbols)}. To tell the variable "
            f"u from parameters, pass sympy.Lambda(u, expression)."
        )
    return sp.Lambda(tuple(value.free_symbols), exact(value, "kernel"))


@lru_cache(maxsize=64)
def derivatives(kernel: sp.Lambda, point: sp.Expr) -> tuple[sp.Expr, ...]:
    """f, f′ and f″ at a point, exactly. In a numeric kernel they must be continuous there."""
    u = sp.Dummy(real=True)
    formulas = [kernel(u).diff(u, order) for order in range(3)]
    for formula in () if kernel.free_symbols else formulas:
        points = (point - _STEP).evalf(60), point, (point + _STEP).evalf(60)
        near = [formula.subs(u, x).evalf(30) for x in points]
        if not all(map(_is_finite, near)) or max(near) - min(near) > 1e-20 * (1 + abs(near[1])):
            raise InvalidValueError(
                f"kernel must be real and twice differentiable at {float(point):.6g}, got "
                f"{kernel.expr}. Pass one that is smooth there."
            )
    return tuple(formula.subs(u, point) for formula in formulas)


def on_diagonal(kernel: sp.Lambda) -> sp.Expr:
    """f(0)."""
    value = kernel(0)
    if not value.free_symbols and not _is_finite(value.evalf()):
        raise InvalidValueError(
            f"kernel must be real and finite at 0, for the diagonal, got {value} for "
            f"{kernel.expr}. Give it a value there with Piecewise."
        )
    return value


def _is_finite(value: sp.Expr) -> bool:
    return bool(value.is_Number and value.is_finite)


def numbers_or_formulas(*values: sp.Expr) -> list[Any]:
    if any(value.free_symbols for value in values):
        return [sp.simplify(value) for value in values]
    return [float(value) for value in values]


def applied(kernel: sp.Lambda, arguments: np.ndarray) -> np.ndarray:
    """The kernel at inner products, which unlike distances may be negative."""
    values = vectorised(kernel.variables, kernel.expr)(arguments)
    if (bad := ~np.isfinite(values) | (values.imag != 0)).any():
        raise InvalidValueError(
            f"kernel must be real and finite on the data, got {values[bad][0]} at "
            f"{arguments[bad][0]:.6g}. Change the kernel, or the units of the data."
        )
    return values.real


def laplacian(kernel: sp.Lambda, X: np.ndarray) -> np.ndarray:
    """n·D^(−½)(K − ddᵀ/dᵀ1)D^(−½), for K = f(‖xᵢ − xⱼ‖²) with its diagonal, and d = K1."""
    X = X - X.mean(axis=0)
    K = graph.weights(kernel, X, X)
    roots = np.sqrt(graph.normalise(K))
    return len(X) * (K - np.outer(roots, roots) / (roots @ roots))


def centred(matrix: np.ndarray) -> np.ndarray:
    """A symmetric matrix, overwritten with P·matrix·P, where P = I − 11ᵀ/n."""
    graph.centre(matrix)
    return matrix
