"""The polynomial equations of some targets, for all values of their symbols.

Elimination follows one solution, and gives the irreducible component that it lies on. Other values
may lie on another. For free sign matrices J and K, the normalised trace of (J + aK)⁻¹J is 1 for
|a| < 1 and 0 for |a| > 1. Each such regime gets its own equations, and their products hold in all.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import count, product
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from rmtsym._algebra import words
from rmtsym._algebra.elimination_at_a_point import PolynomialSystem
from rmtsym._algebra.pencil_equations import Source, numbers
from rmtsym._algebra.pencil_series import trace_series
from rmtsym._algebra.ring import Polynomial, Ring
from rmtsym._algebra.words import Inverted, Plus, Times
from rmtsym._core.errors import (
    ConvergenceError,
    InvalidValueError,
    NoClosedFormError,
    TooLargeError,
)
from rmtsym._nodes.expressions.factors import adjoint
from rmtsym._nodes.node import Values
from rmtsym.matrices._problem import Problem

_MAX_TERMS = 250  # of a system without auxiliary unknowns
_SHORT_PENCIL = 12  # rows, up to which elimination is quick for a polynomial too
_RESIDUAL = 1e-7  # of an equation that holds in doubles, relative to its terms

Targets = Mapping[sp.Symbol, Any]


class Equations(NamedTuple):
    polynomials: list[sp.Expr]
    auxiliary: list[sp.Symbol]


class _Regime(NamedTuple):
    """The equations of one component, and the means to test them at another solution."""

    equations: Equations
    tests: list[sp.Expr]  # the same, with each auxiliary unknown as it stands in a solution
    sources: Mapping[sp.Symbol, Source]

    def holds(self, problem: Problem, values: Values, targets: Targets) -> bool:
        point = {**values, **{target: sp.S(value) for target, value in targets.items()}}
        if self.sources:
            found = _numbers(problem, values)
            point |= {u: sp.S(found.get(source, sp.nan)) for u, source in self.sources.items()}
        terms = ([complex(t.xreplace(point)) for t in sp.Add.make_args(e)] for e in self.tests)
        return all(abs(sum(own)) <= _RESIDUAL * sum(map(abs, own)) for own in terms)


@lru_cache(maxsize=64)
def equations(problem: Problem, given: tuple[tuple[sp.Symbol, sp.Expr], ...]) -> Equations:
    """With the ``given`` values put in. Where that leaves no symbols, those of its regime alone."""
    regimes, values = _regimes(problem), dict(given)
    if values and not (special := problem.rebuilt(values)).free_symbols:
        _require_targets(problem, values)
    if values and not _has_one_regime(problem):
        for trial, targets in special.trials():
            point = {s: values.get(s, s).xreplace(trial) for s in problem.free_symbols}
            own = next((r for r in regimes if r.holds(problem, point, targets)), None)
            if own is None:
                return equations(special, ())
            if not special.free_symbols:
                regimes = [own]
    polynomials, auxiliary = _joined([regime.equations for regime in regimes])
    return Equations([sp.expand(p.xreplace(values)) for p in polynomials], auxiliary)


def _require_targets(problem: Problem, values: Values) -> None:
    """Where a target does not exist, the equations still have roots, but those mean nothing."""
    try:
        with suppress(ConvergenceError):
            problem.solved(values)
    except InvalidValueError as error:
        raise InvalidValueError(
            f"{error} For a limit, put the values into the equations of the system with symbols."
        ) from error


@lru_cache(maxsize=64)
def _regimes(problem: Problem) -> list[_Regime]:
    regimes = [_regime(problem, *problem.generic)]
    if problem.free_symbols and not _has_one_regime(problem):
        for values, targets in problem.trials():
            if not any(regime.holds(problem, values, targets) for regime in regimes):
                regimes.append(_regime(problem, values, targets))
    return regimes


def _has_one_regime(problem: Problem) -> bool:
    """Whether each inverse is of a symmetric polynomial plus a ridge that can move by itself.

    Any two values of the symbols are then joined through complex ridges, where every inverse
    exists. So the traces are one analytic function.
    """
    factors, ridges = problem.traces.factors, []
    tied = set().union(*(factor.free_symbols for factor in factors))
    for part in (p for word in problem.traces.words for p in words.parts(word)):
        if isinstance(part, Inverted):
            mirrored = adjoint(part.inner, factors)
            skew = Plus((part.inner, Times(sp.S.NegativeOne, (mirrored,))))
            if (terms := words.monomials(part.inner)) is None or words.monomials(skew) != {}:
                return False
            ridges.append(terms.pop((), sp.S.Zero))
            tied.update(*(coefficient.free_symbols for coefficient in terms.values()))
    return all(ridge.free_symbols - tied for ridge in ridges)


def _joined(systems: Sequence[Equations]) -> Equations:
    """A system that holds wherever one of these does. An unknown that one lacks is 0 there."""
    auxiliary = max((system.auxiliary for system in systems), key=len)
    padded = ([*own, *auxiliary[len(unknowns) :]] for own, unknowns in systems)
    return Equations([sp.Mul(*set(row)) for row in zip(*padded, strict=True)], auxiliary)


def _regime(problem: Problem, values: Values, targets: Targets) -> _Regime:
    for target, formula in problem.targets:
        if not formula.is_rational_function(*problem.names):
            raise NoClosedFormError(
                f"{target} is not a rational function of traces, so it has no polynomial "
                f"equation. Derive the traces themselves, or use solve."
            )
    if polynomials := _by_counting(problem):
        return _Regime(Equations(polynomials, []), polynomials, {})
    live = {target: formula for target, formula in problem.targets if targets[target]}
    zeros = [target for target in targets if target not in live]
    solution = problem.traces.rebuilt(values).solve({})
    assert solution is not None
    try:  # this also confirms that the traces which look like 0 are
        wanted = live or {sp.Dummy(): sp.S.One}
        ring, witness, state, keep = problem.traces.reduced(wanted, problem.names, values, solution)
    except (NoClosedFormError, TooLargeError) as error:
        raise type(error)(f"the system has no equations, so use solve: {error}") from error
    if not live:
        return _Regime(Equations(zeros, []), zeros, {})
    core = witness.simplified(state, keep, 1)
    final = witness.eliminated(core, keep, _MAX_TERMS) or witness.simplified(core, keep, 1.5)
    left = sorted(final.unknowns - keep)
    taken = {s.name for s in (*problem.free_symbols, *targets)}
    fresh = (sp.Symbol(f"u{k}") for k in count(1) if f"u{k}" not in taken)
    renamed = {ring.generators[k]: next(fresh) for k in left}
    tidied = [
        _tidy(ring.expression(p).xreplace(renamed)) for p in _without_roots(ring, final, keep)
    ]
    found = numbers(problem.traces.pencil, solution)
    return _Regime(
        Equations(tidied + zeros, [*renamed.values()]),
        [*map(ring.expression, final.polynomials), *zeros],
        {ring.generators[k]: _nearest(found, complex(witness.point[k])) for k in left},
    )


def _by_counting(problem: Problem) -> list[sp.Expr] | None:
    """The equations of a long word with no inverse, whose traces are polynomials in the moments."""
    traces, t = problem.traces, sp.Dummy("t")
    if traces.pencil.loops or traces.pencil.size <= _SHORT_PENCIL:
        return None
    pencils = (replace(traces, words=(word,), spaces=(0,)).pencil for word in traces.words)
    moments = (trace_series(p, t, 0, lambda k, n: traces.law(k).cumulants(n))[0] for p in pencils)
    known = dict(zip(problem.names, moments, strict=True))
    return [
        sp.expand(sp.numer(sp.cancel(target - f.xreplace(known)))) for target, f in problem.targets
    ]


def _numbers(problem: Problem, values: Values) -> Mapping[Source, complex]:
    """Those of a solution, or none if the values are so special that they change the pencil."""
    traces = problem.traces.rebuilt(values)
    solution = traces.solve({})
    if solution is None or traces.pencil.size != problem.traces.pencil.size:
        return {}
    return numbers(traces.pencil, solution)


def _nearest(found: Mapping[Source, complex], value: complex) -> Source:
    return min(found, key=lambda source: abs(found[source] - value))


def _without_roots(ring: Ring, state: PolynomialSystem, keep: frozenset[int]) -> list[Polynomial]:
    """The sign of a square root cannot matter, so rescaling some auxiliary unknowns squares it."""
    system, auxiliary = state.polynomials, sorted(state.unknowns - keep)[:12]
    variables = system[0].context().gens()
    for j, generator in enumerate(ring.generators):
        if generator.is_Pow:
            powers = [np.array(p.monoms(), dtype=int)[:, [*auxiliary, j]] for p in system]
            for flips in product((0, 1), repeat=len(auxiliary)):
                if not any(np.ptp(table @ [*flips, 1] % 2) for table in powers):
                    flipped = {u for u, flip in zip(auxiliary, flips, strict=True) if flip}
                    images = [v * variables[j] ** (k in flipped) for k, v in enumerate(variables)]
                    system = [q / q.term_content() for q in (p.compose(*images) for p in system)]
                    break
    return system


def _tidy(equation: sp.Expr) -> sp.Expr:
    equation = sp.numer(sp.together(sp.expand(equation))).as_content_primitive()[1].expand()
    return -equation if equation.could_extract_minus_sign() else equation
