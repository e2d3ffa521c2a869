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
c, c1, c2, v, beta, side = sp.symbols("c c1 c2 v beta n", positive=True)
degree, rate = sp.symbols("degree rate", positive=True)

STIELTJES = "where m is the mean of 1/(eigenvalue − z). Near the real axis, Im m/π is the density."
_R_TRANSFORM = "is the R-transform, which adds when independently rotated matrices are added."


def equation(law: Law) -> str:
    return f"{by_powers(law.equation(m, z).as_expr(), m)} = 0\n{STIELTJES}"


def by_powers(polynomial: sp.Expr, unknown: sp.Symbol) -> str:
    """A polynomial with its highest power first, and each coefficient factored."""
    terms = []
    for (power,), coefficient in sp.Poly(polynomial, unknown).terms():
        terms.append(str(sp.factor(coefficient) * unknown**power))
    return " + ".join(terms).replace("+ -", "- ")


def _density(law: Law) -> str:
    inside = law.pdf(x).args[0].expr
    return f"pdf(x) = {inside}\nis the density of the eigenvalues x, between its edges."


def _root_density(_: Law) -> str:
    """By a change of variable in the density of W."""
    inside = 2 * x * MarchenkoPastur(c).pdf(x**2).args[0].expr
    return f"pdf(x) = {inside}\nis the density of the eigenvalues x, between its edges."


def r_transform(law: Law) -> str:
    return f"R(w) = {law.r_transform(w)}\n{_R_TRANSFORM}"


def _leading_r_transform(law: RankOne) -> str:
    return f"R(w) = {law.leading_r_transform(w)} + O(1/n**2)\n{_R_TRANSFORM}"


def _s_transform(law: Law) -> str:
    return (
        f"S(w) = {law.s_transform(w)}\n"
        f"is the S-transform, which multiplies when independently rotated matrices do."
    )


FORMULAS = {
    "semicircle": Formula(
        lambda: Semicircle(v),
        {v: 1},
        _density,
        title="Wigner's semicircle",
        words=(
            "H is a Wigner matrix: symmetric, with independent Gaussian entries of variance v/size."
        ),
    ),
    "marchenko-pastur": Formula(
        lambda: MarchenkoPastur(c),
        {c: 2},
        _density,
        title="The Marchenko–Pastur law",
        words=(
            "W = XᵀX/samples is the sample covariance of white noise X, with c variables for "
            "each sample. For c > 1, a fraction 1 − 1/c of its eigenvalues are 0."
        ),
    ),
    "rank-one": Formula(
        lambda: RankOne(beta, side),
        {beta: 2, side: 600},
        _leading_r_transform,
        title="A matrix of rank one",
        words=(
            "beta·uuᵀ, for a random unit vector u in n dimensions. One eigenvalue is beta, and "
            "all the others are 0."
        ),
    ),
    "wishart-plus-wigner": Formula(
        lambda: MarchenkoPastur(c) + Semicircle(v),
        {c: 0.5, v: 0.2},
        equation,
        title="A free sum: Wishart plus Wigner",
        words=(
            "W + H. W is a sample covariance of white noise, with c variables for each sample. "
            "H is a Wigner matrix: symmetric, with independent entries of variance v/size. They "
            "are free: their eigenvectors are unrelated, so their two spectra determine that of "
            "the sum."
        ),
    ),
    "sample-covariance": Formula(
        lambda: Atoms([1, 3, 7]) @ MarchenkoPastur(c),
        {c: 0.1},
        equation,
        title="A sample covariance with three variances",
        words=(
            "XᵀX/samples, with c variables for each sample. A third of the variables each have "
            "the variance 1, 3 and 7."
        ),
    ),
    "cusp": Formula(
        lambda: Atoms([-1, 1]) + Semicircle(v),
        {v: 1},
        equation,
        title="A gap that closes in a cusp",
        words=(
            "D + H, where half of the eigenvalues of D are −1 and half are 1. H is a Wigner "
            "matrix: symmetric, with independent entries of variance v/size. The gap at 0 "
            "closes at v = 1."
        ),
    ),
    "two-coins": Formula(
        lambda: Atoms([-1, 1]) + Atoms([-1, 1]),
        {},
        _density,
        title="The free sum of two symmetries",
        words=(
            "A + B, where each has the eigenvalues −1 and 1 equally often, and is rotated at "
            "random."
        ),
    ),
    "wishart-product": Formula(
        lambda: free_product(*[MarchenkoPastur(c)] * 3),
        {c: 0.25},
        equation,
        title="A product of three Wishart matrices",
        words=(
            "W₁W₂W₃, for independent sample covariances of white noise, each with c variables "
            "for each sample."
        ),
        log=True,
    ),
    "wishart-difference": Formula(
        lambda: from_r_transform(1 / (1 - c * w) - 1 / (1 + c * w), w),
        {c: 3},
        equation,
        against=lambda: MarchenkoPastur(c) - MarchenkoPastur(c),
        title="A law from its R-transform",
        words=(
            "W₁ − W₂, for independent sample covariances of white noise, each with c variables "
            "for each sample. The law is built from its R-transform alone."
        ),
    ),
    "uniform-plus-wigner": Formula(
        lambda: Uniform(-1, 1) + Semicircle(v),
        {v: 0.1},
        r_transform,
        n=300,
        title="Uniform eigenvalues plus Wigner noise",
        words=(
            "D + H, where the eigenvalues of D cover [−1, 1] evenly. H is a Wigner matrix: "
            "symmetric, with independent entries of variance v/size."
        ),
    ),
    "arcsine": Formula(
        lambda: Arcsine(0, 1),
        {},
        _density,
        n=300,
        title="The arcsine law",
        words=(
            "(A + B + 2I)/4, where A and B have the eigenvalues −1 and 1 equally often, and are "
            "rotated at random."
        ),
    ),
    "kesten-mckay": Formula(
        lambda: KestenMcKay(degree),
        {degree: 3},
        _density,
        n=200,
        title="The Kesten–McKay law of regular graphs",
        words=(
            "The adjacency matrix of a large random graph in which each vertex has the same "
            "degree. It is simulated as the sum of that many randomly rotated matrices with the "
            "eigenvalues ±1."
        ),
    ),
    "wachter": Formula(
        lambda: Wachter(c1, c2),
        {c1: 0.5, c2: 0.25},
        equation,
        n=300,
        title="Wachter's law",
        words=(
            "(W₁ + W₂)⁻¹W₁, where Wᵢ = XᵢᵀXᵢ for white noise with c1 and c2 variables for each "
            "sample."
        ),
    ),
    "fuss-catalan": Formula(
        lambda: FussCatalan(2),
        {},
        equation,
        n=300,
        title="The Fuss–Catalan law",
        words=(
            "PPᵀ, where P is the product of two matrices, each n × n with independent entries "
            "of variance 1/n."
        ),
    ),
    "compound-poisson": Formula(
        lambda: CompoundFreePoisson(rate, [-1, 2]),
        {rate: 3},
        equation,
        n=300,
        title="A compound free Poisson law",
        words=(
            "The sum of t·uuᵀ over rate·size random unit vectors u, where the weight t is −1 or "
            "2 equally often."
        ),
    ),
    "inverse-wishart": Formula(
        lambda: MarchenkoPastur(c) ** -1,
        {c: 0.25},
        equation,
        title="The inverse of a Wishart matrix",
        words="W⁻¹. W is a sample covariance of white noise, with c variables for each sample.",
    ),
    "resolvent": Formula(
        lambda: (Semicircle(v) - x) ** -1,
        {v: 1, x: 3},
        lambda law: f"mean eigenvalue = {law.mean()}",
        title="The resolvent of a Wigner matrix",
        words=(
            "(H − x·I)⁻¹, for a number x outside the spectrum. H is a Wigner matrix: symmetric, "
            "with independent entries of variance v/size."
        ),
    ),
    "squared-wigner": Formula(
        lambda: (Semicircle(v) + 1) ** 2,
        {v: 0.5},
        equation,
        title="The square of a shifted Wigner matrix",
        words=(
            "(H + I)². H is a Wigner matrix: symmetric, with independent entries of variance "
            "v/size."
        ),
    ),
    "mixture": Formula(
        lambda: Mixture([Semicircle(v), MarchenkoPastur(c)]),
        {v: 1, c: 0.25},
        equation,
        title="A block-diagonal matrix",
        words=(
            "Two blocks of one size, H and W. H is a Wigner matrix: symmetric, with independent "
            "entries of variance v/size. W is a sample covariance of white noise, with c "
            "variables for each sample."
        ),
    ),
    "normal-plus-wigner": Formula(
        lambda: from_density(sp.exp(-(x**2) / 2) / sp.sqrt(2 * sp.pi)) + Semicircle(v),
        {v: 1},
        lambda law: f"mean of eigenvalue**4 = {law.moment(4)}",
        n=300,
        title="Normal eigenvalues plus Wigner noise",
        words=(
            "D + H, where the eigenvalues of D have the standard normal density. H is a Wigner "
            "matrix: symmetric, with independent entries of variance v/size."
        ),
    ),
    "pareto-covariance": Formula(
        lambda: from_density(3 / x**4, x, (1, sp.oo)) @ MarchenkoPastur(c),
        {c: 0.5},
        lambda law: f"variance of the eigenvalues = {law.var()}",
        n=300,
        title="A sample covariance with a heavy tail",
        words=(
            "XᵀX/samples, with c variables for each sample. Their variances have the density "
            "3/x⁴ above 1."
        ),
        log=True,
    ),
    "quarter-circle": Formula(
        lambda: MarchenkoPastur(c) ** 0.5,
        {c: 1},
        _root_density,
        title="The quarter circle of singular values",
        words=(
            "The square root of W. W is a sample covariance of white noise, with c variables "
            "for each sample. At c = 1 its eigenvalues are the singular values of a square "
            "matrix."
        ),
    ),
    "sum-of-copies": Formula(
        lambda: free_sum(Uniform(-1, 1), copies=copies),
        {copies: 5},
        r_transform,
        n=200,
        title="A free sum of many copies",
        words=(
            "The sum of L randomly rotated matrices, each with eigenvalues that cover [−1, 1] "
            "evenly."
        ),
    ),
    "deep-product": Formula(
        lambda: free_product(MarchenkoPastur(c), copies=copies),
        {c: 0.05, copies: 20},
        _s_transform,
        n=200,
        title="A product of many Wishart matrices",
        words=(
            "The product of L independent sample covariances of white noise, each with c "
            "variables for each sample."
        ),
        log=True,
    ),
    "self-consistent": Formula(
        lambda: from_equation(sp.Eq(m, 1 / (-z + 1 / (1 + c * m))), m, z),
        {c: 0.25},
        equation,
        against=lambda: MarchenkoPastur(c),
        title="A law from its self-consistent equation",
        words=(
            "W is a sample covariance of white noise, with c variables for each sample. Its law "
            "is built from the equation m = 1/(−z + 1/(1 + c·m)) alone."
        ),
    ),
}
