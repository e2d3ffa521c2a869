"""A law that is computed from an equivalent, and drawn from the expression that the user wrote."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Protocol, Self

import numpy as np
import sympy as sp

from rmtsym._algebra import words
from rmtsym._algebra.words import Blocks, Entrywise
from rmtsym._nodes.expressions.traces import Traces
from rmtsym._nodes.leaves import Leaf
from rmtsym._nodes.named import Defined
from rmtsym._nodes.node import Node, Printer, Values, call


class Sampler(Protocol):
    """One word, with all that is needed to draw it."""

    @property
    def traces(self) -> Traces: ...

    def sample(self, n: int, rng: np.random.Generator, entries: str) -> np.ndarray:
        """The matrix, with a shorter side that is n if it can be, and otherwise at least n."""

    def rebuilt(self, values: Values) -> Self: ...


@dataclass(frozen=True)
class InProportion:
    """A word whose sides are shares of its shorter one."""

    traces: Traces

    def sample(self, n: int, rng: np.random.Generator, entries: str) -> np.ndarray:
        for scale in n + np.arange(0, 8, 0.25):  # rounding may leave the blocks a little short
            (value,) = self.traces.draw(scale, rng, entries, real=False)
            if not np.ndim(value) or min(value.shape) >= n:
                break
        return value if np.ndim(value) else value * np.eye(n)

    def rebuilt(self, values: Values) -> InProportion:
        return InProportion(self.traces.rebuilt(values))


@dataclass(frozen=True)
class Modelled(Defined, Leaf):
    """The eigenvalues of an expression, or with ``is_singular`` its singular values."""

    law: Node
    sampler: Sampler
    source: sp.Tuple = field(compare=False)  # for display: the expression, and the ratios or values
    is_singular: bool = False

    def define(self) -> Node:
        return self.law

    @property
    def children(self) -> tuple[Node, ...]:
        return (self.law,)

    @property
    def parameters(self) -> Iterable[sp.Expr]:
        return self.sampler.traces.free_symbols

    def rebuilt(self, values: Values, fresh: bool = False) -> Node:
        law, sampler = self.law.rebuilt(values), self.sampler.rebuilt(values)
        source = self.source.xreplace(values)
        return Modelled(law, sampler, source, self.is_singular, **self.kept(fresh))

    def text(self, show: Printer) -> str:
        expression, *pairs = self.source.args
        arguments = [show(expression), *(" = ".join(map(show, pair[::-1])) for pair in pairs)]
        return call("singular_values" if self.is_singular else "spectrum", arguments, show)

    is_invariant = False

    @property
    def can_draw(self) -> bool:
        return all(factor.law.can_draw for factor in self.sampler.traces.factors if factor.law)

    @property
    def spectra(self) -> int:
        """Blocks may each have their own. A network's finite size moves ranks by a few, too."""
        (word,) = self.sampler.traces.words
        blocks = max((len(p.rows) for p in words.parts(word) if isinstance(p, Blocks)), default=1)
        return blocks + len({p for p in words.parts(word) if isinstance(p, Entrywise)})

    def eigenvalues(self, n: int, rng: np.random.Generator, entries: str) -> np.ndarray:
        """Evenly spaced ones, if the expression cannot be drawn with just n."""
        matrix = self.sampler.sample(n, rng, entries)
        return self._evenly(matrix, n)

    def _evenly(self, matrix: np.ndarray, n: int) -> np.ndarray:
        own = np.linalg.svdvals(matrix)[::-1] if self.is_singular else np.linalg.eigvalsh(matrix)
        return own[((np.arange(n) + 0.5) * len(own) / n).astype(int)]

    def matrix(self, n: int, rng: np.random.Generator, entries: str) -> np.ndarray:
        matrix = self.sampler.sample(n, rng, entries)
        return np.diag(self._evenly(matrix, n)) if self.is_singular or len(matrix) != n else matrix
