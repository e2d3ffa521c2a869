"""The kinds of matrix that a word may hold: one class for each."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import sympy as sp

from rmtsym import ensembles
from rmtsym._algebra import words
from rmtsym._algebra.words import Letter, Side, Word
from rmtsym._core.errors import InvalidValueError, TooLargeError
from rmtsym._core.sampling import ENTRIES, MAX_SIDE
from rmtsym._nodes.node import Node, Values

Given = Mapping[Letter, np.ndarray]  # each deterministic letter's array


@dataclass(frozen=True)
class Factor(ABC):
    """One matrix. Its sides are shares of a large N, except those that are ``finite``.

    An expression at its actual sizes has N = 1.
    """

    rows: sp.Expr
    columns: sp.Expr
    law: Node | None = None  # the spectrum of a symmetric matrix that is free from all others
    finite: tuple[bool, bool] = field(default=(False, False), kw_only=True)
    is_complex: bool = field(default=False, kw_only=True)
    twin: int | None = field(default=None, kw_only=True)  # the factor whose conjugate this is

    grows: ClassVar[bool] = False  # whether its norm is of the order of √N before it is normalised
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
        rows, columns = (side.at(scale) for side in self.sides())
        if max(rows, columns) > MAX_SIDE * 50 or rows * columns > MAX_SIDE**2 // 2:
            raise TooLargeError(
                f"this needs a {rows} × {columns} matrix, and the limit is "
                f"{MAX_SIDE**2 // 2:.0e} entries. Use a smaller n."
            )
        return rows, columns

    @property
    def whole(self) -> sp.Expr:
        """The side of the square matrix that this is a corner of."""
        return self.rows

    def pairs(self, first: Letter, second: Letter) -> bool:
        """Whether two uses of this matrix can be averaged together, as X and Xᵀ are in E[XGXᵀ]."""
        return self.is_symmetric or first.transposed != second.transposed

    @abstractmethod
    def draw(self, scale: float, rng: np.random.Generator, entries: str) -> np.ndarray:
        """One matrix, with N = ``scale``."""

    def _noise(self, scale: float, rng: np.random.Generator, entries: str) -> np.ndarray:
        """Independent entries of variance 1/N."""
        own = [ENTRIES[entries](rng, self.shape(scale)) for _ in range(1 + self.is_complex)]
        return (own[0] + 1j * own[1] if self.is_complex else own[0]) / np.sqrt(len(own) * scale)


@dataclass(frozen=True)
class GaussianFactor(Factor):
    """Independent entries of variance 1/N."""

    grows = True

    def draw(self, scale: float, rng: np.random.Generator, entries: str) -> np.ndarray:
        return self._noise(scale, rng, entries)


@dataclass(frozen=True)
class WignerFactor(Factor):
    """A symmetric or Hermitian matrix, with entries of variance 1/N off the diagonal."""

    grows = is_symmetric = True

    def draw(self, scale: float, rng: np.random.Generator, entries: str) -> np.ndarray:
        noise = self._noise(scale, rng, entries)
        return (noise + noise.conj().T) / np.sqrt(2)


@dataclass(frozen=True)
class HaarFactor(Factor):
    """A corner of a uniform orthogonal or unitary matrix, with this fraction of its rows."""

    fraction: sp.Expr = field(default=sp.S.One, kw_only=True)

    is_orthogonal = True

    @cached_property
    def whole(self) -> sp.Expr:
        return sp.cancel(self.rows / self.fraction)

    @property
    def is_whole(self) -> bool:
        return self.fraction == 1 and self.rows == self.columns

    @property
    def free_symbols(self) -> frozenset[sp.Symbol]:
        return super().free_symbols | self.fraction.free_symbols

    def rebuilt(self, values: Values, fresh: bool = False) -> Self:
        result = replace(super().rebuilt(values), fraction=self.fraction.xreplace(values))
        if any((result.whole - side).is_negative for side in (result.rows, result.columns)):
            raise InvalidValueError(
                f"a corner of a HaarMatrix must fit inside it, got {dict(values)}."
            )
        return result

    def draw(self, scale: float, rng: np.random.Generator, entries: str) -> np.ndarray:
        rows, columns = self.shape(scale)
        side = max(Side(self.whole).at(scale), rows, columns)
        return ensembles.haar(side, rng, unitary=self.is_complex)[:rows, :columns]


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
    matrices, may_keep_axes = list[np.ndarray](), not given
    for factor in factors:
        is_own = factor.twin is None
        matrix = factor.draw(scale, rng, entries) if is_own else matrices[factor.twin or 0].conj()
        if factor.law and not factor.law.is_invariant:
            if not may_keep_axes:
                rotation = ensembles.haar(len(matrix), rng)
                matrix = rotation @ matrix @ rotation.T
            may_keep_axes = False
        matrices.append(matrix)
    return matrices


def is_fresh_gaussian(part: Word, whole: Word, factors: Sequence[Factor]) -> bool:
    """Whether a part of a word is a Gaussian matrix that occurs nowhere else in it."""
    return (
        isinstance(part, Letter)
        and isinstance(factors[part.index], GaussianFactor)
        and sum(letter.index == part.index for letter in words.letters(whole)) == 1
    )


def adjoint(word: Word, factors: Sequence[Factor]) -> Word:
    """The transpose of a word, in which a complex matrix is conjugated too."""
    return words.transposed(word, lambda k: factors[k].is_symmetric)
