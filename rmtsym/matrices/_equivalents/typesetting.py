"""A theorem as LaTeX, with each resolvent named once."""

import re
from collections.abc import Mapping
from itertools import count

import sympy as sp

from rmtsym._core.printing import NamePrinter, latex
from rmtsym.matrices._equivalents.theorem import Theorem

_PER_LINE = 3  # definitions
_FREEDOM = re.compile(r"(\\mathrm\{df\}_\{\d+) (\d+)\}")  # its order, and then its resolvent


class _Printer(NamePrinter):
    """It writes 1 − x and Σ + κI, where sympy writes −x + 1 and κ𝕀 + Σ."""

    def _as_ordered_terms(self, expression: sp.Expr, order: str | None = None) -> list[sp.Expr]:
        def rank(term: sp.Expr) -> tuple[bool, bool]:
            is_identity = term.is_Matrix and not term.has(sp.MatrixSymbol)
            return term.could_extract_minus_sign(), is_identity

        return sorted(super()._as_ordered_terms(expression, order), key=rank)

    def _print_Identity(self, _: sp.Identity) -> str:
        return "I"

    def _print_Transpose(self, expression: sp.Transpose) -> str:
        return super()._print_Transpose(expression).removesuffix("{T}") + r"{\top}"


def typeset(
    theorem: Theorem,
    subjects: Mapping[sp.Symbol, str],
    relation: str,
    equivalents: Mapping[sp.Basic, sp.Basic],
) -> str:
    """An ``aligned`` environment. ``subjects`` has the left side of each formula."""
    inverted = [
        power.base
        for part in theorem.parts
        for power in sp.postorder_traversal(part)
        if isinstance(power, sp.MatPow) and power.exp.is_negative and power.base.is_MatAdd
    ]
    pivots = [*dict.fromkeys(inverted)]
    taken = {
        s.name
        for part in (*theorem.parts, *subjects)
        for s in part.atoms(sp.Symbol, sp.MatrixSymbol)
    }
    stem = next(
        s
        for s in ("R", "G", *("R" + "'" * k for k in range(1, 99)))
        if not any(re.fullmatch(rf"{s}_?\d*", name) for name in taken)
    )
    names = {
        pivot: sp.MatrixSymbol(stem + str(k) * (len(pivots) > 1), *pivot.shape)
        for k, pivot in zip(count(1), pivots)
    }

    def short(part: sp.Basic) -> sp.Basic:
        if isinstance(part, sp.MatPow) and part.exp.is_negative and part.base in names:
            return names[part.base] if part.exp == -1 else sp.MatPow(names[part.base], -part.exp)
        if isinstance(part, sp.Trace) and part.arg.shape == (1, 1):
            return short(part.arg)
        if isinstance(part, sp.MatrixSymbol) or not part.has(sp.MatrixSymbol):
            return part
        return (
            sp.Basic.__new__(type(part), *map(short, part.args))
            if part.is_Matrix
            else part.func(*map(short, part.args))
        )

    def text(part: sp.Basic) -> str:
        return _FREEDOM.sub(r"\1}^{(\2)}", latex(short(part), _Printer))

    lines = [f"{subjects[target]} &{relation} {text(f)}" for target, f in theorem.formulas.items()]
    equations = [f"{text(e.lhs)} &= {text(e.rhs)}" for e in theorem.fixed_point]
    lines += [r"\text{where} \quad " * (k == 0) + line for k, line in enumerate(equations)]
    definitions = [(text(s), rf"\left({text(pivot)}\right)^{{-1}}") for pivot, s in names.items()]
    definitions += [(text(symbol), text(value)) for symbol, value in theorem.definitions.items()]
    for k, row in enumerate(_rows(definitions)):
        (name, value), *others = row
        line = r", \quad ".join([f"{name} &= {value}", *(f"{a} = {b}" for a, b in others)])
        lines.append(r"\text{with} \quad " * (k == 0) + line)
    for k, (old, new) in enumerate(equivalents.items()):
        lines.append(
            r"\text{using} \quad " * (k == 0)
            + rf"{latex(old, _Printer)} &\simeq {latex(new, _Printer)}"
        )
    return "\\begin{aligned}\n" + " \\\\\n".join(lines) + "\n\\end{aligned}"


def _rows(definitions: list[tuple[str, str]]) -> list[list[tuple[str, str]]]:
    """Short definitions share a line."""
    rows: list[list[tuple[str, str]]] = []
    for pair in definitions:
        if rows and len(rows[-1]) < _PER_LINE and sum(len(v) for _, v in [*rows[-1], pair]) < 150:
            rows[-1].append(pair)
        else:
            rows.append([pair])
    return rows
