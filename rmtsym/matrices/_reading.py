"""From sympy's matrix expressions to words."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise, product
from typing import Any, NamedTuple

import sympy as sp
from sympy.matrices.expressions.applyfunc import ElementwiseApplyFunction

from rmtsym._algebra import words
from rmtsym._algebra.words import Blocks, Entrywise, Inverted, Letter, Plus, Side, Times, Word
from rmtsym._core.errors import InvalidTypeError, InvalidValueError, TooLargeError, shown
from rmtsym._core.exact import without_floats
from rmtsym._nodes.expressions.factors import (
    CovarianceFactor,
    DeterministicFactor,
    Factor,
    GaussianFactor,
    HaarFactor,
    InvariantFactor,
    WignerFactor,
    adjoint,
)
from rmtsym._nodes.expressions.finite_rank import widths_of
from rmtsym.matrices._functions import EIGENVALUE, EntrywiseFunction, MatrixFunction
from rmtsym.matrices._operators import ROOT_ADVICE
from rmtsym.matrices._scaling import Scaling
from rmtsym.matrices._symbols import (
    CovarianceMatrix,
    GaussianMatrix,
    HaarCorner,
    HaarMatrix,
    InvariantMatrix,
    RandomMatrix,
    WignerMatrix,
)

_MAX_POWER = 32
_LEAVES = sp.MatrixSymbol | sp.Identity | sp.ZeroMatrix | MatrixFunction
_ENTRYWISE = EntrywiseFunction | ElementwiseApplyFunction
_OPERATIONS = (
    sp.MatAdd | sp.MatMul | sp.MatPow | sp.Transpose | sp.Adjoint | sp.BlockMatrix | _ENTRYWISE
)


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
            f"GaussianMatrix, another named matrix or an Identity, nor a sum, product, transpose, "
            f"inverse, block matrix or activation of those. Write it so, or as a "
            f"sympy.MatrixSymbol if it is deterministic."
        )
    is_scalar = isinstance(expression, sp.Trace | sp.Determinant | sp.Derivative)
    if not (is_scalar or isinstance(expression, _OPERATIONS)) and expression.has(sp.MatrixExpr):
        has_variables = hasattr(expression, "variables")  # as a sum or an integral has
        if has_variables or any(part.is_Matrix for part in expression.args):
            raise InvalidTypeError(
                f"{type(expression).__name__} is not supported, got {shown(expression)}. Matrices "
                f"enter a formula only through their traces and their log-determinants."
            )
    for part in expression.blocks if isinstance(expression, sp.BlockMatrix) else expression.args:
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


class Reader(Scaling):
    """Reads some expressions in one set of matrices."""

    def __init__(
        self,
        expressions: Iterable[sp.Basic],
        ratios: Any = None,
        unit: sp.Expr | None = None,
        small: Mapping[sp.Symbol, sp.Integer] = {},
    ) -> None:
        super().__init__(whole := sp.Tuple(*expressions), ratios, unit, small)
        self._rooted = {
            matrix
            for power in whole.atoms(sp.MatPow)
            if not without_floats(power.exp).is_Integer
            for matrix in power.base.atoms(sp.MatrixSymbol)
        }
        self.matrices: list[sp.MatrixSymbol] = []
        self.factors: tuple[Factor, ...] = ()
        self.inverses: dict[Word, sp.Basic] = {}  # for messages
        self.entrywise: dict[Word, EntrywiseFunction] = {}  # as they were written
        self._conjugates: dict[int, int] = {}  # of the complex factors
        self._partitions: dict[sp.Expr, tuple[sp.Expr, ...]] = {}  # of the sides of block matrices
        for block in sorted(whole.atoms(sp.BlockMatrix), key=str):
            for sizes in (s for s in (block.rowblocksizes, block.colblocksizes) if len(s) > 1):
                self._partitions.setdefault(sp.expand(sum(sizes)), tuple(sizes))

    def read(self, expression: sp.Basic) -> Sized:
        if isinstance(expression, sp.MatrixSymbol):
            return self._matrix(expression)
        if isinstance(expression, sp.Identity | sp.ZeroMatrix):
            return Sized(Times(sp.Integer(isinstance(expression, sp.Identity))), sp.S.Zero)
        if isinstance(expression, MatrixFunction):
            letter = self._letter(expression.args[0])
            return Sized(replace(letter, function=without_floats(expression.args[1])), sp.S.Zero)
        if isinstance(expression, _ENTRYWISE):
            return self._entrywise(expression)
        if isinstance(expression, sp.BlockMatrix):
            return self._blocks(expression)
        if isinstance(expression, sp.Transpose | sp.Adjoint):
            return self._transpose(expression)
        if isinstance(expression, sp.MatMul):
            return self._product(expression)
        if isinstance(expression, sp.MatAdd):
            return self._sum(expression)
        return self._power(expression)

    def parts(self, word: Word, size: sp.Expr, *, of_rows: bool = False) -> tuple[Side, ...]:
        """The sides of a word's blocks of columns, or of rows, which add up to this size."""
        return self._parts(word, of_rows) or (self.side(size),)

    def _parts(self, word: Word, of_rows: bool = False) -> tuple[Side, ...]:
        return widths_of(self.transposed(word) if of_rows else word, self.factors)

    def transposed(self, word: Word) -> Word:
        """The transpose, and for complex matrices the adjoint."""
        return adjoint(word, self.factors)

    # ---- Matrices

    def _matrix(self, matrix: sp.MatrixSymbol) -> Sized:
        """A Gaussian matrix with a side that is parted elsewhere is read as independent blocks."""
        heights, widths = (self._partitions.get(sp.expand(side), (side,)) for side in matrix.shape)
        if isinstance(matrix, GaussianMatrix) and len(heights + widths) > 2:
            cells = [
                [
                    GaussianMatrix(f"{matrix.name}[{i}, {j}]", h, w, matrix.has_complex_entries)
                    for j, w in enumerate(widths)
                ]
                for i, h in enumerate(heights)
            ]
            return self._blocks(sp.BlockMatrix(cells))
        letter = self._letter(matrix)
        return Sized(
            letter, sp.S.Half if self.unit and self.factors[letter.index].grows else sp.S.Zero
        )

    def _letter(self, matrix: sp.MatrixSymbol) -> Letter:
        if matrix not in self.matrices:
            require_new_name(matrix, self.matrices)
            self.matrices.append(matrix)
            self.factors += (self._factor(matrix),)
        return Letter(self.matrices.index(matrix))

    def _factor(self, matrix: sp.MatrixSymbol) -> Factor:
        """A plain symbol under a root can only mean a covariance."""
        (rows, few_rows), (columns, few_columns) = map(self.side, matrix.shape)
        if isinstance(matrix, InvariantMatrix):
            return InvariantFactor(rows, columns, matrix.law._node)
        if not isinstance(matrix, RandomMatrix):
            is_rooted = matrix in self._rooted and rows == columns
            kind = (
                CovarianceFactor
                if isinstance(matrix, CovarianceMatrix) or is_rooted
                else DeterministicFactor
            )
            return kind(rows, columns, finite=(few_rows, few_columns))
        is_complex = matrix.has_complex_entries
        if isinstance(matrix, GaussianMatrix):
            return GaussianFactor(
                rows, columns, finite=(few_rows, few_columns), is_complex=is_complex
            )
        if isinstance(matrix, WignerMatrix):
            return WignerFactor(rows, columns, is_complex=is_complex)
        whole = self.side(matrix.args[3]).size if isinstance(matrix, HaarCorner) else rows
        return HaarFactor(rows, columns, is_complex=is_complex, fraction=sp.cancel(rows / whole))

    def _conjugate(self, letter: Letter) -> Letter:
        """The conjugate of a complex matrix is another letter, which is free from it."""
        k, factor = letter.index, self.factors[letter.index]
        if factor.is_complex and k not in self._conjugates:
            self._conjugates |= {k: len(self.factors), len(self.factors): k}
            self.matrices.append(
                sp.MatrixSymbol(f"conjugate({self.matrices[k].name})", *self.matrices[k].shape)
            )
            self.factors += (replace(factor, twin=k),)
        return replace(letter, index=self._conjugates.get(k, k))

    # ---- Operations

    def _transpose(self, expression: sp.Transpose | sp.Adjoint) -> Sized:
        def mirrored(word: Word) -> Word:
            if isinstance(expression, sp.Transpose):
                return self.transposed(words.rewritten(word, self._conjugate))
            return self.transposed(
                words.rewritten(word, number=lambda c: c.xreplace({sp.I: -sp.I}))
            )

        word, order = self.read(expression.args[0])
        self.inverses = {
            mirrored(w): m for w, m in self.inverses.items() if w in words.parts(word)
        } | self.inverses
        for part in (p for p in words.parts(word) if isinstance(p, Entrywise)):
            self.entrywise.setdefault(mirrored(part), self.entrywise[part].T)
        return Sized(mirrored(word), order)

    def _entrywise(self, expression: sp.MatrixExpr) -> Sized:
        if isinstance(expression, ElementwiseApplyFunction):
            expression = EntrywiseFunction.of(expression.expr, expression.function)
        inner, order = self.read(expression.args[0])
        if self.unit and order != sp.S.Half:
            raise InvalidValueError(
                f"the entries of {expression.args[0]} must be of order 1 for an activation, and "
                f"they are of order {self.unit ** (order - sp.S.Half)}. Normalise them, as in "
                f"X @ W / sqrt(d)."
            )
        self.entrywise.setdefault(word := Entrywise(inner, expression.args[1]), expression)
        return Sized(word, order)

    def _blocks(self, expression: sp.BlockMatrix) -> Sized:
        heights, widths = (
            tuple(map(self.side, sizes))
            for sizes in (expression.rowblocksizes, expression.colblocksizes)
        )
        cells = {
            (i, j): self.read(block)
            for i, j in product(range(len(heights)), range(len(widths)))
            if not (block := expression.blocks[i, j]).is_ZeroMatrix
        }
        for (i, j), (word, _) in cells.items():
            _require_parted_alike([(heights[i],), self._parts(word, of_rows=True)], expression)
            _require_parted_alike([(widths[j],), self._parts(word)], expression)
        order = _common_order(
            [expression.blocks[place] for place in cells], [*cells.values()], expression
        )
        rows = tuple(
            tuple(cells[i, j].word if (i, j) in cells else None for j in range(len(widths)))
            for i in range(len(heights))
        )
        return Sized(Blocks(rows, heights, widths), order)

    def _product(self, expression: sp.MatMul) -> Sized:
        number, factors = expression.as_coeff_matrices()
        if number.has(sp.MatrixExpr):
            raise InvalidValueError(
                f"the coefficient {number} has a trace in it. Derive that trace first, and put a "
                f"symbol in its place."
            )
        for left, right in pairwise(factors):
            require_equal(left.cols, right.rows, expression)
        (coefficient, order), parts = self.scalar(number), [*map(self.read, _sliced(factors))]
        sided = [part.word for part in parts if self._parts(part.word)]
        for left, right in pairwise(sided) if self._partitions else ():
            _require_parted_alike([self._parts(left), self._parts(right, of_rows=True)], expression)
        word = Times(coefficient, tuple(part.word for part in parts))
        return Sized(word, order + sum(part.order for part in parts))

    def _sum(self, expression: sp.MatAdd) -> Sized:
        terms = sorted((t for t in expression.args if not t.is_ZeroMatrix), key=_outline)
        parts = [*map(self.read, terms)]
        for term in terms:
            require_equal(term.rows, terms[0].rows, expression)
            require_equal(term.cols, terms[0].cols, expression)
        for of_rows in (True, False) if self._partitions else ():
            _require_parted_alike([self._parts(part.word, of_rows) for part in parts], expression)
        return Sized(
            Plus(tuple(part.word for part in parts)), _common_order(terms, parts, expression)
        )

    def _power(self, expression: sp.MatPow) -> Sized:
        base, k = expression.base, without_floats(expression.exp)
        require_equal(base.rows, base.cols, expression)
        word, order = self.read(base)
        if k.is_number and abs(k) > _MAX_POWER:
            raise TooLargeError(f"the exponent in {expression} is past the limit of {_MAX_POWER}.")
        if self._partitions:
            _require_parted_alike([self._parts(word), self._parts(word, of_rows=True)], expression)
        if k.is_Integer and k < 0 and isinstance(base, HaarMatrix):
            word, k = self.transposed(word), -k
        half = []
        if not k.is_Integer:
            scale, letter = self._radicand(word, expression)
            if scale != 1 or not (2 * k).is_Integer:
                power = replace(letter, function=sp.Lambda(EIGENVALUE, EIGENVALUE**k))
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
        scale, (letter, *others) = (
            words.flattened(Times(sp.S.One, (word,))) if words.letters(word) else (sp.S.One, [word])
        )
        if isinstance(letter, Letter) and letter == Letter(letter.index) and not others:
            factor = self.factors[letter.index]
            has_powers = factor.law and factor.law.is_non_negative() is not False
            if (has_powers or isinstance(factor, CovarianceFactor)) and not scale.is_negative:
                return scale, letter
        raise InvalidValueError(
            f"the exponent in {expression} must be a whole number, unless the base is one "
            f"CovarianceMatrix, or an InvariantMatrix with no negative eigenvalues. For rows of "
            f"covariance Sigma + u @ u.T, write Z @ sqrt(Sigma) + g @ u.T with a Gaussian vector "
            f"g. {ROOT_ADVICE}"
        )


def _sliced(factors: Sequence[sp.MatrixExpr]) -> list[sp.MatrixExpr]:
    """With [I, 0]·U as the first rows of a Haar matrix U, and likewise for its transpose."""

    def kept(selector: sp.MatrixExpr) -> sp.Expr | None:
        blocks = (
            [*selector.blocks]
            if isinstance(selector, sp.BlockMatrix) and selector.blockshape == (1, 2)
            else []
        )
        return (
            selector.rows if blocks and blocks[0].is_Identity and blocks[1].is_ZeroMatrix else None
        )

    result = [*factors[:1]]
    for right in factors[1:]:
        left = result[-1]
        if isinstance(right, HaarMatrix) and (rows := kept(left)):
            result[-1] = right[:rows, :]
        elif (
            isinstance(left, sp.Transpose | sp.Adjoint)
            and isinstance(left.arg, HaarMatrix)
            and (rows := kept(right.T))
        ):
            result[-1] = left.func(left.arg[:rows, :])
        else:
            result.append(right)
    return result


def _common_order(
    terms: Sequence[sp.MatrixExpr], parts: Sequence[Sized], whole: sp.MatrixExpr
) -> sp.Expr:
    for term, part in zip(terms, parts, strict=True):
        if part.order != parts[0].order:
            raise InvalidValueError(
                f"in {'the sum ' * whole.is_MatAdd}{whole}, the norm of {terms[0]} grows like the "
                f"dimension to the power {parts[0].order}, and that of {term} to the power "
                f"{part.order}. Normalise them alike: a Gaussian matrix needs 1/sqrt(n)."
            )
    return parts[0].order if parts else sp.S.Zero


def _require_parted_alike(partitions: Sequence[tuple[Side, ...]], expression: sp.Basic) -> None:
    """A multiple of the identity has no partition, and takes that of its neighbours."""
    if len({tuple(sp.cancel(side.size) for side in own) for own in partitions if own}) > 1:
        raise InvalidValueError(
            f"the matrices that meet in {shown(expression)} must be parted into blocks in one way. "
            f"Write each of them as a BlockMatrix with those sides, and nest none in another."
        )


def _outline(expression: sp.Basic) -> str:
    """The shape of an expression without its names, so that those do not affect the pencil."""
    if isinstance(expression, sp.MatrixSymbol | sp.Symbol):
        return type(expression).__name__
    inner = [*map(_outline, expression.args)]
    ordered = inner if isinstance(expression, sp.MatMul) else sorted(inner)
    return f"{type(expression).__name__}({','.join(ordered)})"


def require_equal(first: sp.Expr, second: sp.Expr, expression: sp.Basic) -> None:
    if sp.expand(first - second) != 0:
        raise InvalidValueError(
            f"the shapes in {expression} do not match: a side {first} meets a side {second}. "
            f"Check for a missing .T, and use one symbol for sides that are equal."
        )


def require_new_name(matrix: sp.MatrixSymbol, known: Iterable[sp.MatrixSymbol]) -> None:
    if namesakes := [other for other in known if other.name == matrix.name]:
        is_slice = any(isinstance(own, HaarCorner) for own in (matrix, *namesakes))
        raise InvalidValueError(
            f"two different matrices are named {matrix.name!r}. "
            + ("Only one slice of a HaarMatrix can be used." if is_slice else "Rename one.")
        )
