"""One point in each region into which some polynomials cut the space of their variables.

This is cylindrical decomposition (Collins 1975), kept to the cells of full dimension. Eliminating
the last variable gives the polynomials over whose zeros its roots meet or escape, and so on down
to the first. Points are then built one coordinate at a time, with one between each two roots.
"""

import random
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, pairwise
from math import isqrt

import sympy as sp
from flint import fmpq, fmpq_poly

from rmtsym._algebra.numbers import BITS, from_rational, to_rational
from rmtsym._algebra.ring import Polynomial, Ring
from rmtsym._algebra.walls import Point, sign_at, walls
from rmtsym._core.errors import TooLargeError
from rmtsym._core.precision import precision

MAX_CELLS = 400
_MAX_POLYNOMIALS = 40  # in one variable: each pair of them costs a resultant
_MAX_WORK = 20_000  # terms of two polynomials multiplied, times their degrees
_BITS = 300  # of a root
_SAME = fmpq(1, 2**80)  # roots that are relatively so near are one, split by a rounded constant
_CRUMB = fmpq(1, 2 ** (BITS - 200))


class Decomposition:
    """The regions of a domain in which some expressions keep their signs.

    The domain is where all of ``positive`` are positive, and the symbols are as they declare.

    >>> c = sp.Symbol("c", positive=True)
    >>> [bool(point[c] > 1) for point in Decomposition([c - 1, c + 1], [], [c]).points]
    [False, True]
    """

    def __init__(
        self,
        expressions: Iterable[sp.Expr],
        positive: Sequence[sp.Expr],
        variables: Iterable[sp.Symbol],
    ) -> None:
        # Conditions are solved for the later variables, so those with a known sign come first.
        # Integers come before them: a cell may hold one above some points of its base only.
        self.variables = sorted(
            variables, key=lambda s: (not s.is_integer, not s.is_positive, s.name)
        )
        self._positive = [
            *positive,
            *(s for s in self.variables if s.is_nonnegative),
            *(-s for s in self.variables if s.is_nonpositive),
        ]
        polynomials = sorted(walls([*expressions, *self._positive]), key=sp.default_sort_key)
        self._ring = Ring(polynomials, self.variables)
        self._levels = self._projected([self._ring.numerator(p) for p in polynomials])
        self._draw = random.Random(0)
        self.points: list[Point] = []
        for point in self._lifted({}):
            if len(self.points) == MAX_CELLS:
                raise _too_large()
            self.points.append(point)

    @property
    def boundaries(self) -> list[tuple[sp.Symbol, sp.Expr]]:
        """Each polynomial that bounds some cells, with the last variable in it."""
        levels = zip(self.variables, self._levels, strict=True)
        return [(s, self._ring.expression(p)) for s, level in levels for p in level]

    def decide(self, expression: sp.Expr) -> bool:
        """Whether an expression is sure to keep its sign within each cell."""
        known = walls(polynomial for _, polynomial in self.boundaries)
        return all(wall.is_positive or wall in known for wall in walls([expression]))

    def _projected(self, polynomials: Iterable[Polynomial]) -> list[list[Polynomial]]:
        """For each variable, the irreducible polynomials in which it is the last."""
        levels: list[list[Polynomial]] = [[] for _ in self.variables]

        def add(polynomial: Polynomial) -> None:
            for factor, _ in polynomial.factor()[1]:
                used = [k for k in range(len(levels)) if factor.degrees()[k]]
                if used and factor not in levels[used[-1]] and not self._has_one_sign(factor):
                    levels[used[-1]].append(factor)

        for polynomial in polynomials:
            add(polynomial)
        for k in range(len(levels) - 1, 0, -1):
            level = levels[k]
            largest = max((len(p) * p.degrees()[k] for p in level), default=0)
            if len(level) > _MAX_POLYNOMIALS or largest**2 > _MAX_WORK:
                raise _too_large()
            for p in level:
                add(_leading_coefficient(p, k))
                add(p.discriminant(k))
            for p, q in combinations(level, 2):
                add(p.resultant(q, k))
        return levels

    def _has_one_sign(self, polynomial: Polynomial) -> bool:
        """A quick test that spares many cells: several terms, all of one sign."""
        generators = zip(self._ring.generators, polynomial.degrees(), strict=False)
        return (
            len(polynomial) > 1
            and all(g.is_positive for g, degree in generators if degree)
            and len({c > 0 for c in polynomial.coeffs()}) == 1
        )

    def _lifted(self, point: Point) -> Iterator[Point]:
        """All the points that begin with some coordinates."""
        if len(point) == len(self.variables):
            yield point
            return
        variable = self.variables[len(point)]
        decided = [e for e in self._positive if e.free_symbols - point.keys() == {variable}]
        for low, high in pairwise(self._cuts(point)):
            if variable.is_integer:
                value = fmpq(((low + high) / 2).ceil() if high - low > 2 else low.floor() + 1)
            else:
                value = _easy_between(low, high, self._draw.uniform(0.3, 0.6))
            longer = {**point, variable: from_rational(value)}
            if value < high and all(sign_at(e, longer) == 1 for e in decided):
                yield from self._lifted(longer)

    def _cuts(self, point: Point) -> list[fmpq]:
        """The real roots in the next variable, in order, and a point beyond them on each side."""
        k, found = len(point), []
        values = {
            j: to_rational(g.xreplace(point))
            for j, g in enumerate(self._ring.generators)
            if g.free_symbols <= point.keys()
        }
        for polynomial in self._levels[k]:
            terms = {powers[k]: c for powers, c in polynomial.subs(values).terms()}
            if not all(generator.is_Symbol for generator in self._ring.generators):
                # A constant such as √2 is rounded, so terms that cancel leave a crumb.
                moduli = polynomial.context().from_dict({p: abs(c) for p, c in polynomial.terms()})
                sizes = moduli.subs({j: abs(value) for j, value in values.items()}).terms()
                terms |= {p[k]: 0 for p, c in sizes if abs(terms.get(p[k], 0)) < _CRUMB * c}
            line = fmpq_poly([terms.get(j, 0) for j in range(max(terms, default=0) + 1)])
            with precision(_BITS):
                real = [r.real.mid() for r, _ in line.complex_roots() if r.imag.is_zero()]
            found += [fmpq(m) * fmpq(2) ** int(e) for m, e in (r.man_exp() for r in real)]
        roots: list[fmpq] = []
        for root in sorted(found):
            if not roots or root - roots[-1] > _SAME * abs(root):
                roots.append(root)
        if not roots:
            return [fmpq(0), fmpq(2)]
        return [roots[0] - 2 - abs(roots[0]), *roots, roots[-1] + 2 + abs(roots[-1])]


def _easy_between(low: fmpq, high: fmpq, share: float) -> fmpq:
    """A short decimal near a share of the way from low to high, where numbers are easy.

    Its modulus is a square, because edges are often rational in the root of a parameter.
    """
    middle, scale = low + (high - low) * fmpq(*share.as_integer_ratio()), 1
    while max(abs(middle), 1) * 10**7 > ((high - low) * scale) ** 2:
        scale *= 10
    root = fmpq(isqrt(int((abs(middle) * scale**2).floor())), scale)
    return root**2 if middle > 0 else -(root**2)


def _leading_coefficient(polynomial: Polynomial, k: int) -> Polynomial:
    degree = polynomial.degrees()[k]
    terms = {(*p[:k], 0, *p[k + 1 :]): c for p, c in polynomial.terms() if p[k] == degree}
    return polynomial.context().from_dict(terms)


def _too_large() -> TooLargeError:
    return TooLargeError(
        f"the symbols have too many regimes to tell apart: the limit is {MAX_CELLS}. Give some of "
        f"them values with subs, or declare their signs."
    )
