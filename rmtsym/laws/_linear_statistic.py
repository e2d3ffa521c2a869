"""The central limit theorem for Σ f(λᵢ), for the matrices that have one here.

Both kinds have z = u + Σ rₖ·u¹⁻ᵏ, where u = −1/m and the rₖ are free cumulants. For a sample
covariance, m and the rₖ are those of the companion law, whose matrix has the side of the samples.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from rmtsym._core.errors import InvalidValueError, NoClosedFormError, shown
from rmtsym._core.exact import exact, listed, without_floats
from rmtsym._nodes.convolutions import Product
from rmtsym._nodes.density import FormulaDensity, SampledDensity
from rmtsym._nodes.leaves import Atomic, UniformNode, Wigner, Wishart, point
from rmtsym._nodes.maps import Affine, Function, affine
from rmtsym._nodes.mixtures import MixtureNode
from rmtsym._nodes.node import Node
from rmtsym._nodes.orthogonal import atom_rule
from rmtsym._numerics.density.rules import edge_rule
from rmtsym._numerics.density.support import as_float
from rmtsym._numerics.fluctuations import Arcs, fluctuations
from rmtsym.laws import _evaluate

_X, _W = sp.Dummy("x", real=True), sp.Dummy("w")  # an eigenvalue, and 1/u
_MAX_DEGREE = 12  # of a polynomial that gets a formula
_FIXED = Atomic, UniformNode, FormulaDensity, SampledDensity, Function, MixtureNode


class LinearStatistic(NamedTuple):
    """The mean and the variance of the Gaussian limit of Σ f(λᵢ) − side·∫ f dμ."""

    mean: Any
    variance: Any


def linear_statistic(node: Node, f: Any, beta: Any, kurtosis: Any) -> LinearStatistic:
    if isinstance(beta, bool) or not isinstance(beta, Real) or beta not in (1, 2):
        raise InvalidValueError(
            f"beta must be 1 or 2, for real or complex entries, got {shown(beta)}."
        )
    beta, kurtosis = 1 if beta == 1 else 2, exact(kurtosis, "kurtosis")
    if (kurtosis + sp.Rational(2, beta)).is_negative:
        raise InvalidValueError(
            f"kurtosis is E|x|⁴ − {1 + 2 // beta}, and so at least {-2 // beta}, got {kurtosis}."
        )
    inner, scale, offset = _unwrapped(node)
    model, formula = _model(inner, node), _formula(f)
    if formula is not None:
        own = sp.expand(formula.subs(_X, scale * _X + offset), force=True)
        rest, weight = own.subs(sp.log(_X), 0), own.coeff(sp.log(_X))
        is_simple = not (weight.has(_X) or own.has(sp.I))
        is_simple &= sp.expand(own - rest - weight * sp.log(_X)) == 0
        if is_simple and rest.is_polynomial(_X) and sp.degree(rest, _X) <= _MAX_DEGREE:
            return _in_closed_form(model, sp.Poly(rest, _X), weight, beta, kurtosis)
    symbols = {*node.free_symbols, *kurtosis.free_symbols, *getattr(formula, "free_symbols", ())}
    if symbols := symbols - {_X}:
        raise NoClosedFormError(
            f"linear_statistic has formulas for a sympy polynomial of degree up to {_MAX_DEGREE} "
            f"plus a multiple of log. For {shown(f)} it needs numbers for {listed(symbols)}."
        )
    checked = _evaluate.function(f if formula is None else formula)
    checked(atom_rule(node).nodes)  # which raises unless f is finite there

    def values(x: np.ndarray) -> np.ndarray:
        if (own := checked(float(scale) * x + float(offset))).imag.any():
            raise InvalidValueError(f"f must be real on the spectrum, got {shown(f)}.")
        return own.real

    def fourth(arcs: Arcs) -> tuple[float, float]:
        mean, variance = model.fourth_on(arcs) if kurtosis else (0, 0)
        return float(kurtosis) * mean, float(kurtosis) * variance

    edges = np.array([[*map(as_float, ends)] for ends in inner.table.intervals])
    if not np.isfinite(edges).all():
        raise InvalidValueError(f"the theorem needs a bounded population, got {node}.")
    return LinearStatistic(
        *fluctuations(
            values, lambda x: model.u(x, _evaluate.stieltjes(inner, x + 0j)), edges, beta, fourth
        )
    )


def _formula(f: Any) -> sp.Expr | None:
    """f at `_X`, if it is one of sympy's."""
    if isinstance(f, sp.Lambda | sp.FunctionClass):
        return without_floats(f(_X))
    if isinstance(f, sp.Expr) and len(f.free_symbols) > 1:
        raise InvalidValueError(
            f"f has several symbols, got {f}. Name its variable: sympy.Lambda(x, formula)."
        )
    if isinstance(f, sp.Expr):
        return without_floats(f.xreplace(dict.fromkeys(f.free_symbols, _X)))
    return None


def _in_closed_form(
    model: _Model, polynomial: sp.Poly, weight: sp.Expr, beta: int, kurtosis: sp.Expr
) -> LinearStatistic:
    """For a polynomial plus weight·log, from the polynomial's Laurent coefficients Fₖ in u."""
    degree, factor = max(polynomial.degree(), 1), sp.Rational(2, beta)
    orders, r = range(1, degree + 1), [sp.S.One, *model.cumulants(2 * degree)]
    ratio, power = sp.Poly(r[::-1], _W), sp.Poly(1, _W)  # z/u, and its powers
    laurent = dict.fromkeys(range(-degree, degree + 1), sp.S.Zero)
    for j in orders:
        power = (power * ratio).slice(0, 2 * degree + 1)
        for k in range(-degree, j + 1):
            laurent[k] += polynomial.nth(j) * power.nth(j - k)

    def log_slope(series: list[sp.Expr]) -> sp.Expr:
        """Σ k·Fₖ·Lₖ, where the Lₖ are the coefficients of the logarithm of a series in 1/u."""
        scaled = [sp.S.Zero]
        for k in orders:
            own = k * series[k] - sum(scaled[j] * series[k - j] for j in range(1, k))
            scaled.append(sp.expand(own))
        return sp.Add(*(laurent[k] * scaled[k] for k in orders))

    mean = -log_slope([(1 - k) * own for k, own in enumerate(r)]) / 2  # that of z′
    variance = sp.Add(*(k * laurent[k] * laurent[-k] for k in orders))
    if weight != 0:
        gap = model.log_gap()
        mean += weight * gap / 2
        variance += 2 * weight * log_slope(r) - weight**2 * gap
    extra_mean, extra_variance = model.fourth([laurent[k] for k in range(degree + 1)], weight)
    return LinearStatistic(
        sp.expand((factor - 1) * mean + kurtosis * extra_mean, log=False),
        sp.expand(factor * variance + kurtosis * extra_variance, log=False),
    )


# ---- The two kinds of matrix


class _Model(ABC):
    @abstractmethod
    def cumulants(self, order: int) -> list[sp.Expr]:
        """The rₖ, from k = 1."""

    @abstractmethod
    def u(self, x: np.ndarray, m: np.ndarray) -> np.ndarray:
        """From the law's own transform."""

    @abstractmethod
    def log_gap(self) -> sp.Expr:
        """log(z/u) at u = 0."""

    @abstractmethod
    def fourth(self, laurent: list[sp.Expr], weight: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        """What a unit of kurtosis adds to the mean and the variance, from F₀, F₁, ..."""

    @abstractmethod
    def fourth_on(self, arcs: Arcs) -> tuple[float, float]:
        """The same for any f."""


@dataclass(frozen=True)
class _Wigner(_Model):
    """Bai & Yao 2005; Lytova & Pastur 2009."""

    variance: sp.Expr

    def cumulants(self, order: int) -> list[sp.Expr]:
        return [self.variance * int(k == 1) for k in range(order)]

    def u(self, x: np.ndarray, m: np.ndarray) -> np.ndarray:
        return -1 / m

    def log_gap(self) -> sp.Expr:
        raise InvalidValueError("log is not finite on a semicircle about 0. Shift the law.")

    def fourth(self, laurent: list[sp.Expr], weight: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        second, _, fourth = [*laurent, *[sp.S.Zero] * 3][2:5]
        return self.variance**2 * fourth, 2 * (self.variance * second) ** 2

    def fourth_on(self, arcs: Arcs) -> tuple[float, float]:
        laurent = [sp.Float(k and arcs.around(arcs.u**-k) / k) for k in range(5)]
        mean, variance = self.fourth(laurent, sp.S.Zero)
        return float(mean), float(variance)


@dataclass(frozen=True)
class _SampleCovariance(_Model):
    """Bai & Silverstein 2004; Pan & Zhou 2008."""

    population: Node
    ratio: sp.Expr

    def cumulants(self, order: int) -> list[sp.Expr]:
        return [self.ratio * moment for moment in self.population.moments(order)[1:]]

    def u(self, x: np.ndarray, m: np.ndarray) -> np.ndarray:
        return -1 / (float(self.ratio) * m - float(1 - self.ratio) / x)

    def log_gap(self) -> sp.Expr:
        own = self.population
        points = own.masses or (() if own.free_symbols else [own.table.support.ends[0]])
        if (self.ratio - 1).is_nonnegative or any(sp.S(x).is_nonpositive for x in points):
            raise InvalidValueError(
                f"log needs a spectrum that stays above 0, and so a ratio below 1 and a population "
                f"above 0. Got the ratio {self.ratio} and the population {own}."
            )
        return sp.log(1 - self.ratio)

    def fourth(self, laurent: list[sp.Expr], weight: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        """With g(t) = weight + Σ k·Fₖ·tᵏ, they are c·E(t·g′ − g)/2 and c·E g²."""
        g = [weight, *(k * c for k, c in enumerate(laurent) if k)]
        r = [self.ratio, *self.cumulants(2 * len(g) - 2)]
        mean = sp.Add(*((k - 1) * c * r[k] for k, c in enumerate(g))) / 2
        return mean, sp.Add(*(a * b * r[j + k] for j, a in enumerate(g) for k, b in enumerate(g)))

    def fourth_on(self, arcs: Arcs) -> tuple[float, float]:
        nodes, weights = atom_rule(self.population)
        if not self.population.masses:
            rule = edge_rule(self.population.table)
            nodes, weights = np.append(nodes, rule.nodes), np.append(weights, rule.weights)
        g = [t and t * arcs.around(1 / (arcs.u - t)) for t in nodes]
        return -arcs.around(arcs.dx / arcs.du) / 2, float(self.ratio) * weights @ np.square(g)


def _unwrapped(node: Node) -> tuple[Node, sp.Expr, sp.Expr]:
    """The node as a scale times another, plus an offset."""
    if not isinstance(node, Affine):
        return node, sp.S.One, sp.S.Zero
    inner, scale, offset = _unwrapped(node.inner)
    return inner, node.scale * scale, node.scale * offset + node.offset


def _model(node: Node, whole: Node) -> _Model:
    if isinstance(node, Wigner):
        return _Wigner(node.variance)
    if isinstance(node, Wishart):
        return _SampleCovariance(point(node.scale), node.ratio)
    for population, other in (node.children, node.children[::-1]) * isinstance(node, Product):
        noise, scale, offset = _unwrapped(other)
        is_fixed = all(isinstance(part, _FIXED) for part in population.walk())
        if isinstance(noise, Wishart) and offset == 0 and is_fixed:
            population = affine(population, scale * noise.scale, offset)
            if population.is_non_negative() is not False:
                return _SampleCovariance(population, noise.ratio)
    raise InvalidValueError(
        f"there is no theorem here for the fluctuations of {whole}, which belong to its matrix "
        f"and not to its law. It must be a Semicircle, a MarchenkoPastur or a sample_covariance "
        f"of a fixed population, or an affine map of one."
    )
