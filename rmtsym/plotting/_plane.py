"""Eigenvalues in the complex plane."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from rmtsym._core.errors import InvalidValueError
from rmtsym.models._circular import Planar
from rmtsym.plotting._axes import SIMULATION, THEORY, new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plane_plot(ax: Axes | None, model: Planar, n: int | None, rng: Any, log: bool) -> Axes:
    """One matrix's eigenvalues, and the circle that bounds or carries them."""
    if log:
        raise InvalidValueError("log=True does not apply to the complex plane. Leave it out.")
    points = model.simulate(model._size if n is None else n, rng)["eigenvalues"]
    circle = model.spectral_radius() * np.exp(2j * np.pi * np.linspace(0, 1, 361))
    ax = ax or new_axes()
    ax.plot(points.real, points.imag, ".", color=SIMULATION, label=f"n = {len(points)}")
    ax.plot(circle.real, circle.imag, color=THEORY, linewidth=1, label="theory")
    ax.set(xlabel="real part", ylabel="imaginary part")
    ax.set_aspect("equal", adjustable="datalim")
    return ax
