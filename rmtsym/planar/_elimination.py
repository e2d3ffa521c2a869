"""The exact equation of a boundary.

Outside the support tr R(z)·R(z)* is finite, where R is the resolvent, and at the boundary it has a
pole. So the boundary lies on the leading coefficient of that trace's equation.
"""

from collections.abc import Sequence

import numpy as np
import sympy as sp

from rmtsym._algebra import words
from rmtsym._algebra.words import Side, Times
from rmtsym._core.errors import ConvergenceError, NoClosedFormError, TooLargeError
from rmtsym._nodes.expressions.factors import adjoint
from rmtsym._nodes.expressions.traces import Traces
from rmtsym._nodes.generic import Values
from rmtsym.planar._recognising import conjugated

_MAX_TERMS = 1500  # of a system on the way to the equation
_MAX_UNKNOWNS = 40
_ON_CURVE = 1e-9  # the most that a factor may be there, beside the sizes of its terms
_Z, _CONJUGATE, _T = sp.symbols("z w t", cls=sp.Dummy)


def boundary_polynomial(
    traces: Traces,
    shares: Sequence[sp.Expr],
    values: Values,
    curves: Sequence[np.ndarray],
    x: sp.Expr,
    y: sp.Expr,
) -> sp.Expr:
    """The factors of that coefficient on which the curves lie, when the symbols have the values."""
    if not curves:
        raise NoClosedFormError("the support has no boundary curve. See atoms().")
    points = np.concatenate(curves)
    leading = sp.Poly(_equation(traces, shares, values, np.abs(points).max()), _T).LC()
    kept, covered = sp.S.One, np.zeros(len(points), bool)
    for factor, _ in sp.factor_list(leading)[1]:
        terms = sp.Poly(factor.xreplace(values), _Z, _CONJUGATE).terms()
        parts = np.array([complex(c) * points**i * points.conj() ** j for (i, j), c in terms])
        is_on = np.abs(parts.sum(axis=0)) < _ON_CURVE * np.abs(parts).sum(axis=0)
        if is_on.sum() > 8:
            kept, covered = kept * factor, covered | is_on
    if covered.mean() < 0.98:  # a factor may lose its digits at a singular point of the curve
        raise NoClosedFormError(
            "elimination did not give the whole boundary. Its points are in boundary()."
        )
    return sp.expand(kept.xreplace({_Z: x + sp.I * y, _CONJUGATE: x - sp.I * y}))


def _equation(traces: Traces, shares: Sequence[sp.Expr], values: Values, radius: float) -> sp.Expr:
    """That of t = tr (z − a)⁻¹·(w − a*)⁻¹."""
    (word,), sides = traces.words, [*map(Side, shares)]
    mirror = words.rewritten(adjoint(word, traces.factors), number=conjugated)
    both = Times(sp.S.One, (words.resolvent(word, _Z), words.resolvent(mirror, _CONJUGATE)))
    diagonal = tuple(words.block(both, sides, k, sides, k) for k in range(len(sides)))
    pair = Traces(diagonal, tuple(range(len(sides))), traces.factors)
    too_large = TooLargeError(
        "the polynomial of this boundary is past the limits of elimination. Its points are in "
        "boundary(), which does not need it."
    )
    size = sp.Rational(f"{radius:.2g}")
    generic = {
        **values,
        _Z: size * (sp.Rational(113, 355) + sp.I * sp.Rational(293, 171)),
        _CONJUGATE: size * (sp.Rational(211, 137) - sp.I * sp.Rational(97, 113)),
    }
    numeric = pair.rebuilt(values)
    if numeric.equation().count > _MAX_UNKNOWNS * len(sides):
        raise too_large
    if (solution := numeric.solve(generic)) is None:
        raise ConvergenceError("the pencil could not be solved outside the support.")
    names = [sp.Dummy("g") for _ in sides]
    ring, witness, state, keep = pair.reduced({_T: sp.Add(*names)}, names, generic, solution)
    final = witness.eliminated(witness.simplified(state, keep, 1), keep, _MAX_TERMS)
    if final is None:
        raise too_large
    return ring.expression(final.polynomials[0])
