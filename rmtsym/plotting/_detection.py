"""The bulk, the threshold and the outliers of some data."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from rmtsym.plotting._axes import SIMULATION, THEORY, new_axes
from rmtsym.plotting._titles import Title
from rmtsym.spikes._detection import Detection

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def detection_plot(ax: Axes | None, detection: Detection, log: bool) -> tuple[Axes, Title]:
    """The axes and their title. The bulk's zeros are left out.

    With ``log`` the density is that of log₁₀ x.
    """
    outliers, bulk = np.split(detection.eigenvalues, [detection.count])
    law, mass = detection.bulk(), len(bulk) / (detection.features - detection.count)
    forward, back = (np.log10, lambda t: 10**t) if log else (np.asarray, np.asarray)
    low, high = (float(end) for end in law.support()[0])
    ends = forward([low or min(bulk[-1], high / 2) * log, high])
    x = back(ends[0] + np.diff(ends) * np.sin(np.linspace(0, np.pi / 2, 400)) ** 2)
    density = law.pdf(x) / mass * (np.log(10) * x if log else 1)
    bins = np.linspace(
        min(ends[0], forward(bulk[-1])),
        max(ends[1], forward(bulk[0])),
        int(np.clip(2 * len(bulk) ** 0.5, 5, 60)),
    )
    heights = np.histogram(forward(bulk), bins, density=True)[0]
    top = max(heights.max(), min(density.max(), 2 * heights.max()))  # a hard edge is infinite

    ax = ax or new_axes()
    ax.stairs(heights, back(bins), fill=True, color=SIMULATION, label=f"bulk of {len(bulk)}")
    label = "white noise" if detection.noise == "white" else f"white, after {detection.noise!r}"
    ax.plot(x, density, color=THEORY, linewidth=1.5, label=label)
    if np.isfinite(detection.threshold):
        label = f"threshold, alpha = {detection.alpha:g}"
        ax.axvline(
            detection.threshold, ymax=0.75, color="black", linestyle="--", linewidth=1, label=label
        )
    if detection.count:
        label = f"{detection.count} outlier{'s' * (detection.count > 1)}"
        ax.plot(outliers, np.full(detection.count, 0.04 * top), "v", color="#2166ac", label=label)
    ax.set(xlabel="eigenvalue", xscale="log" if log else "linear", ylim=(0, 1.1 * top))
    ax.set_ylabel("density per decade" if log else "density")
    verdict = "" if detection.trusted else ", not to be trusted"
    return ax, Title(f"{detection.count} of {len(detection.eigenvalues)} components{verdict}")
