"""Expressions as plain text and as LaTeX. Decimals stay decimals, and names stay names."""

import re
from decimal import Decimal

import sympy as sp
from sympy.printing.latex import LatexPrinter, greek_letters_set

_ESCAPES = {c: "\\" + c for c in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    "\n": " ",
}
_LONGEST_DENOMINATOR = 10**6  # that `exact` gives to a float which it reads as a fraction

# The LaTeX that a symbol's name may hold: letters, with accents, fonts and scripts.
_LETTERS = "|".join(sorted(greek_letters_set - {"omicron"})) + (
    "|varepsilon|vartheta|varkappa|varpi|varrho|varsigma|varphi"
    "|Gamma|Delta|Theta|Lambda|Xi|Pi|Sigma|Upsilon|Phi|Psi|Omega"
    "|ell|hbar|infty|star|ast|prime|dagger|top|perp|parallel|pm|min|max"
)
_STYLES = (
    "hat|widehat|tilde|widetilde|bar|overline|underline|check|breve|dot|ddot|vec"
    "|mathrm|mathbf|mathit|mathsf|mathcal|mathbb|mathfrak|boldsymbol"
)
_LETTER = re.compile(rf"\\(?:{_LETTERS})(?![a-zA-Z]) ?|\\text\{{[a-zA-Z0-9 ]+\}}")
_SIGN = r"(?:[^\W_]|[-+*,()])"
_SCRIPTED = rf"(?:{_SIGN}(?:_{_SIGN}(?:\^{_SIGN})?|\^{_SIGN}(?:_{_SIGN})?)?)+"
_GROUP = re.compile(rf"(?:\\(?:{_STYLES}))?\{{{_SCRIPTED}\}}")
_WORD = r"[^\W_]+"
_SPELT_OUT = re.compile(rf"{_WORD}(?:[_^](?:{_WORD}|[-+*]))*'*")  # sympy adds the braces to these
_BRACED = re.compile(rf"{_WORD}(?:_{_SIGN}(?:\^{_SIGN})?|\^{_SIGN}(?:_{_SIGN})?)?")


def plain(expression: sp.Basic) -> str:
    """The expression in Python's notation.

    >>> plain(sp.Rational("0.930469923615295") * sp.Symbol("x") + sp.Rational(1, 4))
    '0.930469923615295*x + 1/4'
    """
    return sp.sstr(_with_decimals(expression), full_prec=False)


def latex(expression: sp.Basic, printer: type[LatexPrinter] = LatexPrinter) -> str:
    r"""The expression as LaTeX. A name that is not safe to typeset is printed as it reads.

    >>> print(latex(sp.Symbol(r"\hat{c}") + sp.Symbol("50%")))
    \text{50\%} + \hat{c}
    """
    expression = _with_decimals(expression)
    unsafe = [s for s in expression.atoms(sp.Symbol, sp.MatrixSymbol) if not _is_safe(s.name)]
    return printer({"symbol_names": {s: rf"\text{{{escaped(s.name)}}}" for s in unsafe}}).doprint(
        expression
    )


def escaped(text: str) -> str:
    """Text with the characters that LaTeX would act on made harmless."""
    return text.translate(str.maketrans(_ESCAPES))


def _is_safe(name: str) -> bool:
    """Whether a name is one letter or word with scripts, once each known part is struck out."""
    rest = _LETTER.sub("x", name)
    if "{" not in name:
        return bool(_SPELT_OUT.fullmatch(rest))
    while (shorter := _GROUP.sub("x", rest)) != rest:
        rest = shorter
    return bool(_BRACED.fullmatch(rest))


def _with_decimals(expression: sp.Basic) -> sp.Basic:
    """The expression with a Float for each long fraction that is exactly a float's decimal."""
    expression = sp.sympify(expression, strict=True)
    decimals = {}
    for number in expression.atoms(sp.Rational):
        if number.q > _LONGEST_DENOMINATOR and abs(number) < 1e300:
            typed = repr(number.p / number.q)
            is_exact = Decimal(typed).as_integer_ratio() == (number.p, number.q)
            if is_exact and len(typed) < len(str(number)):
                decimals[number] = sp.Float(typed)
    return expression.xreplace(decimals)
