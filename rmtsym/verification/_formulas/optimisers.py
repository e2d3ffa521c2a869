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
        title="Seven methods for least squares",
        words=(
            "A is Gaussian with r unknowns for each sample, and the methods minimise ‖Ax − "
            "b‖²/(2·samples) from x = 0. The target b has no signal, and noise is its variance. "
            "CG is conjugate gradients."
        ),
    ),
    "least-squares-two-bulks": Formula(
        lambda: LeastSquares(Atoms([1, 10]) @ MarchenkoPastur(r), r, noise),
        {r: 0.1, noise: 0.5},
        _optimal,
        n=1000,
        title="The best method for two bulks",
        words=(
            "A is Gaussian with r unknowns for each sample, and the methods minimise ‖Ax − "
            "b‖²/(2·samples) from x = 0. The columns have the variances 1 and 10, and noise is "
            "the variance of the noise in b. The residual polynomial is the factor by which one "
            "step shrinks the error along an eigenvalue x."
        ),
    ),
    "cg-halting-time": Formula(
        lambda: ConjugateGradients(d, n, epsilon),
        {d: 100, n: 125, epsilon: 0.01},
        _halting,
        n=60,
        repeats=True,
        title="The halting time of conjugate gradients",
        words=(
            "Conjugate gradients solve Wx = b for a random unit vector b, where W = AᵀA/n and A "
            "has n rows and d columns of Gaussian entries. They halt when the residual is below "
            "epsilon."
        ),
    ),
    "cg-universality": Formula(
        lambda: ConjugateGradients(d, n, epsilon, entries="rademacher"),
        {d: 100, n: 200, epsilon: 1e-4},
        lambda model: f"mean squared residual after 2 steps = {model.mean_residual_squared(2)}",
        n=200,
        repeats=True,
        title="Conjugate gradients on random signs",
        words=(
            "Conjugate gradients solve Wx = b for a random unit vector b, where W = AᵀA/n and A "
            "has n rows and d columns of entries ±1. They halt when the residual is below "
            "epsilon, as they would for Gaussian entries."
        ),
    ),
    "power-method": Formula(
        lambda: PowerMethod(ensembles.wishart(50, 1, rng=0), k),
        {k: 5},
        _bound,
        n=400,
        repeats=True,
        title="A bound on the power method",
        words=(
            "One fixed Wishart matrix of size 50. The error is that of its largest eigenvalue, "
            "relatively, after k steps from a random start."
        ),
    ),
    "kaczmarz": Formula(
        lambda: Kaczmarz(np.random.default_rng(0).standard_normal((200, 20)), np.ones(20), k),
        {k: 40},
        _bound,
        n=200,
        repeats=True,
        title="A bound on randomised Kaczmarz",
        words=(
            "One fixed Gaussian system of 200 equations in 20 unknowns. The error is the "
            "relative squared distance from the solution, after k projections onto random "
            "equations."
        ),
    ),
}
