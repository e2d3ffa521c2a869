"""Write the traces of matrix expressions, and get their theorem."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import sympy as sp

from rmtsym._core.errors import InvalidTypeError, InvalidValueError, RmtsymError, shown
from rmtsym._core.exact import symbol
from rmtsym._core.printing import plain
from rmtsym._core.types import Scalar
from rmtsym.matrices._finite_size import Source
from rmtsym.matrices._problem import Problem
from rmtsym.matrices._reading import require_supported
from rmtsym.matrices._scaling import unnormalised
from rmtsym.matrices._system import System
from rmtsym.matrices._targets import Targets


def derive(
    traces: Mapping[sp.Symbol, sp.Expr], ratios: Mapping[sp.Expr, Scalar] | None = None
) -> System:
    """The theorem for some traces of rational expressions in random and deterministic matrices.

    With a deterministic matrix, the result holds at the actual sizes and nothing is normalised.
    With none, it is the limit in which all sides grow together.

    Parameters
    ----------
    traces : dict
        A new symbol for each target. That is a formula in ``Trace(A)``, ``log(Determinant(A))``
        and their ``Derivative`` in a parameter, such as ``Trace(Q)/d``.
    ratios : dict, optional
        For the limit only, and as for `spectrum`.

    Returns
    -------
    System
        It has the `fixed_point` and the `formulas`, and can `solve` them on the physical branch.

    Raises
    ------
    ValueError
        If an inverse is singular; or in the limit, if a target is not normalised. A target whose
        leading order cancels, and leaves a number of order 1, has only a `mean` and a `std`.

    Examples
    --------
    >>> import sympy as sp, rmtsym as rmt
    >>> d, n, c, ridge, t = sp.symbols("d n c ridge t", positive=True)
    >>> X = rmt.GaussianMatrix("X", n, d)
    >>> Q = (X.T @ X / n + ridge * sp.Identity(d)).inv()
    >>> system = derive({t: sp.Trace(Q) / d}, ratios={d / n: c})
    >>> system.equations
    [c*ridge*t**2 - c*t + ridge*t + t - 1]
    >>> round(system.solve({c: 2, ridge: 1})[t] ** 2, 12)
    0.5

    With a general covariance:

    >>> Sigma = rmt.CovarianceMatrix("Sigma", d)
    >>> W = sp.sqrt(Sigma) @ X.T @ X @ sp.sqrt(Sigma) / n
    >>> system = derive({t: sp.Trace((W + ridge * sp.Identity(d)).inv())})
    >>> system.fixed_point, system.formulas
    ([Eq(kappa - ridge, df1*kappa/n)], {t: (d - df1)/ridge})
    """
    if not isinstance(traces, Mapping) or not traces:
        raise InvalidTypeError(
            f"traces must be a dict such as {{t: sympy.Trace(Q)/n}}, got {shown(traces)}."
        )
    formulas = {symbol(t, "each key of traces"): _checked(t, f) for t, f in traces.items()}
    targets = Targets(formulas, ratios)
    problem, unit = targets.problem, targets.problem.unit
    if len({t.name for t in traces} - {s.name for s in problem.parameters}) < len(traces):
        raise InvalidValueError(
            f"the keys of traces must be new symbols with different names, got {[*traces]}."
        )
    refusals = []
    for target, order in ((t, order) for t, order in targets.orders.items() if order != 0):
        what = f"{target} = {plain(traces[target])}"
        if not (problem.is_algebraic and _is_always_zero(problem, target)):
            raise InvalidValueError(unnormalised(what, order, unit))
        if order != 1:  # what is left needs more than the first correction
            raise InvalidValueError(_cancelled(what, order, unit, "expectation, for a polynomial"))
        refusals.append(_cancelled(what, order, unit, "the system's mean and std"))
    problem.activations.require_known()
    if problem.is_algebraic:
        problem.generic  # noqa: B018  (which refuses a singular inverse)
    else:
        problem.equivalents.require_derivable()
    return System(problem, Source(tuple(formulas.items()), targets.ratios), " ".join(refusals))


def _checked(target: sp.Symbol, formula: Any) -> sp.Expr:
    """A 1 × 1 matrix, such as a quadratic form, is taken as its entry."""
    if isinstance(formula, sp.MatrixExpr) and formula.shape == (1, 1):
        formula = sp.Trace(formula)
    is_scalar = isinstance(formula, sp.Expr) and not formula.is_Matrix
    if not is_scalar or not formula.has(sp.Trace, sp.Determinant):
        raise InvalidTypeError(
            f"the value of {target} must be a formula in sympy.Trace, such as Trace(Q)/n, got "
            f"{shown(formula)}. For a whole matrix, use equivalent."
        )
    require_supported(formula)
    return formula


def _is_always_zero(problem: Problem, target: sp.Symbol) -> bool:
    with suppress(RmtsymError):  # a problem without a solution has no term that is known to cancel
        return not problem.generic[1][target] and not any(at[target] for _, at in problem.trials())
    return False


def _cancelled(what: str, order: sp.Expr, side: sp.Expr, remedy: str) -> str:
    return (
        f"the leading order of {what} cancels: its term of order {side**order} is 0. What is left "
        f"is a correction for finite size, which need not settle to a number, and which the limit "
        f"does not give. Use {remedy}. Times {side**-order}, the expression tends to 0."
    )
