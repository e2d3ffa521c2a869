"""From sympy's matrix expressions to words, with the powers of the dimension counted and removed.

In the limit, every dimension is a share of one large N. A Gaussian matrix is √N times one of
bounded norm, so each part of an expression is a power of N times a bounded word. At the actual
sizes N is 1, and nothing is counted.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any, NamedTuple

import sympy as sp

from rmtsym._algebra import words
from rmtsym._algebra.words import Inverted, Letter, Plus, Times, Word
from rmtsym._core.errors import InvalidTypeError, InvalidValueError, TooLargeError, shown
from rmtsym._core.exact import is_formula, listed, positive, without_floats, without_randomness
from rmtsym._nodes.expressions.factors import (
    CovarianceFactor,
    DeterministicFactor,
    Factor,
    GaussianFactor,
    InvariantFactor,
    Side,
)
from rmtsym.matrices._operators import ROOT_ADVICE
from rmtsym.matrices._symbols import MAX_FINITE, CovarianceMatrix, GaussianMatrix, InvariantMatrix

_N = sp.Dummy("N", positive=True)
_MAX_POWER = 32
_EIGENVALUE = sp.Dummy("t")
_RANDOM = GaussianMatrix | InvariantMatrix
_LEAVES = sp.MatrixSymbol | sp.Identity | sp.ZeroMatrix
_OPERATIONS = sp.MatAdd | sp.MatMul | sp.MatPow | sp.Transpose | sp.Adjoint


class Sized(NamedTuple):
    word: Word
    order: sp.Expr  # the power of N


def require_supported(expression: sp.Basic) -> None:
    """Refuse, by its name, the first part of a matrix or of a formula that has no reading."""
    if isinstance(expression, _LEAVES):
        return
    if expression.is_Matrix and not isinstance(expression, _OPERATIONS):
        raise InvalidTypeError(
            f"{type(expression).__name__} is not supported: {shown(expression)} is not a "
            f"GaussianMatrix, another named matrix or an Identity, nor a sum, product, transpose "
            f"or inverse of those. Write it so, or as a sympy.MatrixSymbol if it is deterministic."
        )
    is_scalar = isinstance(expression, sp.Trace | sp.Determinant | sp.Derivative)
    if not (is_scalar or isinstance(expression, _OPERATIONS)) and expression.has(sp.MatrixExpr):
        has_variables = hasattr(expression, "variables")  # as a sum or an integral has
        if has_variables or any(part.is_Matrix for part in expression.args):
            raise InvalidTypeError(
                f"{type(expression).__name__} is not supported, got {shown(expression)}. Matrices "
                f"enter a formula only through their traces and their log-determinants."
            )
    for part in expression.args:
        require_supported(part)


def require_matrix(expression: Any, *, square: bool = False) -> sp.MatrixExpr:
    if not isinstance(expression, sp.MatrixExpr):
        raise InvalidTypeError(
            f"expression must be a sympy matrix expression in GaussianMatrix and the like, got "
            f"{shown(expression)}."
        )
    require_supported(expression)
    if square and expression.rows != expression.cols:
        raise InvalidValueError(
            f"expression must be square, got {expression}, of shape {expression.shape}. For its "
            f"singular values, multiply it by its transpose."
        )
    return expression


def is_at_actual_sizes(expressions: Iterable[sp.Basic], ratios: Any) -> bool:
    """Whether they have a deterministic matrix, or vectors and sides that no ratios relate."""
    matrices = {matrix for e in expressions for matrix in e.atoms(sp.MatrixSymbol)}
    if fixed := [matrix for matrix in matrices if not isinstance(matrix, _RANDOM)]:
        if ratios:
            raise InvalidValueError(
                f"ratios cannot be given with a deterministic matrix ({listed(fixed)}), as the "
                f"result then holds at the actual sizes. Pass the sides among the values."
            )
        return True
    sides = sp.Tuple(*(side for matrix in matrices for side in matrix.shape))
    return not ratios and any(side.is_Integer for side in sides) and len(sides.free_symbols) > 1


class Reader:
    """Reads some expressions in one set of matrices.

    The side ``unit`` is N. If it is None they are read at their actual sizes, where the sides that
    have values in ``small`` count as finite.
    """

    def __init__(
        self,
        expressions: Iterable[sp.Basic],
        ratios: Any = None,
        unit: sp.Expr | None = None,
        small: Mapping[sp.Symbol, sp.Integer] = {},
    ) -> None:
        whole = sp.Tuple(*expressions)
        matrices = whole.atoms(sp.MatrixSymbol, sp.Identity, sp.ZeroMatrix)
        sides = {side for matrix in matrices for side in matrix.shape}
        # In a side such as c*n, where n is a side by itself, c is a parameter.
        bare = {side for side in sides if side.is_Symbol}
        growing = set().union(*(side.free_symbols & bare or side.free_symbols for side in sides))
        self.ratios, self.unit, self._small = _checked(ratios, growing), unit, small
        # Stand-ins that are known to be positive let a root of a quotient come apart.
        self._values = {sp.Dummy(positive=True): value for value, _ in self.ratios}
        self._dimensions = _dimensions(self.ratios, [*self._values], growing, unit) if unit else {}
        self._rooted = {
            matrix
            for power in whole.atoms(sp.MatPow)
            if not without_floats(power.exp).is_Integer
            for matrix in power.base.atoms(sp.MatrixSymbol)
        }
        self.matrices: list[sp.MatrixSymbol] = []
        self.factors: tuple[Factor, ...] = ()
        self.inverses: dict[Word, sp.Basic] = {}  # for messages

    def side(self, size: sp.Expr) -> Side:
        if not (size := size.xreplace(self._small)).is_number:
            return Side(self.scalar(size)[0])
        if size > MAX_FINITE:
            raise InvalidValueError(
                f"a side that is a number must be at most {MAX_FINITE}, as it counts as small "
                f"beside the others, got {size}. Use a symbol, and give its size among the values."
            )
        return Side(size, is_finite=True)

    def scalar(self, expression: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        """The leading coefficient, and the power of N."""
        without_randomness(expression, "a coefficient or a side")
        scaled = without_floats(expression).xreplace(self._dimensions)
        coefficient, order = sp.factor_terms(scaled).as_coeff_exponent(_N)
        if coefficient.has(_N):
            small = sp.Dummy(positive=True)
            coefficient, order = scaled.xreplace({_N: 1 / small}).leadterm(small)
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

    def read(self, expression: sp.Basic) -> Sized:
        if isinstance(expression, sp.MatrixSymbol):
            return self._letter(expression)
        if isinstance(expression, sp.Identity | sp.ZeroMatrix):
            return Sized(Times(sp.Integer(isinstance(expression, sp.Identity))), sp.S.Zero)
        if isinstance(expression, sp.Transpose | sp.Adjoint):
            return self._transpose(expression)
        if isinstance(expression, sp.MatMul):
            return self._product(expression)
        if isinstance(expression, sp.MatAdd):
            return self._sum(expression)
        return self._power(expression)

    def _letter(self, matrix: sp.MatrixSymbol) -> Sized:
        if matrix not in self.matrices:
            if any(other.name == matrix.name for other in self.matrices):
                raise InvalidValueError(
                    f"two different matrices are named {matrix.name!r}. Rename one."
                )
            self.matrices.append(matrix)
            self.factors += (self._factor(matrix),)
        order = sp.S.Half if self.unit and isinstance(matrix, GaussianMatrix) else sp.S.Zero
        return Sized(Letter(self.matrices.index(matrix)), order)

    def _factor(self, matrix: sp.MatrixSymbol) -> Factor:
        """A plain symbol under a root can only mean a covariance."""
        (rows, few_rows), (columns, few_columns) = map(self.side, matrix.shape)
        if isinstance(matrix, InvariantMatrix):
            return InvariantFactor(rows, columns, matrix.law._node)
        kind: type[Factor] = DeterministicFactor
        if isinstance(matrix, GaussianMatrix):
            kind = GaussianFactor
        elif isinstance(matrix, CovarianceMatrix) or (matrix in self._rooted and rows == columns):
            kind = CovarianceFactor
        return kind(rows, columns, finite=(few_rows, few_columns))

    def _transpose(self, expression: sp.Transpose | sp.Adjoint) -> Sized:
        def mirrored(word: Word) -> Word:
            return words.transposed(word, lambda k: self.factors[k].is_symmetric)

        word, order = self.read(expression.args[0])
        self.inverses = {mirrored(w): m for w, m in self.inverses.items()} | self.inverses
        return Sized(mirrored(word), order)

    def _product(self, expression: sp.MatMul) -> Sized:
        number, factors = expression.as_coeff_matrices()
        if number.has(sp.MatrixExpr):
            raise InvalidValueError(
                f"the coefficient {number} has a trace in it. Derive that trace first, and put a "
                f"symbol in its place."
            )
        for left, right in pairwise(factors):
            _require_equal(left.cols, right.rows, expression)
        (coefficient, order), parts = self.scalar(number), [*map(self.read, factors)]
        return Sized(
            Times(coefficient, tuple(p.word for p in parts)), order + sum(p.order for p in parts)
        )

    def _sum(self, expression: sp.MatAdd) -> Sized:
        terms = sorted((t for t in expression.args if not t.is_ZeroMatrix), key=_outline)
        parts = [*map(self.read, terms)]
        for term, part in zip(terms, parts, strict=True):
            _require_equal(term.rows, terms[0].rows, expression)
            _require_equal(term.cols, terms[0].cols, expression)
            if part.order != parts[0].order:
                raise InvalidValueError(
                    f"in the sum {expression}, the norm of {terms[0]} grows like the dimension to "
                    f"the power {parts[0].order}, and that of {term} to the power {part.order}. "
                    f"Normalise them alike: a Gaussian matrix needs 1/sqrt(n)."
                )
        return Sized(Plus(tuple(part.word for part in parts)), parts[0].order)

    def _power(self, expression: sp.MatPow) -> Sized:
        base, k = expression.base, without_floats(expression.exp)
        _require_equal(base.rows, base.cols, expression)
        word, order = self.read(base)
        if k.is_number and abs(k) > _MAX_POWER:
            raise TooLargeError(f"the exponent in {expression} is past the limit of {_MAX_POWER}.")
        half = []
        if not k.is_Integer:
            scale, letter = self._radicand(word, expression)
            if scale != 1 or not (2 * k).is_Integer:
                power = replace(letter, function=sp.Lambda(_EIGENVALUE, _EIGENVALUE**k))
                return Sized(Times(scale**k, (power,)), k * order)
            half = [replace(letter, root=True)]
        factors: list[Word] = [*[word] * int(abs(k)), *half]
        if k < 0:
            factors = [*map(Inverted, factors)]
            self.inverses |= dict.fromkeys(factors, base)
        return Sized(
            factors[0] if len(factors) == 1 else Times(sp.S.One, tuple(factors)), k * order
        )

    def _radicand(self, word: Word, expression: sp.MatPow) -> tuple[sp.Expr, Letter]:
        """The number and the letter under a power that is not whole."""
        terms = [*(words.monomials(word) or {}).items()]
        if len(terms) == 1 and len(terms[0][0]) == 1 and not terms[0][1].is_negative:
            ((letter,), scale), factor = terms[0], self.factors[terms[0][0][0].index]
            is_half = (2 * without_floats(expression.exp)).is_Integer and scale == 1
            has_root = factor.law and factor.law.is_non_negative() is not False and is_half
            if letter == Letter(letter.index) and (
                has_root or isinstance(factor, CovarianceFactor)
            ):
                return scale, letter
        raise InvalidValueError(
            f"the exponent in {expression} must be a whole number, unless the base is one "
            f"CovarianceMatrix. It may be half of one for an InvariantMatrix with no negative "
            f"eigenvalues. For rows of covariance Sigma + u @ u.T, write Z @ sqrt(Sigma) + g @ u.T "
            f"with a Gaussian vector g. {ROOT_ADVICE}"
        )


def _outline(expression: sp.Basic) -> str:
    """The shape of an expression without its names, so that those do not affect the pencil."""
    if isinstance(expression, sp.MatrixSymbol | sp.Symbol):
        return type(expression).__name__
    inner = [*map(_outline, expression.args)]
    ordered = inner if isinstance(expression, sp.MatMul) else sorted(inner)
    return f"{type(expression).__name__}({','.join(ordered)})"


def _require_equal(first: sp.Expr, second: sp.Expr, expression: sp.Basic) -> None:
    if sp.expand(first - second) != 0:
        raise InvalidValueError(
            f"the shapes in {expression} do not match: a side {first} meets a side {second}. "
            f"Check for a missing .T, and use one symbol for sides that are equal."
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
