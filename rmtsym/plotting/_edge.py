"""A Tracy–Widom density over a histogram of extreme eigenvalues."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from rmtsym.plotting._axes import SIMULATION, THEORY, new_axes
from rmtsym.tracy_widom import TracyWidom

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def edge_plot(ax: Axes | None, edge: TracyWidom, n: int | None, rng: Any, log: bool) -> Axes:
    """n is the number of matrices, and ``log`` applies to the density, to show the tails."""
    values = edge.simulate(1000 if n is None else n, rng)["eigenvalues"]
    heights, bins = np.histogram(values, int(np.clip(len(values) ** 0.5, 10, 80)), density=True)
    x = np.linspace(min(bins[0], edge.ppf(1e-4)), max(bins[-1], edge.isf(1e-4)), 400)
    ax = ax or new_axes()
    ax.stairs(heights, bins, fill=True, color=SIMULATION, label=f"{len(values)} matrices")
    ax.plot(x, edge.pdf(x), color=THEORY, linewidth=1.5, label="theory")
    standard = type(edge) is TracyWidom
    ax.set_xlabel("largest eigenvalue, centred and scaled" if standard else "extreme eigenvalue")
    ax.set(ylabel="density", yscale="log" if log else "linear")
    return ax
