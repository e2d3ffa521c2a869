"""The limits of normalised traces, and the polynomial system that they satisfy."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import sympy as sp

from rmtsym._core.errors import InvalidValueError, NoClosedFormError, TooLargeError, shown
from rmtsym._core.exact import substitution
from rmtsym._core.exported import checked_arguments, checked_values
from rmtsym._core.model import Model, Rule
from rmtsym._core.printing import latex, plain
from rmtsym.matrices._equations import equations
from rmtsym.matrices._problem import Problem

_DECIMAL = 10**340  # a multiple of the denominator of any float's decimal
_PILOT_SIDE = 400  # up to which the eigenvalues of one more draw cost little
_STEP = 1e-6  # relatively, of a difference quotient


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
        """Polynomials in the targets and any `auxiliary` unknowns, which are 0 at the solution.

        Where the targets follow different equations in different ranges of the parameters, these
        are their products. Once `subs` has given all the values, only the right factors are left.

        Raises
        ------
        ValueError
            If all the values are given, and at them an inverse is singular or a target divides
            by 0. While symbols are left, the equations say nothing at such values.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> a, d, t = sp.symbols("a d t")
        >>> J, K = (rmt.InvariantMatrix(name, [-1, 1], d) for name in "JK")
        >>> system = rmt.derive({t: sp.Trace((J + a * K).inv() @ J) / d})
        >>> system.equations, system.subs(a, 0.5).equations
        ([t**2 - t], [t - 1])
        """
        return list(equations(self._problem, self._values).polynomials)

    @property
    def auxiliary(self) -> list[sp.Symbol]:
        """The unknowns that are left because eliminating them would make the equations too long."""
        return list(equations(self._problem, self._values).auxiliary)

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

    def subs(self, values: Mapping[sp.Symbol, Any] | sp.Symbol, new: Any = None) -> Self:
        """The system with values for its parameters, put in simultaneously.

        Parameters
        ----------
        values : dict or sympy.Symbol
            A value for each of some symbols, or one symbol whose value is ``new``.
        new : number or sympy.Expr, optional
            The value of that one symbol.

        Returns
        -------
        System

        Examples
        --------
        >>> import rmtsym as rmt
        >>> c, d, n, t = sp.symbols("c d n t")
        >>> X = rmt.GaussianMatrix("X", d, n)
        >>> system = rmt.derive({t: sp.Trace((X @ X.T / n) ** 2) / d}, {d / n: c})
        >>> system.subs(c, 2).solve()
        {t: 3.0}
        """
        new, old = substitution(values, self.free_symbols, new), dict(self._values)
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
        """Each target on the physical branch, given values for the parameters that are left.

        Parameters
        ----------
        values : dict, optional
            A real number for each of `free_symbols`.

        Returns
        -------
        dict
            Each target's value, with an estimated relative error below 1e-6, and usually at the
            level of round-off. A target that cannot be told from 0 is exactly 0.

        Raises
        ------
        ValueError
            If an inverse is singular in the limit, or a target divides by 0.
        ConvergenceError
            If cancellation leaves a target less accurate than that.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> d, n, ridge, t = sp.symbols("d n ridge t")
        >>> X = rmt.GaussianMatrix("X", d, n)
        >>> W = X @ X.T / n
        >>> Q = (W + ridge * sp.Identity(d)).inv()
        >>> system = rmt.derive({t: sp.Trace(Q @ W @ Q) / d}, {d / n: 2})
        >>> round(system.solve({ridge: 1e-11})[t], 9)
        0.5
        """
        system = self.subs({} if values is None else values)
        system._require_numbers("solve")
        return self._problem.solved(dict(system._values))

    def lambdify(self, target: Any, arguments: Sequence[sp.Symbol]) -> Callable[..., Any]:
        """One target, by its symbol or name, as a function that broadcasts over the parameters.

        Parameters
        ----------
        target : sympy.Symbol or str
        arguments : sequence of sympy.Symbol
            All of `free_symbols`, in the order that the function takes them.

        Returns
        -------
        callable
            It calls `solve` at each point, and so has the same accuracy and the same refusals.
        """
        names = {name: t for t in self.targets for name in (t, t.name)}
        if not isinstance(target, str | sp.Symbol) or target not in names:
            raise InvalidValueError(f"target must be one of {self.targets}, got {shown(target)}.")
        symbols = checked_arguments(arguments, self.free_symbols, "system")
        return _ExportedSystem(self, names[target], symbols)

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
        size = self._scale(name) or max(abs(theory), self._largest_terms[name])
        return 4 * size / self._telling(n / self._aspect, n)

    @cached_property
    def _largest_terms(self) -> dict[str, float]:
        """The size of each target before anything cancels, which its correction follows.

        It is the most that the target moves, to first order, if one trace grows by the mean modulus
        of its eigenvalues. One small draw shows how far that mean exceeds the trace.
        """
        values, rng = dict(self._values), np.random.default_rng(0)
        traces = self._problem.traces.rebuilt(values)
        accurate = traces.accurate()
        assert accurate is not None
        limits = np.array([complex(value).real for value in accurate.values])
        side = np.clip(_PILOT_SIDE / self._aspect, 8, 40)  # the range that `verify` simulates
        drawn = traces.draw(side / min(self._shares), rng, "gaussian")
        spectra = [np.linalg.eigvals(np.atleast_2d(matrix)) for matrix in drawn]
        sizes = np.abs(limits) + [np.abs(x).mean() - abs(x.mean()) for x in spectra]
        start, *moved = (
            self._problem.evaluated(limits + _STEP * step, values) for step in (0, *np.diag(sizes))
        )
        return {t.name: max(abs(at[t] - start[t]) for at in moved) / _STEP for t in self.targets}

    def _scale(self, name: str) -> float | None:
        return self._scales.get(name)

    @cached_property
    def _scales(self) -> dict[str, float]:
        """For each target with the limit 0, how far it moves if no eigenvalues cancel in a trace.

        One trace at a time, and then all, grow by the root mean square singular value in one draw.
        """
        if not (zeros := [target for target, value in self.solve().items() if not value]):
            return {}
        values, rng = dict(self._values), np.random.default_rng(0)
        drawn = self._problem.traces.rebuilt(values).draw(40 / min(self._shares), rng, "gaussian")
        matrices = [np.atleast_2d(matrix) for matrix in drawn]
        means = np.array([np.trace(m) / len(m) for m in matrices])
        steps = np.copysign([np.linalg.norm(m) / len(m) ** 0.5 for m in matrices], means)
        start, *moved = (
            self._problem.evaluated(means + step, values) for step in (0, steps, *np.diag(steps))
        )
        return {t.name: max(abs(at[t] - start[t]) for at in moved) for t in zeros}

    @property
    def _aspect(self) -> float:
        return max(self._shares) / min(self._shares)

    @property
    def _size(self) -> int:  # type: ignore[override]
        self._require_numbers("verify")
        return int(np.clip(40 * self._aspect, Model._size, 2000))

    def __repr__(self) -> str:
        values = ", ".join(f"{s} = {plain(v)}" for s, v in self._values)
        return f"System({', '.join(map(str, self.targets))}{f'; {values}' * bool(values)})"

    def _repr_latex_(self) -> str:
        lines = [rf"P &= {latex(self.pencil)}"]
        with suppress(InvalidValueError, NoClosedFormError, TooLargeError):
            unknowns = [*self.targets, *self.auxiliary]
            lines += [rf"0 &= {latex(sp.collect(_shortest(e), unknowns))}" for e in self.equations]
        return r"$$\begin{aligned}" + r" \\ ".join(lines) + r"\end{aligned}$$"


def _shortest(equation: sp.Expr) -> sp.Expr:
    """The multiple that prints shortest. It undoes the clearing of a long decimal's denominator."""
    sizes = {abs(c) for c in equation.as_coefficients_dict().values()}
    denominators = sorted(s for s in sizes if s.is_Integer and s > 10**6 and _DECIMAL % s == 0)
    multiples = (sp.expand(equation / s) for s in denominators)
    return min([equation, *multiples], key=lambda multiple: len(plain(multiple)))


@dataclass(frozen=True)
class _ExportedSystem:
    system: System
    target: sp.Symbol
    symbols: tuple[sp.Symbol, ...]

    def __call__(self, *values: Any) -> Any:
        arrays, shape = checked_values(self.symbols, values)
        points = (dict(zip(self.symbols, p, strict=False)) for p in np.broadcast(*arrays, 0))
        return np.reshape([self.system.solve(point)[self.target] for point in points], shape)[()]
