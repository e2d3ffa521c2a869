"""The curves that a system of equations with auxiliary unknowns projects onto.

Resultants bring in factors that belong to no solution, and those can be the equations of good
laws. So each factor is traced back, at one generic point, to a solution of the system itself.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from math import prod

import sympy as sp
from flint import acb, acb_mat, acb_poly, fmpq

from rmtsym._algebra.eliminate import WITNESS_BITS, flint_resultant, vanishes
from rmtsym._algebra.numbers import to_rational
from rmtsym._algebra.ring import Polynomial, Ring
from rmtsym._core.errors import InvalidValueError, TooLargeError
from rmtsym._core.precision import precision

_MAX_CASES = 500

Chain = list[tuple[int, Polynomial]]  # each unknown's position, and the equation that gives it


def projected(
    equations: Sequence[sp.Expr],
    unknowns: Sequence[sp.Symbol],
    variables: tuple[sp.Symbol, sp.Symbol],
    generic: Mapping[sp.Symbol, sp.Expr],
) -> list[sp.Expr]:
    """The irreducible curves in (m, z). ``generic`` has a value for each parameter."""
    ring, count = Ring(equations, [*unknowns, *variables]), len(unknowns)
    tops = [ring.numerator(equation) for equation in equations]
    bottoms = [ring.fraction(equation)[1] for equation in equations]
    poles = [f for bottom in bottoms for f, _ in bottom.factor()[1]]
    parameters = [to_rational(g.xreplace(generic)) for g in ring.generators[count + 2 :]]
    found: list[Polynomial] = []
    with precision(8 * WITNESS_BITS):
        point = [*[acb(0)] * (count + 1), acb(fmpq(113, 355), fmpq(193, 71)), *map(acb, parameters)]
        for case, chain in enumerate(_chains(tops, count, poles)):
            if case > _MAX_CASES:
                raise TooLargeError(
                    f"the system splits into more than the limit of {_MAX_CASES} cases."
                )
            curve = chain[-1][1]
            if curve not in found and any(
                all(vanishes(top, solution) for top in tops)
                and not any(vanishes(pole, solution) for pole in poles)
                for solution in _solutions(chain, point)
            ):
                found.append(curve)
    if not found:
        raise InvalidValueError(
            "the equations do not determine m as a function of z. Pass one more independent "
            "equation than there are auxiliary unknowns."
        )
    return [ring.expression(curve) for curve in found]


def _chains(equations: list[Polynomial], m: int, poles: list[Polynomial]) -> Iterator[Chain]:
    """Triangular systems that between them hold every solution. The last link is a curve.

    The unknowns are the variables before position m.
    """
    choices = [
        [f for f, _ in equation.factor()[1] if f not in poles and any(f.degrees()[: m + 1])]
        for equation in equations
    ]
    for choice in product(*choices):
        factors = [f for k, f in enumerate(choice) if f not in choice[:k]]
        options = [
            (f.degrees()[u], len(f), k, u)
            for k, f in enumerate(factors)
            for u in range(m)
            if f.degrees()[u]
        ]
        if not options:
            if len(factors) == 1:
                yield [(m, factors[0])]
            continue
        *_, k, u = min(options)
        pivot = factors.pop(k)
        rest = [flint_resultant(f, pivot, u) if f.degrees()[u] else f for f in factors]
        for chain in _chains(rest, m, poles) if rest else ():
            yield [(u, pivot), *chain]


def _solutions(chain: Chain, point: list[acb]) -> Iterator[list[acb]]:
    if not chain:
        yield point
        return
    *earlier, (position, equation) = chain
    coefficients = [acb(0)] * (equation.degrees()[position] + 1)
    others = [*point[:position], acb(1), *point[position + 1 :]]
    for powers, c in equation.terms():
        term = prod((x ** int(k) for x, k in zip(others, powers, strict=True)), start=acb(c))
        coefficients[powers[position]] += term
    for root in _roots(acb_poly([c.mid() for c in coefficients])):
        yield from _solutions(earlier, [*point[:position], root.mid(), *point[position + 1 :]])


def _roots(polynomial: acb_poly) -> list[acb]:
    """As eigenvalues of the companion matrix. FLINT's own root finder refuses multiple roots.

    A root of multiplicity k has a k-th of the digits, for which the working precision allows.
    """
    if (degree := polynomial.degree()) < 1:
        return []
    companion = acb_mat(degree, degree)
    for k in range(degree):
        companion[0, k] = -polynomial[degree - 1 - k] / polynomial[degree]
        if k:
            companion[k, k - 1] = 1
    return companion.eig(algorithm="approx")
