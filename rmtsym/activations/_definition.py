"""The two ways to define an activation: by an expression, and by a numpy callable."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp
from sympy.core.function import AppliedUndef

from rmtsym._core.arrays import real_array
from rmtsym._core.errors import InvalidTypeError, InvalidValueError, shown
from rmtsym._core.exact import exact, listed, symbol
from rmtsym.activations._numeric import Numeric, from_formula
from rmtsym.activations._pieces import T, pieces


@dataclass(frozen=True)
class ByExpression:
    """An expression as the user wrote it. Two that differ only in the variable are equal."""

    expression: sp.Expr = field(compare=False)
    variable: sp.Symbol = field(compare=False)
    key: sp.Expr

    @property
    def parameters(self) -> set[sp.Symbol]:
        return self.expression.free_symbols - {self.variable}

    @property
    def formula(self) -> sp.Expr:
        """The expression in T, with a real twin for each parameter."""
        return _internal(self.expression, self.variable)

    @property
    def kinks(self) -> tuple[sp.Expr, ...]:
        return tuple(part.hi for part in pieces(self.formula)[:-1])

    def restored(self, formula: sp.Expr, values: dict[sp.Symbol, sp.Expr]) -> sp.Expr:
        """A result in the user's own symbols, with values for the package's."""
        return formula.xreplace({_twin(p): p for p in self.parameters} | values)

    def numeric(self) -> Numeric:
        if self.parameters:
            raise InvalidValueError(
                f"This needs numbers, and the activation has the symbols "
                f"{listed(self.parameters)}. Give them values with subs."
            )
        return from_formula(self.formula)


@dataclass(frozen=True)
class ByCallable:
    """A function of arrays, with its derivative if the user gave one."""

    function: Numeric
    derivative: Callable[[np.ndarray], Any] | None

    @property
    def parameters(self) -> set[sp.Symbol]:
        return set()

    @property
    def expression(self) -> sp.Expr:
        return self.formula.xreplace({T: self.variable})

    @property
    def variable(self) -> sp.Symbol:
        return sp.Symbol("t", real=True)

    @property
    def formula(self) -> sp.Expr:
        """An undefined function of T, which no integration rule will take."""
        name = getattr(self.function.function, "__name__", "")
        return sp.Function(name if name.isidentifier() else "f")(T)

    @property
    def kinks(self) -> tuple[sp.Expr, ...]:
        return tuple(exact(kink, "kinks") for kink in self.function.kinks)

    def restored(self, formula: sp.Expr, values: dict[sp.Symbol, sp.Expr]) -> sp.Expr:
        return formula.xreplace(values)

    def numeric(self) -> Numeric:
        return self.function


def define(function: Any, variable: Any, kinks: Any, derivative: Any) -> ByExpression | ByCallable:
    """The arguments of ``Activation``, checked."""
    if isinstance(function, sp.FunctionClass | sp.Lambda) and variable is None:
        variable = fresh_variable(function) if isinstance(function, sp.Lambda) else fresh_variable()
        if 1 not in function.nargs:
            raise InvalidValueError(f"function must take one argument, got {function}.")
        function = function(variable)
    if isinstance(function, sp.Basic) or (variable is not None and not callable(function)):
        if kinks is not None or derivative is not None:
            raise InvalidValueError(
                "kinks and derivative belong to a numpy callable. Those of an expression are "
                "found, so leave them out."
            )
        return _by_expression(exact(function, "function"), variable)
    if not callable(function) or not (derivative is None or callable(derivative)):
        name, value = ("derivative", derivative) if callable(function) else ("function", function)
        raise InvalidTypeError(
            f"{name} must be a numpy callable, got {shown(value)}. Pass one such as np.tanh, or "
            f"build the activation from a sympy expression and its variable."
        )
    if variable is not None:
        raise InvalidValueError(
            f"variable belongs to a sympy expression, got {shown(variable)} with a callable. "
            f"Leave it out, and pass kinks by keyword."
        )
    points = np.unique(real_array([] if kinks is None else kinks, "kinks"))
    numeric = Numeric(function, tuple(points.tolist()))
    t = np.array([-0.7, 0.3, 1.1])
    together, apart = numeric.unchecked(t), np.append(*map(numeric.unchecked, (t[:1], t[1:])))
    if not np.allclose(together, apart, atol=0, equal_nan=True):
        raise InvalidValueError(
            f"function must act on each entry alone, and gave {together} at {t}, but {apart} at "
            f"the same points in two calls. Pass one that neither mixes entries nor is random."
        )
    return ByCallable(numeric, derivative)


def _by_expression(expression: sp.Expr, variable: Any) -> ByExpression:
    if variable is None:
        if len(expression.free_symbols) != 1:
            raise InvalidValueError(
                f"variable must be given, as {expression} has the symbols "
                f"{listed(expression.free_symbols)}. Pass Activation(expression, t)."
            )
        (variable,) = expression.free_symbols
    variable = symbol(variable, "variable")
    if variable not in expression.free_symbols and variable.name in map(
        str, expression.free_symbols
    ):
        raise InvalidValueError(
            f"variable has the name of a symbol in {expression}, but other assumptions. "
            f"Pass the very Symbol that the expression was built from."
        )
    if variable.is_nonnegative or variable.is_nonpositive or variable.is_rational:
        raise InvalidValueError(
            f"variable must range over the whole line, and {variable} is declared not to, which "
            f"has let sympy simplify the expression. Build it from Symbol('{variable}', real=True)."
        )
    if expression.has(sp.I, AppliedUndef, sp.DiracDelta):
        raise InvalidValueError(
            f"function must be a real function with known values, got {expression}. "
            f"Write it without i, point masses or undefined functions."
        )
    # The key's variable has a name that is the same in every process, so pickles stay equal.
    key = expression.xreplace({variable: sp.Symbol("the variable", real=True)})
    return ByExpression(expression, variable, key)


@lru_cache(maxsize=256)
def _internal(expression: sp.Expr, variable: sp.Symbol) -> sp.Expr:
    return expression.xreplace({s: _twin(s) for s in expression.free_symbols} | {variable: T})


def _twin(parameter: sp.Symbol) -> sp.Symbol:
    """A real stand-in, the same at each call, for a parameter that has not been declared real."""
    if parameter.is_real:
        return parameter
    return sp.Dummy(parameter.name, dummy_index=hash(parameter), real=True)


def fresh_variable(*expressions: sp.Expr) -> sp.Symbol:
    """A real variable called t, or t₁, t₂, … if the expressions already use that name."""
    taken = {s.name for expression in expressions for s in expression.free_symbols}
    names = ("t", *(f"t{n}" for n in range(1, len(taken) + 1)))
    return sp.Symbol(next(name for name in names if name not in taken), real=True)
