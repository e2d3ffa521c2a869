"""From a law's table to the recurrence of its orthogonal polynomials.

The density becomes a rule with several nodes for each oscillation of the polynomials. No zero then
settles on a node, so the procedure of Stieltjes is stable. Zeros do settle on atoms, so those are
added afterwards by plane rotations (Gragg and Harrod, 1984).
"""

from typing import NamedTuple

import numpy as np

from rmtsym._numerics.density.rules import polynomial_rule
from rmtsym._numerics.density.table import Table


class DiscreteMeasure(NamedTuple):
    """A discrete measure."""

    nodes: np.ndarray
    weights: np.ndarray


def for_polynomials(
    table: Table, degree: int, centre: float = 0, depth: int = 0
) -> DiscreteMeasure:
    """Points x − centre and weights that stand for a bounded density. See `polynomial_rule`."""
    rule = polynomial_rule(table, degree, centre, depth)
    return DiscreteMeasure(rule.nodes, rule.weights)


def jacobi(
    density: DiscreteMeasure, atoms: DiscreteMeasure, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """The first entries on and beside the diagonal. Beyond the end of a finite law they are 0."""
    a, b = np.zeros((2, count + 1))  # b[k] joins rows k − 1 and k, and b[0]² is the mass
    if len(density.nodes):
        _stieltjes(a, b, density)
    if len(atoms.nodes):
        _rotate_in(a, b, atoms)
    return a[:-1], b[1:]


def _stieltjes(a: np.ndarray, b: np.ndarray, rule: DiscreteMeasure) -> None:
    from scipy.linalg.blas import dnrm2  # which neither overflows nor underflows

    previous, following = np.zeros(len(rule.nodes)), np.sqrt(rule.weights)
    for k in range(len(a)):
        b[k] = dnrm2(following)
        current = following / b[k]
        following = rule.nodes * current - b[k] * previous
        a[k] = following @ current
        following -= a[k] * current
        previous = current


def _rotate_in(a: np.ndarray, b: np.ndarray, atoms: DiscreteMeasure) -> None:
    """Each atom is a new row, which rotations chase down the matrix.

    A rotation changes one a[k] and one b[k], so the atoms follow one another at a distance of one
    row, and all move at once. A row carries its diagonal entry, its bulge, and its last rotation.
    """
    number = len(atoms.nodes)
    rows = np.array([atoms.nodes, np.sqrt(atoms.weights), np.ones(number), np.zeros(number)])
    for time in range(1, number + len(a)):
        k = slice(max(time - number, 0), min(time, len(a)))
        moving = slice(k.start + number - time, k.stop + number - time)
        diagonal, bulge, c, s = rows[:, moving]
        kept, coupling, gap = c * b[k], -s * b[k], diagonal - a[k]
        b[k] = np.hypot(kept, bulge)
        idle = b[k] == 0
        c, s = (kept + idle) / (b[k] + idle), bulge / (b[k] + idle)
        turn = s * gap + 2 * c * coupling
        a[k] += s * turn
        rows[:, moving] = diagonal - s * turn, c * turn - coupling, c, s
