"""A deterministic equivalent in rational functions of a few unknowns and named traces."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from enum import Enum
from fractions import Fraction
from itertools import combinations, permutations
from math import prod
from typing import Any

import sympy as sp

from rmtsym._algebra.rational_functions import Field, RationalFunction, degrees
from rmtsym._algebra.ring import Polynomial
from rmtsym._algebra.words import Side
from rmtsym._core.errors import NoClosedFormError, TooLargeError
from rmtsym._nodes.expressions.factors import Factor
from rmtsym.matrices._equivalents import core, linear
from rmtsym.matrices._equivalents.algebra import Element, Monomial, total
from rmtsym.matrices._equivalents.couplings import Layout
from rmtsym.matrices._equivalents.host import Block, Host
from rmtsym.matrices._equivalents.loop import Loop

_SHORT = 40  # terms of a self-energy that needs no name of its own
_SIMPLE = 12  # terms of what a fixed point may put in place of a variable
_ISOTROPIC = 10  # times both of those, where all is a function of one κ, and much cancels
_MOST_SOLVED = 2  # linear equations whose solution can still be read
_MOST_MATCHED = 4  # unknowns of a loop that are tried in every order against another's


class Role(Enum):
    """What a variable stands for, with the name that it is printed under."""

    RIDGE = "kappa"  # in Σ + κ
    WEIGHT = "a"  # in a₁Σ₁ + a₂Σ₂ + λ
    ENERGY = "s"  # a self-energy that could not be eliminated
    LINEAR = "u"  # an unknown of linear equations that are shown
    FREEDOM = "df"  # tr (Σ(Σ + κ)⁻¹)^j
    TRACE = "t"
    FORM = "b"  # a trace over a side of 1
    DETERMINANT = "ell"
    HELPER = "g"  # a formula that has been given a name
    LOG = "log"  # which is always written out


UNKNOWNS = Role.RIDGE, Role.WEIGHT, Role.ENERGY
TRACES = Role.FREEDOM, Role.TRACE, Role.FORM


class Derivation(Host):
    """The variables that have no role are the parameters."""

    needs_formulas = True

    def __init__(self, factors: Sequence[Factor], capacity: int) -> None:
        self.field = Field(capacity)
        super().__init__(factors, self.field.one)
        self.roles: dict[int, Role] = {}
        self.subjects: dict[int, Any] = {}  # a trace's monomial, a determinant's matrix, a formula
        self.cores: list[tuple[list[int], list[RationalFunction]]] = []  # unknowns, and equations
        # Each unknown in the self-energies, which are known by their loops and their places there.
        self.origins: dict[int, RationalFunction] = {}
        self.energies: dict[int, tuple[Layout, int]] = {}
        self._variables: dict[Any, RationalFunction] = {}
        self._solved: dict[int, RationalFunction] = {}  # whatever the fixed points have removed
        self._reduced: dict[RationalFunction, RationalFunction] = {}
        self._pivots: dict[Any, tuple[RationalFunction, Element]] = {}
        self._naming: _Naming | None = None

    def new(self, role: Role, subject: Any = None) -> int:
        index = self.field.new_variable(sp.Dummy())
        self.roles[index], self.subjects[index] = role, subject
        return index

    def _named(self, role: Role, subject: Any, key: Any = None) -> RationalFunction:
        if (key := (role, subject if key is None else key)) not in self._variables:
            self._variables[key] = self.field.variable(self.new(role, subject))
        return self._variables[key]

    def is_parameter(self, index: int) -> bool:
        return index not in self.roles

    def reduced(self, value: RationalFunction) -> RationalFunction:
        """In variables that have no relation among them, so that all that can cancel does."""
        if value not in self._reduced:
            self._reduced[value] = value.substituted(self._solved)
        return self._reduced[value]

    # ---- Scalars

    def number(self, value: sp.Expr) -> RationalFunction:
        return self.field.number(value)

    def named_trace(self, monomial: Monomial) -> RationalFunction:
        """A function of one Σ and one (Σ + κ)⁻¹ is written in the degrees of freedom."""
        algebra, side = self.algebra, self.algebra.rows(monomial)
        *letter, (pivot, exponent) = monomial
        base = algebra.base(pivot)
        power = dict(letter).get(base, 0) if base is not None else Fraction(1, 2)
        if len(letter) > bool(power) or power % 1 or power < 0 or side.is_finite:
            return self._named(Role.FORM if side.is_scalar else Role.TRACE, monomial)
        if power == -exponent:
            return self._named(Role.FREEDOM, monomial)
        assert base is not None
        result = self.zero
        for (a, j), c in algebra.traded(
            pivot, int(power), int(-exponent), lambda a, j: a - j
        ).items():
            own = algebra.normal([(base, a), (pivot, -j)])
            result = result + c * (self.named_trace(own) if own else self.number(side.size))
        return result

    def named_determinant(self, matrix: Element, side: Side) -> RationalFunction:
        return self._named(Role.DETERMINANT, matrix, frozenset(matrix.items()))

    def log(self, value: RationalFunction) -> RationalFunction:
        value = self.reduced(value)
        if value == 1:
            return self.zero
        if (Role.LOG, self.one / value) in self._variables:
            return -self._named(Role.LOG, self.one / value)
        return self._named(Role.LOG, value)

    def sign(self, polynomial: Polynomial) -> int:
        """The sign of a term with no trace, such as n in n − df₂, or else that of most terms."""
        own = [k for k in degrees(polynomial) if k in self.roles]
        terms = [([int(powers[k]) for k in own], c < 0) for powers, c in polynomial.terms()]
        powers, is_negative = min(terms, key=lambda term: (sum(term[0]), *term))
        majority = len(terms) - 2 * sum(negative for _, negative in terms)
        return -1 if (majority < 0 if majority and any(powers) else is_negative) else 1

    def tidied(self, element: Element) -> Element:
        element = total([{monomial: self.reduced(c) for monomial, c in element.items()}])
        shorter = self.algebra.shortened(element)
        return (
            element
            if shorter == element
            else total([{m: self.reduced(c) for m, c in shorter.items()}])
        )

    # ---- The linear stage

    def kept(self, value: RationalFunction) -> RationalFunction:
        if (value := self.reduced(value)).size <= _SHORT * self._patience:
            return value
        own = self._essential(value)
        return value / own * self._named(Role.HELPER, own)

    @property
    def _patience(self) -> int:
        roles = [self.roles.get(index) for index in self._fixed if index in self.roles]
        return _ISOTROPIC if roles == [Role.RIDGE] else 1

    def _essential(self, value: RationalFunction) -> RationalFunction:
        """Without its factors that hold only parameters, or are one effective ridge."""

        def part(polynomial: Polynomial) -> RationalFunction:
            factors = (
                (factor * self.sign(factor)) ** int(k)
                for factor, k in polynomial.factor()[1]
                if not {*map(self.roles.get, degrees(factor))}
                <= {None, *[Role.RIDGE] * (len(factor) == 1)}
            )
            return self.field.polynomial(prod(factors, start=self.one.top))

        return part(value.top) / part(value.bottom)

    def feedback(self, system: linear.System) -> Mapping[Any, RationalFunction]:
        """The solution gets names if each can take the place of a trace in all that follows.

        Then the variables still have no relation among them, and later formulas stay short.
        """
        system = {u: side.mapped(self.reduced) for u, side in system.items()}
        for first, second in combinations(system, 2):
            if ratio := system[second].over(system[first]):
                multiple = {second: linear.Affine(self.zero, {first: ratio})}
                rest = self.feedback({u: s.at(multiple) for u, s in system.items() if u != second})
                return {**rest, second: ratio * rest[first]}
        slopes = frozenset().union(
            *(c.variables for s in system.values() for c in s.slopes.values())
        )
        solved = {} if len(system) > _MOST_SOLVED else super().feedback(system)
        indices = {u: self.new(Role.HELPER if solved else Role.LINEAR) for u in system}
        found = {u: self.field.variable(index) for u, index in indices.items()}
        for unknown, value in solved.items():
            self.subjects[indices[unknown]] = own = self._essential(value) if value else value
            found[unknown] *= value / own if value else value
        taken: dict[int, RationalFunction] = {}
        for unknown, side in system.items():
            right = side.at({u: linear.Affine(value, {}) for u, value in found.items()}).value
            self.subjects[indices[unknown]] = self.subjects[indices[unknown]] if solved else right
            options = self.removable((right - found[unknown]).substituted(taken))
            fresh = [
                (k, v)
                for k, v in options
                if self.roles.get(k) in TRACES and k not in slopes | self._fixed
            ]
            if solved and not fresh:
                return solved
            taken |= sorted(fresh, key=lambda option: option[0])[:1]
        self._solved, self._reduced = self._solved | taken, {}
        return found

    @property
    def _fixed(self) -> frozenset[int]:
        """The variables of the fixed points."""
        return frozenset().union(*(e.variables for _, own in self.cores for e in own))

    # ---- Fixed points

    def normalised(self, matrix: Element) -> tuple[RationalFunction, Element]:
        key = frozenset(matrix.items())
        if key not in self._pivots:
            self._pivots[key] = self._naming.pivot(matrix) if self._naming else _monic(matrix)
        return self._pivots[key]

    def settle(self, loop: Loop, description: str) -> Block:
        """A loop with the equations of an earlier one, as a dual has, shares its unknowns."""
        if not loop.formulas:
            raise TooLargeError(
                f"the fixed point of {description} has {len(loop.pairs)} unknowns, and is too long "
                f"to state. Its values do not need that, and still work."
            )
        energies = [self.new(Role.ENERGY) for _ in loop.pairs]
        node = self._ridge_node(loop, energies)
        named = self._attempt(loop, energies, node, ())[1].unknowns
        for unknowns, equations in self.cores:
            roles = sorted(self.roles[unknown].name for unknown in unknowns)
            if roles == sorted(self.roles[u].name for u in named) and len(named) <= _MOST_MATCHED:
                for order in permutations(unknowns):
                    block, _, own = self._attempt(loop, energies, node, order)
                    if {*own.equations} == {*equations}:
                        return self._accepted(block, own, is_new=False)
        block, naming, own = self._attempt(loop, energies, node, named)
        left = {s: self.field.variable(s) for s in energies if s not in own.solved}
        self.cores.append(([*named, *left], own.equations))
        self.origins |= dict(zip(named, naming.values, strict=True)) | left
        self.energies |= {s: (loop.layout, k) for k, s in enumerate(energies)}
        return self._accepted(block, own, is_new=True)

    def _ridge_node(self, loop: Loop, energies: list[int]) -> int | None:
        """Where a loop with no matrix in it has its effective ridge: the place of a covariance 1.

        It is the node that leaves the fewest equations. The side that a Gaussian matrix is divided
        by counts samples, and is the last to be chosen. Of equals, only Gram matrices get a κ.
        """
        layout = loop.layout
        if not all(layout.factors[e.letter.index].is_random for e in layout.edges):
            return None
        name, weights = self.new(Role.RIDGE), {*map(loop.couplings.weight, loop.pairs)}
        is_gram = not any(f.is_symmetric or f.is_orthogonal for f in loop.couplings.factors)
        ranks: dict[int | None, tuple] = {}
        for node in (None, *(i for (i, j), _ in layout.constants if i == j)):
            with suppress(ZeroDivisionError, NoClosedFormError, TooLargeError):
                _, naming, own = self._attempt(loop, energies, node, [name])
                size = sp.S.Zero if node is None else layout.sides[node].size
                is_sample = not weights.isdisjoint({1 / size, -1 / size})
                terms = sum(equation.size for equation in own.equations)
                ranks[node] = len(own.equations), bool(naming.unknowns) != is_gram, is_sample, terms
        return min(ranks, key=ranks.__getitem__, default=None)

    def _attempt(
        self, loop: Loop, energies: list[int], node: int | None, names: Sequence[int]
    ) -> tuple[Block, "_Naming", core.Core]:
        """The loop's core, with these unknowns for the coefficients of its pivots, or new ones."""
        self._naming = naming = _Naming(self, {*energies}, names)
        self._pivots = {k: v for k, v in self._pivots.items() if not naming.holds(c for _, c in k)}
        block = Block(self, loop, [*map(self.field.variable, energies)])
        scales = [c for pivot in block.pivots for c in self.inverse(*pivot).values()]
        if node is not None:  # whose share of the inverse is κ/(1 + κ)
            diagonal = self.number(dict(loop.layout.constants)[node, node])
            share = block.entry(node, node).get((), self.zero) * diagonal
            scales.append(naming.unknown(share / (self.one - share), Role.RIDGE) + self.one)
        equations = self._merged(energies, self._unreduced(block.residuals)) + naming.equations
        self._naming = None
        # The trace of a diagonal block is a resolvent's, which makes the most natural unknown.
        sources = map(loop.couplings.source, loop.pairs)
        ranks = [(i == j) + (i == j and loop.layout.inverts(i)) for i, j in sources]
        removable = dict(zip(energies, ranks, strict=True))
        return block, naming, core.reduced(equations, removable, scales, self.is_parameter)

    def _merged(
        self, energies: list[int], residuals: list[RationalFunction]
    ) -> list[RationalFunction]:
        """An unknown whose right side is a multiple of an earlier one's is that multiple of it."""
        unknowns = [*map(self.field.variable, energies)]
        rights = [unknown - residual for unknown, residual in zip(unknowns, residuals, strict=True)]
        for k, j in combinations(range(len(rights))[::-1], 2):
            ratio = rights[j] and rights[j].size == rights[k].size and rights[k] / rights[j]
            if ratio and all(map(self.is_parameter, ratio.variables)):
                residuals[k] = unknowns[k] - ratio * unknowns[j]
        return residuals

    def _unreduced(self, compute: Any) -> Any:
        """An equation is stated in its own terms, whatever earlier ones have removed."""
        kept, self._solved, self._reduced = (self._solved, self._reduced), {}, {}
        try:
            return compute()
        finally:
            self._solved, self._reduced = kept

    def _accepted(self, block: Block, own: core.Core, *, is_new: bool) -> Block:
        self._solved, self._reduced = own.solved | self._solved, {}
        for equation in own.equations if is_new else ():
            choice = next(self.removable(self.reduced(equation)), None)
            if choice and choice[1].size <= _SIMPLE * self._patience:
                self._solved, self._reduced = self._solved | dict([choice]), {}
        block.simplified = self.reduced
        return block

    def removable(self, equation: RationalFunction) -> Iterator[tuple[int, RationalFunction]]:
        """The traces and then the parameters that an equation gives, with their values."""
        options = [
            (self.is_parameter(index), value.size, -index, value)
            for index in equation.variables
            if self.roles.get(index) in (None, *TRACES) and (value := equation.solved_for(index))
            if index in self.roles or self._is_plain(index)
        ]
        for *_, index, value in sorted(options, key=lambda option: option[:3]):
            may_divide = self.is_parameter(-index) and not self._may_vanish(value.bottom)
            if len(value.bottom) == 1 or may_divide:
                yield -index, value

    def _may_vanish(self, polynomial: Polynomial) -> bool:
        """Whether it is 0 if its unknowns of one role are all equal, and so are its traces.

        They can be equal at every solution, as when two places hold the same inverse.
        """
        value, first = self.field.polynomial(polynomial), dict[Any, RationalFunction]()
        equal = {
            index: first.setdefault(role, self.field.variable(index))
            for index in value.variables
            if (role := self.roles.get(index)) in (*UNKNOWNS, Role.TRACE)
        }
        return not value.substituted(equal)

    def _is_plain(self, index: int) -> bool:
        """Whether a parameter is a symbol that is neither a side nor under a root."""
        symbol, roots = self.field.meanings[index], self.field.roots
        sides = set().union(*(factor.free_symbols for factor in self.factors))
        return (
            symbol.is_Symbol
            and symbol not in sides
            and not any(index in degrees(r[2]) for r in roots)
        )


class _Naming:
    """New unknowns for the coefficients of one loop's pivots, with their equations."""

    def __init__(self, derivation: Derivation, energies: set[int], names: Sequence[int]) -> None:
        self._derivation, self._energies, self._names = derivation, energies, iter(names)
        self.values: list[RationalFunction] = []
        self.unknowns: list[int] = []
        self.equations: list[RationalFunction] = []

    def holds(self, values: Any) -> bool:
        """Whether any of some scalars depends on a self-energy."""
        return any(value.variables & self._energies for value in values)

    def pivot(self, matrix: Element) -> tuple[RationalFunction, Element]:
        """c₁Σ + c₀ becomes c₁(Σ + κ). A longer sum keeps any coefficient that is known."""
        one, is_simple = self._derivation.one, len(matrix) == 2 and () in matrix
        has_known = not all(self.holds([c]) for c in matrix.values())
        scale, terms = (one, matrix) if has_known and not is_simple else _monic(matrix)
        return scale, {
            m: self.unknown(c, Role.WEIGHT if m else Role.RIDGE) for m, c in terms.items()
        }

    def unknown(self, value: RationalFunction, role: Role) -> RationalFunction:
        if not self.holds([value]):
            return value
        variable = self._derivation.field.variable
        for unknown, earlier in zip(self.unknowns, self.values, strict=True):
            if not self.holds([ratio := value / earlier]):
                return ratio * variable(unknown)
        index = next(self._names, None)
        self.unknowns.append(self._derivation.new(role) if index is None else index)
        self.values.append(value)
        self.equations.append(variable(self.unknowns[-1]) - value)
        return variable(self.unknowns[-1])


def _monic(matrix: Element) -> tuple[RationalFunction, Element]:
    scale = matrix[min(matrix.keys() - {()})]
    return scale, {monomial: c / scale for monomial, c in matrix.items()}
