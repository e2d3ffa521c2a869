"""The orthogonal polynomials of a law without symbols."""

from typing import Any

import numpy as np

from rmtsym._core.errors import InvalidValueError, TooLargeError
from rmtsym._core.exact import integer
from rmtsym._nodes.node import Node
from rmtsym._numerics.density.orthogonal import DiscreteMeasure, for_polynomials, jacobi
from rmtsym._numerics.density.support import as_float

_MAX_COUNT = 5000


def recurrence(node: Node, count: Any) -> tuple[np.ndarray, np.ndarray]:
    """Two arrays of length count. A law of that many atoms has 0 for its last b."""
    count, atoms = _checked(node, count), atom_rule(node)
    if not node.table.intervals and count > len(atoms.nodes):
        raise InvalidValueError(
            f"count is {count}, but {node} has only {len(atoms.nodes)} points, and as "
            f"many orthogonal polynomials. Pass at most that number."
        )
    centre, a, b = _centred(node, atoms, count)
    return centre + a, b


def gauss_quadrature(node: Node, count: Any) -> tuple[np.ndarray, np.ndarray]:
    """By Golub and Welsch (1969). A law of at most count atoms is its own rule."""
    from scipy.linalg import eigh_tridiagonal  # slow to import

    count, atoms = _checked(node, count), atom_rule(node)
    if not node.table.intervals and count >= len(atoms.nodes):
        return atoms.nodes, atoms.weights
    centre, a, b = _centred(node, atoms, count)
    nodes, vectors = eigh_tridiagonal(a, b[:-1])
    low, high = map(as_float, node.table.support.ends)
    return np.clip(centre + nodes, low, high), vectors[0] ** 2


def atom_rule(node: Node) -> DiscreteMeasure:
    """The atoms in increasing order, with those merged that doubles cannot tell apart."""
    locations, masses = np.array([*node.atoms.items()], dtype=float).reshape(-1, 2).T
    nodes, index = np.unique(locations, return_inverse=True)
    return DiscreteMeasure(nodes, np.bincount(index, masses))


def _centred(
    node: Node, atoms: DiscreteMeasure, count: int
) -> tuple[float, np.ndarray, np.ndarray]:
    """The recurrence about the median, so that a distant spectrum loses no digits."""
    centre = float(node.table.ppf(np.array(0.5)))
    density = for_polynomials(node.table, 2 * count + 1, centre)
    return centre, *jacobi(density, DiscreteMeasure(atoms.nodes - centre, atoms.weights), count)


def _checked(node: Node, count: Any) -> int:
    if (count := integer(count, "count", least=1)) > _MAX_COUNT:
        raise TooLargeError(f"count is {count}, and the limit is {_MAX_COUNT}.")
    if not np.isfinite([as_float(end) for end in node.table.support.ends]).all():
        raise InvalidValueError(
            f"orthogonal polynomials need a bounded spectrum, but {node} reaches "
            f"infinity. Use expect for its integrals."
        )
    return count
