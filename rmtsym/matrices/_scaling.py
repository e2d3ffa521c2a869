"""The powers of the dimension in sides and coefficients.

In the limit, every dimension is a share of one large N. A Gaussian matrix is √N times one of
bounded norm, so each part of an expression is a power of N times a bounded word. At the actual
sizes N is 1, and nothing is counted.
"""

from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import Any

import sympy as sp

from rmtsym._algebra.words import Side
from rmtsym._core.errors import InvalidTypeError, InvalidValueError, shown
from rmtsym._core.exact import is_formula, listed, positive, without_floats, without_randomness
from rmtsym.matrices._symbols import MAX_FINITE, HaarCorner, RandomMatrix

_N = sp.Dummy("N", positive=True)


def is_at_actual_sizes(expressions: Iterable[sp.Basic], ratios: Any) -> bool:
    """Whether they have a deterministic matrix, or vectors and sides that no ratios relate."""
    matrices = {matrix for e in expressions for matrix in e.atoms(sp.MatrixSymbol)}
    if fixed := [matrix for matrix in matrices if not isinstance(matrix, RandomMatrix)]:
        if ratios:
            raise InvalidValueError(
                f"ratios cannot be given with a deterministic matrix ({listed(fixed)}), as the "
                f"result then holds at the actual sizes. Pass the sides among the values."
            )
        return True
    sides = sp.Tuple(*(side for matrix in matrices for side in matrix.shape))
    return not ratios and any(side.is_Integer for side in sides) and len(sides.free_symbols) > 1


class Scaling:
    """The side ``unit`` is N.

    If it is None the sizes are the actual ones, where the sides in ``small`` count as finite.
    """

    def __init__(
        self,
        expressions: Iterable[sp.Basic],
        ratios: Any = None,
        unit: sp.Expr | None = None,
        small: Mapping[sp.Symbol, sp.Integer] = {},
    ) -> None:
        matrices = sp.Tuple(*expressions).atoms(sp.MatrixSymbol, sp.Identity, sp.ZeroMatrix)
        for matrix in matrices:
            is_fixed = all(side.is_number for side in matrix.shape)
            if isinstance(matrix, RandomMatrix) and (is_fixed or _is_large(matrix.shape)):
                raise _fixed_side(matrix, matrix.shape)
        sides = {side for matrix in matrices for side in matrix.shape}
        sides |= {matrix.args[3] for matrix in matrices if isinstance(matrix, HaarCorner)}
        # In a side such as c*n, where n is a side by itself, c is a parameter.
        bare = {side for side in sides if side.is_Symbol}
        growing = set().union(*(side.free_symbols & bare or side.free_symbols for side in sides))
        self.ratios, self.unit, self._small = _checked(ratios, growing), unit, small
        # Stand-ins that are known to be positive let a root of a quotient come apart.
        self._values = {sp.Dummy(positive=True): value for value, _ in self.ratios}
        self._dimensions = _dimensions(self.ratios, [*self._values], growing, unit) if unit else {}

    def side(self, size: sp.Expr) -> Side:
        if not (size := size.xreplace(self._small)).is_number:
            return Side(self.scalar(size)[0])
        if size > MAX_FINITE:
            raise _fixed_side("a matrix", size)
        return Side(size, is_finite=True)

    def scalar(self, expression: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        """The leading coefficient, and the power of N."""
        without_randomness(expression, "a coefficient or a side")
        scaled = without_floats(with_real_parameters(expression)).xreplace(self._dimensions)
        coefficient, order = sp.factor_terms(scaled).as_coeff_exponent(_N)
        if coefficient.has(_N):
            small = sp.Dummy(positive=True)
            try:
                coefficient, order = scaled.xreplace({_N: 1 / small}).leadterm(small)
            except sp.PoleError as error:
                raise InvalidValueError(
                    f"{expression} follows no power of the sides as they grow. Normalise what is "
                    f"inside each function, as in exp(Trace(A)/d)."
                ) from error
            order = -order
        coefficient = coefficient.xreplace(self._values)
        if (
            coefficient.has(sp.zoo, sp.nan, sp.oo)
            or coefficient.has(sp.Dummy) - expression.has(sp.Dummy) > 0
        ):
            raise InvalidValueError(
                f"{expression} must be finite, and grow like a power of the dimensions."
            )
        return coefficient, order


def with_real_parameters(expression: sp.Expr) -> sp.Expr:
    """All parameters are real, though sympy conjugates those that are not declared so."""
    return expression.replace(
        lambda part: isinstance(part, sp.conjugate | sp.adjoint | sp.transpose),
        lambda part: part.args[0].xreplace(
            {sp.I: -sp.I} if not isinstance(part, sp.transpose) else {}
        ),
    )


def _checked(ratios: Any, dimensions: set[sp.Symbol]) -> list[tuple[sp.Expr, sp.Expr]]:
    """Pairs of a value and the ratio of dimensions that has it, whichever way round they came."""
    if not isinstance(ratios, Mapping | None):
        raise InvalidTypeError(f"ratios must be a dict such as {{d/n: c}}, got {shown(ratios)}.")
    pairs = []
    for pair in (ratios or {}).items():
        is_key = is_formula(pair[0]) and pair[0].free_symbols & dimensions
        value, ratio = pair[::-1] if is_key or not is_formula(pair[1]) else pair
        value, ratio = positive(value, "each ratio"), positive(ratio, "each ratio")
        if not ratio.free_symbols or value.free_symbols & (dimensions | ratio.free_symbols):
            raise InvalidValueError(
                f"each entry of ratios must give a symbol or a number to a ratio of the dimensions "
                f"({listed(dimensions)}), got {pair[0]}: {pair[1]}."
            )
        pairs.append((value, ratio))
    return pairs


def _dimensions(
    ratios: list[tuple[sp.Expr, sp.Expr]],
    values: list[sp.Symbol],
    sides: set[sp.Expr],
    unit: sp.Expr,
) -> dict[sp.Symbol, sp.Expr]:
    """Each dimension as a multiple of N."""
    symbols = sorted(
        set().union(*(e.free_symbols for e in (*sides, *(r for _, r in ratios)))), key=str
    )
    for first, second in pairwise(symbols):
        if str(first) == str(second):
            raise InvalidValueError(
                f"two dimensions are named {first}, with different assumptions. Use one Symbol "
                f"for both, in the matrices and in ratios."
            )
    shares = {symbol: sp.Dummy() for symbol in symbols}
    for _, ratio in ratios:
        if sp.cancel(ratio.xreplace({s: _N * s for s in symbols}) - ratio) != 0:
            raise InvalidValueError(
                f"{ratio} in ratios must stay fixed as the dimensions grow together, as d/n does."
            )
    system = [
        sp.numer(sp.together(r - v)).xreplace(shares)
        for (_, r), v in zip(ratios, values, strict=True)
    ]
    solutions = sp.solve([*system, unit.xreplace(shares) - 1], [*shares.values()], dict=True)
    if len(solutions) != 1:
        raise InvalidValueError(
            f"ratios must fix the proportions once and only once, got "
            f"{[ratio for _, ratio in ratios]}. Drop the one that follows from the others."
        )
    found = {s: solutions[0].get(share, share) for s, share in shares.items()}
    if loose := [s for s, value in found.items() if value.has(*shares.values())]:
        raise InvalidValueError(
            f"ratios does not say how {listed(loose)} compares with {unit}. Add an entry such as "
            f"{{{loose[0] / unit}: c}}."
        )
    return {s: _N * value for s, value in found.items()}


def unnormalised(what: str, order: sp.Expr, side: sp.Expr) -> str:
    fate, cure = ("diverges", "Divide") if order > 0 else ("vanishes", "Multiply")
    return (
        f"{what} {fate} as the dimensions grow, for want of a normalisation. {cure} it by "
        f"{side ** abs(order)}, or by the like power of another dimension."
    )


def _is_large(sides: Iterable[sp.Expr]) -> bool:
    return any(side.is_number and side > MAX_FINITE for side in sides)


def _fixed_side(matrix: object, side: object) -> InvalidValueError:
    return InvalidValueError(
        f"the side of {matrix} must be a sympy symbol here, because the dimensions grow without "
        f"bound. Got {side}. Give its size among the values, or its proportion in ratios=. Only a "
        f"few vectors, at most {MAX_FINITE}, may have a number for a side. For exact moments at "
        f"these sides, use expectation and variance."
    )
