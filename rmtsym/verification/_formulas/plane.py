"""Spectra in the complex plane."""

import sympy as sp

from rmtsym.laws import Atoms, MarchenkoPastur
from rmtsym.matrices import GaussianMatrix, HaarMatrix, InvariantMatrix
from rmtsym.planar import PlaneLaw, complex_spectrum, single_ring
from rmtsym.verification._formulas.formula import Formula

d, n = sp.symbols("d n")
a, c, r = sp.symbols("a c r", positive=True)
x, y = sp.symbols("x y", real=True)
X, Y, Z = (GaussianMatrix(name, n, n) / sp.sqrt(n) for name in "XYZ")


def _lagged() -> PlaneLaw:
    series = GaussianMatrix("X", d, n)
    return complex_spectrum(series @ HaarMatrix("S", n) @ series.T / n, {d / n: c})


def _two_atoms() -> PlaneLaw:
    return complex_spectrum(a * InvariantMatrix("D", Atoms([-1, 1]), n) + X)


def _boundary(law: PlaneLaw) -> str:
    terms = law.boundary_polynomial(x, y).terms()
    return f"{sp.Add(*(sp.factor(own) * x**i * y**j for (i, j), own in terms))} = 0"


def _density(law: PlaneLaw) -> str:
    return f"pdf = {law.pdf(r)}"


FORMULAS = {
    "elliptic": Formula(lambda: complex_spectrum(X + a * X.T), {a: 0.25}, _boundary, n=200),
    "deformed-ginibre": Formula(_two_atoms, {a: 1.2}, _boundary, n=200),
    "ginibre-product": Formula(lambda: complex_spectrum(X @ Y @ Z), {}, _density, n=200),
    "single-ring": Formula(lambda: single_ring(MarchenkoPastur(c)), {c: 0.5}, _density, n=200),
    "lagged-covariance": Formula(
        _lagged, {c: 2}, lambda law: f"radius = {law.spectral_radius()}", n=200
    ),
}
