"""Eigenvalues in the complex plane."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from rmtsym._core.errors import InvalidValueError
from rmtsym.models._circular import Planar
from rmtsym.planar import PlaneLaw
from rmtsym.plotting._axes import SIMULATION, THEORY, new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PIXELS = 90  # along each side
_DENSITY = "_density"  # the label of a shading, which no legend shows
_DOTS = "#2166ac"  # darker than a histogram, to show on the density


def circle_plot(ax: Axes | None, model: Planar, n: int | None, rng: Any, log: bool) -> Axes:
    """One matrix's eigenvalues, and the circle that bounds or carries them."""
    _require_linear(log)
    points = model.simulate(model._size if n is None else n, rng)["eigenvalues"]
    circle = model.spectral_radius() * np.exp(2j * np.pi * np.linspace(0, 1, 361))
    return _outlined(ax or new_axes(), [circle], points, {"color": SIMULATION})


def plane_plot(ax: Axes | None, law: PlaneLaw, points: np.ndarray | None, log: bool) -> Axes:
    """The density in grey, with the boundary, the atoms and the eigenvalues of one matrix."""
    _require_linear(log)
    curves, (low, high) = law.boundary(), law._box()
    steps = (np.arange(_PIXELS) + 0.4871) / _PIXELS  # no pixel is centred on an axis of symmetry
    x, y = low.real + (high - low).real * steps, low.imag + (high - low).imag * steps
    density = law.pdf(x + 1j * y[:, None]) if law._has_density else np.zeros((_PIXELS, _PIXELS))
    ax = ax or new_axes()
    if density.any():
        _shade(ax, x, y, density)
    _outlined(ax, curves, points, {"color": _DOTS, "markersize": 2})
    for z, mass in law.atoms().items():
        place = complex(z)
        ax.plot(place.real, place.imag, "D", color=THEORY, label=f"atom of mass {float(mass):.3g}")
    margin = 0.1 * (high - low) * np.isfinite(law.spectral_radius())
    span = high - low  # a thin support still gets a frame with room for its legend
    margin += complex(max(0.7 * span.imag - span.real, 0), max(0.7 * span.real - span.imag, 0)) / 2
    low, high = low - margin, high + margin
    ax.set(xlim=(low.real, high.real), ylim=(low.imag, high.imag))
    return ax


def _shade(ax: Axes, x: np.ndarray, y: np.ndarray, density: np.ndarray) -> None:
    """All the densities on one axes share a scale of grey, and the colour bar of the first."""
    earlier = [own for own in ax.collections if own.get_label() == _DENSITY]
    top = 1.6 * np.quantile(density[density > 0], 0.97)  # a pole must not bleach the rest
    inside = np.ma.masked_equal(density, 0)  # the rest must not cover another law
    image = ax.pcolormesh(x, y, inside, cmap="Greys", rasterized=True, label=_DENSITY)
    image.set_alpha(0.4)  # light enough for the eigenvalues to show on it
    if earlier:
        image.set_norm(earlier[0].norm)
        top = max(top, earlier[0].get_clim()[1])
    image.set_clim(0, top)
    if not earlier:
        ax.figure.colorbar(image, ax=ax, label="density")


def _require_linear(log: bool) -> None:
    if log:
        raise InvalidValueError("log=True does not apply to the complex plane. Leave it out.")


def _outlined(
    ax: Axes, curves: Sequence[np.ndarray], points: np.ndarray | None, style: dict[str, Any]
) -> Axes:
    if points is not None:
        ax.plot(points.real, points.imag, ".", label=f"n = {len(points)}", **style)
    for k, curve in enumerate(curves):
        ax.plot(curve.real, curve.imag, color=THEORY, linewidth=1, label=None if k else "theory")
    ax.set(xlabel="real part", ylabel="imaginary part")
    ax.set_aspect("equal", adjustable="box")
    return ax
