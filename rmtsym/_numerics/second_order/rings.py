"""The diagrams of the first order beyond the limit: rings of rungs, and Möbius bands.

With T the ladder between two pencils, and F the exchange of a pencil with its own copy,

    Cov(log det P₁, log det P₂) = −log det(1 − T(P₁, P₂)) − log det(1 − T(P₁, P₂ᵀ)),
    E log det P − its limit = ½·Tr[F·log(1 − T(P, P))].

The trace of a block of P⁻¹ is a derivative of log det P. This is a diagram argument, and no proof.
"""

from typing import NamedTuple

import numpy as np

from rmtsym._numerics.second_order.blocks import Layout, Stacks, inner_products
from rmtsym._numerics.second_order.dyson import Edge, Pairs, Solution


class Statistic(NamedTuple):
    """The trace of one block of P⁻¹, where ``slope`` is G's derivative; or else log|det P|."""

    layout: Layout
    edges: list[Edge]
    g: Stacks
    slope: Stacks | None
    limit: float

    def changed(self, transposed: bool, conjugated: bool) -> "Statistic":
        """G is real, so only the letters feel a conjugation."""
        g, slope = (
            own and [s.mT if transposed else s for s in own] for own in (self.g, self.slope)
        )
        edges = [e.changed(transposed, conjugated) for e in self.edges]
        return Statistic(self.layout, edges, g or [], slope, self.limit)


def statistic(solution: Solution, block: tuple[int, int] | None) -> Statistic:
    own, g = solution.equation, solution.g
    if block is None:
        return Statistic(own.layout, own.edges, g, None, solution.log_determinant)
    limit = own.layout.traces(g)[block]
    return Statistic(own.layout, own.edges, g, own.slope(g, block[::-1]), limit)


def bias(own: Statistic) -> float:
    pairs = Pairs.of(own.edges, own.edges)
    ladder, one = _ladder(pairs, own, own.g, own, own.g), np.eye(len(pairs.edges))
    exchange = one[[pairs.edges.index((k, j)) for j, k in pairs.edges]]
    if own.slope is None:
        even, odd = (one - ladder @ (one + sign * exchange) / 2 for sign in (1, -1))
        return float(np.linalg.slogdet(even)[1] - np.linalg.slogdet(odd)[1]) / 2
    change = _ladder(pairs, own, own.slope, own, own.g)  # and its mirror image gives as much again
    return -float(np.trace(exchange @ np.linalg.solve(one - ladder, change)))


def covariance(first: Statistic, second: Statistic) -> float:
    """That of the real parts."""
    flags = {False, any(e.is_complex for e in second.edges)}
    rings = (_ring(first, second.changed(t, c)) for t in (False, True) for c in flags)
    return sum(rings) / len(flags)


def _ring(a: Statistic, b: Statistic) -> float:
    """−log det(1 − T), with a derivative for each of the two that is a trace."""
    pairs = Pairs.of(a.edges, b.edges)
    stiffness = np.eye(len(pairs.edges)) - _ladder(pairs, a, a.g, b, b.g)

    def changed(left: Stacks, right: Stacks) -> np.ndarray:
        return np.linalg.solve(stiffness, _ladder(pairs, a, left, b, right))

    if a.slope and b.slope:
        crossed = changed(a.slope, b.g) * changed(a.g, b.slope).T
        return float(np.trace(changed(a.slope, b.slope)) + crossed.sum())
    if a.slope or b.slope:
        return float(np.trace(changed(a.slope or a.g, b.slope or b.g)))
    return -float(np.linalg.slogdet(stiffness)[1])


def _ladder(pairs: Pairs, a: Statistic, left: Stacks, b: Statistic, right: Stacks) -> np.ndarray:
    return pairs.ladder(inner_products(a.layout, left, b.layout, right))
