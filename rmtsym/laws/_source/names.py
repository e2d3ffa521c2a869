"""Formulas as Python source, in which no name of a user's can mean anything else."""

import builtins
import keyword
import re
from collections.abc import Iterable

import sympy as sp
from sympy.printing.codeprinter import PrintMethodNotImplementedError
from sympy.printing.numpy import SciPyPrinter

from rmtsym._core.errors import NoClosedFormError

_OWN = r"np|scipy|x|z|upper|root|inside|unknowns|starting|images|pdf|cdf|stieltjes|[hw]\d+"


class Names:
    """An identifier for each symbol, in the order of their names."""

    def __init__(self, symbols: Iterable[sp.Symbol]) -> None:
        self.renamed: dict[sp.Symbol, sp.Symbol] = {}
        self.imports: set[str] = set()
        for symbol in sorted(symbols, key=lambda s: (s.name, sp.default_sort_key(s))):
            name = re.sub(r"^(?![A-Za-z])", "p", re.sub(r"\W", "_", symbol.name, flags=re.A))
            taken = {*map(str, self.renamed.values()), *keyword.kwlist, *dir(builtins)}
            while name in taken or re.fullmatch(_OWN, name):
                name += "_"
            self.renamed[symbol] = sp.Symbol(name, **symbol.assumptions0)

    @property
    def arguments(self) -> list[str]:
        return [symbol.name for symbol in self.renamed.values()]

    def code(self, expression: sp.Basic, **own: sp.Symbol) -> str:
        """``own`` names the variables that are not the user's."""
        names = {**self.renamed, **{symbol: sp.Symbol(name) for name, symbol in own.items()}}
        expression = sp.S(expression)
        long = [r for r in expression.atoms(sp.Rational) if max(abs(r.p), r.q) > 10**6]
        floats = {number: number.evalf(17) for number in [*long, *expression.atoms(sp.CRootOf)]}
        printer = _Printer({"strict": True})
        try:
            text = printer.doprint(expression.xreplace(floats).xreplace(names))
        except PrintMethodNotImplementedError as error:
            raise NoClosedFormError(
                f"numpy cannot evaluate {expression}. Put in a plain symbol for that parameter."
            ) from error
        self.imports |= {module for module in printer.module_imports if module.startswith("scipy")}
        return re.sub(r"\bnumpy\.", "np.", text)

    def factor(self, expression: sp.Basic) -> str:
        """The code, in brackets unless it is one name or number."""
        text = self.code(expression)
        return text if re.fullmatch(r"[\w.]+", text) else f"({text})"


class _Printer(SciPyPrinter):
    def _print_Pi(self, _: sp.Expr) -> str:
        return "numpy.pi"

    def _print_Min(self, expression: sp.Expr, name: str = "minimum") -> str:
        first, *rest = map(self._print, expression.args)
        for other in rest:
            first = f"numpy.{name}({first}, {other})"
        return first

    def _print_Max(self, expression: sp.Expr) -> str:
        return self._print_Min(expression, "maximum")
