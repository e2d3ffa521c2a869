"""What every node of a law's tree can do.

A node says what it is in four ways: as a polynomial and a series, as a system to solve, as a
matrix to draw, and in print. Each class holds all four for one operation, so they cannot drift
apart.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from math import prod
from typing import Any

import numpy as np
import sympy as sp
from flint import fmpq

from rmtsym._algebra import ring, series
from rmtsym._algebra.eliminate import WITNESS_BITS, curves
from rmtsym._algebra.numbers import from_rational, to_rational
from rmtsym._algebra.quadratic import LeadingTerms, root_at_zero
from rmtsym._algebra.ring import coefficients, factored
from rmtsym._core.errors import (
    InvalidValueError,
    NoClosedFormError,
    TooLargeError,
)
from rmtsym._core.printing import plain
from rmtsym._core.sampling import MAX_SIDE
from rmtsym._nodes.generic import Values, anchors, generic_values
from rmtsym._numerics.density.quadrature import moment
from rmtsym._numerics.density.support import INFINITY, Support
from rmtsym._numerics.density.table import Table
from rmtsym._numerics.explicit import AtomsSolver
from rmtsym._numerics.fractions import Fractions
from rmtsym._numerics.newton.certify import Solutions
from rmtsym._numerics.newton.doubles import solver_of
from rmtsym._numerics.solver import Solver
from rmtsym._numerics.subordination.leaves import PointSystem
from rmtsym._numerics.system import DOUBLE, LawSystem

# The variables of every stored formula. Being dummies, they clash with no symbol of a user's.
M, Z, W = sp.Dummy("m"), sp.Dummy("z", real=True), sp.Dummy("w")

_HIGH_ORDER = 10**6  # of a moment that diverges in every tail that follows a power law

Printer = Callable[[sp.Expr], str]
SUM, PRODUCT, POWER, SINGLE = range(4)  # how tightly a printed node binds


@dataclass(frozen=True)
class Node(ABC):
    """Immutable. What it computes it caches, and pickles leave the caches behind."""

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    # ---- Structure

    @property
    def children(self) -> tuple[Node, ...]:
        return ()

    @property
    def parameters(self) -> Iterable[sp.Expr]:
        """This node's own, not its children's."""
        return ()

    @abstractmethod
    def rebuilt(self, values: Values, fresh: bool = False) -> Node:
        """The node with values for symbols, checked anew; as another matrix if ``fresh``."""

    nesting = 1  # what this operation adds to the depth: more if its methods recurse more deeply

    @cached_property
    def depth(self) -> int:
        return max((child.depth + self.nesting for child in self.children), default=0)

    def walk(self) -> Iterator[Node]:
        yield self
        for child in self.children:
            yield from child.walk()

    @cached_property
    def free_symbols(self) -> frozenset[sp.Symbol]:
        own = (p.free_symbols for p in self.parameters if not p.is_Rational)
        return frozenset().union(*own, *(child.free_symbols for child in self.children))

    @cached_property
    def tags(self) -> frozenset[int]:
        """The identities of the random matrices in this tree."""
        return frozenset().union(*(child.tags for child in self.children))

    def conditions(self) -> list[sp.Basic] | None:
        """The inequalities that this node's symbols must meet, or None if no list says it all."""
        return []

    def domain(self) -> list[sp.Expr]:
        """Expressions that are positive at all accepted values of the symbols, or 0 at a few."""
        relations = self.conditions() or []
        return [r.gts - r.lts for r in relations if isinstance(r, sp.Gt | sp.Ge | sp.Lt | sp.Le)]

    @property
    def has_regimes(self) -> bool:
        """Whether the branch of the curve that the law lies on may change with the symbols."""
        return any(child.has_regimes for child in self.children)

    def transitions(self) -> list[sp.Expr]:
        """Expressions whose zeros and singular points include all ends of those regimes."""
        return [wall for child in self.children for wall in child.transitions()]

    @cached_property
    def at_anchors(self) -> Node:
        """The law at the values of its anchored symbols. Equal laws share what they solve."""
        values = anchors(self.free_symbols)
        return _shared(self.rebuilt(values)) if values else self

    @property
    def masses(self) -> Mapping[sp.Expr, sp.Expr] | None:
        """The whole law, if it is plainly a list of atoms."""
        return None

    @property
    def constant(self) -> sp.Expr | None:
        """The one eigenvalue, if the matrix is a multiple of the identity."""
        return next(iter(self.masses)) if self.masses and len(self.masses) == 1 else None

    # ---- Algebra

    @property
    @abstractmethod
    def curve(self) -> sp.Expr:
        """The irreducible polynomial in M and Z that the Stieltjes transform is a root of."""

    @property
    def may_be_quadratic(self) -> bool:
        """False if the curve is sure to be too large for a closed form, or to be worth a look."""
        return all(child.may_be_quadratic for child in self.children)

    @cached_property
    def is_quadratic(self) -> bool:
        return self.may_be_quadratic and ring.degree(self.curve, M) <= 2

    @property
    def degree_bound(self) -> int:
        """Roughly how high the curve's degree can be, told without deriving it."""
        return prod(child.degree_bound for child in self.children) if self.children else 2

    def raised(self, exponent: sp.Expr) -> Node | None:
        """A simpler form of this matrix's power, if there is one."""
        return None

    def moments(self, order: int) -> list[sp.Expr]:
        """The moments from order 0. A class overrides this, or `cumulants`, or both."""
        return series.moments_from_cumulants(self.cumulants(order))

    def exact_moment(self, order: int) -> sp.Expr | None:
        """One finite moment, if it has an exact value that does not need the lower ones."""
        return None

    def cumulants(self, order: int) -> list[sp.Expr]:
        """The free cumulants, from order 1."""
        return series.cumulants_from_moments(self.moments(order))

    def r_transform(self) -> sp.Expr:
        """The R-transform in W. Here from the curve, through m = −w and z = R + 1/w."""
        return self._solved("R", lambda r: (-W, r + 1 / W), self.cumulants)

    def s_transform(self) -> sp.Expr:
        """The S-transform in W. Here from the curve, through m = −w·S and z = (1 + w)/(w·S)."""
        mean = factored(self.moments(1)[1])
        if mean == 0:
            raise InvalidValueError(
                f"the S-transform needs a mean that is not 0, and {self} has mean 0. "
                f"Its products still work: see their equation()."
            )
        return self._solved(
            "S",
            lambda s: (-W * s, (1 + W) / (W * s)),
            lambda count: series.s_series(self.cumulants(count), [1 / mean]),
        )

    def _solved(
        self, name: str, change: Callable[[sp.Expr], tuple[sp.Expr, sp.Expr]], taylor: LeadingTerms
    ) -> sp.Expr:
        y = sp.Dummy("y")
        if self.constant is not None:
            return taylor(1)[0]
        found = curves(self.curve.xreplace(dict(zip((M, Z), change(y), strict=True))), (y, W))
        if not found:  # the transform does not depend on w, as that of a single atom
            return taylor(1)[0]
        (equation,) = found
        if (degree := len(coefficients(equation, y)) - 1) > 2:
            raise NoClosedFormError(
                f"the {name}-transform of {self} is a root of a polynomial of degree "
                f"{degree}, and has no closed form. Use equation() or free_cumulant()."
            )
        if degree == 2 and self.heavy_tails(_HIGH_ORDER):
            raise NoClosedFormError(
                f"{self} has a heavy tail, so its {name}-transform has no series at 0 to choose a "
                f"branch by. See equation()."
            )
        return root_at_zero(equation, y, W, taylor)

    def witness(self) -> dict[sp.Symbol, sp.Expr]:
        """Generic values of the symbols and of Z, and the M that belongs to them."""
        values, node = generic_values(self.free_symbols, self.rebuilt)
        system = node.witness_system
        x = system.mean + (system.hull[1] - system.hull[0]) * fmpq(113, 355)
        y = 0.2718281828 * system.width
        solved = Solutions(system, np.array([x]), np.array([y])).certify(value=2.0**-WITNESS_BITS)
        real, imaginary = map(from_rational, solved.precise(0))
        return {**values, Z: from_rational(x) + sp.I * sp.Rational(y), M: -real - sp.I * imaginary}

    @property
    def witness_system(self) -> LawSystem:
        """The equations that `witness` solves, at one point but to many digits."""
        return self.system

    # ---- Numerics, for nodes without symbols

    @cached_property
    def solver(self) -> Solver:
        """What computes this law's numbers. A class overrides this, or `system`, or both."""
        if self.masses:
            values, masses = [*self.atoms], [*self.atoms.values()]
            if not all(mass.is_Rational for mass in masses):  # rounded, they must still add up to 1
                total = sum(map(to_rational, masses))
                masses = [from_rational(to_rational(mass) / total) for mass in masses]
            return AtomsSolver(_fractions(values), _fractions(masses), self.rational_points)
        support = (lambda: self.support) if self.has_known_support else None
        return solver_of(self.system, self.rational_points, support)

    @property
    def system(self) -> LawSystem:
        """The equations that give the transform at a point, in as many bits as can be had."""
        return self.solver.leaf

    @property
    @abstractmethod
    def singular_points(self) -> Mapping[sp.Expr, sp.Expr]:
        """Each atom with its mass; and, with mass 0, each point where the density may blow up."""

    @cached_property
    def atoms(self) -> dict[sp.Expr, sp.Expr]:
        """The mass at each atom, in increasing order."""
        atoms = [item for item in self.singular_points.items() if _is_positive(item[1])]
        return dict(sorted(atoms, key=lambda item: to_rational(item[0])))

    def rational_points(self) -> dict[fmpq, fmpq]:
        """The singular points as the numerics take them, with irrational numbers rounded."""
        points = dict[fmpq, fmpq]()
        for x, mass in self.singular_points.items():
            point = to_rational(x)
            points[point] = points.get(point, 0) + to_rational(mass)
        return points

    @property
    def table(self) -> Table:
        return self.solver.table

    @property
    def has_known_support(self) -> bool:
        """Whether the support is known before the table, which then follows it."""
        return False

    @cached_property
    def support(self) -> Support:
        return self.table.support

    @property
    def is_bounded(self) -> bool:
        """Whether the spectrum is. A support that is known in advance spares the system."""
        if self.has_known_support:
            return max(map(abs, self.support.ends)) < INFINITY
        return self.solver.bounded

    def heavy_tails(self, order: int) -> list[int]:
        """The sides, −1 or 1, on which ∫ |x|ᵏ μ(dx) diverges."""
        if self.has_regimes and anchors(self.free_symbols):
            return self.at_anchors.heavy_tails(order)
        if self.free_symbols or self.masses or self.is_bounded:
            return []
        ends = [(x, g) for s in self.support.spans for x, g in ((s.low, s.start), (s.high, s.end))]
        heavy = {x for x, g in ends if abs(x) == INFINITY and g.k + g.q * (order + 1) <= 0}
        return sorted(int(x / INFINITY) for x in heavy)

    def require_moment(self, order: int) -> None:
        if self.heavy_tails(order):
            raise NoClosedFormError(
                f"moment {order} of {self} is infinite, so the series that this needs "
                f"does not exist. Use expect, or equation() if there is one."
            )

    def numerical_moment(self, order: int) -> float:
        return moment(self.table, order)

    def is_non_negative(self) -> bool | None:
        """Whether the spectrum is in [0, ∞), or None if that depends on the symbols."""
        if not self.free_symbols:
            solver = self.solver
            if solver.bounded and (solver.hull[0] >= 0 or solver.mean < 0):
                return solver.hull[0] >= 0
            return (self.table if solver.max_bits == DOUBLE else self).support.ends[0] >= 0
        with suppress(NoClosedFormError):
            if not self.has_regimes and self.moments(1)[1].is_nonpositive:
                return False
        return None

    # ---- Sampling

    @property
    def can_draw(self) -> bool:
        """Whether there is a matrix."""
        return all(child.can_draw for child in self.children)

    @property
    def is_invariant(self) -> bool:
        """Whether the matrix is free from every matrix that is independent of it."""
        return all(child.is_invariant for child in self.children)

    @abstractmethod
    def matrix(self, n: int, rng: np.random.Generator, entries: str) -> np.ndarray:
        """A real symmetric matrix whose spectrum tends to the law."""

    def eigenvalues(self, n: int, rng: np.random.Generator, entries: str) -> np.ndarray:
        """The eigenvalues of such a matrix, in any order. A class may know a quicker way."""
        matrix = self.matrix(n, rng, entries)
        return np.linalg.eigvalsh((matrix + matrix.conj().T) / 2)

    def eigenvalues_at(self, side: float, rng: np.random.Generator, entries: str) -> np.ndarray:
        """The eigenvalues at the whole side nearest to one that another law's matrix needs."""
        if side > MAX_SIDE * (1000 if self.masses else 1):
            raise TooLargeError(
                f"this needs {self} at side {side:.0f}, and the limit is {MAX_SIDE}. "
                f"Use a smaller n."
            )
        return self.eigenvalues(round(side), rng, entries) if round(side) else np.zeros(0)

    @property
    def spectra(self) -> int:
        """How many independent sequences of eigenvalues lie on top of each other."""
        return 1

    # ---- Printing

    binding = SINGLE

    @abstractmethod
    def text(self, show: Printer) -> str:
        """The node as Python if ``show`` is `plain`, and as LaTeX if it is `latex`."""

    def __str__(self) -> str:
        return self.text(plain)

    def operand(self, show: Printer, binding: int) -> str:
        """The text, in brackets unless it binds at least so tightly."""
        if self.binding >= binding:
            return self.text(show)
        return f"({self.text(show)})" if show is plain else rf"\left({self.text(show)}\right)"

    def method(self, name: str, argument: sp.Expr, show: Printer) -> str:
        """The text of an operation that is a method of a law."""
        if show is plain:
            return f"{self.operand(show, SINGLE)}.{name}({plain(argument)})"
        return call(name, [self.text(show), show(argument)], show)


def _fractions(numbers: Iterable[sp.Expr]) -> Fractions:
    exact = [x if x.is_Rational else from_rational(to_rational(x)) for x in numbers]
    return Fractions([x.p for x in exact], [x.q for x in exact])


def _is_positive(number: sp.Expr) -> bool:
    return bool(number.p > 0 if number.is_Rational else to_rational(number) > 0)


def in_doubles(*nodes: Node) -> bool:
    """Whether the equations of any of some laws can be evaluated in double precision only."""
    return any(node.constant is None and node.system.max_bits == DOUBLE for node in nodes)


def operands(*nodes: Node) -> list[LawSystem]:
    """The systems of the operands of one law. If one is in doubles, each becomes a single leaf."""
    if in_doubles(*nodes):
        return [node.solver.leaf for node in nodes]
    return [
        node.system if node.constant is None else PointSystem(to_rational(node.constant))
        for node in nodes
    ]


@lru_cache(32)
def _shared(node: Node) -> Node:
    return node


def call(name: str, arguments: Iterable[str], show: Printer) -> str:
    """A constructor with its arguments, in print."""
    inner = ", ".join(arguments)
    return f"{name}({inner})" if show is plain else rf"\operatorname{{{name}}}\left({inner}\right)"
