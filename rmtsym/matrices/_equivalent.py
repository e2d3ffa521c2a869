"""The deterministic equivalent of a whole matrix."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from rmtsym._algebra import words
from rmtsym._core.errors import InvalidValueError
from rmtsym._core.lambdify import vectorised
from rmtsym._core.printing import latex, plain
from rmtsym._core.sizes import checked_shape
from rmtsym._nodes.expressions.traces import Traces
from rmtsym._numerics.equivalents.targets import required
from rmtsym.matrices._equivalents.question import Kind, Quantity, Question
from rmtsym.matrices._equivalents.solving import Bound, Equivalents
from rmtsym.matrices._equivalents.theorem import Theorem
from rmtsym.matrices._hypotheses import Activations
from rmtsym.matrices._linearising import linearised
from rmtsym.matrices._reading import Reader, require_matrix
from rmtsym.matrices._stated import Stated
from rmtsym.matrices._types import Inputs
from rmtsym.matrices._values import sorted_values

_WHOLE = sp.Dummy("matrix")


def equivalent(expression: sp.MatrixExpr) -> Equivalent:
    """The deterministic matrix that stands for a random one in traces and quadratic forms.

    For A ≃ B, tr(CA) is near tr(CB) and uᵀAv near uᵀBv, if C, u and v do not depend on the
    randomness. A is not near B in norm, and equivalents cannot be multiplied: ask for that of the
    whole product.

    Parameters
    ----------
    expression : sympy.MatrixExpr
        Sums, products, transposes and inverses of random and deterministic matrices, of any shape.
        Nothing need be normalised.

    Returns
    -------
    Equivalent
        It has the ``formula`` and the ``fixed_point``, and can ``solve`` them on arrays.

    Raises
    ------
    ValueError
        If the shapes do not match, or an inverse is singular at all sizes.

    Examples
    --------
    >>> import sympy as sp, rmtsym as rmt
    >>> d, n, ridge = sp.symbols("d n ridge", positive=True)
    >>> Sigma = rmt.CovarianceMatrix("Sigma", d)
    >>> X = rmt.GaussianMatrix("Z", n, d) @ sp.sqrt(Sigma)
    >>> q = equivalent(ridge * (X.T @ X / n + ridge * sp.Identity(d)).inv())
    >>> q.formula, q.fixed_point
    (kappa*(kappa*I + Sigma)**(-1), [Eq(kappa - ridge, df1*kappa/n)])
    >>> q.solve({Sigma: [1, 4], n: 4, ridge: 1}).round(4)
    array([[0.5844, 0.    ],
           [0.    , 0.2601]])
    """
    result = Equivalent(require_matrix(expression))
    result._equivalents.require_derivable()
    result._activations.require_known()
    return result


@dataclass(frozen=True, repr=False)
class Equivalent(Stated):
    """What `equivalent` returns: a matrix-valued theorem, and its value on arrays.

    `formula` is the deterministic equivalent, in `unknowns` that the `fixed_point` determines.

    Parameters
    ----------
    expression : sympy.MatrixExpr
        The random matrix. Pass it to `equivalent`, which also checks it.

    Examples
    --------
    >>> import sympy as sp, rmtsym as rmt
    >>> d, n, ridge, t = sp.symbols("d n ridge t", positive=True)
    >>> Sigma = rmt.CovarianceMatrix("Sigma", d)
    >>> X = rmt.GaussianMatrix("Z", n, d) @ sp.sqrt(Sigma)
    >>> Q = (X.T @ X / n + ridge * sp.Identity(d)).inv()
    >>> rmt.equivalent(ridge * Q).formula
    kappa*(kappa*I + Sigma)**(-1)
    """

    expression: sp.MatrixExpr

    def __getstate__(self) -> dict[str, Any]:
        return {"expression": self.expression}

    @cached_property
    def _read(self) -> tuple[Activations, list[list[Quantity]]]:
        """The activations, and the rows of blocks."""
        reader, (rows, columns) = Reader([self.expression]), self.expression.shape
        word, _ = reader.read(self.expression)
        written = Traces((word,), (), reader.factors)
        linear = linearised(reader, written, map(str, self.expression.free_symbols))
        heights, widths = reader.parts(word, rows, of_rows=True), reader.parts(word, columns)
        blocks = [
            [
                Quantity(
                    sp.Dummy(),
                    words.block(linear.traces.words[0], heights, i, widths, j),
                    width,
                    Kind.MATRIX,
                    (height.size, width.size),
                )
                for j, width in enumerate(widths)
            ]
            for i, height in enumerate(heights)
        ]
        return Activations(linear, written, None), blocks

    @property
    def _activations(self) -> Activations:
        return self._read[0]

    @cached_property
    def _equivalents(self) -> Equivalents:
        linear, quantities = (
            self._activations.linear,
            tuple(q for row in self._read[1] for q in row),
        )
        return Equivalents(
            Question(
                quantities, (), linear.traces.factors, linear.matrices, None, dict(linear.inverses)
            )
        )

    @cached_property
    def _theorem(self) -> Theorem:
        theorem = self._equivalents.theorem.preceded(self._activations.definitions)
        rows = [[theorem.formulas[block.name] for block in row] for row in self._read[1]]
        whole = rows[0][0] if len(rows) == len(rows[0]) == 1 else sp.BlockMatrix(rows)
        return replace(theorem, formulas={_WHOLE: whole})

    @property
    def _subjects(self) -> Mapping[sp.Symbol, str]:
        return {_WHOLE: latex(self.expression)}

    @property
    def formula(self) -> sp.MatrixExpr:
        """The equivalent, in the deterministic matrices, the `unknowns` and the `definitions`.

        Returns
        -------
        sympy.MatrixExpr
        """
        return self._theorem.formulas[_WHOLE]

    def solve(self, values: Inputs) -> np.ndarray:
        """The equivalent as an array, on the physical branch.

        Parameters
        ----------
        values : dict
            As for `System.solve`. A Law will do only for a matrix that is not in the `formula`.

        Returns
        -------
        numpy.ndarray
            Its last two axes are the matrix's, and any others are those of the parameters.

        Raises
        ------
        ValueError
            If a value is missing or unfit, an inverse is singular, or the matrix has no finite
            limit at a ridge of 0.

        Examples
        --------
        >>> import sympy as sp, rmtsym as rmt
        >>> d, n, ridge, t = sp.symbols("d n ridge t", positive=True)
        >>> Sigma = rmt.CovarianceMatrix("Sigma", d)
        >>> X = rmt.GaussianMatrix("Z", n, d) @ sp.sqrt(Sigma)
        >>> Q = (X.T @ X / n + ridge * sp.Identity(d)).inv()
        >>> rmt.equivalent(Q).solve({Sigma: [1, 4], n: 4, ridge: 1}).diagonal().round(4)
        array([0.5844, 0.2601])
        """
        equivalents, activations = self._equivalents, self._activations
        symbols = ({*equivalents.symbols} | activations.free_symbols) - activations.symbols
        given, data = sorted_values(values, symbols, equivalents.fixed)
        bound, given = Bound(equivalents, data), activations.completed(given, data)
        parameters, shape = bound.parameters(
            {symbol: given[symbol] for symbol in equivalents.symbols}
        )
        sizes = required(bound.program, parameters, found := bound.evaluated(parameters))
        if np.isinf(sizes).any():
            raise InvalidValueError(
                f"{plain(self.expression)} diverges as the ridge tends to 0, as an inverse is then "
                f"singular. Multiply it by the ridge, or use a positive one."
            )

        def sides(own: Sequence[sp.Expr]) -> tuple[int, ...]:
            lengths = [
                np.unique(vectorised(equivalents.symbols, side)(*parameters)) for side in own
            ]
            if any(len(length) != 1 for length in lengths):
                raise InvalidValueError(
                    f"the sides {tuple(own)} of the result must each have one value."
                )
            return tuple(round(length[0]) for length in lengths)

        count = checked_shape((len(parameters.T), *sides(self.expression.shape)), "the equivalent")[
            0
        ]
        blocks = {q.name: np.zeros((count, *sides(q.shape))) for row in self._read[1] for q in row}
        for k in range(count if len(sizes) else 0):
            case = found.parameters[:, k : k + 1], found.unknowns[:, k : k + 1]
            terms = bound.matrices(parameters[:, k]).one_case(
                equivalents.namespace["_directions"], *case
            )
            for name, size, term in zip(equivalents.writer.owners, sizes[:, k], terms, strict=True):
                blocks[name][k] += size * (np.eye(blocks[name].shape[1]) if term is None else term)
        result = np.block([[blocks[q.name] for q in row] for row in self._read[1]])
        return result.reshape(*shape, *result.shape[1:])

    def __repr__(self) -> str:
        return f"Equivalent({plain(self.expression)})"

    def _repr_latex_(self) -> str:
        return f"$${self.latex()}$$"
