"""Matrix expressions, through their pencils."""

import sympy as sp

from rmtsym.laws import Law, Semicircle
from rmtsym.matrices import GaussianMatrix, System, derive, spectrum
from rmtsym.verification._formulas.formula import Formula
from rmtsym.verification._formulas.laws import by_powers, equation

d, n, k = sp.symbols("d n k")
a, c, ridge, bias = sp.symbols("a c ridge bias", positive=True)


def _anticommutator() -> Law:
    first, second = Semicircle(), Semicircle()
    return first @ second + second @ first


def _two_layers() -> Law:
    product = GaussianMatrix("X", n, k) @ GaussianMatrix("W", k, d)
    return spectrum(product.T @ product / (k * n), {a: d / k, c: d / n})


def _ridge_bias() -> System:
    x = GaussianMatrix("X", n, d)
    resolvent = (x.T @ x / n + ridge * sp.Identity(d)).inv()
    return derive({bias: ridge**2 * sp.Trace(resolvent**2) / d}, {c: d / n})


FORMULAS = {
    "pencil-anticommutator": Formula(
        _anticommutator,
        {},
        equation,
        n=300,
        title="The anticommutator of two Wigner matrices",
        words=(
            "AB + BA, where A and B are independent, and each is symmetric, with independent "
            "entries of variance 1/size."
        ),
    ),
    "pencil-linear-network": Formula(
        _two_layers,
        {a: 0.5, c: 0.25},
        equation,
        n=300,
        title="A linear network with two layers",
        words=(
            "PᵀP/(k·n) for P = XW, where X is n × k, W is k × d, and both are standard "
            "Gaussian. The ratios are a = d/k and c = d/n."
        ),
    ),
    "pencil-two-resolvents": Formula(
        _ridge_bias,
        {c: 2, ridge: 0.5},
        lambda system: f"{by_powers(system.equations[0], bias)} = 0",
        n=200,
        title="The bias of ridge regression as a trace",
        words=(
            "bias = ridge²·tr (W + ridge·I)⁻²/size, where ridge is the penalty. W is a sample "
            "covariance of white noise, with c variables for each sample."
        ),
    ),
}
