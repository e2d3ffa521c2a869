"""A symmetric word in free matrices: its pencil, its series, and how it is drawn."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from operator import mul
from typing import Self

import numpy as np
import sympy as sp

from rmtsym._algebra import words
from rmtsym._algebra.numbers import from_rational
from rmtsym._algebra.pencil_series import trace_series
from rmtsym._algebra.words import Blocks, Inverted, Letter, Plus, Side, Times, Word
from rmtsym._core.errors import (
    ConvergenceError,
    InvalidValueError,
    TooLargeError,
)
from rmtsym._nodes.expressions.factors import Factor
from rmtsym._nodes.expressions.finite_rank import widths_of
from rmtsym._nodes.expressions.traces import Traces
from rmtsym._nodes.generic import generic_values
from rmtsym._nodes.maps import affine
from rmtsym._nodes.node import Node, Z
from rmtsym._numerics.arithmetic import rational
from rmtsym._numerics.pencil.resolvent import Resolvent
from rmtsym._numerics.pencil.traces import inverse_traces

_MAX_CENTRED = 16  # terms of a word that is multiplied out


@dataclass(frozen=True)
class Worded(Node):
    """A word in some matrices. Its own side is N, so a Gaussian factor's sides are ratios to it."""

    word: Word
    factors: tuple[Factor, ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return tuple(factor.law for factor in self.factors if factor.law)

    @property
    def parameters(self) -> Iterable[sp.Expr]:
        return [
            *words.coefficients(self.word),
            *words.free_symbols(self.word),
            *self.domain(),
        ]

    def domain(self) -> list[sp.Expr]:
        return [side for factor in self.factors for side in (factor.rows, factor.columns)]


@dataclass(frozen=True)
class WithPencil(Worded):
    """A symmetric word. Its resolvent is a trace of a pencil."""

    @abstractmethod
    def _like(self, word: Word, factors: tuple[Factor, ...]) -> Self:
        """Another word as a law, which has no name of its own."""

    @cached_property
    def traces(self) -> Traces:
        return Traces((self.word,), (0,), self.factors)

    @cached_property
    def shares(self) -> list[sp.Expr]:
        """Those of the diagonal blocks."""
        return [side.size for side in widths_of(self.word, self.factors)] or [sp.S.One]

    def _diagonal(self, word: Word) -> Traces:
        """The traces of the diagonal blocks of a word that is parted as this one is."""
        sides = [*map(Side, self.shares)]
        own = tuple(words.block(word, sides, k, sides, k) for k in range(len(sides)))
        return replace(self.traces, words=own, spaces=tuple(range(len(own))))

    def resolvent_traces(self, z: sp.Expr, scale: sp.Expr = sp.S.One) -> Traces:
        return self._diagonal(words.resolvent(self.word, z, scale))

    def conditions(self) -> None:
        return None

    @property
    def is_polynomial(self) -> bool:
        return not any(isinstance(part, Inverted) for part in words.parts(self.word))

    @property
    def has_regimes(self) -> bool:
        return not self.is_polynomial or super().has_regimes

    def _series(self, order: int) -> list[sp.Expr]:
        t = sp.Dummy("t")
        traces = self.resolvent_traces(sp.S.One, t)
        blocks = (
            trace_series(
                replace(traces, words=(word,), spaces=(0,)).pencil,
                t,
                order,
                lambda k, count: traces.law(k).cumulants(count),
            )
            for word in traces.words
        )
        return [sp.expand(sum(map(mul, self.shares, row))) for row in zip(*blocks, strict=True)]

    # ---- The pencil in doubles

    @cached_property
    def radius(self) -> float:
        """A bound on the spectrum, or for an inverse a generous estimate of one."""

        def norm(word: Word) -> float:
            match word:
                case Times(coefficient, factors):
                    return abs(complex(coefficient)) * prod(map(norm, factors))
                case Plus(terms):
                    return sum(map(norm, terms))
                case Blocks():
                    return sum(map(norm, words.children(word)))
                case Inverted():
                    both = Times(sp.S.One, (words.transposed(word, self.is_symmetric), word))
                    return 8 * abs(self._trace(both)) ** 0.5
            assert isinstance(word, Letter)
            f = self.factors[word.index]
            if f.law and not f.law.is_bounded:
                raise InvalidValueError(
                    f"an expression in several matrices needs bounded spectra, got {f.law}. "
                    f"Combine laws that share no matrix with + and @, or use derive for a trace."
                )
            size = max(map(abs, f.law.solver.hull)) if f.law else f.rows**0.5 + f.columns**0.5
            return float(size) ** (0.5 if word.root else 1)

        return norm(self.word) or 1.0

    def is_symmetric(self, index: int) -> bool:
        return self.factors[index].is_symmetric

    def _trace(self, word: Word) -> complex:
        """The normalised trace of a square word."""
        own = self._like(word, self.factors)
        if (solution := (traces := own._diagonal(word)).solve({})) is None:
            raise ConvergenceError(f"an inverse in {self} is too nearly singular.")
        return complex(np.average(traces.values(solution), weights=[*map(float, own.shares)]))

    @cached_property
    def _centred(self) -> Self | None:
        """The same matrix with its terms cancelled exactly, if doubles would lose digits to that.

        It happens where a factor is nearly a number, as in ABA − B with A near 1. Such a factor is
        written as that number plus the rest, and the word is multiplied out.
        """
        if any(isinstance(part, Letter) and part.root for part in words.parts(self.word)):
            return None
        factors, letters = [*self.factors], dict[int, Word]()
        for k, factor in enumerate(self.factors):
            low, high = factor.law.solver.hull if factor.law else (0, 0)
            if factor.law and 10 * (high - low) < abs(high + low):
                middle = from_rational(rational(float(low + high) / 2))
                factors[k] = replace(factor, law=affine(factor.law, sp.S.One, -middle))
                letters[k] = Plus((Letter(k), Times(middle)))
        terms = words.monomials(words.rewritten(self.word, lambda a: letters.get(a.index, a)))
        if not terms or len(terms) > _MAX_CENTRED:
            return None
        other = self._like(Plus(tuple(Times(c, a) for a, c in terms.items())), tuple(factors))
        with suppress(TooLargeError):
            if 100 * other.radius < self.radius and other.resolvent:
                return other
        return None

    @cached_property
    def resolvent(self) -> Resolvent:
        if self._centred:
            return self._centred.resolvent
        traces = self.resolvent_traces(Z)
        constant = traces.constant({Z: 0})
        slope = traces.constant({Z: 1}) - constant
        far = inverse_traces(equation := traces.equation(), constant + 4j * self.radius * slope)
        weights = (
            float(share * scale)
            for share, scale in zip(self.shares, traces.pencil.scales, strict=True)
        )
        outputs = [*zip(traces.pencil.outputs, weights, strict=True)]
        start = equation.far if far is None else far.unknowns
        return Resolvent(equation, constant, slope, outputs, self.radius, start)

    def _mean(self) -> float:
        return float(self._series(1)[1] if self.is_polynomial else self._trace(self.word).real)

    def _is_gram(self, word: Word) -> bool:
        """Whether it is a sum of terms A·Aᵀ, with weights that are not negative."""
        return all(
            c.is_nonnegative
            and len(own) % 2 == 0
            and words.standard(words.transposed(term := Times(c, tuple(own)), self.is_symmetric))
            == words.standard(term)
            for c, own in words.summands(word)
        )

    # ---- Sampling

    @property
    def is_invariant(self) -> bool:
        return all(child.is_invariant for child in self.children)

    def matrix(self, n: int, rng: np.random.Generator, entries: str) -> np.ndarray:
        (value,) = self.traces.draw(n, rng, entries)
        return value if np.ndim(value) else value * np.eye(n)

    def is_self_adjoint(self) -> bool:
        """By multiplying out, or failing that by whether it is so for generic matrices."""
        mirrored = Times(sp.S.NegativeOne, (words.transposed(self.word, self.is_symmetric),))
        if words.monomials(Plus((self.word, mirrored))) == {}:
            return True
        squares = np.random.default_rng(0).standard_normal((len(self.factors), 24, 24)) / 5
        matrices = [a @ a.T if self.is_symmetric(k) else a for k, a in enumerate(squares)]
        values = generic_values(self.free_symbols, lambda values: None)[0]
        powers: dict[sp.Lambda, sp.Lambda] = {}  # a different one for each function

        def generic(part: sp.Expr) -> sp.Expr:
            if isinstance(part, sp.Lambda):
                return powers.setdefault(part, sp.Lambda(Z, Z ** (0.7 + 0.1 * len(powers))))
            return sum(part.xreplace(values).as_real_imag())

        word = words.rewritten(self.word, number=generic)
        value = np.atleast_2d(words.evaluated(word, matrices, size=lambda _: 24))
        return bool(np.abs(value - value.T).max() <= 1e-9 * np.abs(value).max())

    def require_self_adjoint(self, expression: sp.MatrixExpr) -> None:
        if any(c.has(sp.I) for c in words.coefficients(self.word)):
            raise InvalidValueError(
                f"the coefficients of {expression} must be real. Check the signs under its square "
                f"roots. For complex entries, give a random matrix complex=True."
            )
        if not self.is_self_adjoint():
            raise InvalidValueError(
                f"{expression} is not symmetric, so its spectrum need not be real. Add its "
                f"transpose, or write a product as C**Rational(1, 2) @ A @ C**Rational(1, 2). "
                f"For eigenvalues in the plane, use complex_spectrum."
                + " With complex entries, use .adjoint() for .T."
                * any(getattr(m, "has_complex_entries", 0) for m in expression.free_symbols)
            )
