"""The transform and the expectations of a law without symbols, on arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np
import sympy as sp

from rmtsym._core.errors import InvalidTypeError, InvalidValueError, shown
from rmtsym._core.lambdify import vectorised
from rmtsym._nodes.node import Node
from rmtsym._numerics.density.quadrature import integrate
from rmtsym.laws._callables import OnArrays


def atom_arrays(node: Node) -> np.ndarray:
    """The locations and the masses, as two rows of doubles."""
    return np.array(list(node.atoms.items()), dtype=float).reshape(-1, 2).T


def stieltjes(node: Node, z: np.ndarray) -> np.ndarray:
    m = node.solver.stieltjes(z.ravel()).reshape(z.shape)
    if not np.isfinite(m).all():
        point = z[~np.isfinite(m)][0].real
        what = "an atom" if point in atom_arrays(node)[0] else "a point where the density blows up"
        raise InvalidValueError(
            f"z = {point} is {what}, so the transform is infinite there. Move z off it; atoms() "
            f"and support() list such points."
        )
    return m


def expect(node: Node, f: Any) -> complex:
    checked, (locations, masses) = function(f), atom_arrays(node)
    return checked(locations) @ masses + integrate(node.table, checked)


def function(f: Any) -> Callable[[np.ndarray], np.ndarray]:
    """A user's f, as a function of arrays whose values are checked."""
    if isinstance(f, sp.Expr) and len(f.free_symbols) <= 1:
        f = vectorised([*f.free_symbols] or [sp.Dummy()], f)
    if not callable(f):
        raise InvalidTypeError(
            f"f must be a function or a sympy expression in one symbol, got {shown(f)}."
        )

    def checked(x: np.ndarray) -> np.ndarray:
        values = OnArrays(f, "f", needs_doubles=False)(x)
        if not np.isfinite(values).all():
            bad = ~np.isfinite(values)
            raise InvalidValueError(
                f"f must be finite on the spectrum, but f({float(x[bad][0])}) = {values[bad][0]}. "
                f"The expectation is infinite or undefined."
            )
        return values

    return checked
