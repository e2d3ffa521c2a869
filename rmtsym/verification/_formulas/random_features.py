"""Random features and their tangent kernel."""

from dataclasses import replace

import numpy as np
import sympy as sp

from rmtsym.activations import relu, tanh
from rmtsym.models import NeuralTangentKernel, RandomFeatures
from rmtsym.verification._formulas.formula import Curve, Formula, Sweep, curve

t1, t2 = sp.symbols("tau1 tau2")
phi, psi, ridge = sp.symbols("phi psi ridge", positive=True)


def _system(model: RandomFeatures) -> str:
    return "\n".join(f"{e.lhs} = {e.rhs}" for e in model.equations(t1, t2))


def _ridgeless(model: RandomFeatures) -> str:
    """With no ridge the traces are infinite, so it is a limit. The coefficients are rounded."""
    equations = replace(model, ridge=ridge).equations(t1, t2)
    return "\n".join(
        [
            "test error = -(D(tau1)/4 + D(tau2))/tau1**2",
            "as ridge tends to 0, where D is the derivative in ridge, and tau1 and tau2 solve",
            *(f"{e.lhs.evalf(4)} = {e.rhs.evalf(4)}" for e in equations),
        ]
    )


def _double_descent() -> Sweep:
    def error(penalty: float) -> Curve:
        return curve(
            lambda x: RandomFeatures(relu, 0.25, 0.25 / x, penalty, 0.25), "test_error", 400
        )

    curves = {f"ridge = {penalty:g}": error(penalty) for penalty in (3e-4, 0.1)}
    widths = np.geomspace(1 / 8, 8, 241)
    return Sweep(
        "features for each sample",
        "test error at phi = 1/4",
        widths,
        curves,
        "log",
        "log",
        trials=4,
    )


FORMULAS = {
    "random-features": Formula(
        lambda: RandomFeatures(relu, phi, psi, ridge, 0.25),
        {phi: 1, psi: 0.5, ridge: 0.1},
        _system,
        n=250,
        title="τ₁, τ₂ and double descent",
        words=(
            "F = f(XW/√d) holds m random features of n Gaussian samples in d dimensions, with "
            "phi = d/n and psi = d/m. Here f is the ReLU. With Q = (FFᵀ/m + ridge·I)⁻¹, the "
            "traces tau1 = tr Q/n and tau2 = tr XXᵀQ/(n·d) give the errors of ridge regression "
            "on F. The test error peaks near m = n, and then falls again."
        ),
        sweep=_double_descent,
    ),
    "random-features-ridgeless": Formula(
        lambda: RandomFeatures(tanh, 1, 2, 0, 0.25),
        {},
        _ridgeless,
        n=250,
        title="Random features with no ridge",
        words=(
            "F = f(XW/√d) holds m random features of n Gaussian samples in d dimensions, with "
            "phi = d/n and psi = d/m. Here f is tanh, phi = 1 and psi = 2. The fit is by least "
            "squares, to linear labels with noise of variance 0.25."
        ),
    ),
    "random-features-kernel": Formula(
        lambda: RandomFeatures(relu, phi, psi, 0).kernel_law(),
        {phi: 1, psi: 0.5},
        lambda law: f"K = {law}",
        n=400,
        title="The spectrum of random features",
        words=(
            "K = FFᵀ/m, where F = f(XW/√d) holds m random features of n Gaussian samples in d "
            "dimensions, with phi = d/n and psi = d/m. Here f is the ReLU, and @ is the free "
            "product. The simulation uses Gaussian features with the same covariance."
        ),
    ),
    "tangent-kernel": Formula(
        lambda: NeuralTangentKernel(relu, 1, 0.5, 0.01, 0.25),
        {},
        lambda model: f"test error = {model.test_error():.12g}",
        n=400,
        title="The neural tangent kernel",
        words=(
            "The kernel of a ReLU network with both layers trained, to first order about their "
            "random start. It has 2·n hidden units, for n samples in n dimensions. The ridge is "
            "0.01, and the noise has the variance 0.25."
        ),
    ),
}
