"""The Tracy–Widom distribution, placed at the edge of a matrix."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import sympy as sp

from rmtsym._core.errors import InvalidTypeError, InvalidValueError, shown
from rmtsym._core.exact import exact, integer
from rmtsym._core.model import Parameter, Rule
from rmtsym._core.types import Numbers
from rmtsym.laws import Law
from rmtsym.tracy_widom import _centring, _extremes
from rmtsym.tracy_widom._distribution import TracyWidom
from rmtsym.tracy_widom._square_root import square_root_edge
from rmtsym.tracy_widom._table import table

_MIRRORED = {"cdf": "sf", "sf": "cdf", "ppf": "isf", "isf": "ppf"}


def _size(value: Any, name: str) -> sp.Expr:
    size = exact(value, name)
    if (size - 1).is_negative or (size - 10**15).is_positive:
        raise InvalidValueError(f"{name} must be a count from 1 to 1e15, got {shown(value)}.")
    return size


@dataclass(frozen=True, eq=False, repr=False)
class WignerEdge(TracyWidom):
    """What `TracyWidom.wigner` gives."""

    _: KW_ONLY
    side: Parameter
    second_order: bool

    _rules: ClassVar[Mapping[str, Rule]] = {"side": _size}

    def _centring(self, one: Any, *sizes: Any) -> tuple[Any, Any]:
        (side,) = sizes
        center, scale = _centring.wigner(side, self.beta, self.second_order, one)
        return center / side ** (one / 2), scale / side ** (one / 2)

    def _draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        (side,) = self._whole_sizes()
        return _extremes.wigner(side, self.beta, count, rng) / side**0.5


@dataclass(frozen=True, eq=False, repr=False)
class WishartEdge(TracyWidom):
    """What `TracyWidom.wishart` gives."""

    _: KW_ONLY
    side: Parameter
    samples: Parameter
    second_order: bool

    _rules: ClassVar[Mapping[str, Rule]] = {"side": _size, "samples": _size}
    _smallest: ClassVar[bool] = False

    def _centring(self, one: Any, *sizes: Any) -> tuple[Any, Any]:
        side, samples = sizes
        formula = _centring.wishart_smallest if self._smallest else _centring.wishart
        center, scale = formula(side, samples, self.beta, self.second_order, one)
        return center / samples, scale / samples

    def _draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        side, samples = self._whole_sizes()
        return _extremes.wishart(side, samples, self.beta, self._smallest, count, rng) / samples


class WishartLowerEdge(WishartEdge):
    """The standard variable grows as the logarithm of the eigenvalue falls."""

    _smallest = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.free_symbols:
            return
        side, samples = self._doubles("smallest", "side", "samples")
        if (abs(samples - side) < 3).any():
            raise InvalidValueError(
                f"smallest=True needs side and samples to differ by at least 3, got {self}. The "
                f"spectrum of a square matrix reaches 0, where the limit is not Tracy–Widom."
            )

    def mean(self) -> Numbers:
        return self._expect("mean", lambda x: x)

    def var(self) -> Numbers:
        mean = self._expect("var", lambda x: x)
        return self._expect("var", lambda x: (x - mean) ** 2)

    def _expect(self, method: str, f: Callable[[np.ndarray], np.ndarray]) -> Any:
        self._require_numbers(method)
        standard, (center, scale) = table(self.beta), self._placement()
        pairs = zip(standard.nodes, standard.weights, strict=True)
        return sum(weight * f(center * np.exp(-s * scale / center)) for s, weight in pairs)

    def _standard(self, x: np.ndarray) -> np.ndarray:
        center, scale = self._placement()
        return -np.log(np.maximum(x, 0) / center) * center / scale

    def _placed(self, s: np.ndarray) -> np.ndarray:
        center, scale = self._placement()
        return center * np.exp(-s * scale / center)

    def _lookup(self, method: str) -> Callable[[np.ndarray], np.ndarray]:
        return super()._lookup(_MIRRORED[method])

    def _pdf(self, x: np.ndarray) -> np.ndarray:
        return super()._pdf(x) * self.center() / np.where(x > 0, x, np.inf)

    def _logpdf(self, x: np.ndarray) -> np.ndarray:
        return super()._logpdf(x) + np.log(self.center()) - np.log(np.where(x > 0, x, np.inf))

    def _displacements(self) -> np.ndarray:
        center, scale = self._placement()
        return np.expm1(-np.multiply.outer(scale / center, table(self.beta).nodes))


@dataclass(frozen=True, eq=False, repr=False)
class LawEdge(TracyWidom):
    """What `TracyWidom.edge` gives."""

    _: KW_ONLY
    law: Law
    side: Parameter
    index: int

    _rules: ClassVar[Mapping[str, Rule]] = {"side": _size}
    _size = 100

    def __post_init__(self) -> None:
        if not isinstance(self.law, Law):
            raise InvalidTypeError(f"law must be a Law, got {shown(self.law)}.")
        object.__setattr__(self, "index", integer(self.index, "index", least=-(10**6)))
        super().__post_init__()
        self._edge  # noqa: B018  (which refuses any other kind of edge)

    @cached_property
    def _edge(self) -> tuple[float, float]:
        return square_root_edge(self.law, self.index)

    @property
    def _sign(self) -> int:
        """The way out of the spectrum."""
        return 1 if self.index % 2 else -1

    def _centring(self, one: Any, *sizes: Any) -> tuple[Any, Any]:
        (side,), (edge, slope) = sizes, self._edge
        return edge + 0 * side, (side * slope) ** (-2 * one / 3)

    def mean(self) -> Numbers | sp.Expr:
        return self.center() + self._sign * self.scale() * table(self.beta).mean

    def _standard(self, x: np.ndarray) -> np.ndarray:
        return self._sign * super()._standard(x)

    def _placed(self, s: np.ndarray) -> np.ndarray:
        return super()._placed(self._sign * s)

    def _lookup(self, method: str) -> Callable[[np.ndarray], np.ndarray]:
        return super()._lookup(method if self._sign > 0 else _MIRRORED[method])

    def _displacements(self) -> np.ndarray:
        return self._sign * super()._displacements()

    def _draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        if self.beta != 1:
            raise InvalidValueError(
                f"a law draws real matrices, so beta must be 1, got {self.beta}."
            )
        (side,) = self._whole_sizes()
        rank = round(side * float(self.law.cdf(self._edge[0]))) - (self._sign > 0)
        return np.array(
            [self.law.eigenvalues(side, rng)[min(rank, side - 1)] for _ in range(count)]
        )

    def _allowance(self, name: str, theory: float, n: int) -> float:
        """With no correction, the error goes like the −1/3 power of the interval's count."""
        mass = np.ptp(self.law.cdf(self.law.edges()[self.index // 2]))
        unit = {"mean": self.std(), "var": self.var()}.get(name, theory)
        return (self._whole_sizes()[0] * mass) ** (-1 / 3) * unit

    def _work(self, n: int) -> float:
        return n * float(self.side) ** 3
