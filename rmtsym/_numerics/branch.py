"""The equation of a law that is one branch of a polynomial curve."""

from collections.abc import Sequence

import numpy as np
from flint import fmpq

from rmtsym._numerics.arithmetic import Arithmetic, Values, magnitude
from rmtsym._numerics.leaves import count_below
from rmtsym._numerics.system import SheetTest, State, System, Tangent, fractional


def _taylor(coefficients: Sequence[Values], x: Values, terms: int) -> list[Values]:
    """The first Taylor coefficients at x of a polynomial given from its lowest degree up."""
    result = [0 * x] * terms
    for coefficient in reversed(coefficients):
        result = [r * x + s for r, s in zip(result, [coefficient, *result], strict=False)]
    return result


class BranchSystem(System):
    """Σ coefficients[i][j] hⁱ zʲ = 0, on the branch h = Σ series[k] (z − mean)⁻ᵏ.

    Several roots may lie in the lower half plane, so no test at a single point picks the branch.
    The system reports the distance to the nearest other root, and the path keeps well within it.

    Once the law's own spectrum is known, ``markers`` has a point from each atom and each interval
    of it, in order, and ``above`` the mass above each of the gaps around them.
    """

    def __init__(
        self,
        coefficients: Sequence[Sequence[fmpq]],
        series: Sequence[fmpq],
        hull: tuple[fmpq, fmpq],
        markers: Sequence[fmpq] = (),
        above: Sequence[fmpq] = (fmpq(0),),
    ) -> None:
        self.coefficients, self.series, self.markers = coefficients, series, markers
        self._above = np.array([fractional(mass) for mass in above])
        self.mean, self.hull = series[0], hull
        self.cost = sum(map(len, coefficients))

    def guess(self, arithmetic: Arithmetic, z: Values) -> list[Values]:
        series = [arithmetic.number(c) for c in self.series]
        return _taylor(series, 1 / (z - series[0]), 1)

    def linearise(self, arithmetic: Arithmetic, z: Values, state: State, side: int) -> Tangent:
        (h,) = state
        rows = [_taylor([arithmetic.number(c) for c in row], z, 2) for row in self.coefficients]
        residual, by_h, *higher = _taylor([row[0] for row in rows], h, min(len(rows), 5))
        (by_z,) = _taylor([row[1] for row in rows], h, 1)
        response = -1 / by_h
        shift, slope = residual * response, by_z * response
        # Smale's γ: no other root lies within about 1/(2γ).
        rates = [magnitude(c * response) ** (1 / k) for k, c in enumerate(higher, start=1)]
        reach = 1 / np.max(rates, axis=0) if rates else None
        test = SheetTest(z, -h, 0 * h + 1, side)  # only the sign of Im h can be tested
        return Tangent(shift, slope, [shift], [slope], [reach], [test])

    def level(self, arithmetic: Arithmetic, z: Values, state: State) -> np.ndarray:
        return self._above[count_below(z, self.markers)]

    def levels(self) -> set[fmpq] | None:
        return set(self._above) if self.markers else None
