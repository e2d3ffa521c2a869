"""Ridge regression with the tangent kernel of a two-layer network."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from rmtsym._core.exact import non_negative
from rmtsym._core.model import Parameter, Rule
from rmtsym.models._regression.two_layers import TwoLayers


@dataclass(frozen=True, eq=False, repr=False)
class NeuralTangentKernel(TwoLayers):
    r"""Ridge regression with the tangent kernel of a two-layer network.

    Both layers of the network f(xW/√d)v/√m are trained, to first order about their random start,
    and the starting output is subtracted. As in `RandomFeatures`, there are n Gaussian samples in d
    dimensions with noisy linear labels, and m features. In ``simulate(n)``, n counts the samples.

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
    weight_variance : float, array_like or sympy.Expr, default 1
        ω ≥ 0. The second layer starts at v ~ N(0, ω·I), and ω = 0 gives `RandomFeatures` back.

    Raises
    ------
    TypeError
        If ``activation`` is neither callable nor an expression.
    ValueError
        If φ or ψ is not positive, or another parameter is negative.

    Notes
    -----
    With F = f(XW/√d) and F′ = f′(XW/√d), the kernel is (Adlam & Pennington 2020)

    .. math::

        K = \frac{F F^\top}{m}
        + \frac{X X^\top}{d} \odot \frac{F' \operatorname{diag}(v^2) F'^\top}{m}.

    The second term acts as ω Var f′ + ωζXXᵀ/d, where ζ = (E g f(g))² for a standard normal g. For
    small ω and ridge, a simulation's test error has two peaks, at m(d + 1) ≈ n and at m ≈ n.
    Predictions are for m of the order of n, so they show the second peak only.

    Examples
    --------
    >>> from rmtsym.activations import tanh
    >>> from rmtsym.models import NeuralTangentKernel
    >>> model = NeuralTangentKernel(tanh, 0.5, 0.25, ridge=0.01, noise_variance=0.25)
    >>> print(model.test_error().round(6))
    0.439448
    """

    weight_variance: Parameter = 1

    _notation: ClassVar = {**TwoLayers._notation, "weight_variance": r"\omega"}
    _rules: ClassVar[Mapping[str, Rule]] = {**TwoLayers._rules, "weight_variance": non_negative}

    def _first_layer(self, method: str) -> tuple[Any, Any]:
        (omega,) = self._doubles(method, "weight_variance")
        return omega, omega * self.activation.derivative().coefficients().variance

    def _simulate(self, n: int, rng: np.random.Generator) -> dict[str, Any]:
        def kernel(inputs: np.ndarray, hidden: np.ndarray) -> np.ndarray:
            m = hidden.shape[1]
            v = np.sqrt(float(self.weight_variance)) * rng.standard_normal(m)
            F, slopes = self.activation(hidden), self.activation.derivative()(hidden) * v
            return (F @ F[:n].T + (inputs @ inputs[:n].T) * (slopes @ slopes[:n].T)) / m

        measured = self._regress(kernel, n, rng)
        return {name: measured[name] for name in self._predictions}
