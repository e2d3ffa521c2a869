"""sympy's matrix arithmetic, guarded where it would be wrong or obscure.

sympy merges (A²)^½ into A, whatever the signs of A's eigenvalues. It also fails from deep inside
on a numpy array, and even on a numpy number to the left of a matrix. So the random matrices check
their operands, and so does every expression that operators build from them. Such an expression
equals, hashes and prints as sympy's own.
"""

from __future__ import annotations

from collections.abc import Callable
from numbers import Number
from typing import Any, NoReturn

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from rmtsym._core.errors import InvalidTypeError, InvalidValueError
from rmtsym._core.exact import without_floats

ROOT_ADVICE = (
    "For a function f of a symmetric A's eigenvalues, such as numpy.abs, use "
    "spectrum(A).expect(f) or spectrum(A).map(f). An InvariantMatrix or a CovarianceMatrix has "
    "C.apply(f), which may stand in an expression."
)
_ARRAY_ADVICE = (
    "For a given matrix or vector, write a CovarianceMatrix or a sympy.MatrixSymbol, and pass the "
    "array among the values. For given eigenvalues, use InvariantMatrix(name, eigenvalues, side). "
    "For an array of a random matrix, use spectrum(expression).matrix(n)."
)


def _operator(name: str, check: Callable[[Any, Any], None] | None = None) -> Callable[..., Any]:
    """sympy's method of this name, with its operand checked and its result guarded."""

    def method(self: Any, *operands: Any) -> Any:
        if check:
            check(self, *operands)
        return _settled(getattr(super(Guarded, self), name)(*operands))

    method.__name__ = name
    return method


def _check_factor(matrix: sp.MatrixExpr, other: Any) -> None:
    is_array = hasattr(other, "__array__") and not isinstance(other, sp.Basic | sp.MatrixBase)
    if isinstance(other, list | tuple) or (is_array and np.ndim(other)):
        raise InvalidTypeError(
            f"{matrix} has sides that grow without bound, so it cannot be combined with an "
            f"array, got one of type {type(other).__name__}. {_ARRAY_ADVICE}"
        )
    if isinstance(other, sp.Expr) and not (other.is_Matrix or other.is_commutative):
        raise InvalidTypeError(
            f"{other} is not supported, as it is neither a number nor a matrix expression. "
            f"{ROOT_ADVICE}"
        )


def _check_term(matrix: sp.MatrixExpr, other: Any) -> None:
    _check_factor(matrix, other)
    if isinstance(other, Number) or (isinstance(other, sp.Expr) and not other.is_Matrix):
        raise InvalidTypeError(
            f"the number {other} cannot be added to the matrix {matrix}. Multiply it by "
            f"sympy.Identity({matrix.rows}) first."
        )


def _check_exponent(matrix: sp.MatrixExpr, exponent: Any) -> None:
    """Refuse to merge two powers where that would bring back the signs that the first removed."""
    _check_factor(matrix, exponent)
    if not (isinstance(matrix, sp.MatPow) and isinstance(exponent, Number | sp.Expr)):
        return
    inner, outer = without_floats(matrix.exp), without_floats(sp.sympify(exponent))
    is_safe = outer.is_integer or inner.is_even is False or is_non_negative(matrix.base)
    if not (is_safe or ((inner * outer).is_even and _is_symmetric(matrix.base))):
        raise InvalidValueError(
            f"the power {exponent} of {matrix} is not supported. It is a power of {matrix.base} "
            f"only if that has no negative eigenvalues, and then you can write it so. {ROOT_ADVICE}"
        )


class Guarded(sp.MatrixExpr):
    """The operators of a random matrix, and of any expression in one."""

    _op_priority = sp.MatrixExpr._op_priority + 1  # so that sympy's matrices leave them to us
    __array_priority__ = 10_000  # and so do numpy and pandas

    __add__, __radd__ = _operator("__add__", _check_term), _operator("__radd__", _check_term)
    __sub__, __rsub__ = _operator("__sub__", _check_term), _operator("__rsub__", _check_term)
    __mul__, __rmul__ = _operator("__mul__", _check_factor), _operator("__rmul__", _check_factor)
    __matmul__ = _operator("__matmul__", _check_factor)
    __rmatmul__ = _operator("__rmatmul__", _check_factor)
    __truediv__ = _operator("__truediv__", _check_factor)
    __pow__ = _operator("__pow__", _check_exponent)
    __neg__ = _operator("__neg__")

    def inverse(self) -> sp.MatrixExpr:
        """The inverse of a square matrix expression, which ``inv()`` gives too.

        Returns
        -------
        sympy.MatrixExpr
            The unevaluated inverse.

        Examples
        --------
        >>> import sympy as sp, rmtsym as rmt
        >>> C = rmt.InvariantMatrix("C", [1, 4], sp.Symbol("d"))
        >>> rmt.spectrum(C.inverse()).mean()
        5/8
        """
        return _settled(super().inverse())

    def transpose(self) -> sp.MatrixExpr:
        """The transpose, which ``.T`` gives too. Complex entries are not conjugated.

        Returns
        -------
        sympy.MatrixExpr
            The expression with its rows and columns exchanged.

        Examples
        --------
        >>> import sympy as sp, rmtsym as rmt
        >>> rmt.GaussianMatrix("X", *sp.symbols("n d")).transpose().shape
        (d, n)
        """
        return _settled(super().transpose())

    def adjoint(self) -> sp.MatrixExpr:
        """The conjugate transpose.

        Returns
        -------
        sympy.MatrixExpr
            For real entries it stands for the same matrix as the transpose.

        Examples
        --------
        >>> import sympy as sp, rmtsym as rmt
        >>> n = sp.Symbol("n")
        >>> X = rmt.GaussianMatrix("X", n, n, complex=True)
        >>> rmt.expectation(sp.Trace(X @ X.adjoint()))
        n**2
        """
        return _settled(super().adjoint())

    def applyfunc(self, function: Callable[..., ArrayLike | sp.Expr]) -> sp.MatrixExpr:
        """The matrix with a function applied to each entry, as in a layer of a network.

        Parameters
        ----------
        function : Activation or callable
            An activation, a sympy function or a numpy one.

        Returns
        -------
        sympy.MatrixExpr
            A matrix of the same shape.

        Examples
        --------
        >>> import sympy as sp, rmtsym as rmt
        >>> rmt.GaussianMatrix("X", *sp.symbols("n d")).applyfunc(sp.tanh).shape
        (n, d)
        """
        from rmtsym.matrices._functions import EntrywiseFunction  # which builds on this class

        return EntrywiseFunction.of(self, function)

    def _eval_power(self, exponent: sp.Expr) -> sp.MatrixExpr:
        """This is what sympy.sqrt calls."""
        _check_exponent(self, exponent)
        return _guarded(super()._eval_power(exponent))

    def __rtruediv__(self, other: Any) -> sp.MatrixExpr:
        return self.inverse().__rmul__(other)

    def __abs__(self) -> NoReturn:
        raise InvalidTypeError(f"abs of the matrix {self} is not supported. {ROOT_ADVICE}")

    def __array__(self, *arguments: Any, **options: Any) -> NoReturn:
        raise InvalidTypeError(
            f"{self} has sides that grow without bound, so it is no numpy array. Use sympy's .T, "
            f".inv() and Trace on it. {_ARRAY_ADVICE}"
        )


class _Compound(Guarded):
    """A guarded twin of the sympy class with the same name."""

    def __eq__(self, other: object) -> bool:
        twin = _guarded(other)
        return type(twin) is type(self) and twin.args == self.args

    __hash__ = sp.Basic.__hash__
    is_settled = False  # whether sympy's operators made it, and so have simplified it

    def doit(self, **hints: Any) -> sp.MatrixExpr:
        """Each operator calls this on all parts, which would cost exponentially in the depth."""
        if self.is_settled:
            return sp.Basic.__new__(_ORIGINALS[type(self)], *self.args)
        return super().doit(**hints)

    def _eval_transpose(self) -> sp.MatrixExpr:
        result = super()._eval_transpose()
        return _settled(result) if self.is_settled else result


class MatAdd(_Compound, sp.MatAdd): ...


class MatMul(_Compound, sp.MatMul): ...


class MatPow(_Compound, sp.MatPow):
    def doit(self, **hints: Any) -> sp.MatrixExpr:
        """A power stays guarded. Sums and products may not, as sympy flattens only its own."""
        result = super().doit(**hints)
        return _guarded(result) if isinstance(result, sp.MatPow) else result


class Inverse(_Compound, sp.Inverse): ...


class Transpose(_Compound, sp.Transpose): ...


class Adjoint(_Compound, sp.Adjoint): ...


_TWINS: dict[type, type] = {
    sp.MatAdd: MatAdd,
    sp.MatMul: MatMul,
    sp.MatPow: MatPow,
    sp.Inverse: Inverse,
    sp.Transpose: Transpose,
    sp.Adjoint: Adjoint,
}


_ORIGINALS = {twin: original for original, twin in _TWINS.items()}


def _settled(result: Any) -> Any:
    """An operator's result, with itself and its parts guarded and marked as simplified."""
    twin = _TWINS.get(type(result), type(result))
    if twin not in _ORIGINALS or getattr(result, "is_settled", False):
        return result
    result = sp.Basic.__new__(twin, *map(_settled, result.args))
    result.is_settled = True
    return result


def _guarded(result: Any) -> Any:
    twin = _TWINS.get(type(result))
    return sp.Basic.__new__(twin, *result.args) if twin else result


def _is_symmetric(matrix: sp.MatrixExpr) -> bool:
    return bool(matrix.T.doit() == matrix.doit())


def is_non_negative(matrix: sp.MatrixExpr) -> bool:
    """Whether its form shows that it has no negative eigenvalues, as that of XXᵀ does."""
    if isinstance(matrix, sp.MatAdd):
        return all(map(is_non_negative, matrix.args))
    if isinstance(matrix, sp.MatPow):
        return is_non_negative(matrix.base) or (matrix.exp.is_even and _is_symmetric(matrix.base))
    if isinstance(matrix, sp.MatMul):
        number, factors = matrix.as_coeff_matrices()
        sides = {side: sp.Dummy(positive=True) for f in factors for side in f.shape}
        while len(factors) > 1 and factors[-1].doit() in (
            factors[0].T.doit(),
            factors[0].adjoint().doit(),
        ):
            factors = factors[1:-1]
        middle = not factors or (len(factors) == 1 and is_non_negative(factors[0]))
        return bool(middle and number.xreplace(sides).is_nonnegative)
    law = getattr(matrix, "law", None)
    is_declared = matrix.is_Identity or getattr(matrix, "is_covariance", False)
    return bool(is_declared or (law is not None and law._node.is_non_negative()))
