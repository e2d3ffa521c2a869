"""First-order methods on least squares, and iterative methods at finite size."""

import numpy as np
import sympy as sp

from rmtsym import ensembles
from rmtsym.laws import Atoms, MarchenkoPastur
from rmtsym.models import ConjugateGradients, Kaczmarz, LeastSquares, PowerMethod
from rmtsym.verification._formulas.formula import Formula

x = sp.Symbol("x")
r, noise, epsilon = sp.symbols("r noise epsilon", positive=True)
n, d, k = sp.symbols("n d k", positive=True, integer=True)


def _optimal(model: LeastSquares) -> str:
    return f"optimal residual polynomial = {model.residual_polynomial('optimal', 1, x)}"


def _gradient(model: LeastSquares) -> str:
    formula = model.gradient_norm_squared("cg", 3)
    return f"squared gradient norm after 3 steps of CG = {formula}"


def _halting(model: ConjugateGradients) -> str:
    mean, std = model.asymptotic_halting()
    return f"halting time ~ {mean} +- {std}"


def _bound(model: Kaczmarz | PowerMethod) -> str:
    return f"mean error <= {model.error_bound()}"


FORMULAS = {
    "least-squares": Formula(
        lambda: LeastSquares(MarchenkoPastur(r), r, noise, signal=0),
        {r: 0.5, noise: 1},
        _gradient,
        n=600,
    ),
    "least-squares-two-bulks": Formula(
        lambda: LeastSquares(Atoms([1, 10]) @ MarchenkoPastur(r), r, noise),
        {r: 0.1, noise: 0.5},
        _optimal,
        n=1000,
    ),
    "cg-halting-time": Formula(
        lambda: ConjugateGradients(n, d, epsilon), {n: 100, d: 125, epsilon: 0.01}, _halting, n=60
    ),
    "cg-universality": Formula(
        lambda: ConjugateGradients(n, d, epsilon, entries="rademacher"),
        {n: 100, d: 200, epsilon: 1e-4},
        lambda model: f"mean squared residual = {model.mean_residual_squared(2)}",
        n=200,
    ),
    "power-method": Formula(
        lambda: PowerMethod(ensembles.wishart(50, 1, rng=0), k), {k: 5}, _bound, n=400
    ),
    "kaczmarz": Formula(
        lambda: Kaczmarz(np.random.default_rng(0).standard_normal((200, 20)), np.ones(20), k),
        {k: 40},
        _bound,
        n=200,
    ),
}
