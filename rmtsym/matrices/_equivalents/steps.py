"""Scalars that are lines of Python: doing arithmetic on them writes a program."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import reduce
from math import prod
from operator import add
from typing import Any

import sympy as sp

from rmtsym.laws._source.names import Names


class Step:
    """A template with a {} for each argument. Equal steps of one tape are one object."""

    def __init__(self, tape: Tape, template: str, arguments: Sequence[Step]) -> None:
        self.tape, self.template, self.arguments = tape, template, arguments
        self.constant: Fraction | None = None

    def _of(self, other: Any) -> Step:
        return other if isinstance(other, Step) else self.tape.constant(Fraction(other))

    def __add__(self, other: Any) -> Step:
        other = self._of(other)
        if self.constant is not None and other.constant is not None:
            return self._of(self.constant + other.constant)
        return self.tape.step("{} + {}", self, other) if self and other else self or other

    def __mul__(self, other: Any) -> Step:
        first, second = sorted([self, self._of(other)], key=lambda step: step.constant is None)
        if first.constant is not None and second.constant is not None:
            return self._of(first.constant * second.constant)
        if first.constant in (0, 1):
            return second if first else first
        if first.constant == -1:
            is_negated = second.template == "-{}"
            return second.arguments[0] if is_negated else self.tape.step("-{}", second)
        return self.tape.step("{} * {}", first, second)

    def __truediv__(self, other: Any) -> Step:
        if (other := self._of(other)).constant is not None:
            return self * (1 / other.constant)
        return self.tape.step("{} / {}", self, other) if self else self

    def __pow__(self, exponent: int) -> Step:
        if self.constant is not None:
            return self._of(self.constant**exponent)
        if exponent < 0:
            return self._of(1) / self**-exponent
        return self if exponent == 1 else self.tape.step(f"{{}} ** {exponent}", self)

    def __neg__(self) -> Step:
        return self * -1

    def __sub__(self, other: Any) -> Step:
        return self + -other

    def __bool__(self) -> bool:
        return self.constant != 0


class Tape:
    """All the steps of a program. Its functions get the ``parameters`` as rows of an array p."""

    def __init__(self, parameters: Sequence[sp.Symbol]) -> None:
        self._steps: dict[tuple, Step] = {}
        self._numbers: dict[sp.Expr, Step] = {
            s: self.step(f"p[{k}]") for k, s in enumerate(parameters)
        }
        self.imports: set[str] = set()

    def step(self, template: str, *arguments: Step) -> Step:
        return self._steps.setdefault((template, *arguments), Step(self, template, arguments))

    def call(self, function: str, *arguments: Step) -> Step:
        return self.step(f"{function}({', '.join(['{}'] * len(arguments))})", *arguments)

    def literal(self, text: str) -> Step:
        return self.step(text.replace("{", "{{").replace("}", "}}"))

    def constant(self, value: Fraction) -> Step:
        step = self.step(
            f"one * {value.numerator}" + f" / {value.denominator}" * (value.denominator > 1)
        )
        step.constant = value
        return step

    def number(self, value: sp.Expr, leaves: Mapping[sp.Expr, Step] = {}) -> Step:
        """A sympy expression, in which the ``leaves`` have given values."""
        if value in leaves or value in self._numbers:
            return leaves[value] if value in leaves else self._numbers[value]
        if value.is_Rational:
            return self.constant(Fraction(int(value.p), int(value.q)))
        if value.is_Add or value.is_Mul:
            parts = [self.number(part, leaves) for part in value.args]
            return reduce(add, parts) if value.is_Add else prod(parts[1:], start=parts[0])
        if value.is_Pow and value.exp.is_Rational:
            base, (top, bottom) = self.number(value.base, leaves), value.exp.as_numer_denom()
            return (
                base ** int(top)
                if bottom == 1
                else self.step(f"real_power({{}}, {top}, {bottom})", base)
            )
        symbols = sorted(value.free_symbols, key=sp.default_sort_key)
        arguments = (self.number(symbol, leaves) for symbol in symbols)
        return self.call("in_doubles", self.function(symbols, value), self.step("one"), *arguments)

    def function(self, symbols: Sequence[sp.Symbol], value: sp.Expr) -> Step:
        """A formula as a Python function of some symbols, with none of the user's names in it."""
        own = [sp.Symbol(f"a{k}") for k in range(len(symbols))]
        names = Names(own)
        code = names.code(value.xreplace(dict(zip(symbols, own, strict=True))))
        self.imports |= names.imports
        return self.literal(f"(lambda {', '.join(map(str, own))}: {code})")


def function_source(
    header: str, results: Sequence[Step], replaced: Callable[[Step], Step] = lambda same: same
) -> str:
    """A function that returns a list of steps, with one line for each step that they need."""
    names: dict[Step, str] = {}
    lines, pending = [f"def {header}:"], [*results[::-1]]
    while pending:
        step = replaced(pending[-1])
        arguments = [*map(replaced, step.arguments)]
        if missing := [argument for argument in arguments if argument not in names]:
            pending += missing[::-1]
            continue
        pending.pop()
        if step not in names:
            names[step] = step.template.format(*map(names.get, arguments))
            if arguments or step.constant is not None:
                lines.append(f"    v{len(lines)} = {names[step]}")
                names[step] = f"v{len(lines) - 1}"
    return "\n".join([*lines, f"    return [{', '.join(names[replaced(r)] for r in results)}]"])
