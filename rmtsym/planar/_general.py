"""The Brown measure of any word, through its pencil."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, product

import numpy as np
import sympy as sp

from rmtsym._algebra import words
from rmtsym._algebra.words import Blocks, Inverted, Letter, Side, Times, Word
from rmtsym._nodes.expressions.atoms import mass_denominator
from rmtsym._nodes.expressions.factors import Factor
from rmtsym._nodes.expressions.finite_rank import widths_of
from rmtsym._nodes.expressions.lowering import for_pencil
from rmtsym._nodes.expressions.traces import Traces
from rmtsym._nodes.generic import Values, generic_values
from rmtsym._numerics.plane.equation import PlaneEquation
from rmtsym._numerics.plane.solver import PlaneSolver, atom_masses
from rmtsym.planar._elimination import boundary_polynomial

_MOST_CHOICES = 128  # of eigenvalues for the letters, at which an atom is looked for
_Z = sp.Dummy("z")


@dataclass(frozen=True)
class General:
    """A word with no constant term, and the side 1."""

    word: Word
    factors: tuple[Factor, ...]

    @cached_property
    def _lowered(self) -> Traces:
        return for_pencil(Traces((self.word,), (0,), self.factors))

    @cached_property
    def _shares(self) -> list[sp.Expr]:
        return [side.size for side in widths_of(self.word, self.factors)] or [sp.S.One]

    @cached_property
    def _equation(self) -> PlaneEquation:
        (word,), sides = self._lowered.words, [*map(Side, self._shares)]
        resolvent = words.resolvent(word, _Z)
        traces = Traces((words.block(resolvent, sides, 0, sides, 0),), (0,), self._lowered.factors)
        rows = [row for row, own in traces.pencil.loops.items() if own == resolvent]
        shares = dict(zip(rows, map(float, self._shares), strict=True))
        return PlaneEquation(traces.equation(), traces.constant({_Z: 0}), shares)

    @cached_property
    def atoms(self) -> dict[sp.Expr, sp.Expr]:
        """A mass is exact where its error is below the spacing of those that are possible."""
        own = [f.law.atoms if f.law else {} for f in self.factors]
        denominator = mass_denominator(self.word, self.factors)
        places = _candidates(
            self.word, [[sp.S.Zero, *sorted(a, key=a.__getitem__, reverse=True)] for a in own]
        )
        masses, errors = atom_masses(self._equation, np.array(places, dtype=complex))
        return {
            place: sp.Rational(round(mass * denominator), denominator)
            if error < sp.Rational(1, 4 * denominator)
            else sp.Float(mass, max(int(np.log10(mass / error)), 2))
            for place, mass, error in zip(places, masses, errors, strict=True)
            if mass
        }

    @cached_property
    def solver(self) -> PlaneSolver:
        return PlaneSolver(self._equation, {complex(z): float(m) for z, m in self.atoms.items()})

    def rebuilt(self, values: Values) -> General:
        traces = Traces((self.word,), (0,), self.factors).rebuilt(values)
        return General(traces.words[0], traces.factors)

    def boundary_polynomial(self, x: sp.Expr, y: sp.Expr) -> sp.Expr:
        """With symbols, the factors that are on the boundary at generic values."""

        def curves(values: Values) -> list[np.ndarray]:
            return (self.rebuilt(values) if values else self).solver.boundary()

        values, found = generic_values(self._lowered.free_symbols, curves)
        return boundary_polynomial(self._lowered, self._shares, values, found, x, y)


def _candidates(word: Word, eigenvalues: Sequence[Sequence[sp.Expr]]) -> list[sp.Expr]:
    """Where eigenspaces of the letters meet, the word acts as it does at their eigenvalues."""
    found, letters = [sp.S.Zero], [sp.Dummy() for _ in eigenvalues]
    scalar = _at_scalars(word, letters)
    if not scalar.is_Matrix:
        scalar = sp.Matrix([[scalar]])
    for choice in islice(product(*eigenvalues), _MOST_CHOICES):
        matrix = scalar.xreplace(dict(zip(letters, choice, strict=True)))
        if not matrix.has(sp.zoo, sp.nan):
            found += (
                matrix
                if len(matrix) == 1
                else sp.roots(matrix.charpoly(), cubics=False, quartics=False)
            )
    return [*{complex(f"{complex(z):.13g}"): z for z in found}.values()]


def _at_scalars(word: Word, letters: Sequence[sp.Expr]) -> sp.Expr:
    """A number, or for a word with blocks a matrix of numbers."""
    if isinstance(word, Letter) or not words.has(word, Blocks):
        return words.commuted(word, letters)
    if isinstance(word, Blocks):
        return sp.Matrix(
            [[words.commuted(e, letters) if e else 0 for e in row] for row in word.rows]
        )
    own = [_at_scalars(child, letters) for child in words.children(word)]
    if isinstance(word, Times):
        result = word.coefficient
        for factor in own:
            result *= factor
        return result
    if isinstance(word, Inverted):
        return own[0].adjugate() / own[0].det()
    one = sp.eye(*next(term for term in own if term.is_Matrix).shape)
    return sum((term if term.is_Matrix else term * one for term in own), 0 * one)
