"""Laws whose measures add up: a block-diagonal matrix, and the companion of XXᵀ."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np
import sympy as sp
from scipy.linalg import block_diag

from rmtsym._algebra.eliminate import curves, eliminate
from rmtsym._algebra.numbers import to_rational
from rmtsym._algebra.ring import factored
from rmtsym._core.errors import InvalidValueError
from rmtsym._core.exact import positive
from rmtsym._nodes.leaves import check_weights, counts, merged, point
from rmtsym._nodes.maps import Derived
from rmtsym._nodes.node import M, Node, Printer, Values, Z, call, operands
from rmtsym._numerics.density.images import mixture_table
from rmtsym._numerics.density.support import Support, overlaid
from rmtsym._numerics.density.table import Table
from rmtsym._numerics.explicit import MixtureSolver
from rmtsym._numerics.solver import Solver
from rmtsym._numerics.subordination.functions import MixtureSystem
from rmtsym._numerics.system import LawSystem


class Overlay(Derived):
    """m = Σ w·m_part."""

    nesting = 2

    @property
    @abstractmethod
    def terms(self) -> Sequence[tuple[Node, sp.Expr]]:
        """Each part with its weight."""

    def _weighted(self, tables: Iterable[Mapping[sp.Expr, sp.Expr]]) -> dict[sp.Expr, sp.Expr]:
        pairs = zip(tables, self.terms, strict=True)
        total = merged((x, w * mass) for table, (_, w) in pairs for x, mass in table.items())
        return merged((x, factored(mass)) for x, mass in total.items())

    @cached_property
    def masses(self) -> Mapping[sp.Expr, sp.Expr] | None:
        tables = [part.masses or {} for part, _ in self.terms]
        return self._weighted(tables) if all(tables) else None

    def derived_curve(self) -> sp.Expr:
        *rest, (last, weight) = sorted(self.terms, key=lambda term: bool(term[0].masses))
        share = factored(1 - weight)
        others = (
            rest[0][0]
            if len(rest) == 1
            else MixtureNode(*zip(*((p, w / share) for p, w in rest), strict=True))
        )
        if last.masses:
            own = sp.Add(*(w / (t - Z) for t, w in last.masses.items()))
            return curves(others.curve.xreplace({M: (M - weight * own) / share}), (M, Z))[0]
        own = sp.Dummy("own")
        first = others.curve.xreplace({M: (M - weight * own) / share})
        return eliminate(first, last.curve.xreplace({M: own}), own, (M, Z), self.witness)

    @property
    def degree_bound(self) -> int:
        return prod(part.degree_bound for part, _ in self.terms)

    @property
    def may_be_quadratic(self) -> bool:
        return sum(not part.masses for part, _ in self.terms) <= 1 and super().may_be_quadratic

    def averaged(self, series: Sequence[Sequence[sp.Expr]]) -> list[sp.Expr]:
        """The weighted sum of one list of moments for each part."""
        weights = [weight for _, weight in self.terms]
        columns = list(zip(*series, strict=True))[1:]
        sums = (sp.Add(*(w * v for w, v in zip(weights, c, strict=True))) for c in columns)
        return [sp.S.One, *map(sp.expand, sums)]

    def moments(self, order: int) -> list[sp.Expr]:
        return self.averaged([part.moments(order) for part, _ in self.terms])

    @cached_property
    def singular_points(self) -> Mapping[sp.Expr, sp.Expr]:
        return self._weighted(part.atoms for part, _ in self.terms)

    @cached_property
    def support(self) -> Support:
        return overlaid([part.support for part, _ in self.terms], self._shares)

    @property
    def _shares(self) -> list:
        return [to_rational(weight) for _, weight in self.terms]

    def derived_system(self) -> LawSystem:
        parts = operands(*(part for part, _ in self.terms))
        return MixtureSystem(parts, self._shares, self.support)

    def table_from_operands(self) -> Table | None:
        if len(self.terms) <= 3 or not all(part.is_bounded for part in self.children):
            return None
        tables = [part.table for part, _ in self.terms]
        return mixture_table(tables, self._shares, self.support, self.solver.atoms)

    def solver_in_doubles(self) -> Solver:
        parts = [part.solver for part, _ in self.terms]
        return MixtureSolver(parts, self._shares, self.rational_points)

    def is_non_negative(self) -> bool | None:
        signs = [part.is_non_negative() for part, _ in self.terms]
        return False if False in signs else None if None in signs else True

    @property
    def is_invariant(self) -> bool:
        return False

    @property
    def spectra(self) -> int:
        return max(sum(part.spectra for part, _ in self.terms if not part.masses), 1)


def mixture(parts: Sequence[Node], weights: Sequence[sp.Expr]) -> Node:
    check_weights(weights)
    kept = [(part, w) for part, w in zip(parts, weights, strict=True) if not w.is_zero]
    if len(kept) == 1:
        return kept[0][0]
    node = MixtureNode(*zip(*kept, strict=True))
    return node if node.constant is None else point(node.constant)


@dataclass(frozen=True)
class MixtureNode(Overlay):
    parts: tuple[Node, ...]
    weights: tuple[sp.Expr, ...]

    @property
    def terms(self) -> Sequence[tuple[Node, sp.Expr]]:
        return list(zip(self.parts, self.weights, strict=True))

    @property
    def children(self) -> tuple[Node, ...]:
        return self.parts

    @property
    def parameters(self) -> Iterable[sp.Expr]:
        return self.weights

    def rebuilt(self, values: Values, fresh: bool = False) -> Node:
        parts = [part.rebuilt(values, fresh) for part in self.parts]
        return mixture(parts, [weight.xreplace(values) for weight in self.weights])

    def conditions(self) -> list[sp.Basic]:
        return [weight > 0 for weight in self.weights]

    def _sides(self, n: int) -> list[tuple[Node, int]]:
        sides = counts(np.array(self.weights, dtype=float), n)
        return [(part, int(side)) for part, side in zip(self.parts, sides, strict=True) if side]

    def matrix(self, n: int, rng: np.random.Generator, entries: str) -> np.ndarray:
        return block_diag(*(part.matrix(side, rng, entries) for part, side in self._sides(n)))

    def eigenvalues(self, n: int, rng: np.random.Generator, entries: str) -> np.ndarray:
        return np.concatenate([part.eigenvalues(k, rng, entries) for part, k in self._sides(n)])

    def text(self, show: Printer) -> str:
        lists = [part.text(show) for part in self.parts], map(show, self.weights)
        return call("Mixture", (f"[{', '.join(items)}]" for items in lists), show)


def companion(inner: Node, ratio: sp.Expr) -> Node:
    ratio = positive(ratio, "ratio")
    if ratio == 1:
        return inner
    if not (inner.free_symbols or ratio.free_symbols) and to_rational(ratio) > 1:
        kernel = inner.atoms.get(sp.S.Zero, sp.S.Zero)
        if to_rational(sp.expand(kernel - 1 + 1 / ratio)) < 0:
            raise InvalidValueError(
                f"with ratio = {ratio}, XXᵀ has an atom of at least {1 - 1 / ratio} at 0, but "
                f"{inner} has {kernel}. The ratio is its own side over the companion's."
            )
    node = Companion(inner, ratio)
    return node if node.constant is None else point(node.constant)


@dataclass(frozen=True)
class Companion(Overlay):
    """XᵀX has the eigenvalues of XXᵀ, with zeros added or taken away."""

    inner: Node
    ratio: sp.Expr

    @cached_property
    def terms(self) -> Sequence[tuple[Node, sp.Expr]]:
        return [(self.inner, self.ratio), (point(sp.S.Zero), 1 - self.ratio)]

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.inner,)

    @property
    def parameters(self) -> Iterable[sp.Expr]:
        return (self.ratio,)

    def rebuilt(self, values: Values, fresh: bool = False) -> Node:
        return companion(self.inner.rebuilt(values, fresh), self.ratio.xreplace(values))

    def conditions(self) -> list[sp.Basic]:
        return [self.ratio > 0, self.ratio <= 1]  # above 1 it depends on the atom

    def domain(self) -> list[sp.Expr]:
        return [self.ratio]

    def transitions(self) -> list[sp.Expr]:
        """Above a ratio of 1 the law needs an atom at 0, and may be refused."""
        return [*super().transitions(), self.ratio - 1]

    def eigenvalues(self, n: int, rng: np.random.Generator, entries: str) -> np.ndarray:
        values = self.inner.eigenvalues_at(float(self.ratio) * n, rng, entries)
        kept = values[np.argsort(-np.abs(values))[:n]]
        return np.pad(kept, (0, n - len(kept)))

    def matrix(self, n: int, rng: np.random.Generator, entries: str) -> np.ndarray:
        return np.diag(self.eigenvalues(n, rng, entries))

    def text(self, show: Printer) -> str:
        return self.inner.method("companion", self.ratio, show)
