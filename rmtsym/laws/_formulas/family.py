"""A law with symbols as a family of laws: its domain, its regimes, and the walls between them.

The algebra of a node gives formulas that are analytic in the symbols, so each holds in one regime.
Walls cut the domain into cells, the formula is derived at one point of each cell, and equal ones
are joined under the shortest condition that says where. On a wall a formula is right by
continuity, unless it divides by 0 there. The law is then built again on that wall.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import sympy as sp

from rmtsym._algebra.cells import Decomposition
from rmtsym._algebra.conditions import SWITCHING, Conditions, bearing_on, near
from rmtsym._algebra.radicals import has_real_roots, roots
from rmtsym._algebra.ring import coefficients
from rmtsym._algebra.walls import Point, kinks, options, sign_at, walls
from rmtsym._core.errors import InvalidValueError, NoClosedFormError, RmtsymError, TooLargeError
from rmtsym._core.exact import substitution
from rmtsym._nodes.algebraic import Implicit
from rmtsym._nodes.convolutions import Product
from rmtsym._nodes.generic import Anchored, StandIn, anchors
from rmtsym._nodes.inverse import InverseNode
from rmtsym._nodes.mixtures import Companion
from rmtsym._nodes.node import M, Node, Z
from rmtsym._nodes.noise import Noisy

_MAX_REGIMES = 48  # each costs a numerical solution of the law


class Case(NamedTuple):
    formula: sp.Basic
    condition: sp.Basic


class Wall(NamedTuple):
    """A polynomial's zeros, in the user's symbols. ``values`` is None if they have no formula."""

    equation: sp.Basic
    values: dict[sp.Symbol, sp.Expr] | None


class Family:
    """Its formulas are in stand-ins for the user's symbols, which know the signs that the law
    implies. A function of symbols, such as exp(a), gets a stand-in of its own.
    """

    def __init__(self, node: Node) -> None:
        self.original = node
        self._is_anchored = bool(anchors(node.free_symbols))

    # ---- Stand-ins

    @cached_property
    def stand_ins(self) -> dict[sp.Expr, sp.Symbol]:
        if self._is_anchored:
            return {}
        parts = [*self.original.walk()]
        positive = {e / abs(e.as_coeff_Mul()[0]) for e in _domain(self.original)}
        whole = {c.lhs for part in parts for c in part.conditions() or () if isinstance(c, sp.Eq)}
        opaque = {f for part in parts for p in part.parameters for f in _opaque(p)}

        def stand_in(variable: sp.Expr) -> sp.Symbol:
            facts = {"real": True} | ({"integer": True} if variable in whole else {})
            for fact in "integer", "positive", "negative", "nonnegative", "nonpositive":
                facts |= {fact: True} if getattr(variable, f"is_{fact}") else {}
            if variable in positive and not variable.is_nonpositive:
                facts["positive"] = True
            return StandIn(str(variable), **facts)

        return {variable: stand_in(variable) for variable in self.original.free_symbols | opaque}

    @cached_property
    def node(self) -> Node:
        """The law in the stand-ins."""
        return self.original.rebuilt(self.stand_ins) if self.stand_ins else self.original

    def restored(self, formula: sp.Basic) -> sp.Basic:
        """A formula in the user's symbols."""
        return formula.xreplace({stand_in: s for s, stand_in in self.stand_ins.items()})

    @cached_property
    def domain(self) -> list[sp.Expr]:
        """Expressions in the stand-ins that are positive almost wherever `subs` accepts them."""
        return _domain(self.node)

    @property
    def borders(self) -> list[sp.Expr]:
        """Expressions at whose zeros some part of the law may collapse or drop out."""
        conditions = (c for part in self.node.walk() for c in part.conditions() or ())
        return [*self.domain, *(c.lhs - c.rhs for c in conditions if isinstance(c, sp.Ne))]

    # ---- Regimes

    @cached_property
    def has_regimes(self) -> bool:
        return bool(self.stand_ins) and self.original.has_regimes

    @cached_property
    def _cells(self) -> Decomposition:
        node, transitions = self.node, self.node.transitions()
        with suppress(NoClosedFormError, TooLargeError):
            if node.is_quadratic:  # an edge passes through infinity
                c, b, a = [*coefficients(node.curve, M), sp.S.Zero][:3]
                transitions.append(coefficients(b**2 - 4 * a * c, Z)[-1])
        cells = Decomposition(transitions, self.domain, node.free_symbols)
        if len(cells.points) > _MAX_REGIMES:
            raise TooLargeError(
                f"{self.original} may have {len(cells.points)} regimes, and the limit is "
                f"{_MAX_REGIMES}. Give some symbols values with subs, or declare their signs."
            )
        return cells

    @cached_property
    def _regimes(self) -> dict[int, Node]:
        """The law in anchored symbols, for each cell whose point `subs` accepts."""
        found = {}
        for k, point in enumerate(self._cells.points):
            with suppress(InvalidValueError):
                self.node.rebuilt(point)
                found[k] = self.node.rebuilt({s: Anchored.at(s, v) for s, v in point.items()})
        return found

    def has_heavy_tails(self, order: int) -> bool:
        """Whether a moment is infinite or undefined in some regime."""
        nodes = self._regimes.values() if self.has_regimes else [self.node]
        return any(node.heavy_tails(order) for node in nodes)

    def is_covered_by(self, cases: Sequence[Case]) -> bool:
        """Whether some case applies in each cell."""
        points = self._cells.points if self.has_regimes else []
        return all(any(case.condition.xreplace(p) for case in cases) for p in points)

    def cases(self, derive: Callable[[Node], sp.Basic], everywhere: bool = False) -> list[Case]:
        """What ``derive`` gives in each regime that has a formula, in the stand-ins.

        With ``everywhere`` it is an error if some regime has none.
        """
        if not self.has_regimes:
            return [Case(derive(self.node), sp.true)]
        found: dict[sp.Basic, set[int]] = {}
        failure: RmtsymError = NoClosedFormError(
            f"{self.original} is a law only at special values of its symbols. Use subs first."
        )
        for k, node in self._regimes.items():
            try:
                formula = derive(node)
            except RmtsymError as error:
                if everywhere:
                    raise
                failure = error
            else:
                free = {s: s.free for s in formula.free_symbols if isinstance(s, Anchored)}
                found.setdefault(formula.xreplace(free), set()).add(k)
        if not found:
            raise failure
        alike, found = found, {}
        for formula, own in alike.items():
            found.setdefault(self._resolved(formula, own), set()).update(own)
        if [*found.values()] == [set(self._regimes)] and self.refusals_fill_their_cells:
            return [Case(next(iter(found)), sp.true)]
        cells, conditions = set(range(len(self._cells.points))), Conditions(self._cells)
        cases = [Case(f, conditions.separating(own, cells - own)) for f, own in found.items()]
        cases = [case for case in cases if case.condition is not None]
        if len(cases) < (len(found) if everywhere else 1):
            raise NoClosedFormError(
                f"the regimes of {self.original} have no description by inequalities in square "
                f"roots. Give the symbols values with subs."
            )
        return cases

    def _resolved(self, formula: sp.Basic, own: set[int]) -> sp.Basic:
        """Without the moduli, minima and maxima that take one form throughout some cells."""
        forms: dict[sp.Expr, sp.Expr] = {}
        for part in formula.atoms(*SWITCHING):
            if part.free_symbols <= self.node.free_symbols and self._is_decided(part):
                first, *others = {near(part, self._cells.points[k]) for k in own}
                forms |= {} if others else {part: first}
        return formula.xreplace(forms)

    def _is_decided(self, part: sp.Expr) -> bool:
        return all(self._cells.decide(s) for p in part.atoms(*SWITCHING) for s in options(p)[0])

    @property
    def refusals_fill_their_cells(self) -> bool:
        """Whether `subs` refuses a whole cell if it refuses its point.

        The transitions say where an inverse is singular. They do not say where a factor of a
        product has negative eigenvalues, where an equation has no law, nor where a matrix has too
        few zeros for its shape.
        """
        if not self.has_regimes or len(self._regimes) == len(self._cells.points):
            return True
        return not any(
            isinstance(part, Companion | Noisy)
            or (isinstance(part, Product | Implicit) and part.conditions() is None)
            for part in self.node.walk()
        )

    # ---- Walls

    def walls(self, expressions: Iterable[sp.Expr]) -> Iterator[Wall]:
        """The parts of the domain, its border included, on which some expressions vanish."""
        if self._is_anchored:
            return
        own = {*self.stand_ins.values()}
        for wall in sorted(walls(expressions), key=sp.default_sort_key):
            if wall.free_symbols <= own and self._meets(wall):
                yield from self._solved(wall)

    def vanishes_in_a_region(self, expression: sp.Expr) -> bool:
        """Whether an expression is 0 on more than walls, as a − |a| is."""
        parameters = sp.Tuple(*(p for part in self.node.walk() for p in part.parameters))
        if not (kinks(parameters) and expression.free_symbols):
            return False
        cells = Decomposition([expression], *bearing_on(expression.free_symbols, self.domain))
        return any(sign_at(expression, point) == 0 for point in cells.points)

    def _meets(self, wall: sp.Expr) -> bool:
        if wall.is_Symbol:
            return not self.restored(wall).is_nonzero
        if self._is_bounded_where_accepted and self._cells.decide(wall):
            return len({sign_at(wall, self._cells.points[k]) for k in self._regimes}) > 1
        with suppress(TooLargeError):
            positive, symbols = bearing_on(wall.free_symbols, self.domain)
            signs = {
                sign_at(wall, point) for point in Decomposition([wall], positive, symbols).points
            }
            return len(signs) > 1 or wall in walls(positive)
        return True

    @property
    def _is_bounded_where_accepted(self) -> bool:
        """An expression must be bounded, so `subs` refuses the walls of a refused cell too."""
        sources = [part for part in self.node.walk() if isinstance(part, InverseNode | Implicit)]
        return self.has_regimes and not sources

    def _solved(self, wall: sp.Expr) -> list[Wall]:
        """For the symbol that gives the plainest formula, and if possible a real one."""

        def effort(symbol: sp.Symbol) -> tuple[int, bool, int, bool, str]:
            terms = coefficients(wall, symbol)
            length, is_positive = sp.count_ops(terms[-1]), bool(symbol.is_positive)
            return len(terms), not has_real_roots(terms), length, is_positive, symbol.name

        symbol = min(wall.free_symbols, key=effort)
        original, found = self.restored(symbol), roots(wall, symbol, ordered=False)
        # Our polynomials take a CRootOf for a symbol, and would miss a denominator that it makes 0.
        if found is None or not original.is_Symbol or sp.Tuple(*found).has(sp.CRootOf):
            return [Wall(sp.Eq(self.restored(wall), 0), None)]
        allowed = (r for r in found if not (symbol.is_positive and r.is_negative))
        return [Wall(sp.Eq(original, r), {original: r}) for r in map(self.restored, allowed)]

    def on(self, wall: Wall) -> Family | None:
        """The family on a wall, or None if `subs` refuses it."""
        assert wall.values is not None
        with suppress(InvalidValueError):
            values = substitution(wall.values, self.original.free_symbols)
            family = Family(self.original.rebuilt(values))
            if not family.has_regimes or family._regimes or not family.refusals_fill_their_cells:
                return family
        return None

    def points(self, expressions: Iterable[sp.Expr]) -> list[Point]:
        """Values of the user's symbols on each side of the transitions and of some more walls, and
        on those walls. There are none if the regimes are too many to list.
        """
        if not all(variable.is_Symbol for variable in self.stand_ins):
            return []
        own = [e.xreplace(self.stand_ins) for e in expressions]
        for more in own, []:
            with suppress(TooLargeError, NoClosedFormError):
                switches = [*more, *(self.node.transitions() if self.has_regimes else [])]
                inside = Decomposition(switches, self.domain, self.node.free_symbols).points
                points = [{self.restored(s): v for s, v in point.items()} for point in inside]
                on = (wall.values for wall in self.walls([*switches, *self.borders]) if wall.values)
                return [*points, *(p for values in on for p in _moved(points, values))]
        return []


def _moved(points: Sequence[Point], values: Point) -> Iterable[Point]:
    """The first and the last of some points, moved along one axis onto a wall."""
    ((symbol, formula),) = values.items()
    moved = [{**point, symbol: formula.xreplace(point)} for point in [*points[:1], *points[-1:]]]
    return {sp.Dict(point): point for point in moved if point[symbol].is_real}.values()


def _domain(node: Node) -> list[sp.Expr]:
    parts = [*node.walk()]
    powers = (power for part in parts for p in part.parameters for power in p.atoms(sp.Pow))
    radicands = [power.base for power in powers if power.exp.is_Rational and power.exp.q > 1]
    own = [e for part in parts for e in part.domain()]
    return [e for e in dict.fromkeys([*own, *radicands]) if e.free_symbols]


def _opaque(parameter: sp.Expr) -> Iterator[sp.Expr]:
    """The largest parts that are no algebraic functions of the symbols."""
    is_root = parameter.is_Pow and parameter.exp.is_Rational
    if is_root or isinstance(parameter, sp.Add | sp.Mul | sp.Abs | sp.Max | sp.Min):
        for argument in parameter.args:
            yield from _opaque(argument)
    elif parameter.free_symbols and not parameter.is_Symbol:
        yield parameter
