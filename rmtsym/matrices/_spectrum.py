"""Write a symmetric matrix expression, and get its law."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import sympy as sp

from rmtsym._algebra.words import Times, Word
from rmtsym._core.errors import InvalidValueError
from rmtsym._core.types import Scalar
from rmtsym._nodes.expressions.factors import Factor, adjoint
from rmtsym._nodes.expressions.finite_rank import without_finite_rank
from rmtsym._nodes.expressions.modelled import InProportion, Modelled
from rmtsym._nodes.expressions.node import Written
from rmtsym._nodes.expressions.traces import Traces
from rmtsym._nodes.functions import real_power
from rmtsym._nodes.node import Node
from rmtsym.laws import Law
from rmtsym.matrices._bulk import bulk, drawn_as_written, law_of, limit_of
from rmtsym.matrices._hypotheses import Activations
from rmtsym.matrices._instance import Instance
from rmtsym.matrices._linearising import linearised
from rmtsym.matrices._reading import Reader, require_matrix
from rmtsym.matrices._scaling import Scaling, is_at_actual_sizes, unnormalised
from rmtsym.matrices._types import Inputs


def spectrum(
    expression: sp.MatrixExpr,
    ratios: Mapping[sp.Expr, Scalar] | None = None,
    *,
    values: Inputs | None = None,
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
    >>> import sympy as sp, rmtsym as rmt
    >>> d, n, c, m, z = sp.symbols("d n c m z")
    >>> X = rmt.GaussianMatrix("X", n, d)
    >>> spectrum(X.T @ X / n, ratios={d / n: c}).equation(m, z).as_expr()
    c*m**2*z + m*z + m*(c - 1) + 1
    >>> Sigma = rmt.CovarianceMatrix("Sigma", d)
    >>> W = sp.sqrt(Sigma) @ X.T @ X @ sp.sqrt(Sigma) / n
    >>> spectrum(W, values={Sigma: [[2, 1], [1, 2]], n: 4}).moment(2)
    7
    """
    if _has_values(require_matrix(expression, square=True), ratios, values):
        return Law._of(bulk(Instance.of(expression, values).symmetric()))
    written, word, factors, source = _in_the_limit(expression, ratios, expression.rows)
    Written(word, factors, source).require_self_adjoint(expression)
    law = _law(word, factors, source)
    return Law._of(drawn_as_written(law, word, InProportion(written), source))


def singular_values(
    expression: sp.MatrixExpr,
    ratios: Mapping[sp.Expr, Scalar] | None = None,
    *,
    values: Inputs | None = None,
) -> Law:
    """The limiting law of the singular values of any matrix expression.

    A p × q matrix has min(p, q) of them, so a rectangle alone puts no atom at 0. They are the roots
    of the eigenvalues of A·Aᵀ, taken on the shorter side. The law's sampler takes the singular
    values of the expression itself.

    Parameters
    ----------
    expression : sympy.MatrixExpr
        Any expression that `spectrum` takes, except that it need not be symmetric or square.
    ratios, values : dict, optional
        As for `spectrum`. They must tell which side is the shorter.

    Returns
    -------
    Law

    Raises
    ------
    ValueError
        If the shorter side depends on a symbol, or for any reason that `spectrum` has.

    Examples
    --------
    >>> import sympy as sp, rmtsym as rmt
    >>> d, n = sp.symbols("d n")
    >>> X = rmt.GaussianMatrix("X", n, d)
    >>> singular_values(X / sp.sqrt(n), {d / n: 0.25}).edges()
    array([[0.5, 1.5]])
    """
    rows, columns = require_matrix(expression).shape
    if _has_values(expression, ratios, values):
        instance = Instance.of(expression, values)
        numbers, sampler = {s: v for v, s in instance.source[1:]}, instance.written or instance
        word = _gram(instance.word, instance.factors, rows.xreplace(numbers) == instance.side)
        squares, source = law_of(instance.only(word)), instance.source
        return Law._of(Modelled(real_power(squares, sp.S.Half), sampler, source, True))
    excess = sp.factor(Scaling([expression], ratios, rows).side(columns).size - 1)
    if not (excess.is_nonnegative or excess.is_nonpositive):
        raise InvalidValueError(
            f"ratios must tell which of the sides {rows} and {columns} is the shorter. Give their "
            f"ratio a number, or a form such as 1 + c with a positive c."
        )
    is_wide = bool(excess.is_nonnegative)
    written, word, factors, source = _in_the_limit(expression, ratios, rows if is_wide else columns)
    squares = _law(_gram(word, factors, is_wide), factors, source)
    return Law._of(Modelled(real_power(squares, sp.S.Half), InProportion(written), source, True))


def _has_values(expression: sp.MatrixExpr, ratios: Any, values: Any) -> bool:
    if ratios and values is not None:
        raise InvalidValueError(
            "ratios and values cannot both be given. Pass the sides among the values, or give the "
            "law's symbols their values with its subs."
        )
    return values is not None or is_at_actual_sizes([expression], ratios)


def as_written(
    expression: sp.MatrixExpr, ratios: Any, unit: sp.Expr
) -> tuple[Reader, Traces, sp.Tuple]:
    """The reader of a normalised expression; the expression as it is drawn; and its display."""
    reader = Reader([expression], ratios, unit)
    word, order = reader.read(expression)
    if order != 0:
        raise InvalidValueError(unnormalised(f"the spectrum of {expression}", order, unit))
    source = sp.Tuple(expression, *(sp.Tuple(*pair) for pair in reader.ratios))
    return reader, Traces((word,), (0,), reader.factors), source


def _in_the_limit(
    expression: sp.MatrixExpr, ratios: Any, unit: sp.Expr
) -> tuple[Traces, Word, tuple[Factor, ...], sp.Tuple]:
    """The expression as it is drawn; its word and factors for the theory; and its display."""
    reader, written, source = as_written(expression, ratios, unit)
    activations = Activations(
        linearised(reader, written, map(str, written.free_symbols)), None, unit
    )
    activations.require_known()
    linear = (
        activations.linear.traces.rebuilt(activations.required_forms())
        if activations.symbols
        else activations.linear.traces
    )
    return written, linear.words[0], linear.factors, source


def _gram(word: Word, factors: Sequence[Factor], is_wide: bool) -> Word:
    pair = word, adjoint(word, factors)
    return Times(sp.S.One, pair if is_wide else pair[::-1])


def _law(word: Word, factors: Sequence[Factor], source: sp.Tuple) -> Node:
    rest, _ = without_finite_rank(word, factors)
    return limit_of(Times(sp.S.Zero) if rest is None else rest, factors, sp.S.One, source)
