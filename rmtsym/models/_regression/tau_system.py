"""The τ₁/τ₂ system of ridge regression with random features or their tangent kernel, on arrays.

With G = XXᵀ/d, δ = η − ζ and ρ = n/m, the kernel plus the ridge λ acts as (Adlam & Pennington 2020)

    b + cG,    b = λ + ω Var f′ + sδ,    c = ζ(ω + s),

where ω is the variance of the second layer, 0 for random features. Then τ₁ = tr (b + cG)⁻¹/n and
τ₂ = tr G(b + cG)⁻¹/n solve a quadratic, and the share s of the features that the fit leaves unused
is the one root in (0, 1] of s(1 + ρ(δτ₁ + ζτ₂)) = 1. So there is no branch to choose.

Every quantity is written as a sum of positive terms. None loses digits at a tiny or a huge ridge,
or beside an interpolation threshold. The tests derive these forms from the polynomial system.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from rmtsym._core.errors import ConvergenceError
from rmtsym._core.sizes import slices

Array = np.ndarray

LEAST_RIDGE, MOST_RIDGE = 1e-100, 1e100
_VANISHING_RIDGE = 1e-120
_BLOCK = 2**13  # cases that are solved together


class TauProblem(NamedTuple):
    """Flat arrays of one length, in units where η = δ + ζ = 1."""

    ridge: Array  # λ + ω Var f′, all that the diagonal gets
    phi: Array
    psi: Array
    delta: Array
    zeta: Array
    omega: Array

    def where(self, chosen: Array | slice) -> "TauProblem":
        return TauProblem(*(array[chosen] for array in self))

    def blocks(self) -> Iterator[tuple[slice, "TauProblem"]]:
        """Parts that are small enough to solve at once, and where each belongs."""
        return ((block, self.where(block)) for block in slices(len(self.ridge), _BLOCK))


def solve(problem: TauProblem) -> Array:
    """Six rows: τ₁, τ₂, then −τ₁′ and −τ₂′ over τ₁², then the same two times the ridge squared.

    Near a ridge of 0 each is a power series in its sixth root. So its values at two vanishing
    ridges either agree, and are the limit, or differ by orders of magnitude, and it is 0 or ∞.
    """
    count, ridgeless = len(problem.ridge), np.flatnonzero(problem.ridge == 0)
    both = problem.where(np.r_[:count, ridgeless])
    both.ridge[ridgeless], both.ridge[count:] = _VANISHING_RIDGE, LEAST_RIDGE
    rows, earlier = np.hsplit(_rows(both), [count])
    limit = rows[:, ridgeless]
    rows[:, ridgeless] = np.select(
        [limit > 100 * earlier, 100 * limit < earlier], [np.inf, 0], limit
    )
    return rows


def _rows(problem: TauProblem) -> Array:
    ridge, phi, psi, delta, zeta, omega = problem
    s, rho = _unused_share(problem), psi / phi
    tau1, t, x, y = _traces(s, problem)
    # mₖ/spread is tr Gᵏ(b + cG)⁻²/n over τ₁², with m₀ = 1. And hₖ weighs it by δ + ζG.
    spread, m1, m2 = y + x * t, t**2, t**2 * (t + y / phi)
    h0, h1 = delta + zeta * m1, delta * m1 + zeta * m2
    ds = rho * s * tau1 / (spread / tau1 + rho * tau1 * (ridge * h0 + omega * zeta * h1)) * h0
    test = np.array([1 + ds * h0, m1 + ds * h1]) / spread
    return np.array([tau1, tau1 * t, *test, *(test * (ridge * tau1) ** 2)])


def _traces(s: Array, problem: TauProblem) -> tuple[Array, Array, Array, Array]:
    """τ₁, t = τ₂/τ₁, x = cτ₂ and y = bτ₁, where x + y = 1 and x/φ + t = 1."""
    ridge, phi, _, delta, zeta, omega = problem
    b, c = ridge + s * delta, zeta * (omega + s) / phi
    p = b + c * (phi - 1)
    half = (np.abs(p) + np.hypot(p, 2 * np.sqrt(b) * np.sqrt(c))) / 2
    tau1 = np.divide(half / b, c, out=1 / half, where=p < 0)
    t = 1 / (1 + c * tau1)
    return tau1, t, c * tau1 * t * phi, b * tau1


def _unused_share(problem: TauProblem) -> Array:
    least = 1 / (1 + problem.psi / problem.phi / problem.ridge)  # since τ₂ ≤ τ₁ ≤ 1/ridge
    return _positive_root(_imbalance, least / 2, 2.0, problem)


def _imbalance(s: Array, *parameters: Array) -> Array:
    """log(left/right) of the equation for s, in whichever of three forms has the smallest terms.

    The second takes m − n out exactly, and the third m − d. Those are what cancels at a threshold.
    """
    ridge, phi, psi, delta, zeta, omega = problem = TauProblem(*parameters)
    (tau1, t, _, _), rho = _traces(s, problem), psi / phi
    gaps = np.array([-np.ones_like(s), (psi - phi) / phi, psi - 1])
    left = [rho * s * tau1 * (delta + zeta * t), np.zeros_like(s), rho * s * tau1 * delta]
    right = [
        np.zeros_like(s),
        rho * tau1 * (ridge + omega * zeta * t),
        psi * (t * (s / (omega + s)) + omega / (omega + s)),
    ]
    lefts, rights = s + left + np.maximum(gaps, 0), right + np.maximum(-gaps, 0)
    best = np.argmin(lefts + rights, axis=0), np.arange(len(s))
    return np.log(lefts[best] / rights[best])


def optimal_ridge(problem: TauProblem, noise_share: Array) -> Array:
    """Where the test error of random features is least, given σ²/R and ζ > 0."""
    arguments = (noise_share, *problem[1:])
    ridge = np.zeros_like(noise_share)
    inside = _test_slope(ridge + LEAST_RIDGE, *arguments) < -1e-12  # beyond rounding
    ridge[inside] = _positive_root(
        _test_slope, LEAST_RIDGE, MOST_RIDGE, tuple(array[inside] for array in arguments)
    )
    return ridge


def _test_slope(ridge: Array, noise_share: Array, *parameters: Array) -> Array:
    """log(rise/fall), where dE_test/dλ is rise − fall times a positive factor."""
    _, phi, psi, delta, _, _ = problem = TauProblem(ridge, *parameters)
    s, rho = _unused_share(problem), psi / phi
    tau1, t, x, _ = _traces(s, problem)
    a, w = delta * s * tau1, x / phi
    r = s + rho * a  # which is 1 − ψw
    rise = ridge * tau1 * s + a * (1 + psi**2 * w**3)
    bias = 2 * psi * a + rho * a**2 * (2 + 1 / w + rho * a * w / t) + psi * x * t**2
    variance = 2 * psi * a + x * (r**2 * w / t + r + psi * t)
    variance += rho * (a / t) ** 2 * (r / w + psi * t * (1 + w))
    return np.log(rise / (bias + noise_share * variance))


def _positive_root(
    function: Callable[..., Array],
    low: Array | float,
    high: float,
    arguments: tuple[Array, ...],
) -> Array:
    from scipy.optimize.elementwise import find_root  # slow to import

    result = find_root(
        lambda log, *rest: function(np.exp(log), *rest),
        (np.log(low), np.log(high)),
        args=tuple(arguments),
        tolerances={"xatol": 1e-15, "xrtol": 5e-16, "fatol": 4e-16},
    )
    if not result.success.all():
        worst = np.argmin(result.success)
        raise ConvergenceError(
            f"no root was found between {np.exp(result.bracket[0][worst]):.3g} and "
            f"{np.exp(result.bracket[1][worst]):.3g}, where the residual is "
            f"{result.f_bracket[1][worst]:.3g}. Use less extreme parameters."
        )
    return np.exp(result.x)
