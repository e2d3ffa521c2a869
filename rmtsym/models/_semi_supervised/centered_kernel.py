"""Centred-kernel regularisation on two classes N(∓μ, I)."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

import numpy as np
import sympy as sp

from rmtsym._core.errors import InvalidValueError
from rmtsym._core.exact import is_formula, positive
from rmtsym._core.model import Parameter, Rule
from rmtsym.models._semi_supervised.base import moderate
from rmtsym.models._semi_supervised.centered import Centered, Setting


@dataclass(frozen=True, eq=False, repr=False)
class CenteredKernelRegularization(Centered):
    r"""Semi-supervised learning with a centred kernel, on two balanced classes N(∓μ, I).

    The labels y are ∓1. The unlabelled samples get the scores (αI − K̃ᵤᵤ)⁻¹ K̃ᵤₗ y, where K̃ is a
    centred distance kernel with f′(τ) < 0 at the mean squared distance τ. In place of α, the
    predictions take a setting g between 0 and min(1, S√cᵤ). Near 0 the method is Laplacian
    regularisation, and near 1 it is spectral clustering.

    Parameters
    ----------
    signal : float, array_like or sympy.Expr
        S = ‖μ‖² > 0.
    labelled : float, array_like or sympy.Expr
        cₗ > 0, the number of labelled samples over the dimension p.
    unlabelled : float, array_like or sympy.Expr
        cᵤ > 0, the number of unlabelled samples over p.

    Raises
    ------
    ValueError
        If a parameter is outside 1e-50 to 1e50.

    See Also
    --------
    CenteredMixtureRegularization : Classes of any shares, with any common covariance.
    rmtsym.estimators.CenteredKernelClassifier : The method itself, for your data.

    Notes
    -----
    The scores are N(∓m, σ²) up to errors of order 1/√p (Mai and Couillet 2018, 2021), with

    .. math::

        m = \frac{c_l \, g}{c_u (1 - g)}, \qquad
        \frac{\sigma^2}{m^2} = \frac{S + g^2 / c_u + (1 - g)^2 / c_l}{S^2 - g^2 / c_u}.

    Examples
    --------
    Unlabelled samples help this method, and not the Laplacian's:

    >>> import sympy as sp
    >>> from rmtsym.models import CenteredKernelRegularization
    >>> model = CenteredKernelRegularization(signal=1.5, labelled=0.5, unlabelled=[0.1, 2, 100])
    >>> model.accuracy().round(3), model.laplacian_accuracy().round(3)
    (array([0.794, 0.846, 0.888]), array([0.789, 0.789, 0.789]))
    >>> CenteredKernelRegularization(1, 1, sp.Symbol("c")).optimal_g()
    c/2 - sqrt(-4*c + (c + 3)**2)/2 + 3/2
    """

    signal: Parameter
    labelled: Parameter
    unlabelled: Parameter

    _notation: ClassVar = {"signal": "S", "labelled": "c_l", "unlabelled": "c_u"}
    _rules: ClassVar[Mapping[str, Rule]] = dict.fromkeys(
        ("signal", "labelled", "unlabelled"), moderate
    )
    _size = 200

    @property
    def _shares(self) -> Any:
        return sp.S.Half, sp.S.Half

    def _setting(self, g: Any) -> Setting:
        if self.free_symbols or is_formula(g):
            return self._formulas(g)
        S, labelled, unlabelled = self._doubles("accuracy", *self._rules)
        A = S**2 * unlabelled
        if g is not None:
            g = self._checked_g(g, np.minimum(1, np.sqrt(A)))[()]
            return _setting(S, labelled, unlabelled, g, 1 - g, 1 - g**2 / A)
        # The best g is the lesser root of (1 − g)(A − g) = Bg. Nothing below cancels.
        B = labelled * S * (S + 1)
        tilt = (1 - A) + B
        root = np.hypot(tilt, 2 * np.sqrt(A * B))
        greater = (1 + A + B + root) / 2
        lead = np.where(tilt > 0, (root + tilt) / 2, 2 * A * B / (root + np.abs(tilt)))
        return _setting(S, labelled, unlabelled, A / greater, lead / greater, root / greater)

    def _formulas(self, g: Any) -> Setting:
        self._require_scalars("a formula in g")
        parameters = self.signal, self.labelled, self.unlabelled
        A = self.signal**2 * self.unlabelled
        if g is None:
            g = _best_g()(*parameters)
        elif (1 - (g := positive(g, "g"))).is_nonpositive or (A - g**2).is_nonpositive:
            raise InvalidValueError(f"g must be below 1 and below {sp.sqrt(A)}, got {g}.")
        return _setting(*parameters, g, 1 - g, 1 - g**2 / A)

    def _laplacian_noise(self) -> Any:
        S, labelled = self.signal, self.labelled
        if not self.free_symbols:
            S, labelled = self._doubles("laplacian_accuracy", "signal", "labelled")
        return _noise(S, labelled, 1, 0, 1, 1)

    def _draw(
        self, n: int, counts: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, float]:
        X = rng.standard_normal((counts.sum(), n))
        X[:, 0] += np.repeat([-1, 1], counts.sum(axis=0)) * float(self.signal) ** 0.5
        return X, 1


def _noise(S: Any, labelled: Any, unlabelled: Any, g: Any, rest: Any, slack: Any) -> Any:
    """σ²/(2m)², given also rest = 1 − g and slack = 1 − g²/(S²cᵤ)."""
    return (S + g**2 / unlabelled + rest**2 / labelled) / (4 * S**2 * slack)


def _setting(S: Any, labelled: Any, unlabelled: Any, g: Any, rest: Any, slack: Any) -> Setting:
    return Setting(
        g,
        (1 + g / S) * (1 + unlabelled * S / g),
        2 * labelled * g / (unlabelled * rest),
        _noise(S, labelled, unlabelled, g, rest, slack),
    )


@cache
def _best_g() -> sp.Lambda:
    """The noise is stationary at two points whose product is S²cᵤ. Only the lesser is allowed."""
    S, labelled, unlabelled, g = (sp.Dummy(positive=True) for _ in range(4))
    noise = _noise(S, labelled, unlabelled, g, 1 - g, 1 - g**2 / (S**2 * unlabelled))
    _, b, c = sp.Poly(sp.numer(sp.cancel(noise.diff(g))), g).monic().all_coeffs()
    return sp.Lambda((S, labelled, unlabelled), (-b - sp.sqrt((-b) ** 2 - 4 * c)) / 2)
