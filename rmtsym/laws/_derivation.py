"""How a law's equation, branch and edges were reached, written out for a reader."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import sympy as sp

from rmtsym._core.errors import NoClosedFormError, RmtsymError, TooLargeError
from rmtsym._core.printing import escaped, latex, plain
from rmtsym._nodes.algebraic import Implicit
from rmtsym._nodes.convolutions import Product, Sum
from rmtsym._nodes.copies import ProductOfCopies, SumOfCopies
from rmtsym._nodes.density import FormulaDensity, SampledDensity
from rmtsym._nodes.expressions.node import Expression
from rmtsym._nodes.functions import Mapped
from rmtsym._nodes.grouped import Grouped
from rmtsym._nodes.inverse import InverseNode
from rmtsym._nodes.leaves import UniformNode, Wigner, Wishart
from rmtsym._nodes.maps import Affine
from rmtsym._nodes.mixtures import Companion, MixtureNode
from rmtsym._nodes.named import CompoundPoisson, Compression, Defined
from rmtsym._nodes.node import M, Node, W, Z
from rmtsym._nodes.noise import Noisy
from rmtsym._nodes.powers import Power
from rmtsym._nodes.tabulated import Tabulated
from rmtsym._numerics.density.support import as_float
from rmtsym.laws._edges import edge_factors
from rmtsym.laws._formulas.closed_form import closed_form

_MAX_TERMS = 60  # of a polynomial that is written out
_MAX_ITEMS = 8  # of a list of atoms or intervals


class Math(NamedTuple):
    text: str
    latex: str
    inline: bool = False


Paragraph = Sequence[str | Math]  # prose is plain ASCII, so that it needs no LaTeX package


@dataclass(frozen=True, repr=False)
class Derivation:
    """Numbered steps, which print as plain text and display as mathematics in a notebook."""

    _steps: tuple[Paragraph, ...]

    def _written(self, prose: Callable[[str], str], math: Callable[[Math], str]) -> list[str]:
        return [
            "".join(math(p) if isinstance(p, Math) else prose(p) for p in s).strip()
            for s in self._steps
        ]

    def text(self) -> str:
        """As plain text, with the formulas in Python's notation."""
        steps = self._written(str, lambda f: f.text if f.inline else f"\n\t{f.text}\n")
        lines = (
            f"       {line[1:]}"
            if line[0] == "\t"
            else textwrap.fill(
                line,
                96,
                initial_indent=f"{k}.".ljust(3) if j == 0 else "   ",
                subsequent_indent="   ",
            )
            for k, step in enumerate(steps, start=1)
            for j, line in enumerate(filter(None, step.split("\n")))
        )
        return "\n".join(lines)

    def latex(self) -> str:
        """As an ``enumerate`` environment, which needs amsmath and amssymb."""
        steps = self._written(
            escaped, lambda f: f"${f.latex}$" if f.inline else f"\n\\[ {f.latex} \\]\n"
        )
        items = (rf"\item {step}".replace("\n\n", "\n") for step in steps)
        return "\n".join([r"\begin{enumerate}", *items, r"\end{enumerate}"])

    def _repr_markdown_(self) -> str:
        steps = self._written(
            escaped, lambda f: f"${f.latex}$" if f.inline else f"\n\n$${f.latex}$$\n\n"
        )
        return "\n\n".join(f"**{k}.** {step}" for k, step in enumerate(steps, start=1))

    def _latex(self, printer: Any) -> str:
        return self.latex()

    def _repr_latex_(self) -> str:
        return self.latex()

    __repr__ = text


def derivation(node: Node) -> Derivation:
    writer = _Writer(node)
    name = writer.derive(node, transform=None)
    ending = [writer.branch(node, name), writer.edges(node)]
    return Derivation(tuple(map(tuple, [writer.conventions(), *writer.steps, *ending])))


class _Writer:
    def __init__(self, root: Node) -> None:
        self._taken = {s.name for s in root.free_symbols}
        self.m, self.z, self.w, self.x, self.t = map(self.fresh, "mzwxt")
        self.steps: list[Paragraph] = []

    def fresh(self, name: str) -> sp.Symbol:
        """A symbol that none of the user's can be taken for."""
        return self.fresh(name + name[-1]) if name in self._taken else sp.Symbol(name)

    def math(self, left: Any, right: Any = None, inline: bool = False) -> Math:
        names = {M: self.m, Z: self.z, W: self.w}
        sides = [sp.S(side).xreplace(names) for side in (left, right) if side is not None]
        return Math(" = ".join(map(plain, sides)), " = ".join(map(latex, sides)), inline)

    def conventions(self) -> Paragraph:
        t, m = self.t, sp.Function(self.m.name)
        definition = Math(
            f"{m(self.z)} = integral of mu(d{t})/({t - self.z})",
            rf"{latex(m(self.z))} = \int \frac{{\mu(d{t})}}{{{latex(t - self.z)}}}",
        )
        r, s = sp.Function("R"), sp.Function("S")
        return [
            "A law has the Stieltjes transform", definition, "Its R-transform satisfies ",
            self.math(r(-M) - 1 / M, Z, inline=True), ", and its S-transform ",
            self.math(s(W) * r(W * s(W)), 1, inline=True), ".",
        ]  # fmt: skip

    def derive(self, node: Node, transform: str | None) -> str:
        """Write the steps for a node and its operands. Returns the name of its matrix."""
        adds = isinstance(node, Sum | Compression | SumOfCopies)
        own = "R" if adds else "S" if isinstance(node, Product | ProductOfCopies) else None
        operands = node.children
        has_own_rule = isinstance(node, Compression | CompoundPoisson | SumOfCopies)
        if isinstance(node, Defined) and not has_own_rule:
            operands = (node.definition,)
        names = [self.derive(operand, own) for operand in operands]
        name = self.fresh(f"A{len(self.steps) + 1}").name
        title = Math(f"{name} = {node}", f"{latex(sp.Symbol(name))} = {node.text(latex)}", True)
        step = ["Let ", title, ". ", *self.rule(node, names)]
        for letter in dict.fromkeys(filter(None, (own, transform))):
            with suppress(RmtsymError):
                closed = closed_form(node)
                formula = closed.r_transform() if letter == "R" else closed.s_transform()
                step += [f"Its {letter}-transform is", self.math(_of(letter, name)(W), formula)]
        self.steps.append([*step, *self.equation(node)])
        return name

    def rule(self, node: Node, names: Sequence[str]) -> Paragraph:
        ms, rs, ss = ([_of(letter, name) for name in names] for letter in (self.m.name, "R", "S"))
        r, s, t, math = sp.Function("R")(W), sp.Function("S")(W), self.t, self.math
        match node:
            case Wigner(v):
                return ["It is defined by (Wigner 1955)", math(M, 1 / (-Z - v * M))]
            case Wishart(c, scale):
                rule = 1 / (-Z + scale / (1 + c * scale * M))
                return ["It is defined by (Marchenko and Pastur 1967)", math(M, rule)]
            case UniformNode(a, b):
                return ["Integration gives", math(M, sp.log((Z - b) / (Z - a)) / (b - a))]
            case Implicit():
                return ["It is given by", math(node.equation, 0)]
            case Affine(_, scale, offset):
                return ["A change of variable gives", math(M, ms[0]((Z - offset) / scale) / scale)]
            case Sum():
                return [
                    "R-transforms of free matrices add (Voiculescu 1986):",
                    math(r, rs[0](W) + rs[1](W)),
                ]
            case Product():
                return [
                    "S-transforms of free matrices multiply (Voiculescu 1987):",
                    math(s, ss[0](W) * ss[1](W)),
                ]
            case SumOfCopies(_, copies):
                return ["R-transforms of free copies add:", math(r, copies * rs[0](W))]
            case ProductOfCopies(_, copies):
                return ["S-transforms of free copies multiply:", math(s, ss[0](W) ** copies)]
            case FormulaDensity(_, formula, low, high):
                integrand = formula.xreplace({Z: t}) / (t - Z)
                return ["Its density gives", math(M, sp.Integral(integrand, (t, low, high)))]
            case SampledDensity():
                return ["Its transform is an integral against the density that was given. "]
            case Mapped():
                return ["Each eigenvalue is moved by the function, and keeps its mass. "]
            case Tabulated() if not node.children:
                return [
                    "Its resolvent has a deterministic equivalent, which is solved on its arrays. "
                ]
            case InverseNode():
                return ["A change of variable gives", math(M, -1 / Z - ms[0](1 / Z) / Z**2)]
            case Power(_, k):
                root = Z ** sp.Rational(1, k) * sp.exp(2 * sp.pi * sp.I * t / k)
                return [
                    "Partial fractions give",
                    math(M, sp.Sum(root * ms[0](root), (t, 0, k - 1)) / (k * Z)),
                ]
            case MixtureNode(_, weights):
                terms = (weight * part(Z) for weight, part in zip(weights, ms, strict=True))
                return ["The transforms of the blocks add:", math(M, sp.Add(*terms))]
            case Companion(_, c):
                return [
                    "The two matrices differ only in their zero eigenvalues:",
                    math(M, c * ms[0](Z) - (1 - c) / Z),
                ]
            case Compression(_, fraction):
                return ["For a corner (Nica and Speicher 1996),", math(r, rs[0](fraction * W))]
            case CompoundPoisson(rate):
                return [
                    "Its free cumulants are the rate times the moments of the jumps:",
                    math(r, -rate * (ms[0](1 / W) + W) / W**2),
                ]
            case Noisy(_, c, v):
                b = 1 + v * c * M
                return [
                    "By Dozier and Silverstein (2007),",
                    math(M, b * ms[0](b * (b * Z - v * (1 - c)))),
                ]
            case Expression():
                size = node.resolvent_traces(Z).pencil.size
                return [
                    f"Its resolvent is a block of the inverse of a linear pencil with {size} block "
                    f"rows, whose traces solve a matrix Dyson equation. "
                ]
            case Defined():
                return [
                    "By definition it has the law of ",
                    math(sp.Symbol(names[0]), inline=True),
                    ". ",
                ]
            case Grouped():
                return self.dyson_equation()
        if node.masses and len(node.masses) <= _MAX_ITEMS:
            return ["Summing over its atoms,", math(M, closed_form(node).stieltjes(Z))]
        assert node.masses, f"{type(node).__name__} has no rule"
        return ["Its transform is a sum over its atoms. "]

    def dyson_equation(self) -> Paragraph:
        a, k, n, p, q = map(self.fresh, "aknpQ")
        size, covariance, delta = (sp.IndexedBase(self.fresh(s))[a] for s in ("s", "C", "delta"))
        math, trace = self.math, sp.Function("tr")
        return [
            "Of its ", math(n, inline=True), " samples of dimension ", math(p, inline=True), ", ",
            math(size, inline=True), " have the covariance ", math(covariance, inline=True),
            ". Its resolvent has a deterministic equivalent (Girko 1990; Wagner et al. 2012), with",
            math(1 / q, sp.Sum(size * covariance / (1 + delta), (a, 1, k)) / n - Z),
            math(delta, trace(covariance * q) / n),
            math(M, trace(q) / p),
        ]  # fmt: skip

    def equation(self, node: Node) -> Paragraph:
        try:
            curve = closed_form(node).curve()
        except NoClosedFormError:
            return ["No polynomial equation holds, so the rule is solved as it stands."]
        except TooLargeError:
            return ["Its equation is too large to derive, so the rule is solved as it stands."]
        step = [*self.polynomial("This leads to the irreducible equation", curve, M)]
        if isinstance(node, Sum | Product) and not node.spurious_factors:
            step.append("It is the only factor of the resultant that involves both variables.")
        elif (
            isinstance(node, Sum | Product | Power | MixtureNode | Noisy | Expression)
            and not node.masses
        ):
            step.append(
                "Of the factors that elimination yields, it is the one that vanishes on the "
                "solution, as computed to 60 digits at a generic point."
            )
            for factor in node.spurious_factors if isinstance(node, Sum | Product) else ():
                step += self.polynomial(" This factor does not, and is dropped:", factor, M)
        return step

    def polynomial(self, lead: str, polynomial: sp.Expr, variable: sp.Symbol) -> Paragraph:
        if (terms := len(sp.Add.make_args(polynomial))) <= _MAX_TERMS:
            return [lead, self.math(sp.collect(polynomial, variable), 0)]
        degree = sp.degree(polynomial, variable)
        return [f"{lead} of degree {degree}, whose {terms} terms are left out here. "]

    def branch(self, node: Node, name: str) -> Paragraph:
        far, closed = -1 / Z, closed_form(node)
        with suppress(RmtsymError):
            moments = sp.Tuple(*map(closed.moment, range(3)))
            if not moments.has(sp.oo, -sp.oo, sp.Piecewise):
                far = -sp.Add(*(moment / Z ** (k + 1) for k, moment in enumerate(moments)))
        series = self.math(M, far)
        step: list[str | Math] = [
            "The transform of ", self.math(sp.Symbol(name), inline=True),
            " is the solution that is analytic in the upper half plane, has a positive imaginary "
            "part there, and at infinity behaves like",
            Math(series.text + " + ...", series.latex + r" + \cdots"),
        ]  # fmt: skip
        with suppress(NoClosedFormError, TooLargeError):
            if node.may_be_quadratic or node.free_symbols:
                formulas = closed.stieltjes(Z), closed.pdf(self.x)
                density = formulas[1].args[0].expr if formulas[1].is_Piecewise else None
                step += ["That fixes the sign of each root:", self.math(M, formulas[0])]
                if density is not None:
                    step += [
                        "On the support the density is",
                        self.math(sp.Function("rho")(self.x), density),
                    ]
                return step
        return [
            *step,
            "Other solutions may have a positive imaginary part too, so this one is followed down "
            "from infinity. Its imaginary part on the real axis, divided by pi, is the density.",
        ]

    def edges(self, node: Node) -> Paragraph:
        step: list[str | Math] = []
        with suppress(NoClosedFormError, TooLargeError):
            for factor in edge_factors(node) if not node.masses else ():
                lead = (
                    "or of"
                    if step
                    else "At an edge two solutions meet or one is infinite, so it is a root of"
                )
                step += self.polynomial(lead, sp.expand(factor.xreplace({Z: self.x})), self.x)
        if not step and not node.masses:
            step.append("At a soft edge the inverse function of the transform is stationary. ")
        with suppress(NoClosedFormError, TooLargeError):
            closed = closed_form(node)
            intervals = (
                closed.support() if node.free_symbols or node.is_quadratic else _intervals(node)
            )
            step += self.listed(
                "The support of the density is", [sp.Tuple(*pair) for pair in intervals]
            )
            atoms = closed.atoms() if node.free_symbols else node.atoms
            pairs = [sp.Tuple(*pair) for pair in atoms.items()]
            step += self.listed("The atoms, each with its mass, are", pairs) or [
                "There are no atoms."
            ]
        return step

    def listed(self, lead: str, items: Sequence[sp.Basic]) -> Paragraph:
        parts = [self.math(item) for item in items[:_MAX_ITEMS]]
        line = Math(", ".join(p.text for p in parts), r",\ ".join(p.latex for p in parts))
        rest = [f"and {len(items) - _MAX_ITEMS} more. "] * (len(items) > _MAX_ITEMS)
        return [lead, line, *rest] if items else []


def _intervals(node: Node) -> Iterator[list[sp.Float]]:
    return ([sp.Float(as_float(x), 12) for x in pair] for pair in node.table.intervals)


def _of(letter: str, name: str) -> Any:
    return sp.Function(f"{letter}_{name}")
