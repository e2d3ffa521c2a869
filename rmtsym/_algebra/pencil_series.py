"""The exact moments of a polynomial in free matrices, from its Dyson equation as a power series."""

from collections.abc import Callable, Sequence
from itertools import product

import sympy as sp

from rmtsym._algebra.pencil import Pencil
from rmtsym._algebra.ring import Polynomial, Ring, matrix_product


def trace_series(
    pencil: Pencil, t: sp.Symbol, order: int, cumulants: Callable[[int, int], Sequence[sp.Expr]]
) -> list[sp.Expr]:
    """The coefficients in t of the pencil's first output, if every loop of the pencil has a t.

    Then G = 1 + (1 − constant + Σ(G))·G settles after finitely many rounds. A symmetric letter adds
    its R-transform at the small matrix g of the entries of G between its uses.
    """
    couplings, uses = pencil.couplings(), pencil.uses()
    series = {k: cumulants(k, len(edges) * (order + 1)) for k, edges in uses.items()}
    given = [*pencil.constant.values(), *(c.weight for c in couplings), pencil.scales[0]]
    ring = Ring([*given, *(c for some in series.values() for c in some)], [t], inverses=True)
    top, size = ring.fraction(t)[0] ** (order + 1), pencil.size

    def element(expression: sp.Expr) -> Polynomial:
        return ring.fraction(expression)[0]

    def identity(side: int) -> list[list[Polynomial]]:
        return [[ring.one * (i == j) for j in range(side)] for i in range(side)]

    def times(a: list[list[Polynomial]], b: list[list[Polynomial]]) -> list[list[Polynomial]]:
        return [[entry % top for entry in row] for row in matrix_product(a, b)]

    step = identity(size)
    for (i, j), value in pencil.constant.items():
        step[i][j] = step[i][j] - element(value)
    weights = [element(coupling.weight) for coupling in couplings]
    kappas = {k: [*map(element, some)] for k, some in series.items()}
    g, before = identity(size), None
    while g != before:
        before, energy = list(g), [list(row) for row in step]
        for ((i, m), (j, k), _), weight in zip(couplings, weights, strict=True):
            energy[i][m] = energy[i][m] + weight * g[j][k]
        for index, edges in uses.items():
            small, power = (
                [[g[a.column][b.row] for b in edges] for a in edges],
                identity(len(edges)),
            )
            for k, kappa in enumerate(kappas[index]):
                if not any(kappas[index][k:]) or not any(map(any, power)):
                    break
                for (i, a), (j, b) in product(enumerate(edges), repeat=2):
                    energy[a.row][b.column] = energy[a.row][b.column] + kappa * power[i][j]
                power = times(power, small)
        for i in range(size):  # row by row, so that a signal crosses the graph in one round
            g[i] = [entry + (i == j) for j, entry in enumerate(times([energy[i]], g)[0])]
    row, column = pencil.outputs[0]
    total = sp.expand(ring.expression(g[row][column] * element(pencil.scales[0])))
    return [total.coeff(t, k) for k in range(order + 1)]
