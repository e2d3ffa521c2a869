"""From formulas in traces, determinants and derivatives to formulas in the means of some words."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import sympy as sp

from rmtsym._algebra import words
from rmtsym._algebra.rewriting import derivative
from rmtsym._algebra.words import Inverted, Side, Times, Word
from rmtsym._core.errors import InvalidTypeError, InvalidValueError, NoClosedFormError, shown
from rmtsym._nodes.expressions.finite_rank import columns_of, widths_of, without_finite_rank
from rmtsym._nodes.expressions.traces import Traces
from rmtsym.matrices._hypotheses import Activations
from rmtsym.matrices._linearising import linearised
from rmtsym.matrices._problem import Problem
from rmtsym.matrices._reading import Reader
from rmtsym.matrices._scaling import is_at_actual_sizes, unnormalised


class Targets:
    """``problem`` has each target's leading term, and ``orders`` its power of N."""

    def __init__(
        self, formulas: Mapping[sp.Symbol, sp.Expr], ratios: Any, at_actual_sizes: bool = False
    ) -> None:
        matrices = [
            part.arg
            for formula in formulas.values()
            for part in sp.preorder_traversal(formula)
            if isinstance(part, sp.Trace | sp.Determinant)
        ]
        unit = (
            None
            if at_actual_sizes or is_at_actual_sizes(matrices, ratios)
            else _first_side(matrices)
        )
        self._reader = reader = Reader(matrices, ratios, unit)
        self._names: dict[tuple[Word, sp.Expr, bool], sp.Symbol] = {}
        self._sides: dict[sp.Symbol, Side] = {}
        leading = {t: reader.scalar(self._formula(formula)) for t, formula in formulas.items()}
        self.orders = {target: order for target, (_, order) in leading.items()}
        used = set().union(*(formula.free_symbols for formula, _ in leading.values()))
        kept = {key: name for key, name in self._names.items() if name in used} or self._names
        written = Traces(
            tuple(key[0] for key in kept), tuple(key[1] for key in kept), reader.factors
        )
        symbols = sp.Tuple(
            *formulas, *formulas.values(), *(v for v, _ in reader.ratios)
        ).free_symbols
        linear = linearised(reader, written, map(str, symbols))
        determinants = frozenset(name for (_, _, is_own), name in kept.items() if is_own)
        bounded = replace(written, words=tuple(key[0] for key in kept if not key[2]))
        self.ratios, self.matrices = tuple(reader.ratios), tuple(reader.matrices)
        self.problem = Problem(
            written,
            Activations(linear, bounded, unit),
            tuple(kept.values()),
            tuple((target, formula) for target, (formula, _) in leading.items()),
            tuple(self._sides[name] for name in kept.values()),
            determinants,
        )

    def _formula(self, formula: sp.Expr) -> sp.Expr:
        """With a name in place of each mean."""
        if isinstance(formula, sp.Trace):
            return self._trace(_rotated(_square(formula)))
        if isinstance(formula, sp.Derivative):
            result = self._formula(formula.expr)
            for symbol in formula.variables:
                result = self._derivative(result, symbol)
            return result
        if isinstance(formula, sp.log) and formula.has(sp.Determinant):
            return self._logarithm(formula.args[0])
        if isinstance(formula, sp.Determinant):
            raise InvalidTypeError(
                f"Determinant is not supported, got {shown(formula)}, as it stays random at every "
                f"size. Its logarithm does settle: write log(Determinant(...))."
            )
        return (
            formula.func(*map(self._formula, formula.args))
            if formula.has(sp.MatrixExpr)
            else formula
        )

    def _name(
        self, word: Word, space: sp.Expr, side: Side, is_determinant: bool = False
    ) -> sp.Symbol:
        name = self._names.setdefault((word, space, is_determinant), sp.Dummy("trace"))
        self._sides[name] = side
        return name

    def _trace(self, matrix: sp.MatrixExpr) -> sp.Expr:
        word, order = self._reader.read(matrix)
        return (self._reader.unit or 1) ** order * self._blocks(
            word, matrix.rows, self._reader.side(matrix.rows)
        )

    def _blocks(self, word: Word, space: sp.Expr, side: Side) -> sp.Expr:
        """The trace of a word, as the sum of those of its diagonal blocks."""
        if len(sides := widths_of(word, self._reader.factors)) < 2:
            return self._sum(word, space, side)
        sizes = (
            own.size if own.is_finite else own.size * (self._reader.unit or 1) for own in sides
        )
        return sp.Add(
            *(
                self._sum(words.block(word, sides, k, sides, k), size, sides[k])
                for k, size in enumerate(sizes)
            )
        )

    def _sum(self, word: Word, space: sp.Expr, side: Side) -> sp.Expr:
        """The trace of one block. That of a term of finite rank is taken over its finite side."""
        bulk, dyads = (
            (word, []) if side.is_finite else without_finite_rank(word, self._reader.factors)
        )
        total = sp.S.Zero if bulk is None else space * self._name(bulk, space, side)
        for column, row in dyads:
            own = columns_of(column, self._reader.factors)
            total += own.size * self._name(Times(sp.S.One, (row, column)), own.size, own)
        return total

    def _logarithm(self, argument: sp.Expr) -> sp.Expr:
        """sympy may have split a determinant into factors, and pulled a power out of it."""
        if isinstance(argument, sp.Mul):
            return sp.Add(*map(self._logarithm, argument.args))
        if isinstance(argument, sp.Pow | sp.Abs):
            base, exponent = argument.args if argument.is_Pow else (argument.args[0], 1)
            return self._formula(sp.S(exponent)) * self._logarithm(base)
        if not isinstance(argument, sp.Determinant):
            return sp.log(self._formula(argument))
        word, order = self._reader.read(matrix := _square(argument))
        if order != 0:
            raise InvalidValueError(
                unnormalised(f"the spectrum of {matrix}", order, self._reader.unit)
            )
        self._reader.inverses[Inverted(word)] = matrix
        return matrix.rows * self._name(word, matrix.rows, self._reader.side(matrix.rows), True)

    def _derivative(self, formula: sp.Expr, symbol: sp.Basic) -> sp.Expr:
        """By the chain rule. The derivative of a word is another word, as ∂Q/∂λ = −Q²."""
        shapes = sp.Tuple(*(side for matrix in self._reader.matrices for side in matrix.shape))
        fixed = shapes.free_symbols.union(*(factor.free_symbols for factor in self._reader.factors))
        if not symbol.is_Symbol or symbol in fixed:
            raise NoClosedFormError(
                f"there is no Derivative in {symbol}, which is a matrix, a side or a parameter of "
                f"a law. Solve at two of its values, and take the difference."
            )
        result = formula.diff(symbol)
        for (word, space, is_determinant), name in [*self._names.items()]:
            if formula.has(name) and (slope := derivative(word, symbol)):
                slope = Times(sp.S.One, (slope, Inverted(word))) if is_determinant else slope
                result += formula.diff(name) * self._blocks(slope, space, self._sides[name]) / space
        return result


def _square(part: sp.Trace | sp.Determinant) -> sp.MatrixExpr:
    if part.arg.rows != part.arg.cols:
        raise InvalidValueError(f"{part} needs a square matrix, got the shape {part.arg.shape}.")
    return part.arg


def _first_side(matrices: list[sp.MatrixExpr]) -> sp.Expr:
    """The side that is to be N."""
    inner = (p.rows for m in matrices for p in sp.preorder_traversal(m) if p.is_Matrix)
    sides = [*(_rotated(matrix).rows for matrix in matrices), *inner]
    return next((side for side in sides if not side.is_number), sides[0])


def _rotated(matrix: sp.MatrixExpr) -> sp.MatrixExpr:
    """With the same trace, and an inverse as the last factor, which other traces can then share."""
    if isinstance(matrix, sp.MatMul) and not matrix.rows.is_number:
        number, factors = matrix.as_coeff_matrices()
        cuts = [
            k + 1 for k, f in enumerate(factors) if isinstance(f, sp.MatPow) and f.exp.is_negative
        ]
        if cuts and matrix.rows == matrix.cols:
            return sp.MatMul(number, *factors[cuts[-1] :], *factors[: cuts[-1]])
    return matrix
