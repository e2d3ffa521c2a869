"""Normalised traces of words in free matrices: their values, their equations and their samples."""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from types import MappingProxyType
from typing import Any, NamedTuple

import numpy as np
import sympy as sp
from flint import acb, fmpq

from rmtsym._algebra import words
from rmtsym._algebra.eliminate import curves
from rmtsym._algebra.elimination_at_a_point import PolynomialSystem, Witness
from rmtsym._algebra.numbers import to_rational
from rmtsym._algebra.pencil import Pencil
from rmtsym._algebra.pencil_equations import MAX_TERMS, PencilPolynomials, Pole, Solution, equations
from rmtsym._algebra.ring import Ring
from rmtsym._algebra.words import Side, Word
from rmtsym._core.errors import (
    ConvergenceError,
    InvalidValueError,
    NoClosedFormError,
    TooLargeError,
)
from rmtsym._core.precision import precision
from rmtsym._nodes.expressions.factors import Factor, Given, drawn
from rmtsym._nodes.expressions.finite_rank import widths_of
from rmtsym._nodes.functions import real_power
from rmtsym._nodes.leaves import Atomic
from rmtsym._nodes.node import M, Node, Values, W, Z, operands
from rmtsym._nodes.orthogonal import atom_rule, gauss_quadrature
from rmtsym._numerics.density.rules import edge_rule
from rmtsym._numerics.pencil.equation import Gaussian, PencilEquation, Uses
from rmtsym._numerics.pencil.refinement import (
    BITS,
    ExactData,
    ExactRule,
    atomic_rule,
    rational_rule,
    refined,
)
from rmtsym._numerics.pencil.self_energy import (
    ContinuousRule,
    DiscreteRule,
    RationalRule,
    SelfEnergyRule,
)
from rmtsym._numerics.pencil.traces import inverse_traces

_R = sp.Dummy("R")
_NODES = 48  # of Gauss's rule for a continuous spectrum
_MOST_EXACT_ATOMS = 2000  # that refinement sums over in many digits, at 0.1 ms each
# For an unbounded spectrum: the nodes on each part, and the widths of the bulk at which it is cut
# below and above. The cuts are uneven, so that two infinite tails cannot cancel.
_TAIL_RULES = (
    (20, -1e20, 1e20),
    (16, -1e14, 1e15),
    *((16, -(4.0**k), 4.0 ** (k + 1)) for k in (14, 17, 20, 23)),
)
_NOISY_ZERO = 1e-11  # the share of its size below which a number is 0, at the second try
_SHRINKING = 0.8  # the most that a step along those last four rules may be of the one before
_TRUNCATION = 1e-7  # the most by which two estimates of a trace may differ, relatively
DIGITS = 130  # decimal ones, which is more than the BITS of refinement


class Reduced(NamedTuple):
    """A complete polynomial system, and the means to shorten it."""

    ring: Ring
    witness: Witness
    state: PolynomialSystem
    targets: frozenset[int]  # their positions among the ring's variables


class Accurate(NamedTuple):
    """Traces in many digits. A formula in them is in error by its changes at all the rivals."""

    values: list[sp.Expr]
    rivals: list[list[sp.Expr]]
    sizes: list[float]  # their natural sizes, in which an inverse counts as small as it can be


@dataclass(frozen=True)
class Traces:
    """The traces of some words, each over its own side. Equal ``spaces`` mean equal sides."""

    words: tuple[Word, ...]
    spaces: tuple[Hashable, ...]
    factors: tuple[Factor, ...]
    tail_rule: int = 0  # which of the `_TAIL_RULES` an unbounded spectrum gets

    @cached_property
    def free_symbols(self) -> frozenset[sp.Symbol]:
        own = (factor.free_symbols for factor in self.factors)
        return frozenset().union(*own, *map(words.free_symbols, self.words))

    def rebuilt(self, values: Values, fresh: bool = False) -> Traces:
        new = tuple(
            words.rewritten(word, number=lambda c: c.xreplace(values)) for word in self.words
        )
        factors = tuple(factor.rebuilt(values, fresh) for factor in self.factors)
        if any(c.has(sp.zoo, sp.nan) for word in new for c in words.coefficients(word)):
            raise InvalidValueError(f"the expression divides by 0 at {dict(values)}.")
        letters = (letter for word in new for letter in words.letters(word))
        roots = {
            a.index
            for a in letters
            if a.root
            or (a.function and a.function.expr.is_Pow and a.function.expr.exp.is_integer is False)
        }
        for law in (factors[index].law for index in roots):
            if law and law.is_non_negative() is False:
                raise InvalidValueError(f"a square root needs eigenvalues of 0 or more, got {law}.")
        return Traces(new, self.spaces, factors)

    @cached_property
    def pencil(self) -> Pencil:
        sides = [None if f.law else (f.rows, f.columns) for f in self.factors]
        return Pencil(self.words, self.spaces, sides)

    def law(self, index: int) -> Node:
        """The law of the matrix which a symmetric letter stands for in the pencil."""
        law = self.factors[index].law
        assert law is not None
        if index not in self.pencil.rooted:
            return law
        if not law.masses:
            return _root(law)
        return Atomic.of((sp.sqrt(x), mass) for x, mass in law.masses.items())

    # ---- Numbers, where there are no symbols but those in ``point``

    def constant(self, point: Mapping[sp.Symbol, Any]) -> np.ndarray:
        matrix = np.zeros((self.pencil.size,) * 2, dtype=complex)
        for place, value in self.pencil.constant.items():
            matrix[place] = complex(value.xreplace(point))
        return matrix

    def equation(self) -> PencilEquation:
        gaussians = [
            Gaussian(
                row,
                column,
                (letter.index, letter.transposed),
                complex(weight),
                (float(sides[0]), float(sides[1]))[:: -1 if letter.transposed else 1],
            )
            for row, column, letter, weight in self.pencil.edges
            if (sides := self.pencil.sides[letter.index])
        ]
        uses = [
            Uses(
                [e.row for e in edges],
                [e.column for e in edges],
                _rule(self.law(index), self.tail_rule),
            )
            for index, edges in self.pencil.uses().items()
        ]
        return PencilEquation(self.pencil.size, gaussians, uses, [*self.pencil.loops])

    def solve(self, point: Mapping[sp.Symbol, Any]) -> Solution | None:
        """The physical solution, or None if an inverse is singular."""
        equation, constant = self.equation(), self.constant(point)
        if (found := inverse_traces(equation, constant)) is None:
            return None
        g = found.g[: equation.size, : equation.size]
        real = equation.is_real and not constant.imag.any()
        sizes = (found.sizes[np.ix_(border, border)] for border in equation.borders)
        energies = map(
            _self_energy, equation.uses, sizes, equation.corners(found.g, found.unknowns)
        )
        return Solution(
            g.real + 0j if real else g,
            dict(zip(self.pencil.uses(), energies, strict=True)),
            found.sizes,
        )

    def accurate(self) -> Accurate | None:
        """The traces, refined far beyond doubles, or None if an inverse is singular."""
        pencil, equation = self.pencil, self.equation()
        unbounded = [law for law in map(self.law, pencil.uses()) if not law.is_bounded]
        if (found := inverse_traces(equation, self.constant({}))) is None:
            if unbounded and self.singular_inverse() is None:
                raise _no_limit(unbounded[0])
            return None
        exact = ExactData(
            {place: _ball(value) for place, value in pencil.constant.items()},
            [_ball(coupling.weight) for coupling in pencil.couplings()],
            [_exact_rule(self.law(index)) for index in pencil.uses()],
        )
        entries, rivals = refined(equation, exact, found, pencil.outputs)

        def traces(entries: Sequence[acb]) -> list[sp.Expr]:
            with precision(BITS):
                return [_number(_ball(s) * e) for s, e in zip(pencil.scales, entries, strict=True)]

        pairs = zip(pencil.scales, pencil.outputs, strict=True)
        sizes = [abs(complex(scale)) * found.sizes[place] for scale, place in pairs]
        result = Accurate(traces(entries), [*map(traces, rivals)], sizes)
        if unbounded and self.tail_rule == 0:
            return self._in_the_limit(result, unbounded[0])
        return result

    def _in_the_limit(self, fine: Accurate, law: Node) -> Accurate:
        """The traces of unbounded spectra. Only those that exist do not depend on the cut.

        One that converges like a power of the cut is extrapolated twice, by Aitken's rule.
        """

        def by_rule(index: int) -> list[sp.Expr]:
            if (found := replace(self, tail_rule=index).accurate()) is None:
                raise _no_limit(law)
            return found.values

        def agree(a: sp.Expr, b: sp.Expr, size: float) -> bool:
            return abs(complex(a - b)) <= _TRUNCATION * max(abs(complex(a)), _TRUNCATION * size)

        values, coarse = [*fine.values], by_rule(1)
        slow = [k for k, size in enumerate(fine.sizes) if not agree(values[k], coarse[k], size)]
        ladder = [by_rule(index) for index in range(2, len(_TAIL_RULES))] if slow else []
        for k in slow:
            column = [row[k] for row in ladder]
            first, second = _aitken(*column[:3]), _aitken(*column[1:])
            if first is None or second is None or not agree(second, first, fine.sizes[k]):
                raise _no_limit(law)
            # Two tails that diverge alike leave a constant, which deeper cuts do not approach.
            if not abs(complex(values[k] - second)) < _SHRINKING * abs(complex(coarse[k] - second)):
                raise _no_limit(law)
            values[k], coarse[k] = second, first
        moves = [new - old for new, old in zip(values, fine.values, strict=True)]
        rivals = [[*map(sp.Add, rival, moves)] for rival in fine.rivals]
        return Accurate(values, [*rivals, coarse], fine.sizes)

    def values(self, solution: Solution) -> list[complex]:
        pairs = zip(self.pencil.scales, self.pencil.outputs, strict=True)
        return [complex(scale) * solution.g[place] for scale, place in pairs]

    def singular_inverse(self) -> Word | None:
        """The innermost inverse that does not exist in the limit."""
        inverses = [
            p for word in self.words for p in words.parts(word) if isinstance(p, words.Inverted)
        ]
        for word in dict.fromkeys(inverses[::-1]):
            sides = widths_of(word, self.factors) or (Side(sp.S.One),)
            own = words.block(word, sides, 0, sides, 0)
            if replace(self, words=(own,), spaces=(0,)).solve({}) is None:
                return word
        return None

    # ---- Equations

    def reduced(
        self,
        targets: Mapping[sp.Symbol, sp.Expr],
        names: Sequence[sp.Symbol],
        generic: Values,
        solution: Solution,
        limit: int = MAX_TERMS,
    ) -> Reduced:
        """The system for targets that are formulas in the traces, from a generic solution."""
        relations = {k: _relation(self.law(k), s) for k, s in solution.s.items()}
        scales = (complex(scale.xreplace(generic)) for scale in self.pencil.scales)
        traces = {
            n: sp.S(s * solution.g[p])
            for n, s, p in zip(names, scales, self.pencil.outputs, strict=True)
        }
        goals = [complex(f.xreplace(traces).xreplace(generic)) for f in targets.values()]

        def attempt(own: Solution) -> Reduced:
            found = equations(self.pencil, own, relations, targets, names, limit)
            return _witnessed(found, [*found.values.values(), *goals], generic)

        try:
            return attempt(solution)
        except ConvergenceError:  # round-off may have passed for a number, and 120 digits can tell
            return attempt(solution._replace(zero=_NOISY_ZERO))

    # ---- Samples

    def draw(
        self,
        scale: float,
        rng: np.random.Generator,
        entries: str,
        given: Given = MappingProxyType({}),
        real: bool = True,
    ) -> list[Any]:
        """Each word at random matrices, with N = ``scale``, and at the ``given`` letters.

        With ``real``, its coefficients must be so.
        """
        matrices, known = (
            drawn(self.factors, scale, rng, entries, given),
            dict[Word, Any](given.items()),
        )
        if real and any(c.has(sp.I) for word in self.words for c in words.coefficients(word)):
            raise InvalidValueError(
                "a coefficient of the expression is not real at these values, so it has no real "
                "matrices. Check the signs under its square roots."
            )
        try:
            return [words.evaluated(word, matrices, known, scale) for word in self.words]
        except np.linalg.LinAlgError as error:
            raise InvalidValueError(
                "an inverse inside another is singular, so the expression has a limit but no "
                "matrices. Write it without the inner inverse, or add a ridge to that."
            ) from error


def _witnessed(found: PencilPolynomials, rough: Sequence[complex], generic: Values) -> Reduced:
    """The factors of the polynomials that vanish at ``rough``: the unknowns, then the targets."""
    ring, system, values = found
    parameters = [_ball(g.xreplace(generic)) for g in ring.generators[len(rough) :]]
    witness = Witness(system, rough, parameters)
    state = witness.state(
        (r for p in system for r in witness.relations(p)), frozenset(range(len(rough)))
    )
    if state is None:
        raise ConvergenceError(
            "the equations of this expression are degenerate at its solution, and determine "
            "it only together with inequalities. Its values do not need them."
        )
    return Reduced(ring, witness, state, frozenset(range(len(values), len(rough))))


def _ball(number: sp.Expr) -> acb:
    with precision(BITS):
        return acb(*map(to_rational, number.evalf(DIGITS).as_real_imag()))


def _aitken(a: sp.Expr, b: sp.Expr, c: sp.Expr) -> sp.Expr | None:
    """The limit of a geometric sequence, or None if its steps do not clearly shrink."""
    if not abs(complex(c - b)) < _SHRINKING * abs(complex(b - a)):
        return None
    return (c - (c - b) ** 2 / (c - 2 * b + a)).evalf(DIGITS)


def _no_limit(law: Node) -> InvalidValueError:
    return InvalidValueError(
        f"a trace does not exist in the limit, or converges too slowly: it depends on how the "
        f"unbounded spectrum of {law} is cut off. Its tail must have the moments that the "
        f"expression uses, and no inverse may have a pole in that spectrum."
    )


def _number(ball: acb) -> sp.Expr:
    """The midpoint as a sympy number, which is NaN if there is none."""
    if not ball.is_finite():
        return sp.nan
    parts = (part.mid().man_exp() for part in (ball.real, ball.imag))
    real, imaginary = (sp.Float(int(m), DIGITS) * sp.Float(2, DIGITS) ** int(e) for m, e in parts)
    return real + sp.I * imaginary


@lru_cache(maxsize=64)
def _rational_r(law: Node) -> tuple[list[fmpq], list[fmpq]] | None:
    """The numerator and denominator of the R-transform, if it is rational."""
    with suppress(NoClosedFormError, TooLargeError):
        if law.degree_bound <= 16 and (r := sp.cancel(law.r_transform())).is_rational_function(W):
            top, bottom = ([*map(to_rational, sp.Poly(p, W).all_coeffs())] for p in sp.fraction(r))
            return top[::-1], bottom[::-1]
    return None


@lru_cache(maxsize=64)
def _root(law: Node) -> Node:
    return real_power(law, sp.S.Half)


def _rule(law: Node, tail_rule: int) -> SelfEnergyRule:
    if not law.is_bounded:
        return _truncated_rule(law, tail_rule)
    if not law.masses and (fraction := _rational_r(law)):
        return RationalRule(*([*map(float, part)] for part in fraction))
    if law.masses:
        return DiscreteRule(*atom_rule(law))
    (system,) = operands(law)
    return ContinuousRule(gauss_quadrature(law, _NODES), atom_rule(law), system, law.table)


@lru_cache(maxsize=64)
def _truncated_rule(law: Node, tail_rule: int) -> SelfEnergyRule:
    """A rule for arguments outside an unbounded spectrum, whose far tails are moved inwards."""
    table, atoms = law.table, atom_rule(law)
    points, below, above = _TAIL_RULES[tail_rule]
    rule, median = edge_rule(table, points=points), float(table.ppf(np.array(0.5)))
    values = rule.nodes.clip(median + below * table.scale, median + above * table.scale)
    weighted = np.append(values, atoms.nodes), np.append(rule.weights, atoms.weights)
    return DiscreteRule(*weighted, bulk=(median, table.scale**2))


def _exact_rule(law: Node) -> ExactRule | None:
    """A law's self-energy rule in many digits, if the law allows it."""
    if not law.masses:
        fraction = _rational_r(law) if law.is_bounded else None
        return rational_rule(*fraction) if fraction else None
    if len(law.masses) > _MOST_EXACT_ATOMS:
        return None
    return atomic_rule([(to_rational(x), to_rational(mass)) for x, mass in law.masses.items()])


def _self_energy(
    uses: Uses, sizes: np.ndarray, corner: tuple[np.ndarray, np.ndarray]
) -> np.ndarray | Pole:
    """S from a rule's T and κ. Where it is infinite, those two again, but for a rational shift."""
    rule, one = uses.rule, np.eye(len(uses.rows))
    t, kappa = corner[0] / sizes, corner[1] / sizes
    if np.abs(np.linalg.eigvals(t)).min() > 1e-9 and np.linalg.cond(t) < 1e14:
        return rule.shift * one + rule.unit * sizes * np.linalg.inv(t)
    shift = sp.Rational(f"{rule.shift.real:.6g}")
    move = (rule.shift - float(shift)) * one
    t, kappa = (sizes * (m @ np.linalg.pinv(rule.unit * one + move @ m)) for m in (t, kappa))
    return Pole(shift, t, kappa)


def _relation(law: Node, s: np.ndarray | Pole) -> sp.Poly:
    """Between S and g, which stand in _R and W; or at a pole, between H and κ."""
    change = (
        {M: _R * W**2 - W, Z: s.shift + 1 / W} if isinstance(s, Pole) else {M: -W, Z: _R + 1 / W}
    )
    (curve,) = curves(law.curve.xreplace(change), (_R,))
    return sp.Poly(curve, _R, W)
