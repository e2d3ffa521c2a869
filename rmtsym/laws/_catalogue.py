"""The named laws, and the other ways to get one."""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from functools import reduce
from operator import add, matmul
from typing import Any

import numpy as np
import sympy as sp

from rmtsym._core.errors import InvalidTypeError, InvalidValueError, shown
from rmtsym._core.exact import exact, symbol, without_floats
from rmtsym._nodes.implicit import Implicit
from rmtsym._nodes.leaves import Atomic, Projection, Wigner, Wishart
from rmtsym._nodes.node import M, W, Z
from rmtsym.laws._law import Law


class Semicircle(Law):
    """The spectrum of √variance · GOE (Wigner 1955), on [−2√variance, 2√variance].

    It is defined by m = 1/(−z − variance·m). A variance of 0 gives the zero matrix.

    >>> Semicircle(4).support()
    ((-4, 4),)
    """

    def __init__(self, variance: Any = 1) -> None:
        vars(self)["_node"] = Wigner.checked(variance)


class MarchenkoPastur(Law):
    """The spectrum of scale · XᵀX/samples (Marchenko & Pastur 1967).

    X has one row of unit-variance entries for each sample, and ``ratio`` is the side of the matrix
    over the number of samples. It is defined by m = 1/(−z + scale/(1 + ratio·scale·m)).

    >>> MarchenkoPastur(2).atoms()
    {0: 1/2}
    """

    def __init__(self, ratio: Any, scale: Any = 1) -> None:
        vars(self)["_node"] = Wishart.checked(ratio, scale)


class Atoms(Law):
    """The spectrum of a matrix with the given eigenvalues, in equal shares or with weights.

    Computed eigenvalues come with round-off. So among n floats, one that is smaller in size than
    4·√n·2⁻⁵² times the largest counts as 0. Exact values are kept as they are.

    >>> Atoms([3, 1, -2e-17, 1]).atoms()
    {0: 1/4, 1: 1/2, 3: 1/4}
    """

    def __init__(self, values: Any, weights: Any = None) -> None:
        given = _entries(values, "values")
        points = [exact(value, f"values[{k}]") for k, value in enumerate(given)]
        floats = {
            k: abs(float(v)) for k, v in enumerate(given) if isinstance(v, float | np.floating)
        }
        noise = 4 * len(given) ** 0.5 * 2.0**-52 * max(floats.values(), default=0)
        points = [sp.S.Zero if floats.get(k, np.inf) < noise else p for k, p in enumerate(points)]
        vars(self)["_node"] = Atomic.checked(points, _weights(weights, len(points)))


def _entries(values: Any, name: str) -> list[Any]:
    """The items of a list or of an array with one row or column, each in its own type."""
    if isinstance(values, str | bytes | Mapping | Set) or not isinstance(values, Iterable):
        raise InvalidTypeError(
            f"{name} must be a list or an array of numbers, got {shown(values)}."
        )
    array = values if hasattr(values, "shape") else np.array(list(values), dtype=object)
    if np.ma.is_masked(array):
        raise InvalidValueError(f"{name} has masked entries. Pass its .compressed() values.")
    array = np.asarray(array)
    if array.size == 0 or array.size not in array.shape:
        raise InvalidValueError(
            f"{name} must be one list that is not empty, got the shape {array.shape}. "
            f"For a matrix, pass its eigenvalues."
        )
    return list(array.ravel())


def _weights(weights: Any, count: int) -> list[sp.Expr]:
    if weights is None:
        return [sp.Rational(1, count)] * count
    given = _entries(weights, "weights")
    if len(given) != count:
        raise InvalidValueError(
            f"weights must have one entry for each of the {count} values, got {len(given)}."
        )
    shares = [exact(weight, f"weights[{k}]") for k, weight in enumerate(given)]
    roundoff = max(
        (np.finfo(type(w)).eps for w in given if isinstance(w, float | np.floating)), default=0
    )
    total = sp.Add(*shares)
    if total.is_number and abs(total - 1) <= 4 * count**0.5 * roundoff:
        return [share / total for share in shares]
    return shares


class RankOne(Law):
    """The spectrum of strength · uuᵀ, for a unit vector u in n dimensions.

    It has mass 1/n at ``strength``, and the rest at 0. Its R-transform is exact in n.

    >>> beta, n, w = sp.symbols("beta n w")
    >>> RankOne(beta, n).leading_r_transform(w)
    beta/(n*(-beta*w + 1))
    """

    def __init__(self, strength: Any, n: Any) -> None:
        vars(self)["_node"] = Projection.checked(strength, n)

    def leading_r_transform(self, w: Any) -> Any:
        """The term of first order in 1/n of the R-transform."""
        assert isinstance(self._node, Projection)
        return self._at(self._node.leading_r_transform(), w, "leading_r_transform")


def from_equation(equation: sp.Expr | sp.Eq | sp.Poly, m: sp.Symbol, z: sp.Symbol) -> Law:
    """The law whose Stieltjes transform solves an algebraic equation.

    The equation must have exactly one probability law of bounded support among its branches. With
    symbols in it, that is checked when they get values.

    >>> m, z, c = sp.symbols("m z c")
    >>> from_equation(sp.Eq(m, 1 / (-z + 1 / (1 + c * m))), m, z).moment(3)
    c**2 + 3*c + 1
    """
    if isinstance(equation, sp.Eq):
        equation = equation.lhs - equation.rhs
    expression = _formula(equation, "equation")
    if symbol(m, "m") == symbol(z, "z") or not {m, z} <= expression.free_symbols:
        raise InvalidValueError(
            f"m and z must be two different symbols of the equation {expression} = 0, got {m} and "
            f"{z}. Symbols with the same name differ if their assumptions do."
        )
    return Law._of(Implicit.checked(expression.xreplace({m: M, z: Z})))


def from_r_transform(r: Any, w: sp.Symbol) -> Law:
    """The law with an algebraic R-transform, where R(−m) − 1/m = z.

    >>> w = sp.Symbol("w")
    >>> from_r_transform(1 + 4 * w, w).support()
    ((-3, 5),)
    """
    formula = _formula(r, "r") if isinstance(r, sp.Basic | str) else exact(r, "r")
    if any(s != symbol(w, "w") and s.name == w.name for s in formula.free_symbols | {w}):
        raise InvalidValueError(
            f"r = {formula} has a symbol named {w}, but with other assumptions than the w that "
            f"was passed. Pass the same Symbol."
        )
    formula = formula.xreplace({w: W})
    return Law._of(Implicit.checked(formula.xreplace({W: -M}) - 1 / M - Z, formula))


def _formula(value: Any, name: str) -> sp.Expr:
    value = value.as_expr() if isinstance(value, sp.Poly) else value
    if not isinstance(value, sp.Expr) or value.is_Matrix:
        raise InvalidTypeError(
            f"{name} must be one sympy expression, got {shown(value)}. Build it from "
            f"sympy.symbols, and write an equality as sympy.Eq(left, right)."
        )
    return without_floats(value)


def free_sum(*laws: Law) -> Law:
    """The sum of independent, freely placed copies of some laws, which may repeat.

    >>> free_sum(*[Semicircle()] * 3).var()
    3
    """
    return _combined(add, laws, "free_sum")


def free_product(*laws: Law) -> Law:
    """The product of independent, freely placed copies. All but one must be non-negative.

    >>> free_product(*[MarchenkoPastur(1)] * 2).support()
    ((0.0, 6.75),)
    """
    return _combined(matmul, laws, "free_product")


def _combined(operator: Callable[[Law, Law], Law], laws: Sequence[Any], name: str) -> Law:
    if not laws or not all(isinstance(law, Law) for law in laws):
        raise InvalidTypeError(
            f"{name} takes one or more laws, got {shown(laws)}. For a list, write {name}(*laws)."
        )
    return reduce(operator, (law.copy() for law in laws))
