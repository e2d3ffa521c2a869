"""A law as the source of a module that needs only numpy and scipy."""

import inspect
import re
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from rmtsym._algebra.quadratic import UnboundedForm
from rmtsym._algebra.ring import factored
from rmtsym._core.errors import NoClosedFormError, TooLargeError
from rmtsym._nodes.expressions.shared_matrices import solvable
from rmtsym._nodes.node import Node, Z
from rmtsym._numerics.density.table import Table
from rmtsym.laws._export import declared
from rmtsym.laws._formulas.closed_form import closed_form
from rmtsym.laws._source import runtime
from rmtsym.laws._source.equations import EquationWriter, describe, function
from rmtsym.laws._source.names import Names

_QUIET = '@np.errstate(all="ignore")\n'
_DOCS = {
    "pdf": '"""The density of the continuous part, which is 0 at the ends of the support."""',
    "cdf": '"""The mass at or below x, atoms included."""',
    "stieltjes": '"""The integral of 1/(t - z) over the law. A real z is the limit from above."""',
}


def source(node: Node) -> str:
    names = Names(node.free_symbols)
    arguments, parts = names.arguments, list[str]()
    bodies = _closed_forms(node, names)
    if not bodies:
        bodies, parts = _solved_bodies(node, names)
        if not arguments:
            bodies["pdf"] = ["return _tabulated(_CELLS, x, cumulative=False)[()]"]
    if not arguments:
        bodies["cdf"] = ["return _tabulated(_CELLS, x, cumulative=True)[()]"]
    checked = f"[{', '.join(arguments)}] = _checked({', '.join(arguments)})"
    public = []
    for name in filter(bodies.__contains__, _DOCS):
        point = "z" if name == "stieltjes" else "x"
        convert = f'{point} = _numbers({point}, "{point}"{", complex" * (point == "z")})'
        body = [_DOCS[name], convert, *[checked] * bool(arguments), *bodies[name]]
        public.append(_QUIET + function(name, [point, *arguments], body))
    own = [
        *public,
        *[function("_checked", arguments, _checks(node, names))] * bool(arguments),
        *parts,
    ]
    data = [] if arguments else ["\n".join(_cells(solvable(node).table))]
    return "\n\n\n".join([_header(node, names), *own, *_runtime(own), *data]) + "\n"


def _solved_bodies(node: Node, names: Names) -> tuple[dict[str, list[str]], list[str]]:
    """The bodies of pdf and stieltjes, and the equations that they solve.

    A law without symbols may have none that can be written out. Its table then serves alone.
    """
    try:
        equations = EquationWriter(node, names)
    except (NoClosedFormError, TooLargeError):
        if node.free_symbols:
            raise
        return {}, []
    rest = "".join(f", {argument}" for argument in names.arguments)
    bodies = {
        "pdf": [f"return _solved(True, _equations, _start, x{rest})[()]"],
        "stieltjes": [f"return _solved(False, _equations, _start, z{rest})[()]"],
    }
    constants = (_wrapped(f"{name} = np.array({v})", 4) for name, v in equations.constants.items())
    return bodies, [equations.source(), *constants]


def _header(node: Node, names: Names) -> str:
    lines = [f'"""{_wrapped(f"The spectrum of {describe(node, names, 2000)}.", 0)}', ""]
    lines += ["Written by rmtsym. All arguments broadcast.", '"""', ""]
    lines += ["from collections.abc import Callable, Sequence", "from typing import Any", ""]
    lines += ["import numpy as np", *(f"import {module}" for module in sorted(names.imports))]
    lines += ["from numpy.polynomial.chebyshev import chebval"]
    if names.renamed:
        originals = {new.name: old.name for old, new in names.renamed.items()}
        lines += [
            "",
            "# The arguments after the point, and the symbols that they stand for.",
        ]
        lines += [f"PARAMETERS = {originals!a}"]
    return "\n".join(lines)


def _wrapped(text: str, indent: int) -> str:
    options = {"break_long_words": False, "break_on_hyphens": False}
    return textwrap.fill(text, 99, subsequent_indent=" " * indent, **options)  # type: ignore[arg-type]


def _checks(node: Node, names: Names) -> list[str]:
    lines = [f'{name} = _numbers({name}, "{name}")' for name in names.arguments]
    conditions = [c for part in node.walk() for c in part.conditions() or ()]
    tests = [f"np.isfinite({name})" for name in names.arguments]
    for condition in [*conditions, *declared(list(names.renamed))]:
        if condition.free_symbols:
            sides = (names.code(side) for side in condition.args)
            tests.append(f" {condition.rel_op} ".join(sides))
    lines += [f"_require({test}, {test!r})" for test in dict.fromkeys(tests)]
    return [*lines, f"return [{', '.join(names.arguments)}]"]


def _closed_forms(node: Node, names: Names) -> dict[str, list[str]]:
    """The bodies of pdf and stieltjes, if one formula holds wherever the checks pass."""
    code, closed = names.code, closed_form(node)
    if node.constant is not None:
        return {
            "pdf": [
                f"return np.zeros(np.broadcast({', '.join(['x', *names.arguments])}).shape)[()]"
            ],
            "stieltjes": [
                f'_require(z != {code(node.constant)}, "z off its atom")',
                f"return (1 / ({code(node.constant)} - z))[()]",
            ],
        }
    if node.masses or (
        node.free_symbols and any(part.conditions() is None for part in node.walk())
    ):
        return {}
    with suppress(NoClosedFormError):
        if (
            node.is_quadratic
            and (form := closed.form).support
            and not isinstance(form, UnboundedForm)
        ):
            ends = [[names.factor(end) for end in pair] for pair in closed.support()]
            density = code(closed.pdf(Z).args[0].expr, x=Z)
            amplitude, *abc = (
                code(closed.family.restored(e), upper=Z)
                for e in (form.amplitude, *map(factored, (form.a, form.b, form.c)))
            )
            cuts = (f"np.sqrt(upper - {end})" for pair in ends for end in pair)
            return {
                "pdf": [
                    "inside = " + " | ".join(f"({low} < x) & (x < {high})" for low, high in ends),
                    f"return np.where(inside, {density}, 0)[()]",
                ],
                "stieltjes": [
                    "upper = z.real + 1j * abs(z.imag)",
                    "# One root for each edge: the root of their product has the wrong sign.",
                    f"root = ({amplitude}) * {' * '.join(cuts)}",
                    f"return _quadratic_root(z, root, {', '.join(abc)})[()]",
                ],
            }
    return {}


def _runtime(code: Sequence[str]) -> list[str]:
    """The parts of the runtime that some code uses, directly or not."""
    parts = {
        name: re.sub(r"  # type: ignore.*", "", inspect.getsource(part)).rstrip()
        for name, part in vars(runtime).items()
        if getattr(part, "__module__", None) == runtime.__name__
    }
    used: list[str] = []
    text = "\n".join(code)
    while new := [name for name in parts if name not in used and re.search(rf"\b{name}\b", text)]:
        used, text = used + new, "\n".join(parts[name] for name in new)
    return [part for name, part in parts.items() if name in used]


def _cells(table: Table) -> Iterator[str]:
    def series(coefficients: np.ndarray) -> str:
        """Without the terms and the digits that are below 1e-15 of the first term."""
        digits = 15 + np.log10(np.abs(coefficients / coefficients[0]) + 1e-300)
        kept = zip(coefficients[: np.flatnonzero(digits > 0)[-1] + 1], digits, strict=False)
        return f"[{', '.join(f'{c:.{max(int(d), 0) + 1}g}' for c, d in kept)}]"

    yield "_CELLS = ["
    for j, start in enumerate(np.maximum.accumulate(table.cells.start)):
        cell = type(table.cells)(*(column[j].item() for column in table.cells))
        fields = {"start": repr(float(start)).replace("inf", "np.inf"), "below": cell.below}
        if j in table.panels:
            density, mass = map(series, table.series(j))
            fields |= {"anchor": (cell.anchor, cell.anchor_low), "range": (cell.low, cell.high)}
            fields |= {
                name: getattr(cell, name)
                for name in ("length", "q", "k", "power", "outer", "blind")
            }
            fields |= {"density": density, "mass": mass}
        yield _wrapped(f"    dict({', '.join(f'{k}={v}' for k, v in fields.items())}),", 9)
    yield "]"
