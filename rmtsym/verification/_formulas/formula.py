"""One entry of the catalogue, and the curves that illustrate it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from rmtsym._core.model import Model
from rmtsym.verification._report import CONCLUSIVE, Report
from rmtsym.verification._verify import verify


class Curve(NamedTuple):
    """A prediction at an array of points, and one measurement of it at one point."""

    theory: Callable[[np.ndarray], Any]
    measure: Callable[[float, np.random.Generator], Any]


def curve(build: Callable[[Any], Model], prediction: str, n: int) -> Curve:
    """One prediction of the models that are built from each point, and simulated at the size n."""
    return Curve(
        lambda x: getattr(build(x), prediction)(),
        lambda x, rng: build(x).simulate(n, rng)[prediction],
    )


class Sweep(NamedTuple):
    """Some curves by their labels, along the points x. A simulated point is a mean of trials."""

    xlabel: str
    ylabel: str
    x: np.ndarray
    curves: Mapping[str, Curve]
    xscale: str = "linear"
    yscale: str = "linear"
    trials: int = 8


@dataclass(frozen=True)
class Formula:
    """A law or model with symbols, what to derive from it, and the values to verify it at.

    At the size ``n``, finite size must leave room to see an error of 25%. There are then as many
    trials as that takes. ``derive`` gives one statement on each line. ``words`` says what the
    matrix is and what each symbol means, to someone who reads this entry alone. In the figure, a
    ``sweep`` replaces the subject's own plot, and ``log`` is passed on to that plot. With
    ``repeats`` the subject fixes its own size, and ``n`` is the number of draws in a trial.
    """

    subject: Callable[[], Any]
    values: Mapping[sp.Symbol, Any]
    derive: Callable[[Any], str]
    against: Callable[[], Any] | None = None
    n: int = 600
    title: str = ""
    words: str = ""
    sweep: Callable[[], Sweep] | None = None
    log: bool = False
    repeats: bool = False

    def run(self, rng: Any) -> tuple[str, Report]:
        subject = self.subject()
        against = self.against and self.against().subs(self.values)
        return self.derive(subject), verify(
            subject.subs(self.values) if self.values else subject,
            self.n,
            rng=rng,
            tolerance=CONCLUSIVE,
            against=against,
        )
