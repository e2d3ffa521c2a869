"""Activations: their coefficients, the kernel Φ and its equivalent Φ̃."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import sympy as sp

from rmtsym import activations
from rmtsym._core.exact import exact, non_negative, positive
from rmtsym._core.model import Model, Parameter
from rmtsym.activations import Activation, GaussianMixture
from rmtsym.verification._formulas.formula import Curve, Formula, Sweep

tau, alpha, a, b = sp.symbols("tau alpha a b", positive=True)
k = sp.Symbol("k", real=True)


@dataclass(frozen=True, eq=False, repr=False)
class _Coefficients(Model):
    """The coefficients, against averages over two n × n matrices f(√τ G)."""

    activation: Activation
    tau: Parameter

    _rules: ClassVar = {"tau": positive}
    _predictions = _plotted = ("mean", "variance", "d0", "d1", "d2")
    _bias = 0.0

    def _theory(self) -> dict[str, Any]:
        coefficients = self.activation.coefficients(float(self.tau))
        return {name: getattr(coefficients, name) for name in self._predictions}

    def _simulate(self, n: int, rng: np.random.Generator) -> dict[str, Any]:
        tau, G = float(self.tau), rng.standard_normal((2, n, n))
        F = self.activation(np.sqrt(tau) * G)
        # The product of the two matrices' averages estimates a square without bias.
        h0, h1, h2 = (np.mean(F * He, axis=(1, 2)).prod() for He in (1, G, G**2 - 1))
        variance = np.mean(F**2) - h0
        measured = F.mean(), variance, variance - h1, h1 / tau, h2 / (2 * tau) ** 2
        return dict(zip(self._predictions, measured, strict=True))


@dataclass(frozen=True, eq=False, repr=False)
class _KernelCheck(Model):
    """Φ for squared norms a, b and inner product k, against the Gram matrix of n² features."""

    activation: Activation
    a: Parameter
    b: Parameter
    k: Parameter

    _rules: ClassVar = {"a": positive, "b": positive, "k": exact}
    _predictions = _plotted = ("xx", "xy", "yy")
    _bias = 0.0

    @property
    def _vectors(self) -> np.ndarray:
        return np.linalg.cholesky(np.array([[self.a, self.k], [self.k, self.b]], dtype=float))

    def _entries(self, matrix: np.ndarray) -> dict[str, Any]:
        return dict(zip(self._predictions, matrix[np.triu_indices(2)], strict=True))

    def _theory(self) -> dict[str, Any]:
        return self._entries(self.activation.kernel(self._vectors))

    def _simulate(self, n: int, rng: np.random.Generator) -> dict[str, Any]:
        features = self.activation(self._vectors @ rng.standard_normal((2, n**2)))
        return self._entries(features @ features.T / n**2)


@dataclass(frozen=True, eq=False, repr=False)
class _Equivalent(Model):
    """‖P (Φ − Φ̃) P‖ over ‖P Φ P‖ on n samples in dimension n, which tends to 0 like 1/√n.

    The two classes differ in mean, trace and shape, by ``contrast`` times the critical scale.
    """

    activation: Activation
    contrast: Parameter

    _rules: ClassVar = {"contrast": non_negative}
    _predictions = _plotted = ("relative_error",)

    def _theory(self) -> dict[str, Any]:
        return {"relative_error": 0.0}

    def _allowance(self, name: str, theory: float, n: int) -> float:
        return 0.6 / np.sqrt(n)  # ReLU with a contrast of 2 gives about 0.45 for n from 50 to 400

    def _scale(self, name: str) -> float:
        return 1.0  # the error is relative already

    def _simulate(self, n: int, rng: np.random.Generator) -> dict[str, Any]:
        shift = float(self.contrast) / np.sqrt(n)
        variances = 1 + shift + np.linspace(-0.8, 0.8, n)
        mixture = GaussianMixture(shift * np.eye(2, n) / 2, [1 / n, variances / n], [1, 2])
        X, labels = mixture.sample(n, rng=rng)
        P = np.eye(n) - 1 / n
        kernel = P @ self.activation.kernel(X) @ P
        error = kernel - self.activation.equivalent_kernel(X, labels, mixture)
        return {"relative_error": np.linalg.norm(error, 2) / np.linalg.norm(kernel, 2)}


def _weights(model: _Coefficients | _Equivalent) -> str:
    coefficients = model.activation.coefficients(tau)
    return "\n".join(f"{name} = {getattr(coefficients, name)}" for name in ("d1", "d2"))


def _kernel(model: _KernelCheck) -> str:
    return f"Phi = {model.activation.kernel_formula(a, b, k)}"


def _slopes() -> Sweep:
    """From the absolute value, which sees only covariances, to the line, which sees only means."""
    coefficients = activations.leaky_relu(alpha).coefficients(1)

    def own(name: str) -> Curve:
        return Curve(
            sp.lambdify(alpha, getattr(coefficients, name)),
            lambda x, rng: _Coefficients(activations.leaky_relu(x), 1).simulate(100, rng)[name],
        )

    curves = {"d₁, for the means": own("d1"), "d₂, for the covariances": own("d2")}
    slopes = np.linspace(-1, 1, 121)
    return Sweep("slope of the leaky ReLU below 0", "weight at tau = 1", slopes, curves, trials=4)


def _convergence() -> Sweep:
    model = _Equivalent(activations.relu, 2)
    error = Curve(np.zeros_like, lambda n, rng: model.simulate(int(n), rng)["relative_error"])
    return Sweep("size", "relative error", np.arange(30.0, 391, 30), {"limit": error}, trials=2)


_PAIR = {a: 0.64, b: 2.25, k: -0.72}

FORMULAS = {
    "activation-leaky-relu": Formula(
        lambda: _Coefficients(activations.leaky_relu(alpha), tau),
        {alpha: 0.2, tau: 2},
        _weights,
        n=300,
        title="d₁ and d₂ of an activation",
        words=(
            "The kernel of random features f(XW) sees the classes of a Gaussian mixture through "
            "two numbers: d1 = (E f′)² weighs their means, and d2 = (E f″)²/4 their "
            "covariances. The input of f has the variance tau. Here f is the leaky ReLU, with "
            "the slope alpha below 0."
        ),
        sweep=_slopes,
    ),
    "activation-gelu": Formula(
        lambda: _Coefficients(activations.gelu, tau),
        {tau: 0.5},
        _weights,
        n=300,
        title="d₁ and d₂ of the GELU",
        words=(
            "The kernel of random features f(XW) sees the classes of a Gaussian mixture through "
            "two numbers: d1 = (E f′)² weighs their means, and d2 = (E f″)²/4 their "
            "covariances. The input of f has the variance tau. Here f is the GELU."
        ),
    ),
    "activation-kernel-relu": Formula(
        lambda: _KernelCheck(activations.relu, a, b, k),
        _PAIR,
        _kernel,
        n=300,
        title="The kernel of the ReLU",
        words=(
            "Φ(x, y) is the mean of f(wᵀx)·f(wᵀy) over Gaussian w, for f = ReLU. The vectors x "
            "and y have the squared norms a and b, and the inner product k. The simulation is a "
            "Gram matrix of random features."
        ),
    ),
    "activation-kernel-tanh": Formula(
        lambda: _KernelCheck(activations.tanh, a, b, k),
        _PAIR,
        _kernel,
        n=300,
        title="The kernel of tanh",
        words=(
            "Φ(x, y) is the mean of f(wᵀx)·f(wᵀy) over Gaussian w, for f = tanh. The vectors x "
            "and y have the squared norms a and b, and the inner product k. The simulation is a "
            "Gram matrix of random features."
        ),
    ),
    "activation-equivalent-kernel": Formula(
        lambda: _Equivalent(activations.relu, 2),
        {},
        _weights,
        n=200,
        sweep=_convergence,
        title="The equivalent of a kernel matrix",
        words=(
            "The centred ReLU kernel of two Gaussian classes approaches a matrix in which d1 "
            "weighs the inner products and d2 the covariances. A sample has the mean squared "
            "norm tau. The relative error between the two matrices tends to 0."
        ),
    ),
}
