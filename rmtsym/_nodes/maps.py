"""What functions of one matrix share, and the affine one."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy as sp

from rmtsym._algebra import series
from rmtsym._algebra.eliminate import curves
from rmtsym._algebra.numbers import to_rational
from rmtsym._algebra.ring import factored
from rmtsym._core.errors import ConvergenceError
from rmtsym._core.exact import exact
from rmtsym._core.printing import plain
from rmtsym._nodes.leaves import Atomic, point
from rmtsym._nodes.node import (
    POWER,
    PRODUCT,
    SINGLE,
    SUM,
    M,
    Node,
    Printer,
    Values,
    W,
    Z,
    in_doubles,
    operands,
)
from rmtsym._numerics.density.pushforward import pushforward
from rmtsym._numerics.density.support import Support
from rmtsym._numerics.density.table import Table
from rmtsym._numerics.explicit import AffineSolver, TableSolver
from rmtsym._numerics.newton.solver import CertifiedSolver
from rmtsym._numerics.newton.tabulate import tabulate
from rmtsym._numerics.solver import Solver
from rmtsym._numerics.subordination.convolutions import AffineSystem
from rmtsym._numerics.system import DOUBLE, LawSystem

_PUSHFORWARD_ACCURACY = 1e-10


@dataclass(frozen=True)
class Function(Node):
    """A function of one matrix, which moves its eigenvalues."""

    inner: Node

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.inner,)

    @abstractmethod
    def moved(self, masses: Mapping[sp.Expr, sp.Expr]) -> dict[sp.Expr, sp.Expr]:
        """The images of some atoms."""

    @abstractmethod
    def apply(self, eigenvalues: np.ndarray) -> np.ndarray: ...

    @cached_property
    def masses(self) -> Mapping[sp.Expr, sp.Expr] | None:
        return self.moved(self.inner.masses) if self.inner.masses else None

    @cached_property
    def singular_points(self) -> Mapping[sp.Expr, sp.Expr]:
        return self.moved(self.inner.atoms)

    @property
    def spectra(self) -> int:
        return self.inner.spectra

    def eigenvalues(self, n: int, rng: np.random.Generator, entries: str) -> np.ndarray:
        return self.apply(self.inner.eigenvalues(n, rng, entries))

    def matrix(self, n: int, rng: np.random.Generator, entries: str) -> np.ndarray:
        values, vectors = np.linalg.eigh(self.inner.matrix(n, rng, entries))
        return (vectors * self.apply(values)) @ vectors.conj().T

    def values(self, x: np.ndarray) -> np.ndarray:
        """The function at any points. It may be NaN or infinite at some."""
        return self.apply(x)

    def solver_in_doubles(self) -> Solver:
        """The solver that moves the operand's table through the function."""
        accuracy = max(_PUSHFORWARD_ACCURACY, self.inner.solver.accuracy)

        def table() -> Table:
            images = self.moved(self.inner.atoms).items()
            atoms = {to_rational(x): to_rational(mass) for x, mass in images}
            return pushforward(self.inner.table, self.values, atoms, accuracy)

        return TableSolver(table, accuracy)

    def power_text(self, exponent: sp.Expr | int, show: Printer) -> str:
        base, power = self.inner.operand(show, SINGLE), sp.S(exponent)
        if show is not plain:
            return f"{base}^{{{show(power)}}}"
        return f"{base}**{power}" if power.is_Integer else f"{base}**({plain(power)})"


class Derived(Node):
    """A law whose support follows from its operands'. If they are lists of atoms, so is it."""

    @abstractmethod
    def derived_curve(self) -> sp.Expr: ...

    @abstractmethod
    def derived_system(self) -> LawSystem: ...

    @abstractmethod
    def solver_in_doubles(self) -> Solver:
        """What takes the place of the system if an operand is known in double precision only."""

    @cached_property
    def curve(self) -> sp.Expr:
        return Atomic.of(self.masses.items()).curve if self.masses else self.derived_curve()

    @cached_property
    def system(self) -> LawSystem:
        if self.masses or in_doubles(*self.children):
            return self.solver.leaf
        return self.derived_system()

    @cached_property
    def solver(self) -> Solver:
        if in_doubles(*self.children):
            return self.solver_in_doubles()
        if self.masses:
            return super().solver
        return CertifiedSolver(
            self.system, self.rational_points, support=lambda: self.support, table=self._tabulated
        )

    def _tabulated(self) -> Table:
        with suppress(ConvergenceError):
            if table := self.table_from_operands():
                return table
        return tabulate(self.system, self.solver.singular_points, support=self.support)

    def table_from_operands(self) -> Table | None:
        """The table, if bounded operands give it sooner than a system of many parts does."""
        return None

    @property
    def has_known_support(self) -> bool:
        return True


def affine(inner: Node, scale: sp.Expr, offset: sp.Expr) -> Node:
    """scale·A + offset, in its simplest form."""
    scale, offset = exact(scale, "the factor"), exact(offset, "the offset")
    if isinstance(inner, Affine):
        return affine(inner.inner, scale * inner.scale, scale * inner.offset + offset)
    if scale.free_symbols and scale.has(sp.Add) and factored(scale) == 0:
        scale = sp.S.Zero
    if scale.is_zero or inner.constant is not None:
        return point(scale * (inner.constant or 0) + offset)
    return inner if scale == 1 and offset == 0 else Affine(inner, scale, offset)


@dataclass(frozen=True)
class Affine(Function):
    scale: sp.Expr
    offset: sp.Expr

    @property
    def parameters(self) -> Iterable[sp.Expr]:
        return (self.scale, self.offset)

    def rebuilt(self, values: Values, fresh: bool = False) -> Node:
        scale, offset = (parameter.xreplace(values) for parameter in self.parameters)
        return affine(self.inner.rebuilt(values, fresh), scale, offset)

    def conditions(self) -> list[sp.Basic]:
        return [sp.Ne(self.scale, 0)]

    def moved(self, masses: Mapping[sp.Expr, sp.Expr]) -> dict[sp.Expr, sp.Expr]:
        return {self.scale * x + self.offset: mass for x, mass in masses.items()}

    @cached_property
    def curve(self) -> sp.Expr:
        change = {M: self.scale * M, Z: (Z - self.offset) / self.scale}
        return curves(self.inner.curve.xreplace(change), (M, Z))[0]

    def moments(self, order: int) -> list[sp.Expr]:
        return series.affine_moments(self.inner.moments(order), [self.scale, self.offset])

    def r_transform(self) -> sp.Expr:
        return self.scale * self.inner.r_transform().xreplace({W: self.scale * W}) + self.offset

    def s_transform(self) -> sp.Expr:
        return self.inner.s_transform() / self.scale if self.offset == 0 else super().s_transform()

    @cached_property
    def system(self) -> LawSystem:
        return AffineSystem(operands(self.inner)[0], *map(to_rational, self.parameters))

    @cached_property
    def solver(self) -> Solver:
        scale, offset = map(to_rational, self.parameters)
        moved = AffineSolver(self.inner.solver, scale, offset, self.rational_points)
        if self.inner.solver.max_bits == DOUBLE:
            return moved
        if self.masses or not self.inner.is_bounded:
            return super().solver
        support = (lambda: self.support) if self.has_known_support else None
        return CertifiedSolver(
            self.system, self.rational_points, support=support, table=moved.tabulate
        )

    @cached_property
    def singular_points(self) -> Mapping[sp.Expr, sp.Expr]:
        return self.moved(self.inner.singular_points)

    @property
    def has_known_support(self) -> bool:
        return self.inner.has_known_support

    @cached_property
    def support(self) -> Support:
        return self.inner.support.affine(to_rational(self.scale), to_rational(self.offset))

    def apply(self, eigenvalues: np.ndarray) -> np.ndarray:
        return float(self.scale) * eigenvalues + float(self.offset)

    def is_non_negative(self) -> bool | None:
        if (
            self.scale.is_nonnegative
            and self.offset.is_nonnegative
            and self.inner.is_non_negative()
        ):
            return True
        return super().is_non_negative()

    def matrix(self, n: int, rng: np.random.Generator, entries: str) -> np.ndarray:
        inner = self.inner.matrix(n, rng, entries)
        return float(self.scale) * inner + float(self.offset) * np.eye(n)

    @property
    def binding(self) -> int:  # type: ignore[override]
        return PRODUCT if self.offset == 0 else SUM

    def text(self, show: Printer) -> str:
        factor = f"({show(self.scale)})" if self.scale.is_Add else show(self.scale)
        times = {1: "", -1: "-"}.get(self.scale, factor + ("*" if show is plain else r" \, "))
        scaled = times + self.inner.operand(show, POWER if times else SUM)
        offset = show(self.offset)
        if self.offset == 0:
            return scaled
        return f"{scaled} - {offset[1:].strip()}" if offset[0] == "-" else f"{scaled} + {offset}"
