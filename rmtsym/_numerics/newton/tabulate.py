"""From a system to its table: survey the line, fit the intervals, and hunt for hidden gaps."""

from collections.abc import Iterable, Mapping
from itertools import pairwise

import numpy as np
from flint import fmpq

from rmtsym._core.errors import ConvergenceError
from rmtsym._numerics.arithmetic import rational
from rmtsym._numerics.density.support import Support
from rmtsym._numerics.density.table import Table
from rmtsym._numerics.newton.certify import Solutions
from rmtsym._numerics.newton.find_support import Anchor, Survey, probes_of
from rmtsym._numerics.newton.fit import Fit, fit
from rmtsym._numerics.system import LawSystem

_MAX_ROUNDS = 100


def tabulate(
    system: LawSystem,
    singular_points: Mapping[fmpq, fmpq],
    seeds: Iterable[fmpq] = (),
    support: Support | None = None,
) -> Table:
    """The table of a law. The arguments are those of a `Survey`."""
    atoms = {x: mass for x, mass in singular_points.items() if mass > 0}
    survey = Survey(system, singular_points, seeds, support)
    fits: dict[tuple[Anchor, Anchor], Fit] = {}
    for _ in range(_MAX_ROUNDS):
        survey.settle()
        intervals = [(a, b) for a, b in pairwise(survey.anchors) if a.right is None]
        new = [interval for interval in intervals if interval not in fits]
        found = fit(system, new)
        fits |= {interval: f for interval, f in zip(new, found, strict=True) if f.complete}
        survey.add(probe for f in found for probe in f.gaps)
        survey.explain([f.pinch for f in found if f.pinch and not f.gaps])
        if all(f.complete for f in found):
            known = survey.levels is not None
            levels = {a.x: a.right for a in survey.anchors if known and a.right is not None}
            table = Table([p for key in intervals for p in fits[key].panels], atoms, levels)
            if support is not None or _no_hidden_gap(survey, table):
                return table
    raise ConvergenceError(
        f"the support still had unexplained features after {_MAX_ROUNDS} rounds of refinement."
    )


def _no_hidden_gap(survey: Survey, table: Table) -> bool:
    """Check the table at every quantile where a gap could be, and tell the survey of any miss.

    A gap can be too narrow to disturb any node. But its level is one of a finite list, so it lies
    at a quantile that the table can name.
    """
    cells = table.cells
    p = np.array(sorted(float(1 - level) for level in survey.levels or ()))
    # The survey has already seen the levels at the anchors.
    seen = np.sort(cells.below[cells.low == 0])
    nearest = np.searchsorted(seen, p - 1e-14).clip(max=len(seen) - 1)
    i, u = table.quantile(p[np.abs(seen[nearest] - p) > 1e-14])
    i, u = i[u > 0], u[u > 0]
    parts = zip(
        cells.anchor[i], cells.anchor_low[i], cells.length[i] * u ** cells.q[i], strict=True
    )
    x = np.array([sum(map(rational, part), fmpq(0)) for part in parts], dtype=object)
    solved = Solutions(survey.system, x).certify(density=2.0**-30)
    expected = u ** cells.k[i] * table.analytic_part(i, u)
    wrong = ~(np.abs(-solved.cauchy.imag / np.pi - expected) <= 1e-8 * expected)
    survey.add(probes_of(solved, np.flatnonzero(solved.in_gap)))
    survey.examine(list(x[wrong & ~solved.in_gap]))
    return not wrong.any()
