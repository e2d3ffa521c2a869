"""Expressions in matrices that do not commute. The matrices are known by number."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from rmtsym._core.lambdify import vectorised


class Side(NamedTuple):
    """A number of rows or of columns: a share of a large N, or a finite number such as 1."""

    size: sp.Expr
    is_finite: bool = False

    @property
    def is_scalar(self) -> bool:
        return self.is_finite and self.size == 1

    def at(self, scale: float) -> int:
        """The number itself, with N = ``scale``."""
        return int(self.size) if self.is_finite else max(round(scale * float(self.size)), 1)


@dataclass(frozen=True)
class Letter:
    index: int
    transposed: bool = False  # and conjugated, if the matrix is complex
    root: bool = False  # whether this is the square root of the matrix
    function: sp.Lambda | None = None  # any other function of a symmetric matrix's eigenvalues


@dataclass(frozen=True)
class Times:
    """A number times a product, which is the identity if it has no factors."""

    coefficient: sp.Expr
    factors: tuple[Word, ...] = ()


@dataclass(frozen=True)
class Plus:
    terms: tuple[Word, ...]


@dataclass(frozen=True)
class Inverted:
    inner: Word


@dataclass(frozen=True)
class Blocks:
    """A block matrix, in which None is 0. Whatever meets it is parted in the same way."""

    rows: tuple[tuple[Word | None, ...], ...]
    heights: tuple[Side, ...]
    widths: tuple[Side, ...]


@dataclass(frozen=True)
class Entrywise:
    """f(√N·inner)/√N, with f at each entry. It can be drawn, and has no pencil."""

    inner: Word
    function: Any  # a sympy atom that can be called on arrays


Word = Letter | Times | Plus | Inverted | Blocks | Entrywise

IDENTITY = Times(sp.S.One)


def children(word: Word) -> Sequence[Word]:
    match word:
        case Times(_, own) | Plus(own):
            return own
        case Inverted(inner) | Entrywise(inner):
            return [inner]
        case Blocks(rows):
            return [entry for row in rows for entry in row if entry]
    return []


def mapped(word: Word, change: Callable[[Word], Word]) -> Word:
    """With each of its children changed."""
    match word:
        case Times(coefficient, factors):
            return Times(coefficient, tuple(map(change, factors)))
        case Plus(terms):
            return Plus(tuple(map(change, terms)))
        case Inverted(inner) | Entrywise(inner):
            return replace(word, inner=change(inner))
        case Blocks(rows):
            return replace(word, rows=tuple(tuple(e and change(e) for e in row) for row in rows))
    return word


def parts(word: Word) -> Iterator[Word]:
    """The word, and everything in it."""
    yield word
    for child in children(word):
        yield from parts(child)


def has(word: Word, *kinds: type) -> bool:
    return any(isinstance(part, kinds) for part in parts(word))


def coefficients(word: Word) -> list[sp.Expr]:
    return [part.coefficient for part in parts(word) if isinstance(part, Times)]


def letters(word: Word) -> list[Letter]:
    return [part for part in parts(word) if isinstance(part, Letter)]


def indices(word: Word) -> set[int]:
    return {letter.index for letter in letters(word)}


def are_apart(words: Sequence[Word]) -> bool:
    """Whether no two of them share a matrix."""
    used = [k for word in words for k in indices(word)]
    return len(set(used)) == len(used)


def free_symbols(word: Word) -> set[sp.Symbol]:
    found: set[sp.Symbol] = set()

    def noted(number: sp.Expr) -> sp.Expr:
        found.update(number.free_symbols)
        return number

    rewritten(word, number=noted)
    return found


def rewritten(
    word: Word,
    letter: Callable[[Letter], Word] = lambda same: same,
    number: Callable[[sp.Expr], sp.Expr] = lambda same: same,
) -> Word:
    """With each letter replaced, and each coefficient, function and side of a block."""
    match word := mapped(word, lambda child: rewritten(child, letter, number)):
        case Letter(function=function):
            return letter(replace(word, function=number(function)) if function else word)
        case Times(coefficient):
            return replace(word, coefficient=number(coefficient))
        case Entrywise(_, function):
            return replace(word, function=number(function))
        case Blocks():
            return resized(word, number)
    return word


def resized(word: Blocks, size: Callable[[sp.Expr], sp.Expr]) -> Blocks:
    """With each side that is not finite changed."""
    heights, widths = (
        tuple(side if side.is_finite else Side(size(side.size)) for side in sides)
        for sides in (word.heights, word.widths)
    )
    return Blocks(word.rows, heights, widths)


def renumbered(word: Word) -> tuple[Word, list[int]]:
    """The word with its matrices numbered from 0, and the numbers that they had."""
    kept = sorted(indices(word))
    return rewritten(word, lambda letter: replace(letter, index=kept.index(letter.index))), kept


def transposed(word: Word, symmetric: Callable[[int], bool]) -> Word:
    match word := mapped(word, lambda child: transposed(child, symmetric)):
        case Times(coefficient, factors):
            return Times(coefficient, factors[::-1])
        case Blocks(rows, heights, widths):
            return Blocks(tuple(zip(*rows, strict=True)), widths, heights)
        case Letter(index) if not symmetric(index):
            return replace(word, transposed=not word.transposed)
    return word


def resolvent(word: Word, z: sp.Expr, scale: sp.Expr = sp.S.One) -> Inverted:
    """(z − scale·word)⁻¹."""
    return Inverted(Plus((Times(z), Times(-scale, (word,)))))


def embedding(sides: Sequence[Side], k: int) -> Word:
    """The columns of the identity that belong to block k."""
    rows = tuple((IDENTITY if j == k else None,) for j in range(len(sides)))
    return Blocks(rows, tuple(sides), (sides[k],)) if len(sides) > 1 else IDENTITY


def block(word: Word, heights: Sequence[Side], i: int, widths: Sequence[Side], j: int) -> Word:
    """One block of a word whose rows and columns are parted so."""
    if len(heights) == len(widths) == 1:
        return word
    left = transposed(embedding(heights, i), lambda _: True)
    return Times(sp.S.One, (left, word, embedding(widths, j)))


def flattened(word: Word) -> tuple[sp.Expr, list[Word]]:
    """A word as a number times a product of words that are no products."""
    if isinstance(word, Plus) and len(word.terms) == 1:
        return flattened(word.terms[0])
    if not isinstance(word, Times):
        return sp.S.One, [word]
    own = [*map(flattened, word.factors)]
    return word.coefficient * prod(c for c, _ in own), [f for _, factors in own for f in factors]


def summands(word: Word) -> list[tuple[sp.Expr, list[Word]]]:
    """The terms of a multiple of a sum, each `flattened`. Any other word is its own one term."""
    scale, factors = flattened(word)
    if len(factors) == 1 and isinstance(factors[0], Plus):
        return [(scale * c, own) for c, own in map(flattened, factors[0].terms)]
    return [(scale, factors)]


def standard(word: Word) -> tuple[sp.Expr, Hashable]:
    """A number, and a key that words share if they differ only in it, in brackets and in order."""

    def key(part: Word) -> Hashable:
        match part:
            case Plus(terms):
                return frozenset(Counter(map(standard, terms)).items())
            case Inverted(inner):
                return Inverted, standard(inner)
            case Entrywise(inner, function):
                return function, standard(inner)
            case Blocks(rows):
                return tuple(tuple(entry and standard(entry) for entry in row) for row in rows)
        return part

    coefficient, factors = flattened(word)
    return coefficient, tuple(map(key, factors))


def monomials(
    word: Word, limit: int = 256, *, keep_others: bool = False
) -> dict[tuple[Any, ...], sp.Expr] | None:
    """The word multiplied out, or None if it has too many terms.

    An inverse or a block matrix makes it None too, unless such are to be kept whole, like letters.
    """
    if not isinstance(word, Times | Plus):
        return {(word,): sp.S.One} if keep_others or isinstance(word, Letter) else None
    total: dict[tuple[Any, ...], sp.Expr] = (
        {(): word.coefficient} if isinstance(word, Times) else {}
    )
    for child in children(word):
        own = monomials(child, limit, keep_others=keep_others)
        if own is None or len(total) > limit:
            return None
        pairs = [*total.items(), *own.items()]
        if isinstance(word, Times):
            pairs = [(a + b, p * q) for a, p in total.items() for b, q in own.items()]
        total = {}
        for product, coefficient in pairs:
            total[product] = total.get(product, 0) + coefficient
    return {product: c for product, c in total.items() if sp.expand(c) != 0}


def commuted(word: Word, scalars: Sequence[sp.Expr]) -> sp.Expr:
    """The word at some scalars. A block matrix counts as the mean of its diagonal blocks."""
    own = [commuted(child, scalars) for child in children(word)]
    match word:
        case Times(coefficient):
            return sp.Mul(coefficient, *own)
        case Inverted():
            return 1 / own[0]
        case Letter(index, _, root, function):
            return (function or (sp.sqrt if root else sp.Id))(scalars[index])
        case Blocks(rows):
            diagonal = [row[k] for k, row in enumerate(rows) if k < len(row)]
            return sp.Add(*(commuted(e, scalars) for e in diagonal if e)) / len(diagonal)
    return sp.Add(*own)


def evaluated(
    word: Word,
    matrices: Sequence[np.ndarray],
    known: dict | None = None,
    scale: float = 1,
    size: Callable[[Side], int] | None = None,
) -> Any:
    """The word at some matrices, with N = ``scale``. A multiple of the identity stays a number."""
    known = {} if known is None else known

    def value(part: Word) -> Any:
        if part not in known:
            known[part] = compute(part)
        return known[part]

    def entry(part: Word | None, *sides: Side) -> np.ndarray:
        rows, columns = (size(side) if size else side.at(scale) for side in sides)
        own = value(part) if part else 0
        return np.asarray(own if np.ndim(own) else own * np.eye(rows, columns))

    def compute(part: Word) -> Any:
        match part:
            case Times(coefficient, factors):
                values = [*map(value, factors)]
                scalar = complex(coefficient) if coefficient.has(sp.I) else float(coefficient)
                number = scalar * prod(v for v in values if not np.ndim(v))
                chain = [v for v in values if np.ndim(v)]
                return number * (np.linalg.multi_dot(chain) if chain[1:] else prod(chain))
            case Plus(terms):
                values = [*map(value, terms)]
                total, shift = (sum(v for v in values if np.ndim(v) == k) for k in (2, 0))
                return total + shift * np.eye(*np.shape(total)) if np.ndim(total) else shift
            case Inverted(inner):
                return np.linalg.inv(v) if np.ndim(v := value(inner)) else 1 / v
            case Entrywise(inner, function):
                return function(scale**0.5 * value(inner)) / scale**0.5
            case Blocks(rows, heights, widths):
                pairs = zip(rows, heights, strict=True)
                return np.block([[*map(entry, row, [h] * len(row), widths)] for row, h in pairs])
        matrix = matrices[part.index]
        if part.root or part.function:
            spectrum, vectors = np.linalg.eigh(matrix)
            return (vectors * applied(part, spectrum)) @ vectors.conj().T
        return matrix.conj().T if part.transposed else matrix

    return value(word)


def applied(letter: Letter, spectrum: np.ndarray) -> np.ndarray:
    """The eigenvalues of a root or another function of a matrix, from those of the matrix."""
    if letter.function is None:
        return np.sqrt(np.maximum(spectrum, 0)) if letter.root else spectrum
    noise = 1e-14 * np.abs(spectrum).max()  # which must not turn a 0 negative under a power
    cleaned = np.where(spectrum < -noise, spectrum, np.maximum(spectrum, 0))
    return vectorised(letter.function.variables, letter.function.expr)(cleaned)
