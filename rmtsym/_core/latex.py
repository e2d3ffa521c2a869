"""LaTeX in which a symbol's name stays text."""

import re

import sympy as sp
from sympy.printing.latex import greek_letters_set

_PLAIN = re.compile(r"[^\W_]+([_^][^\W_]+)*")
_ESCAPES = {c: "\\" + c for c in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    "\n": " ",
}


def escaped(text: str) -> str:
    return text.translate(str.maketrans(_ESCAPES))


def latex(expression: sp.Basic) -> str:
    """Names such as ``alpha`` and ``x_1`` print as sympy prints them, and others as they read."""
    odd = [s for s in expression.atoms(sp.Symbol) if not _PLAIN.fullmatch(s.name)]
    names = {
        s: rf"\text{{{escaped(s.name)}}}"
        for s in odd
        if s.name.removeprefix("\\") not in greek_letters_set
    }
    return sp.latex(expression, symbol_names=names)
