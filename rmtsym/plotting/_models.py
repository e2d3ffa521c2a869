"""A model's predictions against its simulation."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from rmtsym._core.errors import InvalidValueError
from rmtsym._core.model import Model
from rmtsym.laws import Law
from rmtsym.plotting._axes import SIMULATION, THEORY, new_axes
from rmtsym.plotting._spectra import spectrum
from rmtsym.verification import Report

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SIMULATED_POINTS = 12


def model_plot(
    ax: Axes | None, subject: Model, report: Report | None, n: int | None, rng: Any, log: bool
) -> Axes:
    subject._require_numbers("plot")
    if report is not None:
        if report.eigenvalues is None:
            return misses(ax or new_axes(), report)
        return spectrum(ax, getattr(subject, subject._plotted[0])(), report.eigenvalues, log)
    if not subject._plotted:
        raise InvalidValueError(
            f"{subject} predicts only numbers. Plot its report, as in plot(verify(system))."
        )
    model, n = subject if subject.shape else subject._sweep(), subject._size if n is None else n
    if model.shape:
        return curves(ax, model, n, rng, log)
    name = model._plotted[0]
    if not isinstance(law := getattr(model, name)(), Law):
        raise InvalidValueError(
            f"plot needs a list of values for one of {', '.join(model._rules)}, got only numbers."
        )
    return spectrum(ax, law, model.simulate(n, rng)[name], log)


def curves(ax: Axes | None, model: Model, n: int, rng: Any, log: bool) -> Axes:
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
    theories = {k: getattr(model, k)() for k in model._plotted if measured[k].ndim == 1}
    if not theories:
        raise InvalidValueError(
            f"plot draws one spectrum at a time, got {len(x)} values of {varied}. Pass one of them."
        )
    ax = ax or new_axes()
    for name, theory in theories.items():
        (line,) = ax.plot(x[order], _visible(theory[order], log), label=name.replace("_", " "))
        points = _visible(measured[name], log)
        ax.plot(x[chosen], points, "o", color=line.get_color(), markerfacecolor="none")
    ax.plot([], [], "o", color="grey", markerfacecolor="none", label=f"simulation, n = {n}")
    ax.set(xlabel=varied.replace("_", " "), yscale="log" if log else "linear")
    ax.set_xscale("log" if 0 < 50 * x.min() < x.max() else "linear")
    return ax


def _visible(values: np.ndarray, log: bool) -> np.ndarray:
    """A curve breaks at a pole, and at a value that a logarithmic axis cannot show."""
    return np.ma.masked_where(~np.isfinite(values) | (log & (values <= 0)), values)


def misses(ax: Axes, report: Report) -> Axes:
    """Each check's statistic as a share of its threshold. A weak check is named so, and hatched."""
    checks = [check for check in report.checks if check.threshold]
    names = [c.name if c.conclusive else f"{c.name} (weak)" for c in checks]
    ax.barh(
        range(len(checks)),
        [(c.statistic or 0) / (c.threshold or 1) for c in checks],
        color=[SIMULATION if c.passed else THEORY for c in checks],
        hatch=["" if c.conclusive else "///" for c in checks],
    )
    ax.set_yticks(range(len(checks)), names, parse_math=False, usetex=False)
    ax.axvline(1, color="black", linewidth=1)
    ax.set_xlabel("error, as a fraction of its threshold")
    ax.yaxis.set_inverted(True)
    return ax
