"""Outliers."""

import sympy as sp

from rmtsym import spikes
from rmtsym.laws import Atoms, CompoundFreePoisson, MarchenkoPastur, Semicircle
from rmtsym.verification._formulas.formula import Formula

c, theta, alpha = sp.symbols("c theta alpha", positive=True)


def _outlier(spike: spikes.Spike) -> str:
    """The piece of each formula that holds above the threshold."""
    location, overlap = spike.location(), spike.overlap()
    k = next(k for k, piece in enumerate(overlap.args) if piece.expr != 0)
    return (
        f"location = {location.args[k].expr}, overlap = {overlap.args[k].expr}, "
        f"if {overlap.args[k].cond}"
    )


def _location(spike: spikes.Spike) -> str:
    return "location = {}, if {}".format(*spike.location().args[0].args)


FORMULAS = {
    "spiked-wigner": Formula(
        lambda: spikes.additive(Semicircle(), theta), {theta: 2}, _outlier, n=200
    ),
    "spiked-wishart": Formula(
        lambda: spikes.additive(MarchenkoPastur(c), theta), {c: 0.5, theta: 3}, _outlier, n=200
    ),
    "spiked-covariance": Formula(
        lambda: spikes.multiplicative(MarchenkoPastur(c), theta),
        {c: 0.25, theta: 2},
        _outlier,
        n=200,
    ),
    "spiked-rectangular": Formula(
        lambda: spikes.signal_plus_noise(c, theta), {c: 0.5, theta: 2.25}, _outlier, n=200
    ),
    "spiked-population": Formula(
        lambda: spikes.population(Atoms([1, 9]), c, alpha), {c: 0.1, alpha: 4}, _outlier, n=200
    ),
    "spiked-weighted": Formula(
        lambda: spikes.multiplicative(CompoundFreePoisson(2, [0.25, 1]), theta),
        {theta: 3},
        _location,
        n=200,
    ),
}
