"""Residual polynomials and their sizes as formulas, from the exact moments of a law."""

from collections.abc import Sequence
from typing import Any

import sympy as sp

from rmtsym._algebra.ring import Polynomial, Ring, factored
from rmtsym._core.errors import TooLargeError
from rmtsym._core.exact import exact, is_formula
from rmtsym.laws import Law
from rmtsym.laws._internal import Traits
from rmtsym.models._optimisers.methods import ORTHOGONAL, Method, is_named, schedule
from rmtsym.models._optimisers.residuals import Step, descend

_MAX_TERMS = 3000


class ExactResidual:
    """P after k steps, as a polynomial over its value at 0. CG weighs by x·(signal·x + noise)."""

    def __init__(self, law: Law, method: Method, k: int, signal: sp.Expr, noise: sp.Expr) -> None:
        orthogonal, x = is_named(method, *ORTHOGONAL), sp.Dummy("x")
        steps = [] if orthogonal else schedule(method, k, law, _number)
        numbers = [_tidy(sp.sympify(number)) for step in steps for number in step]
        # These coefficients hold square roots of the edges, and would only swell if multiplied out.
        opaque = filter(is_formula, numbers) if is_named(method, "polyak", "nesterov") else ()
        aliases = {number: sp.Dummy() for number in dict.fromkeys(opaque)}
        numbers = [aliases.get(number, number) for number in numbers]
        self._meanings = {alias: number for number, alias in aliases.items()}
        moments = Traits(law).moments(2 * k + 2)
        self._ring = Ring([*numbers, *moments, signal, noise], [x], inverses=True)
        (self._x,), self._moments = self._elements([x]), self._elements(moments)
        if orthogonal:
            slope, height = self._elements([signal, noise])
            weight = self._x * (slope * self._x + height or self._x)
            weights = {"optimal": self._x, "cg": weight, "minres": self._x * weight}
            points = len(masses.keys() - {0}) if (masses := Traits(law).masses) else k
            self._polynomial = self._orthogonal(weights[method], min(k, points))
        else:
            rows = self._elements(numbers)
            steps = list(map(Step, rows[::3], rows[1::3], rows[2::3]))
            *_, (self._polynomial, _) = descend(steps, lambda p: self._x * p, self._ring.one)
        self._unit = self._polynomial % self._x

    def at(self, x: sp.Expr) -> sp.Expr:
        coefficients = enumerate(self._coefficients(self._polynomial))
        terms = (self._quotient(c, self._unit) * x**j for j, c in coefficients)
        return sp.Add(*terms).xreplace(self._meanings)

    def integral(self, factors: Sequence[Any], constant: Any) -> sp.Expr:
        """A constant, plus a combination of ∫P², ∫x·P², ∫x²·P² and ∫(1 − P)²/x."""
        p, x, unit = _small(self._polynomial), self._x, self._unit
        integrands = [p**2, x * p**2, (x * p) ** 2, (unit - p) ** 2 / x]
        terms = (
            factor * self._quotient(self._mean(integrand), unit**2)
            for factor, integrand in zip(factors, integrands, strict=True)
            if factor
        )
        return factored(sp.Add(constant, *terms)).xreplace(self._meanings)

    def _orthogonal(self, weight: Polynomial, degree: int) -> Polynomial:
        """The Hankel determinant with powers of x in its last column, by Bareiss's elimination."""
        moments = [self._mean(weight * self._x**j) for j in range(2 * degree)]
        rows = [[*moments[i : i + degree], self._x**i] for i in range(degree + 1)]
        divisor = self._ring.one
        while len(rows) > 1 and rows[0][0]:
            (pivot, *top), *others = rows
            rows = [
                [(pivot * a - first * b) / divisor for a, b in zip(rest, top, strict=True)]
                for first, *rest in others
            ]
            divisor = pivot
            _small(rows[0][0])
        return rows[0][-1]

    def _elements(self, expressions: Sequence[sp.Expr]) -> list[Polynomial]:
        return [self._ring.fraction(expression)[0] for expression in expressions]

    def _coefficients(self, polynomial: Polynomial) -> list[Polynomial]:
        coefficients = []
        while polynomial:
            polynomial, coefficient = divmod(polynomial, self._x)
            coefficients.append(coefficient)
        return coefficients

    def _mean(self, polynomial: Polynomial) -> Polynomial:
        pairs = zip(self._coefficients(polynomial), self._moments, strict=False)
        return sum((c * moment for c, moment in pairs), 0 * self._x)

    def _quotient(self, top: Polynomial, bottom: Polynomial) -> sp.Expr:
        common = top.gcd(bottom)
        top, bottom = (self._ring.expression(_small(p / common)) for p in (top, bottom))
        return factored(_tidy(top / bottom))


def _small(polynomial: Polynomial) -> Polynomial:
    if len(polynomial) > _MAX_TERMS:
        raise TooLargeError(
            f"the formula has a part of {len(polynomial)} terms, and the limit is {_MAX_TERMS}. "
            f"Pass a smaller k, or give some symbols values."
        )
    return polynomial


def _number(value: Any) -> sp.Expr:
    """An edge that has no closed form stays a float, and shows as one."""
    return value if isinstance(value, sp.Expr) else exact(value, "each step size in method")


def _tidy(value: sp.Expr) -> sp.Expr:
    return sp.expand(sp.radsimp(sp.sqrtdenest(value))) if value.is_number else value
