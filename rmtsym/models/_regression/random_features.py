"""Ridge regression on random features."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import sympy as sp

from rmtsym._core.errors import InvalidValueError, NoClosedFormError
from rmtsym._core.exact import listed, symbol
from rmtsym._core.model import Measurements
from rmtsym._core.types import Numbers, Result, Seed
from rmtsym.laws import Law, MarchenkoPastur
from rmtsym.models._regression import tau_system
from rmtsym.models._regression.two_layers import TwoLayers


@dataclass(frozen=True, eq=False, repr=False)
class RandomFeatures(TwoLayers):
    r"""Ridge regression on m random features of n Gaussian samples in d dimensions.

    The features are F = f(XW/√d), with N(0, 1) entries in X (n × d) and W (d × m). The labels are
    y = Xβ/√d + noise, with β ~ N(0, R·I). The fit minimises ‖y − Fw/√m‖² + λ‖w‖², which is kernel
    ridge regression with K = FFᵀ/m. The interpolation threshold is at φ = ψ. In ``simulate(n)``,
    n counts the samples.

    Parameters
    ----------
    activation : Activation, callable or sympy.Expr
        The function f, or anything that makes an `Activation`.
    phi : float, array_like or sympy.Expr
        φ = d/n, the dimension over the number of samples.
    psi : float, array_like or sympy.Expr
        ψ = d/m, the dimension over the number of features.
    ridge : float, array_like or sympy.Expr
        λ ≥ 0. A ridge of 0 is the limit from above: the least-squares fit of least norm.
    noise_variance : float, array_like or sympy.Expr, default 0
        σ² ≥ 0, the variance of the noise in a label.
    signal : float, array_like or sympy.Expr, default 1
        R ≥ 0, the variance of the rest of a label.

    Raises
    ------
    TypeError
        If ``activation`` is neither callable nor an expression.
    ValueError
        If φ or ψ is not positive, or another parameter is negative.

    See Also
    --------
    NeuralTangentKernel : The same network with both layers trained.
    FixedDataFeatures : The same regression on your own data.

    Notes
    -----
    Predictions are limits as n, d and m grow together (Mei & Montanari 2019; Adlam & Pennington
    2020). With Q = (K + λ)⁻¹, and primes for derivatives in λ,

    .. math::

        \tau_1 = \frac{\operatorname{tr} Q}{n}, \qquad
        \tau_2 = \frac{\operatorname{tr} X X^\top Q}{n d},

        E_\text{train} = -\lambda^2 (\sigma^2 \tau_1' + R \tau_2'), \qquad
        E_\text{test} = -\frac{\sigma^2 \tau_1' + R \tau_2'}{\tau_1^2}.

    The two traces solve `equations`. They see f only through η = Var f(g) and ζ = (E g f(g))², for
    a standard normal g, so a constant added to f changes no prediction.

    Examples
    --------
    The test error descends twice, with a peak where there are as many features as samples:

    >>> from rmtsym.activations import relu
    >>> from rmtsym.models import RandomFeatures
    >>> model = RandomFeatures(relu, 0.5, [1, 0.5, 0.25], ridge=0, noise_variance=0.25)
    >>> model.test_error().round(6)
    array([1.395812,      inf, 0.908525])
    """

    def equations(self, t1: sp.Symbol, t2: sp.Symbol) -> list[sp.Eq]:
        r"""The polynomial system whose one positive solution is τ₁ and τ₂.

        Parameters
        ----------
        t1, t2 : sympy.Symbol
            Symbols for τ₁ and τ₂.

        Returns
        -------
        list of sympy.Eq
            Two equations. η and ζ in them are exact if they have a closed form.

        Raises
        ------
        ValueError
            If t1 and t2 are equal or among the model's symbols, or a parameter is an array.

        Notes
        -----
        The system is (Adlam & Pennington 2020)

        .. math::

            \zeta \tau_1 \tau_2 (1 - \lambda \tau_1)
            &= \frac{\phi}{\psi} \big( \zeta \tau_1 \tau_2 + \phi (\tau_2 - \tau_1) \big) \\
            &= \phi (\tau_1 - \tau_2) \big( (\eta - \zeta) \tau_1 + \zeta \tau_2 \big).

        At ζ = 0 both say only that τ₁ = τ₂, so the second is replaced by what it leaves in the
        limit, the Marchenko–Pastur equation.

        Examples
        --------
        >>> import sympy as sp
        >>> from rmtsym.activations import identity
        >>> from rmtsym.models import RandomFeatures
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

    def train_error(self, t1: sp.Symbol | None = None, t2: sp.Symbol | None = None) -> Result:
        """The mean squared residual on the training samples.

        Parameters
        ----------
        t1, t2 : sympy.Symbol, optional
            Symbols for τ₁ and τ₂. Given both, the result is a formula in them: see `equations`.

        Returns
        -------
        float, ndarray or sympy.Expr
            −λ²(σ²τ₁′ + Rτ₂′), where primes are derivatives in the ridge λ.

        Raises
        ------
        ValueError
            If the model has symbols and t1 and t2 are missing, or has arrays and they are given.
        TooLargeError
            If a parameter is extreme, such as φ or ψ outside 1e-15 to 1e15.

        Examples
        --------
        >>> from rmtsym.activations import relu
        >>> from rmtsym.models import RandomFeatures
        >>> model = RandomFeatures(relu, 0.5, [1, 0.5, 0.25], ridge=0, noise_variance=0.25)
        >>> model.train_error().round(4)
        array([0.349, 0.   , 0.   ])
        """
        if self._wants_number("train_error", t1, t2):
            return super().train_error()
        return self.ridge**2 * self._decay("train_error", t1, t2)

    def test_error(self, t1: sp.Symbol | None = None, t2: sp.Symbol | None = None) -> Result:
        """The squared error on a fresh label, noise included.

        Parameters
        ----------
        t1, t2 : sympy.Symbol, optional
            Symbols for τ₁ and τ₂. Given both, the result is a formula in them: see `equations`.

        Returns
        -------
        float, ndarray or sympy.Expr
            −(σ²τ₁′ + Rτ₂′)/τ₁², where primes are derivatives in the ridge λ.

        Raises
        ------
        ValueError
            If the model has symbols and t1 and t2 are missing, or has arrays and they are given.
        TooLargeError
            If a parameter is extreme, such as φ or ψ outside 1e-15 to 1e15.

        Examples
        --------
        >>> import sympy as sp
        >>> from rmtsym.activations import identity, relu
        >>> from rmtsym.models import RandomFeatures
        >>> RandomFeatures(relu, 0.5, 0.25, [0.1, 1], noise_variance=0.25).test_error().round(3)
        array([0.628, 0.847])
        >>> t1, t2 = sp.symbols("t1 t2")
        >>> sp.factor(RandomFeatures(identity, 1, 1, ridge=1).test_error(t1, t2))
        (t2 + 1)**2/(t1*(2*t2**3 + 5*t2**2 + 4*t2 + 2))
        """
        if self._wants_number("test_error", t1, t2):
            return super().test_error()
        return self._decay("test_error", t1, t2) / sp.Pow(t1, 2)

    def optimal_ridge(self) -> Numbers:
        """The ridge with the least test error, whatever the model's own ridge is.

        Returns
        -------
        float or ndarray
            The ridge. It is 0 if the nonlinear part of f already regularises too much. It is inf if
            there is nothing to learn, that is if R = 0 or ζ = 0.

        Raises
        ------
        ValueError
            If the model has symbols outside its ridge, or the activation is constant.

        Examples
        --------
        >>> from rmtsym.activations import tanh
        >>> from rmtsym.models import RandomFeatures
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

        Returns
        -------
        Law
            ``(η − ζ + ζ·MarchenkoPastur(1/φ)) @ MarchenkoPastur(ψ/φ)``, a new matrix at each call.

        Raises
        ------
        ValueError
            If φ or ψ is an array.
        NoClosedFormError
            If the activation has symbols, and η and ζ have no closed form in them.

        Notes
        -----
        Given X, the m columns of F act as Gaussian vectors of covariance η − ζ + ζXXᵀ/d
        (Pennington & Worah 2017; Péché 2019), so K is a free product. The law's own matrices are
        of that Gaussian kind, and lack the few large eigenvalues that the true K may have.

        Examples
        --------
        >>> from rmtsym.activations import identity
        >>> from rmtsym.models import RandomFeatures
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

    def simulate_equivalent(self, n: int, rng: Seed = None) -> Measurements:
        """Simulate the regression on Gaussian features that have the same limit.

        The features √ζ XW/√d + √(η − ζ) Θ take the place of F. Θ has N(0, 1) entries, drawn afresh
        for the test points.

        Parameters
        ----------
        n : int
            The number of training samples.
        rng : int or numpy.random.Generator, optional
            The seed or generator. By default the draw is fresh.

        Returns
        -------
        dict
            As from `simulate`: "tau1", "tau2", "train_error", "test_error", and the eigenvalues of
            K under "kernel_law".

        Raises
        ------
        ValueError
            If the model has symbols, or n is too small to give one input and one feature.
        TooLargeError
            If n, d or m is above 20 000.

        Examples
        --------
        >>> from rmtsym.activations import relu
        >>> from rmtsym.models import RandomFeatures
        >>> model = RandomFeatures(relu, 0.5, 0.25, ridge=0.1, noise_variance=0.25)
        >>> measured = model.simulate_equivalent(200, rng=0)
        >>> print(f"{measured['test_error']:.1f} {model.test_error():.1f}")
        0.6 0.6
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
