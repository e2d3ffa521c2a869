"""Matrix expressions, through their pencils."""

import sympy as sp

from rmtsym.laws import Law, Semicircle
from rmtsym.matrices import GaussianMatrix, System, derive, spectrum
from rmtsym.verification._formulas.formula import Formula
from rmtsym.verification._formulas.laws import equation

d, n, k = sp.symbols("d n k")
a, c, ridge, bias = sp.symbols("a c ridge bias", positive=True)


def _anticommutator() -> Law:
    first, second = Semicircle(), Semicircle()
    return first @ second + second @ first


def _two_layers() -> Law:
    product = GaussianMatrix("W", d, k) @ GaussianMatrix("X", k, n)
    return spectrum(product @ product.T / (k * n), {a: d / k, c: d / n})


def _ridge_bias() -> System:
    x = GaussianMatrix("X", d, n)
    resolvent = (x @ x.T / n + ridge * sp.Identity(d)).inv()
    return derive({bias: ridge**2 * sp.Trace(resolvent**2) / d}, {c: d / n})


FORMULAS = {
    "pencil-anticommutator": Formula(_anticommutator, {}, equation, n=300),
    "pencil-linear-network": Formula(_two_layers, {a: 0.5, c: 0.25}, equation, n=300),
    "pencil-two-resolvents": Formula(
        _ridge_bias, {c: 2, ridge: 0.5}, lambda system: f"{system.equations[0]} = 0", n=200
    ),
}
