"""The look that all plots share."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes

THEORY, SIMULATION = "#b2182b", "#92c5de"


def new_axes() -> Axes:
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(6.4, 3.6), layout="constrained")[1]


def finished(ax: Axes, title: str) -> Axes:
    """With a title, and with any legend in a band of its own above the data."""
    title = textwrap.fill(title, 64, max_lines=2, placeholder=" ...")
    ax.set_title(title, fontsize="small", parse_math=False, usetex=False)
    if count := len(ax.get_legend_handles_labels()[1]):
        legend = ax.legend(
            loc="upper center",
            ncols=2 if count <= 6 else 3,
            fontsize="x-small",
            frameon=False,
            handlelength=1.2,
            columnspacing=1,
        )
        # The layout has yet to take the room for the title and the labels from the axes.
        band = min(1.25 * legend.get_window_extent().height / ax.bbox.height + 0.02, 0.5)
        scale = ax.yaxis.get_transform()
        low, high = scale.transform(ax.get_ylim())
        top = scale.inverted().transform([low + (high - low) / (1 - band)])[0]
        ax.set_ylim(top=top, auto=None)
    return ax
