"""Theory drawn over simulation. This is the only package that uses matplotlib."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rmtsym._core.errors import InvalidTypeError, shown
from rmtsym._core.model import Model
from rmtsym._core.types import Seed
from rmtsym.inference import Fitted, PopulationEstimate
from rmtsym.laws import Law
from rmtsym.laws._internal import Traits
from rmtsym.models import LeastSquares
from rmtsym.models._circular import Planar
from rmtsym.models._clustering.base import Clustering
from rmtsym.planar import PlaneLaw
from rmtsym.plotting._detection import detection_plot
from rmtsym.plotting._edge import edge_plot
from rmtsym.plotting._inference import fit_plot, population_plot
from rmtsym.plotting._layers import Layer, add_layer, require_style
from rmtsym.plotting._models import model_plot
from rmtsym.plotting._optimisers import progress_plot
from rmtsym.plotting._plane import circle_plot, plane_plot
from rmtsym.plotting._spectra import spectrum
from rmtsym.plotting._spikes import spike_plot
from rmtsym.plotting._titles import Title, title_of
from rmtsym.spikes import Detection, Spike
from rmtsym.tracy_widom import TracyWidom
from rmtsym.verification import Report

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.typing import ColorType

__all__ = ["plot"]


def plot(
    subject: Law | PlaneLaw | Model | Report | Detection | PopulationEstimate | Fitted,
    n: int | None = None,
    rng: Seed = None,
    ax: Axes | None = None,
    *,
    log: bool = False,
    label: str | None = None,
    color: ColorType | None = None,
) -> Axes:
    r"""Draw theory over simulation.

    A law is drawn as its density over the histogram of one matrix, with its atoms marked. A model
    with an array for one parameter is drawn as curves along it, with simulated points. Subjects
    that share one axes get different colours, and are named in the legend.

    Parameters
    ----------
    subject : Law, PlaneLaw, Model, Report, Detection, PopulationEstimate or Fitted
        What to draw. It must have no symbols. A law that has no matrix is drawn alone. A report
        brings its own eigenvalues, and one of numbers only is drawn as a bar for each check. What
        ``detect``, ``population`` or ``fit`` found is drawn with the eigenvalues of the data.
    n : int, optional
        The size of the simulation: by default 1000 for a law, 500 in the plane, and a model's own.
    rng : int or numpy.random.Generator, optional
        The source of randomness.
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default a new figure is made.
    log : bool, default False
        For a spectrum, whether the axis of eigenvalues is logarithmic. The density is then that of
        :math:`\log_{10} x`, and an atom at 0 is left out. For curves it applies to the predictions.
    label : str, optional
        The subject's name in the legend. It is shown as it is typed, and never as mathematics.
    color : str or tuple, optional
        Any of matplotlib's colours, for the theory. The histogram takes a lighter shade of it, and
        the several curves of one model take different dashes.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on. Pass them as ``ax`` to add another subject.

    Raises
    ------
    TypeError
        If the subject is of none of these kinds, or the label is not a string.
    ValueError
        If the subject has symbols, a model has no single parameter to vary, the colour is unknown,
        or ``log`` is asked of a spectrum that is not above 0.

    See Also
    --------
    rmtsym.verify : Make the same comparison in numbers, with a verdict.

    Examples
    --------
    >>> import rmtsym as rmt
    >>> ax = rmt.plot(rmt.MarchenkoPastur(0.25), n=200, rng=0)
    >>> ax = rmt.plot(rmt.Semicircle(), n=200, rng=0, ax=ax, label="noise", color="green")
    >>> [text.get_text() for text in ax.get_legend().get_texts()]
    ['Marchenko–Pastur(1/4)', 'noise']
    """
    require_style(label, color)
    earlier = set() if ax is None else set(ax.get_children())
    ax, title = _drawn(subject, n, rng, ax, log)
    artists = [*ax.patches, *ax.lines, *ax.collections]
    add_layer(ax, Layer(title, label, color, [a for a in artists if a not in earlier]))
    return ax


def _drawn(
    subject: object, n: int | None, rng: Seed, ax: Axes | None, log: bool
) -> tuple[Axes, Title]:
    """The axes with the subject on them, and a title for it."""
    report = subject if isinstance(subject, Report) else None
    subject = subject.subject if isinstance(subject, Report) else subject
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
    name, parameters = title_of(subject)
    return ax, Title(_title(name, report), parameters)


def _title(name: str, report: Report | None) -> str:
    """A report that did not simply pass says so first, where a long title is not cut short."""
    if report is None or (report.passed and report.conclusive):
        return name
    return f"{'Inconclusive' if report.passed else 'FAILED'}: {name}"
