"""Linearisation: a block matrix P, linear in the letters, whose inverse holds some words.

Read a word as a signal-flow graph: products in series, sums in parallel, and an inverse as a
feedback loop. Each node is one block row of P. A signal that is needed twice is computed once.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import sympy as sp

from rmtsym._algebra.words import (
    Blocks,
    Inverted,
    Letter,
    Plus,
    Side,
    Times,
    Word,
    letters,
    rewritten,
)
from rmtsym._core.errors import TooLargeError

MAX_SIZE = 32

Signal = dict[tuple[Letter | None, int], sp.Expr]  # a sum of letters, or of 1, times nodes


class Edge(NamedTuple):
    row: int
    column: int
    letter: Letter
    weight: sp.Expr


class Coupling(NamedTuple):
    """Two edges of a Gaussian matrix add weight·G[source] to the self-energy at ``target``."""

    target: tuple[int, int]
    source: tuple[int, int]
    weight: sp.Expr


class Pencil:
    """P = constant − Σ edges. The block of P⁻¹ at ``outputs[k]`` is word k over ``scales[k]``.

    Words with equal ``spaces`` share their input. ``sides`` has the numbers of rows and of columns
    of each letter that may stand on any edge, as a Gaussian one may. It has None for an invariant
    one, each use of which gets a row of its own. If the square root of such a letter cannot be
    gauged away, it is in ``rooted``, and its edges stand for that root.
    """

    def __init__(
        self,
        words: Sequence[Word],
        spaces: Sequence[Hashable],
        sides: Sequence[tuple[sp.Expr, sp.Expr] | None],
        rooted: frozenset[int] = frozenset(),
        limit: int = MAX_SIZE,
    ) -> None:
        self.sides, self.rooted, self.size, self._limit = sides, rooted, 0, limit
        self.constant: dict[tuple[int, int], sp.Expr] = defaultdict(lambda: sp.S.Zero)
        self.edges: list[Edge] = []
        self.loops: dict[int, Inverted] = {}  # the rows of the inverses
        self.firsts: dict[int, int] = {}  # for each of those, the first row of the same inverse
        self.known_sides: dict[int, Side] = {}  # of the nodes that enter a block matrix
        self._known: dict[Hashable, int] = {}
        self._loops: dict[Hashable, list[int]] = {}
        inputs = {space: self._define({}) for space in dict.fromkeys(spaces)}
        self.scales, self.outputs = [], []
        for word, space in zip(words, spaces, strict=True):
            (signal,) = self._apply(rewritten(word, self._in_roots), [_unit(inputs[space])])
            scale, node = self._node(signal)
            self.scales.append(scale)
            self.outputs.append((node, inputs[space]))
        self.constant = dict(self.constant)
        halves = {p.index for w in words for p in letters(w) if p.root and not sides[p.index]}
        for index in sorted(halves - rooted):
            if not self._gauge(index):
                Pencil.__init__(self, words, spaces, sides, rooted | {index}, limit)
                return

    def _in_roots(self, letter: Letter) -> Word:
        if letter.index not in self.rooted:
            return letter
        return Times(sp.S.One, (Letter(letter.index),) * (1 if letter.root else 2))

    def _new(self) -> int:
        if self.size == self._limit:
            raise TooLargeError(
                f"the pencil of this expression has more than the limit of {self._limit} block "
                f"rows. Factor it, or derive its traces one at a time."
            )
        self.size += 1
        return self.size - 1

    def _subtract(self, row: int, signal: Signal) -> None:
        for (letter, column), weight in signal.items():
            if letter is None:
                self.constant[row, column] -= weight
            else:
                self.edges.append(Edge(row, column, letter, weight))

    def _define(self, signal: Signal) -> int:
        node = self._new()
        self.constant[node, node] += 1
        self._subtract(node, signal)
        return node

    def _node(self, signal: Signal) -> tuple[sp.Expr, int]:
        """A signal as a number times one node."""
        scale = sp.S.One
        if len(signal) == 1:
            ((term, scale),) = signal.items()
            if term[0] is None:
                return scale, term[1]
            signal = {term: sp.S.One}
        key = frozenset(signal.items())
        if key not in self._known or not signal:
            self._known[key] = self._define(signal)
        return scale, self._known[key]

    def _apply(self, word: Word, signals: list[Signal]) -> list[Signal]:
        """The word times a signal, which has one part for each block."""
        if isinstance(word, Times):
            for factor in word.factors[::-1]:
                signals = self._apply(factor, signals)
            return [_sum([signal], word.coefficient) for signal in signals]
        nodes = [self._node(signal) if signal else None for signal in signals]
        # One part alone leaves its number outside, so that its multiples share their nodes.
        scale = nodes[0][0] if len(nodes) == 1 and nodes[0] else sp.S.One
        parts: list[Signal] = [
            {(None, n[1]): n[0] if len(nodes) > 1 else sp.S.One} if n else {} for n in nodes
        ]
        return [_sum([signal], scale) for signal in self._applied(word, parts)]

    def _applied(self, word: Word, parts: list[Signal]) -> list[Signal]:
        """The same for parts that are each a multiple of one node, or 0."""
        if isinstance(word, Plus):
            terms = [self._apply(term, parts) for term in word.terms]
            return [*map(_sum, zip(*terms, strict=True))] if terms else [{} for _ in parts]
        if isinstance(word, Blocks):
            self.known_sides |= {
                n: w for part, w in zip(parts, word.widths, strict=True) for _, n in part
            }
            return [
                _sum(
                    self._apply(e, [part])[0]
                    for e, part in zip(row, parts, strict=True)
                    if e and part
                )
                for row in word.rows
            ]
        if not any(parts):
            return parts
        if isinstance(word, Inverted):
            if (key := (word, *(frozenset(part.items()) for part in parts))) not in self._loops:
                self._loops[key] = rows = [self._new() for _ in parts]
                self.loops |= dict.fromkeys(rows, word)
                self.firsts |= dict.fromkeys(rows, rows[0])
                images = self._apply(word.inner, [*map(_unit, rows)])
                for row, part, image in zip(rows, parts, images, strict=True):
                    self._subtract(row, part)  # the row says that inner·y − signal = 0
                    self._subtract(row, _sum([image], -sp.S.One))
            return [*map(_unit, self._loops[key])]
        assert isinstance(word, Letter)
        ((_, node),) = parts[0]
        if self.sides[word.index] is None:  # its own row, so that each use is one edge
            return [_unit(self._node({(word, node): sp.S.One})[1])]
        return [{(word, node): sp.S.One}]

    def _gauge(self, index: int) -> bool:
        """Conjugate some nodes by the root of a letter, so that only whole powers of it are left.

        A root joins a conjugated node to a plain one, and any other letter touches only plain ones.
        """
        links = [(*pair, False) for pair in (*self.constant, *self.outputs)]
        for row, column, letter, _ in self.edges:
            own = letter.index == index
            links += (
                [(row, column, letter.root)] if own else [(row, -1, False), (column, -1, False)]
            )
        moved = {-1: False}
        for _ in range(2 * self.size):
            for a, b, differ in [*links, *((b, a, differ) for a, b, differ in links)]:
                if a in moved and moved.setdefault(b, moved[a] != differ) != (moved[a] != differ):
                    return False
            if all((a in moved) == (b in moved) for a, b, _ in links):
                moved.setdefault(min({*range(self.size)} - {*moved}, default=-1), False)
        edges, self.edges = self.edges, []
        for edge in edges:
            if edge.letter.index == index and edge.letter.root:
                whole = None if moved[edge.row] else replace(edge.letter, root=False)
                self.constant.setdefault((edge.row, edge.column), sp.S.Zero)
                self._subtract(edge.row, {(whole, edge.column): edge.weight})
            else:
                self.edges.append(edge)
        return True

    def couplings(self) -> list[Coupling]:
        """Gaussian entries pair a matrix with its transpose: E[X·G·Xᵀ] = tr G · 1."""
        return [
            Coupling(
                (e.row, f.column),
                (e.column, f.row),
                e.weight * f.weight * sides[not e.letter.transposed],
            )
            for e in self.edges
            if (sides := self.sides[e.letter.index])
            for f in self.edges
            if f.letter == replace(e.letter, transposed=not e.letter.transposed)
        ]

    def uses(self) -> dict[int, list[Edge]]:
        """The edges of each symmetric letter. They have the weight 1."""
        found = defaultdict(list)
        for edge in self.edges:
            if self.sides[edge.letter.index] is None:
                found[edge.letter.index].append(edge)
        return dict(found)


def _unit(node: int) -> Signal:
    return {(None, node): sp.S.One}


def _sum(signals: Iterable[Signal], scale: sp.Expr = sp.S.One) -> Signal:
    total: Signal = defaultdict(lambda: sp.S.Zero)
    for signal in signals:
        for term, weight in signal.items():
            total[term] += weight
    return {term: scale * weight for term, weight in total.items() if weight != 0}
