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
    series = GaussianMatrix("X", n, d)
    return complex_spectrum(series.T @ HaarMatrix("S", n) @ series / n, {d / n: c})


def _two_atoms() -> PlaneLaw:
    return complex_spectrum(a * InvariantMatrix("D", Atoms([-1, 1]), n) + X)


def _boundary(law: PlaneLaw) -> str:
    terms = law.boundary_polynomial(x, y).terms()
    polynomial = sp.Add(*(sp.factor(own) * x**i * y**j for (i, j), own in terms))
    return f"{polynomial} = 0\nis the boundary of the eigenvalues x + iy."


def _density(law: PlaneLaw) -> str:
    return f"pdf(r) = {law.pdf(r)}\nis the density by area, at the distance r from 0."


FORMULAS = {
    "elliptic": Formula(
        lambda: complex_spectrum(X + a * X.T),
        {a: 0.25},
        _boundary,
        n=200,
        title="The elliptic law in the complex plane",
        words=(
            "X + a·Xᵀ, where X is n × n with independent entries of variance 1/n. It is not "
            "symmetric, and its complex eigenvalues fill an ellipse."
        ),
    ),
    "deformed-ginibre": Formula(
        _two_atoms,
        {a: 1.2},
        _boundary,
        n=200,
        title="Two islands in the complex plane",
        words=(
            "a·D + X, where D has the eigenvalues −1 and 1 equally often, and X is n × n with "
            "independent entries of variance 1/n."
        ),
    ),
    "ginibre-product": Formula(
        lambda: complex_spectrum(X @ Y @ Z),
        {},
        _density,
        n=200,
        title="A product of three Ginibre matrices",
        words="XYZ, where each is n × n with independent entries of variance 1/n.",
    ),
    "single-ring": Formula(
        lambda: single_ring(MarchenkoPastur(c)),
        {c: 0.5},
        _density,
        n=200,
        title="The single ring",
        words=(
            "U·√W, where U is a random rotation. W is a sample covariance of white noise, with "
            "c variables for each sample."
        ),
    ),
    "lagged-covariance": Formula(
        _lagged,
        {c: 2},
        lambda law: f"spectral radius = {law.spectral_radius()}",
        n=200,
        title="A covariance at a lag",
        words=(
            "XᵀSX/n, where X is n × d and standard Gaussian, with c = d/n. The random rotation "
            "S stands for the shift in time."
        ),
    ),
}
