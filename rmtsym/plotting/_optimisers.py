"""The progress of each method on a least-squares problem, predicted and simulated."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from rmtsym._core.errors import InvalidValueError
from rmtsym.models import LeastSquares
from rmtsym.plotting._axes import new_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_STEPS = np.arange(21)


def progress_plot(ax: Axes | None, model: LeastSquares, n: int | None, rng: Any) -> Axes:
    if model.shape:
        raise InvalidValueError(
            f"plot draws one problem at a time, got arrays for {', '.join(model._arrays)}."
        )
    n = model._size if n is None else n
    measured, ax = model.simulate(n, rng, k=_STEPS[::2]), ax or new_axes()
    for method in model._named:
        (line,) = ax.plot(_STEPS, model.gradient_norm_squared(method, _STEPS), label=method)
        points = measured[f"{method} gradient_norm_squared"]
        ax.plot(_STEPS[::2], points, "o", color=line.get_color(), markerfacecolor="none")
    ax.plot([], [], "o", color="grey", markerfacecolor="none", label=f"simulation, n = {n}")
    ax.set(xlabel="step", ylabel="squared gradient norm", xticks=_STEPS[::5])
    ax.set_yscale("log" if model.signal or model.noise_variance else "linear")
    return ax
