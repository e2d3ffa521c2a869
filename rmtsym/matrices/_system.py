"""Some traces of matrix expressions: their theorem, their values and their simulation."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import sympy as sp

from rmtsym._core.arrays import real_array
from rmtsym._core.errors import (
    InvalidValueError,
    shown,
)
from rmtsym._core.exact import assignments, listed, substitution
from rmtsym._core.exported import checked_arguments, checked_values
from rmtsym._core.model import Correction, Model, Rule
from rmtsym._core.printing import plain
from rmtsym._core.types import Numbers, Seed, Values
from rmtsym._nodes.covariance_arrays import Frozen
from rmtsym.laws import Law
from rmtsym.matrices._equivalents.source import module_source
from rmtsym.matrices._evaluation import Evaluation
from rmtsym.matrices._finite_size import FiniteSize, Source
from rmtsym.matrices._problem import Problem
from rmtsym.matrices._simulation import AtActualSizes, InTheLimit, Simulation
from rmtsym.matrices._statement import Statement
from rmtsym.matrices._types import Inputs
from rmtsym.matrices._values import checked_data, implied_sides, own_values


@dataclass(frozen=True, eq=False, repr=False)
class System(Statement, FiniteSize, Model):
    """What `derive` returns: the theorem for some targets, and their values.

    The theorem is in `formulas`, `fixed_point` and `definitions`, and `latex` typesets it. `solve`
    gives numbers, and `rmtsym.verify` checks them against draws of the matrices.

    Other Parameters
    ----------------
    _problem, _source, _no_limit, _values, _data : object
        Private state, which `derive` and `subs` fill in. Do not call this class directly.

    Examples
    --------
    >>> import sympy as sp, rmtsym as rmt
    >>> d, n, ridge, t = sp.symbols("d n ridge t", positive=True)
    >>> Sigma = rmt.CovarianceMatrix("Sigma", d)
    >>> X = rmt.GaussianMatrix("Z", n, d) @ sp.sqrt(Sigma)
    >>> Q = (X.T @ X / n + ridge * sp.Identity(d)).inv()
    >>> system = rmt.derive({t: sp.Trace(Q)})
    >>> system.formulas, system.fixed_point
    ({t: (d - df1)/ridge}, [Eq(kappa - ridge, df1*kappa/n)])
    >>> print(f"{system.solve({Sigma: [1, 4], n: 4, ridge: 1})[t]:.4f}")
    0.8445
    """

    _problem: Problem
    _source: Source
    _no_limit: str = ""  # why, if the leading order of a target cancels
    _values: tuple[tuple[sp.Symbol, sp.Expr], ...] = ()
    _data: tuple[tuple[sp.MatrixSymbol, Frozen | Law], ...] = ()

    _rules: ClassVar[Mapping[str, Rule]] = {}
    _plotted: ClassVar[tuple[str, ...]] = ()

    def __getstate__(self) -> dict[str, Any]:
        return self._fields

    # ---- Values

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        """The parameters and the deterministic matrices that have no values yet."""
        given = dict(self._values)
        own = set().union(*(given.get(s, s).free_symbols for s in self._problem.parameters))
        return own | (self._problem.equivalents.fixed.keys() - dict(self._data).keys())

    def _own(self, values: Any, new: Any = None) -> dict[Any, Any]:
        """At the actual sizes, a dict may hold values for other expressions too."""
        if self._problem.unit is not None:
            return dict(assignments(values, new))
        shown_sides = implied_sides(dict(self._data))
        given = own_values(values, {*self.free_symbols, *shown_sides}, new)
        repeated = {
            s for s, size in shown_sides.items() if s in given and np.array_equal(given[s], size)
        }
        return {key: value for key, value in given.items() if key not in repeated}

    def subs(self, values: Inputs | sp.Symbol, new: Law | Values | None = None) -> Self:
        """The system with values for its parameters and matrices, put in simultaneously.

        Parameters
        ----------
        values : dict or sympy.Symbol
            A value for each of some symbols, or one symbol whose value is ``new``. A matrix takes
            what it takes in `solve`, and a parameter takes one number or formula.
        new : number or sympy.Expr, optional
            The value of that one symbol.

        Returns
        -------
        System
            The system at these values. Symbols that got no value stay.

        Raises
        ------
        ValueError
            If a value is unfit, or holds a symbol with the name of a target or an unknown.

        Examples
        --------
        >>> import sympy as sp, rmtsym as rmt
        >>> c, d, n, t = sp.symbols("c d n t")
        >>> X = rmt.GaussianMatrix("X", n, d)
        >>> system = rmt.derive({t: sp.Trace((X.T @ X / n) ** 2) / d}, {d / n: c})
        >>> system.subs(c, 2).solve()
        {t: 3.0}
        """
        problem, given, data = self._problem, self._own(values, new), dict(self._data)
        for matrix, factor in problem.equivalents.fixed.items():
            if matrix in given:
                data[matrix] = checked_data(matrix, factor, given.pop(matrix))
        # A positive symbol may be 0, which stands for the limit from above.
        free, sides = self.free_symbols, problem.structural_symbols if problem.unit else set()
        zeros = {
            s: sp.S.Zero
            for s in given.keys() & free - sides
            if s.is_positive and np.array_equal(given[s], 0)
        }
        numbers = substitution({s: v for s, v in given.items() if s not in zeros}, free) | zeros
        numbers = {s: size for s, size in implied_sides(data).items() if s in free} | numbers
        own, old = {target.name for target in self.targets}, dict(self._values)
        for symbol in set().union(*(value.free_symbols for value in numbers.values())):
            if symbol.name in own or re.fullmatch(r"u\d+", symbol.name):
                raise InvalidValueError(
                    f"{symbol} is the name of an unknown of the system. Use another symbol."
                )
        merged = {s: old.get(s, s).xreplace(numbers) for s in sorted(problem.parameters, key=str)}
        if problem.unit is not None:
            problem.written.rebuilt({s: v for s, v in merged.items() if s not in zeros})
        result = replace(
            self,
            _values=tuple((s, v) for s, v in merged.items() if s != v),
            _data=tuple(sorted(data.items(), key=lambda item: item[0].name)),
        )
        if data and not result.free_symbols:
            result._evaluation.parameters({})  # which checks the shapes
        return result

    @cached_property
    def _evaluation(self) -> Evaluation:
        self._require_limit()
        return Evaluation(self._problem, dict(self._values), dict(self._data))

    def _parted(
        self, values: Any, caller: str, *free: sp.Symbol
    ) -> tuple[Evaluation, dict[sp.Symbol, Any]]:
        """What evaluates the system with the matrices among some values, and the other values."""
        given = self._own({} if values is None else values)
        scalars = (key for key in self.free_symbols & given.keys() if not key.is_Matrix)
        arrays = {s: real_array(given.pop(s), str(s)) for s in [*scalars] if np.iterable(given[s])}
        system = self.subs(given) if given else self
        if missing := system.free_symbols - {*arrays, *free}:
            raise InvalidValueError(
                f"{caller} needs numbers, but has no values for the symbols {listed(missing)}. Add "
                f"them to values."
            )
        return system._evaluation, arrays

    def solve(self, values: Inputs | None = None) -> dict[sp.Symbol, Numbers]:
        """Each target on the physical branch, given values for the symbols that are left.

        Parameters
        ----------
        values : dict, optional
            For each parameter a real number, or an array: arrays broadcast. A ridge of 0 is the
            limit from above. For each deterministic matrix an array with two axes, its diagonal,
            or a Law if the result needs no eigenvectors. Arrays tell their own sides.

        Returns
        -------
        dict
            Each target's value, with an estimated relative error below 1e-6, and usually at the
            level of round-off. A target that cannot be told from 0 is exactly 0. One that diverges
            as a ridge tends to 0 is infinite, except at a single point of a system with ratios.

        Raises
        ------
        ValueError
            If a value is missing or unfit, an inverse is singular, or a target divides by 0.
        ConvergenceError
            If cancellation leaves a target less accurate than that.

        Examples
        --------
        >>> import sympy as sp, rmtsym as rmt
        >>> d, n, ridge, t = sp.symbols("d n ridge t")
        >>> X = rmt.GaussianMatrix("X", n, d)
        >>> W = X.T @ X / n
        >>> Q = (W + ridge * sp.Identity(d)).inv()
        >>> system = rmt.derive({t: sp.Trace(Q @ W @ Q) / d}, {d / n: 2})
        >>> round(system.solve({ridge: 1e-11})[t], 9)
        0.5
        >>> system.solve({ridge: [0, 1]})[t].round(9)
        array([0.5       , 0.10355339])
        """
        evaluation, arrays = self._parted(values, "solve")
        return evaluation.solve(arrays)

    def solve_fixed_point(self, values: Inputs | None = None) -> dict[sp.Symbol, Numbers]:
        """The physical solution of the `fixed_point`, such as the effective ridge κ.

        Parameters
        ----------
        values : dict, optional
            As for `solve`.

        Returns
        -------
        dict
            The value of each of the `unknowns`, except those of linear equations. At a ridge of 0
            it is their value at a ridge that is too small to matter.

        Examples
        --------
        >>> import sympy as sp, rmtsym as rmt
        >>> d, n, ridge, t = sp.symbols("d n ridge t")
        >>> Sigma = rmt.CovarianceMatrix("Sigma", d)
        >>> X = rmt.GaussianMatrix("Z", n, d) @ sp.sqrt(Sigma)
        >>> system = rmt.derive({t: sp.Trace((X.T @ X / n + ridge * sp.Identity(d)).inv())})
        >>> (kappa,) = system.unknowns
        >>> system.solve_fixed_point({Sigma: [1, 4], n: 1, ridge: [0, 1]})[kappa].round(9)
        array([2.        , 3.71358466])
        """
        evaluation, arrays = self._parted(values, "solve_fixed_point")
        return evaluation.unknowns(self._stated_problem, arrays)

    def minimize(
        self, target: sp.Symbol | str, parameter: sp.Symbol, values: Inputs | None = None
    ) -> dict[sp.Symbol, Numbers]:
        """The value of one parameter at which a target is least, such as the best ridge.

        Parameters
        ----------
        target : sympy.Symbol or str
            One of the `targets`, or its name.
        parameter : sympy.Symbol
            The symbol to vary. It is searched from 0 up, within sixty decades of the start. The
            search goes on below 0 if the target falls that way, unless the symbol is declared
            positive.
        values : dict, optional
            As for `solve`. A value for the parameter is a start, from which the search goes
            downhill. With none it goes from the lowest point of a grid.

        Returns
        -------
        dict
            The best value of the parameter and the least of the target, in the shape that the
            other parameters broadcast to.

        Raises
        ------
        ValueError
            If the target keeps falling as the parameter grows or as a side shrinks, or for any
            reason that `solve` has.

        Examples
        --------
        >>> import sympy as sp, rmtsym as rmt
        >>> c, d, n, ridge, risk = sp.symbols("c d n ridge risk", positive=True)
        >>> X = rmt.GaussianMatrix("X", n, d)
        >>> Q = (X.T @ X / n + ridge * sp.Identity(d)).inv()
        >>> error = ridge**2 * sp.Trace(Q**2) / d + sp.Trace(Q @ X.T @ X @ Q) / n**2
        >>> best = rmt.derive({risk: error}, {d / n: c}).minimize(risk, ridge, {c: 2})
        >>> round(best[ridge], 7), round(best[risk], 7)
        (2.0, 0.7807764)
        """
        target, given = self._target(target), self._own({} if values is None else values)
        if parameter not in self.free_symbols or parameter.is_Matrix:
            scalars = [s for s in self.free_symbols if not s.is_Matrix]
            raise InvalidValueError(
                f"parameter must be one of {listed(scalars)}, got {shown(parameter)}."
            )
        start = given.pop(parameter, None)
        evaluation, arrays = self._parted(given, "minimize", parameter)
        return evaluation.minimize(target, parameter, arrays, start)

    def _target(self, target: Any) -> sp.Symbol:
        names = {name: t for t in self.targets for name in (t, t.name)}
        if not isinstance(target, str | sp.Symbol) or target not in names:
            raise InvalidValueError(f"target must be one of {self.targets}, got {shown(target)}.")
        return names[target]

    # ---- Export

    def lambdify(
        self, target: sp.Symbol | str, arguments: Sequence[sp.Symbol]
    ) -> Callable[..., Numbers]:
        """One target, as a numpy function that broadcasts over the parameters.

        Parameters
        ----------
        target : sympy.Symbol or str
            One of the `targets`, or its name.
        arguments : sequence of sympy.Symbol
            All of `free_symbols`, in the order that the function takes them. Give deterministic
            matrices their values with `subs` first.

        Returns
        -------
        callable
            It calls `solve`, and so has the same accuracy and the same refusals.

        Raises
        ------
        ValueError
            If ``target`` is unknown, or ``arguments`` are not the system's symbols.

        Examples
        --------
        >>> import sympy as sp, rmtsym as rmt
        >>> c, d, n, t = sp.symbols("c d n t")
        >>> X = rmt.GaussianMatrix("X", n, d)
        >>> system = rmt.derive({t: sp.Trace((X.T @ X / n) ** 2) / d}, {d / n: c})
        >>> system.lambdify(t, [c])([0.5, 2]).round(9)
        array([1.5, 3. ])
        """
        target = self._target(target)
        return _ExportedSystem(
            self, target, checked_arguments(arguments, self.free_symbols, "system")
        )

    def to_source(self) -> str:
        """A Python module that solves the system with numpy alone.

        Returns
        -------
        str
            Its function ``solve`` takes each parameter and matrix by name, and returns each target
            by name. It is the code that `solve` runs on arrays, with the same checks. Values that
            `subs` has given are written into it.

        Raises
        ------
        NoClosedFormError
            If the law of an invariant matrix still has symbols.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> d, n, t = sp.symbols("d n t")
        >>> X = rmt.GaussianMatrix("Z", n, d) @ sp.sqrt(rmt.CovarianceMatrix("Sigma", d))
        >>> module = {}
        >>> exec(rmt.derive({t: sp.Trace((X.T @ X).inv())}).to_source(), module)
        >>> print(module["solve"](Sigma=[1, 2, 4], n=10)["t"].round(12))
        0.25
        """
        return module_source(*self._evaluation.exported())

    # ---- Simulation

    def simulate(self, n: int | None = None, rng: Seed = None) -> dict[str, Numbers]:
        """Measure each target on one draw of the expressions themselves.

        Parameters
        ----------
        n : int, optional
            The largest side. A system with deterministic matrices is drawn at its own sizes.
        rng : int or numpy.random.Generator, optional
            The seed or the generator. By default each call draws afresh.

        Returns
        -------
        dict
            The value of each target, by its name.

        Raises
        ------
        ValueError
            If the system still has symbols.

        Examples
        --------
        >>> import sympy as sp, rmtsym as rmt
        >>> c, d, n, t = sp.symbols("c d n t")
        >>> X = rmt.GaussianMatrix("X", n, d)
        >>> system = rmt.derive({t: sp.Trace((X.T @ X / n) ** 2) / d}, {d / n: c})
        >>> print(f"{system.subs(c, 0.5).simulate(400, rng=0)['t']:.1f}")
        1.5
        """
        return super().simulate(self._size if n is None else n, rng)

    @cached_property
    def _simulation(self) -> Simulation:
        self._require_numbers("a simulation")
        arguments = self._problem, dict(self._values), self._evaluation.changed
        return (
            InTheLimit(*arguments)
            if self._problem.unit
            else AtActualSizes(*arguments, dict(self._data))
        )

    def _theory(self) -> dict[str, Any]:
        return {target.name: value for target, value in self.solve().items()}

    def _simulate(self, n: int, rng: np.random.Generator) -> dict[str, Any]:
        return self._simulation.simulate(n, rng)

    def _allowance(self, name: str, theory: float, n: int) -> float:
        return self._simulation.allowance(name, theory, n)

    def _correction(self, name: str, n: int) -> Correction | None:
        return self._simulation.corrections(n).get(name)

    def _scale(self, name: str) -> float | None:
        return self._simulation.scales.get(name)

    def _work(self, n: int) -> float:
        return self._simulation.work(n)

    @property
    def _size(self) -> int:  # type: ignore[override]
        return self._simulation.size

    @property
    def _trials(self) -> int:  # type: ignore[override]
        return self._simulation.trials

    # ---- Display

    def __repr__(self) -> str:
        data = (
            f"{m} = [{' × '.join(map(str, v.array.shape))} array]"
            if isinstance(v, Frozen)
            else f"{m} = {v}"
            for m, v in self._data
        )
        values = ", ".join([*data, *(f"{s} = {plain(v)}" for s, v in self._values)])
        return f"System({', '.join(map(str, self.targets))}{f'; {values}' * bool(values)})"


@dataclass(frozen=True)
class _ExportedSystem:
    system: System
    target: sp.Symbol
    symbols: tuple[sp.Symbol, ...]

    def __call__(self, *values: Any) -> Any:
        arrays, _ = checked_values(self.symbols, values)
        return np.asarray(
            self.system.solve(dict(zip(self.symbols, arrays, strict=True)))[self.target]
        )[()]
