"""Words in any kind of random matrix, as words in Gaussian and invariant ones alone."""

from collections.abc import Sequence
from dataclasses import replace

import sympy as sp

from rmtsym._algebra import words
from rmtsym._algebra.words import Blocks, Letter, Plus, Times, Word
from rmtsym._core.errors import InvalidValueError
from rmtsym._core.exact import exact
from rmtsym._nodes.expressions.factors import Factor, HaarFactor, InvariantFactor, WignerFactor
from rmtsym._nodes.expressions.traces import Traces
from rmtsym._nodes.functions import function_of
from rmtsym._nodes.leaves import Atomic, Wigner
from rmtsym._nodes.node import Z

_MOST_INTERPOLATED = 5  # eigenvalues of a matrix that occurs through several functions


def for_pencil(traces: Traces) -> Traces:
    """With the same traces in the limit.

    A Wigner matrix is an invariant one with the semicircle law. A Haar matrix is the product of two
    free reflections that each turn half of the space round (Nica & Speicher 1997).
    """
    factors, images = [*traces.factors], dict[Letter, Word]()
    own = {letter for word in traces.words for letter in words.letters(word)}
    for k, factor in enumerate(traces.factors):
        uses = [letter for letter in own if letter.index == k]
        if isinstance(factor, WignerFactor):
            factors[k] = InvariantFactor(factor.rows, factor.rows, Wigner.checked(factor.rows))
        elif isinstance(factor, HaarFactor):
            if not factor.is_whole:
                raise InvalidValueError(
                    "the spectrum of a corner S of a HaarMatrix is known here only in products "
                    "such as S @ M @ S.T. Multiply the whole matrix by a projection instead, which "
                    "is an InvariantMatrix with the eigenvalues 0 and 1."
                )
            pair = Letter(k), Letter(len(factors))
            images |= {a: Times(sp.S.One, pair[:: -1 if a.transposed else 1]) for a in uses}
            factors[k], other = (InvariantFactor(factor.rows, factor.rows, _signs()) for _ in pair)
            factors.append(other)
        elif any(letter.function for letter in uses):
            factors[k], functions = _without_functions(factor, uses)
            images |= functions
    new = tuple(words.rewritten(word, lambda a: images.get(a, a)) for word in traces.words)
    return (
        Traces(new, traces.spaces, tuple(factors))
        if images or factors != [*traces.factors]
        else traces
    )


def rescaled(
    word: Word, factors: Sequence[Factor], side: sp.Expr
) -> tuple[Word, tuple[Factor, ...]]:
    """The same matrix, with N such that this side is 1."""

    def scaled(part: Word) -> Word:
        if isinstance(part, Letter):
            return Times(sp.sqrt(side), (part,)) if factors[part.index].grows else part
        part = words.mapped(part, scaled)
        return words.resized(part, lambda size: size / side) if isinstance(part, Blocks) else part

    if side == 1:
        return word, tuple(factors)
    return scaled(word), tuple(
        replace(f, rows=f.rows / side, columns=f.columns / side) for f in factors
    )


def _signs() -> Atomic:
    return Atomic.of([(sp.S.One, sp.S.Half), (-sp.S.One, sp.S.Half)])


def _without_functions(factor: Factor, uses: Sequence[Letter]) -> tuple[Factor, dict[Letter, Word]]:
    """One function of a matrix is a matrix itself. Several are polynomials in it, on few atoms."""
    law, plain = factor.law, Letter(uses[0].index)
    assert law is not None
    formulas = {letter: words.commuted(letter, [Z] * (plain.index + 1)) for letter in uses}
    if len(uses) == 1:
        return replace(factor, law=function_of(law, formulas[uses[0]])), {uses[0]: plain}
    is_numeric = not (law.free_symbols or any(map(words.free_symbols, uses)))
    if not (is_numeric and law.masses and len(law.masses) <= _MOST_INTERPOLATED):
        raise InvalidValueError(
            f"the spectrum of an expression in several functions of one invariant matrix needs a "
            f"list of at most {_MOST_INTERPOLATED} eigenvalues for it, got {law}. Write it as a "
            f"CovarianceMatrix, and give its eigenvalues among the values."
        )

    def polynomial(formula: sp.Expr) -> Word:
        points = [
            (x, exact(formula.xreplace({Z: x}).evalf(30), "a function's value"))
            for x in law.masses or ()
        ]
        result: Word | None = None
        for c in sp.Poly(sp.interpolate(points, Z), Z).all_coeffs():  # by Horner's rule
            result = Plus((Times(sp.S.One, (plain, result)), Times(c))) if result else Times(c)
        assert result is not None
        return result

    return factor, {letter: polynomial(f) for letter, f in formulas.items() if letter != plain}
