"""Some formulas in normalised traces, and their values with a bound on the error of each."""

from __future__ import annotations

import math
import random
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from rmtsym._algebra import words
from rmtsym._algebra.words import Side, Word
from rmtsym._core.errors import ConvergenceError, InvalidValueError, RmtsymError
from rmtsym._core.exact import substitution
from rmtsym._core.printing import plain
from rmtsym._nodes.expressions.factors import HaarFactor
from rmtsym._nodes.expressions.lowering import for_pencil
from rmtsym._nodes.expressions.traces import DIGITS, Accurate, Traces
from rmtsym._nodes.generic import generic_values
from rmtsym._nodes.node import Values
from rmtsym.matrices._equivalents.question import Kind, Quantity, Question
from rmtsym.matrices._equivalents.solving import Equivalents
from rmtsym.matrices._hypotheses import Activations

_ERROR = 1e-6  # the most that a target's relative error may be
# The error, over the natural size, within which 0 may be returned. A law that is known in doubles
# only adds 1e-13 to the error for each pair of its uses, and there may be hundreds of pairs.
_ZERO = 1e-10
_CAUTION = 10  # by which the observed change of a target is multiplied, to bound its error
_TRIALS = 24  # of values for the symbols, at about 0.1 s each


@dataclass(frozen=True)
class Problem:
    """Each target is a formula in ``names``, which stand for the normalised traces.

    Those in ``determinants`` stand for log|det| over the side instead.
    """

    written: Traces  # which is what is drawn
    activations: Activations  # the same words in real matrices, and with no activations
    names: tuple[sp.Symbol, ...]
    targets: tuple[tuple[sp.Symbol, sp.Expr], ...]
    sides: tuple[Side, ...]  # of each word's columns
    determinants: frozenset[sp.Symbol]

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @property
    def unit(self) -> sp.Expr | None:
        """The dimension that is N, or None at the actual sizes."""
        return self.activations.unit

    @property
    def linear(self) -> Traces:
        return self.activations.linear.traces

    @property
    def matrices(self) -> tuple[sp.MatrixSymbol, ...]:
        return self.activations.linear.matrices

    @cached_property
    def traces(self) -> Traces:
        """The words that the pencil of normalised traces is made from."""
        return for_pencil(self.linear) if self.is_algebraic else self.linear

    @property
    def inverses(self) -> dict[Word, sp.Basic]:
        """Each with the matrix that it inverts."""
        return dict(self.activations.linear.inverses)

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        """The symbols of the words and the targets, with the coefficients of activations."""
        own = set().union(*(formula.free_symbols for _, formula in self.targets))
        own = own.union(*(side.size.free_symbols for side in self.sides))
        return (own | self.linear.free_symbols) - set(self.names)

    @property
    def parameters(self) -> set[sp.Symbol]:
        """The symbols that need values."""
        own = self.free_symbols | self.written.free_symbols | self.activations.free_symbols
        return own - self.activations.symbols

    @property
    def structural_symbols(self) -> set[sp.Symbol]:
        """Those of the sides and of the laws."""
        return set().union(*(factor.free_symbols for factor in self.linear.factors))

    @cached_property
    def is_algebraic(self) -> bool:
        """Whether the pencil of normalised traces alone gives the targets, and their equations."""
        factors, letters = (
            self.linear.factors,
            [a for w in self.linear.words for a in words.letters(w)],
        )
        has_vectors = any(any(factor.finite) for factor in factors)
        has_corners = any(isinstance(f, HaarFactor) and not f.is_whole for f in factors)
        has_others = has_vectors or has_corners or any(letter.function for letter in letters)
        return self.unit is not None and not (self.determinants or has_others)

    @cached_property
    def equivalents(self) -> Equivalents:
        """The theorem of the targets, and the program that evaluates it."""
        kinds = (Kind.LOG_DETERMINANT if n in self.determinants else Kind.TRACE for n in self.names)
        quantities = tuple(map(Quantity, self.names, self.linear.words, self.sides, kinds))
        return Equivalents(
            Question(
                quantities,
                self.targets,
                self.linear.factors,
                self.matrices,
                self.unit,
                self.inverses,
            )
        )

    def measured(self, matrices: Sequence[Any]) -> list[Any]:
        """What ``names`` stand for, from the words at one draw. Imaginary parts have the mean 0."""
        pairs = zip(self.names, map(np.atleast_2d, matrices), strict=True)
        return [
            (np.linalg.slogdet(m)[1] if name in self.determinants else np.trace(m).real) / len(m)
            for name, m in pairs
        ]

    def rebuilt(self, values: Values) -> Problem:
        """The problem with values for some of its symbols."""
        return replace(
            self,
            written=self.written.rebuilt(values),
            activations=self.activations.rebuilt(values),
            targets=tuple((target, f.xreplace(values)) for target, f in self.targets),
            sides=tuple(side._replace(size=side.size.xreplace(values)) for side in self.sides),
        )

    # ---- Values

    def solved(self, values: Values) -> dict[sp.Symbol, Any]:
        """Each target in the limit. One that cannot be told from 0 is exactly 0."""
        problem, place = self.rebuilt(values), _place(values)
        if (traces := problem.traces.accurate()) is None:
            raise problem._refusal(place)
        zeros = {name: sp.S.Zero for name in self.names if self._vanishes(name, traces)}
        results = {}
        for target, formula in problem.targets:
            value, error = self._with_error(formula, traces)
            if formula.xreplace(zeros).has(sp.zoo, sp.nan) or self._has_pole(formula, traces):
                raise InvalidValueError(f"the target {target} divides by 0{place}.")
            if self._vanishes(formula, traces):
                value = sp.S.Zero
            elif not error <= _ERROR * _modulus(value):
                raise ConvergenceError(
                    f"the target {target} is lost to cancellation{place}: it came to "
                    f"{complex(value).real:.6g}, with an error of up to {error:.1e}. Write "
                    f"it without a difference of nearly equal terms, or use a larger ridge."
                )
            results[target] = _double(value)
        return results

    def _refusal(self, place: str) -> RmtsymError:
        """Why the traces have no solution."""
        if (word := self.traces.singular_inverse()) is None:
            return ConvergenceError(
                f"each inverse exists{place}, but their products are too large for double "
                f"precision. Use a larger ridge."
            )
        inverse = (
            f"the inverse of {plain(self.inverses[word])}"
            if word in self.inverses
            else "an inverse"
        )
        return InvalidValueError(
            f"{inverse} is singular in the limit{place}: "
            f"its spectrum reaches 0, or comes too close for double precision. Add a ridge, or "
            f"change the ratios."
        )

    def _with_error(self, formula: sp.Expr, traces: Accurate) -> tuple[sp.Expr, float]:
        value = self._at(formula, traces.values)
        changes = (_modulus(self._at(formula, rival) - value) for rival in traces.rivals)
        return value, _CAUTION * sum(changes)

    def _vanishes(self, formula: sp.Expr, traces: Accurate) -> bool:
        """Whether it is 0 within an error that is negligible beside its terms.

        A difference may have been scaled up to show what is left, so there the error must be
        small beside 1 too.
        """
        value, error = self._with_error(formula, traces)
        if not _modulus(value) <= error < math.inf:
            return False
        terms = 0.0
        for k, size in enumerate(traces.sizes):
            moved = [*traces.values]
            moved[k] += sp.Float(_ZERO * size, DIGITS)
            terms += _modulus(self._at(formula, moved) - value)
        has_sum = formula.has(sp.Add) or any(map(_has_outer_sum, self.traces.words))
        return error <= (min(terms, _ERROR) if has_sum else terms) < math.inf

    def _has_pole(self, formula: sp.Expr, traces: Accurate) -> bool:
        divisors = (power.base for power in formula.atoms(sp.Pow) if power.exp.is_negative)
        return any(self._vanishes(divisor, traces) for divisor in divisors)

    def _at(self, formula: sp.Expr, traces: Sequence[Any]) -> sp.Expr:
        at = dict(zip(self.names, map(sp.S, traces), strict=True))
        return formula.xreplace(at).evalf(DIGITS)

    def evaluated(self, traces: Sequence[Any], values: Values) -> dict[sp.Symbol, Any]:
        """Each target at the traces of one draw."""
        results = {target: self._at(f.xreplace(values), traces) for target, f in self.targets}
        if not all(result.is_finite for result in results.values()):
            raise InvalidValueError(f"a target divides by 0{_place(values)}.")
        return {target: _double(result) for target, result in results.items()}

    # ---- Values for the symbols

    @cached_property
    def generic(self) -> tuple[Values, dict[sp.Symbol, Any]]:
        """Unremarkable values at which the targets exist, and the targets there."""
        try:
            return generic_values(self.free_symbols, self.solved, tries=12)
        except InvalidValueError:
            if self.free_symbols and (found := next(self.trials(), None)):
                return found
            raise

    def trials(self) -> Iterator[tuple[Values, dict[sp.Symbol, Any]]]:
        """The same for values of both signs, on both sides of the problem's own numbers."""
        symbols, draw = sorted(self.free_symbols, key=sp.default_sort_key), random.Random(0)
        ratios = {s for f in self.traces.factors for s in (f.rows * f.columns).free_symbols}
        for k in range(_TRIALS if symbols else 1):
            values = {}
            for symbol in symbols:
                decades = 1.5 if symbol in ratios or k % 2 else 1.5 + self._decades
                size = sp.Rational(f"{10 ** draw.uniform(-decades, decades):.7g}")
                size = sp.ceiling(size) if symbol.is_integer else size
                signed = not symbol.is_nonnegative and symbol not in ratios
                flip = symbol.is_nonpositive or (signed and draw.random() < 0.5)
                values[symbol] = -size if flip else size
            with suppress(RmtsymError):
                yield values, self.solved(substitution(values, symbols))

    @cached_property
    def _decades(self) -> float:
        """Twice as many as the expression's numbers reach from 1, so that quotients are covered."""
        numbers = [c for word in self.traces.words for c in words.coefficients(word)]
        numbers += [x for f in self.traces.factors if f.law for x in f.law.parameters]
        sizes = (abs(r) for number in numbers for r in number.atoms(sp.Rational) if r)
        return 2 * max((abs(math.log10(r.p) - math.log10(r.q)) for r in sizes), default=0)


def _has_outer_sum(word: Word) -> bool:
    """Whether a word has a sum that is not inside an inverse."""
    if isinstance(word, words.Times):
        return any(map(_has_outer_sum, word.factors))
    return isinstance(word, words.Plus)


def _place(values: Values) -> str:
    given = ", ".join(f"{symbol} = {plain(value)}" for symbol, value in values.items())
    return f" at {given}" if values else ""


def _modulus(value: sp.Expr) -> float:
    return abs(complex(value))


def _double(value: sp.Expr) -> float | complex:
    """A real number, unless the imaginary part is more than round-off."""
    number = complex(value)
    return number if abs(number.imag) > 1e-10 * abs(number) else number.real
