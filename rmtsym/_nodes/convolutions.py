"""Free sums and products."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from operator import add, mul

import numpy as np
import sympy as sp

from rmtsym import ensembles
from rmtsym._algebra import series
from rmtsym._algebra.eliminate import curves, eliminate, resultant
from rmtsym._algebra.numbers import BITS, to_rational
from rmtsym._core.errors import InvalidValueError, TooLargeError
from rmtsym._core.printing import plain
from rmtsym._nodes.maps import affine
from rmtsym._nodes.node import POWER, PRODUCT, SUM, M, Node, Printer, Values, Z, operands
from rmtsym._numerics.subordination.convolutions import ProductSystem, SumSystem

MAX_LEAVES = 64


def free_sum(left: Node, right: Node) -> Node:
    if right.constant is not None:
        return affine(left, sp.S.One, right.constant)
    if left.constant is not None:
        return affine(right, sp.S.One, left.constant)
    return Sum(left, right)


def free_product(left: Node, right: Node) -> Node:
    if right.is_non_negative() is False and left.is_non_negative() is False:
        raise InvalidValueError(
            f"A @ B needs one side with no negative eigenvalues, or its spectrum need not be real. "
            f"Got A = {left} and B = {right}. Shift one side, or write "
            f"-((-A) @ B) if A has no positive eigenvalues."
        )
    if right.constant is not None:
        return affine(left, right.constant, sp.S.Zero)
    if left.constant is not None:
        return affine(right, left.constant, sp.S.Zero)
    return Product(left, right)


@dataclass(frozen=True)
class _Convolution(Node):
    left: Node
    right: Node

    def __post_init__(self) -> None:
        if self.left.tags & self.right.tags:
            raise InvalidValueError(
                f"the operands {self.left} and {self.right} share a random "
                f"matrix, so they are not free. For twice one matrix write 2*A, and for two "
                f"independent ones A + A.copy() or A @ A.copy()."
            )
        if len(self.tags) > MAX_LEAVES:
            raise TooLargeError(
                f"this law is made of {len(self.tags)} matrices, and the limit is {MAX_LEAVES}. "
                f"For many copies of one law, pass copies= to free_sum or free_product."
            )

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.left, self.right)

    @abstractmethod
    def _subordination(self, omega: sp.Symbol) -> tuple[Values, Values]:
        """Each side's M and Z, in terms of the result's and of the left side's argument."""

    @property
    def _system_in_omega(self) -> tuple[sp.Expr, sp.Expr, sp.Symbol]:
        omega = sp.Dummy("omega")
        left, right = self._subordination(omega)
        return self.left.curve.xreplace(left), self.right.curve.xreplace(right), omega

    @cached_property
    def curve(self) -> sp.Expr:
        return eliminate(*self._system_in_omega, (M, Z), self.witness)

    @cached_property
    def spurious_factors(self) -> list[sp.Expr]:
        """The resultant's spurious factors."""
        return [f for f in curves(resultant(*self._system_in_omega), (M, Z)) if f != self.curve]

    @property
    def may_be_quadratic(self) -> bool:
        # Each side must be quadratic too, and then the elimination is quick.
        return all(child.is_quadratic for child in self.children)

    def heavy_tails(self, order: int) -> list[int]:
        """A moment that both sides have is finite, which spares the table."""
        is_light = not any(child.heavy_tails(order) for child in self.children)
        return [] if is_light else super().heavy_tails(order)

    def _collisions(self, combine: Callable[[sp.Expr, sp.Expr], sp.Expr]) -> dict[sp.Expr, sp.Expr]:
        """Two eigenspaces must meet if their shares add up to more than 1.

        At exactly 1 they leave a hard edge (Bercovici & Voiculescu 1998; Belinschi 2003).
        """
        found = {}
        for heavy, other in (self.children, self.children[::-1]):
            for x, weight in heavy.atoms.items() if other.atoms else ():
                for y, mass in other.atoms.items() if to_rational(weight) * 3 > 1 else ():
                    excess = weight + mass - 1
                    if to_rational(excess) * 2 ** (BITS - 100) > -1:
                        found[sp.expand(combine(x, y))] = excess
        return found

    def _matrices(
        self, n: int, rng: np.random.Generator, entries: str
    ) -> tuple[np.ndarray, np.ndarray]:
        """The two sides, rotated against each other if they would not be free otherwise."""
        left, right = (child.matrix(n, rng, entries) for child in self.children)
        if not (self.left.is_invariant or self.right.is_invariant):
            rotation = ensembles.haar(n, rng)
            right = rotation @ right @ rotation.T
        return left, right


@dataclass(frozen=True)
class Sum(_Convolution):
    """A + B: R-transforms add (Voiculescu 1986)."""

    def rebuilt(self, values: Values, fresh: bool = False) -> Node:
        return free_sum(*(child.rebuilt(values, fresh) for child in self.children))

    def _subordination(self, omega: sp.Symbol) -> tuple[Values, Values]:
        return {Z: omega}, {Z: Z - omega - 1 / M}

    def cumulants(self, order: int) -> list[sp.Expr]:
        return list(map(add, self.left.cumulants(order), self.right.cumulants(order)))

    def r_transform(self) -> sp.Expr:
        return self.left.r_transform() + self.right.r_transform()

    @cached_property
    def system(self) -> SumSystem:
        return SumSystem(*operands(*self.children))

    @cached_property
    def singular_points(self) -> Mapping[sp.Expr, sp.Expr]:
        return self._collisions(add)

    def is_non_negative(self) -> bool | None:
        if all(child.is_non_negative() for child in self.children):
            return True
        return super().is_non_negative()

    def matrix(self, n: int, rng: np.random.Generator, entries: str) -> np.ndarray:
        return add(*self._matrices(n, rng, entries))

    binding = SUM

    def text(self, show: Printer) -> str:
        left, right = self.left.text(show), self.right.operand(show, PRODUCT)
        if show is plain:
            return f"{left} - {right[1:]}" if right[0] == "-" else f"{left} + {right}"
        return rf"{left} \boxplus " + (f"({right})" if right[0] == "-" else right)


@dataclass(frozen=True)
class Product(_Convolution):
    """P^½ A P^½, where P is a non-negative side: S-transforms multiply (Voiculescu 1987)."""

    def rebuilt(self, values: Values, fresh: bool = False) -> Node:
        return free_product(*(child.rebuilt(values, fresh) for child in self.children))

    def conditions(self) -> list[sp.Basic] | None:
        return [] if self.right.is_non_negative() or self.left.is_non_negative() else None

    def _subordination(self, omega: sp.Symbol) -> tuple[Values, Values]:
        other = Z**2 * M / ((Z * M + 1) * omega)
        return {Z: omega, M: Z * M / omega}, {Z: other, M: Z * M / other}

    def moments(self, order: int) -> list[sp.Expr]:
        # A matrix with symbols tends to have far shorter cumulants than moments.
        other, side = sorted(self.children, key=lambda child: len(child.free_symbols))
        return series.product_moments(side.cumulants(order), other.moments(order))

    def s_transform(self) -> sp.Expr:
        return self.left.s_transform() * self.right.s_transform()

    @cached_property
    def system(self) -> ProductSystem:
        order = 1 if self.right.is_non_negative() else -1
        return ProductSystem(*operands(*self.children[::order]))

    @cached_property
    def singular_points(self) -> Mapping[sp.Expr, sp.Expr]:
        kernels = (child.atoms.get(sp.S.Zero, sp.S.Zero) for child in self.children)
        return {**self._collisions(mul), sp.S.Zero: max(kernels, key=to_rational)}

    def is_non_negative(self) -> bool | None:
        if all(child.is_non_negative() for child in self.children):
            return True
        return super().is_non_negative()

    def matrix(self, n: int, rng: np.random.Generator, entries: str) -> np.ndarray:
        order = 1 if self.left.is_non_negative() else -1
        positive, other = self._matrices(n, rng, entries)[::order]
        root = square_root(positive)
        return root @ other @ root

    binding = PRODUCT

    def text(self, show: Printer) -> str:
        left = self.left.operand(show, PRODUCT if isinstance(self.left, Product) else POWER)
        times = "@" if show is plain else r"\boxtimes"
        return f"{left} {times} {self.right.operand(show, POWER)}"


def square_root(matrix: np.ndarray) -> np.ndarray:
    """Eigenvalues below 0, from round-off or from the finite size, count as 0."""
    if np.count_nonzero(matrix) == np.count_nonzero(np.diag(matrix)):
        return np.diag(np.sqrt(np.maximum(np.diag(matrix), 0)))
    values, vectors = np.linalg.eigh(matrix)
    values[values < 8 * np.finfo(float).eps * values[-1]] = 0
    return (vectors * np.sqrt(values)) @ vectors.conj().T
