"""Expressions as plain text and as LaTeX. Decimals stay decimals, and names stay names."""

import re
from decimal import Decimal

import sympy as sp
from sympy.core.function import AppliedUndef
from sympy.printing.conventions import split_super_sub
from sympy.printing.latex import LatexPrinter, greek_letters_set, translate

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
_RUN = re.compile(r"(?<![\\a-zA-Z])[a-zA-Z]{2,}")  # of letters that are not a command
_MOST_INDICES = 2  # letters of a script that are read as indices, as in x_ij, and not as a word


class NamePrinter(LatexPrinter):
    """It sets words upright, and prints a name that is not safe to typeset as it reads."""

    def _print_Symbol(self, symbol: sp.Symbol | sp.MatrixSymbol, style: str = "plain") -> str:
        if not _is_safe(symbol.name):
            return rf"\text{{{escaped(symbol.name)}}}"
        if "{" in symbol.name:
            return symbol.name
        stem, above, below = split_super_sub(symbol.name)
        scripts = (
            f"{sign}{{{' '.join(_upright(part, _MOST_INDICES) for part in parts)}}}"
            for sign, parts in (("^", above), ("_", below))
            if parts
        )
        return _upright(stem, 1) + "".join(scripts)

    def _print_AppliedUndef(self, call: AppliedUndef, exp: str | None = None) -> str:
        if _is_safe(call.name):
            return self._print_Function(call, exp)
        power, arguments = f"^{{{exp}}}" * (exp is not None), ",".join(map(self._print, call.args))
        return rf"\text{{{escaped(call.name)}}}{power}{{\left({arguments} \right)}}"


def plain(expression: sp.Basic) -> str:
    """The expression in Python's notation.

    >>> plain(sp.Rational("0.930469923615295") * sp.Symbol("x") + sp.Rational(1, 4))
    '0.930469923615295*x + 1/4'
    """
    return sp.sstr(_with_decimals(expression), full_prec=False)


def latex(expression: sp.Basic, printer: type[NamePrinter] = NamePrinter) -> str:
    r"""The expression as LaTeX. A name that is not safe to typeset is printed as it reads.

    >>> print(latex(sp.Symbol(r"\hat{c}") + sp.Symbol("50%")))
    \text{50\%} + \hat{c}
    >>> print(latex(sp.Symbol("risk_test") * sp.Symbol("sigma")))
    \mathrm{risk}_{\mathrm{test}} \sigma
    """
    return printer().doprint(_with_decimals(expression))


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


def _upright(part: str, most: int) -> str:
    """Part of a name as sympy sets it, unless that leaves more than so many letters in italics."""
    typeset = translate(part)
    is_word = any(len(run) > most for run in _RUN.findall(typeset))
    return rf"\mathrm{{{part}}}" if is_word else typeset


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
