"""Titles in words and in the usual notation, such as "Eigenvalues of XᵀX/n, d/n = 1/2".

They are plain text, so that nothing in a user's name for a matrix can be read as markup.
"""

import ast
import re
import warnings
from dataclasses import fields
from typing import NamedTuple

import numpy as np
import sympy as sp

from rmtsym._core.model import Model
from rmtsym._core.printing import plain
from rmtsym.matrices import Outliers
from rmtsym.spikes import Spike

_PHRASE, _SUM, _PRODUCT, _POWER, _SINGLE = range(5)  # how tightly a formula holds together
_SUPERSCRIPTS = str.maketrans("−0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_NAMES = {
    "CompoundFreePoisson": "Compound free Poisson",
    "FussCatalan": "Fuss–Catalan",
    "KestenMcKay": "Kesten–McKay",
    "MarchenkoPastur": "Marchenko–Pastur",
    "Max": "max",
    "Min": "min",
    "RankOne": "Rank one",
    "TracyWidom": "Tracy–Widom",
    "information_plus_noise": "Information plus noise",
    "per_sample": "Sample covariance",
}
# The calls that are read as a phrase. It takes their arguments by place, or all of them.
_PHRASES = {
    "Activation": "{1} ↦ {0}",
    "Lambda": "{0} ↦ {1}",
    "complex_spectrum": "Eigenvalues of {all}",
    "free_product": "Free product of {all}",
    "free_sum": "Free sum of {all}",
    "from_density": "Density {0} on {2}",
    "from_equation": "Law with {0} = 0",
    "from_r_transform": "Law with R({1}) = {0}",
    "from_s_transform": "Law with S({1}) = {0}",
    "single_ring": "Single ring of {all}",
    "singular_values": "Singular values of {all}",
    "spectrum": "Eigenvalues of {all}",
}
# What a repr says in words, of data that it does not list.
_ELIDED = re.compile(r"\.\.\. \d+ more|\d+(?: × \d+)* array|\d+ samples")


class Title(NamedTuple):
    """A name, and the parameters that a legend may leave out."""

    name: str
    parameters: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.name} ({', '.join(self.parameters)})" if self.parameters else self.name


def title_of(subject: object) -> Title:
    """A model's has the parameters that are neither arrays nor at their defaults."""
    if isinstance(subject, Outliers):
        return Title(f"Outliers of {_readable(plain(subject._instance.source[0]))}")
    if not isinstance(subject, Model) or type(subject).__repr__ is not Model.__repr__:
        return Title(", where ".join(map(_readable, str(subject).split(", where "))))
    kind, defaults = type(subject).__name__, {own.name: own.default for own in fields(subject)}
    words = re.sub(r"(?<=[a-z])[A-Z]", lambda initial: f" {initial[0].lower()}", kind)
    parameters = (
        f"{name.replace('_', ' ')} = {_value(value)}"
        for name, value in subject._fields.items()
        if not isinstance(value, np.ndarray) and value != defaults[name]
    )
    return Title(_NAMES.get(kind, words) + " spike" * isinstance(subject, Spike), (*parameters,))


def _value(value: object) -> str:
    if isinstance(value, str):
        return value
    return _readable(plain(value) if isinstance(value, sp.Basic) else repr(value)).strip("<>")


def _readable(text: str) -> str:
    """A repr in the usual notation. One that is not Python's syntax is left as it is."""
    source = _ELIDED.sub(r"'\g<0>'", text.replace(" = ", " == "))
    try:
        with warnings.catch_warnings(action="ignore"):  # of odd escapes in a user's name
            tree = ast.parse(source, mode="eval").body
        parts = tree.elts if isinstance(tree, ast.Tuple) else [tree]
        return _Notation(source).listed(parts)
    except (SyntaxError, ValueError, IndexError, RecursionError):
        return text


class _Notation:
    """It writes a tree of Python's syntax, which is never run."""

    def __init__(self, source: str) -> None:
        self._source = source

    def listed(self, nodes: list[ast.expr]) -> str:
        return ", ".join(map(self._text, nodes))

    def _text(self, node: ast.expr, binding: int = _PHRASE) -> str:
        """In brackets, unless it binds at least so tightly."""
        text, own = self._written(node)
        return text if own >= binding else f"({text})"

    def _written(self, node: ast.expr) -> tuple[str, int]:
        match node:
            case ast.Compare(left, [ast.Eq()], [right]):
                return f"{self._text(left)} = {self._text(right)}", _PHRASE
            case ast.BinOp(left, ast.Add(), right):
                return f"{self._text(left, _SUM)} + {self._text(right, _SUM)}", _SUM
            case ast.BinOp(left, ast.Sub(), right):
                return f"{self._text(left, _SUM)} − {self._text(right, _PRODUCT)}", _SUM
            case ast.BinOp(_, ast.Mult() | ast.MatMult() | ast.Div()) | ast.UnaryOp(ast.USub()):
                return self._product(node)
            case ast.BinOp(base, ast.Pow(), exponent):
                return self._power(base, exponent), _POWER
            case ast.Attribute(owner, "T"):
                return f"{self._text(owner, _SINGLE)}ᵀ", _POWER
            case ast.Attribute(owner, method):
                return f"{self._text(owner, _SINGLE)}.{method}", _SINGLE
            case ast.Call():
                return self._call(node)
            case ast.List(items):
                return f"[{self.listed(items)}]", _SINGLE
            case ast.Tuple(items):
                return f"({self.listed(items)})", _SINGLE
            case ast.Name("oo"):
                return "∞", _SINGLE
            case ast.Constant(str(words)):
                return words, _SINGLE
        is_leaf = isinstance(node, ast.Name | ast.Constant)
        return ast.get_source_segment(self._source, node) or "", _SINGLE if is_leaf else _PHRASE

    def _product(self, node: ast.expr) -> tuple[str, int]:
        """With its sign first and its divisors last, so that 1/n*X.T*X is XᵀX/n."""
        sign, above, below = _factors(node)
        factors = [text for own in above if (text := self._text(own, _PRODUCT)) != "1"] or ["1"]
        are_letters = all(re.fullmatch(r"[^\W\d]ᵀ?", own) for own in factors)
        text = ("" if are_letters else "·").join(factors)
        if below:
            divisor = "·".join(self._text(own, _POWER) for own in below)
            text += f"/({divisor})" if below[1:] else f"/{divisor}"
        return (f"−{text}", _SUM) if sign < 0 else (text, _PRODUCT)

    def _power(self, base: ast.expr, exponent: ast.expr) -> str:
        text, power = self._text(base, _SINGLE), self._text(exponent)
        if re.fullmatch(r"−?\d+", power):
            return text + power.translate(_SUPERSCRIPTS)
        return f"√{text}" if power == "1/2" else f"{text}^{self._text(exponent, _SINGLE)}"

    def _call(self, call: ast.Call) -> tuple[str, int]:
        name = self._text(call.func, _SINGLE)
        match name, call.args:
            case "sqrt", [argument]:
                return f"√{self._text(argument, _SINGLE)}", _POWER
            case "Atoms", [ast.List(places)]:
                return f"Atoms({self.listed(places)})", _SINGLE
        arguments = [*map(self._text, call.args)]
        arguments += [f"{own.arg} = {self._text(own.value)}" for own in call.keywords]
        if name in _PHRASES and (name != "Activation" or len(call.args) == 2):
            return _PHRASES[name].format(*arguments, all=", ".join(arguments)), _PHRASE
        return f"{_NAMES.get(name, name)}({', '.join(arguments)})", _SINGLE


def _factors(node: ast.expr) -> tuple[int, list[ast.expr], list[ast.expr]]:
    """The sign of a product, its factors in their order, and its divisors."""
    match node:
        case ast.UnaryOp(ast.USub(), operand):
            sign, above, below = _factors(operand)
            return -sign, above, below
        case ast.BinOp(left, ast.Mult() | ast.MatMult() | ast.Div() as operator, right):
            (first, above, below), (second, more, less) = _factors(left), _factors(right)
            more, less = (less, more) if isinstance(operator, ast.Div) else (more, less)
            return first * second, above + more, below + less
    return 1, [node], []
