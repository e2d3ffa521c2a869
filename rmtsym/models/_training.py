"""What the models of a training run share: predictions that depend on a time."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from rmtsym._core.arrays import generator, real_array
from rmtsym._core.errors import InvalidValueError, NoClosedFormError, TooLargeError
from rmtsym._core.exact import is_formula
from rmtsym._core.model import Measurements, Model, Parameter
from rmtsym._core.sampling import checked_side
from rmtsym._core.types import Seed

MAX_TIME = 1e30
_MAX_STEPS = 10**6
_MAX_ENTRIES = 10**8


@dataclass(frozen=True, eq=False, repr=False)
class Training(Model):
    """A model whose parameter ``t`` is the time that is simulated, and predicted by default."""

    t: Parameter = field(default=1, kw_only=True)

    @property
    def _fields(self) -> dict[str, Any]:
        """With the time last."""
        return dict(sorted(super()._fields.items(), key=lambda item: item[0] == "t"))

    def simulate(self, n: int, rng: Seed = None) -> Measurements:
        """Train on one random data set, and measure the predictions at the model's time ``t``.

        If ``t`` is the only array, the measurements follow one run. Otherwise each case has a run
        of its own.

        Parameters
        ----------
        n : int
            The dimension of the data. There are n/ratio samples.
        rng : int or numpy.random.Generator, optional
            The seed or generator. By default the draw is fresh.

        Returns
        -------
        dict
            Each prediction's name, with its measured value in the model's shape.

        Raises
        ------
        ValueError
            If the model has symbols, n leaves no samples, or the steps of a `GradientFlow` diverge.
        TooLargeError
            If the data have more than 10⁸ entries, or the run more than 10⁶ steps.

        Examples
        --------
        >>> import rmtsym as rmt
        >>> from rmtsym.models import SGD
        >>> model = SGD(rmt.MarchenkoPastur(0.5), 0.5, step=1, noise_variance=0.5, t=[1, 5])
        >>> model.simulate(200, rng=0)["loss"].round(1), model.loss().round(1)
        (array([0.3, 0.2]), array([0.3, 0.2]))
        """
        if self._arrays != ["t"]:
            return super().simulate(n, rng)
        return self._simulate(checked_side(n), generator(rng))

    def _at(self, t: Any) -> tuple[Self, np.ndarray]:
        """The model that a prediction at t concerns, and the times, broadcast against it."""
        model, t = (self, self.t) if t is None else (replace(self, t=0), t)
        if is_formula(t):
            raise NoClosedFormError(
                f"there is no formula in the time {t}. Pass numbers or infinity for t, or give "
                f"the model the symbol as t= and use lambdify."
            )
        times = real_array(t, "t", finite=False)
        if (times < 0).any():
            raise InvalidValueError(f"t must not be negative, got {times.min()}. Pass 0 or more.")
        if (last := times.max(where=np.isfinite(times), initial=0)) > MAX_TIME:
            raise TooLargeError(f"t is {last}, and the limit is {MAX_TIME}. Pass inf for the end.")
        return model, model._broadcast(times, "t")


def sample_count(n: int, ratio: float) -> int:
    """The rows of a simulated data matrix that has n columns."""
    if (samples := round(n / ratio)) < 1:
        raise InvalidValueError(
            f"n = {n} and ratio = {ratio:g} leave no samples. Use n well above the ratio."
        )
    return samples


def stored_rows(n: int, ratio: float) -> int:
    """The same, for a matrix that is held whole."""
    if n * n / ratio > _MAX_ENTRIES:
        raise TooLargeError(
            f"n = {n} and ratio = {ratio:g} need {n * n / ratio:.3g} entries of data, and the "
            f"limit is {_MAX_ENTRIES:.0e}. Use a smaller n."
        )
    return sample_count(n, ratio)


def stops(steps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The steps to take between measurements, and which measurement each count of steps wants."""
    if steps.max() > _MAX_STEPS:
        raise TooLargeError(
            f"the run has {steps.max():.3g} steps, and the limit for simulate is {_MAX_STEPS:.0e}. "
            f"Use a smaller t."
        )
    counts, which = np.unique(steps.astype(int), return_inverse=True)
    return np.diff(counts, prepend=0), which.reshape(steps.shape)
