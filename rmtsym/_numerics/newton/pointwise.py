"""The density with no table: each point is solved and certified by itself."""

from collections.abc import Callable

import numpy as np

from rmtsym._numerics.newton.certify import Solutions
from rmtsym._numerics.system import LawSystem

_ACCURACY = 2.0**-43  # a bound on the relative error, which is typically a twentieth of it
_FEWEST, _MOST = 500, 10_000  # points
_COSTLY = 100  # terms, from which a table takes seconds


def is_quicker(system: LawSystem, count: int) -> bool:
    """Than building a table. Small requests tend to come in runs, which a table serves better."""
    return (
        (count >= _FEWEST or system.cost >= _COSTLY) and count <= _MOST and system.has_unique_branch
    )


def density(
    system: LawSystem,
    x: np.ndarray,
    atoms: np.ndarray,
    otherwise: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """``otherwise`` gives it at the atoms, and at the doubles that may stand for an edge."""
    low, high = map(float, system.hull) if system.bounded else (-np.inf, np.inf)
    result, inside = np.zeros(x.shape), (low < x) & (x < high)
    special = np.array(inside & np.isin(x, atoms))
    plain = inside & ~special
    solved = Solutions(system, x[plain]).certify(density=_ACCURACY)
    height = np.abs(solved.cauchy.imag)
    with np.errstate(invalid="ignore"):
        change = np.abs((solved.cauchy * (solved.log_slope * np.spacing(solved.x))).imag)
    result[plain] = height / np.pi
    special[plain] = solved.singular | (height > 0) & (change > height / 8)
    if special.any():
        result[special] = otherwise(x[special])
    return result
