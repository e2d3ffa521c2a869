"""A short way to write a rational function, by splitting sums and factoring their parts."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from math import prod
from typing import NamedTuple

import sympy as sp
from flint import fmpq

from rmtsym._algebra.numbers import from_rational
from rmtsym._algebra.rational_functions import Field, RationalFunction, degrees
from rmtsym._algebra.ring import Polynomial

_EXPONENT = 0.3  # the length of an exponent, where a symbol or a number has the length 1
_LONG = 4  # the length from which a denominator is worth a name, if it occurs twice
_SEARCHED, _SPLIT = 10, 400  # terms, up to which several ways to split a sum are tried, and one


class Product(NamedTuple):
    """A number times powers of irreducible polynomials."""

    content: fmpq
    factors: tuple[tuple[Polynomial, int], ...]


class Form(NamedTuple):
    """A value as ``outside`` times a sum of parts. With no parts it is written in its factors."""

    length: float
    outside: RationalFunction | None = None
    parts: tuple[RationalFunction, ...] = ()


class Brevity:
    """``sign`` says whether an irreducible polynomial is written as it is, or negated.

    Expressions have a symbol for each long denominator, whose meaning is in ``denominators``.
    """

    def __init__(self, field: Field, sign: Callable[[Polynomial], int]) -> None:
        self._field, self._sign = field, sign
        self._products: dict[str, Product] = {}
        self._forms: dict[RationalFunction, Form] = {}
        self._names: dict[str, sp.Symbol] = {}
        self.denominators: dict[sp.Symbol, sp.Expr] = {}

    def factored(self, polynomial: Polynomial) -> Product:
        if (key := str(polynomial)) not in self._products:
            content, factors = polynomial.factor()
            signs = [self._sign(factor) if len(factor) > 1 else 1 for factor, _ in factors]
            own = tuple((f * sign, int(k)) for sign, (f, k) in zip(signs, factors, strict=True))
            content *= prod(sign**k for sign, (_, k) in zip(signs, own, strict=True))
            self._products[key] = Product(content, own)
        return self._products[key]

    # ---- Lengths

    def lengths(self, values: Iterable[RationalFunction]) -> list[float]:
        """How many symbols each value takes, and then each long denominator among them."""
        values = [*values]
        own = {str(f): f for value in values for f, _ in self.factored(value.bottom).factors}
        extra = (length - 1 for length in map(self._sum_length, own.values()) if length >= _LONG)
        return [*(self._form(value).length for value in values), *extra]

    def _sum_length(self, polynomial: Polynomial) -> float:
        return 1 if len(polynomial) == 1 else self._form(self._field.polynomial(polynomial)).length

    def _factored_length(self, value: RationalFunction, of: Callable[[Polynomial], float]) -> float:
        (a, top), (b, bottom) = self.factored(value.top), self.factored(value.bottom)
        lengths = [of(f) for f, _ in top] + [k if (k := of(f)) < _LONG else 1 for f, _ in bottom]
        powers = sum(k > 1 for _, k in top + bottom)
        return sum(lengths) + _EXPONENT * powers + (abs(a / b) != 1 or not lengths)

    def _form(self, value: RationalFunction) -> Form:
        """The longest sum is split into a multiple of a variable or of a divisor, and the rest.

        The denominator goes with the parts, and may cancel in one of them.
        """
        if value not in self._forms:
            factors = self.factored(value.top).factors
            longest = max((f for f, k in factors if k == 1), key=len, default=self._field.one.top)
            is_sum = len(factors) == 1 and factors[0][1] == 1 and value.bottom.is_one()
            inner = RationalFunction(self._field, longest, value.bottom)
            options = [
                Form(self._factored_length(value, _expanded_length if is_sum else self._sum_length))
            ]
            if 1 < len(longest) <= _SPLIT and (is_sum or not value.bottom.is_one()):
                outside = value / inner
                around = (
                    0 if outside in (1, -1) else self._factored_length(outside, self._sum_length)
                )
                for parts in self._splits(inner)[: 3 if len(longest) <= _SEARCHED else 1]:
                    options.append(
                        Form(around + sum(self._form(p).length for p in parts), outside, parts)
                    )
            self._forms[value] = min(options, key=lambda option: option.length)
        return self._forms[value]

    def _splits(self, value: RationalFunction) -> list[tuple[RationalFunction, ...]]:
        """The ways to split an irreducible numerator, with the most promising first."""
        divisors = [self._field.generators[index] for index in degrees(value.top)]
        divisors += [f for f, _ in self.factored(value.bottom).factors if len(f) > 1]
        rests = (value.top % divisor for divisor in divisors)
        splits = {
            frozenset(
                parts := tuple(
                    RationalFunction(self._field, part, value.bottom)
                    for part in (value.top - rest, rest)
                )
            ): parts
            for rest in rests
            if max(len(rest), len(value.top - rest)) < len(value.top)
        }
        return sorted(
            splits.values(),
            key=lambda parts: sum(self._factored_length(p, _expanded_length) for p in parts),
        )

    # ---- Expressions

    def expression(self, value: RationalFunction) -> sp.Expr:
        _, outside, parts = self._form(value)
        if outside is not None:
            number, top, bottom = self._factors(outside)
            terms = sp.Add.make_args(sp.Add(*map(self.expression, parts)))
            sign = (
                -1
                if top and 2 * sum(t.could_extract_minus_sign() for t in terms) > len(terms)
                else 1
            )
            return sign * number * sp.Mul(*top, sp.Add(*(sign * term for term in terms)))
        if (
            len(self.factored(value.top).factors) == 1
            and value.bottom.is_one()
            and self.factored(value.top).factors[0][1] == 1
        ):
            return self._field.expression(value.top)
        number, top, bottom = self._factors(value)
        top, bottom = _relative(*_balanced(top, bottom))
        return number * sp.Mul(*top, *(1 / factor for factor in bottom))

    def _factors(self, value: RationalFunction) -> tuple[sp.Expr, list[sp.Expr], list[sp.Expr]]:
        (a, top), (b, bottom) = self.factored(value.top), self.factored(value.bottom)
        upper = [self.expression(self._field.polynomial(f)) ** k for f, k in top]
        return from_rational(a / b), upper, [self._denominator(f) ** k for f, k in bottom]

    def _denominator(self, polynomial: Polynomial) -> sp.Expr:
        expression = self.expression(self._field.polynomial(polynomial))
        if self._sum_length(polynomial) < _LONG:
            return expression
        name = self._names.setdefault(str(polynomial), sp.Dummy())
        self.denominators[name] = expression
        return name


def _balanced(top: list[sp.Expr], bottom: list[sp.Expr]) -> tuple[list[sp.Expr], list[sp.Expr]]:
    """(n·b + t)/(n − t) as (b + t/n)/(1 − t/n), where that takes no more symbols."""
    for i, upper in enumerate(top):
        for j, lower in enumerate(bottom):
            terms = sp.Add.make_args(upper)
            for unit in _units(lower):
                shared = sum(unit in sp.Mul.make_args(term) for term in terms)
                if len(terms) > 1 and 2 * shared >= len(terms):
                    upper, lower = _divided(upper, unit), _divided(lower, unit)
                    return [*top[:i], upper, *top[i + 1 :]], [*bottom[:j], lower, *bottom[j + 1 :]]
    return top, bottom


def _relative(top: list[sp.Expr], bottom: list[sp.Expr]) -> tuple[list[sp.Expr], list[sp.Expr]]:
    """(n − t)/n as 1 − t/n."""
    for i, upper in enumerate(top):
        for unit in (
            unit for unit in _units(upper) if unit in bottom and (len(top) > 1 or len(bottom) > 1)
        ):
            rest = [factor for factor in bottom if factor != unit]
            return _relative([*top[:i], _divided(upper, unit), *top[i + 1 :]], rest)
    return top, bottom


def _units(binomial: sp.Expr) -> list[sp.Expr]:
    """The terms of a sum of two that are a symbol, or a power of one."""
    terms = binomial.args if binomial.is_Add and len(binomial.args) == 2 else ()
    return [term for term in terms if term.as_base_exp()[0].is_Symbol]


def _divided(total: sp.Expr, unit: sp.Expr) -> sp.Expr:
    return sp.Add(*(term / unit for term in total.args))


def _expanded_length(polynomial: Polynomial) -> float:
    present, total = [*degrees(polynomial)], 0.0
    for powers, c in polynomial.terms():
        own = [powers[index] for index in present if powers[index]]
        total += len(own) + _EXPONENT * sum(k > 1 for k in own) + (abs(c) != 1 or not own)
    return total
