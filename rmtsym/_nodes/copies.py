"""The free sum and the free product of many copies of one law. Their number may be a symbol."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
import sympy as sp

from rmtsym import ensembles
from rmtsym._algebra import series
from rmtsym._algebra.eliminate import eliminate
from rmtsym._algebra.numbers import to_rational
from rmtsym._algebra.ring import factored
from rmtsym._core.errors import InvalidValueError, NoClosedFormError, TooLargeError
from rmtsym._core.exact import exact
from rmtsym._core.printing import plain
from rmtsym._nodes.convolutions import square_root
from rmtsym._nodes.leaves import Leaf, point
from rmtsym._nodes.maps import affine
from rmtsym._nodes.named import Defined, compression
from rmtsym._nodes.node import SINGLE, M, Node, Printer, Values, Z, operands
from rmtsym._numerics.arithmetic import rational
from rmtsym._numerics.subordination.convolutions import AffineSystem
from rmtsym._numerics.subordination.copies import ProductPowerSystem
from rmtsym._numerics.system import DOUBLE, LawSystem

MAX_COPIES = 10**6
_MAX_EXACT = 8  # factors, up to which the table is certified to round-off
_MAX_DEGREE = 64  # of the equation of a product
_MAX_WORK = 2e12  # multiplications, to draw one matrix
_MAX_DECADES = 200  # of the mean of a product


def _checked_count(copies: Any) -> sp.Expr:
    count = exact(copies, "copies")
    if count.is_integer is False or (count - 1).is_negative:
        raise InvalidValueError(f"copies must be a whole number of at least 1, got {copies}.")
    if count.is_number and count > MAX_COPIES:
        raise TooLargeError(f"copies is {count}, and the limit is {MAX_COPIES}.")
    return count


@dataclass(frozen=True)
class _Copies(Leaf):
    """One new matrix, made of independent copies of another."""

    inner: Node
    copies: sp.Expr

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.inner,)

    @property
    def parameters(self) -> Iterable[sp.Expr]:
        return (self.copies,)

    def rebuilt(self, values: Values, fresh: bool = False) -> Node:
        own = self.inner.rebuilt(values), self.copies.xreplace(values)
        return type(self).checked(*own, **self.kept(fresh))

    def conditions(self) -> list[sp.Basic] | None:
        return [self.copies >= 1, sp.Eq(self.copies, sp.floor(self.copies))]

    def heavy_tails(self, order: int) -> list[int]:
        return self.inner.heavy_tails(order)

    @property
    def is_invariant(self) -> bool:
        return True

    def _matrices(self, n: int, rng: np.random.Generator, entries: str) -> Iterable[np.ndarray]:
        if (work := int(self.copies) * max(n, 100) ** 3) > _MAX_WORK:
            raise TooLargeError(
                f"{self.copies} matrices of side {n} take {work:.0e} multiplications, and the "
                f"limit is {_MAX_WORK:.0e}. Use a smaller n."
            )
        for _ in range(int(self.copies)):
            matrix = self.inner.matrix(n, rng, entries)
            rotation = None if self.inner.is_invariant else ensembles.haar(n, rng)
            yield matrix if rotation is None else rotation @ matrix @ rotation.T

    def text(self, show: Printer) -> str:
        if show is plain:
            return f"{self.name}({self.inner}, copies={plain(self.copies)})"
        sign = r"\boxplus" if self.name == "free_sum" else r"\boxtimes"
        return f"{self.inner.operand(show, SINGLE)}^{{{sign} {show(self.copies)}}}"


@dataclass(frozen=True)
class SumOfCopies(_Copies, Defined):
    """R = L·R_A. It is L times a corner of 1/L of the side (Nica & Speicher 1996)."""

    name = "free_sum"

    @classmethod
    def checked(cls, inner: Node, copies: Any, **tag: int) -> Node:
        count = _checked_count(copies)
        if inner.constant is not None:
            return point(count * inner.constant)
        return cls(inner, count, **tag)

    def define(self) -> Node:
        return affine(compression(self.inner, 1 / self.copies), self.copies, sp.S.Zero)

    def cumulants(self, order: int) -> list[sp.Expr]:
        return [self.copies * cumulant for cumulant in self.inner.cumulants(order)]

    def moments(self, order: int) -> list[sp.Expr]:
        return series.moments_from_cumulants(self.cumulants(order))

    def r_transform(self) -> sp.Expr:
        return self.copies * self.inner.r_transform()

    def matrix(self, n: int, rng: np.random.Generator, entries: str) -> np.ndarray:
        return reduce(np.add, self._matrices(n, rng, entries))


@dataclass(frozen=True)
class ProductOfCopies(_Copies):
    """S = S_Aᴸ: the squared singular values of a product of L matrices, as in a deep network."""

    name = "free_product"

    @classmethod
    def checked(cls, inner: Node, copies: Any, **tag: int) -> Node:
        count = _checked_count(copies)
        if inner.constant is not None:
            return point(inner.constant**count)
        if count == 1:
            return inner.rebuilt({}, fresh=True)
        if inner.is_non_negative() is False:
            raise InvalidValueError(
                f"a product of copies needs a law with no negative eigenvalues, or its spectrum "
                f"need not be real. Got {inner}. Shift it, or square it."
            )
        return cls(inner, count, **tag)

    def conditions(self) -> list[sp.Basic] | None:
        return super().conditions() if self.inner.is_non_negative() else None

    @cached_property
    def curve(self) -> sp.Expr:
        """With ψ = −zm − 1, each copy's argument ω has ωᴸ = z·(1 + 1/ψ)ᴸ⁻¹."""
        if not self.copies.is_Integer:
            raise NoClosedFormError(
                f"the equation of {self} has {self.copies} in an exponent, so it is no polynomial. "
                f"See s_transform(), or give it a value with subs."
            )
        if self.degree_bound > _MAX_DEGREE:
            raise TooLargeError(
                f"the equation of {self} has a degree of about {self.degree_bound}, and the limit "
                f"is {_MAX_DEGREE}. Densities and moments do not need it, and still work."
            )
        omega, others = sp.Dummy("omega"), self.copies - 1
        own = self.inner.curve.xreplace({Z: omega, M: Z * M / omega})
        link = omega**self.copies * (Z * M + 1) ** others - Z * (Z * M) ** others
        return eliminate(own, link, omega, (M, Z), self.witness)

    @property
    def may_be_quadratic(self) -> bool:
        return self.copies == 2 and self.inner.is_quadratic

    @property
    def degree_bound(self) -> int:
        return self.inner.degree_bound * int(self.copies if self.copies.is_Integer else _MAX_DEGREE)

    def moments(self, order: int) -> list[sp.Expr]:
        return series.product_power_moments(self.inner.moments(order), self.copies)

    def s_transform(self) -> sp.Expr:
        mean = factored(self.inner.moments(1)[1])  # so that the base is near 1, off the cut
        return factored(self.inner.s_transform() * mean) ** self.copies / mean**self.copies

    @cached_property
    def system(self) -> LawSystem:
        if self.copies <= _MAX_EXACT:
            return self.witness_system
        system = self._system_of(self.inner.solver.leaf)
        system.max_bits = DOUBLE
        return system

    @property
    def witness_system(self) -> LawSystem:
        return self._system_of(operands(self.inner)[0])

    def _system_of(self, inner: LawSystem) -> LawSystem:
        mean, copies = inner.mean, int(self.copies)
        if not inner.bounded and not self.inner.heavy_tails(1):
            mean = rational(self.inner.numerical_moment(1))
        if abs(copies * np.log10(float(mean))) > _MAX_DECADES:
            raise TooLargeError(
                f"the mean of {self} is 1e{copies * np.log10(float(mean)):+.0f}, and the limit is "
                f"1e±{_MAX_DECADES}. Divide the law by its mean first."
            )
        zero = 0 * mean
        unit = ProductPowerSystem(AffineSystem(inner, 1 / mean, zero), copies)
        return AffineSystem(unit, mean**copies, zero)

    @cached_property
    def singular_points(self) -> Mapping[sp.Expr, sp.Expr]:
        """An eigenspace survives all the copies if it misses less than 1/L of each."""
        excesses = {x: 1 - self.copies * (1 - mass) for x, mass in self.inner.atoms.items()}
        kept = {x**self.copies: mass for x, mass in excesses.items() if to_rational(mass) >= 0}
        return {**kept, sp.S.Zero: self.inner.atoms.get(sp.S.Zero, sp.S.Zero)}

    def is_non_negative(self) -> bool:
        return True

    def _factor(self, n: int, rng: np.random.Generator, entries: str) -> np.ndarray:
        return reduce(np.matmul, map(square_root, self._matrices(n, rng, entries)))

    def matrix(self, n: int, rng: np.random.Generator, entries: str) -> np.ndarray:
        factor = self._factor(n, rng, entries)
        return factor @ factor.conj().T

    def eigenvalues(self, n: int, rng: np.random.Generator, entries: str) -> np.ndarray:
        """The squared singular values of the factor, which reach twice as many decades down."""
        return np.linalg.svd(self._factor(n, rng, entries), compute_uv=False) ** 2
