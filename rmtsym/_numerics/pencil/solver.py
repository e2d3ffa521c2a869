"""The solver of a matrix expression that has no usable polynomial equation."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from flint import fmpq

from rmtsym._numerics.arithmetic import rational
from rmtsym._numerics.density.table import Table
from rmtsym._numerics.pencil.fit import tabulate
from rmtsym._numerics.pencil.resolvent import ACCURACY, Resolvent
from rmtsym._numerics.solver import SingularPoints, Solver


class PencilSolver(Solver):
    """The law of a bounded expression, from the matrix Dyson equation of its linear pencil."""

    accuracy, hides_atoms, bounded = ACCURACY, True, True

    def __init__(
        self, resolvent: Resolvent, mean: Callable[[], float], singular_points: SingularPoints
    ) -> None:
        super().__init__(singular_points)
        self._resolvent, self._mean = resolvent, mean

    @property
    def hull(self) -> tuple[fmpq, fmpq]:
        return -rational(self._resolvent.radius), rational(self._resolvent.radius)

    @cached_property
    def mean(self) -> fmpq:
        return rational(self._mean())

    def cauchy(self, z: np.ndarray) -> np.ndarray:
        return self._resolvent(z)

    def tabulate(self) -> Table:
        return tabulate(self._resolvent, self.singular_points)
