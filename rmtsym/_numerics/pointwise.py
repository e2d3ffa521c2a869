"""The density with no table: each point is solved and certified by itself."""

from collections.abc import Callable

import numpy as np

from rmtsym._numerics.solutions import Solutions
from rmtsym._numerics.system import System

_ACCURACY = 2.0**-43  # a bound on the relative error, which is typically a twentieth of it
_FEWEST, _MOST = 500, 10_000  # points
_COSTLY = 100  # terms, from which a table takes seconds


def is_quicker(system: System, count: int) -> bool:
    """Than building a table. Small requests tend to come in runs, which a table serves better."""
    return (count >= _FEWEST or system.cost >= _COSTLY) and count <= _MOST and system.decisive


def density(
    system: System, x: np.ndarray, otherwise: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """``otherwise`` gives it at edges and atoms, where the equations are singular."""
    low, high = map(float, system.hull) if system.bounded else (-np.inf, np.inf)
    result, inside = np.zeros(x.shape), (low < x) & (x < high)
    solved = Solutions(system, x[inside]).certify(density=_ACCURACY)
    values = np.abs(solved.cauchy.imag) / np.pi
    if solved.singular.any():
        values[solved.singular] = otherwise(solved.x[solved.singular])
    result[inside] = values
    return result
