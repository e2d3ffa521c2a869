"""A signal matrix plus noise."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from rmtsym import ensembles
from rmtsym._algebra import series
from rmtsym._algebra.eliminate import selected_curve
from rmtsym._algebra.numbers import to_rational
from rmtsym._core.errors import InvalidValueError
from rmtsym._core.exact import non_negative, positive
from rmtsym._core.printing import plain
from rmtsym._core.sampling import ENTRIES
from rmtsym._nodes.leaves import Leaf, Wishart
from rmtsym._nodes.maps import affine
from rmtsym._nodes.mixtures import companion
from rmtsym._nodes.named import Defined
from rmtsym._nodes.node import M, Node, Printer, Values, Z, call, operands
from rmtsym._numerics.subordination.information_plus_noise import NoisySystem
from rmtsym._numerics.system import LawSystem


@dataclass(frozen=True)
class Noisy(Leaf):
    """(A + σX)ᵀ(A + σX)/samples, where AᵀA/samples has the law ``signal``.

    m = b·m_signal(b²z − b·σ²(1 − ratio)), with b = 1 + σ²·ratio·m (Dozier & Silverstein 2007).
    """

    signal: Node
    ratio: sp.Expr
    variance: sp.Expr

    @classmethod
    def checked(cls, signal: Node, ratio: Any, variance: Any, **tag: int) -> Node:
        ratio, variance = positive(ratio, "ratio"), non_negative(variance, "noise_variance")
        if signal.is_non_negative() is False:
            raise InvalidValueError(
                f"signal must have no negative eigenvalues, as it is the law of AᵀA/samples. "
                f"Got {signal}."
            )
        if variance.is_zero:
            return signal
        if signal.constant == 0:
            return Wishart.checked(ratio, variance, **tag)
        if signal.free_symbols or not (ratio.is_number and ratio > 1):
            return Noisy(signal, ratio, variance, **tag)
        kernel = signal.atoms.get(sp.S.Zero, sp.S.Zero)
        if to_rational(sp.expand(kernel - 1 + 1 / ratio)) < 0:
            raise InvalidValueError(
                f"with ratio = {ratio} there are fewer samples than columns, so a share "
                f"{1 - 1 / ratio} of the eigenvalues of signal must be 0, but {signal} "
                f"has {kernel}. Include the zeros of AᵀA/samples."
            )
        return _Wide(signal, ratio, variance, **tag)

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.signal,)

    @cached_property
    def tags(self) -> frozenset[int]:
        return self.signal.tags | {self.tag}

    @property
    def parameters(self) -> Iterable[sp.Expr]:
        return (self.ratio, self.variance)

    def rebuilt(self, values: Values, fresh: bool = False) -> Node:
        own = (parameter.xreplace(values) for parameter in self.parameters)
        return self.checked(self.signal.rebuilt(values, fresh), *own, **self.kept(fresh))

    def conditions(self) -> None:
        return None

    def domain(self) -> list[sp.Expr]:
        return [self.ratio, self.variance]

    def transitions(self) -> list[sp.Expr]:
        """Above a ratio of 1 the law needs an atom at 0, and may be refused."""
        return [*super().transitions(), self.ratio - 1]

    @cached_property
    def curve(self) -> sp.Expr:
        b = 1 + self.variance * self.ratio * M
        change = {M: M / b, Z: b * (b * Z - self.variance * (1 - self.ratio))}
        return selected_curve(self.signal.curve.xreplace(change), (M, Z), self.witness)

    @property
    def degree_bound(self) -> int:
        return 3 * self.signal.degree_bound

    @property
    def may_be_quadratic(self) -> bool:
        return False

    def moments(self, order: int) -> list[sp.Expr]:
        """Formally signal = B @ MarchenkoPastur for some B, and the noise shifts that B."""
        c = self.ratio
        cumulants = series.cumulants_from_moments(
            [1, *(c * v for v in self.signal.moments(order)[1:])]
        )
        shifted = series.affine_moments(
            [1, *(sp.expand(k / c) for k in cumulants)], [1, self.variance]
        )
        moments = series.moments_from_cumulants([c * v for v in shifted[1:]])
        return [sp.S.One, *(sp.expand(v / c) for v in moments[1:])]

    @cached_property
    def system(self) -> LawSystem:
        return NoisySystem(operands(self.signal)[0], *map(to_rational, self.parameters))

    @property
    def singular_points(self) -> Mapping[sp.Expr, sp.Expr]:
        return {sp.S.Zero: sp.S.Zero}

    def is_non_negative(self) -> bool | None:
        return True

    def matrix(self, n: int, rng: np.random.Generator, entries: str) -> np.ndarray:
        """The signal fills a square block of the samples, and the others make a Wishart matrix."""
        ratio, variance = float(self.ratio), float(self.variance)
        singular_values = np.sqrt(self._signal(n, rng, entries))
        block = np.diag(singular_values) + np.sqrt(variance * ratio / n) * ENTRIES[entries](
            rng, (n, n)
        )
        if ratio == 1:
            return block @ block.T
        rest = ensembles.wishart(n, self.ratio / (1 - self.ratio), rng, entries=entries)
        return block @ block.T + variance * (1 - ratio) * rest

    def _signal(self, n: int, rng: np.random.Generator, entries: str) -> np.ndarray:
        return np.sort(self.signal.eigenvalues(n, rng, entries)).clip(0)

    @property
    def is_invariant(self) -> bool:
        return False

    def text(self, show: Printer) -> str:
        name = "information_plus_noise" if show is plain else "InformationPlusNoise"
        return call(name, [self.signal.text(show), *map(show, self.parameters)], show)


@dataclass(frozen=True)
class _Wide(Defined, Noisy):
    """The sheet tests need at least as many samples as columns, so wide data are transposed."""

    def define(self) -> Node:
        transposed = affine(companion(self.signal, self.ratio), 1 / self.ratio, sp.S.Zero)
        inner = Noisy.checked(transposed, 1 / self.ratio, self.variance)
        return companion(affine(inner, self.ratio, sp.S.Zero), 1 / self.ratio)

    def matrix(self, n: int, rng: np.random.Generator, entries: str) -> np.ndarray:
        ratio, variance = float(self.ratio), float(self.variance)
        samples = round(n / ratio)
        y = np.diag(np.sqrt(self._signal(n, rng, entries)))[n - samples :]
        y = y + np.sqrt(variance * ratio / n) * ENTRIES[entries](rng, (samples, n))
        return y.T @ y
