"""A law's tree as the source of its self-consistent equations.

They are those of the library's own solver: one unknown h = z + 1/m for each matrix, evaluated at
an argument that the other matrices' h set.
"""

import re
import textwrap
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple

import sympy as sp

from rmtsym._algebra import series
from rmtsym._algebra.branches import Branch, Tail
from rmtsym._algebra.ring import Ring, factored
from rmtsym._core.errors import NoClosedFormError
from rmtsym._nodes.algebraic import Implicit
from rmtsym._nodes.convolutions import Product, Sum
from rmtsym._nodes.expressions.node import Expression
from rmtsym._nodes.inverse import InverseNode
from rmtsym._nodes.leaves import UniformNode, Wigner, Wishart
from rmtsym._nodes.maps import Affine
from rmtsym._nodes.mixtures import Overlay
from rmtsym._nodes.named import CompoundPoisson, Compression, Defined
from rmtsym._nodes.node import M, Node, Z
from rmtsym._nodes.noise import Noisy
from rmtsym._nodes.powers import Power
from rmtsym.laws._formulas.closed_form import closed_form
from rmtsym.laws._source.names import Names


class Part(NamedTuple):
    """A node's h, a bound on the size of its spectrum, and how to write it at an argument."""

    h: str
    size: sp.Expr
    write: Callable[[str], object]


class EquationWriter:
    def __init__(self, root: Node, names: Names) -> None:
        self._names = names
        self.constants: dict[str, list[float]] = {}
        self._guesses: list[sp.Expr] = []
        self._lines: list[str] = []
        self._images: dict[str, tuple[str, str, str]] = {}  # argument, new value, comment
        self._top = self._part(root)
        self._top.write("z")

    def source(self) -> str:
        unknowns = [f"h{k + 1}" for k in range(len(self._guesses))]
        arguments, code = self._names.arguments, self._names.code
        images = [f"    {self._images[h][1]},  # {self._images[h][2]}" for h in unknowns]
        body = [
            '"""With h = z + 1/m, each unknown is the h of one matrix at its own argument w."""',
            f"[{', '.join(unknowns)}] = unknowns",
            *self._lines,
            "images = [", *images, "]",
            f"return {self._top.h}, images, [{', '.join(self._images[h][0] for h in unknowns)}]",
        ]  # fmt: skip
        start = [
            '"""A height that is well above the spectrum, and rough values of the unknowns."""',
            f"return {code(4 * self._top.size)}, [{', '.join(map(code, self._guesses))}]",
        ]
        return "\n\n\n".join(
            [
                function("_equations", ["unknowns", "z", "starting", *arguments], body),
                function("_start", arguments, start),
            ]
        )

    def _argument(self, code: str) -> str:
        self._lines.append(f"w{len(self._lines) + 1} = {code}")
        return f"w{len(self._lines)}"

    def _unknown(self, node: Node, size: sp.Expr, image: Callable[[str, str], str]) -> Part:
        """A node with an unknown of its own, whose new value is ``image(argument, unknown)``."""
        self._guesses.append(size)
        h = f"h{len(self._guesses)}"

        def write(w: str) -> None:
            self._images[h] = (w, image(w, h), describe(node, self._names, 60))

        return Part(h, size, write)

    def _part(self, node: Node) -> Part:
        f = self._names.factor
        if node.constant is not None:
            return Part(f(node.constant), abs(node.constant), lambda w: None)
        if node.masses:
            return self._atoms(node, list(node.masses), list(node.masses.values()))
        if isinstance(node, Expression) and node.implicit:
            return self._polynomial(node, node.implicit.branch)
        if isinstance(node, Implicit) or (
            isinstance(node, InverseNode | Power)
            and any(isinstance(n, Implicit | Expression) for n in node.walk())
        ):
            return self._polynomial(node, node.branch if isinstance(node, Implicit) else None)
        match node:
            case Wigner(v):
                return self._unknown(node, 2 * sp.sqrt(v), lambda w, h: f"{f(v)} / ({w} - {h})")
            case Wishart(c, s):
                return self._unknown(
                    node,
                    s * (1 + sp.sqrt(c)) ** 2,
                    lambda w, h: f"{f(s)} / (1 - {f(c * s)} / ({w} - {h}))",
                )
            case UniformNode(a, b):
                mid, r = f((a + b) / 2), f((b - a) / 2)
                return self._unknown(
                    node,
                    abs(a) + abs(b),
                    lambda w, h: f"{mid} + {r} * _uniform(({w} - {mid}) / {r})",
                )
            case Affine(inner, a, b):
                part = self._part(inner)
                h, w = (
                    (f"({f(a)} * {part.h} + {f(b)})", f"({{}} - {f(b)})")
                    if b != 0
                    else (f"({f(a)} * {part.h})", "{}")
                )
                return Part(
                    h,
                    abs(a) * part.size + abs(b),
                    lambda z: self._at(part, f"{w.format(z)} / {f(a)}"),
                )
            case InverseNode(inner):
                part = self._part(inner)
                return Part(f"(1 / {part.h})", 4 / part.size, lambda w: self._at(part, f"1 / {w}"))
            case Compression(inner, t):
                part = self._part(inner)
                return part._replace(
                    write=lambda w: self._at(part, f"({w} - {f(1 - t)} * {part.h}) / {f(t)}")
                )
            case Sum(left, right) | Product(left, right):
                return self._convolution(self._part(left), self._part(right), isinstance(node, Sum))
            case Overlay():
                return self._mixture(node)
            case Power(inner, k):
                return self._power(node, [self._part(inner) for _ in range(k)])
            case CompoundPoisson(rate, jumps):
                part = self._part(jumps)
                return self._unknown(
                    node,
                    part.size * (1 + sp.sqrt(rate)) ** 2,
                    lambda w, h: (
                        f"{f(rate)} * {part.h} / (1 - {part.h} / {self._at(part, f'{w} - {h}')})"
                    ),
                )
            case Noisy(signal, c, v) if not isinstance(node, Defined):
                return self._noisy(node, self._part(signal), c, v)
            case Defined():
                return self._part(node.definition)
        raise NoClosedFormError(
            f"{node} has no equations that to_source can write out. Give the symbols values with "
            f"subs, to export its pdf and cdf."
        )

    def _at(self, part: Part, code: str) -> str:
        part.write(argument := self._argument(code))
        return argument

    def _convolution(self, a: Part, b: Part, is_sum: bool) -> Part:
        def write(w: str) -> None:
            for own, other in ((a, b), (b, a)):
                self._at(own, f"{w} {'-' if is_sum else '/'} {other.h}")

        size = a.size + b.size if is_sum else a.size * b.size
        return Part(f"({a.h} {'+' if is_sum else '*'} {b.h})", size, write)

    def _atoms(self, node: Node, values: Sequence[sp.Expr], weights: Sequence[sp.Expr]) -> Part:
        lists = []
        for kind, items in (("VALUES", values), ("WEIGHTS", weights)):
            if len(items) > 6 and all(item.is_number for item in items):
                lists.append(f"_{kind}{len(self._guesses) + 1}")
                self.constants[lists[-1]] = [float(item) for item in items]
            else:
                lists.append(f"[{', '.join(map(self._names.code, items))}]")
        numbers = max((abs(value) for value in values if value.is_number), default=0)
        size = numbers + sum(abs(value) for value in values if not value.is_number)
        return self._unknown(node, size, lambda w, h: f"_atoms({w}, {lists[0]}, {lists[1]})")

    def _mixture(self, node: Overlay) -> Part:
        parts = [(self._part(part), self._names.code(weight)) for part, weight in node.terms]

        def image(w: str, h: str) -> str:
            for part, _ in parts:
                part.write(w)
            return f"_average([{', '.join(f'({p}, {p}, {w}, {part.h})' for part, p in parts)}])"

        return self._unknown(node, sum(part.size for part, _ in parts), image)

    def _power(self, node: Node, parts: Sequence[Part]) -> Part:
        k = len(parts)
        self._guesses.append(parts[0].size)
        root = f"h{len(self._guesses)}"

        def image(w: str, h: str) -> str:
            nearest = self._argument(f"{root} * ({w} / {root}**{k}) ** (1 / {k})")
            self._images[root] = (f"0 * {w}", nearest, f"not an h, but a root of {w}")
            turns = [f"np.exp(2j * np.pi * {j} / {k})" if 2 * j != k else "-1" for j in range(k)]
            roots = [
                self._at(part, f"{nearest} * {t}") for part, t in zip(parts, turns, strict=True)
            ]
            terms = (f"({r} / {w}, 1, {r}, {p.h})" for r, p in zip(roots, parts, strict=True))
            return f"_average([{', '.join(terms)}])"

        return self._unknown(node, parts[0].size ** k, image)

    def _noisy(self, node: Node, signal: Part, c: sp.Expr, v: sp.Expr) -> Part:
        f = self._names.factor

        def image(w: str, h: str) -> str:
            b = self._argument(f"1 - {f(v * c)} / ({w} - {h})")
            self._at(signal, f"{b} * ({b} * {w} - {f(v * (1 - c))})")
            return f"({f(v)} + {signal.h} / {b}) / {b}"

        return self._unknown(node, 2 * signal.size + 2 * v * (1 + sp.sqrt(c)) ** 2, image)

    def _polynomial(self, node: Node, branch: Branch | Tail | None) -> Part:
        """A series at infinity picks the branch, and Newton's map stands for the equation."""
        h, code, closed = sp.Dummy("h"), self._names.code, closed_form(node)
        equation = closed.curve().xreplace({M: 1 / (h - Z)})
        ring = Ring([equation], [h])
        p = sp.collect(ring.expression(ring.numerator(equation)), h)
        if isinstance(branch, Tail) and not node.free_symbols:
            size = 10**6 * sp.Float(float(max(map(abs, node.system.hull))))
            far = branch.centre + sp.S(branch.amplitude) * Z ** sp.Float(branch.exponent)
        else:
            order = max(4, len(branch.prefix) if isinstance(branch, Branch) else 0)
            series_of = cache(partial(_start_series, order=order))
            *terms, fourth = (
                closed.derived(lambda node, k=k: series_of(node)[k])  # type: ignore[misc]
                for k in range(order + 1)
            )
            far = sp.Add(*(term / Z**k for k, term in enumerate(terms)))
            size = 100 * abs(fourth) ** sp.Rational(1, 4)

        def image(w: str, own: str) -> str:
            texts = [code(e, **{w: Z, own: h}) for e in (far, p, p.diff(h))]
            return f"{texts[0]} + 0 * {w} if starting else {own} - ({texts[1]}) / ({texts[2]})"

        return self._unknown(node, size, image)


def _start_series(node: Node, order: int) -> list[sp.Expr]:
    """The first coefficients of h in powers of 1/z, and then the fourth moment, in one regime."""
    moments = node.moments(order)
    return [*map(factored, [*series.self_energy(moments), moments[4]])]


def function(name: str, arguments: Sequence[str], body: Sequence[str]) -> str:
    return "\n    ".join([f"def {name}({', '.join(arguments)}):", *body])


def describe(node: Node, names: Names, width: int) -> str:
    """A node in one line that is safe in a comment or a docstring."""
    text = str(node)
    if any(symbol.name != names.renamed[symbol].name for symbol in node.free_symbols):
        text = str(node.rebuilt(names.renamed))
    return textwrap.shorten(re.sub(r'[^ -~]|["\\]', "?", text), width, placeholder=" ...")
