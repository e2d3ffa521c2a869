"""Elimination by resultants, with the factor that matters chosen by a numerical witness.

A resultant has spurious factors, and they can be the equations of perfectly good laws, so no test
of signs or of decay rejects them. One accurate point of the true solution does.
"""

from collections.abc import Callable, Mapping, Sequence
from math import prod

import sympy as sp
from flint import acb

from rmtsym._algebra.numbers import to_rational
from rmtsym._algebra.ring import Polynomial, Ring
from rmtsym._core.errors import ConvergenceError, TooLargeError
from rmtsym._core.precision import precision

MAX_DEGREE = 128
WITNESS_BITS = 200
_MAX_POWER_DEGREE = 36
_MAX_TERMS = 10**7

WitnessSource = Callable[[], Mapping[sp.Symbol, sp.Expr]]


def check_degree(degree: int) -> None:
    if degree > MAX_DEGREE:
        raise TooLargeError(
            f"the equation would have degree up to {degree}, and the limit is {MAX_DEGREE}. "
            f"Densities and moments do not need the equation, and still work."
        )


def curves(expression: sp.Expr, variables: Sequence[sp.Symbol]) -> list[sp.Expr]:
    """The irreducible factors of an expression's numerator that involve all the variables."""
    ring = Ring([expression], variables)
    return [
        ring.expression(f) for f in _involving(ring.numerator(expression), range(len(variables)))
    ]


def resultant(first: sp.Expr, second: sp.Expr, unknown: sp.Symbol) -> sp.Expr:
    """What two rational equations say without an unknown, spurious factors included."""
    ring = Ring([first, second], [unknown])
    return ring.expression(_resultant(ring, first, second))


def eliminate(
    first: sp.Expr,
    second: sp.Expr,
    unknown: sp.Symbol,
    variables: Sequence[sp.Symbol],
    witness: WitnessSource,
) -> sp.Expr:
    """The irreducible equation in the variables that follows from two with one more unknown."""
    ring = Ring([first, second], [unknown, *variables])
    return _selected(ring, _resultant(ring, first, second), variables, witness)


def selected_curve(
    expression: sp.Expr, variables: Sequence[sp.Symbol], witness: WitnessSource
) -> sp.Expr:
    """The one factor of an expression's numerator that vanishes on the solution."""
    ring = Ring([expression], variables)
    return _selected(ring, ring.numerator(expression), variables, witness)


def power_curve(
    curve: sp.Expr, variables: Sequence[sp.Symbol], prime: int, witness: WitnessSource
) -> sp.Expr:
    """The equation of Σ ω·m(ω)/(prime·z) over the roots ω of z, given that of m.

    The terms are added one at a time, with a variable for the root of unity.
    """
    m, z = variables
    unit, y, root = sp.Dummy("unit"), sp.Dummy("y"), sp.Dummy("root")
    term = curve.xreplace({m: y / root, z: root})
    ring = Ring([term], [unit, y, root, m, z])
    term = ring.numerator(term)
    unit, y, root, m, z, *rest = term.context().gens()
    if (degree := int(term.degrees()[1]) ** prime) > _MAX_POWER_DEGREE:
        raise TooLargeError(
            f"the equation of this power would have degree up to {degree}, and the limit is "
            f"{_MAX_POWER_DEGREE}. Densities and moments do not need the equation, and still work."
        )
    cyclotomic, total = sum(unit**j for j in range(prime)), term.compose(unit, m, root, m, z, *rest)
    for j in range(1, prime):
        turned = term.compose(unit, y, root * unit**j, m, z, *rest) % cyclotomic
        total = (
            flint_resultant(total.compose(unit, y, root, m - y, z, *rest), turned, 1) % cyclotomic
        )
    # What is left is symmetric in the roots, but for a constant factor that may hold the unit.
    total = total.compose(2 * ring.one, y, root, prime * m * z, z, *rest)
    total = prod(_involving(total, [3]), start=ring.one)
    return _selected(ring, total.resultant(root**prime - z, 2), variables, witness)


def _selected(
    ring: Ring, polynomial: Polynomial, variables: Sequence[sp.Symbol], witness: WitnessSource
) -> sp.Expr:
    factors = _involving(polynomial, [ring.generators.index(v) for v in variables])
    if len(factors) > 1:
        point = witness()
        values = [
            (generator.xreplace(point) if generator.free_symbols <= point.keys() else sp.S.Zero)
            .evalf(120)
            .as_real_imag()
            for generator in ring.generators
        ]
        with precision(2 * WITNESS_BITS):
            numbers = [acb(to_rational(real), to_rational(imaginary)) for real, imaginary in values]
            factors = [f for f in factors if vanishes(f, numbers)]
    # Factors that differ as polynomials may agree once a relation such as (√2)² = 2 is used.
    found = {curve for f in factors for curve in curves(ring.expression(f), variables)}
    if len(found) != 1:
        raise ConvergenceError(
            f"{len(found)} factors of the resultant vanish on the solution, where one must. "
            f"Give the parameters rational values, or plain symbols."
        )
    return found.pop()


def discriminant(polynomial: sp.Expr, unknown: sp.Symbol) -> list[tuple[sp.Expr, int]]:
    """The factors of a discriminant, with their multiplicities."""
    ring = Ring([polynomial], [unknown])
    return ring.factors(ring.numerator(polynomial).discriminant(0))


def _involving(polynomial: Polynomial, positions: Sequence[int]) -> list[Polynomial]:
    factors = [f for f, _ in polynomial.factor()[1]]
    return [f for f in factors if all(f.degrees()[k] for k in positions)]


def _resultant(ring: Ring, first: sp.Expr, second: sp.Expr) -> Polynomial:
    a, b = (prod(_involving(ring.numerator(e), [0]), start=ring.one) for e in (first, second))
    return flint_resultant(a, b, 0)


def flint_resultant(a: Polynomial, b: Polynomial, position: int) -> Polynomial:
    """The resultant in one variable, unless it would be too large."""
    a_degrees, b_degrees = ([*map(int, p.degrees())] for p in (a, b))
    n, k = a_degrees.pop(position), b_degrees.pop(position)
    check_degree(n * k)
    dense = prod(k * i + n * j + 1 for i, j in zip(a_degrees, b_degrees, strict=True))
    if min(dense, len(a) ** k * len(b) ** n) > _MAX_TERMS:
        raise TooLargeError(
            f"the equation could have more than the limit of {_MAX_TERMS:,} terms. "
            f"Give some of the symbols values first, with subs."
        )
    return a.resultant(b, position)


def vanishes(polynomial: Polynomial, point: Sequence[acb]) -> bool:
    terms = [
        prod((x ** int(k) for x, k in zip(point, powers, strict=True) if k), start=acb(c))
        for powers, c in polynomial.terms()
    ]
    return abs(sum(terms)) <= 2.0 ** (30 - WITNESS_BITS) * sum(map(abs, terms))
