"""The rank of a sum of outer products, which sets its atom at 0.

Choose some groups. The rank of their covariances together, plus the counts of the other groups,
bounds the rank of W, and the least such bound is the rank (Rado 1942). The groups to choose are
those whose t stays away from 0 as z tends to 0.
"""

from typing import NamedTuple

import numpy as np

from rmtsym._core.errors import ConvergenceError
from rmtsym._numerics.dyson.equation import Dyson
from rmtsym._numerics.dyson.solve import newton

_DECADES = 14
_ROUGH = 1e-3


class Kernel(NamedTuple):
    rank: int  # of the chosen groups
    others: np.ndarray
    bound: float
    hard: bool  # whether another choice ties, which leaves no gap above 0


def kernel(equation: Dyson) -> Kernel:
    """Follow t up the negative axis. There tr W(W − z)⁻¹ rises to the rank, to meet a bound."""
    groups = np.arange(len(equation.counts))
    if all(equation.ranks(groups[[a]])[0] == equation.side for a in groups):
        return _best(equation, groups)
    t, shrink, seen = np.ones(len(groups)), 1.0, 0.0
    for step in range(2 * _DECADES + 1):
        z = -equation.top * 10 ** (-step / 2)
        if (point := newton(equation, z, t * shrink, _ROUGH)) is None:
            break
        t, shrink = point.t, point.t / t
        before, seen = seen, equation.counts @ (1 - t)
        slack = 0.01 * min(1, equation.counts.min())
        if seen - before < slack and (best := _best(equation, np.argsort(-t))).bound < seen + slack:
            return best
    best = _best(equation, np.argsort(-t))
    if best.bound < seen + 0.9 and not (equation.counts % 1).any():  # then the rank is whole
        return best
    raise ConvergenceError(
        f"the atom at 0 cannot be told from the eigenvalues below {-z:.0e} in double precision. It "
        f"is at most {1 - seen / equation.side:.6g}. Add a small constant to every variance."
    )


def _best(equation: Dyson, order: np.ndarray) -> Kernel:
    """Among the choices of the first few groups in some order."""
    ranks = np.append(0, equation.ranks(order))
    bounds = ranks + np.append(np.cumsum(equation.counts[order][::-1])[::-1], 0)
    best = int(np.argmin(bounds))
    ties = np.count_nonzero(bounds <= bounds[best] * (1 + 1e-14))
    return Kernel(int(ranks[best]), order[best:], bounds[best], bool(ties > 1))
