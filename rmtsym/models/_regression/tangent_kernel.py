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
    """Both layers of the network f(xW/√d)v/√m trained, to first order about their random start.

    The data and the first six parameters are those of `RandomFeatures`. The second layer starts at
    v ~ N(0, ω·I), where ω is ``weight_variance``, and the starting output is subtracted. With
    F′ = f′(XW/√d), that is kernel ridge regression with (Adlam & Pennington 2020)

        K = FFᵀ/m + (XXᵀ/d) ⊙ (F′ diag(v²) F′ᵀ/m).

    The second term acts as ω Var f′ + ωζXXᵀ/d, and ω = 0 gives random features back. For small ω
    and ridge, a simulation's test error has two peaks, at m(d + 1) ≈ n and at m ≈ n. Predictions
    are for m of the order of n, so they show the second peak only.

    >>> from rmtsym.activations import tanh
    >>> model = NeuralTangentKernel(tanh, 0.5, 0.25, ridge=0.01, noise_variance=0.25)
    >>> print(model.test_error().round(6))
    0.439448
    """

    weight_variance: Parameter = 1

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
