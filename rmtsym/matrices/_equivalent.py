"""The deterministic equivalent of a whole matrix."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from rmtsym._core.errors import InvalidValueError
from rmtsym._core.printing import latex, plain
from rmtsym._core.sizes import checked_shape
from rmtsym._numerics.equivalents.targets import required
from rmtsym.matrices._equivalents.question import Kind, Quantity, Question
from rmtsym.matrices._equivalents.solving import Bound, Equivalents
from rmtsym.matrices._equivalents.theorem import Theorem
from rmtsym.matrices._reading import Reader, require_matrix
from rmtsym.matrices._stated import Stated
from rmtsym.matrices._values import checked_data, own_values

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

    Raises
    ------
    ValueError
        If the shapes do not match, or an inverse is singular at all sizes.

    Examples
    --------
    >>> import rmtsym as rmt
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
    return result


@dataclass(frozen=True, repr=False)
class Equivalent(Stated):
    """What `equivalent` returns: a matrix-valued theorem, and its value on arrays."""

    expression: sp.MatrixExpr

    def __getstate__(self) -> dict[str, Any]:
        return {"expression": self.expression}

    @cached_property
    def _equivalents(self) -> Equivalents:
        reader, shape = Reader([self.expression]), self.expression.shape
        word, _ = reader.read(self.expression)
        quantity = Quantity(_WHOLE, word, reader.side(shape[1]), Kind.MATRIX, shape)
        matrices = tuple(reader.matrices)
        return Equivalents(
            Question((quantity,), (), reader.factors, matrices, None, reader.inverses)
        )

    @property
    def _theorem(self) -> Theorem:
        return self._equivalents.theorem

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

    def solve(self, values: Mapping[sp.Basic, Any]) -> np.ndarray:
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
        """
        equivalents = self._equivalents
        given = own_values(values, [*equivalents.symbols, *equivalents.fixed])
        data = {
            m: checked_data(m, f, given.pop(m)) for m, f in equivalents.fixed.items() if m in given
        }
        bound = Bound(equivalents, data)
        parameters, shape = bound.parameters(given)
        first = dict(
            zip(equivalents.symbols, map(sp.Float, parameters[:, :1].ravel()), strict=False)
        )
        sides = [round(float(side.xreplace(first))) for side in self.expression.shape]
        result = np.zeros(checked_shape((parameters.shape[1], *sides), "the equivalent"))
        sizes = required(bound.program, parameters, found := bound.evaluated(parameters))
        if np.isinf(sizes).any():
            raise InvalidValueError(
                f"{plain(self.expression)} diverges as the ridge tends to 0, as an inverse is then "
                f"singular. Multiply it by the ridge, or use a positive one."
            )
        for k, matrix in enumerate(result if len(sizes) else ()):
            case = found.parameters[:, k : k + 1], found.unknowns[:, k : k + 1]
            terms = bound.matrices(parameters[:, k]).one_case(
                equivalents.namespace["_directions"], *case
            )
            for size, term in zip(sizes[:, k], terms, strict=True):
                matrix += size * (np.eye(len(matrix)) if term is None else term)
        return result.reshape(*shape, *sides)

    def __repr__(self) -> str:
        return f"Equivalent({plain(self.expression)})"

    def _repr_latex_(self) -> str:
        return f"$${self.latex()}$$"
