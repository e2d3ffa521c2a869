"""A density over a histogram, with atoms marked."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from rmtsym._core.errors import InvalidValueError
from rmtsym.laws import Law
from rmtsym.laws._internal import Traits
from rmtsym.plotting._axes import SIMULATION, THEORY, new_axes
from rmtsym.verification._ranks import blur_for

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LABELLED_ATOMS = 6
# A peak in the outer 5% of an interval, as at a hard edge, would flatten all the rest. The view
# stops at one and a half times the greatest density between those rims.
_RIM, _HEADROOM = 0.05, 1.5


def spectrum(
    ax: Axes | None, law: Law, eigenvalues: np.ndarray | None, log: bool, source: str = "simulation"
) -> Axes:
    if log and law.support() and not law.support()[0][0] > 0:
        raise InvalidValueError(
            f"log=True needs a support above 0, and this one starts at {law.support()[0][0]}."
        )
    ax = ax or new_axes()
    intervals = np.array(law.support(), dtype=float).reshape(-1, 2)
    unbounded = np.isinf(intervals)
    if unbounded.any():  # the view leaves out 0.1% of the mass, or 10% at a heavy tail
        least, low, high, most = law.ppf([0.001, 0.1, 0.9, 0.999])
        reach = np.inf if log else high - low
        view = least if least > low - reach else low, most if most < high + reach else high
        intervals[unbounded] = np.where(intervals[unbounded] < 0, *view)
        intervals = intervals[intervals[:, 0] < intervals[:, 1]]
    atoms = np.array(list(law.atoms().items()), dtype=float).reshape(-1, 2)
    atoms = atoms[atoms[:, 0] > 0] if log else atoms
    forward, back = (np.log10, lambda t: 10**t) if log else (np.asarray, np.asarray)
    top = 0.0
    if eigenvalues is not None:
        blur = blur_for(law, eigenvalues)
        jumps = law.cdf(eigenvalues + blur) - law.cdf(eigenvalues - 2 * blur)
        on_atom = jumps > 0.9 * atoms[:, 1].min(initial=2)
        rest = eigenvalues[~on_atom & (eigenvalues > blur if log else True)]
        if unbounded.any():
            rest = rest[(intervals.min(initial=0) <= rest) & (rest <= intervals.max(initial=0))]
        if len(atoms) and not len(intervals):
            nearest = np.searchsorted((atoms[1:, 0] + atoms[:-1, 0]) / 2, eigenvalues[on_atom])
            shares = np.bincount(nearest, minlength=len(atoms)) / eigenvalues.size
            ax.plot(atoms[:, 0], shares, "o", color=SIMULATION, markersize=12, label=source)
        if rest.size:
            bins = int(np.clip(2 * rest.size**0.5, 10, 100))
            counts, edges = np.histogram(forward(rest), bins)
            heights = counts / (eigenvalues.size * np.diff(edges))
            label = f"{source}, n = {eigenvalues.shape[-1]}"
            ax.stairs(heights, back(edges), fill=True, color=SIMULATION, label=label)
            top = heights.max()
    if len(intervals):
        share = np.sin(np.linspace(0, np.pi / 2, max(2000 // len(intervals), 30))) ** 2
        ends = forward(intervals)
        x = back(ends[:, :1] + np.diff(ends) * share)
        x[:, [0, -1]] = intervals
        density = law.pdf(x.ravel()) * (np.log(10) * x.ravel() if log else 1)
        ax.plot(x.ravel(), density, color=THEORY, linewidth=1.5, label="theory")
        # A density may be infinitely high, so the view leaves out the tallest of the curve.
        top = max(top, min(density.max(), 2 * (top or np.quantile(density, 0.8))))
        inner = density.reshape(x.shape)[:, np.abs(share - 0.5) < 0.5 - _RIM]
        if density.max() > _HEADROOM * inner.max() > 0:
            top = min(top, _HEADROOM * inner.max())
    if len(atoms):
        _atoms(ax, atoms, top or None)
    is_singular = Traits(law).is_singular
    ax.set(
        xlabel="singular value" if is_singular else "eigenvalue", xscale="log" if log else "linear"
    )
    ax.set_ylabel("mass" if not top else "density per decade" if log else "density")
    ax.margins(x=0.05 if len(intervals) else 0.2)
    ax.set_ylim(0, 1.15 * (top or atoms[:, 1].max(initial=0) or 1))
    return ax


def _atoms(ax: Axes, atoms: np.ndarray, top: float | None) -> None:
    """Beside a density, the heights of the atoms are in proportion to each other only."""
    x, mass = atoms.T
    heights = mass if top is None else top * mass / mass.max()
    ax.vlines(x, 0, heights, color=THEORY, linewidth=1.5)
    ax.plot(x, heights, "^", color=THEORY, label="atom, with its mass")
    for point, height, value in (
        zip(x, heights, mass, strict=True) if len(x) <= _LABELLED_ATOMS else ()
    ):
        ax.annotate(
            f"{value:.3g}", (point, height), (5, 4), textcoords="offset points", fontsize="small"
        )
