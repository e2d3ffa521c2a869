"""A pencil's Dyson equation G = (constant − Σ(G))⁻¹ as a small system of polynomials.

One numerical solution, at generic parameters, shows which entries of G vanish and which are equal.
Those get no unknowns of their own. The equations of all entries are kept, and `Witness` confirms
that they hold to 60 digits, so a false coincidence cannot pass.
"""

from collections.abc import Mapping, Sequence
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np
import sympy as sp

from rmtsym._algebra.pencil import Pencil
from rmtsym._algebra.ring import Polynomial, Ring, matrix_product
from rmtsym._algebra.walls import kinks
from rmtsym._core.errors import NoClosedFormError, TooLargeError

_SAME = 1e-9
MAX_TERMS = 20_000

Fraction = tuple[Polynomial, Polynomial]
Source = tuple[str | int, ...]  # the name of a matrix, any letter that it is of, a row and a column


class Pole(NamedTuple):
    """Stands for a block S that is infinite: T = (S − shift)⁻¹, and κ = (ω − shift)⁻¹."""

    shift: sp.Rational
    t: np.ndarray
    kappa: np.ndarray


class Solution(NamedTuple):
    """In doubles: G, and the block S of the self-energy that each symmetric letter makes."""

    g: np.ndarray
    s: Mapping[int, np.ndarray | Pole]
    sizes: np.ndarray  # the natural size of each entry of G, beside which it may be taken for 0
    zero: float = 3e-14  # the share of that size below which it is


class PencilPolynomials(NamedTuple):
    ring: Ring  # whose first variables are the unknowns, and then the targets
    polynomials: list[Polynomial]
    values: dict[sp.Symbol, complex]  # of the unknowns


def numbers(pencil: Pencil, solution: Solution) -> dict[Source, complex]:
    """All that may become an unknown, with 0 for what is round-off beside its natural size."""
    matrices: dict[Source, tuple[np.ndarray, np.ndarray]] = {("g",): (solution.g, solution.sizes)}
    for index, edges in pencil.uses().items():
        between = solution.sizes[np.ix_([e.column for e in edges], [e.row for e in edges])]
        if isinstance(own := solution.s[index], Pole):
            matrices["t", index], matrices["kappa", index] = (own.t, between), (own.kappa, between)
            matrices["h", index] = np.linalg.inv(own.kappa - own.t), 1 / between.T
        else:
            matrices["s", index] = own, 1 / between.T
    return {
        (*name, *place): 0j if abs(value) < solution.zero * sizes[place] else value
        for name, (matrix, sizes) in matrices.items()
        for place, value in np.ndenumerate(matrix)
    }


def equations(
    pencil: Pencil,
    solution: Solution,
    relations: Mapping[int, sp.Poly],
    targets: Mapping[sp.Symbol, sp.Expr],
    traces: Sequence[sp.Symbol],
    limit: int = MAX_TERMS,
) -> PencilPolynomials:
    """``relations`` has the polynomial F(R, w) of each symmetric letter's R-transform, which holds
    for the matrices (S, g) too. At a pole it is the polynomial of (H, κ), where H = (κ − T)⁻¹ is
    the corner of the inverse when the pencil has a border for T.

    Each target is a formula in ``traces``, which name the outputs. No polynomial on the way may
    have more terms than the ``limit``.
    """
    values: dict[sp.Symbol, complex] = {}
    known_numbers = numbers(pencil, solution)

    def named(*source: str | int) -> sp.Expr:
        if not (value := known_numbers[source]):
            return sp.S.Zero
        for (symbol, known), sign in product(values.items(), (1, -1)):
            if abs(value - sign * known) < _SAME * abs(known):
                return sign * symbol
        values[symbol := sp.Dummy("u")] = value
        return symbol

    entries: dict[tuple[int, int], sp.Expr] = {}

    def entry(place: tuple[int, int]) -> sp.Expr:
        return entries.setdefault(place, named("g", *place))

    def block(name: str, index: int) -> sp.Matrix:
        side = range(len(pencil.uses()[index]))
        return sp.Matrix([[named(name, index, i, j) for j in side] for i in side])

    matrix, size, identities, goals = dict(pencil.constant), pencil.size, [], []
    for target, source, weight in pencil.couplings():
        matrix[target] = matrix.get(target, 0) - weight * entry(source)
    for index, edges in pencil.uses().items():
        pairs = [*product(enumerate(edges), repeat=2)]
        if isinstance(own := solution.s[index], Pole):
            t, kappa, h = (block(name, index) for name in ("t", "kappa", "h"))
            for (i, a), (j, _) in pairs:
                matrix[size + i, size + j], entries[size + i, size + j] = -t[i, j], h[i, j]
                matrix[a.row, size + i], matrix[size + i, a.column] = sp.S.One, -sp.S.One
            s, size = own.shift * sp.eye(len(edges)), size + len(edges)
            goals += [*(h * (kappa - t) - sp.eye(len(edges)))]
            identities.append((relations[index], h, kappa))
        else:
            g = sp.Matrix([[entry((a.column, b.row)) for b in edges] for a in edges])
            identities.append((relations[index], s := block("s", index), g))
        for (i, a), (j, b) in pairs:
            matrix[a.row, b.column] = matrix.get((a.row, b.column), 0) - s[i, j]
    outputs = {
        trace: scale * entry(place)
        for trace, scale, place in zip(traces, pencil.scales, pencil.outputs, strict=True)
    }
    goals += [target - formula.xreplace(outputs) for target, formula in targets.items()]
    given = [*matrix.values(), *goals, *(c for f, _, _ in identities for c in f.coeffs())]
    ring = Ring(given, [*values, *targets])
    _require_generic(ring.generators)

    found = [ring.numerator(goal) for goal in goals]
    inverse = _inverse(
        {place: ring.fraction(v) for place, v in matrix.items()},
        size,
        ring,
        {j for _, j in entries},
        limit,
    )
    for place, unknown in entries.items():
        top, bottom = inverse.get(place, (0 * ring.one, ring.one))
        found.append(ring.fraction(unknown)[0] * bottom - top)
    for relation, s, g in identities:
        blocks = ([[ring.fraction(v)[0] for v in row] for row in m.tolist()] for m in (s, g))
        found += _matrix_identity(relation, ring, limit, *blocks)
    return PencilPolynomials(ring, [polynomial for polynomial in found if polynomial], values)


def _require_generic(generators: Sequence[sp.Expr]) -> None:
    """One solution cannot stand for all if a coefficient is special throughout a range of values.

    Max(a, 1) is 1 for small a, and |a| equals a for positive a. A modulus is as good as a symbol
    if nothing else holds its symbols.
    """
    for generator in generators:
        others = set().union(*(g.free_symbols for g in generators if g != generator))
        is_modulus = isinstance(generator, sp.Abs) or generator.is_Pow
        for part in kinks(generator):
            if not (is_modulus and part == generator and others.isdisjoint(part.free_symbols)):
                raise NoClosedFormError(
                    f"the coefficient {part} changes its form with its symbols, so no one solution "
                    f"shows the equations. Put a symbol in its place, and substitute afterwards."
                )


def _matrix_identity(relation: sp.Poly, ring: Ring, limit: int, *blocks: list) -> list[Polynomial]:
    """The entries of F(S, g), by Horner's rule, and of S·g − g·S."""
    s, g = blocks
    terms = {powers: ring.fraction(c) for powers, c in relation.terms()}
    common = prod((bottom for _, bottom in terms.values()), start=ring.one)
    places, zero = [*product(range(len(g)), repeat=2)], [[0 * ring.one] * len(g)] * len(g)
    total = zero
    for i in range(relation.degree(0), -1, -1):
        row = zero
        for j in range(relation.degree(1), -1, -1):
            top, bottom = terms.get((i, j), (0, ring.one))
            row = matrix_product(row, g)
            for k in range(len(g)):
                row[k][k] = row[k][k] + top * (common / bottom)
        total = matrix_product(total, s)
        for a, b in places:
            total[a][b] = total[a][b] + row[a][b]
            _check(total[a][b], limit)
    left, right = matrix_product(s, g), matrix_product(g, s)
    return [total[a][b] for a, b in places] + [left[a][b] - right[a][b] for a, b in places]


def _check(polynomial: Polynomial, limit: int) -> None:
    if len(polynomial) > limit:
        raise TooLargeError(
            f"the equations of this expression have more than the limit of {limit} terms. "
            f"Its values do not need them."
        )


def _inverse(
    matrix: Mapping[tuple[int, int], Fraction], size: int, ring: Ring, wanted: set[int], limit: int
) -> dict[tuple[int, int], Fraction]:
    """Some columns of the inverse, by Gauss–Jordan elimination on the simplest pivot left."""

    def reduced(top: Polynomial, bottom: Polynomial) -> Fraction:
        _check(top, limit)
        common = top.gcd(bottom)
        return top / common, bottom / common

    rows = [{j: v for (k, j), v in matrix.items() if k == i and v[0]} for i in range(size)]
    for j in wanted:
        rows[j][size + j] = ring.one, ring.one
    place: dict[int, int] = {}  # the column of each row's pivot
    while len(place) < size:
        *_, i, j = min(
            (len(v[0]) + len(v[1]) + v[0].total_degree(), len(row), i, j)
            for i, row in enumerate(rows)
            for j, v in row.items()
            if i not in place and j < size
        )
        place[i], (top, bottom) = j, rows[i].pop(j)
        rows[i] = {k: reduced(p * bottom, q * top) for k, (p, q) in rows[i].items()}
        for row in rows:
            if j in row:
                a, b = row.pop(j)
                for k, (p, q) in rows[i].items():
                    r, s = row.pop(k, (0, ring.one))
                    if difference := r * b * q - a * p * s:
                        row[k] = reduced(difference, s * b * q)
    return {(place[i], k - size): v for i, row in enumerate(rows) for k, v in row.items()}
