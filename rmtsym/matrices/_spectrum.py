"""Write a symmetric matrix expression, and get its law."""

from collections.abc import Mapping
from typing import Any

import sympy as sp

from rmtsym._algebra import words
from rmtsym._core.errors import InvalidValueError
from rmtsym._nodes.expressions.finite_rank import without_finite_rank
from rmtsym._nodes.expressions.node import Written
from rmtsym._nodes.expressions.traces import Traces
from rmtsym._nodes.node import Z
from rmtsym.laws import Law
from rmtsym.matrices._bulk import bulk
from rmtsym.matrices._instance import Instance
from rmtsym.matrices._reading import Reader, is_at_actual_sizes, require_matrix, unnormalised


def spectrum(
    expression: sp.MatrixExpr,
    ratios: Mapping[Any, sp.Expr] | None = None,
    *,
    values: Mapping[sp.Basic, Any] | None = None,
) -> Law:
    """The limiting spectrum of a symmetric rational expression in random matrices.

    Parameters
    ----------
    expression : sympy.MatrixExpr
        Sums, products, transposes and inverses of random and deterministic matrices. Terms of
        finite rank do not change the law: for what they do, see `outliers`.
    ratios : dict, optional
        A symbol or a number for enough ratios of the dimensions to fix them all, as in
        ``{d/n: 0.75}``. An entry may also be written the other way round, as in ``{c: d/n}``.
        The expression must then be normalised, so that its spectrum stays bounded.
    values : dict, optional
        In place of ratios: a number for each side and parameter, and a value for each
        deterministic matrix, as for `System.solve`.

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
    >>> Sigma = rmt.CovarianceMatrix("Sigma", d)
    >>> W = sp.sqrt(Sigma) @ X @ X.T @ sp.sqrt(Sigma) / n
    >>> spectrum(W, values={Sigma: [[2, 1], [1, 2]], n: 4}).moment(2)
    7
    """
    require_matrix(expression, square=True)
    if ratios and values is not None:
        raise InvalidValueError(
            "ratios and values cannot both be given. Pass the sides among the values, or give the "
            "law's symbols their values with its subs."
        )
    if values is not None or is_at_actual_sizes([expression], ratios):
        return Law._of(bulk(Instance.of([expression], values)))
    reader = Reader([expression], ratios, expression.rows)
    word, order = reader.read(expression)
    if order != 0:
        raise InvalidValueError(
            unnormalised(f"the spectrum of {expression}", order, expression.rows)
        )
    source = sp.Tuple(expression, *(sp.Tuple(*pair) for pair in reader.ratios))
    Written(word, reader.factors, source).resolvent_traces(Z).pencil  # noqa: B018  (too large?)
    Written(word, reader.factors, source).require_self_adjoint(expression)
    rest, _ = without_finite_rank(word, reader.factors)
    word, kept = words.renumbered(words.Times(sp.S.Zero) if rest is None else rest)
    return Law._of(
        Written.checked(Traces((word,), (0,), tuple(reader.factors[k] for k in kept)), source)
    )
