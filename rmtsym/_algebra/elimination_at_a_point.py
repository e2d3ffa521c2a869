"""Elimination of many unknowns, steered by one solution at generic parameters.

The solution lies on one irreducible component, and a polynomial vanishes on all of that component
if it vanishes at this generic point. So after each resultant only the vanishing factor is kept,
which takes the place of saturation. A system is complete when its Jacobian there has full rank.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice, permutations, product
from math import inf, prod
from typing import NamedTuple

import numpy as np
from flint import acb

from rmtsym._algebra.eliminate import WITNESS_BITS, vanishes
from rmtsym._algebra.ring import Polynomial
from rmtsym._core.errors import ConvergenceError, TooLargeError
from rmtsym._core.precision import precision

_BITS = 2 * WITNESS_BITS
_SPARE = 2  # equations that are kept beyond a complete set, because they may give shorter ones
_BEAM = 4
_LONG = 2500  # terms, past which factoring takes more than linear time
_PRODUCTS = 200  # of a resultant's possible terms and its degrees, that take as long as one term
_SWELL = 1000  # of two polynomials' terms and degrees, from which their coefficients swell too
_HASTY = 2  # steps that are compared in haste
_MAX_DENSE = 300_000  # terms that a resultant could have
_MAX_DEGREE = 40
_SHORT = 60  # terms, up to which combining two equations is tried


class Relation(NamedTuple):
    polynomial: Polynomial
    degrees: tuple[int, ...]  # in each unknown
    gradient: np.ndarray  # of unit length, in their logarithms


class PolynomialSystem(NamedTuple):
    """A complete system in the unknowns that are left. The first equations suffice."""

    relations: tuple[Relation, ...]
    unknowns: frozenset[int]

    @property
    def polynomials(self) -> list[Polynomial]:
        return [relation.polynomial for relation in self.relations[: len(self.unknowns)]]

    @property
    def size(self) -> int:
        return sum(map(len, self.polynomials))


class Witness:
    """A solution to 120 digits. The first variables are the unknowns, and the rest parameters.

    Its ``patience`` is the number of terms that it may still factor. Counting terms and not seconds
    makes the outcome the same on every machine.
    """

    patience, is_hasty = inf, False

    def __init__(
        self, system: Sequence[Polynomial], rough: Sequence[complex], parameters: Sequence[acb]
    ) -> None:
        self.count = len(rough)
        self._known: dict[str, Relation | None] = {}
        self._logs = np.log(np.array([*rough, *parameters], dtype=complex))
        self.point = [*map(acb, rough), *parameters]
        system = [polynomial / max(map(abs, polynomial.coeffs())) for polynomial in system]
        terms = [self._terms(polynomial) for polynomial in system]
        sizes = np.array([np.abs(values).sum() for values, _ in terms])
        inverse = np.linalg.pinv(
            [values @ powers for values, powers in terms] / sizes[:, None], 1e-12
        )
        with precision(_BITS):
            for _ in range(60):  # the chord method, which gains some ten digits a step
                residuals = [
                    sum(self._exact_terms(p)) / size for p, size in zip(system, sizes, strict=True)
                ]
                if all(abs(residual) < 2.0 ** (20 - _BITS) for residual in residuals):
                    return
                for k, row in enumerate(inverse):
                    step = sum(acb(w) * r for w, r in zip(row, residuals, strict=True))
                    self.point[k] = (self.point[k] * (1 - step)).mid()
        raise ConvergenceError(
            "the equations of this expression do not hold at its numerical solution. Give its "
            "parameters values nearer to 1, or leave them as symbols."
        )

    def _terms(self, polynomial: Polynomial) -> tuple[np.ndarray, np.ndarray]:
        """Their values in doubles, and their powers of the unknowns."""
        powers = np.fromiter(map(int, chain(*polynomial.monoms())), int).reshape(
            len(polynomial), -1
        )
        values = np.array([*map(float, polynomial.coeffs())])
        return values * np.exp(powers @ self._logs), powers[:, : self.count]

    def _exact_terms(self, polynomial: Polynomial) -> list[acb]:
        return [
            prod((x ** int(k) for x, k in zip(self.point, powers, strict=True) if k), start=acb(c))
            for powers, c in polynomial.terms()
        ]

    def relations(self, polynomial: Polynomial) -> Iterator[Relation]:
        """The factors that involve an unknown and vanish at the solution."""
        self.patience -= len(polynomial) * (1 + len(polynomial) // _LONG)
        self._require_patience()
        for factor, _ in polynomial.factor()[1] if polynomial else ():
            if (key := str(factor)) not in self._known:
                self._known[key] = self._relation(factor)
            if relation := self._known[key]:
                yield relation

    def _require_patience(self) -> None:
        if self.patience < 0:
            raise TooLargeError("the elimination is too long to be worth its while.")

    def _relation(self, factor: Polynomial) -> Relation | None:
        degrees = tuple(map(int, factor.degrees()[: self.count]))
        with np.errstate(all="ignore"):
            values, powers = self._terms(factor / max(map(abs, factor.coeffs())))
            gradient, size = values @ powers, np.abs(values).sum()
            if not any(degrees) or abs(values.sum()) > 1e-6 * size:
                return None
        if not np.abs(gradient).max() > max(1e-3 * size, 1e7 * abs(values.sum())):
            with precision(_BITS):  # too much cancels for doubles to tell
                if not vanishes(factor, self.point):
                    return None
                exact = np.array(self._exact_terms(factor))
                slopes, scale = exact @ powers.astype(object), sum(map(abs, exact))
                gradient = np.array([complex(slope / scale) for slope in slopes])
        length = np.linalg.norm(gradient)
        return Relation(factor, degrees, gradient / length if length > 1e-60 else 0 * gradient)

    def state(
        self, relations: Iterable[Relation], unknowns: frozenset[int]
    ) -> PolynomialSystem | None:
        """The shortest equations that are complete, and a few more; or None if none are."""
        ordered = sorted({id(r): r for r in relations}.values(), key=_length)
        basis, chosen, spare = np.zeros((0, self.count)), list[Relation](), []
        for relation in ordered:
            rest = relation.gradient - relation.gradient @ basis.conj().T @ basis
            if len(chosen) < len(unknowns) and (length := np.linalg.norm(rest)) > 1e-6:
                basis = np.vstack([basis, rest / length])
                chosen.append(relation)
            else:
                spare.append(relation)
        return (
            PolynomialSystem((*chosen, *spare[:_SPARE]), unknowns)
            if len(chosen) == len(unknowns)
            else None
        )

    def steps(
        self, state: PolynomialSystem, keep: frozenset[int], linear: bool = False
    ) -> Iterator[PolynomialSystem]:
        """The systems with one unknown fewer. In haste, only the first few that look cheapest."""
        choices = []
        for u in sorted(state.unknowns - keep):
            having = sorted(
                (r for r in state.relations if r.degrees[u]),
                key=lambda r: (r.degrees[u], _length(r)),
            )
            for pivot in having[: 1 if linear else 2]:
                if not (linear and pivot.degrees[u] > 1):
                    others = (r.polynomial for r in having if r is not pivot)
                    costs = ((_cost(pivot.polynomial, other, u), other) for other in others)
                    choices.append((u, pivot, [pair for pair in costs if pair[0] <= _MAX_DENSE]))

        def systems() -> Iterator[PolynomialSystem]:
            for u, pivot, others in choices:
                relations = [r for r in state.relations if not r.degrees[u]]
                for cost, other in others:
                    order = pivot.degrees[u] * int(other.degrees()[u])
                    self.patience -= cost * order / _PRODUCTS
                    self.patience -= (len(pivot.polynomial) * len(other) * order / _SWELL) ** 2
                    self._require_patience()
                    relations += self.relations(pivot.polynomial.resultant(other, u))
                if found := self.state(relations, state.unknowns - {u}):
                    yield found

        if not self.is_hasty:
            return systems()
        choices.sort(key=lambda choice: sum(cost for cost, _ in choice[2]))
        return islice(systems(), _HASTY)

    def simplified(
        self, state: PolynomialSystem, keep: frozenset[int], growth: float
    ) -> PolynomialSystem:
        """Substitute for unknowns for as long as that lengthens the system by at most a factor."""
        limit = growth * state.size
        while best := min(self.steps(state, keep, linear=True), key=_size, default=None):
            if best.size > min(limit, growth * state.size):
                break
            state = best
        return state

    def eliminated(
        self, state: PolynomialSystem, keep: frozenset[int], limit: int
    ) -> PolynomialSystem | None:
        """In the unknowns to keep alone, by a beam search that gives up on long systems."""
        beam = [state]
        while beam and beam[0].unknowns != keep:
            found = {_key(s): s for old in beam for s in self.steps(old, keep) if s.size <= limit}
            beam = sorted(found.values(), key=_size)
            # With one unknown to keep, every route ends at the same equation.
            beam = beam[: _BEAM if len(keep) > 1 and beam and beam[0].size < 2 * _SHORT else 1]
        return min(map(self.shortened, beam), key=_size, default=None)

    def shortened(self, state: PolynomialSystem) -> PolynomialSystem:
        """Combine the equations two at a time, while that helps."""
        short = [
            r for r in state.relations[: len(state.unknowns) + 1] if len(r.polynomial) <= _SHORT
        ]
        found = [
            relation
            for f, g in permutations(short, 2)
            if _length(g) <= _length(f)
            for combination in _combinations(f.polynomial, g.polynomial)
            for relation in self.relations(combination)
        ]
        better = self.state([*state.relations, *found], state.unknowns)
        return self.shortened(better) if better and better.size < state.size else state


def _length(relation: Relation) -> tuple[int, int]:
    return len(relation.polynomial), sum(relation.degrees)


def _size(state: PolynomialSystem) -> int:
    return state.size


def _key(state: PolynomialSystem) -> frozenset[int]:
    return frozenset(map(id, state.relations[: len(state.unknowns)]))


def _cost(a: Polynomial, b: Polynomial, u: int) -> float:
    """The most terms that their resultant could have."""
    n, k = int(a.degrees()[u]), int(b.degrees()[u])
    pairs = zip(a.degrees(), b.degrees(), strict=True)
    dense = prod(int(k * i + n * j + 1) for v, (i, j) in enumerate(pairs) if v != u)
    return min(dense, len(a) ** k * len(b) ** n) if n * k <= _MAX_DEGREE else inf


def _combinations(f: Polynomial, g: Polynomial) -> Iterator[Polynomial]:
    """Those that g rids of a variable, and those, with a monomial times each, in which at least two
    pairs of terms cancel.
    """
    for v, (i, j) in enumerate(zip(f.degrees(), g.degrees(), strict=True)):
        if i and j == 1:
            yield f.resultant(g, v)
    matches: dict[tuple, int] = {}
    for (p, a), (q, b) in product(f.terms(), g.terms()):
        key = (tuple(i - j for i, j in zip(p, q, strict=True)), a / b)
        matches[key] = matches.get(key, 0) + 1
    term = f.context().term
    for (shift, ratio), count in matches.items():
        if count > 1:
            up, down = (tuple(max(sign * k, 0) for k in shift) for sign in (1, -1))
            yield f * term(1, down) - g * term(ratio, up)
