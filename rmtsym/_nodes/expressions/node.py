"""The spectrum of a symmetric rational expression in free matrices.

Its resolvent is a trace of a pencil. Where elimination gives a curve, the law is one branch of
that, and has all the accuracy of any other law. Where it does not, the pencil is solved in doubles.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, lru_cache
from math import inf, prod
from operator import mul
from typing import Any

import numpy as np
import sympy as sp

from rmtsym._algebra import words
from rmtsym._algebra.branches import Branch, branches
from rmtsym._algebra.eliminate import selected_curve
from rmtsym._algebra.numbers import from_rational, to_rational
from rmtsym._algebra.pencil_series import trace_series
from rmtsym._algebra.words import Blocks, Inverted, Letter, Plus, Side, Times, Word
from rmtsym._core.errors import (
    ConvergenceError,
    InvalidValueError,
    NoClosedFormError,
    TooLargeError,
)
from rmtsym._nodes.algebraic import Implicit
from rmtsym._nodes.expressions.atoms import singular_points
from rmtsym._nodes.expressions.factors import Factor
from rmtsym._nodes.expressions.finite_rank import widths_of
from rmtsym._nodes.expressions.one_matrix import of_one_matrix
from rmtsym._nodes.expressions.traces import Traces
from rmtsym._nodes.generic import Anchored, generic_values
from rmtsym._nodes.leaves import Leaf
from rmtsym._nodes.maps import affine
from rmtsym._nodes.node import M, Node, Printer, Values, Z, call, in_doubles
from rmtsym._numerics.arithmetic import rational
from rmtsym._numerics.density.support import Support
from rmtsym._numerics.pencil.resolvent import Resolvent
from rmtsym._numerics.pencil.solver import PencilSolver
from rmtsym._numerics.pencil.traces import inverse_traces
from rmtsym._numerics.solver import Solver
from rmtsym._numerics.system import LawSystem

_MAX_TERMS = 1500  # of a system on the way to the curve
_MAX_BOUND = 600  # of `degree_bound`, past which elimination is not tried
_WORTH_TRYING = 30  # the same with atoms, when only the numerics would gain by the curve
_MAX_SIZE = 200  # of a curve's two degrees multiplied, past which the pencil is the quicker
_PATIENCE, _QUICK_SIZE = 50_000, 450  # terms to factor; that bound times the pencil's unknowns
_MAX_SERIES = 40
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
class Expression(Worded):
    """A symmetric word."""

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

    def transitions(self) -> list[sp.Expr]:
        if self.is_polynomial or not self.free_symbols:
            return super().transitions()
        own = [wall for branch in self._branches for wall in branch.transitions]
        # A Gram matrix is singular where its factor is square, which the whole may not show.
        shapes = [factor.rows - factor.columns for factor in self.factors]
        return [*super().transitions(), *own, *shapes]

    # ---- Algebra

    @property
    def degree_bound(self) -> int:
        uses = (traces := self.resolvent_traces(Z)).pencil.uses()
        return prod(traces.law(k).degree_bound ** len(edges) for k, edges in uses.items())

    @property
    def may_be_quadratic(self) -> bool:
        if not self.free_symbols and self.is_polynomial and self._function:
            return self._function.may_be_quadratic
        return self._quick_implicit is not None

    @cached_property
    def _generic(self) -> tuple[Values, Expression]:
        def accepted(values: Values) -> Expression:
            traces = self.traces.rebuilt(values)
            if values and traces.singular_inverse():
                raise InvalidValueError(f"an inverse in {self} is singular.")
            return _Anonymous(traces.words[0], traces.factors)

        return generic_values(self.free_symbols, accepted, tries=30)

    @property
    def _anchored(self) -> dict[sp.Symbol, sp.Symbol]:
        return {s.free: s for s in self.free_symbols if isinstance(s, Anchored)}

    @property
    def _shared(self) -> Expression:
        """The expression without its anchors, whose elimination all regimes share."""
        return _unanchored(self.traces.rebuilt({s: free for free, s in self._anchored.items()}))

    @cached_property
    def curve(self) -> sp.Expr:
        if self._anchored:  # `_is_own` checks the curve in each regime
            return self._shared.curve.xreplace(self._anchored)
        return self._eliminated(inf) if self._quick_curve is None else self._quick_curve

    @cached_property
    def _quick_curve(self) -> sp.Expr | None:
        """The curve, if it takes no longer to find than the pencil takes to solve."""
        if not self.free_symbols and self._may_have_branches:
            with suppress(NoClosedFormError, TooLargeError, ConvergenceError):
                if self.degree_bound * self.resolvent_traces(Z).equation().count <= _QUICK_SIZE:
                    return self._eliminated(_PATIENCE)
        return None

    @property
    def _may_have_branches(self) -> bool:
        return self.degree_bound <= _WORTH_TRYING or not any(c.masses for c in self.children)

    @property
    def _quick_implicit(self) -> Implicit | None:
        """With symbols there are no numerics to turn to, so any effort is worth while."""
        return self.implicit if self.free_symbols or self._quick_curve is not None else None

    def _eliminated(self, patience: float) -> sp.Expr:
        for child in self.children:
            child.curve  # noqa: B018  (one that has none says why)
        too_large = TooLargeError(
            f"the equation of {self} is past the limit of {_MAX_TERMS} terms. Densities "
            f"and moments do not need it, and still work."
        )
        if self.degree_bound > _MAX_BOUND:
            raise too_large
        values, trial = self._generic
        z = sp.Rational(113, 355) + sp.I * sp.Rational(193, 171)
        generic = {**values, Z: z * sp.Rational(f"{trial.radius / 4:.2g}")}
        solution, g = trial.resolvent_traces(Z).solve(generic), [sp.Dummy("g") for _ in self.shares]
        if solution is None:
            raise ConvergenceError(f"the pencil of {self} could not be solved.")
        ring, witness, state, keep = self.resolvent_traces(Z).reduced(
            {M: -sum(map(mul, self.shares, g))}, g, generic, solution
        )
        witness.patience = patience
        final = witness.eliminated(witness.simplified(state, keep, 1), keep, _MAX_TERMS)
        if final is None:
            raise too_large
        value = witness.point[min(keep)]
        m = from_rational(rational(value.real)) + sp.I * from_rational(rational(value.imag))
        return selected_curve(
            ring.expression(final.polynomials[0]), (M, Z), lambda: {**generic, M: m}
        )

    @cached_property
    def _branches(self) -> list[Branch]:
        """The curve's branches that look like a law at infinity, if it is small enough to use."""
        if self._anchored:
            return [branch.replaced(self._anchored) for branch in self._shared._branches]
        if not self._may_have_branches:
            return []
        with suppress(NoClosedFormError, TooLargeError, ConvergenceError):
            if sp.degree(self.curve, M) * sp.degree(self.curve, Z) <= _MAX_SIZE:
                return branches(self.curve, M, Z)[0]
        return []

    @cached_property
    def implicit(self) -> Implicit | None:
        """The same law as a branch of its curve. With symbols, that of their regime."""
        with suppress(NoClosedFormError, TooLargeError, ConvergenceError):
            if len(matches := [b for b in self._branches if self._is_own(b)]) == 1:
                return Implicit(self.curve, None, self.curve, matches[0])
        return None

    def _is_own(self, branch: Branch) -> bool:
        values, trial = self._generic
        count = len(branch.prefix) + 1
        branch = branch.replaced(values)
        prefix, *rows = branch.prefix, *branch.rows
        if not self.is_polynomial:
            prefix, *rows = (tuple(map(_rounded, row)) for row in (prefix, *rows))
        moments = Branch(prefix, tuple(rows)).moments(count if self.is_polynomial else 12)
        if self.is_polynomial:
            return all(
                to_rational(a - b) == 0 for a, b in zip(moments, trial._series(count), strict=True)
            )
        z = 16j * trial.radius
        series = sum(complex(moment) / z ** (k + 1) for k, moment in enumerate(moments))
        return abs(series / trial.resolvent(np.array([z]))[0] - 1) < 1e-12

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

    def moments(self, order: int) -> list[sp.Expr]:
        if self.is_polynomial and (order <= 8 or (order <= _MAX_SERIES and not self.implicit)):
            return self._series(order)
        if self.implicit:
            return self.implicit.moments(order)
        if self.free_symbols or self.is_polynomial:
            raise TooLargeError(
                f"{self} has no usable equation. Without one the limit on the order is "
                f"{_MAX_SERIES}, and an expression with an inverse needs numbers for its symbols."
            )
        return [sp.S.One, *(sp.Float(self.numerical_moment(k), 9) for k in range(1, order + 1))]

    # ---- Numerics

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
        own = _Anonymous(word, self.factors)
        if (solution := (traces := own._diagonal(word)).solve({})) is None:
            raise ConvergenceError(f"an inverse in {self} is too nearly singular.")
        return complex(np.average(traces.values(solution), weights=[*map(float, own.shares)]))

    @cached_property
    def _centred(self) -> Expression | None:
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
        other = _Anonymous(Plus(tuple(Times(c, a) for a, c in terms.items())), tuple(factors))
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

    @cached_property
    def _branch(self) -> Implicit | None:
        """The branch of the curve, unless its numerics fail. The pencil may then still serve."""
        with suppress(ConvergenceError):
            if (branch := self._quick_implicit) and branch.system:
                return branch
        return None

    @cached_property
    def _function(self) -> Node | None:
        """The same law as a function of one matrix, for a polynomial or in place of a pencil."""
        function = of_one_matrix(self.word, self.factors)
        return function if function and (self.is_polynomial or not self._branch) else None

    @cached_property
    def solver(self) -> Solver:
        if simpler := self._function or self._branch:
            return simpler.solver
        return PencilSolver(self.resolvent, self._mean, self.rational_points)

    @cached_property
    def system(self) -> LawSystem:
        if self._function and not in_doubles(self._function):
            return self._function.system
        return self._branch.system if self._branch else self.solver.leaf

    @cached_property
    def support(self) -> Support:
        """The support to the accuracy of `system`, which may be higher than that of the table."""
        if (self._function and not in_doubles(self._function)) or not self._branch:
            return self.table.support
        return self._branch.support

    def _mean(self) -> float:
        return float(self._series(1)[1] if self.is_polynomial else self._trace(self.word).real)

    @cached_property
    def singular_points(self) -> Mapping[sp.Expr, sp.Expr]:
        if simpler := self._function or self._branch:
            return simpler.singular_points
        own = self._centred or self
        return singular_points(own.word, own.factors, self.resolvent)

    @property
    def is_bounded(self) -> bool:
        return self._function.is_bounded if self._function else True  # a pencil's matrices are

    def is_non_negative(self) -> bool | None:
        if self._is_gram(self.word):
            return True
        return None if self.free_symbols else self.table.support.ends[0] >= 0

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


def thorough(node: Node) -> Node:
    """The same law, with a curve for each expression that has one, however long it takes."""
    if isinstance(node, Expression):
        return (node.implicit or node) if in_doubles(node) else node

    def changed(value: Any) -> Any:
        if type(value) is tuple:
            return tuple(map(changed, value))
        return thorough(value) if isinstance(value, Node) else value

    return replace(node, **{f.name: changed(getattr(node, f.name)) for f in fields(node)})


def _rounded(number: sp.Expr) -> sp.Expr:
    return sp.Rational(sp.re(number.evalf(30)))


@dataclass(frozen=True)
class _Anonymous(Expression):
    """A part of an expression, or one at trial values of its symbols."""

    def rebuilt(self, values: Values, fresh: bool = False) -> Node:
        traces = self.traces.rebuilt(values, fresh)
        return _Anonymous(traces.words[0], traces.factors)

    def text(self, show: Printer) -> str:
        return "this expression"

    @cached_property
    def solver(self) -> Solver:
        """Equal expressions share one, as the layers of a network then share a table."""
        return super().solver if self._shared is self else self._shared.solver


def anonymous(traces: Traces) -> Node:
    """The law of a part of an expression."""
    return _regular(_Anonymous(traces.words[0], traces.factors))


def _regular(node: Expression) -> Expression:
    if not node.free_symbols and node.traces.singular_inverse():
        raise InvalidValueError(
            f"an inverse in {node} is singular in the limit: the spectrum of the "
            f"inverted matrix reaches 0. Add a ridge to it, or change the ratios."
        )
    return node


@lru_cache(8)
def _unanchored(traces: Traces) -> Expression:
    return _Anonymous(traces.words[0], traces.factors)


@dataclass(frozen=True)
class Written(Expression, Leaf):
    """An expression in sympy's matrices. Each call of `spectrum` makes a new matrix."""

    source: sp.Basic = field(compare=False)  # for display: the expression, and the ratios

    @classmethod
    def checked(cls, traces: Traces, source: sp.Basic, **tag: int) -> Node:
        node = cls(traces.words[0], traces.factors, source, **tag)
        for c in words.coefficients(node.word):
            if c.has(sp.I) or c.is_extended_real is False:
                raise InvalidValueError(
                    f"the coefficients of {node} must be real, got {c}. Check the signs "
                    f"under its square roots."
                )
        return _regular(node)

    def rebuilt(self, values: Values, fresh: bool = False) -> Node:
        return self.checked(
            self.traces.rebuilt(values), self.source.xreplace(values), **self.kept(fresh)
        )

    def text(self, show: Printer) -> str:
        expression, *ratios = self.source.args
        return call(
            "spectrum", [show(expression), *(" = ".join(map(show, r[::-1])) for r in ratios)], show
        )
