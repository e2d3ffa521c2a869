"""The look that all plots share."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

THEORY, SIMULATION = "#b2182b", "#92c5de"
_GLUED = "\N{NO-BREAK SPACE}=\N{NO-BREAK SPACE}"
_LEGEND_WIDTH = 0.95  # the most of the axes' width that a legend with several columns may take


def new_axes() -> Axes:
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(6.4, 3.6), layout="constrained")[1]


def set_title(ax: Axes, title: str) -> None:
    ax.set_title(wrapped(title, 64), fontsize="small", parse_math=False, usetex=False)


def wrapped(text: str, width: int) -> str:
    """On at most two lines, with no break between a name and its value."""
    glued = text.replace(" = ", _GLUED)
    return textwrap.fill(glued, width, max_lines=2, placeholder=" ...").replace(_GLUED, " = ")


def add_legend(ax: Axes, literal: Sequence[Artist], named: Sequence[Artist] = ()) -> None:
    """A legend in a band of its own above the data, in as many columns as fit.

    The labels of the ``literal`` artists are never read as mathematics. The ``named`` ones are
    listed even if their labels start with an underscore.
    """
    handles = ax.get_legend_handles_labels()[0]
    handles += [artist for artist in named if artist not in handles]
    if not handles:
        return
    ax.apply_aspect()
    for columns in range(2 if len(handles) <= 6 else 3, 0, -1):
        legend = ax.legend(
            handles,
            [""] * len(handles),
            loc="upper center",
            ncols=columns,
            fontsize="x-small",
            edgecolor="none",
            borderpad=0.2,
            handlelength=1.6,
            columnspacing=1,
        )
        for handle, text in zip(handles, legend.get_texts(), strict=True):
            text.set_text(handle.get_label())
            if handle in literal:
                text.set(parse_math=False, usetex=False)
        if legend.get_window_extent().width <= _LEGEND_WIDTH * ax.bbox.width:
            break
    # The layout has yet to take the room for the title and the labels from the axes.
    band = min(1.25 * legend.get_window_extent().height / ax.bbox.height + 0.04, 0.5)
    scale = ax.yaxis.get_transform()
    low, high = scale.transform(ax.get_ylim())
    top = scale.inverted().transform([low + (high - low) / (1 - band)])[0]
    ax.set_ylim(top=top, auto=None)
