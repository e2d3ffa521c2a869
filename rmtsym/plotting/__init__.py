"""Theory drawn over simulation. This is the only package that uses matplotlib."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rmtsym._core.errors import InvalidTypeError, shown
from rmtsym._core.model import Model
from rmtsym.inference import Fitted, PopulationEstimate
from rmtsym.laws import Law
from rmtsym.laws._internal import Traits
from rmtsym.models import LeastSquares
from rmtsym.models._circular import Planar
from rmtsym.models._clustering.base import Clustering
from rmtsym.planar import PlaneLaw
from rmtsym.plotting._axes import finished
from rmtsym.plotting._detection import detection_plot
from rmtsym.plotting._edge import edge_plot
from rmtsym.plotting._inference import fit_plot, population_plot
from rmtsym.plotting._models import model_plot
from rmtsym.plotting._optimisers import progress_plot
from rmtsym.plotting._plane import circle_plot, plane_plot
from rmtsym.plotting._spectra import spectrum
from rmtsym.plotting._spikes import spike_plot
from rmtsym.spikes import Detection, Spike
from rmtsym.tracy_widom import TracyWidom
from rmtsym.verification import Report

if TYPE_CHECKING:
    from matplotlib.axes import Axes

__all__ = ["plot"]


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
    ``log`` then applies to the predictions. What `detect`, `population` or `fit` found is drawn
    with the eigenvalues of the data.

    >>> import rmtsym as rmt
    >>> plot(rmt.MarchenkoPastur(2), n=200, rng=0).get_xlabel()
    'eigenvalue'
    """
    report = subject if isinstance(subject, Report) else None
    subject = subject if report is None else report.subject
    if isinstance(subject, Detection):
        return detection_plot(ax, subject, log)
    if isinstance(subject, PopulationEstimate):
        return population_plot(ax, subject, log)
    if isinstance(subject, Fitted):
        return fit_plot(ax, subject, log)
    if isinstance(subject, Spike) or (isinstance(subject, Clustering) and not subject.shape):
        ax = spike_plot(ax, subject, report, n, rng, log)
    elif isinstance(subject, TracyWidom) and not subject.shape:
        ax = edge_plot(ax, subject, n, rng, log)
    elif isinstance(subject, Planar) and not subject.shape:
        ax = circle_plot(ax, subject, n, rng, log)
    elif isinstance(subject, PlaneLaw):
        points = None if report is None or report.eigenvalues is None else report.eigenvalues[0]
        subject._require_numbers("plot")
        if subject._can_draw and report is None:
            points = subject.eigenvalues(500 if n is None else n, rng)
        ax = plane_plot(ax, subject, points, log)
    elif isinstance(subject, LeastSquares):
        ax = progress_plot(ax, subject, n if report is None else report.n, rng)
    elif isinstance(subject, Model):
        ax = model_plot(ax, subject, report, n, rng, log)
    elif isinstance(subject, Law):
        eigenvalues = None if report is None else report.eigenvalues
        subject._require_numbers("plot")
        if Traits(subject).can_draw and report is None:
            eigenvalues = subject.eigenvalues(1000 if n is None else n, rng)
        ax = spectrum(ax, subject, eigenvalues, log)
    else:
        raise InvalidTypeError(f"plot takes a law, a model or a report, got {shown(subject)}.")
    return finished(ax, _title(str(subject), report))


def _title(name: str, report: Report | None) -> str:
    """A report that did not simply pass says so first, where a long title is not cut short."""
    if report is None or (report.passed and report.conclusive):
        return name
    return f"{'Inconclusive' if report.passed else 'FAILED'}: {name}"


def _save_gallery(reports: Mapping[str, Report], path: Path, rng: Any) -> None:
    """One panel for each report, without going through pyplot or a screen."""
    from matplotlib.figure import Figure

    columns = min(len(reports), 4)
    rows = -(-len(reports) // columns)
    figure = Figure(figsize=(4 * columns, 2.8 * rows), layout="constrained")
    for k, (name, report) in enumerate(reports.items(), start=1):
        ax = plot(report, rng=rng, ax=figure.add_subplot(rows, columns, k))
        ax.set_title(_title(name, report))
    figure.savefig(path)
