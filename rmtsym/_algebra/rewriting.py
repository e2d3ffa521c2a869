"""Exact identities between words: derivatives, and terms that cancel."""

from dataclasses import replace
from typing import Any

import sympy as sp

from rmtsym._algebra import words
from rmtsym._algebra.words import Blocks, Entrywise, Inverted, Letter, Plus, Times, Word
from rmtsym._core.errors import NoClosedFormError

_MAX_TERMS = 24  # of a sum that is multiplied out in search of terms that cancel
_ONE = sp.S.One

Terms = dict[tuple[Any, ...], sp.Expr]


def derivative(word: Word, symbol: sp.Symbol) -> Word | None:
    """The derivative in a symbol of the coefficients, or None if that is 0."""
    terms: list[Word | None] = []
    match word:
        case Times(coefficient, factors):
            if coefficient.has(symbol):
                terms.append(Times(coefficient.diff(symbol), factors))
            for k, factor in enumerate(factors):
                if slope := derivative(factor, symbol):
                    terms.append(Times(coefficient, (*factors[:k], slope, *factors[k + 1 :])))
        case Plus(summands):
            terms = [derivative(summand, symbol) for summand in summands]
        case Inverted(inner):
            if slope := derivative(inner, symbol):
                terms.append(Times(-_ONE, (word, slope, word)))
        case Blocks(rows) if symbol in words.free_symbols(word):
            slopes = tuple(
                tuple(entry and derivative(entry, symbol) for entry in row) for row in rows
            )
            terms.append(replace(word, rows=slopes))
        case Entrywise() if symbol in words.free_symbols(word):
            raise NoClosedFormError(
                f"there is no Derivative in {symbol}, which is inside an activation. Solve at two "
                f"of its values, and take the difference."
            )
        case Letter(function=function) if function and symbol in function.free_symbols:
            changed = sp.Lambda(function.variables, function.expr.diff(symbol))
            terms.append(replace(word, function=changed))
    return summed(terms)


def cancelled(word: Word) -> Word:
    """The word with (A + λ)⁻¹A − 1 written as −λ(A + λ)⁻¹, wherever that saves terms.

    The error of a ridge estimate has this form. It is both shorter and more accurate afterwards.
    """
    match word:
        case Times(coefficient, factors):
            return Times(coefficient, tuple(map(cancelled, factors)))
        case Plus(summands):
            terms = start = words.monomials(word, _MAX_TERMS, keep_others=True)
            while terms and (shorter := _contracted(terms)) is not None:
                terms = shorter
            if terms is start or terms is None:
                return Plus(tuple(map(cancelled, summands)))
            return Plus(tuple(Times(c, product) for product, c in terms.items()))
    return word


def _contracted(terms: Terms) -> Terms | None:
    """The sum after one use of (A + λ)⁻¹A = 1 − λ(A + λ)⁻¹ on either side, if the 1 merges."""
    for product, coefficient in terms.items():
        for k, inverse in enumerate(product):
            inner = isinstance(inverse, Inverted) and words.monomials(inverse.inner, _MAX_TERMS)
            if not inner or () not in inner or len(inner) == 1:
                continue
            ridge = inner.pop(())
            first, weight = next(iter(inner.items()))
            for start in k + 1, k - len(first):
                if start < 0 or product[start : start + len(first)] != first:
                    continue
                before, after = product[:start], product[start + len(first) :]
                bare = before[:-1] + after if start > k else before + after[1:]
                scale = coefficient / weight
                used = {before + middle + after: scale * c for middle, c in inner.items()}
                if bare in terms and all(
                    sp.expand(terms.get(p, 0) - c) == 0 for p, c in used.items()
                ):
                    rest = {p: c for p, c in terms.items() if p not in used}
                    rest[bare] += scale
                    rest[before + after] = rest.get(before + after, 0) - scale * ridge
                    return {p: c for p, c in rest.items() if sp.expand(c) != 0}
    return None


def summed(terms: list[Word | None]) -> Word | None:
    """A sum of words, in which None stands for 0."""
    present = tuple(term for term in terms if term is not None)
    return Plus(present) if len(present) > 1 else next(iter(present), None)
