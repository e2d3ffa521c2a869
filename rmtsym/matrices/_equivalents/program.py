"""A deterministic equivalent as Python source, which `_numerics.equivalents` runs on arrays."""

from collections.abc import Sequence
from functools import cache, cached_property, reduce
from itertools import product
from operator import add
from typing import Any

import sympy as sp

from rmtsym._algebra import words
from rmtsym._algebra.words import Side
from rmtsym._nodes.expressions.factors import CovarianceFactor
from rmtsym.matrices._equivalents.algebra import Element, Monomial, scaled, total
from rmtsym.matrices._equivalents.couplings import Layout
from rmtsym.matrices._equivalents.host import Block, Host
from rmtsym.matrices._equivalents.linear import Affine
from rmtsym.matrices._equivalents.loop import Loop
from rmtsym.matrices._equivalents.question import Kind, Question
from rmtsym.matrices._equivalents.steps import Step, Tape, function_source

_GUIDE = "(matrices, p, x, eta, one=1.0)"  # the arguments of the functions that lead to a branch


class Writer(Host):
    """Steps that call the methods of `Matrices`. Each trace is computed as it stands."""

    def __init__(self, question: Question, tape: Tape, names: dict[int, str]) -> None:
        super().__init__(question.factors, tape.number(sp.S.One))
        self.tape, self.names = tape, names
        self._operand = cache(self._new_operand)

    def number(self, value: sp.Expr) -> Step:
        return self.tape.number(value)

    def log(self, value: Step) -> Step:
        return self.zero if value.constant in (1, -1) else self.tape.call("log_modulus", value)

    def named_trace(self, monomial: Monomial) -> Step:
        mean = self.measured("trace", *self.operands(monomial))
        return mean * self.number(self.algebra.rows(monomial).size)

    def named_determinant(self, matrix: Element, side: Side) -> Step:
        return self.measured("log_determinant", self._sum(matrix)) * self.number(side.size)

    def settle(self, loop: Loop, description: str) -> Block:
        unknowns = [self.tape.step(f"x[{k}]") for k in range(len(loop.pairs))]
        return Block(
            self, loop, unknowns, [self.tape.step(f"eta[{k}]") for k in range(len(loop.shifts))]
        )

    def measured(self, method: str, *operands: Step) -> Step:
        return self.tape.step("{}.value", self.tape.call(f"matrices.{method}", *operands))

    def operands(self, monomial: Monomial, *, diagonal: bool = False) -> list[Step]:
        """The factors of a monomial. A letter is diagonalised if a function of it needs that."""
        result = []
        for slot in self.algebra.slots(monomial):
            for number, exponent in slot:
                is_alone = len(slot) == 1 and exponent == 1 and not diagonal
                operand = self._operand(number, is_alone)
                if self.algebra.atoms[number].letter is None:
                    result += [operand] * abs(int(exponent))
                elif exponent == 1:
                    result.append(operand)
                else:
                    result.append(self.tape.step(f"matrices.power({{}}, {exponent})", operand))
        return result

    def _new_operand(self, number: int, is_alone: bool) -> Step:
        atom, tape = self.algebra.atoms[number], self.tape
        if atom.adjoint_of is not None:
            return tape.call("matrices.adjoint", self._operand(atom.adjoint_of, is_alone))
        if (letter := atom.letter) is None:
            whole = self._sum(dict(atom.terms))
            return tape.call("matrices.inverse", whole) if atom.is_pivot else whole
        name = tape.literal(ascii(self.names[letter.index]))
        matrix = tape.call("matrices.given", name, *[tape.step("True")] * letter.transposed)
        if is_alone and not letter.function:
            return matrix
        is_covariance = isinstance(self.factors[letter.index], CovarianceFactor)
        matrix = (
            tape.call("matrices.covariance", name)
            if is_covariance
            else tape.call("matrices.diagonalised", matrix)
        )
        if not letter.function:
            return matrix
        symbols = sorted(letter.function.free_symbols, key=sp.default_sort_key)
        function = tape.function([*letter.function.variables, *symbols], letter.function.expr)
        return tape.call("matrices.function", matrix, function, *map(self.number, symbols))

    def _sum(self, matrix: Element) -> Step:
        """A pivot. If it is a function of one matrix, that matrix is diagonalised once."""
        algebra, tape, terms = self.algebra, self.tape, []
        families = algebra.families(matrix)
        has_one_word = len(matrix.keys() - {()}) == 1
        for monomial, c in matrix.items():
            operands = self.operands(monomial, diagonal=len(families) == 1)
            if len(monomial) > 1 and has_one_word and algebra.is_constant(monomial):
                operands = [tape.call("matrices.diagonalised", *operands)]
            terms.append(tape.step(f"({{}}, [{', '.join(['{}'] * len(operands))}])", c, *operands))
        return tape.call("matrices.sum", *terms)

    # ---- The functions that lead to the physical solution

    def equations(self, block: Block, *, with_resolvent: bool = False) -> list[Step]:
        """The residuals of a loop's fixed point, and then their Jacobian.

        ``with_resolvent`` adds a row for the mean of the outermost inverse, and a column for its η.
        """
        couplings, layout = block.couplings, block.loop.layout
        edges: dict[Any, list[tuple[tuple[int, int], sp.Expr]]] = {
            pair: [(couplings.target(pair), couplings.weight(pair))] for pair in block.loop.pairs
        }
        if with_resolvent:
            edges["shift"] = [((row, row), -sp.S.One) for row in layout.inverses[0]]

        def trace(place: tuple[int, int], factor: sp.Expr) -> Affine:
            slopes = {
                unknown: sum(
                    (self.slope(block, place, e) * self.number(w) for e, w in own), self.zero
                )
                for unknown, own in edges.items()
            }
            value = self.trace(block.entry(*place), layout.sides[place[0]])
            return Affine(value, slopes).times(self.number(factor))

        energies = {pair: Affine(value, {pair: self.one}) for pair, value in block.energies.items()}
        traces = {
            p: trace(couplings.source(p), couplings.variance(p[0])) for p in block.loop.joined
        }
        one = Affine(self.one, {})
        rows = [energies[p] - couplings.energy(p, energies, traces, one) for p in energies]
        if with_resolvent:
            side = sum(layout.sides[row].size for row in layout.inverses[0])
            rows.append(reduce(add, (trace((row, row), 1 / side) for row in layout.inverses[0])))
        return [
            *(r.value for r in rows),
            *(r.slopes.get(k, self.zero) for r in rows for k in edges),
        ]

    def slope(self, block: Block, place: tuple[int, int], edge: tuple[int, int]) -> Step:
        path = self.algebra.product(block.entry(place[0], edge[0]), block.entry(edge[1], place[1]))
        return self.trace(path, block.loop.layout.sides[place[0]])

    def response(self, block: Block) -> list[Step]:
        """The positive map that gives tr MBM* from tr B, between pairs of uses of one letter.

        The solution is physical just if its spectral radius is below 1. An orthogonal matrix
        responds only to what is left of M once its mean has been taken off.
        """
        couplings, edges, energies = block.couplings, block.couplings.edges, block.energies
        pairs = [
            (e, f)
            for e, f in product(range(len(edges)), repeat=2)
            if edges[e].letter == edges[f].letter
        ]

        def conjugate(value: Step) -> Step:
            return value if value.constant is not None else self.tape.call("np.conj", value)

        @cache
        def bare(e: int, f: int, g: int, h: int) -> Step:
            left, right = (block.entry(*couplings.source(pair)) for pair in ((e, g), (f, h)))
            adjoint = {
                self.algebra.transposed(m, conjugate=True): conjugate(c) for m, c in right.items()
            }
            side = block.loop.layout.sides[edges[e].column]
            value = self.trace(self.algebra.product(left, adjoint), side) * self.number(
                couplings.variance(e)
            )
            if couplings.factors[e].is_orthogonal and {(e, g), (f, h)} <= {*block.loop.joined}:
                value = value - block.trace((e, g)) * conjugate(block.trace((f, h)))
            return value * self.number(edges[g].weight) * conjugate(self.number(edges[h].weight))

        dressings = [couplings.dressing(e, energies, self.one).items() for e in range(len(edges))]

        @cache
        def half_dressed(e: int, f: int, g: int, h: int) -> Step:
            return sum((a * bare(i, f, g, h) for i, a in dressings[e]), self.zero)

        def dressed(e: int, f: int, g: int, h: int) -> Step:
            terms = (half_dressed(e, j, g, h) * conjugate(b) for j, b in dressings[f])
            return sum(terms, self.zero)

        return [dressed(*first, *second) for first, second in product(pairs, repeat=2)]


class Program(Writer):
    """The whole module. Its traces are written in others that have no linear relation."""

    def __init__(
        self, question: Question, parameters: Sequence[sp.Symbol], names: dict[Any, str]
    ) -> None:
        self.question, self.parameters, self._texts = question, parameters, names
        letters = {k: names[matrix] for k, matrix in enumerate(question.matrices)}
        super().__init__(question, Tape(parameters), letters)
        self.guide = Writer(question, self.tape, letters)
        self.loops: list[tuple[Block, str]] = []  # as the guide has them
        self.starts: dict[Layout, int] = {}  # of each loop's unknowns among them all
        self._residuals: list[Step] = []
        self._placeholders: dict[Monomial, Step] = {}
        self._measured: dict[Step, None] = {}  # an ordered set
        self._meanings: dict[Step, Step] = {}
        answers = question.answers(self)
        self.targets = {names[t]: self.tape.number(f, answers) for t, f in question.targets}
        self.directions: list[Step] = []
        self.owners: list[sp.Symbol] = []  # the matrix that each term belongs to
        for quantity in question.quantities:
            if quantity.kind is Kind.MATRIX:
                self._add_matrix(quantity.name, answers[quantity.name])
        self._lift()

    def named_trace(self, monomial: Monomial) -> Step:
        return self._placeholders.setdefault(monomial, Step(self.tape, "", ()))

    def measured(self, method: str, *operands: Step) -> Step:
        self._measured[step := super().measured(method, *operands)] = None
        return step

    def settle(self, loop: Loop, description: str) -> Block:
        self.starts[loop.layout] = start = sum(len(block.loop.pairs) for block, _ in self.loops)
        block = Block(
            self, loop, [self.tape.step(f"x[{start + k}]") for k in range(len(loop.pairs))]
        )
        self._residuals += block.residuals()
        for pivot in block.pivots:
            self.inverse(*pivot)  # which raises if the pivot rests on η
        self.loops.append((self.guide.block(loop, description), description))
        return block

    def _add_matrix(self, name: sp.Symbol, element: Element) -> None:
        """Each term is its largest entry, which becomes a target, times a direction."""
        for base in self.algebra.bases(element):
            groups = self.algebra.lifts(element, base)
            element = total(
                scaled(terms, element[m]) for group in groups for m, terms in group.items()
            )
        for k, (monomial, c) in enumerate(element.items(), start=len(self.owners) + 1):
            self.owners.append(name)
            operands = self.operands(monomial)
            self.targets[f"term {k}"] = c * self.measured("norm", *operands) if monomial else c
            self.directions.append(
                self.tape.call("matrices.direction", *operands)
                if monomial
                else self.tape.step("None")
            )

    def _lift(self) -> None:
        """Give each trace its value. That of the identity is known, which makes a constraint."""
        algebra = self.algebra
        meanings = {m: {m: self.one} for m in self._placeholders}
        identities: list[tuple[Element, Side]] = []
        for base in algebra.bases(meanings):
            present = dict.fromkeys([(), *(m for element in meanings.values() for m in element)])
            lifts = {
                m: terms for group in algebra.lifts(present, base) for m, terms in group.items()
            }
            if () not in lifts[()]:
                identities.append((lifts[()], algebra.atoms[base].rows))
            for monomial, element in meanings.items():
                meanings[monomial] = total(scaled(lifts[m], c) for m, c in element.items())

        def value(element: Element) -> Step:
            standard = ((algebra.cycles(m)[0], c) for m, c in element.items())
            return sum((c * Writer.named_trace(self, m) for m, c in standard), self.zero)

        self._meanings = {self._placeholders[m]: value(element) for m, element in meanings.items()}
        self._residuals += [value(one) - self.number(side.size) for one, side in identities]

    # ---- Source

    def _resolved(self, step: Step) -> Step:
        return self._meanings.get(step, step)

    @cached_property
    def source(self) -> str:
        """Functions, and the `Program` that holds them."""
        tape, question = self.tape, self.question
        given = {step: tape.step(f"t[{k}]") for k, step in enumerate(self._measured)}
        parts = (
            tape.step(f"{{}}.{part}", step.arguments[0])
            for step in given
            for part in ("mantissa", "exponent")
        )

        def from_traces(step: Step) -> Step:
            return given.get(step := self._resolved(step), step)

        sides = {str(s): s for f in question.factors for s in (f.rows, f.columns)}
        functions = [
            function_source("_sizes(p, one)", [*map(self.number, sides.values())]),
            function_source(
                "_traces(matrices, p, x, one=1.0)",
                [tape.step("matrices.condition"), *parts],
                self._resolved,
            ),
            function_source("_constraints(p, x, t, one)", self._residuals, from_traces),
            function_source("_targets(p, x, t, one)", [*self.targets.values()], from_traces),
        ]
        if self.directions:
            functions.append(
                function_source(
                    "_directions(matrices, p, x, one=1.0)", self.directions, self._resolved
                )
            )
        loops = []
        for k, (block, description) in enumerate(self.loops):
            functions.append(function_source(f"_equations{k}{_GUIDE}", self.guide.equations(block)))
            functions.append(function_source(f"_response{k}{_GUIDE}", self.guide.response(block)))
            own = sorted(
                {
                    self.names[e.letter.index]
                    for e in block.loop.layout.edges
                    if e not in block.couplings.edges
                }
            )
            counts = len(block.loop.pairs), len(block.loop.shifts)
            loops.append(
                f"Loop({description!a}, {counts[0]}, {counts[1]}, {own!a}, _equations{k}, "
                f"_response{k})"
            )
        names = [self._texts[symbol] for symbol in self.parameters]
        signs = [self._texts[symbol] for symbol in self.parameters if symbol.is_nonnegative]
        declared = [
            f"Declared({self.names[k]!a}, {(str(f.rows), str(f.columns))!a}, "
            f"{isinstance(f, CovarianceFactor)})"
            for k, f in enumerate(question.factors)
            if not f.is_random
        ]
        arguments = [
            f"Signature({names!a}, {signs!a}, [{', '.join(declared)}], {[*sides]!a}, _sizes)",
            f"ridges={self._ridges}",
            f"penalties={self._penalties!a}",
            f"loops=[{', '.join(loops)}]",
            "traces=_traces",
            "constraints=_constraints",
            "targets=_targets",
            f"names={[*self.targets]!a}",
        ]
        return "\n\n\n".join(
            [*functions, "\n".join(["_PROGRAM = Program(", *(f"    {a}," for a in arguments), ")"])]
        )

    @property
    def resolvent_source(self) -> str:
        """For the trace of one inverse: its fixed point, with the trace as one more equation."""
        steps = self.guide.equations(self.loops[0][0], with_resolvent=True)
        return function_source(f"_resolvent{_GUIDE}", steps)

    @property
    def _ridges(self) -> list[int]:
        """The parameters inside an inverse or a determinant, other than the sides."""
        inside = set().union(*map(words.free_symbols, self.question.inverted))
        sides = set().union(*(factor.free_symbols for factor in self.factors))
        return [k for k, symbol in enumerate(self.parameters) if symbol in inside - sides]

    @property
    def _penalties(self) -> list[str]:
        """The deterministic matrices that a ridge multiplies, as P in XᵀX + λP."""
        ridges = [self.parameters[k] for k in self._ridges]
        parts = (part for word in self.question.inverted for part in words.parts(word))
        terms = (p for p in parts if isinstance(p, words.Times) and p.coefficient.has(*ridges))
        indices = set().union(*map(words.indices, terms))
        return [self.names[k] for k in sorted(indices) if not self.question.factors[k].is_random]
