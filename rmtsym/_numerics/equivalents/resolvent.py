"""The resolvent of an expression in deterministic matrices, as a fixed point to follow."""

from collections.abc import Callable, Sequence

import numpy as np

from rmtsym._core.errors import InvalidValueError
from rmtsym._numerics.equivalents.branch import Loop, physical_root, spectral_radius
from rmtsym._numerics.equivalents.operands import Matrices
from rmtsym._numerics.pencil.fixed_point import ROUNDING, FixedPoint, Solved, times
from rmtsym._numerics.pencil.resolvent import Resolvent


class _Equation(FixedPoint):
    """The constants are the 1 × 1 matrix z, and the unknowns are in units of their size far away.

    In place of G, a solution keeps the mean of the resolvent, its gradient, and its slope in z.
    """

    def __init__(
        self, loop: Loop, function: Callable[..., Sequence], matrices: Matrices, start: np.ndarray
    ) -> None:
        self._loop, self._function, self._matrices = loop, function, matrices
        self.count, self._units = loop.unknowns, np.where(start == 0, 1, np.abs(start))
        self.far = start / self._units

    def _run(
        self, function: Callable[..., Sequence], constants: np.ndarray, unknowns: np.ndarray
    ) -> np.ndarray:
        at_rest = np.zeros((self._loop.inverses, len(unknowns)))
        return self._matrices.run(function, constants[:, 0].T, (unknowns * self._units).T, at_rest)

    def linearised(
        self, constants: np.ndarray, unknowns: np.ndarray, direction: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        found, size = self._run(self._function, constants, unknowns).T, self.count + 1
        jacobian = found[:, size:].reshape(-1, size, size) * np.append(self._units, direction[0, 0])
        image = unknowns - found[:, : self.count] / self._units
        slopes = np.eye(self.count, size) - jacobian[:, :-1] / self._units[:, None]
        return np.column_stack([found[:, self.count], jacobian[:, -1]]), image, slopes

    def spread(self, constants: np.ndarray, unknowns: np.ndarray) -> np.ndarray:
        return spectral_radius(self._run(self._loop.response, constants, unknowns))

    def entry(
        self, solved: Solved, place: tuple[int, int], direction: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        value, gradient, drift = solved.g[:, 0], solved.g[:, 1:-1], solved.g[:, -1]
        last = (gradient * solved.step).sum(axis=1)
        levers = np.abs(times(solved.gain.mT, gradient)) + np.abs(gradient)
        noise = ROUNDING * ((levers * np.abs(solved.unknowns)).sum(axis=1) + np.abs(value))
        return value + last, (gradient * solved.tangent).sum(axis=1) + drift, noise + np.abs(last)


def resolvent(
    loop: Loop, function: Callable[..., Sequence], matrices: Matrices, radius: float
) -> Resolvent:
    """That of W, where the loop is the inverse of z − W, and z is its only parameter."""
    far = physical_root(loop, matrices, np.array([[4j * radius]]))
    if not far.is_found.all():
        raise InvalidValueError(
            "an inverse in the expression is singular: the spectrum of the inverted matrix reaches "
            "0. Add a ridge to it, or change the sizes."
        )
    equation = _Equation(loop, function, matrices, far.unknowns[:, 0])
    return Resolvent(
        equation, np.zeros((1, 1), complex), np.ones((1, 1)), [((0, 0), 1.0)], radius, equation.far
    )
