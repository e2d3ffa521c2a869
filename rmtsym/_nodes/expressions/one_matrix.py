"""Words with simple structure, which need no pencil or a smaller one."""

from collections.abc import Callable, Sequence

import sympy as sp

from rmtsym._algebra import words
from rmtsym._algebra.words import Blocks, Inverted, Letter, Plus, Times, Word
from rmtsym._nodes.expressions.factors import Factor, GaussianFactor, HaarFactor, InvariantFactor
from rmtsym._nodes.functions import function_of, real_power
from rmtsym._nodes.leaves import Atomic, Wigner, Wishart
from rmtsym._nodes.maps import affine
from rmtsym._nodes.named import ArcsineNode
from rmtsym._nodes.node import Node, Z

_ONE = sp.S.One
_MARK = Letter(-1)  # stands for a symmetric matrix that has been recognised


def of_one_matrix(word: Word, factors: Sequence[Factor]) -> Node | None:
    """The law of a word as a function of its one matrix, or None if it has others.

    That matrix may be X·Xᵀ, Xᵀ·X or X + Xᵀ, for a Gaussian X; or U + Uᵀ, for a Haar matrix U.
    """
    indices = words.indices(word)
    if len(indices) != 1 or words.has(word, Blocks):
        return None
    factor = factors[index := min(indices)]
    if factor.law:
        return _function(factor.law, words.commuted(word, [Z] * len(factors)))
    x, transpose = Letter(index), Letter(index, True)
    rows, columns = factor.rows, factor.columns
    patterns: list[tuple[list[Word], Callable[[], Node]]] = []
    if isinstance(factor, GaussianFactor) and not factor.free_symbols:
        patterns = [
            ([x, transpose], lambda: Wishart.checked(rows / columns, columns)),
            ([transpose, x], lambda: Wishart.checked(columns / rows, rows)),
            ([Plus((x, transpose))], lambda: Wigner.checked(2 * rows)),
        ]
    elif isinstance(factor, HaarFactor) and factor.is_whole:
        patterns = [([Plus((x, transpose))], lambda: ArcsineNode.checked(-2, 2))]
    for pattern, law in patterns:
        if words.indices(marked := _marked(word, pattern)) == {_MARK.index}:
            return _function(law(), words.commuted(marked, [Z]))
    return None


def _function(law: Node, formula: sp.Expr) -> Node:
    """A power of a resolvent keeps the law's equations, which a mere function of it would lose."""
    offset, rest = formula.as_independent(Z, as_Add=True)
    scale, rest = rest.as_independent(Z, as_Add=False)
    base, exponent = rest.as_base_exp()
    if exponent.is_Integer and exponent < 0 and base.is_polynomial(Z) and sp.degree(base, Z) == 1:
        return affine(real_power(function_of(law, base), exponent), scale, offset)
    return function_of(law, formula)


def with_projections(word: Word, factors: Sequence[Factor]) -> tuple[Word, tuple[Factor, ...]]:
    """With each Gaussian X that occurs only as Xᵀ(XXᵀ)⁻¹X made the projection that this is."""
    result = [*factors]
    for index, factor in enumerate(factors):
        if isinstance(factor, GaussianFactor) and (share := factor.rows / factor.columns).is_number:
            wide, tall = Letter(index, bool(share > 1)), Letter(index, bool(share <= 1))
            marked = _marked(word, [tall, Inverted(Times(_ONE, (wide, tall))), wide])
            if share != 1 and index not in words.indices(marked):
                rank, side = sp.Min(share, 1 / share), sp.Max(factor.rows, factor.columns)
                law = Atomic.of([(sp.S.Zero, 1 - rank), (_ONE, rank)])
                word = words.rewritten(marked, lambda a, k=index: Letter(k) if a == _MARK else a)  # type: ignore[misc]
                result[index] = InvariantFactor(side, side, law)
    return word, tuple(result)


def _marked(word: Word, pattern: Sequence[Word]) -> Word:
    """With the mark in place of each run of factors that is a multiple of the pattern."""
    coefficient, parts = words.flattened(word)
    keys, found = [words.standard(part)[1] for part in pattern], list[Word]()
    while parts:
        scales, own = zip(*map(_normalised, parts[: len(keys)]), strict=True)
        if [*own] == keys:
            coefficient *= sp.Mul(*scales)
            found.append(_MARK)
            del parts[: len(keys)]
        else:
            found.append(words.mapped(parts.pop(0), lambda child: _marked(child, pattern)))
    return Times(coefficient, tuple(found))


def _normalised(part: Word) -> tuple[sp.Expr, object]:
    """A factor of a product as a number times something, and the key of that."""
    scale = _ONE
    if isinstance(part, Inverted):
        scale, inner = words.flattened(part.inner)
        scale, part = 1 / scale, Inverted(Times(_ONE, tuple(inner)))
    elif isinstance(part, Plus) and part.terms and (first := words.flattened(part.terms[0])[0]):
        scale, part = first, Plus(tuple(Times(1 / first, (term,)) for term in part.terms))
    return scale, words.standard(part)[1]
