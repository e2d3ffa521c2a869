"""What the models of a training run share: predictions that depend on a time."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from rmtsym._core.arrays import generator, real_array
from rmtsym._core.errors import InvalidValueError, NoClosedFormError, TooLargeError
from rmtsym._core.exact import is_formula
from rmtsym._core.model import Model, Parameter
from rmtsym._core.sampling import checked_side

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

    def simulate(self, n: int, rng: Any = None) -> dict[str, Any]:
        """Train on random data of dimension n, and measure at the time ``t``.

        If ``t`` is the only array, the measurements follow one run.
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
