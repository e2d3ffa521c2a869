"""The self-energies that averaging puts in place of a pencil's random edges.

Take a random edge e from the node a(e) to b(e). Averaging deletes it, and adds a scalar edge from
a(f) to b(e) for each edge f that pairs with it. With M the inverse of the pencil that is left, a
Gaussian pair has the weight s(e, f) = tr M[a(e), b(f)] (Girko 1990; Helton, Rashid Far & Speicher
2007). An orthogonal matrix has S = (1 − SS′)·A, where A holds the same traces over its side, and
S′ belongs to its transpose (Nica & Speicher 1997).
"""

from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import sympy as sp

from rmtsym._algebra.pencil import Edge
from rmtsym._algebra.words import Side
from rmtsym._nodes.expressions.factors import Factor
from rmtsym.matrices._equivalents.algebra import Scalar

_BLOCK, _WEIGHT, _STEPS = 3, 0.3, 80  # of a witness: its side, its weights, and its iterations
_CANCELLED = 1e-10  # the share of its trace below which a self-energy is 0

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


def live_pairs(layout: Layout, couplings: Couplings) -> tuple[list[Pair], list[Pair]]:
    """The pairs that may have a trace, and those of them that may have a self-energy."""
    joined = _joined(layout, couplings, couplings.pairs)
    if not any(factor.is_orthogonal for factor in couplings.factors):
        return joined, joined
    return joined, _joined(layout, couplings, _uncancelled(layout, couplings, joined))


def _joined(layout: Layout, couplings: Couplings, pairs: Sequence[Pair]) -> list[Pair]:
    """Those of some pairs that a path joins."""
    live: dict[Pair, int] = {}
    fixed = [*dict(layout.constants)]
    fixed += [(e.row, e.column) for e in layout.edges if e not in couplings.edges]
    while True:
        reach = _closure(len(layout.sides), [*fixed, *map(couplings.target, live)])
        traces = {pair for pair in couplings.pairs if reach[couplings.source(pair)]}
        new = {
            (e, f): 1
            for e, f in pairs
            if any((g, f) in traces for g in couplings.dressing(e, live, 1))
        }
        if len(new) == len(live):
            return [*live]
        live = new


def _uncancelled(layout: Layout, couplings: Couplings, pairs: Sequence[Pair]) -> list[Pair]:
    """Without the pairs that UᵀU = 1 makes 0, which no graph shows.

    The witness is the same graph with random weights and matrices, small enough for plain iteration
    to converge. What vanishes there vanishes for all weights and matrices.
    """
    rng, size = np.random.default_rng(0), len(layout.sides)
    pencil = np.zeros((size, _BLOCK, size, _BLOCK))
    for row, column in dict(layout.constants):
        pencil[row, :, column] = _WEIGHT * rng.uniform(0.5, 1) * np.eye(_BLOCK)
    for edge in (edge for edge in layout.edges if edge not in couplings.edges):
        pencil[edge.row, :, edge.column] += _WEIGHT * rng.uniform(-1, 1, (_BLOCK, _BLOCK))
    weights = [1 if f.is_orthogonal else _WEIGHT * rng.uniform(0.5, 1) for f in couplings.factors]
    shares = {side: rng.uniform(0.5, 1) for side in dict.fromkeys(layout.sides)}
    energies = dict.fromkeys(pairs, 0.0)
    for _ in range(_STEPS):
        scalars = np.eye(size)
        for (e, f), energy in energies.items():
            scalars[couplings.target((e, f))] -= weights[e] * weights[f] * energy
        whole = pencil.reshape(size * _BLOCK, -1) + np.kron(scalars, np.eye(_BLOCK))
        means = np.einsum("iaja->ij", np.linalg.inv(whole).reshape(pencil.shape)) / _BLOCK
        traces = {
            pair: means[place] * shares[layout.sides[place[0]]] / _whole(factor, shares)
            for pair in couplings.pairs
            for place, factor in [(couplings.source(pair), couplings.factors[pair[0]])]
        }
        energies = {pair: couplings.energy(pair, energies, traces, 1.0) for pair in pairs}
    return [pair for pair in pairs if not abs(energies[pair]) < _CANCELLED * abs(traces[pair])]


def _whole(factor: Factor, shares: Mapping[Side, float]) -> float:
    """The side of an orthogonal matrix in the witness. That of a corner's is the largest."""
    return shares.get(Side(factor.whole), 1.0) if factor.is_orthogonal else 1.0


def _closure(size: int, links: Iterable[tuple[int, int]]) -> np.ndarray:
    """Whether there is a path to each node from each."""
    reach = np.eye(size, dtype=bool)
    for link in links:
        reach[link] = True
    for _ in range(size.bit_length()):
        reach = reach @ reach
    return reach
