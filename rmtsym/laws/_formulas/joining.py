"""One Piecewise from the formulas of a law's regimes and of the walls between them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Self

import sympy as sp

from rmtsym._algebra.conditions import simplified
from rmtsym._algebra.quadratic import COMPLEX
from rmtsym._algebra.radicals import with_squares_completed
from rmtsym._algebra.ring import factor_list, factored
from rmtsym._algebra.walls import denominators
from rmtsym._core.errors import RmtsymError
from rmtsym._nodes.node import W, Z
from rmtsym.laws._formulas.family import Case, Family, Wall


class Joined:
    """The formulas of a law with symbols. On a wall, they are those of another such law."""

    def __init__(self, family: Family) -> None:
        self.family, self._node = family, family.original
        self._on_walls: dict[sp.Basic, Self | None] = {}

    def _special(self, expressions: Iterable[sp.Expr]) -> list[tuple[Wall, Self | None]]:
        """The accepted walls on which some expressions vanish for all z, and the law on each."""
        factors = (f for e in expressions if e.free_symbols for f, _ in factor_list(e))
        found = []
        for wall in self.family.walls(f for f in factors if not f.has(Z, W, COMPLEX)):
            if wall.values is not None and wall.equation not in self._on_walls:
                family = self.family.on(wall)
                self._on_walls[wall.equation] = type(self)(family) if family else None
            if wall.values is None or self._on_walls[wall.equation]:
                found.append((wall, self._on_walls.get(wall.equation)))
        return found

    def _with_walls(
        self,
        cases: Sequence[Case],
        again: Callable[[Self], sp.Basic],
        suspects: Sequence[sp.Expr],
        always_exists: bool,
    ) -> list[Case]:
        """In the user's symbols, and with first the walls on which a formula divides by 0.

        A quantity that ``always_exists`` also gets the walls between its regimes. One that does
        not is left with its pole on a wall where it is infinite, and with no value on one where it
        has no formula.
        """
        suspects = [*suspects, *denominators(sp.Tuple(*(formula for formula, _ in cases)))]
        special, elsewhere = [], sp.true
        for wall, law in self._special([*suspects, *sides(cases)] if always_exists else suspects):
            formula = None
            # Where walls cross, a leading coefficient may be 0 by a relation between roots.
            with suppress(RmtsymError, ZeroDivisionError):
                formula = again(law) if law else None
            if formula is not None and (always_exists or not formula.is_infinite):
                special.append(Case(formula, wall.equation))
            elif always_exists or (law and formula is None and self._has_value(cases, wall)):
                elsewhere &= ~wall.equation
        if always_exists and self.family.is_covered_by(cases):
            cases = [*cases[:-1], Case(cases[-1].formula, sp.true)]
        restored = self.family.restored
        found = [*special, *(Case(self._presented(f), restored(c) & elsewhere) for f, c in cases)]
        return [Case(_without_extrema(f), c) for f, c in found] if special else found

    def _has_value(self, cases: Sequence[Case], wall: Wall) -> bool:
        """Whether sympy finds one on a wall, as it does for (a − 1)·√(1/(a − 1)²) at a = 1."""
        restored = self.family.restored
        values = (
            restored(formula).subs(wall.values)
            for formula, condition in cases
            if restored(sp.S(condition)).subs(wall.values) is not sp.false
        )
        return any(
            not value.has(sp.nan, sp.zoo) and 0 not in map(factored, denominators(value))
            for value in values
        )

    def _presented(self, formula: sp.Basic) -> sp.Basic:
        tidied = with_squares_completed(formula) if self.family.has_regimes else formula
        return self.family.restored(tidied)

    def _joined(
        self,
        cases: Sequence[Case],
        again: Callable[[Self], sp.Expr],
        suspects: Sequence[sp.Expr] = (),
        always_exists: bool = False,
    ) -> sp.Expr:
        return piecewise(self._with_walls(cases, again, suspects, always_exists))

    def _is_zero(self, formula: sp.Expr) -> bool:
        own = formula.xreplace(self.family.stand_ins)
        return (
            not own.has(sp.Eq, sp.nan, sp.zoo, sp.oo, -sp.oo)
            and factored(simplified(own, self.family.domain)) == 0
        )


def _without_extrema(formula: sp.Basic) -> sp.Basic:
    """With moduli for the Min and Max of two fractions in several symbols.

    `subs` puts in one symbol at a time, and also into pieces that the later ones will rule out.
    Min and Max raise if such a piece divides by 0, where a modulus does not.
    """

    def is_fragile(part: sp.Basic) -> bool:
        divides = isinstance(part, sp.Min | sp.Max) and denominators(part)
        return bool(divides) and len(part.args) == 2 and len(formula.free_symbols - {Z, W}) > 1

    def by_modulus(part: sp.Expr) -> sp.Expr:
        first, second = part.args
        half_gap = sp.Abs(factored((first - second) / 2), evaluate=False)
        return factored((first + second) / 2) + (
            half_gap if isinstance(part, sp.Max) else -half_gap
        )

    return formula.replace(is_fragile, by_modulus)


def piecewise(cases: Sequence[tuple[sp.Expr, sp.Basic]]) -> sp.Expr:
    """With no Piecewise as one of its pieces."""
    flat = []
    for formula, condition in cases:
        pieces = formula.args if isinstance(formula, sp.Piecewise) else [(formula, sp.true)]
        flat += [(piece, condition & own) for piece, own in pieces]
        if pieces[-1][1] is not sp.true and isinstance(condition, sp.Eq):
            return sp.Piecewise(*map(tuple, cases))  # later cases must not fill this one's gaps
    return sp.Piecewise(*flat)


def sides(cases: Iterable[Case]) -> list[sp.Expr]:
    """The expressions whose signs some conditions test."""
    return [r.lhs - r.rhs for _, condition in cases for r in condition.atoms(sp.Rel)]
