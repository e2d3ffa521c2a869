"""The field g(z) = ∫ μ(dλ)/(z − λ) of a measure in the plane, and its integrals along segments.

It is continuous wherever μ has a density ρ. Off the support it is analytic, and on it
∂g/∂z̄ = πρ. So the mass inside a contour is ∮ g dz/(2πi), and the potential is Re ∫ g dz.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from scipy.sparse.csgraph import breadth_first_order, minimum_spanning_tree

from rmtsym._core.errors import ConvergenceError

_POTENTIAL = 1e-6  # the mismatch that a piece of a path may have
_HALVINGS = 30


class Field(NamedTuple):
    """g at some points, with ∂g/∂z and ∂g/∂z̄."""

    z: np.ndarray
    g: np.ndarray
    along: np.ndarray
    across: np.ndarray

    def taken(self, index: np.ndarray) -> "Field":
        return Field(*(part[index] for part in self))

    def joined(self, other: "Field") -> "Field":
        return Field(*map(np.concatenate, zip(self, other, strict=True)))

    def rolled(self) -> "Field":
        """The next point after each, on a closed curve."""
        return Field(*(np.roll(part, -1) for part in self))

    def without(self, atoms: Mapping[complex, float]) -> "Field":
        """The field of the rest of the measure."""
        poles, masses = 1 / (self.z[:, None] - np.array([*atoms])), np.array([*atoms.values()])
        return self._replace(g=self.g - poles @ masses, along=self.along + poles**2 @ masses)

    def rise(self, step: np.ndarray) -> np.ndarray:
        """The change of g over a step, to first order."""
        return np.asarray(self.along * step + self.across * step.conj())


class Annulus(NamedTuple):
    """The support of a measure that is the same in every direction, and its density by radius."""

    inner: float
    outer: float
    density: Callable[[np.ndarray], np.ndarray]


def integral(start: Field, end: Field) -> np.ndarray:
    """∫ g dz along each segment, by Hermite's rule, which is exact for a cubic."""
    step = end.z - start.z
    return np.asarray(step * ((start.g + end.g) / 2 + (start.rise(step) - end.rise(step)) / 12))


def mismatch(start: Field, end: Field) -> np.ndarray:
    """How far the two ends of each segment fail to predict each other, in units of mass.

    A mass m that hides beside the segment makes it about m, however short the segment is.
    """
    step = end.z - start.z
    return np.asarray(np.abs((end.g - start.g - (start.rise(step) + end.rise(step)) / 2) * step))


def potential(
    field: Callable[[np.ndarray], Field], atoms: Mapping[complex, float], known: Field
) -> np.ndarray:
    """∫ log|z − λ| μ(dλ) at distinct points, up to a constant: along a tree that joins them."""
    z = known.z
    distances = np.abs(z[:, None] - z)
    tree = minimum_spanning_tree(distances / distances.max())
    order, parents = breadth_first_order(tree, 0, directed=False)
    ends, owner, rises = known.without(atoms), order[1:], np.zeros(len(z))
    start, end = ends.taken(parents[owner]), ends.taken(owner)
    for _ in range(_HALVINGS):
        done = mismatch(start, end) <= _POTENTIAL
        np.add.at(rises, owner[done], integral(start, end).real[done])
        if done.all():
            break
        start, end, owner = start.taken(~done), end.taken(~done), np.tile(owner[~done], 2)
        middle = field((start.z + end.z) / 2).without(atoms)
        start, end = start.joined(middle), middle.joined(end)
    else:
        raise ConvergenceError(f"the potential is not resolved near z = {start.z[0]:.6g}.")
    for k in order[1:]:
        rises[k] += rises[parents[k]]
    return rises + np.log(np.abs(z[:, None] - np.array([*atoms]))) @ np.array([*atoms.values()])
