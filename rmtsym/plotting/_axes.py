"""The look that all plots share."""

from __future__ import annotations

import textwrap
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes

THEORY, SIMULATION = "#b2182b", "#92c5de"


def new_axes() -> Axes:
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(6.4, 3.6), layout="constrained")[1]


def titled(ax: Axes, subject: Any) -> Axes:
    title = textwrap.fill(str(subject), 64, max_lines=2, placeholder=" ...")
    ax.set_title(title, fontsize="small", parse_math=False, usetex=False)
    return ax
