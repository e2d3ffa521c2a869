"""The values of a problem's targets, by whichever route suits the request.

One point of a limit of traces goes to the pencil, which works from the exact parameters in 120
digits. Everything else goes to the program of the deterministic equivalent, which takes all its
cases at once. Where that fails on a limit of traces, the pencil gets a second try.
"""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from rmtsym._core.arrays import real_array
from rmtsym._core.errors import InvalidValueError, RmtsymError
from rmtsym._core.exact import exact, substitution
from rmtsym._core.exported import checked_values
from rmtsym._core.lambdify import vectorised
from rmtsym._nodes.node import Values
from rmtsym._numerics.equivalents.targets import refusal
from rmtsym.matrices._equivalents.program import Program
from rmtsym.matrices._equivalents.solving import Bound
from rmtsym.matrices._minimum import minimum
from rmtsym.matrices._problem import Problem
from rmtsym.matrices._values import Data

Arrays = Mapping[sp.Symbol, np.ndarray]


class Evaluation:
    """A problem with some of its values. The rest come as arrays."""

    def __init__(self, problem: Problem, values: Values, data: Data) -> None:
        self._formulas = formulas = {
            symbol: value for symbol, value in values.items() if value.free_symbols
        }
        self._problem = problem.rebuilt(formulas) if formulas else problem
        self._numbers = {s: value for s, value in values.items() if s not in formulas}
        self._targets, self._data = [target for target, _ in problem.targets], data

    @cached_property
    def _bound(self) -> Bound:
        return Bound(self._problem.equivalents, self._data)

    def parameters(self, values: Mapping[sp.Symbol, Any]) -> tuple[np.ndarray, tuple[int, ...]]:
        given, symbols = (
            self._completed({**self._numbers, **values}),
            self._problem.equivalents.symbols,
        )
        return self._bound.parameters({s: given[s] for s in symbols if s in given})

    def _completed(self, values: Mapping[sp.Symbol, Any]) -> dict[sp.Symbol, Any]:
        """With the coefficients of any activations."""
        return self._problem.activations.completed(values, self._data)

    def _exact(self, point: Values) -> Values:
        """The same for one point, where a coefficient that has a closed form keeps it."""
        numbers, own = self._completed(point), self._problem.activations.rebuilt(point).closed_forms
        point = {s: own.get(s, exact(numbers[s], s.name)) for s in numbers}
        return {
            symbol: value for symbol, value in point.items() if symbol in self._problem.free_symbols
        }

    def solve(self, arrays: Arrays) -> dict[sp.Symbol, Any]:
        if not arrays:
            return self.changed({})
        return dict(zip(self._targets, self._grid(arrays, raises=True), strict=True))

    def changed(self, change: Values) -> dict[sp.Symbol, Any]:
        """The targets at one point, where some values may differ from the given ones."""
        if not self._problem.is_algebraic:
            return dict(
                zip(self._targets, map(float, self._grid(change, raises=True)), strict=True)
            )
        point = {**self._numbers, **change}
        try:
            return self._problem.solved(self._exact(point))
        except InvalidValueError:  # an inverse may be singular at a ridge of 0, and have a limit
            if 0 in point.values():
                with suppress(RmtsymError):
                    found = self._bound.evaluated(self.parameters(change)[0])
                    if found.is_good.all() and np.isfinite(found.values).all():
                        return dict(zip(self._targets, found.values[:, 0].tolist(), strict=True))
            raise

    def unknowns(self, stated: Problem, arrays: Arrays) -> dict[sp.Symbol, Any]:
        """Those of the theorem of this problem, or of an earlier one that it has come from."""
        given = {**self._numbers, **arrays}
        for symbol, formula in self._formulas.items():
            own = sorted(formula.free_symbols, key=sp.default_sort_key)
            given[symbol] = vectorised(own, formula)(*(real_array(given[s], str(s)) for s in own))
        given = self._completed(given) if self._problem.activations.symbols else given
        bound = self._bound if stated is self._problem else Bound(stated.equivalents, self._data)
        return bound.unknowns({symbol: given[symbol] for symbol in stated.equivalents.symbols})

    def _grid(self, values: Mapping[sp.Symbol, Any], raises: bool) -> np.ndarray:
        """The targets along the first axis. Unless it raises, a case that fails is NaN."""
        arrays, shape = checked_values(tuple(values), [*values.values()])
        result = np.full((len(self._targets), int(np.prod(shape))), np.nan)
        if self._problem.is_algebraic:
            self._require_allowed(dict(zip(values, arrays, strict=True)))
        with suppress(*[RmtsymError] * self._problem.is_algebraic):
            parameters, _ = self.parameters(values)
            found = self._bound.evaluated(parameters)
            is_good = found.is_good.all(axis=0)
            result[:, is_good] = found.values[:, is_good]
            if raises and not is_good.all():
                raise refusal(self._bound.program, parameters, found, int(np.argmin(is_good)))
            return (
                result.reshape(-1, *shape) if result.size else result.reshape(len(result), *shape)
            )
        for case in np.flatnonzero(np.isnan(result[0])):
            point = {
                s: np.broadcast_to(a, shape).flat[case] for s, a in zip(values, arrays, strict=True)
            }
            with suppress(*[RmtsymError] * (not raises)):
                own = self.changed({s: exact(value, str(s)) for s, value in point.items()})
                result[:, case] = real_array([*own.values()], "each target")
        return result.reshape(len(result), *shape)

    def _require_allowed(self, arrays: Arrays) -> None:
        """The checks of one value, at both ends of each array."""
        for symbol, array in arrays.items():
            ends = {array.min(), array.max()} if array.size else set()
            if symbol in self._problem.structural_symbols:
                for end in ends:
                    self._problem.written.rebuilt(substitution({symbol: end}, [symbol]))
            for end in ends - {0}:
                substitution({symbol: end}, [symbol])

    def minimize(
        self, target: sp.Symbol, symbol: sp.Symbol, arrays: Arrays, start: Any
    ) -> dict[sp.Symbol, Any]:
        _, shape = checked_values(tuple(arrays), [*arrays.values()])
        start = None if start is None else float(np.median(real_array(start, str(symbol))))
        best, least = np.empty(shape), np.empty(shape)
        for case in np.ndindex(shape):
            others = {s: np.broadcast_to(array, shape)[case] for s, array in arrays.items()}
            best[case], least[case] = self._minimum(target, symbol, others, start)
        return (
            {symbol: best, target: least} if shape else {symbol: float(best), target: float(least)}
        )

    def _minimum(
        self, target: sp.Symbol, symbol: sp.Symbol, others: Arrays, start: float | None
    ) -> tuple[float, float]:
        row, is_side = self._targets.index(target), symbol in self._problem.structural_symbols

        def function(points: np.ndarray) -> np.ndarray:
            values, is_allowed = np.full(len(points), np.nan), (points > 0) | (not is_side)
            values[is_allowed] = self._grid({**others, symbol: points[is_allowed]}, raises=False)[
                row
            ]
            return values

        point = minimum(function, start, not (symbol.is_nonnegative or is_side))
        if np.isinf(point) or (is_side and point == 0):
            raise InvalidValueError(
                f"{target} has no minimum: it keeps falling as {symbol} tends to {point:g}. "
                f"Solve at a {'large' if point else 'small'} value to see its limit, or give "
                f"{symbol} a start in another valley."
            )
        if np.isnan(point):  # it exists nowhere, and solving it somewhere says why
            point = 1.0 if start is None else start
        return point, self._grid({**others, symbol: point}, raises=True)[row]

    def exported(self) -> tuple[Program, dict[str, Any]]:
        """The program, and by name the values that are known. A law takes its own in."""
        inner = set().union(*(law.free_symbols for law in self._problem.equivalents.laws.values()))
        early = {s: value for s, value in self._numbers.items() if s in inner}
        equivalents = (self._problem.rebuilt(early) if early else self._problem).equivalents
        given = self._problem.activations.exported(self._numbers, self._data)
        numbers = {equivalents.names[s]: float(given[s]) for s in equivalents.symbols if s in given}
        return equivalents.writer, numbers | Bound(equivalents, self._data).constants()
