"""A method tuned for one spectrum, in doubles: its steps, its limits, and its real runs."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
import sympy as sp

from rmtsym._core.errors import ConvergenceError, TooLargeError
from rmtsym._numerics.density.orthogonal import DiscreteMeasure
from rmtsym.laws import Law
from rmtsym.laws._internal import Traits, solver
from rmtsym.models._optimisers.krylov import Operator, conjugate_gradients, minimal_residuals
from rmtsym.models._optimisers.methods import ORTHOGONAL, Method, edges, is_named, schedule
from rmtsym.models._optimisers.residuals import Bidiagonal, Spectrum, Step, descend

MAX_STEPS = 5000
_MAX_CONSTANT_STEPS = 10**15
_MAX_SPREAD = 1e12


class Limits:
    """A method on a spectrum. CG and MINRES also depend on ``shift``, the noise over the signal."""

    def __init__(self, law: Law, method: Method, shift: float) -> None:
        atoms, self._table = Traits(law).atoms(), solver(law, "this model").table
        positive = DiscreteMeasure(*np.array(atoms)[:, atoms.nodes > 0])
        self._spectrum = Spectrum(self._table, positive, float(1 - law.atoms().get(0, 0)))
        self._law, self._method = law, method
        self._shifts = [0.0]  # the weight is the product of x + each of these
        if is_named(method, "cg", "minres"):
            self._shifts += [shift] * (shift < np.inf) + [0.0] * (method == "minres")
        self._is_constant = is_named(method, "gd") or isinstance(method, sp.Expr)
        self.most_steps = _MAX_CONSTANT_STEPS if self._is_constant else MAX_STEPS

    def steps(self, count: int) -> list[Step]:
        if not is_named(self._method, *ORTHOGONAL):
            return schedule(self._method, count, self._law, float)
        measure = self._bidiagonal(count)
        for shift in self._shifts:
            measure, _ = measure.times(shift)
        return (measure.steps() + [Step(0)] * count)[:count]

    def run(self, k: int, hessian: Operator, target: np.ndarray) -> np.ndarray:
        """The iterates x₀, …, xₖ for a real problem, whose gradient is hessian(x) − target."""
        if is_named(self._method, "cg", "minres"):
            run: Any = conjugate_gradients(hessian, target, k, solved=1e-14)
            run = minimal_residuals(run) if self._method == "minres" else run
        else:
            run = descend(self.steps(k), lambda x: hessian(x) - target, 0 * target)
        with np.errstate(all="ignore"):
            x = np.array([point for point, _ in run])
        if not (bounded := (np.abs(x) < 1e100).all(axis=1)).all():
            raise ConvergenceError(
                f"the run diverges, and passes 1e100 at k = {bounded.argmin()}. The steps are too "
                f"large, or the data have eigenvalues outside the model's spectrum."
            )
        return x[np.minimum(np.arange(k + 1), len(x) - 1)]

    def sizes(self, k: np.ndarray) -> np.ndarray:
        """The four sizes of the residual polynomial, along a last axis."""
        count = int(k.max(initial=0))
        if self._is_constant:
            return np.reshape([self._constant(j) for j in k.flat], (*k.shape, 4))
        if is_named(self._method, *ORTHOGONAL):
            return self._spectrum.orthogonal(self._bidiagonal(count), self._shifts, count)[k]
        return self._spectrum.scheduled(self.steps(count))[k]

    def halting_times(self, factors: Sequence[float], tolerances: np.ndarray) -> np.ndarray:
        """The first k at which the gradient, a combination of the sizes, is below each one."""

        def norm(k: np.ndarray | int) -> np.ndarray:
            return np.sqrt(combined(self.sizes(np.asarray(k)), factors))

        if self._is_constant:
            times = [self._bisected(cache(norm), tolerance) for tolerance in tolerances.flat]
            return np.array(times, np.int64).reshape(tolerances.shape)
        last = MAX_STEPS if isinstance(self._method, str) else len(self._method)
        count, tolerance = min(64, last), tolerances.min(initial=np.inf)
        while (least := np.fmin.accumulate(norm(np.arange(count + 1))))[-1] >= tolerance:
            if count == last and not isinstance(self._method, str):
                raise ConvergenceError(
                    f"tolerance = {tolerance:g} is never reached in the {last} steps of method: "
                    f"the least gradient norm is {least[-1]:.3g}, at k = {least.argmin()}. Pass "
                    f"more steps. Those above {self._stable_rate:.6g} are divergent."
                )
            if count == MAX_STEPS:
                raise self._too_slow(tolerance, least[-1])
            count = min(3 * count, last, MAX_STEPS)
        return np.searchsorted(-least, -tolerances, side="right")

    def _bisected(self, norm: Callable[[int], np.ndarray], tolerance: float) -> int:
        """With a constant step the squared norm is convex in k: once it rises, it never falls."""
        rate = self.steps(1)[0].rate
        unstable = rate >= self._stable_rate

        def settled(k: int) -> bool:
            return bool(norm(k) < tolerance or (unstable and not norm(k + 1) < norm(k)))

        reach = 1
        while not settled(reach):
            if reach == self.most_steps:
                raise self._too_slow(tolerance, norm(reach))
            reach = min(4 * reach, self.most_steps)
        k = bisect_left(range(reach), True, key=settled)
        if not norm(k) < tolerance:
            raise ConvergenceError(
                f"tolerance = {tolerance:g} is never reached, as the step size {rate:g} is "
                f"divergent: the least gradient norm is {norm(k):.3g}, at k = {k}. Use a step "
                f"size below {self._stable_rate:.6g}."
            )
        return k

    def require_finite(self, values: np.ndarray, k: np.ndarray) -> None:
        if not (finite := np.isfinite(values)).all():
            raise ConvergenceError(
                f"the result overflows at k = {k[~finite].min()}. Step sizes above "
                f"{self._stable_rate:.6g} are divergent: use smaller ones, or change the units."
            )

    def _too_slow(self, tolerance: float, norm: np.ndarray) -> TooLargeError:
        return TooLargeError(
            f"tolerance = {tolerance:g} is not reached within the limit of {self.most_steps:g} "
            f"steps, where the gradient norm is still {norm:.3g}. Pass a larger tolerance."
        )

    @cached_property
    def _stable_rate(self) -> float:
        return float(2 / edges(self._law)[1])

    @cached_property
    def _constant(self) -> Callable[[int], np.ndarray]:
        return self._spectrum.constant(self.steps(1)[0].rate)

    def _bidiagonal(self, count: int) -> Bidiagonal:
        tops = [float(piece.high) for piece in self._table.support.pieces if piece.high > 0]
        if max(tops) > _MAX_SPREAD * min(tops):
            raise ConvergenceError(
                f"the spectrum has parts at {min(tops):.3g} and {max(tops):.3g}, and doubles "
                f"resolve {self._method!r} up to a factor of {_MAX_SPREAD:g}. If the small "
                f"eigenvalues are round-off, set them to 0."
            )
        return self._spectrum.bidiagonal(count)


def combined(sizes: np.ndarray, factors: Sequence[float]) -> np.ndarray:
    """A size that is not wanted may have overflowed, and does no harm."""
    with np.errstate(over="ignore"):
        return np.where(np.equal(factors, 0), 0, sizes) @ np.array(factors, float)
