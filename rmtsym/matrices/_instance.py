"""A symmetric expression with a value for each of its symbols and deterministic matrices."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from rmtsym._algebra import words
from rmtsym._algebra.words import Inverted, Letter, Plus, Times, Word
from rmtsym._core.errors import InvalidValueError
from rmtsym._core.exact import listed, substitution
from rmtsym._nodes.covariance_arrays import Frozen
from rmtsym._nodes.expressions.factors import (
    DeterministicFactor,
    Factor,
    Given,
    Side,
    SymmetricFactor,
)
from rmtsym._nodes.expressions.node import Written
from rmtsym._nodes.expressions.traces import Traces
from rmtsym.laws import Law
from rmtsym.matrices._equivalents.question import Kind, Quantity, Question
from rmtsym.matrices._equivalents.solving import Bound, Equivalents
from rmtsym.matrices._reading import Reader
from rmtsym.matrices._simulation import given_letters
from rmtsym.matrices._symbols import MAX_FINITE
from rmtsym.matrices._values import checked_data, implied_sides, own_values

POINT = sp.Dummy("z")
_FEW = 10  # times fewer than the expression's side, from which a symbol's columns count as few


@dataclass(frozen=True)
class Instance:
    """Words without symbols, of which the first is the expression and any others are vectors."""

    traces: Traces
    side: int
    data: tuple[Frozen | Law | None, ...]  # for each factor
    matrices: tuple[sp.MatrixSymbol, ...] = field(compare=False)  # with numbers for their sides
    source: sp.Tuple = field(compare=False)  # for display: the expression, and the numbers

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @classmethod
    def of(
        cls, expressions: Sequence[sp.MatrixExpr], values: Any, *, few_are_finite: bool = False
    ) -> Instance:
        """With ``few_are_finite``, a small side that no random matrix has counts as finite."""
        reader = Reader(expressions)
        own = Traces(tuple(reader.read(e).word for e in expressions), (), reader.factors)
        fixed = {m: f for m, f in zip(reader.matrices, own.factors, strict=True) if not f.is_random}
        symbols = own.free_symbols | expressions[0].rows.free_symbols
        given = own_values({} if values is None else values, [*symbols, *fixed])
        data = {
            m: checked_data(m, factor, given.pop(m)) for m, factor in fixed.items() if m in given
        }
        zeros = {s: sp.S.Zero for s, v in given.items() if s.is_positive and np.array_equal(v, 0)}
        numbers = substitution({s: v for s, v in given.items() if s not in zeros}, symbols) | zeros
        numbers = implied_sides(data) | numbers
        left = set().union(*(value.free_symbols for value in numbers.values()))
        if missing := (symbols - numbers.keys()) | (fixed.keys() - data.keys()) | left:
            raise InvalidValueError(f"values has nothing for {listed(missing)}. Add each of them.")
        shapes = [
            [side.xreplace(numbers) for side in m.shape] for m in (expressions[0], *reader.matrices)
        ]
        for matrix, shape in zip((expressions[0], *reader.matrices), shapes, strict=True):
            if not all(size.is_Integer and size > 0 for size in shape):
                raise InvalidValueError(
                    f"the sides {matrix.shape} must be positive whole numbers, got {tuple(shape)}."
                )
            value = data.get(matrix)
            if isinstance(value, Frozen) and [len(value.array), len(value.array.T)] != shape:
                raise InvalidValueError(
                    f"{matrix} must have the shape {matrix.shape} = {tuple(shape)}, got "
                    f"{value.array.shape}."
                )
        random = set().union(*(factor.free_symbols for factor in own.factors if factor.is_random))
        limit = min(MAX_FINITE, shapes[0][0] / _FEW) if few_are_finite else 0
        small = {
            s: size for s, size in implied_sides(data).items() if size <= limit and s not in random
        }
        reader = Reader(expressions, small=small)
        own = Traces(tuple(reader.read(e).word for e in expressions), (), reader.factors)
        instance = cls(
            own.rebuilt(numbers),
            int(shapes[0][0]),
            tuple(data.get(matrix) for matrix in reader.matrices),
            tuple(
                sp.MatrixSymbol(m.name, *shape)
                for m, shape in zip(reader.matrices, shapes[1:], strict=True)
            ),
            sp.Tuple(
                expressions[0], *(sp.Tuple(v, s) for s, v in sorted(numbers.items(), key=str))
            ),
        )
        return instance._with_symmetries()

    def _with_symmetries(self) -> Instance:
        """A plain symbol is symmetric if its value is. The whole expression must then be so too."""
        factors = tuple(
            SymmetricFactor(f.rows, f.columns, finite=f.finite)
            if type(f) is DeterministicFactor and f.rows == f.columns and _is_symmetric(value)
            else f
            for f, value in zip(self.factors, self.data, strict=True)
        )
        own = tuple(
            words.rewritten(
                w, lambda a: replace(a, transposed=False) if factors[a.index].is_symmetric else a
            )
            for w in self.traces.words
        )
        Written(own[0], factors, self.source).require_self_adjoint(self.source[0])
        return replace(self, traces=Traces(own, (), factors))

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

    def draw(
        self, rng: np.random.Generator, entries: str = "gaussian", copies: int = 1
    ) -> list[np.ndarray]:
        """Each word at one draw. With copies, each side is that many times as long."""
        given = {letter: np.kron(np.eye(copies), array) for letter, array in self._given.items()}
        whole, *vectors = self.traces.draw(copies, rng, entries, given)
        return [whole if np.ndim(whole) else whole * np.eye(self.side * copies), *vectors]


def resolvent_of(word: Word) -> Word:
    """(z − W)⁻¹."""
    return Inverted(Plus((Times(POINT), Times(-sp.S.One, (word,)))))


def _is_symmetric(value: Frozen | Law | None) -> bool:
    if not isinstance(value, Frozen):
        return True
    return bool(np.abs(value.array - value.array.T).max() <= 1e-14 * np.abs(value.array).max())
