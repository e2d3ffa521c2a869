"""A symmetric expression with a value for each of its symbols and deterministic matrices."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from rmtsym._algebra import words
from rmtsym._algebra.words import Letter, Side, Word
from rmtsym._core.errors import InvalidValueError
from rmtsym._core.exact import exact, listed, substitution
from rmtsym._nodes.covariance_arrays import Frozen
from rmtsym._nodes.expressions.factors import DeterministicFactor, Factor, Given, SymmetricFactor
from rmtsym._nodes.expressions.node import Written
from rmtsym._nodes.expressions.traces import Traces
from rmtsym._nodes.node import Values
from rmtsym.laws import Law
from rmtsym.matrices._equivalents.question import Kind, Quantity, Question
from rmtsym.matrices._equivalents.solving import Bound, Equivalents
from rmtsym.matrices._hypotheses import Activations
from rmtsym.matrices._linearising import linearised
from rmtsym.matrices._reading import Reader
from rmtsym.matrices._symbols import MAX_FINITE
from rmtsym.matrices._values import (
    Data,
    given_letters,
    implied_sides,
    require_shapes,
    sorted_values,
)

POINT = sp.Dummy("z")
_FEW = 10  # times fewer than the expression's side, from which a symbol's columns count as few


@dataclass(frozen=True)
class Instance:
    """One word without symbols. ``written`` has it with its activations and complex entries."""

    traces: Traces
    side: int  # the shorter one
    data: tuple[Frozen | Law | None, ...]  # for each factor
    matrices: tuple[sp.MatrixSymbol, ...] = field(compare=False)  # with numbers for their sides
    source: sp.Tuple = field(compare=False)  # for display: the expression, and the numbers
    written: Instance | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @classmethod
    def of(cls, expression: sp.MatrixExpr, values: Any, *, has_outliers: bool = False) -> Instance:
        """For outliers, a small side that no random matrix has counts as finite."""
        reader = Reader([expression])
        written = Traces((reader.read(expression).word,), (), reader.factors)
        numbers, data = _checked(expression, reader, written, values)
        side = int(min(size.xreplace(numbers) for size in expression.shape))
        if has_outliers:
            random = set().union(*(f.free_symbols for f in reader.factors if f.is_random))
            own = {s: size for s, size in implied_sides(data).items() if s not in random}
            reader = Reader(
                [expression],
                small={s: k for s, k in own.items() if k <= min(MAX_FINITE, side / _FEW)},
            )
            written = Traces((reader.read(expression).word,), (), reader.factors)
        linear = linearised(reader, written, map(str, numbers))
        completed = Activations(linear, None, None, has_outliers).completed(numbers, data)
        completed = {symbol: exact(value, symbol.name) for symbol, value in completed.items()}
        source = sp.Tuple(
            expression, *(sp.Tuple(v, s) for s, v in sorted(numbers.items(), key=str))
        )
        matrices = [
            sp.MatrixSymbol(m.name, *(s.xreplace(numbers) for s in m.shape))
            for m in linear.matrices
        ]
        parts = side, tuple(map(data.get, linear.matrices)), tuple(matrices), source
        drawn = cls(written.rebuilt(numbers), *parts)
        return cls(linear.traces.rebuilt(completed), *parts, drawn)._with_symmetries()

    def _with_symmetries(self) -> Instance:
        """A plain symbol is symmetric if its value is."""
        factors = tuple(
            SymmetricFactor(f.rows, f.columns, finite=f.finite)
            if type(f) is DeterministicFactor and f.rows == f.columns and _is_symmetric(value)
            else f
            for f, value in zip(self.factors, self.data, strict=True)
        )
        word = words.rewritten(
            self.word,
            lambda a: replace(a, transposed=False) if factors[a.index].is_symmetric else a,
        )
        return replace(self, traces=Traces((word,), (), factors))

    def symmetric(self) -> Instance:
        """The instance itself, once that is known to be symmetric."""
        Written(self.word, self.factors, self.source).require_self_adjoint(self.source[0])
        return self

    @property
    def word(self) -> Word:
        return self.traces.words[0]

    @property
    def factors(self) -> tuple[Factor, ...]:
        return self.traces.factors

    def only(self, word: Word) -> Instance:
        """Another word of the same side, with just the matrices that it holds."""
        word, kept = words.renumbered(word)
        return replace(
            self,
            traces=Traces((word,), (), tuple(self.factors[k] for k in kept)),
            data=tuple(self.data[k] for k in kept),
            matrices=tuple(self.matrices[k] for k in kept),
            written=None,
        )

    def with_vector(self, vector: np.ndarray, side: Side) -> tuple[Instance, Letter]:
        """With one more deterministic vector, and its letter."""
        factor = DeterministicFactor(side.size, sp.S.One, finite=(side.is_finite, True))
        name = "v" * (1 + max((len(matrix.name) for matrix in self.matrices), default=0))
        return replace(
            self,
            traces=replace(self.traces, factors=(*self.factors, factor)),
            data=(*self.data, Frozen(vector[:, None])),
            matrices=(*self.matrices, sp.MatrixSymbol(name, side.size, 1)),
        ), Letter(len(self.factors))

    @property
    def _named_data(self) -> dict[sp.MatrixSymbol, Frozen | Law]:
        return {m: v for m, v in zip(self.matrices, self.data, strict=True) if v is not None}

    def bound(self, own: Sequence[Word], columns: Side) -> Bound:
        """The program for the means of some words, whose one parameter is `POINT`."""
        names = [sp.Dummy(f"entry {k}") for k in range(len(own))]
        quantities = tuple(
            Quantity(n, w, columns, Kind.TRACE) for n, w in zip(names, own, strict=True)
        )
        targets = tuple((sp.Dummy(f"target {k}"), name) for k, name in enumerate(names))
        question = Question(quantities, targets, self.factors, self.matrices, None, {})
        return Bound(Equivalents(question), self._named_data)

    @cached_property
    def _given(self) -> Given:
        return given_letters(self.traces.words, self.matrices, self._named_data, {})

    def sample(self, n: int, rng: np.random.Generator, entries: str = "gaussian") -> np.ndarray:
        """One draw, with enough copies of each deterministic matrix to reach the side n."""
        copies = -(-n // self.side)
        given = {letter: np.kron(np.eye(copies), array) for letter, array in self._given.items()}
        (whole,) = self.traces.draw(copies, rng, entries, given)
        return whole if np.ndim(whole) else whole * np.eye(self.side * copies)

    def rebuilt(self, values: Values) -> Instance:
        return self


def _checked(
    expression: sp.MatrixExpr, reader: Reader, written: Traces, values: Any
) -> tuple[Values, Data]:
    """One number for each symbol, and a value of the right shape for each deterministic matrix."""
    fixed = {m: f for m, f in zip(reader.matrices, reader.factors, strict=True) if not f.is_random}
    symbols = {*written.free_symbols, *sp.Tuple(*expression.shape).free_symbols}
    given, data = sorted_values(values, symbols, fixed)
    zeros = {s: sp.S.Zero for s, v in given.items() if s.is_positive and np.array_equal(v, 0)}
    numbers = substitution({s: v for s, v in given.items() if s not in zeros}, symbols) | zeros
    if left := sp.Tuple(*numbers.values()).free_symbols:
        raise InvalidValueError(f"values must be numbers, got formulas in {listed(left)}.")
    for matrix in expression, *reader.matrices:
        shape = [side.xreplace(numbers) for side in matrix.shape]
        if not all(size.is_Integer and size > 0 for size in shape):
            raise InvalidValueError(
                f"the sides {matrix.shape} must be positive whole numbers, got {tuple(shape)}."
            )
    require_shapes(data, numbers)
    return numbers, data


def resolvent_of(word: Word) -> Word:
    """(z − W)⁻¹."""
    return words.resolvent(word, POINT)


def _is_symmetric(value: Frozen | Law | None) -> bool:
    if not isinstance(value, Frozen):
        return True
    return bool(np.abs(value.array - value.array.T).max() <= 1e-14 * np.abs(value.array).max())
