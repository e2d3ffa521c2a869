"""Rational expressions in matrices that do not commute. The matrices are known by number."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
import sympy as sp

from rmtsym._core.lambdify import vectorised


@dataclass(frozen=True)
class Letter:
    index: int
    transposed: bool = False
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


Word = Letter | Times | Plus | Inverted


def parts(word: Word) -> Iterator[Word]:
    """The word, and everything in it."""
    yield word
    match word:
        case Times(_, children) | Plus(children):
            for child in children:
                yield from parts(child)
        case Inverted(inner):
            yield from parts(inner)


def coefficients(word: Word) -> list[sp.Expr]:
    return [part.coefficient for part in parts(word) if isinstance(part, Times)]


def letters(word: Word) -> list[Letter]:
    return [part for part in parts(word) if isinstance(part, Letter)]


def free_symbols(word: Word) -> set[sp.Symbol]:
    functions = (letter.function for letter in letters(word) if letter.function)
    return set().union(*(part.free_symbols for part in (*coefficients(word), *functions)))


def rewritten(
    word: Word,
    letter: Callable[[Letter], Word] = lambda same: same,
    number: Callable[[sp.Expr], sp.Expr] = lambda same: same,
) -> Word:
    """With each letter and each coefficient replaced."""
    match word:
        case Times(coefficient, factors):
            return Times(number(coefficient), tuple(rewritten(f, letter, number) for f in factors))
        case Plus(terms):
            return Plus(tuple(rewritten(term, letter, number) for term in terms))
        case Inverted(inner):
            return Inverted(rewritten(inner, letter, number))
    return letter(replace(word, function=number(word.function)) if word.function else word)


def renumbered(word: Word) -> tuple[Word, list[int]]:
    """The word with its matrices numbered from 0, and the numbers that they had."""
    kept = sorted({letter.index for letter in letters(word)})
    return rewritten(word, lambda letter: replace(letter, index=kept.index(letter.index))), kept


def transposed(word: Word, symmetric: Callable[[int], bool]) -> Word:
    match word:
        case Times(coefficient, factors):
            return Times(coefficient, tuple(transposed(f, symmetric) for f in factors[::-1]))
        case Plus(terms):
            return Plus(tuple(transposed(term, symmetric) for term in terms))
        case Inverted(inner):
            return Inverted(transposed(inner, symmetric))
    return word if symmetric(word.index) else replace(word, transposed=not word.transposed)


def monomials(
    word: Word, limit: int = 256, *, keep_inverses: bool = False
) -> dict[tuple[Any, ...], sp.Expr] | None:
    """The word multiplied out, or None if it has too many terms.

    An inverse makes it None too, unless it is to be kept whole, like a letter.
    """
    if isinstance(word, Letter | Inverted):
        return {(word,): sp.S.One} if keep_inverses or isinstance(word, Letter) else None
    total: dict[tuple[Any, ...], sp.Expr] = (
        {(): word.coefficient} if isinstance(word, Times) else {}
    )
    for child in word.factors if isinstance(word, Times) else word.terms:
        own = monomials(child, limit, keep_inverses=keep_inverses)
        if own is None or len(total) > limit:
            return None
        pairs = [*total.items(), *own.items()]
        if isinstance(word, Times):
            pairs = [(a + b, p * q) for a, p in total.items() for b, q in own.items()]
        total = {}
        for product, coefficient in pairs:
            total[product] = total.get(product, 0) + coefficient
    return {product: c for product, c in total.items() if sp.expand(c) != 0}


def commuted(word: Word, letters: Sequence[sp.Expr]) -> sp.Expr:
    """The word at some scalars."""
    match word:
        case Times(coefficient, factors):
            return sp.Mul(coefficient, *(commuted(factor, letters) for factor in factors))
        case Plus(terms):
            return sp.Add(*(commuted(term, letters) for term in terms))
        case Inverted(inner):
            return 1 / commuted(inner, letters)
    return sp.sqrt(letters[word.index]) if word.root else letters[word.index]


def evaluated(word: Word, matrices: Sequence[np.ndarray], known: dict | None = None) -> Any:
    """The word at some matrices. A multiple of the identity stays a number."""
    known = {} if known is None else known

    def value(part: Word) -> Any:
        if part not in known:
            known[part] = compute(part)
        return known[part]

    def compute(part: Word) -> Any:
        match part:
            case Times(coefficient, factors):
                values = [*map(value, factors)]
                number = float(coefficient) * prod(v for v in values if not np.ndim(v))
                chain = [v for v in values if np.ndim(v)]
                return number * (np.linalg.multi_dot(chain) if chain[1:] else prod(chain))
            case Plus(terms):
                values = [*map(value, terms)]
                total, shift = (sum(v for v in values if np.ndim(v) == k) for k in (2, 0))
                return total + shift * np.eye(*np.shape(total)) if np.ndim(total) else shift
            case Inverted(inner):
                return np.linalg.inv(v) if np.ndim(v := value(inner)) else 1 / v
        matrix = matrices[part.index]
        if part.root or part.function:
            spectrum, vectors = np.linalg.eigh(matrix)
            return (vectors * applied(part, spectrum)) @ vectors.T
        return matrix.T if part.transposed else matrix

    return value(word)


def applied(letter: Letter, spectrum: np.ndarray) -> np.ndarray:
    """The eigenvalues of a root or another function of a matrix, from those of the matrix."""
    if letter.function is None:
        return np.sqrt(np.maximum(spectrum, 0)) if letter.root else spectrum
    noise = 1e-14 * np.abs(spectrum).max()  # which must not turn a 0 negative under a power
    cleaned = np.where(spectrum < -noise, spectrum, np.maximum(spectrum, 0))
    return vectorised(letter.function.variables, letter.function.expr)(cleaned)
