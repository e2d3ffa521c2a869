"""Rational functions on FLINT's polynomials, in variables that are added as they are needed."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property, reduce
from math import prod
from operator import add
from typing import Any

import sympy as sp
from flint import fmpq, fmpq_mpoly_ctx

from rmtsym._algebra.numbers import from_rational
from rmtsym._algebra.ring import Polynomial, by_degree
from rmtsym._core.errors import TooLargeError

MAX_TERMS = 3000  # of a numerator and a denominator together


class OutOfVariables(Exception):
    """The work must start again in a larger field."""


class Field:
    """Each variable stands for a sympy expression. A root obeys its relation, as √2² = 2."""

    def __init__(self, capacity: int) -> None:
        self._context = fmpq_mpoly_ctx.get(("v", capacity), "lex")
        self.generators = self._context.gens()
        self.meanings: dict[int, sp.Expr] = {}
        self.roots: list[tuple[Polynomial, int, Polynomial]] = []  # a root, its order, its power
        self._known: dict[sp.Expr, RationalFunction] = {}
        self.zero, self.one = self.constant(0), self.constant(1)

    def constant(self, value: Any) -> RationalFunction:
        return self.polynomial(self._context.constant(value))

    def polynomial(self, value: Polynomial) -> RationalFunction:
        return RationalFunction(self, value, self._context.constant(1))

    def new_variable(self, meaning: sp.Expr) -> int:
        """Later variables come first in the order of terms, so that a root leads its relation."""
        if (index := len(self.generators) - 1 - len(self.meanings)) < 0:
            raise OutOfVariables
        self.meanings[index] = meaning
        return index

    def variable(self, index: int) -> RationalFunction:
        return self.polynomial(self.generators[index])

    def number(self, value: sp.Expr, leaves: Mapping[sp.Expr, Any] = {}) -> RationalFunction:
        """A sympy expression, in which the ``leaves`` have given values."""
        if value in leaves:
            return leaves[value]
        if value.is_Rational:
            return self.constant(fmpq(int(value.p), int(value.q)))
        if value.is_Add or value.is_Mul:
            parts = [self.number(part, leaves) for part in value.args]
            return reduce(add, parts) if value.is_Add else prod(parts, start=self.one)
        if value.is_Pow and value.exp.is_Rational:
            order = int(value.exp.q)
            base = self.number(value.base, leaves) if order == 1 else self._root(value.base, order)
            return base ** int(value.exp.p)
        if value not in self._known:
            self._known[value] = self.variable(self.new_variable(value))
        return self._known[value]

    def _root(self, radicand: sp.Expr, order: int) -> RationalFunction:
        """The variable is the root times the radicand's denominator, so its power is whole."""
        if (root := sp.Pow(radicand, sp.Rational(1, order), evaluate=False)) not in self._known:
            base = self.number(radicand)
            index = self.new_variable(root.doit() * self.expression(base.bottom))
            self.roots.append(
                (self.generators[index], order, base.top * base.bottom ** (order - 1))
            )
            self._known[root] = self.variable(index) / self.polynomial(base.bottom)
        return self._known[root]

    def expression(self, polynomial: Polynomial) -> sp.Expr:
        """Back to sympy, expanded."""
        terms = (
            sp.Mul(from_rational(c), *(self.meanings[k] ** int(p) for k, p in enumerate(own) if p))
            for own, c in polynomial.terms()
        )
        return sp.Add(*terms)


class RationalFunction:
    """top/bottom in lowest terms, with a monic denominator."""

    def __init__(self, field: Field, top: Polynomial, bottom: Polynomial) -> None:
        for root, order, power in field.roots[::-1]:
            while not bottom.is_constant() and not bottom % root:
                top, bottom = top * root ** (order - 1), bottom / root * power
            top, bottom = top % (root**order - power), bottom % (root**order - power)
        if not bottom:
            raise ZeroDivisionError
        if len(top) + len(bottom) > MAX_TERMS:
            raise TooLargeError(
                f"the equations of this expression have more than the limit of {MAX_TERMS} terms. "
                f"Name a part of it as a matrix of its own, or nest fewer inverses."
            )
        if not bottom.is_one():
            common = top.gcd(bottom) * bottom.leading_coefficient()
            top, bottom = top / common, bottom / common
        self.field, self.top, self.bottom = field, top, bottom

    def _of(self, other: Any) -> RationalFunction:
        return other if isinstance(other, RationalFunction) else self.field.constant(other)

    def __add__(self, other: Any) -> RationalFunction:
        other = self._of(other)
        if not (self and other):
            return self or other
        common = self.bottom.gcd(other.bottom)
        left, right = other.bottom / common, self.bottom / common
        return RationalFunction(self.field, self.top * left + other.top * right, self.bottom * left)

    def __mul__(self, other: Any) -> RationalFunction:
        other = self._of(other)
        return RationalFunction(self.field, self.top * other.top, self.bottom * other.bottom)

    def __truediv__(self, other: Any) -> RationalFunction:
        other = self._of(other)
        return RationalFunction(self.field, self.top * other.bottom, self.bottom * other.top)

    def __pow__(self, exponent: int) -> RationalFunction:
        top, bottom = (self.top, self.bottom) if exponent > 0 else (self.bottom, self.top)
        return RationalFunction(self.field, top ** abs(exponent), bottom ** abs(exponent))

    def __neg__(self) -> RationalFunction:
        return self * -1

    def __sub__(self, other: Any) -> RationalFunction:
        return self + -other

    def __bool__(self) -> bool:
        return bool(self.top)

    def __eq__(self, other: object) -> bool:
        other = self._of(other)
        return bool(self.top == other.top and self.bottom == other.bottom)

    def __hash__(self) -> int:
        return hash((str(self.top), str(self.bottom)))

    @property
    def size(self) -> int:
        """The number of terms."""
        return len(self.top) + len(self.bottom)

    @cached_property
    def variables(self) -> frozenset[int]:
        return frozenset([*degrees(self.top), *degrees(self.bottom)])

    def substituted(self, values: Mapping[int, RationalFunction]) -> RationalFunction:
        """With values for some variables, put in one after the other."""
        result = self
        for index, value in values.items():
            if index in result.variables:
                parts = (result.top, result.bottom)
                (top, k), (bottom, j) = (_homogeneous(part, index, value) for part in parts)
                top, bottom = (
                    top * value.bottom ** max(j - k, 0),
                    bottom * value.bottom ** max(k - j, 0),
                )
                result = RationalFunction(self.field, top, bottom)
        return result

    def solved_for(self, index: int) -> RationalFunction | None:
        """The value of a variable that makes this 0, if the numerator has degree 1 in it.

        There is none if the numerator has another factor, which might be the one that is 0.
        """
        if degrees(self.top).get(index) != 1:
            return None
        slope, rest = divmod(self.top, self.field.generators[index])
        return RationalFunction(self.field, -rest, slope) if len(slope.gcd(rest)) == 1 else None

    def evaluated(self, variable: Callable[[int], Any], constant: Callable[[fmpq], Any]) -> Any:
        """The value in another arithmetic. It goes by factors, which round less than their sum."""

        def product(polynomial: Polynomial) -> Any:
            content, factors = polynomial.factor()
            parts = (evaluated(factor, variable, constant) ** int(k) for factor, k in factors)
            return prod(parts, start=constant(content))

        return product(self.top) / product(self.bottom)


def degrees(polynomial: Polynomial) -> dict[int, int]:
    """The degree in each variable that occurs."""
    return {index: int(k) for index, k in enumerate(polynomial.degrees()) if k > 0}


def evaluated(
    polynomial: Polynomial, variable: Callable[[int], Any], constant: Callable[[fmpq], Any]
) -> Any:
    present, total = [*degrees(polynomial)], constant(fmpq(0))
    for powers, c in polynomial.terms():
        factors = (variable(k) ** int(powers[k]) for k in present if powers[k])
        total = total + prod(factors, start=constant(c))
    return total


def _homogeneous(
    polynomial: Polynomial, index: int, value: RationalFunction
) -> tuple[Polynomial, int]:
    """The polynomial at a value of one variable, times the value's denominator to the degree."""
    coefficients = by_degree(polynomial, index)
    total = coefficients[-1]
    for k, coefficient in enumerate(coefficients[-2::-1], start=1):
        total = total * value.top + coefficient * value.bottom**k
    return total, len(coefficients) - 1
