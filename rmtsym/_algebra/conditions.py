"""The shortest inequalities that tell some cells from others, and formulas simplified by them."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import sympy as sp

from rmtsym._algebra.cells import Decomposition
from rmtsym._algebra.radicals import completed, roots, shortest
from rmtsym._algebra.ring import coefficients
from rmtsym._algebra.walls import Point, options, sign_at
from rmtsym._core.errors import TooLargeError

SWITCHING = (sp.Abs, sp.sign, sp.Max, sp.Min, sp.Piecewise)
_MAX_TRIED_TOGETHER = 3  # inequalities: longer conjunctions are found by dropping, not by search


class _Inequality(NamedTuple):
    relation: sp.Basic
    cells: frozenset[int]  # those in which it holds

    @property
    def length(self) -> int:
        return sp.count_ops(self.relation)

    @property
    def has_pole(self) -> bool:
        """Whether it divides by a symbol, and so means nothing on a border where that is 0."""
        return any(sp.denom(sp.together(side)).free_symbols for side in self.relation.args)


class Conditions:
    """Describes sets of cells, which are given by their positions in ``cells.points``.

    >>> c = sp.Symbol("c", positive=True)
    >>> Conditions(Decomposition([(c - 1) * (c - 2)], [], [c])).separating({0, 2}, {1})
    (c > 2) | (c < 1)
    """

    def __init__(self, cells: Decomposition) -> None:
        self._cells = cells

    @cached_property
    def _inequalities(self) -> list[_Inequality]:
        """All that have one truth value on each cell, the shortest first."""
        found = []
        for variable, polynomial in self._cells.boundaries:
            comparisons = [_balanced(completed(polynomial))]
            if len(coefficients(polynomial, variable)) <= 3 or len(polynomial.free_symbols) == 1:
                found_roots = roots(polynomial, variable, ordered=False) or ()
                comparisons[:0] = [self._without_pole(variable, root) for root in found_roots]
            for left, right in comparisons:
                signs = [sign_at(left - right, point) for point in self._cells.points]
                if set(signs) == {-1, 1}:
                    for relation, sign in (sp.Gt, 1), (sp.Lt, -1):
                        cells = frozenset(k for k, s in enumerate(signs) if s == sign)
                        found.append(_Inequality(relation(left, right, evaluate=False), cells))
        shortest: dict[frozenset[int], _Inequality] = {}
        for inequality in sorted(found, key=lambda i: (i.has_pole, i.length)):
            shortest.setdefault(inequality.cells, inequality)
        return [*shortest.values()]

    def _without_pole(self, variable: sp.Symbol, root: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
        """Two sides that compare as these do, or the other way round. At a pole `subs` could not
        tell, whether that lies between two cells or on their border.
        """
        top, bottom = sp.fraction(root)
        if {-1, 1} <= {sign_at(bottom, point) for point in self._cells.points}:
            return bottom * (variable * bottom - top), sp.S.Zero
        return (variable, root) if bottom.is_nonzero else (variable * bottom, top)

    def separating(self, inside: Collection[int], outside: Collection[int]) -> sp.Basic | None:
        """A condition that holds in some cells and fails in others, or None if none is found."""
        left, terms = set(inside), []
        while left:
            if (chosen := self._conjunction(min(left), left, frozenset(outside))) is None:
                return None
            terms.append(sp.And(*(inequality.relation for inequality in chosen)))
            left -= _common(chosen, left)
        return sp.Or(*terms)

    def _conjunction(
        self, cell: int, wanted: Collection[int], outside: frozenset[int]
    ) -> Sequence[_Inequality] | None:
        """Few inequalities that keep one cell and many of the wanted, and shut the others out."""
        true = [inequality for inequality in self._inequalities if cell in inequality.cells]
        if _common(true, outside):
            return None
        needed = true
        for inequality in true[::-1]:
            fewer = [other for other in needed if other is not inequality]
            needed = needed if _common(fewer, outside) else fewer
        sizes = range(1, _MAX_TRIED_TOGETHER + 1)
        tried = [needed, *(some for size in sizes for some in combinations(true[:30], size))]
        return min(
            (some for some in tried if not _common(some, outside)),
            key=lambda some: (-len(_common(some, wanted)), len(some), sum(i.length for i in some)),
        )


def _common(inequalities: Iterable[_Inequality], cells: Collection[int]) -> frozenset[int]:
    return frozenset(cells).intersection(*(inequality.cells for inequality in inequalities))


def _balanced(polynomial: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """The two sides of polynomial = 0, with no minus sign on either."""
    negative = sp.Add(*(t for t in sp.Add.make_args(polynomial) if t.could_extract_minus_sign()))
    sides = polynomial - negative, -negative
    return sides if sides[0].free_symbols else sides[::-1]


def bearing_on(
    symbols: Iterable[sp.Symbol], positive: Sequence[sp.Expr]
) -> tuple[list[sp.Expr], set[sp.Symbol]]:
    """The conditions that bind some symbols, directly or through others, and all their symbols."""
    reached = set(symbols)
    for _ in positive:
        reached = reached.union(*(e.free_symbols for e in positive if e.free_symbols & reached))
    return [e for e in positive if e.free_symbols & reached], reached


def simplified(formula: sp.Expr, positive: Sequence[sp.Expr], *, gaps: bool = False) -> sp.Expr:
    """A continuous formula with only the cases that occur where some expressions are positive.

    With ``gaps``, it does not matter what the result is where no piece of a Piecewise applies.

    >>> c = sp.Symbol("c", positive=True)
    >>> simplified(sp.Max(0, (c - 1) / c, -c), [])
    Piecewise((1 - 1/c, c > 1), (0, True))
    """
    switches = [s for part in formula.atoms(*SWITCHING) for s in options(part)[0]]
    if not (symbols := sp.Tuple(*switches).free_symbols):
        return formula
    with suppress(TooLargeError):
        cells = Decomposition(switches, *bearing_on(symbols, positive))
        pieces: dict[sp.Expr, set[int]] = {}
        for k, point in enumerate(cells.points):
            if not (piece := near(formula, point)).has(sp.nan):
                pieces.setdefault(shortest(piece), set()).add(k)
            elif not gaps:
                return formula
        if len(pieces) == 1:
            return next(iter(pieces))
        return _in_turn(pieces, Conditions(cells)) or formula
    return formula


def _in_turn(pieces: dict[sp.Expr, set[int]], conditions: Conditions) -> sp.Expr | None:
    """A Piecewise in which each piece has one conjunction that tells it from the later pieces.

    A wall then goes to a piece on one of its sides, which is right by continuity. A disjunction
    could leave out a wall that lies between two cells of one piece.
    """
    left, ordered = dict(pieces), []
    while len(left) > 1:
        for piece in sorted(left, key=lambda piece: (piece == 0, piece.is_number)):
            others = set().union(*(cells for other, cells in left.items() if other != piece))
            condition = conditions.separating(left[piece], others)
            if condition is not None and not isinstance(condition, sp.Or):
                break
        else:
            return None
        ordered.append((piece, condition))
        del left[piece]
    return sp.Piecewise(*ordered, (*left, True)) if left else None


def near(formula: sp.Expr, point: Point) -> sp.Expr:
    """The analytic formula that one with cases is equal to around a point."""

    def chosen(part: sp.Expr) -> sp.Expr:
        if isinstance(part, sp.Piecewise):
            return next((piece.expr for piece in part.args if piece.cond.xreplace(point)), sp.nan)
        arguments = [near(argument, point) for argument in part.args]
        if any(argument.has(sp.nan) for argument in arguments):
            return sp.nan
        if isinstance(part, sp.Abs | sp.sign):
            return options(part)[1][sign_at(arguments[0], point) == -1]
        extreme = max if isinstance(part, sp.Max) else min
        return extreme(arguments, key=lambda form: sp.re(form.xreplace(point).evalf(30)))

    # From the outside in, so that no function is rebuilt around a piece that does not apply.
    if isinstance(formula, SWITCHING) and formula.free_symbols <= point.keys():
        return near(chosen(formula), point)
    if not formula.has(*SWITCHING):
        return formula
    return formula.func(*(near(argument, point) for argument in formula.args))
