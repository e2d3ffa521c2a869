"""The theorem that a `System` states: its formulas, polynomial equations and pencil."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property

import sympy as sp

from rmtsym._algebra.pencil import Pencil
from rmtsym._core.errors import (
    ConvergenceError,
    InvalidValueError,
    NoClosedFormError,
    RmtsymError,
)
from rmtsym._core.printing import latex, plain
from rmtsym.matrices._equations import Equations, equations
from rmtsym.matrices._equivalents.network import MAX_NODES
from rmtsym.matrices._equivalents.theorem import Theorem
from rmtsym.matrices._hypotheses import Activations
from rmtsym.matrices._problem import Problem
from rmtsym.matrices._stated import Stated

_DECIMAL = 10**340  # a multiple of the denominator of any float's decimal


class Statement(Stated):
    """The part of `System` that gives formulas, and displays them."""

    _problem: Problem
    _no_limit: str
    _values: tuple[tuple[sp.Symbol, sp.Expr], ...]

    @property
    @abstractmethod
    def free_symbols(self) -> set[sp.Symbol]: ...

    @abstractmethod
    def solve(self) -> Mapping[sp.Symbol, object]: ...

    @property
    def targets(self) -> list[sp.Symbol]:
        """The symbols of the traces."""
        return [target for target, _ in self._problem.targets]

    def _require_limit(self) -> None:
        if self._no_limit:
            raise InvalidValueError(self._no_limit)

    @property
    def formulas(self) -> dict[sp.Symbol, sp.Expr]:
        """Each target in the parameters, the `unknowns` and the `definitions`.

        Returns
        -------
        dict

        Examples
        --------
        >>> import rmtsym as rmt
        >>> d, n, t = sp.symbols("d n t")
        >>> X = rmt.GaussianMatrix("Z", n, d) @ sp.sqrt(rmt.CovarianceMatrix("Sigma", d))
        >>> system = rmt.derive({t: sp.Trace((X.T @ X).inv())})
        >>> system.formulas, system.definitions
        ({t: t1/(-d + n)}, {t1: Trace(Sigma**(-1))})
        """
        return dict(self._theorem.formulas)

    @cached_property
    def _stated_problem(self) -> Problem:
        """Values are left out if they could change the theorem's form, as a ridge of 0 would."""
        self._require_limit()
        early = {s: v for s, v in self._values if v != 0 and self._problem.unit is not None}
        return self._problem.rebuilt(early) if early else self._problem

    @cached_property
    def _theorem(self) -> Theorem:
        if self._problem.is_algebraic and self._values and not self.free_symbols:
            with suppress(ConvergenceError):
                self.solve()  # where an inverse is singular, the formulas would mean nothing
        theorem = self._stated_problem.equivalents.theorem.preceded(
            self._stated_problem.activations.definitions
        )
        late = {s: v for s, v in self._values if s in self._stated_problem.parameters}
        shapes = sp.Tuple(*(side for matrix in self._problem.matrices for side in matrix.shape))
        for symbol in late.keys() - shapes.free_symbols:
            with suppress(ValueError):  # an inverse of 0
                other = theorem.replaced({symbol: late[symbol]})
                theorem = theorem if sp.Tuple(*other.parts).has(sp.zoo, sp.nan) else other
        return theorem

    @property
    def _subjects(self) -> Mapping[sp.Symbol, str]:
        return {target: latex(target) for target in self.targets}

    @property
    def _relation(self) -> str:  # type: ignore[override]
        return r"\simeq" if self._problem.unit is None else "="

    @property
    def _equations(self) -> Equations:
        self._require_limit()
        if not self._problem.is_algebraic:
            raise NoClosedFormError(
                "a system with deterministic matrices, vectors or determinants has no polynomial "
                "equations. Use its fixed_point, definitions and formulas."
            )
        given = dict(self._values)
        own = self._problem.activations.rebuilt(given).closed_forms
        values = ((s, v) for s, v in (given | own).items() if s in self._problem.free_symbols)
        return equations(self._problem, tuple(values))

    @property
    def _activations(self) -> Activations:
        return self._problem.activations

    @property
    def equations(self) -> list[sp.Expr]:
        """Polynomials in the targets and any `auxiliary` unknowns, which are 0 at the solution.

        Where the targets follow different equations in different ranges of the parameters, these
        are their products. Once `subs` has given all the values, only the right factors are left.

        Raises
        ------
        NoClosedFormError
            If there are deterministic matrices, vectors or determinants. See `fixed_point`.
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
        return list(self._equations.polynomials)

    @property
    def auxiliary(self) -> list[sp.Symbol]:
        """The unknowns that are left because eliminating them would make the equations too long."""
        return list(self._equations.auxiliary)

    @property
    def pencil(self) -> sp.ImmutableMatrix:
        """A block matrix, linear in the random ones, whose inverse holds the traces.

        A number stands for that multiple of an identity.
        """
        problem, traces = self._problem, self._problem.linear
        sides = [(factor.rows, factor.columns) for factor in traces.factors]
        is_own = problem.is_algebraic and problem.traces is traces
        pencil = (
            traces.pencil if is_own else Pencil(traces.words, traces.spaces, sides, limit=MAX_NODES)
        )
        entries, unit = sp.zeros(pencil.size), problem.unit or 1
        for place, value in pencil.constant.items():
            entries[place] = value
        for row, column, letter, weight in pencil.edges:
            name = problem.matrices[letter.index].name + "^T" * letter.transposed
            matrix = sp.Symbol(name, commutative=False) ** (
                sp.S.Half if letter.index in pencil.rooted or letter.root else 1
            )
            is_scaled = traces.factors[letter.index].grows
            own = letter.function(matrix) if letter.function else matrix
            entries[row, column] -= weight * own / (sp.sqrt(unit) if is_scaled else 1)
        return sp.ImmutableMatrix(entries.xreplace(dict(self._values)))

    def _repr_latex_(self) -> str | None:
        """The theorem, and then any polynomial equations."""
        displays = []
        with suppress(RmtsymError):
            displays.append(self.latex())
        with suppress(RmtsymError):
            unknowns = [*self.targets, *self.auxiliary]
            lines = [rf"0 &= {latex(sp.collect(_shortest(e), unknowns))}" for e in self.equations]
            displays.append(r"\begin{aligned}" + r" \\ ".join(lines) + r"\end{aligned}")
        return "\n\n".join(f"$${display}$$" for display in displays) or None


def _shortest(equation: sp.Expr) -> sp.Expr:
    """The multiple that prints shortest. It undoes the clearing of a long decimal's denominator."""
    sizes = {abs(c) for c in equation.as_coefficients_dict().values()}
    denominators = sorted(s for s in sizes if s.is_Integer and s > 10**6 and _DECIMAL % s == 0)
    multiples = (sp.expand(equation / s) for s in denominators)
    return min([equation, *multiples], key=lambda multiple: len(plain(multiple)))
