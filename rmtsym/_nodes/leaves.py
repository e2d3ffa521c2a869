"""The matrices that trees are built from: Wigner, Wishart, and those with a fixed spectrum."""

from __future__ import annotations

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from itertools import groupby
from typing import Any, ClassVar
from uuid import uuid4

import numpy as np
import sympy as sp
from flint import fmpq

from rmtsym import ensembles
from rmtsym._algebra import series
from rmtsym._algebra.eliminate import check_degree, curves
from rmtsym._algebra.numbers import to_rational
from rmtsym._algebra.ring import factor_list, factored
from rmtsym._core.errors import InvalidValueError, NoClosedFormError, TooLargeError, shown
from rmtsym._core.exact import exact, non_negative, positive
from rmtsym._core.printing import plain
from rmtsym._nodes.node import M, Node, Printer, Values, W, Z, call
from rmtsym._numerics.density.closed_forms import (
    square_root,
    square_root_density,
    square_root_table,
)
from rmtsym._numerics.density.support import Support
from rmtsym._numerics.newton.solver import CertifiedSolver
from rmtsym._numerics.solver import Solver
from rmtsym._numerics.subordination.convolutions import AffineSystem
from rmtsym._numerics.subordination.leaves import (
    SemicircleSystem,
    UniformSystem,
    WishartSystem,
)

_MAX_SYMBOLIC_ATOMS = 12


@dataclass(frozen=True)
class Leaf(Node):
    """One random matrix. Its tag says which, and takes no part in equality."""

    tag: int = field(default_factory=lambda: uuid4().int, compare=False, kw_only=True)

    @cached_property
    def tags(self) -> frozenset[int]:
        return frozenset([self.tag])

    def kept(self, fresh: bool) -> dict[str, int]:
        """The keyword that makes a rebuilt leaf the same matrix as this one."""
        return {} if fresh else {"tag": self.tag}

    # The rest suits a leaf whose fields are the arguments of its public constructor.
    name: ClassVar[str]
    checked: ClassVar[Callable[..., Node]]  # a class method that validates those arguments

    @property
    def parameters(self) -> Iterable[sp.Expr]:
        return [getattr(self, f.name) for f in fields(self) if f.name != "tag"]

    def rebuilt(self, values: Values, fresh: bool = False) -> Node:
        arguments = (parameter.xreplace(values) for parameter in self.parameters)
        return type(self).checked(*arguments, **self.kept(fresh))

    def text(self, show: Printer) -> str:
        return call(self.name, map(show, self.parameters), show)


@dataclass(frozen=True)
class Wigner(Leaf):
    """The semicircle: m = 1/(−z − variance·m)."""

    name = "Semicircle"
    variance: sp.Expr

    @classmethod
    def checked(cls, variance: Any, **tag: int) -> Node:
        variance = non_negative(variance, "variance")
        return point(sp.S.Zero) if variance.is_zero else cls(variance, **tag)

    def conditions(self) -> list[sp.Basic]:
        return [self.variance > 0]

    @cached_property
    def curve(self) -> sp.Expr:
        return curves(M - 1 / (-Z - self.variance * M), (M, Z))[0]

    def cumulants(self, order: int) -> list[sp.Expr]:
        return [self.variance if k == 2 else sp.S.Zero for k in range(1, order + 1)]

    @cached_property
    def system(self) -> SemicircleSystem:
        return SemicircleSystem(to_rational(self.variance))

    @cached_property
    def solver(self) -> Solver:
        variance = to_rational(self.variance)
        radius = 2 * square_root(variance)
        return CertifiedSolver(
            self.system,
            self.rational_points,
            table=lambda: square_root_table(-radius, radius, variance),
            density=lambda x: square_root_density(x, -radius, radius, variance, over_x=False),
        )

    @property
    def singular_points(self) -> Mapping[sp.Expr, sp.Expr]:
        return {}

    def matrix(self, n: int, rng: np.random.Generator, entries: str) -> np.ndarray:
        return np.sqrt(float(self.variance)) * ensembles.goe(n, rng, entries=entries)

    def eigenvalues(self, n: int, rng: np.random.Generator, entries: str) -> np.ndarray:
        if entries != "gaussian":
            return super().eigenvalues(n, rng, entries)
        return np.sqrt(float(self.variance)) * ensembles.hermite_eigenvalues(n, rng=rng)


@dataclass(frozen=True)
class Wishart(Leaf):
    """Marchenko–Pastur: m = 1/(−z + scale/(1 + ratio·scale·m))."""

    ratio: sp.Expr
    scale: sp.Expr

    @classmethod
    def checked(cls, ratio: Any, scale: Any, **tag: int) -> Node:
        return cls(positive(ratio, "ratio"), positive(scale, "scale"), **tag)

    def conditions(self) -> list[sp.Basic]:
        return [self.ratio > 0, self.scale > 0]

    @cached_property
    def curve(self) -> sp.Expr:
        return curves(M - 1 / (-Z + self.scale / (1 + self.ratio * self.scale * M)), (M, Z))[0]

    def cumulants(self, order: int) -> list[sp.Expr]:
        return [self.scale * (self.ratio * self.scale) ** k for k in range(order)]

    def r_transform(self) -> sp.Expr:
        # The derived form, with its signs and constant as they are usually printed.
        return self.scale / sp.expand(self.scale / super().r_transform())

    @cached_property
    def system(self) -> WishartSystem:
        return WishartSystem(to_rational(self.ratio), to_rational(self.scale))

    @cached_property
    def solver(self) -> Solver:
        ratio, scale = to_rational(self.ratio), to_rational(self.scale)
        top = (1 + square_root(ratio)) ** 2
        edges = scale * (1 - ratio) ** 2 / top, scale * top
        return CertifiedSolver(
            self.system,
            self.rational_points,
            table=lambda: square_root_table(*edges, ratio * scale, max(1 - 1 / ratio, fmpq(0))),
            density=lambda x: square_root_density(x, *edges, ratio * scale, over_x=True),
        )

    @property
    def singular_points(self) -> Mapping[sp.Expr, sp.Expr]:
        return {sp.S.Zero: 1 - 1 / self.ratio if to_rational(self.ratio) > 1 else sp.S.Zero}

    def is_non_negative(self) -> bool:
        return True

    def matrix(self, n: int, rng: np.random.Generator, entries: str) -> np.ndarray:
        return float(self.scale) * ensembles.wishart(n, self.ratio, rng, entries=entries)

    def eigenvalues(self, n: int, rng: np.random.Generator, entries: str) -> np.ndarray:
        if entries != "gaussian":
            return super().eigenvalues(n, rng, entries)
        return float(self.scale) * ensembles.laguerre_eigenvalues(n, self.ratio, rng=rng)

    def text(self, show: Printer) -> str:
        arguments = [self.ratio] if self.scale == 1 else self.parameters
        return call("MarchenkoPastur", map(show, arguments), show)


def interval(a: Any, b: Any) -> tuple[sp.Expr, sp.Expr]:
    low, high = exact(a, "a"), exact(b, "b")
    if (high - low).is_positive is False:
        raise InvalidValueError(f"a must be below b, got a = {a} and b = {b}.")
    return low, high


@dataclass(frozen=True)
class UniformNode(Leaf):
    """The uniform law on [a, b]."""

    name = "Uniform"
    a: sp.Expr
    b: sp.Expr

    @classmethod
    def checked(cls, a: Any, b: Any, **tag: int) -> Node:
        return cls(*interval(a, b), **tag)

    def conditions(self) -> list[sp.Basic]:
        return [self.b - self.a > 0]

    @property
    def curve(self) -> sp.Expr:
        raise NoClosedFormError(
            f"there is no polynomial equation, because the transform of {self} is a "
            f"logarithm. Densities, edges and exact moments do not need one, and still work."
        )

    @property
    def may_be_quadratic(self) -> bool:
        return False

    @property
    def _line(self) -> list[sp.Expr]:
        """The scale and the offset that take [−1, 1] to [a, b]."""
        return [(self.b - self.a) / 2, (self.a + self.b) / 2]

    def moments(self, order: int) -> list[sp.Expr]:
        standard = [sp.Rational(1 - k % 2, k + 1) for k in range(order + 1)]
        return series.affine_moments(standard, self._line)

    def r_transform(self) -> sp.Expr:
        radius, middle = self._line
        return middle + radius / sp.tanh(radius * W) - 1 / W

    @cached_property
    def system(self) -> AffineSystem:
        return AffineSystem(UniformSystem(), *map(to_rational, self._line))

    @property
    def singular_points(self) -> Mapping[sp.Expr, sp.Expr]:
        return {}

    @property
    def has_known_support(self) -> bool:
        return True

    @cached_property
    def support(self) -> Support:
        return UniformSystem.support.affine(*map(to_rational, self._line))

    def is_non_negative(self) -> bool | None:
        return self.a.is_nonnegative

    @property
    def is_invariant(self) -> bool:
        return False

    def eigenvalues(self, n: int, rng: np.random.Generator, entries: str) -> np.ndarray:
        radius, middle = map(float, self._line)
        return middle + radius * np.arange(1 - n, n, 2) / n

    def matrix(self, n: int, rng: np.random.Generator, entries: str) -> np.ndarray:
        return np.diag(self.eigenvalues(n, rng, entries))


@dataclass(frozen=True)
class _Discrete(Leaf):
    """A matrix with a fixed spectrum: m = Σ w/(t − z)."""

    @property
    @abstractmethod
    def masses(self) -> Mapping[sp.Expr, sp.Expr]: ...

    def conditions(self) -> list[sp.Basic]:
        return [weight >= 0 for weight in self.masses.values()]

    @cached_property
    def curve(self) -> sp.Expr:
        check_degree(len(self.masses))
        count = sum(not value.is_Rational for value in self.masses)
        if count > _MAX_SYMBOLIC_ATOMS:
            raise TooLargeError(
                f"{count} atoms are symbolic or irrational, and the limit for an equation is "
                f"{_MAX_SYMBOLIC_ATOMS}. Give them rational values."
            )
        return curves(sp.Add(*(w / (t - Z) for t, w in self.masses.items())) - M, (M, Z))[0]

    @property
    def may_be_quadratic(self) -> bool:
        return len(self.masses) <= 2

    @property
    def degree_bound(self) -> int:
        return len(self.masses)

    def moments(self, order: int) -> list[sp.Expr]:
        return series.atom_moments(list(self.masses), list(self.masses.values()), order=order)

    @property
    def singular_points(self) -> Mapping[sp.Expr, sp.Expr]:
        return self.masses

    def is_non_negative(self) -> bool | None:
        signs = [v.p >= 0 if v.is_Rational else v.is_nonnegative for v in self.masses]
        return False if False in signs else None if None in signs else True

    @property
    def is_invariant(self) -> bool:
        return False

    def eigenvalues(self, n: int, rng: np.random.Generator, entries: str) -> np.ndarray:
        values, weights = np.array(list(self.atoms.items()), dtype=float).T
        return np.repeat(values, counts(weights, n))

    def matrix(self, n: int, rng: np.random.Generator, entries: str) -> np.ndarray:
        return np.diag(self.eigenvalues(n, rng, entries))


def counts(weights: np.ndarray, n: int) -> np.ndarray:
    """Whole shares of n whose running totals come nearest to those of the weights."""
    return np.diff(np.rint(n * np.cumsum(weights)).astype(int), prepend=0)


def check_weights(weights: Sequence[sp.Expr]) -> None:
    repeats, k = Counter[sp.Expr](), 0
    for weight, run in groupby(weights):  # equal weights are met once, as sympy is slow to hash
        non_negative(weight, f"weights[{k}]")
        repeats[weight] += (count := len([*run]))
        k += count
    if factored(total := sp.Add(*(count * weight for weight, count in repeats.items()))) != 1:
        raise InvalidValueError(
            f"weights must sum to 1, got {shown(list(weights))}, whose sum is "
            f"{total.evalf(12) if total.is_number else total}. Divide them by their sum."
        )


def merged(pairs: Iterable[tuple[sp.Expr, sp.Expr]]) -> dict[sp.Expr, sp.Expr]:
    masses: dict[sp.Expr, sp.Expr] = {}
    for value, weight in pairs:
        masses[value] = masses[value] + weight if value in masses else weight
    # sympy can take minutes to find that it cannot tell whether a formula with cases is 0.
    zeros = {w for w in set(masses.values()) if not w.has(sp.Piecewise, sp.Max) and w.is_zero}
    return {x: w for x, w in masses.items() if w not in zeros} if zeros else masses


@dataclass(frozen=True)
class Atomic(_Discrete):
    """Distinct values, each with its weight."""

    pairs: tuple[tuple[sp.Expr, sp.Expr], ...]  # in increasing order, if they are numbers

    @classmethod
    def of(cls, pairs: Iterable[tuple[sp.Expr, sp.Expr]], **tag: int) -> Atomic:
        """From values and weights in any order, of which some may be equal or 0."""
        pairs = [*pairs]
        rough = np.array([_rough(value) for value, _ in pairs])
        order = np.argsort(rough)
        is_apart = np.isfinite(rough).all() and (np.diff(rough[order]) > 0).all()
        if is_apart and all(w.is_Rational and w.p for _, w in pairs):
            return cls(tuple(pairs[k] for k in order.tolist()), **tag)  # doubles tell them apart
        masses = merged(pairs)
        if all(value.is_number for value in masses):
            # Doubles put them nearly in order, and then few exact comparisons are needed.
            values = sorted(masses, key=lambda x: (_rough(x), "" if x.is_Rational else str(x)))
            values.sort(key=to_rational)
        else:
            values = sorted(masses, key=sp.default_sort_key)
        return cls(tuple((value, masses[value]) for value in values), **tag)

    @classmethod
    def checked(cls, values: Sequence[sp.Expr], weights: Sequence[sp.Expr], **tag: int) -> Node:
        for k, value in enumerate(values):
            exact(value, f"values[{k}]")
        check_weights(weights)
        return cls.of(zip(values, weights, strict=True), **tag)

    @cached_property
    def masses(self) -> Mapping[sp.Expr, sp.Expr]:
        return dict(self.pairs)

    @cached_property
    def atoms(self) -> dict[sp.Expr, sp.Expr]:
        is_plain = all(weight.is_Rational and weight.p > 0 for weight in self.masses.values())
        return dict(self.masses) if is_plain else super().atoms

    @property
    def parameters(self) -> Iterable[sp.Expr]:
        return (parameter for pair in self.pairs for parameter in pair)

    def rebuilt(self, values: Values, fresh: bool = False) -> Node:
        if not self.free_symbols:
            return Atomic(self.pairs) if fresh else self
        points, weights = ([p.xreplace(values) for p in ps] for ps in zip(*self.pairs, strict=True))
        return self.checked(points, weights, **self.kept(fresh))

    def text(self, show: Printer) -> str:
        def column(items: Sequence[sp.Expr]) -> str:
            if len(items) > 8:
                low, high = (show(sp.N(item, 4)) for item in (items[0], items[-1]))
                dots = f"... {len(items) - 2} more" if show is plain else r"\ldots"
                return f"[{low}, {dots}, {high}]"
            return f"[{', '.join(map(show, items))}]"

        values, weights = list(self.masses), list(self.masses.values())
        return call("Atoms", map(column, [values, weights][: 1 + (len(set(weights)) > 1)]), show)


def _rough(number: sp.Expr) -> float:
    return number.p / number.q if number.is_Rational and number.p.bit_length() < 1000 else np.inf


def point(value: sp.Expr) -> Node:
    """A multiple of the identity."""
    return Atomic(((value, sp.S.One),))


@dataclass(frozen=True)
class RankOneNode(_Discrete):
    """strength·uuᵀ for a unit vector u in n dimensions."""

    name = "RankOne"
    strength: sp.Expr
    n: sp.Expr

    @classmethod
    def checked(cls, strength: Any, n: Any, **tag: int) -> Node:
        side = exact(n, "n")
        if (side - 1).is_nonnegative is False or side.is_integer is False:
            raise InvalidValueError(f"n must be a whole number of at least 1, got {n}.")
        return cls(exact(strength, "strength"), side, **tag)

    @cached_property
    def masses(self) -> Mapping[sp.Expr, sp.Expr]:
        return merged([(sp.S.Zero, 1 - 1 / self.n), (self.strength, 1 / self.n)])

    def conditions(self) -> list[sp.Basic]:
        return [self.n >= 1, sp.Eq(self.n, sp.floor(self.n))]

    def leading_r_transform(self) -> sp.Expr:
        """The term of first order in 1/n of the exact R-transform, in W."""
        strength, share = sp.Dummy("strength"), sp.Dummy("share")
        r = Atomic.of([(sp.S.Zero, 1 - share), (strength, share)]).r_transform()
        first = r.diff(share).subs(share, 0)
        # What is under the root is now a perfect square, whose root is 1 at w = 0.
        for power in first.atoms(sp.Pow):
            if power.exp.q == 2:
                root = sp.Mul(*(f ** (k // 2) for f, k in factor_list(power.base)))
                first = first.xreplace({power: (root / root.subs(W, 0)) ** power.exp.p})
        return (strength / sp.expand(sp.cancel(strength / first))).subs(
            strength, self.strength
        ) / self.n
