"""What was inferred, beside the eigenvalues that it came from."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from rmtsym.inference import Fitted, PopulationEstimate
from rmtsym.plotting._axes import SIMULATION, THEORY, new_axes
from rmtsym.plotting._spectra import spectrum
from rmtsym.plotting._titles import Title

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def population_plot(ax: Axes | None, estimate: PopulationEstimate, log: bool) -> tuple[Axes, Title]:
    """Three sets of eigenvalues by rank, largest first and without their zeros, and a title."""
    ax, sample, cleaned = ax or new_axes(), estimate._sample.eigenvalues, estimate._variances
    ranks = 1 + np.arange(len(cleaned))
    ax.plot(ranks[: len(sample)], sample, ".", color=SIMULATION, label="sample")
    ax.plot(ranks, cleaned, color="#2166ac", linewidth=1.5, label="cleaned covariance")
    population = estimate.eigenvalues[::-1][: len(ranks)]
    ax.step(ranks, population, where="mid", color=THEORY, linewidth=1.5, label="population")
    ax.set(xlabel="rank", ylabel="eigenvalue", yscale="log" if log else "linear")
    verdict = "" if estimate.trusted else ", not to be trusted"
    return ax, Title(repr(estimate).splitlines()[0] + verdict)


def fit_plot(ax: Axes | None, fitted: Fitted, log: bool) -> tuple[Axes, Title]:
    """The fitted law over the eigenvalues of the data, and a title."""
    ax = spectrum(ax, fitted.law, fitted._eigenvalues, log, source="data")
    *values, verdict = repr(fitted).splitlines()
    return ax, Title(f"{verdict} {', '.join(values)}")
