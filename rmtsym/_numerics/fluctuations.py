"""The mean and the variance of Σ f(λᵢ), from f on the spectrum alone.

As x runs down each interval of the spectrum, u = −1/m(x + i0) runs along an arc, which its mirror
image closes. Bai and Silverstein's (2004) contour integrals can be taken on those curves, where f
needs no complex argument. In the angle θ of x = middle + radius·cos θ all is smooth at the edges.
Panels in θ are halved where the density nearly has a gap.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.polynomial import legendre

from rmtsym._core.errors import ConvergenceError

_ORDERS = 16, 22  # of two rules on each panel, the first of which also chooses the panels
_MAX_PANELS, _MAX_DEPTH = 120, 20
_RESOLVED = 1e-10  # the share of a function that its last Legendre coefficients may be
_AGREEMENT = 1e-9  # of the two rules, over the range of f or its square

Function = Callable[[np.ndarray], np.ndarray]


class Arcs(NamedTuple):
    """One row for each panel. The last three are differentials, with the weights of the rule."""

    f: np.ndarray
    u: np.ndarray
    df: np.ndarray
    du: np.ndarray
    dx: np.ndarray

    def around(self, g: np.ndarray) -> float:
        """∮ g df/2πi, which is −∮ f dg/2πi."""
        return float((g.imag * self.df).sum() / np.pi)


def fluctuations(
    f: Function,
    u: Function,
    edges: np.ndarray,
    beta: int,
    fourth: Callable[[Arcs], tuple[float, float]],
) -> tuple[float, float]:
    """``fourth`` gives what the kurtosis of the entries adds to the mean and to the variance."""
    panels, size = _panels(f, u, edges)
    results = []
    for order in _ORDERS:
        own, other = (_arcs(f, u, panels, k) for k in (order, order + 1))
        mean = own.around(np.log(-own.du)) / 2
        results.append(np.add([(2 / beta - 1) * mean, _energy(own, other) / beta], fourth(own)))
    if not (np.abs(results[1] - results[0]) <= _AGREEMENT * size ** np.array([1, 2])).all():
        raise _failure()
    return float(results[1][0]), max(float(results[1][1]), 0.0)


def _failure() -> ConvergenceError:
    return ConvergenceError(
        "the fluctuations of f did not converge. It must be smooth on the spectrum and up to its "
        "edges, and no two edges may nearly meet. A polynomial or a logarithm needs no integral if "
        "it is given as a sympy expression."
    )


def _panels(f: Function, u: Function, edges: np.ndarray) -> tuple[np.ndarray, float]:
    """For each: its interval's middle and radius, and its own in θ. And the range of f."""
    rows = [
        [ends.mean(), np.ptp(ends) / 2, k * np.pi / 4, np.pi / 4] for ends in edges for k in (1, 3)
    ]
    pending, done, size = np.array(rows), np.empty((0, 4)), 0.0
    to_series = _to_series(_ORDERS[0])[:, -2:]
    for _ in range(_MAX_DEPTH):
        own = _arcs(f, u, pending, _ORDERS[0])
        size = max(size, np.ptp(own.f) + 1e-4 * np.abs(own.f).max())
        is_fine = np.abs(own.f @ to_series).max(axis=1) <= _RESOLVED * size
        is_fine &= np.abs(own.u @ to_series).max(axis=1) <= _RESOLVED * np.abs(own.u).max(axis=1)
        done, halves = np.vstack([done, pending[is_fine]]), pending[~is_fine] * [1, 1, 1, 0.5]
        pending = np.vstack([halves + np.outer(halves[:, 3], [0, 0, sign, 0]) for sign in (-1, 1)])
        if not pending.size:
            return done, size
        if len(done) + len(pending) > _MAX_PANELS:
            break
    raise _failure()


def _to_series(order: int) -> np.ndarray:
    """From values at Gauss's nodes to Legendre coefficients, as a matrix on the right."""
    nodes, weights = legendre.leggauss(order)
    return weights[:, None] * legendre.legvander(nodes, order - 1) * (np.arange(order) + 0.5)


def _arcs(f: Function, u: Function, panels: np.ndarray, order: int) -> Arcs:
    (nodes, weights), (middle, radius, centre, half) = legendre.leggauss(order), panels.T[..., None]
    angles = centre + half * nodes
    x = middle + radius * np.cos(angles)
    differential = (
        _to_series(order) @ legendre.legval(nodes, legendre.legder(np.eye(order))) * weights
    )
    values, points = f(x), u(x)
    df, du = ((own - own[:, :1]) @ differential for own in (values, points))
    return Arcs(values, points, df, du, -radius * np.sin(angles) * half * weights)


def _energy(first: Arcs, second: Arcs) -> float:
    """∮∮ ((f(u) − f(v))/(u − v))² du dv/4π², on two rules that share no node."""
    rises, u, du = (
        first.f.reshape(-1, 1) - second.f.ravel(),
        first.u.reshape(-1, 1),
        first.du.ravel(),
    )
    v, dv = second.u.ravel(), second.du.ravel()
    total = du @ (rises / (u - v)) ** 2 @ dv - du @ (rises / (u - v.conj())) ** 2 @ dv.conj()
    return float(total.real / (2 * np.pi**2))
