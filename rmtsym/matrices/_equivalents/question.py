"""What is asked of some words, in the terms that deterministic equivalents are derived in."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from itertools import groupby
from typing import Any, NamedTuple

import sympy as sp

from rmtsym._algebra import words
from rmtsym._algebra.rewriting import cancelled
from rmtsym._algebra.words import Blocks, Inverted, Letter, Plus, Side, Times, Word
from rmtsym._core.errors import InvalidValueError
from rmtsym._core.printing import plain
from rmtsym._nodes.expressions.factors import Factor, HaarFactor, InvariantFactor, SymmetricFactor
from rmtsym._nodes.expressions.finite_rank import widths_of
from rmtsym.matrices._equivalents.algebra import Scalar
from rmtsym.matrices._equivalents.host import Host
from rmtsym.matrices._equivalents.network import Network


class Kind(Enum):
    TRACE = auto()  # over the side
    LOG_DETERMINANT = auto()  # of the modulus, over the side
    MATRIX = auto()


class Quantity(NamedTuple):
    name: sp.Symbol
    word: Word
    columns: Side
    kind: Kind
    shape: tuple[sp.Expr, ...] = ()  # of a matrix, as it was written


@dataclass(frozen=True)
class Question:
    """Targets that are formulas in some quantities. ``unit`` is N, or None at the actual sizes."""

    quantities: tuple[Quantity, ...]
    targets: tuple[tuple[sp.Symbol, sp.Expr], ...]
    factors: tuple[Factor, ...]
    matrices: tuple[sp.MatrixExpr, ...]
    unit: sp.Expr | None
    inverses: Mapping[Word, sp.Basic] = field(compare=False)

    @property
    def inverted(self) -> list[Inverted]:
        """Each inverse, and that of each matrix with a determinant."""
        wholes = (
            Inverted(q.word) if q.kind is Kind.LOG_DETERMINANT else q.word for q in self.quantities
        )
        return [p for word in wholes for p in words.parts(word) if isinstance(p, Inverted)]

    def without_invariants(self) -> "Question":
        """With each invariant matrix as U·D·Uᵀ, for a deterministic D and an orthogonal U.

        If none meets a deterministic matrix in a trace, the first needs no U. If one does, its U
        may turn the deterministic matrices instead, where that keeps it out of the inverses.
        """
        factors, images = [*self.factors], dict[int, int]()
        fixed = {k for k, factor in enumerate(factors) if not factor.is_random}
        invariant = {k for k, factor in enumerate(factors) if isinstance(factor, InvariantFactor)}
        is_first = not fixed or not any(
            kind is Kind.MATRIX or (own & fixed and own & invariant)
            for kind, own in ((q.kind, words.indices(q.word)) for q in self.quantities)
        )
        for index, factor in enumerate(self.factors):
            if isinstance(factor, InvariantFactor):
                factors[index] = SymmetricFactor(factor.rows, factor.columns, factor.law)
                if not is_first:
                    images[index] = len(factors)
                    factors.append(HaarFactor(factor.rows, factor.rows))
                is_first = False
        if invariant and (first := min(invariant)) in images:
            others = {k: u for k, u in images.items() if k != first}
            if turned := dict.fromkeys(self._turning_with(first), images[first]):
                images = min(images, others | turned, key=self._rotations_in_inverses)

        def rotated(word: Word) -> Word:
            is_alone = len(words.indices(word)) == 1 and not words.has(word, Blocks)
            return word if is_alone else _rotated(word, images)

        return replace(
            self,
            quantities=tuple(q._replace(word=rotated(q.word)) for q in self.quantities),
            factors=tuple(factors),
            inverses={**{rotated(word): m for word, m in self.inverses.items()}, **self.inverses},
        )

    def _turning_with(self, index: int) -> list[int]:
        """The deterministic matrices on the side of an invariant one, if all of those are square.

        Turning them and it together changes no trace in law, as each random matrix is invariant.
        """
        side = self.factors[index].sides()[0]
        own = {k: f.sides() for k, f in enumerate(self.factors) if not f.is_random}
        near = [k for k, sides in own.items() if side in sides]
        is_plain = not any(
            q.kind is Kind.MATRIX or words.has(q.word, Blocks) for q in self.quantities
        )
        return near if is_plain and all(own[k] == (side, side) for k in near) else []

    def _rotations_in_inverses(self, images: Mapping[int, int]) -> int:
        inverses = (_rotated(word, images) for word in self.inverted)
        inside = (w for w in inverses if isinstance(w, Inverted))
        return sum(a.index in images.values() for w in inside for a in words.letters(w))

    def answers(self, host: Host) -> dict[sp.Symbol, Scalar]:
        """Each quantity in a host's scalars. A matrix is an `Element` over them."""
        results: dict[sp.Symbol, Any] = {}
        for name, word, side, kind, _ in self.quantities:
            if kind is Kind.LOG_DETERMINANT:
                value = self._log_determinant(
                    host, Inverted(word), widths_of(word, self.factors) or (side,)
                )
            else:
                value = self.network(host, cancelled(word), side).equivalent()
                value = host.trace(value, side) if kind is Kind.TRACE else value
            results[name] = value if kind is Kind.MATRIX else value / host.number(side.size)
        self._require_settled(results)
        return results

    def _require_settled(self, results: Mapping[sp.Symbol, Scalar]) -> None:
        """A form that is linear in a Gaussian vector has the mean 0, but its square has not."""
        for name, word, _, kind, _ in self.quantities:
            own = (self.factors[letter.index] for letter in words.letters(word))
            is_noise = (
                kind is Kind.TRACE
                and not results[name]
                and any(f.is_random and any(f.finite) for f in own)
            )
            for target, formula in self.targets if is_noise else ():
                if formula.diff(name, 2) != 0:
                    raise InvalidValueError(
                        f"{target} is not linear in a form with the mean 0, which holds a Gaussian "
                        f"vector x and stays random at every size. For the mean of its square, put "
                        f"the covariance of x in place of x @ x.T."
                    )

    def network(self, host: Host, word: Word, columns: Side) -> Network:
        texts = {w: f"the inverse of {plain(matrix)}" for w, matrix in self.inverses.items()}
        return Network(host, word, columns, texts)

    def _log_determinant(self, host: Host, inverse: Inverted, sides: tuple[Side, ...]) -> Scalar:
        """The determinant of a pencil is the product of those of all that it inverts."""
        network = self.network(host, words.block(inverse, sides, 0, sides, 0), sides[0])
        inner = (self._log_determinant(host, *pair) for pair in network.inner_inverses)
        return network.log_determinant() - sum(inner, host.zero)


def _rotated(word: Word, images: Mapping[int, int]) -> Word:
    """With U·f(D)·Uᵀ for each largest part f(C) that holds one invariant matrix alone."""

    def only(part: Word) -> int | None:
        indices = set() if words.has(part, Blocks) else words.indices(part)
        return min(indices) if len(indices) == 1 and indices <= images.keys() else None

    if (index := only(word)) is not None:
        rotation = Letter(images[index])
        return Times(sp.S.One, (rotation, word, replace(rotation, transposed=True)))
    if isinstance(word, Times) and images:
        number, factors = words.flattened(word)
        runs = [(k, tuple(run)) for k, run in groupby(factors, only)]
        own = (f for k, run in runs for f in (run if k is None else [Times(sp.S.One, run)]))
        return Times(number, tuple(_rotated(factor, images) for factor in own))
    if not (isinstance(word, Plus) and images):
        return words.mapped(word, lambda part: _rotated(part, images))
    groups: dict[int | None, list[Word]] = defaultdict(list)
    for term in word.terms:
        groups[only(term)].append(term)
    terms = [*groups.pop(None, []), *(Plus(tuple(group)) for group in groups.values())]
    return Plus(tuple(_rotated(term, images) for term in terms))
