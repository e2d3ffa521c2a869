"""Laws."""

import sympy as sp

from rmtsym.laws import (
    Arcsine,
    Atoms,
    CompoundFreePoisson,
    FussCatalan,
    KestenMcKay,
    Law,
    MarchenkoPastur,
    Mixture,
    RankOne,
    Semicircle,
    Uniform,
    Wachter,
    free_product,
    free_sum,
    from_density,
    from_equation,
    from_r_transform,
)
from rmtsym.verification._formulas.formula import Formula

m, z, x, w = sp.symbols("m z x w")
copies = sp.Symbol("L", positive=True, integer=True)
c, v, beta, side = sp.symbols("c v beta n", positive=True)


def equation(law: Law) -> str:
    return f"{law.equation(m, z).as_expr()} = 0"


def _density(law: Law) -> str:
    return f"pdf = {law.pdf(x).args[0].expr}"


FORMULAS = {
    "semicircle": Formula(lambda: Semicircle(v), {v: 1}, _density),
    "marchenko-pastur": Formula(lambda: MarchenkoPastur(c), {c: 2}, _density),
    "rank-one": Formula(
        lambda: RankOne(beta, side),
        {beta: 2, side: 600},
        lambda law: f"R = {law.leading_r_transform(w)} + O(1/n**2)",
    ),
    "wishart-plus-wigner": Formula(
        lambda: MarchenkoPastur(c) + Semicircle(v), {c: 0.5, v: 0.2}, equation
    ),
    "sample-covariance": Formula(lambda: Atoms([1, 3, 7]) @ MarchenkoPastur(c), {c: 0.1}, equation),
    "cusp": Formula(lambda: Atoms([-1, 1]) + Semicircle(v), {v: 1}, equation),
    "two-coins": Formula(lambda: Atoms([-1, 1]) + Atoms([-1, 1]), {}, _density),
    "wishart-product": Formula(
        lambda: free_product(*[MarchenkoPastur(c)] * 3), {c: 0.25}, equation
    ),
    "wishart-difference": Formula(
        lambda: from_r_transform(1 / (1 - c * w) - 1 / (1 + c * w), w),
        {c: 3},
        equation,
        against=lambda: MarchenkoPastur(c) - MarchenkoPastur(c),
    ),
    "uniform-plus-wigner": Formula(
        lambda: Uniform(-1, 1) + Semicircle(v),
        {v: 0.1},
        lambda law: f"R = {law.r_transform(w)}",
        n=300,
    ),
    "arcsine": Formula(lambda: Arcsine(0, 1), {}, _density, n=300),
    "kesten-mckay": Formula(lambda: KestenMcKay(c), {c: 3}, _density, n=200),
    "wachter": Formula(lambda: Wachter(c, v), {c: 0.5, v: 0.25}, equation, n=300),
    "fuss-catalan": Formula(lambda: FussCatalan(2), {}, equation, n=300),
    "compound-poisson": Formula(lambda: CompoundFreePoisson(c, [-1, 2]), {c: 3}, equation, n=300),
    "inverse-wishart": Formula(lambda: MarchenkoPastur(c) ** -1, {c: 0.25}, equation),
    "resolvent": Formula(
        lambda: (Semicircle(v) - x) ** -1, {v: 1, x: 3}, lambda law: f"mean = {law.mean()}"
    ),
    "squared-wigner": Formula(lambda: (Semicircle(v) + 1) ** 2, {v: 0.5}, equation),
    "mixture": Formula(
        lambda: Mixture([Semicircle(v), MarchenkoPastur(c)]), {v: 1, c: 0.25}, equation
    ),
    "normal-plus-wigner": Formula(
        lambda: from_density(sp.exp(-(x**2) / 2) / sp.sqrt(2 * sp.pi)) + Semicircle(v),
        {v: 1},
        lambda law: f"moment 4 = {law.moment(4)}",
        n=300,
    ),
    "pareto-covariance": Formula(
        lambda: from_density(3 / x**4, x, (1, sp.oo)) @ MarchenkoPastur(c),
        {c: 0.5},
        lambda law: f"variance = {law.var()}",
        n=300,
    ),
    "quarter-circle": Formula(
        lambda: MarchenkoPastur(c) ** 0.5,
        {c: 1},
        lambda law: f"mean = {law.subs({c: 1}).mean():.12f}",
    ),
    "sum-of-copies": Formula(
        lambda: free_sum(Uniform(-1, 1), copies=copies),
        {copies: 5},
        lambda law: f"R = {law.r_transform(w)}",
        n=200,
    ),
    "deep-product": Formula(
        lambda: free_product(MarchenkoPastur(c), copies=copies),
        {c: 0.05, copies: 20},
        lambda law: f"S = {law.s_transform(w)}",
        n=200,
    ),
    "self-consistent": Formula(
        lambda: from_equation(sp.Eq(m, 1 / (-z + 1 / (1 + c * m))), m, z),
        {c: 0.25},
        equation,
        against=lambda: MarchenkoPastur(c),
    ),
}
