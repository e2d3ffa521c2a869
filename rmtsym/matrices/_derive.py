"""Write the matrix expression, get the law or the equations."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import sympy as sp

from rmtsym._core.errors import InvalidTypeError, InvalidValueError, RmtsymError, shown
from rmtsym._core.exact import symbol
from rmtsym._core.printing import plain
from rmtsym._nodes.expressions.node import Written
from rmtsym._nodes.expressions.traces import Traces
from rmtsym._nodes.node import Z
from rmtsym.laws import Law
from rmtsym.matrices._problem import Problem
from rmtsym.matrices._reading import Reader, require_supported
from rmtsym.matrices._system import System


def spectrum(expression: sp.MatrixExpr, ratios: Mapping[Any, sp.Expr] | None = None) -> Law:
    """The limiting spectrum of a symmetric rational expression in random matrices.

    Parameters
    ----------
    expression : sympy.MatrixExpr
        Sums, products, transposes and inverses of `GaussianMatrix`, `InvariantMatrix` and
        sympy's Identity, normalised so that its spectrum stays bounded.
    ratios : dict, optional
        A symbol or a number for enough ratios of the dimensions to fix them all, as in
        ``{d/n: 0.75}``. An entry may also be written the other way round, as in ``{c: d/n}``.

    Returns
    -------
    Law
        That of a new matrix, which is free from all others.

    Raises
    ------
    ValueError
        If the expression is not symmetric or not normalised, or an inverse is singular.

    Examples
    --------
    >>> import rmtsym as rmt
    >>> d, n, c, m, z = sp.symbols("d n c m z")
    >>> X = rmt.GaussianMatrix("X", d, n)
    >>> spectrum(X @ X.T / n, ratios={d / n: c}).equation(m, z).as_expr()
    c*m**2*z + m*z + m*(c - 1) + 1
    """
    if not isinstance(expression, sp.MatrixExpr):
        raise InvalidTypeError(
            f"expression must be a sympy matrix expression in GaussianMatrix and InvariantMatrix, "
            f"got {shown(expression)}."
        )
    require_supported(expression)
    if expression.rows != expression.cols:
        raise InvalidValueError(
            f"expression must be square, got {expression}, of shape {expression.shape}. For its "
            f"singular values, multiply it by its transpose."
        )
    reader = Reader([expression], ratios, expression.rows)
    word, order = reader.read(expression)
    if order != 0:
        raise InvalidValueError(
            _unnormalised(f"the spectrum of {expression}", order, expression.rows)
        )
    source = sp.Tuple(expression, *(sp.Tuple(*pair) for pair in reader.ratios))
    traces = Traces((word,), (0,), reader.factors)
    unchecked = Written(word, reader.factors, source)
    unchecked.resolvent_traces(Z).pencil  # noqa: B018  (which refuses one that is too large)
    if not unchecked.is_self_adjoint():
        raise InvalidValueError(
            f"{expression} is not symmetric, so its spectrum need not be real. Add its transpose, "
            f"or write a product as C**Rational(1, 2) @ A @ C**Rational(1, 2)."
        )
    return Law._of(Written.checked(traces, source))


def derive(
    traces: Mapping[sp.Symbol, sp.Expr], ratios: Mapping[Any, sp.Expr] | None = None
) -> System:
    """The limits of some normalised traces of rational expressions in random matrices.

    Parameters
    ----------
    traces : dict
        A new symbol for each target, which is a formula in sympy.Trace such as ``Trace(Q)/d``.
    ratios : dict, optional
        As for `spectrum`.

    Returns
    -------
    System
        It has the targets' polynomial `equations`, and can `solve` them on the physical branch.

    Raises
    ------
    ValueError
        If a target is not normalised, its leading order cancels, or an inverse is singular.

    Examples
    --------
    >>> import rmtsym as rmt
    >>> d, n, c, ridge, t = sp.symbols("d n c ridge t", positive=True)
    >>> X = rmt.GaussianMatrix("X", d, n)
    >>> Q = (X @ X.T / n + ridge * sp.Identity(d)).inv()
    >>> system = derive({t: sp.Trace(Q) / d}, ratios={d / n: c})
    >>> system.equations
    [c*ridge*t**2 - c*t + ridge*t + t - 1]
    >>> round(system.solve({c: 2, ridge: 1})[t] ** 2, 12)
    0.5
    """
    if not isinstance(traces, Mapping) or not traces:
        raise InvalidTypeError(
            f"traces must be a dict such as {{t: sympy.Trace(Q)/n}}, got {shown(traces)}."
        )
    for target, formula in traces.items():
        symbol(target, "each key of traces")
        if not isinstance(formula, sp.Expr) or formula.is_Matrix or not formula.has(sp.Trace):
            raise InvalidTypeError(
                f"the value of {target} must be a formula in sympy.Trace, such as Trace(Q)/n, got "
                f"{shown(formula)}."
            )
        require_supported(formula)
    found = {
        t: _rotated(t.arg)
        for f in traces.values()
        for t in sp.preorder_traversal(f)
        if isinstance(t, sp.Trace)
    }
    unit = next(iter(found.values())).rows
    reader = Reader(found.values(), ratios, unit)
    names, words, stand_ins = [], [], {}
    for trace, matrix in found.items():
        if matrix.rows != matrix.cols:
            raise InvalidValueError(f"{trace} needs a square matrix, got the shape {matrix.shape}.")
        word, order = reader.read(matrix)
        names.append(sp.Dummy("trace"))
        words.append(word)
        stand_ins[trace] = matrix.rows * unit**order * names[-1]
    targets, orders = [], {}
    for target, formula in traces.items():
        coefficient, orders[target] = reader.scalar(formula.xreplace(stand_ins))
        targets.append((target, coefficient))
    spaces = tuple(matrix.rows for matrix in found.values())
    problem = Problem(
        Traces(tuple(words), spaces, reader.factors),
        tuple(names),
        tuple(targets),
        tuple(reader.matrices),
        unit,
        tuple(reader.inverses.items()),
    )
    if len({t.name for t in traces} - {s.name for s in problem.free_symbols}) < len(traces):
        raise InvalidValueError(
            f"the keys of traces must be new symbols with different names, got {[*traces]}."
        )
    for target, order in orders.items():
        if order != 0:
            what = f"{target} = {plain(traces[target])}"
            raise InvalidValueError(
                _cancelled(what, order, unit)
                if _is_always_zero(problem, target)
                else _unnormalised(what, order, unit)
            )
    problem.generic  # noqa: B018  (which refuses a singular inverse)
    return System(problem)


def _rotated(matrix: sp.MatrixExpr) -> sp.MatrixExpr:
    """With the same trace, and an inverse as the last factor, which other traces can then share."""
    if isinstance(matrix, sp.MatMul):
        number, factors = matrix.as_coeff_matrices()
        cuts = [
            k + 1 for k, f in enumerate(factors) if isinstance(f, sp.MatPow) and f.exp.is_negative
        ]
        if cuts and matrix.rows == matrix.cols:
            return sp.MatMul(number, *factors[cuts[-1] :], *factors[: cuts[-1]])
    return matrix


def _is_always_zero(problem: Problem, target: sp.Symbol) -> bool:
    with suppress(RmtsymError):  # a problem without a solution has no term that is known to cancel
        return not problem.generic[1][target] and not any(at[target] for _, at in problem.trials())
    return False


def _cancelled(what: str, order: sp.Expr, side: sp.Expr) -> str:
    return (
        f"the leading order of {what} cancels: its term of order {side**order} is 0. What is left "
        f"is a correction for finite size, which need not settle to a number, and which the limit "
        f"does not give. Times {side**-order}, the expression tends to 0."
    )


def _unnormalised(what: str, order: sp.Expr, side: sp.Expr) -> str:
    fate, cure = ("diverges", "Divide") if order > 0 else ("vanishes", "Multiply")
    return (
        f"{what} {fate} as the dimensions grow, for want of a normalisation. {cure} it by "
        f"{side ** abs(order)}, or by the like power of another dimension."
    )
