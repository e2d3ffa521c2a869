"""The transform and the expectations of a law without symbols, on arrays."""

from collections.abc import Callable
from typing import Any

import numpy as np
import sympy as sp

from rmtsym._algebra.numbers import to_rational
from rmtsym._core.errors import InvalidTypeError, InvalidValueError, shown
from rmtsym._core.lambdify import vectorised
from rmtsym._nodes.node import Node
from rmtsym._numerics.arithmetic import rational
from rmtsym._numerics.density.quadrature import integrate
from rmtsym._numerics.newton.certify import Solutions, blocks

_ACCURACY = 2.0**-44  # a bound on the relative error, which is typically a tenth of it


def atom_arrays(node: Node) -> np.ndarray:
    """The locations and the masses, as two rows of doubles."""
    return np.array(list(node.atoms.items()), dtype=float).reshape(-1, 2).T


def stieltjes(node: Node, z: np.ndarray) -> np.ndarray:
    flat, result = z.ravel(), np.zeros(z.size, dtype=complex)
    # In doubles the one possible atom, at 0, is harder to find than the transform.
    needless = flat.all() and not node.masses and node.in_doubles
    locations, masses = np.zeros((2, 0)) if needless else atom_arrays(node)
    _refuse(flat, np.isin(flat, locations), "an atom")
    near = np.isfinite(flat)
    if node.masses:  # what rounding left of each location, which counts beside that atom
        rests = [float(x - rational(float(x))) for x in map(to_rational, node.atoms)]
    if not node.masses and node.system.bounded:
        # So far out the law is a point mass, to the last digit.
        far = near & (np.abs(flat) > 2.0**30 * float(max(map(abs, node.system.hull))))
        result[far], near = (
            1 / (float(node.system.mean) - flat[far]) if far.any() else 0,
            near & ~far,
        )
    (finite,) = np.nonzero(near)
    for i in blocks(finite, len(masses) if node.masses else 1):
        if node.masses:
            result[i] = (1 / (locations - flat[i, None] + rests)) @ masses
        elif node.in_doubles:
            result[i] = node.transform(flat[i])
        else:
            solved = Solutions(node.system, flat[i].real, np.abs(flat[i].imag))
            above = 0 - solved.certify(value=_ACCURACY).cauchy
            result[i] = np.where(flat[i].imag < 0, above.conj(), above)
    _refuse(flat, ~np.isfinite(result), "a point where the density blows up")
    return result.reshape(z.shape)


def _refuse(z: np.ndarray, infinite: np.ndarray, what: str) -> None:
    if infinite.any():
        raise InvalidValueError(
            f"z = {z[infinite][0].real} is {what}, so the transform is infinite there. "
            f"Move z off it; atoms() and support() list such points."
        )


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
        if not x.size:
            return x
        with np.errstate(all="ignore"):
            try:
                values = np.asarray(f(x.flatten()))
            except (TypeError, ValueError):  # a function of one number at a time, such as math.cos
                values = np.array([f(value) for value in x.ravel().tolist()])
        if values.shape not in ((), (x.size,)) or values.dtype.kind not in "biufc":
            raise InvalidValueError(f"f must return one number for each x, got {shown(values)}.")
        values = np.broadcast_to(values, x.size).reshape(x.shape) + 0.0
        if not np.isfinite(values).all():
            bad = ~np.isfinite(values)
            raise InvalidValueError(
                f"f must be finite on the spectrum, but f({float(x[bad][0])}) = {values[bad][0]}. "
                f"The expectation is infinite or undefined."
            )
        return values

    return checked
