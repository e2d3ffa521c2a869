"""Linear ridge regression, random features on fixed data, and the Hessian."""

import numpy as np
import sympy as sp

from rmtsym.activations import relu
from rmtsym.laws import Atoms
from rmtsym.models import FixedDataFeatures, Hessian, LinearRidge
from rmtsym.verification._formulas.formula import Formula

m, z, a, b, k = sp.symbols("m z a b k")
c, ridge, noise, epsilon, phi = sp.symbols("c ridge noise epsilon phi", positive=True)


def _hessian(model: Hessian) -> str:
    critical = model.critical_energy().args[0].expr
    return f"{model.law().equation(m, z).as_expr()} = 0, critical energy = {critical}"


def _two_classes() -> FixedDataFeatures:
    y = np.resize([-1, 1], 200)
    X = np.random.default_rng(0).standard_normal((200, 100)) + y[:, None] / 5
    return FixedDataFeatures(relu, X / 10, y, 100, ridge)


FORMULAS = {
    "linear-ridge": Formula(
        lambda: LinearRidge(c, ridge, noise),
        {c: 0.8, ridge: 0.02, noise: 0.25},
        lambda model: f"risk = {model.risk()}",
        n=200,
    ),
    "linear-ridge-population": Formula(
        lambda: LinearRidge(c, ridge, noise, population=Atoms([1, 3, 7])),
        {c: 2, ridge: 0.5, noise: 0.25},
        lambda model: f"optimal ridge = {model.optimal_ridge()}",
        n=200,
    ),
    "fixed-data": Formula(
        _two_classes,
        {ridge: 0.1},
        lambda model: f"kernel = {model.activation.kernel_formula(a, b, k)}",
        n=4,
    ),
    "hessian-product-wishart": Formula(
        lambda: Hessian(epsilon, phi), {epsilon: 50, phi: 0.05}, _hessian, n=400
    ),
    "hessian-wigner": Formula(
        lambda: Hessian(epsilon, phi, "wigner"), {epsilon: 0.5, phi: 0.1}, _hessian, n=400
    ),
}
