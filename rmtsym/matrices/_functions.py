"""Functions of matrices as sympy expressions: of the eigenvalues, and of each entry."""

from __future__ import annotations

from typing import Any

import numpy as np
import sympy as sp

from rmtsym import activations
from rmtsym._core.errors import InvalidTypeError, shown
from rmtsym.activations import Activation
from rmtsym.matrices._held import Held
from rmtsym.matrices._operators import Guarded

EIGENVALUE, _ENTRY = sp.Dummy("t"), sp.Dummy("t", real=True)


def as_lambda(function: Any) -> sp.Lambda:
    """A function of one variable, always with the same one, so that equal functions are equal."""
    try:
        formula = sp.sympify(function(EIGENVALUE), strict=True)
    except (TypeError, sp.SympifyError) as error:
        raise InvalidTypeError(
            f"function must take one sympy expression, as sympy.Lambda(x, 1/(1 + x)) and sympy.log "
            f"do, got {shown(function)}."
        ) from error
    return sp.Lambda(EIGENVALUE, formula)


class _Function(Guarded):
    """A function at a matrix. Its arguments are the matrix, and then the function."""

    def __new__(cls, matrix: sp.MatrixExpr, function: sp.Basic) -> _Function:
        return sp.Basic.__new__(cls, matrix, function)

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return self.args[0].shape

    def doit(self, **hints: Any) -> _Function:
        return self


class MatrixFunction(_Function):
    """f(C) for a symmetric C: the same eigenvectors, and f at each eigenvalue."""

    def _eval_transpose(self) -> MatrixFunction:
        return self

    _eval_adjoint = _eval_conjugate = _eval_transpose

    def _shown(self) -> sp.Lambda:
        return sp.Lambda(
            t := sp.Symbol("t" if "t" not in map(str, self.free_symbols) else "t_"), self.args[1](t)
        )

    def _sympystr(self, printer: Any) -> str:
        return f"{printer._print(self.args[0])}.apply({printer._print(self._shown())})"

    def _latex(self, printer: Any) -> str:
        return rf"{printer._print(self._shown())}\!\left({printer._print(self.args[0])}\right)"


class ActivationAtom(Held):
    """An activation as a leaf of a sympy expression."""

    @property
    def activation(self) -> Activation:
        return self.held

    def __call__(self, entries: np.ndarray) -> np.ndarray:
        return self.activation(entries)

    @property
    def name(self) -> str | None:
        """That in the catalogue of activations, if it has one."""
        named = ((k, f) for k, f in vars(activations).items() if isinstance(f, Activation))
        return next((name for name, own in named if own == self.activation), None)

    def _sympystr(self, printer: Any) -> str:
        return self.name or repr(self.activation)

    def _sympyrepr(self, printer: Any) -> str:
        return repr(self.activation)

    def _latex(self, printer: Any) -> str:
        if self.name:
            return rf"\operatorname{{{self.name.replace('_', '-')}}}"
        own = self.activation._repr_latex_().strip("$").removeprefix(r"\displaystyle ")
        return rf"\left({own}\right)"


class EntrywiseFunction(_Function):
    """An activation at each entry of a matrix."""

    @classmethod
    def of(cls, matrix: sp.MatrixExpr, function: Any) -> EntrywiseFunction:
        """A function is read as a formula if it takes a symbol, and else as one of arrays."""
        if not isinstance(function, Activation):
            try:
                function = Activation(sp.sympify(function(_ENTRY), strict=True), _ENTRY)
            except (TypeError, AttributeError, sp.SympifyError):
                function = Activation(function)
        return cls(matrix, ActivationAtom(function))

    def _eval_transpose(self) -> EntrywiseFunction:
        return EntrywiseFunction(self.args[0].T, self.args[1])

    _eval_adjoint = _eval_transpose

    def _eval_conjugate(self) -> EntrywiseFunction:
        return self

    def _sympystr(self, printer: Any) -> str:
        return f"{printer._print(self.args[1])}({printer._print(self.args[0])})"

    def _latex(self, printer: Any) -> str:
        return rf"{printer._print(self.args[1])}\!\left({printer._print(self.args[0])}\right)"
