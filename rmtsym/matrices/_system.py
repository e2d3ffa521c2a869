"""The limits of normalised traces, and the polynomial system that they satisfy."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, product
from typing import Any, ClassVar, Self

import numpy as np
import sympy as sp

from rmtsym._algebra.pencil_equations import ZERO, Solution
from rmtsym._algebra.ring import Polynomial, Ring
from rmtsym._algebra.witnessed import State
from rmtsym._algebra.words import Word
from rmtsym._core.errors import (
    InvalidValueError,
    NoClosedFormError,
    TooLargeError,
    shown,
)
from rmtsym._core.exact import substitution
from rmtsym._core.exported import checked_arguments, checked_values
from rmtsym._core.model import Model, Rule
from rmtsym._core.printing import latex
from rmtsym._nodes.node import Values, specimen
from rmtsym._nodes.traces import Traces

_MAX_TERMS = 250  # of a system without auxiliary unknowns


@dataclass(frozen=True)
class Problem:
    """Each target is a formula in ``names``, which stand for the normalised traces."""

    traces: Traces
    names: tuple[sp.Symbol, ...]
    targets: tuple[tuple[sp.Symbol, sp.Expr], ...]
    matrices: tuple[sp.MatrixSymbol, ...]
    unit: sp.Expr  # the dimension that is N
    inverses: tuple[tuple[Word, sp.Basic], ...]  # each with the matrix that it inverts

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        own = set().union(*(formula.free_symbols for _, formula in self.targets))
        return (own | self.traces.free_symbols) - set(self.names)

    def solution(self, values: Values) -> tuple[Traces, Solution]:
        traces = self.traces.rebuilt(values)
        if (solution := traces.solve({})) is None:
            culprit = traces.singular_inverse()
            pairs = (
                (replace(self.traces, words=(w,)).rebuilt(values).words[0], m)
                for w, m in self.inverses
            )
            place = f" at {dict(values)}" if values else ""
            name = next((matrix for word, matrix in pairs if word == culprit), "a matrix")
            raise InvalidValueError(
                f"the inverse of {name} is singular in the limit{place}: its spectrum reaches 0, "
                f"or comes too close for double precision. Add a ridge, or change the ratios."
            )
        return traces, solution

    def evaluated(self, traces: Sequence[Any], values: Values) -> dict[sp.Symbol, Any]:
        at = {**values, **dict(zip(self.names, map(sp.S, traces), strict=True))}
        results = {target: formula.xreplace(at) for target, formula in self.targets}
        if not all(result.is_finite for result in results.values()):
            raise InvalidValueError(f"a target divides by 0 at {dict(values)}.")
        numbers = {target: complex(result) for target, result in results.items()}
        return {
            t: v if abs(v.imag) > 1e-10 * abs(v) + 1e-14 else v.real for t, v in numbers.items()
        }

    @cached_property
    def generic(self) -> tuple[Values, Solution]:
        values, (_, solution) = specimen(self.free_symbols, self.solution, tries=12)
        return values, solution

    @cached_property
    def system(self) -> tuple[list[sp.Expr], list[sp.Symbol]]:
        """The equations, and their auxiliary unknowns."""
        values, solution = self.generic
        traces = self.traces.rebuilt(values).values(solution)
        at = self.evaluated(traces, values)
        for target, formula in self.targets:
            if not formula.is_rational_function(*self.names):
                raise NoClosedFormError(
                    f"{target} is not a rational function of traces, so it has no polynomial "
                    f"equation. Derive the traces themselves, or use solve."
                )
        places = zip(self.names, self.traces.pencil.outputs, strict=True)
        vanishing = {name: 0 for name, place in places if abs(solution.g[place]) < ZERO}
        point = {**values, **dict(zip(self.names, map(sp.S, traces), strict=True)), **vanishing}

        def cancels(formula: sp.Expr) -> bool:
            terms = [complex(sp.S(t.xreplace(point))) for t in sp.Add.make_args(sp.expand(formula))]
            return abs(sum(terms)) <= 1e-13 * sum(map(abs, terms))

        live = {target: formula for target, formula in self.targets if not cancels(formula)}
        zeros = [target for target in at if target not in live]
        wanted = live or {sp.Dummy(): sp.S.One}
        try:  # this also confirms that the traces which look like 0 are
            reduced = self.traces.reduced(wanted, self.names, values, solution)
        except (NoClosedFormError, TooLargeError) as error:
            raise type(error)(f"the system has no equations, so use solve: {error}") from error
        if not live:
            return zeros, []
        ring, witness, state, keep = reduced
        core = witness.simplified(state, keep, 1)
        final = witness.eliminated(core, keep, _MAX_TERMS) or witness.simplified(core, keep, 1.5)
        taken = {s.name for s in (*self.free_symbols, *at)}
        fresh = (sp.Symbol(f"u{k}") for k in count(1) if f"u{k}" not in taken)
        renamed = {ring.generators[k]: next(fresh) for k in sorted(final.unknowns - keep)}
        unknowns = [*live, *renamed.values()]
        equations = [
            _tidy(ring.expression(p).xreplace(renamed), unknowns)
            for p in _without_roots(ring, final, keep)
        ]
        return equations + zeros, [*renamed.values()]


def _without_roots(ring: Ring, state: State, keep: frozenset[int]) -> list[Polynomial]:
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


def _tidy(equation: sp.Expr, unknowns: Sequence[sp.Symbol]) -> sp.Expr:
    equation = sp.numer(sp.together(sp.expand(equation))).as_content_primitive()[1].expand()
    return -equation if equation.could_extract_minus_sign() else equation


@dataclass(frozen=True, eq=False, repr=False)
class System(Model):
    """What `derive` returns: some traces in the limit, as equations and as numbers."""

    _problem: Problem
    _values: tuple[tuple[sp.Symbol, sp.Expr], ...] = ()

    _rules: ClassVar[Mapping[str, Rule]] = {}
    _plotted: ClassVar[tuple[str, ...]] = ()

    @property
    def targets(self) -> list[sp.Symbol]:
        """The symbols of the traces."""
        return [target for target, _ in self._problem.targets]

    @property
    def equations(self) -> list[sp.Expr]:
        """Polynomials in the targets and any `auxiliary` unknowns, which are 0 at the solution."""
        return [sp.expand(e.xreplace(dict(self._values))) for e in self._problem.system[0]]

    @property
    def auxiliary(self) -> list[sp.Symbol]:
        """The unknowns that are left because eliminating them would make the equations too long."""
        return list(self._problem.system[1])

    @property
    def pencil(self) -> sp.ImmutableMatrix:
        """A block matrix, linear in the random ones, whose inverse holds the traces.

        A number stands for that multiple of an identity.
        """
        problem = self._problem
        pencil, entries = problem.traces.pencil, sp.zeros(problem.traces.pencil.size)
        for place, value in pencil.constant.items():
            entries[place] = value
        for row, column, letter, weight in pencil.edges:
            name = problem.matrices[letter.index].name + "^T" * letter.transposed
            matrix = sp.Symbol(name, commutative=False) ** (
                sp.S.Half if letter.index in pencil.rooted else 1
            )
            entries[row, column] -= (
                weight * matrix / (sp.sqrt(problem.unit) if pencil.sides[letter.index] else 1)
            )
        return sp.ImmutableMatrix(entries.xreplace(dict(self._values)))

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        """The parameters that have no values yet."""
        given = dict(self._values)
        return set().union(*(given.get(s, s).free_symbols for s in self._problem.free_symbols))

    def subs(self, values: Mapping[sp.Symbol, Any]) -> Self:
        """The system with values for its parameters, put in simultaneously."""
        new, old = substitution(values, self.free_symbols), dict(self._values)
        own = {target.name for target in self.targets}
        for given in set().union(*(value.free_symbols for value in new.values())):
            if given.name in own or re.fullmatch(r"u\d+", given.name):
                raise InvalidValueError(
                    f"{given} is the name of an unknown of the system. Use another symbol."
                )
        merged = {
            s: old.get(s, s).xreplace(new) for s in sorted(self._problem.free_symbols, key=str)
        }
        self._problem.traces.rebuilt(merged)
        return replace(self, _values=tuple((s, v) for s, v in merged.items() if s != v))

    def solve(self, values: Mapping[sp.Symbol, Any] | None = None) -> dict[sp.Symbol, Any]:
        """Each target on the physical branch, given values for the parameters that are left."""
        system = self.subs({} if values is None else values)
        system._require_numbers("solve")
        traces, solution = self._problem.solution(dict(system._values))
        return self._problem.evaluated(traces.values(solution), dict(system._values))

    def lambdify(self, target: Any, arguments: Sequence[sp.Symbol]) -> Callable[..., Any]:
        """One target, by its symbol or name, as a function that broadcasts over the parameters."""
        names = {name: t for t in self.targets for name in (t, t.name)}
        if not isinstance(target, str | sp.Symbol) or target not in names:
            raise InvalidValueError(f"target must be one of {self.targets}, got {shown(target)}.")
        symbols = checked_arguments(arguments, self.free_symbols, "system")
        return _Exported(self, names[target], symbols)

    def _theory(self) -> dict[str, Any]:
        return {target.name: value for target, value in self.solve().items()}

    def _simulate(self, n: int, rng: np.random.Generator) -> dict[str, Any]:
        """n is the largest of the dimensions."""
        values = dict(self._values)
        traces = self._problem.traces.rebuilt(values)
        matrices = traces.draw(n / max(self._shares), rng, "gaussian")
        means = [np.trace(m) / len(m) if np.ndim(m) else m for m in matrices]
        return {t.name: v for t, v in self._problem.evaluated(means, values).items()}

    @property
    def _shares(self) -> list[float]:
        sides = (side for f in self._problem.traces.factors for side in (f.rows, f.columns))
        return [float(side.xreplace(dict(self._values))) for side in sides] or [1.0]

    def _allowance(self, name: str, theory: float, n: int) -> float:
        """For real matrices the first correction is of the order of 1 over the smallest side."""
        return 4 * (abs(theory) if abs(theory) > 1e-12 else 1) / self._telling(n / self._aspect, n)

    @property
    def _aspect(self) -> float:
        return max(self._shares) / min(self._shares)

    @property
    def _size(self) -> int:  # type: ignore[override]
        self._require_numbers("verify")
        return int(np.clip(40 * self._aspect, Model._size, 2000))

    def __repr__(self) -> str:
        values = ", ".join(f"{s} = {v}" for s, v in self._values)
        return f"System({', '.join(map(str, self.targets))}{f'; {values}' * bool(values)})"

    def _repr_latex_(self) -> str:
        lines = [rf"P &= {latex(self.pencil)}"]
        with suppress(NoClosedFormError, TooLargeError):
            unknowns = [*self.targets, *self.auxiliary]
            lines += [rf"0 &= {latex(sp.collect(e, unknowns))}" for e in self.equations]
        return r"$$\begin{aligned}" + r" \\ ".join(lines) + r"\end{aligned}$$"


@dataclass(frozen=True)
class _Exported:
    system: System
    target: sp.Symbol
    symbols: tuple[sp.Symbol, ...]

    def __call__(self, *values: Any) -> Any:
        arrays, shape = checked_values(self.symbols, values)
        points = (dict(zip(self.symbols, p, strict=False)) for p in np.broadcast(*arrays, 0))
        return np.reshape([self.system.solve(point)[self.target] for point in points], shape)[()]
