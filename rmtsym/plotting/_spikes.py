"""A bulk with its outliers, predicted and simulated."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from rmtsym.models._clustering.base import Clustering
from rmtsym.plotting._axes import THEORY
from rmtsym.plotting._models import model_plot
from rmtsym.plotting._spectra import spectrum
from rmtsym.spikes._spike import Spike, remembered
from rmtsym.verification import Report
from rmtsym.verification._ranks import blur_for

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_STRAY = "#2166ac"


def spike_plot(
    ax: Axes | None,
    subject: Spike | Clustering,
    report: Report | None,
    n: int | None,
    rng: Any,
    log: bool,
) -> Axes:
    subject._require_numbers("plot")
    if isinstance(subject, Spike) and subject.shape and not subject.together:
        return model_plot(ax, subject, report, n, rng, log)
    n = report.n if report is not None else subject._size if n is None else n
    eigenvalues = subject.simulate(n, rng)["eigenvalues"]
    bulk = remembered(subject.bulk())
    blur = blur_for(bulk, eigenvalues)
    # Clipped, so that a far outlier does not stretch the histogram's bins.
    ax = spectrum(ax, bulk, eigenvalues.clip(*bulk.ppf([0, 1])), log)
    outside = bulk.cdf(eigenvalues + blur) == bulk.cdf(eigenvalues - blur)
    strays, height = eigenvalues[outside], ax.get_ylim()[1]
    if strays.size:
        label = "outside the bulk"
        ax.plot(strays, 0 * strays + height / 16, "o", color=_STRAY, fillstyle="none", label=label)
    if (outliers := subject._outliers()).size:
        ax.vlines(outliers, 0, height / 2, THEORY, "dashed", label="predicted outlier")
    return ax
