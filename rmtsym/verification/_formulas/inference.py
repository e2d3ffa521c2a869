"""Estimates from data, and fluctuations."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import sympy as sp

from rmtsym import inference, spikes
from rmtsym._core.exact import positive
from rmtsym._core.model import Model, Parameter
from rmtsym.laws import Atoms, Law, MarchenkoPastur, Semicircle
from rmtsym.tracy_widom import TracyWidom
from rmtsym.verification._formulas.formula import Formula
from rmtsym.verification._formulas.laws import by_powers, equation

c, t, theta, v, x = sp.symbols("c t theta v x", positive=True)


@dataclass(frozen=True, eq=False, repr=False)
class _Population(Model):
    """What `population` finds in n columns, of which half have the variance 1 and half are large.

    ``oracle`` is the cleaned eigenvalues over the true vᵀCv, summed over the lower half.
    """

    ratio: Parameter
    large: Parameter

    _rules: ClassVar = {"ratio": positive, "large": positive}
    _predictions = _plotted = ("small", "large", "oracle")

    def _theory(self) -> dict[str, Any]:
        return {"small": 1.0, "large": float(self.large), "oracle": 1.0}

    def _simulate(self, n: int, rng: np.random.Generator) -> dict[str, Any]:
        truth = np.where(np.arange(n) < n // 2, 1, float(self.large))
        X = rng.standard_normal((round(n / float(self.ratio)), n)) * truth**0.5
        found, lower = (
            inference.population(X, center=False),
            np.linalg.eigh(X.T @ X)[1][:, : n // 2],
        )
        cleaned = np.trace(lower.T @ found.covariance() @ lower) / (truth @ lower**2).sum()
        small, large = np.quantile(found.eigenvalues, [0.25, 0.75])
        return {"small": small, "large": large, "oracle": cleaned}


@dataclass(frozen=True, eq=False, repr=False)
class _FreeNoise(Model):
    """The variance of a signal ±1, as it is recovered from Wigner noise and from a corner.

    ``oracle`` is the slope of the true vᵀAv on the denoised eigenvalues.
    """

    variance: Parameter

    _rules: ClassVar = {"variance": positive}
    _predictions = _plotted = ("deconvolved", "oracle", "decompressed")

    def _theory(self) -> dict[str, Any]:
        return {"deconvolved": 1.0, "oracle": 1.0, "decompressed": 1 + float(self.variance)}

    def _simulate(self, n: int, rng: np.random.Generator) -> dict[str, Any]:
        signal, noise = np.resize([-1.0, 1.0], n), Semicircle(self.variance)
        noisy = np.diag(signal) + noise.matrix(n, rng)
        cleaned, rows = (
            inference.denoise(noisy, plus=noise),
            np.linalg.qr(rng.normal(size=(n, n // 2)))[0],
        )
        whole = inference.decompress(np.linalg.eigvalsh(rows.T @ noisy @ rows), n // 2 / n)
        return {
            "deconvolved": float(inference.deconvolve(np.linalg.eigvalsh(noisy), plus=noise).var()),
            "oracle": cleaned.diagonal() @ signal / (cleaned**2).sum(),
            "decompressed": float(whole.var()),
        }


@dataclass(frozen=True, eq=False, repr=False)
class _LowRank(Model):
    """The squared error of `denoised` on one component, over the samples and beside its mean's."""

    ratio: Parameter
    strength: Parameter

    _rules: ClassVar = {"ratio": positive, "strength": positive}
    _predictions = _plotted = ("loss",)

    @property
    def loss(self) -> sp.Expr:
        """θ·(1 − the product of the two overlaps), above the threshold."""
        right = spikes.multiplicative(MarchenkoPastur(c), theta).overlap()
        right = next(piece.expr for piece in sp.sympify(right).args if piece.expr != 0)
        left = right.subs({c: 1 / c, theta: theta / c}, simultaneous=True)
        return sp.factor(theta * (1 - left * right)).subs({c: self.ratio, theta: self.strength})

    def _theory(self) -> dict[str, Any]:
        return {"loss": float(self.loss)}

    def _simulate(self, n: int, rng: np.random.Generator) -> dict[str, Any]:
        rows = round(n / float(self.ratio))
        clean = np.outer(np.resize([-1, 1], rows), np.full(n, np.sqrt(float(self.strength) / n)))
        error = spikes.detect(clean + rng.standard_normal(clean.shape), noise="white").denoised()
        return {"loss": (error - clean).var(axis=0).sum()}


@dataclass(frozen=True, eq=False, repr=False)
class _LogDeterminant(Model):
    """The limit of log det S less its leading term, for a white sample covariance of side n."""

    ratio: Parameter

    _rules: ClassVar = {"ratio": positive}
    _predictions = _plotted = ("mean", "variance")
    _batch: ClassVar = 100

    def _theory(self) -> dict[str, Any]:
        return MarchenkoPastur(self.ratio).linear_statistic(sp.log(x))._asdict()

    def _simulate(self, n: int, rng: np.random.Generator) -> dict[str, Any]:
        X = rng.standard_normal((self._batch, n, round(n / float(self.ratio))))
        logs = np.linalg.slogdet(X @ X.mT / X.shape[2])[1] - n * self._leading
        return {"mean": logs.mean(), "variance": logs.var(ddof=1)}

    @cached_property
    def _leading(self) -> float:
        return float(MarchenkoPastur(self.ratio).expect(np.log))


@dataclass(frozen=True, eq=False, repr=False)
class _InnerEdge(Model):
    """The least positive eigenvalue of ±shift plus a Wigner matrix, at the side 100."""

    shift: Parameter

    _rules: ClassVar = {"shift": positive}
    _predictions = _plotted = ("mean", "spread")
    _side: ClassVar = 100

    @property
    def law(self) -> Law:
        return Atoms([-self.shift, self.shift]) + Semicircle()

    def _theory(self) -> dict[str, Any]:
        edge = TracyWidom.edge(self.law, self._side, index=2)
        return {"mean": float(edge.mean()), "spread": float(edge.var()) ** 0.5}

    def _simulate(self, n: int, rng: np.random.Generator) -> dict[str, Any]:
        """Here n is the number of matrices."""
        shifts = np.diag(np.resize([-1, 1], self._side) * float(self.shift))
        matrices = [shifts + Semicircle().matrix(self._side, rng) for _ in range(n)]
        least = np.linalg.eigvalsh(matrices)[:, self._side // 2]
        return {"mean": least.mean(), "spread": least.std(ddof=1)}


def _edge_equation(model: _InnerEdge) -> str:
    edges = by_powers(model.law.edge_polynomial(x).as_expr(), x)
    return (
        f"{edges} = 0\nhas the edges x as its roots. The least positive eigenvalue is the least "
        f"positive edge, less a Tracy–Widom variable times (size*A)**(-2/3). Here the density at "
        f"a small distance s from that edge is A*sqrt(s)/pi."
    )


def _atoms_equation(model: _Population) -> str:
    law = Atoms([1, model.large]) @ MarchenkoPastur(model.ratio)
    return f"The sample's eigenvalues are fitted to the law with\n{equation(law)}"


def _subordination(model: _FreeNoise) -> str:
    return f"omega = z - {Semicircle(model.variance).r_transform(sp.Symbol('G'))}"


FORMULAS = {
    "population": Formula(
        lambda: _Population(c, t),
        {c: 0.5, t: 9},
        _atoms_equation,
        n=60,
        title="The true variances, from data",
        words=(
            "XᵀX/samples, with c variables for each sample. Half of the true variances are 1 "
            "and half are t, and they are estimated from the sample's eigenvalues. The oracle "
            "compares the cleaned covariance with the best one."
        ),
    ),
    "free-noise": Formula(
        lambda: _FreeNoise(v),
        {v: 0.5},
        _subordination,
        n=100,
        title="A matrix, from a noisy copy",
        words=(
            "A + H, where A has the eigenvalues ±1. H is a Wigner matrix: symmetric, with "
            "independent entries of variance v/size. The spectrum of A is recovered from that "
            "of the sum, and the spectrum of the sum from that of a corner. The Cauchy "
            "transform G of the sum at z equals that of A at omega."
        ),
    ),
    "denoised": Formula(
        lambda: _LowRank(c, theta),
        {c: 0.5, theta: 4},
        lambda own: f"loss = {own.loss}",
        n=100,
        title="Denoising a matrix of rank one",
        words=(
            "A matrix of rank one and strength theta in white noise, with c variables for each "
            "sample. The loss is the squared error, for each sample, after the best shrinkage "
            "of its singular value."
        ),
    ),
    "linear-statistic": Formula(
        lambda: _LogDeterminant(c),
        {c: 0.5},
        lambda own: "mean = {mean}, variance = {variance}".format(**own._theory()),
        n=40,
        title="The fluctuation of a log-determinant",
        words=(
            "log det W, less its leading term, which is of the order of the size. W is a sample "
            "covariance of white noise, with c variables for each sample. What is left tends to "
            "a normal variable."
        ),
    ),
    "inner-edge": Formula(
        lambda: _InnerEdge(t),
        {t: 2},
        _edge_equation,
        n=60,
        repeats=True,
        title="The eigenvalue beside a gap",
        words=(
            "D + H at the size 100, where D has the eigenvalues ±t, and H is symmetric, with "
            "independent entries of variance 1/size. The mean and the spread are those of the "
            "least positive eigenvalue."
        ),
    ),
}
