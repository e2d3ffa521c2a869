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
    return f"center = {edge.center()}\nscale = {edge.scale()}"


FORMULAS = {
    **{
        f"tracy-widom-{beta}": Formula(
            partial(TracyWidom, beta),
            {},
            _moments,
            n=500,
            repeats=True,
            title=f"The Tracy–Widom law for {entries} entries",
            words=(
                f"A large self-adjoint matrix with {entries} Gaussian entries. The mean and the "
                f"variance are those of its largest eigenvalue, centred and scaled."
            ),
        )
        for beta, entries in {1: "real", 2: "complex", 4: "quaternion"}.items()
    },
    "wishart-edge": Formula(
        lambda: TracyWidom.wishart(p, n),
        {p: 500, n: 1500},
        _placement,
        n=500,
        repeats=True,
        title="The largest eigenvalue of a Wishart matrix",
        words=(
            "XᵀX/n, where X is n × p and standard Gaussian. Its largest eigenvalue is center "
            "plus scale times a Tracy–Widom variable."
        ),
    ),
    "wigner-edge": Formula(
        lambda: TracyWidom.wigner(n),
        {n: 50},
        _placement,
        n=500,
        repeats=True,
        title="The largest eigenvalue of a Wigner matrix",
        words=(
            "A symmetric n × n matrix with Gaussian entries of variance 1/n. Its largest "
            "eigenvalue is center plus scale times a Tracy–Widom variable."
        ),
    ),
    "circular": Formula(
        lambda: CircularLaw(r),
        {r: 1},
        lambda law: f"pdf = {law.pdf(z)}",
        n=200,
        title="The circular law",
        words=(
            "r·X, where X is n × n with independent entries of variance 1/n. The pdf is the "
            "density of the complex eigenvalues z, by area."
        ),
    ),
    "unit-circle": Formula(
        UnitCircleLaw,
        {},
        lambda law: f"angles: {law.angles()}",
        n=120,
        title="The eigenvalues of a random rotation",
        words="A uniformly random rotation. Its eigenvalues lie on the unit circle.",
    ),
}
