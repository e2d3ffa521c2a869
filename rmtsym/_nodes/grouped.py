"""The sample covariance of data whose rows fall into groups, each with its own covariance."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from math import comb
from typing import Any

import numpy as np
import sympy as sp

from rmtsym._algebra.dyson import dyson_curve, dyson_moments
from rmtsym._algebra.numbers import to_rational
from rmtsym._core.errors import TooLargeError
from rmtsym._core.exact import non_negative, positive
from rmtsym._core.printing import plain
from rmtsym._core.sampling import MAX_SIDE
from rmtsym._nodes.convolutions import free_product
from rmtsym._nodes.covariance_arrays import (
    Frozen,
    check_variances,
    doubles,
    eigensystem,
    has_symbols,
    joint_basis,
    merged_profile,
    nested,
    replaced,
    settled,
    symmetric,
)
from rmtsym._nodes.draws import scatter
from rmtsym._nodes.generic import generic_values
from rmtsym._nodes.leaves import Atomic, Leaf, Wishart, counts, point
from rmtsym._nodes.mixtures import mixture
from rmtsym._nodes.named import CompoundPoisson, Defined
from rmtsym._nodes.node import M, Node, Printer, Values, Z, call
from rmtsym._numerics.dyson.equation import DenseDyson, DiagonalDyson, Dyson, linked
from rmtsym._numerics.dyson.rank import kernel
from rmtsym._numerics.dyson.solver import DysonSolver
from rmtsym._numerics.solver import Solver
from rmtsym._numerics.subordination.block_profile import BlockSystem
from rmtsym._numerics.system import LawSystem

MAX_BLOCKS = 12  # distinct rows and columns together, for a system in every arithmetic
_MAX_DEGREE = 10
_MAX_SERIES_WORK = 1e11


def grouped(covariances: np.ndarray, sizes: np.ndarray, **tag: Any) -> Grouped:
    """The node of one diagonal or one matrix for each group, and the groups' exact sizes."""
    if covariances.ndim == 3:
        diagonals = np.einsum("aii->ai", covariances)
        if np.count_nonzero(diagonals != 0) == np.count_nonzero(covariances != 0):
            covariances = diagonals
    columns = np.arange(covariances.shape[1])
    if covariances.ndim == 2:
        covariances, sizes, columns = merged_profile(covariances, sizes)
    fields: tuple[Frozen, tuple[sp.Expr, ...], Frozen]
    fields = Frozen(settled(covariances)), tuple(sizes), Frozen(columns)
    node = Grouped(*fields, **tag)
    if node.is_dense:
        parts = [] if has_symbols(covariances) else node.commuting
        small = bool(parts)
    elif not node.is_exact:
        parts, small = [], False
    elif 1 in covariances.shape:
        parts, small = [], True
    elif (parts := node.parts) and parts[0] is node:
        return node if sum(covariances.shape) <= MAX_BLOCKS else LargeGrouped(*fields, **tag)
    else:
        small = len(parts) <= MAX_BLOCKS
    small &= not any(isinstance(part, LargeGrouped) for part in parts)
    return (Reducible if small else LargeGrouped)(*fields, **tag)


@dataclass(frozen=True)
class Grouped(Leaf):
    """YᵀY/samples, where ``sizes[a]`` rows of Y have the covariance ``covariances[a]``.

    Diagonal covariances keep their distinct columns only, and ``columns`` says which one each
    column of Y has. This class solves a connected profile of few blocks, and its subclasses all
    the others.
    """

    covariances: Frozen
    sizes: tuple[sp.Expr, ...]
    columns: Frozen

    @property
    def is_dense(self) -> bool:
        return self.covariances.array.ndim == 3

    @property
    def is_exact(self) -> bool:
        return self.covariances.array.dtype == object

    @property
    def side(self) -> int:
        return len(self.columns.array)

    @cached_property
    def widths(self) -> np.ndarray:
        return np.bincount(self.columns.array)

    @cached_property
    def samples(self) -> sp.Expr:
        return sp.Add(*self.sizes)

    @property
    def _exact(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The data of the Dyson equation."""
        return (
            self.covariances.array / self.samples,
            np.array(self.sizes),
            self.widths.astype(object),
        )

    @property
    def parameters(self) -> Iterable[sp.Expr]:
        return {*self.sizes, *(self.covariances.array.flat if self.is_exact else ())}

    def rebuilt(self, values: Values, fresh: bool = False) -> Node:
        if not self.free_symbols:
            return type(self)(self.covariances, self.sizes, self.columns, **self.kept(fresh))
        return self.checked(
            replaced(self.covariances.array[..., self.columns.array], values),
            replaced(np.array(self.sizes), values),
            "covariances",
            **self.kept(fresh),
        )

    @classmethod
    def checked(cls, covariances: np.ndarray, sizes: np.ndarray, name: str, **tag: int) -> Node:
        if covariances.ndim == 2:
            check_variances(covariances, name)
        else:
            covariances = np.array(
                [symmetric(c, f"{name}[{a}]") for a, c in enumerate(covariances)]
            )
        sizes = np.array([non_negative(size, f"counts[{a}]") for a, size in enumerate(sizes)])
        positive(sp.Add(*sizes), "the sum of the counts")
        return grouped(covariances[sizes != 0], sizes[sizes != 0], **tag)

    def conditions(self) -> None:
        return None

    def domain(self) -> list[sp.Expr]:
        return [*self.sizes] if self.is_dense else [*self.parameters]

    @cached_property
    def parts(self) -> list[Grouped]:
        """Of a profile: the blocks on the diagonal of W, each scaled as it is in the whole."""
        profile, sizes = self.covariances.array, np.array(self.sizes)
        pattern, parts = profile != 0, []
        for rows in linked(pattern):
            used = pattern[rows].any(axis=0)
            if len(rows) == len(profile) and used.all():
                return [self]
            own = profile[rows][:, self.columns.array[used[self.columns.array]]]
            parts.append(grouped(own * (sp.Add(*sizes[rows]) / self.samples), sizes[rows]))
        return parts

    # ---- Algebra

    @cached_property
    def curve(self) -> sp.Expr:
        many = self.is_dense and len(self.sizes) > 2
        if many or not self.is_exact or self.degree_bound > _MAX_DEGREE:
            raise TooLargeError(
                f"{self} is past the limit for an equation: 2 × 3 blocks, or two 3 × 3 "
                f"covariances. Densities and moments do not need the equation, and still work."
            )
        generic = dict(generic_values(self.free_symbols, self.rebuilt)[0])
        return dyson_curve(*self._exact, (M, Z), generic, self.witness)

    @property
    def may_be_quadratic(self) -> bool:
        return False

    @property
    def degree_bound(self) -> int:
        return comb(len(self.sizes) + len(self.widths), len(self.sizes))

    def moments(self, order: int) -> list[sp.Expr]:
        if self.is_exact:
            return [sp.expand(moment) for moment in dyson_moments(*self._exact, order)]
        equation = self.equation
        if order**2 * self.side**3 * self.is_dense > _MAX_SERIES_WORK:
            raise TooLargeError(
                f"order is {order}, and the limit for covariances of side {self.side} is "
                f"{int((_MAX_SERIES_WORK / self.side**3) ** 0.5)}. Use expect."
            )
        unit = 2.0 ** round(np.log2(equation.top))  # so that no power overflows
        scaled = dyson_moments(equation.covariances / unit, equation.counts, equation.widths, order)
        return [sp.S.One, *(sp.Float(v) * sp.Float(unit) ** k for k, v in enumerate(scaled) if k)]

    # ---- Numerics

    @cached_property
    def _rotated(self) -> tuple[np.ndarray | None, np.ndarray]:
        return (
            joint_basis(doubles(self.covariances.array))
            if self.is_dense
            else (None, doubles(self.covariances.array))
        )

    @property
    def basis(self) -> np.ndarray | None:
        """The basis in which `equation` is written, unless it is the usual one."""
        return self._rotated[0]

    @cached_property
    def commuting(self) -> list[Grouped]:
        """Of matrices: the profile of their eigenvalues, if one basis makes them all diagonal."""
        rotated = self._rotated[1]
        return [grouped(rotated, np.array(self.sizes))] if rotated.ndim == 2 else []

    @cached_property
    def equation(self) -> Dyson:
        covariances = self._rotated[1] / float(self.samples)
        kind = DenseDyson if covariances.ndim == 3 else DiagonalDyson
        return kind(covariances, doubles(np.array(self.sizes)), self.widths)

    @cached_property
    def system(self) -> LawSystem:
        s, sizes, widths = (
            np.frompyfunc(lambda v: to_rational(sp.S(v)), 1, 1)(a) for a in self._exact
        )
        return BlockSystem(s * self.side, sizes / self.side, widths / self.side, self.equation.top)

    @cached_property
    def singular_points(self) -> Mapping[sp.Expr, sp.Expr]:
        """The rank is the fewest rows and columns that hold all the variance (Kőnig 1931)."""
        pattern, groups = self.covariances.array != 0, range(len(self.sizes))
        covers = (
            self._cover(
                int(pattern[list(chosen)].any(axis=0) @ self.widths), set(groups) - set(chosen)
            )
            for count in range(len(groups) + 1)
            for chosen in combinations(groups, count)
        )
        return {sp.S.Zero: 1 - min(covers, key=to_rational) / self.side}

    def _cover(self, columns: int, groups: Iterable[int]) -> sp.Expr:
        return sp.Add(columns, *(self.sizes[a] for a in groups))

    def is_non_negative(self) -> bool:
        return True

    # ---- Sampling

    @property
    def is_invariant(self) -> bool:
        return False

    def matrix(self, n: int, rng: np.random.Generator, entries: str) -> np.ndarray:
        """Each column of the data is repeated n/side times, and so is each row."""
        copies, rest = divmod(n, self.side)
        if rest:
            return np.diag(self.eigenvalues(n, rng, entries))
        sizes = counts(doubles(np.array(self.sizes)), copies)
        return scatter(self._roots, sizes, copies, rng, entries) / (float(self.samples) * copies)

    @cached_property
    def _roots(self) -> np.ndarray:
        covariances = doubles(self.covariances.array)
        if not self.is_dense:
            return np.sqrt(covariances[:, self.columns.array])
        return np.array(
            [(u * np.sqrt(values)) @ u.T for values, u in map(eigensystem, covariances)]
        )

    def eigenvalues(self, n: int, rng: np.random.Generator, entries: str) -> np.ndarray:
        """If n is no multiple of the side: n of those of the next one, at evenly spaced ranks."""
        whole = -(-n // self.side) * self.side
        if whole > MAX_SIDE:
            raise TooLargeError(
                f"n = {n} needs a matrix of side {whole}, and the limit is {MAX_SIDE}."
            )
        values = np.linalg.eigvalsh(Grouped.matrix(self, whole, rng, entries))
        return values[(2 * np.arange(n) + 1) * whole // (2 * n)]

    def text(self, show: Printer) -> str:
        array = self.covariances.array
        if self.is_exact and self.side * array.size // len(self.widths) <= 16:
            parts = [array[..., self.columns.array].tolist(), list(self.sizes)]
            texts = [nested(part, show) for part in parts]
        else:
            shape = (len(array), *[self.side] * (array.ndim - 1))
            words = f"{' × '.join(map(str, shape))} array", f"{self.samples} samples"
            texts = [f"[{w}]" if show is plain else rf"[\text{{{w}}}]" for w in words]
        return call("per_sample" if show is plain else "PerSample", texts, show)


@dataclass(frozen=True)
class Reducible(Grouped, Defined):
    """Covariances that commute, or a profile that has one row, one column, or diagonal blocks."""

    def define(self) -> Node:
        if self.is_dense:
            return self.commuting[0]
        profile, ratio = self.covariances.array, self.side / self.samples
        if len(profile) == 1:
            shares = [sp.Rational(int(width), self.side) for width in self.widths]
            return free_product(Atomic.checked(list(profile[0]), shares), Wishart.checked(ratio, 1))
        if len(self.widths) == 1:
            shares = [size / self.samples for size in self.sizes]
            return CompoundPoisson.checked(
                1 / ratio, Atomic.checked(list(ratio * profile[:, 0]), shares)
            )
        shares = [sp.Rational(part.side, self.side) for part in self.parts]
        return mixture([*self.parts, point(sp.S.Zero)], [*shares, 1 - sp.Add(*shares)])

    @cached_property
    def curve(self) -> sp.Expr:
        return super().curve if self.is_dense else self.definition.curve

    @property
    def may_be_quadratic(self) -> bool:
        return not self.is_dense and self.definition.may_be_quadratic

    @property
    def system(self) -> LawSystem:
        return self.definition.system

    @property
    def singular_points(self) -> Mapping[sp.Expr, sp.Expr]:
        return self.definition.singular_points

    @property
    def masses(self) -> Mapping[sp.Expr, sp.Expr] | None:
        return self.definition.masses

    @property
    def spectra(self) -> int:
        return self.definition.spectra


@dataclass(frozen=True)
class LargeGrouped(Grouped):
    """Too many unknowns for any arithmetic but doubles, or matrices to invert."""

    @cached_property
    def solver(self) -> Solver:
        return DysonSolver(self.equation, self.rational_points)

    @cached_property
    def system(self) -> LawSystem:
        return self.solver.leaf

    @cached_property
    def singular_points(self) -> Mapping[sp.Expr, sp.Expr]:
        rank, others, *_ = kernel(self.equation)
        return {sp.S.Zero: 1 - self._cover(rank, others) / self.side}

    @property
    def spectra(self) -> int:
        return len(self.equation.components())
