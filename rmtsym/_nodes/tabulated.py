"""What laws share whose table comes first, and whose moments are integrals against it."""

import numpy as np
import sympy as sp

from rmtsym._algebra import series
from rmtsym._core.errors import NoClosedFormError
from rmtsym._core.exact import exact
from rmtsym._nodes.node import Node
from rmtsym._numerics.density.quadrature import moment


class Tabulated(Node):
    """A law with no polynomial equation, which is known in double precision."""

    @property
    def curve(self) -> sp.Expr:
        raise NoClosedFormError(
            f"there is no polynomial equation, because {self} is known through its density. "
            f"Densities, edges and moments do not need one, and still work."
        )

    @property
    def may_be_quadratic(self) -> bool:
        return False

    def moments(self, order: int) -> list[sp.Expr]:
        self.require_moment(order)
        return [sp.S.One, *(self._moment(k) for k in range(1, order + 1))]

    def _moment(self, order: int) -> sp.Expr:
        if (value := self.exact_moment(order)) is not None:
            return value
        if self.free_symbols:
            raise NoClosedFormError(
                f"moment {order} of {self} has no formula that holds for all values. Declare the "
                f"signs of the symbols, or give them values with subs."
            )
        return _rounded(self.numerical_moment(order))

    def cumulants(self, order: int) -> list[sp.Expr]:
        """Floats are taken about the median, so that a distant spectrum keeps its variance."""
        if not sp.Tuple(*(moments := self.moments(order))).has(sp.Float):
            return series.cumulants_from_moments(moments)
        centre = float(self.table.ppf(np.array(0.5)))
        central = [exact(moment(self.table, k, centre), "a moment") for k in range(1, order + 1)]
        cumulants = series.cumulants_from_moments([sp.S.One, *central])
        return [moments[1], *(_rounded(cumulant) for cumulant in cumulants[1:])]


def _rounded(value: float | sp.Expr) -> sp.Expr:
    return sp.Float(value, 15) if value else sp.S.Zero
