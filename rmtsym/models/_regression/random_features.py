"""Ridge regression on random features."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy as sp

from rmtsym._core.errors import InvalidValueError, NoClosedFormError
from rmtsym._core.exact import listed, symbol
from rmtsym.laws import Law, MarchenkoPastur
from rmtsym.models._regression import tau_system
from rmtsym.models._regression.two_layers import TwoLayers


@dataclass(frozen=True, eq=False, repr=False)
class RandomFeatures(TwoLayers):
    """Ridge regression on m random features of n Gaussian samples in d dimensions.

    The features are F = f(XW/√d), with N(0, 1) entries in X (n × d) and W (d × m). The labels are
    y = Xβ/√d + noise, with β ~ N(0, R·I). The fit minimises ‖y − Fw/√m‖² + λ‖w‖², which is kernel
    ridge regression with K = FFᵀ/m. Predictions are limits as n, d and m grow together (Mei &
    Montanari 2019; Adlam & Pennington 2020). They see f only through η = Var f(g) and
    ζ = (E g f(g))², so a constant added to f changes none of them.

    Parameters
    ----------
    activation
        f, as an `Activation` or as anything that makes one.
    phi, psi
        φ = d/n and ψ = d/m. They are equal at the interpolation threshold.
    ridge
        λ. A ridge of 0 is the limit from above: the least-squares fit of least norm.
    noise_variance, signal
        σ² and R, the variances of the two parts of a label.

    Examples
    --------
    >>> from rmtsym.activations import relu
    >>> model = RandomFeatures(relu, 0.5, [1, 0.5, 0.25], ridge=0, noise_variance=0.25)
    >>> model.test_error().round(6)
    array([1.395812,      inf, 0.908525])
    """

    def equations(self, t1: sp.Symbol, t2: sp.Symbol) -> list[sp.Eq]:
        """The polynomial system whose one positive solution is τ₁ = t1 and τ₂ = t2:

            ζτ₁τ₂(1 − λτ₁) = (φ/ψ)(ζτ₁τ₂ + φ(τ₂ − τ₁)) = φ(τ₁ − τ₂)((η − ζ)τ₁ + ζτ₂).

        At ζ = 0 both say only that τ₁ = τ₂, so the second is replaced by what it leaves in the
        limit, the Marchenko–Pastur equation. η and ζ are exact if they have a closed form.

        >>> from rmtsym.activations import identity
        >>> t1, t2, ridge = sp.symbols("t1 t2 lamda")
        >>> RandomFeatures(identity, 1, 1, ridge).equations(t1, t2)[0]
        Eq(t1*t2*(-lamda*t1 + 1), t1*t2 - t1 + t2)
        """
        delta, zeta = self._unknowns("equations", t1, t2)
        fitted, width = 1 - self.ridge * t1, self.phi / self.psi
        if zeta.is_zero:
            pairs = [(t1, t2), (fitted * (width + delta * t1), width * delta * t1)]
        else:
            pairs = [
                (zeta * t1 * t2 * fitted, width * (zeta * t1 * t2 + self.phi * (t2 - t1))),
                (zeta * t1 * t2 * fitted, self.phi * (t1 - t2) * (delta * t1 + zeta * t2)),
            ]
        return [sp.Eq(*pair, evaluate=False) for pair in pairs]

    def train_error(self, t1: sp.Symbol | None = None, t2: sp.Symbol | None = None) -> Any:
        """The mean squared residual, −λ²(σ²τ₁′ + Rτ₂′), where primes are derivatives in λ.

        Given two symbols, it is a formula in τ₁ = t1 and τ₂ = t2.
        """
        if self._wants_number("train_error", t1, t2):
            return super().train_error()
        return self.ridge**2 * self._decay("train_error", t1, t2)

    def test_error(self, t1: sp.Symbol | None = None, t2: sp.Symbol | None = None) -> Any:
        """The squared error on a fresh label, noise included: −(σ²τ₁′ + Rτ₂′)/τ₁².

        Given two symbols, it is a formula in τ₁ = t1 and τ₂ = t2.
        """
        if self._wants_number("test_error", t1, t2):
            return super().test_error()
        return self._decay("test_error", t1, t2) / sp.Pow(t1, 2)

    def optimal_ridge(self) -> Any:
        """The ridge with the least test error, whatever the model's own ridge is.

        It is 0 if the nonlinear part of f already regularises too much. It is inf if there is
        nothing to learn, that is if R = 0 or ζ = 0.

        >>> from rmtsym.activations import tanh
        >>> RandomFeatures(tanh, 0.5, [0.5, 1e-4], 0, noise_variance=0.05).optimal_ridge().round(4)
        array([0.0302, 0.    ])
        """
        model = replace(self, ridge=np.zeros(self.shape))
        problem, eta = model._problem("optimal_ridge")
        noise, signal = map(np.ravel, model._doubles("optimal_ridge", "noise_variance", "signal"))
        ridge, learnt = np.full(signal.shape, np.inf), (signal > 0) & (problem.zeta > 0)
        shares, parts = noise[learnt] / signal[learnt], problem.where(learnt).blocks()
        if learnt.any():
            ridge[learnt] = np.hstack([tau_system.optimal_ridge(p, shares[b]) for b, p in parts])
        return eta * ridge.reshape(self.shape)

    def kernel_law(self) -> Law:
        """The spectrum of the n × n kernel K, whose Stieltjes transform at −λ is τ₁.

        Given X, the m columns of F act as Gaussian vectors of covariance η − ζ + ζXXᵀ/d
        (Pennington & Worah 2017; Péché 2019), so K is a free product. The law's own matrices are
        of that Gaussian kind, and lack the few large eigenvalues that the true K may have.

        >>> from rmtsym.activations import identity
        >>> RandomFeatures(identity, 0.5, 0.25, 0).kernel_law()
        MarchenkoPastur(2) @ MarchenkoPastur(1/2)
        """
        self._require_scalars("kernel_law", "phi", "psi")
        delta, zeta = self._variances()
        if delta.has(sp.Integral):
            raise NoClosedFormError(
                f"kernel_law needs η and ζ, which have no closed form for {self.activation}. "
                f"Give its symbols values with subs, or see equations(t1, t2)."
            )
        return (delta + zeta * MarchenkoPastur(1 / self.phi)) @ MarchenkoPastur(self.psi / self.phi)

    def simulate_equivalent(self, n: int, rng: Any = None) -> dict[str, Any]:
        """As `simulate`, with the Gaussian features √ζ XW/√d + √(η − ζ) Θ in the place of F.

        Θ has N(0, 1) entries, drawn afresh for the test points.
        """
        return self._for_each_case(RandomFeatures._simulate_equivalent, n, rng)

    def _simulate(self, n: int, rng: np.random.Generator) -> dict[str, Any]:
        return self._regress(lambda _, hidden: _gram(self.activation(hidden), n), n, rng)

    def _simulate_equivalent(self, n: int, rng: np.random.Generator) -> dict[str, Any]:
        k = self.activation.coefficients()

        def kernel(_: np.ndarray, hidden: np.ndarray) -> np.ndarray:
            noise = rng.standard_normal(hidden.shape)
            return _gram(np.sqrt(k.zeta) * hidden + np.sqrt(k.d0) * noise, n)

        return self._regress(kernel, n, rng)

    def _decay(self, method: str, t1: Any, t2: Any) -> sp.Expr:
        """−(σ²τ₁′ + Rτ₂′), by implicit differentiation, in a form that holds at ζ = 0 too."""
        delta, zeta = self._unknowns(method, t1, t2)
        ridge, rho = sp.Dummy("ridge"), self.psi / self.phi
        load = 1 + rho * (delta * t1 + zeta * t2)
        system = sp.Matrix(
            [ridge * t1 + (1 - 1 / load) / rho - 1, self.phi * (t1 - t2) * load - zeta * t1 * t2]
        )
        (a, b), (c, d) = system.jacobian([t1, t2]).tolist()
        first, second = sp.Matrix([[d, -b], [-c, a]]) @ system.diff(ridge)
        decay = (self.noise_variance * first + self.signal * second) / (a * d - b * c)
        return decay.xreplace({ridge: self.ridge})

    def _wants_number(self, method: str, t1: Any, t2: Any) -> bool:
        if t1 is not None or t2 is not None:
            return False
        if self.free_symbols:
            raise InvalidValueError(
                f"{method} needs numbers, but the model still has the symbols "
                f"{listed(self.free_symbols)}. Give them values with subs, use lambdify, or call "
                f"{method}(t1, t2) for a formula in τ₁ and τ₂."
            )
        return True

    def _unknowns(self, method: str, t1: Any, t2: Any) -> tuple[sp.Expr, sp.Expr]:
        """η − ζ and ζ, once it is clear that a formula in t1 and t2 can be written."""
        self._require_scalars(method)
        if len({symbol(t1, "t1"), symbol(t2, "t2")} - self.free_symbols) < 2:
            raise InvalidValueError(
                f"t1 and t2 must be two symbols that the model does not use "
                f"({listed(self.free_symbols)}), got {t1} and {t2}."
            )
        return self._variances()

    def _variances(self) -> tuple[sp.Expr, sp.Expr]:
        """η − ζ and ζ, as floats if they would be integrals with no symbols in them."""
        k = self.activation.coefficients(sp.S.One)
        if sp.sympify(k.d0).has(sp.Integral) and not self.activation.free_symbols:
            k = self.activation.coefficients()
        return sp.sympify(k.d0), sp.sympify(k.zeta)


def _gram(features: np.ndarray, n: int) -> np.ndarray:
    return features @ features[:n].T / features.shape[1]
