"""Stochastic gradient descent on least squares, for any spectrum."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import sympy as sp

from rmtsym._core.errors import NoClosedFormError, shown
from rmtsym._core.exact import non_negative, positive
from rmtsym._core.model import Parameter, Rule
from rmtsym.laws import Law
from rmtsym.models._optimisers.spectrum import SAME, check_spectrum, eigenvalues, rank
from rmtsym.models._optimisers.volterra import Volterra, positive_part
from rmtsym.models._training import Training, stops, stored_rows


@dataclass(frozen=True, eq=False, repr=False)
class SGD(Training):
    """SGD with one row a step (Paquette, Lee, Pedregosa and Paquette, 2021).

    The loss is L(x) = ‖Ax − b‖²/(2·samples), where b = Aa + noise, and a points in a uniformly
    random direction with ‖a‖² = ``signal``. ``spectrum`` is the Law μ of AᵀA/samples, and ``ratio``
    is the unknowns over the samples. The rows must be alike, as independent Gaussian ones are.
    From x = 0, each step draws a row with replacement and subtracts (step/samples)·(aᵢ·x − bᵢ)·aᵢ.
    After t·samples steps, which is t epochs, the loss tends to the solution of

        Ψ(t) = signal·h₁(t)/2 + noise_variance·(ratio·h₀(t) + 1 − ratio)/2
               + step²·ratio·∫₀ᵗ h₂(t − s)·Ψ(s) ds,       hⱼ(t) = ∫ xʲ·e^(−2·step·t·x) μ(dx).

    >>> import rmtsym as rmt
    >>> model = SGD(rmt.MarchenkoPastur(0.5), 0.5, step=1, noise_variance=0.5)
    >>> model.loss([0, 1, 5, np.inf]).round(4)
    array([0.75  , 0.2991, 0.1773, 0.1667])
    >>> r = sp.Symbol("r", positive=True)
    >>> SGD(rmt.MarchenkoPastur(r), r, step=1).critical_step()
    2/(r**(3/2) + sqrt(r) - r)
    """

    spectrum: Law
    ratio: Parameter
    step: Parameter
    noise_variance: Parameter = 0
    signal: Parameter = 1

    _rules: ClassVar[Mapping[str, Rule]] = {
        "ratio": positive,
        "step": positive,
        "noise_variance": non_negative,
        "signal": non_negative,
        "t": non_negative,
    }
    _predictions = _plotted = ("loss",)
    _size = 300

    def __post_init__(self) -> None:
        super().__post_init__()
        check_spectrum(self.spectrum, self.ratio)

    def loss(self, t: Any = None) -> Any:
        """Ψ after t epochs, by default the model's ``t``. Past the range of a double it is inf."""
        model, times = self._at(t)
        if model.free_symbols and not times.ndim and np.isinf(times):
            return model.limit_loss()
        equations = np.broadcast_to(model._equations("loss"), times.shape)
        tau = model._speed() * times
        return _each(Volterra.at, equations, tau)

    def limit_loss(self) -> Any:
        """The loss of the best fit, over 1 − step/max_step(). It is inf if the run diverges.

        At the largest step the limit is finite if the data can be fitted exactly. A formula leaves
        that one case undefined.
        """
        if not self.free_symbols:
            return _each(Volterra.limit, self._equations("limit_loss"))
        best = self.noise_variance * sp.piecewise_fold(1 - self.ratio * rank(self.spectrum)) / 2
        kappa = self.step / self.max_step()
        at_rest = sp.Eq(self.signal + self.noise_variance, 0)
        return sp.Piecewise(
            (0, at_rest), (best / (1 - kappa), kappa < 1), (sp.oo, (kappa > 1) | (best > 0))
        )

    def max_step(self) -> Any:
        """2/(ratio·mean): the loss is bounded below this step, and grows exponentially above."""
        if self.free_symbols:
            return 2 / (self.ratio * self.spectrum.mean())
        return 2 / (self._doubles("max_step", "ratio")[0] * float(self.spectrum.mean()))

    def critical_step(self) -> Any:
        """2/(ratio·∫ x²/(x − λ) dμ), where λ is the least positive eigenvalue.

        Up to this step λ sets the `decay_rate`, and past it the noise of the steps does. It is 0
        if the spectrum begins with an atom or a jump, and `max_step` if it reaches down to 0.
        """
        if self.free_symbols:
            return 2 / sp.factor_terms(sp.expand(self.ratio * _edge_integral(self.spectrum)))
        spectrum = positive_part(self.spectrum)
        return self.max_step() / spectrum.at_edge(spectrum.x**2)

    def decay_rate(self) -> Any:
        """ρ, where the loss nears its limit as e^(−ρt), up to a power of t.

        It is 2·step·λ up to the critical step, and negative if the run diverges.
        """
        rates = _each(lambda equation: equation.rate, self._equations("decay_rate"))
        return self._speed() * rates

    def _speed(self) -> np.ndarray:
        """The equation's own time, for each epoch."""
        return 2 * self._doubles("loss", "step")[0] * float(self.spectrum.mean())

    def _equations(self, method: str) -> np.ndarray:
        names = "ratio", "step", "noise_variance", "signal"
        ratio, step, noise, signal = self._doubles(method, *names)
        kappa, filled = (
            np.where(np.abs(share - 1) <= SAME, 1, share)
            for share in (step / self.max_step(), ratio * float(rank(self.spectrum)))
        )
        return np.frompyfunc(partial(Volterra, positive_part(self.spectrum)), 4, 1)(
            kappa,
            signal * float(self.spectrum.mean()) / 2,
            noise * ratio / 2,
            noise * (1 - filled) / 2,
        )

    def _simulate(self, n: int, rng: np.random.Generator) -> dict[str, Any]:
        ratio, step, noise, signal = (
            float(v) for v in (self.ratio, self.step, self.noise_variance, self.signal)
        )
        samples = stored_rows(n, ratio)
        stretches, which = stops(np.rint(np.asarray(self.t, float) * samples))
        # SGD has no preferred axes, so A may have orthogonal columns, and its kernel plays no part.
        values = eigenvalues(self.spectrum, n, rng)[-samples:]
        data = np.linalg.qr(rng.standard_normal((samples, len(values))))[0]
        data *= np.sqrt(samples * values)
        truth = _on_sphere(n, signal, rng)[: len(values)]
        targets = data @ truth + _on_sphere(samples, samples * noise, rng)
        x, losses = np.zeros(len(values)), []
        with np.errstate(over="ignore", invalid="ignore"):
            for stretch in stretches:
                for i in rng.integers(samples, size=(stretch,)):
                    x -= step / samples * (data[i] @ x - targets[i]) * data[i]
                losses.append(np.mean((data @ x - targets) ** 2) / 2)
        return {"loss": np.where(np.isnan(losses), np.inf, losses)[which]}

    def _sweep(self) -> Self:
        return replace(self, t=np.linspace(0, 10 * float(self.t or 1), 200))


def _on_sphere(size: int, norm_squared: float, rng: np.random.Generator) -> np.ndarray:
    vector = rng.standard_normal(size)
    return vector * np.sqrt(norm_squared) / np.linalg.norm(vector)


def _each(function: Callable[..., float], *arrays: Any) -> Any:
    with np.errstate(over="ignore"):
        return np.vectorize(function, otypes=[float])(*arrays)[()]


def _edge_integral(law: Law) -> sp.Expr:
    """∫ x²/(x − λ) dμ = mean + λ + λ²·m(λ). At an edge, m is a double root of its equation."""
    m, z = sp.Dummy("m"), sp.Dummy("z")
    coefficients = sp.Poly(law.equation(m, z).as_expr(), m).all_coeffs()
    if len(coefficients) != 3 or law.atoms().keys() - {0}:
        raise NoClosedFormError(
            f"the critical step has a formula only for a spectrum with a quadratic equation() and "
            f"no positive atom, got {shown(law)}. Give the symbols values, or use lambdify."
        )
    (a, b, _), edge = coefficients, law.support()[0][0]
    if sp.expand(a.subs(z, edge)).is_zero:  # the density blows up
        return law.mean() if edge.is_zero else sp.oo
    return law.mean() + sp.cancel(z - z**2 * b / (2 * a)).subs(z, edge)
