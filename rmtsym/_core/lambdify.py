"""The one call of sympy.lambdify."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import sympy as sp


def vectorised(arguments: Sequence[sp.Symbol], expression: sp.Expr) -> Callable[..., np.ndarray]:
    """A function of float or complex arrays, whose result has their broadcast shape.

    No name of the user's reaches the generated source. All pieces of a Piecewise are evaluated,
    so floating-point warnings are off: the caller checks that the result is finite.
    """
    dummies = [sp.Dummy() for _ in arguments]
    body = sp.sympify(expression, strict=True).xreplace(dict(zip(arguments, dummies, strict=True)))
    # Constants are rounded once, since an edge such as 1 + c − 2√c would cancel in doubles.
    body = body.xreplace({term: term.evalf(20) for term in body.atoms(sp.Add) if term.is_number})
    # numpy has no ufuncs for integers beyond 64 bits, and no name for an isolated root.
    awkward = [r for r in body.atoms(sp.Rational) if max(abs(r.p), r.q) >= 2**63]
    body = body.xreplace({n: n.evalf(20) for n in [*awkward, *body.atoms(sp.CRootOf)]})
    function = sp.lambdify(dummies, body, modules=["scipy", "numpy"])

    def evaluate(*values: Any) -> np.ndarray:
        arrays = [np.asarray(value) for value in values]
        with np.errstate(all="ignore"):
            result = function(*arrays)
        return result + np.zeros(np.broadcast_shapes(*(array.shape for array in arrays)))

    return evaluate
