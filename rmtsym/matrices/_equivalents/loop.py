"""The inverse of one loop of a pencil, with a symbol for each self-energy.

Take a random edge e from the node a(e) to b(e). Averaging deletes it, and adds a scalar edge from
a(f) to b(e) for each edge f that pairs with it. With M the inverse of the pencil that is left, a
Gaussian pair has the weight s(e, f) = tr M[a(e), b(f)] (Girko 1990; Helton, Rashid Far & Speicher
2007). An orthogonal matrix has S = (1 − SS′)·A, where A holds the same traces over its side, and
S′ belongs to its transpose (Nica & Speicher 1997).
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from rmtsym._algebra.pencil import Edge
from rmtsym._algebra.rational_functions import Field
from rmtsym._algebra.words import Side
from rmtsym._core.errors import TooLargeError
from rmtsym._nodes.expressions.factors import Factor
from rmtsym.matrices._equivalents.algebra import Algebra, Element, Scalar, total
from rmtsym.matrices._equivalents.elimination import Blocks, eliminated

MAX_UNKNOWNS = 24

Pair = tuple[int, int]  # of random edges, by their numbers


class Couplings:
    """Some random edges, and the rule that gives the self-energy of each pair of them."""

    def __init__(self, edges: Sequence[Edge], factors: Sequence[Factor]) -> None:
        self.edges, self.factors = edges, [factors[edge.letter.index] for edge in edges]
        self.pairs = [
            (e, f)
            for (e, first), (f, second) in product(enumerate(edges), repeat=2)
            if first.letter.index == second.letter.index
            and self.factors[e].pairs(first.letter, second.letter)
        ]

    def source(self, pair: Pair) -> tuple[int, int]:
        """The place in M whose trace the pair depends on."""
        return self.edges[pair[0]].column, self.edges[pair[1]].row

    def target(self, pair: Pair) -> tuple[int, int]:
        """The place in the pencil from which its self-energy is subtracted."""
        return self.edges[pair[0]].row, self.edges[pair[1]].column

    def weight(self, pair: Pair) -> sp.Expr:
        return self.edges[pair[0]].weight * self.edges[pair[1]].weight

    def variance(self, edge: int) -> sp.Expr:
        """That of one entry."""
        return 1 / self.factors[edge].whole if self.factors[edge].is_orthogonal else sp.S.One

    def dressing(
        self, edge: int, energies: Mapping[Pair, Scalar], one: Scalar
    ) -> dict[int, Scalar]:
        """One row of 1 − SS′ for an orthogonal matrix, and of the identity for a Gaussian one."""
        row = {edge: one}
        own = energies.items() if self.factors[edge].is_orthogonal else ()
        for ((e, f), first), ((g, h), second) in product(own, repeat=2):
            if e == edge and f == g:
                row[h] = -(first * second) + row[h] if h in row else -(first * second)
        return row

    def energy(
        self,
        pair: Pair,
        energies: Mapping[Pair, Scalar],
        traces: Mapping[Pair, Scalar],
        one: Scalar,
    ) -> Scalar:
        """The right side of a pair's equation. The traces include the variance."""
        row = self.dressing(pair[0], energies, one)
        terms = [c * traces[e, pair[1]] for e, c in row.items() if (e, pair[1]) in traces]
        return sum(terms[1:], terms[0]) if terms else one - one


class Layout(NamedTuple):
    """One strongly connected part of a pencil. Equal layouts have equal solutions."""

    sides: tuple[Side, ...]
    constants: tuple[tuple[tuple[int, int], sp.Expr], ...]
    edges: tuple[Edge, ...]
    inverses: tuple[tuple[int, ...], ...]  # the rows of each, outermost first
    factors: tuple[Factor, ...]

    def inverts(self, node: int) -> bool:
        return any(node in rows for rows in self.inverses)


class Loop:
    """The inverse M, with an unknown for each live pair and a shift η for each inverse."""

    def __init__(self, layout: Layout) -> None:
        self.layout, factors = layout, layout.factors
        random = [edge for edge in layout.edges if factors[edge.letter.index].is_random]
        self.couplings = Couplings(random, factors)
        self.pairs = self._live_pairs()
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
        ends, self.pivots = eliminated(
            self._bordered(),
            dict(enumerate(layout.sides)),
            self.algebra,
            self._inverse,
            self._reluctance,
        )
        self.inverse = {(i, j): entry for ((_, i), (_, j)), entry in ends.items()}

    def _live_pairs(self) -> list[Pair]:
        """The pairs that some path joins. The others have the self-energy 0."""
        layout, couplings, live = self.layout, self.couplings, dict[Pair, int]()
        fixed = [(e.row, e.column) for e in layout.edges if e not in couplings.edges]
        while True:
            reach = _closure(
                len(layout.sides), [*dict(layout.constants), *fixed, *map(couplings.target, live)]
            )
            traces = {pair: 1 for pair in couplings.pairs if reach[couplings.source(pair)]}
            new = {
                (e, f): 1
                for e, f in couplings.pairs
                if any((g, f) in traces for g in couplings.dressing(e, live, 1))
            }
            if len(new) == len(live):
                return [*live]
            live = new

    def _bordered(self) -> Blocks:
        """The pencil, with a border whose Schur complement is its inverse."""
        field, layout, couplings = self.field, self.layout, self.couplings
        terms: list[tuple[Any, Element]] = [
            (place, {(): field.number(c)}) for place, c in layout.constants
        ]
        for rows, shift in zip(layout.inverses, self.shifts, strict=True):
            terms += [((row, row), {(): field.variable(shift)}) for row in rows]
        for pair, unknown in zip(self.pairs, self.unknowns, strict=True):
            weight = field.number(-couplings.weight(pair))
            terms.append((couplings.target(pair), {(): weight * field.variable(unknown)}))
        for row, column, letter, weight in layout.edges:
            if not layout.factors[letter.index].is_random:
                terms.append(((row, column), {self.algebra.letter(letter): field.number(-weight)}))
        for node in range(len(layout.sides)):
            terms += [
                ((("out", node), node), {(): field.one}),
                ((node, ("in", node)), {(): -field.one}),
            ]
        return assembled(terms)

    def _reluctance(self, node: Any, pivot: Element) -> tuple[bool, ...]:
        """A pivot must not rest on η. One with a ridge is the less likely to be singular."""
        at_rest = dict.fromkeys(self.shifts, self.field.zero)
        try:
            terms = [monomial for monomial, c in pivot.items() if c.substituted(at_rest)]
        except ZeroDivisionError:
            terms = []
        return not terms, self.layout.inverts(node), () not in terms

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


def _closure(size: int, links: Iterable[tuple[int, int]]) -> np.ndarray:
    """Whether there is a path to each node from each."""
    reach = np.eye(size, dtype=bool)
    for link in links:
        reach[link] = True
    for _ in range(size.bit_length()):
        reach = reach @ reach
    return reach
