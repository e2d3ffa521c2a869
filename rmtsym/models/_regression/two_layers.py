"""What random features and their tangent kernel share: parameters, traces, errors and data."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import sympy as sp

from rmtsym._core.errors import InvalidTypeError, InvalidValueError, TooLargeError, shown
from rmtsym._core.exact import non_negative, positive
from rmtsym._core.model import Model, Parameter, Rule
from rmtsym._core.sampling import MAX_SIDE
from rmtsym._core.types import Numbers, Result
from rmtsym.activations import Activation
from rmtsym.models._regression import tau_system
from rmtsym.models._regression.tau_system import LEAST_RIDGE, MOST_RIDGE, TauProblem

_TEACHERS = 32
_MOST_RATIO = 1e15
# The relative bias of a simulation, times its least size, as measured for n up to 2d. The last
# follows from the others, as the train error is (λτ₁)² times the test error.
_BIAS = {"tau1": 8, "tau2": 8, "test_error": 3, "train_error": 19}


@dataclass(frozen=True, eq=False, repr=False)
class TwoLayers(Model):
    """Ridge regression on Gaussian data, with a kernel that a random two-layer network makes."""

    activation: Activation
    phi: Parameter
    psi: Parameter
    ridge: Parameter
    noise_variance: Parameter = 0
    signal: Parameter = 1

    _notation: ClassVar = {
        "phi": r"\phi",
        "psi": r"\psi",
        "ridge": r"\lambda",
        "noise_variance": r"\sigma^2",
        "signal": "R",
    }
    _rules: ClassVar[Mapping[str, Rule]] = {
        "phi": positive,
        "psi": positive,
        "ridge": non_negative,
        "noise_variance": non_negative,
        "signal": non_negative,
    }
    _predictions = ("tau1", "tau2", "train_error", "test_error")
    _plotted = ("test_error", "train_error")

    def __post_init__(self) -> None:
        if not callable(self.activation) and not isinstance(self.activation, sp.Expr):
            raise InvalidTypeError(
                f"activation must be an Activation, a function or an expression, got "
                f"{shown(self.activation)}. Pass one such as rmtsym.activations.relu."
            )
        if not isinstance(self.activation, Activation):
            object.__setattr__(self, "activation", Activation(self.activation))
        super().__post_init__()

    def tau1(self) -> Numbers:
        """The normalised trace of the kernel's resolvent, τ₁ = tr (K + λ)⁻¹/n.

        Returns
        -------
        float or ndarray
            The limit of τ₁. With no ridge it is inf unless K is invertible.

        Raises
        ------
        ValueError
            If the model has symbols, or the activation is constant.
        TooLargeError
            If a parameter is extreme, such as φ or ψ outside 1e-15 to 1e15.

        Examples
        --------
        >>> from rmtsym.activations import relu
        >>> from rmtsym.models import RandomFeatures
        >>> RandomFeatures(relu, phi=0.5, psi=0.25, ridge=[0.1, 1]).tau1().round(4)
        array([4.2445, 0.8017])
        """
        return self._solution("tau1")["tau1"]

    def tau2(self) -> Numbers:
        """The resolvent's trace against the linear kernel of the data, τ₂ = tr XXᵀ(K + λ)⁻¹/(nd).

        Returns
        -------
        float or ndarray
            The limit of τ₂.

        Raises
        ------
        ValueError
            If the model has symbols, or the activation is constant.
        TooLargeError
            If a parameter is extreme, such as φ or ψ outside 1e-15 to 1e15.

        Examples
        --------
        >>> from rmtsym.activations import relu
        >>> from rmtsym.models import RandomFeatures
        >>> RandomFeatures(relu, phi=0.5, psi=0.25, ridge=[0.1, 1]).tau2().round(4)
        array([1.69 , 0.589])
        """
        return self._solution("tau2")["tau2"]

    def train_error(self) -> Result:
        """The mean squared residual on the training samples.

        Returns
        -------
        float or ndarray
            −λ²(σ²τ₁′ + Rτ₂′), where primes are derivatives in the ridge λ.

        Raises
        ------
        ValueError
            If the model has symbols, or the activation is constant.
        TooLargeError
            If a parameter is extreme, such as φ or ψ outside 1e-15 to 1e15.

        Examples
        --------
        >>> from rmtsym.activations import relu
        >>> from rmtsym.models import NeuralTangentKernel
        >>> model = NeuralTangentKernel(relu, 0.5, 0.25, ridge=[0, 1], noise_variance=0.25)
        >>> model.train_error().round(4)
        array([0.    , 0.2626])
        """
        return self._solution("train_error")["train_error"]

    def test_error(self) -> Result:
        """The squared error on a fresh label, noise included.

        Returns
        -------
        float or ndarray
            −(σ²τ₁′ + Rτ₂′)/τ₁², where primes are derivatives in the ridge λ.

        Raises
        ------
        ValueError
            If the model has symbols, or the activation is constant.
        TooLargeError
            If a parameter is extreme, such as φ or ψ outside 1e-15 to 1e15.

        Examples
        --------
        >>> from rmtsym.activations import relu
        >>> from rmtsym.models import NeuralTangentKernel
        >>> model = NeuralTangentKernel(relu, 0.5, 0.25, ridge=[0, 1], noise_variance=0.25)
        >>> model.test_error().round(4)
        array([0.4982, 0.7047])
        """
        return self._solution("test_error")["test_error"]

    def _solution(self, method: str) -> dict[str, Any]:
        problem, eta = self._problem(method)
        noise, signal, ridge = self._doubles(method, "noise_variance", "signal", "ridge")
        values = np.empty((4, len(problem.ridge)))
        for block, part in problem.blocks():
            rows = tau_system.solve(part).reshape(3, 2, -1)
            weights = np.array([noise.flat[block], signal.flat[block]])
            # Noise that is absent adds nothing, even where its weight would be infinite.
            test, train = (np.where(weights > 0, rows[1:], 0) * weights).sum(axis=1)
            # Of all that is on the diagonal, only the ridge itself leaves residuals.
            share = np.ones_like(train)
            np.divide(ridge.flat[block] / eta, part.ridge, out=share, where=part.ridge > 0)
            values[:, block] = *rows[0] / eta, train * share**2, test
        return dict(zip(TwoLayers._predictions, values.reshape(4, *self.shape), strict=True))

    def _first_layer(self, method: str) -> tuple[Any, Any]:
        """ω, and what the first layer's gradient adds to the diagonal of K."""
        return 0.0, 0.0

    def _problem(self, method: str) -> tuple[TauProblem, float]:
        """The parameters in units of η, and η."""
        names = "phi", "psi", "ridge", "noise_variance", "signal"
        phi, psi, ridge, noise, signal = self._doubles(method, *names)
        k = self.activation.coefficients()
        if not (eta := float(k.variance)):
            raise InvalidValueError(
                f"activation must have a variance above 0, got {self.activation}, which is "
                f"constant. Pass one that depends on its argument."
            )
        omega, diagonal = self._first_layer(method)
        with np.errstate(over="ignore"):  # which the limits below report
            columns = (ridge + diagonal) / eta, phi, psi, k.d0 / eta, k.zeta / eta, omega
        problem = TauProblem(*(np.broadcast_to(c, self.shape).reshape(-1) for c in columns))
        for name, values, least, most in (
            ("phi", problem.phi, 1 / _MOST_RATIO, _MOST_RATIO),
            ("psi", problem.psi, 1 / _MOST_RATIO, _MOST_RATIO),
            ("weight_variance", problem.omega, 1 / _MOST_RATIO, _MOST_RATIO),
            ("noise_variance", noise, 1e-50, 1e50),
            ("signal", signal, 1e-50, 1e50),
            ("ridge over the activation's variance", problem.ridge, LEAST_RIDGE, MOST_RIDGE),
            ("the nonlinear share of the activation", problem.delta, _MOST_RATIO**-2, np.inf),
        ):
            if (outside := (values > 0) & (values < least) | (values > most)).any():
                raise TooLargeError(
                    f"{name} is {values[outside][0]:g}, and the limits on a positive value are "
                    f"{least:g} and {most:g}. Pass a less extreme one."
                )
        return problem, eta

    def _theory(self) -> dict[str, Any]:
        """An infinite trace only says that K is singular, and leaves the errors to be checked."""
        solution = self._solution("verify")
        return {k: v for k, v in solution.items() if np.isfinite(v) or k in self._plotted}

    def _allowance(self, name: str, theory: float, n: int) -> float:
        side = self._telling(n * float(min(1, self.phi, self.phi / self.psi)), n)
        return _BIAS[name] * theory / side if theory else 1e-20

    def _work(self, n: int) -> float:
        return float(n) ** 3 * float(1 + self.phi + self.phi / self.psi)

    def _sweep(self) -> Self:
        """From a quarter to four times as many features as samples."""
        return replace(self, psi=float(self.phi) * np.geomspace(1 / 4, 4, 200))

    def _sizes(self, n: int) -> tuple[int, int]:
        """d and m, for n samples."""
        exact = float(self.phi * n), float(self.phi / self.psi * n)
        asked = f"n = {n} gives {exact[0]:.3g} inputs and {exact[1]:.3g} features"
        if max(exact) > MAX_SIDE:
            raise TooLargeError(f"{asked}, and the limit on each is {MAX_SIDE}. Lower n.")
        if min(exact) <= 0.5:
            raise InvalidValueError(f"{asked}, and a simulation needs one of each. Raise n.")
        return round(exact[0]), round(exact[1])

    def _regress(
        self, kernel: Callable[[np.ndarray, np.ndarray], np.ndarray], n: int, rng: Any
    ) -> dict[str, Any]:
        """Fit several teachers on n random samples, and test on n fresh ones.

        `kernel` gets the 2n inputs over √d, and their products with the first layer. It returns
        the kernel between all of them and the first n.
        """
        (d, m), ridge = self._sizes(n), float(self.ridge)
        inputs = rng.standard_normal((2 * n, d)) / np.sqrt(d)
        K = kernel(inputs, inputs @ rng.standard_normal((d, m)))
        labels = np.sqrt(float(self.signal)) * inputs @ rng.standard_normal((d, _TEACHERS))
        labels += np.sqrt(float(self.noise_variance)) * rng.standard_normal(labels.shape)

        values, U = np.linalg.eigh(K[:n])
        rounding = n * np.finfo(float).eps
        seen = values > rounding * values[-1]
        values, projected = np.where(seen, values, 0), U.T @ labels[:n]
        linear = np.sum((U.T @ inputs[:n]) ** 2, axis=1)
        with np.errstate(divide="ignore"):
            Q = 1 / (values + ridge)
        left = np.ones(n)
        left[seen] = ridge * Q[seen]
        fitted = K[n:] @ (U[:, seen] @ (Q[seen, None] * projected[seen]))
        return {
            "tau1": Q.mean(),
            "tau2": Q[linear > rounding] @ linear[linear > rounding] / n,
            "train_error": np.mean((left[:, None] * projected) ** 2),
            "test_error": np.mean((fitted - labels[n:]) ** 2),
            "kernel_law": values,
        }
