"""Laws that are defined as compositions of others, and have their own names and matrices."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
import sympy as sp
from scipy.linalg import cholesky, qr, solve_triangular

from rmtsym import ensembles
from rmtsym._algebra.eliminate import curves
from rmtsym._algebra.numbers import to_rational
from rmtsym._core.errors import InvalidValueError, TooLargeError
from rmtsym._core.exact import exact, integer, positive
from rmtsym._core.sampling import ENTRIES
from rmtsym._nodes.convolutions import MAX_LEAVES, free_product, free_sum
from rmtsym._nodes.leaves import Atomic, Leaf, Wishart, interval, point
from rmtsym._nodes.maps import affine
from rmtsym._nodes.mixtures import Companion, companion
from rmtsym._nodes.node import M, Node, Printer, Values, W, Z, call, in_doubles, operands
from rmtsym._numerics.density.support import Support
from rmtsym._numerics.newton.doubles import solver_of
from rmtsym._numerics.solver import Solver
from rmtsym._numerics.subordination.compression import CornerSystem, PoissonSystem
from rmtsym._numerics.system import LawSystem

_MAX_ENTRIES = 4 * 10**8


class Defined(Node):
    """Whatever a subclass does not say, its definition does."""

    nesting = 3

    @abstractmethod
    def define(self) -> Node: ...

    @cached_property
    def definition(self) -> Node:
        return self.define()

    @property
    def curve(self) -> sp.Expr:
        return self.definition.curve

    @property
    def degree_bound(self) -> int:
        return self.definition.degree_bound

    @property
    def may_be_quadratic(self) -> bool:
        return self.definition.may_be_quadratic

    @property
    def has_regimes(self) -> bool:
        return self.definition.has_regimes

    def transitions(self) -> list[sp.Expr]:
        return self.definition.transitions()

    def moments(self, order: int) -> list[sp.Expr]:
        return self.definition.moments(order)

    def r_transform(self) -> sp.Expr:
        return self.definition.r_transform()

    def s_transform(self) -> sp.Expr:
        return self.definition.s_transform()

    @property
    def system(self) -> LawSystem:
        return self.definition.system

    @property
    def singular_points(self) -> Mapping[sp.Expr, sp.Expr]:
        return self.definition.singular_points

    @property
    def has_known_support(self) -> bool:
        return self.definition.has_known_support

    @cached_property
    def support(self) -> Support:
        return self.definition.support

    @cached_property
    def solver(self) -> Solver:
        return self.definition.solver

    def is_non_negative(self) -> bool | None:
        return self.definition.is_non_negative()

    def matrix(self, n: int, rng: np.random.Generator, entries: str) -> np.ndarray:
        return self.definition.matrix(n, rng, entries)


class _Trimmed(Defined):
    """A free product less some of its zeros, which has a better system than its definition's."""

    @abstractmethod
    def own_system(self, support: Support | None) -> LawSystem: ...

    @cached_property
    def system(self) -> LawSystem:
        if not isinstance(self.definition, Companion):
            return self.definition.system
        return self.own_system(self.support if self.has_known_support else None)

    @cached_property
    def solver(self) -> Solver:
        if not isinstance(self.definition, Companion):
            return self.definition.solver
        support = (lambda: self.support) if self.has_known_support else None
        return solver_of(self.system, self.rational_points, support)

    @property
    def has_known_support(self) -> bool:
        return self.definition.has_known_support and not in_doubles(*self.children)

    @cached_property
    def support(self) -> Support:
        return self.definition.support if self.has_known_support else self.table.support


def _coin(values: tuple[int, int], share: sp.Expr = sp.S.Half) -> Node:
    """Two values, with the share of the second."""
    return Atomic.checked([*map(sp.Integer, values)], [1 - share, share])


def _spectrum(
    node: Node, side: float, n: int, rng: np.random.Generator, entries: str
) -> np.ndarray:
    """The eigenvalues of a matrix that an n-row one will be made from."""
    if side * n > _MAX_ENTRIES:
        raise TooLargeError(
            f"n = {n} needs {side * n:.1e} random entries for this law, and the limit is "
            f"{_MAX_ENTRIES:.0e}. Use a smaller n."
        )
    return node.eigenvalues_at(side, rng, entries)


def compression(inner: Node, fraction: sp.Expr) -> Node:
    fraction = positive(fraction, "fraction")
    if (fraction - 1).is_positive:
        raise InvalidValueError(
            f"fraction must be at most 1, got {fraction}. It is the corner's side over the whole."
        )
    return inner if fraction == 1 or inner.constant is not None else Compression(inner, fraction)


@dataclass(frozen=True)
class Compression(_Trimmed):
    """A corner of a rotated matrix: R(w) = R_A(fraction·w) (Nica & Speicher 1996)."""

    inner: Node
    fraction: sp.Expr

    def define(self) -> Node:
        projected = free_product(self.inner, _coin((0, 1), self.fraction))
        return companion(projected, 1 / self.fraction)

    def own_system(self, support: Support | None) -> LawSystem:
        return CornerSystem(operands(self.inner)[0], to_rational(self.fraction), support)

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.inner,)

    @property
    def parameters(self) -> Iterable[sp.Expr]:
        return (self.fraction,)

    def rebuilt(self, values: Values, fresh: bool = False) -> Node:
        return compression(self.inner.rebuilt(values, fresh), self.fraction.xreplace(values))

    def conditions(self) -> list[sp.Basic]:
        return [self.fraction > 0, self.fraction < 1]

    @cached_property
    def curve(self) -> sp.Expr:
        change = {M: self.fraction * M, Z: Z - (1 / self.fraction - 1) / M}
        return curves(self.inner.curve.xreplace(change), (M, Z))[0]

    def r_transform(self) -> sp.Expr:
        return self.inner.r_transform().xreplace({W: self.fraction * W})

    def s_transform(self) -> sp.Expr:
        return self.inner.s_transform().xreplace({W: self.fraction * W})

    def is_non_negative(self) -> bool | None:
        return self.inner.is_non_negative() or Node.is_non_negative(self)

    @property
    def is_invariant(self) -> bool:
        return True

    def matrix(self, n: int, rng: np.random.Generator, entries: str) -> np.ndarray:
        values = _spectrum(self.inner, n / float(self.fraction), n, rng, entries)
        frame, triangle = qr(rng.standard_normal((len(values), n)), mode="economic")
        frame *= np.sign(np.diag(triangle))
        return (frame.T * values) @ frame

    def text(self, show: Printer) -> str:
        return self.inner.method("compress", self.fraction, show)


@dataclass(frozen=True)
class ArcsineNode(Defined, Leaf):
    """The arcsine law: the sum of two free symmetries, moved onto [a, b]."""

    name = "Arcsine"
    a: sp.Expr
    b: sp.Expr

    @classmethod
    def checked(cls, a: Any, b: Any, **tag: int) -> Node:
        return cls(*interval(a, b), **tag)

    def define(self) -> Node:
        both = free_sum(_coin((-1, 1)), _coin((-1, 1)))
        return affine(both, (self.b - self.a) / 4, (self.a + self.b) / 2)

    def conditions(self) -> list[sp.Basic]:
        return [self.b - self.a > 0]

    @property
    def is_invariant(self) -> bool:
        return False


@dataclass(frozen=True)
class KestenMcKayNode(Defined, Leaf):
    """Kesten–McKay: the sum of ``degree`` free symmetries, or a multiple of a corner of one."""

    name = "KestenMcKay"
    degree: sp.Expr

    @classmethod
    def checked(cls, degree: Any, **tag: int) -> Node:
        if ((number := exact(degree, "degree")) - 2).is_negative:
            raise InvalidValueError(f"degree must be at least 2, got {degree}.")
        return cls(number, **tag)

    def define(self) -> Node:
        return affine(compression(_coin((-1, 1)), 1 / self.degree), self.degree, sp.S.Zero)

    def conditions(self) -> list[sp.Basic]:
        return [self.degree > 0, self.degree >= 2]


@dataclass(frozen=True)
class WachterNode(Defined, Leaf):
    """Wachter: a corner of the projection onto the first of two groups of samples."""

    name = "Wachter"
    ratio1: sp.Expr
    ratio2: sp.Expr

    @classmethod
    def checked(cls, ratio1: Any, ratio2: Any, **tag: int) -> Node:
        node = cls(positive(ratio1, "ratio1"), positive(ratio2, "ratio2"), **tag)
        if (node._samples - 1).is_negative:
            raise InvalidValueError(
                f"1/ratio1 + 1/ratio2 must be at least 1, or W₁ + W₂ is singular. Got the ratios "
                f"{ratio1} and {ratio2}. Use more samples."
            )
        return node

    @property
    def _samples(self) -> sp.Expr:
        return 1 / self.ratio1 + 1 / self.ratio2

    def define(self) -> Node:
        total = self.ratio1 + self.ratio2
        return compression(_coin((0, 1), self.ratio2 / total), self.ratio1 * self.ratio2 / total)

    def conditions(self) -> list[sp.Basic]:
        return [self.ratio1 > 0, self.ratio2 > 0, self._samples > 1]

    def matrix(self, n: int, rng: np.random.Generator, entries: str) -> np.ndarray:
        """L⁻¹W₁L⁻ᵀ, where LLᵀ = W₁ + W₂. With few samples that sum is ill conditioned."""
        if self._samples < 4:
            sides = [round(float(n / ratio)) for ratio in (self.ratio1, self._samples**-1)]
            rows = qr(ENTRIES[entries](rng, (sides[1], n)), mode="economic")[0][: sides[0]]
            return rows.T @ rows
        first, second = (
            ensembles.wishart(n, ratio, rng, entries=entries) / float(ratio)
            for ratio in self.parameters
        )
        factor = cholesky(first + second, lower=True)
        return solve_triangular(factor, solve_triangular(factor, first, lower=True).T, lower=True)


@dataclass(frozen=True)
class FussCatalanNode(Defined, Leaf):
    """Fuss–Catalan: the product of ``order`` square Wishart matrices."""

    name = "FussCatalan"
    order: sp.Expr

    @classmethod
    def checked(cls, order: Any, **tag: int) -> Node:
        if (count := integer(order, "order", least=1)) > MAX_LEAVES:
            raise TooLargeError(f"order is {count}, and the limit is {MAX_LEAVES}.")
        return cls(sp.Integer(count), **tag)

    def define(self) -> Node:
        return reduce(free_product, (Wishart.checked(1, 1) for _ in range(self.order)))


@dataclass(frozen=True)
class CompoundPoisson(_Trimmed, Leaf):
    """X·T·Xᵀ/n, for an n × (rate·n) matrix X. Its free cumulants are rate times T's moments."""

    rate: sp.Expr
    jumps: Node

    @classmethod
    def checked(cls, rate: Any, jumps: Node, **tag: int) -> Node:
        rate = positive(rate, "rate")
        return point(sp.S.Zero) if jumps.constant == 0 else cls(rate, jumps, **tag)

    def define(self) -> Node:
        return companion(free_product(self.jumps, Wishart.checked(self.rate, 1)), self.rate)

    def own_system(self, support: Support | None) -> LawSystem:
        return PoissonSystem(operands(self.jumps)[0], to_rational(self.rate), support)

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.jumps,)

    @property
    def parameters(self) -> Iterable[sp.Expr]:
        return (self.rate,)

    def rebuilt(self, values: Values, fresh: bool = False) -> Node:
        jumps = self.jumps.rebuilt(values)
        return self.checked(self.rate.xreplace(values), jumps, **self.kept(fresh))

    def conditions(self) -> list[sp.Basic]:
        return [self.rate > 0]

    def is_non_negative(self) -> bool | None:
        return self.jumps.is_non_negative() or super().is_non_negative()

    def r_transform(self) -> sp.Expr:
        if not self.jumps.masses:
            return super().r_transform()
        return sp.Add(*(self.rate * p * t / (1 - t * W) for t, p in self.jumps.masses.items()))

    @property
    def is_invariant(self) -> bool:
        return True

    def matrix(self, n: int, rng: np.random.Generator, entries: str) -> np.ndarray:
        jumps = _spectrum(self.jumps, n * float(self.rate), n, rng, entries)
        x = ENTRIES[entries](rng, (n, len(jumps)))
        return (x * jumps) @ x.T / n

    def text(self, show: Printer) -> str:
        return call("CompoundFreePoisson", [show(self.rate), self.jumps.text(show)], show)
