"""The solver of a law whose equations can be evaluated in any precision."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from flint import fmpq

from rmtsym._numerics.arithmetic import Arithmetic, approximate, rational
from rmtsym._numerics.density.support import Support
from rmtsym._numerics.density.table import Table
from rmtsym._numerics.newton.certify import PRECISIONS, Solutions
from rmtsym._numerics.newton.tabulate import tabulate
from rmtsym._numerics.solver import SingularPoints, Solver, SolverLeaf
from rmtsym._numerics.system import LawSystem

# Bounds on relative errors, which are typically a tenth or a twentieth of them.
_TRANSFORM_ERROR, _DENSITY_ERROR = 2.0**-44, 2.0**-43
# Fewer points tend to come in runs, which a table serves better. For more, a table is quicker.
_FEWEST, _MOST = 500, 10_000
_COSTLY = 100  # terms, from which a table takes seconds


class SystemSolver(Solver):
    """A solver of a `LawSystem`, which knows where the law lies before anything is solved."""

    system: LawSystem

    @property
    def bounded(self) -> bool:
        return self.system.bounded

    @property
    def hull(self) -> tuple[fmpq, fmpq]:
        return self.system.hull

    @cached_property
    def mean(self) -> fmpq:
        return self.system.mean


class CertifiedSolver(SystemSolver):
    """Newton's method, in the least precision that certifies each value.

    A law that has its ``support``, its ``table`` or its ``density`` by a better route passes that.
    """

    max_bits, accuracy = PRECISIONS[-1], 1e-13

    def __init__(
        self,
        system: LawSystem,
        singular_points: SingularPoints,
        *,
        support: Callable[[], Support] | None = None,
        table: Callable[[], Table] | None = None,
        density: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> None:
        super().__init__(singular_points)
        self.system, self._support, self._table, self._density = system, support, table, density

    def cauchy(self, z: np.ndarray) -> np.ndarray:
        return Solutions(self.system, z.real, z.imag).certify(value=_TRANSFORM_ERROR).cauchy

    def tabulate(self) -> Table:
        if self._table:
            return self._table()
        support = self._support() if self._support else None
        return tabulate(self.system, self.singular_points, support=support)

    def density(self, x: np.ndarray) -> np.ndarray:
        if self._density:
            return self._density(x)
        is_quicker = (x.size >= _FEWEST or self.system.cost >= _COSTLY) and x.size <= _MOST
        if is_quicker and not self._support and self.system.has_unique_branch:
            return self.pointwise_density(x)
        return self.table.pdf(x)

    def pointwise_density(self, x: np.ndarray) -> np.ndarray:
        """The table is asked only at the atoms, and at the doubles that may stand for an edge."""
        low, high = map(float, self.hull) if self.bounded else (-np.inf, np.inf)
        result, inside = np.zeros(x.shape), (low < x) & (x < high)
        special = np.array(inside & np.isin(x, np.array([*self.atoms], dtype=float)))
        plain = inside & ~special
        solved = Solutions(self.system, x[plain]).certify(density=_DENSITY_ERROR)
        height = np.abs(solved.cauchy.imag)
        with np.errstate(invalid="ignore"):
            change = np.abs((solved.cauchy * (solved.log_slope * np.spacing(solved.x))).imag)
        result[plain] = height / np.pi
        special[plain] = solved.singular | (height > 0) & (change > height / 8)
        if special.any():
            result[special] = self.table.pdf(x[special])
        return result

    def resolvent_means(self, anchor: fmpq, offsets: np.ndarray) -> np.ndarray:
        system, x = self.system, np.array([anchor + rational(d) for d in offsets], dtype=object)
        # Just above the axis, h is finite even where G is 0.
        y = 2.0**-60 * np.fmin(np.abs(offsets), system.width or np.inf)
        solved, means = (
            Solutions(system, x, y).certify(value=_TRANSFORM_ERROR),
            np.empty((3, len(x))),
        )
        for bits in np.unique(solved.bits):
            arithmetic, i = Arithmetic(int(bits)), solved.bits == bits
            with arithmetic.active():
                z, state = arithmetic.points(x[i], y[i]), list(arithmetic.adopt(solved.state[:, i]))
                h = system.value(arithmetic, state)
                slope, g = system.linearise(arithmetic, z, state, 1).slope, 1 / (z - h)
                means[:, i] = [approximate(mean).real for mean in (g, h * g, -slope * g * g)]
        return means

    @cached_property
    def leaf(self) -> LawSystem:
        return self.system.closed_form() or SolverLeaf(self)
