"""The one interface between a law and whatever computes its numbers.

A `Solver` gives a law's transform, density and table. It also gives a `leaf`, which stands for the
law inside the equations of a larger one. So any law can be added to or multiplied by any other.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property

import numpy as np
from flint import fmpq

from rmtsym._core.errors import ConvergenceError
from rmtsym._core.sizes import slices
from rmtsym._numerics.arithmetic import rational
from rmtsym._numerics.density.cauchy import CauchyTransform
from rmtsym._numerics.density.quadrature import moment
from rmtsym._numerics.density.table import Table
from rmtsym._numerics.many_points import MANY, interpolated
from rmtsym._numerics.system import DOUBLE, ExplicitLeaf, LawSystem

# Each atom with its mass; and, with mass 0, each point where the density may blow up. Finding them
# can cost more than a transform does, so a solver asks only when it needs them.
SingularPoints = Callable[[], Mapping[fmpq, fmpq]]

_FAR = 2.0**30  # in sizes of the spectrum: from there on a law is a point mass, to the last digit
_NOISIEST = 1e-11  # the relative noise of the roughest table
_BLOCK = 2**13  # points that are worked on at once


class Solver(ABC):
    """The numbers of a law without symbols. The defaults serve a solver in double precision."""

    max_bits = DOUBLE
    accuracy: float  # of the table: relatively in the density, and absolutely in the cdf
    hides_atoms = False  # whether atoms are harder to find than the transform, except at 0

    def __init__(self, singular_points: SingularPoints) -> None:
        self._singular_points = singular_points

    @abstractmethod
    def cauchy(self, z: np.ndarray) -> np.ndarray:
        """G = −m at finite points with Im z ≥ 0 that are not atoms. It may be infinite."""

    @abstractmethod
    def tabulate(self) -> Table:
        """The density and the distribution function everywhere."""

    # ---- Where the law lies

    @cached_property
    def singular_points(self) -> Mapping[fmpq, fmpq]:
        return self._singular_points()

    @cached_property
    def atoms(self) -> dict[fmpq, fmpq]:
        return {x: mass for x, mass in sorted(self.singular_points.items()) if mass > 0}

    @cached_property
    def table(self) -> Table:
        return self.tabulate()

    @property
    def bounded(self) -> bool:
        return self.table.is_bounded

    @property
    def hull(self) -> tuple[fmpq, fmpq]:
        """An interval that holds the spectrum, or the bulk of an unbounded one."""
        low, high = (0, 0) if self.bounded else self.table.ppf(np.array([0.1, 0.9]))
        return (rational(low), rational(high)) if low < high else self.table.support.hull

    @property
    def width(self) -> float:
        return float(self.hull[1] - self.hull[0])

    @cached_property
    def mean(self) -> fmpq:
        """The mean, or any point in the bulk of an unbounded spectrum."""
        return rational(moment(self.table, 1)) if self.bounded else sum(self.hull) / 2

    # ---- Values

    def stieltjes(self, z: np.ndarray) -> np.ndarray:
        """m at a row of points in either half plane. It is infinite at an atom."""
        m, near = np.zeros(len(z), complex), np.isfinite(z)
        if ((z == 0) if self.hides_atoms else (z.imag == 0)).any():
            at_atom = np.isin(z, np.array([*self.atoms], dtype=float))
            m[at_atom], near = np.inf, near & ~at_atom
        if (far := near & self._is_far(z)).any():
            m[far], near = 1 / (float(self.mean) - z[far]), near & ~far
        above, g = z.real[near] + 1j * np.abs(z.imag[near]), np.full(near.sum(), np.nan + 0j)
        if len(above) >= MANY:
            with suppress(ConvergenceError):  # at a point that nobody asked for
                g = interpolated(self._in_blocks, above, self.accuracy / 5)
        left = np.isnan(g)
        g[left] = self._in_blocks(above[left])
        m[near] = np.where(z.imag[near] < 0, (0 - g).conj(), 0 - g)
        return m

    def _in_blocks(self, z: np.ndarray) -> np.ndarray:
        blocks = (self.cauchy(z[block]) for block in slices(len(z), _BLOCK))
        return np.concatenate([np.zeros(0, complex), *blocks])

    def _is_far(self, z: np.ndarray) -> np.ndarray:
        return np.abs(z) > (_FAR * float(max(map(abs, self.hull))) if self.bounded else np.inf)

    def density(self, x: np.ndarray) -> np.ndarray:
        """The density. Its route depends on the request alone, so the same bits come again."""
        return self.table.pdf(x) if self._has_table else self.pointwise_density(x)

    def pointwise_density(self, x: np.ndarray) -> np.ndarray:
        """The density with no table, for a few points of a law that will not be asked again."""
        values, finite = np.zeros(x.shape), np.isfinite(x)
        values[finite] = np.abs(self.cauchy(x[finite] + 0j).imag) / np.pi
        return values

    @cached_property
    def _has_table(self) -> bool:
        """Whether there is a table. One unresolved point costs that, but not the other points."""
        with suppress(ConvergenceError):
            return self.table is not None
        return False

    def resolvent_means(self, anchor: fmpq, offsets: np.ndarray) -> np.ndarray:
        """Three rows at anchor + offsets, in a gap: G, hG = xG − 1, and −h′G² = −G′ − G²."""
        g, h, slope, _ = self.transform(offsets + 0j, anchor)
        return np.array([g, h * g, -slope * g * g]).real

    # ---- As an operand

    @cached_property
    def transform(self) -> CauchyTransform:
        """The Cauchy transform of the table. Most of a table's error is smooth, and no noise."""
        return CauchyTransform(self.table, min(self.accuracy / 100, _NOISIEST))

    @cached_property
    def leaf(self) -> LawSystem:
        """The law as an operand of one that is solved in double precision."""
        return SolverLeaf(self)


class SolverLeaf(ExplicitLeaf):
    """Any law as an explicit function h = z − 1/G, from the Cauchy transform of its table."""

    cost = 100

    def __init__(self, solver: Solver) -> None:
        self._solver, self.accuracy = solver, solver.accuracy
        self.bounded, self.hull, self.mean = solver.bounded, solver.hull, solver.mean

    def evaluate(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self._solver.transform(z)[1:]
