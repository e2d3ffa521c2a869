"""The verdict of a verification, and its table."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Check:
    """One row of a report. A row without a threshold is there for information only."""

    name: str
    theory: float | None = None
    simulated: float | None = None
    statistic: float | None = None
    threshold: float | None = None

    @property
    def passed(self) -> bool:
        return self.threshold is None or (
            self.statistic is not None and self.statistic <= self.threshold
        )


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """What `verify` found. It is true if it passed, and prints as a table."""

    subject: Any
    n: int
    trials: int
    checks: tuple[Check, ...]
    eigenvalues: np.ndarray | None = field(default=None)  # one sorted row for each trial

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)

    @property
    def statistic(self) -> float:
        """That of the check which came nearest to its threshold, or went furthest past it."""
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
        rows = [("", "theory", "simulated", "statistic", "threshold", "")]
        for c in self.checks:
            verdict = "" if c.threshold is None else "ok" if c.passed else "FAILED"
            values = (_cell(c.theory, 6), _cell(c.simulated, 6))
            rows.append((c.name, *values, _cell(c.statistic, 3), _cell(c.threshold, 3), verdict))
        verdict = "PASSED" if self.passed else "FAILED"
        trials = f"{self.trials} trial{'s' * (self.trials != 1)}"
        return f"{verdict}: {self.subject}, n = {self.n}, {trials}\n{table(rows)}"


def _cell(value: float | None, digits: int) -> str:
    return "" if value is None else f"{value:.{digits}g}"


def table(rows: Sequence[Sequence[str]]) -> str:
    """Text in columns: the first aligned to the left, and the others to the right."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip()
        for name, *cells in rows
    )
