"""Exact moments, and the first correction to a limit."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np
import sympy as sp

from rmtsym import ensembles
from rmtsym._core.model import Model
from rmtsym.matrices import GaussianMatrix, HaarMatrix, derive, expectation, variance
from rmtsym.verification._formulas.formula import Formula

d, n, t = sp.symbols("d n t", positive=True)
_Z, _NOISE, _U = GaussianMatrix("Z", n, d), GaussianMatrix("e", n, 1), HaarMatrix("U", d)
_MISS = (_Z.T @ _Z).inv() @ _Z.T @ _NOISE

Draws = Callable[[int, np.random.Generator], np.ndarray]  # of a scalar, so many times


@dataclass(frozen=True, eq=False, repr=False)
class _Exact(Model):
    """The mean and the variance of a scalar, at d = 4 and n = 30. A trial has many draws."""

    scalar: sp.Expr
    draws: Draws

    _rules: ClassVar = {}
    _predictions = _plotted = ("mean", "variance")

    @property
    def free_symbols(self) -> set[sp.Symbol]:
        return set()

    def _theory(self) -> dict[str, Any]:
        own = self.scalar.subs({d: 4, n: 30})
        return {"mean": float(expectation(own)), "variance": float(variance(own))}

    def _simulate(self, n: int, rng: np.random.Generator) -> dict[str, Any]:
        values = self.draws(n, rng)
        return {"mean": values.mean(), "variance": values.var(ddof=1)}

    def _allowance(self, name: str, theory: float, n: int) -> float:
        return 0.0

    def __repr__(self) -> str:
        return f"Moments({self.scalar})"


def _squared_wishart(count: int, rng: np.random.Generator) -> np.ndarray:
    z = rng.standard_normal((count, 30, 4))
    return ((z.mT @ z) ** 2).sum(axis=(1, 2))


def _squared_trace(count: int, rng: np.random.Generator) -> np.ndarray:
    return np.array([np.trace(ensembles.haar(4, rng)) ** 2 for _ in range(count)])


def _risk(count: int, rng: np.random.Generator) -> np.ndarray:
    z, noise = rng.standard_normal((count, 30, 4)), rng.standard_normal((count, 30, 1))
    return (np.linalg.solve(z.mT @ z, z.mT @ noise) ** 2).sum(axis=(1, 2))


def _moments(model: _Exact) -> str:
    return f"mean = {expectation(model.scalar)}\nvariance = {variance(model.scalar)}"


@dataclass(frozen=True, eq=False, repr=False)
class _Resolvent(Model):
    """The bias and the spread of Tr (XᵀX/40 + ½)⁻¹, for X of 40 × 20. A trial has many draws."""

    _rules: ClassVar = {}
    _predictions = _plotted = ("bias", "spread")
    _system: ClassVar = partial(
        derive, {t: sp.Trace((_Z.T @ _Z / n + sp.Identity(d) / 2).inv()) / d}, {d / n: 0.5}
    )
    _limit: ClassVar = 2 * 2**0.5 - 2  # the root of t² + 4t − 4

    def _theory(self) -> dict[str, Any]:
        system = type(self)._system()
        bias = system.mean({d: 20})[t] - system.solve()[t]
        return {"bias": 20 * bias, "spread": 20 * system.std({d: 20})[t]}

    def _simulate(self, n: int, rng: np.random.Generator) -> dict[str, Any]:
        z = rng.standard_normal((n, 40, 20))
        traces = np.linalg.inv(z.mT @ z / 40 + np.eye(20) / 2).trace(axis1=1, axis2=2)
        return {"bias": traces.mean() - 20 * self._limit, "spread": traces.std(ddof=1)}

    def _allowance(self, name: str, theory: float, n: int) -> float:
        return theory / 20


def _corrections(model: _Resolvent) -> str:
    return "bias = {bias:.6f}, spread = {spread:.6f}".format(**model._theory())


FORMULAS = {
    "exact-wishart": Formula(
        partial(_Exact, sp.Trace((_Z.T @ _Z) ** 2), _squared_wishart),
        {},
        _moments,
        n=400,
        repeats=True,
        title="Exact moments of a Wishart trace",
        words=(
            "The trace of (ZᵀZ)², where Z is n × d and standard Gaussian. The mean and the "
            "variance are exact at every size, and are simulated at d = 4 and n = 30."
        ),
    ),
    "exact-haar": Formula(
        partial(_Exact, sp.Trace(_U) ** 2, _squared_trace),
        {},
        _moments,
        n=400,
        repeats=True,
        title="Exact moments of a random rotation",
        words=(
            "(tr U)², where U is a uniformly random orthogonal matrix of size d. The mean and "
            "the variance are exact at every size, and are simulated at d = 4."
        ),
    ),
    "exact-least-squares": Formula(
        partial(_Exact, sp.Trace(_MISS.T @ _MISS), _risk),
        {},
        _moments,
        repeats=True,
        title="The exact risk of least squares",
        words=(
            "‖(ZᵀZ)⁻¹Zᵀe‖², where the n × d data Z and the noise e are standard Gaussian. The "
            "mean and the variance are exact at every size, and are simulated at d = 4 and n = "
            "30."
        ),
    ),
    "bias-and-spread": Formula(
        _Resolvent,
        {},
        _corrections,
        n=1000,
        repeats=True,
        title="The bias and the spread of a trace",
        words=(
            "The trace of (XᵀX/40 + I/2)⁻¹, where X is 40 × 20 and standard Gaussian. The bias "
            "is its mean less its limit, and the spread is its standard deviation."
        ),
    ),
}
