"""A module that solves one question with numpy alone."""

import ast
import inspect
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from rmtsym._core import arrays, errors, sizes
from rmtsym._core.errors import TooLargeError
from rmtsym._numerics import roundoff
from rmtsym._numerics.equivalents import branch, inputs, operands, scalars, targets
from rmtsym._numerics.equivalents.inputs import Weighted
from rmtsym.matrices._equivalents.program import Program

_RUNTIME = errors, sizes, arrays, roundoff, inputs, operands, branch, scalars, targets
_MAX_ENTRIES = 10**6  # of the arrays that are written into a module

_HEADER = '''"""Deterministic equivalents of some traces, written by rmtsym."""

from __future__ import annotations
'''
_SOLVE = '''def solve(**values):
    """Each target by its name, from each parameter and matrix by its own.

    Parameters broadcast, and a ridge of 0 is the limit from above. A matrix is a 2-D array or its
    diagonal, and its sides need not be given.
    """
    return solved(_PROGRAM, {**_GIVEN, **values})'''


def module_source(program: Program, given: Mapping[str, Any]) -> str:
    """``given`` has the values that are already known."""
    entries = "".join(f"    {name!a}: {_literal(name, value)},\n" for name, value in given.items())
    own = [_SOLVE, program.source, f"_GIVEN = {{\n{entries}}}"]
    imports, definitions = _runtime("\n".join(own[:2]))
    imports |= {f"import {module}" for module in program.tape.imports}
    return (
        "\n\n\n".join([_HEADER + "\n" + "\n".join(sorted(imports)), own[0], *definitions, *own[1:]])
        + "\n"
    )


def _literal(name: str, value: Any) -> str:
    if isinstance(value, Weighted):
        return f"Weighted({', '.join(f'np.array({_literal(name, part)})' for part in value)})"
    if np.size(value) > _MAX_ENTRIES:
        raise TooLargeError(
            f"{name} has {np.size(value)} entries, and the limit for one that is written into a "
            f"module is {_MAX_ENTRIES}. Export the system before subs, and pass it to solve."
        )
    return repr(np.asarray(value, float).tolist())


def _runtime(code: str) -> tuple[set[str], list[str]]:
    """The imports of other packages, and the definitions that some code uses, directly or not."""
    imports, statements = set[str](), list[tuple[set[str], str]]()
    for module in _RUNTIME:
        lines = (source := inspect.getsource(module)).splitlines()
        for node in ast.parse(source).body[1:]:
            first = min([node.lineno, *(d.lineno for d in getattr(node, "decorator_list", ()))])
            text = "\n".join(lines[first - 1 : node.end_lineno])
            if not isinstance(node, ast.Import | ast.ImportFrom):
                parts = (part for part in ast.walk(node) if isinstance(part, ast.Name))
                stored = {part.id for part in parts if isinstance(part.ctx, ast.Store)}
                statements.append(({node.name} if hasattr(node, "name") else stored, text))
            elif not re.match(r"from (rmtsym|__future__)", text):
                imports.add(text)
    used = set(re.findall(r"\w+", code))
    while (
        more := {w for names, text in statements if names & used for w in re.findall(r"\w+", text)}
        - used
    ):
        used |= more
    return imports, [text for names, text in statements if names & used]
