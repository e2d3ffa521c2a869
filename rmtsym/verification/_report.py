"""The verdict of a verification, and its table."""

import re
from dataclasses import dataclass, field

import numpy as np

from rmtsym._core.model import Model
from rmtsym._core.tables import Rows, html_table, text_table
from rmtsym.laws import Law
from rmtsym.planar import PlaneLaw

CONCLUSIVE = 0.25  # the relative error that a check must be able to see, or be called weak


@dataclass(frozen=True)
class Check:
    """One row of a report.

    A row without a threshold is there for information only. Each parameter is also an attribute.

    Parameters
    ----------
    name : str
        What was compared.
    theory, simulated : float or None
        The prediction, and the mean of its measurements.
    statistic, threshold : float or None
        The size of the error, and the most that chance and finite size could explain.
    resolution : float or None
        The relative error that the row could have seen. If it passed, a prediction further than
        this from the present one would have gone past the same threshold. For a spectrum it is an
        error of scale.
    note : str
        What else a reader must know to interpret the row.
    kind : {"derived", "allowance", "ranks", "potential"}
        Where the threshold comes from: a derived bias and spread; the measured spread, and an
        allowance for the bias that was set by experiment; or the rigidity of eigenvalues, on the
        line or in the plane.

    Examples
    --------
    >>> from rmtsym.verification import Check
    >>> check = Check("overlap", 0.2, 0.25, statistic=0.05, threshold=0.15, resolution=1.0)
    >>> check.passed, check.conclusive
    (True, False)
    """

    name: str
    theory: float | None = None
    simulated: float | None = None
    statistic: float | None = None
    threshold: float | None = None
    resolution: float | None = None
    note: str = ""
    kind: str = "ranks"

    @property
    def passed(self) -> bool:
        """Whether the statistic is within the threshold."""
        return self.threshold is None or (
            self.statistic is not None and self.statistic <= self.threshold
        )

    @property
    def conclusive(self) -> bool:
        """Whether the check could have seen an error of 25%, without which it is weak."""
        return self.resolution is None or self.resolution <= CONCLUSIVE


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """The result of a verification.

    It is true if it passed. It prints as a table, in a terminal and in a notebook. `verify` builds
    it, and each parameter is also an attribute.

    Parameters
    ----------
    subject : Law, PlaneLaw or Model
        What was verified.
    n, trials : int
        The size of a simulation, and how many there were.
    checks : tuple of Check
        The rows of the table.
    eigenvalues : numpy.ndarray or None
        One sorted row for each trial, if the subject has a spectrum.

    Examples
    --------
    Six eigenvalues agree with the semicircle, but they would agree with much else.

    >>> import rmtsym as rmt
    >>> few, many = (rmt.verify(rmt.Semicircle(), n, rng=0) for n in (6, 600))
    >>> few.passed, few.conclusive
    (True, False)
    >>> many.conclusive, many.resolution < 0.02
    (True, True)
    """

    subject: Law | PlaneLaw | Model
    n: int
    trials: int
    checks: tuple[Check, ...]
    eigenvalues: np.ndarray | None = field(default=None)

    @property
    def passed(self) -> bool:
        """Whether no check saw an error.

        Whether they could have seen one is told by `conclusive`.
        """
        return all(check.passed for check in self.checks)

    @property
    def conclusive(self) -> bool:
        """Whether every check could have seen an error of 25%.

        The row of one that could not is marked as weak.
        """
        return all(check.conclusive for check in self.checks)

    @property
    def resolution(self) -> float:
        """The relative error that even the weakest check could have seen."""
        return max(check.resolution or 0.0 for check in self.checks)

    @property
    def statistic(self) -> float:
        """The statistic of the check that came nearest to its threshold, or went furthest past."""
        return self._decisive[0]

    @property
    def threshold(self) -> float:
        """The threshold that goes with `statistic`."""
        return self._decisive[1]

    @property
    def _decisive(self) -> tuple[float, float]:
        pairs = [
            (c.statistic, c.threshold)
            for c in self.checks
            if c.statistic is not None and c.threshold
        ]
        return max(pairs, key=lambda pair: pair[0] / pair[1])

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        heading, rows, notes = self._display()
        return "\n".join([heading, text_table(rows), *notes])

    def _repr_html_(self) -> str:
        return html_table(*self._display())

    def _display(self) -> tuple[str, Rows, list[str]]:
        """The heading, the table and the notes under it."""
        rows: list[tuple[str, ...]] = [
            ("", "theory", "simulated", "statistic", "threshold", "resolution", "")
        ]
        for c in self.checks:
            values = _cell(c.theory, 6), _cell(c.simulated, 6)
            test = _cell(c.statistic, 3), _cell(c.threshold, 3), percent(c.resolution)
            rows.append((c.name, *values, *test, "" if c.threshold is None else _verdict(c)))
        if any(c.kind != "ranks" for c in self.checks):
            kinds = ["kind", *(c.kind for c in self.checks)]
            rows = [(*row[:-1], kind, row[-1]) for row, kind in zip(rows, kinds, strict=True)]
        outcome = "PASSED" if self.passed else "FAILED"
        notes = [f"{c.name}: {c.note}" for c in self.checks if c.note]
        if self.passed and not self.conclusive:
            outcome += " (inconclusive)"
            notes.append(
                f"A weak row could not have seen an error of {CONCLUSIVE:.0%}. "
                f"Pass tolerance={CONCLUSIVE} to simulate enough, or to learn what that takes."
            )
        trials = f"{self.trials} trial{'s' * (self.trials != 1)}"
        subject = str(self.subject)
        size = "size" if re.search(r"\bn\b", subject) else "n ="  # a subject may have its own n
        return f"{outcome}: {subject}, {size} {self.n}, {trials}", rows, notes


def _verdict(check: Check) -> str:
    """The outcome in one word, for the last column of a table."""
    if not check.passed:
        return "FAILED"
    return "ok" if check.conclusive else "weak"


def percent(resolution: float | None) -> str:
    """A resolution, rounded up so that it claims no more than was seen."""
    if resolution is None:
        return ""
    if resolution > 9.99:
        return ">999%"
    if resolution > 0.099:
        return f"{np.ceil(100 * resolution):.0f}%"
    return f"{max(np.ceil(1000 * resolution), 1) / 10:.1f}%"


def _cell(value: float | None, digits: int) -> str:
    return "" if value is None else f"{value:.{digits}g}"
