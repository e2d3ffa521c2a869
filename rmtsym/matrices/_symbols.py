"""The random matrices that expressions are written in."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import sympy as sp
from sympy.core.symbol import Str

from rmtsym._core.errors import InvalidTypeError, InvalidValueError, shown
from rmtsym.laws import Law
from rmtsym.laws._catalogue import as_law


def _arguments(name: Any, **sides: Any) -> list[sp.Basic]:
    if not isinstance(name, str | Str):
        raise InvalidTypeError(f"name must be a string, got {shown(name)}.")
    for argument, side in sides.items():
        if not isinstance(side, sp.Expr) or not side.free_symbols:
            raise InvalidValueError(
                f"{argument} must be a sympy symbol, because the dimensions grow without bound. "
                f"Got {shown(side)}. Give their proportions in ratios=."
            )
    return [Str(str(name)), *sides.values()]


class GaussianMatrix(sp.MatrixSymbol):
    """A matrix of independent N(0, 1) entries. Two with one name and shape are one matrix.

    >>> d, n = sp.symbols("d n")
    >>> X = GaussianMatrix("X", d, n)
    >>> (X @ X.T / n).shape
    (d, d)
    """

    def __new__(cls, name: str, rows: sp.Expr, columns: sp.Expr) -> GaussianMatrix:
        return sp.Basic.__new__(cls, *_arguments(name, rows=rows, columns=columns))


class _Spectrum(sp.Atom):
    """A law as a leaf of a sympy expression."""

    law: Law

    def __new__(cls, law: Law) -> _Spectrum:
        atom = sp.Atom.__new__(cls)
        atom.law = law
        return atom

    def __getnewargs__(self) -> tuple[Law]:
        return (self.law,)

    def _hashable_content(self) -> tuple[str, int]:
        return str(self.law), hash(self.law)

    def _xreplace(self, rule: Mapping[sp.Basic, Any]) -> tuple[_Spectrum, bool]:
        own = {symbol: rule[symbol] for symbol in self.law.free_symbols if symbol in rule}
        return (_Spectrum(self.law.subs(own)), True) if own else (self, False)

    def _eval_subs(self, old: sp.Basic, new: sp.Basic) -> _Spectrum:
        return self._xreplace({old: new})[0]

    def _sympystr(self, printer: Any) -> str:
        return str(self.law)


class InvariantMatrix(sp.MatrixSymbol):
    """A symmetric matrix with a given spectrum, free from all other matrices.

    ``law`` may be a list of eigenvalues. If none is negative, ``C**Rational(1, 2)`` is the root.

    >>> C = InvariantMatrix("C", [1, 4], sp.Symbol("d"))
    >>> C.T == C, C.law
    (True, Atoms([1, 4]))
    """

    def __new__(cls, name: str, law: Any, side: sp.Expr) -> InvariantMatrix:
        spectrum = law if isinstance(law, _Spectrum) else _Spectrum(as_law(law, "law"))
        label, side = _arguments(name, side=side)
        return sp.Basic.__new__(cls, label, spectrum, side)

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        return self.args[2], self.args[2]

    @property
    def law(self) -> Law:
        return self.args[1].law

    def _eval_transpose(self) -> InvariantMatrix:
        return self

    _eval_adjoint = _eval_conjugate = _eval_transpose
