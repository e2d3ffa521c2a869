"""A linear classifier that learns a mixture of two Gaussians by gradient descent."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np
import sympy as sp
from numpy.typing import ArrayLike
from scipy.special import ndtr

from rmtsym._core.errors import InvalidValueError, NoClosedFormError, TooLargeError
from rmtsym._core.exact import non_negative, positive
from rmtsym._core.model import Parameter, Rule
from rmtsym._core.sizes import slices
from rmtsym._core.types import Numbers, Result
from rmtsym.models._optimisers.flow_integrals import Flow, Moments, whole_steps
from rmtsym.models._training import Training, stops, stored_rows
from rmtsym.spikes import signal_plus_noise

_RANGE = 1e12
_BLOCK = 64  # times that are integrated together


@dataclass(frozen=True, eq=False, repr=False)
class GradientFlow(Training):
    r"""A linear classifier that learns two Gaussian classes by gradient descent on least squares.

    A sample is y·μ + N(0, I), with y = ±1 in any proportion. The weights w start at random, and
    descend ‖y − Xw‖²/(2·samples) + weight_decay·‖w‖²/2. The time t is the learning rate times the
    elapsed time. Weights that start at 0 have no direction at t = 0, so the errors there are those
    of the next instant.

    Parameters
    ----------
    ratio : float, array_like or sympy.Expr
        c > 0, the dimension over the number of samples.
    signal : float, array_like or sympy.Expr
        s = ‖μ‖² > 0.
    init_variance : float, array_like or sympy.Expr, default 0
        σ² = ‖w‖² at the start.
    t : float, array_like or sympy.Expr, default 1
        The time that is simulated, and predicted by default.
    weight_decay : float, array_like or sympy.Expr, default 0
        The weight of the penalty, 0 or more.
    step : float, array_like or sympy.Expr, default 0
        The learning rate of discrete steps, of which k end at t = k·step. 0 is the continuous flow.

    Raises
    ------
    ValueError
        If a parameter is out of its range, or ``step`` is at least 2/(weight_decay + outlier()), at
        which training diverges.
    TooLargeError
        If a parameter other than t is above 1e12, or is positive and below 1e-24. For ``ratio`` and
        ``signal`` the lower limit is 1e-12.

    Notes
    -----
    For the flow without weight decay, let f = exp(−tx), h = (1 − f)/x, and ν be the
    Marchenko–Pastur law of ratio c. The test error is the standard normal tail at E/√V, where
    (Liao and Couillet 2018)

    .. math::

        E = \int h \, d\eta, \qquad
        V = \Big( 1 + \frac{c}{s} \Big) \int h^2 \, d\eta + \sigma^2 \int f^2 \, d\nu,

        \eta = \frac{c x}{\lambda - x} \, \nu + \max(s - c/s, 0) \, \delta_\lambda,
        \qquad \lambda = 1 + c + s + c/s.

    Examples
    --------
    Stopping early nearly halves the error:

    >>> import numpy as np
    >>> from rmtsym.models import GradientFlow
    >>> model = GradientFlow(0.5, 4, init_variance=0.1)
    >>> model.test_error([0, 1, 10, np.inf]).round(4)
    array([0.5   , 0.0484, 0.0804, 0.0912])
    >>> print(model.optimal_time().round(6))
    0.969066
    """

    ratio: Parameter
    signal: Parameter
    init_variance: Parameter = 0
    weight_decay: Parameter = field(default=0, kw_only=True)
    step: Parameter = field(default=0, kw_only=True)

    _notation: ClassVar = {"ratio": "c", "signal": "s", "init_variance": r"\sigma^2"}
    _rules: ClassVar[Mapping[str, Rule]] = {
        "ratio": positive,
        "signal": positive,
        "init_variance": non_negative,
        "weight_decay": non_negative,
        "step": non_negative,
        "t": non_negative,
    }
    _predictions = ("test_error", "train_error", "train_loss", "best_error", "outlier")
    _plotted = ("test_error", "train_error")
    _size = 300

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.free_symbols:
            return
        names = [name for name in self._rules if name != "t"]
        values = dict(zip(names, self._doubles("GradientFlow", *names), strict=True))
        for name, value in values.items():
            least = _RANGE ** -(1 if self._rules[name] is positive else 2)
            if (outside := (value > _RANGE) | ((value > 0) & (value < least))).any():
                raise TooLargeError(
                    f"{name} is {value[outside][0]:g}, and the limits are {least:g} and {_RANGE:g}."
                )
        if (step := values["step"]).any():
            largest = np.asarray(2 / (values["weight_decay"] + self.outlier()))
            if (diverges := step >= largest).any():
                raise InvalidValueError(
                    f"step must be below 2/(weight_decay + outlier()) = {largest[diverges][0]:.6g}"
                    f", got {step[diverges][0]:g}, at which training diverges. Use a smaller step."
                )

    def test_error(self, t: ArrayLike | None = None) -> Result:
        """The fraction of new samples that the sign of wᵀx gets wrong, at the time t.

        Parameters
        ----------
        t : float or array_like, optional
            Times from 0 to 1e30, or inf. An array broadcasts with the parameters. By default it is
            the model's ``t``.

        Returns
        -------
        float, ndarray or sympy.Expr
            The normal tail at E/√V, in the notation of `GradientFlow`. A model with symbols has a
            formula at t = inf only.

        Raises
        ------
        ValueError
            If t is negative, or is finite while the model has symbols.
        NoClosedFormError
            If t has symbols, or a formula is asked for with a weight decay or discrete steps.

        Examples
        --------
        >>> import numpy as np
        >>> from rmtsym.models import GradientFlow
        >>> GradientFlow(0.5, 4, init_variance=0.1).test_error([0, 1, np.inf]).round(4)
        array([0.5   , 0.0484, 0.0912])
        """
        return self._predicted("test_error", t, lambda m: _tail(m.test_mean, m.test_variance))

    def train_error(self, t: ArrayLike | None = None) -> Result:
        """The fraction of the training samples that the sign of wᵀx gets wrong, at the time t.

        Parameters
        ----------
        t : float or array_like, optional
            Times from 0 to 1e30, or inf. An array broadcasts with the parameters. By default it is
            the model's ``t``.

        Returns
        -------
        float, ndarray or sympy.Expr
            The error. A model with symbols has a formula at t = inf only.

        Raises
        ------
        ValueError
            If t is negative, or is finite while the model has symbols.
        NoClosedFormError
            If t has symbols, or a formula is asked for with a weight decay or discrete steps.

        Examples
        --------
        >>> import numpy as np
        >>> from rmtsym.models import GradientFlow
        >>> GradientFlow(0.5, 4, init_variance=0.1).train_error([0, 1, np.inf]).round(4)
        array([0.5   , 0.0068, 0.0013])
        """
        return self._predicted("train_error", t, lambda m: _tail(m.train_mean, m.train_variance))

    def train_loss(self, t: ArrayLike | None = None) -> Result:
        """The training loss ‖y − Xw‖²/(2·samples), without the penalty, at the time t.

        Parameters
        ----------
        t : float or array_like, optional
            Times from 0 to 1e30, or inf. An array broadcasts with the parameters. By default it is
            the model's ``t``.

        Returns
        -------
        float, ndarray or sympy.Expr
            The loss. A model with symbols has a formula at t = inf only.

        Raises
        ------
        ValueError
            If t is negative, or is finite while the model has symbols.
        NoClosedFormError
            If t has symbols, or a formula is asked for with a weight decay or discrete steps.

        Examples
        --------
        >>> import numpy as np
        >>> import sympy as sp
        >>> from rmtsym.models import GradientFlow
        >>> GradientFlow(0.5, 4).train_loss([0, 1, np.inf]).round(4)
        array([0.5   , 0.0646, 0.05  ])
        >>> c, s = sp.symbols("c s", positive=True)
        >>> GradientFlow(c, s).train_loss(np.inf)
        Piecewise(((1 - c)/(2*s + 2), c < 1), (0, True))
        """
        return self._predicted("train_loss", t, lambda m: m.train_loss)

    def outlier(self) -> Result:
        """The largest eigenvalue of XᵀX/samples.

        Returns
        -------
        float, ndarray or sympy.Expr
            1 + c + s + c/s, for the ratio c and the signal s. If s² ≤ c it is the bulk's edge,
            (1 + √c)².

        Examples
        --------
        >>> from rmtsym.models import GradientFlow
        >>> GradientFlow(ratio=1, signal=[0.5, 4]).outlier()
        array([4.  , 6.25])
        """
        return self._shaped(signal_plus_noise(self.ratio, self.signal).location())

    def best_error(self) -> Result:
        """The least test error that any time or start can give.

        Only weights that start at 0 reach it, and only in their first instant or step.

        Returns
        -------
        float, ndarray or sympy.Expr
            The standard normal tail at signal/√(signal + ratio).

        Examples
        --------
        >>> from rmtsym.models import GradientFlow
        >>> print(GradientFlow(ratio=0.5, signal=4).best_error().round(4))
        0.0297
        """
        if self.free_symbols:
            return _symbolic_tail(self.signal**2 / (self.signal + self.ratio))
        ratio, signal = self._doubles("best_error", "ratio", "signal")
        return _tail(signal, signal + ratio)

    def optimal_time(self) -> Numbers:
        """The time at which the test error is least.

        Returns
        -------
        float or ndarray
            The time, a multiple of ``step`` if that is positive. It is inf if stopping early gains
            nothing.

        Raises
        ------
        ValueError
            If the model has symbols.

        Examples
        --------
        >>> from rmtsym.models import GradientFlow
        >>> GradientFlow(0.5, 4, init_variance=[0, 0.1, 1]).optimal_time().round(4)
        array([0.    , 0.9691, 5.1474])
        """
        return np.reshape([f.optimal_time() for f in self._flows("optimal_time")], self.shape)[()]

    def _shaped(self, value: Any) -> Any:
        return value if self.free_symbols else value + np.zeros(self.shape)

    def _flows(self, method: str) -> Iterator[Flow]:
        columns = self._doubles(method, *(name for name in self._rules if name != "t"))
        spike = signal_plus_noise(self.ratio, self.signal)
        for case in np.broadcast(*columns, spike.location(), spike.sample_overlap()):
            yield Flow(*case)

    def _predicted(self, name: str, t: Any, read: Callable[[Moments], np.ndarray]) -> Any:
        model, times = self._at(t)
        if model.free_symbols and not times.ndim and np.isinf(times):
            return model._limits()[name]
        model, result = replace(model, t=0), np.empty(times.size)
        for flow, own in zip(model._flows(name), model._places(times.shape), strict=True):
            for block in slices(len(own), _BLOCK):
                result[own[block]] = read(flow.moments(times.flat[own[block]]))
        return result.reshape(times.shape)[()]

    def _limits(self) -> dict[str, sp.Expr]:
        """At the end, w is the least-squares fit, plus the start's part in the data's kernel."""
        if not (self.weight_decay.is_zero and self.step.is_zero):
            raise NoClosedFormError(
                f"the limit has a formula only if weight_decay and step are 0, got "
                f"{self.weight_decay} and {self.step}. Give the symbols values with subs."
            )
        c, s = self.ratio, self.signal
        wide = s**2 * c * (c - 1) / (s + c) / (c**2 + self.init_variance * (c - 1) ** 2 * (s + c))
        return {
            "test_error": sp.Piecewise(
                (_symbolic_tail(s**2 * (1 - c) / (s + c)), c < 1), (_symbolic_tail(wide), True)
            ),
            "train_error": sp.Piecewise((_symbolic_tail((s + c) / (1 - c)), c < 1), (0, True)),
            "train_loss": sp.Piecewise(((1 - c) / (2 * (1 + s)), c < 1), (0, True)),
        }

    def _simulate(self, n: int, rng: np.random.Generator) -> dict[str, Any]:
        ratio, signal, variance, decay, step = (
            float(getattr(self, name)) for name in self._rules if name != "t"
        )
        samples, times = stored_rows(n, ratio), np.asarray(self.t, float)
        # The rows are y·x, which is all that training sees, and μ is on the first axis.
        data = rng.standard_normal((samples, n))
        data[:, 0] += np.sqrt(signal)
        w, target = np.sqrt(variance / n) * rng.standard_normal(n), data.mean(axis=0)
        covariance = data.T @ data / samples
        values, vectors = np.linalg.eigh(covariance)
        if step:
            stretches, which = stops(whole_steps(times, np.asarray(step)))
            path = []
            for stretch in stretches:
                for _ in range(stretch):
                    w = w - step * (covariance @ w - target + decay * w)
                    if w @ w > 1e100:
                        raise InvalidValueError(
                            f"step = {step:g} diverges on this sample, whose top eigenvalue is "
                            f"{values[-1]:.6g}. Use a smaller step, or a larger n."
                        )
                path.append(w)
            weights = np.array(path)[which]
        else:  # the flow is linear, and is solved exactly
            seen, t = vectors[:, -samples:], times[..., None]
            rates, start = values[-samples:] + decay, w @ seen
            moved = np.exp(-t * rates) * start - np.expm1(-t * rates) * (target @ seen) / rates
            weights = moved @ seen.T + np.exp(-t * decay) * (w - seen @ start)
        directions = np.where(weights.any(axis=-1, keepdims=True), weights, target)
        directions /= np.abs(directions).max(axis=-1, keepdims=True)
        return {
            "test_error": _tail(np.sqrt(signal) * directions[..., 0], (directions**2).sum(axis=-1)),
            "train_error": (directions @ data.T <= 0).mean(axis=-1),
            "train_loss": ((1 - weights @ data.T) ** 2).mean(axis=-1) / 2,
            "best_error": self._shaped(_tail(np.sqrt(signal) * target[0], target @ target)),
            "outlier": self._shaped(values[-1]),
        }

    def _allowance(self, name: str, theory: float, n: int) -> float:
        ratio = float(self.ratio)
        if name == "outlier":  # near the edge it is off by a unit of Tracy and Widom's scale
            return 1.5 * ratio**0.5 * (1 + ratio**0.5) ** (4 / 3) / n ** (2 / 3) + theory / n
        return super()._allowance(name, theory, n) + 1e-12

    def _grain(self, name: str, n: int) -> float:
        return float(self.ratio) / n if name == "train_error" else 0.0  # one sample

    def _work(self, n: int) -> float:
        return float(n) ** 3 * (1 + 0.25 / float(self.ratio))

    def _sweep(self) -> Self:
        return replace(self, t=np.geomspace(float(self.step) or 0.01, 100, 200))


def _tail(mean: Any, variance: Any) -> Any:
    """The chance that a Gaussian margin is negative."""
    with np.errstate(divide="ignore"):
        return ndtr(-mean / np.sqrt(variance))


def _symbolic_tail(square: sp.Expr) -> sp.Expr:
    return sp.erfc(sp.sqrt(square / 2)) / 2
