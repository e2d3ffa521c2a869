"""From sums of products of words back to sympy, with factored coefficients."""

from collections.abc import Iterable
from itertools import pairwise
from math import prod
from typing import Any

import sympy as sp

from rmtsym._algebra.numbers import from_rational
from rmtsym._algebra.ring import Polynomial, Ring
from rmtsym._algebra.wick.integration import Bound, Gaussian, State, Terms, add
from rmtsym._core.errors import InvalidValueError, NoClosedFormError
from rmtsym.matrices._exact.reading import Reader


class Writer:
    """A matrix M was read as Tr(M·probe), and is written by cutting each term at that letter."""

    def __init__(
        self, reader: Reader, ring: Ring, probe: str | None, divisors: list[Polynomial]
    ) -> None:
        self._alphabet, self._matrices = reader.alphabet, reader.matrices
        self._ring, self._probe = ring, probe
        inverted = (m for m in reader.random.values() if isinstance(m, Gaussian) and m.inverse)
        self._samples = sp.Tuple(*(reader.alphabet.rows[m.letter] for m in inverted)).free_symbols
        self._traces: dict[str, sp.Expr] = {}
        self._coefficients: dict[str, sp.Expr] = {}
        self._factors: dict[str, tuple[int, sp.Expr]] = {}
        factored = [own.factor() for own in divisors]
        self._number = prod(number for number, _ in factored)
        self._divisors = [f for _, own in factored for f, power in own for _ in range(power)]

    def written(self, terms: Terms) -> sp.Expr:
        merged: Terms = {}
        for state, coefficient in terms.items():
            add(merged, tuple(sorted(p for word in state for p in self._forms(word))), coefficient)
        parts = [self._term(s, self._factored(c)) for s, c in merged.items()]
        if self._probe is None:
            return sp.Add(*parts)
        shape = self._alphabet.columns(self._probe), self._alphabet.rows[self._probe]
        parts = sorted(parts, key=sp.default_sort_key) or [sp.ZeroMatrix(*shape)]
        return sp.MatAdd(*parts) if parts[1:] else parts[0]

    def _forms(self, word: str) -> list[str]:
        """A trace comes apart wherever it passes through a side of 1, as uᵀAu·uᵀBu does."""
        alphabet = self._alphabet
        cuts = [k for k, letter in enumerate(word) if alphabet.rows[letter] == 1]
        ends = pairwise([*cuts, cuts[0] + len(word)]) if cuts else [(0, len(word))]
        return [alphabet.trace((2 * word)[start:stop]) for start, stop in ends]

    def _term(self, state: State, coefficient: sp.Expr) -> sp.Expr:
        probes = self._alphabet.variants(self._probe) if self._probe else ""
        scalar = sp.Mul(coefficient, *(self._trace(w) for w in state if not set(w) & set(probes)))
        if not self._probe:
            return scalar
        variants = (own for word in state for own in (word, self._alphabet.transposed(word)))
        before, _, after = next(w for w in variants if self._probe in w).partition(self._probe)
        factors = [*map(self._matrix, after + before)] or [
            sp.Identity(self._alphabet.rows[self._probe])
        ]
        factors = factors if scalar == 1 else [scalar, *factors]
        return sp.MatMul(*factors) if factors[1:] else factors[0]

    def _trace(self, word: str) -> sp.Expr:
        if word not in self._traces:
            start = next((k for k, own in enumerate(word) if self._alphabet.rows[own] == 1), 0)
            factors = [*map(self._matrix, word[start:] + word[:start])]
            self._traces[word] = sp.Trace(sp.MatMul(*factors) if factors[1:] else factors[0])
        return self._traces[word]

    def _matrix(self, letter: str) -> sp.MatrixExpr:
        base, power = self._alphabet.powers.get(letter, (letter, 1))
        own = self._matrices.get(base)
        own = self._matrices[self._alphabet.transposed(base)].T if own is None else own
        return own if power == 1 else own ** sp.Rational(power)

    def _factored(self, top: Polynomial) -> sp.Expr:
        """In lowest terms. The denominator is known by its factors, which are tried one by one."""
        if (key := str(top)) not in self._coefficients:
            below: list[tuple[Polynomial, int]] = []
            for divisor in self._divisors:
                quotient, remainder = divmod(top, divisor)
                top, below = (top, [*below, (divisor, -1)]) if remainder else (quotient, below)
            number, above = _factors(top)
            signed = [(*self._signed(factor), int(power)) for factor, power in above + below]
            number = from_rational(number / self._number) * prod(s ** abs(k) for s, _, k in signed)
            rest = sp.Mul(*(factor**k for _, factor, k in signed))
            is_spread = rest.is_Add and number != 1  # sympy would multiply that out
            self._coefficients[key] = sp.Mul(number, rest, evaluate=not is_spread)
        return self._coefficients[key]

    def _signed(self, factor: Polynomial) -> tuple[int, sp.Expr]:
        """A sign, and the factor as it is positive for many samples, like n − d − 1."""
        if (key := str(factor)) not in self._factors:
            own = self._ring.expression(factor)
            sizes = {s: sp.Integer(10**6 if s in self._samples else 1) for s in own.free_symbols}
            is_plain = own.has(*self._samples) and not own.has(sp.MatrixExpr)
            self._factors[key] = (
                (-1, -own) if is_plain and own.xreplace(sizes).is_negative else (1, own)
            )
        return self._factors[key]


def _factors(polynomial: Polynomial) -> tuple[Any, list[tuple[Polynomial, int]]]:
    """FLINT lifts the factors that a polynomial has at 0. A moment splits completely there, and
    recombining so many takes minutes. So one in two sides is factored about another point."""
    variables, degrees = polynomial.context().gens(), polynomial.degrees()
    if sum(degree > 0 for degree in degrees) != 2:
        return polynomial.factor()
    there, back = ([v + sign * 101 * 7**k for k, v in enumerate(variables)] for sign in (1, -1))
    number, factors = polynomial.compose(*there).factor()
    return number, [(factor.compose(*back), power) for factor, power in factors]


def condition(bounds: Iterable[Bound]) -> sp.Basic:
    """What the sides must satisfy. If they are numbers that do not, that is an error."""
    tightest: dict[tuple, Bound] = {}
    for bound in sorted(bounds, key=lambda own: own.margin):
        tightest[bound.larger, bound.smaller] = bound
    conditions = []
    for larger, smaller, margin, is_sharp in tightest.values():
        least = sp.sympify(smaller) + margin
        if not is_sharp and (
            margin <= 1
            or any(
                b.is_sharp and b.larger == larger and b.margin + 1 >= margin
                for b in tightest.values()
            )
        ):
            continue
        holds = sp.Gt(larger, least - 1) if is_sharp and margin else sp.Ge(larger, least)
        if (gap := sp.expand(larger - least)).is_number and gap < 0:
            raise _too_small(larger, least, is_sharp)
        conditions.append(sp.true if gap.is_number else holds)
    return sp.And(*conditions)


def _too_small(side: sp.Expr, least: sp.Expr, is_sharp: bool) -> Exception:
    if is_sharp:
        return InvalidValueError(
            f"this moment of an inverse Wishart matrix is finite only with at least {least} "
            f"samples, got {side}. Use more samples, a lower power, or a ridge and derive."
        )
    return NoClosedFormError(
        f"Weingarten's formula for this moment holds from the side {least} on, got {side}. At "
        f"a smaller side the moment is another number: simulate it, with ensembles.haar."
    )
