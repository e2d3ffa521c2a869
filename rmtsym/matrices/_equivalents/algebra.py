"""Sums of products of deterministic matrices and their resolvents, over any field of scalars.

Functions of one matrix commute, and form a family. A monomial keeps each run of one family sorted,
with equal atoms merged, so that Σ^½·R·Σ^½ is Σ·R. Nothing else is assumed to commute.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import groupby, product
from typing import Any, NamedTuple

from rmtsym._algebra.words import Letter, Side
from rmtsym._core.errors import TooLargeError
from rmtsym._nodes.expressions.factors import Factor

_MAX_PRODUCTS = 3000

Scalar = Any  # anything with +, −, * and /, that is false just if it is 0
Exponent = int | Fraction
Monomial = tuple[tuple[int, Exponent], ...]  # atoms by their numbers, with their exponents
Element = dict[Monomial, Scalar]


class Atom(NamedTuple):
    """A letter; a pivot, which is a sum that occurs only inverted; a sum that is never
    multiplied out; or the adjoint of such a sum or pivot.
    """

    family: int
    rows: Side
    columns: Side
    letter: Letter | None = None
    terms: Mapping[Monomial, Scalar] = {}
    adjoint_of: int | None = None
    is_pivot: bool = True  # of the two kinds with terms


def total(elements: Iterable[Element]) -> Element:
    result: Element = {}
    for element in elements:
        for monomial, c in element.items():
            result[monomial] = result[monomial] + c if monomial in result else c
    return {monomial: c for monomial, c in result.items() if c}


def scaled(element: Element, factor: Scalar) -> Element:
    return {monomial: c * factor for monomial, c in element.items()} if factor else {}


class Algebra:
    """The atoms that have been met so far, and the arithmetic of their monomials."""

    def __init__(self, factors: Sequence[Factor], one: Scalar) -> None:
        self.factors, self.one = factors, one
        self.atoms: list[Atom] = []
        self._numbers: dict[Any, int] = {}
        self._mirrors: dict[tuple[int, bool], int] = {}

    # ---- Atoms

    def _atom(self, key: Any, family: int | None, rows: Side, columns: Side, **kind: Any) -> int:
        if key not in self._numbers:
            self._numbers[key] = number = len(self.atoms)
            self.atoms.append(Atom(number if family is None else family, rows, columns, **kind))
        return self._numbers[key]

    def letter(self, letter: Letter) -> Monomial:
        plain, sides = Letter(letter.index, letter.transposed), self.factors[letter.index].sides
        base = self._atom(plain, None, *sides(letter.transposed), letter=plain)
        if letter.function is None:
            return ((base, Fraction(1, 2) if letter.root else 1),)
        argument, power = letter.function.expr.as_base_exp()
        if argument == letter.function.variables[0] and power.is_Rational:
            return ((base, Fraction(int(power.p), int(power.q))),)
        return ((self._atom(letter, base, *sides(), letter=letter), 1),)

    def families(self, matrix: Element) -> set[int]:
        """If there is only one, all its terms commute."""
        return {self.atoms[atom].family for monomial in matrix for atom, _ in monomial}

    def inverse(self, matrix: Element, side: Side) -> Monomial:
        """The inverse of a matrix that is not a multiple of the identity, as a new atom."""
        families = self.families(matrix)
        family = families.pop() if len(families) == 1 else None
        terms = dict(sorted(matrix.items(), key=lambda term: term[0]))
        return ((self._atom(tuple(terms.items()), family, side, side, terms=terms), -1),)

    def bracketed(self, matrix: Element) -> Element:
        """A sum of products that do not commute as one new atom, and any other as it is."""
        if len(matrix) < 2 or len(self.families(matrix)) < 2:
            return matrix
        return {((self._bracket(matrix), 1),): self.one}

    def _bracket(self, matrix: Element) -> int:
        terms, last = dict(sorted(matrix.items(), key=lambda term: term[0])), max(matrix)
        key, sides = ("sum", *terms.items()), (self.rows(last), self.atoms[last[-1][0]].columns)
        return self._atom(key, None, *sides, terms=terms, is_pivot=False)

    def is_power(self, monomial: Monomial) -> bool:
        """Whether it is a power of one square letter, whose inverse needs no new atom."""
        atom = self.atoms[monomial[0][0]]
        return len(monomial) == 1 and atom.letter is not None and atom.rows == atom.columns

    def is_constant(self, monomial: Monomial) -> bool:
        """Whether it holds no pivot, and no function with a parameter."""
        letters = [self.atoms[atom].letter for atom, _ in monomial]
        return all(letter and not letter.function for letter in letters)

    def rows(self, monomial: Monomial) -> Side:
        return self.atoms[monomial[0][0]].rows

    # ---- Products

    def slots(self, entries: Iterable[tuple[int, Exponent]]) -> list[Monomial]:
        """The runs of atoms that commute."""
        return [tuple(run) for _, run in groupby(entries, lambda e: self.atoms[e[0]].family)]

    def normal(self, entries: Iterable[tuple[int, Exponent]]) -> Monomial:
        slots, result = self.slots(entries), list[tuple[int, Exponent]]()
        for slot in slots:
            exponents: dict[int, Exponent] = defaultdict(int)
            for atom, exponent in slot:
                exponents[atom] += exponent
            result += sorted(entry for entry in exponents.items() if entry[1])
        return tuple(result) if len(self.slots(result)) == len(slots) else self.normal(result)

    def product(self, left: Element, right: Element) -> Element:
        if len(left) * len(right) > _MAX_PRODUCTS:
            raise TooLargeError(
                f"an entry of this expression's pencil has more than the limit of {_MAX_PRODUCTS} "
                f"products of matrices. Name a part as a matrix of its own, or nest fewer inverses."
            )
        pairs = product(left.items(), right.items())
        return total({self.normal(a + b) if a and b else a + b: p * q} for (a, p), (b, q) in pairs)

    def transposed(self, monomial: Monomial, *, conjugate: bool = False) -> Monomial:
        """The transpose; or the adjoint, in which a pivot's coefficients are conjugated."""
        for atom, _ in monomial[::-1]:
            if (atom, conjugate) not in self._mirrors:
                self._mirrors[atom, conjugate] = self._mirror(atom, conjugate)
        return self.normal((self._mirrors[atom, conjugate], k) for atom, k in monomial[::-1])

    def _mirror(self, number: int, conjugate: bool) -> int:
        atom = self.atoms[number]
        if atom.letter is None:
            terms = {self.transposed(monomial): c for monomial, c in atom.terms.items()}
            mirror = self.inverse(terms, atom.rows)[0][0] if atom.is_pivot else self._bracket(terms)
            if not conjugate:
                return mirror
            family = self.atoms[mirror].family
            shared = None if family == mirror else family
            return self._atom(
                ("adjoint", number), shared, atom.columns, atom.rows, adjoint_of=number
            )
        if self.factors[atom.letter.index].is_symmetric:
            return number
        return self.letter(replace(atom.letter, transposed=not atom.letter.transposed))[0][0]

    # ---- Traces

    def cycles(self, monomial: Monomial) -> list[Monomial]:
        """Monomials in a standard form, whose traces multiply to this one's.

        A product that passes through a side of 1 falls apart there into numbers.
        """
        cuts = [k for k, (atom, _) in enumerate(monomial) if self.atoms[atom].rows.is_scalar]
        if not cuts:
            return [self._standard(monomial)]
        ends = [*cuts[1:], cuts[0] + len(monomial)]
        forms = [self.normal((2 * monomial)[a:b]) for a, b in zip(cuts, ends, strict=True)]
        return [min(form, self.transposed(form)) for form in forms]

    def _standard(self, monomial: Monomial) -> Monomial:
        """The first among its rotations and their transposes. Resolvents come last if they can."""

        def rotations(own: Monomial) -> Iterator[Monomial]:
            slots = self.slots(own)
            for k in range(len(slots)):
                yield self.normal(entry for slot in slots[k:] + slots[:k] for entry in slot)

        def rank(own: Monomial) -> tuple:
            slots = self.slots(own)
            is_varying = [not self.is_constant(slot) for slot in slots]
            return len(slots), bool(own) and not self.rows(own).is_finite, is_varying, own

        mirrored = [] if self._has_adjoint(monomial) else rotations(self.transposed(monomial))
        best = min([monomial, *rotations(monomial), *mirrored], key=rank)
        return best if len(self.slots(best)) == len(self.slots(monomial)) else self._standard(best)

    def _has_adjoint(self, monomial: Monomial) -> bool:
        return any(self.atoms[atom].adjoint_of is not None for atom, _ in monomial)

    # ---- Common denominators

    def base(self, number: int) -> int | None:
        """The letter Σ, if an atom is a pivot a·Σ + b."""
        atom = self.atoms[number]
        return atom.family if {*atom.terms} == {(), ((atom.family, 1),)} else None

    def bases(self, monomials: Iterable[Monomial]) -> list[int]:
        found = {self.base(atom) for monomial in monomials for atom, _ in monomial}
        return sorted(base for base in found if base is not None)

    def lifts(self, monomials: Iterable[Monomial], base: int) -> list[dict[Monomial, Element]]:
        """Groups of monomials that differ only in functions of Σ, each over one denominator.

        With R = (Σ + κ)⁻¹, the group {R, ΣR²} becomes {ΣR² + κR², ΣR²}. The monomials that are
        left have no linear relation among them, so whatever can cancel does.
        """
        groups: dict[Any, dict[Monomial, list[dict[int, Exponent]]]] = defaultdict(dict)
        for monomial in monomials:
            skeleton, slots = self._parted(monomial, base)
            groups[skeleton][monomial] = slots
        result = []
        for skeleton, members in groups.items():
            lowest: list[dict[int, Exponent]] = [defaultdict(int) for _ in skeleton]
            for slots in members.values():
                for least, slot in zip(lowest, slots, strict=True):
                    least |= {atom: min(least[atom], k) for atom, k in slot.items() if atom != base}
            result.append({m: self._lifted(skeleton, s, lowest, base) for m, s in members.items()})
        return result

    def _parted(self, monomial: Monomial, base: int) -> tuple[tuple, list[dict[int, Exponent]]]:
        """Whole powers of Σ and its resolvents, in slots; and all else, which follows each slot."""
        slots: list[dict[int, Exponent]] = [{}]
        rests: list[list[tuple[int, Exponent]]] = [[]]
        for atom, exponent in monomial:
            if atom == base or self.base(atom) == base:
                slots[-1][atom], exponent = divmod(exponent, 1)
            rests[-1] += [(atom, exponent)] if exponent else []
            if self.atoms[atom].family != base:
                slots.append({})
                rests.append([])
        return tuple(map(tuple, rests)), slots

    def _lifted(
        self,
        skeleton: Sequence[Monomial],
        slots: Sequence[Mapping[int, Exponent]],
        lowest: Sequence[Mapping[int, Exponent]],
        base: int,
    ) -> Element:
        result: Element = {(): self.one}
        for rest, slot, least in zip(skeleton, slots, lowest, strict=True):
            for atom, exponent in least.items():
                for _ in range(int(slot.get(atom, 0) - exponent)):
                    result = self.product(result, dict(self.atoms[atom].terms))
            own = self.normal([(base, slot.get(base, 0)), *least.items(), *rest])
            result = self.product(result, {own: self.one})
        return result

    def mixed_orders(self, group: Sequence[Monomial], base: int) -> list[dict[Monomial, Element]]:
        """A group of `lifts` with one resolvent in one place, in the bases ΣᵃRʲ and Σᵃ(ΣR)ʲ."""
        parted = {monomial: self._parted(monomial, base) for monomial in group}
        places = {
            (k, atom)
            for _, slots in parted.values()
            for k, slot in enumerate(slots)
            for atom in slot
        }
        pivots = [(k, atom) for k, atom in places if atom != base]
        if len(pivots) != 1 or any(k != pivots[0][0] for k, _ in places):
            return []
        ((place, pivot),), skeleton = pivots, parted[group[0]][0]
        powers = {
            m: (int(s[place].get(base, 0)), int(-s[place].get(pivot, 0)))
            for m, (_, s) in parted.items()
        }
        before, after = sum(skeleton[:place], ()), sum(skeleton[place:], ())

        def written(a: int, j: int, surplus: Callable[[int, int], int]) -> Element:
            terms = self.traded(pivot, a, j, surplus).items()
            return {
                self.normal([*before, (base, b), (pivot, -k), *after]): c for (b, k), c in terms
            }

        least, excess = min(a for a, _ in powers.values()), max(a - j for a, j in powers.values())
        bases = [lambda a, j: (a - least) * (j > 0), lambda a, j: a - j - excess]
        return [{m: written(a, j, basis) for m, (a, j) in powers.items()} for basis in bases]

    def traded(
        self, pivot: int, a: int, j: int, surplus: Callable[[int, int], int]
    ) -> dict[tuple[int, int], Scalar]:
        """ΣᵃRʲ, by (c₁Σ + c₀)·R = 1, in terms whose ``surplus`` of Σ is 0 or which have no R."""
        atom = self.atoms[pivot]
        slope, ridge = atom.terms[((atom.family, 1),)], atom.terms[()]
        done, pending = dict[tuple[int, int], Scalar](), {(a, j): self.one}
        while pending:
            a, j = max(pending, key=lambda own: (own[1], abs(surplus(*own))))
            c, more = pending.pop((a, j)), dict[tuple[int, int], Scalar]()
            if not j or not surplus(a, j):
                done[a, j] = c
            elif surplus(a, j) < 0:
                more = {(a, j - 1): c / ridge, (a + 1, j): -(c * slope) / ridge}
            else:
                more = {(a - 1, j - 1): c / slope, (a - 1, j): -(c * ridge) / slope}
            pending |= {key: pending[key] + v if key in pending else v for key, v in more.items()}
        return done

    def shortened(self, element: Element) -> Element:
        """With each group over one denominator, where that leaves fewer terms: 1 − ΣR is κR."""
        for base in self.bases(element) if len(element) > 1 else ():
            parts = []
            for group in self.lifts(element, base):
                lifted = total(scaled(terms, element[m]) for m, terms in group.items())
                parts.append(min({m: element[m] for m in group}, lifted, key=len))
            element = total(parts)
        return element
