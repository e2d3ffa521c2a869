"""Covariance models, and the deterministic equivalent of a resolvent."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import sympy as sp

from rmtsym._core.exact import positive
from rmtsym._core.model import Model, Parameter
from rmtsym.covariance import (
    doubly_correlated,
    information_plus_noise,
    per_sample,
    variance_profile,
)
from rmtsym.laws import Law
from rmtsym.verification._formulas.formula import Formula

m, z = sp.symbols("m z")
c, v, ridge = sp.symbols("c v ridge", positive=True)
_CLASSES = [[[1, 0], [0, 3]], [[2, 1], [1, 1]]]


def _summary(law: Law) -> str:
    equation = law.equation(m, z)
    return (
        f"mean eigenvalue = {law.mean()}\nvariance of the eigenvalues = {law.var()}\n"
        f"The Stieltjes transform solves an equation of degree {equation.degree(m)}, "
        f"with {len(equation.terms())} terms."
    )


@dataclass(frozen=True, eq=False, repr=False)
class _Resolvent(Model):
    """The three blocks of (W + ridge)⁻¹ for two classes of samples, each by its mean diagonal."""

    ridge: Parameter

    _rules: ClassVar = {"ridge": positive}
    _predictions = _plotted = ("first", "second", "cross")

    def _entry(self, i: int, j: int) -> Any:
        (ridges,) = self._doubles("resolvent", "ridge")
        return per_sample(_CLASSES, [1, 3]).resolvent(-ridges)[..., i, j].real

    def first(self) -> Any:
        return self._entry(0, 0)

    def second(self) -> Any:
        return self._entry(1, 1)

    def cross(self) -> Any:
        return self._entry(0, 1)

    def _simulate(self, n: int, rng: np.random.Generator) -> dict[str, Any]:
        half = (n + 1) // 2
        w = per_sample(_CLASSES, [1, 3]).matrix(2 * half, rng)
        q = np.linalg.inv(w + float(self.ridge) * np.eye(2 * half)).reshape(2, half, 2, half)
        blocks = np.einsum("ikjk->ij", q) / half
        return {"first": blocks[0, 0], "second": blocks[1, 1], "cross": blocks[0, 1]}

    def _sweep(self) -> Self:
        return replace(self, ridge=np.linspace(0.1, 3, 12))


def _equivalent(model: _Resolvent) -> str:
    blocks = "first = {first:.6f}, second = {second:.6f}, cross = {cross:.6f}"
    return (
        "(W + ridge)**-1 ~ Q = (sum of share*C/(1 + delta) + ridge)**-1\n"
        "where each class has delta = Trace(C*Q)/samples.\n"
        f"{blocks.format(**model.subs(ridge, 1)._theory())} at ridge = 1"
    )


FORMULAS = {
    "doubly-correlated": Formula(
        lambda: doubly_correlated([0.5, 2], [1, 3], c),
        {c: 0.5},
        _summary,
        n=300,
        title="Correlated rows and columns",
        words=(
            "YᵀY/samples for Y = √T·X·√C and white noise X, with c variables for each sample. "
            "The covariance T of the rows has the eigenvalues 0.5 and 2, and C has 1 and 3."
        ),
    ),
    "information-plus-noise": Formula(
        lambda: information_plus_noise([0, 4], c, v),
        {c: 0.5, v: 0.5},
        _summary,
        n=300,
        title="A fixed matrix in noise",
        words=(
            "YᵀY/samples, where Y is a fixed matrix A plus white noise of variance v, with c "
            "variables for each sample. The eigenvalues of AᵀA/samples are 0 and 4."
        ),
    ),
    "variance-profile": Formula(
        lambda: variance_profile([[1, 0.25], [1, 0.25], [v, 2], [v, 2]]),
        {v: 4},
        _summary,
        n=300,
        title="A profile of variances",
        words=(
            "YᵀY/samples, where Y has twice as many rows as columns, and independent entries. "
            "Their variances in its four quarters are 1, 0.25, v and 2."
        ),
    ),
    "per-sample-covariance": Formula(
        lambda: per_sample(_CLASSES, [1 / (2 * c), 3 / (2 * c)]),
        {c: 0.5},
        _summary,
        n=300,
        title="Two classes of samples",
        words=(
            "YᵀY/samples, with c variables for each sample. A quarter of the rows have one "
            "covariance, and the rest have another that does not commute with it."
        ),
    ),
    "deterministic-equivalent": Formula(
        lambda: _Resolvent(ridge),
        {ridge: 1},
        _equivalent,
        n=200,
        title="The equivalent of a resolvent",
        words=(
            "(W + ridge·I)⁻¹, where W is the sample covariance of two classes of samples, each "
            "with its own covariance C and its share of the rows. The numbers are the mean "
            "diagonal entries of three blocks of the inverse."
        ),
    ),
}
