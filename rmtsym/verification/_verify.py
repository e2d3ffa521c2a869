"""The one verifier."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from math import ceil
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from rmtsym._core.arrays import generator, real_array
from rmtsym._core.errors import InvalidTypeError, InvalidValueError, TooLargeError, shown
from rmtsym._core.exact import integer
from rmtsym._core.model import Model
from rmtsym._core.sampling import MAX_SIDE, checked_side
from rmtsym._core.types import Seed
from rmtsym.laws import Law
from rmtsym.planar import PlaneLaw
from rmtsym.verification import _means, _trials
from rmtsym.verification._experiments import Experiment, Findings, LawExperiment, ModelExperiment
from rmtsym.verification._planning import MAX_TRIALS, MAX_WORK, Plan, cheapest, ladder
from rmtsym.verification._potential import PlaneExperiment
from rmtsym.verification._report import Report, percent

# A function of (n, rng) that gives a matrix, its eigenvalues, or a model's measurements by name.
Simulator: TypeAlias = Callable[[int, np.random.Generator], ArrayLike | Mapping[str, ArrayLike]]

# The least and the most by which a round multiplies the trials. Less would look at the data too
# often, and more would trust a spread that was estimated from few of them.
_GROWTH = 1.5, 4


def verify(
    subject: Law | PlaneLaw | Model,
    n: int | None = None,
    trials: int | None = None,
    rng: Seed = None,
    *,
    tolerance: float | None = None,
    against: Law | PlaneLaw | Model | Simulator | ArrayLike | None = None,
    entries: str = "gaussian",
    n_jobs: int | None = None,
    progress: bool = False,
) -> Report:
    r"""Check a law, or each prediction of a model, against simulation.

    A spectrum passes if its eigenvalues lie within a rank or two of the law's quantiles. A
    predicted number passes if it is as near to the mean of its measurements as chance and finite
    size allow. The report also says how small an error each check could have seen.

    Parameters
    ----------
    subject : Law, PlaneLaw or Model
        What to verify. It must have no symbols.
    n : int, optional
        The size of a simulation: by default 1000 for a law, 400 in the plane, and a model's own.
    trials : int, optional
        The number of simulations: by default 4 for a law, and 12 for a model, or up to 100 if
        they are cheap and the threshold is derived.
    rng : int or numpy.random.Generator, optional
        The source of randomness.
    tolerance : float, optional
        The relative error, between 0 and 1, that every check must be able to see. Whichever of
        ``n`` and ``trials`` is not given grows from its default until they can, or until one fails.
    against : Law, PlaneLaw, Model, callable or array_like, optional
        Where else to take the simulations from. For a law: another law, a function ``(n, rng)``
        that returns a matrix or its eigenvalues, one matrix, one list of eigenvalues, or one row of
        eigenvalues for each trial. For a model: another model, or a function like its ``simulate``.
    entries : {"gaussian", "rademacher", "uniform"}
        The distribution of the entries of a law's matrices.
    n_jobs : int, optional
        The number of worker processes, or −1 for all cores.
    progress : bool, default False
        Whether to show a bar.

    Returns
    -------
    Report
        It has ``passed`` if no check saw an error, and is ``conclusive`` if each could have seen
        one of 25%.

    Raises
    ------
    TypeError
        If the subject is neither a law nor a model.
    ValueError
        If the subject has symbols, ``against`` does not give what the subject predicts, or the
        tolerance is out of reach. The message then says what ``n`` and ``trials`` it would take.

    See Also
    --------
    rmtsym.plot : Draw the same comparison.
    rmtsym.testing.assert_verified : Raise an error if the verification fails.

    Notes
    -----
    For a law with the cdf :math:`F`, the sorted eigenvalues have the displacements

    .. math:: D_i = n F(\lambda_i) - (i - \tfrac12).

    Each is averaged over the trials, and the statistic is the mean of their squares. Eigenvalues
    are rigid (Erdős, Yau and Yin, 2012), so it is of order 1 for the true law, and of order
    :math:`n^2` for any other. The threshold is :math:`1 + 0.6 \ln(n) / \text{trials}`, times the
    number of independent spectra that lie on top of each other.

    A predicted number must be within Student's 99.9% bound of the mean of the trials, plus the
    model's allowance for finite size. For the traces of a ``System`` in Gaussian matrices, their
    derived bias and spread at the sizes drawn take the place of both. A spectrum in the plane is
    judged by the variance, over 128 points, of the error in its log-potential.

    Examples
    --------
    >>> import rmtsym as rmt
    >>> rmt.verify(rmt.Semicircle(), n=300, rng=0).passed
    True
    >>> rmt.verify(1.05 * rmt.Semicircle(), n=300, rng=0, against=rmt.ensembles.goe).passed
    False
    >>> report = rmt.verify(rmt.models.LinearRidge(0.5, 0.1, 1), tolerance=0.05, rng=0)
    >>> report.passed, report.resolution < 0.05
    (True, True)
    """
    source = subject if against is None else against
    if entries != "gaussian" and not isinstance(source, Law | PlaneLaw):
        raise InvalidValueError(f"entries={shown(entries)} applies only to the matrices of a law.")
    n = None if n is None else checked_side(n)
    trials = None if trials is None else _checked_trials(trials)
    tolerance = None if tolerance is None else _checked_tolerance(tolerance)
    run = partial(_trials.run, rng=generator(rng), n_jobs=n_jobs, progress=progress)
    if isinstance(subject, Model):
        return _conducted(ModelExperiment(subject, against), n, trials, tolerance, run)
    if not isinstance(subject, Law | PlaneLaw):
        raise InvalidTypeError(f"verify takes a law or a model, got {shown(subject)}.")
    experiment = (
        LawExperiment(subject, against, entries)
        if isinstance(subject, Law)
        else PlaneExperiment(subject, against, entries)
    )
    if (data := experiment.data) is None:
        return _conducted(experiment, n, trials, tolerance, run)
    trials, n = data.shape
    return _conducted(experiment, n, trials, tolerance, lambda trial, count: list(data))


def _conducted(
    experiment: Experiment,
    given_n: int | None,
    given_trials: int | None,
    tolerance: float | None,
    run: Callable[..., list[Any]],
) -> Report:
    """Simulate, and then simulate more until a check fails or all of them meet the tolerance.

    Every round raises n or the trials, and both have limits, so it ends. Each takes half of the
    chance of a false alarm that is left, so all of them together risk no more than one verdict.
    """
    n = given_n or checked_side(experiment.size)
    trials = given_trials or (experiment.trials if tolerance else experiment.default_trials(n))
    runs: list[Any] = []
    level = _means.FALSE_ALARM
    is_final = tolerance is None or bool(given_n and given_trials)
    while True:
        level = level if is_final else level / 2
        runs += run(partial(experiment.trial, n), trials - len(runs))
        findings = experiment.judge(n, runs, level)
        report = findings.report
        if tolerance is None or not report.passed or report.resolution <= _goal(tolerance):
            return report
        sizes = [n] if given_n else list(ladder(n, experiment.size))
        counts = [trials] if given_trials else list(ladder(experiment.trials, 1))
        plan = _plan(experiment, findings, n, tolerance, sizes, counts)
        if plan is None or not _is_allowed(plan) or plan.work > MAX_WORK:
            raise _out_of_reach(experiment, findings, n, tolerance)
        runs = runs if plan.n == n else []
        # A plan errs on the safe side, so a round that nearly sufficed gets a short sequel.
        growth = np.clip((report.resolution / _goal(tolerance)) ** 4, *_GROWTH)
        n, trials = plan.n, min(plan.trials, ceil(growth * trials))


def _goal(tolerance: float) -> float:
    """The resolution to reach. A prediction 25% above the truth is off by only 20% of itself."""
    return tolerance / (1 + tolerance)


def _plan(
    experiment: Experiment,
    findings: Findings,
    size: int,
    tolerance: float,
    sizes: Sequence[int],
    counts: Sequence[int],
) -> Plan | None:
    """The cheapest simulations that should meet the tolerance, and go beyond those of this size."""
    checks = sorted(findings.forecasts, key=lambda check: check.resolution or 0, reverse=True)
    search = partial(
        cheapest, [findings.forecasts[c] for c in checks], _goal(tolerance), experiment.work
    )
    more = [count for count in counts if count >= _GROWTH[0] * findings.report.trials]
    plans = [search([n for n in sizes if n > size], counts), search([size], more) if more else None]
    return min(
        filter(None, plans), key=lambda plan: (not _is_allowed(plan), plan.work), default=None
    )


def _is_allowed(plan: Plan) -> bool:
    return plan.n <= MAX_SIDE and plan.trials <= MAX_TRIALS


def _out_of_reach(
    experiment: Experiment, findings: Findings, size: int, tolerance: float
) -> Exception:
    """The error that says what a tolerance would take, with both n and trials free to grow."""
    report = findings.report
    weakest = max(report.checks, key=lambda check: check.resolution or 0)
    so_far = (
        f"tolerance = {tolerance:g} is out of reach. With n = {size} and trials = {report.trials} "
        f"all checks passed, but {weakest.name} has a resolution of {percent(weakest.resolution)}."
    )
    sizes, counts = list(ladder(size, experiment.size)), list(ladder(experiment.trials, 1))
    plan = _plan(experiment, findings, size, tolerance, sizes, counts)
    if plan is None:
        return TooLargeError(
            f"{so_far} No n and no number of trials would do, as the allowance for finite size "
            f"stays too wide. Pass a larger tolerance."
        )
    needed = f"{so_far} It would take about n = {plan.n} and trials = {plan.trials}"
    if not _is_allowed(plan):
        return TooLargeError(
            f"{needed}, and the limits are {MAX_SIDE} and {MAX_TRIALS}. Pass a larger tolerance."
        )
    if plan.work > MAX_WORK:
        return TooLargeError(
            f"{needed}, which is {plan.work / MAX_WORK:.1f} times the limit on the work that "
            f"verify takes on unasked. Pass both to run them anyway, or pass a larger tolerance."
        )
    return InvalidValueError(
        f"{needed}. Supply that much, or leave n and trials for verify to choose."
    )


def _checked_trials(trials: Any) -> int:
    if (count := integer(trials, "trials", least=1)) > MAX_TRIALS:
        raise TooLargeError(
            f"trials is {count}, and the limit is {MAX_TRIALS}. A larger n gives more power."
        )
    return count


def _checked_tolerance(tolerance: Any) -> float:
    value = real_array(tolerance, "tolerance")
    if value.ndim or not 0 < value < 1:
        raise InvalidValueError(
            f"tolerance must be one relative error between 0 and 1, got {shown(tolerance)}. "
            f"For 5%, pass 0.05."
        )
    return float(value)
