"""Outliers, and their detection."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import sympy as sp

from rmtsym import spikes
from rmtsym._core.exact import positive
from rmtsym._core.model import Model, Parameter
from rmtsym.laws import Atoms, CompoundFreePoisson, MarchenkoPastur, Semicircle
from rmtsym.verification._formulas.formula import Formula

c, theta, alpha = sp.symbols("c theta alpha", positive=True)


def _outlier(spike: spikes.Spike) -> str:
    """The piece of each formula that holds above the threshold."""
    location, overlap = sp.sympify(spike.location()), sp.sympify(spike.overlap())
    k = next(k for k, piece in enumerate(overlap.args) if piece.expr != 0)
    return (
        f"location = {location.args[k].expr}\noverlap = {overlap.args[k].expr}\n"
        f"if {overlap.args[k].cond}"
    )


def _location(spike: spikes.Spike) -> str:
    return "location = {}\nif {}".format(*sp.sympify(spike.location()).args[0].args)


@dataclass(frozen=True, eq=False, repr=False)
class _Detection(Model):
    """What `detect` reports on n columns, against the one component that was planted in them."""

    ratio: Parameter
    strength: Parameter

    _rules: ClassVar = {"ratio": positive, "strength": positive}
    _predictions = _plotted = ("count", "noise_variance", "strength", "overlap")
    _noise: ClassVar = 4.0

    def _theory(self) -> dict[str, Any]:
        overlap = spikes.population(Atoms([1]), self.ratio, 1 + self.strength).overlap()
        truth = 1.0, self._noise, float(self.strength), overlap
        return dict(zip(self._predictions, truth, strict=True))

    def _simulate(self, n: int, rng: np.random.Generator) -> dict[str, Any]:
        X = rng.normal(7, np.sqrt(self._noise), (round(n / float(self.ratio)) + 1, n))
        X[:, 0] *= np.sqrt(1 + float(self.strength))
        found = spikes.detect(X)
        first = found.strengths[:1].sum(), found.overlaps[:1].sum()  # 0 if none was found
        measured = float(found.count), found.noise_variance, *first
        return dict(zip(self._predictions, measured, strict=True))


def _debiased(model: _Detection) -> str:
    location = spikes.multiplicative(MarchenkoPastur(model.ratio), model.strength).location()
    above = sp.sympify(location).args[0]
    return f"{model.strength} solves eigenvalue/noise_variance = {above.expr}"


FORMULAS = {
    "spiked-wigner": Formula(
        lambda: spikes.additive(Semicircle(), theta),
        {theta: 2},
        _outlier,
        n=200,
        title="An outlier of a Wigner matrix",
        words=(
            "H + theta·uuᵀ, for a unit vector u. H is symmetric, with independent entries of "
            "variance 1/size. The outlier is the eigenvalue that leaves the bulk, and the "
            "overlap is the squared cosine between its eigenvector and u."
        ),
    ),
    "spiked-wishart": Formula(
        lambda: spikes.additive(MarchenkoPastur(c), theta),
        {c: 0.5, theta: 3},
        _outlier,
        n=200,
        title="An outlier added to a Wishart matrix",
        words=(
            "W + theta·uuᵀ, for a unit vector u. W is a sample covariance of white noise, with "
            "c variables for each sample. The outlier is the eigenvalue that leaves the bulk, "
            "and the overlap is the squared cosine between its eigenvector and u."
        ),
    ),
    "spiked-covariance": Formula(
        lambda: spikes.multiplicative(MarchenkoPastur(c), theta),
        {c: 0.25, theta: 2},
        _outlier,
        n=200,
        title="An outlier of a sample covariance",
        words=(
            "XᵀX/samples, with c variables for each sample. The true covariance is I + "
            "theta·uuᵀ, for a unit vector u. The outlier is the eigenvalue that leaves the "
            "bulk, and the overlap is the squared cosine between its eigenvector and u."
        ),
    ),
    "spiked-rectangular": Formula(
        lambda: spikes.signal_plus_noise(c, theta),
        {c: 0.5, theta: 2.25},
        _outlier,
        n=200,
        title="A signal of rank one in noise",
        words=(
            "YᵀY for Y = X + √theta·vuᵀ, with unit vectors u and v. X has independent entries "
            "of variance 1/samples, and c variables for each sample. The outlier is the "
            "eigenvalue that leaves the bulk, and the overlap is the squared cosine between its "
            "eigenvector and u."
        ),
    ),
    "spiked-population": Formula(
        lambda: spikes.population(Atoms([1, 9]), c, alpha),
        {c: 0.1, alpha: 4},
        _outlier,
        n=200,
        title="An outlier between two bulks",
        words=(
            "XᵀX/samples, with c variables for each sample. The true variances are 1 and 9, and "
            "alpha along one unit vector u. The outlier is the eigenvalue that leaves the bulk, "
            "and the overlap is the squared cosine between its eigenvector and u."
        ),
    ),
    "spiked-weighted": Formula(
        lambda: spikes.multiplicative(CompoundFreePoisson(2, [0.25, 1]), theta),
        {theta: 3},
        _location,
        n=200,
        title="An outlier of a weighted covariance",
        words=(
            "The sum of t·xxᵀ over 2·size samples x, with the weights t = 0.25 and 1. The "
            "samples have the covariance (I + theta·uuᵀ)/size, for a unit vector u. The outlier "
            "is the eigenvalue that leaves the bulk, and the overlap is the squared cosine "
            "between its eigenvector and u."
        ),
    ),
    "detection": Formula(
        lambda: _Detection(c, theta),
        {c: 0.5, theta: 2},
        _debiased,
        n=120,
        title="Detecting a component in data",
        words=(
            "Data with c variables for each sample, an unknown mean, and noise of variance 4. "
            "The variance along one direction is 1 + theta times that. The component is counted "
            "and measured from the data alone."
        ),
    ),
}
