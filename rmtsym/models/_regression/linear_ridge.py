"""Linear ridge regression with any population covariance."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import sympy as sp

from rmtsym import ensembles
from rmtsym._core.errors import InvalidValueError, NoClosedFormError, shown
from rmtsym._core.exact import non_negative, positive
from rmtsym._core.model import Model, Parameter, Rule
from rmtsym._core.types import Result, Values
from rmtsym._numerics.density.rules import resolvent_rule
from rmtsym.laws import Atoms, Law
from rmtsym.laws._internal import Traits, as_covariance, solver
from rmtsym.models._regression.effective_ridge import EffectiveRidge, quotient
from rmtsym.models._training import sample_count


@dataclass(frozen=True, eq=False, repr=False)
class LinearRidge(Model):
    r"""The risk of ridge regression on Gaussian rows with any covariance Σ.

    The targets are xᵀβ plus noise, where β points in a uniformly random direction. The estimate b
    minimises ‖y − Xb‖²/samples + λ‖b‖², and its risk is (b − β)ᵀΣ(b − β): the error of a new
    prediction, without the new noise. ``simulate(n)`` draws data of dimension n, and averages over
    β and the noise exactly.

    Parameters
    ----------
    ratio : float, array_like or sympy.Expr
        c > 0, the dimension over the number of samples.
    ridge : float, array_like or sympy.Expr
        λ ≥ 0. A ridge of 0 is the limit from above: the least-squares solution of least norm.
    noise_variance : float, array_like or sympy.Expr, default 0
        σ² ≥ 0, the variance of the noise in a target.
    signal : float, array_like or sympy.Expr, default 1
        R = ‖β‖².
    population : Law or array_like, optional
        Σ, its eigenvalues or their law. By default Σ is the identity.

    Raises
    ------
    ValueError
        If a parameter is out of its range, or Σ is 0 or has a negative eigenvalue.

    Notes
    -----
    With E the mean over the eigenvalues t of Σ (Dobriban and Wager 2018; without a ridge, Hastie,
    Montanari, Rosset and Tibshirani 2019),

    .. math::

        \kappa - \lambda = c \kappa \, \mathrm{E} \frac{t}{t + \kappa}, \qquad
        \Delta = 1 - c \, \mathrm{E} \frac{t^2}{(t + \kappa)^2},

        \text{bias} = \frac{R \kappa^2}{\Delta} \, \mathrm{E} \frac{t}{(t + \kappa)^2}, \qquad
        \text{variance} = \sigma^2 \, \frac{1 - \Delta}{\Delta}.

    Examples
    --------
    >>> import sympy as sp
    >>> from rmtsym.models import LinearRidge
    >>> LinearRidge([0.5, 1, 2], ridge=0, noise_variance=0.25).risk()
    array([0.25,  inf, 0.75])
    >>> c, noise = sp.symbols("c noise", positive=True)
    >>> LinearRidge(c, 0, noise).optimal_ridge()
    c*noise
    """

    ratio: Parameter
    ridge: Parameter
    noise_variance: Parameter = 0
    signal: Parameter = 1
    population: Law | Values | None = None

    _notation: ClassVar = {
        "ratio": "c",
        "ridge": r"\lambda",
        "noise_variance": r"\sigma^2",
        "signal": "R",
    }
    _rules: ClassVar[Mapping[str, Rule]] = {
        "ratio": positive,
        "ridge": non_negative,
        "noise_variance": non_negative,
        "signal": non_negative,
    }
    _predictions = _plotted = ("bias", "variance", "risk")
    _size = 300

    def __post_init__(self) -> None:
        if self.population is not None:
            object.__setattr__(self, "population", as_covariance(self.population, "population").law)
        if Traits(self._law).constant == 0:
            raise InvalidValueError(
                f"population must have some positive eigenvalues, got {shown(self.population)}. "
                f"Pass a covariance that is not 0."
            )
        super().__post_init__()

    def bias(self) -> Result:
        """The squared bias, which is the risk without noise.

        Returns
        -------
        float, ndarray or sympy.Expr
            Rκ²·E[t/(t + κ)²]/Δ, in the notation of `LinearRidge`.

        Raises
        ------
        NoClosedFormError
            If the model has symbols, and Σ has more than one distinct positive eigenvalue.
        ValueError
            If the population's mean is infinite.

        Examples
        --------
        >>> from rmtsym.models import LinearRidge
        >>> LinearRidge(ratio=[0.5, 2, 4], ridge=0).bias()
        array([0.  , 0.5 , 0.75])
        """
        return self._scaled(self.signal, self._unit_errors[0])

    def variance(self) -> Result:
        """The part of the risk that the noise in the targets adds.

        Returns
        -------
        float, ndarray or sympy.Expr
            σ²(1 − Δ)/Δ, in the notation of `LinearRidge`. With noise and no ridge, it is inf where
            the rank of Σ equals the number of samples.

        Raises
        ------
        NoClosedFormError
            If the model has symbols, and Σ has more than one distinct positive eigenvalue.
        ValueError
            If the population's mean is infinite.

        Examples
        --------
        >>> from rmtsym.models import LinearRidge
        >>> LinearRidge(ratio=[0.5, 1, 2], ridge=0, noise_variance=0.25).variance()
        array([0.25,  inf, 0.25])
        """
        return self._scaled(self.noise_variance, self._unit_errors[1])

    def risk(self) -> Result:
        """The squared error of a new prediction without the new noise, (b − β)ᵀΣ(b − β).

        Returns
        -------
        float, ndarray or sympy.Expr
            The sum of `bias` and `variance`.

        Raises
        ------
        NoClosedFormError
            If the model has symbols, and Σ has more than one distinct positive eigenvalue.
        ValueError
            If the population's mean is infinite.

        Examples
        --------
        >>> from rmtsym.models import LinearRidge
        >>> model = LinearRidge(2, ridge=[0, 0.5, 5], noise_variance=0.25, population=[1, 3])
        >>> model.risk().round(4)
        array([1.1547, 1.0618, 1.3284])
        """
        return self.bias() + self.variance()

    def optimal_ridge(self) -> Result:
        """The ridge with the least risk, whatever the model's own ridge is.

        Returns
        -------
        float, ndarray or sympy.Expr
            ratio·noise_variance/signal for every population, as b is then the posterior mean. It is
            0 without noise, and otherwise inf without signal.

        Examples
        --------
        >>> from rmtsym.models import LinearRidge
        >>> print(LinearRidge(ratio=2, ridge=0, noise_variance=0.25).optimal_ridge())
        0.5
        """
        if self.free_symbols:
            gain = sp.oo if self.signal.is_zero else 1 / self.signal
            return self._scaled(self.noise_variance, self.ratio * gain)
        ratio, noise, signal = self._doubles("optimal_ridge", "ratio", "noise_variance", "signal")
        return quotient(ratio * noise, signal)[()]

    def _scaled(self, factor: Parameter, unit: Any) -> Any:
        """factor·unit, where 0·inf is 0."""
        if self.free_symbols:
            return sp.S.Zero if factor.is_zero else factor * unit
        factor = np.asarray(factor, float)
        return (factor * np.where(factor == 0, 0, unit))[()]

    @cached_property
    def _law(self) -> Law:
        return self.population if isinstance(self.population, Law) else Atoms([1])

    @cached_property
    def _unit_errors(self) -> tuple[Any, Any]:
        """The bias for a signal of 1, and the variance for a noise of 1."""
        if self.free_symbols:
            return _formulas(self._law, self.ratio, self.ridge)
        ratio, ridge = self._doubles("risk", "ratio", "ridge")
        if self._law.mean() == sp.oo:
            raise InvalidValueError(
                f"population must have a finite mean, but that of {shown(self._law)} is infinite, "
                f"and so is the variance of the targets. Pass a law with a lighter tail, or the "
                f"eigenvalues of one matrix."
            )
        rank = 1 - self._law.atoms().get(0, 0)
        values, weights = _positive_part(self._law, ratio, ridge)
        load = ratio / float(1 / rank)  # exactly 1 at the double nearest to the threshold
        fit = EffectiveRidge(values, weights / weights.sum(), load, ridge)
        bias = float(rank) * fit.mean(lambda _, lost: lost**2, values)
        variance = load * fit.mean(lambda kept, _: kept**2)
        return quotient(bias, fit.slope), quotient(variance, fit.slope)

    def _simulate(self, n: int, rng: np.random.Generator) -> dict[str, Any]:
        ratio, ridge, noise, signal = map(float, self._doubles("simulate", *self._rules))
        samples = sample_count(n, ratio)
        # Gaussian data have no preferred axes, so Σ may be diagonal. Its zeros play no part.
        t = self._law.ppf((np.arange(n) + 0.5) / n)
        (used,) = np.nonzero(t > 0)
        white = ensembles.wishart(n, sp.Rational(n, samples), rng)[np.ix_(used, used)]
        root = np.sqrt(t[used])
        values, vectors = np.linalg.eigh(root[:, None] * white * root)
        sizes = t[used] @ vectors**2  # vᵀΣv for each eigenvector v of the sample covariance
        unseen = max(len(used) - samples, 0)
        seen, values = sizes[unseen:], values[unseen:]
        bias = signal * (sizes[:unseen].sum() + seen @ (ridge / (values + ridge)) ** 2) / n
        variance = noise * seen @ (values / (values + ridge) / (values + ridge)) / samples
        return {"bias": bias, "variance": variance, "risk": bias + variance}

    def _allowance(self, name: str, theory: float, n: int) -> float:
        # Finite size acts like two samples more or fewer, which matters most near the threshold.
        ratio = float(self.ratio)
        shift = 1 + 2 * ratio / n
        nearby = getattr(replace(self, ratio=[ratio / shift, ratio * shift]), name)()
        return super()._allowance(name, theory, n) + np.abs(nearby - getattr(self, name)()).min()

    def _sweep(self) -> Self:
        return replace(self, ratio=float(self.ratio) * np.geomspace(1 / 4, 4, 200))


def _positive_part(law: Law, ratio: np.ndarray, ridge: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points and weights that stand for the law without its atom at 0."""
    # κ is at least the ridge. With none, κ is this small only within round-off of the threshold.
    mean = float(law.mean())
    least, most = np.where(ridge > 0, ridge, 1e-100 * mean).min(), (ridge + ratio * mean).max()
    atoms = np.array(list(law.atoms().items()), float).reshape(-1, 2).T
    rule = resolvent_rule(solver(law, "this model").table, least, most)
    values, weights = np.hstack([atoms, [rule.nodes, rule.weights]])
    return values[values > 0], weights[values > 0]


def _formulas(law: Law, ratio: sp.Expr, ridge: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """With κ′ = dκ/d ridge = 1/Δ, the two errors are (κ − ridge·κ′)/ratio and κ′ − 1."""
    if not (masses := Traits(law).masses) or len(masses.keys() - {0}) > 1:
        raise NoClosedFormError(
            f"the risk has a formula only for a population with one positive eigenvalue, got "
            f"{shown(law)}. Give the symbols values with subs, or use lambdify. The equation() of "
            f"population @ MarchenkoPastur(ratio) determines it."
        )
    k, x = sp.Dummy("kappa"), sp.Dummy("ridge")
    equation = k - x - ratio * k * (1 - k * law.stieltjes(-k))
    _, b, c = sp.Poly(sp.numer(sp.cancel(equation)), k).monic().all_coeffs()
    square, root = b**2 - 4 * c, sp.Dummy("root")
    kappa = (root - b) / 2  # the other solution is not positive, as c is not
    slope = kappa.diff(x) + kappa.diff(root) * square.diff(x) / (2 * root)
    bias = sp.expand((kappa - x * slope) * root).subs(root**2, square) / (root * ratio)
    values = {x: ridge, root: sp.sqrt(sp.factor(square.xreplace({x: ridge})))}
    if values[root].is_zero:  # the threshold, with no ridge
        return sp.S.Zero, sp.oo
    bias, variance = (sp.collect(sp.expand(e), root, sp.factor) for e in (bias, slope - 1))
    return bias.xreplace(values), variance.xreplace(values)
