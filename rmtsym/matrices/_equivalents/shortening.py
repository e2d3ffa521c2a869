"""The choice, among equal forms of a result, of the one that is easiest to read."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from math import prod
from typing import NamedTuple

from rmtsym._algebra.rational_functions import RationalFunction
from rmtsym._core.errors import TooLargeError
from rmtsym.matrices._equivalents.algebra import Element
from rmtsym.matrices._equivalents.brevity import Brevity
from rmtsym.matrices._equivalents.derivation import TRACES, Derivation, Role

_DEFINITION = 2.5  # the length that one more trace or helper costs
_LINE = 40  # the length at which a formula counts double, as a long one is harder to read
_SMALL = 24  # terms, up to which forms are compared by their length, and not by their terms
_DEFINED = Role.HELPER, Role.LINEAR, Role.LOG

Change = Mapping[int, RationalFunction]


class Draft(NamedTuple):
    """Some results, and the formula of each helper, linear unknown and logarithm that they need."""

    results: list[RationalFunction]
    formulas: dict[int, RationalFunction]

    @property
    def values(self) -> list[RationalFunction]:
        return [*self.results, *self.formulas.values()]


class Shortening:
    def __init__(self, derivation: Derivation) -> None:
        self._derivation, self.brevity = derivation, Brevity(derivation.field, derivation.sign)
        self._best: dict[RationalFunction, RationalFunction] = {}
        equations = [equation for _, own in derivation.cores for equation in own]
        self._exchanges = [dict([pair]) for e in equations for pair in derivation.removable(e)]
        self._paid = frozenset().union(*(equation.variables for equation in equations))

    def shortest(self, results: Sequence[RationalFunction]) -> Draft:
        """Each helper keeps its name only if that makes the whole easier to read."""
        subjects, roles = self._derivation.subjects, self._derivation.roles
        formulas = {index: subjects[index] for index, role in roles.items() if role in _DEFINED}
        draft = _needed(Draft([*map(self._derivation.reduced, results)], formulas))
        for index in [index for index in draft.formulas if roles[index] is Role.HELPER][::-1]:
            with suppress(TooLargeError):
                if index in draft.formulas:
                    other = _inlined(draft, index)
                    if _terms(other) <= _terms(draft) + _SMALL:
                        draft = min(other, draft, key=self._cost)
        return self._polished(draft)

    def _polished(self, draft: Draft) -> Draft:
        formulas = {index: self._form(formula) for index, formula in draft.formulas.items()}
        return _needed(Draft([*map(self._form, draft.results)], formulas))

    def _cost(self, draft: Draft) -> float:
        values, roles = self._polished(draft).values, self._derivation.roles
        used = frozenset().union(*(value.variables for value in values))
        names = sum(roles.get(index) in (*TRACES, Role.HELPER) for index in used - self._paid)
        return _DEFINITION * names + sum(k * (1 + k / _LINE) for k in self.brevity.lengths(values))

    def _form(self, value: RationalFunction) -> RationalFunction:
        """The shortest that the fixed point and the identity (Σ + κ)·R = 1 lead to."""
        if value not in self._best:
            best = value
            while (rival := self._better(best)) is not best:
                best = rival
            self._best[value] = best
        return self._best[value]

    def _better(self, value: RationalFunction) -> RationalFunction:
        options = [value, *self._rivals(value)]
        if (least := min(option.size for option in options)) > _SMALL:
            return next(option for option in options if option.size == least)
        return min((option for option in options if option.size <= least + 4), key=self._length)

    def _length(self, value: RationalFunction) -> tuple[float, int]:
        roles = self._derivation.roles
        names = sum(roles.get(index) in TRACES for index in value.variables - self._paid)
        return sum(self.brevity.lengths([value])) + _DEFINITION * names, value.size

    def _rivals(self, value: RationalFunction) -> Iterator[RationalFunction]:
        for change in [*self._exchanges, *self._other_bases(value)]:
            with suppress(ZeroDivisionError, TooLargeError):
                if change.keys() & value.variables:
                    yield value.substituted(change)
        for change in self._exchanges:  # in one factor alone, as n − df₁ is n·λ/κ
            for side, sign in (value.top, 1), (value.bottom, -1):
                for factor, k in self.brevity.factored(side).factors:
                    old = self._derivation.field.polynomial(factor)
                    if (new := old.substituted(change)) and new.size < old.size:
                        yield value * (new / old) ** (sign * k)

    def _other_bases(self, value: RationalFunction) -> Iterator[Change]:
        """For each group of traces that differ only in a function of Σ, other bases of such."""
        derivation, algebra = self._derivation, self._derivation.algebra
        traces = {
            derivation.subjects[index]: index
            for index in sorted(value.variables)
            if derivation.roles.get(index) in (Role.TRACE, Role.FORM)
        }

        def trace(element: Element) -> RationalFunction:
            terms = (
                c * prod(map(derivation.named_trace, algebra.cycles(m)), start=derivation.one)
                for m, c in element.items()
            )
            return sum(terms, derivation.zero)

        for base in algebra.bases(traces):
            kinds = defaultdict(list)  # those with the same resolvents
            for monomial in traces:
                kinds[frozenset(atom for atom, _ in monomial if algebra.base(atom) == base)].append(
                    monomial
                )
            groups = (g for own in (traces, *kinds.values()) for g in algebra.lifts(own, base))
            for group in {frozenset(g): g for g in groups if len(g) > 1}.values():
                for basis in [group, *algebra.mixed_orders([*group], base)]:
                    if all(() not in terms for terms in basis.values()):
                        yield {traces[monomial]: trace(terms) for monomial, terms in basis.items()}


def _terms(draft: Draft) -> int:
    return sum(value.size for value in draft.values)


def _inlined(draft: Draft, index: int) -> Draft:
    value = {index: draft.formulas[index]}
    results = [result.substituted(value) for result in draft.results]
    return _needed(Draft(results, {k: f.substituted(value) for k, f in draft.formulas.items()}))


def _needed(draft: Draft) -> Draft:
    """Without the formulas that nothing uses."""
    used = frozenset().union(*(result.variables for result in draft.results))
    while (
        more := {k for i in used & draft.formulas.keys() for k in draft.formulas[i].variables}
        - used
    ):
        used |= more
    return draft._replace(formulas={k: f for k, f in draft.formulas.items() if k in used})
