"""Stochastic gradient descent on least squares, for any spectrum."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike

from rmtsym._core.errors import NoClosedFormError, shown
from rmtsym._core.exact import non_negative, positive
from rmtsym._core.model import Parameter, Rule
from rmtsym._core.types import Numbers, Result
from rmtsym.laws import Law
from rmtsym.models._optimisers.spectrum import SAME, check_spectrum, eigenvalues, rank
from rmtsym.models._optimisers.volterra import Volterra, positive_part
from rmtsym.models._training import Training, stops, stored_rows


@dataclass(frozen=True, eq=False, repr=False)
class SGD(Training):
    r"""Stochastic gradient descent on least squares, with one row a step.

    The loss is L(x) = ‖Ax − b‖²/(2·samples), where b = Aa + noise, and a points in a uniformly
    random direction. The rows aᵢ of A must be alike, as independent Gaussian ones are. From x = 0,
    each step draws a row with replacement and subtracts (step/samples)·(aᵢ·x − bᵢ)·aᵢ.

    Parameters
    ----------
    spectrum : Law
        μ, the law of the Hessian AᵀA/samples. It must be bounded, with no negative eigenvalues.
    ratio : float, array_like or sympy.Expr
        r > 0, the number of unknowns over the number of samples.
    step : float, array_like or sympy.Expr
        γ > 0, the step size.
    noise_variance : float, array_like or sympy.Expr, default 0
        σ² ≥ 0, the variance of the noise in an entry of b.
    signal : float, array_like or sympy.Expr, default 1
        R = ‖a‖².
    t : float, array_like or sympy.Expr, default 1
        The time that is simulated, and predicted by default. It counts epochs of ``samples`` steps.

    Raises
    ------
    TypeError
        If ``spectrum`` is not a `Law`.
    ValueError
        If a parameter is out of its range, or the spectrum is 0, unbounded, partly negative, or of
        a higher rank than the samples allow.

    See Also
    --------
    LeastSquares : Full-batch methods on the same problem.

    Notes
    -----
    After t epochs the loss tends to the solution of a Volterra equation (Paquette, Lee, Pedregosa
    and Paquette 2021):

    .. math::

        \Psi(t) = \frac{R}{2} h_1(t) + \frac{\sigma^2}{2} \big( r h_0(t) + 1 - r \big)
        + \gamma^2 r \int_0^t h_2(t - s) \, \Psi(s) \, ds,

        h_j(t) = \int x^j e^{-2 \gamma t x} \, d\mu(x).

    Examples
    --------
    >>> import numpy as np
    >>> import rmtsym as rmt
    >>> from rmtsym.models import SGD
    >>> model = SGD(rmt.MarchenkoPastur(0.5), 0.5, step=1, noise_variance=0.5)
    >>> model.loss([0, 1, 5, np.inf]).round(4)
    array([0.75  , 0.2991, 0.1773, 0.1667])
    """

    spectrum: Law
    ratio: Parameter
    step: Parameter
    noise_variance: Parameter = 0
    signal: Parameter = 1

    _notation: ClassVar = {
        "spectrum": r"\mu",
        "ratio": "r",
        "step": r"\gamma",
        "noise_variance": r"\sigma^2",
        "signal": "R",
    }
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

    def loss(self, t: ArrayLike | None = None) -> Result:
        """The loss after t epochs, which is Ψ(t) in the Volterra equation of `SGD`.

        Parameters
        ----------
        t : float or array_like, optional
            Times from 0 to 1e30, or inf. An array broadcasts with the parameters. By default it is
            the model's ``t``.

        Returns
        -------
        float, ndarray or sympy.Expr
            The loss, or inf past the range of float64. A model with symbols has a formula at
            t = inf only.

        Raises
        ------
        ValueError
            If t is negative, or is finite while the model has symbols.
        NoClosedFormError
            If t has symbols.
        ConvergenceError
            If the loss has fallen so far that round-off may exceed 1e-9 of it.
        TooLargeError
            If a finite t is above 1e30.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> from rmtsym.models import SGD
        >>> SGD(rmt.MarchenkoPastur(0.5), 0.5, step=[0.5, 1, 3]).loss(2).round(4)
        array([0.0739, 0.0329, 0.0328])
        """
        model, times = self._at(t)
        if model.free_symbols and not times.ndim and np.isinf(times):
            return model.limit_loss()
        equations = np.broadcast_to(model._equations("loss"), times.shape)
        tau = model._speed() * times
        return _each(Volterra.at, equations, tau)

    def limit_loss(self) -> Result:
        """The loss after infinitely many epochs.

        Returns
        -------
        float, ndarray or sympy.Expr
            The loss of the best fit, over 1 − step/max_step(). It is inf if the run diverges. At
            the largest step the limit is finite if the data can be fitted exactly, and a formula
            leaves that one case undefined.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> from rmtsym.models import SGD
        >>> SGD(rmt.MarchenkoPastur(0.5), 0.5, [1, 2, 5], noise_variance=0.5).limit_loss().round(4)
        array([0.1667, 0.25  ,    inf])
        """
        if not self.free_symbols:
            return _each(Volterra.limit, self._equations("limit_loss"))
        best = self.noise_variance * sp.piecewise_fold(1 - self.ratio * rank(self.spectrum)) / 2
        kappa = self.step / self.max_step()
        at_rest = sp.Eq(self.signal + self.noise_variance, 0)
        return sp.Piecewise(
            (0, at_rest), (best / (1 - kappa), kappa < 1), (sp.oo, (kappa > 1) | (best > 0))
        )

    def max_step(self) -> Result:
        """The step below which the loss is bounded, and above which it grows exponentially.

        Returns
        -------
        float, ndarray or sympy.Expr
            2/(ratio·mean), with the mean of the spectrum.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> from rmtsym.models import SGD
        >>> print(SGD(rmt.MarchenkoPastur(0.5), 0.5, step=1).max_step())
        4.0
        """
        if self.free_symbols:
            return 2 / (self.ratio * self.spectrum.mean())
        return 2 / (self._doubles("max_step", "ratio")[0] * float(self.spectrum.mean()))

    def critical_step(self) -> Result:
        """The step past which the noise of the steps sets the `decay_rate`.

        Up to this step, the least positive eigenvalue λ sets it.

        Returns
        -------
        float, ndarray or sympy.Expr
            2/(ratio·∫ x²/(x − λ) dμ). It is 0 if the spectrum begins with an atom or a jump, and
            `max_step` if it reaches down to 0.

        Raises
        ------
        NoClosedFormError
            If the model has symbols, and the spectrum has a positive atom or an equation that is
            not quadratic.

        Examples
        --------
        >>> import sympy as sp
        >>> import rmtsym as rmt
        >>> from rmtsym.models import SGD
        >>> r = sp.Symbol("r", positive=True)
        >>> SGD(rmt.MarchenkoPastur(r), r, step=1).critical_step()
        2/(r**(3/2) + sqrt(r) - r)
        """
        if self.free_symbols:
            return 2 / sp.factor_terms(sp.expand(self.ratio * _edge_integral(self.spectrum)))
        spectrum = positive_part(self.spectrum)
        return self.max_step() / spectrum.at_edge(spectrum.x**2)

    def decay_rate(self) -> Numbers:
        """The rate ρ at which the loss nears its limit: as exp(−ρt), up to a power of t.

        Returns
        -------
        float or ndarray
            ρ, for each epoch. Up to the `critical_step` it is 2·step·λ, with λ the least positive
            eigenvalue. It is negative if the run diverges.

        Raises
        ------
        ValueError
            If the model has symbols.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> from rmtsym.models import SGD
        >>> SGD(rmt.MarchenkoPastur(0.25), 0.25, step=[1, 2, 9]).decay_rate().round(4)
        array([ 0.5   ,  1.    , -2.3296])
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
        return law.mean() if edge == 0 else sp.oo
    return law.mean() + sp.cancel(z - z**2 * b / (2 * a)).subs(z, edge)
