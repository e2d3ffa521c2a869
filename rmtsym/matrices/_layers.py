"""The coefficients of the Gaussian equivalent of some activations of one preactivation H.

With g ~ N(0, τ), where τ is the variance of H's entries,

    fᵢ(H) ≃ E fᵢ + μᵢ·H + Σⱼ Lᵢⱼ·Θⱼ,      μᵢ = E[g·fᵢ(g)]/τ,      LLᵀ = Cov(f) − τ·μμᵀ,

and the Θⱼ are new Gaussian matrices (Pennington & Worah 2017; Péché 2019; Hu & Lu 2022).
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import sympy as sp

from rmtsym._core.errors import InvalidValueError, RmtsymError
from rmtsym._core.exact import exact
from rmtsym._nodes.node import Values
from rmtsym.activations import Activation
from rmtsym.matrices._functions import ActivationAtom

CENTRED = 1e-4  # the share of its size below which a mean, or E f″, counts as 0
_DEPENDENT = 1e-11  # the share of a variance that round-off leaves of a residual that is 0
# Where a coefficient is tried, and what counts as 0. Far variances see a kink on any scale.
_VARIANCES, _NOISE = (0.7, 0.03, 19.0, 1e4, 1e-4, 1e12, 1e-12, 1e30), 1e-13
_T = sp.Dummy("t", real=True)


@dataclass(frozen=True)
class Layer:
    """Function i is t ↦ activationᵢ(scaleᵢ·t), and has the symbols slopes[i] and residuals[i]."""

    variance: sp.Expr  # τ: a formula in the parameters, in earlier coefficients, and in traces
    functions: tuple[tuple[ActivationAtom, sp.Expr], ...]
    slopes: tuple[sp.Symbol, ...]
    residuals: tuple[tuple[sp.Symbol, ...], ...]

    @property
    def symbols(self) -> list[sp.Symbol]:
        return [*self.slopes, *(symbol for row in self.residuals for symbol in row)]

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        own = sp.Tuple(self.variance, *(part for function in self.functions for part in function))
        return {symbol for symbol in own.free_symbols if symbol.is_Symbol}

    def rebuilt(self, values: Values) -> Layer:
        functions = tuple(
            (f.xreplace(values), scale.xreplace(values)) for f, scale in self.functions
        )
        return replace(self, variance=_scalars_replaced(self.variance, values), functions=functions)

    @property
    def is_numeric(self) -> bool:
        return not self.free_symbols and self.variance.is_number and not self.variance.has(sp.Trace)

    @cached_property
    def formulas(self) -> dict[sp.Symbol, sp.Expr]:
        """Each coefficient: in closed form if it has one, and else a number or an integral."""
        is_simple = (
            self.variance.is_Rational and self.variance.q < 10**6 and len(self.functions) == 1
        )
        if self.is_numeric and not is_simple:
            return self._rounded
        tau = self.variance if is_simple else sp.Dummy(positive=True)

        def joined(pairs: Sequence[tuple[ActivationAtom, sp.Expr]]) -> Activation:
            if len(pairs) == 1 and pairs[0][1] == 1:
                return pairs[0][0].activation
            return Activation(sp.Add(*(f.activation(scale * _T) for f, scale in pairs)), _T)

        found = self._coefficients(joined, tau, sp.sqrt)
        if self.is_numeric and sp.Tuple(*found.values()).has(sp.Integral, sp.Float):
            return self._rounded
        return {
            symbol: sp.S(value).xreplace({tau: self.variance}) for symbol, value in found.items()
        }

    @property
    def _rounded(self) -> dict[sp.Symbol, sp.Expr]:
        numbers = self.numbers(np.array(float(self.variance)))
        return {symbol: exact(float(value), symbol.name) for symbol, value in numbers.items()}

    def numbers(self, variance: np.ndarray) -> dict[sp.Symbol, np.ndarray]:
        """Each coefficient at some values of τ, if the functions have no symbols."""
        if not (variance > 0).all():
            raise InvalidValueError(
                f"the argument of {self.functions[0][0]} must have a positive variance, got "
                f"{variance.min():g}."
            )
        return self._coefficients(_joined, variance, lambda square: np.sqrt(np.maximum(square, 0)))

    def _coefficients(
        self, joined: Callable[..., Activation], tau: Any, root: Callable[[Any], Any]
    ) -> dict[sp.Symbol, Any]:
        """The residuals' covariances come from the residual of each sum of two functions."""
        alone = [joined([function]) for function in self.functions]
        moments = [activation.coefficients(tau) for activation in alone]
        covariance = {(i, i): own.d0 for i, own in enumerate(moments)}
        for j, i in combinations(range(len(alone)), 2):
            both = joined([self.functions[i], self.functions[j]]).coefficients(tau).d0
            covariance[i, j] = (both - covariance[i, i] - covariance[j, j]) / 2
        result = {s: f.hermite(1, tau) / root(tau) for s, f in zip(self.slopes, alone, strict=True)}
        for i, row in enumerate(self.residuals):  # Cholesky's method, for a matrix of any rank
            for j, symbol in enumerate(row):
                above = self.residuals[j]
                rest = covariance[i, j] - sum(
                    result[a] * result[b] for a, b in zip(row[:j], above, strict=False)
                )
                if isinstance(rest, sp.Expr):
                    rest = rest if i == j == 0 else sp.simplify(rest)
                    result[symbol] = (
                        root(rest) if i == j else result[above[j]] and rest / result[above[j]]
                    )
                elif i == j:
                    result[symbol] = root(
                        np.where(rest > _DEPENDENT * moments[i].variance, rest, 0)
                    )
                else:
                    result[symbol] = rest / np.where(result[above[j]] > 0, result[above[j]], np.inf)
        return result

    @cached_property
    def zeros(self) -> set[sp.Symbol]:
        """The coefficients that are 0 at any variance, as the slope of an even function is."""
        if sp.Tuple(*(part for pair in self.functions for part in pair)).free_symbols:
            return set()
        zeros = {*self.symbols}
        for variance in _VARIANCES:
            try:
                numbers = self.numbers(np.array(variance)) if zeros else {}
            except RmtsymError:  # and what cannot be shown to be 0 is kept
                return set()
            size = max(map(abs, numbers.values()), default=0)
            zeros = {symbol for symbol in zeros if abs(numbers[symbol]) <= _NOISE * size}
        return zeros

    def shares(self, k: int, variance: np.ndarray) -> tuple[float, float, float]:
        """Over function k's spread, at most: its mean, quadratic part and nonlinear part."""
        own = _joined([self.functions[k]]).coefficients(variance)
        parts = own.mean**2, 2 * own.d2 * variance**2, own.d0
        mean, quadratic, rest = (
            float(np.sqrt(np.max(p / np.maximum(own.variance, 1e-300), initial=0))) for p in parts
        )
        return mean, quadratic, rest


def _joined(functions: Sequence[tuple[ActivationAtom, sp.Expr]]) -> Activation:
    if len(functions) == 1 and functions[0][1] == 1:
        return functions[0][0].activation
    return Activation(lambda t: sum(f(float(scale) * t) for f, scale in functions))


def _scalars_replaced(formula: sp.Expr, values: Mapping[sp.Symbol, sp.Expr]) -> sp.Expr:
    """With values for the symbols, except inside the shapes of matrices."""
    matrices = {matrix: matrix for matrix in formula.atoms(sp.MatrixSymbol, sp.Identity)}
    return formula.xreplace({**values, **matrices})
