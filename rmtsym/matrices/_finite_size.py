"""A system's mean and standard deviation at the sides that a user gives."""

from __future__ import annotations

import warnings
from abc import ABC
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from rmtsym._core.arrays import real_array
from rmtsym._core.errors import InvalidValueError
from rmtsym._core.exact import listed, substitution
from rmtsym._core.exported import checked_values
from rmtsym._core.progress import progress
from rmtsym._core.types import Numbers
from rmtsym._nodes.covariance_arrays import Frozen
from rmtsym._nodes.node import Values
from rmtsym.laws import Law
from rmtsym.matrices._corrections import Corrections
from rmtsym.matrices._problem import Problem
from rmtsym.matrices._targets import Targets
from rmtsym.matrices._types import Inputs
from rmtsym.matrices._values import Data, checked_data, implied_sides, own_values, require_shapes

_LEAST_GAP = 4  # the samples between the sides and a threshold, below which the series fails
# The most that the bias of a trace may be, over its limit, once the radius is past ½ or 0.7. Beside
# a pole, a bias of a tenth means a deviation that is off by a fifth.
_MOST_BIAS, _MOST_BIAS_AT_A_POLE = 0.25, 0.09


@dataclass(frozen=True)
class Source:
    """The targets as they were written, and each ratio of sides after its value."""

    formulas: tuple[tuple[sp.Symbol, sp.Expr], ...]
    ratios: tuple[tuple[sp.Expr, sp.Expr], ...]

    @cached_property
    def targets(self) -> Targets:
        """Read at the actual sizes, where no term of lower order is dropped."""
        return Targets(dict(self.formulas), None, at_actual_sizes=True)

    def __getstate__(self) -> dict[str, Any]:
        return {"formulas": self.formulas, "ratios": self.ratios}

    def completed(self, numbers: Values) -> dict[sp.Symbol, sp.Expr]:
        """With whichever sides or ratios follow from the others."""
        equations = [(ratio - value).xreplace(numbers) for value, ratio in self.ratios]
        for (value, ratio), equation in zip(self.ratios, equations, strict=True):
            if equation.is_number and abs(equation) > 1e-9 * ratio.xreplace(numbers):
                raise InvalidValueError(
                    f"the system has {ratio} = {value.xreplace(numbers)}, and these sides make it "
                    f"{ratio.xreplace(numbers)}. Leave one of them out, or derive it with a symbol."
                )
        solutions = sp.solve([e for e in equations if e.free_symbols], dict=True)
        return {**numbers, **{s: v for own in solutions[:1] for s, v in own.items() if v.is_number}}


class FiniteSize(ABC):
    _problem: Problem
    _source: Source
    _values: tuple[tuple[sp.Symbol, sp.Expr], ...]
    _data: tuple[tuple[sp.MatrixSymbol, Frozen | Law], ...]

    def mean(self, values: Inputs | None = None) -> dict[sp.Symbol, Numbers]:
        """The expected value of each target at some sides: its limit, and the bias of order 1/n.

        For a normalised trace the error that is left is of order 1/n². The bias is the sum of the
        pencil's Möbius diagrams, which is an argument and no proof. It holds for Gaussian entries.

        Parameters
        ----------
        values : dict, optional
            As for `solve`, and with the sides themselves, as in ``{d: 20, n: 40, ridge: 0.5}``. A
            side may be left out if the ratios fix it.

        Returns
        -------
        dict
            The expected value of each target.

        Raises
        ------
        NoClosedFormError
            If there is a Haar matrix or an activation, or an invariant matrix that has random
            eigenvalues or meets another matrix that is not Gaussian.
        ValueError
            If a value is missing or unfit, or an inverse is singular.

        Warns
        -----
        UserWarning
            If the sides are too near a threshold for one correction to be enough.

        Examples
        --------
        >>> import sympy as sp, rmtsym as rmt
        >>> c, d, n, t = sp.symbols("c d n t")
        >>> X = rmt.GaussianMatrix("X", n, d)
        >>> system = rmt.derive({t: sp.Trace((X.T @ X / n) ** 2) / d}, {d / n: c})
        >>> system.solve({c: 0.5}), round(system.mean({d: 20, n: 40})[t], 12)
        ({t: 1.5}, 1.525)
        """
        return self._at_sides(values, "mean")

    def std(self, values: Inputs | None = None) -> dict[sp.Symbol, Numbers]:
        """The standard deviation of each target from one draw to the next, to leading order.

        It is of order 1/n for a normalised trace, and 1/√n for a form in vectors. The variance is
        the sum of the pencil's ring diagrams.

        Parameters
        ----------
        values : dict, optional
            As for `mean`.

        Returns
        -------
        dict
            The standard deviation of each target.

        Raises
        ------
        NoClosedFormError, ValueError
            As for `mean`.

        Examples
        --------
        >>> import sympy as sp, rmtsym as rmt
        >>> d, n, t = sp.symbols("d n t")
        >>> X = rmt.GaussianMatrix("X", n, d)
        >>> round(rmt.derive({t: sp.Trace(X.T @ X / n) / d}, {d / n: 0.5}).std({d: 20})[t], 12)
        0.05
        """
        return self._at_sides(values, "std")

    def _at_sides(self, values: Any, moment: str) -> dict[sp.Symbol, Any]:
        problem, matrices = self._source.targets.problem, self._source.targets.matrices
        fixed = {
            m: f for m, f in zip(matrices, problem.written.factors, strict=True) if not f.is_random
        }
        needed, earlier = problem.parameters, dict(self._values)
        symbols = needed | sp.Tuple(*self._source.ratios, *earlier.values()).free_symbols
        given = own_values({} if values is None else values, [*symbols, *fixed])
        data = dict(self._data) | {
            m: checked_data(m, fixed[m], given.pop(m)) for m in fixed if m in given
        }
        given = {s: size for s, size in implied_sides(data).items() if s in symbols} | given
        for symbol in given.keys() & earlier.keys():
            if not np.array_equal(
                real_array(given[symbol], str(symbol)),
                earlier[symbol].is_number and float(earlier[symbol]),
            ):
                raise InvalidValueError(
                    f"{symbol} has the value {earlier[symbol]} already. Leave it out of values."
                )
        arrays = {s: real_array(v, str(s)) for s, v in given.items() if np.iterable(v)}
        _, shape = checked_values(tuple(arrays), [*arrays.values()])
        found = {target: np.empty(shape) for target, _ in problem.targets}
        for case in progress([*np.ndindex(shape)], moment):
            own = given | {s: np.broadcast_to(array, shape)[case] for s, array in arrays.items()}
            numbers = _exactly(own, symbols, problem.structural_symbols)
            numbers = self._source.completed(
                numbers | {s: v.xreplace(numbers) for s, v in earlier.items()}
            )
            if missing := {s for s in needed if not numbers.get(s, s).is_number} | (
                fixed.keys() - data.keys()
            ):
                raise InvalidValueError(
                    f"{moment} has no values for {listed(missing)}. Add a number for each."
                )
            require_shapes(data, numbers)
            corrections = Corrections(problem, numbers, by_factor(matrices, data))
            for target, moments in corrections.targets.items():
                found[target][case] = getattr(moments, moment)
            _warn_near_a_threshold(corrections)
        return {target: own if shape else float(own) for target, own in found.items()}


def _exactly(given: dict, symbols: set[sp.Symbol], sides: set[sp.Symbol]) -> dict:
    """Any symbol but a side may be 0, even if it is declared positive."""
    zeros = {s: sp.S.Zero for s, v in given.items() if s not in sides and np.array_equal(v, 0)}
    return substitution({s: v for s, v in given.items() if s not in zeros}, symbols) | zeros


def by_factor(matrices: tuple[sp.MatrixSymbol, ...], data: Data) -> dict[int, Frozen | Law]:
    return {k: data[matrix] for k, matrix in enumerate(matrices) if matrix in data}


def _warn_near_a_threshold(own: Corrections) -> None:
    most = _MOST_BIAS_AT_A_POLE if own.radius > 0.7 else _MOST_BIAS
    is_biased = (np.abs(own.biases) > most * np.abs(own.limits)).any()
    if own.radius > 0.5 and (is_biased or max(own.sides) * (1 - own.radius) < _LEAST_GAP):
        warnings.warn(
            "these sides are so near a threshold, or an edge of a spectrum, that the first "
            "correction is not enough, and the true moments may be infinite. Use larger sides or a "
            "larger ridge, or simulate.",
            stacklevel=4,
        )
