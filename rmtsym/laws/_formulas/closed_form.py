"""Moments, transforms, densities, supports and atoms, put together from regimes and walls."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import combinations, zip_longest
from typing import Any

import sympy as sp

from rmtsym._algebra.conditions import simplified
from rmtsym._algebra.quadratic import COMPLEX, StieltjesForm, UnboundedForm, density, has_odd_edges
from rmtsym._algebra.radicals import completed, shortest
from rmtsym._algebra.ring import coefficients, factor_list, factored
from rmtsym._algebra.walls import denominators, walls
from rmtsym._core.errors import NoClosedFormError, TooLargeError
from rmtsym._nodes.algebraic import Implicit
from rmtsym._nodes.density import FormulaDensity
from rmtsym._nodes.generic import Values, anchors
from rmtsym._nodes.inverse import InverseNode
from rmtsym._nodes.leaves import UniformNode, merged
from rmtsym._nodes.maps import Affine
from rmtsym._nodes.node import M, Node, W, Z
from rmtsym.laws._formulas.atoms import GenericAtoms, Masses
from rmtsym.laws._formulas.family import Case, Family
from rmtsym.laws._formulas.joining import Joined, piecewise, sides
from rmtsym.laws._formulas.series import MomentSeries


class ClosedForm(Joined):
    """The formulas of one law, in the user's symbols."""

    def __init__(self, family: Family) -> None:
        super().__init__(family)
        self._series: dict[Node, MomentSeries] = {}
        self._forms: dict[Node, StieltjesForm] = {}

    # ---- Series

    def moment(self, order: Any) -> sp.Expr:
        return self._term(MomentSeries.moment, order, lambda law: law.moment(order))

    def cumulant(self, order: Any) -> sp.Expr:
        return self._term(MomentSeries.cumulant, order, lambda law: law.cumulant(order))

    def _term(
        self,
        term: Callable[[MomentSeries, Any], sp.Expr],
        order: Any,
        again: Callable[..., sp.Expr],
    ) -> sp.Expr:
        def derive(node: Node) -> sp.Expr:
            value = term(self._series.setdefault(node, MomentSeries(node)), order)
            if not anchors(node.free_symbols):
                return value
            node.require_moment(order)
            return _with_one_pole(shortest(value))

        if not self.family.has_regimes:
            # An atom may lose its mass just where it goes to infinity, and a formula hide that.
            poles = self._poles_of_atoms
            if not self._special(poles):
                return derive(self._node)
            return self._joined(self.family.cases(derive), again, poles)
        cases = self.family.cases(derive)
        # A positive quantity has a pole where it becomes infinite. In others two tails can cancel.
        is_positive = order == 2 or (term is MomentSeries.moment and order % 2 == 0)
        return self._joined(cases if is_positive else self._off_heavy_walls(cases, order), again)

    @cached_property
    def _poles_of_atoms(self) -> list[sp.Expr]:
        parts = self.family.node.walk() if self._node.free_symbols else ()
        places = (x for part in parts if part.free_symbols for x in part.masses or ())
        return denominators(sp.Tuple(*places))

    def _off_heavy_walls(self, cases: list[Case], order: int) -> list[Case]:
        """Without the walls on which a moment diverges, if the cases do not show that already."""
        shown = walls([*sides(cases), *denominators(sp.Tuple(*(f for f, _ in cases)))])
        for wall, law in self._special(walls(self.family.node.transitions()) - shown):
            if law is None or law.family.has_heavy_tails(order):
                elsewhere = ~wall.equation.xreplace(self.family.stand_ins)
                cases = [Case(formula, condition & elsewhere) for formula, condition in cases]
        return cases

    def r_transform(self) -> sp.Expr:
        """In W."""
        return self.derived(lambda node: node.r_transform())

    def s_transform(self) -> sp.Expr:
        """In W."""
        return self.derived(lambda node: node.s_transform())

    def derived(self, derive: Callable[[Node], sp.Expr]) -> sp.Expr:
        """Any formula that the algebra of a node gives, from all the regimes that have one."""
        cases = self.family.cases(derive)
        # A denominator with roots in it can vanish for all w, and have no factor to show for it.
        divisors = denominators(sp.Tuple(*(case.formula for case in cases)))
        at_zero = [d.xreplace({W: 0}) for d in divisors if not d.is_polynomial(W)]
        return self._joined(cases, lambda law: law.derived(derive), at_zero)

    # ---- The roots of a linear or quadratic equation

    def curve(self) -> sp.Expr:
        """The equation, in M and Z."""
        return self.family.restored(self._curve) if self._may_change_curve else self._node.curve

    @property
    def _may_change_curve(self) -> bool:
        return any(isinstance(p, Implicit) and p.has_several_curves for p in self._node.walk())

    @cached_property
    def _curve(self) -> sp.Expr:
        if not self._may_change_curve:
            return self.family.node.curve
        first, *others = self.family.cases(lambda node: node.curve, everywhere=True)
        if others:
            raise NoClosedFormError(
                f"{self._node} solves one factor of its equation if "
                f"{self.family.restored(first.condition)}, and another if not. Pass only the "
                f"factor that you want, or give the symbols values with subs."
            )
        return first.formula

    @cached_property
    def _quadratic(self) -> list[sp.Expr]:
        """The coefficients a, b and c of the equation, in the stand-ins."""
        try:
            core = self.family.node
            while isinstance(core, Affine | InverseNode) and not self._may_change_curve:
                core = core.inner  # which has the same degree, and a shorter curve
            terms = [] if core is self.family.node else coefficients(core.curve, M)
            terms = terms if len(terms) > 3 else coefficients(self._curve, M)
        except TooLargeError as error:
            raise NoClosedFormError(
                f"{self._node} has no closed form, and its equation() is too large to derive. "
                f"Give its symbols values with subs, and pass numbers."
            ) from error
        if len(terms) > 3:
            raise NoClosedFormError(
                f"the equation of {self._node} has degree {len(terms) - 1} in m, and no one "
                f"formula picks its branch everywhere. See equation(). For values, give the "
                f"symbols values with subs and pass numbers, or use lambdify."
            )
        return [*terms, sp.S.Zero][2::-1]

    @property
    def form(self) -> StieltjesForm:
        """In the stand-ins, for a law that has one regime."""
        _ = self._quadratic  # refuses a higher degree
        return self._form(self.family.node)

    def _form(self, node: Node) -> StieltjesForm:
        if node not in self._forms:
            sample = node.at_anchors if node.has_regimes else node
            self._forms[node] = (
                StieltjesForm(node.curve, M, Z, lambda count: node.moments(count - 1))
                if not has_odd_edges(node.curve, M, Z)
                and (sample.free_symbols or sample.is_bounded)
                else UnboundedForm(node.curve, M, Z, node.witness())
            )
        return self._forms[node]

    def _cases_of_form(
        self, derive: Callable[[StieltjesForm], Any], everywhere: bool = False
    ) -> list[Case]:
        _ = self._quadratic  # refuses a higher degree before any regime is looked at
        return self.family.cases(lambda node: derive(self._form(node)), everywhere)

    def stieltjes(self, z: sp.Expr) -> sp.Expr:
        if masses := self._node.masses:
            return sp.Add(*(weight / (value - z) for value, weight in masses.items()))
        if isinstance(flat := self._node, UniformNode):
            return sp.log((z - flat.b) / (z - flat.a)) / (flat.b - flat.a)
        return self._stieltjes.xreplace({Z: z, COMPLEX: z})

    @cached_property
    def _stieltjes(self) -> sp.Expr:
        cases = self._cases_of_form(lambda form: form.stieltjes)
        # Where c vanishes for all z, −2c/(b + S) may be 0/0.
        return self._joined(cases, lambda law: law.stieltjes(COMPLEX), [self._quadratic[2]], True)

    def pdf(self, x: sp.Expr) -> sp.Expr:
        if isinstance(flat := self._node, UniformNode):
            return sp.Piecewise((1 / (flat.b - flat.a), (x > flat.a) & (x < flat.b)), (0, True))
        if isinstance(given := self._node, FormulaDensity):
            inside = sp.And(
                given.low is -sp.oo or x > given.low, given.high is sp.oo or x < given.high
            )
            return sp.Piecewise((given.formula.xreplace({Z: x}), inside), (0, True))
        return sp.S.Zero if self._node.masses else self._pdf.xreplace({Z: x})

    @cached_property
    def _pdf(self) -> sp.Expr:
        """In terms of the edges, if one formula gives them throughout. Otherwise in terms of the
        discriminant, which needs no choice of branch.
        """
        a, b, c = self._quadratic
        if a == 0:
            return sp.S.Zero
        with suppress(NoClosedFormError):
            (formula, condition), *others = self._cases_of_form(lambda form: form.pdf)
            edges = denominators(sp.Tuple(*formula.atoms(sp.Rel)))
            if condition is sp.true and not others and not self._special(edges):
                return self._presented(formula)
        factors = factor_list(4 * a * c - b**2, Z)
        signed = (f ** (k % 2 if f.has(Z) else k) for f, k in factors if not f.is_positive)
        inside = completed(sp.Mul(*signed)) > 0
        return self._presented(sp.Piecewise((density(a, b, c), inside), (0, True)))

    def support(self) -> tuple[tuple[sp.Expr, sp.Expr], ...]:
        if isinstance(flat := self._node, UniformNode):
            return ((flat.a, flat.b),)
        if self._node.masses:
            return ()
        cases = self._cases_of_form(lambda form: _ends(form.support))
        cases = self._with_walls(cases, lambda law: _ends(law.support()), [], True)
        cases = [*self._vanishing_intervals(cases), *cases]
        # A regime with fewer intervals than another ends with empty ones.
        padded = zip_longest(*(ends for ends, _ in cases), fillvalue=sp.S.Zero)
        ends = [_edge([*zip(end, (c for _, c in cases), strict=True)]) for end in padded]
        return tuple(zip(ends[::2], ends[1::2], strict=True))

    def _vanishing_intervals(self, cases: Sequence[Case]) -> Iterator[Case]:
        """The borders on which an interval loses all its mass without shrinking to a point."""
        for wall, law in self._special(self.family.borders):
            if law is None or wall.values is None:
                continue
            own = _ends(law.support())
            if any(law._has_more_intervals(formula, wall.values, own) for formula, _ in cases):
                yield Case(own, wall.equation)

    def _has_more_intervals(self, usual: sp.Tuple, values: Values, own: sp.Tuple) -> bool:
        """Whether the usual ends give more intervals than its own, on the wall where this law lies.

        They count as doing so if they have no value there.
        """
        if (ends := _on_wall(usual, values)) is sp.nan:
            return True
        widths = (high - low for low, high in zip(ends[::2], ends[1::2], strict=True))
        return 2 * sum(not self._is_zero(width) for width in widths) > len(own)

    # ---- Atoms

    def atoms(self) -> dict[sp.Expr, sp.Expr]:
        if not self._node.free_symbols:
            return dict(self._node.atoms)
        if self._node.masses:
            return dict(self._node.masses)
        rules = GenericAtoms(self.family.domain, lambda part: self._poles(part, rules.exceptions))
        generic = rules.of(self.family.node)
        masses = {self.family.restored(x): self.family.restored(w) for x, w in generic.items()}
        exceptions = [*rules.exceptions, *denominators(sp.Tuple(*generic, *generic.values()))]
        for exception in filter(self.family.vanishes_in_a_region, exceptions):
            raise NoClosedFormError(
                f"the atoms of {self._node} may change where {self.family.restored(exception)} is "
                f"0, which is a whole range of values. Give the symbols values with subs."
            )
        changes = {}
        for wall, law in self._special(exceptions):
            if law is None or wall.values is None:
                raise NoClosedFormError(
                    f"the atoms of {self._node} may change where {wall.equation}, which has no "
                    f"formula. Give the symbols values with subs."
                )
            changes[wall.equation] = law._changes(masses, wall.values)
        changes = {equation: change for equation, change in changes.items() if change}
        for x in {x: None for change in changes.values() for x in change}:
            usual = masses.get(x, sp.S.Zero)
            special = ((change.get(x, usual), equation) for equation, change in changes.items())
            masses[x] = piecewise([*special, (usual, sp.true)])
        return masses

    def _changes(self, masses: Masses, values: dict[sp.Symbol, sp.Expr]) -> Masses:
        """The entries that the generic masses need on the wall where this law lies, if any."""
        moved = {x: (factored(x.xreplace(values)), w.subs(values)) for x, w in masses.items()}
        true = merged((factored(x), mass) for x, mass in self.atoms().items())
        changes: dict[sp.Expr, sp.Expr] = {}
        for place in {**true, **dict.fromkeys(x for x, _ in moved.values())}:
            there = [x for x in masses if moved[x][0] == place]
            mass = true.get(place, sp.S.Zero)
            excess = sp.Add(-mass, *(moved[x][1] for x in there))
            if not self._is_zero(excess):
                changes |= dict.fromkeys(there, sp.S.Zero) | {next(iter(there), place): mass}
        return changes

    def _poles(self, part: Node, exceptions: list[sp.Expr]) -> Masses:
        """The atoms of a part that has no rule for them, from its equation."""
        law = self if part is self.family.node else closed_form(part)
        restored = law.family.restored if law is not self else lambda formula: formula

        def derive(form: StieltjesForm) -> sp.Basic:
            masses = ((x, simplified(_free(w), law.family.domain)) for x, w in form.atoms.items())
            widths = [high - low for low, high in form.support if not (high - low).has(sp.oo)]
            exceptions.extend(restored(_free(width)) for width in widths)
            return sp.Dict({_free(x): mass for x, mass in masses if mass != 0})

        cases = law._cases_of_form(derive, everywhere=True)
        places = {x: None for masses, _ in cases for x in masses}
        pieces = {x: [(masses.get(x, sp.S.Zero), c) for masses, c in cases] for x in places}
        exceptions.extend(map(restored, sides(cases)))
        # Where no case applies, `subs` refuses the law, and any formula will do.
        gaps = law.family.refusals_fill_their_cells
        return {
            restored(x): restored(simplified(piecewise(own), law.family.domain, gaps=gaps))
            for x, own in pieces.items()
        }


@lru_cache(16)
def closed_form(node: Node) -> ClosedForm:
    """Equal laws share their formulas, and the numerical solutions that chose them."""
    return ClosedForm(Family(node))


def _with_one_pole(formula: sp.Expr) -> sp.Expr:
    """Over one denominator, if two terms share a pole, at which sympy would make NaN of ∞ + ∞."""
    terms = sp.Add.make_args(formula)
    poles = [{f.as_base_exp()[0] for f in sp.Mul.make_args(sp.denom(term))} for term in terms]
    shared = (pole for a, b in combinations(poles, 2) for pole in a & b)
    return sp.together(formula) if any(pole.is_nonzero is None for pole in shared) else formula


def _edge(cases: Sequence[tuple[sp.Expr, sp.Basic]]) -> sp.Expr:
    """Without the walls on which the one formula of all regimes is right too."""
    usual, default = cases[-1]
    if default is not sp.true or any(f != usual and not isinstance(c, sp.Eq) for f, c in cases):
        return piecewise(cases)
    walls = ((f, c) for f, c in cases if isinstance(c, sp.Eq))
    others = ((f, c) for f, c in walls if factored(_on_wall(usual, dict([c.args])) - f) != 0)
    return piecewise([*others, cases[-1]])


def _on_wall(formula: sp.Basic, values: Values) -> sp.Basic:
    """The formula at some values. It is NaN if it has none, as a Min or a Max of 0/0."""
    try:
        return formula.subs(values)
    except ValueError:
        return sp.nan


def _ends(intervals: Iterable[tuple[sp.Expr, sp.Expr]]) -> sp.Tuple:
    return sp.Tuple(*(end for interval in intervals for end in interval))


def _free(formula: sp.Basic) -> sp.Basic:
    return formula.xreplace({s: s.free for s in anchors(formula.free_symbols)})
