"""What the equations of a deterministic equivalent ask of their scalars."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from math import prod
from typing import Any

import sympy as sp

from rmtsym._algebra.numbers import from_rational
from rmtsym._algebra.rational_functions import RationalFunction
from rmtsym._algebra.words import Side
from rmtsym._nodes.expressions.factors import Factor
from rmtsym.matrices._equivalents import linear
from rmtsym.matrices._equivalents.algebra import Algebra, Element, Monomial, Scalar, total
from rmtsym.matrices._equivalents.couplings import Pair
from rmtsym.matrices._equivalents.elimination import Pivot
from rmtsym.matrices._equivalents.loop import Loop, inverse_of


class Host(ABC):
    """A field of scalars, in which traces and the unknowns of loops can be named."""

    needs_formulas = False  # for the inverse of each loop, however long they are

    def __init__(self, factors: Sequence[Factor], one: Scalar) -> None:
        self.factors, self.one, self.zero = factors, one, one * 0
        self.algebra = Algebra(factors, one)
        self._blocks: dict[Any, Block] = {}

    @abstractmethod
    def number(self, value: sp.Expr) -> Scalar:
        """A formula in the parameters."""

    @abstractmethod
    def named_trace(self, monomial: Monomial) -> Scalar:
        """The trace of a monomial in its standard form, which is not the identity."""

    @abstractmethod
    def named_determinant(self, matrix: Element, side: Side) -> Scalar:
        """log|det| of a normalised pivot."""

    @abstractmethod
    def log(self, value: Scalar) -> Scalar:
        """log|value|."""

    @abstractmethod
    def settle(self, loop: Loop, description: str) -> Block:
        """A loop at the solution of its fixed point."""

    def normalised(self, matrix: Element) -> tuple[Scalar, Element]:
        """A sum as a scalar times the pivot that is to be named."""
        return self.one, matrix

    def tidied(self, element: Element) -> Element:
        """The same matrix, in a form that is better to go on with."""
        return element

    def kept(self, value: Scalar) -> Scalar:
        """The same for a self-energy."""
        return value

    def feedback(self, system: linear.System) -> Mapping[Any, Scalar]:
        """The solution of linear equations in which each unknown depends on all."""
        return linear.eliminated(system, self.one)[0]

    # ---- What follows from those

    def block(self, loop: Loop, description: str) -> Block:
        if loop.layout not in self._blocks:
            self._blocks[loop.layout] = self.settle(loop, description)
        return self._blocks[loop.layout]

    def trace(self, element: Element, side: Side) -> Scalar:
        result = self.zero
        for monomial, c in self.tidied(element).items():
            cycles = self.algebra.cycles(monomial)
            parts = (self.named_trace(own) if own else self.number(side.size) for own in cycles)
            result = result + prod(parts, start=c)
        return result

    def inverse(self, matrix: Element, side: Side) -> Element:
        matrix = total([{(): self.trace(matrix, side)}]) if side.is_scalar else matrix
        return inverse_of(matrix, side, self.algebra, self.normalised)

    def log_determinant(self, matrix: Element, side: Side) -> Scalar:
        if side.is_scalar:
            return self.log(self.trace(matrix, side))
        ((monomial, c),) = self.inverse(matrix, side).items()
        own = -self.log(c) * self.number(side.size)
        if not monomial:
            return own
        pivot = dict(self.algebra.atoms[monomial[0][0]].terms) or dict.fromkeys(matrix, self.one)
        return own + self.named_determinant(pivot, side)


class Block:
    """A loop with a host's scalars for its unknowns and its shifts.

    ``simplified`` is applied to each coefficient on the way out.
    """

    def __init__(
        self, host: Host, loop: Loop, unknowns: Sequence[Scalar], shifts: Sequence[Scalar] = ()
    ) -> None:
        self.host, self.loop, self.couplings = host, loop, loop.couplings
        self.simplified: Callable[[Scalar], Scalar] = lambda same: same
        self._unknowns = dict(zip(loop.pairs, unknowns, strict=True))
        self._variables = dict(zip(loop.unknowns, unknowns, strict=True))
        shifts = shifts or [host.zero] * len(loop.shifts)
        self._variables |= zip(loop.shifts, shifts, strict=True)
        self._scalars: dict[RationalFunction, Scalar] = {}
        self._atoms: dict[int, Element] = {}
        self._entries: dict[tuple[int, int], Element] = {}

        def at_rest(pivot: Element) -> list[Monomial]:
            return [monomial for monomial, c in pivot.items() if c not in shifts]

        def tidied(element: Element) -> Element:
            return host.algebra.bracketed(host.algebra.shortened(element))

        formulas = loop.formulas if loop.is_short or host.needs_formulas else None
        self.has_formulas, self._adopted = bool(formulas), self._element if formulas else dict
        self._inverse_entries, self._pivots = formulas or loop.inverted(
            host.algebra, host.number, host.inverse, at_rest, unknowns, shifts, tidied
        )

    @property
    def energies(self) -> dict[Pair, Scalar]:
        return {pair: self.simplified(value) for pair, value in self._unknowns.items()}

    @property
    def pivots(self) -> list[Pivot]:
        return [(self._adopted(matrix), side) for matrix, side in self._pivots]

    def entry(self, row: int, column: int) -> Element:
        if (row, column) not in self._entries:
            self._entries[row, column] = self._adopted(self._inverse_entries.get((row, column), {}))
        return total([{m: self.simplified(c) for m, c in self._entries[row, column].items()}])

    def trace(self, pair: Pair) -> Scalar:
        """What a pair's self-energy depends on."""
        row, column = self.couplings.source(pair)
        trace = self.host.trace(self.entry(row, column), self.loop.layout.sides[row])
        return trace * self.host.number(self.couplings.variance(pair[0]))

    def residuals(self) -> list[Scalar]:
        """What the fixed point makes 0."""
        energies, traces = self.energies, {pair: self.trace(pair) for pair in self.loop.joined}
        right = (self.couplings.energy(p, energies, traces, self.host.one) for p in energies)
        return [own - side for own, side in zip(energies.values(), right, strict=True)]

    def _scalar(self, value: RationalFunction) -> Scalar:
        def variable(index: int) -> Scalar:
            if index in self._variables:
                return self._variables[index]
            return self.host.number(self.loop.field.meanings[index])

        if value not in self._scalars:
            self._scalars[value] = value.evaluated(
                variable, lambda c: self.host.number(from_rational(c))
            )
        return self._scalars[value]

    def _element(self, element: Element) -> Element:
        algebra, terms = self.host.algebra, []
        for monomial, c in element.items():
            term: Element = total([{(): self._scalar(c)}])
            for atom, exponent in monomial if term else ():
                if letter := self.loop.algebra.atoms[atom].letter:
                    ((own, _),) = algebra.letter(letter)
                    term = algebra.product(term, {((own, exponent),): self.host.one})
                for _ in range(0 if letter else int(-exponent)):
                    term = algebra.product(term, self._inverse(atom))
            terms.append(term)
        return total(terms)

    def _inverse(self, number: int) -> Element:
        if number not in self._atoms:
            atom = self.loop.algebra.atoms[number]
            self._atoms[number] = self.host.inverse(self._element(dict(atom.terms)), atom.rows)
        return self._atoms[number]
