"""Theory drawn over simulation. This is the only module that uses matplotlib."""

from __future__ import annotations

import textwrap
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from rmtsym._core.errors import InvalidTypeError, InvalidValueError, shown
from rmtsym.laws import Law
from rmtsym.models import Model
from rmtsym.verification import Report
from rmtsym.verification._ranks import roundoff

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["plot"]

_THEORY, _SIMULATION = "#b2182b", "#92c5de"
_LABELLED_ATOMS = 6
_SIMULATED_POINTS = 12


def plot(
    subject: Any,
    n: int | None = None,
    rng: Any = None,
    ax: Axes | None = None,
    *,
    log: bool = False,
) -> Axes:
    """Draw a law's density over the histogram of one matrix of side n, with its atoms marked.

    A `Report` brings its own eigenvalues, and a law that has no matrix is drawn alone. With ``log``
    the axis is logarithmic, and the density is that of log₁₀ x.

    A model with an array for one parameter is drawn as curves along it, with simulated points;
    ``log`` then applies to the predictions.

    >>> import rmtsym as rmt
    >>> plot(rmt.MarchenkoPastur(2), n=200, rng=0).get_xlabel()
    'eigenvalue'
    """
    report = subject if isinstance(subject, Report) else None
    subject = subject if report is None else report.subject
    eigenvalues = None if report is None else report.eigenvalues
    if isinstance(subject, Law):
        law = subject
        if law._numeric("plot").can_draw and report is None:
            eigenvalues = law.eigenvalues(1000 if n is None else n, rng)
    elif isinstance(subject, Model):
        subject._require_numbers("plot")
        model, n = subject if subject.shape else subject._sweep(), subject._size if n is None else n
        if report is not None and eigenvalues is None:
            return _titled(_misses(ax or _axes(), report), subject)
        if model.shape:
            return _titled(_curves(ax, model, n, rng, log), subject)
        law = getattr(model, model._plotted[0])()
        eigenvalues = model.simulate(n, rng)[model._plotted[0]] if report is None else eigenvalues
    else:
        raise InvalidTypeError(f"plot takes a law, a model or a report, got {shown(subject)}.")
    if log and law.support() and not law.support()[0][0] > 0:
        raise InvalidValueError(
            f"log=True needs a support above 0, and this one starts at {law.support()[0][0]}."
        )
    ax = ax or _axes()
    _spectrum(ax, law, eigenvalues, log)
    return _titled(ax, subject)


def _titled(ax: Axes, subject: Any) -> Axes:
    title = textwrap.fill(str(subject), 64, max_lines=2, placeholder=" ...")
    ax.set_title(title, fontsize="small", parse_math=False, usetex=False)
    return ax


def _curves(ax: Axes | None, model: Model, n: int, rng: Any, log: bool) -> Axes:
    """Predictions along the one parameter that is an array, with a few simulated points."""
    if len(model.shape) > 1 or len(model._arrays) > 1:
        raise InvalidValueError(
            f"plot needs one parameter that is a list of values, got arrays for "
            f"{', '.join(model._arrays)}, of shape {model.shape}."
        )
    (varied,) = model._arrays
    x = getattr(model, varied)
    order = np.argsort(x)
    chosen = order[np.unique(np.rint(np.linspace(0, len(x) - 1, _SIMULATED_POINTS)).astype(int))]
    measured = replace(model, **{varied: x[chosen]}).simulate(n, rng)
    ax = ax or _axes()
    for name in model._plotted:
        if measured[name].ndim == 1:
            theory = np.ma.masked_invalid(getattr(model, name)()[order])
            (line,) = ax.plot(x[order], theory, label=name.replace("_", " "))
            ax.plot(x[chosen], measured[name], "o", color=line.get_color(), markerfacecolor="none")
    ax.plot([], [], "o", color="grey", markerfacecolor="none", label=f"simulation, n = {n}")
    ax.set(xlabel=varied.replace("_", " "), yscale="log" if log else "linear")
    ax.set_xscale("log" if 0 < 50 * x.min() < x.max() else "linear")
    ax.legend(frameon=False, fontsize="small")
    return ax


def _misses(ax: Axes, report: Report) -> Axes:
    """Each check's statistic as a share of its threshold."""
    shares = {c.name: (c.statistic or 0) / c.threshold for c in report.checks if c.threshold}
    colours = [_SIMULATION if share <= 1 else _THEORY for share in shares.values()]
    ax.barh(list(shares), list(shares.values()), color=colours)
    ax.axvline(1, color="black", linewidth=1)
    ax.set_xlabel("miss, as a share of its threshold")
    ax.invert_yaxis()
    return ax


def _axes() -> Axes:
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(6.4, 3.6), layout="constrained")[1]


def _spectrum(ax: Axes, law: Law, eigenvalues: np.ndarray | None, log: bool) -> None:
    intervals = np.array(law.support(), dtype=float).reshape(-1, 2)
    atoms = np.array(list(law.atoms().items()), dtype=float).reshape(-1, 2)
    atoms = atoms[atoms[:, 0] > 0] if log else atoms
    forward, back = (np.log10, lambda t: 10**t) if log else (np.asarray, np.asarray)
    top = 0.0
    if eigenvalues is not None:
        blur = roundoff(eigenvalues)
        on_atom = law.cdf(eigenvalues + blur) - law.cdf(eigenvalues - 2 * blur) > 0.9 * atoms[
            :, 1
        ].min(initial=2)
        rest = eigenvalues[~on_atom & (eigenvalues > blur if log else True)]
        if rest.size:
            bins = int(np.clip(2 * rest.size**0.5, 10, 100))
            counts, edges = np.histogram(forward(rest), bins)
            heights = counts / (eigenvalues.size * np.diff(edges))
            label = f"simulation, n = {eigenvalues.shape[-1]}"
            ax.stairs(heights, back(edges), fill=True, color=_SIMULATION, label=label)
            top = heights.max()
    if len(intervals):
        share = np.sin(np.linspace(0, np.pi / 2, max(2000 // len(intervals), 30))) ** 2
        ends = forward(intervals)
        x = back(ends[:, :1] + np.diff(ends) * share)
        x[:, [0, -1]] = intervals
        density = law.pdf(x.ravel()) * (np.log(10) * x.ravel() if log else 1)
        ax.plot(x.ravel(), density, color=_THEORY, linewidth=1.5, label="theory")
        # A hard edge is infinitely high, so the view leaves out the tallest of the curve.
        top = max(top, min(density.max(), 2 * (top or np.quantile(density, 0.8))))
    if len(atoms):
        _atoms(ax, atoms, top or None)
    ax.set(xlabel="eigenvalue", xscale="log" if log else "linear")
    ax.set_ylabel("mass" if not top else "density per decade" if log else "density")
    ax.set_ylim(0, 1.3 * (top or atoms[:, 1].max(initial=0) or 1))
    ax.legend(frameon=False, fontsize="small", loc="upper right")


def _atoms(ax: Axes, atoms: np.ndarray, top: float | None) -> None:
    """Beside a density, the heights of the atoms are in proportion to each other only."""
    x, mass = atoms.T
    heights = mass if top is None else top * mass / mass.max()
    ax.vlines(x, 0, heights, color=_THEORY, linewidth=1.5)
    ax.plot(x, heights, "^", color=_THEORY, label="atom, with its mass")
    for point, height, value in (
        zip(x, heights, mass, strict=True) if len(x) <= _LABELLED_ATOMS else ()
    ):
        ax.annotate(
            f"{value:.3g}", (point, height), (5, 0), textcoords="offset points", fontsize="small"
        )
