"""Extreme eigenvalues, and spectra in the complex plane."""

from functools import partial

import sympy as sp

from rmtsym.models._circular import CircularLaw, UnitCircleLaw
from rmtsym.tracy_widom import TracyWidom
from rmtsym.verification._formulas.formula import Formula

p, n, r = sp.symbols("p n r", positive=True)
z = sp.Symbol("z")


def _moments(law: TracyWidom) -> str:
    return f"mean = {law.mean():.12f}, variance = {law.var():.12f}"


def _placement(edge: TracyWidom) -> str:
    return f"center = {edge.center()}, scale = {edge.scale()}"


FORMULAS = {
    **{
        f"tracy-widom-{beta}": Formula(partial(TracyWidom, beta), {}, _moments, n=500)
        for beta in (1, 2, 4)
    },
    "wishart-edge": Formula(lambda: TracyWidom.wishart(p, n), {p: 500, n: 1500}, _placement, n=500),
    "wigner-edge": Formula(lambda: TracyWidom.wigner(n), {n: 50}, _placement, n=500),
    "circular": Formula(lambda: CircularLaw(r), {r: 1}, lambda law: f"pdf = {law.pdf(z)}", n=200),
    "unit-circle": Formula(UnitCircleLaw, {}, lambda law: f"angles: {law.angles()}", n=120),
}
