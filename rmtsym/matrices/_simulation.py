"""Draws of a problem's expressions, and how far finite size may move their means."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from rmtsym._algebra import words
from rmtsym._core.errors import InvalidValueError, RmtsymError
from rmtsym._core.exact import exact
from rmtsym._core.model import Correction, Model
from rmtsym._nodes.covariance_arrays import Frozen
from rmtsym._nodes.expressions.factors import Given
from rmtsym._nodes.expressions.traces import Traces
from rmtsym._nodes.node import Values
from rmtsym.matrices._corrections import Corrections
from rmtsym.matrices._finite_size import by_factor
from rmtsym.matrices._problem import Problem
from rmtsym.matrices._values import Data, given_letters

Solve = Callable[[Values], Mapping[sp.Symbol, Any]]  # the theory, with some values changed

_PILOT_SIDE = 400  # up to which the eigenvalues of one more draw cost little
_STEP = 1e-6  # relatively, of a difference quotient
_NEAR_LIMIT = 1e-4  # how close to its limit a target is at the ridge that is drawn in place of 0
_BUDGET, _TRIALS = 5e9, (12, 150)  # the work that the default trials may take, and their range
_MOST_ORDER = 0.15  # the ratio of one order to the last, past which the allowance is kept
_ROUNDING, _CHEAP = 1e-6, 400_000  # the accuracy of `solve`; the entries of a pencil that is cheap
_SAMPLES = 1.5  # real entries act like about one sample fewer


class Simulation(ABC):
    """A problem with all its values. ``size`` is the default of n, the largest side of a draw."""

    size: int
    trials = Model._trials

    def __init__(self, problem: Problem, values: Values, solve: Solve) -> None:
        self._problem, self._values, self._solve = problem, values, solve
        self._known: dict[int, dict[str, Correction]] = {}

    @abstractmethod
    def _draw(self, n: int, rng: np.random.Generator) -> list[Any]:
        """Each word at one draw."""

    @abstractmethod
    def _pilot(self) -> list[Any]:
        """The same for a draw that is cheap, and always the same."""

    @abstractmethod
    def allowance(self, name: str, theory: float, n: int) -> float:
        """How far finite size may move a target's mean."""

    @abstractmethod
    def _at(self, n: int) -> Corrections:
        """The theory of a draw, with its sides as the ratios have them."""

    def corrections(self, n: int) -> dict[str, Correction]:
        """For each target whose first correction is known, cheap, and much larger than the next."""
        if n not in self._known:
            self._known[n] = {}
            with suppress(RmtsymError):
                self._known[n] = dict(self._corrections(n))
        return self._known[n]

    def _corrections(self, n: int) -> Iterator[tuple[str, Correction]]:
        """The bias is measured from the limit of this route, so an error of `solve` still shows."""
        if any(any(factor.finite) for factor in self._problem.written.factors):
            return  # a form in vectors is far from Gaussian, and has another limit in that route
        nominal = self._at(n)
        drawn = replace(nominal, is_drawn=True) if self._problem.unit else nominal
        closeness = 1 / (min(drawn.sides) * (1 - drawn.radius) ** 2)
        for target, (limit, mean, std) in drawn.targets.items():
            size = self.scales.get(target.name) or max(abs(limit), self._largest_terms[target.name])
            first = abs(mean - limit) + std
            # Where nothing fluctuates, only the trials can tell the size of round-off.
            if 0 < _ROUNDING * size < first and (order := closeness + first / size) < _MOST_ORDER:
                remainder = 2 * order * first + _ROUNDING * size + self._ridge_shifts[target.name]
                bias = mean - nominal.targets[target].limit
                yield target.name, Correction(bias, std * (1 + 2 * order), remainder)

    def work(self, n: int) -> float:
        return float(n) ** 3

    def simulate(self, n: int, rng: np.random.Generator) -> dict[str, Any]:
        return self._targets(self._problem.measured(self._draw(n, rng)))

    def _targets(self, means: Sequence[Any]) -> dict[str, Any]:
        return {t.name: v for t, v in self._problem.evaluated(means, self._drawn_values).items()}

    @cached_property
    def _traces(self) -> Traces:
        return self._problem.written.rebuilt(self._drawn_values)

    @cached_property
    def _drawn_values(self) -> Values:
        """A ridge of 0 becomes the largest that is as good, since an inverse may need one."""
        inside = (
            p
            for w in self._problem.written.words
            for p in words.parts(w)
            if isinstance(p, words.Inverted)
        )
        zeros = {s for p in inside for s in words.free_symbols(p) if self._values[s] == 0}
        for power in range(2, 30) if zeros else ():
            with suppress(RmtsymError):
                change = dict.fromkeys(zeros, sp.Rational(1, 10**power))
                near, limits = self._solve(change), self._limits
                scale = max(map(abs, limits.values())) or 1e-6
                if all(
                    abs(near[t] - v) <= _NEAR_LIMIT * (abs(v) or _NEAR_LIMIT * scale)
                    for t, v in limits.items()
                ):
                    return {**self._values, **change}
        return self._values

    @cached_property
    def _ridge_shifts(self) -> dict[str, float]:
        """Twice what the ridge that is drawn in place of 0 adds to each target."""
        values = self._drawn_values
        change = {s: v for s, v in values.items() if v != self._values[s]}
        near = self._solve(change) if change else self._limits
        return {t.name: 2 * abs(near[t] - limit) for t, limit in self._limits.items()}

    @cached_property
    def _limits(self) -> Mapping[sp.Symbol, Any]:
        return self._solve({})

    def _means(self, drawn: Sequence[Any]) -> np.ndarray:
        """The means in the limit, as well as they are known."""
        return np.real(self._problem.measured(drawn))

    @cached_property
    def _largest_terms(self) -> dict[str, float]:
        """The size of each target before anything cancels, which its correction follows.

        It is the most that the target moves, to first order, if one trace grows by the mean modulus
        of its eigenvalues. One draw shows how far that mean exceeds the trace.
        """
        drawn, problem = self._pilot(), self._problem
        spectra = [np.linalg.eigvals(np.atleast_2d(matrix)) for matrix in drawn]
        terms = [
            np.log(np.abs(x)) if name in problem.determinants else x
            for name, x in zip(problem.names, spectra, strict=True)
        ]
        means = self._means(drawn)
        sizes = np.abs(means) + [np.abs(x).mean() - abs(x.mean()) for x in terms]
        start, *moved = (self._targets(means + _STEP * step) for step in (0, *np.diag(sizes)))
        return {name: max(abs(at[name] - start[name]) for at in moved) / _STEP for name in start}

    @cached_property
    def scales(self) -> dict[str, float]:
        """For each target with the limit 0, how far it moves if no eigenvalues cancel in a trace.

        One trace at a time, and then all, grow by the root mean square singular value in one draw.
        """
        if not (zeros := [target.name for target, value in self._limits.items() if not value]):
            return {}
        matrices = [np.atleast_2d(matrix) for matrix in self._pilot()]
        means = np.array(self._problem.measured(matrices))
        steps = np.copysign([np.linalg.norm(m) / len(m) ** 0.5 for m in matrices], means.real)
        start, *moved = (self._targets(means + step) for step in (0, steps, *np.diag(steps)))
        return {name: max(abs(at[name] - start[name]) for at in moved) for name in zeros}


class InTheLimit(Simulation):
    """The sides keep their ratios, and may have any size."""

    def __init__(self, problem: Problem, values: Values, solve: Solve) -> None:
        super().__init__(problem, values, solve)
        sides = (side for factor in problem.written.factors for side in factor.sides())
        self._shares = [float(s.size.xreplace(values)) for s in sides if not s.is_finite] or [1.0]
        self._aspect = max(self._shares) / min(self._shares)
        self.size = int(np.clip(40 * self._aspect, Model._size, 2000))

    def _draw(self, n: int, rng: np.random.Generator) -> list[Any]:
        return self._traces.draw(n / max(self._shares), rng, "gaussian")

    def _pilot(self) -> list[Any]:
        side = np.clip(_PILOT_SIDE / self._aspect, 8, 40)  # the range that `verify` simulates
        return self._traces.draw(side / min(self._shares), np.random.default_rng(0), "gaussian")

    def _at(self, n: int) -> Corrections:
        return Corrections(self._problem, self._drawn_values, {}, n / max(self._shares))

    def _means(self, drawn: Sequence[Any]) -> np.ndarray:
        is_plain = self._problem.is_algebraic and not self._problem.activations.symbols
        if is_plain and (accurate := self._problem.traces.rebuilt(self._drawn_values).accurate()):
            return np.array([complex(value).real for value in accurate.values])
        return super()._means(drawn)

    def allowance(self, name: str, theory: float, n: int) -> float:
        """For real matrices the first correction is of the order of 1 over the smallest side."""
        size = self.scales.get(name) or max(abs(theory), self._largest_terms[name])
        return 4 * size / Model._telling(n / self._aspect, n) + self._ridge_shifts[name]


class AtActualSizes(Simulation):
    """The sides are those of the values. Forms in vectors scatter, so there are many trials."""

    def __init__(self, problem: Problem, values: Values, solve: Solve, data: Data) -> None:
        super().__init__(problem, values, solve)
        factors = problem.written.factors
        self._sides = {
            s: s.xreplace(values) for f in factors for s, is_finite in f.sides() if not is_finite
        }
        for side, size in self._sides.items():
            if not (size.is_Integer and size > 0):
                raise InvalidValueError(
                    f"a draw needs a whole number for the side {side}, got {size}."
                )
        self._data, self.size = data, int(max(self._sides.values(), default=1))
        random = (s for f in factors if f.is_random for s, is_finite in f.sides() if not is_finite)
        self._least = min((float(self._sides[side]) for side in random), default=np.inf)
        self.trials = int(np.clip(_BUDGET / self.work(self.size), *_TRIALS))

    def work(self, n: int) -> float:
        return float(n) ** 3 if n == self.size else np.inf

    @cached_property
    def _given(self) -> Given:
        return given_letters(self._traces.words, self._problem.matrices, self._data, self._values)

    def _draw(self, n: int, rng: np.random.Generator) -> list[Any]:
        if n != self.size:
            raise InvalidValueError(
                f"n must be left out, or be the largest side {self.size}, got {n}. A system with "
                f"deterministic matrices is drawn at the sizes of its values."
            )
        return self._traces.draw(1, rng, "gaussian", self._given)

    def _pilot(self) -> list[Any]:
        return self._draw(self.size, np.random.default_rng(0))

    def _at(self, n: int) -> Corrections:
        data = by_factor(self._problem.matrices, self._data)
        return Corrections(self._problem, self._drawn_values, data, most_entries=_CHEAP)

    def allowance(self, name: str, theory: float, n: int) -> float:
        """The change from a sample or two more, which is large near a threshold, plus 2/side."""
        size = self.scales.get(name) or max(abs(theory), self._largest_terms[name])
        return 2 * size / self._least + self._sensitivities[name] + self._ridge_shifts[name]

    @cached_property
    def _sensitivities(self) -> dict[str, float]:
        fixed = {s for m, v in self._data.items() if isinstance(v, Frozen) for s in m.shape}
        total = {target.name: 0.0 for target in self._limits}
        for symbol in sp.Tuple(*self._sides).free_symbols - sp.Tuple(*fixed).free_symbols:
            nearby = []
            for step in (_SAMPLES, -_SAMPLES):
                with suppress(RmtsymError):
                    nearby.append(
                        self._solve({symbol: self._values[symbol] + exact(step, "a step")})
                    )
            for target, limit in self._limits.items():
                total[target.name] += min((abs(at[target] - limit) for at in nearby), default=0)
        return total
