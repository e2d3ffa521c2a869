"""A deterministic equivalent as a paper states it: a fixed point, named traces, and formulas."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import sympy as sp

from rmtsym._algebra.rational_functions import OutOfVariables, RationalFunction
from rmtsym._algebra.words import Letter
from rmtsym._core.errors import TooLargeError
from rmtsym.matrices._equivalents.algebra import Element, Monomial
from rmtsym.matrices._equivalents.couplings import Layout
from rmtsym.matrices._equivalents.derivation import TRACES, UNKNOWNS, Derivation, Role
from rmtsym.matrices._equivalents.question import Kind, Question
from rmtsym.matrices._equivalents.shortening import Draft, Shortening

_CAPACITIES = 64, 192, 600  # variables; a smaller field is quicker
_SPARE = "mu", "nu", "rho", "chi", "omega", "zeta", "psi"  # stems, for a name that is taken
_MEASURED = 60  # terms, from which an equation is too long for its form to matter
_DEFINED = *TRACES, Role.DETERMINANT, Role.HELPER


@dataclass(frozen=True)
class Theorem:
    """Each definition uses only the unknowns of the fixed point, and the definitions before it."""

    fixed_point: tuple[sp.Eq, ...]
    definitions: Mapping[sp.Symbol, sp.Expr]
    formulas: Mapping[sp.Symbol, Any]
    unknowns: tuple[sp.Symbol, ...]
    origins: Mapping[sp.Symbol, sp.Expr]  # each unknown of an inverse, in the self-energies
    energies: Mapping[sp.Symbol, tuple[Layout, int]]  # the loop of each, and its place there

    def replaced(self, values: Mapping[sp.Symbol, sp.Expr]) -> Theorem:
        sides = ([side.xreplace(values) for side in e.args] for e in self.fixed_point)
        return replace(
            self,
            fixed_point=tuple(sp.Eq(*pair, evaluate=False) for pair in sides),
            definitions={name: f.xreplace(values) for name, f in self.definitions.items()},
            formulas={name: f.xreplace(values) for name, f in self.formulas.items()},
        )

    def preceded(self, definitions: Mapping[sp.Symbol, sp.Expr]) -> Theorem:
        """With definitions for some of its parameters."""
        return replace(self, definitions={**definitions, **self.definitions})

    @property
    def parts(self) -> list[sp.Basic]:
        return [*self.fixed_point, *self.definitions.values(), *self.formulas.values()]


def theorem(question: Question, taken: Iterable[str], is_positive: bool) -> Theorem:
    """``taken`` has the names that are the user's. ``is_positive``: no determinant is negative."""
    for capacity in _CAPACITIES:
        try:
            return _Statement(
                question, Derivation(question.factors, capacity), {*taken}, is_positive
            ).theorem()
        except OutOfVariables:
            continue
    raise TooLargeError(
        f"this theorem has more than the limit of {_CAPACITIES[-1]} traces and unknowns. Its "
        f"values do not need it."
    )


class _Statement:
    """The way from a derivation to sympy."""

    def __init__(
        self, question: Question, derivation: Derivation, taken: set[str], is_positive: bool
    ) -> None:
        self._question, self._derivation, self._taken = question, derivation, taken
        self._field, self._is_positive = derivation.field, is_positive
        self._results: dict[sp.Symbol, RationalFunction] = {}
        answers = question.answers(derivation)
        self._outer = {target: self._parted(f, answers) for target, f in question.targets}
        self._matrices = {
            q.name: {m: self._result(c) for m, c in answers[q.name].items()}
            for q in question.quantities
            if q.kind is Kind.MATRIX
        }
        self._shortening = Shortening(derivation)
        self._brevity = self._shortening.brevity

    def _result(self, value: RationalFunction) -> sp.Symbol:
        self._results[name := sp.Dummy()] = value
        return name

    def _parted(self, formula: sp.Expr, answers: Mapping[sp.Symbol, Any]) -> sp.Expr:
        """A target as a function of its largest parts that are rational in the quantities."""
        if not (names := formula.free_symbols & answers.keys()):
            return formula
        if formula.is_rational_function(*names):
            return self._result(self._field.number(formula, answers))
        return formula.func(*(self._parted(part, answers) for part in formula.args))

    def theorem(self) -> Theorem:
        roles, expression = self._derivation.roles, self._brevity.expression
        draft = self._shortening.shortest([*self._results.values()])
        used, equations = self._used(draft)
        used.sort(key=self._rank)
        self._name(used)
        self._is_positive &= all(map(self._is_symmetric, used))
        for index in (index for index in draft.formulas if roles[index] is Role.LOG):
            argument = expression(draft.formulas[index])
            self._field.meanings[index] = sp.log(
                argument if self._is_positive else sp.Abs(argument)
            )
        definitions = {
            self._symbol(k): self._meaning(k, draft) for k in used if roles[k] in _DEFINED
        }
        linear = [
            sp.Eq(self._symbol(index), expression(formula), evaluate=False)
            for index, formula in draft.formulas.items()
            if roles[index] is Role.LINEAR
        ]
        results = dict(zip(self._results, map(expression, draft.results), strict=True))
        formulas = {target: outer.xreplace(results) for target, outer in self._outer.items()}
        for name, _, _, kind, shape in self._question.quantities:
            if kind is Kind.MATRIX:
                formulas[name] = self._sum(
                    {m: results[c] for m, c in self._matrices[name].items()}, shape
                )
        unknowns = tuple(self._symbol(k) for k in used if roles[k] in (*UNKNOWNS, Role.LINEAR))
        own, field = self._derivation, self._field
        origins = {
            self._symbol(k): field.expression(value.top) / field.expression(value.bottom)
            for k, value in own.origins.items()
            if k in used
        }
        energies = {self._symbol(k): place for k, place in own.energies.items()}
        fixed_point = (*map(self._equation, equations), *linear)
        return self._with_denominators(
            Theorem(fixed_point, definitions, formulas, unknowns, origins, energies)
        )

    def _is_symmetric(self, index: int) -> bool:
        """False for a determinant with a cross term, by whose sign its matrix may be divided."""
        own = self._derivation
        terms = own.subjects[index] if own.roles[index] is Role.DETERMINANT else ()
        return all(own.algebra.transposed(monomial) == monomial for monomial in terms)

    def _meaning(self, index: int, draft: Draft) -> sp.Expr:
        role, subject = self._derivation.roles[index], self._derivation.subjects[index]
        if role is Role.HELPER:
            return self._brevity.expression(draft.formulas[index])
        if role in TRACES:
            return self._normalised(sp.Trace(self._product(subject)), subject)
        value = sp.Determinant(self._pivot(subject))
        return self._normalised(
            sp.log(value if self._is_positive else sp.Abs(value, evaluate=False)), max(subject)
        )

    def _with_denominators(self, draft: Theorem) -> Theorem:
        """A long denominator keeps a name if it occurs more than once."""
        meanings, whole = self._brevity.denominators, sp.Tuple(*draft.parts)
        shared = [name for name in meanings if whole.count(name) > 1]
        suffixes = [str(k) * (len(shared) > 1) for k in range(1, len(shared) + 1)]
        names = dict(zip(shared, self._fresh("Delta", suffixes), strict=True))
        draft = draft.replaced(meanings | names)
        named = {name: meanings[stand_in] for stand_in, name in names.items()}
        return replace(draft, definitions=_in_order({**draft.definitions, **named}))

    def _used(self, draft: Draft) -> tuple[list[int], list[RationalFunction]]:
        """The variables that the results need, oldest first, and their equations."""
        derivation = self._derivation
        used = {index for value in draft.values for index in value.variables}
        used |= self._inside(m for terms in self._matrices.values() for m in terms)
        while True:
            cores = [own for unknowns, own in derivation.cores if used.intersection(unknowns)]
            more = {index for own in cores for equation in own for index in equation.variables}
            for index in used & derivation.roles.keys():
                role, subject = derivation.roles[index], derivation.subjects[index]
                if role in TRACES:
                    more |= self._inside([subject])
                elif role is Role.DETERMINANT:
                    more |= self._inside(subject).union(*(c.variables for c in subject.values()))
                elif role is Role.HELPER and index not in draft.formulas:  # one inside a pivot
                    draft.formulas[index] = subject
                    more |= subject.variables
            if more <= used:
                return sorted(used & derivation.roles.keys(), reverse=True), [
                    e for own in cores for e in own
                ]
            used |= more

    def _inside(self, monomials: Iterable[Monomial]) -> set[int]:
        """The variables in the pivots of some monomials."""
        pivots = [self._derivation.algebra.atoms[atom].terms for m in monomials for atom, _ in m]
        found = {index for terms in pivots for c in terms.values() for index in c.variables}
        return found.union(*(self._inside(terms) for terms in pivots if terms))

    # ---- Names

    def _rank(self, index: int) -> tuple:
        """Variables come by their roles, traces by their order, and otherwise as they were made."""
        role, subject = self._derivation.roles[index], self._derivation.subjects[index]
        exponents = [k for _, k in subject] if role in TRACES else []
        return [*Role].index(role), -sum(k for k in exponents if k < 0), sum(exponents), -index

    def _name(self, used: list[int]) -> None:
        """Variables of one role are numbered. df has its order, and then its resolvent."""
        derivation = self._derivation
        for role in (role for role in Role if role is not Role.LOG):
            own = [index for index in used if derivation.roles[index] is role]
            suffixes = [str(k) * (len(own) > 1) for k in range(1, len(own) + 1)]
            if role is Role.FREEDOM:
                ends = [derivation.subjects[index][-1] for index in own]
                pivots = sorted({pivot for pivot, _ in ends})
                suffixes = [
                    f"{-k}" + f"_{pivots.index(pivot) + 1}" * (len(pivots) > 1) for pivot, k in ends
                ]
            for index, symbol in zip(own, self._fresh(str(role.value), suffixes), strict=True):
                self._field.meanings[index] = symbol

    def _fresh(self, stem: str, suffixes: list[str]) -> list[sp.Symbol]:
        """Names with one stem, which is changed until none of them is the user's."""
        numbered = [suffix or "1" for suffix in suffixes]
        others = (*_SPARE, *(f"{stem}{k}_" for k in range(1, len(self._taken) + 2)))
        for option, own in (stem, suffixes), (stem, numbered), *((s, suffixes) for s in others):
            if self._taken.isdisjoint(names := [option + suffix for suffix in own]):
                break
        self._taken |= {*names, option} if names else set()
        return [*map(sp.Symbol, names)]

    def _symbol(self, index: int) -> sp.Symbol:
        return self._field.meanings[index]

    # ---- Equations

    def _equation(self, equation: RationalFunction) -> sp.Eq:
        """With the traces on the right, or solved for an unknown or a ridge if that is shorter."""
        derivation, field = self._derivation, self._field
        traces = [k for k in equation.variables if derivation.roles.get(k) in TRACES]
        left = equation.substituted(dict.fromkeys(traces, field.zero))
        positive = field.polynomial(
            equation.top.context().from_dict({p: c for p, c in equation.top.terms() if c > 0})
        )
        options: list[tuple[RationalFunction, ...]] = [(positive, positive - equation)]
        if left and left != equation:
            unit = field.polynomial(left.top.term_content()) if len(left.top) > 1 else field.one
            unit = unit * (
                derivation.sign(left.top) if len(left.top) == 1 else self._leading_sign(left)
            )
            options = [(left / unit, (left - equation) / unit)[:: 1 if len(left.top) > 1 else -1]]
        unknowns = [
            k
            for k in sorted(equation.variables, reverse=True)
            if derivation.roles.get(k) in UNKNOWNS
        ]
        if any(factor.is_orthogonal for factor in self._question.factors):
            unknowns = []  # UᵀU = 1 may make the coefficient of one 0, so it is not divided by
        ridges = [k for k, _ in derivation.removable(equation) if derivation.is_parameter(k)]
        options += [
            (field.variable(k), v) for k in (*ridges, *unknowns) if (v := equation.solved_for(k))
        ]
        options.sort(key=lambda option: sum(side.size for side in option) // _MEASURED)
        is_long = sum(side.size for side in options[0]) >= _MEASURED
        sides = min(options[: 1 if is_long else None], key=lambda o: sum(self._brevity.lengths(o)))
        return sp.Eq(*map(self._brevity.expression, sides), evaluate=False)

    def _leading_sign(self, value: RationalFunction) -> int:
        """That of the term with the latest unknown."""
        return 1 if value.top.leading_coefficient() > 0 else -1

    # ---- Matrices

    def _normalised(self, value: sp.Expr, monomial: Monomial) -> sp.Expr:
        unit = self._question.unit
        return (
            value
            if unit is None or self._derivation.algebra.rows(monomial).is_finite
            else value / unit
        )

    def _pivot(self, matrix: Element) -> sp.MatrixExpr:
        side = self._product(max(matrix)).rows
        return self._sum({m: self._brevity.expression(c) for m, c in matrix.items()}, (side, side))

    def _sum(
        self, terms: Mapping[Monomial, sp.Expr], shape: tuple[sp.Expr, sp.Expr]
    ) -> sp.MatrixExpr:
        products = [
            _scaled(c, self._product(m) if m else sp.Identity(shape[0]))
            for m, c in terms.items()
            if c != 0
        ]
        return (
            sp.MatAdd(*products)
            if len(products) > 1
            else next(iter(products), sp.ZeroMatrix(*shape))
        )

    def _product(self, monomial: Monomial) -> sp.MatrixExpr:
        factors = []
        for number, exponent in monomial:
            atom = self._derivation.algebra.atoms[number]
            base = self._letter(atom.letter) if atom.letter else self._pivot(dict(atom.terms))
            power = sp.Rational(exponent)
            factors.append(
                base if power == 1 else sp.Inverse(base) if power == -1 else sp.MatPow(base, power)
            )
        return sp.MatMul(*factors) if len(factors) > 1 else factors[0]

    def _letter(self, letter: Letter) -> sp.MatrixExpr:
        matrix = self._question.matrices[letter.index]
        if letter.function:
            base, power = letter.function.expr.as_base_exp()
            if base == letter.function.variables[0] and not power.has(base):
                return sp.MatPow(matrix, power)
            return matrix.apply(letter.function)
        return sp.Transpose(matrix) if letter.transposed else matrix


def _scaled(number: sp.Expr, matrix: sp.MatrixExpr) -> sp.MatrixExpr:
    factors = matrix.args if isinstance(matrix, sp.MatMul) else (matrix,)
    return matrix if number == 1 else sp.MatMul(number, *factors)


def _in_order(definitions: dict[sp.Symbol, sp.Expr]) -> dict[sp.Symbol, sp.Expr]:
    """Each after those that it uses."""
    ordered: dict[sp.Symbol, sp.Expr] = {}
    while waiting := definitions.keys() - ordered.keys():
        ordered |= {s: f for s, f in definitions.items() if waiting.isdisjoint(f.free_symbols)}
    return ordered
