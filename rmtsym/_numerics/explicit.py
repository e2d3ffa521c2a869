"""Solvers with no equation to solve: lists of atoms, tables, and laws made of other solvers."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from flint import fmpq

from rmtsym._numerics.arithmetic import rational
from rmtsym._numerics.density.pushforward import overlay
from rmtsym._numerics.density.table import Table
from rmtsym._numerics.fractions import Fractions
from rmtsym._numerics.newton.certify import blocks
from rmtsym._numerics.newton.solver import CertifiedSolver
from rmtsym._numerics.solver import SingularPoints, Solver
from rmtsym._numerics.subordination.atoms import AtomsSystem


class AtomsSolver(CertifiedSolver):
    """A list of atoms, whose transform is a sum."""

    def __init__(
        self, values: Fractions, masses: Fractions, singular_points: SingularPoints
    ) -> None:
        """The values are in increasing order, and the masses add up to 1."""
        super().__init__(AtomsSystem(values, masses), singular_points)

    def tabulate(self) -> Table:
        return Table([], self.atoms, {})

    @cached_property
    def _doubles(self) -> np.ndarray:
        """The locations, what rounding left of each, and the masses."""
        rows = [(x, x - rational(float(x)), mass) for x, mass in self.atoms.items()]
        return np.array(rows, dtype=float).T

    def cauchy(self, z: np.ndarray) -> np.ndarray:
        locations, rests, masses = self._doubles
        parts = blocks(z, len(masses))
        return np.concatenate(
            [(1 / (part[:, None] - locations - rests)) @ masses for part in parts]
        )

    def density(self, x: np.ndarray) -> np.ndarray:
        return np.zeros(x.shape)

    pointwise_density = density


class TableSolver(Solver):
    """A law whose table comes first. Its transform is an integral against that."""

    def __init__(self, table: Callable[[], Table], accuracy: float) -> None:
        super().__init__(lambda: self.table.atoms)
        self._table, self.accuracy = table, accuracy

    def tabulate(self) -> Table:
        return self._table()

    def cauchy(self, z: np.ndarray) -> np.ndarray:
        return self.transform.checked(z)

    def density(self, x: np.ndarray) -> np.ndarray:
        return self.table.pdf(x)

    pointwise_density = density


class AffineSolver(Solver):
    """The law of scale·A + offset."""

    def __init__(
        self, inner: Solver, scale: fmpq, offset: fmpq, singular_points: SingularPoints
    ) -> None:
        super().__init__(singular_points)
        self._inner, self._scale, self._offset = inner, scale, offset
        self.accuracy, self.hides_atoms = inner.accuracy, inner.hides_atoms

    @property
    def bounded(self) -> bool:
        return self._inner.bounded

    @property
    def hull(self) -> tuple[fmpq, fmpq]:
        low, high = sorted(self._scale * end + self._offset for end in self._inner.hull)
        return low, high

    @cached_property
    def mean(self) -> fmpq:
        return self._scale * self._inner.mean + self._offset

    def tabulate(self) -> Table:
        return self._inner.table.affine(self._scale, self._offset)

    def cauchy(self, z: np.ndarray) -> np.ndarray:
        scale = float(self._scale)
        argument = (z.real - float(self._offset)) / scale + 1j * (z.imag / abs(scale))
        m = self._inner.stieltjes(argument)
        finite = np.where(np.isfinite(m), m if scale > 0 else m.conj(), 0)
        return np.where(np.isfinite(m), -finite / scale, np.inf)

    def density(self, x: np.ndarray) -> np.ndarray:
        scale = float(self._scale)
        return np.asarray(self._inner.density((x - float(self._offset)) / scale) / abs(scale))


class MixtureSolver(Solver):
    """G = Σ wⱼGⱼ. A negative weight takes mass away from an atom."""

    def __init__(
        self, parts: Sequence[Solver], weights: Sequence[fmpq], singular_points: SingularPoints
    ) -> None:
        super().__init__(singular_points)
        self._parts, self._weights = parts, weights
        self.accuracy = max(part.accuracy for part in parts)
        self.hides_atoms = any(part.hides_atoms for part in parts)

    @property
    def bounded(self) -> bool:
        return all(part.bounded for part in self._parts)

    @property
    def hull(self) -> tuple[fmpq, fmpq]:
        ends = [end for part in self._parts for end in part.hull]
        return min(ends), max(ends)

    @cached_property
    def mean(self) -> fmpq:
        return sum(w * part.mean for part, w in zip(self._parts, self._weights, strict=True))

    def tabulate(self) -> Table:
        tables = [part.table for part in self._parts]
        return overlay(tables, self._weights, self.atoms, self.accuracy)

    def cauchy(self, z: np.ndarray) -> np.ndarray:
        values = np.array([part.stieltjes(z) for part in self._parts])
        weights, singular = np.array(self._weights, dtype=float), ~np.isfinite(values).all(axis=0)
        g = -weights @ np.where(singular, 0, values)
        if singular.any():  # which may be an atom that has been taken away
            g[singular] = self.transform.checked(z[singular])
        return np.asarray(g)

    def density(self, x: np.ndarray) -> np.ndarray:
        terms = zip(self._parts, self._weights, strict=True)
        return np.asarray(sum(float(w) * part.density(x) for part, w in terms))
