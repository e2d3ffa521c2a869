"""The figure of the command line: a panel of theory over simulation for each of some formulas."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from rmtsym._core.model import Model
from rmtsym.laws import RankOne
from rmtsym.matrices import Outliers
from rmtsym.models import LeastSquares
from rmtsym.models._circular import Planar
from rmtsym.models._clustering.base import Clustering
from rmtsym.plotting import _title, plot
from rmtsym.plotting._axes import THEORY, add_legend
from rmtsym.plotting._layers import PALETTE
from rmtsym.spikes import Spike
from rmtsym.tracy_widom import TracyWidom
from rmtsym.verification import Report
from rmtsym.verification._formulas.formula import Formula, Sweep

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_COLUMNS = 4
_PANEL = 4.2, 3.2  # inches
_POINTS = 13  # that are simulated along a curve: an odd number, so that one is in the middle
_TITLE_WIDTH = 46  # the characters that fit over a panel
_SPIKE_SIZE = 1500  # one outlier is drawn, and it strays from its limit by about 1/√size
_DRAWN_AS_THEY_ARE = Clustering, TracyWidom, Planar, LeastSquares


class Panel(NamedTuple):
    name: str
    formula: Formula
    report: Report


def gallery(panels: Sequence[Panel], seed: int) -> Figure:
    """The figure, made without pyplot or a screen."""
    from matplotlib.figure import Figure

    rows = -(-len(panels) // _COLUMNS)
    columns = -(-len(panels) // rows)
    figure = Figure(figsize=(_PANEL[0] * columns, _PANEL[1] * rows), layout="constrained")
    for k, (name, formula, report) in enumerate(panels, start=1):
        ax = figure.add_subplot(rows, columns, k)
        _draw(ax, formula, report, np.random.default_rng(seed))
        title = textwrap.fill(_title(formula.title or name, report), _TITLE_WIDTH)
        ax.set_title(title, fontsize="medium", parse_math=False, usetex=False)
    return figure


def _draw(ax: Axes, formula: Formula, report: Report, rng: np.random.Generator) -> None:
    subject = report.subject
    if formula.sweep:
        _curves(ax, formula.sweep(), rng)
    elif isinstance(subject, Spike):
        plot(subject, _SPIKE_SIZE, rng, ax)
    elif isinstance(subject, RankOne):  # whose one eigenvalue is too light for a linear axis
        plot(report, ax=ax).set(yscale="log", ylim=(0.2 / report.n, 10), xmargin=0.3)
    elif (
        not isinstance(subject, Model)
        or isinstance(subject, _DRAWN_AS_THEY_ARE)
        or report.eigenvalues is not None
    ):
        plot(report, rng=rng, ax=ax, log=formula.log)
    elif isinstance(subject, Outliers) or subject._sweep().shape:
        plot(subject, max(report.n, subject._size), rng, ax, log=formula.log)
    else:
        _agreement(ax, report)


def _curves(ax: Axes, sweep: Sweep, rng: np.random.Generator) -> None:
    from matplotlib.ticker import LogLocator, NullFormatter

    chosen = sweep.x[np.rint(np.linspace(0, len(sweep.x) - 1, _POINTS)).astype(int)]
    for (label, curve), color in zip(sweep.curves.items(), PALETTE, strict=False):
        means = [np.mean([curve.measure(x, rng) for _ in range(sweep.trials)]) for x in chosen]
        ax.plot(sweep.x, curve.theory(sweep.x), color=color, label=label)
        ax.plot(chosen, means, "o", color=color, markerfacecolor="none")
    label = f"simulation, mean of {sweep.trials}"
    ax.plot([], [], "o", color="grey", markerfacecolor="none", label=label)
    ax.set(xlabel=sweep.xlabel, ylabel=sweep.ylabel, xscale=sweep.xscale, yscale=sweep.yscale)
    for axis in (ax.xaxis, ax.yaxis):
        if axis.get_scale() == "log":  # plain numbers, few enough for a small panel
            decades = np.ptp(np.log10(axis.get_view_interval()))
            axis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 3 else (1,)))
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter(NullFormatter())
    add_legend(ax, ax.lines)


def _agreement(ax: Axes, report: Report) -> None:
    """Numbers with no parameter to vary: each measurement against its prediction."""
    checks = [c for c in report.checks if c.theory is not None and c.simulated is not None]
    values = np.array([(c.theory, c.simulated) for c in checks], dtype=float)
    for check, (theory, simulated) in zip(checks, values, strict=True):
        ax.plot(theory, simulated, "o", markerfacecolor="none", label=check.name.replace("_", " "))
    ends = [min(0, 1.1 * values.min()), max(0, 1.1 * values.max())]
    ax.plot(ends, ends, color=THEORY, linewidth=1, label="equality")
    ax.set(xlabel="theory", ylabel="simulation")
    add_legend(ax, ax.lines)
