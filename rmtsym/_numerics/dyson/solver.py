"""The solver of grouped samples with too many unknowns for any arithmetic but doubles."""

from functools import cached_property

import numpy as np
from flint import fmpq

from rmtsym._numerics.arithmetic import rational
from rmtsym._numerics.density.table import Table
from rmtsym._numerics.dyson.equation import Dyson
from rmtsym._numerics.dyson.fit import ACCURACY, tabulate
from rmtsym._numerics.dyson.solve import solve_all
from rmtsym._numerics.solver import SingularPoints, Solver


class DysonSolver(Solver):
    """The law of a sample covariance matrix, from its Dyson equation."""

    accuracy, hides_atoms, bounded = ACCURACY, True, True

    def __init__(self, equation: Dyson, singular_points: SingularPoints) -> None:
        super().__init__(singular_points)
        self._equation = equation

    @property
    def hull(self) -> tuple[fmpq, fmpq]:
        return fmpq(0), rational(self._equation.top or 1.0)

    @cached_property
    def mean(self) -> fmpq:
        return rational(self._equation.counts @ self._equation.traces / self._equation.side)

    def cauchy(self, z: np.ndarray) -> np.ndarray:
        return solve_all(self._equation, z)[0]

    def tabulate(self) -> Table:
        return tabulate(self._equation, self.singular_points[fmpq(0)])
