"""Expressions with Haar, complex and block matrices, and with activations."""

from functools import partial

import numpy as np
import sympy as sp

from rmtsym import activations
from rmtsym.laws import Law
from rmtsym.matrices import (
    CovarianceMatrix,
    GaussianMatrix,
    HaarMatrix,
    InvariantMatrix,
    System,
    derive,
    singular_values,
    spectrum,
)
from rmtsym.verification._formulas.formula import Formula
from rmtsym.verification._formulas.laws import equation
from rmtsym.verification._formulas.theorems import around, stated

d, k, m, n, c, ridge, snr = sp.symbols("d k m n c lambda snr", positive=True)
Sigma, other = CovarianceMatrix("Sigma", d), CovarianceMatrix("T", n)

_WIDTHS = {d / n: 1, m / n: 1.5}  # of the network with three layers
_SIDE = 160
_INDEX = np.arange(_SIDE)
_VALUES = {
    Sigma: 0.5 ** np.abs(_INDEX[:, None] - _INDEX),
    other: np.linspace(0.2, 2, _SIDE),
    **{k: _SIDE, m: _SIDE // 2, n: _SIDE, ridge: 0.2, snr: 10},
}


def _sketch() -> System:
    rows = HaarMatrix("U", d)[:m, :]
    inverse = (rows @ Sigma @ rows.T + ridge * sp.Identity(m)).inv()
    return derive({sp.Symbol("t"): sp.Trace(rows.T @ inverse @ rows)})


def _capacity() -> System:
    channel = sp.sqrt(Sigma) @ GaussianMatrix("G", d, n, complex=True) @ sp.sqrt(other)
    gram = sp.Identity(d) + snr * channel @ channel.adjoint() / n
    return derive({sp.Symbol("capacity"): sp.log(sp.Determinant(gram))})


def _hermitisation() -> Law:
    x = GaussianMatrix("X", n, d) / sp.sqrt(n)
    blocks = [[sp.ZeroMatrix(d, d), x.T], [x, sp.ZeroMatrix(n, n)]]
    return spectrum(sp.BlockMatrix(blocks), {d / n: c})


def _jacobian(*, is_orthogonal: bool, skip: int) -> Law:
    """Two layers, in which half of the neurons are active."""
    result = sp.Identity(d)
    for name in "12":
        gaussian = GaussianMatrix(f"W{name}", d, d) / sp.sqrt(d)
        weights = HaarMatrix(f"U{name}", d) if is_orthogonal else gaussian
        result = (skip * sp.Identity(d) + InvariantMatrix(f"D{name}", [0, 1], d) @ weights) @ result
    return singular_values(result)


def _second_moments(law: Law) -> str:
    return f"E s**2 = {law.moment(2)}, E s**4 = {law.moment(4)}"


def _layer(inputs: sp.MatrixExpr, name: str) -> sp.MatrixExpr:
    weights = GaussianMatrix(name, inputs.cols, m)
    return activations.erf(inputs @ weights / sp.sqrt(inputs.cols))


def _kernel() -> sp.MatrixExpr:
    features = _layer(_layer(_layer(GaussianMatrix("X", n, d), "W1"), "W2"), "W3")
    return features @ features.T / m


def _kernel_mean(_: Law) -> str:
    system = derive({sp.Symbol("mean"): sp.Trace(_kernel()) / n}, _WIDTHS)
    values = ", ".join(f"{name} = {float(own):.4g}" for name, own in system.definitions.items())
    return (
        f"mean eigenvalue = {system.formulas[system.targets[0]]}\n"
        f"where each layer acts as mu1 times its input plus mu2 times new noise, with\n{values}"
    )


def _features() -> System:
    train, test = (GaussianMatrix(*z, d) @ sp.sqrt(Sigma) for z in (("X", n), ("Y", k)))
    signal, features = GaussianMatrix("b", d, 1) / sp.sqrt(d), _layer(train, "W")
    inverse = (features.T @ features / n + ridge * sp.Identity(m)).inv()
    miss = _layer(test, "W") @ inverse @ features.T @ train @ signal / n - test @ signal
    return derive({sp.Symbol("risk"): sp.Trace(miss.T @ miss) / k})


_JACOBIANS = {
    "gaussian": (False, 0, "D₂W₂D₁W₁"),
    "orthogonal": (True, 0, "D₂W₂D₁W₁"),
    "residual": (False, 1, "(I + D₂W₂)(I + D₁W₁)"),
}
FORMULAS = {
    "haar-sketch": Formula(
        _sketch,
        _VALUES,
        stated,
        n=_SIDE,
        sweep=partial(around, _sketch, _VALUES),
        title="A sketch by orthonormal rows",
        words=(
            "t = tr Sᵀ(S·Sigma·Sᵀ + lambda·I)⁻¹S, where S is m rows of a random d × d rotation, "
            "and Sigma is a covariance."
        ),
    ),
    "mimo-capacity": Formula(
        _capacity,
        _VALUES,
        stated,
        n=_SIDE,
        sweep=partial(around, _capacity, _VALUES, snr),
        title="The capacity of a wireless channel",
        words=(
            "capacity = log det(I + snr·HH*/n), where H = √Sigma·G·√T links n antennas to d. G "
            "is complex Gaussian, Sigma and T are covariances, and snr is the signal-to-noise "
            "ratio."
        ),
    ),
    "hermitisation": Formula(
        _hermitisation,
        {c: 0.5},
        equation,
        n=300,
        title="Singular values through a block matrix",
        words=(
            "The symmetric block matrix [[0, Xᵀ], [X, 0]], where X is n × d with independent "
            "entries of variance 1/n, and c = d/n. Its eigenvalues are 0, and ± the singular "
            "values of X."
        ),
    ),
    **{
        f"jacobian-{name}": Formula(
            partial(_jacobian, is_orthogonal=own, skip=skip),
            {},
            _second_moments,
            n=300,
            title=f"The Jacobian of two {name.replace('gaussian', 'Gaussian')} layers",
            words=(
                f"{matrix}, with the singular values s. Each W is a square matrix of "
                f"{'orthogonal' if own else 'Gaussian'} weights, and each D is a mask that keeps "
                f"half of the neurons."
            ),
        )
        for name, (own, skip, matrix) in _JACOBIANS.items()
    },
    "network-kernel": Formula(
        lambda: spectrum(_kernel(), _WIDTHS),
        {},
        _kernel_mean,
        n=300,
        title="The kernel of three nonlinear layers",
        words=(
            "FFᵀ/m, where F is the output of three random erf layers of width m = 1.5·n, on n "
            "Gaussian samples in n dimensions."
        ),
    ),
    "network-features": Formula(
        _features,
        _VALUES,
        stated,
        n=_SIDE,
        sweep=partial(around, _features, _VALUES),
        title="Regression on a nonlinear layer",
        words=(
            "Ridge regression with the penalty lambda on the m features erf(XW/√d) of n "
            "samples, whose d variables have the covariance Sigma. The target is linear, and "
            "risk is the squared error on k fresh samples."
        ),
    ),
}
