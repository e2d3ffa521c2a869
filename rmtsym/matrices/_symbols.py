"""The matrices that expressions are written in."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from numbers import Integral
from typing import Any, Self

import numpy as np
import sympy as sp
from sympy.core.symbol import Str
from sympy.logic.boolalg import BooleanAtom

from rmtsym._core.errors import InvalidTypeError, InvalidValueError, NoClosedFormError, shown
from rmtsym._core.exact import is_formula
from rmtsym._core.types import Values
from rmtsym._nodes.leaves import Atomic
from rmtsym._nodes.node import Node
from rmtsym.laws import Law
from rmtsym.laws._catalogue import as_law
from rmtsym.matrices._functions import MatrixFunction, as_lambda
from rmtsym.matrices._held import Held
from rmtsym.matrices._operators import Guarded

MAX_FINITE = 32  # a side that is a number, and so stays small beside the others


def _arguments(name: Any, **sides: Any) -> list[sp.Basic]:
    if not isinstance(name, str | Str):
        raise InvalidTypeError(f"name must be a string, got {shown(name)}.")
    for argument, side in sides.items():
        is_whole = isinstance(side, Integral) and not isinstance(side, bool) and int(side) >= 1
        if not (is_whole or is_formula(side)):
            raise InvalidValueError(
                f"{argument} must be a sympy symbol or a positive whole number, got {shown(side)}."
            )
    return [Str(str(name)), *map(sp.sympify, sides.values())]


def _field(is_complex: Any) -> list[sp.Basic]:
    """One more argument for a complex matrix."""
    if not isinstance(is_complex, bool | np.bool_ | BooleanAtom):
        raise InvalidTypeError(f"complex must be True or False, got {shown(is_complex)}.")
    return [sp.true] * bool(is_complex)


class RandomMatrix(Guarded, sp.MatrixSymbol):
    """Any random matrix. Two with one name and the same arguments are one matrix."""

    @property
    def has_complex_entries(self) -> bool:
        """Whether the matrix was made with ``complex=True``."""
        return self.args[-1] is sp.true


class GaussianMatrix(RandomMatrix):
    """A matrix of independent N(0, 1) entries. Two with one name and shape are one matrix.

    Parameters
    ----------
    name : str
        The name that the matrix prints as, and that tells it from other matrices.
    rows, columns : sympy.Expr or int
        Symbols for the sides, which grow without bound. One may be a small number, as the 1 of a
        vector is. `expectation` and `variance` take any whole numbers.
    complex : bool, default False
        Whether the entries are complex, with a mean squared modulus of 1. Then ``X.adjoint()`` is
        not ``X.T``.

    Raises
    ------
    ValueError
        If a side is neither a formula nor a positive whole number.

    Examples
    --------
    >>> import sympy as sp, rmtsym as rmt
    >>> d, n, c = sp.symbols("d n c")
    >>> X = rmt.GaussianMatrix("X", n, d)
    >>> rmt.spectrum(X.T @ X / n, {d / n: c}).moment(2)
    c + 1
    """

    def __new__(
        cls, name: str, rows: sp.Expr, columns: sp.Expr, complex: bool = False
    ) -> GaussianMatrix:
        return sp.Basic.__new__(
            cls, *_arguments(name, rows=rows, columns=columns), *_field(complex)
        )


class WignerMatrix(RandomMatrix):
    """A symmetric matrix (G + Gᵀ)/√2, with N(0, 1) entries off the diagonal.

    Divided by the square root of its side, it has the semicircle law on [−2, 2] (Wigner 1955).

    Parameters
    ----------
    name : str
        The name that the matrix prints as, and that tells it from other matrices.
    side : sympy.Expr or int
        A symbol for the side, which grows without bound; or for `expectation`, a whole number.
    complex : bool, default False
        Whether it is Hermitian, with entries of mean squared modulus 1. Its transpose is then its
        conjugate.

    Raises
    ------
    ValueError
        If ``side`` is neither a formula nor a positive whole number.

    Examples
    --------
    >>> import sympy as sp, rmtsym as rmt
    >>> d = sp.Symbol("d")
    >>> rmt.spectrum(WignerMatrix("A", d) / sp.sqrt(d)).moment(4)
    2
    """

    def __new__(cls, name: str, side: sp.Expr, complex: bool = False) -> WignerMatrix:
        return sp.Basic.__new__(cls, *_arguments(name, side=side), *_field(complex))

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        """The numbers of rows and of columns, which both equal the side."""
        return self.args[1], self.args[1]

    def _eval_transpose(self) -> sp.MatrixExpr:
        return sp.Transpose(self) if self.has_complex_entries else self

    def _eval_adjoint(self) -> WignerMatrix:
        return self


class HaarMatrix(RandomMatrix):
    """A uniformly random orthogonal matrix. A slice such as ``U[:m, :]`` is a Haar sketch.

    Parameters
    ----------
    name : str
        The name that the matrix prints as, and that tells it from other matrices.
    side : sympy.Expr or int
        A symbol for the side, which grows without bound; or for `expectation`, a whole number.
    complex : bool, default False
        Whether it is unitary.

    Raises
    ------
    ValueError
        If ``side`` is neither a formula nor a positive whole number.

    Examples
    --------
    >>> import sympy as sp, rmtsym as rmt
    >>> U = HaarMatrix("U", sp.Symbol("d"))
    >>> rmt.spectrum(U + U.T).moment(4)
    6
    """

    def __new__(cls, name: str, side: sp.Expr, complex: bool = False) -> HaarMatrix:
        return sp.Basic.__new__(cls, *_arguments(name, side=side), *_field(complex))

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        """The numbers of rows and of columns, which both equal the side."""
        return self.args[1], self.args[1]

    def __getitem__(self, key: Any) -> Any:
        part = super().__getitem__(key)
        if not isinstance(part, sp.MatrixSlice) or (
            any(side.is_number for side in part.shape) and not self.rows.is_number
        ):
            return part
        return (
            self
            if part.shape == self.shape
            else HaarCorner(
                self.name, *part.shape, self.rows, sp.Tuple(*part.args[1:]), *self.args[2:]
            )
        )


class HaarCorner(RandomMatrix):
    """Some rows and columns of a Haar matrix. Its arguments end with that side, and the slices."""

    def __new__(cls, name: str, *arguments: sp.Basic) -> HaarCorner:
        return sp.Basic.__new__(cls, Str(str(name)), *arguments)

    def _sympystr(self, printer: Any) -> str:
        slices = (
            f"{printer._print(start)}:{printer._print(stop)}" for start, stop, _ in self.args[4]
        )
        return f"{self.name}[{', '.join(slices)}]"


class _Symmetric(Guarded, sp.MatrixSymbol):
    """A real, symmetric matrix, whose last argument is its side."""

    @property
    def shape(self) -> tuple[sp.Expr, sp.Expr]:
        """The numbers of rows and of columns, which both equal the side."""
        return self.args[-1], self.args[-1]

    def apply(self, function: Callable[[sp.Expr], sp.Expr]) -> sp.MatrixExpr:
        """The matrix with the same eigenvectors, and a function at each eigenvalue.

        Parameters
        ----------
        function : sympy.Lambda or callable
            It must take a sympy expression, and may hold symbols.

        Returns
        -------
        sympy.MatrixExpr
            f(C), where C is this matrix. ``applyfunc`` acts on the entries instead.

        Examples
        --------
        >>> import sympy as sp, rmtsym as rmt
        >>> x, d = sp.symbols("x d")
        >>> C = InvariantMatrix("C", [1, 3], d)
        >>> rmt.spectrum(C.apply(sp.Lambda(x, 1 / (1 + x)))).mean()
        3/8
        """
        return MatrixFunction(self, as_lambda(function))

    def _eval_transpose(self) -> Self:
        return self

    _eval_adjoint = _eval_conjugate = _eval_transpose


class CovarianceMatrix(_Symmetric):
    """A deterministic, symmetric matrix with no negative eigenvalues.

    It stays a symbol in a theorem, and gets its array when that is solved. It need not commute with
    any other matrix. For a deterministic matrix or vector of any other kind, use
    sympy.MatrixSymbol.

    Parameters
    ----------
    name : str
        The name that the matrix prints as, and that tells it from other matrices.
    side : sympy.Expr
        A symbol for the side.

    Raises
    ------
    ValueError
        If ``side`` is neither a formula nor a positive whole number.

    Examples
    --------
    >>> import sympy as sp
    >>> Sigma = CovarianceMatrix("Sigma", sp.Symbol("d"))
    >>> sp.sqrt(Sigma).T
    Sigma**(1/2)
    """

    is_covariance = True

    def __new__(cls, name: str, side: sp.Expr) -> CovarianceMatrix:
        return sp.Basic.__new__(cls, *_arguments(name, side=side))


class _Spectrum(Held):
    """A law as a leaf of a sympy expression."""

    @property
    def law(self) -> Law:
        return self.held

    def _sympystr(self, printer: Any) -> str:
        return str(self.law)

    def _sympyrepr(self, printer: Any) -> str:
        """The law's own text, but with its symbols' assumptions, and no list cut short."""

        names = {s: sp.Symbol(sp.srepr(s), **s.assumptions0) for s in self.free_symbols}
        law = self.law.subs(names)
        text = str(law)
        for atoms in _atomic_parts(law._node):
            columns = [*atoms.masses], [*atoms.masses.values()]
            text = text.replace(str(atoms), f"Atoms{sp.sstr(columns, sympy_integers=True)}", 1)
        return text


def _atomic_parts(node: Node) -> Iterator[Atomic]:
    if isinstance(node, Atomic):
        yield node
    for child in node.children:
        yield from _atomic_parts(child)


class InvariantMatrix(_Symmetric, RandomMatrix):
    """A symmetric matrix with a given spectrum, free from all other matrices.

    Its eigenvectors are random. Two with one name, law and side are one matrix.

    Parameters
    ----------
    name : str
        The name that the matrix prints as, and that tells it from other matrices.
    law : Law or array_like
        The spectrum, or a list of eigenvalues that each have the same multiplicity. If none is
        negative, ``C**0.3`` is a real power. One number or sympy Symbol is the only eigenvalue, and
        so gives that multiple of the identity: a Symbol never stands for an unknown spectrum. For
        one with unknowns, put symbols in a law, as in ``Atoms([a, b])``.
    side : sympy.Expr
        A symbol for the side, which grows without bound.

    Raises
    ------
    ValueError
        If ``side`` is neither a formula nor a positive whole number.

    Examples
    --------
    >>> import sympy as sp
    >>> C = InvariantMatrix("C", [1, 4], sp.Symbol("d"))
    >>> C.T == C, C.law
    (True, Atoms([1, 4]))
    >>> a = sp.Symbol("a")
    >>> InvariantMatrix("C", [a, 4], sp.Symbol("d")).subs(a, 1) == C
    True
    """

    def __new__(cls, name: str, law: Law | Values, side: sp.Expr) -> InvariantMatrix:
        spectrum = law if isinstance(law, _Spectrum) else _Spectrum(as_law(law, "law"))
        label, side = _arguments(name, side=side)
        return sp.Basic.__new__(cls, label, spectrum, side)

    @property
    def law(self) -> Law:
        """The limiting spectrum of the matrix, as a `~rmtsym.Law`."""
        return self.args[1].law

    @property
    def free_symbols(self) -> set[sp.Basic]:
        """The matrix itself, as for any sympy.MatrixSymbol, and the symbols of its law."""
        return {self, *self.law.free_symbols}

    def _eval_derivative(self, symbol: sp.Basic) -> sp.MatrixExpr:
        if symbol in self.law.free_symbols:
            raise NoClosedFormError(
                f"{self} has no derivative in {symbol}, which is a parameter of its law. Derive "
                f"the trace first, and differentiate its equations."
            )
        return super()._eval_derivative(symbol)
