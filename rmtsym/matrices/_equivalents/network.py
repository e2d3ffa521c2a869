"""The deterministic equivalent of one word, from the signal-flow graph of its pencil.

The graph's loops are the inverses, and each has a fixed point of its own. A pair of random edges
that are not in one loop has a self-energy that is linear in those of its own span, and otherwise
depends only on shorter spans. So these are solved from the shortest up.

A path through a finite side adds nothing to a trace over a large one. The nodes with finite sides
are therefore left out at first, and eliminated at the end.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby, product
from typing import Any

from sympy.utilities.iterables import strongly_connected_components

from rmtsym._algebra.pencil import Edge, Pencil
from rmtsym._algebra.words import Inverted, Side, Word
from rmtsym._core.errors import InvalidValueError
from rmtsym._nodes.expressions.factors import Factor
from rmtsym.matrices._equivalents import linear
from rmtsym.matrices._equivalents.algebra import Element, Scalar, scaled, total
from rmtsym.matrices._equivalents.couplings import Couplings, Layout, Pair
from rmtsym.matrices._equivalents.elimination import Blocks, Pivot, eliminated
from rmtsym.matrices._equivalents.host import Block, Host
from rmtsym.matrices._equivalents.linear import Affine
from rmtsym.matrices._equivalents.loop import assembled, solved_loop

MAX_NODES = 300


def pencil_of(word: Word, factors: Sequence[Factor]) -> Pencil:
    """The rule for an orthogonal matrix wants edges of weight 1, as a row of their own gives."""
    sides = [None if f.is_orthogonal else (f.rows, f.columns) for f in factors]
    return Pencil([word], [0], sides, limit=MAX_NODES)


class Network:
    """A word with these columns. ``descriptions`` has the text of its inverses, for messages."""

    def __init__(
        self, host: Host, word: Word, columns: Side, descriptions: Mapping[Word, str]
    ) -> None:
        self.host, self.pencil = host, pencil_of(word, host.factors)
        self.sides = _sides(self.pencil, host.factors, columns)
        random = [e for e in self.pencil.edges if host.factors[e.letter.index].is_random]
        self._vectors = Couplings([e for e in random if not self._is_large(*e[:2])], host.factors)
        self.couplings = Couplings([e for e in random if self._is_large(*e[:2])], host.factors)
        self._fixed: Blocks = assembled(self._deterministic_terms())
        links = [p for p in (*self._fixed, *(e[:2] for e in random)) if self._is_large(*p)]
        nodes = [node for node in range(self.pencil.size) if self._is_large(node)]
        self._parts = [sorted(part) for part in strongly_connected_components((nodes, links))]
        self._place = {node: k for k, part in enumerate(self._parts) for node in part}
        self._inflows: dict[int, dict[int, Element]] = defaultdict(dict)
        for (row, column), term in self._fixed.items():
            if self._is_large(row, column) and self._place[row] != self._place[column]:
                self._inflows[row][column] = scaled(term, -host.one)
        self._entries: dict[tuple[int, int], Element] = {}
        self._energies: dict[Pair, Scalar] = {}
        self._traces: dict[Pair, Scalar] = {}
        self.blocks = {
            k: self._block(part, descriptions.get(self.pencil.loops[min(rows)], "an inverse"))
            for k, part in enumerate(self._parts)
            if (rows := self.pencil.loops.keys() & part)
        }
        crossing = (pair for pair in self.couplings.pairs if self._span(pair)[0] > 0)
        for _, pairs in groupby(sorted(crossing, key=self._span), self._span):
            self._solve([*pairs])

    # ---- Results

    def equivalent(self) -> Element:
        """The word's deterministic equivalent."""
        ends, _ = self._finite_part()
        return self.host.tidied(
            scaled(ends.get(("out", "in"), {}), self.host.number(self.pencil.scales[0]))
        )

    def log_determinant(self) -> Scalar:
        """log|det| of the whole pencil. It is the value at which the fixed point is stationary."""
        host, pivots = self.host, self._finite_part()[1]
        result = host.zero
        for block in self.blocks.values():
            pivots += block.pivots
            energies, couplings = block.energies, block.couplings
            for (e, f), energy in energies.items():
                if not couplings.factors[e].is_orthogonal and (f, e) in energies:
                    result = result + energy * energies[f, e] * host.number(
                        couplings.weight((e, f)) / 2
                    )
            for letter in {edge.letter for edge in couplings.edges if not edge.letter.transposed}:
                rows = [e for e, edge in enumerate(couplings.edges) if edge.letter == letter]
                if (factor := couplings.factors[rows[0]]).is_orthogonal:
                    dressing = {
                        e: Affine(host.zero, {e: host.one})
                        - Affine(host.zero, couplings.dressing(e, energies, host.one))
                        for e in rows
                    }
                    determinant = linear.eliminated(dressing, host.one)[1]
                    result = result - host.log(determinant) * host.number(factor.whole)
        return sum((host.log_determinant(*pivot) for pivot in pivots), result)

    @property
    def inner_inverses(self) -> list[tuple[Inverted, tuple[Side, ...]]]:
        """Each use of an inverse but the first, with the sides of its blocks."""
        pencil, sides = self.pencil, defaultdict(list)
        for row, first in pencil.firsts.items():
            sides[first].append(self.sides[row])
        return [(pencil.loops[first], tuple(own)) for first, own in sides.items()][1:]

    # ---- The graph

    def _is_large(self, *nodes: int) -> bool:
        return not any(self.sides[node].is_finite for node in nodes)

    def _deterministic_terms(self) -> list[tuple[Any, Element]]:
        host = self.host
        terms: list[tuple[Any, Element]] = [
            (place, {(): host.number(c)}) for place, c in self.pencil.constant.items()
        ]
        for row, column, letter, weight in self.pencil.edges:
            if not host.factors[letter.index].is_random:
                terms.append(((row, column), {host.algebra.letter(letter): host.number(-weight)}))
        return terms

    def _block(self, nodes: list[int], description: str) -> Block:
        """One loop, with its nodes and its random matrices numbered afresh."""
        factors, pencil = [*self.host.factors], self.pencil
        edges, numbers, renamed = list[Edge](), list[int](), dict[int, int]()
        for edge in (e for e in pencil.edges if e.row in nodes and e.column in nodes):
            if (factor := factors[index := edge.letter.index]).is_random:
                numbers.append(self.couplings.edges.index(edge))
                if index not in renamed:
                    renamed[index] = len(factors)
                    factors.append(factor)
            letter = replace(edge.letter, index=renamed.get(index, index))
            edges.append(Edge(nodes.index(edge.row), nodes.index(edge.column), letter, edge.weight))
        layout = Layout(
            tuple(self.sides[node] for node in nodes),
            tuple(
                ((nodes.index(i), nodes.index(j)), c)
                for (i, j), c in sorted(pencil.constant.items())
                if i in nodes and j in nodes and c != 0
            ),
            tuple(edges),
            tuple(
                tuple(nodes.index(row) for row in rows)
                for _, rows in groupby(
                    (row for row in pencil.loops if row in nodes), pencil.firsts.get
                )
            ),
            tuple(factors),
        )
        try:
            block = self.host.block(solved_loop(layout), description)
        except ZeroDivisionError as error:
            raise InvalidValueError(
                f"{description} is singular at all sizes: its spectrum reaches 0. Add a ridge."
            ) from error
        for (e, f), energy in block.energies.items():
            self._energies[numbers[e], numbers[f]] = energy
        for e, f in block.loop.joined:
            if block.couplings.factors[e].is_orthogonal:
                self._traces[numbers[e], numbers[f]] = block.trace((e, f))
        return block

    def _span(self, pair: Pair) -> tuple[int, int]:
        """The length and the start of a pair's span. An edge is at the sum of its ends' places."""
        end, start = (sum(self._place[n] for n in self.couplings.edges[e][:2]) for e in pair)
        return end - start, start

    # ---- The inverse M, among the large nodes

    def _within(self, row: int, column: int) -> Element:
        if (place := self._place[row]) != self._place[column]:
            return {}
        if place not in self.blocks:
            return {(): self.host.one}
        return self.blocks[place].entry(*map(self._parts[place].index, (row, column)))

    def entry(self, row: int, column: int) -> Element:
        """M[row, column], with the self-energies that are known so far."""
        if self._place[row] <= self._place[column]:
            return self._within(row, column)
        if (row, column) not in self._entries:
            terms, multiplied = [], self.host.algebra.product
            for node in self._parts[self._place[row]]:
                for before, gain in self._inflows[node].items():
                    if signal := self.entry(before, column):
                        terms.append(multiplied(multiplied(self._within(row, node), gain), signal))
            entry = self.host.tidied(total(terms))
            is_plain = all(block.has_formulas for block in self.blocks.values())
            self._entries[row, column] = entry if is_plain else self.host.algebra.bracketed(entry)
        return self._entries[row, column]

    def _solve(self, pairs: list[Pair]) -> None:
        """The self-energies of one span."""
        host, couplings = self.host, self.couplings
        traces = {pair: self._linear_trace(pair, pairs) for pair in pairs}
        energies = {pair: Affine(host.zero, {pair: host.one}) for pair in pairs}
        known: list[dict[Pair, Affine]] = [{}, {}]
        if any(couplings.factors[e].is_orthogonal for e, _ in pairs):
            known = [
                {p: Affine(v, {}) for p, v in own.items()} for own in (self._energies, self._traces)
            ]
        arguments = known[0] | energies, known[1] | traces, Affine(host.one, {})
        system = {pair: couplings.energy(pair, *arguments) for pair in pairs}
        found = {p: host.kept(v) for p, v in linear.solution(system, host.feedback).items()}
        for pair, energy in found.items():
            if couplings.factors[pair[0]].is_orthogonal:
                self._traces[pair] = (
                    traces[pair].at({p: Affine(v, {}) for p, v in found.items()}).value
                )
            if energy:
                self._energies[pair], (row, column) = energy, couplings.target(pair)
                term: Element = {(): energy * host.number(couplings.weight(pair))}
                self._inflows[row][column] = total([self._inflows[row].get(column, {}), term])
        places = {tuple(self._place[node] for node in couplings.target(pair)) for pair in pairs}
        for row, column in [*self._entries]:  # those that were computed without these edges
            if (self._place[row], self._place[column]) in places:
                del self._entries[row, column]

    def _linear_trace(self, pair: Pair, unknowns: list[Pair]) -> Affine:
        host, couplings = self.host, self.couplings
        (row, column), slopes = couplings.source(pair), {}
        for other in unknowns:
            end, start = couplings.target(other)
            if path := host.algebra.product(self._within(row, end), self._within(start, column)):
                slopes[other] = host.trace(path, self.sides[row]) * host.number(
                    couplings.weight(other)
                )
        trace = Affine(host.trace(self.entry(row, column), self.sides[row]), slopes)
        return trace.times(host.number(couplings.variance(pair[0])))

    # ---- The nodes with finite sides

    def _finite_part(self) -> tuple[dict[Any, Element], list[Pivot]]:
        """The pencil with the large nodes eliminated, and then the finite ones too."""
        host, ((output, start),) = self.host, self.pencil.outputs
        border: Blocks = {("out", output): {(): host.one}, (start, "in"): {(): -host.one}}
        terms, exits, entrances = list[tuple[Any, Element]](), [], []
        for (row, column), term in (self._fixed | border).items():
            if column in self._place and row not in self._place:
                exits.append((row, column, scaled(term, -host.one)))
            elif row in self._place and column not in self._place:
                entrances.append((row, column, term))
            elif row not in self._place:
                terms.append(((row, column), term))
        for (row, a, left), (b, column, right) in product(exits, entrances):
            if middle := self.entry(a, b):
                terms.append(
                    ((row, column), host.algebra.product(host.algebra.product(left, middle), right))
                )
        matrix = assembled([*terms, *self._vector_terms()])
        finite = {node: side for node, side in self.sides.items() if side.is_finite}
        for (row, column), term in matrix.items():
            if all(node in finite and finite[node].is_scalar for node in (row, column)):
                matrix[row, column] = total([{(): host.trace(term, finite[row])}])
        try:
            return eliminated(
                matrix,
                finite,
                host.algebra,
                host.inverse,
                lambda node, _: node in self.pencil.loops,
            )
        except ZeroDivisionError as error:
            raise InvalidValueError(
                "an inverse with a finite side is singular: its matrix tends to 0."
            ) from error

    def _vector_terms(self) -> list[tuple[Any, Element]]:
        """A Gaussian vector e pairs in eᵀAe, which is near tr A. In e·eᵀ it has rank one."""
        host, vectors, terms, paired = (
            self.host,
            self._vectors,
            list[tuple[Any, Element]](),
            set[int](),
        )
        for pair in vectors.pairs:
            row, column = vectors.source(pair)
            if self._is_large(row, column) and (path := self.entry(row, column)):
                energy = host.kept(host.trace(path, self.sides[row]))
                terms.append(
                    (vectors.target(pair), {(): energy * host.number(-vectors.weight(pair))})
                )
                paired.add(vectors.edges[pair[0]].letter.index)
        orientations = Counter(letter.index for letter in {edge.letter for edge in vectors.edges})
        if any(count > 1 and index not in paired for index, count in orientations.items()):
            self._require_linear({k for k, count in orientations.items() if count > 1} - paired)
        return terms

    def _require_linear(self, indices: set[int]) -> None:
        """Refuse (xᵀa)², whose factors tend to 0 only beside |x|·|a|, and whose mean is not 0."""
        links = [*self._fixed, *(edge[:2] for edge in self.pencil.edges)]
        for first in (
            edge
            for edge in self._vectors.edges
            if edge.letter.index in indices and not self._is_large(edge.row)
        ):
            reached = {first.row}
            while new := {row for row, column in links if column in reached} - reached:
                reached |= new
            own = (e for e in self._vectors.edges if e.letter.index == first.letter.index)
            if any(edge.column in reached for edge in own):
                raise InvalidValueError(
                    "a target multiplies two numbers that are each linear in one Gaussian vector "
                    "x, so it stays random at every size. For its mean, put the covariance of x in "
                    "place of x @ x.T."
                )


def _sides(pencil: Pencil, factors: Sequence[Factor], columns: Side) -> dict[int, Side]:
    """The side of each node's signal."""
    sides = {pencil.outputs[0][1]: columns} | pencil.known_sides
    for row, column, letter, _ in pencil.edges:
        sides[row], sides[column] = factors[letter.index].sides(letter.transposed)
    links = [*pencil.constant, *(place[::-1] for place in pencil.constant)]
    while new := {a: sides[b] for a, b in links if b in sides and a not in sides}:
        sides |= new
    return {node: sides.get(node, columns) for node in range(pencil.size)}
