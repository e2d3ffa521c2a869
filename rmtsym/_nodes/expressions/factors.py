"""The kinds of matrix that a word may hold: one class for each."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np
import sympy as sp

from rmtsym import ensembles
from rmtsym._algebra.words import Letter
from rmtsym._core.errors import InvalidValueError, TooLargeError
from rmtsym._core.sampling import ENTRIES, MAX_SIDE
from rmtsym._nodes.node import Node, Values

Given = Mapping[Letter, np.ndarray]  # each deterministic letter's array


class Side(NamedTuple):
    """A number of rows or of columns: a share of a large N, or a finite number such as 1."""

    size: sp.Expr
    is_finite: bool = False

    @property
    def is_scalar(self) -> bool:
        return self.is_finite and self.size == 1


@dataclass(frozen=True)
class Factor(ABC):
    """One matrix. Its sides are shares of a large N, except those that are ``finite``.

    An expression at its actual sizes has N = 1.
    """

    rows: sp.Expr
    columns: sp.Expr
    law: Node | None = None  # the spectrum of a symmetric matrix that is free from all others
    finite: tuple[bool, bool] = field(default=(False, False), kw_only=True)

    is_symmetric: ClassVar[bool] = False
    is_random: ClassVar[bool] = True
    is_orthogonal: ClassVar[bool] = False

    @property
    def free_symbols(self) -> frozenset[sp.Symbol]:
        own = self.rows.free_symbols | self.columns.free_symbols
        return frozenset(own) | (self.law.free_symbols if self.law else frozenset())

    def rebuilt(self, values: Values, fresh: bool = False) -> Self:
        rows, columns = (side.xreplace(values) for side in (self.rows, self.columns))
        if any(side.is_positive is False or side.is_finite is False for side in (rows, columns)):
            raise InvalidValueError(
                f"the ratios must make every dimension positive, got {dict(values)}."
            )
        law = self.law and self.law.rebuilt(values, fresh)
        return replace(self, rows=rows, columns=columns, law=law)

    def sides(self, transposed: bool = False) -> tuple[Side, Side]:
        rows, columns = map(Side, (self.rows, self.columns), self.finite)
        return (columns, rows) if transposed else (rows, columns)

    def shape(self, scale: float) -> tuple[int, int]:
        """The shape of one draw, with N = ``scale``."""
        rows, columns = (
            int(size) if is_finite else max(round(scale * float(size)), 1)
            for size, is_finite in self.sides()
        )
        if max(rows, columns) > MAX_SIDE * 50 or rows * columns > MAX_SIDE**2 // 2:
            raise TooLargeError(
                f"this needs a {rows} × {columns} matrix, and the limit is "
                f"{MAX_SIDE**2 // 2:.0e} entries. Use a smaller n."
            )
        return rows, columns

    def pairs(self, first: Letter, second: Letter) -> bool:
        """Whether two uses of this matrix can be averaged together, as X and Xᵀ are in E[XGXᵀ]."""
        return self.is_symmetric or first.transposed != second.transposed

    @abstractmethod
    def draw(self, scale: float, rng: np.random.Generator, entries: str) -> np.ndarray:
        """One matrix, with N = ``scale``."""


@dataclass(frozen=True)
class GaussianFactor(Factor):
    """Independent entries of variance 1/N."""

    def draw(self, scale: float, rng: np.random.Generator, entries: str) -> np.ndarray:
        return ENTRIES[entries](rng, self.shape(scale)) / np.sqrt(scale)


@dataclass(frozen=True)
class HaarFactor(Factor):
    """A uniformly random orthogonal matrix."""

    is_orthogonal = True

    def draw(self, scale: float, rng: np.random.Generator, entries: str) -> np.ndarray:
        return ensembles.haar(self.shape(scale)[0], rng)


@dataclass(frozen=True)
class InvariantFactor(Factor):
    """A symmetric matrix with the spectrum ``law``, and with random eigenvectors."""

    is_symmetric = True

    def draw(self, scale: float, rng: np.random.Generator, entries: str) -> np.ndarray:
        """The matrix, which `drawn` rotates if its law leaves that to be done."""
        assert self.law is not None
        return self.law.matrix(self.shape(scale)[0], rng, entries)


@dataclass(frozen=True)
class DeterministicFactor(Factor):
    """Any matrix or vector that the user gives as an array."""

    is_random = False

    def draw(self, scale: float, rng: np.random.Generator, entries: str) -> np.ndarray:
        """Nothing, as the letters of this matrix are given."""
        return np.zeros((0, 0))


@dataclass(frozen=True)
class SymmetricFactor(DeterministicFactor):
    """A deterministic matrix that equals its transpose."""

    is_symmetric = True


@dataclass(frozen=True)
class CovarianceFactor(SymmetricFactor):
    """A deterministic, symmetric matrix with no negative eigenvalues."""


def drawn(
    factors: Sequence[Factor], scale: float, rng: np.random.Generator, entries: str, given: Given
) -> list[np.ndarray]:
    """A matrix for each factor. Of those that prefer some axes, only the first may keep them."""
    matrices, may_keep_axes = [], not given
    for factor in factors:
        matrix = factor.draw(scale, rng, entries)
        if factor.law and not factor.law.is_invariant:
            if not may_keep_axes:
                rotation = ensembles.haar(len(matrix), rng)
                matrix = rotation @ matrix @ rotation.T
            may_keep_axes = False
        matrices.append(matrix)
    return matrices
