"""The Dyson equation of a pencil at its actual sides, with deterministic blocks kept whole."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np

from rmtsym._numerics.second_order.blocks import Layout, Stacks, inner_products

_FAR, _STEPS, _ITERATIONS = (
    1e24,
    200,
    8,
)  # the first η; the steps down from it, and Newton's in each
_SETTLED = 1e-7  # a relative step, after which one more leaves round-off


class Edge(NamedTuple):
    """The pencil has −weight·X at (row, column), where X is a variant of one Gaussian matrix."""

    row: int
    column: int
    weight: float
    matrix: int
    is_complex: bool
    transposed: bool
    conjugated: bool

    def changed(self, transposed: bool, conjugated: bool) -> Edge:
        """The same edge in the pencil's transpose, conjugate or adjoint."""
        ends = (self.column, self.row) if transposed else (self.row, self.column)
        flags = self.transposed != transposed, self.is_complex and self.conjugated != conjugated
        return Edge(*ends, self.weight, self.matrix, self.is_complex, *flags)

    @property
    def letter(self) -> tuple[int, bool, bool]:
        return self.matrix, self.transposed, self.conjugated


class Pairs(NamedTuple):
    """Of an edge e of one pencil and an edge f of another, whose entries are conjugates."""

    rows: np.ndarray  # that of e, and then that of f
    columns: np.ndarray
    weights: np.ndarray
    edges: list[tuple[int, int]]

    @classmethod
    def of(cls, first: Sequence[Edge], second: Sequence[Edge]) -> Pairs:
        both = product(enumerate(first), enumerate(second))
        found = [
            (j, k, e, f) for (j, e), (k, f) in both if e.changed(False, True).letter == f.letter
        ]
        ends = (
            np.array([(e.row, f.row, e.column, f.column) for *_, e, f in found], int)
            .reshape(-1, 4)
            .T
        )
        weights = np.array([e.weight * f.weight for *_, e, f in found])
        return cls(ends[:2], ends[2:], weights, [(j, k) for j, k, *_ in found])

    def ladder(self, products: np.ndarray) -> np.ndarray:
        """T, which takes one rung of a ladder between the two pencils to the next."""
        (e, f), (next_e, next_f) = self.columns[:, :, None], self.rows
        return self.weights[:, None] * products[e, next_e, f, next_f]


@dataclass(frozen=True)
class Dyson:
    """G = (constant + fixed − Σ)⁻¹. Each pair of X and Xᴴ adds one unknown to Σ."""

    layout: Layout
    constant: np.ndarray
    fixed: list[tuple[int, int, np.ndarray]]
    edges: list[Edge]
    loops: list[int]  # the rows that define inverses

    @cached_property
    def _pairs(self) -> Pairs:
        return Pairs.of(self.edges, [e.changed(True, False) for e in self.edges])

    def _scalars(self, unknowns: np.ndarray) -> np.ndarray:
        found = np.zeros(self.constant.shape, unknowns.dtype)
        np.add.at(found, tuple(self._pairs.rows), unknowns)
        return found

    def matrix(self, unknowns: np.ndarray, eta: float = 0) -> Stacks:
        ridge = 1j * eta * np.diag(np.isin(range(self.layout.size), self.loops)) if eta else 0
        scalars = self.constant + ridge - self._scalars(unknowns)
        pairs = zip(self.layout.scalars(scalars), self.layout.arrays(self.fixed), strict=True)
        return [a + b for a, b in pairs]

    def _image(self, g: Stacks) -> np.ndarray:
        return self._pairs.weights * self.layout.traces(g)[tuple(self._pairs.columns)]

    def _stiffness(self, g: Stacks) -> np.ndarray:
        """1 less the Jacobian of the fixed-point map."""
        ladder = self._pairs.ladder(inner_products(self.layout, g, self.layout, [s.mT for s in g]))
        return np.eye(len(ladder)) - ladder

    def newton(self, unknowns: np.ndarray, eta: float = 0) -> Solution | None:
        """The solution near a start, if Newton's method finds one and it is the physical one."""
        is_settled = False
        with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
            for _ in range(_ITERATIONS + 8 * (not eta)):
                g = [np.linalg.inv(stack) for stack in self.matrix(unknowns, eta)]
                if is_settled:
                    found = Solution(self, unknowns, g)
                    return found if found.radius < 1 else None
                step = np.linalg.solve(self._stiffness(g), self._image(g) - unknowns)
                unknowns = unknowns + step
                sizes = np.abs(unknowns) + 1e-4 * np.abs(unknowns).max(initial=0)
                is_settled = bool((np.abs(step) <= (1e-3 if eta else _SETTLED) * sizes).all())
        return None

    def solved(self) -> Solution | None:
        """By adding iη to each inverted matrix, and lowering η to 0."""
        eta, ratio = _FAR * bool(self.loops), 1e-3
        found = self.newton(np.zeros(len(self._pairs.weights)), eta)
        for _ in range(_STEPS * bool(self.loops)):
            if found is None or ratio > 0.95:
                return None
            if (lower := self.newton(found.unknowns, eta * ratio)) is None:
                ratio **= 0.5
                continue
            change = np.abs(lower.unknowns - found.unknowns) - 1e-2 * np.abs(lower.unknowns)
            is_level = change.max(initial=0) <= 1e-9 * np.abs(lower.unknowns).max(initial=0)
            if is_level and (last := self.newton(lower.unknowns.real)):
                return last
            found, eta, ratio = lower, eta * ratio, max(ratio**1.5, 1e-4)
        return None if self.loops else found

    def slope(self, g: Stacks, place: tuple[int, int]) -> Stacks:
        """How G moves as an identity is added to the pencil at some place."""

        def response(change: np.ndarray) -> Stacks:
            return [-a @ b @ a for a, b in zip(g, self.layout.scalars(change), strict=True)]

        source = np.zeros(self.constant.shape)
        source[place] = 1
        moves = np.linalg.solve(self._stiffness(g), self._image(response(source)))
        return response(source - self._scalars(moves))


@dataclass(frozen=True)
class Solution:
    equation: Dyson
    unknowns: np.ndarray
    g: Stacks

    @cached_property
    def radius(self) -> float:
        """That of the ladder against the conjugate pencil. It is below 1 on the physical branch
        alone, and tends to 1 at an edge of the spectrum."""
        layout, edges = self.equation.layout, self.equation.edges
        pairs = Pairs.of(edges, [e.changed(False, True) for e in edges])
        ladder = pairs.ladder(inner_products(layout, self.g, layout, [s.conj() for s in self.g]))
        return float(np.abs(np.linalg.eigvals(ladder)).max(initial=0))

    @property
    def log_determinant(self) -> float:
        """The limit of log|det| of the pencil."""
        own = self.equation
        energy = (own._scalars(self.unknowns) * own.layout.traces(self.g).T).sum()
        return own.layout.log_determinant(own.matrix(self.unknowns)) + energy / 2
