"""Random features and their tangent kernel."""

import sympy as sp

from rmtsym.activations import relu, tanh
from rmtsym.models import NeuralTangentKernel, RandomFeatures
from rmtsym.verification._formulas.formula import Formula

t1, t2 = sp.symbols("tau1 tau2")
phi, psi, ridge = sp.symbols("phi psi ridge", positive=True)


def _system(model: RandomFeatures) -> str:
    return ",  ".join(f"{e.lhs} = {e.rhs}" for e in model.equations(t1, t2))


def _test_error(model: RandomFeatures | NeuralTangentKernel) -> str:
    return f"test error = {model.test_error():.12g}"


FORMULAS = {
    "random-features": Formula(
        lambda: RandomFeatures(relu, phi, psi, ridge, 0.25),
        {phi: 1, psi: 0.5, ridge: 0.1},
        _system,
        n=250,
    ),
    "random-features-ridgeless": Formula(
        lambda: RandomFeatures(tanh, 1, 2, 0, 0.25), {}, _test_error, n=250
    ),
    "random-features-kernel": Formula(
        lambda: RandomFeatures(relu, phi, psi, 0).kernel_law(),
        {phi: 1, psi: 0.5},
        lambda law: f"K = {law}",
        n=400,
    ),
    "tangent-kernel": Formula(
        lambda: NeuralTangentKernel(relu, 1, 0.5, 0.01, 0.25), {}, _test_error, n=400
    ),
}
