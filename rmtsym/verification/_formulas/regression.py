"""Linear ridge regression, random features on fixed data, and the Hessian."""

import numpy as np
import sympy as sp

from rmtsym.activations import relu
from rmtsym.laws import Atoms
from rmtsym.matrices import CovarianceMatrix, GaussianMatrix, System, derive
from rmtsym.models import FixedDataFeatures, Hessian, LinearRidge
from rmtsym.verification._formulas.formula import Formula
from rmtsym.verification._formulas.laws import equation
from rmtsym.verification._formulas.theorems import stated

c, ridge, noise, epsilon, phi = sp.symbols("c ridge noise epsilon phi", positive=True)


def _hessian(model: Hessian) -> str:
    critical = sp.sympify(model.critical_energy()).args[0].expr
    return f"{equation(model.law())}\ncritical energy = {critical}"


def _two_classes() -> FixedDataFeatures:
    y = np.resize([-1, 1], 200)
    X = np.random.default_rng(0).standard_normal((200, 100)) + y[:, None] / 5
    return FixedDataFeatures(relu, X / 10, y, 100, ridge)


def _train_error() -> System:
    """Each feature acts as a Gaussian vector, whose covariance is the kernel."""
    samples, width = sp.symbols("T N", positive=True)
    features = sp.sqrt(CovarianceMatrix("Phi", samples)) @ GaussianMatrix("Z", samples, width)
    resolvent = (features @ features.T / samples + ridge * sp.Identity(samples)).inv()
    residual = ridge * resolvent @ sp.MatrixSymbol("y", samples, 1)
    return derive({sp.Symbol("error"): sp.Trace(residual.T @ residual) / samples})


FORMULAS = {
    "linear-ridge": Formula(
        lambda: LinearRidge(c, ridge, noise),
        {c: 0.8, ridge: 0.02, noise: 0.25},
        lambda model: f"risk = {model.risk()}",
        n=200,
        title="The risk of ridge regression",
        words=(
            "Ridge regression on white Gaussian data, with c variables for each sample and the "
            "penalty ridge. The true coefficients have the norm 1, and noise is the variance of "
            "the labels' noise. The risk is the squared error of a new prediction, without that "
            "noise."
        ),
    ),
    "linear-ridge-population": Formula(
        lambda: LinearRidge(c, ridge, noise, population=Atoms([1, 3, 7])),
        {c: 2, ridge: 0.5, noise: 0.25},
        lambda model: f"optimal ridge = {model.optimal_ridge()}",
        n=200,
        title="The best ridge for any covariance",
        words=(
            "Ridge regression with the penalty ridge, on c variables for each sample, whose "
            "variances are 1, 3 and 7. The true coefficients have the norm 1, and noise is the "
            "variance of the labels' noise."
        ),
    ),
    "fixed-data": Formula(
        _two_classes,
        {ridge: 0.1},
        lambda _: stated(_train_error()),
        n=4,
        repeats=True,
        title="Random features of fixed data",
        words=(
            "Ridge regression with the penalty ridge, on N = 100 ReLU features of T = 200 fixed "
            "samples with the labels y. Only the features' weights are random, Phi is the "
            "kernel of the samples, and error is the mean squared residual on them."
        ),
    ),
    "hessian-product-wishart": Formula(
        lambda: Hessian(epsilon, phi),
        {epsilon: 50, phi: 0.05},
        _hessian,
        n=400,
        title="The Hessian of a neural network",
        words=(
            "H₀ + H₁ models the Hessian of a squared loss, with phi parameters for each "
            "residual and the loss epsilon. H₀ is a Wishart matrix, and H₁ is √(epsilon/8) "
            "times the difference of two more. The index is the fraction of negative "
            "eigenvalues, and is 0 up to a critical loss, or energy."
        ),
    ),
    "hessian-wigner": Formula(
        lambda: Hessian(epsilon, phi, "wigner"),
        {epsilon: 0.5, phi: 0.1},
        _hessian,
        n=400,
        title="The Hessian as Wishart plus Wigner",
        words=(
            "H₀ + H₁ models the Hessian of a squared loss, with phi parameters for each "
            "residual and the loss epsilon. H₀ is a Wishart matrix, and H₁ is a Wigner matrix "
            "of variance 2·epsilon. The index is the fraction of negative eigenvalues, and is 0 "
            "up to a critical loss, or energy."
        ),
    ),
}
