"""The inverse of one loop of a pencil, with a symbol for each self-energy."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import sympy as sp

from rmtsym._algebra.rational_functions import Field
from rmtsym._algebra.words import Side
from rmtsym._core.errors import TooLargeError
from rmtsym.matrices._equivalents.algebra import Algebra, Element, Monomial, Scalar, total
from rmtsym.matrices._equivalents.couplings import Couplings, Layout, live_pairs
from rmtsym.matrices._equivalents.elimination import Blocks, Pivot, eliminated

MAX_UNKNOWNS = 100
_MOST_SYMBOLS = 24  # unknowns, past which the inverse is not worked out as formulas in them
_MOST_TERMS = 5  # that do not commute in one entry, past which numbers do better without formulas

Inverse = tuple[Blocks, list[Pivot]]  # its entries, and the pivots on the way to them


class Loop:
    """The inverse M, with an unknown for each live pair and a shift η for each inverse.

    Its ``formulas`` are in lowest terms, so all that can cancel has. Where they are too long to
    have, each host works the inverse out in its own scalars, by `inverted`.
    """

    def __init__(self, layout: Layout) -> None:
        self.layout, factors = layout, layout.factors
        random = [edge for edge in layout.edges if factors[edge.letter.index].is_random]
        self.couplings = Couplings(random, factors)
        self.joined, self.pairs = live_pairs(layout, self.couplings)
        if len(self.pairs) > MAX_UNKNOWNS:
            raise TooLargeError(
                f"an inverse has {len(self.pairs)} pairs of uses of its random matrices, and the "
                f"limit is {MAX_UNKNOWNS}. Factor the inverted matrix, so that each occurs less "
                f"often."
            )
        numbers = [*dict(layout.constants).values(), *(edge.weight for edge in layout.edges)]
        numbers += map(self.couplings.weight, self.pairs)
        parts = {part for number in numbers for part in sp.preorder_traversal(number)}
        self.field = field = Field(len(self.pairs) + len(layout.inverses) + 2 * len(parts))
        self.unknowns = [field.new_variable(sp.Dummy()) for _ in self.pairs]
        self.shifts = [field.new_variable(sp.Dummy()) for _ in layout.inverses]
        self.algebra = Algebra(factors, field.one)
        self.formulas: Inverse | None = None
        if len(self.pairs) <= _MOST_SYMBOLS:
            unknowns, shifts = ([*map(field.variable, own)] for own in (self.unknowns, self.shifts))
            with suppress(TooLargeError):
                self.formulas = self.inverted(
                    self.algebra, field.number, self._inverse, self._at_rest, unknowns, shifts
                )

    @property
    def is_short(self) -> bool:
        """Whether there are formulas, short enough for their products to be quick to compute."""
        return self.formulas is not None and all(
            len(entry) <= _MOST_TERMS or len(self.algebra.families(entry)) < 2
            for entry in self.formulas[0].values()
        )

    def inverted(
        self,
        algebra: Algebra,
        number: Callable[[sp.Expr], Scalar],
        inverse: Callable[[Element, Side], Element],
        at_rest: Callable[[Element], Collection[Monomial]],
        unknowns: Sequence[Scalar],
        shifts: Sequence[Scalar],
        tidied: Callable[[Element], Element] | None = None,
    ) -> Inverse:
        """M in any scalars. ``at_rest`` gives the terms that a pivot keeps at η = 0."""

        def reluctance(node: Any, pivot: Element) -> tuple[bool, ...]:
            """A pivot must not rest on η. One with a ridge is the less likely to be singular."""
            terms = at_rest(pivot)
            return not terms, self.layout.inverts(node), () not in terms

        bordered = self._bordered(algebra, number, unknowns, shifts)
        sides = dict(enumerate(self.layout.sides))
        ends, pivots = eliminated(bordered, sides, algebra, inverse, reluctance, tidied)
        return {(i, j): entry for ((_, i), (_, j)), entry in ends.items()}, pivots

    def _bordered(
        self,
        algebra: Algebra,
        number: Callable[[sp.Expr], Scalar],
        unknowns: Sequence[Scalar],
        shifts: Sequence[Scalar],
    ) -> Blocks:
        """The pencil, with a border whose Schur complement is its inverse."""
        layout, couplings, one = self.layout, self.couplings, algebra.one
        terms: list[tuple[Any, Element]] = [
            (place, {(): number(c)}) for place, c in layout.constants
        ]
        for rows, shift in zip(layout.inverses, shifts, strict=True):
            terms += [((row, row), {(): shift}) for row in rows]
        for pair, unknown in zip(self.pairs, unknowns, strict=True):
            terms.append((couplings.target(pair), {(): number(-couplings.weight(pair)) * unknown}))
        for row, column, letter, weight in layout.edges:
            if not layout.factors[letter.index].is_random:
                terms.append(((row, column), {algebra.letter(letter): number(-weight)}))
        for node in range(len(layout.sides)):
            terms += [((("out", node), node), {(): one}), ((node, ("in", node)), {(): -one})]
        return assembled(terms)

    def _at_rest(self, pivot: Element) -> list[Monomial]:
        at_rest = dict.fromkeys(self.shifts, self.field.zero)
        try:
            return [monomial for monomial, c in pivot.items() if c.substituted(at_rest)]
        except ZeroDivisionError:
            return []

    def _inverse(self, pivot: Element, side: Side) -> Element:
        return inverse_of(pivot, side, self.algebra, lambda matrix: (self.field.one, matrix))


solved_loop = lru_cache(maxsize=64)(Loop)


def inverse_of(
    matrix: Element,
    side: Side,
    algebra: Algebra,
    normalised: Callable[[Element], tuple[Scalar, Element]],
) -> Element:
    """The inverse as one term. ``normalised`` parts a sum into a scalar and the pivot to keep."""
    if not matrix:
        raise ZeroDivisionError
    if len(matrix) > 1:
        scale, pivot = normalised(matrix)
        return {algebra.inverse(pivot, side): algebra.one / scale}
    ((monomial, c),) = matrix.items()
    if monomial and not algebra.is_power(monomial):
        return {algebra.inverse({monomial: algebra.one}, side): algebra.one / c}
    return {tuple((atom, -k) for atom, k in monomial): algebra.one / c}


def assembled(terms: Iterable[tuple[Any, Element]]) -> Blocks:
    """A block matrix from terms, of which several may have one place."""
    matrix: Blocks = {}
    for place, term in terms:
        matrix[place] = total([matrix.get(place, {}), term])
    return matrix
